"""What a loop's paths look like, and the noise on them, both estimated from the attacked trace.

If cycle t is the k-th of path p, then

    x[t] = a @ (the cycles before t) + mean[p][k] + normal noise of variance[p][k]

The filter a is fitted with the means, by weighted least squares. It takes up whatever lasts from
one cycle to the next: a pulse's tail, AC coupling, a low-pass filter, drift and coloured noise. So
the noise that is left is white, and log-likelihoods add up from cycle to cycle.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from math import log

import numpy as np
import scipy

from leaklab.analysis.arrays import Floats, Indices

# The filter sees this many cycles, and moving averages with these time constants.
_LAGS = 6
_AVERAGES = (8, 32, 128)
# It is also fitted to a shift of the level, this many cycles ago: half a standard deviation of the
# trace, in a twenty-fifth of the iterations.
_SHIFT_AGES = (8, 32)
_SHIFT_VARIANCE = 0.5**2 / 25
# One cycle in 1,000 may be a glitch, so no cycle alone counts for more than that against a path.
GLITCH_SCORE = -log(1000)
# Added to each variance, as a share of the trace's. It limits what a cycle with no noise proves.
_MIN_VARIANCE = 0.01
# The iterations that a path is learned from. Its variances lean on the others' by as many.
_MIN_MEMBERS = 4
# Of the Student weights that keep damaged iterations out of the fit.
_DEGREES_OF_FREEDOM = 6
_REWEIGHTINGS = 2
# The sum starts at zero. A 32-bit word of zeros is sqrt(32) standard deviations from the usual
# weight, and the sum makes about half of an XOR cycle's variance.
_FIRST_XOR_VARIANCE = 16
# Added, as a share of the trace's, while the registers and the filter still hold the code before.
_FIRST_VARIANCE = 0.1
# The branch and a pulse's tail blur the XOR's ends by this many cycles.
SPILL_CYCLES = 2


@dataclass(frozen=True)
class Path:
    mean: Floats
    variance: Floats

    def __len__(self) -> int:
        return len(self.mean)

    def scores(self, values: Floats, cycles: slice = slice(None)) -> Floats:
        """Each value's log-likelihood ratio, against other code: mean 0 and variance 1."""
        mean, variance = self.mean[cycles], self.variance[cycles]
        scores = (values**2 - (values - mean) ** 2 / variance - np.log(variance)) / 2
        return np.asarray(scores.clip(min=GLITCH_SCORE))


@dataclass(frozen=True)
class Model:
    # From `history`.
    past: Floats
    # The filter's weights on `past`, its impulse response, and each path's mean before it.
    taps: Floats
    response: Floats
    shapes: list[Floats]
    # The trace after the filter, with mean 0 and variance 1 in the loop.
    values: Floats
    # In order of length. The longer half are those that do the XOR.
    paths: list[Path]

    @property
    def lengths(self) -> Indices:
        return np.array([len(path) for path in self.paths])

    @property
    def xor_cycles(self) -> int:
        return len(self.paths[len(self.paths) // 2]) - len(self.paths[0])

    @property
    def jump_cost(self) -> float:
        """The log odds against one given slip, if a trace has one: at any cycle, to any state."""
        return log(len(self.values) * self.lengths.sum())

    @property
    def merge_cycles(self) -> int:
        """From the XOR's end to a mark: enough for its effect to fade, and not to end the loop."""
        return len(self.paths[0]) // 3

    @property
    def xor_window(self) -> slice:
        """The cycles that may show the XOR's data, counted back from a mark."""
        start = self.merge_cycles + self.xor_cycles + SPILL_CYCLES
        return slice(-start, min(-1, 2 * SPILL_CYCLES - self.merge_cycles))

    def loosened(self, number: int) -> Path:
        """Returns a path as it may be at the loop's start, with unusual data and a late filter."""
        path = self.paths[number]
        variance = path.variance.copy()
        if number >= len(self.paths) // 2:
            usual = variance[self.xor_window]
            variance[self.xor_window] = np.maximum(usual, (_FIRST_XOR_VARIANCE * usual).clip(max=1))
        variance[: self.merge_cycles * 2] += _FIRST_VARIANCE
        return Path(path.mean, variance)

    def bit_of(self, paths: Indices) -> Indices:
        return paths // (len(self.paths) // 2)

    def cycles(self, starts: Indices, length: int) -> Floats:
        """Returns a row of values from each start."""
        return self.values.take(np.add.outer(starts, np.arange(length)), mode="clip")


def history(values: Floats) -> Floats:
    """Returns a row for each cycle: its value, and then what the filter may predict it from."""
    lagged = [np.r_[np.zeros(lag), values[: len(values) - lag]] for lag in range(_LAGS + 1)]
    averages = [scipy.signal.lfilter([0, 1 / n], [1, 1 / n - 1], values) for n in _AVERAGES]
    return np.column_stack([*lagged, *averages])


def learn(past: Floats, marks: Indices, lengths: tuple[int, ...]) -> Model | None:
    """`past` is from `history`. Returns None if too few of the gaps between marks have a length."""
    groups = members(marks, lengths)
    if min(map(len, groups)) < _MIN_MEMBERS:
        return None
    tables = [past[cycles] for cycles in groups]
    weights = [np.ones(cycles.shape) for cycles in groups]
    for _ in range(_REWEIGHTINGS):
        centred = [_centred(*pair) for pair in zip(tables, weights, strict=True)]
        taps = _filter(centred, weights)
        errors = [(table @ taps) ** 2 for table in centred]
        # For normal noise, the mean square is 2.2 times the median.
        spreads = [2.2 * np.median(squares, axis=0) for squares in errors]
        least = np.median(np.concatenate(spreads)) / 2 + 1e-12
        weights = [
            1 / (spread + least + squares / _DEGREES_OF_FREEDOM)
            for spread, squares in zip(spreads, errors, strict=True)
        ]
    values = past @ taps
    inside = values[np.concatenate([cycles.ravel() for cycles in groups])]
    shapes = [np.median(table[..., 0], axis=0) for table in tables]
    taps = taps / (inside.std() + 1e-300)
    response = history(np.eye(1, max(lengths))[0]) @ taps
    values = (values - inside.mean()) / (inside.std() + 1e-300)
    paths = paths_of([values[cycles] for cycles in groups])
    return Model(past, taps, response, shapes, values, paths)


def members(marks: Indices, lengths: Iterable[int]) -> list[Indices]:
    """Returns, for each length, the cycles of the gaps that have it, with a gap in each row."""
    gaps = np.diff(marks)
    return [np.add.outer(marks[:-1][gaps == length], np.arange(length)) for length in lengths]


def _centred(table: Floats, weights: Floats) -> Floats:
    means = np.einsum("ikf,ik->kf", table, weights) / weights.sum(axis=0)[:, None]
    return np.asarray(table - means)


@cache
def _shifted_levels() -> Floats:
    return np.asarray(history(np.ones(max(_SHIFT_AGES)))[np.array(_SHIFT_AGES) - 1])


def _filter(centred: list[Floats], weights: list[Floats]) -> Floats:
    """Returns the taps that leave the least of a cycle's deviation from its mean."""
    rows = np.concatenate([table.reshape(-1, table.shape[2]) for table in centred])
    products = (rows.T * np.concatenate([each.ravel() for each in weights])) @ rows
    # The level shifts where other code ends, which the loop's middle would never teach the filter.
    shifted = _shifted_levels()
    products += _SHIFT_VARIANCE * sum(each.sum() for each in weights) * shifted.T @ shifted
    return np.asarray(np.r_[1, -np.linalg.lstsq(products[1:, 1:], products[1:, 0], 1e-12)[0]])


def paths_of(tables: list[Floats]) -> list[Path]:
    """The mean and variance of each cycle, without the values that are far from the rest."""
    kept = []
    for table in tables:
        distances = np.abs(table - np.median(table, axis=0))
        # A cycle may have two levels, and the rarer one is no outlier. For normal noise, this
        # limit is five standard deviations.
        limit = 3 * np.sort(distances, axis=0)[int(0.9 * (len(table) - 1))]
        near = distances <= limit
        count = near.sum(axis=0)
        mean = (table * near).sum(axis=0) / count
        kept.append((mean, ((table - mean) ** 2 * near).sum(axis=0), count))
    typical = np.median(np.concatenate([squares / count for _, squares, count in kept]))
    paths = []
    for mean, squares, count in kept:
        variance = (squares + _MIN_MEMBERS * typical) / (count - 1 + _MIN_MEMBERS)
        # The mean and the variance are estimates, and their errors add to the noise.
        paths.append(Path(mean, variance * (1 + 3 / count) + _MIN_VARIANCE))
    return paths
