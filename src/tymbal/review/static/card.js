// One detection: its name, its verdict, and its spectrogram with axes and the event boxed.

import { axis, band, duration, pace, share, unitFor } from "./axes.js";
import { element, ticks } from "./elements.js";
import { excerpt, excerptKey, play } from "./excerpts.js";

const VERDICTS = { right: "✓ Right", wrong: "✕ Wrong", unsure: "? Unsure" };

export class Card {
  constructor(item, small) {
    this.item = item;
    this.key = excerptKey(item);
    this.drawnAt = Infinity; // on the clock of events' time stamps
    this.small = small;
    this.badge = element("span", "");
    this.speed = element("span", "speed");
    this.plot = element("div", "plot");
    this.playhead = Object.assign(element("div", "playhead"), { hidden: true });
    const label = Object.assign(element("h2", "", item.label), { title: item.label });
    const score = element("span", item.similarity ? "score similarity" : "score", item.score.toFixed(small ? 2 : 3));
    if (item.similarity) score.title = "A similarity to the examples, and not a probability";
    const heading = element("div", "heading", label, score, this.badge);
    const details = element("p", "details", ...where(item), this.speed);
    this.node = element("article", "card", heading, details, element("div", "figure", this.plot));
    this.node.dataset.id = item.id;
    if (small) this.node.title = item.file;
    this.loaded = excerpt(item).then(
      (cut) => this.draw(cut),
      (error) => this.plot.append(element("p", "trouble", error.message)),
    );
  }

  update(item, current) {
    this.item = item;
    const { verdict, new_label, settled } = item;
    this.badge.className = `badge ${verdict ?? ""}`;
    this.badge.textContent = verdict === "other" ? `→ ${new_label}` : (VERDICTS[verdict] ?? "");
    if (settled && !verdict) this.badge.textContent = "Site and date confirmed";
    this.node.setAttribute("aria-current", current);
  }

  /** How far along the picture a point on the screen is. */
  shareAt(clientX) {
    const { left, width } = this.plot.getBoundingClientRect();
    return Math.max(clientX - left, 0) / width;
  }

  async play(from) {
    const cut = await this.loaded;
    const stillCurrent = this.node.isConnected && this.node.getAttribute("aria-current") === "true";
    if (cut && stillCurrent) play(cut, this.playhead, from);
  }

  draw(cut) {
    const { item, small } = this;
    const mark = element("div", "event");
    mark.style.left = share(item.start, cut.start_s, cut.end_s);
    mark.style.right = share(item.end, cut.end_s, cut.start_s);
    const cutShort = item.end - cut.end_s > (cut.end_s - cut.start_s) / 100;
    const box = element("div", "box");
    box.style.top = share(item.high_hz, cut.fmax_hz, cut.fmin_hz);
    box.style.bottom = share(item.low_hz, cut.fmin_hz, cut.fmax_hz);
    Object.assign(box.style, { left: mark.style.left, right: mark.style.right });
    box.hidden = item.low_hz >= cut.fmax_hz || item.high_hz <= cut.fmin_hz;
    box.classList.toggle("unfinished", cutShort);
    const [unit, hertz] = unitFor(cut.fmax_hz);
    const [times, heights] = [[cut.start_s, cut.end_s], [cut.fmin_hz / hertz, cut.fmax_hz / hertz]];
    this.plot.append(
      cut.picture,
      mark,
      box,
      this.playhead,
      axis("left", ...times, ticks(...times, small ? 4 : 10), ...(small ? ["", " s"] : ["Time in the recording (s)"])),
      axis("bottom", ...heights, ticks(...heights, small ? 6 : 9), small ? unit : `Frequency (${unit})`),
    );
    const start = cutShort ? `First ${duration(cut.end_s - item.start)} shown` : "";
    this.speed.textContent = [start, pace(cut.speed) || (small ? "" : "Natural speed")].filter(Boolean).join(" · ");
    this.speed.classList.toggle("altered", Boolean(start || pace(cut.speed)));
    this.drawnAt = performance.now();
    return cut;
  }
}

function where({ site, file, start, end, time, low_hz, high_hz }) {
  const name = Object.assign(element("span", "file", file.split(/[\\/]/).at(-1)), { title: file });
  const facts = { site, moment: time, length: duration(end - start), band: band(low_hz, high_hz) };
  const parts = Object.entries(facts).filter(([, text]) => text);
  return [...parts.map(([kind, text]) => element("span", kind, text)), name];
}
