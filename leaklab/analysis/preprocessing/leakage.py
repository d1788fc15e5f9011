"""Standardised traces, which an attack can read many times in bounded memory."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from leaklab.analysis.arrays import Array, Floats, Indices, Singles
from leaklab.analysis.inputs import finite_samples
from leaklab.store import TraceSet

Inputs = Mapping[str, Array]

# This many values (128 MB) stay in memory between passes. More are read from disk each time.
_HELD_VALUES = 2**25
_HELD_ROWS = 2**17
_BATCH_VALUES = 2**22
_BATCH_ROWS = 1024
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
        self._hold_if_it_fits(range(self.width))
        part = copy.copy(self)
        part.positions, part._progress = self.positions[chosen], None
        part._mean, part._scale = self._mean[chosen], self._scale[chosen]
        if len(self._held_span) == self.width:
            part._held_span, part._held = range(len(chosen)), self._held[:, chosen]
        else:
            part._held_span, part._held = range(0), _NOTHING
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
        for rows in self._batch_rows(self._traces.width):
            self._held[rows] = self._scores(rows, span)

    def _batch_rows(self, width: int) -> Iterator[slice]:
        step = min(_BATCH_ROWS, max(1, _BATCH_VALUES // max(1, width)))
        return (slice(row, min(row + step, len(self))) for row in range(0, len(self), step))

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
        values = self._read(rows, self.positions[chosen])
        values -= self._mean[chosen]
        values *= self._scale[chosen]
        return values.astype(np.float32)

    def _read(self, rows: slice, positions: Indices) -> Floats:
        rows = self._in_set(rows)
        first, stop = int(positions.min()), int(positions.max()) + 1
        values: Floats = finite_samples(self._traces, rows, slice(first, stop))
        if len(positions) < stop - first:
            values = values[:, positions - first]
        self._values_read += values.size
        if self._progress:  # assumes two passes: one for the means, and one for the attack
            self._progress(min(len(self), self._values_read / (2 * self.width)))
        return values.astype(np.float64)

    def _standardise(self) -> tuple[Floats, Floats]:
        # Sums of squares would cancel on a large offset.
        origin = self._read(slice(0, 1), self.positions)[0]
        sums, squares = np.zeros(self.width), np.zeros(self.width)
        for rows in self._batch_rows(self._traces.width):
            values = self._read(rows, self.positions)
            values -= origin
            sums += values.sum(axis=0)
            squares += np.einsum("ij,ij->j", values, values)
        mean = sums / len(self)
        return origin + mean, reciprocal_root(squares / len(self) - mean**2)


def reciprocal_root(variance: Floats) -> Floats:
    """Returns 0 where nothing varies, so that a constant correlates with nothing."""
    return np.where(variance > 0, 1 / np.sqrt(np.where(variance > 0, variance, 1)), 0)
