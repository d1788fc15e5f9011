// The instructions that one trace ran, and where they lie among its samples.

import { words } from "viewer/unpacking.js";

// So that a sample at the very start of a cycle is not rounded into the cycle before.
const ROUNDING = 1e-6;

// Returns the index of the last of the rising `starts` that is not after `value`, or -1.
export function lastUpTo(starts, value) {
  let low = 0, high = starts.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (starts[middle] <= value) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

export class Program {
  static async open(run, { places, clock }) {
    const [cycles, indexes] = await Promise.all(
      [run.cycles, run.places].map((packed) => words(packed, Uint32Array)),
    );
    return new Program(run.first, cycles, indexes, places, clock);
  }

  constructor(first, cycles, indexes, places, clock) {
    Object.assign(this, { indexes, places, clock, length: cycles.length });
    // Each instruction's first cycle, and then the end of the last.
    this.starts = new Float64Array(this.length + 1).fill(first);
    // The same for each stretch of instructions in one function.
    this.stretches = { starts: [], names: [] };
    for (let i = 0; i < this.length; i++) {
      this.starts[i + 1] = this.starts[i] + cycles[i];
      if (this.place(i).function === this.stretches.names.at(-1)) continue;
      this.stretches.starts.push(this.starts[i]);
      this.stretches.names.push(this.place(i).function);
    }
    this.stretches.starts.push(this.starts[this.length]);
  }

  place(index) {
    return this.places[this.indexes[index]];
  }

  cycleAt(sample) {
    return this.clock.first + sample / this.clock.per_cycle + ROUNDING;
  }

  // Returns where a cycle begins on the axis: half a sample before its first.
  edge(cycle) {
    return (cycle - this.clock.first) * this.clock.per_cycle - 0.5;
  }

  // Returns the first and the last instruction that a sample may lie in, or null if there is none.
  at(sample) {
    const cycle = this.cycleAt(sample);
    const first = lastUpTo(this.starts, cycle - this.clock.early);
    const last = lastUpTo(this.starts, cycle + this.clock.late);
    if (last < 0 || first >= this.length) return null;
    return { first: Math.max(first, 0), last: Math.min(last, this.length - 1) };
  }

  // Returns the names of the functions that the instructions from `first` to `last` are in.
  functions({ first, last }) {
    const { starts, names } = this.stretches;
    const [from, to] = [first, last].map((index) => lastUpTo(starts, this.starts[index]));
    return [...new Set(names.slice(from, to + 1))];
  }
}
