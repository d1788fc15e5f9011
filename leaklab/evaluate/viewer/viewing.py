"""Chooses what goes into the viewer, within its limits."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from leaklab import store
from leaklab.analysis import TvlaResult
from leaklab.analysis.correlation.cpa import Attack
from leaklab.analysis.inputs import Window, choose_samples, describe, require_traces
from leaklab.analysis.statistics.welch import MAX_ORDER
from leaklab.errors import LeaklabError, check_range
from leaklab.evaluate.viewer import band, curves, leaks, long_tvla
from leaklab.evaluate.viewer.curves import By
from leaklab.evaluate.viewer.page import View
from leaklab.option_names import either, option
from leaklab.store import TraceSet
from leaklab.store.origin import origin_of
from leaklab.store.reader import warnings
from leaklab.wording import counted, source

MAX_SAMPLES = 2**22
MAX_TRACES = 32
# Of all the chosen traces of one set.
MAX_TRACE_VALUES = 2**23
# For an SNR or a correlation, which hold a curve for each byte.
MAX_STATISTIC_SAMPLES = 2**20
_USUAL_TRACES = 4
_USUAL_TRACE_VALUES = 2**20
_GROUPS_SEARCHED = 10_000

_Path = str | PathLike[str]
_own_curves = curves.own


def view(
    traces: TraceSet | _Path,
    other: TraceSet | _Path | None = None,
    *,
    rows: int | Iterable[int] | None = None,
    window: Window | None = None,
    zoom: Window | None = None,
    tvla: bool | TvlaResult | Sequence[bool | TvlaResult] = True,
    order: int = 1,
    snr: By | None = None,
    correlation: By | None = None,
    attack: Attack | None = None,
    curves: Mapping[str, Any] | None = None,
    firmware: _Path | None = None,
    progress: Callable[[float], object] | None = None,
) -> View:
    """Returns a viewer for a set, or for two side by side. docs/viewer.md has its limits.

    `rows` numbers the traces to overlay. Only the samples of `window` go into the page, and it
    opens at those of `zoom`. `tvla` tests each set that has groups, up to `order`; or give a
    result for each set. `snr` and `correlation` take a column or a function, as `by` of
    `analysis.snr`. `attack` shows the correlations of that CPA. `curves` are your own, by name: a
    value for each sample of the first set, or rows of them. `firmware` is the ELF file or the
    cipher's folder, if the set is not of one of the kit's variants. `progress` is called with the
    number of traces tested.
    """
    sets = [_opened(one) for one in ([traces] if other is None else [traces, other])]
    if firmware is not None and not Path(firmware).exists():
        raise LeaklabError(f"There is no firmware at {firmware}.")
    check_range("The order", order, 1, MAX_ORDER)
    tests = _for_each_set(tvla, sets)
    widest = max(one.width for one in sets)
    asked = choose_samples(window, widest)
    has_end = window is not None and len(window) == 2 and window[1] is not None
    windows = [_samples(one, asked, has_end=has_end) for one in sets]
    if (snr or correlation or attack) and max(map(len, windows)) > MAX_STATISTIC_SAMPLES:
        raise LeaklabError(
            f"The viewer's SNR and correlations cover up to {MAX_STATISTIC_SAMPLES:,} samples. "
            f"Choose them with {option('window')}."
        )
    opening = choose_samples(zoom, widest)
    if opening.start >= max(one.stop for one in windows) or opening.stop <= asked.start:
        raise LeaklabError(f"{option('zoom')} lies outside the samples that are shown.")
    named = None if rows is None else _listed(rows)
    chosen = [_rows(one, named, samples) for one, samples in zip(sets, windows, strict=True)]
    own = [] if curves is None else _own_curves(curves, sets[0].width, windows[0])

    parts: list[dict[str, Any]] = []
    done = 0
    for one, name, numbers, samples, test in zip(
        sets, _names(sets), chosen, windows, tests, strict=True
    ):
        part = _Part(one, name, numbers, samples, shown=len(numbers) if named else 1)
        if not has_end:
            part.note_if_cut()
        part.add_band(None if firmware is None else Path(firmware), is_alone=len(sets) == 1)
        part.add_tvla(test, order, _after(done, progress))
        try:
            part.add_statistics(snr, correlation, attack)
        except LeaklabError as error:
            raise LeaklabError(_with_remedy(error)) from error
        part.panels += [] if parts else own
        parts.append(part.to_json())
        done += len(one)
        del part  # its curves, before the next set's are made
    return View({"sets": parts, "zoom": None if zoom is None else [opening.start, opening.stop]})


class _Part:
    """One set's part of the page."""

    def __init__(
        self, traces: TraceSet, name: str, rows: list[int], samples: range, shown: int
    ) -> None:
        self._traces, self._name, self._rows, self._samples = traces, name, rows, samples
        self.panels = [curves.power(traces, rows, samples, shown)]
        self._notes = warnings(traces)
        self._band: band.Band | None = None
        self._tvla: dict[str, str] | None = None
        self._leaks: tuple[list[dict[str, Any]], str] = [], ""

    def note_if_cut(self) -> None:
        if self._samples.stop < self._traces.width:
            self._notes.append(
                f"Only {MAX_SAMPLES:,} of the {self._traces.width:,} samples are shown. Choose "
                f"others with {option('window')}."
            )

    def add_band(self, firmware: Path | None, *, is_alone: bool) -> None:
        """Of two sets, `firmware` may be for the other."""
        for choice in [firmware] if is_alone or not firmware else [None, firmware]:
            try:
                self._band = band.find(self._traces, self._rows, self._samples, choice)
                return
            except LeaklabError as error:
                problem = error
        self._notes.append(f"No instructions are shown. {problem}")

    def add_tvla(
        self, test: bool | TvlaResult, order: int, progress: Callable[[float], object]
    ) -> None:
        traces, samples = self._traces, self._samples
        parts = [test] if isinstance(test, TvlaResult) else []
        if test is True and "group" in traces.columns:
            try:
                parts = long_tvla.in_parts(traces, samples, order, progress)
            except LeaklabError as error:
                self._notes.append(f"No t-curve is shown. {_with_remedy(error)}")
        if not parts:
            return
        result, (brief, text) = long_tvla.joined(parts), long_tvla.report(parts)
        self._tvla = {"brief": brief, "text": self._without_path(text)}
        self._leaks = leaks.listed(result, samples, self._band)
        self.panels += curves.t_curves(result, samples)
        if not result.power.t:
            self._notes.append(f"No t-curve is shown. {result.power.reason}")

    def add_statistics(self, snr: By | None, correlation: By | None, attack: Attack | None) -> None:
        if snr is not None:
            self.panels.append(curves.snr(self._traces, snr, self._samples))
        if correlation is not None:
            self.panels.append(curves.correlation(self._traces, correlation, self._samples))
        if attack is not None:
            self.panels.append(curves.cpa(self._traces, attack, self._samples))

    def to_json(self) -> dict[str, Any]:
        traces, (found, heading) = self._traces, self._leaks
        about = f"{counted(len(traces), f'{source(traces.simulated)} trace')} of "
        about += counted(traces.width, "sample")
        if (made := describe(traces)) != traces.path.resolve().name:
            about += f": {made}"
        return {
            "name": self._name,
            "about": about,
            "simulated": traces.simulated,
            "rows": self._rows,
            "window": [self._samples.start, self._samples.stop],
            "perCycle": _positive(traces.samples_per_cycle),
            "firstCycle": band.first_cycle(origin_of(traces)),
            "interval": _positive(traces.sample_interval),
            "panels": [panel.to_json() for panel in self.panels],
            "band": self._band and self._band.to_json(),
            "tvla": self._tvla,
            "leaks": found,
            "leaksHeading": heading,
            "leaksCaution": leaks.LATE if self._band and not self._band.clock.doubt else "",
            # The page may be passed on, and a path can hold its owner's name.
            "notes": [self._without_path(note) for note in self._notes],
        }

    def _without_path(self, note: str) -> str:
        path = self._traces.path
        return note.replace(str(path), self._name) if path.is_absolute() else note


def _with_remedy(error: LeaklabError) -> str:
    """An analysis may advise a step that the viewer does not take."""
    if option("drop_bad", True) not in str(error):
        return str(error)
    return (
        f"{error} Do that with `{either('leaklab ', 'analysis.')}preprocess`, and view the new set."
    )


def _positive(number: float | None) -> float | None:
    return number if number and 0 < number < math.inf else None


def _after(done: int, progress: Callable[[float], object] | None) -> Callable[[float], object]:
    return lambda count: progress and progress(done + count)


def _opened(given: TraceSet | _Path) -> TraceSet:
    traces = store.load(given) if isinstance(given, str | PathLike) else given
    require_traces(traces)
    return traces


def _names(sets: list[TraceSet]) -> list[str]:
    paths = [one.path.resolve() for one in sets]
    are_alike = len({path.name for path in paths}) < len(set(paths))
    return [f"{path.parent.name}/{path.name}" if are_alike else path.name for path in paths]


def _for_each_set(tvla: object, sets: list[TraceSet]) -> list[bool | TvlaResult]:
    tests: list[Any] = list(tvla) if isinstance(tvla, list | tuple) else [tvla]
    tests *= len(sets) if isinstance(tvla, bool) else 1
    if len(tests) != len(sets) or not all(isinstance(one, bool | TvlaResult) for one in tests):
        raise LeaklabError("`tvla` takes True, False, or a result of analysis.tvla for each set.")
    for test, traces in zip(tests, sets, strict=True):
        if not isinstance(test, TvlaResult):
            continue
        if test.preprocessing["steps"].keys() & {"align", "elastic", "resample", "per_cycle"}:
            raise LeaklabError(
                "That TVLA moved the samples, so its t does not line up with the set. Store the "
                "steps' outcome with analysis.preprocess, and view that."
            )
        # A stream may have been tested, of which the set holds the start.
        has_more = test._is_stored and sum(test.power.traces) > len(traces)
        is_larger = test.power.window.stop > traces.width or has_more
        if is_larger or test._set_name != describe(traces):
            raise LeaklabError(f"That TVLA result is not of {traces.path}.")
    return tests


def _samples(traces: TraceSet, asked: range, *, has_end: bool) -> range:
    """A window may go past the end of the shorter of two sets."""
    if asked.start >= traces.width:
        raise LeaklabError(
            f"The window starts at {asked.start:,}, and {traces.path} has {traces.width:,} samples."
        )
    samples = range(asked.start, min(asked.stop, traces.width))
    if has_end and len(samples) > MAX_SAMPLES:
        raise LeaklabError(
            f"The viewer shows up to {MAX_SAMPLES:,} samples. Narrow {option('window')}."
        )
    return samples[:MAX_SAMPLES]


def _listed(rows: int | Iterable[int]) -> list[int]:
    listed: list[Any] = list(islice(rows, MAX_TRACES + 1)) if isinstance(rows, Iterable) else [rows]
    name = either("--traces", "`rows`")
    if not 0 < len(listed) <= MAX_TRACES or not all(isinstance(row, Integral) for row in listed):
        raise LeaklabError(f"{name} takes the numbers of 1 to {MAX_TRACES} traces.")
    return list(dict.fromkeys(map(int, listed)))


def _rows(traces: TraceSet, named: list[int] | None, samples: range) -> list[int]:
    if named is None:
        count = min(len(traces), _USUAL_TRACES, max(1, _USUAL_TRACE_VALUES // len(samples)))
        rows = list(range(count))
        # So that both groups can be seen, even if one was recorded after the other.
        groups = curves.groups_of(traces, slice(0, _GROUPS_SEARCHED))
        if groups is not None and count > 1:
            rows[-1] = max(rows[-1], int(np.argmax(groups != groups[0])))
        return rows
    for row in named:
        check_range(f"The number of a trace of {traces.path}", row, 0, len(traces) - 1)
    if len(named) * len(samples) > MAX_TRACE_VALUES:
        raise LeaklabError(
            f"The viewer holds up to {MAX_TRACE_VALUES:,} samples of a set's traces. Choose fewer "
            f"traces, or a {option('window')}."
        )
    return named
