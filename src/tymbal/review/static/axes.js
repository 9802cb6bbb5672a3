// The axes of a spectrogram, and the words for its times and frequencies.

import { element } from "./elements.js";

export const share = (value, low, high) => `${100 * Math.min(Math.max((value - low) / (high - low), 0), 1)}%`;
export const unitFor = (hz) => (hz >= 2000 ? ["kHz", 1000] : ["Hz", 1]);

export function band(low_hz, high_hz) {
  const [unit, hertz] = unitFor(high_hz);
  return `${[low_hz, high_hz].map((hz) => Number((hz / hertz).toPrecision(3))).join("–")} ${unit}`;
}

export function duration(seconds) {
  const units = [[0.1, 0.001, "ms"], [120, 1, "s"], [7200, 60, "min"], [Infinity, 3600, "h"]];
  const [, size, unit] = units.find(([below]) => seconds < below);
  return `${Number((seconds / size).toPrecision(3)).toLocaleString("en", { maximumFractionDigits: 9 })} ${unit}`;
}

/** Nothing for the natural speed. */
export const pace = (speed) => (speed < 1 ? `Slowed ${Math.round(1 / speed)}×` : speed > 1 ? `Sped up ${speed}×` : "");

/** Each of the `ticks` is a value and its text, and is placed by its distance from `side`. */
export function axis(side, low, high, ticks, title, unit = "") {
  const marks = ticks.map(([value, text]) => {
    const tick = element("span", "tick", text + unit);
    tick.style[side] = share(value, low, high);
    return tick;
  });
  return element("div", side === "left" ? "axis time" : "axis frequency", ...marks, element("span", "title", title));
}
