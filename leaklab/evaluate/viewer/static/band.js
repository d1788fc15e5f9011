// The two lanes over the plots: functions, and instructions once there is room for them.

import { colourName, element } from "viewer/elements.js";
import { lastUpTo } from "viewer/program.js";

// In pixels. Calls narrower than the first are gathered into blocks as wide as the second.
const NARROWEST_CALL = 5, GATHERED = 150;
// The mean width of an instruction at which they appear, and the width that an upright name needs.
const NARROWEST_INSTRUCTION = 7, UPRIGHT_NAME = 10;
const CHARACTER = 6.7;

export function drawBand(lanes, program, from, to, pixels) {
  const x = (cycle) => (program.edge(cycle) - from) / (to - from) * pixels;
  const [firstCycle, lastCycle] = [from, to].map((edge) => program.cycleAt(edge + 0.5));
  const visible = (starts) => [
    Math.max(0, lastUpTo(starts, firstCycle)),
    Math.min(starts.length - 1, lastUpTo(starts, lastCycle) + 1),
  ];
  const box = (start, end, text, name) => {
    const made = element("div", "box", text);
    const [left, right] = [Math.max(0, x(start)), Math.min(pixels, x(end))];
    made.style.cssText = `left:${left}px;width:${right - left}px;--colour:var(${tint(name)})`;
    return made;
  };
  program.names ??= [...new Set(program.places.map((place) => place.function))];
  const tint = (name) => colourName(program.names.indexOf(name));

  const blocks = gather(program.stretches, ...visible(program.stretches.starts), x);
  lanes.querySelector(".functions").replaceChildren(...blocks.map(({ start, end, shares }) => {
    const names = [...shares.keys()].sort((a, b) => shares.get(b) - shares.get(a));
    const made = box(
      start,
      end,
      x(end) - x(start) > 3 * CHARACTER ? names.join(", ") : "",
      names[0],
    );
    made.classList.toggle("mixed", names.length > 1);
    made.title = names.join(", ");
    [made.dataset.from, made.dataset.to] = [program.edge(start), program.edge(end)];
    return made;
  }));

  const lane = lanes.querySelector(".instructions");
  const [first, stop] = visible(program.starts);
  lane.hidden = Boolean(program.clock.doubt);
  if (lane.hidden || first >= stop) return lane.replaceChildren();
  if (x(program.starts[stop]) - x(program.starts[first]) < (stop - first) * NARROWEST_INSTRUCTION) {
    return lane.replaceChildren(element("div", "hint", "Zoom in to see the instructions"));
  }
  const boxes = [];
  for (let i = first; i < stop; i++) {
    const [start, end, place] = [program.starts[i], program.starts[i + 1], program.place(i)];
    const width = Math.min(pixels, x(end)) - Math.max(0, x(start));
    if (width <= 0) continue;
    const [name, ...operands] = place.text.split(/\s+/);
    const made = box(start, end, "", place.function);
    made.title = place.text;
    if (width >= name.length * CHARACTER + 4) {
      made.append(element("div", "", name));
      if (width >= 6 * CHARACTER) made.append(element("div", "operands", operands.join(" ")));
    } else if (width >= UPRIGHT_NAME) made.append(element("div", "upright", name));
    boxes.push(made);
  }
  lane.replaceChildren(...boxes);
}

// Returns blocks, each with the cycles that each of its functions has in it.
function gather({ starts, names }, first, stop, x) {
  const blocks = [];
  let open = null;
  for (let i = first; i < stop; i++) {
    const [start, end] = [starts[i], starts[i + 1]];
    // A call that is too narrow for its name joins a block that has been begun.
    const isWide = x(end) - x(start) >= (open ? 4 : 1) * NARROWEST_CALL;
    if (isWide || !open) blocks.push(open = { start, shares: new Map() });
    open.end = end;
    open.shares.set(names[i], (open.shares.get(names[i]) ?? 0) + end - start);
    if (isWide || x(end) - x(open.start) >= GATHERED) open = null;
  }
  // Neighbours with the same functions become one, which leaves room for the names.
  const joined = [];
  for (const block of blocks) {
    const last = joined.at(-1);
    const isAlike = last?.shares.size === block.shares.size &&
      [...block.shares.keys()].every((name) => last.shares.has(name));
    if (isAlike) last.end = block.end;
    else joined.push(block);
  }
  return joined;
}
