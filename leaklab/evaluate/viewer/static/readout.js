// What is known of the sample under the cursor: its time, its instruction and its source line.

import { duration, element, whole } from "viewer/elements.js";

// The listing has this many instructions before the cursor's, and as many after.
const NEIGHBOURS = 3;
const MOST_FUNCTIONS = 3;
const HINT = "Drag, scroll or pinch to zoom";

// Returns the instruction at a sample and its place. If that is in doubt, it names no instruction.
export function describe(program, sample) {
  const found = program?.at(sample);
  if (!found) return null;
  if (program.clock.doubt) {
    const names = program.functions(found);
    const listed = names.slice(0, MOST_FUNCTIONS).join(" or ");
    const others = names.length > MOST_FUNCTIONS ? " or another" : "";
    return { ...found, text: "", where: `about ${listed}${others}`, source: "" };
  }
  const { text, source, line, function: name } = program.place(found.first);
  return { ...found, text, source, where: line ? `${name}, ${line}` : name };
}

// Returns the same in words.
export function drawReadout(root, set, program, row, sample, isOutside) {
  const found = sample === null ? null : describe(program, sample);
  const absent = isOutside
    ? `No sample here. This set has ${whole(set.window[0])} to ${whole(set.window[1] - 1)}`
    : "Point at a sample, or tap one";
  const parts = [sample === null ? absent : `Sample ${whole(sample)}`];
  if (sample !== null && program && !program.clock.doubt) {
    parts.push(`cycle ${whole(Math.floor(program.cycleAt(sample)))}`);
  }
  if (found) parts.push(`trace ${row}`);
  if (sample !== null && set.interval) parts.push(duration(sample * set.interval));
  const texts = {
    position: parts.join(" · "),
    instruction: found?.text ?? "",
    where: found?.where ?? (sample === null ? HINT : program ? "outside the trigger" : ""),
    source: found?.source ?? "",
  };
  for (const name in texts) root.querySelector(`.${name}`).textContent = texts[name];
  root.querySelector(".code").replaceChildren(...(found ? listing(program, found) : []));
  return Object.values(texts).filter(Boolean);
}

function listing(program, { first, last }) {
  if (program.clock.doubt && last - first > 2 * NEIGHBOURS) return [];
  const middle = (first + last) >> 1;
  const rows = [];
  for (let i = middle - NEIGHBOURS; i <= middle + NEIGHBOURS; i++) {
    const kind = program.clock.doubt ? "possible" : "current";
    const row = element("div", first <= i && i <= last ? kind : "");
    const place = i >= 0 && i < program.length ? program.place(i) : {};
    row.append(
      ...["address", "text", "line"].map((name) => element("span", "", place[name] ?? "")),
    );
    rows.push(row);
  }
  return rows;
}
