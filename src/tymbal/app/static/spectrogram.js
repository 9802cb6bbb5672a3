// The picture of what is in view, with its axes. The last picture is stretched into place until the next has come.

import { axis, unitFor } from "../review/axes.js";
import { byId, ticks } from "../review/elements.js";
import { fetched } from "../review/requests.js";
import { root } from "./frame.js";
import { isOpen, length, moves, place, spanQuery, view } from "./viewport.js";

const REST_MS = 300; // before a long view is drawn in full
const CLOCK_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400];
let shown = null; // the `image`, with the span that it holds
let loading = false;
let inFull = null; // the `timer` and the `image` of a long view that is being drawn in full

const address = (span, more = {}) =>
  `${root}api/recording/picture?${new URLSearchParams({ ...spanQuery(span), contrast: span.contrast, ...more })}`;

/** Seconds as minutes and seconds, or with hours too. */
export function clock(seconds, decimals = 0) {
  const [whole, fraction] = seconds.toFixed(decimals).split(".");
  const two = (number) => String(Math.floor(number) % 60).padStart(2, "0");
  const lead = whole >= 3600 ? `${Math.floor(whole / 3600)}:${two(whole / 60)}` : Math.floor(whole / 60);
  return `${lead}:${two(whole)}${fraction ? `.${fraction}` : ""}`;
}

function timeTicks(most) {
  const plain = ticks(view.start, view.end, most);
  if (view.recording.seconds < 120) return plain;
  if (length() < most) return plain.map(([time, text]) => [time, clock(time, text.split(".")[1]?.length)]);
  const step = CLOCK_STEPS.find((size) => size >= length() / most) ?? CLOCK_STEPS.at(-1);
  const first = Math.ceil(view.start / step);
  const times = Array.from({ length: Math.floor(view.end / step) - first + 1 }, (_, turn) => (first + turn) * step);
  return times.map((time) => [time, clock(time)]);
}

function drawAxes() {
  const [unit, hertz] = unitFor(view.fmax);
  const heights = [view.fmin / hertz, view.fmax / hertz];
  const title = `Time in the recording${view.recording.seconds < 120 ? " (s)" : ""}`;
  byId("axes").replaceChildren(
    axis("left", view.start, view.end, timeTicks(Math.max(byId("canvas").clientWidth / 85, 3)), title),
    axis("bottom", ...heights, ticks(...heights, 9), `Frequency (${unit})`),
  );
}

function showTrouble(words) {
  Object.assign(byId("trouble"), { textContent: words, hidden: !words });
}

function put(image, span, note = "") {
  shown?.image.remove();
  shown = { ...span, image };
  image.alt = "Spectrogram";
  byId("canvas").prepend(place(image, span.start, span.end, span.fmin, span.fmax, Infinity));
  Object.assign(byId("glimpsed"), { textContent: note, hidden: !note });
  showTrouble("");
}

/** Waits for an image. A failed one does not say why, so the server is asked again. */
async function problemWith(image) {
  try {
    await image.decode().catch(() => fetched(image.src));
    return "";
  } catch (error) {
    return error.message;
  }
}

/** One picture is asked for at a time, and then that of wherever the view has come to. */
async function load() {
  if (loading || !isOpen()) return;
  loading = true;
  const span = { ...view };
  const asked = address(span);
  const image = Object.assign(new Image(), { src: asked });
  const problem = await problemWith(image);
  loading = false;
  const isLatest = isOpen() && asked === address(view);
  const { at_once_s, in_full_s } = span.recording;
  const seconds = span.end - span.start;
  if (span.recording !== view.recording) return load();
  if (problem) showTrouble(problem);
  else if (seconds <= at_once_s) put(image, span);
  else if (seconds <= in_full_s) put(image, span, "Filling in…");
  else put(image, span, "Only glimpses, so calls may be missing. Zoom in to see all.");
  if (!isLatest) return load();
  if (!problem && at_once_s < seconds && seconds <= in_full_s) loadInFull(span);
}

function loadInFull(span) {
  const image = new Image();
  const timer = setTimeout(() => {
    image.src = address(span, { in_full: true });
    image.decode().then(
      () => inFull?.image === image && put(image, span),
      () => {},
    );
  }, REST_MS);
  inFull = { timer, image };
}

/** Whether all that is in view has been drawn, and not just glimpses of it. */
export const isComplete = () => isOpen() && shown && address(shown) === address(view) && byId("glimpsed").hidden;

moves.addEventListener("move", () => {
  clearTimeout(inFull?.timer);
  if (inFull && inFull.image !== shown?.image) inFull.image.removeAttribute("src"); // which tells the server to stop
  inFull = null;
  if (shown && shown.recording !== view.recording) {
    shown.image.remove();
    shown = null;
  }
  if (shown) place(shown.image, shown.start, shown.end, shown.fmin, shown.fmax, Infinity);
  if (isOpen()) drawAxes();
  else byId("axes").replaceChildren();
  showTrouble(view.recording?.problem ?? "");
  load();
});
