// A plot with its legend, whose buttons show and hide curves and give their values.

import { colourName, element, number } from "viewer/elements.js";
import { Plot } from "viewer/plot.js";
import { words } from "viewer/unpacking.js";

// With more curves than this, the legend gives only the largest value.
const MOST_VALUES = 6;

export class Panel {
  static async open(stored, parent, options, toggled) {
    const isAlone = stored.thresholds.length && stored.curves.length === 1;
    const curves = await Promise.all(stored.curves.map(async (curve, index) => ({
      ...curve,
      words: null,
      values: await words(curve.words, Float32Array),
      scale: curve.scale * stored.scale,
      offset: curve.offset * stored.scale + stored.offset,
      colour: curve.isFaint ? "--faint" : isAlone ? "--ink" : colourName(index),
    })));
    return new Panel(stored, curves, parent, options, toggled);
  }

  constructor({ title, thresholds }, curves, parent, options, toggled) {
    this.curves = curves;
    const legend = element("div", "legend");
    legend.append(element("b", "", title));
    this.largest = curves.length > MOST_VALUES ? element("span", "largest") : null;
    if (this.largest) legend.append(this.largest);
    for (const curve of curves) {
      // After "byte 0", the others need only their numbers.
      const isShort = this.largest && curve !== curves[0] &&
        /^(byte|bit|row) \d+$/.test(curve.name);
      curve.button = element("button", "curve", isShort ? curve.name.split(" ")[1] : curve.name);
      if (isShort) curve.button.ariaLabel = curve.name;
      curve.button.style.setProperty("--colour", `var(${curve.colour})`);
      curve.button.setAttribute("aria-pressed", curve.shown);
      curve.button.addEventListener("click", (event) => {
        if (event.shiftKey) curves.forEach((one) => this.set(one, one === curve));
        else this.set(curve, !curve.shown);
        toggled();
      });
      curve.output = element("span", "value");
      if (!this.largest) curve.button.append(curve.output);
      legend.append(curve.button);
    }
    const holder = element("div", "holder");
    this.surface = element("div", "surface plot");
    this.surface.append(holder, element("div", "frame"));
    parent.append(legend, this.surface);
    this.plot = new Plot(holder, curves, thresholds, options);
  }

  set(curve, shown) {
    curve.shown = shown;
    curve.button.setAttribute("aria-pressed", shown);
  }

  // Writes the values at a sample into the legend, and returns them in words.
  read(sample) {
    let best = null;
    const said = [];
    for (const curve of this.curves) {
      const word = sample === null ? undefined : curve.values[sample - curve.start];
      const value = word * curve.scale + curve.offset;
      const isRead = curve.shown && word !== undefined;
      // More digits for a small change on a large level.
      const extra = Math.log10(Math.abs(value / (value - curve.offset)));
      const text = number(value, 4 + (Number.isFinite(extra) ? Math.max(0, Math.floor(extra)) : 0));
      curve.output.textContent = isRead ? text : "";
      if (!isRead) continue;
      said.push(`${curve.name}: ${text}`);
      if (Math.abs(value) > (best?.size ?? -1)) best = { size: Math.abs(value), text: said.at(-1) };
    }
    if (!this.largest) return said;
    this.largest.textContent = best ? `max: ${best.text}` : "";
    return best ? [best.text] : [];
  }
}
