// The table of all species, each with its state and next step, and the export of what the table shows.

import { say } from "./actions.js";
import { closeDialog, openDialog } from "./dialogs.js";
import { byId, element } from "./elements.js";
import { get } from "./requests.js";
import { exportAndSay, keptOf, nextStep, standingOf, thresholdOf } from "./states.js";

/** `onStep` hears the selection that a next step leads to, and `onClose` that the dialog has closed. */
export async function openOverview(onStep, onClose) {
  const dialog = byId("summary");
  const leaveFor = (selection) => {
    closeDialog(dialog);
    onStep(selection);
  };
  byId("export-form").onsubmit = (event) => {
    event.preventDefault();
    exportAndSay("export", (written) => show(written, leaveFor));
  };
  show(await get("species"), leaveFor);
  say("", false, byId("exported"));
  openDialog(dialog, onClose);
}

function show(species, leaveFor) {
  const { states, choices, folder, files } = species;
  byId("standing").textContent = standingOf(species);
  byId("clips").value = choices.clips;
  byId("states").replaceChildren(...states.map((state) => row(state, leaveFor)));
  byId("destination").textContent = files.length
    ? `The last export holds ${files.join(", ")}. It is in ${folder}, and a new one replaces it.`
    : `The kept detections, each species by site and date, the thresholds and the verdicts go to ${folder}.`;
}

function row(state, leaveFor) {
  const [threshold, origin] = thresholdOf(state);
  const next = element("td", "step");
  if (state.detections) {
    const [text, order] = nextStep(state);
    const onclick = () => leaveFor({ label: state.label, order });
    next.append(order ? Object.assign(element("button", "", text), { onclick }) : text);
  }
  const rule = element("td", `rule ${state.basis}`, element("b", "", threshold), element("span", "hint", origin));
  return element("tr", "", element("th", "", state.label), rule, element("td", "kept", keptOf(state)), next);
}
