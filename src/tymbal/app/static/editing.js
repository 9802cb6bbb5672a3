// Changing the boxes. Each change is on disk before it is reported, and this tab can take its own back.

import { say } from "../review/actions.js";
import { counted } from "../review/elements.js";
import { ask, project, tell } from "./frame.js";
import { CHECKED, isChecked } from "./labels.js";
import { asBox, askToSelect, isDetection, keyOf, marks, selectable, setMarks } from "./marks.js";
import { isComplete } from "./spectrogram.js";
import { isInView, reveal, view } from "./viewport.js";

const MOST_UNDONE = 500;
const OUT_OF_DATE = 409;
const TOUCHING_S = 1e-5;

/** Fires "saved" after each change. */
export const edits = new EventTarget();

// A tab's session storage is its own, and outlasts a reload.
const stack = (which) => JSON.parse(sessionStorage.getItem(`${which} ${project.folder}`) ?? "[]");
const keep = (which, steps) =>
  sessionStorage.setItem(`${which} ${project.folder}`, JSON.stringify(steps.slice(-MOST_UNDONE)));

/** The boxes that `others` lacks, where equal boxes count one by one. */
function without(boxes, others) {
  const left = Map.groupBy(others, keyOf);
  return boxes.filter((box) => !left.get(keyOf(box))?.pop());
}

/** Returns the step as the server took it, with its own rounding, and any `notice` of what else that did. */
async function send({ name, remove, add }) {
  try {
    const request = { remove: remove.map(asBox), add: add.map(asBox) };
    const { before, boxes, notice } = await tell("recording/boxes", request, { name });
    const step = { name, remove: without(before, boxes), add: without(boxes, before) };
    const calls = step.add.filter((box) => !isChecked(box));
    const selected = calls.length === 1 ? calls[0] : marks.selected;
    setMarks({ boxes, selected, draft: marks.adjusting ? marks.draft : null });
    edits.dispatchEvent(new Event("saved"));
    return { ...step, notice };
  } catch (error) {
    setMarks({ draft: null, adjusting: false });
    if (error.status === OUT_OF_DATE) setMarks({ boxes: (await ask("recording", { name })).boxes });
    throw error;
  }
}

export async function change(remove, add, words) {
  const { notice, ...step } = await send({ name: view.recording.name, remove, add });
  if (step.remove.length || step.add.length) {
    keep("undo", [...stack("undo"), step]);
    keep("redo", []);
  }
  say(`${words} ${notice}`.trim());
}

/** Take back the last step of `from`, which is "undo" or "redo". `visit` opens the recording that it was in. */
export async function takeBack(from, visit) {
  const steps = stack(from);
  if (!steps.length) return say(`This tab has nothing to ${from}.`);
  const { name, remove, add } = steps.pop();
  if (name !== view.recording?.name) await visit({ name });
  const to = from === "undo" ? "redo" : "undo";
  setMarks({ draft: null, adjusting: false });
  try {
    const { notice, ...step } = await send({ name, remove: add, add: remove });
    keep(to, [...stack(to), step]);
    keep(from, steps);
    say(`${from === "undo" ? "Undone. Y does it again." : "Done again."} ${notice}`.trim());
  } catch (error) {
    if (error.status === OUT_OF_DATE) keep(from, steps); // a step that is refused is passed over
    throw error;
  }
  if (![...remove, ...add].some(isInView)) reveal(remove[0] ?? add[0]);
}

/** Accept the selected detection or, with `all`, those in view. */
export async function accept(all) {
  const found = all ? selectable().filter(isInView).filter(isDetection) : [marks.selected].filter(isDetection);
  if (!found.length) return askToSelect("detection");
  await change([], found, `Saved: ${counted(found.length, "detection")} accepted.`);
}

/** Mark the view as checked, joined with any stretches that it touches; or, if it is checked, cut it out of them. */
export async function toggleChecked() {
  const [start, end] = [view.start, view.end];
  const stretch = (start, end) => ({ start, end, low_hz: 0, high_hz: view.recording.rate_hz / 2, label: CHECKED });
  const touched = marks.boxes.filter(
    (box) => isChecked(box) && box.end >= start - TOUCHING_S && box.start <= end + TOUCHING_S,
  );
  if (isViewChecked()) {
    const rest = touched.flatMap((box) => [stretch(box.start, start), stretch(end, box.end)]);
    return change(
      touched,
      rest.filter((box) => box.end - box.start > TOUCHING_S),
      "Saved: this stretch is no longer checked.",
    );
  }
  if (!isComplete()) throw new Error("Nothing was saved, as not all of this stretch is drawn. Wait, or zoom in.");
  const whole = stretch(
    Math.min(start, ...touched.map((box) => box.start)),
    Math.max(end, ...touched.map((box) => box.end)),
  );
  await change(touched, [whole], "Saved: in this stretch, whatever has no box is no call.");
}

export const isViewChecked = () =>
  marks.boxes.some((box) => isChecked(box) && box.start <= view.start + TOUCHING_S && box.end >= view.end - TOUCHING_S);
