// What surrounds every screen: the project as last seen, the bar of steps, what to do next, and the command.

import { complain, say } from "../review/actions.js";
import { byId, element } from "../review/elements.js";
import { get, post } from "../review/requests.js";
import { button, fill, link } from "./parts.js";

const SCREENS = { start: "Start", label: "Label", train: "Train", scan: "Scan", review: "Review", results: "Results" };
const SCREEN_OF_JOB = { look: "start", search: "review", train: "train", scan: "scan", test: "results" };
const BUSY_MS = 500;
const IDLE_MS = 4000;

export const root = location.pathname.match(/^.*?\/projects\/\w+\//)[0];
export const ask = (path, query) => get(`${root}api/${path}`, query);
export const tell = (path, body = {}, query = {}) => post(`${root}api/${path}`, body, query);
export const reviewOf = (name) => `${root}surveys/${encodeURIComponent(name)}/`;
export const fileOf = (...parts) => `${root}files/${parts.map(encodeURIComponent).join("/")}`;
export const isUnderWay = ({ status }) => ["waiting", "running", "cancelling"].includes(status);

/** The server's last overview. */
export const project = {};
const watchers = [];
let timer = null;
let turn = 0;
let lost = false;

export async function refresh() {
  const own = ++turn;
  clearTimeout(timer);
  try {
    const seen = await ask("project");
    if (own !== turn) return;
    Object.assign(project, seen);
    if (lost) say("");
    lost = false;
    await Promise.all(watchers.map((watcher) => watcher()));
  } catch (error) {
    lost = !error.status;
    complain(error);
  }
  if (own === turn) timer = setTimeout(refresh, project.jobs?.some(isUnderWay) ? BUSY_MS : IDLE_MS);
}

/** The `watcher` is called after each look at the project. */
export const watch = (watcher) => watchers.push(watcher);

/** Start a job, and scroll up to where its card appears. */
export async function startJob(kind, request) {
  await tell(`jobs/${kind}`, request).finally(refresh);
  scrollTo(0, 0);
}

/** Put the bar above this screen, and keep it and the screen up to date. */
export function openFrame(screen, watcher) {
  const steps = Object.entries(SCREENS).map(([name, title]) => {
    const step = link(title, root + name);
    if (name === screen) step.setAttribute("aria-current", "page");
    return element("li", "", step);
  });
  const [name, busy] = [element("span", ""), link("", "", "busy")];
  const home = Object.assign(link(element("b", "", "tymbal"), `${root}../../home`, "project"), {
    title: "All projects",
  });
  home.append(name);
  const frame = Object.assign(element("div", "", home, element("ul", "", ...steps), busy), { id: "frame" });
  frame.setAttribute("role", "navigation");
  document.body.prepend(frame);
  watch(() => {
    document.title = `${SCREENS[screen]} · ${project.name}`;
    name.textContent = project.name;
    const job = project.jobs.findLast(isUnderWay);
    busy.hidden = !job;
    if (!job) return;
    busy.textContent = `${job.title} · ${Math.floor(100 * job.share)}%`;
    busy.href = root + SCREEN_OF_JOB[job.kind];
  });
  watch(watcher);
  return refresh();
}

/** Each of the `ways` is a text, with a screen, an address or a function. The first is the one to take. */
export function showNext(words, ...ways) {
  const control = ([text, to], place) => {
    const look = place ? "" : "main";
    return typeof to === "function"
      ? button(text, to, look)
      : link(text, to in SCREENS ? root + to : to, `button ${look}`);
  };
  fill("next-step", [words, ways], () => [
    element("p", "", element("b", "", "Next"), " ", words),
    ...ways.map(control),
  ]);
}

/** What does the same in a terminal. Where room is short, it is `folded` until asked for. */
export function showCommand(line, note = "", folded = false) {
  fill("command", [line, note], () => {
    const copy = button("Copy", async () => {
      await navigator.clipboard.writeText(line).catch(complain);
      copy.textContent = "Copied";
    });
    const parts = [
      element("pre", "", element("code", "", line)),
      element("p", "", `In the project’s folder. ${note}`),
      copy,
    ];
    const details = element("details", "", element("summary", "", "The same as a command"), ...parts);
    return Object.assign(details, { open: !folded });
  });
  byId("command").hidden = !line;
}
