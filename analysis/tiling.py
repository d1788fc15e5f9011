"""Cuts a trace into the iterations of a loop, by fitting one template to each path through it.

Scores are log-likelihood ratios, against a background with the trace's own mean and variance.
"""

from dataclasses import dataclass
from math import lgamma, log

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from leaklab.analysis.loop_search import Indices
from leaklab.analysis.moments import Floats

# An outer loop adds cycles to some iterations. They come anywhere past its start, at this cost.
_DETOUR_COST = 6.0
_MAX_DETOUR = 40
# Student's distribution, unlike the normal, forgives a cycle with unusual data.
_FREEDOM = 10
_LOG_SCALE = lgamma((_FREEDOM + 1) / 2) - lgamma(_FREEDOM / 2) - log(_FREEDOM / 2) / 2
_MIN_VARIANCE = 0.01
_MIN_MEMBERS = 4
_DRIFT_CYCLES = 25


@dataclass(frozen=True)
class Template:
    mean: Floats
    variance: Floats

    def running_scores(self, values: Floats) -> Floats:
        """Entry [t, k] scores the first k cycles of this template, laid at cycle t."""
        length = len(self.mean)
        windows = sliding_window_view(np.pad(values, (0, length)), length)
        misfit = np.log1p((windows - self.mean) ** 2 / (_FREEDOM * self.variance))
        scores = _LOG_SCALE - np.log(self.variance) / 2 - (_FREEDOM + 1) / 2 * misfit
        return np.pad(np.cumsum(scores + windows**2 / 2, axis=1), ((0, 0), (1, 0)))


@dataclass(frozen=True)
class Tiling:
    # Iteration j runs from cycle edges[j] to edges[j + 1], and takes the path paths[j].
    edges: Indices
    paths: Indices
    # Entry [j, p] is the score of the best tiling in which iteration j takes path p.
    scores: Floats
    # Each iteration's own score.
    fits: Floats
    # The best score of a run that lacks iterations at its start or at its end.
    partial_score: float


def _members(values: Floats, edges: Indices, paths: Indices, path: int, length: int) -> Indices:
    """The cycles of the iterations that took a path and made no detour, one iteration a row."""
    starts = edges[:-1][(paths == path) & (np.diff(edges) == length)]
    inside = starts[(starts >= 0) & (starts + length <= len(values))]
    return np.add.outer(inside, np.arange(length))


def fit_templates(
    values: Floats, edges: Indices, paths: Indices, lengths: tuple[int, ...]
) -> list[Template] | None:
    """None if a path was taken too seldom to learn."""
    groups = [values[_members(values, edges, paths, *path)] for path in enumerate(lengths)]
    if min(map(len, groups)) < _MIN_MEMBERS:
        return None
    return [Template(g.mean(axis=0), g.var(axis=0, ddof=1) + _MIN_VARIANCE) for g in groups]


def baseline(values: Floats, edges: Indices, paths: Indices, templates: list[Template]) -> Floats:
    """The slow drift that the templates leave, judged mostly by the cycles that vary least."""
    from scipy.ndimage import gaussian_filter1d

    residuals, weights = np.zeros(len(values)), np.zeros(len(values))
    for path, template in enumerate(templates):
        cycles = _members(values, edges, paths, path, len(template.mean))
        residuals[cycles] = values[cycles] - template.mean
        weights[cycles] = 1 / (template.variance + residuals[cycles] ** 2 / _FREEDOM)
    known = np.flatnonzero(weights)
    total, weight = (
        gaussian_filter1d(x, _DRIFT_CYCLES)[known] for x in (weights * residuals, weights)
    )
    return np.interp(np.arange(len(values)), known, total / weight)


def tile(
    values: Floats, first: list[Template], templates: list[Template], may_detour: NDArray[np.bool_]
) -> Tiling | None:
    """The best run of consecutive iterations, one for each entry of `may_detour`, if any fits.

    The first iteration has templates of its own, and makes no detour.
    """
    paths, lengths, scores = _options(values, templates)
    usable = [scores if detour else scores[: len(templates)] for detour in may_detour]
    usable[0] = np.array([template.running_scores(values)[:, -1] for template in first])
    positions = np.arange(len(values) + 1)

    # after[j][t]: the best score of iterations j onwards, if iteration j starts at cycle t.
    after = [np.zeros(len(positions))]

    def onwards(rest: Floats, options: Floats) -> Floats:
        padded = np.pad(rest, (0, lengths.max()), constant_values=-np.inf)
        return np.asarray(options + sliding_window_view(padded, len(rest))[lengths[: len(options)]])

    for options in reversed(usable):
        after.insert(0, onwards(after[0], options).max(axis=0))
    if not np.isfinite(after[0].max()):
        return None

    edges, taken, fits = [int(after[0].argmax())], [], []
    best_by_path = np.empty((len(usable), len(templates)))
    before = np.zeros(len(positions))
    partial_score = max(rest.max() for rest in after[1:])
    for j, options in enumerate(usable):
        partial_score = max(partial_score, before.max())
        count, ahead = len(options), onwards(after[j + 1], options)
        option = int(ahead[:, edges[-1]].argmax())
        taken.append(paths[option])
        fits.append(options[option, edges[-1]])
        edges.append(edges[-1] + int(lengths[option]))
        totals = (before + ahead).max(axis=1)
        best_by_path[j] = [totals[paths[:count] == path].max() for path in range(len(templates))]
        arrivals = np.full(len(positions) + lengths.max(), -np.inf)
        for length, reached in zip(lengths[:count], before + options, strict=True):
            ends = arrivals[length : length + len(reached)]
            np.maximum(ends, reached, out=ends)
        before = arrivals[: len(positions)]
    return Tiling(np.array(edges), np.array(taken), best_by_path, np.array(fits), partial_score)


def _options(values: Floats, templates: list[Template]) -> tuple[Indices, Indices, Floats]:
    """Each way to make one iteration: its path, its length, and its score at each cycle.

    The plain paths come first, then each again with detours of every length.
    """
    running = [template.running_scores(values) for template in templates]
    options = [(path, sums.shape[1] - 1, sums[:, -1]) for path, sums in enumerate(running)]
    for path, sums in enumerate(running):
        length = sums.shape[1] - 1
        # Never at the very start, where it could as well be the previous iteration's.
        begun, rest = sums[:, length // 3 :], (sums[:, -1:] - sums)[:, length // 3 :]
        for detour in range(1, min(length, _MAX_DETOUR) + 1):
            split = (begun[:-detour] + rest[detour:]).max(axis=1) - _DETOUR_COST
            options.append((path, length + detour, np.pad(split, (0, detour))))
    paths, lengths, scores = zip(*options, strict=True)
    return np.array(paths), np.array(lengths), np.array(scores)
