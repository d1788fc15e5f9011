// One set's part of the page.

import { drawBand } from "viewer/band.js";
import { peak } from "viewer/decimation.js";
import { clamp, element, number, whole } from "viewer/elements.js";
import { listen, listenToOverview } from "viewer/gestures.js";
import { Panel } from "viewer/panel.js";
import { LEFT, Plot, RIGHT } from "viewer/plot.js";
import { Program } from "viewer/program.js";
import { describe, drawReadout } from "viewer/readout.js";

// A jump to a leak gives each cycle about this many pixels; without instructions, each sample.
const PIXELS_PER_CYCLE = 64, PIXELS_PER_SAMPLE = 12;
// Zoomed out, the cursor goes to a peak that is up to this many pixels from the pointer.
const REACH = 3;

export class SetView {
  leak = -1;
  #drawnWidth = 0;

  // `rate` is how many of the set's samples last as long as one of the first set's.
  // `shift` is the set's sample at which the first set begins.
  constructor(stored, { rate, shift }, page) {
    Object.assign(this, { stored, rate, shift, page, axis: page.axis, row: stored.rows[0] });
    this.root = document.getElementById("set").content.firstElementChild.cloneNode(true);
    document.querySelector("main").append(this.root);
    this.find("h2").textContent = stored.name;
    this.find(".about").textContent = stored.about;
    this.find(".stage").ariaLabel = `Plots of ${stored.name}. Press the question mark for keys.`;
    this.find(".notes").append(...stored.notes.map((note) => element("li", "", note)));
    this.find(".tvla").hidden = !stored.tvla;
    this.find(".tvla summary").textContent = `TVLA: ${stored.tvla?.brief}`;
    this.find(".tvla pre").textContent = stored.tvla?.text;
    this.find(".band").hidden = !stored.band;
    this.find(".leaks").hidden = !stored.leaks.length;
    this.find(".leaks h3").textContent = stored.leaksHeading;
    this.find(".leaks p").textContent = stored.leaksCaution;
    this.root.classList.toggle("without-code", !stored.band);
    this.root.classList.toggle("has-lists", Boolean(stored.band || stored.leaks.length));
    for (const type of ["focusin", "pointerdown"]) {
      this.root.addEventListener(type, () => page.active = this);
    }
  }

  find(selector) {
    return this.root.querySelector(selector);
  }

  toSamples(position) {
    return (position + 0.5) * this.rate - 0.5 + this.shift;
  }

  toAxis(sample) {
    return (sample - this.shift + 0.5) / this.rate - 0.5;
  }

  // Returns the sample nearest to a position on the axis, or null if the set has none there.
  sampleAt(position) {
    const sample = position === null ? NaN : Math.round(this.toSamples(position)) || 0;
    return this.stored.window[0] <= sample && sample < this.stored.window[1] ? sample : null;
  }

  get program() {
    return this.programs[this.stored.band?.runOfRow[this.row]];
  }

  get pixels() {
    return Math.max(1, this.find(".stage").clientWidth - LEFT - RIGHT);
  }

  get plots() {
    return [this.overview, ...this.panels.map((panel) => panel.plot)];
  }

  async open() {
    const { band, panels, rows } = this.stored;
    this.programs = await Promise.all((band?.runs ?? []).map((run) => Program.open(run, band)));
    this.panels = [];
    for (const stored of panels) {
      const options = { labelsSamples: stored === panels.at(-1) };
      this.panels.push(
        await Panel.open(stored, this.find(".stage"), options, () => this.#toggled()),
      );
      this.#listen(this.panels.at(-1).surface, this.panels.at(-1));
    }
    this.#listen(this.find(".lanes"));
    const holder = element("div", "holder");
    this.find(".overview").prepend(holder);
    const first = { ...this.panels[0].curves[0], colour: "--faint", shown: true };
    this.overview = new Plot(holder, [first], [], { hasAxes: false });
    listenToOverview(this.find(".overview"), this.axis);

    const select = this.find("select");
    select.append(...rows.map((row) => new Option(`trace ${row}`, row)));
    select.addEventListener("change", () => {
      const [traces, row] = [this.panels[0], Number(select.value)];
      const shown = this.#shownTraces();
      if (shown.length === 1) traces.set(shown[0], false);
      traces.set(traces.curves.find((curve) => curve.row === row), true);
      this.#follow(row);
    });
    this.#follow(this.row);
    this.draw();
    await Promise.all(this.plots.map((plot) => plot.show()));
  }

  draw() {
    const { start, end, least, most } = this.axis;
    if (this.#drawnWidth !== this.pixels) {
      this.overview.draw(this.toSamples(least), this.toSamples(most));
    }
    this.#drawnWidth = this.pixels;
    const [from, to] = [this.toSamples(start), this.toSamples(end)];
    for (const panel of this.panels) panel.plot.draw(from, to);
    if (this.program) drawBand(this.find(".lanes"), this.program, from, to, this.pixels);
    const percent = (distance) => `${100 * distance / (most - least)}%`;
    const lens = this.find(".lens").style;
    [lens.left, lens.width] = [percent(start - least), percent(end - start)];
  }

  // Returns what it shows, in words.
  drawCursor(position, selection) {
    const sample = this.sampleAt(position);
    const marked = selection ??
      (sample === null ? null : [this.toAxis(sample - 0.5), this.toAxis(sample + 0.5)]);
    const percent = (distance) => `${100 * distance / this.axis.span}%`;
    for (const mark of this.root.querySelectorAll(".mark")) {
      mark.hidden = !marked;
      if (!marked) continue;
      mark.style.left = percent(marked[0] - this.axis.start);
      mark.style.width = percent(marked[1] - marked[0]);
    }
    const isOutside = position !== null && sample === null;
    const said = drawReadout(this.root, this.stored, this.program, this.row, sample, isOutside);
    return [...said, ...this.panels.flatMap((panel) => panel.read(sample))].join(". ");
  }

  // Zooms to a sample, close enough to read the instructions around it.
  goTo(sample) {
    const clock = this.program?.clock;
    const cycles = clock &&
      Math.max(this.pixels / PIXELS_PER_CYCLE, 4 * (clock.early + clock.late));
    const half = (clock ? cycles * clock.per_cycle : this.pixels / PIXELS_PER_SAMPLE) / 2;
    this.axis.jump(this.toAxis(sample - half), this.toAxis(sample + half));
    this.page.pin(this.toAxis(sample));
  }

  goToLeak(index) {
    const { leaks } = this.stored;
    if (!leaks.length) return;
    const list = this.find(".leaks ol");
    list.querySelector("[aria-current]")?.removeAttribute("aria-current");
    this.leak = clamp(index, 0, leaks.length - 1);
    const item = list.children[this.leak];
    this.#offer(item.firstChild);
    item.firstChild.setAttribute("aria-current", "true");
    if (list.contains(document.activeElement)) item.firstChild.focus({ preventScroll: true });
    const bottom = item.offsetTop + 2 * item.offsetHeight - list.clientHeight;
    list.scrollTop = clamp(list.scrollTop, bottom, item.offsetTop);
    this.goTo(leaks[this.leak].sample);
    this.page.active = this;
  }

  // The list is one stop for the Tab key.
  #offer(button) {
    this.find(".leaks [tabindex='0']")?.setAttribute("tabindex", -1);
    button.tabIndex = 0;
  }

  #shownTraces() {
    return this.panels[0].curves.filter((curve) => curve.shown && curve.row !== null);
  }

  // The band is always that of a trace on the screen, if there is one.
  #toggled() {
    const rows = this.#shownTraces().map((curve) => curve.row);
    if (rows.length && !rows.includes(this.row)) this.#follow(rows[0]);
    this.axis.changed();
  }

  #follow(row) {
    const { band, leaks } = this.stored;
    this.row = this.find("select").value = row;
    const cautions = [];
    if (band?.varies) cautions.push("Other traces run other instructions at these samples.");
    if (band?.clock.doubt) {
      const cycles = Math.max(band.clock.early, band.clock.late);
      const amount = `${whole(cycles)} cycle${cycles > 1 ? "s" : ""}`;
      cautions.push(
        `Only functions are shown, and they may be off by ${amount}, since ${band.clock.doubt}.`,
      );
    }
    this.find(".caution").textContent = cautions.join(" ");
    this.find(".leaks ol").replaceChildren(...leaks.map(({ sample, t, order }, index) => {
      const found = describe(this.program, sample);
      const button = element("button");
      button.append(
        element("span", "size", `|t| ${t < 1000 ? t.toFixed(1) : number(t, 3)}`),
        element("span", "at", `${whole(sample)}${order > 1 ? `, order ${order}` : ""}`),
        element("code", "", found?.text ?? ""),
        element("span", "in", found?.where ?? ""),
      );
      button.title = `Sample ${whole(sample)}` + (found ? ` of trace ${row}: ${found.where}` : "");
      button.tabIndex = index === Math.max(0, this.leak) ? 0 : -1;
      if (index === this.leak) button.setAttribute("aria-current", "true");
      button.addEventListener("click", () => this.goToLeak(index));
      const item = element("li");
      item.append(button);
      return item;
    }));
    this.axis.changed();
  }

  #listen(surface, panel) {
    surface.querySelector(".frame").append(element("div", "mark"));
    // Zoomed out, no hand could hit a peak that is one sample wide.
    const aim = (position, pixel) => {
      const curve = panel?.curves.find((one) => one.shown);
      if (!curve || pixel * this.rate < 1) return position;
      const ends = [-REACH, REACH].map((side) => this.toSamples(position + side * pixel));
      const sample = peak(curve, ...ends.map(Math.round));
      return sample === null ? position : this.toAxis(sample);
    };
    listen(surface, this.axis, {
      point: (position, pixel) => this.page.point(aim(position, pixel)),
      leave: () => this.page.point(null),
      select: (from, to) => this.page.select(from === null ? null : [from, to]),
      pick: (position, pixel, target) => {
        const { from, to } = target.dataset;
        if (from) this.axis.jump(this.toAxis(Number(from)), this.toAxis(Number(to)));
        else this.page.pin(aim(position, pixel));
      },
    });
  }
}
