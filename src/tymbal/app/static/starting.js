// What Train and Scan share: a form whose choices show as a command, and start a job.

import { act } from "../review/actions.js";
import { byId } from "../review/elements.js";
import { isUnderWay, project, refresh, showCommand, startJob, tell } from "./frame.js";

/** `request` makes the job's request from the form's data. Returns a function that shows its command. */
export function offerJob(kind, request, note = "") {
  const form = byId("choices");
  const chosen = () => request(new FormData(form));
  let shownFor = null;

  /** `state` is whatever else the command depends on. Choices that make no job show none. */
  async function showPlan(state) {
    const key = (shownFor = JSON.stringify([chosen(), state]));
    const { command } = await tell(`plans/${kind}`, chosen()).catch(() => ({ command: "" }));
    if (key === shownFor) showCommand(command, note);
  }

  form.onchange = refresh;
  form.onsubmit = (event) => {
    event.preventDefault();
    byId("go").disabled = true;
    act(() => startJob(kind, chosen()));
  };
  return (state) => {
    const running = project.jobs.find((job) => job.kind === kind && isUnderWay(job));
    if (!running) return shownFor !== JSON.stringify([chosen(), state]) && showPlan(state);
    shownFor = null;
    showCommand(running.command, note);
  };
}
