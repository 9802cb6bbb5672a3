// The models so far, each with its held-out score and what it learned.

import { act } from "../review/actions.js";
import { band } from "../review/axes.js";
import { element, grouped, percent } from "../review/elements.js";
import { ask, fileOf, project, startJob } from "./frame.js";
import { button, fill, hasChanged, hint, link, table } from "./parts.js";

const KINDS = { fast: "Quick", events: "Thorough", search: "From a search" };

export async function showModels() {
  const done = project.jobs.filter((job) => job.status === "done").map((job) => job.id);
  if (!hasChanged("models", [project.models, done])) return;
  const { models } = await ask("models");
  fill("models", models, () => models.map(card));
}

function card({ file, name, made, recipe, data, held_out, classes, methods, labels, report, problem }) {
  const top = element("div", "titled", element("h3", "", name));
  if (problem) return element("article", "", top, element("p", "warning", problem));
  top.append(hint(`${KINDS[recipe] ?? recipe} · ${made} · ${data}`));
  if (report) {
    top.append(Object.assign(link("Open its report", fileOf(...report.split("/"))), { target: "_blank" }));
  } else if (labels) {
    const test = button("Test it fully", () => act(() => startJob("test", { model: file })));
    test.title =
      "Train on part of its labels and test on the rest, in turn, and write a report. Verdicts take no part.";
    top.append(test);
  }
  const shown = (format, key) => (each) =>
    each[key] === null || each[key] === undefined ? "–" : format(each[key], each);
  const columns = [
    ["Name", (each) => each.label],
    ["Learned from", shown(grouped, "calls" in classes[0] ? "calls" : "clips"), true],
    ["Found", shown(percent, "recall"), true],
    ["Right", shown(percent, "precision"), true],
    ["Threshold", shown((score) => score.toFixed(2), "threshold"), true],
    ["Band", shown((high_hz, each) => band(each.low_hz, high_hz), "high_hz"), true],
  ];
  const folded = (title, content) => element("details", "", element("summary", "", title), content);
  return element(
    "article",
    "",
    top,
    element("p", "", held_out ? `Held out: ${held_out.verdict}` : "It has no held-out score."),
    ...(held_out?.cautions ?? []).map((words) => element("p", "hint", words)),
    folded("Each species", table(columns, classes)),
    folded("Methods, for a paper", element("p", "", methods)),
  );
}
