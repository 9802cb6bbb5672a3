// Listen and label: what each key and button does, and what follows each move.

import { act, say } from "../review/actions.js";
import { band, duration } from "../review/axes.js";
import { openDialog } from "../review/dialogs.js";
import { byId, counted } from "../review/elements.js";
import { listenForKeys } from "../review/keys.js";
import { endAdjusting, newBox, nudge, startAdjusting } from "./adjusting.js";
import { accept, change, isViewChecked, takeBack, toggleChecked } from "./editing.js";
import { findRecording } from "./finder.js";
import { openFrame, project } from "./frame.js";
import { findMore } from "./jobs.js";
import { isChecked } from "./labels.js";
import { asBox, askToSelect, changes, isDetection, marks, select, selectable } from "./marks.js";
import { askName, chosenName, loadNames, useNameAt } from "./names.js";
import { play, stop } from "./playing.js";
import "./pointer.js";
import { clock } from "./spectrogram.js";
import { clamp, isInView, isOpen, length, move, moves, pan, reveal, view, zoom } from "./viewport.js";
import { loadDetections, offerSurveys, visit, visitFirst } from "./visiting.js";

const inTurn = (action) => (event) => act(() => action(event));
const ifOpen = (action) => (event) => isOpen() && action(event);
const withBox = (action) => inTurn(() => (marks.selected ? action(marks.selected) : askToSelect("box")));
const neighbour = (side) => inTurn(() => view.recording?.[side] && visit({ name: view.recording[side] }));

function zoomBy(factor) {
  const { selected } = marks;
  if (selected && isInView(selected)) zoom(factor, clamp((selected.start + selected.end) / 2, view.start, view.end));
  else zoom(factor);
}

/** From the selected mark if it is in view, and otherwise from the view's near edge. */
function selectNext(direction) {
  const [all, { selected }] = [selectable(), marks];
  const fromEdge =
    direction > 0 ? all.find((mark) => mark.end >= view.start) : all.findLast((mark) => mark.start <= view.end);
  const mark = selected && isInView(selected) ? all[all.indexOf(selected) + direction] : fromEdge;
  if (!mark) return say(`There is no ${direction > 0 ? "later" : "earlier"} one in this recording.`);
  select(mark);
  reveal(mark);
  play();
}

const arrow = (along, up) =>
  ifOpen(({ shiftKey }) => {
    if (marks.adjusting) return nudge(along, up, shiftKey);
    if (up) return move({ fmax: view.fmin + (view.fmax - view.fmin) * 2 ** (up / 2) });
    stop();
    pan(along * (shiftKey ? 1 : 0.25));
  });

const BUTTONS = {
  before: neighbour("before"),
  after: neighbour("after"),
  recording: () => findRecording((name) => act(() => visit({ name }))),
  help: () => openDialog(byId("keys")),
  wider: ifOpen(() => zoomBy(2)),
  closer: ifOpen(() => zoomBy(0.5)),
  whole: ifOpen(() => move({ start: 0, seconds: view.recording.seconds })),
  fainter: ifOpen(() => move({ contrast: view.contrast / Math.SQRT2 })),
  darker: ifOpen(() => move({ contrast: view.contrast * Math.SQRT2 })),
  play: () => stop() || play(),
  draw: inTurn(ifOpen(newBox)),
  accept: inTurn((event) => accept(event.shiftKey)),
  rename: askName,
  delete: withBox((box) =>
    isDetection(box)
      ? say("A detection is not saved until you accept it.")
      : change([box], [], "Deleted. Z brings it back."),
  ),
  like: withBox((box) => (stop(), findMore({ recording: view.recording.name, box: asBox(box) }))),
  check: inTurn(ifOpen(toggleChecked)),
  undo: inTurn((event) => takeBack(event.shiftKey ? "redo" : "undo", visit)),
  "new-name": () => (select(null), askName()),
  "like-all": inTurn(() => findMore({ label: chosenName() })),
};
const KEYS = {
  ...Object.fromEntries([..."123456789"].map((digit) => [digit, inTurn(() => useNameAt(digit - 1))])),
  arrowleft: arrow(-1, 0),
  arrowright: arrow(1, 0),
  arrowup: arrow(0, 1),
  arrowdown: arrow(0, -1),
  home: ifOpen(() => move({ start: 0 })),
  end: ifOpen(() => move({ start: Infinity })),
  pageup: BUTTONS.before,
  pagedown: BUTTONS.after,
  o: BUTTONS.recording,
  "?": BUTTONS.help,
  "-": BUTTONS.wider,
  "+": BUTTONS.closer,
  "=": BUTTONS.closer,
  0: BUTTONS.whole,
  " ": BUTTONS.play,
  n: inTurn(() => selectNext(1)),
  p: inTurn(() => selectNext(-1)),
  b: BUTTONS.draw,
  e: inTurn(startAdjusting),
  enter: inTurn(endAdjusting),
  escape: inTurn(() => (marks.adjusting ? endAdjusting() : select(null))),
  a: BUTTONS.accept,
  l: BUTTONS.rename,
  delete: BUTTONS.delete,
  backspace: BUTTONS.delete,
  m: BUTTONS.like,
  c: BUTTONS.check,
  z: BUTTONS.undo,
  y: inTurn(() => takeBack("redo", visit)),
};

function showControls() {
  const box = marks.draft ?? marks.selected;
  for (const id of ["play", "draw", "check"]) byId(id).disabled = !isOpen();
  for (const id of ["rename", "delete", "like"]) byId(id).disabled = !marks.selected;
  byId("accept").hidden = !isDetection(marks.selected);
  byId("delete").hidden = isDetection(marks.selected);
  byId("view").hidden = !isOpen();
  if (!isOpen()) return (byId("progress").textContent = "");
  byId("check").firstChild.textContent = isViewChecked() ? "Uncheck " : "Mark checked ";
  for (const id of ["fmin", "fmax"]) {
    if (byId(id) !== document.activeElement) byId(id).value = Number((view[id] / 1000).toPrecision(4));
  }
  const calls = marks.boxes.filter((each) => !isChecked(each)).length;
  const facts = box
    ? [clock(box.start, 2), duration(box.end - box.start), band(box.low_hz, box.high_hz)]
    : [`${duration(length())} in view`, `${counted(calls, "box")} in this recording`];
  byId("progress").textContent = facts.join(" · ");
}

for (const [id, handler] of Object.entries(BUTTONS)) byId(id).onclick = handler;
for (const id of ["fmin", "fmax"]) {
  byId(id).onchange = () => move({ [id]: byId(id).value ? 1000 * byId(id).value : id === "fmin" ? 0 : Infinity });
  byId(id).onblur = showControls;
}
byId("speed").onchange = () => (byId("speed").blur(), stop() && play());
byId("survey").onchange = inTurn(() => (byId("survey").blur(), loadDetections()));
listenForKeys(KEYS);
moves.addEventListener("move", showControls);
moves.addEventListener("move", () => byId("message").matches(".failed") && say("")); // it was about another view
changes.addEventListener("change", showControls);
showControls();

let started = false;
openFrame("label", () => {
  if (started) return offerSurveys();
  started = project.total > 0;
  Object.assign(byId("trouble"), {
    hidden: started,
    textContent: "There are no recordings yet. Add a folder on Start.",
  });
  if (started) act(visitFirst);
  return loadNames();
});
