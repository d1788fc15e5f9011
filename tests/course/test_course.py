"""Every lab's solution runs and shows what its text says, and its student's version is unsolved."""

import json
import re
import sys
from itertools import groupby, zip_longest

import jupytext
import nbformat
import pytest
from helpers import ROOT
from kernels import Kernel
from student_answers import answers, filled

from leaklab import LeaklabError, store
from leaklab.course import Lab, NotYetError, notebooks, outline, sources
from leaklab.course.lab import checks_of

LABS = sources.paths()
every_lab = pytest.mark.parametrize("number", LABS)
STAND_IN = "stand-in cwlite-xmega"

# What a lab's text promises, as patterns that its output must hold in this order.
PROMISED = {
    1: [r"the region holds 9\.\d", r"shows most at cycle \d\d?\n"],
    2: [
        r"cwnano: .* r = 1\.00\. The worst error is 0\.00",
        r"cwlite-\w+: .* r = 0\.00\. The worst error is 0\.00",
        r"From the time: (\d+) ones\nThe truth: +\1 ones",
        r"gcm-nct .* 200 +gcm-ct .* 1 +1 +gcm-ctp .* 1 +1 ",
    ],
    3: [
        r"Read: +(\w{32})\nThe truth: \1",
        r"its tag: +the bank rejects",
        r"your tag: +the bank accepts b'Pay 666",
        "accepted, and decrypted",
        "H +not found",
        # On the XMEGA one trace does not always settle which level is 1.
        r"confident +(yes|no\.[^%]*?Which\s+level\s+is\s+1)",
    ],
    4: ["timing +pass.* power +leak", "power +pass", "stm32f303, fitted", "power +leak"],
    5: [
        r"Recovered: (\w{32})\nThe truth: \1",
        "confident +yes",
        "confident +yes",
        "decrypted to .*Constant time!",
    ],
    6: [
        "power +pass",
        "power +leak",
        r"cycle \d+: .* in add ",
        "leak. The groups differ at order 2",
    ],
    7: [
        "cortex-m0 +leak +leak +leak +cortex-m3 +leak +pass +pass",
        "umull +cortex-m4 +pass .*umull +cortex-m3 +leak",
        "cortex-m3 +leak +leak +leak +cortex-m4 +pass +pass +leak",
    ],
    8: [
        "door lock .* gcm-ctp +gcm-ctp +chacha20-poly1305 ",
        "camera .* chacha20-poly1305-umull +chacha20-poly1305 ",
        "confident +yes",
    ],
    9: ["200, simulated", "confident +no", r"The key is \w{32}", "confident +yes"],
}


def code_cells(number, solved):
    cells = notebooks.notebook(LABS[number], solved=solved).cells
    return [cell for cell in cells if cell.cell_type == "code"]


def is_check(code):
    return "lab.check(" in code


def code_for(number, target, solved):
    first, *rest = code_cells(number, solved)
    assert first.metadata.tags == ["parameters"]
    assert first.source.startswith('TARGET = "simulator"')
    return [f"TARGET = {target!r}", *(cell.source for cell in rest)]


def kernel_in(folder):
    (folder / "traces").mkdir(exist_ok=True)
    (folder / "traces/seed.txt").write_text("tests")
    return Kernel(folder)


def run_solution(kernel, number, target, cells=None):
    text = ""
    for code in cells or code_for(number, target, solved=True):
        ran = kernel.run(code)
        assert (ran.error, ran.warnings) == ("", ""), code
        assert "Right. " in ran.text or not is_check(code), code
        text += ran.text
    for pattern in PROMISED.get(number, []):
        found = re.search(pattern, text)
        assert found, f"{pattern} is not in {text}"
        text = text[found.end() :]


def run_unfilled(kernel, cells):
    """Each cell works, or says in a few words what to do first. No check passes."""
    for code in cells:
        ran = kernel.run(code)
        assert ran.warnings == "", code
        if ran.error or is_check(code):
            assert ran.error.startswith("Not yet. ") and ran.is_short, f"{code}\n{ran.error}"


def run_lab(number, target, folder):
    """The student's cells follow the solution in its kernel, so little is recorded twice."""
    blank, solved = (code_for(number, target, solved) for solved in (False, True))
    exercises = frozenset().union(*(cell.exercises for cell in outline.cells(number)))
    with kernel_in(folder) as kernel:
        run_solution(kernel, number, target)
        unfilled = [
            ours
            for ours, theirs, cell in zip(blank, solved, outline.cells(number), strict=True)
            if ours != theirs or is_check(ours) or (cell.uses & exercises and "record" not in ours)
        ]
        run_unfilled(kernel, unfilled + [code for code in unfilled[::-1] if not is_check(code)])
        kernel.must_run("%reset -f")  # what a restart does to the names
        run_unfilled(kernel, blank[::-1])


@pytest.mark.end_to_end
@every_lab
def test_the_solution_runs_and_unfilled_cells_say_what_to_do(number, tmp_path):
    run_lab(number, "simulator", tmp_path)


@pytest.mark.acceptance
@every_lab
def test_other_right_answers_work_in_the_cells_after_them(number, tmp_path):
    right = [answer for answer in answers(number) if answer.hint is None]
    forms = [list(own) for _, own in groupby(right, lambda answer: answer.exercise)]
    with kernel_in(tmp_path) as kernel:
        for chosen in zip_longest(*(own[1:] for own in forms)):
            book = jupytext.reads(filled(number, filter(None, chosen)), fmt="py:percent")
            cells = [cell.source for cell in book.cells if cell.cell_type == "code"]
            run_solution(kernel, number, "simulator", cells)


# Sends the kernel the stop button's signal, when a capture first has traces.
STOP_SOON = """
import signal, leaklab.course.recording as recording, leaklab.store.writer as writer
def stop(progress, done, show=recording._Progress.__call__, rows=writer.MAX_CHUNK_ROWS):
    if done:
        recording._Progress.__call__, writer.MAX_CHUNK_ROWS = show, rows
        signal.raise_signal(signal.SIGINT)
recording._Progress.__call__, writer.MAX_CHUNK_ROWS = stop, 16
del stop
"""


@pytest.mark.acceptance
@every_lab
def test_every_cell_unfilled_in_both_directions_and_interrupted(number, tmp_path):
    blank = code_for(number, "simulator", solved=False)

    def sets():
        return {path.parent: len(store.load(path.parent)) for path in tmp_path.rglob("samples")}

    with kernel_in(tmp_path) as kernel:
        run_unfilled(kernel, blank)
        first = sets()
        run_unfilled(kernel, blank[::-1])
        assert sets() == first

        stopped = 0
        for code in code_for(number, "simulator", solved=True):
            if re.search(r"lab\.record\(|^two_keys|first_cycles\(", code):
                before = sets()
                kernel.must_run(STOP_SOON)
                assert re.fullmatch(r"Interrupted\. .* are kept\. .*", kernel.run(code).error)
                assert sets().items() >= before.items()
                assert "of an interrupted capture" in kernel.must_run(code)
                stopped += 1
            else:
                kernel.must_run(code)
        assert stopped
        assert sets().items() >= first.items()
        assert [path for path in sets() if path.parent.name != f"lab{number}"] == []
        assert list(tmp_path.rglob("*.partial")) == []

    with kernel_in(tmp_path) as restarted:
        run_unfilled(restarted, blank[::-1])


@pytest.mark.parametrize(
    "number", [pytest.param(n, marks=[] if n == 2 else pytest.mark.acceptance) for n in LABS]
)
def test_on_the_stand_in_xmega(number, tmp_path):
    run_lab(number, STAND_IN, tmp_path)


@every_lab
def test_the_students_version_gives_nothing_away(number):
    source = LABS[number].read_text(encoding="utf-8")
    hidden, shown, solving = set(), set(), False
    for line in map(str.strip, source.splitlines()):
        if mark := re.fullmatch(r"(?:#|//) (BEGIN SOLUTION|INSTEAD|END SOLUTION)", line):
            solving = mark[1] == "BEGIN SOLUTION"
        elif solving or re.match(r"# +>", line):
            hidden.add(line.lstrip("#/ "))
        else:
            shown.add(line.lstrip("#/ "))

    def lines(solved):
        cells = notebooks.notebook(LABS[number], solved=solved).cells
        text = "\n".join(cell.source for cell in cells)
        assert not re.search("SOLUTION|INSTEAD", text)
        return {line.strip().lstrip("#/ ") for line in text.splitlines()}

    assert len(hidden - shown) > 10
    assert hidden <= lines(solved=True)
    assert (hidden - shown) & lines(solved=False) == set()


@every_lab
def test_a_lab_has_its_parts_and_uses_each_check(number):
    source = LABS[number].read_text(encoding="utf-8")
    for part in (f"# Lab {number}: ", "**Goals.**", "**Prerequisites.**", "## Questions"):
        assert part in source
    questions = source.partition("## Questions")[2]
    asked = len(re.findall(r"(?m)^# \d+\. ", questions))
    assert sources.for_students(questions).count("*Your answer.*") == asked > 0
    assert set(re.findall(r'lab\.check\(\s*"(\w+)"', source)) == set(checks_of(number))


def test_the_markers():
    source = (
        "def f():\n    # BEGIN SOLUTION\n    return 1\n    # END SOLUTION\n"
        "  // BEGIN SOLUTION\n  good();\n"
        "  // INSTEAD\n  // if (x)\n  //   bad();\n  // END SOLUTION\n"
        "# 1. Why?\n#\n#    > Because\n#    > of this.\n"
    )
    assert sources.solution(source) == (
        "def f():\n    return 1\n  good();\n# 1. Why?\n#\n#    > Because\n#    > of this.\n"
    )
    assert sources.for_students(source) == (
        "def f():\n    ...  # Your code here.\n  if (x)\n    bad();\n"
        "# 1. Why?\n#\n#    > *Your answer.*\n"
    )


@pytest.fixture
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0,), "no lab 0"),
        (("1",), "no lab '1'"),
        ((1, "simulater"), "Did you mean simulator"),
        ((1, "stand-in xmega"), "cwlite-xmega"),
        ((1, "cwlite-arm cwnano"), "named alone"),
    ],
)
def test_a_bad_lab_or_target(in_scratch, arguments, message):
    with pytest.raises(LeaklabError, match=message):
        Lab(*arguments)


def test_an_exercise_keeps_its_released_name(in_scratch):
    with pytest.raises(NotYetError, match="same answer in every test"):
        Lab(1).check("most_telling", lambda samples, groups: 0)


def test_the_stored_notebooks_match_their_sources(tmp_path):
    def contents(paths):
        return {path.name: json.loads(path.read_bytes()) for path in paths}

    fresh = contents(notebooks.write(tmp_path, solved=False).written)
    assert len(fresh) == len(LABS)
    assert contents(ROOT.glob("notebooks/*.ipynb")) == fresh, "Run `make notebooks`."


def test_an_unknown_exercise(in_scratch):
    with pytest.raises(LeaklabError, match="Did you mean period"):
        Lab(1).check("periods", len)


def test_a_real_board_is_not_called_simulated(in_scratch):
    lab = Lab(1, "cwlite-xmega")
    assert (lab.board, lab.simulated, lab.scope.scope) == ("cwlite-xmega", False, None)
    assert lab.axes("Power", "x", "y").get_title("left") == "Power (measured)"


def test_each_student_and_lab_has_a_lasting_key(tmp_path, monkeypatch):
    def key(student, number):
        (tmp_path / student).mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / student)
        return Lab(number).experiment("aes-sbox").key

    assert len({key("a", 1), key("a", 2), key("b", 1), key("a", 1)}) == 3


def test_the_command_writes_the_labs_and_keeps_a_students_work(leaklab, tmp_path):
    assert f"Wrote {len(LABS)} notebooks in labs" in leaklab("lab --no-open").out
    first, second, *_ = written = sorted((tmp_path / "labs").iterdir())
    assert [path.stem for path in written] == [path.stem for path in LABS.values()]
    book = nbformat.read(first, as_version=4)
    nbformat.validate(book)
    assert any("Your code here" in cell.source for cell in book.cells)

    first.write_text("my work")
    second.unlink()
    again = leaklab("lab --json").json
    assert [tmp_path / path for path in again["written"]] == [second]
    assert len(again["kept"]) == len(LABS) - 1

    assert leaklab("lab --solutions --no-open").status == 0
    assert first.read_text() == "my work"
    solutions = [
        path.read_text(encoding="utf-8") for path in tmp_path.glob("labs/*-solution.ipynb")
    ]
    assert len(solutions) == len(LABS)
    assert not any("Your code here" in text or "*Your answer.*" in text for text in solutions)


@pytest.mark.parametrize("folder", ["file", "file/labs"])
def test_the_command_refuses_a_file_as_its_folder(leaklab, tmp_path, folder):
    (tmp_path / "file").write_text("my work")
    outcome = leaklab("lab --no-open", folder)
    assert outcome.status == 2
    assert re.search("file.* not a folder", outcome.err)
    assert (tmp_path / "file").read_text() == "my work"


def test_the_command_says_what_to_install(leaklab, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "jupyterlab", None)
    outcome = leaklab("lab")
    assert (outcome.status, "leaklab[jupyter]" in outcome.err) == (2, True)
    assert not (tmp_path / "labs").exists()


@pytest.mark.parametrize(("exit_status", "status"), [(0, 0), (1, 2)])
def test_the_command_starts_jupyter_among_the_labs(leaklab, tmp_path, exit_status, status):
    # `python -m` looks in its own folder first.
    (tmp_path / "labs").mkdir()
    (tmp_path / "labs/jupyterlab.py").write_text(f"open('ran', 'w'); exit({exit_status})")
    assert leaklab("lab").status == status
    assert (tmp_path / "labs/ran").exists()
