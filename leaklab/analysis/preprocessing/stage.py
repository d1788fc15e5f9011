"""The road from a set or a stream to a statistic: leaving out, preprocessing and screening."""

from bisect import bisect_left
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from leaklab import store, workers
from leaklab.analysis.arrays import Array, Indices
from leaklab.analysis.preprocessing.pipeline import Pipeline
from leaklab.analysis.preprocessing.steps import Steps
from leaklab.errors import LeaklabError
from leaklab.option_names import option
from leaklab.store import TraceSet
from leaklab.store.format import SAMPLES
from leaklab.store.origin import origin_of
from leaklab.store.reader import arrays_of, header_of
from leaklab.store.screening import ColumnSums, Defect, Measures, Screening, measure
from leaklab.store.screening.defect import Found
from leaklab.store.screening.examples import Examples
from leaklab.store.stream import Arrays, Batches, Value

# What the steps are fitted to: this many traces, or fewer if they are long.
_FIRST_TRACES, _FEWEST_FIRST_TRACES, _FIRST_VALUES = 128, 40, 1 << 21
_MOST_FIRST_VALUES = 1 << 25


@dataclass(frozen=True)
class Seen:
    """What `Work` found in a batch, for `Stage.record`."""

    measures: Measures
    shifts: Indices


@dataclass(frozen=True)
class Work:
    """The part of a stage that runs where a batch is: on any thread, or on another machine."""

    pipeline: Pipeline
    left_out: Indices
    # The last trace that is sure to be read.
    last_row: int = 0

    def kept(self, arrays: Arrays, rows: range) -> tuple[Arrays, Indices]:
        numbers = np.arange(rows.start, rows.stop)
        first, stop = bisect_left(self.left_out, rows.start), bisect_left(self.left_out, rows.stop)
        if first == stop:
            return arrays, numbers
        kept = np.delete(numbers, self.left_out[first:stop] - rows.start)
        return {name: values[kept - rows.start] for name, values in arrays.items()}, kept

    def __call__(
        self, arrays: Arrays, rows: Indices, window: range, columns: ColumnSums | None = None
    ) -> tuple[Array, Seen]:
        """Takes traces that are kept, and returns their new samples."""
        recorded, groups = arrays[SAMPLES], arrays.get("group")
        if not self.pipeline.steps.change_samples:
            # Measuring shows any infinities, which saves a pass over the samples.
            measures = measure(rows, recorded, None, groups, window, self.last_row, columns)
            if not measures.has_infinity.any():
                return recorded, Seen(measures, np.empty(0, np.intp))
        samples, shifts = self.pipeline(recorded)
        return samples, Seen(
            measure(rows, recorded, samples, groups, window, self.last_row), shifts
        )


class Stage:
    """Fits the steps to a source, and gathers what they and the screening find."""

    def __init__(self, source: TraceSet | Batches, steps: Steps, scheduler: str | None = None):
        self.source, self.steps, self._scheduler = source, steps, scheduler
        excluded = steps.excluded(len(source))
        self._check_some_are_left(excluded)
        is_float = isinstance(source, TraceSet) and source.samples.dtype.kind == "f"
        first_traces = partial(self._first_traces, excluded)
        pipeline = Pipeline(steps, header_of(source), source.width, is_float, first_traces)
        self.work, self.width = Work(pipeline, excluded), pipeline.width
        self._bad: list[Defect] = []
        self._lopsided: list[Defect] = []
        if steps.drop_bad:
            self._drop_bad()
        self._screening = Screening(origin_of(source))
        self.shifts: tuple[int, int] | None = None

    def __len__(self) -> int:
        return len(self.source) - len(self.work.left_out)

    def work_on_all(self) -> Work:
        """Returns `work` for a pass that reads every trace."""
        left_out = self.work.left_out
        before_last = np.searchsorted(left_out - np.arange(len(left_out)), len(self) - 1, "right")
        return replace(self.work, last_row=len(self) - 1 + int(before_last))

    def map(
        self,
        task: Callable[[Arrays, range], Value],
        columns: tuple[str, ...] = ("group",),
        jobs: int = 1,
    ) -> Generator[tuple[int, Value], None, None]:
        """As `Batches.map`, for a set too. `task` gets the recorded traces, with none left out.

        A set that is read on this computer takes `jobs` threads.
        """
        source = self.source
        if isinstance(source, Batches):
            yield from source.map(task)
            return
        chunks = [range(rows.start, rows.stop) for rows in source.batches()]
        if self._scheduler is None:
            values = workers.each(
                lambda rows: task(_read(source, columns, rows), rows), chunks, jobs
            )
        else:
            remote = partial(_on_a_worker, source.path.resolve(), source.origin, columns, task)
            values = workers.on_cluster(remote, chunks, self._scheduler)
        with closing(values):
            yield from ((rows.stop, value) for rows, value in zip(chunks, values, strict=True))

    def record(self, seen: Seen) -> None:
        """Takes each batch once, in order."""
        self._screening.add(seen.measures)
        if len(seen.shifts):
            ends = [*(self.shifts or ()), int(seen.shifts.min()), int(seen.shifts.max())]
            self.shifts = min(ends), max(ends)

    def examples(self, window: range) -> Examples | None:
        return self._screening.examples(window)

    def defects(self, window: range | None = None) -> list[Defect]:
        """Returns what can hide or fake a leak in the traces so far, at the samples of `window`."""
        window, period = window or range(self.width), self.work.pipeline.period
        least, most = self.shifts or (0, 0)
        recorded = range(
            max(0, int(window.start * period) + least), int(window.stop * period) + most
        )
        recorded = range(min(recorded.start, self.source.width - 1), max(1, recorded.stop))
        origin = origin_of(self.source)
        found = self._screening.defects(window, recorded, is_clipped=origin.clipped > 0)
        # Stored preprocessing has smoothed the clipping over, so its set remembers it.
        if history := origin.preprocessing:
            found = [defect for defect in found if defect.kind != "clipping"] + [
                Defect("clipping", clip.finding, clip.remedy, hides=True, samples=clip.samples)
                for clip in history[-1].clipping
                if clip.samples[0] < recorded.stop and recorded.start < clip.samples[1]
            ]
        found = [self._advised(defect) for defect in found if defect.hides or defect.fakes]
        kinds = {defect.kind for defect in found if defect.hides}
        return found + [doubt for doubt in self.doubts() if doubt.kind not in kinds]

    def doubts(self) -> list[Defect]:
        """Returns how the steps, or those that made the set, may have hidden a leak."""
        history, pipeline = origin_of(self.source).preprocessing, self.work.pipeline
        found = [
            Defect(doubt.kind, doubt.finding, doubt.remedy, hides=True)
            for doubt in (history[-1].doubts if history else ())
        ]
        if pipeline.are_shifts_ambiguous:
            finding = (
                "The traces match about as well at several shifts, since their pattern repeats or "
                f"is weak. So they may still be misaligned after {option('align')}."
            )
            remedy = "Record a part that does not repeat, or use a steadier trigger."
            found.append(Defect("misalignment", finding, remedy, hides=True))
        elif pipeline.are_some_out_of_reach:
            finding = (
                f"Many traces lie further apart than {option('align')} reaches, so they are still "
                "misaligned."
            )
            remedy = "Record longer traces, or use a steadier trigger."
            found.append(Defect("misalignment", finding, remedy, hides=True))
        return found + self._lopsided

    def notes(self) -> list[str]:
        """Says what was left out or replaced, since nothing is done silently."""
        notes = []
        if excluded := len(self.steps.excluded(len(self.source))):
            notes.append(f"{option('exclude')} left out {excluded:,} of the traces.")
        for defect in self._bad:
            notes.append(f"{defect.finding} They were left out, by {option('drop_bad')}.")
        if self._screening.over_range.count:
            notes.append(self._screening.over_range_note())
        if self.work.pipeline.were_aligned and self.shifts in (None, (0, 0)):
            notes.append("No trace was moved: they are aligned, or have no pattern to align on.")
        return notes

    def to_json(self) -> dict[str, Any]:
        left_out = Found()
        left_out.add(self.work.left_out)
        return {
            "steps": self.steps.to_json(),
            "left_out": left_out.count,
            "first_left_out": left_out.first,
            "shifts": self.shifts and list(self.shifts),
        }

    def _advised(self, defect: Defect) -> Defect:
        """Does not advise a step that has been tried."""
        if defect.kind != "misalignment" or not (self.steps.align or self.steps.elastic):
            return defect
        remedy = f"They still are after {option('align')}, so try {option('elastic', True)}."
        if self.steps.elastic:
            remedy = f"They still are after {option('elastic')}. Narrow the {option('window')}, "
            remedy += "or trigger nearer to the operation."
        return replace(defect, remedy=remedy)

    def _check_some_are_left(self, left_out: Indices) -> None:
        if len(left_out) == len(self.source) > 0:
            raise LeaklabError(f"All {len(left_out):,} traces are left out, so none is analysed.")

    def _first_traces(self, left_out: Indices) -> Array:
        source, width = self.source, self.source.width
        count = min(_FIRST_TRACES, max(_FEWEST_FIRST_TRACES, _FIRST_VALUES // width))
        count = min(count, max(1, _MOST_FIRST_VALUES // width))
        rows = np.setdiff1d(np.arange(min(len(source), count + len(left_out))), left_out)[:count]
        if isinstance(source, TraceSet):
            return read_rows(source.samples, rows) if len(rows) else np.zeros((1, width))
        parts = []
        with closing(source.map(partial(_pick, rows))) as batches:
            for done, part in batches:
                parts.append(part)
                if done > rows[-1]:
                    break
        return np.concatenate(parts)

    def _drop_bad(self) -> None:
        """A trace is known to be an outlier only after its neighbours, so this takes a pass."""
        if isinstance(self.source, Batches) and not self.source.can_repeat:
            raise LeaklabError(
                f"{option('drop_bad')} reads the traces twice, and only the simulator can repeat "
                "them. Capture a set first."
            )
        screening = Screening(origin_of(self.source), to_list=len(self.source))
        with closing(self.map(partial(_screen, self.work))) as batches:
            for _, measures in batches:
                if measures:
                    screening.add(measures)
        left_out = np.union1d(self.work.left_out, screening.bad_rows())
        self._check_some_are_left(left_out)
        self.work, self._bad = replace(self.work, left_out=left_out), screening.bad_traces()
        self._lopsided = screening.lopsided_outliers()


def read_rows(array: Any, rows: Indices) -> Array:
    """A slice is quicker to read than a list of rows, unless most of it is not wanted."""
    first, stop = (int(rows.min()), int(rows.max()) + 1) if len(rows) else (0, 0)
    if stop - first > 4 * len(rows):
        return np.asarray(array[rows])
    values: Array = array[first:stop]
    return values if np.array_equal(rows, np.arange(first, stop)) else values[rows - first]


def _read(traces: TraceSet, columns: tuple[str, ...], rows: range) -> Arrays:
    wanted = {name: a for name, a in arrays_of(traces).items() if name in (SAMPLES, *columns)}
    return {name: array[rows.start : rows.stop] for name, array in wanted.items()}


def _on_a_worker(
    path: Path,
    origin: object,
    columns: tuple[str, ...],
    task: Callable[[Arrays, range], Value],
    rows: range,
) -> Value:
    if not path.is_dir() or (traces := store.load(path)).origin != origin:
        raise LeaklabError(f"A worker does not see this set at {path}. Put it on a shared disk.")
    return task(_read(traces, columns, rows), rows)


def _pick(wanted: Indices, arrays: Arrays, rows: range) -> Array:
    return arrays[SAMPLES][wanted[(wanted >= rows.start) & (wanted < rows.stop)] - rows.start]


def _screen(work: Work, arrays: Arrays, rows: range) -> Measures | None:
    arrays, kept = work.kept(arrays, rows)
    return work(arrays, kept, range(work.pipeline.width))[1].measures if len(kept) else None
