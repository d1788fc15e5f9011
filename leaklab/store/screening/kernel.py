"""The loops of screening that see every trace. Imported late, since Numba is slow to."""

import numpy as np
from numba import njit

from leaklab.store.format import Array
from leaklab.store.screening.vector_loop import add_rows

# Sums may be reordered into vector lanes, but NaN and infinity keep their meaning.
_REORDERED = {"reassoc", "contract"}
# The most rows that `sum_rows_and_columns` may be given at once.
MOST_ROWS = 4096
# Rows that share one pass over the sums of the columns.
_TOGETHER = 8


@njit(cache=True, nogil=True)
def _hash(bits: Array, row: int, hashed: Array, multipliers: Array) -> np.uint64:
    checksum = np.uint32(0)
    for k in range(bits.shape[1]):
        checksum = np.uint32(checksum + np.uint32(bits[row, k]))
    total = np.uint64(checksum)
    for k in range(len(hashed)):
        total += np.uint64(bits[row, hashed[k]]) * multipliers[k]
    return total


@njit(cache=True, nogil=True, fastmath=_REORDERED)
def sum_rows(
    samples: Array,
    first: int,
    reference: Array,
    bits: Array,
    hashed: Array,
    multipliers: Array,
    powers: Array,
    hashes: Array,
) -> None:
    """Sets each row's sums of squares and of fourth powers about `reference`, which starts at
    the sample `first`, and the hash of its `bits`. One loop does both, while the row is cached."""
    for row in range(len(samples)):
        squares = fourths = reference.dtype.type(0)
        for k in range(len(reference)):
            difference = reference.dtype.type(samples[row, np.uint64(first + k)]) - reference[k]
            square = difference * difference
            squares += square
            fourths += square * square
        powers[0, row], powers[1, row] = squares, fourths
        hashes[row] = _hash(bits, row, hashed, multipliers)


@njit(cache=True, nogil=True, fastmath=_REORDERED)
def sum_rows_and_columns(
    samples: Array,
    first: int,
    reference: Array,
    bits: Array,
    hashed: Array,
    multipliers: Array,
    powers: Array,
    hashes: Array,
    rows: Array,
    work: Array,
    totals: Array,
) -> None:
    """As `sum_rows`, for some rows of 16 or more 8- or 16-bit samples. It also adds each column's
    exact sum and sum of squares to `totals`. `work` is three rows of int32 zeros, and is left so.

    Everything stays in 32-bit lanes. A sum of squares is under 2^44, so it is kept twice: modulo
    2^32, and in single precision, whose error is under 2^31. Together they give it exactly.
    """
    sums, wrapped, rounded = work[0], work[1], work[2].view(np.float32)
    whole = len(rows) // _TOGETHER * _TOGETHER
    for i in range(0, whole, _TOGETHER):
        add_rows(samples, first, rows[i:], _TOGETHER, reference, work, powers)
        for row in rows[i : i + _TOGETHER]:
            hashes[row] = _hash(bits, row, hashed, multipliers)
    for i in range(whole, len(rows)):
        add_rows(samples, first, rows[i:], 1, reference, work, powers)
        hashes[rows[i]] = _hash(bits, rows[i], hashed, multipliers)
    for k in range(len(reference)):
        near, usual = np.int64(rounded[k]), np.int64(reference[k])
        squares = near + np.int32(wrapped[k] - near)
        totals[0, k] += sums[k] + len(rows) * usual
        totals[1, k] += squares + (2 * sums[k] + len(rows) * usual) * usual
        sums[k], wrapped[k], rounded[k] = 0, 0, 0
