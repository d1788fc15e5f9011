"""A large set goes straight to the disk, and is committed less often. Its bytes are the same."""

import errno
import os
import threading
from pathlib import Path

import pytest
from helpers import files_in

from leaklab import store
from leaklab.capture import Experiment, record
from leaklab.simulator import FrontEnd
from leaklab.store import direct_writes, writer

EXPERIMENT = Experiment("aes-sbox", seed=1)
# Every trace clips, so the header has a count to keep up to date.
OPTIONS = {"samples": 700, "front_end": FrontEnd(gain=50), "jobs": 2}
TRACES = 295


@pytest.fixture
def as_usual(tmp_path, monkeypatch):
    """Returns the files of a set that was not large. Every later set is."""
    monkeypatch.setattr(writer, "MAX_CHUNK_ROWS", 10)
    record(EXPERIMENT, tmp_path / "usual", TRACES, **OPTIONS)
    monkeypatch.setattr(writer, "LARGE_BYTES", 0)
    return files_in(tmp_path / "usual")


def test_every_commit_is_whole_and_counts_only_its_own_traces(tmp_path, as_usual):
    commits = []

    def check(done):
        traces = store.load(tmp_path / "set")
        assert len(traces.samples[:]) == traces.origin["clipped"] == done
        commits.append(done)

    record(EXPERIMENT, tmp_path / "set", TRACES, progress=check, **OPTIONS)
    assert files_in(tmp_path / "set") == as_usual
    assert commits[-1] == TRACES
    assert len(commits) < 15


def test_a_file_system_without_direct_writes(tmp_path, monkeypatch, as_usual):
    usual_open = os.open

    def refusing(path, flags, *rest, **more):
        if Path(path).match("samples/c/*/0"):
            raise OSError(errno.EINVAL, "Invalid argument")
        return usual_open(path, flags, *rest, **more)

    monkeypatch.setattr(os, "open", refusing)
    record(EXPERIMENT, tmp_path / "set", TRACES, **OPTIONS)
    assert files_in(tmp_path / "set") == as_usual


def test_a_disk_that_is_behind_delays_only_the_commit(tmp_path, monkeypatch, as_usual):
    is_all_made, write, write_file = (
        threading.Event(),
        direct_writes._write,
        direct_writes.write_file,
    )

    def slow(*arguments):
        assert is_all_made.wait(60), "the capture waited for the disk"
        write(*arguments)

    def to_the_cache(path, *arguments, **more):
        write_file(path, *arguments, **more)
        if path.parent.name == str(TRACES // 10):
            is_all_made.set()

    monkeypatch.setattr(direct_writes, "_write", slow)
    monkeypatch.setattr(direct_writes, "write_file", to_the_cache)
    record(EXPERIMENT, tmp_path / "set", TRACES, **OPTIONS)
    assert files_in(tmp_path / "set") == as_usual


def test_a_write_that_fails_is_reported_and_not_committed(tmp_path, monkeypatch, as_usual):
    write = direct_writes._write

    def failing(path, *arguments):
        if path.parent.name == "12":
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, *arguments)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(direct_writes, "_MOST_AT_ONCE", 30)
        patch.setattr(direct_writes, "_write", failing)
        record(EXPERIMENT, tmp_path / "set", TRACES, **OPTIONS)
    assert 0 < len(store.load(tmp_path / "set").samples[:]) <= 120
    record(EXPERIMENT, tmp_path / "set", TRACES, resume=True, **OPTIONS)
    assert files_in(tmp_path / "set") == as_usual
