// Mouse, wheel and touch on a plot or on the band.

import { clamp } from "viewer/elements.js";
import { closing } from "viewer/host.js";

// In pixels: a pointer that moves less than this has clicked.
const CLICK = 5;
const ZOOM_PER_PIXEL = 0.003, PINCH_ZOOM_PER_PIXEL = 0.012, PIXELS_PER_LINE = 30;
// Wheel events that are closer than this, in milliseconds, are one gesture.
const GESTURE = 300;

// A page that scrolls under a still pointer must go on scrolling when a plot arrives there.
let lastScroll = -Infinity, lastZoom = -Infinity;
for (const scrolled of [document, globalThis.frameElement?.ownerDocument]) {
  scrolled?.addEventListener("wheel", (event) => {
    if (!event.defaultPrevented) lastScroll = performance.now();
  }, { passive: true, signal: closing });
}

// `on` has point(position, pixel), leave(), pick(position, pixel, target) and select(from, to).
export function listen(surface, axis, on) {
  const frame = surface.querySelector(".frame");
  const pixel = () => axis.span / frame.clientWidth;
  const at = (x) => {
    const { left, width } = frame.getBoundingClientRect();
    return axis.start + clamp((x - left) / width, 0, 1) * axis.span;
  };
  const pointers = new Map();
  let drag = null, lastPointer = "mouse";

  surface.addEventListener("pointerdown", (event) => {
    if (event.button > 1) return;
    if (event.button === 1) event.preventDefault();
    surface.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event.clientX);
    lastPointer = event.pointerType;
    const moves = event.pointerType === "touch" || event.shiftKey || event.button === 1;
    drag = { x: event.clientX, target: event.target, moves, hasMoved: pointers.size > 1 };
  });

  surface.addEventListener("pointermove", (event) => {
    const x = event.clientX;
    if (!drag || !pointers.has(event.pointerId)) return on.point(at(x), pixel());
    if (!drag.hasMoved && Math.abs(x - drag.x) < CLICK) return;
    if (!drag.hasMoved) axis.remember();
    drag.hasMoved = true;
    const before = pointers.get(event.pointerId);
    pointers.set(event.pointerId, x);
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    if (other !== undefined) {
      const gap = (one) => Math.max(Math.abs(one - other), 4 * CLICK);
      axis.zoom(gap(before) / gap(x), at(other));
    } else if (drag.moves) axis.move((before - x) * pixel());
    else on.select(at(Math.min(drag.x, x)), at(Math.max(drag.x, x)));
  });

  const finish = (event) => {
    if (!pointers.delete(event.pointerId) || pointers.size) return;
    const [{ x, target, moves, hasMoved }, end] = [drag, event.clientX];
    drag = null;
    on.select(null);
    if (event.type === "pointercancel") return;
    if (!hasMoved) on.pick(at(end), pixel(), target);
    else if (!moves && Math.abs(end - x) >= CLICK) {
      axis.jump(at(Math.min(x, end)), at(Math.max(x, end)));
    }
  };
  surface.addEventListener("pointerup", finish);
  surface.addEventListener("pointercancel", finish);
  surface.addEventListener("pointerleave", on.leave);
  surface.addEventListener("dblclick", () => {
    if (lastPointer !== "touch") axis.jump(axis.least, axis.most);
  });

  surface.addEventListener("wheel", (event) => {
    const unit = event.deltaMode ? PIXELS_PER_LINE : 1;
    const [across, down] = [event.deltaX * unit, event.deltaY * unit];
    const isSideways = event.shiftKey || Math.abs(across) > Math.abs(down);
    const isNew = performance.now() - lastZoom > GESTURE;
    const isScrolling = performance.now() - lastScroll < GESTURE || (axis.showsAll && down > 0);
    if (isNew && isScrolling && !isSideways && !event.ctrlKey) return;
    event.preventDefault();
    if (isNew) axis.remember();
    lastZoom = performance.now();
    // A touchpad reports a pinch as the wheel with Ctrl.
    const rate = event.ctrlKey && Math.abs(down) < 50 ? PINCH_ZOOM_PER_PIXEL : ZOOM_PER_PIXEL;
    if (isSideways) axis.move((across || down) * pixel());
    else axis.zoom(Math.exp(down * rate), at(event.clientX));
    on.point(at(event.clientX), pixel());
  }, { passive: false });
}

// The strip with the whole trace: the view follows the pointer.
export function listenToOverview(strip, axis) {
  const follow = (event) => {
    const { left, width } = strip.querySelector(".frame").getBoundingClientRect();
    const position = axis.least + (event.clientX - left) / width * (axis.most - axis.least);
    axis.move(position - (axis.start + axis.end) / 2);
  };
  strip.addEventListener("pointerdown", (event) => {
    strip.setPointerCapture(event.pointerId);
    axis.remember();
    follow(event);
  });
  strip.addEventListener("pointermove", (event) => {
    if (strip.hasPointerCapture(event.pointerId)) follow(event);
  });
}
