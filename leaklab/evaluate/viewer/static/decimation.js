// Reduces a curve to what a plot's pixels can show, without losing a peak.

// With more samples than this in a pixel, a curve is drawn as one bar in each pixel.
const DENSE = 2;

// Returns the points of a line, which a NaN breaks. If `areBars`, they come in threes: a pixel's
// least value, its greatest, and a break.
export function decimate({ values, start, scale, offset }, from, to, pixels) {
  const first = Math.max(0, Math.floor(from) - start);
  const stop = Math.min(values.length, Math.ceil(to) + 1 - start);
  const [x, y, size] = [[], [], (to - from) / pixels];
  if (size <= DENSE) {
    for (let i = first; i < stop; i++) {
      x.push(start + i);
      y.push(values[i] * scale + offset);
    }
    return { x, y, areBars: false };
  }
  for (let pixel = 0, i = first; i < stop; pixel++) {
    const end = Math.min(stop, Math.ceil(from + (pixel + 1) * size) - start);
    if (end <= i) continue;
    let low = Infinity, high = -Infinity;
    // Starting one sample early joins the bar to its neighbour. A NaN fails both comparisons.
    for (i = Math.max(first, i - 1); i < end; i++) {
      const value = values[i];
      if (value < low) low = value;
      if (value > high) high = value;
    }
    if (low > high) continue;
    const ends = [low * scale + offset, high * scale + offset];
    // The first pixel is the plot's outline, which would hide a peak there.
    const at = from + Math.min(Math.max(pixel, 1), pixels - 1) * size;
    x.push(at, at, NaN);
    y.push(Math.min(...ends), Math.max(...ends), NaN);
  }
  return { x, y, areBars: true };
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
