"""TVLA on parts of a set: its first traces, as they add up, and its two halves.

Goodwill, Jun, Jaffe and Rohatgi (2011) ask for a leak to show at the same sample, with the same
sign, in two independent halves. The verdict does not need that, since its threshold already allows
for the number of tests, and a half has only 0.7 times the whole set's t.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from leaklab.analysis.arrays import Floats, Indices, Singles
from leaklab.analysis.leakage.channel import TRACES_TO_LEAK, ChannelResult
from leaklab.analysis.statistics.welch import WelchTest
from leaklab.wording import counted

# In 64ths of the set.
_SHARES = (1, 2, 4, 8, 16, 24, 32, 48, 64)
_FEWEST_TRACES = 4 * TRACES_TO_LEAK
# Finding t takes several times the memory of the sums, so long traces are taken in parts.
_SAMPLES_AT_ONCE = 1 << 15


@dataclass(frozen=True)
class Halves:
    # The largest abs(t) in the first half of the traces, and in the second.
    max_t: tuple[float, float]
    # How many samples are over the threshold in both, at one order and with one sign.
    agreeing: int

    def __str__(self) -> str:
        agreeing = counted(self.agreeing, "sample") if self.agreeing else "no sample"
        first, second = self.max_t
        return f"max |t| {first:,.2f} and {second:,.2f}; {agreeing} over the threshold in both"

    def to_json(self) -> dict[str, Any]:
        return {"max_t": list(self.max_t), "agreeing": self.agreeing}


def checkpoints(traces: int) -> list[int]:
    counts = {traces * share // 64 for share in _SHARES}
    return sorted({count for count in counts if count >= _FEWEST_TRACES} | {traces // 2, traces})


class Progression:
    """Takes the sums of a set's parts in order. No part may run past a checkpoint."""

    def __init__(self, traces: int, width: int, order: int) -> None:
        self._stops, self._middle = checkpoints(traces), traces // 2
        self._width, self._order = width, order
        self.total, self._second_half = WelchTest(width, order), WelchTest(width, order)
        self._halves: list[Floats] = []
        # The samples that count are known only at the end. So each checkpoint keeps the samples
        # at which abs(t) is larger than at any before, and those values.
        self._peaks: dict[int, tuple[Indices, Singles]] = {}

    def add(self, part: WelchTest) -> None:
        if sum(self.total.counts) >= self._middle:
            self._second_half.merge(part)
        self.total.merge(part)
        if (count := sum(self.total.counts)) in self._stops and min(self.total.counts) >= 2:
            t = self._t(self.total)
            if min(self.total.counts) >= TRACES_TO_LEAK or count == self._stops[-1]:
                most = np.maximum.accumulate(np.abs(t).max(axis=0).astype(np.float32))
                rises = np.append(0, np.flatnonzero(most[1:] > most[:-1]) + 1)
                self._peaks[count] = rises, most[rises]
            if count == self._middle:
                self._halves = [t]

    def finish(self, width: int) -> None:
        """Keeps the first so many samples, and frees the sums that are no longer needed."""
        if self._halves and min(self._second_half.counts) >= 2:
            self._halves.append(self._t(self._second_half))
        del self._second_half
        self._width, self.total = width, self.total._at(slice(width))
        self.total._free_exact_sums()

    def growth(self) -> tuple[tuple[int, float], ...]:
        return tuple(
            (count, float(t[samples < self._width][-1]))
            for count, (samples, t) in self._peaks.items()
        )

    def halves(self, whole: ChannelResult) -> Halves | None:
        if len(self._halves) < 2:
            return None
        first, second = (t[:, : self._width] for t in self._halves)
        limits = np.array(list(whole.thresholds.values()))[:, None]
        agree = (np.minimum(np.abs(first), np.abs(second)) > limits) & (first * second > 0)
        peaks = float(np.abs(first).max()), float(np.abs(second).max())
        return Halves(peaks, int(agree.any(axis=0).sum()))

    def _t(self, test: WelchTest) -> Floats:
        t = np.empty((self._order, self._width))
        for start in range(0, self._width, _SAMPLES_AT_ONCE):
            columns = slice(start, start + _SAMPLES_AT_ONCE)
            part = test._at(columns)
            t[:, columns] = [part.t(order) for order in range(1, self._order + 1)]
        return t
