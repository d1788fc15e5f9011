"""The labs' sources, and the student's version and the solution made from each.

docs/course.md describes the markers.
"""

import re
from pathlib import Path

from leaklab import data_files

FOLDER = data_files.root() / "notebooks/sources"
TRACES = Path("traces")

_PART = re.compile(
    r"^(?P<indent> *)(?P<comment>#|//) BEGIN SOLUTION\n(?P<solution>.*?)"
    r"(?:^ *(?P=comment) INSTEAD\n(?P<start>.*?))?^ *(?P=comment) END SOLUTION\n",
    re.MULTILINE | re.DOTALL,
)
_ANSWER = re.compile(r"^(# +)>.*\n(?:# +>.*\n)*", re.MULTILINE)


def paths() -> dict[int, Path]:
    """Returns each lab's source, by its number."""
    return {int(path.stem.partition("-")[0]): path for path in sorted(FOLDER.glob("[0-9]*-*.py"))}


def traces_of(number: int) -> Path:
    """Returns the folder that a lab makes beside its notebook."""
    return TRACES / f"lab{number}"


def solution(source: str) -> str:
    return _PART.sub(r"\g<solution>", source)


def for_students(source: str) -> str:
    def blank(part: re.Match[str]) -> str:
        if part["start"] is None:
            return f"{part['indent']}...  # Your code here.\n"
        return re.sub(rf"(?m)^( *){part['comment']} ?", r"\1", part["start"])

    return _ANSWER.sub(r"\1> *Your answer.*\n", _PART.sub(blank, source))
