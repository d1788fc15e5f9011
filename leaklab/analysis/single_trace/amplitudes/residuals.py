"""Estimates the noise from what a reading of amplitudes leaves unexplained, and tests the fit.

Tables have a step to a row, and a cycle to a column.
"""

import numpy as np
import scipy

from leaklab.analysis.arrays import Flags, Floats, Indices
from leaklab.analysis.single_trace.reading import log_density

# Added to each variance, as a share of the trace's, so that no cycle can outweigh the rest.
MIN_VARIANCE = 0.003
# For normal noise, the standard deviation is this many times the median absolute deviation.
_DEVIATIONS_PER_MEDIAN = 1.48
_MAX_DEVIATIONS = 3.5
# A glitch is this many times that limit. It may also lift the cycles this near, but less.
_GLITCH_FACTOR = 2.5
_GLITCH_REACH = 1
# The steps that are averaged to find a slip.
_RUN_STEPS = 16
# The whole steps that may be lost or repeated. More put a step on other code, where it misfits.
_SHIFTS = (-2, -1, 1, 2)
# The first step is entered from other code, and the second overwrites what the first left.
_UNUSUAL_STEPS = 2


def without_outliers(errors: Floats) -> Floats:
    """Limits each column to what normal noise would reach."""
    spread = _DEVIATIONS_PER_MEDIAN * np.median(np.abs(errors), axis=0)
    limit = _MAX_DEVIATIONS * np.sqrt(spread**2 + MIN_VARIANCE)
    return np.asarray(errors.clip(-limit, limit))


def excess_scatter(margins: Floats, classes: Indices) -> float:
    """How many times too large log odds are, judged by how they scatter within their classes.

    Under normal noise of any correlation, true log odds with the mean m have the variance 2 m.
    """
    usual = np.array([np.median(margins[classes == each]) for each in classes])
    return max(1.0, float(without_outliers(margins - usual).var() / (2 * usual.mean())))


def redundancy(errors: Floats, weights: Floats) -> float:
    """How many times too large log odds are, if they take the columns of `errors` as independent.

    The odds are the sum of the columns times `weights`. With the covariance C, that sum has the
    variance weights @ C @ weights, where independence counts only C's diagonal.
    """
    assumed = float((weights**2 * (errors.var(axis=0) + MIN_VARIANCE)).sum())
    return max(1.0, float((errors @ weights).var()) / (assumed + 1e-300))


def glitches(errors: Floats) -> Flags:
    """The cycles that are far from what was expected, and those beside them."""
    is_far = np.abs(errors) > _GLITCH_FACTOR * np.abs(without_outliers(errors))
    return np.asarray(scipy.ndimage.maximum_filter1d(is_far, 2 * _GLITCH_REACH + 1))


def has_slipped(steps: Floats) -> bool:
    """Whether a run of steps is most like the last run when it is moved, as after lost samples."""
    shapes = steps.reshape(-1, _RUN_STEPS, steps.shape[1]).mean(axis=1)
    # The changes from cycle to cycle have little drift.
    spectra = scipy.fft.fft(shapes - np.roll(shapes, 1, axis=1))
    return bool(scipy.fft.ifft(spectra[1:] * spectra[:-1].conj()).real.argmax(axis=1).any())


def odds_of_a_shift(steps: Floats, causes: Floats, public: int) -> float:
    """The log odds that the first or last steps follow the public causes of other steps.

    So they do if whole steps were lost or repeated. The first `public` columns are those causes.
    """
    effects = np.linalg.pinv(causes) @ steps
    errors, known = steps - causes @ effects, causes[:, :public] @ effects[:public]
    variance = without_outliers(errors).var(axis=0) + MIN_VARIANCE
    excess = redundancy(without_outliers(errors), known.std(axis=0) / variance)
    own, best = log_density(errors**2 / variance, variance), 0.0
    for shift in _SHIFTS:
        moved = errors + known - known.take(np.arange(len(steps)) + shift, axis=0, mode="clip")
        gains = (log_density(moved**2 / variance, variance) - own)[_UNUSUAL_STEPS:].sum(
            axis=1
        ) / excess
        best = max(best, gains.cumsum().max(), gains[::-1].cumsum().max())
    return best
