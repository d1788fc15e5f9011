// The stretch of time that every plot shows, in samples of the first set. Sample s lies at s.

import { clamp } from "viewer/elements.js";

const MOST_REMEMBERED = 100;

export class Axis {
  #history = [];

  constructor(least, most, narrowest, changed) {
    Object.assign(this, { least, most, changed, start: least, end: most });
    this.narrowest = Math.min(narrowest, most - least);
  }

  get span() {
    return this.end - this.start;
  }

  get showsAll() {
    return this.span >= (this.most - this.least) * (1 - 1e-9);
  }

  show(start, end) {
    const span = clamp(end - start, this.narrowest, this.most - this.least);
    this.start = clamp((start + end - span) / 2, this.least, this.most - span);
    this.end = this.start + span;
    this.changed();
  }

  remember() {
    const last = this.#history.at(-1);
    if (last?.[0] === this.start && last?.[1] === this.end) return;
    this.#history = [...this.#history.slice(-MOST_REMEMBERED), [this.start, this.end]];
  }

  // As `show`, and `back` undoes it.
  jump(start, end) {
    this.remember();
    this.show(start, end);
  }

  back() {
    let view;
    do view = this.#history.pop(); while (view?.[0] === this.start && view?.[1] === this.end);
    if (view) this.show(...view);
  }

  // A factor under 1 zooms in. `fixed` stays where it is on the screen.
  zoom(factor, fixed) {
    const span = clamp(this.span * factor, this.narrowest, this.most - this.least);
    const start = fixed - (fixed - this.start) * span / this.span;
    this.show(start, start + span);
  }

  move(distance) {
    this.show(this.start + distance, this.end + distance);
  }

  reveal(position) {
    const margin = this.span / 20;
    if (position < this.start + margin) this.move(position - this.start - margin);
    else if (position > this.end - margin) this.move(position - this.end + margin);
  }
}
