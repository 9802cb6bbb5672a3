// Opening a recording with its boxes and a survey's detections, and keeping the place through a reload or a restart.

import { complain } from "../review/actions.js";
import { duration } from "../review/axes.js";
import { byId, counted, element, grouped } from "../review/elements.js";
import { ask, project, tell } from "./frame.js";
import { isChecked } from "./labels.js";
import { select, selectable, setMarks } from "./marks.js";
import { fill } from "./parts.js";
import { stop } from "./playing.js";
import { isOpen, moves, openRecording, reveal, view } from "./viewport.js";

const PLACE = ["start", "seconds", "fmin", "fmax", "contrast"];
const KEEP_MS = 300; // browsers limit how often the address may change
let keeping = null;
let wantedSurvey = null;

/** `which` has the recording's `name` or `path`, or neither for the first. */
export async function visit(which, place = {}) {
  const recording = await ask("recording", which);
  stop();
  openRecording(recording, place);
  setMarks({ boxes: recording.boxes ?? [], detections: [], selected: null, draft: null });
  Object.assign(byId("recording"), {
    textContent: recording.name.split("/").at(-1),
    title: `${recording.name} (O chooses another)`,
  });
  for (const side of ["before", "after"]) byId(side).disabled = !recording[side];
  const { site, start, seconds, total } = recording;
  const facts = [
    site,
    start?.slice(0, 19).replace("T", " "),
    seconds && duration(seconds),
    `${grouped(recording.place + 1)} of ${grouped(total)}`,
  ];
  byId("facts").replaceChildren(
    ...facts.filter(Boolean).map((text) => element("span", text === site ? "site" : "", text)),
  );
  return { detected: loadDetections().catch(complain) };
}

/** Go to where the address says, or else to where the project was last left. */
export async function visitFirst() {
  const given = Object.fromEntries(new URLSearchParams(location.hash.slice(1) || project.found.place || ""));
  const place = Object.fromEntries(PLACE.map((name) => [name, Number(given[name])]).filter(([, value]) => value >= 0));
  wantedSurvey = given.survey;
  offerSurveys();
  const which = given.path ? { path: given.path } : given.name ? { name: given.name } : {};
  const { detected } = await visit(which, place).catch((error) => (complain(error), visit({})));
  if (!given.at || !isOpen()) return;
  reveal({ start: Number(given.at), end: Number(given.at) });
  await detected;
  select(selectable().find((mark) => Math.abs(mark.start - given.at) < 1e-5) ?? null);
}

/** At first, the newest scan is shown. */
export function offerSurveys() {
  const ready = project.surveys.filter((survey) => survey.ready);
  const chosen =
    byId("survey").options.length > 1
      ? byId("survey").value
      : (wantedSurvey ?? ready.find((each) => !each.search)?.name);
  const names = ready.map(({ name }) => name).sort();
  byId("overlay").hidden = !names.length;
  fill("survey", names, () => [
    new Option("None", ""),
    ...names.map((name) => new Option(name, name, false, name === chosen)),
  ]);
}

export async function loadDetections() {
  const [{ recording }, survey] = [view, byId("survey").value];
  const found =
    survey && isOpen() ? (await ask("recording/detections", { name: recording.name, survey })).detections : [];
  if (recording !== view.recording || survey !== byId("survey").value) return;
  const detections = found
    .map((each) => ({ ...each, label: each.new_label || each.label }))
    .filter((each) => !isChecked(each));
  setMarks({ detections });
  byId("detected").textContent = survey
    ? `${counted(found.length, "detection")} in this recording. N goes to the next, and A accepts it.`
    : "";
  keepPlace();
}

function keepPlace() {
  clearTimeout(keeping);
  keeping = setTimeout(() => {
    const place = new URLSearchParams({ name: view.recording.name });
    if (isOpen()) for (const name of PLACE) place.set(name, Number(view[name].toFixed(6)));
    if (byId("survey").options.length > 1) place.set("survey", byId("survey").value);
    history.replaceState(null, "", `#${place}`);
    tell("place", { place: String(place) }).catch(() => {}); // a convenience, and no fault if it fails
  }, KEEP_MS);
}

moves.addEventListener("move", keepPlace);
