// Asking for another label: one that is known, or a new one.

import { byId, element } from "./elements.js";

const SHOWN = 8;
const plain = (text) => text.normalize("NFKC").toLowerCase().replace(/\s/g, "");
const bare = (text) => plain(text).normalize("NFD").replace(/[\u0300-\u036f]/g, "");

/** Resolves to the label, or to null if the question is closed. */
export function askLabel(known) {
  const [dialog, typed, list] = ["relabel", "typed", "choices"].map(byId);
  let choices = [];
  let at = 0;
  return new Promise((resolve) => {
    const finish = (label) => {
      dialog.close();
      typed.blur();
      resolve(label);
    };
    const show = () => {
      const rows = choices.map((label, place) => {
        const row = element("li", known.includes(label) ? "" : "new", label);
        row.setAttribute("role", "option");
        row.setAttribute("aria-selected", place === at);
        row.onclick = () => finish(label);
        return row;
      });
      list.replaceChildren(...rows);
    };
    typed.oninput = () => {
      choices = matches(known, typed.value.trim());
      at = 0;
      show();
    };
    typed.onkeydown = (event) => {
      const step = { ArrowDown: 1, ArrowUp: choices.length - 1, Enter: 0 }[event.key];
      if (step === undefined || event.isComposing) return;
      event.preventDefault();
      event.stopPropagation();
      if (event.key === "Enter") return finish(choices[at]);
      at = (at + step) % choices.length;
      show();
    };
    dialog.oncancel = () => finish(null);
    typed.value = "";
    typed.oninput();
    dialog.showModal();
  });
}

/** The labels that hold the text, those that equal or start with it first, then the text itself if it is new. */
function matches(known, text) {
  const rank = (label) => (plain(label) === plain(text) ? -1 : bare(label).indexOf(bare(text)));
  const found = known.filter((label) => bare(label).includes(bare(text))).sort((a, b) => rank(a) - rank(b));
  return [...found.slice(0, SHOWN), ...(text && !found.some((label) => rank(label) < 0) ? [text] : [])];
}
