"""Feeds a set or a stream to Welch's test, here or on a cluster, with the same result."""

from bisect import bisect_left
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from leaklab import workers
from leaklab.analysis.leakage.progression import Progression, checkpoints
from leaklab.analysis.preprocessing.stage import Seen, Stage, Work
from leaklab.analysis.statistics.welch import WelchTest, rows_by_group
from leaklab.errors import LeaklabError
from leaklab.store.format import SAMPLES, Array, compilable
from leaklab.store.screening import ColumnSums
from leaklab.store.stream import Arrays

# A fixed key of average weight takes the average time, and shows only in the variance.
TIMING_ORDER = 2
# The sums of longer traces are so large that only one thread makes them.
_LONG_TRACE = 1 << 17
# Following the order of the groups costs about as much for this many batches as for one.
_JOINED_BATCHES = 16

Progress = Callable[[int], object]


class Timing:
    """Welch's test of the cycle counts, and each group's least and greatest count."""

    def __init__(self) -> None:
        self.test = WelchTest(1, TIMING_ORDER)
        self.extremes: list[set[float]] = [set(), set()]

    def add(self, cycles: Array, groups: Array) -> None:
        cycles, groups = cycles.reshape(-1, 1), groups.reshape(-1)
        if not np.isfinite(cycles).all():
            raise LeaklabError(
                "The set has a NaN or an infinity among its cycle counts. Fix the source and "
                "import it again."
            )
        self.test.update(cycles, groups)
        for group, known in enumerate(self.extremes):
            if seen := [*known, *cycles[groups == group, 0].tolist()]:
                self.extremes[group] = {min(seen), max(seen)}

    @property
    def span(self) -> tuple[float, float] | None:
        """The least and the greatest count of all, if there are any."""
        seen = self.extremes[0] | self.extremes[1]
        return (min(seen), max(seen)) if seen else None


# Returns the samples to test. Further cycle counts can only move its end earlier.
ChooseWindow = Callable[[Timing], range]


@dataclass(frozen=True)
class _Batch:
    # Its sums, in parts that end where the progression has a checkpoint.
    parts: list[WelchTest]
    groups: Array
    cycles: Array | None
    seen: Seen


class Order:
    """How the groups follow each other."""

    def __init__(self) -> None:
        # How often a trace's group is not that of the one before.
        self.changes = 0
        # The longest run of one group, and the sum of group 1's positions.
        self.longest, self.positions = range(0), 0
        self._count, self._last, self._run_start = 0, False, 0

    def add(self, groups: Array) -> None:
        labels, before = groups != 0, self._count
        starts = (labels[1:] != labels[:-1]).nonzero()[0] + (before + 1)
        first = [before] if before and labels[0] != self._last else []
        self._count, self._last = before + len(labels), bool(labels[-1])
        edges = np.concatenate([[self._run_start, *first], starts, [self._count]])
        self.changes += len(edges) - 2
        ones = labels.nonzero()[0]
        self.positions += before * len(ones) + int(ones.sum())
        index, self._run_start = int((edges[1:] - edges[:-1]).argmax()), int(edges[-2])
        self.longest = max(self.longest, range(edges[index], edges[index + 1]), key=len)


def accumulate(
    stage: Stage, order: int, asked: range, choose: ChooseWindow, progress: Progress
) -> tuple[Timing, Progression, Order]:
    """The shortest region is known only at the end, so it sums all of `asked` and then cuts.

    One batch a task, merged in order, gives exactly the same sums on any threads and machines.
    """
    timing, sums, groups = Timing(), Progression(len(stage), len(asked), order), Order()
    task = partial(_sum_batch, stage.work_on_all(), order, asked, checkpoints(len(stage)))
    window = asked
    waiting: list[Array] = []
    chosen_for: list[tuple[float, float] | None] = []
    jobs = workers.analysis_jobs() if max(stage.width, stage.source.width) <= _LONG_TRACE else 1
    with closing(stage.map(task, ("group", "cycles"), jobs)) as batches:
        for done, batch in batches:
            if batch:
                for part in batch.parts:
                    sums.add(part)
                stage.record(batch.seen)
                waiting.append(batch.groups)
                if len(waiting) == _JOINED_BATCHES:
                    groups.add(np.concatenate(waiting))
                    waiting = []
                if batch.cycles is not None:
                    timing.add(batch.cycles, batch.groups)
            if not chosen_for or timing.span != chosen_for[0]:  # a bad window stops the run early
                window, chosen_for = choose(timing), [timing.span]
            progress(done)
    if waiting:
        groups.add(np.concatenate(waiting))
    sums.finish(len(window))
    return timing, sums, groups


def read_again(
    stage: Stage, window: range, progress: Progress
) -> Generator[tuple[Array, Array], None, None]:
    """Yields each batch's samples and groups, on this computer."""
    with closing(stage.map(partial(_cut, stage.work, window))) as parts:
        for done, part in parts:
            yield part
            progress(done)


def _cut(work: Work, window: range, arrays: Arrays, rows: range) -> tuple[Array, Array]:
    arrays = work.kept(arrays, rows)[0]
    samples = work.pipeline(arrays[SAMPLES])[0]
    return samples[:, window.start : window.stop], arrays["group"].reshape(-1)


def _sum_batch(
    work: Work, order: int, window: range, stops: list[int], arrays: Arrays, rows: range
) -> _Batch | None:
    arrays, kept = work.kept(arrays, rows)
    if not len(kept):
        return None
    groups, before = arrays["group"].reshape(-1), int(kept[0]) - bisect_left(work.left_out, kept[0])
    cuts = [stop - before for stop in stops if 0 < stop - before < len(kept)]
    ends = list(pairwise([0, *cuts, len(kept)]))
    classes = [start + rows for start, stop in ends for rows in rows_by_group(groups[start:stop])]
    columns = ColumnSums(classes)
    samples, seen = work(arrays, kept, window, columns if order == 1 else None)
    parts = [WelchTest(len(window), order) for _ in ends]
    if columns.totals is None:
        samples = compilable(samples[:, window.start : window.stop])
    for number, members in enumerate(classes):
        part, group = parts[number // 2], number % 2
        if columns.totals is None:
            part._add(group, samples, members)
        else:
            part._exact[group].take(len(members), columns.totals[number])
    return _Batch(parts, groups, arrays.get("cycles"), seen)
