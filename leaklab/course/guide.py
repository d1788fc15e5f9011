"""Says what to do when a lab's cell needs an unfilled exercise, or a cell that has not run.

`names` is always the notebook's global names. leaklab/jupyter.py calls these functions.
"""

import functools
import re
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from leaklab import course
from leaklab.course import outline, sources
from leaklab.course.outline import Cell

_RUN_ABOVE = "select this cell and choose Run > Run All Above Selected Cell"
_STARTS_A_LAB = re.compile(rb'"lab = course\.Lab\((\d+)')


def guard_unfilled(names: dict[str, Any]) -> None:
    """Makes each empty exercise say so when it is called. Its None would fail somewhere later."""
    from leaklab.course.checks.trials import is_empty

    for cell in outline.cells(names["lab"]._number):
        for name in cell.exercises:
            if callable(function := names.get(name)) and is_empty(function):
                names[name] = _guarded(
                    function, f"{_fill_in(cell, name)} Then run this cell again."
                )


def about_missing(name: str, text: str, names: dict[str, Any]) -> str | None:
    """`text` is the cell that needs `name`. Returns None unless an earlier lab cell makes it."""
    if (number := getattr(names.get("lab"), "_number", None)) is None:
        if not any(_maker(name, _above(text, one)) for one in _labs_with(text, names)):
            return None
        return (
            f"This cell needs `{name}`, from an earlier cell that has not run since the kernel "
            f"started. To continue, {_RUN_ABOVE}. That keeps your code."
        )
    above = _above(text, number)
    if name in names or not (maker := _maker(name, above)):
        return None
    for cell, exercise in _exercises_behind(maker, above):
        if hasattr(names.get(exercise), "_is_unfilled"):
            return (
                f"This cell needs `{name}`, which depends on an exercise. "
                f"{_fill_in(cell, exercise)} Then run the cells from there to here."
            )
    start = textwrap.shorten(maker.text.splitlines()[0], 60, placeholder=" ...")
    return (
        f'This cell needs `{name}`, from the cell under "{maker.heading}" that starts `{start}`. '
        f"It has not run to its end. Run it first, or {_RUN_ABOVE}."
    )


def about_unchecked(text: str, names: dict[str, Any]) -> str | None:
    """Names an exercise that may have made this cell fail."""
    lab = names["lab"]
    if "lab.check(" in text or (index := outline.position(text, lab._number)) is None:
        return None
    cells = outline.cells(lab._number)
    for cell, name in _exercises_behind(cells[index], cells[:index]):
        if name in names and lab._passed.get(name) is not names[name]:
            return f"This cell depends on `{name}`. Make {cell.heading} pass its check first."
    return None


def _fill_in(cell: Cell, name: str) -> str:
    return f"{cell.heading} is not filled in. Write your code in `{name}`, and run its cell."


def _guarded(function: Any, hint: str) -> Callable[..., NoReturn]:
    @functools.wraps(function)
    def unfilled(*_arguments: object, **_named: object) -> NoReturn:
        raise course.NotYetError(hint)

    vars(unfilled)["_is_unfilled"] = True
    return unfilled


def _labs_with(text: str, names: dict[str, Any]) -> list[int]:
    """Returns the labs that a new kernel's cell may be in.

    Neither a file's name nor a cell's text is enough, since other notebooks have similar ones.
    JupyterLab names the notebook, which then says. Otherwise the lab must have run in this folder.
    """
    labs = sources.paths()
    try:
        saved = Path(names.get("__session__", "")).read_bytes()
    except (OSError, TypeError):
        begun = (number for number in labs if sources.traces_of(number).is_dir())
        return [number for number in begun if outline.position(text, number) is not None]
    return [int(digits) for digits in _STARTS_A_LAB.findall(saved) if int(digits) in labs]


def _above(text: str, number: int) -> Sequence[Cell]:
    """A cell that the student added may be anywhere, so every cell counts as above it."""
    return outline.cells(number)[: outline.position(text, number)]


def _maker(name: str, above: Sequence[Cell]) -> Cell | None:
    return next((cell for cell in reversed(above) if name in cell.makes), None)


def _exercises_behind(cell: Cell, above: Sequence[Cell]) -> list[tuple[Cell, str]]:
    """Returns those that a cell's names come from, through any other cells, from first to last."""
    needed, found = set(cell.uses), list[tuple[Cell, str]]()
    for earlier in reversed(above[: above.index(cell)] if cell in above else above):
        if made := needed & earlier.makes:
            found += [(earlier, name) for name in made & earlier.exercises]
            needed = (needed - made) | earlier.uses
    return found[::-1]
