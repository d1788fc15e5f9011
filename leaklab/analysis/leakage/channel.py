"""From Welch's t to the verdict on one channel. docs/verdicts.md says what each verdict proves."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy

from leaklab.analysis.arrays import Floats
from leaklab.analysis.statistics.pairs import PairMap, Pairs
from leaklab.analysis.statistics.welch import WelchTest
from leaklab.display import Result, Row, Summary
from leaklab.verdict import Verdict
from leaklab.wording import counted, source

# TVLA's own threshold. For a normal t, noise exceeds it in 7 tests of a million.
MIN_THRESHOLD = 4.5
# How often a set that does not leak may exceed the threshold, over all its tests together.
FALSE_ALARM_RATE = 0.005
# So that a pass rules out a difference of (4.5 + 1.28) * sqrt(2 / 1000) = 0.26 standard deviations.
TRACES_TO_PASS = 1000
# With fewer, a quantised sample can be constant in both groups by chance.
TRACES_TO_LEAK = 10
# Squares and cubes are skewed. That cancels between equal groups and fades in large ones;
# otherwise it raises false alarms.
TRACES_FOR_HIGHER_ORDERS = 200
MAX_IMBALANCE = 1.25
# The normal distribution's 90% quantile.
_DETECTION_MARGIN = 1.28


@dataclass(frozen=True, repr=False)
class ChannelResult(Result):
    """One channel's verdict, and the test behind it. The numbers are None if nothing was tested."""

    verdict: Verdict
    reason: str
    traces: tuple[int, int]
    # For each order, t at each sample of `window`. Timing has one sample: the cycle count.
    t: dict[int, Floats] = field(default_factory=dict)
    window: range = range(0)
    thresholds: dict[int, float] = field(default_factory=dict)
    # The largest abs(t) at any order tested, where it is, and the threshold of that order.
    threshold: float | None = None
    max_t: float | None = None
    max_t_order: int | None = None
    max_t_sample: int | None = None
    # A difference of this many standard deviations would have been found nine times in ten.
    smallest_effect: float | None = None
    # With `pairs`, order 2's t is that of each sample's strongest pair. If the largest is of a
    # pair, this is its second sample.
    max_t_partner: int | None = None
    # How many t values the threshold allows for.
    tests: int = 0
    _simulated: bool = field(kw_only=True)
    _pair_map: PairMap | None = field(default=None, kw_only=True, compare=False)

    def summary(self) -> Summary:
        (first, second), kind = self.traces, source(self._simulated)
        largest = "" if self.max_t is None else f", max |t| {self.max_t:.2f}"
        return Summary(
            brief=f"{self.verdict}{largest}, {kind}",
            heading=f"Welch's t-test on {first:,} and {second:,} {kind} traces",
            rows=self._rows("verdict"),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "simulated": self._simulated,
            "verdict": self.verdict,
            "reason": self.reason,
            "max_t": self.max_t,
            "max_t_order": self.max_t_order,
            "max_t_sample": self.max_t_sample,
            "max_t_partner": self.max_t_partner,
            "max_t_by_order": {str(order): float(abs(t).max()) for order, t in self.t.items()},
            "threshold": self.threshold,
            "threshold_by_order": {str(order): limit for order, limit in self.thresholds.items()},
            "tests": self.tests,
            "traces": list(self.traces),
            "window": [self.window.start, self.window.stop],
            "smallest_effect": self.smallest_effect,
        }

    def _rows(self, name: str) -> list[Row]:
        rows: list[Row] = [(name, f"{self.verdict}. {self.reason}")]
        if self.max_t is None:
            return rows
        where = f"order {self.max_t_order}"
        if self.window != range(1):
            partner = f" with {self.max_t_partner}" if self.max_t_partner else ""
            where += f", sample {self.max_t_sample}{partner}"
            where += f" of {self.window.start}:{self.window.stop}"
        limit = f"threshold {self.threshold:.2f} for {counted(self.tests, 'test')}"
        return [*rows, ("", f"max |t| {self.max_t:,.2f} ({where}), {limit}")]


def threshold(tests: int, traces_in_smaller_group: int) -> float:
    """Returns max(4.5, Q(1 - 0.005 / (2 * tests))): Bonferroni's two-sided bound, or TVLA's 4.5.

    Q is the quantile of Student's distribution with n - 1 degrees of freedom for the smaller
    group's n, the fewest that Welch's test can have. For why long traces need more than 4.5, see
    Ding et al., "Towards Sound and Optimal Leakage Detection Procedure", CARDIS 2017.
    """
    bound = -scipy.special.stdtrit(traces_in_smaller_group - 1, FALSE_ALARM_RATE / 2 / tests)
    return max(MIN_THRESHOLD, float(bound))


def traces_needed(effect: float, tests: int) -> int:
    """Returns how many traces, in two equal groups, find a difference of `effect` standard
    deviations nine times in ten. It solves `judge`'s formula, and is never too few for a pass."""
    each = TRACES_TO_PASS
    for _ in range(3):  # the threshold falls slightly as the groups grow
        needed = 2 * ((threshold(tests, each) + _DETECTION_MARGIN) / effect) ** 2
        each = max(TRACES_TO_PASS, math.ceil(needed))
    return 2 * each


def judge(
    test: WelchTest,
    order: int,
    window: range,
    *,
    simulated: bool,
    constant: bool = False,
    pairs: Pairs | None = None,
) -> ChannelResult:
    """`window` numbers the test's samples. They are `constant` if every trace had the same.

    A difference of d standard deviations makes t normal, with variance 1 and a mean of
    d / sqrt(1 / n0 + 1 / n1). So the smallest effect that is found nine times in ten is
    d = (threshold + 1.28) * sqrt(1 / n0 + 1 / n1): the textbook power of a two-sample test.
    """
    fewer, more = sorted(test.counts)
    if fewer < 2:
        reason = "A group has fewer than two traces."
        return ChannelResult("inconclusive", reason, test.counts, _simulated=simulated)
    t = {k: test.t(k) for k in range(1, order + 1)}
    if pairs:
        distances = pairs.distances * (np.abs(pairs.t) > np.abs(t[2]))
        t[2] = np.where(distances > 0, pairs.t, t[2])
    peaks = {k: float(np.abs(values).max()) for k, values in t.items()}
    top = max(peaks, key=lambda k: peaks[k])
    tests = len(window) * order + (pairs.tests if pairs else 0)
    limit = threshold(tests, fewer)
    limits = {k: limit * test._dispersion(k) for k in t}
    effect = (limit + _DETECTION_MARGIN) * math.sqrt(1 / fewer + 1 / more)

    comparable = fewer >= TRACES_FOR_HIGHER_ORDERS and more <= MAX_IMBALANCE * fewer
    deciding = list(t) if comparable or constant else [1]
    leaking = [k for k in deciding if peaks[k] > limits[k]]
    verdict: Verdict = "inconclusive"
    if leaking and fewer >= TRACES_TO_LEAK:
        verdict = "leak"
        reason = f"The groups differ at order {' and '.join(map(str, leaking))}."
    elif fewer < TRACES_TO_PASS:
        reason = f"A pass needs {TRACES_TO_PASS:,} traces in each group, and one has {fewer:,}."
    elif len(deciding) < order:
        reason = f"Order 1 shows nothing, and groups of {fewer:,} and {more:,} are too unequal "
        reason += "for a higher order."
    else:
        verdict = "pass"
        reason = f"No difference was found. One of {effect:.2g} standard deviations would show."
        if constant:
            reason = "Every trace has the same cycle count."
    if verdict == "inconclusive" and top not in deciding and peaks[top] > limits[top]:
        reason += f" Order {top} is over the threshold, but cannot be trusted on these groups."
    index = int(np.abs(t[top]).argmax())
    partner = window[index + distances[index]] if pairs and top == 2 and distances[index] else None
    return ChannelResult(
        verdict,
        reason,
        test.counts,
        t,
        window,
        limits,
        limits[top],
        peaks[top],
        top,
        window[index],
        effect,
        partner,
        tests,
        _simulated=simulated,
        _pair_map=pairs.map if pairs else None,
    )
