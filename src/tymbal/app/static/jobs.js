// A card for each job, with its progress and its buttons; and the dialog in which a search is awaited.

import { act } from "../review/actions.js";
import { closeDialog, openDialog } from "../review/dialogs.js";
import { byId, counted, element, progressInWords } from "../review/elements.js";
import { isUnderWay, project, refresh, reviewOf, tell, watch } from "./frame.js";
import { button, closingButton, link } from "./parts.js";

const STATES = {
  waiting: "Starting, once any earlier job of its kind has ended.",
  cancelling: "Stopping…",
  cancelled: "Cancelled. What was done is kept, so it can carry on from there.",
  interrupted: "It was cut short, as by a lack of memory. What was done is kept, so it can carry on from there.",
};
const cards = new Map();

class JobCard {
  constructor({ id, title, kind, arguments: { name } }) {
    const change = (what) => () => act(() => tell(`jobs/${id}/${what}`).finally(refresh));
    this.cancel = button("Cancel", change("cancel"));
    this.again = button("", change("carry_on"));
    this.forget = button("Dismiss", change("forget"));
    this.onward = link("Judge the matches", kind === "search" ? reviewOf(name) : "", "button");
    this.bar = element("progress", "");
    this.bar.setAttribute("aria-label", title);
    this.state = element("p", "state");
    this.notes = element("div", "");
    const top = element("div", "buttons", element("h3", "", title), this.onward, this.again, this.cancel, this.forget);
    this.node = element("article", "", top, this.bar, this.state, this.notes);
  }

  update(job) {
    const [busy, done] = [isUnderWay(job), job.status === "done"];
    this.node.className = `job ${job.status}`;
    this.cancel.hidden = this.bar.hidden = !busy;
    this.forget.hidden = busy || (done && job.kind !== "test"); // what comes next follows from the others
    this.again.hidden = busy || done || (job.status === "failed" && job.kind === "train"); // it would keep its labels
    this.again.textContent = job.status === "failed" ? "Try again" : "Carry on";
    this.onward.hidden = !(done && job.kind === "search");
    if (job.share) this.bar.value = job.share;
    else this.bar.removeAttribute("value");
    this.state.textContent = STATES[job.status] ?? (busy ? progressInWords(job) : job.outcome);
    if (this.noted !== job.messages.length) {
      this.noted = job.messages.length;
      this.notes.replaceChildren(...notesOf(job, this.notes.firstChild?.open));
    }
    this.notes.hidden = !this.noted;
    return this.node;
  }
}

/** What the command would have printed on the way, folded. */
export function notesOf({ messages }, open = false) {
  const warnings = messages.filter(([isWarning]) => isWarning).length;
  const notes = messages.length - warnings;
  const title = [warnings && counted(warnings, "warning"), notes && counted(notes, "note")]
    .filter(Boolean)
    .join(" and ");
  const items = messages.map(([isWarning, words]) => element("li", isWarning ? "warning" : "", words));
  const summary = element("summary", warnings ? "warning" : "", title);
  return title ? [Object.assign(element("details", "notes", summary, element("ul", "", ...items)), { open })] : [];
}

/** Returns the jobs of this kind, newest first. One that is done is shown only if it is the newest. */
export function showJobs(kind, { whenDone = true } = {}) {
  // A look takes the place of the one before it.
  const own = project.jobs.filter((job) => job.kind === kind).slice(0, kind === "look" ? 1 : Infinity);
  const shown = own.filter((job, place) => job.status !== "done" || (whenDone && !place));
  const nodes = shown.map((job) => {
    if (!cards.has(job.id)) cards.set(job.id, new JobCard(job));
    return cards.get(job.id).update(job);
  });
  const list = byId("jobs");
  if (nodes.length !== list.children.length || nodes.some((node, place) => node !== list.children[place])) {
    list.replaceChildren(...nodes);
  }
  return own;
}

/** Start a search, and go to its matches once they are there, unless the dialog has been closed. */
export async function findMore(from) {
  const { id } = await tell("jobs/search", from);
  const about = "The first search has to index the recordings. If you close this, it carries on, under Review.";
  const close = Object.assign(closingButton("Close"), { autofocus: true });
  const dialog = element("dialog", "wide", element("p", "hint", about), element("p", "buttons", close));
  let card = null;
  document.body.append(dialog);
  watch(() => {
    if (!dialog.open) return;
    const job = project.jobs.find((each) => each.id === id);
    if (!job) return card && closeDialog(dialog);
    if (!card) dialog.prepend((card = new JobCard(job)).node);
    card.update(job);
    if (job.status !== "done") return;
    closeDialog(dialog);
    location.assign(reviewOf(job.arguments.name));
  });
  dialog.setAttribute("aria-label", "Finding more");
  openDialog(dialog, () => dialog.remove());
  await refresh();
}
