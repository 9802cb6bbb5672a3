// Results: each species' state of review, the export with its site-by-date tables, and the models.

import { act, say } from "../review/actions.js";
import { byId, counted, element } from "../review/elements.js";
import { get } from "../review/requests.js";
import { exportAndSay, keptOf, nextStep, standingOf, thresholdOf } from "../review/states.js";
import { ask, fileOf, openFrame, project, refresh, reviewOf, showCommand, showNext, tell } from "./frame.js";
import { showJobs } from "./jobs.js";
import { showModels } from "./models.js";
import { button, fill, hasChanged, hint, link, table } from "./parts.js";

const NAMED = 3;
const chosen = () => project.surveys.find(({ name }) => name === byId("surveys").value);
const inSurvey = (...parts) => fileOf("surveys", chosen().name, ...parts);
const judging = (state) =>
  `${reviewOf(chosen().name)}#${new URLSearchParams({ label: state.label, order: nextStep(state)[1] })}`;

async function show() {
  showJobs("test");
  const ready = project.surveys.filter((survey) => survey.ready).sort((a, b) => a.search - b.search);
  const wanted = new URLSearchParams(location.hash.slice(1)).get("survey");
  const names = ready.map(({ name }) => name);
  fill("surveys", names.toSorted(), () => names.map((name) => new Option(name, name, false, name === wanted)));
  byId("survey").hidden = !ready.length;
  showCommand(chosen()?.commands.export ?? "");
  if (!ready.length) showNext("There are no detections until a model has scanned the recordings.", ["Scan", "scan"]);
  else if (hasChanged("survey", chosen())) await showSurvey(await get(`${reviewOf(chosen().name)}api/species`));
  await showModels();
}

async function showSurvey(species) {
  const { name, report, search } = chosen();
  const step = (state) =>
    nextStep(state)[1] ? link(nextStep(state)[0], judging(state), "button") : nextStep(state)[0];
  const columns = [
    ["Species", (state) => state.label],
    ["Threshold", (state) => [thresholdOf(state)[0], hint(thresholdOf(state)[1])]],
    ["The export keeps", keptOf],
    ["Review", (state) => (state.detections ? step(state) : "")],
  ];
  Object.assign(byId("report"), { href: inSurvey("report.html"), hidden: !report });
  byId("standing").textContent = standingOf(species);
  byId("clips").value = species.choices.clips;
  byId("states").replaceChildren(...(species.states.length ? [table(columns, species.states)] : []));
  const tables = species.files.filter((file) => /\.(csv|txt)$/.test(file));
  const reveal = button("Show the folder", () => act(() => tell("reveal", { survey: name })));
  byId("files").replaceChildren(...tables.map((file) => link(file, inSurvey("reviewed", file), "button")), reveal);
  byId("last").hidden = !tables.length;
  showNext(...next(search, species.states.find((state) => state.lacking), tables.length));
  await showMatrix(byId("species").value || species.states.find((state) => state.kept)?.label);
}

function next(isSearch, unsampled, isExported) {
  if (isSearch) return ["A search lists only its best matches. To count calls, scan with a model.", ["Scan", "scan"]];
  if (unsampled) {
    const words = `Judge a sample of ${unsampled.label}, which sets its threshold. Or export as it is.`;
    return [words, ["Review", judging(unsampled)]];
  }
  if (!isExported) return ["Export the tables."];
  return ["Take the tables below. Or train again: your verdicts make a better model.", ["Train", "train"]];
}

async function showMatrix(wanted = "") {
  const found = await ask(`exports/${encodeURIComponent(chosen().name)}`, { species: wanted });
  const { species, shown, rows: [dates, ...sites] = [], whole, missed = [] } = found;
  byId("tabled").hidden = byId("matrix").hidden = !shown;
  const more = whole ? "" : " The file holds more than is shown.";
  byId("key").textContent = shown
    ? `1: detected. 0: listened for, and not detected. NA: no audio.${more}`
    : "There is no site-by-date table, since no recording has a start time.";
  const named = missed.slice(0, NAMED).map(([site, date]) => `${site} on ${date}`);
  byId("missed").textContent = missed.length
    ? `You labelled ${shown} where the table has a 0 (${counted(missed.length, "cell")}), as at ${named.join(", ")}. ` +
      "The table counts only the model’s detections, so it has missed those calls."
    : "";
  if (!shown) return;
  byId("species").replaceChildren(...species.map((name) => new Option(name, name, false, name === shown)));
  for (const id of ["occupancy", "effort"]) byId(id).href = inSurvey("reviewed", id, `${shown}.csv`);
  const cell = (text, place) =>
    place ? element("td", { 1: "heard", NA: "silent" }[text] ?? "", text) : element("th", "", text);
  const head = element("thead", "", element("tr", "", ...dates.map((date) => element("th", "", date))));
  const body = element("tbody", "", ...sites.map((cells) => element("tr", "", ...cells.map(cell))));
  byId("matrix").replaceChildren(element("table", "", head, body));
}

byId("surveys").onchange = () => {
  history.replaceState(null, "", `#${new URLSearchParams({ survey: chosen().name })}`);
  say("", false, byId("exported"));
  refresh();
};
byId("species").onchange = () => act(() => showMatrix(byId("species").value));
byId("export-form").onsubmit = (event) => {
  event.preventDefault();
  exportAndSay(`${reviewOf(chosen().name)}api/export`, showSurvey);
};
openFrame("results", show);
