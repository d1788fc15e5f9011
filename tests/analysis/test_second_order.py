"""Second-order CPA, and scared's difference of means and NICV."""

import itertools

import numpy as np
import pytest
import spoiling
from aes_leakage import MARGIN, PULSE, waveform, weights
from synthetic import stored

from leaklab import LeaklabError, capture
from leaklab.analysis import cpa, snr
from leaklab.analysis.intermediates.aes_steps import SBOX
from leaklab.analysis.preprocessing.combining import Combined, Shares
from leaklab.analysis.preprocessing.leakage import Leakage

KEY = bytes(np.random.default_rng(0).bytes(16))
FIRST = "aes-first-round"


@pytest.fixture
def rng():
    return np.random.default_rng(19)


def masked(rng, count, width=2, shares=2, key=KEY):
    """Each share of the S-box's output leaks in turn, and then the plaintext."""
    plaintext, *masks = rng.integers(0, 256, (shares, count, width), np.uint8)
    value = SBOX[plaintext ^ np.frombuffer(key[:width], np.uint8)] ^ np.bitwise_xor.reduce(masks)
    return waveform(rng, weights(np.hstack([*masks, value, plaintext])), 0.5), plaintext


@pytest.mark.parametrize(
    "windows", [[(0, 9), (0, 9)], [(0, 4), (6, 9)], [(3, 9), (0, 6)], [(0, 9), (2, 5)]]
)
def test_every_pair_is_listed_once(windows):
    shares = Shares.chosen(2, windows, None, range(9))
    listed = np.vstack([shares.pairs(*block)[0] for block in shares.blocks(2, 3)])
    every = {tuple(sorted(p)) for p in itertools.product(*(range(*ends) for ends in windows))}
    assert sorted(tuple(sorted(pair)) for pair in listed.tolist()) == sorted(every)
    assert len(shares) == len(every)


@pytest.mark.parametrize("combine", ["product", "difference"])
def test_pairs_are_centred_on_the_whole_set(combine, rng, tmp_path):
    samples = rng.normal(size=(2500, 4)) * [1, 2, 3, 4] + np.arange(2500)[:, None] / 500
    single = Leakage(stored(tmp_path / "set", samples), range(2500), range(1, 4), [])
    found = Combined(single, np.array([[1, 3], [2, 3]]), combine).scores(slice(0, 2500))
    centred = samples - samples.mean(axis=0)
    first, second = centred[:, 1:3], centred[:, 3:]
    plain = first * second if combine == "product" else abs(first - second)
    assert np.allclose(found, (plain - plain.mean(axis=0)) / plain.std(axis=0), atol=1e-4)


def test_two_shares_fall_at_second_order_only(rng, tmp_path, leaklab):
    samples, plaintext = masked(rng, 2000)
    stored(tmp_path / "set", samples, plaintext=plaintext)
    attack = f"cpa set --attack {FIRST} --json"
    assert not leaklab(attack).json["confident"]
    for more in ("", "--shares 16:20,20:24", "--shares 16:20,20:24 --combine difference"):
        result = leaklab(attack, "--order 2", more).json
        assert (result["secret"], result["confident"]) == (KEY[:2].hex(), True)
        assert ((np.array(result["peak_pairs"]) - MARGIN) // PULSE).tolist() == [[0, 2], [1, 3]]
    reason = leaklab(attack, "--order 2 --shares 16:20,24:28").json["reason"]
    assert f"confident of {KEY[:2].hex()}. Leave out --shares" in reason
    reason = leaklab(attack, "--order 2 --shares 16:20,24:28 --exclude 50:2000").json["reason"]
    assert "--shares may miss its share" in reason
    for more, words in [
        ("--shares 1:2,3:4", "needs --order 2"),
        ("--order 3", "from 1 to 2"),
        ("--order 2 --shares 1:2", "two windows"),
        ("--order 2 --shares 1:2,3:999", "not inside"),
        ("--order 2 --combine sum", "product, difference"),
    ]:
        assert words in leaklab(attack, more).json["error"]


@pytest.mark.parametrize("shares", [2, pytest.param(3, marks=pytest.mark.acceptance)])
def test_the_search_finds_two_shares_and_is_not_fooled_by_three(shares, rng, tmp_path):
    samples, plaintext = masked(rng, 3000, shares=shares)
    samples = np.hstack([rng.normal(size=(3000, 120)), samples])
    result = cpa(stored(tmp_path / "set", samples, plaintext=plaintext), FIRST, order=2)
    assert (result.secret == KEY[:2], result.confident) == (shares == 2,) * 2


def test_too_many_pairs_are_refused(rng, tmp_path):
    text = rng.integers(0, 256, (8, 16), np.uint8)
    traces = stored(tmp_path / "set", rng.normal(size=(8, 3000)), plaintext=text, aad=text)
    with pytest.raises(LeaklabError, match="4,501,500 pairs"):
        cpa(traces, FIRST, order=2)
    with pytest.raises(LeaklabError, match="known keys"):
        cpa(traces, "ghash", order=2)


@pytest.mark.acceptance
def test_spoiled_sets_and_noise_give_no_wrong_key(tmp_path):
    confident = 0
    for seed in range(60):
        rng = np.random.default_rng([19, seed])
        count, key = round(spoiling.log_uniform(rng, 100, 4000)), rng.bytes(1)
        samples, plaintext = masked(rng, count, 1, 2 + seed % 3 // 2, key)
        samples = np.hstack([samples, rng.normal(size=(count, 100 * (seed % 2)))])
        samples, _ = spoiling.spoil(samples, rng, jitter={"size": 5})
        rows = spoiling.repeats(count, rng) if rng.random() < 0.3 else slice(None)
        result = cpa(
            stored(tmp_path / "s", samples[rows], plaintext=plaintext[rows]), FIRST, order=2
        )
        assert result.secret == key or not result.confident, (seed, result.reason)
        confident += result.confident
    print(f"Of 60 spoiled sets, {confident} are confident, and none of those is wrong")
    assert confident > 3


def test_the_difference_of_means(rng, tmp_path):
    plaintext = rng.integers(0, 256, (600, 2), np.uint8)
    bits = SBOX[plaintext ^ np.frombuffer(KEY[:2], np.uint8)] >> 3 & 1
    samples, bit = waveform(rng, bits.astype(float), 0.5), bits[:, 0]
    traces = stored(tmp_path / "set", samples, plaintext=plaintext)
    plain = max(abs(np.corrcoef(bit, sample)[0, 1]) for sample in samples.T)
    for attack in (FIRST, lambda plaintext, guesses: SBOX[plaintext[:, None] ^ guesses[:, None]]):
        result = cpa(traces, attack, bit=3)
        assert (result.secret, result.confident) == (KEY[:2], True), result.reason
        assert result.scores[0, KEY[0]] == pytest.approx(plain, abs=1e-4)
    noise = stored(tmp_path / "noise", rng.normal(size=samples.shape), plaintext=plaintext)
    assert not cpa(noise, FIRST, bit=3).confident


@pytest.mark.acceptance
def test_nicv(rng, tmp_path):
    """scared compiles its sums for six seconds."""
    values = rng.integers(0, 16, (2500, 2), np.uint8)
    samples = rng.normal(size=(2500, 3)) + [1, 0, 0] * weights(values[:, :1])
    samples[:, 2] = 5
    result = snr(stored(tmp_path / "set", samples, plaintext=values), nicv=True)
    means = np.array([samples[values[:, 0] == value, 0].mean() for value in range(16)])
    assert result.snr[0, 0] == pytest.approx(means[values[:, 0]].var() / samples[:, 0].var(), 1e-3)
    assert (result.snr > result.threshold).tolist() == [[True, False, False], [False] * 3]
    assert "NICV" in str(result.summary())


MASKED_SBOX = """
#include "aes_constants.h"
#include "cipher.h"
#include "region.h"
#define BYTE(s) s,
static const uint8_t sbox[256] = {AES_SBOX(BYTE)};

/* SubBytes after AddRoundKey, through a table that is masked afresh for each call. */
void cipher_seal(const struct message *message)
{
    volatile uint8_t table[256], state[16], mask = message->mask_seed[1];
    for (unsigned i = 0; i < 256; i++) {
        table[i ^ message->mask_seed[0]] = sbox[i] ^ mask;
    }
    for (unsigned i = 0; i < 16; i++) {
        state[i] = message->text[i] ^ message->key[i] ^ message->mask_seed[0];
    }
    region_begin(REGION_CIPHER);
    (void)mask;
    for (unsigned i = 0; i < 16; i++) {
        (void)table[state[i]];
    }
    region_end(REGION_CIPHER);
    for (unsigned i = 0; i < 16; i++) {
        message->text[i] = table[state[i]] ^ mask;
    }
}
"""


@pytest.mark.acceptance
def test_twenty_simulated_keys_of_a_masked_table(tmp_path):
    (folder := tmp_path / "masked").mkdir()
    (folder / "cipher.c").write_text(MASKED_SBOX)
    sizes = "key_bytes = 16\nblock_bytes = 16\nmask_seed_bytes = 16"
    (folder / "cipher.toml").write_text(f'summary = "A"\nregions = ["all", "cipher"]\n{sizes}')
    for seed in range(20):
        experiment = capture.Experiment(str(folder), region="cipher", seed=seed)
        traces = capture.record(experiment, tmp_path / "all", 12_000, overwrite=True)
        key, plaintext = bytes(traces.columns["key"][0]), traces.columns["plaintext"][:]
        traces = stored(tmp_path / "set", traces.samples[:], plaintext=plaintext)
        assert seed or not cpa(traces, FIRST).confident
        result = cpa(traces, FIRST, order=2, shares=[(3, 8), (0, None)])
        assert (result.secret, result.confident) == (key, True), (seed, result.reason)
    print("Second-order CPA on a masked table: 20 keys at 12,000")


@pytest.mark.acceptance
def test_twenty_simulated_keys_by_the_difference_of_means(tmp_path):
    for seed in range(20):
        experiment = capture.Experiment("aes-sbox", seed=seed)
        traces = capture.record(experiment, tmp_path / "set", 1000, samples=1320, overwrite=True)
        result = cpa(traces, FIRST, bit=0, window=(880, 1320))
        assert (result.secret, result.checked) == (bytes(traces.columns["key"][0]), True), seed
    print("Difference of means: 20 keys at 1,000")


def test_the_unit_of_the_samples_does_not_matter(rng, tmp_path):
    samples, plaintext = masked(rng, 2000)

    def attack(unit, dtype):
        scaled = (unit * samples.astype(float)).astype(dtype)
        traces = stored(tmp_path / str(unit), scaled, plaintext=plaintext)
        return cpa(traces, FIRST, order=2, shares=[(16, 20), (20, 24)])

    usual = attack(1, "f4")
    for unit in (1e19, 1e-25):
        result = attack(unit, "f4")
        assert (result.secret, result.confident) == (KEY[:2], True)
        assert result.scores == pytest.approx(usual.scores, abs=1e-4)
    with pytest.raises(LeaklabError, match="too large to correlate"):
        attack(1e100, "f8")
