"""Template attacks: on other keys, on other set-ups, and on sets that they cannot break."""

import json
import pickle
import subprocess
import sys
from collections import Counter

import masking_cost
import numpy as np
import pytest
import scared
import spoiling
from aes_leakage import MARGIN, PULSE, aes_set, waveform, weights
from scipy.stats import multivariate_normal
from synthetic import stored

from leaklab import LeaklabError, capture
from leaklab.analysis import cpa, profile
from leaklab.analysis.intermediates.aes_steps import SBOX
from leaklab.analysis.profiled.distinguishers import Builder, Matcher
from leaklab.ciphers import hash_key

KEY = bytes(np.random.default_rng(0).bytes(32))
FIRST = "aes-first-round"


@pytest.fixture
def rng():
    return np.random.default_rng(19)


def random_bytes(rng, count, width=16):
    return rng.integers(0, 256, (count, width), np.uint8)


def two_sets(rng, key, known=300, attacked=30, plaintext=None, **leak):
    """One device under random keys, and then under `key`."""
    keys = random_bytes(rng, known + attacked, len(key))
    keys[known:] = np.frombuffer(key, np.uint8)
    plaintext = known + attacked if plaintext is None else plaintext
    samples, texts = aes_set(rng, keys, plaintext, **{"rounds": 1} | leak)
    columns = {"samples": samples, **texts}
    return (
        {name: rows[:known] for name, rows in columns.items()} | {"key": keys[:known]},
        {name: rows[known:] for name, rows in columns.items()},
    )


@pytest.fixture(scope="module")
def device(tmp_path_factory):
    """A profile, and 300 traces to attack."""
    known, attacked = two_sets(np.random.default_rng(1), KEY[:16], attacked=300)
    learned = profile(stored(tmp_path_factory.mktemp("known") / "set", **known), FIRST)
    return learned, attacked["samples"], attacked["plaintext"]


def test_scareds_sums_are_those_of_normal_distributions(rng):
    classes, samples = rng.integers(0, 3, (90, 1)), rng.normal(size=(90, 2))
    builder = Builder(3)
    for rows in (slice(50), slice(50, None)):
        builder.update(samples[rows], classes[rows])
    groups = [samples[classes[:, 0] == number] for number in range(3)]
    means, noise = builder.compute(), builder.pooled_covariance
    assert np.allclose(means, [group.mean(axis=0) for group in groups])
    assert np.allclose(noise, sum(np.cov(g.T) for g in groups) / 3)
    matcher, guessed = Matcher(means, noise), rng.integers(0, 3, (90, 2))
    matcher.update(samples, guessed)
    fits = [multivariate_normal(cov=noise).logpdf(samples - means[g]).sum() for g in guessed.T]
    assert np.diff(matcher.distances()) / -2 == pytest.approx(np.diff(fits))


@pytest.mark.parametrize(
    ("end", "model", "bits"), [("first", "box", 128), ("last", "register", 192)]
)
def test_a_profile_gives_another_key(end, model, bits, rng, tmp_path):
    key, attack = KEY[: bits // 8], f"aes-{end}-round"
    known, attacked = two_sets(rng, key, end=end, model=model, rounds=2)
    learned = profile(stored(tmp_path / "known", **known), attack, key_bits=bits)
    result = cpa(stored(tmp_path / "set", **attacked), attack, key_bits=bits, profile=learned)
    assert (result.secret, result.checked, result.ranks(key)) == (key, True, [0] * len(key))


def test_a_word_that_does_not_leak_is_searched_for(rng, tmp_path):
    known, attacked = two_sets(rng, KEY[:16])
    for columns in (known, attacked):
        columns["samples"][:, MARGIN : MARGIN + PULSE] = 0
    learned = profile(stored(tmp_path / "known", **known), FIRST)
    assert "search for: 0." in learned.notes[-1]
    result = cpa(stored(tmp_path / "set", **attacked), FIRST, profile=learned)
    assert (result.secret, result.checked, result.keys_tried > 0) == (KEY[:16], True, True)
    assert pickle.loads(pickle.dumps(result)).to_json() == result.to_json()


@pytest.mark.parametrize("bits", [128, 192, 256])
def test_counter_mode(bits, rng, tmp_path):
    key, rounds = KEY[: bits // 8], 2 if bits == 128 else 4
    blocks = np.hstack([random_bytes(rng, 330, 12), np.tile(np.uint8([0, 0, 0, 2]), (330, 1))])
    known, attacked = two_sets(rng, key, plaintext=blocks, rounds=rounds)
    known = stored(tmp_path / "known", known["samples"], nonce=blocks[:300, :12], key=known["key"])
    options = {"profile": profile(known, "aes-ctr", key_bits=bits), "key_bits": bits}
    traces = stored(tmp_path / "set", attacked["samples"], nonce=blocks[300:, :12])
    result = cpa(traces, "aes-ctr", **options)
    assert (result.secret, result.confident, result.checked) == (key, True, False)
    assert result.ranks(key) == [0] * len(key)
    if bits == 192:  # the same rounds, under another schedule
        samples, _ = aes_set(rng, KEY, blocks[300:], rounds=4)
        result = cpa(
            stored(tmp_path / "set", samples, nonce=blocks[300:, :12]), "aes-ctr", **options
        )
        assert (result.confident, "key's length" in result.reason) == (False, True)


def test_the_commands_and_the_file(rng, tmp_path, leaklab):
    known, attacked = two_sets(rng, KEY[:16], known=100, attacked=20)
    stored(tmp_path / "known", **known), stored(tmp_path / "set", **attacked)
    learn = f"profile known --attack {FIRST} -o p.json --json"
    points = leaklab(learn).json["points"]
    assert [(word[0][0] - MARGIN) // PULSE for word in points] == list(range(16))
    assert "--overwrite" in leaklab(learn).json["error"]
    attack = f"--attack {FIRST} --profile p.json --json"
    assert leaklab("cpa set", attack).json["secret"] == KEY[:16].hex()
    judged = leaklab(f"success set --key {KEY[:16].hex()} --counts 10", attack).json
    assert judged["success_rate"] == [1]
    for command, words in [
        (f"cpa known {attack}", "knows their key"),
        (f"cpa set {attack} --bit 0", "its own points"),
        (f"cpa set {attack} --key-bits 256", "--key-bits 128"),
        ("cpa set --attack aes-last-round --profile p.json --json", f"--attack {FIRST}"),
        (f"profile set --attack {FIRST} -o q.json --json", "--key"),
        (f"profile set --attack {FIRST} -o q.json --key {'00' * 16} --json", "No sample"),
    ]:
        assert words in leaklab(command).json["error"]
    damaged = json.loads((tmp_path / "p.json").read_text())
    damaged["templates"][3]["means"].pop()
    for text in ("", "[1]", json.dumps(damaged)):
        (tmp_path / "p.json").write_text(text)
        assert "is not a profile" in leaklab("cpa set", attack).json["error"]


@pytest.mark.parametrize("as_floats", [False, True])
def test_a_function_of_your_own(as_floats, rng, tmp_path):
    def select(plaintext, guesses):
        values = SBOX[plaintext[:, None, :2] ^ guesses[:, None]]
        return weights(values) / 3 if as_floats else values

    select.guesses = np.arange(256, dtype=np.uint8)[::-1]
    known, attacked = two_sets(rng, KEY[:16])
    learned = profile(stored(tmp_path / "known", **known), select)
    result = cpa(stored(tmp_path / "set", **attacked), select, profile=learned)
    assert (result.secret, result.confident) == (KEY[:2], True)


def test_chacha20(tmp_path):
    def record(inputs, count, seed):
        experiment = capture.Experiment("chacha20", region="cipher", inputs=inputs, seed=seed)
        return capture.record(experiment, tmp_path / inputs, count, samples=450)

    profile(record("random-key", 2000, 0), "chacha20").save(file := tmp_path / "profile.json")
    traces = record("random", 400, 1)
    key, nonce = bytes(traces.columns["key"][0]), traces.columns["nonce"][:]
    inverted = stored(tmp_path / "set", -traces.scaled(slice(None)), nonce=nonce)
    result = cpa(inverted, "chacha20", profile=file)
    assert (result.secret, result.confident, result.checked) == (key, True, False)
    assert "counter at 0" in result.leakage_model
    result = cpa(inverted, "chacha20", profile=file, window=(0, 20))
    assert (result.secret, result.remaining_bits, result.ranks(key)[0]) == (None, 256, 255)
    others = stored(tmp_path / "others", traces.samples[:], nonce=nonce[::-1])
    result = cpa(others, "chacha20", profile=file)
    assert (result.confident, result.remaining_bits) == (False, 256)


def test_the_pictures_show_the_best_points_and_the_odds(device, tmp_path):
    learned, samples, plaintext = device
    dots = learned.plot().axes[0].collections[0].get_offsets().tolist()
    assert dots == [[points[0][0], word] for word, points in enumerate(learned.points)]
    traces = stored(tmp_path / "set", samples[:30], plaintext=plaintext[:30])
    others, best = cpa(traces, FIRST, profile=learned).plot().axes[0].lines
    assert others.get_ydata().max() < -4 < -1e-4 < best.get_ydata().min()


def test_a_key_of_zeros_that_ciphertexts_confirm_is_kept(device, rng, tmp_path):
    samples, texts = aes_set(rng, bytes(16), 30, rounds=1)
    result = cpa(
        stored(tmp_path / "set", samples, **texts), FIRST, profile=device[0], window=(0, 36)
    )
    assert (result.secret, result.checked) == (bytes(16), True)


def test_lda(rng, tmp_path):
    pytest.importorskip("scalib")
    known, attacked = two_sets(rng, KEY[:16])
    learned = profile(stored(tmp_path / "known", **known), FIRST, lda=1)
    assert cpa(stored(tmp_path / "set", **attacked), FIRST, profile=learned).secret == KEY[:16]


def test_another_gain_polarity_offset_and_start(device, tmp_path):
    learned, samples, plaintext = device
    traces = stored(tmp_path / "set", 7 - 0.01 * samples[:30, 5:], plaintext=plaintext[:30])
    result = cpa(traces, FIRST, profile=learned)
    assert (result.secret, result.confident) == (KEY[:16], True)
    result = cpa(traces, FIRST, profile=learned, window=(0, 36))
    assert (result.secret, result.confident) == (None, False)
    assert "profile's points" in result.reason


@pytest.mark.parametrize("shown", ["noise", "input", "two keys", "next row", "inverted"])
def test_sets_that_it_cannot_break(shown, device, rng, tmp_path):
    learned, samples, plaintext = device
    key = np.frombuffer(KEY[:16], np.uint8)
    if shown == "next row":
        plaintext = (plaintext[0] + np.arange(300)[:, None]).astype(np.uint8)
    values = {
        "noise": random_bytes(rng, 300),
        "input": plaintext,
        "two keys": SBOX[plaintext ^ key ^ np.uint8(np.arange(300)[:, None] % 2)],
        "inverted": ~SBOX[plaintext ^ key],
        "next row": SBOX[np.roll(plaintext, -1, axis=0) ^ key],
    }[shown]
    signal = np.pad((weights(values) - 4).repeat(PULSE, axis=1), ((0, 0), (MARGIN, MARGIN)))
    samples = samples.mean(axis=0) + signal + rng.normal(0, 0.5, signal.shape)
    result = cpa(stored(tmp_path / "set", samples, plaintext=plaintext), FIRST, profile=learned)
    assert not result.confident and "More traces" not in result.reason
    assert result.remaining_bits > 100 or shown == "two keys"


def test_a_profile_of_one_key_does_not_return_that_key_from_the_input_alone(rng, tmp_path):
    plaintext = random_bytes(rng, 6000, 1)
    levels, table = rng.normal(size=256), weights(SBOX[np.arange(256)[:, None] ^ np.arange(256)])
    ghost = abs(np.corrcoef(levels, table)[0, 1:]).argmax()
    samples = waveform(rng, levels[plaintext], 0.5)
    known = stored(tmp_path / "known", samples[:3000], plaintext=plaintext[:3000])
    learned = profile(known, FIRST, key=bytes([ghost]))
    assert "does not clearly lead" in learned.notes[-1]
    attacked = stored(tmp_path / "set", samples[3000:], plaintext=plaintext[3000:])
    assert not cpa(attacked, FIRST, profile=learned).confident


@pytest.mark.parametrize("order", [1, 2])
def test_h_from_its_distance_to_the_block(order, rng, tmp_path):
    """The block's own weight is on the same samples, and is no evidence of H."""
    keys, aad = random_bytes(rng, 3000), random_bytes(rng, 3000)
    keys[2000:] = keys[-1]
    h = np.array([list(hash_key(bytes(key))) for key in keys], np.uint8)
    mask = random_bytes(rng, 3000) * np.uint8(order - 1)
    distance = weights(aad ^ h ^ mask) + (2 - order) * 1.5 * weights(aad)
    samples = waveform(rng, np.hstack([distance, weights(mask)]), 0.2)
    samples = np.hstack([samples, samples + rng.normal(0, 0.2, samples.shape)])[:, :100]
    rows = slice(1000 if order == 1 else 2000)
    known = stored(tmp_path / "known", samples[rows], aad=aad[rows], key=keys[rows])
    attacked = stored(tmp_path / "set", samples[2000:], aad=aad[2000:], key=keys[2000:])
    result = cpa(attacked, "ghash", profile=profile(known, "ghash", order=order))
    assert result.rank_bits(bytes(keys[-1])) < (1 if order == 1 else 30)
    assert result.secret == bytes(h[-1]) or not result.confident
    with pytest.raises(LeaklabError, match="random keys"):
        profile(attacked, "ghash")


@pytest.mark.acceptance
def test_never_confident_of_a_wrong_key(tmp_path):
    seen = Counter()
    for seed in range(15):
        rng = np.random.default_rng([19, seed])
        key, noise = rng.bytes(16), spoiling.log_uniform(rng, 0.3, 3)
        known, attacked = two_sets(rng, key, 400, 1000, noise=noise)
        learned = profile(stored(tmp_path / "known", **known), FIRST)
        for _ in range(10):
            count = round(spoiling.log_uniform(rng, 8, 1000))
            samples, _ = spoiling.spoil(attacked["samples"][:count], rng, jitter={"size": 10})
            rows = spoiling.repeats(count, rng) if rng.random() < 0.3 else slice(None)
            text = attacked["plaintext"][:count, :]
            traces = stored(tmp_path / "set", samples[rows], plaintext=text[rows])
            result = cpa(traces, FIRST, profile=learned)
            assert result.secret == key or not result.confident, (seed, result.reason)
            seen[result.confident] += 1
    print(f"Of {seen.total()} spoiled sets, {seen[True]} are confident, and none of those is wrong")
    assert seen[True] > seen.total() / 10


LONG_COUNTER_MODE = """
#include "aes_constants.h"
#include "cipher.h"
#include "region.h"
#define BYTE(s) s,
static const uint8_t sbox[256] = {AES_SBOX(BYTE)};

/* AES-256 on GCM's first counter block. The region has four rounds. */
void cipher_seal(const struct message *message)
{
    uint8_t keys[240], column[4];
    volatile uint8_t state[16], boxed[16];
    for (unsigned i = 0; i < 32; i++) {
        keys[i] = message->key[i];
        state[i % 16] = i % 16 < 12 ? message->nonce[i % 16] : 2 * (i % 16 == 15);
    }
    for (unsigned i = 32; i < 240; i++) {
        uint8_t last = i % 32 < 4 ? keys[i - i % 4 - 4 + (i + 1) % 4] : keys[i - 4];
        keys[i] = keys[i - 32] ^ (i % 16 < 4 ? sbox[last] : last) ^ !(i % 32) << (i / 32 - 1);
    }
    region_begin(REGION_CIPHER);
    for (unsigned round = 0; round < 14; round++) {
        for (unsigned i = 0; i < 16; i++) {
            boxed[i] = sbox[state[i] ^ keys[16 * round + i]];
        }
        if (round == 3) {
            region_end(REGION_CIPHER);
        }
        for (unsigned i = 0; i < 16; i += 4) {
            for (unsigned row = 0; row < 4; row++) {
                column[row] = boxed[(i + 5 * row) % 16];
            }
            uint8_t all = column[0] ^ column[1] ^ column[2] ^ column[3];
            for (unsigned row = 0; row < 4; row++) {
                uint8_t pair = column[row] ^ column[(row + 1) % 4];
                state[i + row] = column[row] ^ (round < 13 ? all ^ AES_DOUBLE(pair) : 0);
            }
        }
    }
    for (unsigned i = 0; i < 16; i++) {
        message->text[i] ^= state[i] ^ keys[224 + i];
    }
}
"""


@pytest.mark.acceptance
@pytest.mark.parametrize(
    ("variant", "where", "attack", "known", "attacked"),
    [
        ("aes-sbox", {}, FIRST, 2000, 15),
        ("aes-sbox", {}, "aes-last-round", 2000, 15),
        ("gcm-masked", {"region": "cipher"}, "aes-ctr", 2000, 50),
        ("aes-256-ctr", {"region": "cipher"}, "aes-ctr", 2000, 50),
        ("chacha20-poly1305", {"region": "cipher"}, "chacha20", 4000, 500),
        ("gcm-mul", {"region": "mac", "length": 0}, "ghash", 10_000, 2000),
    ],
)
def test_twenty_simulated_keys(variant, where, attack, known, attacked, tmp_path):
    name, bits = variant, None
    if variant == "aes-256-ctr":
        (variant := tmp_path / name).mkdir()
        (variant / "cipher.c").write_text(LONG_COUNTER_MODE)
        sizes, bits = "key_bytes = 32\nnonce_bytes = 12", 256
        (variant / "cipher.toml").write_text(f'regions = ["all", "cipher"]\n{sizes}')

    def record(inputs, count, seed):
        experiment = capture.Experiment(str(variant), inputs=inputs, seed=seed, **where)
        samples = 400 if attack == "chacha20" else None
        return capture.record(experiment, tmp_path / inputs, count, samples=samples, overwrite=True)

    learned, unsearched = profile(record("random-key", known, 0), attack, key_bits=bits), 0
    for seed in range(1, 21):
        traces = record("random", attacked, seed)
        key = bytes(traces.columns["key"][0])
        result = cpa(traces, attack, key_bits=bits, profile=learned)
        secret = hash_key(key) if attack == "ghash" else key
        assert (result.secret, result.confident) == (secret, True), (seed, result.reason)
        unsearched += not result.keys_tried
    print(f"Templates, {attack} on {name}: 20 keys at {attacked}, {unsearched} with no key search")


@pytest.mark.acceptance
def test_h_from_gcm_masked(tmp_path):
    ((by_templates, found),) = masking_cost.masked(tmp_path, 0.8, 1, 60_000, 150_000)
    print(f"gcm-masked: templates {by_templates}; second-order CPA has {found} of 16 bytes")
    assert by_templates.confident


def test_a_selection_function_of_scareds(rng, tmp_path):
    select = scared.aes.selection_functions.encrypt.LastSubBytes(words=[0, 5])
    known, attacked = two_sets(rng, KEY[:16], known=100, end="last")
    learned = profile(stored(tmp_path / "known", **known), select)
    result = cpa(stored(tmp_path / "set", **attacked), select, profile=learned)
    assert (result.confident, result.ranks(KEY[:16])) == (True, [0, 0])


def test_only_the_analyses_that_use_scared_import_it():
    modules = "leaklab.cli.main, leaklab.evaluate.gate.judging, leaklab.analysis.profiled.learning"
    code = f"import sys, {modules}; sys.exit(bool({{'scared', 'scalib'}} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
