// The recording that is open, and the part of it that is in view.

const FIRST_SAMPLES = 480_000; // in a recording's first view: 10 s of birds, and about a second of bats
const NARROWEST_OF_TOP = 1 / 50;
export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/** `recording` is the server's answer, and `cursor` the time from which Space plays. */
export const view = { recording: null, start: 0, end: 1, fmin: 0, fmax: 1, contrast: 1, cursor: null };

/** Fires "move" when the view has changed. */
export const moves = new EventTarget();

export const length = () => view.end - view.start;
export const isOpen = () => Boolean(view.recording?.seconds);
export const isInView = ({ start, end }) => end >= view.start && start <= view.end;
export const spanQuery = ({ start, end, fmin, fmax }) => ({
  name: view.recording.name,
  start_s: start,
  end_s: end,
  fmin_hz: fmin,
  fmax_hz: fmax,
});

/** The zoom and the band stay as they were, if the sample rate does. */
export function openRecording(recording, place = {}) {
  const alike = recording.rate_hz === view.rate_hz;
  Object.assign(view, { recording, cursor: null });
  if (!isOpen()) return moves.dispatchEvent(new Event("move"));
  const usual = alike ? {} : { seconds: FIRST_SAMPLES / recording.rate_hz, fmin: 0, fmax: Infinity };
  view.rate_hz = recording.rate_hz;
  move({ start: 0, ...usual, ...place });
}

/** Any of the view's `start`, length in `seconds`, `fmin`, `fmax` and `contrast`, as far as the recording allows. */
export function move({ start = view.start, seconds = view.seconds, fmin = view.fmin, fmax = view.fmax, ...rest }) {
  const { recording } = view;
  const shown = clamp(seconds, recording.shortest_s, recording.seconds);
  view.seconds = Math.max(seconds, shown); // what was asked for, which a longer recording will have room for
  view.start = clamp(start, 0, recording.seconds - shown);
  view.end = view.start + shown;
  view.fmax = clamp(fmax, recording.rate_hz / 4096, recording.rate_hz / 2);
  view.fmin = clamp(fmin, 0, view.fmax * (1 - NARROWEST_OF_TOP));
  view.contrast = clamp(rest.contrast ?? view.contrast, 0.5, 3);
  moves.dispatchEvent(new Event("move"));
}

export const pan = (views) => move({ start: view.start + views * length() });

/** The time `around` stays where it is. */
export function zoom(factor, around = (view.start + view.end) / 2) {
  const seconds = clamp(length() * factor, view.recording.shortest_s, view.recording.seconds);
  move({ start: around - ((around - view.start) * seconds) / length(), seconds });
}

/** Bring a box into the middle, unless its time is in view already. */
export function reveal({ start, end }) {
  if (start < view.start || end > view.end)
    move({ start: start - Math.max(length() - (end - start), length() / 10) / 2 });
}

/** The box moved by so many seconds and hertz, as far as the recording allows. */
export function shifted(box, seconds, hertz) {
  const by = clamp(seconds, -box.start, view.recording.seconds - box.end);
  const up = clamp(hertz, -box.low_hz, view.recording.rate_hz / 2 - box.high_hz);
  return { ...box, start: box.start + by, end: box.end + by, low_hz: box.low_hz + up, high_hz: box.high_hz + up };
}

/** Put an element where a span of time and a band lie in the view. It is cut off a little outside that. */
export function place(node, start, end, low, high, margin = 0.05) {
  const within = (share) => clamp(share, -margin, 1 + margin);
  const [left, right] = [start, end].map((time) => within((time - view.start) / length()));
  const [top, bottom] = [high, low].map((hz) => within((view.fmax - hz) / (view.fmax - view.fmin)));
  const sides = { left, top, width: right - left, height: bottom - top };
  for (const [name, share] of Object.entries(sides)) node.style[name] = `${100 * share}%`;
  return node;
}
