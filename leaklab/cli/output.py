"""Results go to standard output, as text or as one JSON object; progress goes to standard error."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

from leaklab.cli.options import save_picture
from leaklab.errors import LeaklabError
from leaklab.wording import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from leaklab.display import Result
    from leaklab.store import TraceSet
    from leaklab.store.stream import Stream

SCHEMA = 1
_LOG_SECONDS = 60


class _Plotted(Protocol):
    def plot(self) -> "Figure": ...


class InterruptedRunError(LeaklabError):
    """Ctrl-C, with any notes on what was kept."""


def emit(as_json: bool, result: dict[str, Any], lines: Iterable[str]) -> None:
    if as_json:
        print(json.dumps({"schema": SCHEMA, **result}, allow_nan=False))
    else:
        print(printable("\n".join(lines)))


def show(
    as_json: bool,
    result: "Result",
    plot: Path | None = None,
    samples_of: "TraceSet | Stream | None" = None,
    firmware: Path | None = None,
) -> None:
    """Prints a result as it describes itself. `plot` is a file for its plot, if it has one.

    `samples_of` is the set whose samples the plot shows, if they are still as they were recorded.
    """
    if plot:
        figure = cast("_Plotted", result).plot()
        if samples_of is not None:
            with_instructions(figure, samples_of, firmware=firmware)
        save_picture(figure, plot)
    emit(as_json, result.to_json(), [] if as_json else [str(result.summary())])


def with_instructions(
    figure: "Figure", traces: "TraceSet | Stream", index: int = 0, firmware: Path | None = None
) -> "Figure":
    """Labels them if the window is narrow and the firmware is known. That is no error otherwise."""
    from leaklab.evaluate.instruction_labels import label_instructions

    with suppress(LeaklabError):
        label_instructions(figure, traces, index, firmware=firmware)
    return figure


def warn(*notes: str) -> None:
    for note in notes:
        print(f"Note: {printable(note)}", file=sys.stderr)


def fail(message: str) -> None:
    print(f"leaklab: {printable(message)}", file=sys.stderr)


class _Pace:
    """Counts from the first report, since a resumed capture starts part of the way along."""

    def __init__(self, total: int) -> None:
        self._total, self._logged = total, time.monotonic()
        self._first: tuple[float, float] | None = None

    def describe(self, done: float) -> str:
        now = time.monotonic()
        began, done_then = self._first = self._first or (now, done)
        text = f"{done:,.0f} of {self._total:,}"
        if done <= done_then or now <= began:
            return text
        rate = (done - done_then) / (now - began)
        left = timedelta(seconds=round((self._total - done) / rate))
        return f"{text}, {rate:,.{int(rate < 10)}f} a second, {left} left"

    def is_time_to_log(self) -> bool:
        is_time = time.monotonic() >= self._logged + _LOG_SECONDS
        if is_time:
            self._logged = time.monotonic()
        return is_time


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with the amount done. A log gets a line a minute, not a bar."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    layout = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[pace]}"),
    )
    with Progress(
        *layout, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task, pace = bar.add_task(printable(description), total=total, pace=""), _Pace(total)

        def update(done: float) -> None:
            text = pace.describe(done)
            bar.update(task, completed=done, pace=text)
            if bar.disable and pace.is_time_to_log():
                print(f"{printable(description)}: {text}", file=sys.stderr, flush=True)

        try:
            yield update
        except KeyboardInterrupt as interrupt:  # Typer would exit without a word of what was kept
            notes = getattr(interrupt, "__notes__", [])
            raise InterruptedRunError(" ".join(["Interrupted.", *notes])) from None
