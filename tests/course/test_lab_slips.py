"""A student's ordinary slips give a short message, and lose no work."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from helpers import ROOT
from kernels import Kernel

from leaklab import LeaklabError, capture, store
from leaklab.course import Lab, guide, notebooks, outline
from leaklab.store import writer

COUNT = 30


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(writer, "MAX_CHUNK_ROWS", 10)


def stop(done):
    raise KeyboardInterrupt


def record(inputs="random", count=COUNT, variant="aes-sbox", **options):
    lab = Lab(1)
    options.setdefault("samples", 50)
    return lab.record(
        lab.experiment(variant, region="cipher", inputs=inputs), "a", count, **options
    )


def interrupt(**options):
    with pytest.raises(KeyboardInterrupt) as caught:
        record(progress=stop, **options)
    return " ".join(caught.value.__notes__)


def sets_on_disk(folder):
    return sorted(path.parent.relative_to(folder).as_posix() for path in folder.rglob("samples"))


def first_is(byte):
    return lambda index, rng: {"plaintext": bytes([byte * (index == 0)]) * 16}


@pytest.mark.parametrize("name", ["../x", "a/../../lab2/x", "../lab1", "{tmp}/x", "~/x"])
def test_a_lab_writes_nothing_outside_its_folder(name, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    lab, name = Lab(1), name.format(tmp=tmp_path)
    before = set(tmp_path.rglob("*"))
    with pytest.raises(LeaklabError, match=r"not inside this lab's folder.*capture\.record"):
        lab.record(lab.experiment("aes-sbox"), name, 1)
    with pytest.raises(LeaklabError, match="not inside this lab's folder"):
        lab.write(name, "text")
    assert set(tmp_path.rglob("*")) == before


def test_a_name_may_be_any_path_inside_the_folder(tmp_path):
    lab = Lab(1)
    for name in ("day 1/a", "x/../b", lab.folder.absolute() / "c"):
        lab.record(lab.experiment("aes-sbox", region="cipher"), name, 1, samples=50)
    assert sets_on_disk(tmp_path / "traces/lab1") == ["b", "c", "day 1/a"]
    assert lab.write("x/../notes.txt", "text") == lab.folder / "notes.txt"


def test_an_interrupted_capture_continues(tmp_path, capsys):
    assert interrupt().startswith("10 of 30 traces are kept")
    chunk = tmp_path / "traces/lab1/a/samples/c/0/0"
    os.utime(chunk, (0, 0))
    samples = record().samples[:]
    assert chunk.stat().st_mtime == 0
    assert "\ra: 20 of 30 traces\ra: 30 of 30 traces\n" in capsys.readouterr().out
    assert np.array_equal(samples, record(resume=False).samples[:])


def test_a_finished_set_stays_until_the_next_is_complete(tmp_path):
    record(count=5, secrets=False)
    (tmp_path / "traces/lab1/ak3_x9zqw.partial").mkdir()  # as an earlier release left it
    secrets = (tmp_path / "traces/lab1/a.secrets.json").read_text()
    for _ in range(2):
        interrupt(secrets=False, variant="gcm-ct")
    assert len(store.load("traces/lab1/a")) == 5
    assert (tmp_path / "traces/lab1/a.secrets.json").read_text() == secrets
    assert len(sets_on_disk(tmp_path)) == 2

    assert len(record(secrets=False, variant="gcm-ct")) == COUNT
    assert "hash_key" in (tmp_path / "traces/lab1/a.secrets.json").read_text()
    assert sets_on_disk(tmp_path) == ["traces/lab1/a"]
    assert not list(tmp_path.rglob("*.partial"))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        pytest.param({}, {"count": 20}, marks=pytest.mark.acceptance),
        pytest.param({}, {"samples": 60}, marks=pytest.mark.acceptance),
        ({}, {"samples": None}),
        pytest.param({}, {"inputs": "random-key", "resume": True}, marks=pytest.mark.acceptance),
        pytest.param({"secrets": False}, {}, marks=pytest.mark.acceptance),
        ({"inputs": first_is(1)}, {"inputs": first_is(2)}),
    ],
)
def test_a_capture_with_other_arguments_starts_again(tmp_path, monkeypatch, before, after):
    monkeypatch.setattr(capture.loop, "TRIAL_RUNS", 4)  # or it would compare every trace itself
    interrupt(**before)
    traces = record(**after)
    made = traces.samples[:], traces.columns["plaintext"][:]
    assert sets_on_disk(tmp_path) == ["traces/lab1/a"]
    assert not list(tmp_path.rglob("*.secrets.json"))
    fresh = record(**after | {"resume": False})
    assert np.array_equal(made[0], fresh.samples[:])
    assert np.array_equal(made[1], fresh.columns["plaintext"][:])


def test_resume_keeps_a_finished_set_only_if_it_fits(tmp_path):
    record(resume=True)
    chunk = tmp_path / "traces/lab1/a/samples/c/0/0"
    os.utime(chunk, (0, 0))
    assert (len(record(resume=True)), chunk.stat().st_mtime) == (COUNT, 0)
    assert len(record(count=12, resume=True)) == 12
    with pytest.raises(LeaklabError, match="already holds traces"):
        record(overwrite=False)


def test_a_failure_of_another_kind_keeps_the_interrupted_traces():
    class Unplugged:
        def open(self, experiment):
            raise LeaklabError("No scope.")

    interrupt()
    for options in ({"scope": Unplugged()}, {"samples": -1}, {"jobs": 0}):
        with pytest.raises(LeaklabError):
            record(**options)
    assert len(store.load("traces/lab1/a")) == 10


def test_a_capture_never_removes_a_students_file(tmp_path):
    interrupt()
    (notes := tmp_path / "traces/lab1/a/notes.txt").write_text("mine")
    with pytest.raises(LeaklabError, match=r"would delete notes\.txt"):
        record(count=20)
    assert notes.exists()


@pytest.mark.parametrize(
    "target", ["simulator", pytest.param("stand-in cwlite-xmega", marks=pytest.mark.acceptance)]
)
def test_the_target_judges_a_message_of_any_length(target):
    lab = Lab(3, target)
    victim, nonce = lab.experiment("gcm-nct", region="mac"), bytes(12)
    for text in (b"", b"Pay", bytes(range(256)) * 2):
        sealed = AESGCM(victim.key).encrypt(nonce, text, b"header")
        assert lab.send(victim, nonce, b"header", sealed[:-16], sealed[-16:]) == text
        assert lab.send(victim, nonce, b"other", sealed[:-16], sealed[-16:]) is None
    for text, message in ((bytes(3000), "has memory for 2,048"), ("Pay", "must be bytes")):
        with pytest.raises(LeaklabError, match=message):
            lab.send(victim, nonce, b"", text, bytes(16))


def test_no_version_of_a_students_c_is_lost(tmp_path, capsys):
    def run_cell(text):
        file = Lab(7).write("f.c", text)
        return file.read_text().splitlines()[-1], capsys.readouterr().out

    def kept():
        copies = sorted(tmp_path.glob("traces/lab7/earlier/*"))
        return [copy.read_text().splitlines()[-1] for copy in copies]

    file = tmp_path / "traces/lab7/f.c"
    assert run_cell("leaky") == ("leaky", "")
    assert run_cell("cell 1") == ("cell 1", "")
    file.write_text("file 1")
    for _ in range(2):
        text, said = run_cell("cell 1")
        assert (text, "has been edited" in said) == ("file 1", True)
    text, said = run_cell("cell 2")
    assert (text, "kept as traces/lab7/earlier/f-2.c" in said) == ("cell 2", True)
    text, said = run_cell("leaky")  # as in a fresh copy of the notebook
    assert (text, "earlier version" in said) == ("leaky", True)
    assert kept() == ["leaky", "file 1", "cell 2"]


def test_each_file_of_lab_7_has_one_cell():
    texts = [cell.text.split("lab.write(")[1:] for cell in outline.cells(7)]
    names = [call.split('"')[1] for calls in texts for call in calls]
    assert len(names) == len(set(names)) > 10


def test_only_a_lab_gets_advice_after_a_restart(tmp_path):
    def advice(name, cell, notebook):
        return guide.about_missing(name, cell, {"__session__": str(tmp_path / notebook)})

    shared = 'analysis.cpa(traces, "aes-first-round")'  # lab 5 has this cell too
    (tmp_path / "2025-cpa.ipynb").write_text(json.dumps({"cells": [{"source": [shared]}]}))
    shutil.copy(ROOT / "notebooks/5-cpa.ipynb", tmp_path / "renamed.ipynb")
    assert advice("analysis", shared, "unsaved.ipynb") is None
    Lab(5)
    assert "Run All Above" in advice("analysis", shared, "unsaved.ipynb")
    assert "Run All Above" in advice("np", "np.zeros(3)", "renamed.ipynb")
    assert advice("np", "np.zeros(3)", "2025-cpa.ipynb") is None
    assert advice("analysis", shared, "2025-cpa.ipynb") is None


def test_a_slip_in_a_call_of_the_lab_is_named():
    lab = Lab(1)
    with pytest.raises(
        LeaklabError, match=r"lab\.experiment called 'regoin'\. Did you mean region"
    ):
        lab.experiment("aes-sbox", regoin="cipher")
    with pytest.raises(LeaklabError, match=r"lab\.record called 'sample'\. Did you mean samples"):
        record(sample=50)
    with pytest.raises(LeaklabError, match="your answer too"):
        lab.check("spread")


@pytest.mark.end_to_end
def test_messages_in_a_real_kernel(tmp_path):
    cells = [cell.text for cell in outline.cells(1)]
    rounds = next(text for text in cells if text.startswith("round_cycles"))

    def error(code, **options):
        ran = kernel.run(code, **options)
        assert ran.is_short, ran.error
        return ran.error

    with Kernel(tmp_path) as kernel:
        # A notebook that is no lab.
        assert "Traceback" in kernel.run("1 / 0").error
        assert "Traceback" in kernel.run("my_own_name").error
        assert kernel.must_run("import sys; print('numpy' in sys.modules)") == "False\n"
        assert "Traceback" in kernel.run(rounds).error
        (tmp_path / "traces/lab1").mkdir(parents=True)
        assert "Run All Above" in error(rounds)
        kernel.must_run("from leaklab import capture; aes = capture.Experiment('aes-sbox')")
        assert error("pass\ncapture.record(aes, 'a', 0)") == (
            "LeaklabError: The number of traces must be a whole number from 1 to 2,147,483,647, "
            "not 0.\n  Line 2 of this cell: capture.record(aes, 'a', 0)"
        )
        assert "check_range" in kernel.run("%tb").error
        assert "`!leaklab list`" in error("capture.Experiment()")
        wait = "import time\ndef wait(done): print('recorded', flush=True); time.sleep(600)\n"
        wait += "capture.record(aes, 'a', 5, progress=wait)"
        assert error(wait, interrupt_at="recorded") == (
            "Interrupted. The first 5 traces are kept in a."
        )
        assert "interactiveshell" not in error("def f(:")

        for text in cells[:2]:
            kernel.must_run(text)
        assert '`period`, from the cell under "Exercise 2"' in error(rounds)
        kernel.must_run("def period(trace, lags):\n    pass")
        assert 'under "The trigger"' in error(rounds)
        kernel.must_run("trace, cycles = np.zeros(900), 900")
        assert "Exercise 2 is not filled in" in error(rounds)
        kernel.must_run("def period(trace, lags):\n    lag = 1\n    return trace[lag] + lagz")
        assert (
            "Line 3 of the cell that defines period: return trace[lag] + lagz\n"
            "This cell depends on `period`. Make Exercise 2 pass"
        ) in error(rounds)

        misspelt = "from leaklab import analysis\nanalysis.cpa(few, 'aes-first-round', windw=5)"
        kernel.must_run("few = lab.record(aes, 'few', 5, samples=50)")
        assert error(misspelt).startswith("TypeError: This call has no option 'windw'.\n  Line 2")

        kernel.must_run("lab = course.Lab(7)")
        broken = 'f = lab.write(\n"f.c",\nr"""\nint f(int a) {\n  return a + b;\n}\n""",\n)'
        for cell, line in ((broken, 5), (f"# a note\n{broken}", 6), (f"\n\n{broken}", 7)):
            kernel.must_run(cell)
            built = kernel.run("evaluate.check(evaluate.Subject(f, call='f(secret32)'))").error
            assert f"\ntraces/lab7/f.c:{line}:14: error" in built


@pytest.fixture
def started(leaklab, monkeypatch, tmp_path):
    """Runs the command, with nothing in place of JupyterLab. Returns its arguments and message."""

    def start(arguments="", *, root, container):
        commands, popen = [], subprocess.Popen

        def pretend(command, **options):
            commands.append(command[3:])
            return popen([sys.executable, "-Sc", ""], **options)

        with monkeypatch.context() as patch:
            patch.setattr(subprocess, "Popen", pretend)
            patch.setattr(notebooks, "write", lambda folder, solved: notebooks.Notebooks(*nothing))
            patch.setattr(os, "geteuid", lambda: 0 if root else 1000)
            patch.setattr(notebooks, "_CONTAINER_FILES", [tmp_path] if container else [])
            patch.setenv("JUPYTER_TOKEN", "")
            outcome = leaklab("lab .", arguments)
        return commands[0], outcome.err

    nothing = tmp_path, [], [tmp_path]
    return start


def test_where_jupyter_listens(started):
    assert started(root=False, container=False) == ([], "")
    assert started(root=True, container=False) == (["--allow-root"], "")
    arguments, _ = started("--ip 127.0.0.1", root=False, container=True)
    assert arguments == ["--no-browser", "--ip=127.0.0.1"]

    arguments, said = started(root=True, container=True)
    token = said.strip().rpartition("http://127.0.0.1:8888/lab?token=")[2]
    assert len(token) == 48
    wanted = {"--allow-root", "--ip=0.0.0.0", "--port=8888", f"--IdentityProvider.token={token}"}
    assert wanted < set(arguments)
