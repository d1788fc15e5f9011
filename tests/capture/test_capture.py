"""The capture loop, the input plans, and the headline result."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from helpers import CONSTANT_TIME, edited_sources

from leaklab import store
from leaklab.capture import Experiment, answers, record, survey
from leaklab.capture.inputs import streams
from leaklab.capture.inputs.batches import make_batch
from leaklab.capture.scopes.session import Session
from leaklab.capture.scopes.simulator import Simulator, SimulatorDriver
from leaklab.ciphers import hash_key, references
from leaklab.errors import LeaklabError
from leaklab.firmware import builder
from leaklab.simulator import FrontEnd
from leaklab.store import writer
from leaklab.store.secrets_file import secrets_path


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(writer, "MAX_CHUNK_ROWS", 7)


def distinct(column):
    return len(np.unique(column, axis=0))


@pytest.mark.parametrize("variant", CONSTANT_TIME)
def test_one_cycle_count_and_one_instruction_sequence_over_10000_keys(variant):
    runs = survey(Experiment(variant, inputs="random-key", seed=1), 10_000)
    assert (len(runs.cycles), runs.distinct_cycles, runs.distinct_flows) == (10_000, 1, 1)


def test_nct_takes_longer_by_a_fixed_step_for_each_one_in_h(tmp_path):
    traces = record(
        Experiment("gcm-nct", region="mac", inputs="fixed-vs-random-key"), tmp_path, 100
    )
    ones = [int.from_bytes(hash_key(bytes(key))).bit_count() for key in traces.columns["key"]]
    assert np.corrcoef(ones, traces.columns["cycles"][:])[0, 1] == pytest.approx(1)


@pytest.mark.parametrize("variant", CONSTANT_TIME)
def test_regions_frame_what_they_say(variant):
    def cycles(**options):
        return int(survey(Experiment(variant, **options), 1).cycles[0])

    one, two, three = (cycles(region="mac", mac_blocks=n) for n in (1, 2, 3))
    assert 0.25 * one < two - one == three - two < one
    assert cycles(region="mac", length=500) == one
    assert cycles(region="cipher", length=500) == cycles(region="cipher", length=1)
    assert cycles(length=500) > cycles() > cycles(region="cipher") + one


def test_a_set_holds_its_inputs_answers_and_origin(tmp_path):
    key = bytes(range(16))
    traces = record(Experiment("gcm-ctp", key=key, length=300, seed=3), tmp_path / "set", 5)
    assert list(traces.columns) == [
        "key",
        "nonce",
        "aad",
        "plaintext",
        "ciphertext",
        "tag",
        "cycles",
    ]
    for i in range(5):
        values = {name: rows[i].tobytes() for name, rows in traces.columns.items()}
        sealed = AESGCM(key).encrypt(values["nonce"], values["plaintext"], values["aad"])
        assert (values["key"], values["ciphertext"] + values["tag"]) == (key, sealed)
    assert traces.simulated
    assert traces.sample_interval == 1 / 7_372_800
    assert traces.origin["seed"] == "0x3"
    assert traces.origin["firmware_sha256"] == builder.build("gcm-ctp").sha256
    assert traces.origin["compiler"].startswith("arm-none-eabi-gcc")


def test_trace_i_depends_only_on_the_seed_and_i(tmp_path, monkeypatch):
    def take(name, traces, jobs, seed=4):
        experiment = Experiment("gcm-nct", region="mac", inputs="fixed-vs-random-key", seed=seed)
        taken = record(experiment, tmp_path / name, traces, jobs=jobs)
        return [taken.samples[:45], *(rows[:45] for rows in taken.columns.values())]

    whole = take("whole", 45, jobs=1)
    monkeypatch.setattr(writer, "MAX_CHUNK_ROWS", 7)
    assert all(map(np.array_equal, whole, take("pieces", 130, jobs=3)))
    assert not np.array_equal(whole[0], take("other", 45, jobs=1, seed=5)[0])


def test_streams_never_change():
    assert streams.draw(1, "key", range(5, 6), 8).tobytes().hex() == "c8dc8079ffa0b6e0"


def test_the_default_seed_is_random():
    seeds = {Experiment("gcm-ct").seed for _ in range(3)}
    assert len(seeds) == 3
    assert max(seeds) > 2**100


@pytest.mark.parametrize(
    ("plan", "varying_in_0", "varying_in_1"),
    [
        ("random", "nonce aad plaintext", None),
        ("random-key", "key nonce aad plaintext", None),
        ("fixed-vs-random-key", "", "key"),
        ("fixed-vs-random-text", "", "aad plaintext"),
        ("null", "nonce aad plaintext", "nonce aad plaintext"),
    ],
)
def test_plans(plan, varying_in_0, varying_in_1, tmp_path):
    columns = record(Experiment("gcm-ct", region="mac", inputs=plan, seed=6), tmp_path, 200).columns
    assert ("group" in columns) == (varying_in_1 is not None)
    groups = columns["group"][:] if "group" in columns else np.zeros(200)
    for group, varying in enumerate(filter(lambda v: v is not None, [varying_in_0, varying_in_1])):
        for name in ("key", "nonce", "aad", "plaintext"):
            values = columns[name][:][groups == group]
            assert distinct(values) == (len(values) if name in varying.split() else 1)
    if "group" in columns:
        assert groups.sum() == 100
        assert 70 < np.count_nonzero(np.diff(groups)) < 140


def test_no_secrets_leaves_none_in_the_set_and_repeats_no_nonce(tmp_path):
    experiment = Experiment("gcm-nct", region="mac", inputs="fixed-vs-random-text")
    traces = record(experiment, tmp_path / "set", 40, secrets=False)
    private = tmp_path / "set.secrets.json"
    secrets = json.loads(private.read_text())
    assert (secrets["key"], int(secrets["seed"], 16)) == (experiment.key.hex(), experiment.seed)
    assert private.stat().st_mode & 0o077 == 0
    assert distinct(traces.columns["nonce"][:]) == 40
    stored = b"".join(path.read_bytes() for path in traces.path.rglob("*") if path.is_file())
    for secret in (
        experiment.key,
        bytes.fromhex(secrets["hash_key"]),
        experiment.seed.to_bytes(16),
    ):
        assert secret not in stored
        assert secret.hex().lstrip("0").encode() not in stored


def test_recording_runs_on_after_the_trigger_and_an_overrun_is_counted(tmp_path):
    experiment = Experiment("gcm-ctp", seed=7)
    long = record(experiment, tmp_path / "long", 3, samples=60_000)
    assert long.origin["overran"] == 0
    assert long.samples[0, -1000:].std() > 3
    short = record(experiment, tmp_path / "short", 3, samples=100)
    assert short.origin["overran"] == 3
    assert np.array_equal(short.samples[:], long.samples[:, :100])
    assert np.array_equal(short.columns["cycles"][:], long.columns["cycles"][:])


def test_clipping_is_counted(tmp_path):
    experiment = Experiment("gcm-ctp", region="mac")
    assert record(experiment, tmp_path / "a", 4).origin["clipped"] == 0
    assert record(experiment, tmp_path / "b", 4, front_end=FrontEnd(gain=9)).origin["clipped"] == 4


def test_a_wrong_answer_is_never_stored(tmp_path, monkeypatch, small_chunks):
    experiment = Experiment("gcm-ct", region="mac", seed=8)
    nonces = streams.draw(8, "nonce", range(100), 12)
    fault = f"if (load32_be(message->nonce) == 0x{nonces[60, :4].tobytes().hex()}) tag[9]++;"
    broken = edited_sources(
        tmp_path,
        "firmware/crypto/gcm.c",
        "copy_bytes(message->tag",
        fault + "copy_bytes(message->tag",
    )
    monkeypatch.setattr(builder, "SOURCE_ROOT", broken)
    with pytest.raises(LeaklabError, match=r"input 60 is wrong.*differs from the reference"):
        record(experiment, tmp_path / "set", 100, secrets=False)
    assert np.array_equal(store.load(tmp_path / "set").columns["nonce"][:], nonces[:56])
    assert (tmp_path / "set.secrets.json").exists()


def test_nothing_is_overwritten_unasked(tmp_path):
    experiment, path = Experiment("aes-sbox"), tmp_path / "set"
    record(experiment, path, 3, secrets=False)
    with pytest.raises(LeaklabError, match="overwrite=True"):
        record(experiment, path, 4)
    assert len(record(experiment, path, 5, overwrite=True, secrets=False)) == 5
    assert sorted(p.name for p in tmp_path.iterdir()) == ["set", "set.secrets.json"]
    with pytest.raises(LeaklabError, match="not a trace set"):
        record(experiment, tmp_path, 1, overwrite=True)
    shutil.rmtree(path)
    with pytest.raises(LeaklabError, match="another set's secrets"):
        record(experiment, path, 1, secrets=False)


def test_overwriting_takes_the_old_secrets_and_nothing_else(tmp_path, monkeypatch):
    experiment, path = Experiment("aes-sbox"), tmp_path / "set"
    record(experiment, path, 3, secrets=False)
    record(experiment, path, 3, overwrite=True)
    assert not (tmp_path / "set.secrets.json").exists()
    monkeypatch.chdir(path)
    with pytest.raises(LeaklabError, match="current folder"):
        record(experiment, ".", 3, overwrite=True)
    (path / "notes.txt").write_text("mine")
    with pytest.raises(LeaklabError, match=r"would delete notes\.txt"):
        record(experiment, path, 3, overwrite=True)


def test_a_failure_while_creating_leaves_the_name_free(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "write_header", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        record(Experiment("aes-sbox"), tmp_path / "set", 3, secrets=False)
    assert not any(tmp_path.iterdir())


def test_an_interrupted_overwrite_keeps_the_old_set_and_its_secrets(tmp_path, small_chunks):
    record(Experiment("aes-sbox"), tmp_path / "set", 3, secrets=False)
    secrets = (tmp_path / "set.secrets.json").read_text()

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        record(
            Experiment("aes-sbox"),
            tmp_path / "set",
            50,
            secrets=False,
            overwrite=True,
            progress=interrupt,
        )
    assert len(store.load(tmp_path / "set")) == 3
    assert (tmp_path / "set.secrets.json").read_text() == secrets
    (partial,) = tmp_path.glob("*.partial")
    assert len(store.load(partial)) == 7
    assert secrets_path(partial).read_text() != secrets


def test_disk_space_is_checked_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**9))
    with pytest.raises(LeaklabError, match=r"need 2\.\d\d GB.*1\.00 GB free"):
        record(
            Experiment("gcm-ctp", region="mac"), tmp_path / "a" / "set", 1_000_000, secrets=False
        )
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("board", ["cwlite-arm", "cwlite-xmega"])
def test_a_record_may_end_while_the_target_waits_to_send(board):
    experiment = Experiment("aes-sbox", board=board, seed=1)
    scope = Session(SimulatorDriver(experiment, Simulator()))
    batch = make_batch(experiment, scope.dialect, range(1))
    cycles = scope.driver.follow(batch).cycles[0]
    for width in range(cycles, cycles + 16_000, 97):
        scope.prepare(batch, width, None)
        assert scope.acquire(batch).cycles[0] == cycles


@pytest.mark.parametrize("variant", ["gcm-ctp", "chacha20-poly1305"])
@pytest.mark.parametrize("length", [0, 1, 16, 131])
def test_answers_in_bulk_are_those_of_the_reference(variant, length):
    experiment = Experiment(variant, inputs="random-key", length=length, seed=1)
    rng, seal_under = np.random.default_rng(length), references.reference_for(experiment.cipher)
    columns = {
        name: rng.integers(0, 256, (9, 2 * width), np.uint8)[:, ::2]
        for name, width in experiment.widths.items()
    }
    rows = zip(
        *(map(bytes, columns[name]) for name in ("key", "nonce", "plaintext", "aad")), strict=True
    )
    expected = [seal_under(key)(*message) for key, *message in rows]
    assert [bytes(row) for row in answers.choose(experiment)(columns)] == expected
