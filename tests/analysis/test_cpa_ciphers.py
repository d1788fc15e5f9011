"""The attacks on GCM and ChaCha20, and when they may be confident."""

import itertools
from collections import Counter

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from helpers import imported

from leaklab.analysis import cpa, success
from leaklab.analysis.correlation.attacks.ghash import NO_PRODUCT, judge
from leaklab.analysis.correlation.outputs import by_tags
from leaklab.analysis.intermediates import chacha_steps, ghash_steps
from leaklab.analysis.intermediates.ghash_steps import times_powers_of_x
from leaklab.analysis.preprocessing.leakage import Leakage
from leaklab.capture import Experiment, record
from leaklab.ciphers import hash_key
from leaklab.simulator import load_model

ARM, XMEGA = "cwlite-arm", "cwlite-xmega"
INPUT = {"aes-ctr": "nonce", "chacha20": "nonce", "ghash": "aad"}
# The trace counts to try for each key, until the attack is confident.
LADDERS = {
    ("aes-ctr", "gcm-ctp", ARM): (50, 70, 100, 150, 200, 300, 500),
    ("aes-ctr", "gcm-masked", ARM): (50, 70, 100, 150, 200, 300, 500),
    ("ghash", "gcm-ctp", ARM): (300, 500, 700, 1000, 2000),
    ("ghash", "gcm-ct", ARM): (300, 500, 700, 1000, 2000),
    ("ghash", "gcm-mul", ARM): (300, 500, 700, 1000, 2000),
    ("chacha20", "chacha20-poly1305", ARM): (1000, 2000, 5000),
    ("aes-ctr", "gcm-ctp", XMEGA): (100, 150, 200, 300, 500, 1000),
    ("ghash", "gcm-ct", XMEGA): (200, 300, 500, 1000, 2000),
    ("ghash", "gcm-ctp", XMEGA): (150, 200, 300, 500, 1000),
    ("chacha20", "chacha20-poly1305", XMEGA): (1000, 2000, 5000),
}
SEEDS = {ARM: range(1000, 1003), XMEGA: range(1000, 1002)}
# The weights that were not fitted, of the terms that the attacked code uses most.
UNFITTED = {
    ("aes-ctr", "gcm-masked"): ("shifter",),
    ("ghash", "gcm-ct"): ("shifter", "flags"),
    ("ghash", "gcm-ctp"): ("shifter", "flags", "skipped"),
    ("ghash", "gcm-mul"): ("shifter", "multiplier_weight", "product", "multiply"),
    ("ghash", "gcm-masked"): ("multiplier_weight", "product"),
    ("chacha20", "chacha20-poly1305"): ("shifter",),
}
# The ends of their ranges at which the result changes. docs/cpa.md marks these.
CHANGED_BY = {
    ("ghash", "gcm-ctp"): {("shifter", 1.3)},
    ("chacha20", "chacha20-poly1305"): {("shifter", 1.3)},
}


def challenge(folder, attack, variant, board, count, seed=1, power=None, **options):
    """The key, the attack's secret, and a set that holds neither."""
    region = "mac" if attack == "ghash" else "cipher"
    experiment = Experiment(variant, board=board, region=region, seed=seed, **options)
    traces = record(
        experiment, folder / "set", count, power=power, secrets=False, overwrite=True, jobs=1
    )
    key = experiment.key
    return key, hash_key(key) if attack == "ghash" else key, traces


@pytest.mark.parametrize(
    ("attack", "variant", "board", "count"),
    [
        ("aes-ctr", "gcm-ctp", ARM, 150),
        ("aes-ctr", "gcm-ctp", XMEGA, 500),
        ("ghash", "gcm-ct", ARM, 1000),
        ("ghash", "gcm-ctp", XMEGA, 300),
        ("ghash", "gcm-mul", ARM, 2000),
        ("chacha20", "chacha20-poly1305", ARM, 1000),
    ],
)
def test_it_finds_the_secret_but_not_in_shuffled_samples(attack, variant, board, count, tmp_path):
    key, secret, traces = challenge(tmp_path, attack, variant, board, count)
    result = cpa(traces, attack)
    assert (result.secret, result.confident, result.checked) == (secret, True, attack != "ghash")
    assert result.ranks(key) == [0] * len(secret)
    assert result.traces == min(count, 1000)  # it stops once it is confident

    columns = {name: column[:] for name, column in traces.columns.items()}
    shuffled = np.random.default_rng(0).permutation(traces.samples[:])
    result = cpa(imported(tmp_path / "shuffled", shuffled, **columns), attack)
    assert not result.confident
    assert result.secret != secret
    assert result.remaining_bits > 8 * len(secret) - 16


@pytest.mark.parametrize("attack", INPUT)
def test_samples_that_show_only_the_input_give_nothing(attack, tmp_path):
    inputs = np.random.default_rng(0).integers(0, 256, (1000, 16), np.uint8)
    inputs = inputs[:, : 16 if attack == "ghash" else 12]
    weights = np.unpackbits(inputs[..., None], axis=2).sum(axis=2)
    samples = np.hstack([weights, weights.reshape(1000, -1, 4).sum(axis=2)])
    assert not cpa(imported(tmp_path, samples, **{INPUT[attack]: inputs}), attack).confident


@pytest.mark.parametrize(
    ("attack", "variant", "count"), [("aes-ctr", "gcm-ctp", 400), ("chacha20", "chacha20", 1000)]
)
def test_a_margin_serves_for_ciphertexts_on_an_inverted_probe(attack, variant, count, tmp_path):
    _, secret, traces = challenge(tmp_path, attack, variant, ARM, count)
    bare = imported(
        tmp_path / "bare", -traces.scaled(slice(None)), nonce=traces.columns["nonce"][:]
    )
    result = cpa(bare, attack, window=(0, 500))
    assert (result.secret, result.confident, result.checked) == (secret, True, False)
    assert "standard errors" in result.reason


def test_ciphertexts_can_refute_a_key(tmp_path):
    _, secret, traces = challenge(tmp_path, "aes-ctr", "gcm-ctp", ARM, 300)
    columns = {name: traces.columns[name][:] for name in ("nonce", "plaintext", "ciphertext")}
    columns["ciphertext"][5, 0] ^= 1
    result = cpa(imported(tmp_path / "altered", traces.samples[:], **columns), "aes-ctr")
    assert (result.secret, result.confident, result.checked) == (secret, False, False)
    assert "63 of the 64" in result.reason


def test_tags_confirm_h_only_under_a_repeated_nonce(tmp_path):
    key, secret, traces = challenge(tmp_path, "ghash", "gcm-ctp", XMEGA, 300)
    aad, nonce = traces.columns["aad"][:], traces.columns["nonce"][:]
    nonce[200:] = nonce[200]
    sealed = [
        AESGCM(key).encrypt(bytes(n), b"text", bytes(a)) for n, a in zip(nonce, aad, strict=True)
    ]
    sealed = np.frombuffer(b"".join(sealed), np.uint8).reshape(300, -1)
    columns = {"aad": aad, "nonce": nonce, "ciphertext": sealed[:, :4], "tag": sealed[:, 4:]}
    reused = imported(tmp_path / "reused", traces.samples[:], **columns)
    result = cpa(reused, "ghash")
    assert (result.secret, result.confident, result.checked) == (secret, True, True)
    assert by_tags(secret, Leakage(reused, range(201), range(1), list(columns))) is None
    assert by_tags(secret[::-1], Leakage(reused, range(300), range(1), list(columns))) is None


def test_no_ghost_of_h_is_confident(tmp_path):
    _, secret, traces = challenge(tmp_path, "ghash", "gcm-ct", ARM, 600)
    h, leakage = int.from_bytes(secret), Leakage(traces, range(600), range(traces.width), ["aad"])
    for ghost in (ghash_steps.times_x(h), ghash_steps.over_x(h), h & h - 1, h ^ h >> 32):
        found, verdict = judge(leakage, [ghost])
        assert found == h or not verdict.confident


def test_a_partial_sum_is_not_taken_for_h(tmp_path):
    """On the XMEGA, every byte of each partial sum shows as the product's would."""
    _, secret, traces = challenge(tmp_path, "ghash", "gcm-ct", XMEGA, 500)
    result = cpa(traces, "ghash", window=(0, traces.width * 95 // 100))
    assert result.secret[:14] == secret[:14]
    assert not result.confident
    assert "end before" in result.reason
    h, leakage = int.from_bytes(secret), Leakage(traces, range(500), range(traces.width), ["aad"])
    found, verdict = judge(leakage, [h & h - 1])
    assert (found, verdict.confident) == (h, True)


@pytest.mark.acceptance
def test_half_of_a_bitwise_loop_leaves_half_of_the_work(tmp_path):
    _, secret, traces = challenge(tmp_path, "ghash", "gcm-ct", ARM, 400, length=0)
    result = cpa(traces, "ghash", window=(0, traces.width // 2))
    assert (result.confident, result.secret[:7]) == (False, secret[:7])
    assert 60 < result.remaining_bits < 75


def test_an_h_that_is_right_but_not_confident_leaves_little_work(tmp_path):
    _, secret, traces = challenge(tmp_path, "ghash", "gcm-mul", ARM, 200, length=0)
    result = cpa(traces, "ghash")
    assert (result.confident, result.secret, result.remaining_bits) == (False, secret, 2)


@pytest.mark.acceptance
def test_chachas_work_left_is_that_of_the_words_that_do_not_show(tmp_path):
    key, _, traces = challenge(tmp_path, "chacha20", "chacha20", ARM, 1000)
    nonce = traces.columns["nonce"][:]
    nonce[:, 8:] = nonce[::-1, 8:]
    result = cpa(imported(tmp_path / "spoiled", traces.samples[:, :200], nonce=nonce), "chacha20")
    assert (result.confident, result.secret[4:12], result.secret[20:28]) == (
        False,
        key[4:12],
        key[20:28],
    )
    assert (result.remaining_bits, "words 1, 2, 5, 6 show" in result.reason) == (136, True)


@pytest.mark.acceptance
@pytest.mark.parametrize(("attack", "variant"), [("ghash", "gcm-ct"), ("chacha20", "chacha20")])
def test_repeated_inputs_do_not_lower_the_work_left(attack, variant, tmp_path):
    *_, traces = challenge(tmp_path, attack, variant, ARM, 20)
    samples = np.tile(traces.samples[:], (40, 1))
    inputs = {INPUT[attack]: np.tile(traces.columns[INPUT[attack]][:], (40, 1))}
    result = cpa(imported(tmp_path / "repeated", samples, **inputs), attack)
    assert (result.confident, result.remaining_bits) == (False, 8 * len(result.scores))


def test_repeated_data_does_not_vouch_for_a_wrong_h(tmp_path):
    *_, traces = challenge(tmp_path, "ghash", "gcm-mul", ARM, 4000, inputs="fixed-vs-random-text")
    leakage = Leakage(traces, range(4000), range(traces.width), ["aad"])
    wrong = [int.from_bytes(np.random.default_rng(seed).bytes(16)) for seed in range(8)]
    assert judge(leakage, wrong)[1] == NO_PRODUCT


def test_the_field_arithmetic_agrees_with_plain_integers():
    rng = np.random.default_rng(0)
    blocks, h = rng.integers(0, 256, (5, 16), np.uint8), int.from_bytes(rng.bytes(16))
    products = ghash_steps.products(ghash_steps.multiples(blocks), [h])[0]
    for block, product in zip(blocks, products, strict=True):
        expected = 0
        for power, multiple in enumerate(times_powers_of_x(int.from_bytes(block))):
            expected ^= multiple * (h >> 127 - power & 1)
            assert ghash_steps.over_x(ghash_steps.times_x(multiple)) == multiple
        assert int.from_bytes(product) == expected
    a, b = rng.integers(0, 2**32, (2, 4), np.uint32)
    bits = [np.unpackbits(x.astype(">u4").view(np.uint8)).reshape(4, 32) for x in (a, b)]
    for i, j in np.ndindex(4, 4):
        expected = int("".join(map(str, np.convolve(bits[0][i], bits[1][j]) % 2)), 2)
        assert int(ghash_steps.carryless(a.astype(np.uint64), b)[j, i]) == expected


def test_chachas_rounds_agree_with_the_reference():
    rng = np.random.default_rng(0)
    key, nonce = rng.bytes(32), rng.integers(0, 256, (1, 12), np.uint8)
    state = chacha_steps.first_state(chacha_steps.key_words(key), 7, nonce)
    block = np.array(chacha_steps.after_rounds(state, 20)) + np.array(state)
    reference = Cipher(algorithms.ChaCha20(key, b"\7\0\0\0" + nonce.tobytes()), None)
    assert block.tobytes() == reference.encryptor().update(bytes(64))


@pytest.mark.acceptance
@pytest.mark.parametrize(("attack", "variant", "board"), LADDERS)
def test_all_keys_but_one_fall_and_no_wrong_one_is_confident(attack, variant, board, tmp_path):
    needed = Counter()
    for seed in SEEDS[board]:
        for count in LADDERS[attack, variant, board]:
            key, _, traces = challenge(tmp_path, attack, variant, board, count, seed)
            result = success(traces, attack, key=key, counts=[count], runs=1)
            if result.confident_rate == (1,):
                assert result.success_rate == (1,)
                needed[count] += 1
                break
    print(f"{attack}, {variant}, {board}: keys by traces needed {sorted(needed.items())}")
    assert needed.total() >= len(SEEDS[board]) - 1


@pytest.mark.acceptance
@pytest.mark.parametrize(("attack", "variant"), UNFITTED)
def test_which_results_rest_on_a_weight_that_was_not_fitted(attack, variant, tmp_path):
    model, changed = load_model("stm32f303"), set()
    count = 500 if attack == "aes-ctr" else 2000
    seeds = SEEDS[ARM][: 2 if attack == "chacha20" else 1]  # its search varies most with the key
    usually_found = (attack, variant) != ("ghash", "gcm-masked")
    for term in UNFITTED[attack, variant]:
        for weight, seed in itertools.product(model.unfitted[term], seeds):
            power = model.with_weight(term, weight)
            _, secret, traces = challenge(tmp_path, attack, variant, ARM, count, seed, power)
            result = cpa(traces, attack)
            print(f"{variant}, {term} {weight}, {result.traces} traces: {result.reason}")
            assert result.secret == secret or not result.confident
            if result.confident != usually_found:
                changed.add((term, weight))
    assert changed == CHANGED_BY.get((attack, variant), set())
