// The mouse on the picture and on the strip: drawing, moving and sizing boxes; zooming and moving along.

import { act } from "../review/actions.js";
import { byId } from "../review/elements.js";
import { change } from "./editing.js";
import { isDetection, marks, select, selectable, setMarks } from "./marks.js";
import { addBox, chosenName } from "./names.js";
import { play, stop } from "./playing.js";
import { clamp, isOpen, length, move, pan, shifted, view, zoom } from "./viewport.js";

const DRAG_PX = 4; // less is a click
const NEAR_PX = 3;
const canvas = byId("canvas");
const within = (share) => clamp(share, 0, 1);

function pointOf({ clientX, clientY }) {
  const { left, top, width, height } = canvas.getBoundingClientRect();
  const hz = view.fmax - within((clientY - top) / height) * (view.fmax - view.fmin);
  return { time: view.start + within((clientX - left) / width) * length(), hz };
}

/** The box with those of its edges "n", "s", "w" and "e" at a point. */
function stretched(box, edges, { time, hz }) {
  const ordered = (one, other) => [Math.min(one, other), Math.max(one, other)];
  const [start, end] = ordered(edges.includes("w") ? time : box.start, edges.includes("e") ? time : box.end);
  const [low_hz, high_hz] = ordered(edges.includes("s") ? hz : box.low_hz, edges.includes("n") ? hz : box.high_hz);
  return { ...box, start, end, low_hz, high_hz };
}

/** Of the marks at a point, the briefest, so that one inside another can be reached. */
function markAt({ time, hz }) {
  const near = (NEAR_PX * length()) / canvas.clientWidth;
  const holds = (mark) =>
    mark.start - near <= time && time <= mark.end + near && mark.low_hz <= hz && hz <= mark.high_hz;
  const byLength = (one, other) => one.end - one.start - (other.end - other.start);
  return selectable().filter(holds).sort(byLength)[0] ?? null;
}

/** Follow the pointer until its button is let go. */
function follow(target, down, onMove, onEnd = () => {}) {
  target.setPointerCapture(down.pointerId);
  target.onpointermove = onMove;
  target.onpointerup = target.onpointercancel = (event) => {
    target.onpointermove = target.onpointerup = target.onpointercancel = null;
    onEnd(event.type === "pointerup");
  };
}

canvas.onpointerdown = (down) => {
  if (down.button || !isOpen()) return;
  document.activeElement.blur();
  const from = pointOf(down);
  const held = down.target.closest(".selected") && !isDetection(marks.selected) ? marks.selected : null;
  const edges = down.target.dataset.edges;
  const corner = { start: from.time, end: from.time, low_hz: from.hz, high_hz: from.hz, label: chosenName() ?? "" };
  let draft = null;

  function onMove(event) {
    if (!draft && Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) < DRAG_PX) return;
    const to = pointOf(event);
    if (!held) draft = stretched(corner, "se", to);
    else draft = edges ? stretched(held, edges, to) : shifted(held, to.time - from.time, to.hz - from.hz);
    stop();
    setMarks({ draft, selected: held, adjusting: false });
  }

  function onEnd(isDone) {
    const isEmpty = draft && (draft.start === draft.end || draft.low_hz === draft.high_hz) && (edges || !held);
    if (!isDone || isEmpty) return select(held);
    if (draft) return act(() => (held ? change([held], [draft], `Saved: ${draft.label}.`) : addBox(draft)));
    select(markAt(from));
    view.cursor = from.time;
    play();
  }

  follow(canvas, down, onMove, onEnd);
};

canvas.addEventListener(
  "wheel",
  (event) => {
    if (!isOpen()) return;
    event.preventDefault();
    const [across, down] = [event.deltaX, event.deltaY].map((delta) => delta * (event.deltaMode ? 30 : 1));
    if (event.shiftKey || Math.abs(across) > Math.abs(down)) pan((across || down) / canvas.clientWidth);
    else zoom(2 ** (down / (event.ctrlKey ? 60 : 300)), pointOf(event).time); // a pinch comes with Ctrl, in small steps
  },
  { passive: false },
);

byId("strip").onpointerdown = (down) => {
  if (down.button || !isOpen()) return;
  const { left, width } = byId("strip").getBoundingClientRect();
  const centre = ({ clientX }) => move({ start: ((clientX - left) / width) * view.recording.seconds - length() / 2 });
  stop();
  centre(down);
  follow(byId("strip"), down, centre);
};
