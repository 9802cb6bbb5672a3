// The list of projects.

import { act, say } from "../review/actions.js";
import { byId } from "../review/elements.js";
import { get, post } from "../review/requests.js";
import { button, row } from "./parts.js";
import { pick } from "./picker.js";

const open = async (which) => location.assign((await post("projects", which)).address);

act(async () => {
  const { home, projects } = await get("projects");
  const rows = projects.map(({ name, path }) =>
    row(
      name,
      path,
      button("Open", () => act(() => open({ path }))),
    ),
  );
  byId("known").hidden = !rows.length;
  byId("projects").replaceChildren(...rows);
  byId("within").textContent = home;
  (byId("projects").querySelector("button") ?? byId("title")).focus();
});

byId("new").onsubmit = (event) => {
  event.preventDefault();
  act(() => open({ name: byId("title").value, within: byId("within").textContent }));
};
byId("elsewhere").onclick = () =>
  pick({
    title: "Where new projects go",
    verb: "Use this folder",
    onPick: (path) => (byId("within").textContent = path),
  });
byId("open").onclick = () =>
  pick({ title: "Open a project", verb: "Open this folder", onPick: (path) => open({ path }) });
byId("demo").onclick = () =>
  act(async () => {
    say("Making some synthetic recordings…");
    location.assign((await post("demo", {})).address);
  });
