"""Saves a cell's text as a file, which the student may then edit in either place."""

import ast
import linecache
from pathlib import Path
from types import FrameType

from leaklab.user_code import uncounted_lines

_HIDDEN, _EARLIER = ".saved", "earlier"
_WHY_BLANK = "// The blank lines give each line the number that it has in its cell."


def save(folder: Path, name: str, text: str, caller: FrameType) -> tuple[Path, str | None]:
    """Returns the file, and anything that the student should know about it.

    The file follows the cell when the cell's text has changed since it was last saved. Whatever
    is replaced is first copied to the folder `earlier`.
    """
    file, record = folder / name, folder / _HIDDEN / name
    new = _numbered_as_in_cell(text, file, caller).encode()
    old, saved = (path.read_bytes() if path.exists() else None for path in (file, record))
    replaces = old is not None and _code(old) != _code(new)
    is_edited = old is not None and _code(old) != _code(saved or new)
    remark = None
    if replaces and _code(saved or new) == _code(new):
        remark = (
            f"{file} has been edited, so it is used in place of this cell's text. To go back to "
            "the cell's, rename or delete the file and run the cell again."
        )
    elif old != new:
        if old and replaces:
            copies = _copies(folder / _EARLIER / name)
            goes_back = any(_code(one.read_bytes()) == _code(new) for one in copies[:-1])
            copy = next(one for one in copies if not one.exists() or one.read_bytes() == old)
            _write(copy, old)
            if is_edited or goes_back:
                cause = "Both were edited" if is_edited else "That is an earlier version"
                remark = (
                    f"{file} now has this cell's text. {cause}, so what the file had is kept as "
                    f"{copy}."
                )
        _write(file, new)
    _write(record, new)
    return file, remark


def _code(content: bytes) -> list[bytes]:
    """Neither an editor's line ends nor the text's place in its cell is an edit."""
    return content.removeprefix(_WHY_BLANK.encode()).strip().splitlines()


def _numbered_as_in_cell(text: str, file: Path, caller: FrameType) -> str:
    """Compilers and `check` then name lines by the cell's numbers, which are also the file's."""
    try:
        cell = ast.parse("".join(linecache.getlines(caller.f_code.co_filename)))
    except SyntaxError:
        return text
    starts = [n.lineno for n in ast.walk(cell) if isinstance(n, ast.Constant) and n.value == text]
    if not starts or file.suffix not in (".c", ".h"):
        return text
    start = min(starts, key=lambda line: abs(line - caller.f_lineno)) + uncounted_lines(caller)
    text = "\n" * (start - 1) + text
    return _WHY_BLANK + text if text.startswith("\n") else text


def _copies(named: Path) -> list[Path]:
    """Returns the numbered copies that exist, and then the next free name."""
    copies = [named.with_stem(f"{named.stem}-1")]
    while copies[-1].exists():
        copies.append(named.with_stem(f"{named.stem}-{len(copies) + 1}"))
    return copies


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    draft.write_bytes(content)
    draft.replace(path)
