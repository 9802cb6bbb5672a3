// Review: the scans and searches, each of which has a review page.

import { act } from "../review/actions.js";
import { ask, openFrame, project, reviewOf, showCommand, showNext } from "./frame.js";
import { showJobs } from "./jobs.js";
import { fill, link, row } from "./parts.js";

async function show() {
  showJobs("search", { whenDone: false });
  const listed = project.surveys.filter((survey) => survey.ready || survey.problem);
  for (const [id, isSearch] of Object.entries({ scans: false, searches: true })) {
    const own = listed.filter((survey) => Boolean(survey.search) === isSearch);
    fill(id, own, () => own.map(line));
  }
  const latest = listed.find((survey) => survey.ready);
  if (latest) showNext(`Judge what ${latest.name} found.`, ["Open it", reviewOf(latest.name)]);
  else
    showNext(
      "There is nothing to review until a scan or a search has run.",
      ["Scan", "scan"],
      ["Listen and label", "label"],
    );
  showCommand(latest?.commands.review ?? "");
}

function line({ name, made, model, search, judged, problem }) {
  const facts = [made, !search && model && `by ${model}`, judged ? "has verdicts" : "no verdicts yet"];
  if (problem) return row(name, problem);
  return row(name, facts.filter(Boolean).join(" · "), link("Review", reviewOf(name), "button"));
}

// A review page that cannot be opened leads here, and asking again gives the reason.
const refused = new URLSearchParams(location.search).get("survey");
openFrame("review", show).then(() => refused && act(() => ask(`../surveys/${encodeURIComponent(refused)}/api/survey`)));
