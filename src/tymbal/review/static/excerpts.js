// Loading excerpts ahead of need, and playing them.

import { fetched, get } from "./requests.js";

const KEPT = 48;
const held = new Map(); // by id, least recently wanted first
const audio = document.body.appendChild(new Audio());
let playhead = null;

/** The detection's axes and speed, with its decoded `picture` and the address of its `sound`. */
export function excerpt(id) {
  const loading = held.get(id) ?? load(id);
  held.delete(id);
  held.set(id, loading);
  loading.catch(() => held.delete(id)); // its drive may be connected later
  if (held.size > KEPT) {
    const [oldest, loaded] = held.entries().next().value;
    held.delete(oldest);
    loaded.then(({ sound }) => URL.revokeObjectURL(sound), () => {});
  }
  return loading;
}

async function load(id) {
  const axes = await get(`detections/${id}/excerpt`);
  const picture = Object.assign(new Image(), { src: `api/detections/${id}/picture`, alt: "Spectrogram" });
  const [sound] = await Promise.all([fetched(`detections/${id}/sound`).then((got) => got.blob()), picture.decode()]);
  return { ...axes, picture, sound: URL.createObjectURL(sound) };
}

/** Play from a share of the way in, with `line` following. */
export function play(cut, line, from = 0) {
  stop();
  const seconds = (cut.end_s - cut.start_s) / cut.speed;
  playhead = line;
  audio.src = cut.sound;
  audio.currentTime = from * seconds;
  const follow = () => {
    if (playhead !== line) return;
    line.hidden = audio.paused;
    line.style.left = `${(100 * audio.currentTime) / seconds}%`;
    if (!audio.paused) requestAnimationFrame(follow);
  };
  audio.play().then(follow, () => {}); // browsers refuse until a key has been pressed
}

/** Returns whether anything was playing. */
export function stop() {
  const playing = !audio.paused;
  audio.pause();
  if (playhead) playhead.hidden = true;
  playhead = null;
  return playing;
}
