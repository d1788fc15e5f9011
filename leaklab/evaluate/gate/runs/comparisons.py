"""The power channel's runs: pairs of groups with different secrets and the same public inputs."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from leaklab.evaluate.gate.runs import trials
from leaklab.evaluate.gate.runs.counting import Timeline
from leaklab.evaluate.gate.runs.harness import Harness, Inputs, ManyInputs
from leaklab.evaluate.gate.runs.varying import Runs, Varying
from leaklab.evaluate.gate.subject import Subject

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
_BATCH_COUNTS = 2**26


class Comparison:
    """Follows a line of `PLAN`, with the public inputs of `given` if there are any."""

    def __init__(self, subject: Subject, number: int, given: Inputs | None = None) -> None:
        self._slots, self._seed, self._number = subject.script.slots, subject.seed, number
        self._runs = itertools.count()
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

    def batches(
        self, varying: Varying, size: int, only: NDArray[np.intp] | None = None
    ) -> Iterator[Runs]:
        """Yields `size` new runs of each group, a row for each and the groups in turn."""
        most = max(MIN_GROUP, _BATCH_COUNTS // (2 * varying.timeline.counts.size))
        for part in np.array_split(np.arange(size), -(-size // most)):
            yield varying.measure(self._inputs([0, 1] * len(part)), 2 * len(part), only)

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


def by_path(harness: Harness, comparisons: list[Comparison]) -> dict[Timeline, list[Comparison]]:
    """Groups the comparisons whose runs take the same path, and so have the same columns."""
    timelines: dict[bytes, Timeline] = {}
    paths: dict[Timeline, list[Comparison]] = {}
    for one in comparisons:
        new = Timeline(harness, one.example)
        paths.setdefault(timelines.setdefault(new.addresses.tobytes(), new), []).append(one)
    return paths
