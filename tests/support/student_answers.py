"""Reads tests/course/answers/N.txt, which has answers to lab N as students might write them.

`== NAME` starts an exercise. `-- right` starts a right answer, and `-- wrong: WORDS` a wrong one,
whose hint must have those words before it shows the test. An answer is what goes between the
source's markers. Lines of the form `old ==> new` instead edit the right answer above them.
"""

import re
from dataclasses import dataclass
from textwrap import indent

from helpers import ROOT

from leaklab.course import sources

_BLANK = re.compile(
    r"^( *)(?:#|//) BEGIN SOLUTION\n.*?END SOLUTION\n(?=.*?lab\.check\(\s*\"(\w+)\")", re.M | re.S
)


@dataclass(frozen=True)
class Answer:
    lab: int
    exercise: str
    code: str
    hint: str | None  # None if it is right


def answers(lab):
    path = ROOT / f"tests/course/answers/{lab}.txt"
    found = []
    for exercise, text in _sections("== ", path.read_text(encoding="utf-8")):
        right = None
        for label, code in _sections("-- ", text):
            if "==>" in code:
                edits, code = code.splitlines(), right
                for edit in edits:
                    old, new = re.split(" ==> ?", edit.replace(r"\n", "\n"))
                    assert old in code, f"{exercise} has no {old!r} to edit"
                    code = code.replace(old, new)
            right = code if label == "right" else right
            hint = None if label == "right" else label.removeprefix("wrong: ")
            found.append(Answer(lab, exercise, code, hint))
    return found


def filled(lab, chosen):
    """Returns the lab's source with these answers, and with the solutions to the rest."""
    codes = {answer.exercise: answer.code for answer in chosen}

    def fill(blank):
        return indent(codes[blank[2]], blank[1]) if blank[2] in codes else blank[0]

    return sources.solution(_BLANK.sub(fill, sources.paths()[lab].read_text(encoding="utf-8")))


def _sections(mark, text):
    _, *parts = re.split(rf"(?m)^{mark}(.*)\n", text)
    return [
        (name, body.rstrip() + "\n") for name, body in zip(parts[::2], parts[1::2], strict=True)
    ]
