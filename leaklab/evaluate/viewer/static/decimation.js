// Reduces a curve to what a plot's pixels can show, without losing a peak.

// With more samples than this in a pixel, a line is drawn as one bar in each pixel.
const DENSE = 2;

// Returns the points of a line, or bars from each pixel's least value to its greatest.
export function decimate({ values, start, scale, offset }, from, to, pixels) {
  const first = Math.max(0, Math.floor(from) - start);
  const stop = Math.min(values.length, Math.ceil(to) + 1 - start);
  const line = { x: [], y: [] };
  const bars = { x: [], low: [], high: [] };
  const size = (to - from) / pixels;
  if (size <= DENSE) {
    for (let i = first; i < stop; i++) {
      line.x.push(start + i);
      line.y.push(values[i] * scale + offset);
    }
    return { line, bars };
  }
  // Edges at multiples of the size keep the picture still as it moves.
  for (let bar = Math.floor(first / size), i = first; i < stop; bar++) {
    const end = Math.min(stop, Math.ceil((bar + 1) * size));
    let low = Infinity, high = -Infinity;
    // Starting one sample early joins the bar to its neighbour. A NaN fails both comparisons.
    for (i = Math.max(first, i - 1); i < end; i++) {
      const value = values[i];
      if (value < low) low = value;
      if (value > high) high = value;
    }
    if (low > high) continue;
    bars.x.push(start + Math.min((bar + 0.5) * size, stop - 1));
    bars.low.push(low * scale + offset);
    bars.high.push(high * scale + offset);
  }
  return { line, bars };
}

// Returns the sample from `from` to `to` that lies farthest from the mean of those samples.
export function peak({ values, start }, from, to) {
  const part = values.subarray(Math.max(0, from - start), Math.max(0, to + 1 - start));
  let sum = 0, count = 0, best = null, farthest = 0;
  for (const value of part) if (value === value) [sum, count] = [sum + value, count + 1];
  part.forEach((value, i) => {
    const distance = Math.abs(value - sum / count);
    if (distance > farthest) [best, farthest] = [Math.max(from, start) + i, distance];
  });
  return best;
}
