"""Turns a guess at a loop into 128 bits, and says how sure each one is."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from leaklab.analysis import clock, tiling
from leaklab.analysis.loop_search import Indices, LoopGuess
from leaklab.analysis.moments import Floats
from leaklab.analysis.tiling import Template

BITS = 128
# Every bit's reading must be e^7, about 1,000, times as likely as its opposite.
MIN_MARGIN = 7.0

# Below this, the templates fit no better than ones learned from noise.
_MIN_SCORE_PER_CYCLE = 0.25
# Iterations are cut this many cycles before the optional part, to take in the branch itself.
_BRANCH_CYCLES = 3
# In standard deviations of the trace, outside the optional part.
_MAX_PATH_DIFFERENCE = 0.3
# Eight random bits give their commonest total length about 0.3 of the time; a fixed loop, always.
_MAX_IN_STEP = 0.55
# A rarer path may be only an outer loop's. Under one key in 10^15 has an H so lopsided.
_MIN_OF_EACH_BIT = 20
# Long runs of one path are separate loops, one after another. H changes about 64 times.
_MIN_CHANGES = 24
# The baseline is least certain where the loop begins.
_FIRST_VARIANCE = 0.02
# A cycle that varies less handles no data. In a noisy trace there is no telling which those are.
_DATA_FREE_VARIANCE = 0.03
_MIN_OF_EACH_PATH = 8
# In standard deviations of the iterations' scores.
_MAX_MISFIT = 3.0
_REFITS = 3


@dataclass(frozen=True)
class Reading:
    bits: Indices
    edges: Floats
    margins: Floats
    lengths: tuple[int, ...]
    score: float

    def doubtful(self) -> int:
        return int((self.margins < MIN_MARGIN).sum())


def read(values: Floats, guess: LoopGuess, cycles: clock.Cycles) -> Reading | None:
    """`values` has one number for each cycle, with mean 0 and variance 1."""
    # The longer half of the paths are those that do the XOR, and so are the 1 bits.
    lengths, half = guess.lengths, len(guess.lengths) // 2
    edges, paths = guess.marks, np.searchsorted(lengths, np.diff(guess.marks))
    # An outer loop can only come round at the end of a byte.
    may_detour = np.arange(BITS) % 8 == 7
    tiled = None
    for _ in range(_REFITS):
        if not (templates := tiling.fit_templates(values, edges, paths, lengths)):
            return None
        edges = _cut_at_branches(edges, paths, templates)
        paths = np.searchsorted(lengths, np.diff(edges))
        if not (templates := tiling.fit_templates(values, edges, paths, lengths)):
            return None
        if tiled:
            values = values - tiling.baseline(values, edges, paths, templates)
            templates = tiling.fit_templates(values, edges, paths, lengths) or templates
        tiled = tiling.tile(values, _for_first_iteration(templates), templates, may_detour)
        if not tiled or tiled.scores.max() < _MIN_SCORE_PER_CYCLE * np.ptp(tiled.edges):
            return None
        # The first and last iterations take in a few cycles that are not the loop's.
        whole = tiled.scores.max() - tiled.fits[[0, -1]].clip(max=0).sum()
        if tiled.partial_score > whole + MIN_MARGIN:
            return None  # the trace holds only part of the loop, and the rest was squeezed in
        edges, paths = tiled.edges, tiled.paths
        detoured = np.diff(edges) != np.array(lengths)[paths]
        may_detour = _ends_of_words(detoured)

    bits = paths // half
    if np.bincount(paths, minlength=len(lengths)).min() < _MIN_OF_EACH_PATH:
        return None
    if not (tiled and templates and _is_branching(values[edges[0] : edges[-1]], bits, templates)):
        return None
    margins = np.abs(tiled.scores[:, half:].max(axis=1) - tiled.scores[:, :half].max(axis=1))
    # A margin compares readings under one model, and means nothing where that does not hold.
    margins[:-1][(detoured != may_detour)[:-1]] = 0  # an outer loop comes round every time
    margins[_misfits(tiled.fits, bits) & ~np.append(detoured[:-1], False)] = 0
    if edges[1] < max(lengths):  # the trace begins too late to show the other reading
        margins[0] = 0
    if edges[-2] + max(lengths) > len(values):
        margins[-1] = 0
    return Reading(bits, cycles.first + edges * cycles.period, margins, lengths, tiled.scores.max())


def _misfits(fits: Floats, bits: Indices) -> NDArray[np.bool_]:
    """Iterations that are not of the loop at all, as where a trace lacks one of its ends."""
    typical = np.median(fits)
    spread = 1.5 * np.median(np.abs(fits - typical))
    misfits: NDArray[np.bool_] = fits < min(0, typical - _MAX_MISFIT * spread)
    misfits[: bits.argmax() + 1] &= bits[: bits.argmax() + 1] == 0  # the first XOR is always odd
    return misfits


def _ends_of_words(detoured: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The iterations after which an outer loop comes round, going by most of the detours."""
    widths = (BITS, 64, 32, 16, 8)
    choices: list[NDArray[np.bool_]] = [np.arange(BITS) % width == width - 1 for width in widths]
    return min(choices, key=lambda ends: int((ends != detoured)[:-1].sum()))


def _cut_at_branches(edges: Indices, paths: Indices, templates: list[Template]) -> Indices:
    """Cutting at the branch gives each bit an iteration of its own, the first and last too."""
    starts = np.array([_branch(short, long)[0] for short, long in _pairs(templates)])
    cuts = edges[:-1] + starts[paths % len(starts)] - _BRANCH_CYCLES
    return np.append(cuts, edges[-1] + cuts[-1] - edges[-2])


def _pairs(templates: list[Template]) -> list[tuple[Template, Template]]:
    """Each path without the XOR, beside the same path with it."""
    half = len(templates) // 2
    return list(zip(templates[:half], templates[half:], strict=True))


def _branch(short: Template, long: Template) -> tuple[int, float]:
    """Where the longer path's extra cycles are, and how far the two typically differ elsewhere."""
    before = long.mean[: len(short.mean)] - short.mean
    after = long.mean[-len(short.mean) :] - short.mean
    misfit = np.cumsum(np.r_[0, before**2]) + np.cumsum(np.r_[0, after[::-1] ** 2])[::-1]
    start = int(misfit.argmin())
    elsewhere = np.r_[before[:start], after[start:]]
    # AC coupling lowers everything after the extra cycles alike, so compare shapes, not levels.
    return start, float(np.median(np.abs(elsewhere - np.median(elsewhere))))


def _for_first_iteration(templates: list[Template]) -> list[Template]:
    """The sum starts at zero, so the first XOR is unlike the rest: expect nothing of it."""
    relaxed = []
    for short, long in _pairs(templates):
        start, mean, variance = _branch(short, long)[0], long.mean.copy(), long.variance.copy()
        xor = np.arange(start, start + len(long.mean) - len(short.mean))
        xor = xor[variance[xor] > min(2 * variance.min(), _DATA_FREE_VARIANCE)]
        mean[xor], variance[xor] = 0.0, 1.0
        relaxed.append(Template(mean, variance))
    shapes = [*templates[: len(relaxed)], *relaxed]
    return [Template(shape.mean, shape.variance + _FIRST_VARIANCE) for shape in shapes]


def _is_branching(loop: Floats, bits: Indices, templates: list[Template]) -> bool:
    """A loop of constant length can also be cut into pieces of two lengths. This tells them apart.

    With a real branch, a long path is a short one with cycles put in, and iterations some way
    apart have drifted out of step.
    """
    if not _MIN_OF_EACH_BIT <= bits.sum() <= BITS - _MIN_OF_EACH_BIT:
        return False
    if np.count_nonzero(np.diff(bits)) < _MIN_CHANGES:
        return False
    if any(_branch(short, long)[1] > _MAX_PATH_DIFFERENCE for short, long in _pairs(templates)):
        return False
    repeatable = np.mean([(template.mean**2).mean() for template in templates])
    lags = range(7 * len(loop) // BITS, 10 * len(loop) // BITS)
    in_step = max(np.dot(loop[lag:], loop[:-lag]) / (len(loop) - lag) for lag in lags)
    return bool(in_step < _MAX_IN_STEP * repeatable)
