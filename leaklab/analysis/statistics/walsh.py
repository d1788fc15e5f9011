"""Pearson's correlation for predictions HW(box[x ^ k] ^ s), for all guesses at once.

x and s are known bytes of a trace, and k is the guess. With s = 0, the traces are summed by x,
into S[x]. A guess's sum of products is then the sum over x of HW(box[x ^ k]) * S[x]. That is a
convolution under XOR, so two Walsh-Hadamard transforms give it for all 256 guesses.

Otherwise HW(v ^ s) = HW(v) + the sum over bits b of s_b * (1 - 2 * v_b). Each bit adds one more
convolution, of the traces in which it is set.
"""

import threading
from collections.abc import Iterable, Iterator

import numpy as np

from leaklab import workers
from leaklab.analysis.arrays import Array, Singles
from leaklab.analysis.preprocessing.leakage import Inputs, Leakage, reciprocal_root
from leaklab.analysis.statistics import pearson
from leaklab.analysis.statistics.pearson import BYTES, Peaks, Predict, weight
from leaklab.store.format import aligned

_KEYED = BYTES[:, None] ^ BYTES
_HADAMARD = 1.0 - 2 * (weight(BYTES[:, None] & BYTES) & 1)
# The products that are added up in one pass over the traces (128 MB).
_PASS_VALUES = 2**25
# Fewer values take a matrix product less time than Numba takes to load.
_COMPILED_FROM = 2**18


def xor_correlations(
    leakage: Leakage, box: Array, known: Predict, other: Predict | None = None
) -> Iterator[tuple[range, Array]]:
    """Yields them span by span, by byte, guess and sample.

    `known` and `other` give x and s, by byte and trace.
    """
    if _is_large(leakage):
        return _by_transforms(leakage, box, known, other)
    if other is None:
        return pearson.table_correlations(leakage, known, weight(box[_KEYED]))

    def predict(inputs: Inputs) -> Array:
        return weight(box[_KEYED].take(known(inputs), 1) ^ other(inputs)).swapaxes(0, 1)

    return pearson.correlations(leakage, predict)


def highest(leakage: Leakage, parts: Iterable[tuple[range, Array]]) -> Peaks:
    """As `pearson.highest`, for what `xor_correlations` yields."""
    if not _is_large(leakage):
        return pearson.highest(leakage, parts)
    from leaklab.analysis.statistics import walsh_kernels as kernels

    for span, correlation in parts:
        if span.start == 0:
            best, indices = np.zeros((2, *correlation.shape[:2]), np.int32)
        bits = np.ascontiguousarray(correlation).view(np.int32)
        kernels.keep_peaks(bits, span.start, best, indices)
    return Peaks(best.view(np.float32).astype(np.float64).clip(0, 1), leakage.positions[indices])


def _is_large(leakage: Leakage) -> bool:
    return max(len(leakage), 256) * leakage.width >= _COMPILED_FROM


def _by_transforms(
    leakage: Leakage, box: Array, known: Predict, other: Predict | None
) -> Iterator[tuple[range, Singles]]:
    count = len(known(leakage.first_inputs(1)))
    spectra, step = _spectra(box, other is not None), max(1, _PASS_VALUES // (256 * count))
    for start in range(0, leakage.width, step):
        span = range(leakage.width)[start : start + step]
        done, moments = 0, np.zeros((2, count, 256))
        totals: dict[range, Singles] = {}
        for inputs, values in leakage.blocks(span):
            x = np.array(known(inputs), np.uint8, order="C")
            s = np.array(other(inputs), np.uint8, order="C") if other else np.zeros_like(x)
            done += len(values)
            moments += _moments(box, x, s if other else None)
            scale = reciprocal_root(done * moments[1] - moments[0] ** 2).astype(np.float32)
            for part, products in _products(leakage, span, values, x, s, spectra):
                if part in totals:
                    products += totals.pop(part)
                if done < len(leakage):
                    totals[part] = products
                else:
                    yield part, np.multiply(products, scale[..., None], out=products)


def _spectra(box: Array, has_other: bool) -> Singles:
    """Returns each term's transform, divided by 256 so that the second transform undoes the first.

    The standard scores add up to 0, so the mean weight is left out. It would add only rounding.
    """
    weights = weight(box)
    signs = [1.0 - 2 * (box >> bit & 1) for bit in range(8 * has_other)]
    return np.asarray(np.array([weights - weights.mean(), *signs]) @ _HADAMARD / 256, np.float32)


def _moments(box: Array, x: Array, s: Array | None) -> Array:
    """Returns the predictions' sums, and their sums of squares, by byte and guess."""
    from leaklab.analysis.statistics import walsh_kernels as kernels

    if s is None:
        counts = np.array([np.bincount(row, minlength=256) for row in x], np.float64)
        predicted = weight(box).astype(np.float64)[_KEYED]
        return np.array([counts @ predicted, counts @ predicted**2])
    kernels.add_weights(box[_KEYED], x, s, moments := np.zeros((2, len(x), 256), np.int32))
    return moments


def _products(
    leakage: Leakage, span: range, values: Array, x: Array, s: Array, spectra: Singles
) -> Iterator[tuple[range, Singles]]:
    """Yields a block's sums of prediction * standard score, a few samples at a time."""
    from leaklab.analysis.statistics import walsh_kernels as kernels

    rows, shape = len(values), (len(x), len(spectra))
    # The tile has one more row, of zeros, which fills up the groups.
    most = rows // kernels.GROUP + 256
    groups = np.full((*shape, most, kernels.GROUP + 1), rows, np.uint16)
    kernels.group_rows(x, s, groups, used := np.empty(shape, np.intp), np.empty(256, np.intp))
    rooms = threading.local()

    def of_a_tile(first: int) -> tuple[range, Singles]:
        if not hasattr(rooms, "tile"):
            rooms.tile = aligned((rows + 1, kernels.TILE), np.float32)
            rooms.sums = aligned((256, kernels.TILE), np.float32)
            rooms.tile[:] = rooms.sums[:] = 0
        part = span[first : first + kernels.TILE]
        result = aligned((len(x), 256, kernels.TILE), np.float32)
        chosen = slice(part.start, part.stop)
        kernels.standardise(values, first, leakage.mean[chosen], leakage.scale[chosen], rooms.tile)
        kernels.products(rooms.tile, groups, used, spectra, rooms.sums, result)
        return part, result[..., : len(part)]

    return workers.each(of_a_tile, range(0, len(span), kernels.TILE), workers.analysis_jobs())
