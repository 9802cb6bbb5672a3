// Train: what there is to learn from, the kind of model, and the trainings so far.

import { act } from "../review/actions.js";
import { byId, counted, element, grouped } from "../review/elements.js";
import { ask, isUnderWay, openFrame, project, showNext } from "./frame.js";
import { showJobs } from "./jobs.js";
import { ENOUGH_CALLS, isCall, isChecked } from "./labels.js";
import { choice, fill, table } from "./parts.js";
import { offerJob } from "./starting.js";

const request = (form) => ({ recipe: form.get("recipe"), surveys: form.getAll("surveys") });
const showPlan = offerJob("train", request, "The app first writes all your labels to that table.");
let names = [];
let namesFor = null;

async function show() {
  const state = JSON.stringify([project.found.settings, project.boxed]);
  if (namesFor !== state) {
    names = (await ask("names")).names;
    namesFor = state;
  }
  const calls = names.filter(isCall);
  const [latest] = showJobs("train");
  const busy = Boolean(latest && isUnderWay(latest));
  const columns = [
    ["Name", (each) => each.label],
    ["Labelled", (each) => grouped(each.calls), true],
    ["Recordings", (each) => grouped(each.recordings), true],
    ["", (each) => element("span", "hint warning", advice(each))],
  ];
  byId("taught").hidden = !calls.length;
  fill("names", calls, () => table(columns, calls));
  const checked = names.filter(isChecked).reduce((sum, each) => sum + each.recordings, 0);
  byId("checked").textContent = checked
    ? `And what is no call, from the time checked in ${counted(checked, "recording")}.`
    : "";
  const judged = project.surveys
    .filter((survey) => survey.judged)
    .map(({ name }) => name)
    .sort();
  byId("verdicts").hidden = !judged.length;
  fill("surveys", judged, () => judged.map((name) => choice("checkbox", "surveys", name, true, name)));
  byId("go").disabled = busy || !calls.length;
  showNext(...next(calls, latest, busy));
  await showPlan([project.models, project.jobs.map((job) => job.id)]);
}

function advice({ calls, recordings }) {
  if (recordings < 2) return "Label it in another recording too, or it cannot be tested.";
  return calls < ENOUGH_CALLS ? "Few. Verdicts on “More like this” add to them." : "";
}

function next(calls, latest, busy) {
  if (!calls.length)
    return ["There is nothing to learn from yet. Draw boxes around some calls.", ["Listen and label", "label"]];
  if (busy) return ["Wait for the model. You can carry on labelling meanwhile."];
  if (latest?.status === "done")
    return ["Run the model over your recordings.", ["Scan", "scan"], ["See its scores", "results"]];
  return ["Choose a kind of model below, and train it."];
}

openFrame("train", show).then(() =>
  act(async () => {
    const { events } = await ask("recipes");
    byId("lacks").textContent = events;
    document.querySelector("[value=events]").disabled = Boolean(events);
  }),
);
