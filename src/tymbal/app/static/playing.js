// Playing the selected box, or on through the recording with the view following.

import { complain } from "../review/actions.js";
import { pace } from "../review/axes.js";
import { byId } from "../review/elements.js";
import { fetched } from "../review/requests.js";
import { root } from "./frame.js";
import { marks } from "./marks.js";
import { isInView, isOpen, length, move, moves, spanQuery, view } from "./viewport.js";

const SPEEDS = [0.05, 0.1, 0.25, 0.5, 1, 2, 4, 10, 20];
const MARGIN = 0.25; // of a box's length, heard on either side
const audio = document.body.appendChild(new Audio());
const automatic = new Option("Automatic", "");
let playing = null; // stands for the present playback, which ends when this changes

byId("speed").append(automatic, ...SPEEDS.map((speed) => new Option(pace(speed) || "Natural", speed)));

/** The server sends the span's first seconds, at a speed that suits its band. */
async function load(span) {
  const query = new URLSearchParams({ ...spanQuery(span), speed: byId("speed").value });
  const answer = await fetched(`${root}api/recording/sound?${query}`);
  const [end, speed] = ["X-End", "X-Speed"].map((name) => Number(answer.headers.get(name)));
  return { start: span.start, end, speed, sound: await answer.blob() };
}

/** Resolves once the part has been played, or has been stopped. */
async function sound({ start, speed, sound }, own, onTime) {
  URL.revokeObjectURL(audio.src);
  audio.src = URL.createObjectURL(sound);
  if (!byId("speed").value) automatic.textContent = `Automatic: ${(pace(speed) || "natural").toLowerCase()}`;
  const follow = () => {
    if (playing !== own || audio.paused) return;
    onTime(start + audio.currentTime * speed);
    requestAnimationFrame(follow);
  };
  await audio.play();
  follow();
  await new Promise((done) => (audio.onpause = () => audio.paused && done()));
}

function showCursor(time = view.cursor) {
  const isShown = time !== null && isInView({ start: time, end: time });
  byId("cursor").hidden = !isShown;
  if (isShown) byId("cursor").style.left = `${(100 * (time - view.start)) / length()}%`;
}

async function playBox({ start, end, low_hz, high_hz }, own) {
  const margin = MARGIN * (end - start) || length() / 20;
  view.cursor = null;
  const part = await load({ start: Math.max(start - margin, 0), end: end + margin, fmin: low_hz, fmax: high_hz });
  if (playing === own) await sound(part, own, showCursor);
}

/** Each part is loaded while the one before it plays. Calls are taken to lie in the lower half of the band. */
async function playOn(own) {
  const from = (start) =>
    load({ start, end: view.recording.seconds, fmin: view.fmin, fmax: (view.fmin + view.fmax) / 2 });
  const isLeft = (time) => time < view.recording.seconds - view.recording.shortest_s;
  const onTime = (time) => {
    const wasInView = view.cursor <= view.end;
    view.cursor = time;
    if (wasInView && time > view.end) move({ start: view.end });
    showCursor();
  };
  if (byId("cursor").hidden || !isLeft(view.cursor)) view.cursor = view.start;
  for (let next = from(view.cursor); next;) {
    const part = await next;
    if (playing !== own) return;
    next = part.end > part.start && isLeft(part.end) ? from(part.end) : null;
    next?.catch(() => {}); // it is reported if its turn comes
    await sound(part, own, onTime);
    if (playing !== own) return;
  }
  view.cursor = null;
}

export async function play() {
  if (!isOpen()) return;
  stop();
  const own = (playing = {});
  showCursor();
  byId("play").firstChild.textContent = "Stop ";
  const box = marks.selected && isInView(marks.selected) ? marks.selected : null;
  await (box ? playBox(box, own) : playOn(own)).catch((error) => playing === own && complain(error));
  if (playing === own) stop();
}

/** Returns whether anything was playing. */
export function stop() {
  const wasPlaying = Boolean(playing);
  playing = null;
  audio.pause();
  byId("play").firstChild.textContent = "Play ";
  showCursor();
  return wasPlaying;
}

moves.addEventListener("move", () => showCursor());
