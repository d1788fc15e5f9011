"""Lab 4."""

from functools import partial
from typing import Any

import numpy as np
from scipy.stats import norm

from leaklab.course.checks.judging import Mistakes, Work, fixed_rng, judge, overflow_warning
from leaklab.course.checks.values import Floats


def welch_t(work: Work) -> str:
    def right(
        first: Floats,
        second: Floats,
        ddof: int = 1,
        spread: Work = np.var,
        root: Work = np.sqrt,
        combine: Work = lambda v0, v1, n0, n1: v0 / n0 + v1 / n1,
        sign: Work = np.positive,
    ) -> Any:
        v0, v1 = (spread(group, axis=0, ddof=ddof) for group in (first, second))
        error = root(combine(v0, v1, len(first), len(second)))
        return sign(first.mean(axis=0) - second.mean(axis=0)) / error

    def pooled(v0: Floats, v1: Floats, n0: int, n1: int) -> Any:
        return ((n0 - 1) * v0 + (n1 - 1) * v1) / (n0 + n1 - 2) * (1 / n0 + 1 / n1)

    def dividing(sizes: Work) -> Work:
        return partial(right, combine=lambda v0, v1, *n: v0 / sizes(*n)[0] + v1 / sizes(*n)[1])

    own = "Each variance is divided by its group's own size."
    mistakes: Mistakes = {
        "Almost: use the sample variance, with ddof=1.": partial(right, ddof=0),
        "The sign is reversed: subtract the second mean from the first.": partial(
            right, sign=np.negative
        ),
        "Those are the absolute values. Keep the sign.": partial(right, sign=np.abs),
        "The square root is missing.": partial(right, root=np.positive),
        "It uses the standard deviation s, where the formula has its square.": partial(
            right, spread=np.std
        ),
        f"That pools the variances, as Student's test does. {own}": partial(right, combine=pooled),
        f"It uses the first group's size twice. {own}": dividing(lambda n0, n1: (n0, n0)),
        f"It uses the second group's size twice. {own}": dividing(lambda n0, n1: (n1, n1)),
        f"The two sizes are exchanged. {own}": dividing(lambda n0, n1: (n1, n0)),
        "It divides by n - 1. With ddof=1 in the variance, divide by n.": dividing(
            lambda n0, n1: (n0 - 1, n1 - 1)
        ),
        "It cuts the groups to the same size. Use every trace.": (
            lambda first, second: right(first[: len(second)], second[: len(first)])
        ),
        f"It leaves out the sizes. {own}": dividing(lambda n0, n1: (1, 1)),
        "It divides by the number of samples. A group's size is its number of rows.": (
            lambda first, second: dividing(lambda *_: [first.shape[1]] * 2)(first, second)
        ),
        "It divides only the second mean by the error. Are brackets missing?": (
            lambda a, b: a.mean(axis=0) + right(a - a.mean(axis=0), b)
        ),
        "It subtracts the variances. The errors of two means add.": partial(
            right, combine=lambda v0, v1, n0, n1: v0 / n0 - v1 / n1
        ),
        "It takes each whole group as one list. Name an axis.": (
            lambda a, b: (
                (a.mean() - b.mean()) / (a.var(ddof=1) / len(a) + b.var(ddof=1) / len(b)) ** 0.5
            )
        ),
        "It takes one variance of a whole group. Name an axis, as for the means.": partial(
            right, spread=lambda group, axis, ddof: group.var(ddof=ddof)
        ),
    }
    rng = fixed_rng()
    cases = [(np.array([[1.0, 4], [2, 6], [3, 8]]), np.array([[3.0, 1], [5, 2], [4, 0], [8, 1]]))]
    for n0, n1, width in ((12, 30, 5), (40, 9, 7), (150, 110, 320)):
        cases.append((rng.normal(101, 1, (n0, width)), rng.normal(100, 3, (n1, width))))
    judge(work, right, cases, "an array with a t for each column", mistakes, tolerance=1e-4)
    return "It agrees with Welch's formula." + overflow_warning(work, *cases[1])


def false_alarm_rate(work: Work) -> str:
    def right(
        threshold: float,
        sample_count: int,
        tails: int = 2,
        rate: Work = lambda one, count: 1 - (1 - one) ** count,
    ) -> Any:
        return rate(tails * norm.sf(threshold), sample_count)

    mistakes: Mistakes = {
        "That counts one tail, but t may cross on either side.": partial(right, tails=1),
        "That is the probability that no sample crosses.": partial(
            right, rate=lambda one, count: (1 - one) ** count
        ),
        "That is the expected number of crossings, which can exceed 1. How likely is it that "
        "there are none?": partial(right, rate=np.multiply),
        "That is the expected number of crossings, cut off at 1. How likely is it that there are "
        "none?": partial(right, rate=lambda one, count: min(1, one * count)),
        "That is the probability that every sample crosses.": partial(right, rate=np.power),
        "That is the probability that some sample stays inside.": partial(
            right, rate=lambda one, count: 1 - one**count
        ),
        "It doubles the rate for one side, which can exceed 1. Join the two sides for each sample "
        "first.": lambda level, count: 2 * right(level, count, tails=1),
        "It uses `norm.cdf`, which is for under the threshold, as if it were for over it.": (
            lambda level, count: right(-level, count)
        ),
        "That is the probability for one sample.": partial(right, rate=lambda one, count: one),
    }
    cases = [(2.0, 5), (3.0, 500), (4.5, 24_400), (2.5, 1), (4.0, 200)]
    judge(work, right, cases, "a probability, from 0 to 1", mistakes)
    return "At 4.5, a device with no leak fails 15% of tests of 24,400 samples."


def threshold(work: Work) -> str:
    def right(
        sample_count: int,
        rate: float,
        tails: float = 2,
        share: Work = np.divide,
        inverse: Work = norm.isf,
    ) -> Any:
        return inverse(share(rate, sample_count) / tails)

    mistakes: Mistakes = {
        "Each sample's share must be divided between its two tails.": partial(right, tails=1),
        "It multiplies by 2, where each tail should get half.": partial(right, tails=0.5),
        "That is the lower threshold, with the wrong sign. Return the upper one.": partial(
            right, inverse=norm.ppf
        ),
        "It multiplies by `sample_count`. Are brackets missing?": partial(right, share=np.multiply),
        "It gives one sample the whole rate.": partial(right, share=lambda rate, count: rate),
        "`norm.sf` gives a probability. You need its inverse.": partial(right, inverse=norm.sf),
        "That is one tail's probability. Return the threshold that has it.": partial(
            right, inverse=float
        ),
        "It halves the threshold. Halve the probability.": lambda count, rate: (
            right(count, rate, tails=1) / 2
        ),
        "It never goes under 4.5. Use Bonferroni's rule alone.": lambda *given: max(
            4.5, right(*given)
        ),
        "That is Šidák's rule, which assumes independent samples. Use Bonferroni's.": partial(
            right, share=lambda rate, count: 1 - (1 - rate) ** (1 / count)
        ),
    }
    cases = [(10, 0.05), (1000, 0.01), (24_400, 0.005), (1_000_000, 0.002)]
    judge(work, right, cases, "one positive number", mistakes)
    return "The kit uses this rule, with Student's distribution, and never goes under 4.5."


def traces_needed(work: Work) -> str:
    def right(effect: float, threshold: float, factor: int = 4, power: int = 2) -> float:
        return float(factor * (threshold / effect) ** power)

    mistakes: Mistakes = {
        "That is half the answer: enough for one group. Count both.": partial(right, factor=2),
        "That is 4 times too small. Both means have an error, and both groups count.": partial(
            right, factor=1
        ),
        "It grows as 1 / effect, but t grows only as the square root of the count.": partial(
            right, power=1
        ),
        "It squares the effect, but not the threshold.": lambda effect, level: (
            right(effect, level) / level
        ),
        "The fraction is upside down: a smaller effect needs more traces.": partial(
            right, power=-2
        ),
    }
    # Large enough that rounding to whole traces, or to whole pairs, is within the tolerance.
    cases = [(0.1, 4.5), (0.02, 5.0), (0.07, 4.0), (1 / 16, 6.0)]
    judge(work, right, cases, "one number of traces", mistakes, tolerance=1e-3)
    return "Half the effect takes four times the traces."
