// Deciding whom a key is meant for: a dialog, the control that has the focus, or the detections.

const FIELDS = "select, input:not([type=checkbox])";

/** `shortcuts` has a function for each key, in lower case, which is given the event. */
export function listenForKeys(shortcuts) {
  document.onkeydown = (event) => {
    const { target } = event;
    const key = event.key.toLowerCase();
    if (event.defaultPrevented || target.closest("dialog") || document.querySelector("dialog[open]")) return;
    if (target.matches(FIELDS)) {
      if (key === "enter" || key === "escape") target.blur();
      return;
    }
    const chord = event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z");
    const pressesControl = (key === " " || key === "enter") && target.matches("input, button, a, summary");
    if (chord || pressesControl || !Object.hasOwn(shortcuts, key)) return;
    event.preventDefault();
    target.blur();
    if (!event.repeat || key.startsWith("arrow")) shortcuts[key](event);
  };

  // A control that was clicked gives up the focus, or Space would press it again instead of playing.
  document.onclick = ({ target, detail }) => {
    const control = target.closest("label")?.control ?? target.closest("button, input");
    if (detail && control && !control.matches(FIELDS) && !control.closest("dialog")) setTimeout(() => control.blur());
  };
}

/** Whether the key writes a character. */
export const isTyping = ({ key, ctrlKey, metaKey }) => /^\S$/u.test(key) && !ctrlKey && !metaKey;
