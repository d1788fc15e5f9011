"""Which power model a capture uses, what its results say of that, and resuming under it."""

from dataclasses import fields, replace

import numpy as np
import pytest

from leaklab import analysis, store
from leaklab.capture import Experiment, record, scope_named
from leaklab.course import Lab
from leaklab.errors import LeaklabError
from leaklab.simulator import PowerModel, load_model
from leaklab.store import chunks
from leaklab.store.format import read_header, write_header
from leaklab.store.origin import Origin

RELEASED_KEYS = [field.name for field in fields(PowerModel)]


def experiment(board="cwlite-arm", **options):
    return Experiment("aes-sbox", board=board, seed=1, **options)


def begin(path, board="cwlite-arm", scope="sim", **settings):
    chosen = scope_named(scope, board, seed=1, **settings)
    record(experiment(board), path, 2, scope=chosen, samples=100)


def resume(path, board="cwlite-arm", scope="sim", **settings):
    chosen = scope_named(scope, board, seed=1, **settings)
    return record(experiment(board), path, 2, scope=chosen, resume=True)


def as_released(path):
    """Leaves the header as it was before there were several models."""
    header = read_header(path)
    origin = header.origin.to_json()
    model = origin.pop("power_model")
    if origin["scope"] == "sim":
        origin["power_model"] = {key: model[key] for key in RELEASED_KEYS}
    write_header(path, replace(header, origin=Origin(**origin)), durable=False)


@pytest.mark.parametrize(
    ("board", "scope", "words"),
    [
        ("cwlite-arm", "sim", "stm32f303, fitted to this chip"),
        ("cwlite-arm", "stand-in-lite", "stm32f303, fitted to this chip"),
        ("cwnano", "sim", "stm32f303, not fitted to this chip but to the stm32f303"),
        ("cwlite-xmega", "sim", "avr, not fitted to any chip"),
        ("cw308-msp430", "sim", "msp430, not fitted to any chip"),
    ],
)
def test_a_board_has_its_own_model_by_default(board, scope, words, tmp_path):
    begin(tmp_path, board, scope)
    traces = store.load(tmp_path)
    assert words in str(traces.summary())
    stored = traces.origin["power_model"]
    assert stored["digest"] == load_model(stored["name"]).digest
    assert all(type(stored[key]) is float for key in RELEASED_KEYS)
    assert not traces.origin["clipped"]


def test_every_result_names_the_model(tmp_path):
    traces = record(experiment(inputs="fixed-vs-random-text"), tmp_path / "a", 40, samples=300)
    results = [
        traces,
        analysis.tvla(traces),
        analysis.snr(traces),
        analysis.spa(traces),
        analysis.cpa(traces, "aes-first-round"),
        analysis.success(traces, "aes-first-round", counts=[40]),
    ]
    digest = load_model("stm32f303").digest
    for result in results:
        summary = replace(result.summary(), picture=None)
        assert str(summary).count("stm32f303, fitted to this chip") == 1
        assert "stm32f303, fitted to this chip" in summary._repr_html_()
        expected = {"name": "stm32f303", "digest": digest, "chip": "stm32f303", "fitted": True}
        expected["noise"] = 0.8
        assert result.to_json()["model"] == expected

    store.export_file(traces, tmp_path / "a.npz")
    assert store.import_files(tmp_path / "a.npz", tmp_path / "b").to_json()["model"] == expected
    np.save(tmp_path / "own.npy", traces.samples[:])
    measured = store.import_files(tmp_path / "own.npy", tmp_path / "c")
    assert measured.to_json()["model"] is None
    assert "model " not in str(measured.summary())


def test_the_option_takes_a_name_or_a_file_and_so_does_a_campaign(leaklab, tmp_path):
    (folder := tmp_path / "plans").mkdir()
    replace(load_model("textbook"), name="own").save(folder / "own.toml")
    (folder / "night.toml").write_text(
        '[[capture]]\nvariant = "aes-sbox"\noutput = "c"\ntraces = 2\nseed = 1\nnoise = 2\n'
        'model = "own.toml"'
    )
    expected = record(experiment(), tmp_path / "expected", 2, power=PowerModel(noise=2))
    leaklab(f"capture aes-sbox -n 2 --seed 1 --noise 2 --model textbook -o {folder}/a")
    leaklab(f"capture aes-sbox -n 2 --seed 1 --noise 2 --model {folder}/own.toml -o {folder}/b")
    leaklab(f"capture {folder}/night.toml")
    for name, model in zip("abc", ["textbook", "own", "own"], strict=True):
        traces = store.load(folder / name)
        assert np.array_equal(traces.samples[:], expected.samples[:])
        assert traces.origin["power_model"]["name"] == model
    with pytest.raises(LeaklabError, match="does not apply"):
        scope_named("chipwhisperer", model="textbook")


@pytest.mark.parametrize("target", ["simulator", "stand-in"])
def test_a_lab_takes_a_model(target, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lab = Lab(1, target, model="textbook")
    traces = lab.record(lab.experiment("aes-sbox"), "a", 1, samples=100)
    assert traces.origin["power_model"]["name"] == "textbook"


@pytest.mark.parametrize("scope", ["sim", "stand-in-lite"])
def test_resuming_never_mixes_two_models(scope, tmp_path):
    begin(tmp_path, scope=scope, model="textbook")
    for settings, message in [
        ({}, "model textbook, and this capture has stm32f303 in place of it"),
        ({"model": PowerModel(register=2)}, "other weights in it"),
        ({"model": "textbook", "noise": 2}, "noise 0.8, not 2"),
    ]:
        with pytest.raises(LeaklabError, match=message):
            resume(tmp_path, scope=scope, **settings)
    assert len(resume(tmp_path, scope=scope, model="textbook")) == 2


@pytest.mark.parametrize("scope", ["sim", "stand-in-lite"])
def test_a_released_set_reads_as_textbook_and_resumes_with_it(scope, tmp_path):
    begin(tmp_path, scope=scope, model="textbook", noise=2)
    as_released(tmp_path)
    samples = store.load(tmp_path).samples[:]
    chunks.write(tmp_path / "samples", 0, samples ^ 1, 2, durable=False)  # its own noise
    assert "textbook, not fitted to any chip" in str(store.load(tmp_path).summary())
    with pytest.raises(LeaklabError, match="power model textbook"):
        resume(tmp_path, scope=scope, model="stm32f303", noise=2)
    assert resume(tmp_path, scope=scope, noise=2).to_json()["model"]["name"] == "textbook"


@pytest.mark.parametrize("scope", ["sim", "stand-in-lite"])
def test_a_released_set_with_another_timing_is_refused(scope, tmp_path):
    begin(tmp_path, scope=scope, model="textbook")
    as_released(tmp_path)
    cycles = store.load(tmp_path).columns["cycles"][:]
    chunks.write(tmp_path / "cycles", 0, cycles + 9, 2, durable=False)
    with pytest.raises(LeaklabError, match=r"cycles differently.*use its 2 traces as they are"):
        resume(tmp_path, scope=scope)
