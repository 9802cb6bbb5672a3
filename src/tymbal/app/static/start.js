// Start: the folders of recordings and labels, what was found in them, and the settings.

import { act, say } from "../review/actions.js";
import { duration, unitFor } from "../review/axes.js";
import { byId, counted, element, grouped } from "../review/elements.js";
import { isUnderWay, openFrame, project, refresh, root, showCommand, showNext, tell } from "./frame.js";
import { notesOf, showJobs } from "./jobs.js";
import { button, fill, hasChanged, lastPart, row, table } from "./parts.js";
import { pick } from "./picker.js";

const change = (path, body) => tell(path, body).then(refresh);
const add = (kind, title, verb) => () => pick({ title, kind, verb, onPick: (path) => change(`${kind}/add`, { path }) });
const addRecordings = add("recordings", "A folder of recordings, with all the folders in it", "Use this folder");
const addLabels = add("labels", "A table of labels, or a folder of them", "Use this folder");
const fields = [...byId("fields").elements].filter((field) => field.name);
const rate = (hz) => `${hz / unitFor(hz)[1]} ${unitFor(hz)[0]}`;

const tryDemo = () =>
  act(async () => {
    say("Making some synthetic recordings…");
    location.assign(`${root}../../${(await tell("demo")).address}`);
  });

function show() {
  const [look] = showJobs("look", { whenDone: false });
  const { recordings = { by_folder: {} }, labels = {} } = project.found;
  for (const kind of ["recordings", "labels"]) {
    fill(kind, [project[kind], recordings.by_folder], () =>
      project[kind].map((path) => {
        const size = kind === "recordings" && recordings.by_folder[path];
        const remove = button("Remove", () => act(() => change(`${kind}/remove`, { path })));
        remove.title = "Stop using it. Nothing is deleted.";
        return row(lastPart(path), size ? `${path} · ${counted(size, "file")}` : path, remove);
      }),
    );
  }
  byId("again").hidden = !project.recordings.length && !project.labels.length;
  fill("found", recordings, () => (recordings.count ? tiles(recordings) : []));
  byId("sites").textContent = recordings.count
    ? `Sites: ${recordings.some_sites}. If those are not your sites, give a pattern under Settings.`
    : "";
  fill("classes", labels, () => labels.classes?.length && classes(labels.classes));
  showProblems("recording-problems", recordings);
  showProblems("label-problems", labels);
  const finished = look?.status === "done" ? look : null;
  fill("notes", finished?.messages, () => finished && notesOf(finished));
  byId("folder").textContent = project.folder;
  showOptions();
  showCommand(look?.command || "tymbal app .");
  showNext(...next(look, recordings, labels));
}

function showProblems(id, { problems = [] }) {
  fill(id, problems, () => problems.map((words) => element("li", "", words)));
}

function next(look, recordings, labels) {
  if (!project.recordings.length && !project.labels.length) {
    return ["Say where your recordings are.", ["Choose a folder…", addRecordings], ["Try the demo", tryDemo]];
  }
  if (look && isUnderWay(look)) return ["Wait while the folders are looked through."];
  if (project.surveys.some((survey) => survey.ready && !survey.search)) {
    return ["Carry on with what has been found.", ["Results", "results"], ["Review", "review"]];
  }
  if (project.models.some((file) => file.startsWith("models/")))
    return ["There is a model. Run it over your recordings.", ["Scan", "scan"]];
  if (labels.classes?.length || project.boxed) {
    return [
      "Your labels can train a model. Or listen, and add to them first.",
      ["Train", "train"],
      ["Listen and label", "label"],
    ];
  }
  if (!recordings.count)
    return ["No recording can be read yet. See below what is wrong.", ["Choose a folder…", addRecordings]];
  return ["Find a call of your animal, and draw a box around it.", ["Listen and label", "label"]];
}

function tiles({ count, seconds, untimed, sites, dates, rates_hz }) {
  const figures = {
    Recordings: grouped(count),
    Audio: seconds ? `${untimed ? "over " : ""}${duration(seconds)}` : "",
    Sites: grouped(sites),
    Dates: [...new Set(dates)].join(" to "),
    "Sample rate": [...new Set([rates_hz[0], rates_hz.at(-1)])].map(rate).join(" to "),
  };
  const known = Object.entries(figures).filter(([, text]) => text);
  return known.map(([name, text]) => element("div", "", element("dt", "", name), element("dd", "", text)));
}

function classes(rows) {
  const size = "calls" in rows[0] ? "calls" : "clips";
  const columns = [
    ["Name", (each) => each.label],
    [size === "calls" ? "Calls" : "Clips", (each) => grouped(each[size]), true],
    ["Separate sources", (each) => grouped(each.groups), true],
    ["Usual length", (each) => (each.median_s ? duration(each.median_s) : "–"), true],
    ["Pitch", (each) => (each.middle_hz ? rate(Number(each.middle_hz.toPrecision(2))) : "–"), true],
  ];
  return table(columns, rows);
}

function showOptions() {
  if (!hasChanged("options", project.options)) return;
  for (const field of fields) {
    const value = project.options[field.name];
    if (field.type === "checkbox") field.checked = value;
    else field.value = value || "";
  }
  const given = Object.values(project.options).filter(Boolean).length;
  byId("given").textContent = given ? `${given} changed` : "for nights, sites, slowed recordings and unusual labels";
}

byId("fields").onsubmit = async (event) => {
  event.preventDefault();
  const valueOf = ({ type, checked, value }) =>
    type === "checkbox" ? checked : type === "number" ? Number(value) : value.trim();
  try {
    await change("options", Object.fromEntries(fields.map((field) => [field.name, valueOf(field)])));
    say(project.surveys.length ? "Saved. Scan again to bring the results up to date." : "Saved.", false, byId("saved"));
  } catch (error) {
    say(error.message, true, byId("saved"));
  }
};
byId("add-recordings").onclick = addRecordings;
byId("add-labels").onclick = addLabels;
byId("again").onclick = () => act(() => change("options"));
byId("reveal").onclick = () => act(() => tell("reveal"));
openFrame("start", show);
