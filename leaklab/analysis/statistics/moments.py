"""The moments of each column of a stream of rows, in accumulators that can be merged.

With S[p] the sum of p-th powers about the mean, the sum about mean + d is the sum over k of
C(p, k) * (-d)^k * S[p - k]. Two parts are merged by moving both to their common mean: Pébay,
"Formulas for Robust, One-Pass Parallel Computation of Covariances and Arbitrary-Order Statistical
Moments", Sandia report SAND2008-6212.
"""

from copy import copy
from typing import Any, Self

import numpy as np

from leaklab.analysis.arrays import Array, Floats


class Moments:
    """The mean is `origin + mean`, kept apart so that a large offset costs no precision.

    `sums[p]` is the sum of the p-th powers about the mean, for p up to `highest`, at most 6.
    """

    def __init__(self, width: int, highest: int) -> None:
        self.count = 0
        # Most are replaced before they are read, so these zeros take no memory and are read-only.
        self.sums: Floats = np.ndarray((highest + 1, width), float, bytes(8), strides=(0, 0))
        self.origin: Floats = self.sums[0]
        self.mean: Floats = self.sums[0]

    @staticmethod
    def of(samples: Array) -> "Moments":
        """Returns the first two moments, with no compiled code."""
        result = Moments(samples.shape[1], 2)
        result.origin = samples[0].astype(np.float64)
        values = np.subtract(samples, result.origin, dtype=np.float64)
        result.mean, result.sums = values.mean(axis=0), np.zeros(result.sums.shape)
        values -= result.mean
        result.count = result.sums[0] = len(samples)
        result.sums[2] = np.einsum("ij,ij->j", values, values)
        return result

    def add(self, samples: Array, rows: Array) -> None:
        from leaklab.analysis.statistics import kernels

        batch = Moments(samples.shape[1], len(self.sums) - 1)
        batch.origin = samples[rows[0]].astype(np.float64)
        batch.mean, rows = np.zeros(len(batch.origin)), rows.astype(np.uint64)
        kernels.mean_above(samples, rows, batch.origin, batch.mean)
        add, highest = (kernels.add_squares, 2) if len(self.sums) == 3 else (kernels.add_powers, 6)
        sums = np.zeros((highest + 1, len(batch.origin)))
        add(samples, rows, batch.origin, batch.mean, sums)
        batch.count = sums[0] = len(rows)
        batch.sums = sums[: len(self.sums)]
        self.merge(batch)

    def merge(self, other: "Moments") -> None:
        if other.count == 0:
            return
        if self.count == 0:  # no array is changed in place, so they can be shared
            self.count, self.origin = other.count, other.origin
            self.mean, self.sums = other.mean, other.sums
            return
        step = other.mean_above(self)
        share = other.count / (self.count + other.count)
        with np.errstate(invalid="ignore"):  # an infinite sample ends as a t of NaN
            self.sums = self._sums_about(share * step) + other._sums_about((share - 1) * step)
        self.sums[1] = 0
        self.mean = self.mean + share * step
        self.count += other.count

    def at(self, columns: slice) -> Self:
        part = copy(self)
        part.origin, part.mean = self.origin[columns], self.mean[columns]
        part.sums = self.sums[:, columns]
        return part

    def mean_above(self, other: "Moments") -> Floats:
        return (self.origin - other.origin) + (self.mean - other.mean)

    def central(self, power: int) -> Floats:
        return np.asarray(self.sums[power] / self.count)

    def _sums_about(self, shift: Floats) -> Floats:
        """The sums of powers about `mean + shift`, by the binomial theorem."""
        moved = self.sums.copy()
        for power in range(1, len(moved)):  # each step takes one more factor x to x - shift
            moved[power:] -= shift * moved[power - 1 : -1]
        return moved


class ExactSums:
    """Sums and sums of squares of 8- or 16-bit samples, exact for up to 2^31 rows."""

    def __init__(self, width: int) -> None:
        self.count = 0
        # The sums, and the sums of squares. As in `Moments`, these zeros take no memory.
        self._totals: Array = np.ndarray((2, width), np.int64, bytes(8), strides=(0, 0))

    @staticmethod
    def takes(dtype: np.dtype[Any]) -> bool:
        return dtype.kind in "iu" and dtype.itemsize <= 2

    def add(self, samples: Array, rows: Array) -> None:
        from leaklab.analysis.statistics import kernels

        totals = np.zeros(self._totals.shape, np.int64)
        kernels.add_exact(samples, rows, totals[0], totals[1])
        self.take(len(rows), totals)

    def take(self, count: int, totals: Array) -> None:
        """Adds so many rows' sums and sums of squares. It may keep `totals`, and change it."""
        if self.count:
            self._totals += totals
        else:
            self._totals = totals
        self.count += count

    def merge(self, other: Self) -> None:
        if other.count:
            self.take(other.count, other._totals if self.count else other._totals.copy())

    def at(self, columns: slice) -> Self:
        part = copy(self)
        part._totals = self._totals[:, columns]
        return part

    def moments(self) -> Moments:
        sums, all_squares = self._totals
        result = Moments(len(sums), 2)
        if self.count:
            # Centring on the integer part of the mean is still exact, and leaves nothing to cancel.
            result.origin = np.floor(sums / self.count)
            whole = result.origin.astype(np.int64)
            rest = sums - whole * self.count
            squares = all_squares - whole * sums - whole * rest
            result.sums = np.zeros(result.sums.shape)
            result.count = result.sums[0] = self.count
            result.mean = rest / self.count
            result.sums[2] = squares - rest * result.mean
        return result
