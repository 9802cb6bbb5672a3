// Choosing a folder or a file on this computer, by walking there or by pasting its path.

import { say } from "../review/actions.js";
import { closeDialog, openDialog } from "../review/dialogs.js";
import { counted, element, grouped } from "../review/elements.js";
import { get } from "../review/requests.js";
import { button, closingButton, moveFocusIn } from "./parts.js";

/**
 * `onPick` is given the path, and the dialog stays open if it throws. The `kind` says which files are offered too.
 * Without `verb`, only a file can be picked.
 */
export function pick({ title, kind = "", verb = "", onPick }) {
  const path = Object.assign(element("input", ""), {
    spellcheck: false,
    placeholder: "Paste a path, then press Enter",
  });
  path.setAttribute("aria-label", "Path");
  const [places, list, status] = [element("p", "buttons places"), element("ul", "picks"), element("span", "")];
  status.setAttribute("role", "status");
  const up = button("↑ Up");
  const take = Object.assign(
    button(verb, () => finish(path.value), "main"),
    { hidden: !verb },
  );
  const cancel = closingButton("Cancel");
  const rows = [places, element("p", "buttons", up, path), list, element("p", "buttons", status, cancel, take)];
  const dialog = element("dialog", "wide", element("h2", "", title), ...rows);
  dialog.setAttribute("aria-label", title);
  const unquoted = (text) => text.trim().replace(/^"(.*)"$/, "$1"); // as Windows copies a path
  let turn = 0;

  async function finish(chosen) {
    try {
      await onPick(unquoted(chosen));
      closeDialog(dialog);
    } catch (error) {
      say(error.message, true, status);
    }
  }

  async function enter(folder, focus = null) {
    const [own, typed] = [++turn, path.value];
    const found = await get("folders", { path: folder, kind }).catch((error) => say(error.message, true, status));
    if (!found || own !== turn || (!focus && typed !== path.value)) return Boolean(found);
    if (found.file) return finish(found.file);
    sessionStorage.setItem("folder", (path.value = found.path));
    places.replaceChildren(...found.places.map((each) => button(each.name, () => enter(each.path, path))));
    Object.assign(up, { disabled: !found.parent, onclick: () => enter(found.parent, up) });
    list.replaceChildren(
      ...found.entries.map(entry),
      ...found.some_recordings.map((name) => element("li", "file", name)),
    );
    list.scrollTop = 0;
    const here = found.recordings ? `${counted(found.recordings, "recording")} here. ` : "";
    say(here + (found.more ? `${grouped(found.more)} more names are not shown.` : ""), false, status);
    if (focus === list) (list.querySelector("button") ?? take).focus();
    else focus?.focus();
    return true;
  }

  function entry({ name, path, folder }) {
    const open = (event) => event.detail < 2 && (folder ? enter(path, list) : finish(path));
    return element("li", "", button(element("span", "name", name), open, folder ? "folder" : ""));
  }

  path.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    enter(unquoted(path.value), verb ? take : list);
  };
  dialog.onkeydown = (event) => moveFocusIn(list, event);
  document.body.append(dialog);
  openDialog(dialog, () => dialog.remove());
  path.focus();
  enter(sessionStorage.getItem("folder") ?? "")
    .then((opened) => opened || enter(""))
    .then(() => path.value === sessionStorage.getItem("folder") && path.select());
}
