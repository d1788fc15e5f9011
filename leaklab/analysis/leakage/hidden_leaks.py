"""Finds a leak under noise that the samples of a trace share. It is looked for once TVLA passes.

A level, a gain, a hum or a fraction of a sample's jitter is a few random numbers for each trace.
Their principal components predict that noise at each sample. The same linear prediction is taken
off the difference of the groups' means, which gives the t that the whole set would have without it.

Sound traces have such components too, so their size alone is no defect. Only a difference that
shows without them is one. The prediction is fitted on one half of the examples and its error is
measured on the other, so that t follows Student's distribution.
"""

import numpy as np
import scipy

from leaklab.analysis.arrays import Array
from leaklab.analysis.statistics.welch import WelchTest
from leaklab.option_names import option
from leaklab.store.screening import Defect
from leaklab.store.screening.examples import Examples

_FALSE_ALARM_RATE = 1e-4
_MIN_EXAMPLES, _MIN_WIDTH = 32, 8
_PROBED_SAMPLES, _MOST_COMPONENTS = 96, 8
# A component counts if it is this many times the largest that independent noise would give.
_STANDS_OUT = 2.0
# Less than this share of a sample's variance lowers its t by under 30%.
_HARMFUL_SHARE = 0.5


def under_shared_noise(test: WelchTest, examples: Examples | None) -> list[Defect]:
    if not examples or len(examples.rows) < _MIN_EXAMPLES:
        return []
    moments = [test._moments(group) for group in (0, 1)]
    variance = (moments[0].central(2) + moments[1].central(2)) / 2
    if len(varying := np.flatnonzero(variance > 0)) < _MIN_WIDTH:
        return []
    # In the set's own standard deviations, about each group's own mean.
    means, sizes = np.array(test._means()), np.sqrt(variance)

    def standardised(columns: Array) -> Array:
        centres = means[:, columns][examples.groups]
        return np.asarray((examples.finite[:, columns] - centres) / sizes[columns])

    # Spread with no period, so that they meet every phase of a clock or a tone.
    places = np.arange(_PROBED_SAMPLES) * (5**0.5 - 1) / 2 % 1
    probed = np.unique((places * len(varying)).astype(int))
    probes, halves = standardised(varying[probed]), (slice(0, None, 2), slice(1, None, 2))
    components = [_components(probes[half]) for half in halves]
    if not all(one.size for one in components):
        return []

    values = standardised(varying)
    difference = moments[0].mean_above(moments[1])[varying] / sizes[varying]
    rest, squares = np.zeros((2, len(varying)))
    for axes, fitted, other in zip(components, halves, halves[::-1], strict=True):
        weights = np.linalg.pinv(probes[fitted] @ axes) @ values[fitted]
        rest += (difference - difference[probed] @ axes @ weights) / 2
        squares += np.square(values[other] - probes[other] @ axes @ weights).sum(axis=0)
    # Rare events are in the set's variance, and may be in none of the examples.
    seen = np.square(values).mean(axis=0)
    left = np.maximum(squares / len(values), 1e-12) / np.clip(1.5 * seen, 1e-12, 1)
    t = np.abs(rest) / np.sqrt(left * sum(1 / count for count in test.counts))
    t[left > 1 - _HARMFUL_SHARE] = 0
    peak, freedom = int(t.argmax()), len(values) - 2 * _MOST_COMPONENTS
    if t[peak] < -scipy.special.stdtrit(freedom, _FALSE_ALARM_RATE / 2 / len(t)):
        return []
    sample = examples.first + int(varying[peak])
    finding = (
        "Each trace has a level, a gain, a hum or a slight delay of its own, which makes up "
        f"{min(0.99, 1 - left[peak]):.0%} of the variance at sample {sample:,}. Without it, the "
        f"groups differ there with |t| of about {t[peak]:,.0f}."
    )
    remedy = (
        f"{option('remove_offset', True)} removes a level, and {option('highpass')} or "
        f"{option('lowpass')} a hum. Otherwise steady the bench, or take more traces."
    )
    return [Defect("interference", finding, remedy, hides=True, samples=(sample, sample + 1))]


def _components(values: Array) -> Array:
    """Returns the principal axes that stand out, as columns.

    Independent noise has eigenvalues of up to (1 + sqrt(samples / traces))^2 times their mean:
    Marchenko and Pastur, 1967. With few samples none could stand out so, and half the sum will do.
    """
    traces, samples = values.shape
    sizes = np.linalg.eigvalsh(products := values.T @ values)
    # Each is compared with itself and the smaller ones, since a large one dwarfs the rest.
    sums = np.cumsum(sizes)
    by_chance = (1 + np.sqrt(samples / traces)) ** 2 * sums / samples
    stands_out = sizes > np.minimum(_STANDS_OUT * by_chance, sums / 2)
    most = min(_MOST_COMPONENTS, samples // 3)
    count = np.flatnonzero(stands_out[::-1][:most]).max(initial=-1) + 1
    return np.asarray(np.linalg.eigh(products)[1][:, -count:] if count else products[:, :0])
