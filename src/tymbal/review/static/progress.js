// Where the list stands: the count, its end, and notices about the survey.

import { byId, counted, grouped } from "./elements.js";
import { isFiltered } from "./selection.js";
import { survey } from "./survey.js";

export function showProgress(queue) {
  const { selection, total, settled, position, stale, outdated } = queue;
  const best = selection.order === "best";
  const place = position < total ? `${grouped(position + 1)} of ${grouped(total)}` : `End of ${grouped(total)}`;
  const count = `${place}${best ? " site-dates" : ""} · ${grouped(settled)} ${best ? "settled" : "judged"}`;
  byId("progress").textContent = total ? count : "";

  const ended = position >= total;
  byId("end").hidden = !ended;
  byId("cards").hidden = ended;
  [byId("ending").textContent, byId("remaining").textContent] = ending(queue);
  byId("resume").hidden = settled === total;
  for (const id of ["right", "wrong", "other", "unsure", "play", "like"]) byId(id).disabled = ended;

  byId("outdated").hidden = !outdated;
  byId("stale").hidden = !stale;
  byId("stale").textContent = stale
    ? `Left out the detections of ${counted(stale.count, "recording")} replaced since the scan` +
      `${stale.count > 1 ? ", such as" : ":"} ${stale.example}. Scan again to bring them up to date.`
    : "";
}

function ending({ selection, total, settled }) {
  const filtered = isFiltered(selection);
  if (!total) return [filtered ? "No detection passes these filters." : "There are no detections to review.", ""];
  if (settled < total) return ["This is the end of the list.", `You passed over ${grouped(total - settled)}.`];
  const back = "Press ← to look back.";
  if (selection.order === "best") return ["Each site and date is confirmed, or has no detection left to try.", back];
  if (selection.order === "sample" && !selection.label && !filtered) {
    return ["Every species has been sampled.", "To narrow a species’ interval, choose it and carry on sampling."];
  }
  return ["Every detection here has a verdict.", survey.search ? "Press N to learn from them and list more." : back];
}
