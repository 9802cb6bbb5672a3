// The queue of detections, and what each key does to it.

import { Card } from "./card.js";
import { byId, counted, element, grouped } from "./elements.js";
import { excerpt, stop } from "./excerpts.js";
import { showPrecision, wanted } from "./precision.js";
import { askLabel } from "./relabel.js";
import { get, post } from "./requests.js";

const [COLUMNS, GRID, AHEAD] = [3, 9, 4];
let survey;
let queue = { items: new Map(), total: 0 }; // `items` holds those fetched so far, by position
let cards = new Map(); // on show, by position
let grid = false;
let pending = Promise.resolve();
let preloading = 0;
let asking = false; // for a label, from the key on, so that no letter of it is taken for a verdict

const current = () => queue.items.get(queue.position);
const pageSize = () => (grid ? GRID : 1);

function say(text, failed = false) {
  byId("message").textContent = text;
  byId("message").classList.toggle("failed", failed);
}
const complain = (error) => say(error.message, true);

/** Actions take turns, so that a quick key applies to the detection after the last one's. */
function act(action) {
  pending = pending.then(() => say("")).then(action).catch(complain);
}

async function fetchBlock(into, query) {
  const block = await get("queue", { ...into.query, ...query });
  for (const [place, item] of block.items.entries()) {
    if (!into.items.has(block.first + place)) into.items.set(block.first + place, item);
  }
  return block;
}

async function itemAt(position) {
  const from = queue;
  if (!from.items.has(position)) await fetchBlock(from, { position });
  return from.items.get(position);
}

/** Start on the chosen species and order, at a detection or else at the first without a verdict. */
async function open(at = {}) {
  const label = byId("label").value;
  const fresh = { query: { order: byId("order").value, ...(label && { label }) }, items: new Map() };
  const { total, judged, position } = await fetchBlock(fresh, at);
  queue = { ...fresh, total, judged };
  cards = new Map();
  history.replaceState(null, "", `#${new URLSearchParams({ ...queue.query, ...(grid && { grid }) })}`);
  byId("grid").setAttribute("aria-pressed", grid);
  if (total) await go(position);
  else byId("cards").replaceChildren(element("p", "trouble", "This survey has no detections."));
}

async function go(position, from = byId("autoplay").checked ? 0 : null) {
  position = Math.min(Math.max(position, 0), queue.total - 1);
  const first = position - (position % pageSize());
  if (!cards.has(position)) {
    const fresh = new Map();
    for (let place = first; place < Math.min(first + pageSize(), queue.total); place++) {
      fresh.set(place, new Card(await itemAt(place), grid, (share) => act(() => go(place, share))));
    }
    cards = fresh;
    byId("cards").className = grid ? "grid" : "single";
    byId("cards").replaceChildren(...[...cards.values()].map((card) => card.node));
    preload(first + pageSize()).catch(() => {});
  }
  queue.position = position;
  stop();
  cards.forEach((card, place) => card.update(place === position));
  if (from !== null) cards.get(position).play(from);
  const [place, total, judged] = [position + 1, queue.total, queue.judged].map(grouped);
  byId("progress").textContent = `${place} of ${total} · ${judged} judged`;
  cards.get(position).loaded.then(updatePrecision).catch(complain);
}

const updatePrecision = () => current() && showPrecision(current().label);

/** One at a time, after what is on show, so that a verdict never waits for a connection. */
async function preload(first) {
  const turn = ++preloading;
  await Promise.all([...cards.values()].map((card) => card.loaded));
  let due = Math.max(pageSize(), AHEAD);
  for (let place = first; due && place < Math.min(first + 100, queue.total) && turn === preloading; place++) {
    const item = await itemAt(place);
    if (item.verdict && place >= first + pageSize()) continue;
    due--;
    await excerpt(item.id).catch(() => {});
  }
}

async function judge(verdict, new_label = "") {
  const item = current();
  const sampled = queue.query.order === "sample";
  const saved = await post(`detections/${item.id}/verdict`, { verdict, new_label, sampled });
  queue.judged += !item.verdict;
  Object.assign(item, saved);
  if (saved.new_label && !survey.labels.includes(saved.new_label)) survey.labels.push(saved.new_label);
  let next = queue.position + 1;
  while (queue.items.get(next)?.verdict) next++;
  if (next >= queue.total) next = queue.position + 1;
  await (next < queue.total ? go(next) : go(queue.position, null));
  const outcome = saved.verdict === "other" ? `now ${saved.new_label}` : saved.verdict;
  const end = queue.judged === queue.total ? " Every detection here has a verdict." : "";
  say(`Saved: ${item.label}, ${outcome}.${end}`);
}

async function relabel() {
  stop();
  asking = true;
  const others = [...new Set(["background", ...survey.labels])].filter((name) => name !== current().label);
  const label = await askLabel(others);
  asking = false;
  if (label) await judge("other", label);
}

async function undo() {
  const { undone, item } = await post("undo");
  if (item) {
    if (byId("label").value) byId("label").value = item.label;
    await open({ id: item.id });
  }
  say(undone ? "Took back the last verdict." : "There is no verdict to take back.");
}

async function exportResults() {
  say("Exporting…");
  const { folder, kept, total, thresholds } = await post("export", wanted());
  const written = `${grouped(kept)} of ${counted(total, "detection")}`;
  say(`Wrote ${written} to ${folder}, with thresholds for ${thresholds} species.`);
}

function toggleGrid() {
  grid = !grid;
  return open({ position: queue.position });
}

const step = (by) => (queue.position + by >= 0 && queue.position + by < queue.total ? go(queue.position + by) : null);
const page = (by) => go(queue.position + by * pageSize());
const BUTTONS = {
  right: () => judge("right"),
  wrong: () => judge("wrong"),
  other: relabel,
  unsure: () => judge("unsure"),
  undo,
  play: () => void (stop() || cards.get(queue.position).play()),
  previous: () => step(-1),
  next: () => step(1),
  grid: toggleGrid,
  export: exportResults,
};
const KEYS = {
  r: BUTTONS.right,
  w: BUTTONS.wrong,
  o: BUTTONS.other,
  u: BUTTONS.unsure,
  z: BUTTONS.undo,
  g: BUTTONS.grid,
  " ": BUTTONS.play,
  arrowleft: BUTTONS.previous,
  arrowright: BUTTONS.next,
  arrowup: () => step(grid ? -COLUMNS : -1),
  arrowdown: () => step(grid ? COLUMNS : 1),
  pageup: () => page(-1),
  pagedown: () => page(1),
};

function onKey(event) {
  const key = event.key.toLowerCase();
  const chord = event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z");
  const letter = /^[a-z]$/.test(key);
  const theControls = event.target.matches("select") || (!letter && event.target.matches("input, button"));
  if (!Object.hasOwn(KEYS, key) || chord || theControls || asking || !queue.total) return;
  event.preventDefault();
  event.target.blur();
  if (event.repeat && !key.startsWith("arrow")) return; // a held key must not judge what nobody has seen
  asking = KEYS[key] === relabel;
  act(KEYS[key]);
}

async function start() {
  survey = await get("survey");
  document.title = `${survey.name} · Review`;
  byId("name").textContent = survey.name;
  const counts = survey.counts.sort(([a], [b]) => a.localeCompare(b));
  const total = counts.reduce((sum, [, count]) => sum + count, 0);
  const options = counts.map(([label, count]) => new Option(`${label} (${grouped(count)})`, label));
  byId("label").append(new Option(`All species (${grouped(total)})`, ""), ...options);
  const before = new URLSearchParams(location.hash.slice(1));
  grid = before.has("grid");
  for (const select of [byId("label"), byId("order")]) {
    select.selectedIndex = Math.max([...select.options].findIndex(({ value }) => value === before.get(select.id)), 0);
    select.onchange = () => act(() => open());
  }
  for (const [id, action] of Object.entries(BUTTONS)) {
    byId(id).disabled = !total;
    byId(id).onclick = () => act(action);
    byId(id).onmousedown = (event) => event.preventDefault(); // or Space would press it again
  }
  byId("target").oninput = byId("cautious").oninput = () => act(updatePrecision);
  document.onchange = ({ target }) => target.matches("select, [type=checkbox]") && target.blur();
  document.onkeydown = onKey;
  await open();
}

act(start);
