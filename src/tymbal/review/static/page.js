// Joining the parts of the page: what each key and button does, and what follows each move.

import { act, complain } from "./actions.js";
import { byId } from "./elements.js";
import { stop } from "./excerpts.js";
import { listenForKeys } from "./keys.js";
import { openOverview } from "./overview.js";
import { offerChoices, showChoices, showPrecision, showSampling } from "./precision.js";
import { showProgress } from "./progress.js";
import { columns, currentCard, go, moves, pageSize, pick, queue, step } from "./queue.js";
import { moreLikeThis, rerank } from "./search.js";
import { offerSelection, selectionOf, showSelection } from "./selection.js";
import { loadSurvey, remember, survey } from "./survey.js";
import { judge, relabel, undo } from "./verdicts.js";
import { offerView, showView } from "./view.js";

let species = null; // in the side panel; it stays at the end of a list
let panelDrawnFor = null;

const inTurn = (action) => (event) => act(() => action(event));
/** The second click of a double click would fall on the next detection. */
const once = (handler) => (event) => event.detail < 2 && handler(event);
const verdict = (kind) => once(inTurn((event) => judge(event.timeStamp, kind)));
const here = () => (currentCard() ? { id: currentCard().item.id } : { position: queue.total });

async function select(values) {
  await loadSurvey();
  await go({}, { selection: selectionOf(values) });
}

async function refresh() {
  await loadSurvey();
  await go(here(), { selection: selectionOf(queue.selection), playFrom: null });
}

async function redrawAfter(change) {
  change();
  await go(here());
}

function overview() {
  stop();
  const onStep = (selection) => act(() => select(selection));
  return openOverview(onStep, () => act(refresh));
}

const BUTTONS = {
  right: verdict("right"),
  wrong: verdict("wrong"),
  unsure: verdict("unsure"),
  other: once((event) => relabel(event.timeStamp)),
  undo: once(inTurn(undo)),
  play: inTurn(() => void (stop() || currentCard()?.play())),
  previous: inTurn(() => step(-1)),
  next: inTurn(() => step(1)),
  rerank: once(inTurn(rerank)),
  like: once(inTurn(moreLikeThis)),
  grid: inTurn(() => go({ position: queue.position }, { grid: !queue.grid })),
  overview: once(inTurn(overview)),
  conclude: once(inTurn(overview)),
  resume: inTurn(() => go({})),
  reopen: inTurn(refresh),
  cards: inTurn(pick),
};
const KEYS = {
  r: BUTTONS.right,
  w: BUTTONS.wrong,
  o: BUTTONS.other,
  u: BUTTONS.unsure,
  z: BUTTONS.undo,
  n: BUTTONS.rerank,
  m: BUTTONS.like,
  g: BUTTONS.grid,
  e: BUTTONS.overview,
  " ": BUTTONS.play,
  arrowleft: BUTTONS.previous,
  arrowright: BUTTONS.next,
  arrowup: inTurn(() => step(queue.grid ? -columns() : -1)),
  arrowdown: inTurn(() => step(queue.grid ? columns() : 1)),
  pageup: inTurn(() => step(-pageSize())),
  pagedown: inTurn(() => step(pageSize())),
};

/** The address keeps this tab's place through a reload, and the survey keeps the latest through a restart. */
function keepPlace() {
  const place = new URLSearchParams(queue.selection);
  place.delete("like"); // such a list lasts only as long as the server
  if (queue.grid) place.set("grid", true);
  if (currentCard()) place.set("id", currentCard().item.id);
  history.replaceState(null, "", `#${place}`);
  remember("place", String(place));
}

async function followMove() {
  const card = currentCard();
  showSelection(queue.selection);
  showSampling(queue.selection);
  showProgress(queue);
  keepPlace();
  byId("grid").setAttribute("aria-pressed", queue.grid);
  byId("view").hidden = !card;
  species = card?.item.label ?? queue.selection.label ?? species ?? survey.counts[0]?.[0];
  const cut = await card?.loaded; // the picture comes first
  if (card !== currentCard()) return;
  if (card) showView(species, cut);
  const subject = `${queue.revision} ${species}`;
  if (!species || subject === panelDrawnFor) return;
  panelDrawnFor = subject;
  await showPrecision(species);
}

async function start() {
  await loadSurvey();
  document.title = `${survey.name} · Review`;
  byId("name").textContent = survey.name;
  byId("autoplay").checked = survey.preferences.autoplay ?? true;
  byId("autoplay").onchange = () => remember("autoplay", byId("autoplay").checked);
  showChoices(survey.choices);
  byId("rerank").hidden = !survey.search;

  for (const [id, handler] of Object.entries(BUTTONS)) byId(id).onclick = handler;
  listenForKeys(KEYS);
  moves.addEventListener("move", () => followMove().catch(complain));
  offerSelection(() => queue.selection, inTurn((changes) => select({ ...queue.selection, ...changes })));
  offerView(inTurn(redrawAfter));
  offerChoices(inTurn((save) => save().finally(() => species && showPrecision(species))));

  const place = new URLSearchParams(location.hash.slice(1) || survey.preferences.place);
  const { id, grid, ...values } = Object.fromEntries(place);
  showSelection(queue.selection);
  await go(id ? { id } : {}, { selection: selectionOf(values), grid: Boolean(grid) });
}

act(start);
