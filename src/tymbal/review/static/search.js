// The two keys of a search: learning from the verdicts, and searching from one detection.

import { say } from "./actions.js";
import { closeDialog, openDialog } from "./dialogs.js";
import { byId, counted, progressInWords } from "./elements.js";
import { stop } from "./excerpts.js";
import { currentCard, go, queue } from "./queue.js";
import { post } from "./requests.js";
import { selectionOf } from "./selection.js";
import { loadSurvey, survey } from "./survey.js";

const FOLLOW_MS = 300;

/** The app puts a job of its own in the place of `start`. */
export const searchOfScan = { start: searchAndLeave };

export async function rerank() {
  if (!survey.search) throw new Error("Only a search’s matches can be ranked again. Press M to start one from here.");
  stop();
  say("Learning from the verdicts…");
  const { learned } = await post("rerank", {});
  await loadSurvey();
  await go({}, { selection: selectionOf(queue.selection) });
  say(`Ranked again, having learned from ${counted(learned, "verdict")}.`);
}

export async function moreLikeThis() {
  const item = currentCard()?.item;
  if (!item) return;
  stop();
  if (!survey.search) return searchOfScan.start(item);
  say("Searching for more like this…");
  await post(`detections/${item.id}/like`, {});
  await loadSurvey();
  await go({ position: 0 }, { selection: { order: "score", label: item.label, like: item.id } });
  say(`${counted(queue.total, "sound")} most like that one, the nearest first. Choose an order to go back.`);
}

/** A scan's matches are a survey of their own, to which the page goes once they are there. */
async function searchAndLeave({ id }) {
  await post(`detections/${id}/search`, {});
  const dialog = byId("searching");
  let now = {};
  openDialog(dialog);
  try {
    while (!now.ended) {
      const cancel = !dialog.open;
      now = await post("search", { cancel });
      if (cancel) return say("The search was cancelled. What it had indexed is kept.");
      byId("searched").value = now.share;
      byId("searched-words").textContent = progressInWords(now);
      await new Promise((done) => setTimeout(done, FOLLOW_MS));
    }
  } finally {
    if (dialog.open) closeDialog(dialog);
  }
  if (now.problem) throw new Error(now.problem);
  location.assign(`like/${id}/`);
}
