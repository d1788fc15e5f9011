"""Signals, full disks and closed pipes end a command with a sentence and their own status."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import imported

from leaklab import store
from leaklab.errors import LeaklabError
from leaklab.store.drafts import draft_folder

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and signals")


def program(arguments, before="", **streams):
    code = (
        "import os, signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"from leaklab.cli.main import main\n{before}\nmain()"
    )
    command = [sys.executable, "-c", code, *arguments.split()]
    return subprocess.run(command, text=True, **{"stderr": subprocess.PIPE, **streams})


def signal_on(event, condition, number):
    """Returns code that sends the program a signal at an exact point of its work."""
    return (
        f"sys.addaudithook(lambda event, values: event == {event!r} and {condition} "
        f"and os.kill(os.getpid(), {number:d}))"
    )


def test_ctrl_c_while_the_commands_load():
    done = program("--help", signal_on("import", "values[0] == 'typer'", signal.SIGINT))
    assert (done.returncode, done.stderr) == (130, "leaklab: Interrupted.\n")


def test_a_full_output_and_a_closed_pipe_are_errors():
    with Path("/dev/full").open("w") as full:
        done = program("nonsense --json", stdout=full)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert program("--version", stdout=full, stderr=full).returncode == 2
    reading, writing = os.pipe()
    os.close(reading)
    done = program("--help", stdout=writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (2, "")


def test_sigterm_leaves_nothing_of_an_import(tmp_path):
    np.savez(tmp_path / "a.npz", traces=np.eye(3))
    before = signal_on("os.mkdir", "str(values[0]).endswith('set')", signal.SIGTERM)
    assert program("import a.npz -o set", before, cwd=tmp_path).returncode == 143
    assert [path.name for path in tmp_path.iterdir()] == ["a.npz"]


def test_an_import_removes_a_killed_ones_draft_but_not_a_running_ones(tmp_path):
    (killed := tmp_path / ".leaklab-import-killed/work").mkdir(parents=True)
    with draft_folder(tmp_path, "import") as running:
        imported(tmp_path, np.eye(3))
        assert running.exists() and not killed.parent.exists()


@pytest.mark.parametrize("suffix", [".ets", ".trs", ".npz", ".npy", ".cwp"])
@pytest.mark.parametrize("room", [20, 5000, 79_000])
def test_an_export_to_a_full_disk_is_refused(suffix, room, tmp_path, monkeypatch):
    import resource

    # A module that the export imports would be left with half of its compiled file.
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    traces = imported(tmp_path, np.ones((200, 100)))
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        with pytest.raises(LeaklabError, match="could not be written"):
            store.export_file(traces, tmp_path / "out" / f"a{suffix}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert list((tmp_path / "out").iterdir()) == []


def test_a_damaged_set_is_not_resumed(leaklab):
    command = "capture gcm-ctp --region mac -n 8 -o set --jobs 1 --resume"
    assert leaklab(command).status == leaklab(command).status == 0
    shutil.rmtree("set/samples/c/0")
    resumed = leaklab(command)
    assert (resumed.status, "is missing" in resumed.err) == (2, True)
