// The labels that are more than a name.

export const CHECKED = "background";
export const UNKNOWN = "unknown";
const BACKGROUNDS = [CHECKED, "noise", "other", "silence"];

export const isChecked = ({ label }) => BACKGROUNDS.includes(label.toLowerCase());
export const isCall = (each) => !isChecked(each) && each.label.toLowerCase() !== UNKNOWN;
