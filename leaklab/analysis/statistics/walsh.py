"""Pearson's correlation for predictions HW(box[x ^ k] ^ s), for all guesses at once.

x and s are known bytes of a trace, and k is the guess. With s = 0, the traces are summed by x,
into S[x]. A guess's sum of products is then the sum over x of HW(box[x ^ k]) * S[x]. That is a
convolution under XOR, so two Walsh-Hadamard transforms give it for all 256 guesses.

Otherwise HW(v ^ s) = HW(v) + the sum over bits b of s_b * (1 - 2 * v_b). Each bit adds one more
convolution, of the traces in which it is set.
"""

import math
import threading
from collections.abc import Iterator

import numpy as np

from leaklab import workers
from leaklab.analysis.arrays import Array, Floats, Singles
from leaklab.analysis.preprocessing.leakage import Inputs, Leakage, reciprocal_root
from leaklab.analysis.statistics import pearson
from leaklab.analysis.statistics.pearson import BYTES, Predict, weight

_KEYED = BYTES[:, None] ^ BYTES
_HADAMARD = 1.0 - 2 * (weight(BYTES[:, None] & BYTES) & 1)
# The products that are added up in one pass over the traces (128 MB).
_PASS_VALUES = 2**25
# Fewer values take a matrix product less time than Numba takes to load.
_COMPILED_FROM = 2**18
_CACHE_LINE = 64


def xor_correlations(
    leakage: Leakage, box: Array, known: Predict, other: Predict | None = None
) -> Iterator[tuple[range, Array]]:
    """Yields them span by span, by byte, guess and sample.

    `known` and `other` give x and s, by byte and trace.
    """
    if max(len(leakage), 256) * leakage.width >= _COMPILED_FROM:
        return _by_transforms(leakage, box, known, other)
    if other is None:
        return pearson.table_correlations(leakage, known, weight(box[_KEYED]))

    def predict(inputs: Inputs) -> Array:
        return weight(box[_KEYED].take(known(inputs), 1) ^ other(inputs)).swapaxes(0, 1)

    return pearson.correlations(leakage, predict)


def _by_transforms(
    leakage: Leakage, box: Array, known: Predict, other: Predict | None
) -> Iterator[tuple[range, Singles]]:
    count = len(known(leakage.first_inputs(1)))
    spectra, step = _spectra(box, other is not None), max(1, _PASS_VALUES // (256 * count))
    for start in range(0, leakage.width, step):
        span = range(leakage.width)[start : start + step]
        counts = np.zeros((count, 256, 256 if other else 1))
        totals: dict[range, Singles] = {}
        for inputs, values in leakage.blocks(span):
            x = np.array(known(inputs), np.uint8, order="C")
            s = np.array(other(inputs), np.uint8, order="C") if other else np.zeros_like(x)
            for total, pairs in zip(counts, x.astype(np.intp) * counts.shape[2] + s, strict=True):
                total += np.bincount(pairs, minlength=total.size).reshape(total.shape)
            scale = _scale(box, counts) if counts[0].sum() == len(leakage) else None
            for part, products in _products(leakage, span, values, x, s, spectra):
                if part in totals:
                    products += totals.pop(part)
                if scale is None:
                    totals[part] = products
                else:
                    yield part, np.multiply(products, scale, out=products)


def _spectra(box: Array, has_other: bool) -> Singles:
    """Returns each term's transform, divided by 256 so that the second transform undoes the first.

    The standard scores add up to 0, so the mean weight is left out. It would add only rounding.
    """
    weights = weight(box)
    signs = [1.0 - 2 * (box >> bit & 1) for bit in range(8 * has_other)]
    return np.asarray(np.array([weights - weights.mean(), *signs]) @ _HADAMARD / 256, np.float32)


def _scale(box: Array, counts: Floats) -> Singles:
    """Returns the factors from products to correlations. `counts` is by byte, x and s."""
    predicted = weight(box[:, None] ^ BYTES[: counts.shape[2]]).astype(np.float64)
    if counts.shape[2] == 1:
        sums, squares = (counts[..., 0] @ predicted[_KEYED, 0] ** power for power in (1, 2))
    else:
        by_x = ((counts @ predicted.T**power)[:, BYTES, _KEYED] for power in (1, 2))
        sums, squares = (each.sum(axis=2) for each in by_x)
    return reciprocal_root(counts[0].sum() * squares - sums**2).astype(np.float32)[..., None]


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
            rooms.tile, rooms.sums = _aligned(rows + 1, kernels.TILE), _aligned(256, kernels.TILE)
        part, result = span[first : first + kernels.TILE], _aligned(len(x), 256, kernels.TILE)
        chosen = slice(part.start, part.stop)
        kernels.standardise(values, first, leakage.mean[chosen], leakage.scale[chosen], rooms.tile)
        kernels.products(rooms.tile, groups, used, spectra, rooms.sums, result)
        return part, result[..., : len(part)]

    return workers.each(of_a_tile, range(0, len(span), kernels.TILE), workers.analysis_jobs())


def _aligned(*shape: int) -> Singles:
    """Returns zeros that start on a cache line, so that no vector lies across two."""
    room = np.zeros(4 * math.prod(shape) + _CACHE_LINE, np.uint8)
    start = -room.ctypes.data % _CACHE_LINE
    return room[start : start - _CACHE_LINE].view(np.float32).reshape(shape)
