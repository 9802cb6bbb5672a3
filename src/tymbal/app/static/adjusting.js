// Making, moving and sizing a box with the keys alone.

import { act, say } from "../review/actions.js";
import { change } from "./editing.js";
import { askToSelect, isDetection, keyOf, marks, setMarks } from "./marks.js";
import { addBox } from "./names.js";
import { clamp, isInView, length, reveal, shifted, view } from "./viewport.js";

const STEP = 0.01; // of the view, for each press
const HOW = "Arrows move the box, Shift and arrows size it, and Enter ends.";

/** At the cursor, or else in the middle of the view. */
export async function newBox() {
  const isAtCursor = view.cursor !== null && isInView({ start: view.cursor, end: view.cursor });
  const middle = isAtCursor ? view.cursor : (view.start + view.end) / 2;
  const [reach, third] = [length() / 20, (view.fmax - view.fmin) / 3];
  await addBox({ start: middle - reach, end: middle + reach, low_hz: view.fmin + third, high_hz: view.fmax - third });
  startAdjusting();
}

export function startAdjusting() {
  if (!marks.selected || isDetection(marks.selected)) return askToSelect("box");
  reveal(marks.selected);
  setMarks({ adjusting: true, draft: marks.selected });
  say(HOW);
}

export const endAdjusting = () => setMarks({ adjusting: false, draft: null });

/** `along` and `up` are -1, 0 or 1. Sizing moves the end and the top. */
export function nudge(along, up, isSizing) {
  const [box, seconds, hertz] = [marks.draft, STEP * length(), STEP * (view.fmax - view.fmin)];
  const end = clamp(box.end + along * seconds, box.start + seconds / 2, view.recording.seconds);
  const high_hz = clamp(box.high_hz + up * hertz, box.low_hz + hertz / 2, view.recording.rate_hz / 2);
  setMarks({ draft: isSizing ? { ...box, end, high_hz } : shifted(box, along * seconds, up * hertz) });
}

/** A held key is one change, which is saved when it is let go. */
document.addEventListener("keyup", ({ key }) => {
  const { draft, adjusting } = marks;
  if (!adjusting || !key.startsWith("Arrow")) return;
  act(() => {
    if (!marks.selected || keyOf(draft) === keyOf(marks.selected)) return;
    return change([marks.selected], [draft], `Saved. ${HOW}`);
  });
});
