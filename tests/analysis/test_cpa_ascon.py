"""CPA on Ascon's initialisation, and when it may be confident."""

import numpy as np
import pytest
import spoiling
from aes_leakage import weights
from helpers import imported
from lightweight_models import ascon

from leaklab.analysis import cpa, profile
from leaklab.analysis.correlation.attacks.ascon import triples
from leaklab.analysis.intermediates import ascon_steps
from leaklab.capture import Experiment, record

ARM = "cwlite-arm"
# Enough samples for the first round, at one in a cycle.
SAMPLES = {ARM: 400, "cwnano": 1200, "cwlite-xmega": 3000, "cw308-msp430": 3000}


def challenge(folder, variant, count, seed=1, board=ARM, **options):
    experiment = Experiment(variant, board=board, seed=seed, **options)
    traces = record(
        experiment, folder / "set", count, samples=SAMPLES[board], secrets=False, overwrite=True
    )
    return experiment.key, traces


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    key, traces = challenge(tmp_path_factory.mktemp("ascon"), "ascon128", 4000)
    return key, traces.samples[:].astype(np.float32), {n: c[:] for n, c in traces.columns.items()}


@pytest.mark.parametrize(
    "version", [ascon_steps.ASCON_128, ascon_steps.ASCON_128A, ascon_steps.ASCON_AEAD128]
)
def test_sealing_under_many_keys_equals_the_plain_model(version):
    rng, order = np.random.default_rng(1), "big" if version.order == ">" else "little"
    for length, aad_length in [*rng.integers(0, 34, (6, 2)).tolist(), [0, 0], [16, 16]]:
        keys = rng.integers(0, 256, (2, 16), np.uint8)
        nonce, aad, text = rng.bytes(16), rng.bytes(aad_length), rng.bytes(length)
        shape = version.iv, version.rate, version.block_rounds, order
        expected = [ascon(*shape, bytes(key), nonce, text, aad) for key in keys]
        assert [*map(bytes, ascon_steps.seal(version, keys, nonce, aad, text))] == expected


@pytest.mark.parametrize(("variant", "length"), [("ascon128", 0), ("ascon-aead128", 40)])
def test_the_outputs_confirm_the_key(tmp_path, variant, length):
    key, traces = challenge(tmp_path, variant, 1000, length=length)
    found = cpa(traces, variant)
    assert (found.secret, found.confident, found.checked) == (key, True, True)


def test_the_nonces_alone_give_the_key(tmp_path, recorded):
    key, samples, columns = recorded
    traces = imported(tmp_path, samples, nonce=columns["nonce"])
    found = cpa(traces, "ascon128")
    assert (found.secret, found.confident, found.checked) == (key, True, False)
    assert found.ranks(key) == [0] * 16
    other = cpa(traces, "ascon-aead128")
    assert not other.confident
    assert "attack='ascon128'" in other.reason.replace('"', "'")


def after_one_round(rng, keys, version=ascon_steps.ASCON_128):
    """Returns random nonces, and the bytes of the state by trace."""
    nonces = rng.integers(0, 256, keys.shape, np.uint8)
    state = np.vstack(
        [np.full(len(keys), version.iv, np.uint64), *map(version.words, (keys, nonces))]
    )
    return nonces, version.rows(ascon_steps.one_round(state, 0))


def test_a_device_that_shows_only_the_linear_layer(tmp_path):
    rng = np.random.default_rng(1)
    nonces, state = after_one_round(
        rng, np.tile(key := rng.integers(0, 256, 16, np.uint8), (4000, 1))
    )
    traces = imported(tmp_path, weights(state) + rng.normal(0, 2, state.shape), nonce=nonces)
    found = cpa(traces, "ascon128")
    assert (found.secret, found.confident) == (bytes(key), True)


@pytest.mark.parametrize("version", [ascon_steps.ASCON_128, ascon_steps.ASCON_AEAD128])
def test_the_correct_guesses_give_the_bits_of_the_state(version):
    rng = np.random.default_rng(1)
    nonces, state = after_one_round(rng, keys := rng.integers(0, 256, (50, 16), np.uint8), version)
    words = version.words(state)[[0, 4, 1]].T.astype("<u8", order="C")
    guesses = triples.correct_guesses(version, keys)[None]
    bits = triples.state_bits(version, {"nonce": nonces}, guesses)[0]
    assert np.array_equal(bits, np.unpackbits(words.view(np.uint8), axis=1, bitorder="little"))


def test_a_profile_gives_another_key_and_nothing_from_other_sets(tmp_path):
    rng = np.random.default_rng(1)
    keys = rng.integers(0, 256, (1600, 16), np.uint8)
    keys[1000:] = keys[-1]
    nonces, state = after_one_round(rng, keys, ascon_steps.ASCON_AEAD128)
    samples = weights(state) + rng.normal(0, 0.5, state.shape)
    known = imported(tmp_path / "known", samples[:1000], nonce=nonces[:1000], key=keys[:1000])
    profile(known, "ascon-aead128").save(file := tmp_path / "profile.json")

    def attack(name, rows, **options):
        traces = imported(tmp_path / name, rows, nonce=nonces[1000:])
        return cpa(traces, "ascon-aead128", profile=file, **options)

    found = attack("sound", samples[1000:])
    assert (found.secret, found.confident) == (bytes(keys[-1]), True)
    assert found.ranks(bytes(keys[-1])) == [0] * 16
    found = attack("other nonces", samples[:999:-1])
    assert (found.confident, found.remaining_bits > 110) == (False, True)
    found = attack("cut", samples[1000:], window=(0, 20))
    assert (found.secret, "profile's points" in found.reason) == (None, True)


@pytest.mark.acceptance
def test_a_profile_gives_twenty_keys(tmp_path):
    experiment = Experiment("ascon128", inputs="random-key", seed=0)
    known = record(experiment, tmp_path / "known", 10_000, samples=SAMPLES[ARM])
    learned = profile(known, "ascon128")
    for seed in range(1, 21):
        key, traces = challenge(tmp_path, "ascon128", 500, seed)
        found = cpa(traces, "ascon128", profile=learned)
        assert (found.secret, found.confident) == (key, True), seed
    print("Templates, ascon128: 20 keys at 500")


def test_too_few_traces_and_other_nonces_give_no_confidence(tmp_path, recorded):
    _, samples, columns = recorded
    for name, rows, nonces in [
        ("few", 500, columns["nonce"]),
        ("other", 4000, columns["nonce"][::-1]),
    ]:
        traces = imported(tmp_path / name, samples[:rows], nonce=nonces[:rows])
        assert not cpa(traces, "ascon128").confident


def test_outputs_of_another_key_refute_it(tmp_path, recorded):
    _, samples, columns = recorded
    wrong = {name: columns[name] for name in ("nonce", "plaintext", "ciphertext")}
    found = cpa(imported(tmp_path, samples, **wrong), "ascon128")
    assert (found.confident, "aad" in found.reason) == (False, True)


@pytest.mark.parametrize(
    "nonce",
    [
        lambda index, rng: index.to_bytes(16),
        lambda index, rng: 2 * rng.randbytes(8),
        lambda index, rng: rng.randbytes(8).hex().encode(),
    ],
    ids=["counter", "equal halves", "text"],
)
def test_nonces_that_are_not_random_are_named(tmp_path, nonce):
    _, traces = challenge(tmp_path, "ascon128", 1000, inputs=lambda *at: {"nonce": nonce(*at)})
    bare = imported(tmp_path / "copy", traces.samples[:], nonce=traces.columns["nonce"][:])
    found = cpa(bare, "ascon128")
    assert (found.confident, "new random nonce" in found.reason) == (False, True)


@pytest.mark.acceptance
@pytest.mark.parametrize("variant", ["ascon128", "ascon-aead128"])
@pytest.mark.parametrize(("board", "keys"), [(ARM, 20), ("cwnano", 3), ("cwlite-xmega", 3)])
def test_every_key(tmp_path, variant, board, keys):
    for seed in range(1000, 1000 + keys):
        key, traces = challenge(tmp_path, variant, 4000, seed, board)
        columns = {name: column[:1000] for name, column in traces.columns.items()}
        for name, samples, kept in [
            ("checked", traces.samples[:1000], columns),
            ("bare", traces.samples[:], {"nonce": traces.columns["nonce"][:]}),
        ]:
            folder = tmp_path / f"{name}{seed}"
            found = cpa(imported(folder, samples, **kept), variant)
            assert (found.secret, found.confident) == (key, True), (name, seed)
    print(f"{variant} on {board}: {keys} keys at 1,000 traces with outputs, and at 4,000 without")


@pytest.mark.acceptance
def test_spoiled_sets_are_never_confident_of_a_wrong_key(tmp_path, recorded):
    key, samples, columns = recorded
    rng, confident = np.random.default_rng(1), 0
    for number in range(40):
        spoiled, _ = spoiling.spoil(samples, rng)
        folder = tmp_path / str(number)
        found = cpa(imported(folder, spoiled, nonce=columns["nonce"]), "ascon128")
        assert found.secret == key or not found.confident
        confident += found.confident
    print(f"{confident} of 40 spoiled sets gave the key")
    assert confident
