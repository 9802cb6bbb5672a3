// The side panel: precision against score for one species, and the threshold that follows from it.

import { byId, counted, grouped, shape, ticks } from "./elements.js";
import { get } from "./requests.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [38, 262, 8, 178];
const percent = (share) => `${Math.round(100 * share)}%`;
let latest = 0;

export function wanted() {
  if (!byId("target").validity.valid) throw new Error("Give a precision from 1 to 100%.");
  return { target: Number(byId("target").value) / 100, cautious: byId("cautious").checked };
}

export async function showPrecision(label) {
  const turn = ++latest;
  const goal = wanted();
  const found = await get("precision", { label, ...goal });
  if (turn !== latest) return;
  const [threshold, outcome] = conclusion(found);
  byId("species").textContent = label;
  byId("chart").replaceChildren(...chart(found, goal.target));
  byId("sample").textContent = sample(found.bands);
  byId("threshold").textContent = threshold;
  byId("outcome").textContent = outcome;
}

const total = (bands, name) => bands.reduce((sum, band) => sum + band[name], 0);

function sample(bands) {
  const kinds = ["right", "wrong", "unsure", "skipped"].filter((kind) => total(bands, kind));
  if (!kinds.length) return "No sample yet. Judge in the order “Sample across scores” to draw one.";
  return `Sample: ${kinds.map((kind) => `${grouped(total(bands, kind))} ${kind}`).join(", ")}.`;
}

function conclusion({ bands, lacking, chosen }) {
  if (lacking) return ["", `The sample needs ${counted(lacking, "more verdict")}. Until then, no threshold applies.`];
  if (!chosen) return ["", "Every verdict is unsure, so no threshold applies."];
  if (chosen === "unreached") return ["Not reached", "The export keeps only the detections that you confirmed."];
  return [
    `Score ≥ ${chosen.threshold.toFixed(2)}`,
    `Precision ${percent(chosen.precision)} (${percent(chosen.low)} to ${percent(chosen.high)}).\n` +
      `Keeps ${grouped(chosen.kept)} of ${counted(total(bands, "detections"), "detection")}.`,
  ];
}

function chart({ bands, points, chosen }, target) {
  const lowest = Math.floor((bands[0]?.score ?? 0) * 10 + 1e-9) / 10;
  const x = (score) => LEFT + ((RIGHT - LEFT) * (score - lowest)) / (1 - lowest);
  const y = (share) => BOTTOM - (BOTTOM - TOP) * share;
  const path = (name, d) => shape("path", { class: name, d });
  const along = (name) => points.map((point) => `${x(point.threshold)},${y(point[name])}`);
  const drawn = [shape("text", { x: (LEFT + RIGHT) / 2, y: BOTTOM + 34 }, "Score")];
  for (const share of [0, 0.25, 0.5, 0.75, 1]) {
    drawn.push(path("rule", `M${LEFT},${y(share)}H${RIGHT}`));
    drawn.push(shape("text", { class: "end", x: LEFT - 6, y: y(share) + 4 }, percent(share)));
  }
  for (const [score, text] of ticks(lowest, 1, 5)) drawn.push(shape("text", { x: x(score), y: BOTTOM + 17 }, text));
  if (points.length) {
    drawn.push(path("interval", `M${[...along("low"), ...along("high").reverse()].join("L")}Z`));
    drawn.push(path("curve", `M${along("precision").join("L")}h0`));
  }
  drawn.push(path("target", `M${LEFT},${y(target)}H${RIGHT}`));
  for (const { score, right, wrong, detections } of bands.filter((band) => band.right + band.wrong)) {
    const told = shape("title", {}, `${right} right and ${wrong} wrong, of ${counted(detections, "detection")}`);
    drawn.push(shape("circle", { class: "band", cx: x(score), cy: y(right / (right + wrong)), r: 2.8 }, told));
  }
  if (chosen?.kept) {
    drawn.push(path("target", `M${x(chosen.threshold)},${BOTTOM}V${y(chosen.precision)}`));
    drawn.push(shape("circle", { class: "chosen", cx: x(chosen.threshold), cy: y(chosen.precision), r: 4 }));
  }
  return drawn;
}
