"""Pearson's correlation of many predictions with many samples, as matrix products.

r = cov(p, x) / (sd(p) * sd(x)), for a prediction p and a sample x over n traces. The samples come
as standard scores z, so r = sum(p * z) / sqrt(n * sum(p^2) - sum(p)^2), which takes one pass.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from leaklab.analysis.arrays import Array, Floats, Indices
from leaklab.analysis.preprocessing.leakage import Inputs, Leakage, reciprocal_root

# From a batch's columns to an array whose last axis is the batch's traces.
Predict = Callable[[Inputs], Array]

BYTES = np.arange(256, dtype=np.uint8)
# The correlations worked out in one pass, which bounds the memory.
_PASS_VALUES = 2**23


@dataclass(frozen=True)
class Peaks:
    """Each prediction's largest abs(correlation), and the sample of the trace that has it."""

    scores: Floats
    samples: Indices

    @staticmethod
    def stack(rows: "list[Peaks]") -> "Peaks":
        return Peaks(np.stack([row.scores for row in rows]), np.stack([r.samples for r in rows]))

    @staticmethod
    def join(parts: "list[Peaks]") -> "Peaks":
        """Returns the rows of all the parts, one part after another."""
        return Peaks(np.vstack([p.scores for p in parts]), np.vstack([p.samples for p in parts]))

    def best(self) -> bytes:
        """Returns the best guess at each byte, from scores by byte and guess."""
        return bytes(self.scores.argmax(axis=1).tolist())


def weight(values: Array) -> Array:
    """Returns the Hamming weight of each integer. NumPy 1 has no bitwise_count."""
    size = values.dtype.itemsize
    counts = values.view(f"u{size}")
    word, each_byte = counts.dtype.type, 256**size // 255
    counts = counts - (counts >> word(1) & word(0x55 * each_byte))
    counts = (counts & word(0x33 * each_byte)) + (counts >> word(2) & word(0x33 * each_byte))
    counts += counts >> word(4)
    counts &= word(0x0F * each_byte)
    if size > 1:  # add all the bytes into the top one
        counts *= word(each_byte)
        counts >>= word(8 * size - 8)
    return np.asarray(counts, np.uint8)


def correlate(leakage: Leakage, predict: Predict, span: range | None = None) -> Floats:
    """Returns each prediction's correlations, with the samples in `span` along the last axis."""
    origin = None
    products = sums = squares = np.zeros(1)
    for inputs, samples in leakage.batches(span):
        predicted = predict(inputs)
        values = predicted.reshape(-1, len(samples))
        origin = values[:, :1].astype(np.float32) if origin is None else origin
        values = np.subtract(values, origin, dtype=np.float32)
        products = products + values @ samples
        sums = sums + values.sum(axis=1)
        squares = squares + np.einsum("ij,ij->i", values, values)
    products *= _scale(sums, squares, len(leakage))[:, None]
    return products.reshape(*predicted.shape[:-1], -1)


def correlations(
    leakage: Leakage, predict: Predict, samples: range | None = None
) -> Iterator[tuple[range, Floats]]:
    """Yields them span by span, in bounded memory."""
    for span in spans(samples or range(leakage.width), predict(leakage.first_inputs(1)).size):
        yield span, correlate(leakage, predict, span)


def peaks(leakage: Leakage, predict: Predict) -> Peaks:
    return highest(leakage, correlations(leakage, predict))


def class_sums(leakage: Leakage, label: Predict) -> Iterator[tuple[range, Floats, Floats]]:
    """Yields each span, and the count and sum of the traces with each value of each label."""
    words = len(label(leakage.first_inputs(1)))
    for span in spans(range(leakage.width), 256 * words):
        counts = sums = np.zeros(1)
        for inputs, samples in leakage.batches(span):
            classes = (label(inputs).T + 256 * np.arange(words)).reshape(-1)
            starts = np.arange(len(samples) + 1) * words
            members = np.ones(len(classes), np.float32), classes, starts
            sums = sums + scipy.sparse.csc_array(members, (256 * words, len(samples))) @ samples
            counts = counts + np.bincount(classes, minlength=256 * words)
        yield span, counts.reshape(-1, 256), sums.reshape(-1, 256, len(span))


def table_correlations(
    leakage: Leakage, label: Predict, table: Array
) -> Iterator[tuple[range, Floats]]:
    """Yields the correlations span by span, for predictions that are table[guess, byte].

    Traces are first summed by the byte's value, so no cost grows with both traces and guesses.
    """
    values = table.astype(np.float64)
    centred = (values - values.mean(axis=1, keepdims=True)).astype(np.float32)
    for span, counts, sums in class_sums(leakage, label):
        scale = _scale(counts @ values.T, counts @ values.T**2, len(leakage))
        correlation = centred @ sums.astype(np.float32)
        correlation *= scale[..., None].astype(np.float32)
        yield span, correlation


def spans(samples: range, predictions: int) -> Iterator[range]:
    step = max(1, _PASS_VALUES // predictions)
    return (samples[at : at + step] for at in range(0, len(samples), step))


def _scale(sums: Floats, squares: Floats, traces: int) -> Floats:
    """Returns the factor from a prediction's products with standard scores to correlations."""
    return reciprocal_root(traces * squares - sums**2)


def highest(leakage: Leakage, parts: Iterable[tuple[range, Array]]) -> Peaks:
    scores, indices = np.full(1, -1.0), np.zeros(1, np.intp)
    for span, correlation in parts:
        np.abs(correlation, out=correlation)
        best = correlation.argmax(axis=-1)
        top = np.take_along_axis(correlation, best[..., None], axis=-1)[..., 0]
        indices = np.where(top > scores, best + span.start, indices)
        scores = np.maximum(scores, top, dtype=np.float64)
    return Peaks(scores.clip(0, 1), leakage.positions[indices])
