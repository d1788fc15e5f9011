"""Results go to standard output, as text or as one JSON object; progress goes to standard error."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from leaklab.errors import LeaklabError

SCHEMA = 1


class InterruptedRunError(LeaklabError):
    """Ctrl-C, with any notes on what was kept."""


def printable(text: object) -> str:
    """Text from a file must not be able to drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(text))


def emit(as_json: bool, result: dict[str, Any], lines: Iterable[str]) -> None:
    if as_json:
        print(json.dumps({"schema": SCHEMA, **result}, allow_nan=False))
    else:
        print(printable("\n".join(lines)))


def warn(text: str) -> None:
    print(f"Note: {printable(text)}", file=sys.stderr)


def columns(rows: Iterable[tuple[str, object]], indent: str = "") -> list[str]:
    """Names and values, lined up. A value of None is left out."""
    shown = [(name, value) for name, value in rows if value is not None]
    width = max(len(name) for name, _ in shown)
    return [f"{indent}{name:<{width}}  {value}" for name, value in shown]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def source(simulated: bool) -> str:
    return "simulated" if simulated else "measured"


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the amount done. Draws only on a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(
        console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task(description, total=total)
        try:
            yield lambda done: bar.update(task, completed=done)
        except KeyboardInterrupt as interrupt:  # Typer would exit without a word of what was kept
            notes = getattr(interrupt, "__notes__", [])
            raise InterruptedRunError(" ".join(["Interrupted.", *notes])) from None
