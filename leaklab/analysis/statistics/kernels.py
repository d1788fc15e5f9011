"""The inner loops of the streaming moments. Imported late, because importing Numba is slow."""

import numpy as np
from numba import njit

from leaklab.analysis.arrays import Array

# Columns handled together, so that their sums stay in the L1 cache.
_TILE = 2048
# This many 16-bit values cannot overflow a 32-bit sum.
_ROWS_PER_FLUSH = 2**15


@njit(cache=True, nogil=True)
def add_exact(samples: Array, rows: Array, sums: Array, squares: Array) -> None:
    """Adds the chosen rows of 8- or 16-bit samples, and their squares, to 64-bit totals."""
    for left in range(0, samples.shape[1], _TILE):
        right = min(left + _TILE, samples.shape[1])
        for first in range(0, len(rows), _ROWS_PER_FLUSH):
            chosen = rows[first : first + _ROWS_PER_FLUSH]
            # Doubles hold these sums exactly (under 2^47), and multiply faster than integers do.
            total, square = np.zeros(right - left), np.zeros(right - left)
            whole = len(chosen) // 4 * 4
            for i in range(0, whole, 4):
                a, b = samples[chosen[i], left:right], samples[chosen[i + 1], left:right]
                c, d = samples[chosen[i + 2], left:right], samples[chosen[i + 3], left:right]
                for k in range(right - left):
                    w, x = np.float64(a[k]), np.float64(b[k])
                    y, z = np.float64(c[k]), np.float64(d[k])
                    total[k] += (w + x) + (y + z)
                    square[k] += (w * w + x * x) + (y * y + z * z)
            for i in range(whole, len(chosen)):
                a = samples[chosen[i], left:right]
                for k in range(right - left):
                    w = np.float64(a[k])
                    total[k] += w
                    square[k] += w * w
            for k in range(right - left):
                sums[left + k] += np.int64(total[k])
                squares[left + k] += np.int64(square[k])


@njit(cache=True, nogil=True)
def _four(rows: Array, first: int) -> tuple[tuple[int, ...], tuple[float, ...]]:
    """Returns four rows from an index on, and the later three's weights: 0 past the end."""
    last = len(rows) - 1
    b, c, d = rows[min(first + 1, last)], rows[min(first + 2, last)], rows[min(first + 3, last)]
    weights = 1.0 * (first < last), 1.0 * (first + 1 < last), 1.0 * (first + 2 < last)
    return (rows[first], b, c, d), weights


@njit(cache=True, nogil=True)
def mean_above(samples: Array, rows: Array, origin: Array, mean: Array) -> None:
    """Sets `mean`, which starts as zeros, to the rows' mean minus `origin`."""
    for i in range(0, len(rows), 4):
        (a, b, c, d), (has_b, has_c, has_d) = _four(rows, i)
        for k in range(len(mean)):
            w, x = samples[a, k] - origin[k], (samples[b, k] - origin[k]) * has_b
            y, z = (samples[c, k] - origin[k]) * has_c, (samples[d, k] - origin[k]) * has_d
            mean[k] += (w + x) + (y + z)
    for k in range(len(mean)):
        mean[k] /= len(rows)


@njit(cache=True, nogil=True)
def add_squares(samples: Array, rows: Array, origin: Array, mean: Array, sums: Array) -> None:
    """Adds the rows' squares about origin + mean to sums[2]."""
    for i in range(0, len(rows), 4):
        (a, b, c, d), (has_b, has_c, has_d) = _four(rows, i)
        for k in range(len(mean)):
            base, rest = origin[k], mean[k]
            w, x = samples[a, k] - base - rest, (samples[b, k] - base - rest) * has_b
            y, z = (samples[c, k] - base - rest) * has_c, (samples[d, k] - base - rest) * has_d
            sums[2, k] += (w * w + x * x) + (y * y + z * z)


@njit(cache=True, nogil=True)
def add_powers(samples: Array, rows: Array, origin: Array, mean: Array, sums: Array) -> None:
    """Adds the rows' p-th powers about origin + mean to sums[p], for p from 2 to 6."""
    for left in range(0, len(mean), _TILE):
        for i in range(0, len(rows), 4):
            (a, b, c, d), (has_b, has_c, has_d) = _four(rows, i)
            for j in range(min(_TILE, len(mean) - left)):
                k = np.uint64(left + j)
                base, rest = origin[k], mean[k]
                w, x = samples[a, k] - base - rest, (samples[b, k] - base - rest) * has_b
                y, z = (samples[c, k] - base - rest) * has_c, (samples[d, k] - base - rest) * has_d
                w2, x2, y2, z2 = w * w, x * x, y * y, z * z
                w3, x3, y3, z3 = w2 * w, x2 * x, y2 * y, z2 * z
                sums[2, k] += (w2 + x2) + (y2 + z2)
                sums[3, k] += (w3 + x3) + (y3 + z3)
                sums[4, k] += (w2 * w2 + x2 * x2) + (y2 * y2 + z2 * z2)
                sums[5, k] += (w3 * w2 + x3 * x2) + (y3 * y2 + z3 * z2)
                sums[6, k] += (w3 * w3 + x3 * x3) + (y3 * y3 + z3 * z3)
