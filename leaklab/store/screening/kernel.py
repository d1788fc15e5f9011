"""The loops of screening that see every trace. Imported late, since Numba is slow to."""

import numpy as np
from numba import njit

from leaklab.store.format import Array

# Sums may be reordered into vector lanes, but NaN and infinity keep their meaning.
_REORDERED = {"reassoc", "contract"}
# The most rows that `sum_rows_and_columns` may be given at once.
MOST_ROWS = 4096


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
    """As `sum_rows`, for some rows of 8- or 16-bit samples. It also adds each column's exact sum
    and sum of squares to `totals`. `work` is three rows of int32 zeros, and is left so.

    Everything stays in 32-bit lanes. A sum of squares is under 2^44, so it is kept twice: modulo
    2^32, and in single precision, whose error is under 2^31. Together they give it exactly.
    """
    sums, wrapped, rounded = work[0], work[1], work[2].view(np.float32)
    whole = len(rows) // 4 * 4
    for i in range(0, whole, 4):
        a, b, c, d = rows[i], rows[i + 1], rows[i + 2], rows[i + 3]
        a2 = b2 = c2 = d2 = a4 = b4 = c4 = d4 = np.float32(0)
        for k in range(len(reference)):
            at, usual = np.uint64(first + k), reference[k]
            p, q = np.int32(samples[a, at] - usual), np.int32(samples[b, at] - usual)
            r, s = np.int32(samples[c, at] - usual), np.int32(samples[d, at] - usual)
            w, x, y, z = np.float32(p), np.float32(q), np.float32(r), np.float32(s)
            w, x, y, z = w * w, x * x, y * y, z * z
            sums[k] += p + q + r + s
            wrapped[k] += p * p + q * q + r * r + s * s
            rounded[k] += w + x + y + z
            a2, b2, c2, d2 = a2 + w, b2 + x, c2 + y, d2 + z
            a4, b4, c4, d4 = a4 + w * w, b4 + x * x, c4 + y * y, d4 + z * z
        powers[0, a], powers[0, b], powers[0, c], powers[0, d] = a2, b2, c2, d2
        powers[1, a], powers[1, b], powers[1, c], powers[1, d] = a4, b4, c4, d4
        for j in range(i, i + 4):
            hashes[rows[j]] = _hash(bits, rows[j], hashed, multipliers)
    for i in range(whole, len(rows)):
        a, a2, a4 = rows[i], np.float32(0), np.float32(0)
        for k in range(len(reference)):
            p = np.int32(samples[a, np.uint64(first + k)] - reference[k])
            w = np.float32(p) * np.float32(p)
            sums[k] += p
            wrapped[k] += p * p
            rounded[k] += w
            a2, a4 = a2 + w, a4 + w * w
        powers[0, a], powers[1, a], hashes[a] = a2, a4, _hash(bits, a, hashed, multipliers)
    for k in range(len(reference)):
        near, usual = np.int64(rounded[k]), np.int64(reference[k])
        squares = near + np.int32(wrapped[k] - near)
        totals[0, k] += sums[k] + len(rows) * usual
        totals[1, k] += squares + (2 * sums[k] + len(rows) * usual) * usual
        sums[k], wrapped[k], rounded[k] = 0, 0, 0
