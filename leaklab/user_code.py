"""Runs functions that users write in files of their own, and numbers their cells' lines."""

import linecache
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from types import FrameType
from typing import Any

from leaklab.errors import LeaklabError


@dataclass(frozen=True)
class UserFunction:
    """It holds the file's text, so that it can be sent to a machine that lacks the file."""

    source: bytes
    file: str
    name: str

    def __call__(self, *arguments: object, **named: object) -> Any:
        return self._explained(lambda: _load(self)(*arguments, **named))

    def loaded(self) -> Any:
        """Returns the function itself, for example to read its signature."""
        return self._explained(lambda: _load(self))

    def _explained(self, action: Callable[[], Any]) -> Any:
        try:
            return action()
        except LeaklabError:
            raise
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == self.file]
            place = f"{self.file}:{lines[-1]}" if lines else self.file
            raise LeaklabError(f"{place} raised {type(error).__name__}: {error}") from error


@lru_cache
def _load(function: UserFunction) -> Callable[..., Any]:
    names: dict[str, Any] = {"__name__": __name__, "__file__": function.file}
    exec(compile(function.source, function.file, "exec"), names)
    if not callable(found := names.get(function.name)):
        raise LeaklabError(f"{function.file} has no function named {function.name}.")
    return found  # type: ignore[no-any-return]


def uncounted_lines(frame: FrameType) -> int:
    """Returns how many blank lines IPython dropped from the top of the cell that a frame is in."""
    cell, names = "".join(linecache.getlines(frame.f_code.co_filename)), frame.f_globals
    history = names.get("_ih") or ()
    for typed in (str(names.get(f"_i{number}")) for number in reversed(range(len(history)))):
        if typed.strip() == cell.strip():
            return typed[: typed.index(cell.strip())].count("\n")
    return 0
