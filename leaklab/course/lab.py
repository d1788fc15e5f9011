"""One lab: where its traces come from and go, and the checks on its exercises."""

import hashlib
import importlib
import inspect
import secrets
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from os import PathLike
from os.path import normpath
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes

from leaklab import canvas, capture, hardware
from leaklab.analysis.intermediates.forgery import Message
from leaklab.course import recording, sources, student_files
from leaklab.course.checks.judging import Work
from leaklab.display import Summary
from leaklab.errors import LeaklabError, check_choice
from leaklab.simulator.models import Choice, model_for
from leaklab.store import TraceSet
from leaklab.wording import source

_SIMULATOR, _STAND_IN = "simulator", "stand-in"
_MODELS = {"cwnano": "nano", "cwhusky-sam4s": "husky"}

# Students keep their notebooks when they upgrade, so an exercise's released name must still work.
_RELEASED_NAMES = {"most_telling": "best_sample"}


class Lab:
    """`target` is "simulator", or the name of the board on your ChipWhisperer.

    "simulator BOARD" simulates another board than the default, and "stand-in BOARD" uses a
    simulated ChipWhisperer. Trace sets go in `folder`. Keys and noise come from traces/seed.txt,
    which is made on first use, so each student has their own, and the same ones every time.
    `model` is the model of simulated power, by name or file; by default it is the board's.
    """

    def __init__(self, number: int, target: str = _SIMULATOR, model: Choice | None = None) -> None:
        if number not in (labs := sources.paths()):
            raise LeaklabError(f"There is no lab {number!r}. Choose {', '.join(map(str, labs))}.")
        kind, _, board = " ".join(str(target).split()).partition(" ")
        check_choice("target", kind, [_SIMULATOR, _STAND_IN, *hardware.boards()])
        self.simulated = kind in (_SIMULATOR, _STAND_IN)
        if board and not self.simulated:
            raise LeaklabError(f'A real board is named alone, as "{kind}".')
        self.board = hardware.board(
            (board or hardware.DEFAULT_BOARD) if self.simulated else kind
        ).name
        self._power = model_for(hardware.board(self.board), model)
        self.folder = sources.traces_of(number)
        self.folder.mkdir(parents=True, exist_ok=True)
        self._number, self._kind, self._seed = number, kind, _seed(number)
        # What each exercise's check last accepted.
        self._passed: dict[str, object] = {}
        self.scope: capture.ChipWhisperer | None = None
        if kind != _SIMULATOR:
            scope = None
            if self.simulated:
                name = _MODELS.get(self.board, "lite")
                scope = capture.StandIn(name, self.board, power=self._power, seed=self._seed)
            # As on the simulator, so that a sample is a cycle throughout the course.
            self.scope = capture.ChipWhisperer(scope=scope, samples_per_cycle=1)

    def __repr__(self) -> str:
        scope = {_SIMULATOR: "the simulator", _STAND_IN: "a stand-in ChipWhisperer"}
        return f"Lab {self._number}, on {self.board} and {scope.get(self._kind, 'a ChipWhisperer')}"

    def experiment(self, variant: str | PathLike[str], **options: Any) -> capture.Experiment:
        """Returns an experiment with this lab's board and seed, unless `options` has others."""
        _check_options("lab.experiment", options, capture.Experiment)
        options = {"board": self.board, "seed": self._seed, **options}
        return capture.Experiment(variant, **options)

    def record(
        self, experiment: capture.Experiment, name: str, traces: int, **options: Any
    ) -> TraceSet:
        """Records the set `name` in this lab's folder, with its scope, and shows the progress.

        An interrupted capture continues, or starts again if its settings have changed. A finished
        set is replaced once the new one is complete. `resume=True` keeps one that has these
        settings, and `resume=False` always starts again. With `scope=None`, the traces come from
        the simulator whatever the target. Other options are those of `capture.record`.
        """
        if not isinstance(name, str | PathLike) or not Path(name).name.strip("."):
            raise LeaklabError(
                f'Give the set a name before the count, such as "aes", not {name!r}.'
            )
        path = self.folder / self._inside(name, "To record elsewhere, use `capture.record`.")
        _check_options("lab.record", options, capture.record)
        options.setdefault("scope", self.scope)
        options.setdefault("power", None if options["scope"] else self._power)
        return recording.record(experiment, path, traces, **options)

    def send(
        self, victim: capture.Experiment, nonce: bytes, aad: bytes, ciphertext: bytes, tag: bytes
    ) -> bytes | None:
        """Sends a message to this lab's target, which holds the key of `victim`.

        Returns what the target decrypted, or None if it rejected the tag.
        """
        from leaklab.course import sending

        return sending.send(victim, self.scope, Message(nonce, aad, ciphertext, tag))

    def write(self, name: str, text: str) -> Path:
        """Saves a cell's text in this lab's folder, with the cell's line numbers if it is C.

        A file that was edited stays as it is until the cell's text changes. Whatever is replaced
        is first copied to the folder `earlier`.
        """
        name = self._inside(name, "To write elsewhere, use `Path.write_text`.")
        file, remark = student_files.save(self.folder, name, text, sys._getframe(1))
        if remark:
            print(remark)
        return file

    def check(self, exercise: str, *work: Any) -> None:
        """Says that an exercise is right, or raises `NotYetError` with a hint."""
        by_name = checks_of(self._number)
        exercise = _RELEASED_NAMES.get(exercise, exercise)
        check_choice(f"exercise of lab {self._number} called", exercise, by_name)
        if not work:
            raise LeaklabError(f'Give the check your answer too, after "{exercise}".')
        print(f"Right. {by_name[exercise](*work)}")
        self._passed[exercise] = work[0]

    def axes(self, title: str, x: str, y: str, *, simulated: bool | None = None) -> Axes:
        """Returns empty axes in the kit's style, whose title says if the traces are simulated."""
        axes = canvas.Canvas(height=3.6).add_subplot()
        axes.set_prop_cycle(color=list(canvas.COLOURS))
        canvas.label(axes, title, self.simulated if simulated is None else simulated, x, y)
        return axes

    def table(
        self,
        title: str,
        names: Sequence[object],
        rows: Iterable[Sequence[object]],
        *,
        simulated: bool | None = None,
    ) -> Summary:
        """Returns a table, which Jupyter shows when it is a cell's value."""
        heading = f"{title} ({source(self.simulated if simulated is None else simulated)})"
        cells = [tuple(map(_cell, row)) for row in (names, *rows)]
        return Summary(brief=heading, heading=heading, table=cells)

    def _inside(self, name: str | PathLike[str], remedy: str) -> str:
        """Returns the name from the lab's folder. A lab replaces files, so it stays in there."""
        # Links are not followed: a student may keep a large set on another disk.
        folder = self.folder.absolute()
        path = Path(normpath(folder / name))
        if folder not in path.parents or Path(name).parts[0] == "~":
            raise LeaklabError(
                f'"{name}" is not inside this lab\'s folder, {self.folder}. Give only a name, with '
                f"no folder before it. {remedy}"
            )
        return str(path.relative_to(folder))


def checks_of(number: int) -> dict[str, Work]:
    """Returns a lab's checks, by the name of their exercise."""
    topic = sources.paths()[number].stem.partition("-")[2].replace("-", "_")
    module = importlib.import_module(f"leaklab.course.checks.{topic}")
    own = {n: value for n, value in vars(module).items() if inspect.getmodule(value) is module}
    return {name: check for name, check in own.items() if not name.startswith("_")}


def _check_options(method: str, options: Iterable[str], passed_to: Work) -> None:
    parameters = inspect.signature(passed_to).parameters.values()
    known = [one.name for one in parameters if one.kind is one.KEYWORD_ONLY]
    for name in options:
        check_choice(f"option of {method} called", name, known)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{value:,}" if type(value) is int else str(value)


def _seed(number: int) -> int:
    path = sources.TRACES / "seed.txt"
    with suppress(FileExistsError), path.open("x", encoding="utf-8") as file:
        file.write(secrets.token_hex(16))
    return int.from_bytes(hashlib.sha256(path.read_bytes() + bytes([number])).digest()[:16])
