"""Captures that are killed, run out of disk, or are spread over a cluster; and campaigns."""

import errno
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import typer
from helpers import files_in

from leaklab import analysis, store
from leaklab.capture import Experiment, record
from leaklab.capture.jobs import Options
from leaklab.cli import output
from leaklab.cli.main import app
from leaklab.errors import LeaklabError
from leaklab.store import chunks, format, writer

COMMAND = "capture gcm-nct --region mac --inputs fixed-vs-random-key -n 60 -o set"
SMALL_CHUNKS = "from leaklab.store import writer; writer.MAX_CHUNK_ROWS = 50; "
MAIN = "from leaklab.cli import main; main.main()"


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(writer, "MAX_CHUNK_ROWS", 10)


def interrupt(leaklab, monkeypatch, command, error=KeyboardInterrupt):
    write = chunks.write

    def failing(folder, number, *rest):
        if number == 3:
            raise error
        write(folder, number, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(chunks, "write", failing)
        return leaklab(command)


def committed(folder):
    return format.read_header(folder).traces if format.is_trace_set(folder) else 0


def check_kills(count, folder):
    """Kills one capture again and again, from its start-up on."""
    rng, path = random.Random(count), folder / "set"
    traces = 4000 * count
    arguments = f"capture aes-sbox --samples 64 --seed 1 -n {traces} -o".split()
    command = [sys.executable, "-c", SMALL_CHUNKS + MAIN, *arguments]
    for number in range(count):
        before = committed(path)
        process = subprocess.Popen([*command, path, "--resume"])
        # The first dies as soon as it has made its folder, and the others some way on.
        while (
            committed(path) == before if number else not path.exists()
        ) and process.poll() is None:
            time.sleep(0.002)
        time.sleep(rng.uniform(0, 0.1) if number else 0)
        seen = committed(path)
        process.kill()
        assert process.wait() == -signal.SIGKILL
        assert committed(path) >= seen
        if seen:
            assert store.load(path).samples[:].shape == (committed(path), 64)
    subprocess.run([*command, path, "--resume"], check=True)
    subprocess.run([*command, folder / "whole"], check=True)
    assert files_in(path) == files_in(folder / "whole")


def test_kills_lose_no_committed_trace(tmp_path):
    check_kills(3, tmp_path)


@pytest.mark.acceptance
def test_twenty_kills_lose_no_committed_trace(tmp_path):
    check_kills(20, tmp_path)


@pytest.mark.parametrize("options", ["", "--no-secrets", f"--key {'00' * 16} --noise 2"])
@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError(errno.ENOSPC, "No space left")])
def test_a_resumed_set_is_the_uninterrupted_one(options, error, leaklab, monkeypatch, small_chunks):
    stopped = interrupt(leaklab, monkeypatch, f"{COMMAND} {options} --seed 5", error)
    assert stopped.status in (2, 130)
    assert "The first 30 traces are kept" in stopped.err
    assert "--resume" in leaklab("info set").out
    assert leaklab(COMMAND, options, "--resume").status == 0  # the set knows its seed
    leaklab(COMMAND.replace("-o set", "-o whole"), options, "--seed 5")
    assert files_in("set") == files_in("whole")
    assert leaklab(COMMAND, options, "--resume").status == 0
    assert files_in("set") == files_in("whole")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--seed 6", "another seed"),
        ("--noise 3", "noise 0.8, not 3.0"),
        ("--opt O1", "flags"),
        ("-n 70", "planned_traces 60, not 70"),
        ("--length 17", "length 16, not 17"),
        (f"--key {'00' * 16}", "other values"),
        ("--no-secrets", "--no-secrets"),
        ("--samples 100", "other values of samples"),
        ("--overwrite", "not both"),
    ],
)
def test_resuming_with_other_settings_is_refused(
    options, complaint, leaklab, monkeypatch, small_chunks
):
    interrupt(leaklab, monkeypatch, f"{COMMAND} --seed 5")
    before = files_in("set")
    assert complaint in leaklab(COMMAND, "--resume", options).err
    assert files_in("set") == before


def test_a_challenge_needs_its_private_file(leaklab, monkeypatch, small_chunks):
    interrupt(leaklab, monkeypatch, f"{COMMAND} --no-secrets")
    Path("set.secrets.json").unlink()
    assert "needs its seed" in leaklab(COMMAND, "--no-secrets --resume").err


@pytest.mark.parametrize("options", [{"resume": True}, {"overwrite": True}])
def test_a_second_writer_is_refused(options, tmp_path, small_chunks):
    experiment, refusals = Experiment("aes-sbox", seed=1), []

    def intrude(done):
        with pytest.raises(LeaklabError, match="Something else is writing"):
            record(experiment, tmp_path / "set", 30, **options)
        refusals.append(done)

    assert len(record(experiment, tmp_path / "set", 30, progress=intrude)) == 30
    assert refusals == [10, 20, 30]
    assert [entry.name for entry in tmp_path.iterdir()] == ["set"]


def test_verify_names_a_damaged_chunk(leaklab, small_chunks):
    leaklab(COMMAND)
    assert leaklab("info set --verify").status == 0
    chunk = Path("set/tag/c/4/0")
    chunk.write_bytes(chunk.read_bytes()[:-9])
    assert "tag/c/4 (traces 40 to 49)" in leaklab("info set --verify").err


def test_a_log_gets_the_rate_and_the_time_left(monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr(output.time, "monotonic", lambda: now[0])
    with output.progress("Capturing", 10_000) as progress:
        for now[0], done in [(1.0, 4000), (31.0, 4600), (61.0, 5200)]:
            progress(done)
    assert capsys.readouterr().err == "Capturing: 5,200 of 10,000, 20 a second, 0:04:00 left\n"


CAMPAIGN = """
[defaults]
traces = 25
region = "mac"
no_secrets = true

[[capture]]
variant = "gcm-ct"
output = "sets/a b"
seed = 0x10

[[capture]]
variant = "aes-sbox"
output = "sets/aes"
region = "cipher"
no-secrets = false
noise = 1.5
"""


def test_a_campaign(leaklab, tmp_path):
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab/night.toml").write_text(CAMPAIGN)
    first, second = leaklab("capture lab/night.toml --json").json["results"]
    assert (first["path"], first["traces"], "key" in first["columns"]) == (
        "lab/sets/a b",
        25,
        False,
    )
    assert (second["origin"]["power_model"]["noise"], "key" in second["columns"]) == (1.5, True)
    before = files_in("lab")
    assert "--resume" in leaklab("capture lab/night.toml").err
    assert leaklab("capture lab/night.toml --resume").status == 0
    assert files_in("lab") == before
    assert "Put --board in" in leaklab("capture lab/night.toml --board cwnano").err


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("noise", "nois", "capture 2: There is no key 'nois'"),
        ("1.5", "'loud'", "capture 2"),
        ("1.5", "[1]", "must be a string"),
        ('"cipher"', '"open"', "capture 2"),
        ("sets/aes", "sets/a b", "has the output"),
        ("traces = 25", "", "number of traces"),
        ("noise = 1.5", "traces = 0", "capture 2: The number of traces"),
        ("noise = 1.5", "traces = 2.5", "traces must be a whole number, not 2.5"),
        ("noise = 1.5", "no_masks = 'yes'", "no_masks must be true or false"),
        ("noise = 1.5", "gain_db = 3", "capture 2: --gain-db does not apply"),
        ("noise = 1.5", "inputs = 'absent.py'", "capture 2"),
        ("noise = 1.5", "resume = true", "There is no key 'resume'"),
    ],
)
def test_a_campaign_is_checked_before_any_of_it_runs(old, new, complaint, leaklab, tmp_path):
    (tmp_path / "night.toml").write_text(CAMPAIGN.replace(old, new))
    outcome = leaklab("capture night.toml")
    assert (outcome.status, complaint in outcome.err) == (2, True), outcome.err
    assert not (tmp_path / "sets").exists()


def test_a_campaign_takes_values_as_a_command_line_would(leaklab, tmp_path):
    (tmp_path / "night.toml").write_text(
        "[defaults]\nvariant = 'aes-sbox'\ntraces = '1_2'\nsamples-per_cycle = '2'\nnoise = 3\n"
        "[[capture]]\noutput = 7\nseed = 16\nkey = 11223344556677889900112233445566\n"
        "noise = false\n"
        "[[capture]]\noutput = 'b'\nseed = '0x10'\nnoise = '.8'\noffset = 0\nlength = 16.0\n"
        "key = '0x11223344556677889900112233445566'\n"
    )
    assert leaklab("capture night.toml").out.count("Recorded 12 simulated traces") == 2
    options = "--seed 16 --samples-per-cycle 2 --key 11223344556677889900112233445566"
    leaklab("capture aes-sbox -o c -n 12", options)
    assert files_in("7") == files_in("b") == files_in("c")


def test_a_campaigns_keys_are_the_commands_options():
    options = {p.opts[-1] for p in typer.main.get_command(app).commands["capture"].params}
    keys = {key.replace("_", "-") for key in Options.__struct_fields__}
    shared = {"jobs", "scheduler", "overwrite", "resume", "json"}
    assert {option.removeprefix("--") for option in options} == keys | shared


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "worker_dashboard_address": "127.0.0.1:0",
    }
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
        distributed.Client(local) as client,
    ):
        yield local.scheduler_address, client


def test_a_cluster_gives_the_same_results_though_a_worker_is_killed(
    cluster, tmp_path, small_chunks
):
    (address, client), killed = cluster, []

    def kill_a_worker(done):
        if done == 50:
            client.wait_for_workers(2)
            killed.append(max(client.run(os.getpid).values()))
            os.kill(killed[-1], signal.SIGKILL)

    experiment = Experiment("gcm-nct", region="mac", inputs="fixed-vs-random-key", seed=1)
    here = record(experiment, tmp_path / "here", 400)
    there = record(experiment, tmp_path / "there", 400, scheduler=address, progress=kill_a_worker)
    assert files_in(here.path) == files_in(there.path)
    for order, progress in [(1, None), (3, kill_a_worker)]:
        spread = analysis.tvla(there, order=order, scheduler=address, progress=progress).power
        for k, t in analysis.tvla(here, order=order).power.t.items():
            assert np.array_equal(t, spread.t[k])
    assert len(killed) == 2


def test_own_code_goes_to_the_workers(cluster, leaklab, tmp_path):
    leaklab("new mine")
    (tmp_path / "mine/reference.py").unlink()
    (tmp_path / "odd.py").write_text("def inputs(index, rng): return {'group': index % 2}")
    command = "capture mine --inputs odd.py -n 20 --seed 1 -o"
    assert leaklab(command, "there --scheduler", cluster[0]).status == 0
    leaklab(command, "here")
    assert files_in("here") == files_in("there")
    assert leaklab("tvla there --scheduler", cluster[0]).out == leaklab("tvla here").out
    streamed = "tvla mine --inputs odd.py -n 20 --seed 1 --json --pairs 3 --scheduler"
    assert leaklab(streamed, cluster[0]).json == leaklab("tvla here --json --pairs 3").json


def test_a_scheduler_that_is_not_an_address(leaklab):
    pytest.importorskip("distributed")
    assert "No Dask scheduler" in leaklab(COMMAND, "--scheduler nonsense://").err
    assert not Path("set").exists()
