"""A test that searches one set of runs for a difference, and confirms it on fresh runs.

Each comparison c has two equal groups, with different secrets. For each value y that is tested,

    z = (sum of y in one group - sum of y in the other) / sqrt(sum of (y - mean)^2 over both)

This is Student's t for a small difference. It stays finite where a group has no variance, as is
usual without noise, and its tails are no heavier than a normal distribution's. The search gives
z1 and the fresh runs z2. Where sum(z1^2) is high, the value is a candidate, and

    T = sum over c of (z1 * z2) / sqrt(sum over c of z1^2)

The z1 only weigh the comparisons, so T is standard normal if nothing leaks. It is large if one
secret shows strongly, and also if many show weakly with different signs.

A weak leak may miss either step by chance. So the values with the most evidence in both halves are
followed up: rounds of fresh runs each give a T, with weights from those halves. The sum of r of
them, divided by sqrt(r), is again standard normal if nothing leaks. A value is dropped once its sum
falls behind what a leak would give, which can only make a false alarm less likely.
"""

import math
from collections.abc import Callable, Iterable
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leaklab.evaluate.gate.runs.varying import Runs
from leaklab.simulator.counting import compare_rows

# How often code that does not leak may get a finding, over all the candidates together.
FALSE_ALARM_RATE = 1e-6
# How many standard deviations a candidate's sum(z1^2) is above its mean. One in 25 is, by chance.
_CANDIDATE_MARGIN = 2
# The same for a value that is followed up, from both halves, and the most that are on one path.
_SUSPECT_MARGIN = 1
_MAX_SUSPECTS = 16
# A comparison with a smaller z says too little about a value to be run again for it.
_USEFUL_Z = 1
# What a suspect's T must add in each round, and how far it may fall behind that.
_PACE, _SLACK = 2, 1
# By then, a suspect that has kept the pace is over the threshold.
_MAX_ROUNDS = 16
# Of those that are held as floats at once.
_COLUMNS = 2**16

Scores = NDArray[np.float32]


def varying(runs: Runs) -> NDArray[np.bool_]:
    """Returns which columns are not the same in every row."""
    return np.asarray(runs.min(axis=0) != runs.max(axis=0))


def widened(table: NDArray[Any], width: int) -> NDArray[Any]:
    """Adds zeros for the columns that have been found to vary since the table was made."""
    missing = np.zeros((len(table), width - table.shape[1]), table.dtype)
    return np.hstack([table, missing]) if missing.size else table


def z_scores(batches: Iterable[Runs], order: int) -> Scores:
    """Returns z for each order and column. The rows of a batch belong to the two groups in turn.

    At order k, y is the k-th power of the distance from the batch's mean.
    """
    difference, squares = np.zeros((2, order, 0), np.float32)
    for runs in batches:
        difference, squares = widened(difference, runs.shape[1]), widened(squares, runs.shape[1])
        if order == 1 and runs.dtype == np.uint8:
            one_difference, one_squares = compare_rows(runs.astype(np.uint8, copy=False))
            difference += one_difference
            squares += one_squares
            continue
        for start in range(0, runs.shape[1], _COLUMNS):
            columns = slice(start, start + _COLUMNS)
            deviations = runs[:, columns].astype(np.float32)
            deviations -= deviations.mean(axis=0)
            for index in range(order):
                y = deviations ** (index + 1) if index else deviations
                y = y - y.mean(axis=0) if index else y
                difference[index, columns] += y[::2].sum(axis=0) - y[1::2].sum(axis=0)
                squares[index, columns] += np.einsum("ij,ij->j", y, y)
    np.divide(difference, np.sqrt(squares), out=difference, where=squares > 0)
    return np.asarray(difference)


class Confirmation:
    """Adds up the comparisons whose runs have the same columns."""

    def __init__(self, order: int) -> None:
        # The evidence is sum(z^2) from both halves.
        self._products, self._weights, self._evidence = np.zeros((3, order, 0), np.float32)
        self._comparisons = 0
        # Each comparison's useful z from both halves, and their indices in Fortran's order, which
        # new columns do not change.
        self._useful: list[tuple[NDArray[np.uint32], Scores]] = []

    def add(self, search: Scores, fresh: Scores) -> None:
        width = fresh.shape[1]
        search = widened(search, width)
        self._products = widened(self._products, width) + search * fresh
        self._weights = widened(self._weights, width) + search**2
        self._comparisons += 1
        both = (search + fresh) / math.sqrt(2)
        self._evidence = widened(self._evidence, width) + both**2
        indices = np.flatnonzero(np.abs(both.T) > _USEFUL_Z)
        self._useful.append((indices.astype(np.uint32), both.T.take(indices)))

    def candidates(self) -> NDArray[np.bool_]:
        return self._stands_out(self._weights, _CANDIDATE_MARGIN)

    def scores(self) -> Scores:
        """Returns T for the candidates, and 0 elsewhere."""
        scores = np.zeros_like(self._products)
        np.divide(self._products, np.sqrt(self._weights), out=scores, where=self.candidates())
        return np.asarray(scores)

    def follow_up(
        self,
        measure: Callable[[int, NDArray[np.intp]], Scores],
        known: NDArray[np.bool_],
        rate: float,
    ) -> NDArray[np.bool_]:
        """Returns which values leak, apart from those `known` to, at a `rate` of false alarms.

        `measure` returns z from fresh runs, given a comparison's index and the columns to test.
        """
        suspects = np.flatnonzero((self._stands_out(self._evidence, _SUSPECT_MARGIN) & ~known).T)
        suspects = suspects[np.argsort(self._evidence.T.take(suspects))[-_MAX_SUSPECTS:]]
        weights = np.zeros((self._comparisons, len(suspects)))
        for row, (indices, z) in zip(weights, self._useful, strict=True):
            _, own, theirs = np.intersect1d(suspects, indices, return_indices=True)
            row[own] = z[theirs]
        weights /= np.linalg.norm(weights, axis=0)
        columns, orders = np.divmod(suspects, len(known))

        limit = threshold(len(suspects) * _MAX_ROUNDS, rate)
        leaks, sums = np.zeros_like(known), np.zeros(len(suspects))
        is_open = np.ones(len(suspects), bool)
        for rounds in range(1, _MAX_ROUNDS + 1):
            for index in np.flatnonzero(weights[:, is_open].any(axis=1)).tolist():
                sums += weights[index] * measure(index, columns)[orders, range(len(orders))]
            confirmed = is_open & (sums > limit * math.sqrt(rounds))
            leaks[orders[confirmed], columns[confirmed]] = True
            is_open &= ~confirmed & (sums > _PACE * rounds - _SLACK)
        return leaks

    def _stands_out(self, squares: Scores, margin: float) -> NDArray[np.bool_]:
        """With no leak, sum(z^2) is chi-squared, with a degree of freedom for each comparison."""
        mean, deviation = self._comparisons, math.sqrt(2 * self._comparisons)
        return np.asarray(squares > mean + margin * deviation)


def threshold(tests: int, rate: float) -> float:
    """Returns Bonferroni's bound. It is one-sided, since the search has chosen the sign."""
    return -NormalDist().inv_cdf(rate / max(1, tests))
