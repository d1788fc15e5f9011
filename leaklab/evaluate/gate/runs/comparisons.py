"""The power channel's runs: pairs of groups with different secrets and the same public inputs."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from leaklab.evaluate.gate.runs import trials
from leaklab.evaluate.gate.runs.counting import Counts, Timeline
from leaklab.evaluate.gate.runs.harness import Harness, Inputs, ManyInputs
from leaklab.evaluate.gate.subject import Subject
from leaklab.simulator.terms import COLUMN

# Each comparison's public inputs, and the secrets of its two groups. `fixed` is drawn once for the
# comparison, and `varying` for each run. The public inputs are the same in all its runs, since a
# varying plaintext would mask the key. Extremes show a weak leak best, but they are no longer
# extreme after a key schedule, so over half of the comparisons do without them.
PLAN = [
    ("zeros", "zeros", "varying"),
    ("zeros", "zeros", "ones"),
    ("fixed", "fixed", "varying"),
    ("fixed", "ones", "varying"),
    ("fixed", "zeros", "varying"),
    ("fixed", "zeros", "ones"),
    ("ones", "ones", "varying"),
    ("zeros", "fixed", "varying"),
    *[("fixed", "fixed", "varying"), ("fixed", "fixed", "another")] * 4,
]
# With fewer runs in a group, not even two different constants make a candidate.
MIN_GROUP = 5
_BATCH_BYTES = 2**26
# The engine's constants are never tested, so this one's column holds each cycle's total.
TOTAL = "clock"


class Comparison:
    """Follows a line of `PLAN`, with the public inputs of `given` if there are any."""

    def __init__(
        self, subject: Subject, number: int, terms: list[str], given: Inputs | None = None
    ) -> None:
        self._slots, self._seed, self._number = subject.script.slots, subject.seed, number
        self._runs = itertools.count()
        self._columns, self._order = [COLUMN[name] for name in terms], subject.order
        name, *secrets = PLAN[number % len(PLAN)]
        public = self._filler(name) if given is None else given.__getitem__
        self._fixed = [
            {
                slot: (public if slot.kind == "public" else self._filler(secret))(slot)
                for slot in self._slots
                if slot.kind == "public"
                or (slot.kind == "secret" and not slot.is_fresh and secret != "varying")
            }
            for secret in secrets
        ]
        self._lengths = {slot: data for slot, data in (given or {}).items() if slot.values}
        # The inputs of one run, which shows the path that the others should take.
        self.example = {slot: data for slot, [data] in self._inputs([1]).items()}

    def tested(self, timeline: Timeline) -> NDArray[np.bool_]:
        """Returns which columns of its batches are to be tested."""
        tested = np.zeros(timeline.counts.shape, bool)
        # A sum hides nothing at first order. At a higher one, it joins shares in two terms.
        tested[:, self._columns + [COLUMN[TOTAL]] * (self._order > 1)] = True
        return tested.reshape(-1)

    def batches(self, timeline: Timeline, size: int) -> Iterator[Counts | NDArray[np.uint16]]:
        """Yields `size` new runs of each group, one flat row for each and the groups in turn."""
        most = max(MIN_GROUP, _BATCH_BYTES // (2 * timeline.counts.size))
        for part in np.array_split(np.arange(size), -(-size // most)):
            runs = np.empty((2 * len(part), *timeline.counts.shape), np.uint8)
            timeline.count(self._inputs([0, 1] * len(part)), runs)
            yield (self._with_totals(runs) if self._order > 1 else runs).reshape(len(runs), -1)

    def _with_totals(self, runs: Counts) -> NDArray[np.uint16]:
        wide = runs.astype(np.uint16)
        wide[..., COLUMN[TOTAL]] = runs[..., self._columns].sum(axis=-1)
        return wide

    def _inputs(self, groups: list[int]) -> ManyInputs:
        """Returns those of a new run in each of the `groups`."""
        runs = [(self._fixed[group], self._filler(f"run {next(self._runs)}")) for group in groups]
        return {slot: [data] * len(runs) for slot, data in self._lengths.items()} | {
            slot: [fixed[slot] if slot in fixed else drawn(slot) for fixed, drawn in runs]
            for slot in self._slots
            if slot.kind in ("public", "secret")
        }

    def _filler(self, name: str) -> trials.Filler:
        if name in ("zeros", "ones"):
            return trials.repeating(b"\0" if name == "zeros" else b"\xff")
        return trials.random_bytes(self._slots, self._seed, f"power {self._number} {name}")


# The comparisons whose runs take the same path, and so have the same columns.
Paths = dict[Timeline, list[Comparison]]


def by_path(harness: Harness, comparisons: list[Comparison]) -> Paths:
    timelines: dict[bytes, Timeline] = {}
    paths: Paths = {}
    for one in comparisons:
        new = Timeline(harness, one.example)
        paths.setdefault(timelines.setdefault(new.addresses.tobytes(), new), []).append(one)
    return paths
