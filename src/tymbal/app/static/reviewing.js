// The review page as one of the app's screens.

import { byId, element } from "../review/elements.js";
import { currentCard, moves } from "../review/queue.js";
import { searchOfScan } from "../review/search.js";
import { openFrame, project, root, showCommand, showNext } from "./frame.js";
import { findMore } from "./jobs.js";
import { link } from "./parts.js";

const name = decodeURIComponent(location.pathname.split("/").at(-2));
const section = (id) => Object.assign(element("section", ""), { id });

document.querySelector("aside").prepend(section("next-step"));
document.querySelector("aside").append(section("command"));
document.querySelector("h1").firstChild.remove();
searchOfScan.start = ({ id }) => findMore({ survey: name, detection: id });

const inRecording = link("Open in its recording", "");
byId("view").append(inRecording);
moves.addEventListener("move", () => {
  const { file, start } = currentCard()?.item ?? {};
  inRecording.href = `${root}label#${new URLSearchParams({ path: file, at: start, survey: name })}`;
});

openFrame("review", () => {
  const survey = project.surveys.find((each) => each.name === name);
  const results = `${root}results#${new URLSearchParams({ survey: name })}`;
  if (survey?.search) showNext("Judge some matches. Your verdicts teach the model.", ["Train", "train"]);
  else showNext("Judge a sample of each species, then export.", ["Results", results]);
  showCommand(survey?.commands.review ?? "", "", true);
});
