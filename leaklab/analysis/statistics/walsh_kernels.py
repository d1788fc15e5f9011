"""The inner loops of `walsh.py`. Imported late, because importing Numba is slow.

Each works on `TILE` samples at once, which the compiler puts in vector lanes. The indices are
unsigned, since a check for negative ones would prevent that.
"""

import numpy as np
from numba import njit

from leaklab.analysis.arrays import Array

TILE = 64
# The traces that one step adds to a class's sum.
GROUP = 8


@njit(cache=True, nogil=True)
def standardise(values: Array, first: int, mean: Array, scale: Array, tile: Array) -> None:
    """Sets the tile to the standard scores of the samples from `first` on."""
    for row in range(len(values)):
        for k in range(len(mean)):
            tile[row, k] = (values[row, np.uint64(first + k)] - mean[k]) * scale[k]


@njit(cache=True, nogil=True)
def group_rows(known: Array, other: Array, groups: Array, used: Array, places: Array) -> None:
    """Lists the traces of each byte and term in groups that have the same known byte.

    Term 0 has every trace, and term b + 1 those with bit b of `other` set. A group's last entry is
    the known byte. Entries that no trace fills are left as they are.
    """
    for byte in range(groups.shape[0]):
        for term in range(groups.shape[1]):
            for value in range(256):
                places[value] = 0
            count = 0
            for row in range(known.shape[1]):
                if term and not other[byte, row] >> term - 1 & 1:
                    continue
                value = known[byte, row]
                if places[value] % GROUP == 0:
                    places[value] = count * GROUP
                    groups[byte, term, count, GROUP] = value
                    count += 1
                groups[byte, term, places[value] // GROUP, places[value] % GROUP] = row
                places[value] += 1
            used[byte, term] = count


@njit(cache=True, nogil=True)
def add_weights(table: Array, known: Array, other: Array, moments: Array) -> None:
    """Adds each HW(table[known, guess] ^ other), and its square, to `moments` by byte and guess."""
    for byte in range(known.shape[0]):
        for row in range(known.shape[1]):
            x, s = known[byte, row], other[byte, row]
            for guess in range(256):
                bits = np.uint8(table[x, guess] ^ s)
                bits = np.uint8(bits - (bits >> 1 & 0x55))
                bits = np.uint8((bits & 0x33) + (bits >> 2 & 0x33))
                bits = np.uint8(bits + (bits >> 4) & 0x0F)
                moments[0, byte, guess] += bits
                moments[1, byte, guess] += bits * bits


@njit(cache=True, nogil=True)
def _transform(v: Array) -> None:
    """The Walsh-Hadamard transform of 256 rows, in place, two of its eight stages at a time."""
    for stage in range(0, 8, 2):
        step = 1 << stage
        for i in range(64):
            first = (i >> stage << stage + 2) + (i & step - 1)
            a, b = np.uint64(first), np.uint64(first + step)
            c, d = np.uint64(first + 2 * step), np.uint64(first + 3 * step)
            for k in range(TILE):
                p, q = v[a, k] + v[b, k], v[a, k] - v[b, k]
                r, s = v[c, k] + v[d, k], v[c, k] - v[d, k]
                v[a, k], v[b, k], v[c, k], v[d, k] = p + r, q + s, p - r, q - s


@njit(cache=True, nogil=True)
def products(
    tile: Array, groups: Array, used: Array, spectra: Array, sums: Array, result: Array
) -> None:
    """Sets `result` to the sums of prediction * score, by byte, guess and sample.

    `sums` is room to work in. It must be zero, and is left so.
    """
    for byte in range(len(groups)):
        total = result[byte]
        for term in range(len(spectra)):
            rows = groups[byte, term]
            for i in range(used[byte, term]):
                a, b, c, d = rows[i, 0], rows[i, 1], rows[i, 2], rows[i, 3]
                e, f, g, h, value = rows[i, 4], rows[i, 5], rows[i, 6], rows[i, 7], rows[i, 8]
                for k in range(TILE):
                    half = (tile[a, k] + tile[b, k]) + (tile[c, k] + tile[d, k])
                    sums[value, k] += half + ((tile[e, k] + tile[f, k]) + (tile[g, k] + tile[h, k]))
            _transform(sums)
            for i in range(256):
                factor = spectra[term, i]
                for k in range(TILE):
                    total[i, k] = factor * sums[i, k] + (total[i, k] if term else np.float32(0))
                    sums[i, k] = 0
        _transform(total)


@njit(cache=True, nogil=True)
def keep_peaks(bits: Array, first: int, best: Array, indices: Array) -> None:
    """Raises `best` to the largest abs(value) on the last axis, and sets its index from `first` on.

    Both are floats seen as int32, whose order is the same once the sign is cleared.
    """
    for byte in range(bits.shape[0]):
        for guess in range(bits.shape[1]):
            top = np.int32(0)
            for k in range(bits.shape[2]):
                top = max(top, np.int32(bits[byte, guess, k] & 0x7FFFFFFF))
            if top > best[byte, guess]:
                k = 0
                while bits[byte, guess, k] & 0x7FFFFFFF != top:
                    k += 1
                best[byte, guess], indices[byte, guess] = top, first + k
