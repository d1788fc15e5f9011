"""Each student gets a challenge that the hand-out alone solves, and any returned file is marked."""

import csv
import io
import itertools
import json
import os
import re
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import filelock
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leaklab import store
from leaklab.capture import Experiment
from leaklab.course import answer_key, challenge_tasks, challenges, marking, roster
from leaklab.course.challenge_tasks import TASKS
from leaklab.errors import LeaklabError

SOLUTIONS = {
    "spa": "spa {}",
    "aes": "cpa {} --attack aes-first-round",
    "ghash": "cpa {} --attack ghash",
    "jitter": "cpa {} --attack aes-first-round --align",
}


@pytest.fixture(scope="module", autouse=True)
def the_same_draws_every_time():
    with pytest.MonkeyPatch.context() as patch:
        seeds = itertools.count(2**127)
        patch.setattr(challenges.secrets, "randbits", lambda bits: next(seeds))
        yield


@pytest.fixture(scope="module")
def handout(tmp_path_factory):
    return challenges.make(tmp_path_factory.mktemp("class"), ["s01"]).handouts[0]


@pytest.fixture
def students(tmp_path):
    """An answer key alone, which is all that marking needs."""
    return enrol(tmp_path / "class", ["s1", "s2", "s3", "s10"])


def enrol(folder, names):
    (folder / answer_key.FOLDER).mkdir(parents=True)
    enrolled = {}
    for number, name in enumerate(names):
        seeds = {"spa": 2 * number, "tvla": 0, "aes": 2 * number + 1}
        enrolled[name] = answer_key.Student(
            name,
            roster.folder_name(name, [student.folder for student in enrolled.values()]),
            f"c0de{number}",
            {task: TASKS[task].answer(seed) for task, seed in seeds.items()},
            {task: hex(seed) for task, seed in seeds.items()},
        )
        answer_key.save(folder, enrolled[name])
    return enrolled


def filled(student, **changes):
    lines = {"handout": student.code, **student.answers, **changes}
    return "".join(f"{name} = {value}\n" for name, value in lines.items() if value is not None)


def hand_in(files):
    for name, content in files.items():
        (path := Path("returned", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def marks(leaklab, files):
    hand_in(files)
    answer = leaklab("mark class returned --json").json
    rows = {row["student"]: (row["score"], " ".join(row["remarks"])) for row in answer["students"]}
    return rows | {entry["file"]: entry["reason"] for entry in answer["unclaimed"]}


def contents(folder):
    return {
        p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()
    }


def challenge(leaklab, names, options=""):
    Path("roster.txt").write_text("\n".join(names), encoding="utf-8")
    return leaklab("challenge roster.txt -o class --json", options)


@pytest.mark.end_to_end
def test_a_student_gets_full_marks_from_the_archive_alone(handout, leaklab):
    assert handout.archive.stat().st_size < 4e6
    shutil.unpack_archive(handout.archive, "returned")
    own = Path("returned/s01")
    assert contents(own) == contents(handout.folder)
    answers = {t: leaklab(c.format(own / t), "--json").json["secret"] for t, c in SOLUTIONS.items()}
    verdicts = {s.name: leaklab("tvla --json", s).json["verdict"] for s in own.glob("tvla/*")}
    assert set(verdicts.values()) == {"leak", "pass"}
    answers["tvla"] = " ".join(name for name, verdict in verdicts.items() if verdict == "leak")
    assert not leaklab(SOLUTIONS["aes"].format(own / "jitter"), "--json").json["confident"]

    command = ["mark", handout.folder.parents[1], "returned"]
    assert re.search(r"s01 +(blank +){5}0/5\n$", leaklab(*command).out)
    form = own / "answers-s01.txt"
    form.write_text(re.sub(r"(?m)^(\w+) = $", lambda m: m[0] + answers[m[1]], form.read_text()))
    assert re.search(r"s01 +(right +){5}5/5\n$", leaklab(*command).out)


def test_a_handout_holds_no_secret_and_the_anonymous_sets_look_alike(handout):
    seeds = [int(seed, 16) for seed in handout.student.seeds.values()]
    hidden = [seed.to_bytes(16) for seed in seeds]
    hidden += [Experiment("gcm-nct", seed=seed).key for seed in seeds]
    hidden += [bytes.fromhex(handout.student.answers[task]) for task in SOLUTIONS]
    everything = b"".join(contents(handout.folder).values())
    assert not any(s in everything or s.hex().encode() in everything for s in hidden)
    assert b"seed" not in everything and b'"key"' not in everything

    sets = list(handout.folder.glob("tvla/*"))
    assert len({(path / "zarr.json").read_bytes() for path in sets}) == 1
    for path in sets:
        assert (store.load(path).columns["group"][:].reshape(-1, 20).sum(axis=1) == 10).all()
    if os.name == "posix":
        assert (handout.folder.parents[1] / "answer-key").stat().st_mode & 0o077 == 0


def test_late_students_and_lost_handouts_change_nothing_else(leaklab):
    first = challenge(leaklab, ["s/01", "s02"], "--tasks aes").json
    assert [Path(row["zip"]).name for row in first["students"]] == ["s-01.zip", "s02.zip"]
    Path("class/handouts/s02/notes.txt").write_text("tried")
    before = contents(Path("class"))
    shutil.rmtree("class/handouts/s-01")
    Path("class/handouts/s02.zip").unlink()

    later = challenge(leaklab, ["s:01", "S02", "s/01"]).json
    assert [(Path(row["folder"]).name, row["status"]) for row in later["students"]] == [
        ("s-01-2", "new"),
        ("s02", "restored"),
        ("s-01", "restored"),
    ]
    del before["handouts/s02.zip"]
    assert before.items() <= contents(Path("class")).items()
    with zipfile.ZipFile("class/handouts/s02.zip") as archive:
        assert "s02/notes.txt" not in archive.namelist()
        assert archive.read("s02/aes/samples/c/0/0") == before["handouts/s02/aes/samples/c/0/0"]
    assert len({student.answers["aes"] for student in answer_key.load(Path("class"))}) == 3

    alone = challenge(leaklab, ["s02"])
    assert alone.json["students"][0]["status"] == "kept"
    assert "left as they are: s/01, s:01" in alone.err
    assert "has the tasks aes" in challenge(leaklab, ["s04"], "--tasks spa").json["error"]
    assert "Did you mean aes" in challenge(leaklab, ["s04"], "--tasks aez").json["error"]
    with filelock.FileLock("class/answer-key/.lock"):
        assert "Something else" in challenge(leaklab, ["s04"]).json["error"]
    Path("class/answer-key/s02.json").unlink()
    assert "has no answers in" in challenge(leaklab, ["s02"]).json["error"]


def test_a_draw_that_the_kit_cannot_solve_is_never_handed_out(leaklab, monkeypatch):
    monkeypatch.setitem(TASKS, "aes", replace(TASKS["aes"], traces=4, samples=50))
    monkeypatch.setattr(challenges, "_DRAWS", 2)
    assert "does not solve" in challenge(leaklab, ["s01"], "--tasks aes").json["error"]
    assert contents(Path("class")).keys() <= {"answer-key/.lock"}


@pytest.mark.parametrize("name", ["aes", "tvla"])
def test_a_restored_task_that_the_kit_cannot_solve_is_recorded_again(name, leaklab, monkeypatch):
    monkeypatch.setattr(challenge_tasks, "_LETTERS", "ab")
    challenge(leaklab, ["s01"], f"--tasks {name}")
    key, folder = contents(Path("class/answer-key")), Path("class/handouts/s01", name)
    first = contents(folder)
    shutil.rmtree(folder.parent)

    solve = type(TASKS[name]).solve
    with monkeypatch.context() as patch:
        patch.setattr(
            type(TASKS[name]),
            "solve",
            lambda task, path: None if contents(path) == first else solve(task, path),
        )
        assert challenge(leaklab, ["s01"]).json["students"][0]["status"] == "restored"
    assert contents(folder) != first
    assert contents(Path("class/answer-key")) == key
    assert TASKS[name].solve(folder) == answer_key.load(Path("class"))[0].answers[name]


def test_an_interrupted_run_keeps_whole_handouts_and_goes_on(leaklab, monkeypatch):
    def interrupt(draft, name):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(challenges, "_pack", interrupt)
        stopped = challenge(leaklab, ["s01"], "--tasks aes")
    assert (stopped.status, "makes the rest" in stopped.err) == (130, True)
    assert {path.name for path in Path("class").iterdir()} == {"answer-key", "handouts"}
    assert not contents(Path("class/handouts"))
    assert challenge(leaklab, ["s01"]).json["students"][0]["status"] == "restored"


@pytest.mark.parametrize(
    ("suffix", "content", "names"),
    [
        (".txt", b"\xef\xbb\xbfs01\r\n\r\n  s  02, b \r\n", ["s01", "s 02, b"]),
        (".txt", "e\u03011\n学2".encode("utf-16"), ["é1", "学2"]),
        (".txt", "é1\ré2".encode("cp1252"), ["é1", "é2"]),
        (".csv", b'Student ID,Group\n"s,01","x;\ny"\n,\ns02,b\n', ["s,01", "s02"]),
        (".CSV", b"sep=;\nName;Mark\ns,01;1,5\n", ["s,01"]),
        (".tsv", b"s,01\ns02\tb\n", ["s,01", "s02"]),
    ],
)
def test_rosters(suffix, content, names, tmp_path):
    (path := tmp_path / f"roster{suffix}").write_bytes(content)
    assert roster.read(path).names == names


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"s01\ns02\nS01 \n", "on lines 1 and 3"),
        ("é1\ne\u03011".encode(), "on lines 1 and 2"),
        (b"id\n\n", "names no student"),
        (b"s01,a\n,b\n", "Line 2 .* first column"),
        (b'"s01\ns02\n', "not CSV"),
        (b"s\x1b[2J", "control character"),
        (b"s" * 201, "200 characters"),
        (b"PK\x03\x04\0\0", "not plain text"),
    ],
)
def test_rosters_that_are_refused(content, cause, tmp_path):
    (path := tmp_path / "roster.csv").write_bytes(content)
    with pytest.raises(LeaklabError, match=cause):
        roster.read(path)


@given(st.lists(st.text(min_size=1, max_size=60), max_size=4))
def test_folder_names_suit_every_system(names):
    taken = []
    for name in ["../s1", "S1.", "s1.zip", "NUL", "com¹", "???", "i", "\u0131", "学" * 200, *names]:
        taken.append(roster.folder_name(name, taken))
    assert taken[:6] == ["s1", "S1-2", "s1-zip", "student-NUL", "student-com¹", "student"]
    assert len({name.upper() for name in taken}) == len(taken)
    for name in taken:
        assert not re.search(r'[<>:"/\\|?*.\s\0-\x1f]|^-', name)
        assert len(name.encode()) < 200


def test_answers_as_students_write_them(students, leaklab):
    s1, s2, s3, s10 = students.values()
    spaced = "0x" + bytes.fromhex(s1.answers["spa"]).hex(" ").upper() + "  # by eye"
    listed = " and ".join(f"tvla/{letter}," for letter in s2.answers["tvla"].split()[::-1])
    files = {
        "anything.txt": filled(s1, spa=spaced).replace("aes =", "AES:").encode("utf-16"),
        "s2_4711_file/answers.txt": filled(s2, handout=None, tvla=listed).encode("utf-8-sig"),
        "s2_4711_file/attack.py": "aes = store.load('aes')",
        "answers-s3 (1).txt": filled(s3, handout=None),
        "s10/answers.txt": filled(s10).replace("\n", "\r\n"),
        "s10/report.txt": "spa: by eye",
        "__MACOSX/s10/._answers.txt": b"\0",
    }
    assert list(marks(leaklab, files).items()) == [(name, (3, "")) for name in students]


def test_wrong_unclear_and_copied_answers(students, leaklab):
    s1, s2, s3, s10 = students.values()
    near = f"{int(s1.answers['aes'], 16) ^ 1:032x}"
    others = " ".join(sorted(set("abcdef") - set(s1.answers["tvla"])))
    found = marks(
        leaklab,
        {
            "s1.txt": filled(s1, spa="12", tvla=others, aes=near),
            "s2/answers-s1.txt": filled(s1),
            "s3.txt": filled(s3, spa=s3.answers["aes"], tvla="", aes=s2.answers["spa"]),
            "s10.txt": filled(s10),
            "s10 again.txt": filled(s10, spa=near, aes=""),
        },
    )
    assert found == {
        "s1": (
            0,
            "spa is not 32 hex digits. tvla judges 0 of 6 sets correctly. "
            "aes has 15 of 16 bytes right.",
        ),
        "s2": (
            1,
            "The file s2/answers-s1.txt is from the hand-out of s1. spa is s1's answer. "
            "aes is s1's answer.",
        ),
        "s3": (0, "spa has the answer to aes. aes is s2's answer to spa."),
        "s10": (2, "2 answers files were read together. spa is answered in more than one way."),
    }


def test_files_that_hold_no_answers(students, leaklab):
    found = marks(
        leaklab,
        {
            "s1.txt": filled(students["s1"]) + "#" * 70_000,
            "s2.docx": b"PK\x03\x04\0\0\xff",
            "s3.txt": b"",
            "s11.txt": filled(students["s1"], handout="0123"),
        },
    )
    assert found == {
        "s1": (0, "The file s1.txt is over 64 kB, too large for an answers file."),
        "s2": (0, "The file s2.docx is not plain text."),
        "s3": (0, "The file s3.txt has no line of the form TASK = ANSWER."),
        "s10": (0, "Nothing was handed in."),
        "s11.txt": "names no student or hand-out of this class",
    }


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot make these files")
def test_links_pipes_and_hostile_file_names(students, leaklab):
    hand_in({"s3\n\x1b[2J.txt": "?"})
    Path("elsewhere.txt").write_text(filled(students["s1"]))
    Path("returned/s1.txt").symlink_to("../elsewhere.txt")
    Path("returned/s10").symlink_to(".")
    os.mkfifo("returned/s2.txt")
    out = leaklab("mark class returned").out
    assert out.count("is not an ordinary file") == 3
    assert r"s3\n\x1b[2J.txt" in out


def test_the_spreadsheet_keeps_text_as_text_and_is_not_overwritten(leaklab):
    enrolled = enrol(Path("class"), ["=1+1", "+2", "-3", "@4", 's5;="5"', "学6"])
    hand_in({"x.txt": filled(enrolled["学6"], aes=""), "s5-5;=1.txt": ""})
    assert leaklab("mark class returned --csv out/marks.csv").status == 0
    text = Path("out/marks.csv").read_bytes().decode("utf-8")
    header, *rows = csv.reader(io.StringIO(text.removeprefix("\ufeff")))
    assert text[0] == "\ufeff"
    assert header == ["student", "spa", "tvla", "aes", "score", "out_of", "remarks"]
    assert [row[0] for row in rows] == ["'+2", "'-3", "'=1+1", "'@4", 's5;\'="5"', "学6"]
    assert rows[-1][1:] == ["1", "1", "0", "2", "3", ""]
    assert ";=" not in text and ";'=1.txt" in text

    Path("out/marks.csv").write_text("edited")
    assert "--overwrite" in leaklab("mark class returned --csv out/marks.csv").err
    assert Path("out/marks.csv").read_text() == "edited"
    assert leaklab("mark class returned --csv out/marks.csv --overwrite").status == 0
    assert "end in .csv" in leaklab("mark class returned --csv roster.txt --overwrite").err


def test_a_missing_or_damaged_answer_key(students, leaklab):
    assert "has no answer key" in leaklab("mark nowhere .").err
    assert "is not a folder" in leaklab("mark class nowhere").err
    path = Path("class/answer-key/s1.json")
    whole = json.loads(path.read_text())
    for change, cause in [
        ({"format": 2}, "Upgrade"),
        ({"folder": "../s1"}, "damaged"),
        ({"folder": "s2"}, "is a copy"),
        ({"answers": {**whole["answers"], "aes": 7}}, "damaged"),
        ({"seeds": {}}, "damaged"),
    ]:
        path.write_text(json.dumps(whole | change))
        with pytest.raises(LeaklabError, match=cause):
            marking.mark(Path("class"), Path())


@pytest.mark.acceptance
@pytest.mark.parametrize("name", TASKS)
def test_few_draws_are_thrown_away(name, tmp_path):
    task, solved = TASKS[name], 0
    for seed in range(20):
        task.record(seed, tmp_path / str(seed))
        solved += task.solve(tmp_path / str(seed)) == task.answer(seed)
    print(f"The kit solved {name} for {solved} of 20 simulated draws")
    assert solved >= 16


@pytest.mark.parametrize(
    "text", ["a c e", "A, C and E.", "['a', 'c', 'e']", "ace", "a-c-e", "- a; c/e"]
)
def test_a_list_of_leaking_sets_is_read_in_any_usual_form(text):
    assert TASKS["tvla"].read(text) == "a c e"


@pytest.mark.parametrize(
    "text", ["a-c", "a - c, e", "a..c", "a\u2013c", "a !b c", "a \u2713 b \u2717"]
)
def test_a_range_or_a_sign_is_not_read_as_a_list_of_sets(text):
    assert TASKS["tvla"].read(text) is None
