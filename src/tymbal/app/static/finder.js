// Choosing one of the project's recordings, however many there are, by part of its name.

import { say } from "../review/actions.js";
import { duration } from "../review/axes.js";
import { closeDialog, openDialog } from "../review/dialogs.js";
import { byId, counted, element, grouped } from "../review/elements.js";
import { ask } from "./frame.js";
import { button, moveFocusIn } from "./parts.js";

export function findRecording(onChoice) {
  const [dialog, list] = [byId("finder"), byId("matches")];
  let latest = null;

  function entry({ name, site, seconds, problem }) {
    const choice = button(element("span", "name", name), () => {
      closeDialog(dialog);
      onChoice(name);
    });
    const note = problem ? "cannot be read" : [site, seconds && duration(seconds)].filter(Boolean).join(" · ");
    choice.append(element("span", "note", note));
    return element("li", "", Object.assign(choice, { title: name }));
  }

  function offer() {
    const query = { words: byId("words").value, ...(byId("labelled").checked ? { labelled: true } : {}) };
    const own = (latest = ask("recordings", query).then(
      ({ total, recordings }) => {
        if (own !== latest) return;
        list.replaceChildren(...recordings.map(entry));
        const rest = total > recordings.length ? `; the first ${grouped(recordings.length)} are shown` : "";
        say(`${counted(total, "recording")}${rest}.`, false, byId("matched"));
      },
      (error) => say(error.message, true, byId("matched")),
    ));
  }

  byId("words").oninput = byId("labelled").onchange = offer;
  dialog.onkeydown = async (event) => {
    moveFocusIn(list, event);
    if (event.key !== "Enter" || event.target !== byId("words")) return;
    event.preventDefault();
    await latest;
    list.querySelector("button")?.click();
  };
  openDialog(dialog);
  byId("words").select();
  offer();
}
