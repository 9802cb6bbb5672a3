// The names of the calls: their list with its counts, the one that new boxes get, and making and naming a box.

import { act, complain, say } from "../review/actions.js";
import { choose } from "../review/chooser.js";
import { byId, element, grouped } from "../review/elements.js";
import { change, edits } from "./editing.js";
import { ask, project, showCommand, showNext } from "./frame.js";
import { ENOUGH_CALLS, UNKNOWN, isCall, isChecked } from "./labels.js";
import { isDetection, marks, select } from "./marks.js";
import { button, fill, hint } from "./parts.js";

let counts = [];
let pen = null;

export const chosenName = () => pen;

/** The project's names, and the chosen one even if it has no box yet. */
function listed() {
  const calls = counts.filter(isCall);
  return pen && !calls.some(({ label }) => label === pen) ? [...calls, { label: pen, calls: 0 }] : calls;
}

export async function loadNames() {
  const { names, command } = await ask("names");
  counts = names;
  pen ??= sessionStorage.getItem(`name ${project.folder}`);
  showCommand(command, "Each recording’s boxes are a Raven table in the folder boxes.", true);
  showNames();
}

function showNames() {
  const names = listed();
  fill("names", [names, pen], () =>
    names.map(({ label, calls }, place) => {
      const choice = button(element("span", "name", label), () => act(() => useNameAt(place)));
      choice.prepend(element("kbd", "", place < 9 ? place + 1 : "·"));
      choice.append(hint(grouped(calls)));
      choice.setAttribute("aria-pressed", label === pen);
      return element("li", "", choice);
    }),
  );
  byId("like-all").hidden = !names.some(({ label, calls }) => label === pen && calls);
  showNext(...next(counts.filter(isCall)));
}

function next(calls) {
  if (!project.found.recordings?.count && !calls.length) return ["Say where your recordings are.", ["Start", "start"]];
  if (!calls.length) return ["Find a call, and drag a box around it. Space plays, and the arrows move along."];
  if (!counts.some(isChecked) && !project.labels.length) {
    return ["Box every call in view, then press C. Checked stretches teach the model what is no call."];
  }
  if (calls.some((each) => each.calls < ENOUGH_CALLS)) {
    return ["Select a box and press M to find more like it, or box more yourself. Then train.", ["Train", "train"]];
  }
  return ["There is enough for a first model. More recordings and sites make it better.", ["Train", "train"]];
}

/** New boxes get this name, and so does the selected one. A detection is accepted under it. */
async function useName(label) {
  const { selected } = marks;
  if (isCall({ label })) sessionStorage.setItem(`name ${project.folder}`, (pen = label));
  showNames();
  if (!selected) return say(`New boxes will be called ${pen}.`);
  if (marks.draft) marks.draft = { ...marks.draft, label };
  await change(isDetection(selected) ? [] : [selected], [{ ...selected, label }], `Saved: ${label}.`);
}

/** The box that has just been drawn is still selected, and must not take the name that is meant for the next. */
export function useNameAt(place) {
  if (!listed()[place]) return;
  select(null);
  return useName(listed()[place].label);
}

export function askName() {
  const names = listed().map(({ label }) => ({ name: label, value: label }));
  const options = marks.selected
    ? [...names, { name: UNKNOWN, value: UNKNOWN, note: "neither for nor against" }]
    : names;
  const question = marks.selected ? "What is it?" : "What will the next boxes be?";
  choose({ question, options, chosen: pen, allowNew: true, onChoice: (label) => act(() => useName(label)) });
}

/** Until there is a name, a box is saved as unknown, and its name is asked for. */
export async function addBox(box) {
  await change(
    [],
    [{ ...box, label: pen ?? UNKNOWN }],
    pen ? `Saved: ${pen}. L gives it another name.` : "Saved, with no name yet.",
  );
  if (!pen) askName();
}

edits.addEventListener("saved", () => loadNames().catch(complain));
