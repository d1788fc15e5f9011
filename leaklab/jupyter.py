"""How a failure shows in a notebook: one short message, with the user's own lines.

Importing leaklab in IPython installs this. It changes only the kit's errors, and interrupts of the
kit's work. In a lab it shortens every error. `%tb` then shows the whole traceback.
"""

import linecache
import os
import re
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Any

from leaklab.errors import LeaklabError
from leaklab.user_code import uncounted_lines
from leaklab.wording import printable

# Of the user's lines that led to an error, this many are shown from each end.
_END_LINES = 2
_MOST_CHARACTERS = 3000

_Frames = list[tuple[FrameType, int]]


def install(shell: Any) -> None:
    """`shell` is IPython's. A handler that it already has keeps its own kinds of error."""
    their_kinds, their_handler = shell.custom_exceptions, shell.CustomTB

    def show(_shell: Any, kind: type, error: Any, stack: Any, tb_offset: Any = None) -> None:
        if isinstance(error, their_kinds):
            their_handler(kind, error, stack, tb_offset=tb_offset)
            return
        names, frames = shell.user_global_ns, list(traceback.walk_tb(stack))
        has_run = any(frame.f_globals is names for frame, _ in frames)  # or it did not compile
        if message := has_run and _message(error, frames, names):
            error._render_traceback_ = lambda: [message]
        shell.showtraceback((kind, error, stack), running_compiled_code=has_run)
        if message:
            del error._render_traceback_

    def after_cell(_result: object) -> None:
        if _in_a_lab(shell.user_global_ns):
            from leaklab.course import guide

            guide.guard_unfilled(shell.user_global_ns)

    shell.set_custom_exc((Exception, KeyboardInterrupt, *their_kinds), show)
    shell.events.register("post_run_cell", after_cell)


def _in_a_lab(names: dict[str, Any]) -> bool:
    module = sys.modules.get("leaklab.course.lab")
    return isinstance(names.get("lab"), getattr(module, "Lab", ()))


def _message(error: BaseException, frames: _Frames, names: dict[str, Any]) -> str | None:
    """Returns None for an error that IPython should show as usual."""
    own = [(frame, line) for frame, line in frames if frame.f_globals is names]
    in_lab, in_kit = _in_a_lab(names), any(_is_the_kits(frame) for frame, _ in frames)
    cell = "".join(linecache.getlines(own[0][0].f_code.co_filename))

    causes = list(_causes(error))
    for cause in causes:
        if isinstance(cause, KeyboardInterrupt):
            return _with_notes("Interrupted.", cause) if in_lab or in_kit else None
        if isinstance(cause, NameError) and cause.name:
            from leaklab.course import guide

            if advice := guide.about_missing(cause.name, cell, names):
                return f"Not yet. {advice}"
    if not (in_lab or isinstance(error, LeaklabError) or (in_kit and isinstance(error, OSError))):
        return None
    for cause in causes:  # a library may have wrapped a hint in an error of its own
        if isinstance(cause, LeaklabError) and hasattr(cause, "_render_traceback_"):
            return _tidied("\n".join(cause._render_traceback_()))

    # Python would name the class that the kit passed the option on to, which the user never called.
    unknown = re.search(r"unexpected keyword argument '(\w+)'", str(error))
    if unknown and _is_the_kits(frames[-1][0]) and re.search(rf"\b{unknown[1]}\b", cell):
        return "\n".join([f"TypeError: This call has no option {unknown[1]!r}.", *_own_lines(own)])

    lines = [_with_notes(_described(error), error), *_own_lines(own)]
    if in_lab:
        from leaklab.course import guide

        lines += filter(None, [guide.about_unchecked(cell, names)])
    if frames[-1] not in own and not isinstance(error, LeaklabError | OSError):
        lines.append("The error came from a function that this line calls. Run %tb to see where.")
    return "\n".join(lines)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        yield error
        seen.add(id(error))
        error = error.__cause__ or error.__context__


def _is_the_kits(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] == "leaklab"


def _described(error: BaseException) -> str:
    kind = LeaklabError if isinstance(error, LeaklabError) else type(error)
    return f"{kind.__name__}: {error}".removesuffix(": ")


def _with_notes(text: str, error: BaseException) -> str:
    return _tidied(" ".join([text, *getattr(error, "__notes__", [])]))


def _tidied(text: str) -> str:
    """With paths as the file browser has them, and commands as a cell runs them."""
    if (here := Path.cwd()) != here.parent:
        text = text.replace(f"{here}{os.sep}", "")
    text = text.replace("`leaklab ", "`!leaklab ")
    return printable(text[:_MOST_CHARACTERS]) + "..." * (len(text) > _MOST_CHARACTERS)


def _own_lines(own: _Frames) -> list[str]:
    lines = []
    distinct = list({(frame.f_code.co_filename, n): (frame, n) for frame, n in own}.values())
    del distinct[_END_LINES:-_END_LINES]
    for frame, number in distinct:
        file, function = frame.f_code.co_filename, frame.f_code.co_qualname.partition(".")[0]
        is_this_cell = file == own[0][0].f_code.co_filename
        place = "this cell" if is_this_cell else f"the cell that defines {function}"
        code = linecache.getline(file, number).strip()
        lines.append(f"  Line {number + uncounted_lines(frame)} of {place}: {code}")
    return lines
