// Building the page. Strings only ever become text nodes, so no label or file name can be taken for markup.

export const byId = (id) => document.getElementById(id);
export const grouped = (number) => number.toLocaleString("en");
export const percent = (share) => `${Math.round(100 * share)}%`;
export const counted = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : plural(noun)}`;
const plural = (noun) => (/(s|x|ch)$/.test(noun) ? "es" : "s");

export function progressInWords({ task, share, left_s }) {
  const [size, unit] = left_s < 90 ? [1, "second"] : left_s < 5400 ? [60, "minute"] : [3600, "hour"];
  const left = left_s ? `, about ${counted(Math.ceil(left_s / size), unit)} left` : "";
  return `${task || "Starting"}. ${Math.floor(100 * share)}% done${left}.`;
}

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

export function shape(tag, attributes, ...children) {
  const made = document.createElementNS(byId("chart").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** At most `most` intervals between round values from `low` to `high`, each value with its text. */
export function ticks(low, high, most) {
  const least = (high - low) / most;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((digit) => digit * power).find((size) => size >= least * 0.999);
  const decimals = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
  const found = [];
  for (let turn = Math.ceil(low / step - 1e-9); turn * step <= high + step * 1e-9; turn++) {
    found.push([turn * step, (turn * step).toFixed(decimals)]);
  }
  return found;
}
