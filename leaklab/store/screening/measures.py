"""What screening needs from one batch. It depends on no other batch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from leaklab.store.format import Array, compilable

# A smaller batch takes NumPy less time than Numba takes to load.
_COMPILED_FROM = 1 << 20
# A hash is the sum of all of a trace's words, plus a weighted sum of those of this many samples.
_HASHED_SAMPLES = 32
# A shorter trace can be flat by chance.
_MIN_FLAT_WIDTH = 8
_GOLDEN_RATIO = (5**0.5 - 1) / 2
_MULTIPLIERS = (
    np.random.default_rng(0).integers(2**64, size=2 * _HASHED_SAMPLES, dtype=np.uint64) | 1
)


@dataclass
class ColumnSums:
    """Asks `measure` to sum the samples of some classes of traces too, in the same loop.

    It does so only where that is quick and exact: for many 8- or 16-bit samples.
    """

    # The indices of each class's traces in the batch. Every trace is in one.
    classes: Sequence[Array]
    # By class: the sums, and the sums of squares, at each sample of the window.
    totals: Array | None = None


@dataclass(frozen=True)
class Measures:
    """Each array has an entry for each trace, except the last two."""

    # The traces' numbers in their set, which rise.
    rows: Array
    groups: Array | None
    # Equal for equal traces.
    hashes: Array
    is_zero: Array
    is_flat: Array
    has_nan: Array
    has_infinity: Array
    # The sums of squares, and of fourth powers, of the distance from a typical trace.
    powers: Array
    # The traces that may become examples, as they were recorded and as they are analysed.
    is_example: Array
    recorded: Array
    analysed: Array
    # They were chosen for a set that ends here.
    last_row: int


def measure(
    rows: Array,
    recorded: Array,
    analysed: Array | None = None,
    groups: Array | None = None,
    window: range | None = None,
    last_row: int = 0,
    columns: ColumnSums | None = None,
) -> Measures:
    """`analysed` is `recorded` after any preprocessing, and `window` is the part that counts.

    If the traces will be read up to a known `last_row`, no example is taken only to be dropped.
    """
    recorded = compilable(recorded)
    analysed = recorded if analysed is None else compilable(analysed)
    groups = groups.reshape(-1) if groups is not None and groups.size == len(rows) else None
    window = window or range(analysed.shape[1])
    powers, hashes = _sum_rows(analysed, window, recorded, columns)

    is_zero, is_flat, has_nan, has_infinity = np.zeros((4, len(rows)), bool)
    if recorded.shape[1] >= _MIN_FLAT_WIDTH:
        maybe = (recorded[:, 0] == recorded[:, 1]).nonzero()[0]  # which share a cache line
        maybe = maybe[recorded[maybe, 0] == recorded[maybe, -1]]
        maybe = maybe[recorded[maybe, 0] == recorded[maybe, recorded.shape[1] // 2]]
        if len(maybe):
            least, most = recorded[maybe].min(axis=1), recorded[maybe].max(axis=1)
            is_flat[maybe], is_zero[maybe] = least == most, (least == 0) & (most == 0)
    if recorded.dtype.kind == "f":
        unusual = ~np.isfinite(powers[0]) | (analysed is not recorded)
        if unusual.any() and not np.isfinite(recorded).all():
            has_nan, has_infinity = np.isnan(recorded).any(axis=1), np.isinf(recorded).any(axis=1)
            powers[:, np.isinf(analysed).any(axis=1)] = np.nan  # clipped, and not an outlier
    last_row = max(last_row, int(rows[-1]))
    is_example = examples_among(rows, last_row, max(recorded.shape[1], analysed.shape[1]))
    examples = recorded[is_example]
    return Measures(
        rows,
        groups,
        hashes,
        is_zero,
        is_flat,
        has_nan,
        has_infinity,
        powers,
        is_example,
        examples,
        examples if analysed is recorded else analysed[is_example],
        last_row,
    )


def examples_among(rows: Array, last_row: int, width: int) -> Array:
    """Chooses up to about 256 of the traces so far, evenly but with no period.

    A trace that is not chosen is never chosen later, so the choice needs no set's length.
    """
    turns = rows * _GOLDEN_RATIO
    wanted = min(max(64, (1 << 19) // width), 256, max(4, (1 << 24) // width))
    return np.asarray((turns - np.floor(turns)) * (last_row + 1) < wanted)


def _sum_rows(
    samples: Array, window: range, recorded: Array, columns: ColumnSums | None
) -> tuple[Array, Array]:
    part, bits = samples[:, window.start : window.stop], _words(recorded)
    hashed = _hashed_words(bits.shape[1], -(-recorded.itemsize // bits.itemsize))
    typical = _typical(part)
    reference = typical.astype(np.result_type(samples.dtype, np.float32))
    if samples.dtype.kind == "f":
        reference[~np.isfinite(reference)] = 0
    if samples.size < _COMPILED_FROM:
        with np.errstate(over="ignore", invalid="ignore"):
            squares = np.square(part - reference)
            powers = np.array([squares.sum(axis=1), np.einsum("ij,ij->i", squares, squares)], float)
        weighted = bits[:, hashed] @ _MULTIPLIERS[: len(hashed)]
        return powers, weighted + bits.sum(axis=1, dtype=np.uint32)

    from leaklab.store.screening import kernel, vector_loop

    powers, hashes = np.empty((2, len(samples))), np.empty(len(samples), np.uint64)
    common = bits, hashed, _MULTIPLIERS, powers, hashes
    is_small = samples.dtype.kind != "f" and samples.itemsize <= 2
    if columns is None or not is_small or len(window) < vector_loop.LANES:
        kernel.sum_rows(samples, window.start, reference, *common)
        return powers, hashes
    columns.totals = np.zeros((len(columns.classes), 2, len(window)), np.int64)
    reference, work = typical.astype(np.int32), np.zeros((3, len(window)), np.int32)
    for rows, totals in zip(columns.classes, columns.totals, strict=True):
        for start in range(0, len(rows), kernel.MOST_ROWS):
            some = rows[start : start + kernel.MOST_ROWS].astype(np.uint64)
            kernel.sum_rows_and_columns(
                samples, window.start, reference, *common, some, work, totals
            )
    return powers, hashes


@lru_cache(maxsize=8)
def _hashed_words(words: int, in_a_sample: int) -> Array:
    starts = np.arange(_HASHED_SAMPLES) * (words // in_a_sample - 1) // (_HASHED_SAMPLES - 1)
    return np.asarray(in_a_sample * starts[:, None] + np.arange(in_a_sample), np.uint64).ravel()


def _words(samples: Array) -> Array:
    return samples.view(f"u{math.gcd(samples[0].nbytes, 4)}")


def _typical(samples: Array) -> Array:
    """Returns the median of the medians of three traces: robust, and far quicker than a median."""
    count = 27 if len(samples) > 500 else 9
    chosen = samples[np.arange(count) * (len(samples) - 1) // (count - 1)]
    # The first two pass over a NaN, and the others are quicker.
    least, most = (np.fmin, np.fmax) if samples.dtype.kind == "f" else (np.minimum, np.maximum)
    while len(chosen) > 1:
        a, b, c = chosen.reshape(3, -1, chosen.shape[1])
        chosen = most(least(a, b), least(most(a, b), c))
    return np.asarray(chosen[0])
