"""Lab 1."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from leaklab.capture.listings import Instruction, Listing
from leaklab.course.checks.judging import (
    Case,
    Mistakes,
    Work,
    fixed_rng,
    judge,
    not_whole,
    overflow_warning,
)
from leaklab.course.checks.values import Floats


def microseconds(work: Work) -> str:
    def right(cycles: int, samples_per_cycle: float, sample_interval: float) -> float:
        return cycles * samples_per_cycle * sample_interval * 1e6

    cases = [(3000, 4, 25e-9), (1234, 1, 1 / 7.37e6), (7, 2.5, 3.3e-8), (90_001, 16, 1 / 96e6)]
    mistakes: Mistakes = {
        "It divides by `samples_per_cycle`. How many samples do the cycles hold?": (
            lambda cycles, rate, interval: right(cycles, 1 / rate, interval)
        ),
        "It divides by `sample_interval`. That is a time, and not a frequency.": (
            lambda cycles, rate, interval: right(cycles, rate, 1 / interval)
        ),
        "It divides by `samples_per_cycle`, and the answer is in seconds.": (
            lambda cycles, rate, interval: cycles / rate * interval
        ),
    }
    judge(work, right, cases, "one number, in microseconds", mistakes)
    return "3,000 cycles at 10 MHz are 300 microseconds."


def period(work: Work) -> str:
    def right(
        trace: Floats, lags: range, centre: bool = True, mean: Work = np.mean, pick: Any = None
    ) -> Any:
        x = trace - centre * trace.mean()
        scores = np.array([mean(x[lag:] * x[:-lag]) for lag in lags])
        return pick(scores, lags) if pick else lags[scores.argmax()]

    mistakes: Mistakes = {
        "Subtract the trace's mean first, or its level hides its shape.": partial(
            right, centre=False
        ),
        "It adds up the products, and a shorter lag has more of them. Average them.": partial(
            right, mean=np.sum
        ),
        "That is the best lag's position in `lags`. Return the lag itself.": partial(
            right, pick=lambda scores, _: scores.argmax()
        ),
        "That is the score itself. Return the lag that has it.": partial(
            right, pick=lambda scores, _: scores.max()
        ),
        "It ignores the sign of the score, but an inverted copy is not similar.": partial(
            right, pick=lambda scores, lags: lags[abs(scores).argmax()]
        ),
        "It subtracts one sample, such as the first or the least. Subtract the mean.": (
            lambda trace, lags: right(trace - trace[0], lags, centre=False)
        ),
        "It leaves out the last of `lags`.": lambda trace, lags: right(trace, lags[:-1]),
        "It leaves out the first of `lags`.": lambda trace, lags: right(trace, lags[1:]),
        "That is the last lag whose score is over 0. Keep track of the best score.": partial(
            right, pick=lambda scores, lags: lags[np.flatnonzero(scores > 0)[-1]]
        ),
        "That lag has the lowest score. A similar copy gives a high one.": partial(
            right, pick=lambda scores, lags: lags[scores.argmin()]
        ),
    }
    cases = list(_periodic_traces())
    judge(work, right, cases, "one of `lags`, as an int", mistakes, flaw=not_whole)
    return "It finds the period of noisy signals." + overflow_warning(work, *cases[1])


def _periodic_traces() -> Iterator[Case]:
    """Each also fits end to start, so that a copy may be shifted with `np.roll`."""
    rng = fixed_rng()
    yield np.tile([3.0, 0, -1, -2, 0], 6), range(3, 8)
    for length, level, lags in (
        (37, 0, range(30, 60)),
        (52, 900, range(35, 70)),
        (45, -700, range(45, 80)),
        (59, 2000, range(31, 60)),
    ):
        yield np.tile(rng.normal(size=length), 10) + rng.normal(level, 0.3, 10 * length), lags
    # The two halves of a period are almost alike, which misleads a sum.
    yield np.tile(np.tile(rng.normal(size=20), 2) + rng.normal(0, 0.25, 40), 4), range(15, 50)
    # A glitch at the start, so that neither the first sample nor the least is near the mean.
    glitched = np.tile(fixed_rng().normal(size=41), 10)
    glitched[0] -= 70
    yield glitched, range(20, 70)
    # An echo after 45 samples, and a stronger, inverted one after 20.
    noise = rng.normal(size=2000)
    yield noise + 0.5 * np.roll(noise, 45) - 0.9 * np.roll(noise, 20), range(10, 55)


def power_by_mnemonic(work: Work) -> str:
    def right(
        trace: Floats, listing: Listing, stop: Work = lambda cycles: cycles, mean: Any = None
    ) -> dict[str, float]:
        runs = defaultdict(list)
        for step in listing:
            runs[step.mnemonic].append(trace[step.start : step.start + stop(step.cycles)])
        return {name: (mean or _pooled)(pieces) for name, pieces in runs.items()}

    mistakes: Mistakes = {
        "That is a mean of means, in which a short step counts as much as a long one. Every cycle "
        "must count equally.": partial(right, mean=lambda runs: np.mean([*map(np.mean, runs)])),
        "That is the sum over the cycles. Return their mean.": partial(
            right, mean=lambda runs: sum(map(sum, runs))
        ),
        "It divides by the number of steps, not the number of cycles.": partial(
            right, mean=lambda runs: np.mean([*map(sum, runs)])
        ),
        "It keeps only the last step of each mnemonic. Collect them all.": partial(
            right, mean=lambda runs: runs[-1].mean()
        ),
        "It keeps only the first step of each mnemonic. Collect them all.": partial(
            right, mean=lambda runs: runs[0].mean()
        ),
        "It averages absolute values. Keep the sign.": partial(
            right, mean=lambda runs: abs(np.concatenate(runs)).mean()
        ),
        "It averages each new value with the running mean, so the last ones count most.": partial(
            right, mean=lambda runs: reduce(lambda a, b: (a + b) / 2, np.concatenate(runs))
        ),
        "That is the median. Return the mean.": partial(
            right, mean=lambda runs: np.median(np.concatenate(runs))
        ),
        "It takes only each step's first cycle. Some last longer.": partial(
            right, stop=lambda _: 1
        ),
        "It divides by the length of the whole trace. Each mnemonic has its own count.": (
            lambda trace, listing: right(
                trace, listing, mean=lambda runs: sum(map(sum, runs)) / len(trace)
            )
        ),
        "It takes sample i for step i. A step begins at its `start`, and may last longer.": (
            lambda trace, listing: right(
                trace, _listing([step.mnemonic for step in listing], [1] * len(listing))
            )
        ),
        "It takes one cycle too many from each step. A slice excludes its end.": partial(
            right, stop=lambda cycles: cycles + 1
        ),
    }
    rng, names = fixed_rng(), ["ldr", "add", "b", "str.w"]
    first = _listing(["ldr", "add", "ldr", "b", "ldr"], [2, 1, 1, 3, 3])
    cases = [(np.array([1.0, 3, 10, 14, 0, 3, 9, 2, 4, 6, 20]), first)]
    for count in (12, 20, 31):
        listing = _listing(rng.choice(names, count).tolist(), rng.integers(1, 4, count).tolist())
        cases.append((rng.normal(0, 0.1, listing.cycles + 5), listing))
    judge(work, right, cases, "a dict from each mnemonic to one number", mistakes)
    return "Every cycle counts equally towards its instruction."


def _pooled(runs: Sequence[Floats]) -> float:
    return float(np.concatenate(runs).mean())


def _listing(names: Sequence[str], cycles: Sequence[int]) -> Listing:
    return Listing(
        [
            Instruction(sum(cycles[:n]), cycles[n], 2 * n, f"{name} r{n % 8}", "f", None, None)
            for n, name in enumerate(names)
        ]
    )


def spread(work: Work) -> str:
    def right(samples: Floats, ddof: int = 0) -> Any:
        return samples.std(axis=0, ddof=ddof)

    mistakes: Mistakes = {
        "That is the mean of each sample, not how much it varies.": lambda x: x.mean(axis=0),
        "That is the largest value minus the smallest.": lambda x: np.ptp(x, axis=0),
        "That is the mean distance from the mean. A standard deviation squares the distances.": (
            lambda x: abs(x - x.mean(axis=0)).mean(axis=0)
        ),
        "Subtract each sample's mean before you square.": lambda x: (x**2).mean(axis=0) ** 0.5,
        "It adds up the squares. Average them.": lambda x: right(x) * len(x) ** 0.5,
        "It divides by the root of the trace count, which gives the error of the mean.": (
            lambda x: right(x) / len(x) ** 0.5
        ),
        "That is the variance. Take its square root.": lambda x: x.var(axis=0, ddof=1),
        "It works along the wrong axis: each row is a trace.": lambda x: right(x.T, 1),
    }
    rng = fixed_rng()
    cases = [(np.array([[1.0, 5, 2], [3, 5, 8], [1, 5, 0], [3, 5, 2]]),)]
    cases += [
        (rng.normal(0.3, rng.random(n) * size, (rows, n)),)
        for rows, n, size in ((50, 6, 0.1), (210, 600, 20))
    ]
    returns = "an array with a number for each column"
    judge(work, right, cases, returns, mistakes, also_right=[partial(right, ddof=1)])
    return "One standard deviation for each sample." + overflow_warning(work, *cases[1])


def best_sample(work: Work) -> str:
    def right(
        samples: Floats,
        groups: Any,
        size: Work = np.abs,
        mean: Work = np.mean,
        pick: Work = np.argmax,
    ) -> Any:
        one, zero = (mean(samples[groups == group], axis=0) for group in (1, 0))
        return pick(size(one - zero))

    mistakes: Mistakes = {
        "It looks only where group 1 is higher. They may differ in either direction.": partial(
            right, size=np.positive
        ),
        "It looks only where group 0 is higher. They may differ in either direction.": partial(
            right, size=np.negative
        ),
        "That is the largest difference itself. Return its index: `argmax`, not `max`.": partial(
            right, pick=np.max
        ),
        "That is where the groups differ least.": partial(right, pick=np.argmin),
        "It compares the groups' sums, but their sizes may differ. Compare their means.": partial(
            right, mean=np.sum
        ),
        "Those are all the differences. Return the index of the largest.": partial(
            right, pick=np.asarray
        ),
        "It compares the means' absolute values. Subtract first.": partial(
            right, mean=lambda rows, axis: abs(rows.mean(axis))
        ),
        "It compares medians. Compare the means.": partial(right, mean=np.median),
        "It compares one row of each group. Average all the rows.": partial(
            right, mean=lambda rows, axis: rows[0]
        ),
        "That is where all the traces vary most. Compare the two groups.": (
            lambda samples, groups: samples.std(axis=0).argmax()
        ),
        "It divides by the spread, as a t-test does. Here, compare the plain means.": (
            lambda samples, groups: right(samples / samples.std(axis=0), groups)
        ),
        "It uses `groups` as row numbers. Select rows with True and False.": (
            lambda x, groups: abs(x[groups].mean(axis=0) - x[1 - groups].mean(axis=0)).argmax()
        ),
        "It assumes that the groups alternate. `groups` says which row is in which.": (
            lambda samples, groups: right(samples, np.arange(len(groups)) % 2)
        ),
        "It assumes that one group comes first. `groups` says which row is in which.": (
            lambda samples, groups: right(samples, np.arange(len(groups)) >= len(groups) // 2)
        ),
    }
    rng = fixed_rng()
    rows = np.array([[1.0, 5, 2, 7], [1, 6, 9, 7], [2, 6, 8, 6], [2, 4, 1, 7]])
    cases = [(rows, np.array([0, 1, 1, 0], np.uint8))]
    # The noisiest column, the cleanest difference, and the largest difference of means.
    rows = np.array([[9.0, 0, 0], [9, 1, 0], [-9, 1, 0], [-9, 0, 0], [0, 0, 0], [0, 1, 12]])
    cases.append((rows, np.array([0, 1, 1, 0, 0, 1], np.uint8)))
    for count, index, step in ((90, 7, 2), (120, 21, -2), (75, 0, 2), (101, 299, -2), (60, 9, 2)):
        groups = (rng.random(count) < 0.3).astype(np.uint8)
        levels = rng.normal(0, 9, max(30, index + 1))
        levels[index] = -step / 2  # so the two means have opposite signs
        samples = rng.normal(levels, 0.5, (count, len(levels)))
        samples[:, index] += step * groups.astype(int)
        cases.append((samples / 100, groups))
    # On noise alone, each wrong method chooses a column of its own, which tells them apart.
    for count in (21, 30, 45):
        groups = (rng.permutation(count) % 3 == 0).astype(np.uint8)
        cases.append((rng.normal(0, rng.uniform(1, 3, 200), (count, 200)), groups))
    judge(work, right, cases, "the index of a column, as an int", mistakes, flaw=not_whole)
    remark = "That is a difference of means, the simplest side-channel test."
    return remark + overflow_warning(work, *cases[2])
