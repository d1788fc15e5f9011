"""CPA on sets from an imperfect bench: it names the cause, and is never confident and wrong."""

import re
from collections import Counter

import numpy as np
import pytest
import spoiling
from aes_leakage import MARGIN, MODELS, PULSE, aes_set, waveform, weights
from helpers import imported

from leaklab.analysis import cpa
from leaklab.analysis.correlation import evidence
from leaklab.analysis.correlation.attacks.aes.rounds import BACKWARD_MODELS, LAST
from leaklab.analysis.intermediates import aes_steps
from leaklab.analysis.preprocessing.leakage import Leakage

KEY = bytes(np.random.default_rng(0).bytes(16))
FIRST = "aes-first-round"
TEXTS = ("plaintext", "ciphertext")


@pytest.fixture
def rng():
    return np.random.default_rng(2)


def advice(folder, samples, attack=FIRST, **columns):
    result = cpa(imported(folder, samples, **columns), attack)
    assert (result.confident, result.checked) == (False, False)
    assert "More traces" not in result.reason
    return result.reason


@pytest.mark.parametrize("attack", [FIRST, "aes-last-round"])
def test_decryptions_and_swapped_texts(attack, rng, tmp_path):
    samples, texts = aes_set(rng, KEY, 60, "last", rounds=1)
    swapped = dict(zip(TEXTS[::-1], texts.values(), strict=True))
    reason = advice(tmp_path, samples, attack, **swapped)
    assert KEY.hex() in reason and "'plaintext': '@ciphertext'" in reason
    assert ("aes-last-round" in reason) == (attack == FIRST)


def test_decryptions_with_only_their_input(rng, tmp_path):
    samples, texts = aes_set(rng, KEY, 60, "last", rounds=1)
    reason = advice(tmp_path, samples, plaintext=texts["ciphertext"])
    assert KEY.hex() in reason and "{'ciphertext': '@plaintext'}" in reason


def test_samples_of_the_other_end(rng, tmp_path):
    samples, texts = aes_set(rng, KEY, 60, "last", "register", rounds=1)
    reason = advice(tmp_path, samples, **texts)
    assert "Use attack='aes-last-round'" in reason and "swap" not in reason


@pytest.mark.parametrize(
    ("defects", "steps"),
    [
        ({"jitter": 12}, "align=True"),
        ({"outliers": 0.01}, "drop_bad=True"),
        ({"jitter": 12, "outliers": 0.01}, "drop_bad=True and align=True"),
        ({"drift": 200}, "remove_offset=True"),
    ],
)
def test_the_step_that_helps_is_named(defects, steps, rng, tmp_path):
    samples, texts = aes_set(rng, KEY, 100)
    sizes = {name: {"size": size} for name, size in defects.items()}
    samples, _ = spoiling.spoil(samples, rng, list(defects), most=None, **sizes)
    reason = advice(tmp_path, samples, **texts)
    assert KEY.hex() in reason and reason.endswith(f"Use {steps}.")


def test_a_random_level_is_removed_before_more_traces_are_advised(rng, tmp_path):
    samples, texts = aes_set(rng, KEY, 100)
    reason = advice(tmp_path, spoiling.unsteady_level(samples, rng, 20), **texts)
    assert KEY.hex() in reason and reason.endswith("Use remove_offset=True.")


def test_over_range_samples_do_not_stop_it(rng, tmp_path):
    samples, texts = aes_set(rng, KEY, 60, rounds=1)
    result = cpa(imported(tmp_path, spoiling.over_range(samples, rng, 0.02), **texts), FIRST)
    assert (result.secret, result.checked) == (KEY, True)
    assert result.notes


def test_a_weak_leak_does_need_more_traces(rng, tmp_path):
    samples, texts = aes_set(rng, KEY, 60, rounds=1, noise=8)
    assert cpa(imported(tmp_path, samples, **texts), FIRST).reason.endswith("More traces may help.")


@pytest.mark.parametrize("offset", [1, -1])
def test_columns_off_by_one_row(offset, rng, tmp_path):
    samples, texts = aes_set(rng, KEY, 80, rounds=1)
    reason = advice(tmp_path, np.roll(samples, -offset, axis=0), **texts)
    assert KEY.hex() in reason and f"row i{offset:+}" in reason


def test_counting_inputs_off_by_one_row_fit_a_wrong_key(rng, tmp_path):
    """Half of the time p + 1 is p XOR 1, so the key with its last bit flipped leads."""
    plaintext = rng.integers(0, 256, (1024, 16), np.uint8)
    plaintext[:, 0] = np.arange(1024) % 256
    samples, _ = aes_set(rng, KEY, plaintext, rounds=1)
    assert cpa(imported(tmp_path, samples, plaintext=plaintext[:, :1]), FIRST).confident
    reason = advice(tmp_path, np.roll(samples, -1, axis=0), plaintext=plaintext[:, :1])
    assert "row i+1 better, under another key" in reason


def test_a_byte_that_copies_another_is_not_given_its_key(rng, tmp_path):
    plaintext = rng.integers(0, 256, (100, 16), np.uint8)
    plaintext[:, 0] = plaintext[:, 7]
    samples, _ = aes_set(rng, KEY, plaintext, rounds=1)
    samples[:, MARGIN : MARGIN + PULSE] += rng.normal(0, 2, (100, 1))
    assert "bytes 0, 7 follows" in advice(tmp_path, samples, plaintext=plaintext)


def test_damaged_and_moved_ciphertexts_still_confirm_the_key(rng, tmp_path):
    samples, texts = aes_set(rng, KEY, 60, rounds=1)
    damaged = texts["ciphertext"].copy()
    damaged[0], damaged[4, 3] = 0, ~damaged[4, 3]
    for ciphertext, words in [
        (damaged, "fails on 1 of 59"),
        (np.roll(texts["ciphertext"], 1, axis=0), "60 of those are in another row"),
    ]:
        result = cpa(imported(tmp_path, samples, **texts | {"ciphertext": ciphertext}), FIRST)
        assert (result.secret, result.checked, words in result.reason) == (KEY, True, True)
    result = cpa(imported(tmp_path, samples, **texts | {"ciphertext": 0 * damaged}), FIRST)
    assert (result.confident, result.checked) == (True, False)


def test_a_key_that_changes(rng, tmp_path):
    keys = rng.integers(0, 256, (2, 16), np.uint8).repeat([900, 600], axis=0)
    samples, texts = aes_set(rng, keys, 1500)
    assert "900 of the 1,500" in advice(tmp_path, samples, **texts)
    assert "key changes" in advice(tmp_path, samples, plaintext=texts["plaintext"])


def test_a_table_entrys_neighbour_is_not_a_second_key(rng, tmp_path):
    plaintext = rng.integers(0, 256, (300, 16), np.uint8)
    keyed = plaintext ^ np.frombuffer(KEY, np.uint8)
    signal = np.hstack([0.4 * weights(aes_steps.SBOX[keyed ^ 1]), weights(aes_steps.SBOX[keyed])])
    samples = signal + rng.normal(0, 1, signal.shape)
    result = cpa(imported(tmp_path, samples, plaintext=plaintext), FIRST)
    assert result.secret == KEY and "key changes" not in result.reason


@pytest.mark.parametrize("under_another_key", [0, 2000])
def test_a_state_registers_ghost_peaks_are_not_a_second_key(under_another_key, rng, tmp_path):
    """With this many traces and no noise, the next best guesses pass both tests against chance."""
    ciphertext = rng.integers(0, 256, (10_000, 16), np.uint8)
    keys = rng.integers(0, 256, (2, 16), np.uint8)
    keyed = ciphertext ^ keys[(np.arange(10_000) < under_another_key).astype(int)]
    samples = weights(aes_steps.INVERSE_SBOX[keyed] ^ ciphertext[:, aes_steps.SHIFT_ROWS])
    traces = imported(tmp_path, samples.astype(np.int8), ciphertext=ciphertext)
    leakage = Leakage(traces, range(len(traces)), range(16), ["ciphertext"])
    found = LAST.outer(16).only([1, 2, 3]).read(leakage, BACKWARD_MODELS[0])
    assert found.peaks.best() == keys[0, 1:4].tobytes() and found.rival_shown.all()
    assert evidence.by_evidence(found, leakage).confident == (not under_another_key)


def test_a_lone_bytes_ghost_peak_is_not_a_second_key(rng, tmp_path):
    plaintext = rng.integers(0, 256, (600, 1), np.uint8)
    samples = rng.normal(0, 1, (600, 20))
    for sample, guess, height in [(5, 0xCB, 1.0), (15, 0x17, 0.25)]:
        samples[:, sample] += height * weights(aes_steps.SBOX[plaintext[:, 0] ^ guess])
    result = cpa(imported(tmp_path, samples, plaintext=plaintext), FIRST)
    assert (result.secret, result.confident) == (b"\xcb", True)


def test_few_distinct_plaintexts(rng, tmp_path):
    plaintext = rng.integers(0, 256, (40, 16), np.uint8)
    samples, _ = aes_set(rng, KEY, np.tile(plaintext, (10, 1)), rounds=1)
    result = cpa(imported(tmp_path, samples, plaintext=np.tile(plaintext, (10, 1))), FIRST)
    assert (result.secret, result.confident) == (KEY, True)
    few = np.tile(plaintext[:6], (60, 1))
    samples, _ = aes_set(rng, KEY, few, rounds=1)
    assert "at most 6 different values" in advice(tmp_path, samples, plaintext=few)


def test_a_ghost_peak_that_leads_is_not_confident(rng, tmp_path):
    """Some functions of the input give one wrong guess a clear lead, for every byte at once."""
    table = weights(aes_steps.SBOX[np.arange(256)[:, None] ^ np.arange(256)])
    functions = rng.normal(size=(3000, 256))
    fits = np.sort(abs(np.corrcoef(functions, table)[:3000, 3000:]), axis=1)
    worst = functions[(fits[:, -1] / fits[:, -2]).argmax()]
    plaintext = rng.integers(0, 256, (20_000, 16), np.uint8)
    traces = imported(tmp_path, worst[plaintext], plaintext=plaintext)
    result = cpa(traces, FIRST)
    assert evidence.confidence.leading(result.scores, len(traces)).all()
    assert not result.confident and "ghost peak" in result.reason


def test_a_leak_of_one_bit_is_no_ghost(rng, tmp_path):
    plaintext = rng.integers(0, 256, (10_000, 16), np.uint8)
    samples = aes_steps.SBOX[plaintext ^ np.frombuffer(KEY, np.uint8)] & 1
    result = cpa(imported(tmp_path, samples, plaintext=plaintext), FIRST)
    assert (result.secret, result.confident) == (KEY, True)


def test_averages_by_input_agree_with_a_plain_version(rng, tmp_path):
    texts, samples = rng.integers(0, 9, (2500, 16), np.uint8), rng.normal(size=(2500, 3))
    leakage = Leakage(imported(tmp_path, samples, c=texts), range(2500), range(3), ["c"])
    r, distinct = evidence._correlate_averages(
        leakage,
        np.array([[2, 0]]),
        lambda inputs: inputs["c"].T[None, :2] ** 2,
        lambda inputs: inputs["c"].T[:2],
    )
    for byte, sample in enumerate([2, 0]):
        means = [samples[texts[:, byte] == value, sample].mean() for value in range(9)]
        assert r[0, byte] == pytest.approx(np.corrcoef(np.arange(9) ** 2, means)[0, 1], abs=1e-5)
    assert distinct.tolist() == [9, 9]


def test_a_weak_leak_in_a_register_is_sure_over_many_inputs(rng, tmp_path):
    samples, texts = aes_set(rng, KEY, 3000, "last", "register", rounds=1, noise=6)
    leakage = Leakage(imported(tmp_path, samples, **texts), range(3000), range(16, 48), TEXTS)
    assert LAST.outer(16).read(leakage, BACKWARD_MODELS[0]).sure.all()


FAULTS = ("none", "repeats", "few", "letters", "sorted", "counting", "ghosts", "row", "key", "swap")


def spoiled_set(rng):
    """Returns samples, columns, the attack, the keys that were used, and the faults' names."""
    size, end = int(rng.choice([16, 16, 24, 32])), str(rng.choice(["first", "last"]))
    count = round(spoiling.log_uniform(rng, 40, 1500))
    faults = set(map(str, rng.choice(FAULTS, rng.integers(1, 3))))
    plaintext = rng.integers(0, 256, (count, 16), np.uint8)
    if "letters" in faults:
        plaintext = plaintext % np.uint8(rng.choice([10, 16, 26])) + np.uint8(97)
    if "few" in faults:
        plaintext = plaintext[rng.integers(0, rng.integers(2, 40), count)]
    if "sorted" in faults:
        plaintext = np.sort(plaintext, axis=0)
    if "counting" in faults:
        plaintext = (plaintext[0] + np.arange(count)[:, None]).astype(np.uint8)
    keys = rng.integers(0, 256, (rng.integers(2, 4) if "key" in faults else 1, size), np.uint8)
    used = keys[np.sort(rng.choice(len(keys), count, p=rng.dirichlet([2] * len(keys))))]
    model = str(rng.choice(MODELS[: 3 if end == "first" else 4]))
    noise = spoiling.log_uniform(rng, 0.02, 0.15) * count**0.5
    samples, texts = aes_set(rng, used, plaintext, end, model, 2 if size > 16 else 1, noise)
    column = TEXTS[end == "last"]
    if "ghosts" in faults:
        shown = [weights(texts[column]), texts[column] / 50, 3.0 * (texts[column] & 1)]
        strength = spoiling.log_uniform(rng, 1, 30)
        samples = np.hstack([waveform(rng, strength * shown[rng.integers(3)], noise), samples])
    if "sorted" in faults:
        samples = spoiling.drift(samples, rng)
    if rng.random() < 0.7:
        samples, defects = spoiling.spoil(samples, rng, jitter={"size": 10})
        faults |= set(defects)
    if "row" in faults:
        samples = np.roll(samples, rng.choice([-1, 1]), axis=0)
    if "swap" in faults:
        texts = dict(zip(TEXTS[::-1], texts.values(), strict=True))
    if rng.random() < 0.65:
        texts = {column: texts[column][:, : 1 if rng.random() < 0.3 else 16]}
    rows = spoiling.repeats(count, rng) if "repeats" in faults else slice(None)
    columns = {name: text[rows] for name, text in texts.items()}
    return samples[rows], columns, f"aes-{end}-round", list(map(bytes, keys)), sorted(faults)


def outcomes(seeds, folder):
    seen = Counter()
    for seed in seeds:
        samples, columns, attack, keys, faults = spoiled_set(np.random.default_rng([15, seed]))
        result = cpa(imported(folder, samples, **columns), attack, key_bits=8 * len(keys[0]))
        correct = [*keys, *(result.method.secret_of(key) for key in keys)]
        correct += [part for key in keys for part in (key[:1], aes_steps.last_round_key(key)[:1])]
        advised = re.search(r"confident of (\w+)", result.reason)
        assert not result.confident or result.secret in correct, (seed, faults, result.reason)
        assert not advised or bytes.fromhex(advised[1]) in correct, (seed, faults, result.reason)
        assert not result.checked or (result.confident and len(columns) == 2)
        if result.confident:
            seen["checked" if result.checked else "confident, unchecked"] += 1
        elif advised:
            seen["key found by trying a cause"] += 1
        else:
            seen["more traces" if "More traces may" in result.reason else "cause named"] += 1
    return seen


@pytest.mark.acceptance
def test_never_confident_of_a_wrong_key(tmp_path):
    seen = outcomes(range(1000, 1200), tmp_path)
    print(f"Of {seen.total()} spoiled synthetic sets, none is confident and wrong: {dict(seen)}")
    assert seen["checked"] + seen["confident, unchecked"] > seen.total() / 10
