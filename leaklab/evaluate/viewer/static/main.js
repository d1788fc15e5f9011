// Opens the page, and holds what its sets share: the axis, the cursor, the buttons and the keys.

import { Axis } from "viewer/axis.js";
import { clamp } from "viewer/elements.js";
import { fitFrame, followTheme } from "viewer/host.js";
import { SetView } from "viewer/set.js";
import { textOf } from "viewer/unpacking.js";

const byId = (id) => document.getElementById(id);
const KEYS = {
  "+": "zoomIn",
  "=": "zoomIn",
  "-": "zoomOut",
  ArrowUp: "zoomIn",
  ArrowDown: "zoomOut",
  ArrowLeft: "left",
  ArrowRight: "right",
  Home: "toStart",
  End: "toEnd",
  0: "showAll",
  b: "back",
  n: "nextLeak",
  p: "previousLeak",
  t: "theme",
  "?": "help",
};
const KEYS_IN_LEAKS = { ArrowDown: "nextLeak", ArrowUp: "previousLeak" };
// Zoomed out, an arrow key moves the cursor by this many pixels.
const STEP_PIXELS = 4;

class Page {
  sets = [];
  // On the axis: the pointer, where the cursor stays without one, and a stretch being dragged.
  #pointed = null;
  #pinned = null;
  #selection = null;
  #isOpen = false;
  #isWaiting = false;
  #hasMoved = false;
  #speaks = false;

  async open({ sets, zoom }) {
    // Sets with different sample rates or offsets line up cycle by cycle.
    const scales = sets.map(({ perCycle, firstCycle }) =>
      perCycle && sets[0].perCycle
        ? { rate: perCycle / sets[0].perCycle, shift: (sets[0].firstCycle - firstCycle) * perCycle }
        : { rate: 1, shift: 0 }
    );
    const ends = (end) =>
      scales.map(({ rate, shift }, i) => (sets[i].window[end] - shift) / rate - 0.5);
    const [least, most] = [Math.min(...ends(0)), Math.max(...ends(1))];
    const narrowest = clamp(sets[0].perCycle ?? 1, 1, 4);
    this.axis = new Axis(least, most, narrowest, () => this.#redraw(true));
    if (zoom) this.axis.jump(...zoom.map((end) => clamp(end - 0.5, least, most)));
    byId("stack").hidden = sets.length < 2;
    this.sets = sets.map((set, i) => new SetView(set, scales[i], this));
    this.active = this.sets.find((set) => set.stored.leaks.length) ?? this.sets[0];
    await Promise.all(this.sets.map((set) => set.open()));
    [this.#isOpen, this.#hasMoved] = [true, false];
    this.#listen();
    this.#draw(true);
  }

  recolour() {
    if (this.#isOpen) this.sets.flatMap((set) => set.plots).forEach((plot) => plot.recolour());
  }

  point(position) {
    this.#pointed = position;
    this.#redraw();
  }

  pin(position) {
    [this.#pinned, this.#pointed, this.#speaks] = [position, null, true];
    this.#redraw();
  }

  select(selection) {
    this.#selection = selection;
    this.#redraw();
  }

  // However many events arrive, there is one drawing in each frame.
  #redraw(hasMoved = false) {
    this.#hasMoved ||= hasMoved;
    if (this.#isWaiting || !this.#isOpen) return;
    this.#isWaiting = true;
    requestAnimationFrame(() => this.#draw());
  }

  #draw(isFirst = false) {
    if (this.#hasMoved) { for (const set of this.sets) set.draw(); }
    if (this.#hasMoved || isFirst) {
      const [start, end] = [this.axis.start, this.axis.end].map((x) => Math.round(x + 0.5));
      byId("span").value = `${start}:${end}`;
    }
    for (const set of this.sets) {
      const said = set.drawCursor(this.#pointed ?? this.#pinned, this.#selection);
      if (this.#speaks && set === this.active) byId("spoken").textContent = said;
    }
    this.#isWaiting = this.#hasMoved = this.#speaks = false;
  }

  // The cursor if it is in view, and otherwise the middle.
  get #focus() {
    const { start, end } = this.axis;
    const cursor = this.#pointed ?? this.#pinned;
    return cursor !== null && start <= cursor && cursor <= end ? cursor : (start + end) / 2;
  }

  #step(direction, { shiftKey }) {
    const { axis, active } = this;
    if (shiftKey) return axis.move(direction * axis.span / 4);
    const samples = Math.max(1, Math.round(STEP_PIXELS * axis.span * active.rate / active.pixels));
    this.#pinSample(Math.round(active.toSamples(this.#focus)) + direction * samples);
  }

  #pinSample(sample) {
    const [first, stop] = this.active.stored.window;
    this.pin(this.active.toAxis(clamp(sample, first, stop - 1)));
    this.axis.reveal(this.#pinned);
  }

  #zoom(factor) {
    this.axis.remember();
    this.axis.zoom(factor, this.#focus);
  }

  #goToTyped() {
    const input = byId("span");
    const match = input.value.replace(/[\s,_]/g, "").match(/^(-\d+(?=:)|\d*)(?:([:-])(-?\d+)?)?$/);
    const [, first, isSpan, last] = match ?? [];
    const [start, end] = [
      first ? first - 0.5 : this.axis.least,
      last ? last - 0.5 : this.axis.most,
    ];
    if (!match || start >= end || end <= this.axis.least || start >= this.axis.most) {
      const all = [this.axis.least, this.axis.most].map((x) => Math.round(x + 0.5)).join(":");
      input.setCustomValidity(`Type one sample, or A:B, within ${all}.`);
      return input.reportValidity();
    }
    if (isSpan || !first) this.axis.jump(start, end);
    else this.sets[0].goTo(Number(first));
    this.sets[0].find(".stage").focus({ preventScroll: true });
  }

  #listen() {
    const { axis } = this;
    const leaky = () => [this.active, ...this.sets].find((set) => set.stored.leaks.length);
    const actions = {
      zoomIn: () => this.#zoom(1 / 2),
      zoomOut: () => this.#zoom(2),
      showAll: () => axis.jump(axis.least, axis.most),
      back: () => axis.back(),
      left: (event) => this.#step(-1, event),
      right: (event) => this.#step(1, event),
      toStart: () => this.#pinSample(-Infinity),
      toEnd: () => this.#pinSample(Infinity),
      nextLeak: () => leaky()?.goToLeak(leaky().leak + 1),
      previousLeak: () => leaky()?.goToLeak(leaky().leak - 1),
      theme: switchTheme,
      help: () => byId("help-button").ariaExpanded = !byId("help").toggleAttribute("hidden"),
      stack: () => byId("stack").ariaPressed = document.body.classList.toggle("stacked"),
    };
    for (const button of document.querySelectorAll("[data-action]")) {
      button.addEventListener("click", actions[button.dataset.action]);
    }
    document.addEventListener("keydown", (event) => {
      const { key, target } = event;
      if (event.ctrlKey || event.metaKey || event.altKey || target.matches("input, select")) return;
      // Outside the plots these keys scroll the page, as they do on any other.
      const scrolls = ["ArrowUp", "ArrowDown", "Home", "End"].includes(key);
      const action = (target.closest(".leaks") && KEYS_IN_LEAKS[key]) ||
        (scrolls && !target.closest(".stage") ? null : KEYS[key]);
      if (!action) return;
      event.preventDefault();
      actions[action](event);
    });
    byId("span").addEventListener("input", () => byId("span").setCustomValidity(""));
    byId("go").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#goToTyped();
    });
    const sizes = new ResizeObserver(() => {
      if (this.sets.some((set) => set.plots.some((plot) => plot.isStale))) axis.changed();
    });
    for (const set of this.sets) sizes.observe(set.panels[0].surface);
  }
}

const page = new Page();
const switchTheme = followTheme(() => page.recolour());
fitFrame();
try {
  const [library, content] = await Promise.all(["library", "content"].map(textOf));
  document.head.append(Object.assign(document.createElement("script"), { text: library }));
  globalThis.Bokeh.logger.set_level("error");

  byId("status").hidden = true;
  await page.open(JSON.parse(content));
  document.body.classList.add("ready");
} catch (error) {
  byId("status").hidden = false;
  byId("status").textContent = `The viewer could not open: ${error}`;
  throw error;
}
