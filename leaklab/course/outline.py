"""What each of a lab's code cells makes and uses, read from the lab's source."""

import ast
import re
import symtable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache

from leaklab.course import sources

# Of difflib's similarity between words, at which a cell counts as an edited copy of a lab's.
_SIMILAR = 0.8


@dataclass(frozen=True)
class Cell:
    text: str
    # The nearest heading above it, such as "Exercise 2".
    heading: str
    makes: frozenset[str]
    uses: frozenset[str]
    # The functions in it that the student fills in.
    exercises: frozenset[str]


@cache
def cells(number: int) -> tuple[Cell, ...]:
    source = sources.for_students(sources.paths()[number].read_text(encoding="utf-8"))
    found, heading = [], ""
    for part in re.split(r"(?m)^# %%", source)[1:]:
        kind, _, text = part.partition("\n")
        if "[markdown]" in kind:
            heading = [heading, *re.findall(r"(?m)^# #+ (.*)", text)][-1]
        else:
            found.append(_cell(text.strip(), heading))
    return tuple(found)


def position(text: str, number: int) -> int | None:
    """Returns the index of the lab's cell that has this text, or nearly."""
    words = [_words(cell.text) for cell in cells(number)]
    close = get_close_matches(_words(text), words, 1, _SIMILAR)
    return words.index(tuple(close[0])) if close else None


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[A-Za-z_]\w*", text))


def _cell(text: str, heading: str) -> Cell:
    tree, table = ast.parse(text), symtable.symtable(text, "cell", "exec")
    makes = {one.get_name() for one in table.get_symbols() if one.is_local()}
    exercises = {
        node.name
        for node in tree.body
        if isinstance(node, ast.FunctionDef) and ast.unparse(node.body[-1]) == "..."
    }
    uses = _globals_in(table) - makes
    return Cell(text, heading, frozenset(makes), frozenset(uses), frozenset(exercises))


def _globals_in(table: symtable.SymbolTable) -> set[str]:
    own = {one.get_name() for one in table.get_symbols() if one.is_global()}
    return own.union(*map(_globals_in, table.get_children()))
