// Scan: a model, the folders to run it over, and the scans so far.

import { byId, counted, element } from "../review/elements.js";
import { ask, isUnderWay, openFrame, project, refresh, reviewOf, showNext, tell } from "./frame.js";
import { showJobs } from "./jobs.js";
import { choice, fill, hint } from "./parts.js";
import { pick } from "./picker.js";
import { offerJob } from "./starting.js";

const NAMED = 6;
const request = (form) => ({
  model: form.get("model"),
  folders: form.getAll("folders"),
  doubtful: form.has("doubtful"),
});
const showPlan = offerJob("scan", request);
let models = [];
let modelsFor = null;

async function show() {
  const [latest] = showJobs("scan");
  const busy = Boolean(latest && isUnderWay(latest));
  const sizes = project.found.recordings?.by_folder ?? {};
  fill("folders", [project.recordings, sizes], () =>
    project.recordings.map((path) =>
      choice("checkbox", "folders", path, true, path, " ", hint(path in sizes ? counted(sizes[path], "file") : "")),
    ),
  );
  const begins = project.options.day_starts || "midnight";
  byId("dates").textContent = `A date begins at ${begins}. For animals of the night, see the settings on Start.`;
  showNext(...next(latest, busy));
  const state = String(project.models);
  if (modelsFor !== state) {
    models = (await ask("models")).models;
    modelsFor = state;
  }
  const usable = models.filter((model) => !model.problem);
  fill("models", usable, () =>
    usable.map((model, place) => choice("radio", "model", model.file, !place, ...about(model))),
  );
  byId("go").disabled = busy || !usable.length || !project.recordings.length;
  await showPlan([project.surveys.length, project.jobs.map((job) => job.id)]);
}

function about({ name, made, classes, held_out, data }) {
  const labels = classes.filter((each) => each.threshold !== null).map((each) => each.label);
  const finds = labels.slice(0, NAMED).join(", ") + (labels.length > NAMED ? ` and ${labels.length - NAMED} more` : "");
  const score = held_out ? held_out.verdict.split("\n")[0] : "It has no held-out score.";
  return [
    element("b", "", name),
    ...[`Finds ${finds}. Made ${made}, from ${data}.`, score].map((text) => element("span", "", text)),
  ];
}

function next(latest, busy) {
  if (!project.recordings.length) return ["Add a folder of recordings to scan.", ["Start", "start"]];
  if (!project.models.length) return ["Train a model first, or add one that a colleague made.", ["Train", "train"]];
  if (busy) return ["Wait for the scan. It saves its results as it goes."];
  if (latest?.status !== "done") return ["Choose a model below, and scan."];
  const review = `${reviewOf(latest.arguments.name)}#order=sample`;
  return [
    "Listen to a sample of the detections, to learn how far to trust them.",
    ["Review", review],
    ["Results", "results"],
  ];
}

byId("take").onclick = () =>
  pick({
    title: "A model file, to copy into the project",
    kind: "model",
    onPick: (path) => tell("models", { path }).then(refresh),
  });
openFrame("scan", show);
