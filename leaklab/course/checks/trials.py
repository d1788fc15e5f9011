"""Calls a student's function, and notes what it returned, raised, printed, read and changed."""

import dis
import inspect
import io
import linecache
import pickle
import re
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import redirect_stdout
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from symtable import symtable
from textwrap import indent, shorten
from types import CodeType
from typing import Any, NoReturn

import numpy as np

from leaklab.course import sources
from leaklab.course.checks.values import shown
from leaklab.errors import LeaklabError
from leaklab.user_code import uncounted_lines

Work = Callable[..., Any]

# For errors whose own words do not say what to change.
_ADVICE = {
    r"for \^: 'float'": "In Python, `^` is XOR, and a power is `**`.",
    r"type int which has no callable": "That number is too large for NumPy. Use `math` for it.",
    r"ufunc 'bitwise_\w+' not supp": "Bit operators need integers, and `np.zeros` makes floats.",
}


class NotYetError(LeaklabError):
    """An exercise is unfinished or wrong. The message is a hint."""

    def _render_traceback_(self) -> list[str]:
        """Jupyter then shows the hint alone."""
        return [f"Not yet. {self}"]


@dataclass(frozen=True)
class Trial:
    work: Work
    arguments: Mapping[str, Any]
    answer: Any
    error: Exception | None
    printed: str
    changed: list[str]  # the arguments that it changed in place

    @property
    def has_answer(self) -> bool:
        return self.answer is not None and self.answer is not Ellipsis

    def why_no_answer(self) -> str:
        if self.error:
            return _raised(self.work, self.error)
        if self.printed.strip():
            return "It prints, but returns nothing. The next cells need a value from `return`."
        return "It returns None here. Every path through it must end in `return` and a value."

    def refuse(self, hint: str, wanted: str) -> NoReturn:
        lines = [hint, "The test:"]
        lines += [_labelled(f"  {name} = ", shown(v)) for name, v in self.arguments.items()]
        if self.printed.strip():
            lines.append(f"It printed: {shorten(self.printed, 200, placeholder=' ...')}")
        if not self.error:
            lines.append(_labelled("It returned: ", shown(self.answer)))
        raise NotYetError("\n".join([*lines, _labelled("Expected:    ", wanted)])) from self.error


def attempt(work: Work, arguments: Mapping[str, Any]) -> Trial:
    copies, answer, error = deepcopy(dict(arguments)), None, None
    data = {n: v for n, v in copies.items() if isinstance(v, np.ndarray | list | tuple | dict)}
    before = {name: _contents(value) for name, value in data.items()}
    with redirect_stdout(io.StringIO()) as output, warnings.catch_warnings(action="ignore"):
        try:
            answer = work(*copies.values())
        except NotYetError:  # from an exercise that is not filled in
            raise
        except KeyboardInterrupt as interrupt:
            is_ours = str(getattr(work, "__module__", "")).startswith("leaklab.")
            if not is_ours and (lines := _own_lines(work, interrupt)):
                question = "Your function was still running. Does a loop never end?"
                interrupt.__notes__ = ["\n".join([question, *lines])]
            raise
        except Exception as raised:
            error = raised
    changed = [name for name, value in data.items() if _contents(value) != before[name]]
    return Trial(work, arguments, answer, error, output.getvalue(), changed)


def is_empty(work: Work) -> bool:
    """Returns whether the function does nothing, as the notebook's `...` does."""
    code = getattr(work, "__code__", None)
    if code is None or code.co_names or unused_arguments(work) != _parameters(work):
        return False
    return all(value in (None, Ellipsis, work.__doc__) for value in code.co_consts)


def unused_arguments(work: Work) -> list[str]:
    loaded: set[str] = set()
    for one in instructions(work):
        if "LOAD_FAST" in one.opname or one.opname == "LOAD_DEREF":
            loaded.update(one.argval if isinstance(one.argval, tuple) else [one.argval])
    return [name for name in _parameters(work) if name not in loaded]


def globals_read(work: Work) -> dict[str, Any]:
    known = getattr(work, "__globals__", {})
    names = (one.argval for one in instructions(work) if one.opname == "LOAD_GLOBAL")
    return {name: known[name] for name in names if name in known}


def with_helpers(work: Work) -> list[Work]:
    """Returns it, and the notebook's functions that it calls, directly or through others."""
    found = [work]
    for one in found:
        for value in globals_read(one).values():
            if inspect.isfunction(value) and value.__globals__ is one.__globals__:
                found += [value] * (value not in found)
    return found


def variables_read(work: Work) -> list[str]:
    """Returns the labs' variables that it reads: not tables such as SBOX, nor a student's own."""
    return [
        name
        for name, value in globals_read(work).items()
        if name in _variables_of_the_labs()
        and not callable(value)
        and not (name.isupper() and isinstance(value, np.ndarray))
    ]


def instructions(work: Work) -> Iterator[dis.Instruction]:
    """Yields its bytecode, and that of the functions and comprehensions inside it."""
    pending = [getattr(work, "__code__", None)]
    while pending:
        if isinstance(code := pending.pop(), CodeType):
            yield from dis.get_instructions(code)
            pending += code.co_consts


@cache
def _variables_of_the_labs() -> set[str]:
    texts = (path.read_text(encoding="utf-8") for path in sources.paths().values())
    tables = (symtable(text, "lab", "exec") for text in texts)
    return {one.get_name() for table in tables for one in table.get_symbols() if one.is_assigned()}


def _parameters(work: Work) -> list[str]:
    return list(inspect.signature(work).parameters) if inspect.isfunction(work) else []


def _contents(value: Any) -> bytes:
    return pickle.dumps(value) if isinstance(value, np.ndarray) else repr(value).encode()


def _raised(work: Work, error: Exception) -> str:
    said = f"{type(error).__name__}: {shorten(str(error), 300, placeholder=' ...')}"
    advice = [hint for words, hint in _ADVICE.items() if re.search(words, said)]
    return "\n".join([f"It raised {said}", *_own_lines(work, error), *advice])


def _own_lines(work: Work, error: BaseException) -> list[str]:
    notebook = getattr(work, "__globals__", {})
    own = [(f, n) for f, n in traceback.walk_tb(error.__traceback__) if f.f_globals is notebook]
    lines = []
    for frame, number in own:
        source = linecache.getline(frame.f_code.co_filename, number).strip()
        place = f"  at line {number + uncounted_lines(frame)} of its cell"
        lines.append(f"{place}: {source}" if source else place)
    return list(dict.fromkeys(lines))  # a comprehension or a recursion repeats its line


def _labelled(label: str, text: str) -> str:
    return label + indent(text, " " * len(label)).lstrip()
