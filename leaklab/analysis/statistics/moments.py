"""The moments of each column of a stream of rows, in accumulators that can be merged.

With S[p] the sum of p-th powers about the mean, the sum about mean + d is the sum over k of
C(p, k) * (-d)^k * S[p - k]. Two parts are merged by moving both to their common mean: Pébay,
"Formulas for Robust, One-Pass Parallel Computation of Covariances and Arbitrary-Order Statistical
Moments", Sandia report SAND2008-6212.
"""

from math import comb
from typing import Any, Self

import numpy as np

from leaklab.analysis.arrays import Array, Floats


class Moments:
    """The mean is `origin + mean`, kept apart so that a large offset costs no precision.

    `sums[p]` is the sum of the p-th powers about the mean, for p up to `highest`.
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
        batch.mean, batch.sums = np.zeros(self.mean.shape), np.zeros(self.sums.shape)
        batch.count = batch.sums[0] = len(rows)
        batch.origin = samples[rows[0]].astype(np.float64)
        kernels.centred_sums(samples, rows, batch.origin, batch.mean, batch.sums)
        self.merge(batch)

    def merge(self, other: "Moments") -> None:
        if other.count == 0:
            return
        if self.count == 0:
            self.origin = other.origin
        step = other.mean_above(self)
        share = other.count / (self.count + other.count)
        with np.errstate(invalid="ignore"):  # an infinite sample ends as a t of NaN
            self.sums = self._sums_about(share * step) + other._sums_about((share - 1) * step)
        self.sums[1] = 0
        self.mean = self.mean + share * step
        self.count += other.count

    def keep_first(self, width: int) -> None:
        self.origin, self.mean = self.origin[:width], self.mean[:width]
        self.sums = self.sums[:, :width]

    def mean_above(self, other: "Moments") -> Floats:
        return (self.origin - other.origin) + (self.mean - other.mean)

    def central(self, power: int) -> Floats:
        return np.asarray(self.sums[power] / self.count)

    def _sums_about(self, shift: Floats) -> Floats:
        """The sums of powers about `mean + shift`, by the binomial theorem."""
        moved = self.sums.copy()
        factor = np.ones_like(shift)
        for k in range(1, len(moved)):
            factor = factor * -shift
            for power in range(k, len(moved)):
                moved[power] += comb(power, k) * factor * self.sums[power - k]
        return moved


class ExactSums:
    """Sums and sums of squares of 8- or 16-bit samples, exact for up to 2^31 rows."""

    def __init__(self, width: int) -> None:
        self.count = 0
        self._sums = np.zeros(width, np.int64)
        self._squares = np.zeros(width, np.int64)

    @staticmethod
    def takes(dtype: np.dtype[Any]) -> bool:
        return dtype.kind in "iu" and dtype.itemsize <= 2

    def add(self, samples: Array, rows: Array) -> None:
        from leaklab.analysis.statistics import kernels

        kernels.add_exact(samples, rows, self._sums, self._squares)
        self.count += len(rows)

    def merge(self, other: Self) -> None:
        self.count += other.count
        self._sums += other._sums
        self._squares += other._squares

    def keep_first(self, width: int) -> None:
        self._sums, self._squares = self._sums[:width], self._squares[:width]

    def moments(self) -> Moments:
        result = Moments(len(self._sums), 2)
        if self.count:
            # Centring on the integer part of the mean is still exact, and leaves nothing to cancel.
            result.origin = np.floor(self._sums / self.count)
            whole = result.origin.astype(np.int64)
            rest = self._sums - whole * self.count
            squares = self._squares - whole * self._sums - whole * rest
            result.sums = np.zeros(result.sums.shape)
            result.count = result.sums[0] = self.count
            result.mean = rest / self.count
            result.sums[2] = squares - rest * result.mean
        return result
