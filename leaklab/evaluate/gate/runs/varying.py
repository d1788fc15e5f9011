"""Keeps only the counts that differ between runs. Most terms are idle in most cycles."""

import numpy as np
from numpy.typing import NDArray

from leaklab.evaluate.gate.runs.counting import Counts, Timeline
from leaklab.evaluate.gate.runs.harness import ManyInputs
from leaklab.simulator.terms import COLUMN

# The engine's constants are never tested, so this one's column holds each cycle's total.
TOTAL = "clock"
# Of the runs that are held whole.
_WHOLE_BYTES = 2**24

# A row for each run, and a column for each value that is tested.
Runs = NDArray[np.uint8] | NDArray[np.uint16]


class Varying:
    """The tested counts in which some run has differed from a timeline's own.

    They are numbered as they are found. So an earlier result lacks the last ones, and in its runs
    those were constant.
    """

    def __init__(self, timeline: Timeline, terms: list[str], order: int) -> None:
        self.timeline, self._terms = timeline, [COLUMN[name] for name in terms]
        # A sum hides nothing at first order. At a higher one, it joins shares in two terms.
        self._has_totals = order > 1
        self._own = self._flat(timeline.counts[None])[0]
        unseen = np.zeros(timeline.counts.shape, bool)
        unseen[:, self._terms + [COLUMN[TOTAL]] * self._has_totals] = True
        self._unseen = unseen.reshape(-1)
        # Where each is in the timeline's flattened counts.
        self.indices = np.empty(0, np.intp)

    def measure(self, inputs: ManyInputs, count: int, only: NDArray[np.intp] | None = None) -> Runs:
        """Makes `count` runs, and returns all that vary so far, or `only` those of some numbers."""
        step, parts = min(count, max(1, _WHOLE_BYTES // self._own.nbytes)), []
        room = np.empty((step, *self.timeline.counts.shape), np.uint8)
        for start in range(0, count, step):
            counts = room[: count - start]
            some = {slot: column[start : start + step] for slot, column in inputs.items()}
            self.timeline.count(some, counts)
            whole = self._flat(counts)
            if only is None:
                new = np.flatnonzero((whole != self._own).any(axis=0) & self._unseen)
                self._unseen[new] = False
                self.indices = np.append(self.indices, new) if len(new) else self.indices
            parts.append(whole.take(self.indices if only is None else self.indices[only], axis=1))
        # Before a count was found, every run had the timeline's own.
        runs = np.tile(self._own[self.indices if only is None else self.indices[only]], (count, 1))
        for start, part in zip(range(0, count, step), parts, strict=True):
            runs[start : start + step, : part.shape[1]] = part
        return runs

    def _flat(self, runs: Counts) -> Runs:
        if not self._has_totals:
            return runs.reshape(len(runs), -1)
        wide = runs.astype(np.uint16)
        wide[..., COLUMN[TOTAL]] = runs[..., self._terms].sum(axis=-1)
        return wide.reshape(len(runs), -1)
