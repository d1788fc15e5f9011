// One Bokeh plot of some curves. This is the only file that uses Bokeh.

import { decimate } from "viewer/decimation.js";
import { colour, number } from "viewer/elements.js";

// The pixels left and right of the plotted area. style.css lays `.frame` over the same area.
export const LEFT = 58, RIGHT = 12;
const PIXELS_FOR_DOTS = 7;
const PIXELS_FOR_A_TICK = 110;
// A longer label would not fit in LEFT.
const LONGEST_LABEL = 7;

export class Plot {
  #drawn = new Map();

  constructor(holder, curves, thresholds, { hasAxes = true, labelsSamples = false } = {}) {
    Object.assign(this, { holder, curves, thresholds });
    const { Bokeh } = globalThis;
    const figure = this.figure = Bokeh.Plotting.figure({
      x_range: new Bokeh.Range1d({ start: 0, end: 1 }),
      y_range: new Bokeh.Range1d({ start: 0, end: 1 }),
      width: holder.clientWidth,
      height: holder.clientHeight,
      tools: [],
      toolbar_location: null,
      min_border_left: LEFT,
      min_border_right: RIGHT,
      min_border_top: hasAxes ? 5 : 0,
      min_border_bottom: hasAxes ? 5 : 0,
    });
    const [x, y] = [figure.below[0], figure.left[0]];
    [x.visible, y.visible] = [labelsSamples, hasAxes];
    for (const axis of [x, y]) {
      axis.setv({ minor_tick_line_color: null, major_tick_in: 0, major_tick_out: 3 });
      axis.setv({ major_label_standoff: 3, major_label_text_font_size: "11px" });
      axis.major_label_text_font = "system-ui, sans-serif";
    }
    x.ticker.min_interval = 1;
    x.formatter = new Bokeh.NumeralTickFormatter({ format: "0,0" });
    y.ticker.desired_num_ticks = 4;
    y.formatter = new Bokeh.BasicTickFormatter();
    y.formatter.doFormat = labels;
    for (const grid of figure.center) grid.visible = hasAxes;
    this.lines = thresholds.map((location) => new Bokeh.Span({ location, line_dash: [5, 4] }));
    this.lines.forEach((line) => figure.add_layout(line));
    this.recolour();
  }

  get isStale() {
    const { figure, holder } = this;
    return figure.width !== holder.clientWidth || figure.height !== holder.clientHeight;
  }

  async show() {
    await globalThis.Bokeh.Plotting.show(this.figure, this.holder);
  }

  recolour() {
    const [grid, text] = [colour("--grid"), colour("--faint")];
    const paper = colour("--paper");
    this.figure.setv({
      outline_line_color: grid,
      background_fill_color: paper,
      border_fill_color: paper,
    });
    for (const one of this.figure.center) if ("grid_line_color" in one) one.grid_line_color = grid;
    for (const axis of [this.figure.below[0], this.figure.left[0]]) {
      axis.setv({ axis_line_color: null, major_tick_line_color: grid });
      axis.major_label_text_color = text;
    }
    for (const line of this.lines) line.line_color = colour("--alert");
    for (const [curve, renderers] of this.#drawn) paint(renderers, colour(curve.colour));
  }

  draw(from, to) {
    const { figure, holder } = this;
    const pixels = Math.max(1, holder.clientWidth - LEFT - RIGHT);
    const shown = this.curves.filter((curve) => curve.shown);
    let low = Math.min(...this.thresholds), high = Math.max(...this.thresholds);
    for (const [curve, renderers] of this.#drawn) {
      if (!curve.shown) renderers.forEach((renderer) => renderer.visible = false);
    }
    const reduced = shown.map((curve) => decimate(curve, from, to, pixels));
    for (const { y } of reduced) {
      for (const value of y) {
        if (value < low) low = value;
        if (value > high) high = value;
      }
    }
    if (low > high) [low, high] = [0, 0];
    const margin = (high - low) * 0.06 || Math.abs(high) * 0.1 || 1;
    // A bar with no height would not be drawn, and a flat stretch would look like a gap.
    const halfPixel = (high - low + 2 * margin) / holder.clientHeight / 2;
    reduced.forEach(({ x, y, areBars }, index) => {
      for (let i = 0; areBars && i < y.length; i += 3) {
        y[i] -= halfPixel;
        y[i + 1] += halfPixel;
      }
      const [line, dots] = this.#glyphs(shown[index]);
      line.data_source.data = { x: Float64Array.from(x), y: Float64Array.from(y) };
      line.glyph.line_alpha = areBars && shown.length > 1 ? 0.65 : 1;
      line.visible = true;
      dots.visible = pixels / (to - from) >= PIXELS_FOR_DOTS;
      if (dots.visible) dots.data_source.data = { x, y };
    });
    figure.setv({ width: holder.clientWidth, height: holder.clientHeight });
    figure.below[0].ticker.desired_num_ticks = Math.max(2, Math.round(pixels / PIXELS_FOR_A_TICK));
    figure.x_range.setv({ start: from, end: to });
    figure.y_range.setv({ start: low - margin, end: high + margin });
  }

  // They are made when a curve is first shown, so that hidden curves cost nothing.
  #glyphs(curve) {
    if (!this.#drawn.has(curve)) {
      const { figure } = this;
      const points = () => ({
        x: { field: "x" },
        y: { field: "y" },
        source: new globalThis.Bokeh.ColumnDataSource({ data: { x: [], y: [] } }),
      });
      const renderers = [
        figure.line({ ...points(), line_join: "bevel" }),
        figure.scatter({ ...points(), size: 4, line_color: null }),
      ];
      paint(renderers, colour(curve.colour));
      this.#drawn.set(curve, renderers);
    }
    return this.#drawn.get(curve);
  }
}

function paint([line, dots], value) {
  line.glyph.line_color = dots.glyph.fill_color = value;
}

// Labels that fit. If they would all read the same, the later ones are steps up from the first.
function labels(ticks) {
  const step = Math.abs(ticks[1] - ticks[0]) || 1;
  const exact = ticks.map((tick) => number(Math.abs(tick) < step / 1e6 ? 0 : tick, 6));
  const fit = (texts) => texts.every((text) => text.length <= LONGEST_LABEL);
  if (fit(exact) && new Set(exact).size === exact.length) return exact;
  const short = (value, digits) => value ? value.toExponential(digits).replace("e+", "e") : "0";
  const brief = ticks.map((tick) => short(Math.abs(tick) < step / 1e6 ? 0 : tick, 1));
  if (fit(brief) && ticks.every((tick, i) => Math.abs(brief[i] - tick) < step / 100)) return brief;
  return ticks.map((tick, i) => i ? `+${number(tick - ticks[0], 2)}` : `~${short(tick, 0)}`)
    .map((text, i) => fit([text]) ? text : i ? `+${short(i * step, 0)}`.slice(0, 7) : "");
}
