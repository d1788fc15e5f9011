// Small helpers. Text enters the page only through textContent, so it stays text.

export function element(tag, className = "", text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

export const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

const WHOLE = new Intl.NumberFormat("en");
export const whole = (number) => WHOLE.format(number);

// The palette is in style.css.
const COLOURS = 8;
export const colourName = (index) => `--colour-${index % COLOURS}`;
export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);

export function number(value, digits = 4) {
  if (!Number.isFinite(value)) return "none";
  const size = Math.abs(value);
  const rounded = Number(value.toPrecision(clamp(digits, 1, 15)));
  if (size === 0 || (size >= 1e-4 && size < 1e6) || digits > 6) return String(rounded);
  return rounded.toExponential().replace("e+", "e");
}

export function duration(seconds) {
  const units = [[1, "s"], [1e-3, "ms"], [1e-6, "µs"], [1e-9, "ns"]];
  const [size, unit] = units.find(([size]) => seconds >= size) ?? units.at(-1);
  return `${number(seconds / size, 6)} ${unit}`;
}
