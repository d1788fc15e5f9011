"""Key rank and key search: against exact enumeration, and on bytes that do not leak."""

import itertools

import numpy as np
import pytest
from aes_leakage import MARGIN, PULSE, aes_set, weights
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from helpers import imported
from scipy.stats import norm

from leaklab import LeaklabError
from leaklab.analysis import SpaResult, cpa, success
from leaklab.analysis.correlation import odds, ranking
from leaklab.analysis.correlation.attacks.aes import tags, trying
from leaklab.analysis.correlation.enumeration import in_batches
from leaklab.analysis.intermediates import aes_steps
from leaklab.ciphers.references import aes_encrypt

KEY = bytes(np.random.default_rng(0).bytes(16))
FIRST = "aes-first-round"


@pytest.fixture
def rng():
    return np.random.default_rng(19)


def every_sum(log_odds):
    return sum(np.ix_(*log_odds)).reshape(-1)


def silenced(samples, rng, dead):
    for byte in dead:
        samples[:, MARGIN + PULSE * byte :][:, :PULSE] = rng.normal(size=(len(samples), PULSE))
    return samples


@pytest.mark.parametrize("shape", [(2, 256), (4, 16), (16, 2)])
def test_ranks_and_work_agree_with_exact_enumeration(shape, rng):
    worst = np.zeros(2)
    for spread in (0.3, 1, 3, 10):
        log_odds = rng.normal(0, spread, shape)
        sums = every_sum(log_odds)
        order = np.argsort(-sums)
        for rank in (1, 2, 30, 1000, 60_000):
            estimate = ranking.rank_bits(
                log_odds, np.unravel_index(order[rank - 1], shape[1:] * shape[0])
            )
            worst[0] = max(worst[0], abs(estimate - np.log2(rank)))
        chances = np.exp(sums[order] - sums.max()).cumsum()
        needed = np.searchsorted(chances, 0.5 * chances[-1]) + 1
        worst[1] = max(
            worst[1], abs(np.log2(ranking.Effort.of(log_odds).keys_for(0.5)) - np.log2(needed))
        )
    print(f"{shape}: ranks are within {worst[0]:.2f} bits, and the work within {worst[1]:.2f}")
    assert worst[0] < 0.15 and worst[1] < 0.6


def test_ranks_of_whole_keys_agree_with_scalib(rng):
    rank_nbin = pytest.importorskip("scalib.postprocessing").rank_nbin
    for lead in (0, 4, 8):
        log_odds = rng.normal(0, 2, (16, 256))
        log_odds[:, 0] += lead
        low, _, high = np.log2(rank_nbin(log_odds.max() - log_odds, [0] * 16, 4096))
        assert low - 0.1 <= ranking.rank_bits(log_odds, [0] * 16) <= high + 0.1


@pytest.mark.parametrize("spread", [0, 2])
def test_batches_hold_the_likeliest_keys_once_each(spread, rng):
    log_odds = rng.normal(0, spread, (5, 6))
    log_odds[2, 1:4] = -np.inf
    sums = np.sort(every_sum(log_odds))[::-1]
    for count in (1, 500, 10_000):
        keys = np.vstack(list(in_batches(log_odds, count)))
        assert len(np.unique(keys, axis=0)) == len(keys) == min(count, 6**4 * 3)
        least = log_odds[range(5), keys].sum(axis=1).min()
        assert least >= sums[min(int(1.02 * count), 6**4 * 3 - 1)] - 1e-5


@pytest.mark.parametrize("size", [16, 24, 32])
def test_the_kernel_finds_the_key_from_anywhere_in_the_schedule(size, rng):
    keys, blocks = (
        rng.integers(0, 256, (9, size), np.uint8),
        rng.integers(0, 256, (4, 16), np.uint8),
    )
    outputs = np.frombuffer(aes_encrypt(bytes(keys[5]), blocks.tobytes()), np.uint8)
    for start, length in itertools.product((0, 32, -size), (1, 4)):
        parts = aes_steps.schedule(keys)[:, start:][:, :size]
        wanted = outputs.reshape(4, 1, 16)[..., :length]
        assert list(trying._keys(parts, start, blocks, wanted)) == [(5, bytes(keys[5]))]


@pytest.mark.parametrize("strength", [0, 3.5, 4.5, 5.5])
def test_the_work_is_near_the_true_rank(strength, rng):
    spare = []
    for _ in range(12):
        z = norm.isf((1 - rng.random((16, 256)) ** (1 / 100)) / 2)  # the largest of 100
        z[:, 0] = np.maximum(z[:, 0], rng.normal(strength, 1.2, 16))
        log_odds = odds.from_peaks(np.sqrt(-np.expm1(-(z**2) / 100.5)), 103, 100)
        spare.append(
            np.log2(ranking.Effort.of(log_odds).keys_for(0.5))
            - ranking.rank_bits(log_odds, [0] * 16)
        )
    print(f"At z = {strength}, the work less the true rank is {np.round(sorted(spare))} bits")
    assert abs(np.median(spare)) < 20


@pytest.mark.parametrize(
    ("end", "dead"),
    [
        ("last", [2, 7]),
        pytest.param("first", [0, 6, 15], marks=pytest.mark.acceptance),
        pytest.param("last", [1, 2, 3], marks=pytest.mark.acceptance),
    ],
)
def test_the_search_supplies_bytes_that_do_not_leak(end, dead, rng, tmp_path):
    samples, texts = aes_set(rng, KEY, 60, end, rounds=1)
    keys = np.tile(np.frombuffer(KEY, np.uint8), (60, 1))
    traces = imported(tmp_path, silenced(samples, rng, dead), key=keys, **texts)
    alone = cpa(traces, f"aes-{end}-round", search=0)
    assert (alone.confident, alone.keys_tried) == (False, 0)
    assert 8 * len(dead) - 3 < alone.remaining_bits <= 8 * len(dead) + 1
    assert "search=" in alone.reason and "work left" in str(alone.summary())
    result = cpa(traces, f"aes-{end}-round")
    assert (result.secret, result.checked, result.remaining_bits) == (KEY, True, 0)
    assert abs(np.log2(result.keys_tried) - result.to_json()["rank_bits"]) < 1.1


def test_the_budget_is_kept_and_the_stored_key_is_not_used(rng, tmp_path, leaklab):
    samples, texts = aes_set(rng, KEY, 60, rounds=1)
    samples, results = silenced(samples, rng, range(5)), []
    for key in (KEY, bytes(16)):
        keys = np.tile(np.frombuffer(key, np.uint8), (60, 1))
        path = imported(tmp_path, samples, key=keys, **texts).path
        results.append(leaklab("cpa", path, f"--attack {FIRST} --search 9 --json").json)
    assert [result["keys_tried"] for result in results] == [512, 512]
    assert 30 < results[0]["remaining_bits"] == results[1]["remaining_bits"] < 41
    assert results[0]["rank_bits"] < 41 < results[1]["rank_bits"]


def test_noise_leaves_all_the_work_and_gets_only_the_quick_search(rng, tmp_path):
    _, texts = aes_set(rng, KEY, 100, rounds=1)
    traces = imported(tmp_path, rng.normal(size=(100, 200)), **texts)
    result = cpa(traces, FIRST)
    assert (result.confident, result.keys_tried) == (False, 4096)
    assert result.remaining_bits > 124
    with pytest.raises(LeaklabError, match="from 0 to 36"):
        success(traces, FIRST, key=KEY, search=128)


def test_scores_that_the_ciphertexts_refute_promise_nothing(rng, tmp_path):
    samples, texts = aes_set(rng, KEY * 2, 60, rounds=1)
    result = cpa(imported(tmp_path, samples, **texts), FIRST)
    assert (result.confident, result.remaining_bits, result.keys_tried) == (False, 128, 4096)


@pytest.mark.parametrize(("noise", "bit"), [(1, 7), (3, None)])
def test_ghosts_of_the_key_addition_promise_nothing(noise, bit, rng, tmp_path):
    plaintext = rng.integers(0, 256, (3000, 16), np.uint8)
    samples = weights(plaintext ^ rng.integers(0, 256, 16, np.uint8)) + rng.normal(
        0, noise, (3000, 16)
    )
    result = cpa(imported(tmp_path, samples, plaintext=plaintext), "aes-first-round", bit=bit)
    assert (result.confident, result.remaining_bits > 110) == (False, True)


def test_a_function_of_your_own_is_searched_too(rng, tmp_path):
    samples, texts = aes_set(rng, KEY, 60, rounds=1)
    traces = imported(tmp_path, silenced(samples, rng, [3]), **texts)
    result = cpa(
        traces, lambda plaintext, guesses: aes_steps.SBOX[plaintext[:, None] ^ guesses[:, None]]
    )
    assert (result.secret, result.checked) == (KEY, True)


@pytest.mark.parametrize("length", [1, 16])
def test_counter_mode_is_searched_against_its_keystream(length, rng, tmp_path):
    nonce = rng.integers(0, 256, (80, 12), np.uint8)
    samples, _ = aes_set(rng, KEY, np.hstack([nonce, np.tile(np.uint8([0, 0, 0, 2]), (80, 1))]))
    sealed = b"".join(AESGCM(KEY).encrypt(bytes(row), bytes(length), b"")[:length] for row in nonce)
    ciphertext = np.frombuffer(sealed, np.uint8).reshape(-1, length)
    texts = {"nonce": nonce, "plaintext": 0 * ciphertext, "ciphertext": ciphertext}
    result = cpa(imported(tmp_path, silenced(samples, rng, [9]), **texts), "aes-ctr")
    assert (result.secret, result.checked) == (KEY, True)
    assert result.keys_tried > 0


def gcm_set(rng, key, length, aad_length, dead=()):
    nonces, plaintext, aad = (
        rng.integers(0, 256, (80, n), np.uint8) for n in (12, length, aad_length)
    )
    blocks = np.hstack([nonces, np.tile(np.uint8([0, 0, 0, 2]), (80, 1))])
    samples, _ = aes_set(rng, key, blocks, rounds=2 if len(key) == 16 else 4)
    rows = zip(nonces, plaintext, aad, strict=True)
    sealed = np.uint8([list(AESGCM(key).encrypt(*map(bytes, row))) for row in rows])
    texts = {"plaintext": plaintext, "ciphertext": sealed[:, :length], "tag": sealed[:, length:]}
    columns = {"nonce": nonces, "aad": aad, **texts}
    return silenced(samples, rng, list(dead)), {n: rows for n, rows in columns.items() if rows.size}


@pytest.mark.parametrize(
    ("length", "aad_length", "lost", "tag_bytes"),
    [(0, 16, "", 16), (0, 0, "", 4), (21, 5, "plaintext", 12), (21, 5, "ciphertext", 16)],
)
def test_counter_mode_is_searched_against_tags(length, aad_length, lost, tag_bytes, rng, tmp_path):
    samples, columns = gcm_set(rng, key := rng.bytes(16), length, aad_length, dead=[9])
    columns.pop(lost, None)
    columns["tag"] = columns["tag"][:, :tag_bytes]
    result = cpa(imported(tmp_path, samples, **columns), "aes-ctr")
    assert (result.secret, result.checked, result.keys_tried > 1) == (key, True, True)


@pytest.mark.parametrize("size", [16, 32])
def test_tags_confirm_the_best_guess(size, rng, tmp_path):
    samples, columns = gcm_set(rng, key := rng.bytes(size), 0, 16)
    result = cpa(imported(tmp_path, samples, **columns), "aes-ctr", key_bits=8 * size, search=0)
    assert (result.secret, result.checked, result.assumed) == (key, True, None)


@pytest.mark.parametrize("dead", [[], [9]])
def test_tags_of_data_that_the_set_lacks_change_no_finding(dead, rng, tmp_path):
    samples, columns = gcm_set(rng, rng.bytes(16), 0, 16, dead)
    results = []
    for names in (["nonce"], ["nonce", "tag"]):
        (folder := tmp_path / names[-1]).mkdir()
        traces = imported(folder, samples, **{name: columns[name] for name in names})
        results.append(cpa(traces, "aes-ctr", search=12))
    assert len({(r.secret, r.confident, r.checked, r.remaining_bits) for r in results}) == 1
    assert ("does not give the stored tags" in results[1].reason) == (not dead)


@pytest.mark.parametrize("size", [16, 24, 32])
def test_the_kernel_of_tags_agrees_with_another_gcm(size, rng):
    for length, aad_length, is_encrypted in itertools.product([0, 3, 16, 41], [0, 7, 32], [0, 1]):
        keys = rng.integers(0, 256, (3, size), np.uint8)
        nonce, text, aad = rng.bytes(12), rng.bytes(length), rng.bytes(aad_length)
        sealed = AESGCM(bytes(keys[1])).encrypt(nonce, text, aad)
        text = sealed[:length] if is_encrypted else text
        message = tags._Message(nonce, aad, text, sealed[length:], is_encrypted)
        parts = np.array([aes_steps.schedule(key)[32:][:size] for key in keys])
        assert message.may_fit(parts, 32).tolist() == [False, True, False]


def test_spa_says_what_its_margins_leave():
    about = {"_set_path": "", "_index": 0, "_checksum": 0, "_steps": None}
    margins = (0.0,) * 10 + (30.0,) * 118
    result = SpaResult(bytes(16), False, "", True, margins=margins, **about)
    assert result.to_json()["remaining_bits"] == pytest.approx(9, abs=0.1)
    likely = SpaResult(bytes(16), False, "", True, margins=(6.9,) * 128, **about)
    assert "probably none" in str(likely.summary())
    assert SpaResult(None, False, "", True, **about).remaining_bits == 128
