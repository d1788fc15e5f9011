"""Welch's t-test of orders 1 to 3, in one pass."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from leaklab.analysis.arrays import Array, Floats, Indices
from leaklab.analysis.statistics.moments import ExactSums, Moments
from leaklab.errors import LeaklabError, check_range
from leaklab.store.format import compilable

MAX_ORDER = 3
# What two unequal constants give, where t itself would be infinite.
T_CAP = 1e6


class WelchTest:
    """Compares two groups of traces at each sample, in memory that does not grow with their number.

    t = (m0 - m1) / sqrt(s0^2 / n0 + s1^2 / n1), where m and s^2 are each group's mean and variance
    of a value y. With x a sample, and Mp its p-th central moment in the group:

        order  y                     m              s^2 * (n - 1) / n
        1      x                     mean(x)        M2
        2      (x - mean)^2          M2             M4 - M2^2
        3      ((x - mean) / sd)^3   M3 / M2^1.5    (M6 - M3^2) / M2^3

    See Schneider and Moradi, "Leakage Assessment Methodology", CHES 2015. A t is no verdict: the
    threshold depends on the number of samples, and orders 2 and 3 need similar groups. Use `tvla`.

    >>> test = WelchTest(width=1)
    >>> test.update([[1], [3], [6], [8]], groups=[0, 0, 1, 1])
    >>> test.t().round(2).tolist()
    [-3.54]
    """

    def __init__(self, width: int, order: int = 1) -> None:
        check_range("The order", order, 1, MAX_ORDER)
        self._width, self._order = width, order
        self._exact = [ExactSums(width), ExactSums(width)]
        self._centred = [Moments(width, 2 * order), Moments(width, 2 * order)]
        # At order 1, both kinds of sum together, as they were when last asked for.
        self._joined = [Moments(width, 2)] * 2

    @property
    def counts(self) -> tuple[int, int]:
        """The traces seen in group 0 and in group 1."""
        exact, centred = self._exact, self._centred
        return exact[0].count + centred[0].count, exact[1].count + centred[1].count

    def update(self, samples: ArrayLike, groups: ArrayLike) -> None:
        """Adds a row of `samples` for each entry of `groups`, which is 0 or 1."""
        table, labels = np.asarray(samples), np.asarray(groups).reshape(-1)
        if table.shape != (len(labels), self._width) or table.dtype.kind not in "biuf":
            raise LeaklabError(
                f"The samples must be numbers, one row of {self._width} for each of the "
                f"{len(labels)} groups given, not {table.dtype} of shape {table.shape}."
            )
        table = compilable(table)
        for group, rows in enumerate(rows_by_group(labels)):
            self._add(group, table, rows)

    def merge(self, other: Self) -> None:
        """Adds everything that another test of the same width and order has seen."""
        if (other._width, other._order) != (self._width, self._order):
            raise LeaklabError("Only tests of the same width and order can be merged.")
        for group in (0, 1):
            self._exact[group].merge(other._exact[group])
            self._centred[group].merge(other._centred[group])

    def t(self, order: int = 1) -> Floats:
        """Returns t at each sample, group 0 minus group 1. Constants give 0 if equal, else 1e6."""
        check_range("The order", order, 1, self._order)
        if min(self.counts) < 2:
            raise LeaklabError(f"A t-test needs two traces in each group, not {self.counts}.")
        first, second = self._moments(0), self._moments(1)
        (mean0, variance0), (mean1, variance1) = _statistic(first, order), _statistic(second, order)
        if order == 1:
            difference = first.mean_above(second)
        else:
            difference = np.where(np.isclose(mean0, mean1, 1e-13, 0), 0.0, mean0 - mean1)
        return welch_t(difference, variance0 / (first.count - 1) + variance1 / (second.count - 1))

    def _add(self, group: int, samples: Array, rows: Indices) -> None:
        if len(rows):
            is_exact = self._order == 1 and ExactSums.takes(samples.dtype)
            (self._exact[group] if is_exact else self._centred[group]).add(samples, rows)

    def _dispersion(self, order: int) -> float:
        """Returns t's largest standard deviation at any sample when nothing leaks, or at least 1.

        Cubed standard scores are taken about an estimated mean and variance, which Welch's test
        ignores. For a sample with two modes, as under a branch, that doubles t: without this
        factor, 10% of simulated runs with no leak were called leaks.
        """
        if order < 3:
            return 1.0
        groups = [self._moments(group) for group in (0, 1)]
        assumed = sum(_statistic(moments, 3)[1] / moments.count for moments in groups)
        actual = sum(_skew_variance(moments) / moments.count for moments in groups)
        ratio = np.divide(actual, assumed, out=np.ones(self._width), where=np.asarray(assumed) > 0)
        return float(np.sqrt(max(1.0, ratio.max())))

    def _at(self, columns: slice) -> "WelchTest":
        """Returns a view of some of the samples, to which no trace may be added."""
        part = WelchTest(len(range(self._width)[columns]), self._order)
        part._exact = [sums.at(columns) for sums in self._exact]
        part._centred = [moments.at(columns) for moments in self._centred]
        return part

    def _free_exact_sums(self) -> None:
        """Keeps only their moments, for a test that has seen all its traces."""
        self._centred = [self._moments(group) for group in (0, 1)]
        self._exact = [ExactSums(self._width), ExactSums(self._width)]

    def _is_flat(self) -> bool:
        """Whether every sample of every trace had the same value."""
        varies = any(self._moments(group).sums[2].any() for group in (0, 1))
        return not varies and len(np.unique(self._means())) == 1

    def _means(self) -> list[Floats]:
        return [moments.origin + moments.mean for moments in map(self._moments, (0, 1))]

    def _moments(self, group: int) -> Moments:
        if self._order > 1:
            return self._centred[group]
        if self._joined[group].count != self.counts[group]:
            self._joined[group] = self._exact[group].moments()
            self._joined[group].merge(self._centred[group])
        return self._joined[group]


def rows_by_group(labels: Array) -> list[Indices]:
    rows = [(labels == group).nonzero()[0] for group in (0, 1)]
    if len(rows[0]) + len(rows[1]) != len(labels):
        stray = labels[(labels != 0) & (labels != 1)][0]
        raise LeaklabError(f"Each group must be 0 or 1, but one is {stray}.")
    return rows


def welch_t(difference: Floats, its_variance: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.clip(difference / np.sqrt(its_variance), -T_CAP, T_CAP)
    return np.where(difference == 0, 0.0, t)


def _statistic(moments: Moments, order: int) -> tuple[Floats, Floats]:
    """Returns the mean and the population variance of what an order compares."""
    if order == 1:
        return moments.mean, np.maximum(moments.central(2), 0)
    mean = moments.central(order)
    variance = np.maximum(moments.central(2 * order) - mean**2, 0)
    if order == 2:
        return mean, variance
    spread = moments.central(2)
    cube = np.where(spread > 0, spread, np.inf) ** 1.5  # a constant has no skew
    skew = mean / cube
    return np.where(np.abs(skew) < 1e-13, 0.0, skew), variance / cube**2


def _skew_variance(moments: Moments) -> Floats:
    """Returns n times the variance of the sample skewness, by the delta method."""
    spread = np.where(moments.central(2) > 0, moments.central(2), np.inf)
    m3, m4, m5, m6 = (moments.central(power) / spread ** (power / 2) for power in (3, 4, 5, 6))
    variance = m6 - 6 * m4 + 9 - 3 * m3 * m5 + m3**2 * (9 * m4 + 35) / 4
    return np.where(np.isfinite(spread), variance, 0.0)
