// The open recording's boxes, checked stretches and detections: which is selected, and drawing them.

import { say } from "../review/actions.js";
import { byId, element } from "../review/elements.js";
import { isChecked } from "./labels.js";
import { isInView, isOpen, moves, place, view } from "./viewport.js";

const MOST_DRAWN = 600;
const MOST_NAMED = 40; // in view; more names would hide the calls
const STRIP_STEPS = 1000;
const EDGES = ["n", "s", "w", "e", "nw", "ne", "sw", "se"];

/** A `draft` stands in for the selected box while it is drawn or changed, which by keys is `adjusting`. */
export const marks = { boxes: [], detections: [], selected: null, draft: null, adjusting: false };

/** Fires "change" when the marks or the selection have changed. */
export const changes = new EventTarget();

export const asBox = ({ start, end, low_hz, high_hz, label }) => ({ start, end, low_hz, high_hz, label });
export const keyOf = (box) => JSON.stringify(asBox(box));
export const isDetection = (mark) => Boolean(mark) && "score" in mark;

/** The detections that were not judged wrong, and that no box of their name covers. */
function suggestions() {
  const byLabel = Map.groupBy(marks.boxes, (box) => box.label);
  const shared = (one, other) => Math.min(one.end, other.end) - Math.max(one.start, other.start);
  const covers = (box, found) => 2 * shared(box, found) >= Math.min(box.end - box.start, found.end - found.start);
  const isNew = (found) => !byLabel.get(found.label)?.some((box) => covers(box, found));
  return marks.detections.filter((found) => found.verdict !== "wrong" && isNew(found));
}

let listed = []; // what can be selected, in order of time
export const selectable = () => listed;

export function setMarks(changed) {
  Object.assign(marks, changed);
  if (changed.boxes || changed.detections) {
    listed = [...marks.boxes.filter((box) => !isChecked(box)), ...suggestions()].sort((a, b) => a.start - b.start);
    marks.selected = listed.find((mark) => marks.selected && keyOf(mark) === keyOf(marks.selected)) ?? null;
    drawStrip();
  }
  marks.adjusting &&= Boolean(marks.selected);
  draw();
  changes.dispatchEvent(new Event("change"));
}

export const select = (selected) => setMarks({ selected, draft: null, adjusting: false });
export const askToSelect = (what) => say(`Select a ${what} first: click it, or press N.`);

function caption(mark) {
  if (!isDetection(mark)) return mark.label;
  return `${mark.verdict === "right" ? "✓ " : ""}${mark.label} ${mark.score.toFixed(2)}`;
}

function node(mark, isSelected) {
  const [found, checked] = [isDetection(mark), isChecked(mark) && !isSelected];
  const words = checked ? "✓ checked" : caption(mark);
  const made = element("div", "mark", ...(words ? [element("b", "", words)] : []));
  const isHigh = mark.high_hz > view.fmax - 0.05 * (view.fmax - view.fmin);
  const looks = { found, checked, selected: isSelected, adjusting: isSelected && marks.adjusting, high: isHigh };
  for (const [look, holds] of Object.entries(looks)) made.classList.toggle(look, holds);
  for (const edges of isSelected && !found ? EDGES : []) {
    made.appendChild(element("i", edges[1] ? "grip corner" : "grip")).dataset.edges = edges;
  }
  const band = checked ? [view.fmin, view.fmax] : [mark.low_hz, mark.high_hz];
  return place(made, mark.start, mark.end, ...band, 0);
}

function draw() {
  const inBand = (mark) => mark.low_hz < view.fmax && mark.high_hz > view.fmin;
  const others = isOpen() ? listed.filter((mark) => mark !== marks.selected && isInView(mark) && inBand(mark)) : [];
  const stretches = marks.boxes.filter((box) => isChecked(box) && isInView(box));
  const every = Math.ceil(others.length / MOST_DRAWN);
  const nodes = [...stretches, ...others.filter((_, turn) => turn % every === 0)].map((mark) => node(mark, false));
  const current = marks.draft ?? marks.selected;
  if (current && isInView(current)) nodes.push(node(current, true));
  byId("marks").className = others.length > MOST_NAMED ? "crowded" : "";
  byId("marks").replaceChildren(...nodes);
}

function onStrip(made, start, end) {
  const { seconds } = view.recording;
  Object.assign(made.style, { left: `${(100 * start) / seconds}%`, width: `${(100 * (end - start)) / seconds}%` });
  return made;
}

/** Marks that would fall on the same spot are drawn once. */
function drawStrip() {
  const kindOf = (mark) => (isChecked(mark) ? "checked" : isDetection(mark) ? "found" : "");
  const step = (time) => Math.round((STRIP_STEPS * time) / view.recording.seconds);
  const all = isOpen() ? [...marks.boxes.filter(isChecked), ...listed] : [];
  const apart = new Map(all.map((mark) => [`${kindOf(mark)} ${step(mark.start)} ${step(mark.end)}`, mark]));
  byId("ticks").replaceChildren(
    ...[...apart.values()].map((mark) => onStrip(element("i", kindOf(mark)), mark.start, mark.end)),
  );
}

moves.addEventListener("move", () => {
  byId("window").hidden = !isOpen();
  if (isOpen()) onStrip(byId("window"), view.start, view.end);
  draw();
});
