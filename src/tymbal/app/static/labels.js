// The labels that are more than a name, and how many calls a name needs.

export const CHECKED = "background";
export const UNKNOWN = "unknown";
export const ENOUGH_CALLS = 10; // as `tymbal inspect` warns
const BACKGROUNDS = [CHECKED, "noise", "other", "silence"];

export const isChecked = ({ label }) => BACKGROUNDS.includes(label.toLowerCase());
export const isCall = (each) => !isChecked(each) && each.label.toLowerCase() !== UNKNOWN;
