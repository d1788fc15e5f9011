"""A capture on any open scope: ranging, windows, retries, resumed settings and the header."""

from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any, Protocol

import numpy as np

from leaklab.capture.experiment import Experiment
from leaklab.capture.inputs.batches import Batch
from leaklab.capture.scopes.interface import Driver, Traces
from leaklab.capture.scopes.layout import Layout
from leaklab.errors import CannotResumeError
from leaklab.store.format import Array, Header
from leaklab.store.model_used import is_from_before_models
from leaklab.store.origin import Origin, ScopeSettings

RANGING_ROUNDS = 8
_RANGING_RUNS = 6
# On a slow scope, Ctrl-C or a fault loses at most this many records.
_SLOW_RECORDS_PER_COMMIT = 50
_BATCHED_ROWS_PER_COMMIT = 512


class Scope(Protocol):
    """What `record` takes: a scope's settings, which `open` turns into `Session(driver)`."""

    def open(self, experiment: Experiment) -> AbstractContextManager["Session"]: ...


class Session:
    """Call `prepare` first."""

    def __init__(self, driver: Driver) -> None:
        self.driver, self.dialect = driver, driver.dialect

    def prepare(self, trial: Batch, samples: int | None, earlier: Header | None) -> Traces:
        """Chooses the settings from trial runs. Returns no rows, only their width and types.

        `samples` is the width that was asked for. `earlier` is the header of a set that is being
        resumed, whose settings are used again.
        """
        driver, samples = self.driver, None if samples is None else int(samples)
        if driver.power:
            is_older = earlier is not None and is_from_before_models(earlier.origin)
            driver.power.choose(continues_textbook=is_older)
        with driver.explaining_errors():
            if earlier:
                self._layout = self._restore(trial, samples, earlier)
            else:
                self._layout = driver.choose_layout(trial, samples)
                if driver.needs_ranging:
                    self._choose_range(trial)
            self._header = driver.header(trial, self._layout)
        cycles = np.empty(0, np.uint32) if driver.counts_cycles else None
        return Traces(np.empty((0, self._layout.samples), np.int16), cycles, {})

    @property
    def chunk_rows(self) -> int | None:
        """The most traces to record between two commits, if the scope limits that."""
        if (runs := self.driver.runs_at_once) > 1:
            return runs * max(1, _BATCHED_ROWS_PER_COMMIT // runs)
        rows = max(1, _SLOW_RECORDS_PER_COMMIT // len(self._layout.starts))
        return rows if self.driver.is_slow else None

    def header(self, origin: Origin) -> Header:
        """Returns the set's header. `origin` describes the experiment."""
        origin |= Origin(**self.driver.firmware, scope=self.driver.name) | self._header.origin
        if self.driver.power:
            origin |= Origin(power_model=self.driver.power.for_origin())
        if (windows := len(self._layout.starts)) > 1:
            note = (
                f"Each trace is stitched from {windows} runs of one input, so it is not a "
                "single-trace measurement."
            )
            origin |= Origin(notes=(note, *origin.notes))
        return replace(self._header, origin=origin)

    def acquire(self, batch: Batch) -> Traces:
        driver, starts, counts = self.driver, self._layout.starts, Counter[str]()
        step = len(batch.rows) if driver.is_stateless else driver.runs_at_once
        parts = [batch.only(index, step) for index in range(0, len(batch.rows), step)]
        order = list(product(range(len(parts)), starts))
        if driver.is_slow:  # window by window, so that the window moves as seldom as possible
            order.sort(key=lambda run: run[1])
        with driver.explaining_errors():
            runs = {(i, start): self._record(parts[i], start, counts) for i, start in order}
        traces = [_stitch([runs[i, start] for start in starts]) for i in range(len(parts))]
        for part in traces:
            counts.update(part.counts)
        counted = [part.cycles for part in traces if part.cycles is not None]
        cycles = _joined(counted) if driver.counts_cycles else None
        return Traces(_joined([part.codes for part in traces]), cycles, dict(counts))

    def _record(self, batch: Batch, start: int, counts: Counter[str] | None = None) -> Traces:
        attempt = partial(self.driver.record, layout=self._layout, start=start)
        return self.driver.until_good(batch, attempt, counts)

    def _choose_range(self, trial: Batch) -> None:
        """Shows the driver the extreme codes of trial runs, until it keeps its range."""
        starts, inputs = self._layout.starts, len(trial.rows)
        runs = list(product(range(min(_RANGING_RUNS, inputs)), starts))
        if self.driver.is_slow:  # one window of each input, but still every window
            numbers = range(max(_RANGING_RUNS, len(starts)))
            runs = [(n % inputs, starts[n % len(starts)]) for n in numbers]
        for rounds_left in reversed(range(RANGING_ROUNDS)):
            codes = np.hstack([self._record(trial.only(i), start).codes for i, start in runs])
            if not self.driver.improve_range(int(codes.min()), int(codes.max()), rounds_left):
                return

    def _restore(self, trial: Batch, samples: int | None, earlier: Header) -> Layout:
        driver, origin = self.driver, earlier.origin
        if (origin.scope, earlier.simulated) != (driver.name, driver.simulated):
            raise CannotResumeError(
                f"The set was begun with the scope {origin.scope}. Resume it with that one, or "
                "start a new set."
            )
        asked: dict[str, Any] = {**driver.asked, "samples": samples}
        # The simulator stores no scope settings. The loop compares its traces instead.
        before = asked | (origin.scope_settings or ScopeSettings()).to_json()
        for name, value in asked.items():
            if value not in (None, before[name]):
                raise CannotResumeError(
                    f"The set was begun with {name} = {before[name]}, not {value}. Resume it with "
                    "the same settings, or start a new set."
                )
        driver.restore(trial, before, origin)
        offset, streamed = before.get("offset", 0), before.get("streamed", False)
        return Layout(driver.buffer, offset, before["samples"], streamed)


def _stitch(windows: Sequence[Traces]) -> Traces:
    """Joins the windows of one input. The cycle count is that of the first run."""
    first, clipped = windows[0], max(window.counts["clipped"] for window in windows)
    codes = _joined([window.codes for window in windows], axis=1)
    return Traces(codes, first.cycles, first.counts | {"clipped": clipped})


def _joined(arrays: Sequence[Array], axis: int = 0) -> Array:
    """A single array is not copied, which keeps the simulator fast."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis)
