"""Ways in which two groups can differ with no leak. Each is looked for once TVLA says leak."""

import math

import numpy as np

from leaklab.analysis.leakage.accumulation import Order
from leaklab.analysis.leakage.channel import ChannelResult
from leaklab.analysis.statistics.welch import WelchTest
from leaklab.option_names import option
from leaklab.store.screening import Defect
from leaklab.store.screening.examples import Examples

# In standard errors. Groups in random order get this far in about one set of 10,000.
_UNLIKELY = 3.9
# With fewer samples, a leak may well cover them all.
_MIN_WIDTH = 8
# The skewness of t beyond which its first-order correction no longer holds.
_LARGE_SKEW = 0.1


def other_explanations(
    power: ChannelResult, test: WelchTest, order: Order, examples: Examples | None
) -> list[Defect]:
    everywhere = _offset(power, test) or _noisier(power)
    found = _in_blocks(order, *test.counts), _skewed(power, examples), everywhere
    return [defect for defect in found if defect]


def _in_blocks(order: Order, first: int, second: int) -> Defect | None:
    """Wald and Wolfowitz's test for too few runs, and Wilcoxon's for one group coming earlier."""
    count = first + second
    expected = 2 * first * second / count
    error = math.sqrt(expected * (expected - 1) / (count - 1))
    has_runs = order.changes < min(0.8 * expected, expected - _UNLIKELY * error)
    lateness = order.positions - second * (count - 1) / 2
    has_trend = abs(lateness) > _UNLIKELY * math.sqrt(first * second * (count + 1) / 12)
    if not has_runs and not has_trend:
        return None
    run = order.longest
    finding = (
        f"The groups are not interleaved at random: traces {run.start:,} to {run.stop - 1:,} are "
        "all of one group"
    )
    if not has_runs:
        finding += f", and group {int(lateness > 0)} comes later on average"
    remedy = (
        "Any drift then looks like a leak. Record again, with each trace's group drawn at random. "
        f"If only the level drifts, {option('remove_offset', True)} removes that."
    )
    return Defect("order", f"{finding}.", remedy, fakes=True, traces=(run.start, run.stop - 1))


def _skewed(power: ChannelResult, examples: Examples | None) -> Defect | None:
    """Noise of skewness g gives the difference of two means the skewness a = g * (1 / n0^2 -
    1 / n1^2) / (1 / n0 + 1 / n1)^1.5. That moves t's quantile T by about a * (2 * T^2 + 1) / 6:
    Johnson, "Modified t Tests and Confidence Intervals for Asymmetrical Populations", 1978.
    """
    fewer, more = sorted(power.traces)
    if not examples or fewer == more or 1 not in power.t:
        return None
    peak, limit = int(np.abs(power.t[1]).argmax()), power.thresholds[1]
    is_larger = examples.groups == int(power.traces[1] == more)
    if np.count_nonzero(is_larger) < 20 or abs(power.t[1][peak]) <= limit:
        return None
    error, skews = math.sqrt(6 / np.count_nonzero(is_larger)), []
    for columns in (np.array([peak]), None):
        values = examples.deviations(columns)[is_larger]
        each = np.abs(np.mean(values**3, axis=0)) / (np.mean(values**2, axis=0) ** 1.5 + 1e-300)
        skews.append(float(np.median(each)))
    if max(skews[0] / 3, skews[1] / 1.5) < error:
        return None
    skew = max(skews) * (fewer**-2 - more**-2) / (1 / fewer + 1 / more) ** 1.5
    # Twice the correction, since a few traces understate a skewness.
    if skew < _LARGE_SKEW and abs(power.t[1][peak]) > limit + skew * (2 * limit**2 + 1) / 3:
        return None
    finding = (
        f"The groups have {fewer:,} and {more:,} traces, and the noise is skewed (by "
        f"{max(skews):.1f}), so t can pass the threshold with no leak."
    )
    remedy = f"Record two equal groups, or trim the larger one with {option('exclude')}."
    return Defect("skew", finding, remedy, fakes=True)


def _noisier(power: ChannelResult) -> Defect | None:
    """The same ratio of variances gives about the same second-order t at every sample."""
    if 2 not in power.t or np.abs(power.t[1]).max() > power.thresholds[1]:
        return None
    t, limit = power.t[2][power.t[2] != 0], power.thresholds[2]
    if len(t) < _MIN_WIDTH or np.abs(t).max() <= limit:
        return None
    usual = np.median(t)
    if abs(usual) < max(1, 6 / math.sqrt(len(t))) or np.abs(t - usual).max() > limit:
        return None
    finding = (
        f"Group {int(usual < 0)} is noisier at nearly every sample, and by about as much at each. "
        "Code leaks at some samples, so the groups may have been recorded in different conditions."
    )
    return Defect("offset", finding, "Record them interleaved, on one bench.", fakes=True)


def _offset(power: ChannelResult, test: WelchTest) -> Defect | None:
    """Fits the difference of the means as an offset, or as an offset and a gain."""
    t, limit, (first, second) = power.t[1], power.thresholds[1], test._means()
    usable = t != 0
    if np.count_nonzero(usable) < _MIN_WIDTH or np.abs(t).max() <= limit:
        return None
    t, difference, level = t[usable], (first - second)[usable], (first + second)[usable] / 2
    del first, second  # here and below: each array of a very long trace takes tens of megabytes
    if not difference.all():
        return None
    weights, offset = t / difference, float(np.median(difference))
    # Each sample counts once in a median, so a strong leak at a few cannot steer it.
    low, high = np.array_split(np.argsort(level), 2)
    rise = float(np.median(level[high]) - np.median(level[low]))
    has_pattern = rise > 3 * np.median(np.abs(difference - offset))
    change = float(np.median(difference[high]) - np.median(difference[low]))
    gain = change / rise if has_pattern else 0.0
    with_gain = gain * level + np.median(difference - gain * level)
    del difference, level, low, high
    share = max(np.mean(t > limit), np.mean(t < -limit))
    for name, fit in (("an offset", offset), ("a different gain", with_gain)):
        if np.median(np.abs(fit * weights)) <= max(0.4, 3 / math.sqrt(len(t))):
            continue
        rest = np.abs(t - fit * weights)
        if np.median(rest) < np.median(np.abs(t)) / 4 or share > 0.9 or rest.max() <= limit:
            finding = (
                f"The groups differ at nearly every sample, as {name} would make them. Code leaks "
                "at some samples, so the groups may have been recorded in different conditions."
            )
            remedy = f"Record them interleaved, or test with {option('remove_offset', True)}."
            return Defect("offset", finding, remedy, fakes=True)
    return None
