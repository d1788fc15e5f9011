"""Records a lab's set so that its cell can be interrupted, changed and run again.

A set is recorded in its place. Only while a finished set is there does the new one wait in a
hidden folder, under a fixed name. So there is never more than one unfinished set of a name.
"""

import glob
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from leaklab import capture, store
from leaklab.capture import loop
from leaklab.capture.inputs import own_inputs
from leaklab.errors import CannotResumeError, LeaklabError
from leaklab.store.format import is_trace_set, read_header
from leaklab.store.secrets_file import secrets_path
from leaklab.store.writer import check_destination, locked

_HIDDEN = ".recording"


def record(
    experiment: capture.Experiment,
    path: Path,
    traces: int,
    *,
    overwrite: bool = True,
    resume: bool | None = None,
    **options: Any,
) -> store.TraceSet:
    """`Lab.record` describes it. The options are those of `capture.record`."""
    if not isinstance(experiment, capture.Experiment):
        raise LeaklabError("Give an experiment from `lab.experiment`, then a name and a count.")
    loop.check_size(traces, options.get("samples"))
    with _Progress(path.name, traces, shown="progress" not in options) as progress:
        options.setdefault("progress", progress)
        if not overwrite:
            return capture.record(experiment, path, traces, resume=bool(resume), **options)
        check_destination(path, overwrite=True)
        waiting = path.parent / _HIDDEN / "next" / path.name
        waiting.parent.mkdir(parents=True, exist_ok=True)
        call = _Call(experiment, traces, options, path.parent / _HIDDEN)
        with locked(waiting.parent.with_name(f"{path.name}.lock"), f"recording {path}"):
            try:
                _record(call, path, waiting, resume, progress.say)
            except KeyboardInterrupt as interrupt:
                kept = 0 if resume is False else _count(_place(path, waiting))
                interrupt.__notes__ = [
                    f"{kept:,} of {traces:,} traces are kept. Run this cell again to continue."
                    if kept
                    else "Run this cell again to start the capture again."
                ]
                raise
    # Earlier releases left one of these for each interrupted attempt.
    for stale in path.parent.glob(f"{glob.escape(path.name)}{'?' * 8}.partial"):
        _remove(stale)
    return store.load(path)


def _record(
    call: "_Call", path: Path, waiting: Path, resume: bool | None, say: Callable[[str], None]
) -> None:
    if resume and _is_finished(path) and not waiting.exists():
        with suppress(CannotResumeError):
            return call.finish(path)
    place = _place(path, waiting)
    if resume is False:
        _remove(place)
    try:
        if kept := _count(place):
            say(f"found {kept:,} traces of an interrupted capture")
        call.finish(place)
    except CannotResumeError:
        say("they do not fit this capture's settings, so it starts again")
        _remove(place)
        call.finish(place)
    if place == waiting:
        _remove(path)
        for name in (secrets_path, call.note_about, Path):
            with suppress(FileNotFoundError):
                name(waiting).replace(name(path))


def _place(path: Path, waiting: Path) -> Path:
    return waiting if waiting.exists() or _is_finished(path) else path


class _Call:
    def __init__(
        self, experiment: capture.Experiment, traces: int, options: dict[str, Any], notes: Path
    ) -> None:
        self._experiment, self._traces, self._options = experiment, traces, options
        self._notes = notes
        # `resume` takes a setting that is left out from the set. Here that is a change.
        settings = {**getattr(options["scope"], "__dict__", {}), "samples": options.get("samples")}
        self._given = " ".join(name for name, value in settings.items() if value)

    def note_about(self, place: Path) -> Path:
        """Returns the file that says which settings were given to the capture in `place`."""
        folder = place.parent if self._notes in place.parents else self._notes
        return folder / f"{place.name}.given"

    def finish(self, place: Path) -> None:
        note = self.note_about(place)
        if _count(place):
            if note.exists() and note.read_text(encoding="utf-8") != self._given:
                raise CannotResumeError(f"{place} was begun with other settings.")
            self._check_own_inputs(place)
        else:
            _remove(place)
        note.write_text(self._given, encoding="utf-8")
        capture.record(self._experiment, place, self._traces, resume=True, **self._options)

    def _check_own_inputs(self, place: Path) -> None:
        """`resume` compares only the last traces, and a student's edit may change only others."""
        experiment = self._experiment
        if not ((function := experiment.input_function) and experiment.seed_is_given):
            return
        try:
            stored = {name: rows[:] for name, rows in store.load(place).columns.items()}
        except LeaklabError as error:
            raise CannotResumeError(str(error)) from error
        now = own_inputs.columns(function, experiment.seed, range(_count(place)), experiment.widths)
        if not all(np.array_equal(stored.get(n, now[n]), now[n]) for n in now):
            raise CannotResumeError(f"{place} was begun with other inputs.")


class _Progress:
    """One line of a cell's output, which is rewritten as the count rises."""

    def __init__(self, name: str, total: int, shown: bool) -> None:
        self._name, self._total, self._shown, self._is_open = name, total, shown, False

    def __enter__(self) -> "_Progress":
        self(0)
        return self

    def __exit__(self, *_exception: object) -> None:
        if self._is_open:
            print(flush=True)

    def __call__(self, done: int) -> None:
        if self._shown:
            print(f"\r{self._name}: {done:,} of {self._total:,} traces", end="", flush=True)
            self._is_open = True

    def say(self, remark: str) -> None:
        """The remark replaces the count, and is always the longer of the two."""
        if self._shown:
            print(f"\r{self._name}: {remark}.", flush=True)
            self._is_open = False


def _count(place: Path) -> int:
    try:
        return read_header(place).traces if is_trace_set(place) else 0
    except LeaklabError:
        return 0


def _is_finished(place: Path) -> bool:
    count = _count(place)
    return count > 0 and count >= (read_header(place).origin.planned_traces or 0)


def _remove(place: Path) -> None:
    """It is renamed first, so that an interrupt cannot leave half of a set in its place."""
    check_destination(place, overwrite=True)
    secrets_path(place).unlink(missing_ok=True)
    if place.exists():
        aside = place.with_name(f".{place.name}.removed")
        shutil.rmtree(aside, ignore_errors=True)
        shutil.rmtree(place.rename(aside))
