"""Users' functions of a set's columns, such as a selection function."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from leaklab.analysis.arrays import Array
from leaklab.analysis.missing_columns import point_to_likely_column
from leaklab.analysis.preprocessing.leakage import Inputs
from leaklab.errors import LeaklabError
from leaklab.store import TraceSet
from leaklab.user_code import UserFunction

# Of a function's result. It bounds the memory that one pass takes.
MAX_WORDS = 64


class ColumnFunction:
    """A function, or FILE.py:NAME, whose arguments are named after a set's columns."""

    def __init__(self, function: str | Callable[..., Any], traces: TraceSet, *given: str) -> None:
        self._call = function = _from_file(function) if isinstance(function, str) else function
        self.function: Any = function.loaded() if isinstance(function, UserFunction) else function
        # scared's decorators make an object that takes every column, and passes on the right ones.
        inner = getattr(self.function, "_function", self.function)
        self.name: str = getattr(function, "name", None) or getattr(inner, "__name__", "function")
        arguments = inspect.signature(inner).parameters
        self.given = [name for name in given if name in arguments]
        tag = getattr(self.function, "target_tag", None)
        self.columns = [tag] if tag else _columns(arguments, traces, given)
        if missing := [name for name in self.columns if name not in traces.columns]:
            raise LeaklabError(
                f"{self.name} takes an argument {missing[0]}, and {traces.path} has no such "
                f"column. It has: {', '.join(traces.columns) or 'none'}. "
                f"{point_to_likely_column(traces, missing[0])}".rstrip()
            )
        if not self.columns:
            raise LeaklabError(f"{self.name} must take a column by name, such as plaintext.")

    def __call__(self, inputs: Inputs, **given: Array) -> Array:
        """Passes copies, which the function may change. scared's objects have their own guesses."""
        arguments = {name: inputs[name] for name in self.columns}
        if not hasattr(self.function, "_function"):
            arguments |= {name: given[name] for name in self.given}
        return np.asarray(self._call(**{name: value.copy() for name, value in arguments.items()}))


def _from_file(text: str) -> UserFunction:
    file, _, name = text.rpartition(".py:")
    if not file or not name:
        raise LeaklabError(f"Name the function in {text} too, as FILE.py:FUNCTION.")
    if not (path := Path(f"{file}.py")).is_file():
        raise LeaklabError(f"There is no file {path}.")
    return UserFunction(path.read_bytes(), str(path), name)


def _columns(arguments: Any, traces: TraceSet, given: tuple[str, ...]) -> list[str]:
    return [
        name
        for name, argument in arguments.items()
        if name not in given
        and argument.kind not in (argument.VAR_KEYWORD, argument.VAR_POSITIONAL)
        and (argument.default is argument.empty or name in traces.columns)
    ]


def names_a_function(attack: object) -> bool:
    return callable(attack) or (isinstance(attack, str) and ".py" in attack)
