// The small pieces that the screens are built of. The modules under ../review are the review page's own.

import { byId, element } from "../review/elements.js";

export const button = (text, onclick, className = "") =>
  Object.assign(element("button", className, text), { type: "button", onclick });
export const link = (text, href, className = "") => Object.assign(element("a", className, text), { href });
export const hint = (text) => element("span", "hint", text);
export const lastPart = (path) => path.split(/[\\/]/).findLast(Boolean) ?? path;

/** A button that closes the dialog that it is in. */
export function closingButton(text) {
  const made = button(text);
  made.dataset.closes = "";
  return made;
}

/** A row of a list: a title with a line below it, and its buttons. */
export const row = (title, below, ...buttons) =>
  element("li", "", element("span", "what", element("b", "", title), hint(below)), ...buttons);

/** Each column is a heading, a function that gives a row's cell, and whether that is a number. */
export function table(columns, rows) {
  const line = (cell) => element("tr", "", ...columns.map(cell));
  const head = line(([heading, , isNumber]) => element("th", isNumber ? "n" : "", heading));
  const body = rows.map((each) =>
    line(([, cellOf, isNumber], place) => element(place ? "td" : "th", isNumber ? "n" : "", ...[cellOf(each)].flat())),
  );
  return element("div", "scrolls", element("table", "", element("thead", "", head), element("tbody", "", ...body)));
}

/** A checkbox or a radio button, with what is said of it. */
export function choice(type, name, value, checked, ...words) {
  return element("label", "", Object.assign(element("input", ""), { type, name, value, checked }), " ", ...words);
}

const lastSeen = new Map();

/** Whether these `facts` differ from those that were last given for this topic. */
export function hasChanged(topic, facts) {
  const [before, now] = [lastSeen.get(topic), JSON.stringify(facts ?? null)];
  lastSeen.set(topic, now);
  return before !== now;
}

/** Fill an element anew only when `facts` have changed, so that the focus and any choices in it are left alone. */
export function fill(id, facts, children) {
  if (hasChanged(`#${id}`, facts)) byId(id).replaceChildren(...[children()].flat().filter(Boolean));
}

/** In a list of buttons, the up and down arrows move the focus, from a field above it too. */
export function moveFocusIn(list, event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const buttons = [...list.querySelectorAll("button")];
  buttons[Math.max(buttons.indexOf(document.activeElement) + step, 0)]?.focus();
}
