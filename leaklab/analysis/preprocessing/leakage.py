"""Standardised traces, which an attack can read many times in bounded memory."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from leaklab.analysis.arrays import Array, Floats, Indices, Singles
from leaklab.analysis.inputs import finite_samples
from leaklab.analysis.statistics.moments import ExactSums, Moments
from leaklab.errors import LeaklabError
from leaklab.store import TraceSet
from leaklab.store.format import compilable

Inputs = Mapping[str, Array]

# This many standard scores (128 MB) stay in memory between passes, and as many bytes of samples as
# they were read. More are read from disk each time.
_HELD_VALUES = 2**25
_HELD_ROWS = 2**17
_BATCH_VALUES = 2**22
_BATCH_ROWS = 1024
_BLOCK_ROWS = 2**14
# Fewer values take NumPy less time than Numba takes to load.
_COMPILED_FROM = 2**20
_NOTHING = np.empty((0, 0), np.float32)


class Leakage:
    """Some rows of a set: the named columns, and some samples as standard scores.

    An attack is given this and not the set, so it cannot read a column that it did not ask for.
    """

    def __init__(
        self,
        traces: TraceSet,
        rows: range,
        samples: range,
        columns: Sequence[str],
        *,
        progress: Callable[[float], object] | None = None,
    ) -> None:
        self._traces, self._rows, self._progress = traces, rows, progress
        self._columns = {name: traces.columns[name] for name in columns}
        self._held_inputs: Inputs | None = None
        self._held_span, self._held = range(0), _NOTHING
        self._unscaled: Array | None = None
        self._values_read = 0
        # Where in a trace each of the samples is.
        self.positions: Indices = np.asarray(samples)
        # ChipWhisperer's usual four, if the set does not say.
        self.samples_per_cycle = max(1.0, traces.samples_per_cycle or 4)
        self._mean, self._scale = self._standardise()

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def width(self) -> int:
        return len(self.positions)

    @property
    def searched(self) -> int:
        """How many samples these were chosen from, each of which gave noise a chance."""
        return self.width

    @property
    def mean(self) -> Floats:
        return self._mean

    @property
    def scale(self) -> Floats:
        """A standard score is (sample - mean) * scale."""
        return self._scale

    @property
    def deviation(self) -> Floats:
        """Each sample's standard deviation, before it was standardised."""
        return reciprocal_root(self._scale**2)

    def scores(self, rows: slice) -> Singles:
        """Returns some of the traces, at all the samples."""
        everything = range(self.width)
        self._hold_if_it_fits(everything)
        if self._holds(everything):
            return self._held[rows]
        step = next(self._batch_rows(self._traces.width)).stop
        starts = range(rows.start, rows.stop, step)
        parts = (slice(start, min(start + step, rows.stop)) for start in starts)
        return np.vstack([self._scores(part, everything) for part in parts])

    def only(self, chosen: Indices) -> "Leakage":
        """Returns the same traces, at some of the samples."""
        if self._unscaled is None:
            self._hold_if_it_fits(range(self.width))
        part = copy.copy(self)
        part.positions, part._progress = self.positions[chosen], None
        part._mean, part._scale = self._mean[chosen], self._scale[chosen]
        part._held_span, part._held, part._unscaled = range(0), _NOTHING, None
        if len(self._held_span) == self.width:
            part._held_span, part._held = range(len(chosen)), self._held[:, chosen]
        elif self._unscaled is not None and len(chosen) <= self.width:
            part._unscaled = self._unscaled.take(chosen, axis=1)
        return part

    def first(self, count: int) -> "Leakage":
        """Returns the first so many traces, standardised by themselves."""
        part = copy.copy(self)
        part._rows, part._progress, part._held_inputs = self._rows[:count], None, None
        part._held_span, part._held = range(0), _NOTHING
        part._mean, part._scale = part._standardise()
        return part

    def around(self, samples: Indices, before: int, after: int) -> "Leakage":
        """Returns the traces at these samples, and this many clock cycles on each side of them."""
        reach = np.arange(-before * self.samples_per_cycle, after * self.samples_per_cycle + 1)
        return self.only(np.unique((samples[:, None] + reach.astype(int)).clip(0, self.width - 1)))

    def first_inputs(self, count: int) -> Inputs:
        return self._inputs(slice(0, min(count, len(self))))

    def batches(self, span: range | None = None) -> Iterator[tuple[Inputs, Singles]]:
        """Yields each batch's columns, and its traces at the samples numbered in `span`."""
        span = range(self.width) if span is None else span
        self._hold_if_it_fits(span)
        first = span.start - self._held_span.start
        for rows in self._batch_rows(len(span)):
            if self._holds(span):
                yield self._inputs(rows), self._held[rows, first : first + len(span)]
            else:
                yield self._inputs(rows), self._scores(rows, span)

    def blocks(self, span: range) -> Iterator[tuple[Inputs, Array]]:
        """As `batches`, but of many more traces, and not standardised. Each overwrites the last."""
        step = min(_BLOCK_ROWS, max(1, 4 * _HELD_VALUES // (len(span) * self._dtype.itemsize)))
        step = -(-len(self) // -(-len(self) // step))
        room = np.empty((step, len(span)), self._dtype)
        for start in range(0, len(self), step):
            rows = slice(start, min(start + step, len(self)))
            if self._unscaled is not None:
                yield self._inputs(rows), np.ascontiguousarray(self._values(rows, span))
                continue
            for part in self._chunk_rows(rows):
                room[part.start - start : part.stop - start] = self._values(part, span)
            yield self._inputs(rows), room[: rows.stop - start]

    def _holds(self, span: range) -> bool:
        return self._held_span.start <= span.start and span.stop <= self._held_span.stop

    def _hold_if_it_fits(self, wanted: range) -> None:
        """Reads ahead, since an attack that goes step by step moves forwards through the trace."""
        room = _HELD_VALUES // len(self)
        if self._holds(wanted) or len(wanted) > room:
            return
        start = max(0, min(wanted.start, self.width - room))
        self._held_span = span = range(start, min(self.width, start + room))
        self._held = np.empty((len(self), len(span)), np.float32)
        for rows in self._chunk_rows(slice(0, len(self))):
            self._held[rows] = self._scores(rows, span)

    def _batch_rows(self, width: int) -> Iterator[slice]:
        step = min(_BATCH_ROWS, max(1, _BATCH_VALUES // max(1, width)))
        return (slice(row, min(row + step, len(self))) for row in range(0, len(self), step))

    def _chunk_rows(self, rows: slice) -> Iterator[slice]:
        """Cuts the rows where the set's chunks end, since a chunk is always read whole."""
        for chunk in self._traces.batches():
            start = max(rows.start, chunk.start - self._rows.start)
            stop = min(rows.stop, chunk.stop - self._rows.start)
            # A row may have more values than the set's, as pairs of samples do.
            step = max(1, 2 * _BATCH_VALUES // max(self.width, self._traces.width))
            yield from (slice(row, min(row + step, stop)) for row in range(start, stop, step))
            if stop == rows.stop:
                return

    def _in_set(self, rows: slice) -> slice:
        return slice(self._rows.start + rows.start, self._rows.start + rows.stop)

    def _inputs(self, rows: slice) -> Inputs:
        if len(self) > _HELD_ROWS:
            return {name: column[self._in_set(rows)] for name, column in self._columns.items()}
        if self._held_inputs is None:
            everything = self._in_set(slice(0, len(self)))
            self._held_inputs = {name: column[everything] for name, column in self._columns.items()}
        return {name: column[rows] for name, column in self._held_inputs.items()}

    def _scores(self, rows: slice, span: range) -> Singles:
        chosen = slice(span.start, span.stop)
        values: Floats = np.subtract(self._values(rows, span), self._mean[chosen], dtype=np.float64)
        values *= self._scale[chosen]
        return values.astype(np.float32)

    def _values(self, rows: slice, span: range) -> Array:
        if self._unscaled is None:
            values = self._read(rows, self.positions[span.start : span.stop])
        else:
            values = self._unscaled[rows, span.start : span.stop]
        self._values_read += values.size
        if self._progress:  # assumes two passes: one for the means, and one for the attack
            self._progress(min(len(self), self._values_read / (2 * self.width)))
        return values

    def _read(self, rows: slice, positions: Indices) -> Array:
        first, stop = int(positions.min()), int(positions.max()) + 1
        values = finite_samples(self._traces, self._in_set(rows), slice(first, stop))
        return values if (np.diff(positions) == 1).all() else values.take(positions - first, axis=1)

    def _standardise(self) -> tuple[Floats, Floats]:
        exact, moments, held = ExactSums(self.width), Moments(self.width, 2), None
        for rows in self._chunk_rows(slice(0, len(self))):
            values = compilable(self._values(rows, range(self.width)))
            self._dtype: np.dtype[Any] = values.dtype
            if self._unscaled is None and len(self) * values[0].nbytes <= 4 * _HELD_VALUES:
                held = np.empty((len(self), self.width), values.dtype) if held is None else held
                held[rows] = values
            if len(self) * self.width < _COMPILED_FROM:
                moments.merge(Moments.of(values))
            else:
                sums = exact if ExactSums.takes(values.dtype) else moments
                sums.add(values, np.arange(len(values)))
        moments.merge(exact.moments())
        if not np.isfinite(moments.sums[2]).all():
            raise LeaklabError(
                f"The samples of {self._traces.path} are too large to correlate. Check the type "
                "that they were imported as, or scale them down."
            )
        self._unscaled = held if self._unscaled is None else self._unscaled[: len(self)]
        return moments.origin + moments.mean, reciprocal_root(moments.central(2))


def reciprocal_root(variance: Floats) -> Floats:
    """Returns 0 where nothing varies, so that a constant correlates with nothing."""
    return np.where(variance > 0, 1 / np.sqrt(np.where(variance > 0, variance, 1)), 0)
