"""`leaklab calibrate`: what it recovers, what it refuses, and how the shipped model scores."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import BOARD, BOARDS, booted, imported, outside_elf

from leaklab import capture, firmware, store
from leaklab.analysis.intermediates.aes_steps import SBOX
from leaklab.capture.protocols import protocol
from leaklab.evaluate.calibration import calibrating, fitting, program
from leaklab.evaluate.calibration.response import Response
from leaklab.evaluate.calibration.scores import Scores, score
from leaklab.simulator import FrontEnd, load_model
from leaklab.simulator.models import Noise, model_for
from leaklab.simulator.terms import COLUMN, TERMS

KEY = "2b7e151628aed2a6abf7158809cf4f3c"
KEY_OF_A = "4834636b33726d346e2d6c3333743432"
DEFAULT = model_for(BOARD)
# The samples that the traces of AES lack at their start, in the key schedule.
LATE = 3237


def unlike(model):
    """Each weight is a third to three times the model's, and all else differs too."""
    random = np.random.default_rng(1)
    terms = {
        name: tuple(round(weight * 3 ** random.uniform(-1, 1), 3) for weight in pulse)
        for name, pulse in model.terms.items()
    }
    noise = Noise(white=2.0, cycle=1.2, drift=1.5, drift_cycles=30)
    return replace(
        model, terms=terms, noise=noise, pulse_cycles=0.5, coupling_cycles=200, resting=220
    )


def misses(fitted, truth, smallest=0.0):
    """Returns the weights that are over 10% off. `smallest` is the least size that is judged."""
    found = {}
    for name, pulse in truth.terms.items():
        ours, true = (np.pad(one, (0, 4 - len(one))) for one in (fitted.terms[name], pulse))
        sizes = np.maximum(np.where(true, abs(true), abs(true).max()), smallest)
        if name not in fitted.unfitted and (abs(ours - true) > 0.1 * sizes).any():
            found[name] = (fitted.terms[name], pulse)
    return found


@pytest.fixture(scope="module")
def aes(tmp_path_factory):
    """Firmware that is not the kit's, and its traces as a ChipWhisperer-Lite's user has them."""
    folder = tmp_path_factory.mktemp("aes")
    elf = outside_elf(folder / "source", "cwlite-arm", 1, 38400)
    experiment = capture.Experiment(
        elf=elf, protocol="simpleserial-aes", key=bytes.fromhex(KEY), seed=1
    )
    front_end = FrontEnd(samples_per_cycle=4, gain=-1)
    traces = capture.record(experiment, folder / "set", 60, front_end=front_end, samples=5600)
    columns = {name: traces.columns[name][:] for name in ("plaintext", "ciphertext")}
    return elf, traces.scaled(slice(None))[:, LATE:], columns


@pytest.fixture
def calibrate(aes, leaklab, tmp_path):
    elf, own_samples, own_columns = aes

    def run(options=f"--key {KEY}", samples=own_samples, file=elf, **columns):
        imported(tmp_path, samples, **{"plaintext": own_columns["plaintext"], **columns})
        return leaklab("calibrate set -o chip.toml --json --firmware", file, options)

    return run


def test_the_response_is_the_engines():
    machine, cycles = booted("aes-sbox"), 403
    block = np.arange(16, dtype=np.uint8)[None]
    columns = dict.fromkeys(["nonce", "aad", "tag"], block[:, :0])
    columns |= dict.fromkeys(["key", "plaintext", "ciphertext"], block)
    requests = protocol.converse("seal", columns, "all").requests()
    counts = machine.count(requests, cycles).counts[0]
    power = sum(
        np.convolve(counts[:, COLUMN[name]], pulse)[:cycles]
        for name, pulse in DEFAULT.terms.items()
    )
    codes, seeds = np.empty((1, 3 * cycles), np.int16), np.zeros(1, np.uint64)
    front_end = FrontEnd(samples_per_cycle=3, adc_bits=16)
    machine.record(requests, seeds, DEFAULT.with_noise(0), front_end, codes)

    response = Response(DEFAULT.pulse_cycles, DEFAULT.coupling_cycles, 3)
    ours = response.samples(power[:, None], DEFAULT.resting)
    assert ours.ravel() == pytest.approx(codes[0] * DEFAULT.span / 2**16, abs=0.3)
    heights = response.heights_of(power[:, None], DEFAULT.resting)
    assert heights == pytest.approx(response.heights(ours), abs=0.01)


def test_the_scores_follow_their_definitions():
    random = np.random.default_rng(0)
    signal, noise, other = random.normal(size=(3, 300, 40, 2)) * random.uniform(size=(300, 1, 2))
    simulated = signal + random.normal(size=(300, 1, 2))
    measured = simulated + noise + random.normal(size=(300, 1, 2)) + [5, -5]
    found = score(measured, np.ones((300, 40), bool), simulated, other)

    def r(summary, first=measured, second=simulated):
        return np.corrcoef(summary(first).ravel(), summary(second).ravel())[0, 1]

    assert found.explained == pytest.approx(r(lambda x: x - x.mean(1, keepdims=True)) ** 2)
    assert found.mean_r == pytest.approx(r(lambda x: x.mean(1) - x.mean((0, 1))))
    assert found.variance_r == pytest.approx(r(lambda x: x.var(1)))
    assert found.control < 0.001 < 0.4 < found.explained


def test_an_imported_set_gives_a_model_that_captures_use(calibrate, aes, leaklab, tmp_path):
    outcome = calibrate(f"--key {KEY} --model textbook --plot fit.png", **aes[2])
    found, model = outcome.json, load_model("chip.toml")
    assert (outcome.status, found["parting"]) == (0, None)
    assert (found["samples_per_cycle"], found["offset"], found["scale"]) == (4, -LATE, -1024)
    assert (found["stray_traces"], found["repeated_traces"]) == ([], 0)
    before, after = found["scores"]["before"], found["scores"]["after"]
    assert (before["traces"], after["traces"], found["fitted_traces"]) == (12, 12, 48)
    assert 2 * before["explained"] < after["explained"]
    assert after["explained"] == pytest.approx(found["noise_ceiling"], abs=0.05)
    assert after["control"] < 0.005
    assert model.terms["store_weight"] == pytest.approx(DEFAULT.terms["store_weight"], rel=0.1)
    assert {"multiplier_weight", "skipped"} <= set(model.unfitted)
    assert all(model.terms[name] == DEFAULT.terms[name] for name in model.unfitted)
    assert (tmp_path / "fit.png").stat().st_size > 10_000
    assert leaklab("capture aes-sbox -n 1 -o new --model chip.toml").status == 0

    written = (tmp_path / "chip.toml").read_bytes()
    assert "--overwrite" in calibrate().err
    assert (tmp_path / "chip.toml").read_bytes() == written


def test_volts_that_are_clipped_and_have_gaps(calibrate, aes):
    volts = -0.0371 * np.clip(aes[1], np.quantile(aes[1], 0.03), None) + 1.2
    volts[3], volts[7, 100] = 0, np.nan
    found = calibrate(samples=volts).json
    assert found["scale"] == pytest.approx(1024 / 0.0371, rel=0.05)
    weights = found["model"]["terms"]["store_weight"]
    assert weights == pytest.approx(DEFAULT.terms["store_weight"], rel=0.1)


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        ("noise", "Nothing in the traces follows"),
        ("inputs", "Nothing in the traces follows"),
        ("key", "key is"),
        ("ciphertext", "answer differs"),
        ("firmware", "the firmware"),
    ],
)
def test_what_does_not_match_gives_a_picture_and_no_model(
    mistake, complaint, calibrate, aes, tmp_path
):
    _, samples, columns = aes
    changes = {
        "noise": {"samples": np.random.default_rng(0).normal(size=samples.shape)},
        "inputs": {"plaintext": columns["plaintext"][::-1]},
        "ciphertext": {"ciphertext": columns["ciphertext"] ^ 1},
        "firmware": {"file": firmware.build("aes-sbox", opt="Os").elf},
    }
    key = "00000000" + KEY[8:] if mistake == "key" else KEY
    outcome = calibrate(f"--key {key} --plot why.svg", **changes.get(mistake, {}))
    assert (outcome.status, outcome.json["model"]) == (2, None)
    assert complaint in outcome.err
    assert complaint in outcome.json["error"]
    assert (tmp_path / "why.svg").exists()
    assert not (tmp_path / "chip.toml").exists()


def test_a_few_strays_and_all_repeats_are_left_out(calibrate, aes):
    samples, plaintext = aes[1].copy(), aes[2]["plaintext"].copy()
    samples[9] = np.random.default_rng(0).normal(0, 0.2, samples.shape[1])
    samples[20] = np.roll(samples[20], 4)
    plaintext[31] ^= 0x5A
    rows = [*range(60), *[0, 1] * 20]
    found = calibrate(samples=samples[rows], plaintext=plaintext[rows]).json
    assert (found["stray_traces"], found["repeated_traces"]) == ([9, 20, 31], 40)
    assert found["fitted_traces"] + found["scores"]["after"]["traces"] == 57
    weights = found["model"]["terms"]["store_weight"]
    assert weights == pytest.approx(DEFAULT.terms["store_weight"], rel=0.1)
    assert found["model"]["noise"]["white"] == pytest.approx(DEFAULT.noise.white, rel=0.2)


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        ("late", "aligned with each other"),
        ("inputs", "12 traces (48, 49, "),
        ("repeats", "different inputs"),
    ],
)
def test_many_bad_traces_give_no_model(mistake, complaint, calibrate, aes, tmp_path):
    samples, plaintext = aes[1].copy(), aes[2]["plaintext"].copy()
    if mistake == "late":
        samples[::2] = np.roll(samples[::2], 4, axis=1)
    elif mistake == "inputs":
        plaintext[48:] = np.roll(plaintext[48:], 1, axis=0)
    else:
        samples, plaintext = (np.tile(one[:4], (15, 1)) for one in (samples, plaintext))
    outcome = calibrate(samples=samples, plaintext=plaintext)
    assert (outcome.status, (tmp_path / "chip.toml").exists()) == (2, False)
    assert complaint in outcome.err


def test_a_fit_needs_a_weight_of_bits_and_sound_scores():
    fit, sound = fitting.Fit(DEFAULT, {"store_weight": 0.01}), Scores(20, 0.6, 0.8, 0.9, 0.001)
    assert calibrating._failure(fit, sound, sound) is None
    assert "no weight of bits" in calibrating._failure(
        replace(fit, errors={"load": 1}), sound, sound
    )
    assert "other traces' inputs" in calibrating._failure(fit, replace(sound, control=0.1), sound)
    assert "the default model" in calibrating._failure(fit, replace(sound, explained=0.3), sound)


@pytest.mark.parametrize(("unit", "factor"), [("8-bit codes", 1), ("shares at half the gain", 0.5)])
def test_fitted_and_kept_weights_have_one_scale(unit, factor, calibrate, aes):
    samples = np.round(aes[1] * 256).astype(np.int8) if unit == "8-bit codes" else aes[1] / 2
    model = calibrate(samples=samples).json["model"]
    assert {"store_weight", "multiplier_weight"} & set(model["unfitted"]) == {"multiplier_weight"}
    for name in ("store_weight", "multiplier_weight"):
        assert model["terms"][name] == pytest.approx(
            factor * np.array(DEFAULT.terms[name]), rel=0.1
        )


def test_it_names_the_instruction_where_the_timing_parts(calibrate, aes):
    elf, samples, _ = aes
    outcome = calibrate(samples=np.insert(samples, [4 * 1100 - LATE] * 8, 0, axis=1))
    parting = outcome.json["parting"]
    assert (outcome.status, parting["extra_cycles"], parting["places"]) == (2, 2, 1)
    assert parting["cycle"] == pytest.approx(1100, abs=8)
    listing = capture.listing(capture.Experiment(elf=elf, protocol="simpleserial-aes"))
    (named,) = listing.during(parting["cycle"], parting["cycle"] + 1)
    assert f"`{named.text}` at {named.address:#010x} in {named.function}" in outcome.err


@pytest.mark.acceptance
def test_our_own_program_is_fitted_even_if_the_chip_has_other_timing(leaklab, monkeypatch):
    leaklab("capture", program.FOLDER, "--region cipher -n 60 --samples 900 --seed 1 -o set")
    scaled = store.TraceSet.scaled
    monkeypatch.setattr(
        store.TraceSet, "scaled", lambda *at: np.insert(scaled(*at), 300, 0, axis=1)[:, :-1]
    )
    found = leaklab("calibrate set --json").json
    assert found["parting"]["extra_cycles"] == 1
    assert found["scores"]["after"]["explained"] > 0.9


def test_firmware_whose_time_varies(leaklab):
    leaklab("capture gcm-nct --region mac --inputs random-key -n 40 --samples 600 --seed 1 -o set")
    found = leaklab("calibrate set --json").json
    assert (found["parting"], found["scale"]) == (None, 1024)
    assert found["scores"]["after"]["explained"] > 0.95


def test_the_stand_ins_hidden_weights_are_recovered(leaklab):
    (truth := unlike(DEFAULT)).save(Path("truth.toml"))
    outcome = leaklab(
        "calibrate --scope stand-in-lite --model truth.toml -n 300 --seed 1 --keep set -o chip.toml"
    )
    model = load_model("chip.toml")
    assert (outcome.status, len(store.load("set")), model.chip) == (0, 300, None)
    assert "simulated traces" in outcome.out
    assert model.unfitted == {}
    assert misses(model, truth, smallest=0.2) == {}
    assert len(misses(DEFAULT, truth, smallest=0.2)) >= 20
    assert (model.pulse_cycles, model.coupling_cycles) == pytest.approx((0.5, 200), rel=0.1)
    noise = model.noise
    assert (noise.white, noise.drift) == pytest.approx((2.0, 1.5), rel=0.1)
    assert noise.cycle == pytest.approx(1.2, rel=0.2)  # it varies by a tenth from seed to seed


@pytest.mark.acceptance
@pytest.mark.parametrize("is_unlike", [False, True])
def test_every_weight_is_recovered_within_a_tenth(is_unlike, leaklab):
    (truth := unlike(DEFAULT) if is_unlike else DEFAULT).save(Path("truth.toml"))
    leaklab("calibrate --scope stand-in-lite --model truth.toml --seed 1 -o chip.toml")
    model = load_model("chip.toml")
    assert (model.unfitted, misses(model, truth, smallest=0.05)) == ({}, {})


@pytest.mark.acceptance
@pytest.mark.parametrize("board", BOARDS)
def test_the_program_takes_constant_time_and_is_fitted_on(board, leaklab):
    truth = unlike(model_for(BOARDS[board]))
    experiment = capture.Experiment(program.FOLDER, board=board, region="cipher", seed=1)
    front_end = FrontEnd(samples_per_cycle=2, gain=0.5, adc_bits=12)
    traces = capture.record(experiment, "set", 500, power=truth, front_end=front_end)
    assert len(set(traces.columns["cycles"][:])) == 1
    assert leaklab("calibrate set -o chip.toml").status == 0
    model = load_model("chip.toml")
    assert {"operand_a", "register", "multiplier_weight"}.isdisjoint(model.unfitted)
    bits = {name for name in truth.terms if TERMS[name].counts_bits}
    assert bits.isdisjoint(misses(model, truth, smallest=0.2))


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("", "Give either"),
        ("set --scope stand-in-lite", "Give either"),
        ("set --firmware ELF", "--key HEX"),
        ("set --firmware ELF --key 00", "key of 16 bytes"),
        (f"set --key {KEY}", "--firmware FILE"),
        (f"set --key {KEY} --firmware ELF --board cwhusky-sam4s", "another board"),
        ("set --firmware ELF -n 100", "does not go with a set"),
        ("set --firmware ELF -o set", "is a folder"),
        ("--scope stand-in-lite --firmware ELF", "does not go with --scope"),
        ("--scope stand-in-lite -n 3", "from 20"),
        ("--scope sim", "stand-in-lite"),
    ],
)
def test_mistakes(arguments, complaint, aes, leaklab, tmp_path):
    imported(tmp_path, aes[1][:20, :400], plaintext=aes[2]["plaintext"][:20])
    (tmp_path / "ELF").write_bytes(aes[0].read_bytes())
    outcome = leaklab("calibrate", arguments)
    assert outcome.status == 2
    assert complaint in outcome.err


@pytest.fixture
def public(tmp_path):
    """Returns set A or B of docs/calibration.md, from the folder that holds both repositories."""
    if not (folder := os.environ.get("LEAKLAB_PUBLIC_TRACES")):
        pytest.skip("LEAKLAB_PUBLIC_TRACES is not set: see docs/calibration.md")
    a, b = Path(folder, "intro-power-analysis"), Path(folder, "chipwhisperer-jupyter/courses")
    sets = {
        "A": (
            a / "datasets/aes/premade/traces.npy",
            a / "datasets/aes/premade/textins.npy",
            a / "src/aes/code/hexfiles/simpleserial-aes-CWLITEARM.hex",
            KEY_OF_A,
        ),
        "B": (
            b / "sca101/traces/lab4_2_traces.npy",
            b / "sca101/traces/lab4_2_textin.npy",
            b / "sca203/AES-mbed.hex",
            KEY,
        ),
    }

    def load(name):
        samples, plaintexts, file, key = sets[name]
        return (
            store.import_files(samples, tmp_path / name, columns={"plaintext": plaintexts}),
            file,
            key,
        )

    return load


@pytest.mark.acceptance
def test_the_shipped_model_predicts_a_set_that_it_was_not_fitted_to(public, leaklab):
    traces, file, key = public("B")
    found = leaklab("calibrate", traces.path, f"--json --key {key} --firmware", file).json
    scores = found["scores"]["before_on_all"]
    assert (found["parting"], scores["traces"]) == (None, 50)
    assert scores["explained"] >= max(0.35, 0.75 * found["noise_ceiling"])
    assert scores["mean_r"] >= 0.65
    assert scores["variance_r"] >= 0.75
    assert scores["control"] < 0.005


@pytest.mark.acceptance
def test_the_shipped_model_is_the_fit_to_set_a(public, leaklab):
    traces, file, key = public("A")
    leaklab("calibrate", traces.path, f"-o a.toml --key {key} --firmware", file)
    for name, pulse in load_model("a.toml").terms.items():
        assert pulse == pytest.approx(DEFAULT.terms[name], rel=0.02, abs=0.01), name


@pytest.mark.acceptance
def test_another_build_of_the_same_cipher_is_refused(public, leaklab):
    (traces, _, key), (_, file, _) = public("B"), public("A")
    outcome = leaklab("calibrate", traces.path, f"-o b.toml --key {key} --firmware", file)
    assert (outcome.status, Path("b.toml").exists()) == (2, False)
    assert "parts near cycle" in outcome.err


def traces_for_cpa(traces, key):
    """Returns how many give the whole key, from the first SubBytes: the median of 11 orders."""
    samples, plaintexts = traces.scaled(slice(None))[:, 900:2100], traces.columns["plaintext"][:]
    ones = np.unpackbits(np.asarray(SBOX, np.uint8)[:, None], axis=1).sum(axis=1)
    guesses = ones[plaintexts[:, :, None] ^ np.arange(256)].reshape(len(samples), -1)

    def finds_key(rows):
        x, y = (one[rows] - one[rows].mean(axis=0) for one in (guesses, samples))
        x, y = (np.float32(one / (np.linalg.norm(one, axis=0) + 1e-9)) for one in (x, y))
        return bytes(abs(x.T @ y).max(axis=1).reshape(16, 256).argmax(axis=1).tolist()).hex() == key

    orders = [np.random.default_rng(seed).permutation(len(samples)) for seed in range(11)]
    counts = range(16, len(samples) + 1, 2)
    return np.median([next((n for n in counts if finds_key(o[:n])), np.inf) for o in orders])


@pytest.mark.acceptance
@pytest.mark.parametrize("name", ["A", "B"])
def test_cpa_needs_about_as_many_simulated_traces_as_measured_ones(name, public, leaklab):
    measured, file, key = public(name)
    options = f"--protocol simpleserial-aes --key {key} --samples-per-cycle 4 --samples 5000"
    leaklab("capture -o simulated -n 100 --seed 1", options, "--elf", file)
    needed = [traces_for_cpa(traces, key) for traces in (measured, store.load("simulated"))]
    print(f"CPA on {name} needs {needed[0]:g} measured traces, or {needed[1]:g} simulated ones.")
    assert 0.5 <= needed[1] / needed[0] <= 2
