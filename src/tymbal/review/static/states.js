// The plan of the export in words, and carrying it out: shared by the side panel, the table of species and the app.

import { say } from "./actions.js";
import { byId, counted, grouped, percent } from "./elements.js";
import { post } from "./requests.js";

const sum = (states, name) => states.reduce((total, state) => total + state[name], 0);

/** The threshold, and where it comes from. */
export function thresholdOf({ basis, threshold, precision, low, high, detections }) {
  if (!detections) return ["None", "A label from your verdicts."];
  if (basis === "unreached") return ["Not reached", "No score gives this precision, so only confirmed ones are kept."];
  const rule = threshold === null ? "None" : `Score ≥ ${threshold.toFixed(2)}`;
  if (basis === "sample") return [rule, `Precision ${percent(precision)} (${percent(low)} to ${percent(high)}).`];
  return [rule, `${basis === "model" ? "The model’s own" : "That of the scan"}, for want of a sample.`];
}

/** With detections that were given this label, more may be kept than were detected. */
export function keptOf({ kept, detections, confirmed }) {
  const share = kept > detections ? grouped(kept) : `${grouped(kept)} of ${grouped(detections)}`;
  return confirmed ? `${share}, with ${grouped(confirmed)} confirmed` : share;
}

/** What is most worth doing for the species, and the order in which to do it. */
export function nextStep({ lacking, unsettled }) {
  if (lacking) return [`Sample ${grouped(lacking)} more`, "sample"];
  if (unsettled) return [`Confirm ${counted(unsettled, "site-date")}`, "best"];
  return ["✓ Done"];
}

export function standingOf({ states, choices }) {
  const detected = states.filter((state) => state.detections);
  const sampled = detected.filter((state) => !state.lacking).length;
  const aim = `${percent(choices.precision)}${choices.cautious ? " at the interval’s low end" : ""}`;
  return (
    `${grouped(sampled)} of ${grouped(detected.length)} species sampled. For a precision of ${aim}, ` +
    `the export keeps ${grouped(sum(states, "kept"))} of ${counted(sum(states, "detections"), "detection")}.`
  );
}

/** Export as the form says, by a request to `path`. `onWritten` is given the new plan. */
export async function exportAndSay(path, onWritten) {
  const report = (text, failed = false) => say(text, failed, byId("exported"));
  byId("export").disabled = true;
  report("Exporting…");
  try {
    const written = await post(path, { clips: Number(byId("clips").value) });
    await onWritten(written);
    report(`Wrote ${counted(sum(written.states, "kept"), "detection")} to ${written.folder}.`);
  } catch (error) {
    report(error.message, true);
  }
  byId("export").disabled = false;
}
