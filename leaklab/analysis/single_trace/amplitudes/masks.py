"""Reads H from a loop of 128 similar steps, each of which makes a mask from one of its bits.

The method is our own: clustering, with no profiling. `step_search` finds the steps, and `_sort`
splits them into two kinds. Linear regression then says which kind is 1. If it finds an effect e
with the standard error se, the log odds for e's sign are (e / se)^2 / 2, and no margin is larger.

A step's cycles depend on its own bit and, through the registers that it overwrites, on the last
step's. So there are four templates, and they and the bits are fitted in turn: Viterbi training of
a two-state hidden Markov model. A step scores the sum of log Student(x; mean, variance) over its
informative cycles, and its odds are the best path's total with one kind minus that with the other.
`residuals` then calibrates the odds, and finds glitches and slips.
"""

from typing import NamedTuple

import numpy as np
import scipy

from leaklab.analysis.arrays import Bits, Flags, Floats, Indices
from leaklab.analysis.intermediates import ghash_steps
from leaklab.analysis.intermediates.ghash_steps import BITS
from leaklab.analysis.single_trace.amplitudes import residuals, step_search
from leaklab.analysis.single_trace.amplitudes.residuals import MIN_VARIANCE
from leaklab.analysis.single_trace.reading import MIN_MARGIN, SURE_MARGIN, Reading, log_density

# H has 64 ones and changes 64 times, each with a standard deviation of 5.7. Data that drifts
# changes seldom.
_MOST_FROM_HALF = 32
# Noise alone can be sorted into two kinds, but with smaller margins than this.
_MIN_MEDIAN_MARGIN = 4.0
# A step's mean squared distance from its template, in variances. It is about 1 if the step fits.
# Above the first, which a word's first step reaches, its noise counts as that much larger. Above
# the second, its bit is unknown. Both are tuned.
_USUAL_MISFIT, _MAX_MISFIT = 2.5, 5.0
# How many times more a bit must show in its own step than in the steps beside it.
_OWN_STEP_LEAD = 1.5
# In standard errors. Noise exceeds it at one cycle in 2,000.
_MIN_EFFECT = 3.5
# The principal components that are tried as a first guess.
_COMPONENTS = 2
_REFITS = 5
# The standard deviation of the Gaussian filter that finds the baseline.
_DRIFT_STEPS = 3
# A cycle counts if the bits explain more of it than this F statistic, which noise exceeds
# 0.3% of the time with 3 and 124 degrees of freedom.
_MIN_F = 5.0
_MIN_OF_EACH_PAIR = 4


class _Sorting(NamedTuple):
    # For each step, the log odds that it is of the second kind. Which stands for 1 is not known.
    odds: Floats
    # For each step, its mean squared distance from its template, in variances. No cycle counts
    # for more than 9, which is three standard deviations.
    misfits: Floats
    score: float
    # The steps without their drift and the known causes, and each one's template.
    steps: Floats
    pairs: Indices


def read(values: Floats, block: Bits) -> Reading | None:
    """`values` has one number for each cycle, with mean 0 and variance 1.

    The loop's other mask follows `block`, the public factor, and must not be taken for H's.
    """
    if (reductions := _reductions(block)) is None or (cycles := step_search.find(values)) is None:
        return None
    steps = values[cycles]
    if not (sorting := _sort(steps, reductions)):
        return None
    kinds, margins = (sorting.odds > 0).astype(np.intp), np.abs(sorting.odds)
    counts = np.array([kinds.sum(), np.count_nonzero(np.diff(kinds))])
    if np.abs(counts - BITS / 2).max() > _MOST_FROM_HALF or np.median(margins) < _MIN_MEDIAN_MARGIN:
        return None

    # A mask of ones draws more power, but the scope may invert. The other mask shows if it does.
    causes = _causes_of(reductions, kinds)
    of_kind, kind_margin = _rise(steps, causes, reductions.shape[1])
    of_ones, ones_margin = _rise(steps, causes, 1)
    if ones_margin == 0 or not _is_own_bit(steps, kinds):
        return None
    bits = (kinds ^ (of_kind * of_ones < 0)).astype(np.uint8)
    # The sum is zero until H's first 1, so those steps are unlike the rest.
    is_misfit = (sorting.misfits > _MAX_MISFIT) & (np.arange(BITS) > bits.argmax())
    margins = _checked_margins(sorting) * ~is_misfit
    found = f"A loop of {BITS} steps of {steps.shape[1]} cycles has two levels of amplitude."
    # The steps were found by their even spacing, so after a slip any of them may be another bit's.
    # If it is of whole steps, a word's first or last step lies on other code, or some steps
    # follow another step's reduction.
    is_first = np.r_[True, np.diff(cycles[:, 0]) != steps.shape[1]]
    is_on_other_code = is_misfit[is_first | np.roll(is_first, -1)].any()
    shifted = residuals.odds_of_a_shift(_without_drift(steps), causes, reductions.shape[1])
    if residuals.has_slipped(steps) or is_on_other_code or shifted > MIN_MARGIN:
        margins[:] = 0
        found += " Some steps are out of place, as after lost samples or with an unsteady clock."
    else:
        found += " It assumes that no whole step was lost or repeated in the first few bits."
    if (polarity := min(kind_margin, ones_margin)) < SURE_MARGIN and margins.any():
        found += (
            f" Which level is 1 has odds of only {np.exp(polarity):,.0f} to 1, so every bit may be "
            "inverted."
        )
    contrast = np.abs(steps[kinds == 1].mean(axis=0) - steps[kinds == 0].mean(axis=0))
    return Reading.of_amplitudes(
        bits,
        margins.clip(max=polarity),
        cycles[:, (contrast / (steps.std(axis=0) + 1e-12)).argmax()].astype(np.float64),
        found,
    )


def _checked_margins(sorting: _Sorting) -> Floats:
    """No bit is surer than it is without its step's own level, and without any glitch.

    Other code leaves such a level under AC coupling, and it can pass for a mask of ones.
    """
    steps, pairs = sorting.steps, sorting.pairs
    errors = steps - np.array([np.median(steps[pairs == pair], axis=0) for pair in range(4)])[pairs]
    levelled = steps - np.median(errors, axis=1, keepdims=True)
    scores, misfits = _scores(levelled - levelled.mean(axis=0), pairs, residuals.glitches(errors))
    margins = np.abs(sorting.odds)
    agreeing = (_best_paths(scores)[0] * np.sign(sorting.odds)).clip(0, margins)
    excess = residuals.excess_scatter(margins, pairs) * np.maximum(1, misfits / _USUAL_MISFIT)
    return np.asarray(agreeing / excess)


def _reductions(block: Bits) -> Floats | None:
    """Columns of a constant, and of whether each step and its neighbours reduce, if that varies."""
    now = np.array(ghash_steps.reductions(np.packbits(block).tobytes()))
    if abs(now.sum() - BITS / 2) > _MOST_FROM_HALF:
        return None
    last, following = np.r_[0, now[:-1]], np.r_[now[1:], 0]
    return np.asarray(np.c_[np.ones(BITS), now, last, following, now ^ last])


def _is_own_bit(steps: Floats, kinds: Indices) -> bool:
    """A bit shows in the steps beside its own too, and would then be read one index off.

    AC coupling takes a bit's power from the next step as a smooth dip, which does not count.
    """
    causes = np.c_[kinds, np.roll(kinds, 1), np.roll(kinds, -1), np.ones(BITS)]
    own, *beside = np.linalg.norm(np.linalg.pinv(causes)[:3] @ np.diff(steps), axis=1)
    return bool(own > _OWN_STEP_LEAD * max(beside))


def _rise(steps: Floats, causes: Floats, cause: int) -> tuple[float, float]:
    """How much one cause adds to a step's power, and the log odds that the sign is right.

    They are 0 unless the cycles that clearly follow it agree with the step as a whole, and
    with its largest effect: under AC coupling, a smaller dip follows every rise.
    """
    solver = np.linalg.pinv(causes)
    effects, left = solver[cause] @ steps, steps - causes @ (solver @ steps)
    error = np.linalg.norm(solver[cause]) / np.sqrt(BITS - causes.shape[1])
    clear = np.abs(effects) > _MIN_EFFECT * error * np.linalg.norm(left, axis=0)
    rise = float(effects[clear].sum())
    if rise * effects.sum() <= 0 or rise * effects[np.abs(effects).argmax()] <= 0:
        return float(effects.sum()), 0.0
    return rise, float((rise / (error * np.linalg.norm(left[:, clear].sum(axis=1)))) ** 2 / 2)


def _sort(steps: Floats, known: Floats) -> _Sorting | None:
    """Both have a step to a row. `known` has a constant, and other causes to remove.

    It starts from the steps' total power, and from their first principal components.
    """
    steps = _without_drift(steps)
    unexplained = steps - known @ (np.linalg.pinv(known) @ steps)
    # Data drifts from step to step, and bits do not, so the differences show the bits better.
    directions = np.linalg.svd(np.diff(unexplained, axis=0), full_matrices=False)[2][:_COMPONENTS]
    levels = [unexplained.sum(axis=1), *(directions @ unexplained.T)]
    guesses = [(level > 0).astype(np.intp) for level in levels]
    found = [sorting for guess in guesses if (sorting := _refine(steps, known, guess))]
    return max(found, key=lambda sorting: sorting.score, default=None)


def _causes_of(known: Floats, kinds: Indices) -> Floats:
    """The known ones, then each step's kind, the last step's, and whether they differ."""
    last = np.r_[0, kinds[:-1]]
    return np.asarray(np.c_[known, kinds, last, kinds ^ last])


def _without_drift(steps: Floats) -> Floats:
    """The baseline is judged mostly by the cycles that vary least."""
    weights = 1 / (np.diff(steps, axis=0).var(axis=0) + MIN_VARIANCE) ** 2
    baseline = scipy.ndimage.gaussian_filter1d(
        steps @ weights / weights.sum(), _DRIFT_STEPS, mode="nearest"
    )
    return np.asarray(steps - baseline[:, None])


def _refine(steps: Floats, known: Floats, kinds: Indices) -> _Sorting | None:
    for _ in range(_REFITS):
        pairs = _pairs(steps, kinds)
        if np.bincount(pairs, minlength=4).min() < _MIN_OF_EACH_PAIR:
            return None
        effects = np.linalg.pinv(_causes_of(known, pairs % 2))[: known.shape[1]] @ steps
        rest = steps - known @ effects
        rest -= rest.mean(axis=0)
        scores, misfits = _scores(rest, pairs)
        odds, score = _best_paths(scores)
        if np.array_equal(pairs % 2, odds > 0):
            break
        kinds = (odds > 0).astype(np.intp)
    return _Sorting(odds, misfits, score, rest, pairs)


def _pairs(steps: Floats, kinds: Indices) -> Indices:
    """Each step's template.

    The next bits, or the bits' running XOR, fit about as well as the bits. The bits are the ones
    that change a step's total power most.
    """
    last, power = np.r_[0, kinds[:-1]], steps.sum(axis=1)
    kinds = max((kinds, last, kinds ^ last), key=lambda bits: abs((bits - bits.mean()) @ power))
    return np.asarray(2 * np.r_[0, kinds[:-1]] + kinds)


def _scores(steps: Floats, pairs: Indices, ignored: Flags | None = None) -> tuple[Floats, Floats]:
    """Each step's log-likelihood ratio under each template, and its misfit to its own."""
    member = np.eye(4)[pairs]
    counts = member.sum(axis=0)
    means = member.T @ steps / counts[:, None]
    left, overall = (steps - means[pairs]) ** 2, steps.var(axis=0) + MIN_VARIANCE
    pooled = left.mean(axis=0) + MIN_VARIANCE
    informative = (overall / pooled - 1) * (len(steps) - 4) / 3 > _MIN_F
    own_bit = np.eye(2)[pairs % 2]
    variances = np.tile(own_bit.T @ left / own_bit.sum(axis=0)[:, None], (2, 1)) + MIN_VARIANCE
    steps, variances = steps[:, informative], variances[:, informative]
    # No step is compared with a mean that it is part of.
    stretch = 1 + member / (counts - 1)
    squares = ((steps[:, None] - means[:, informative]) * stretch[..., None]) ** 2 / variances
    background = log_density(steps**2 / overall[informative], overall[informative])
    scores = log_density(squares, variances) - background[:, None]
    if ignored is not None:
        scores *= ~ignored[:, None, informative]
    misfits = squares[np.arange(len(steps)), pairs].clip(max=9).sum(axis=1)
    return scores.sum(axis=2), misfits / max(1, informative.sum())


def _best_paths(scores: Floats) -> tuple[Floats, float]:
    """How far the best path with each step of the second kind leads the best without; its score."""
    rows = scores.tolist()
    before, after = [(0.0, 0.0)], [(0.0, 0.0)]
    for a, b, c, d in rows:
        zero, one = before[-1]
        before.append((max(zero + a, one + c), max(zero + b, one + d)))
    for a, b, c, d in rows[:0:-1]:
        zero, one = after[-1]
        after.append((max(a + zero, b + one), max(c + zero, d + one)))
    best = np.array(before[1:]) + np.array(after[::-1])
    return best[:, 1] - best[:, 0], float(best[0].max())
