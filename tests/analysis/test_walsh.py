"""The compiled CPA against Pearson's correlation, worked out plainly in double precision."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic import stored

from leaklab import workers
from leaklab.analysis import cpa
from leaklab.analysis.intermediates.aes_steps import SBOX
from leaklab.analysis.preprocessing import leakage as reading
from leaklab.analysis.preprocessing.leakage import Leakage
from leaklab.analysis.statistics import walsh

WEIGHTS = np.array([value.bit_count() for value in range(256)])
GUESSES = np.arange(256)[:, None]
# A type, its noise, and the level that the noise is around.
KINDS = {
    "int8": ("i1", 40, 0),
    "int16 at both rails": ("i2", 1e6, 0),
    "int16 near one rail": ("i2", 3, -32_760),
    "float32 on an offset": ("f4", 1, 1e4),
    "float64 on an offset": ("f8", 1, 1e8),
    "tiny float64": ("f8", 1e-60, 0),
}


def plain(samples, known, other):
    predicted = WEIGHTS[SBOX[known ^ GUESSES] ^ other].astype(float)
    samples = samples.astype(float) - samples[0]
    predicted, samples = predicted - predicted.mean(1, keepdims=True), samples - samples.mean(0)
    sizes = np.outer(np.linalg.norm(predicted, axis=1), np.linalg.norm(samples, axis=0))
    return predicted @ samples / np.where(sizes > 0, sizes, np.inf)


def compiled(leakage, has_other):
    other = (lambda inputs: inputs["s"].T) if has_other else None
    parts = walsh._by_transforms(leakage, SBOX, lambda inputs: inputs["x"].T, other)
    spans, values = zip(*parts, strict=True)
    assert [sample for span in spans for sample in span] == list(range(leakage.width))
    return np.concatenate(values, axis=2)


def inputs_of_every_balance(rng, count):
    """Random, mostly one value, constant but for one trace, of two values, sorted and constant."""
    x = rng.integers(0, 256, (count, 6), np.uint8)
    x[rng.random(count) < 0.9, 1] = 7
    x[:, 2], x[count // 2, 2] = 200, 13
    x[:, 3] &= 16
    x[:, 4].sort()
    x[:, 5] = 99
    return x


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=4)
@given(seed=st.integers(0, 2**32))
def test_it_is_pearsons_correlation(kind, seed, tmp_path_factory):
    rng, (dtype, noise, level) = np.random.default_rng(seed), KINDS[kind]
    count, width = rng.integers(20, 700), rng.choice([4, 67, 150])
    x, s = inputs_of_every_balance(rng, count), inputs_of_every_balance(rng, count)
    samples = rng.normal(size=(count, width))
    samples[:, 1], samples[:, 2] = WEIGHTS[SBOX[x[:, 0] ^ 43]] - 4, 0.3
    samples = level + noise * samples
    if dtype[0] == "i":
        samples = samples.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    samples = samples.astype(dtype)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "_COMPILED_FROM", rng.choice([0, 2**20]))
        patch.setattr(reading, "_HELD_VALUES", rng.choice([3000, 2**25]))
        patch.setattr(reading, "_BLOCK_ROWS", rng.choice([130, 2**14]))
        patch.setattr(walsh, "_PASS_VALUES", rng.choice([6 * 256 * 100, 2**25]))
        traces = stored(tmp_path_factory.mktemp("walsh") / "set", samples, 190, x=x, s=s)
        leakage = Leakage(traces, range(3, count), range(1, width), ["x", "s"])
        for has_other in (False, True):
            found = compiled(leakage, has_other)
            for byte in range(6):
                expected = plain(samples[3:, 1:], x[3:, byte], s[3:, byte] * has_other)
                assert np.abs(found[byte] - expected).max() < 1e-5
            assert not found[5].any()
            assert not found[..., 1].any()


def test_a_million_traces_at_full_scale_in_one_class_do_not_overflow(tmp_path):
    rng = np.random.default_rng(0)
    x = (rng.random((1_000_000, 1)) < 0.01).astype(np.uint8)
    is_low = rng.random((len(x), 2)) < [0.001, 0.5] + 0.3 * x
    samples = np.where(is_low, -32768, 32767).astype(np.int16)
    leakage = Leakage(stored(tmp_path / "set", samples, x=x), range(len(x)), range(2), ["x"])
    steps = WEIGHTS[SBOX[GUESSES ^ 1]] - WEIGHTS[SBOX[GUESSES]]
    expected = np.sign(steps) * np.corrcoef(x.T, samples.T)[0, 1:]
    assert np.abs(compiled(leakage, False)[0] - expected).max() < 1e-4  # single precision


@pytest.mark.parametrize("leak", ["weight", "S-box distance", "round distance", "register", "none"])
def test_the_verdict_is_that_of_the_matrix_product(leak, tmp_path, monkeypatch):
    rng = np.random.default_rng(1)
    key, text = rng.integers(0, 256, 16, np.uint8), rng.integers(0, 256, (300, 16), np.uint8)
    keyed, replacing = text ^ key, text[:, np.arange(16) * 5 % 16]
    values = {
        "weight": SBOX[keyed],
        "S-box distance": SBOX[keyed] ^ keyed,
        "round distance": SBOX[keyed] ^ text,
        "register": SBOX.argsort()[keyed] ^ replacing,
        "none": 0 * text,
    }
    samples = rng.normal(size=(300, 90)).astype(np.float32)
    samples[:, 56:72] -= WEIGHTS[values[leak]]
    column, end = ("ciphertext", "last") if leak == "register" else ("plaintext", "first")
    traces, results = stored(tmp_path / "set", samples, **{column: text}), []
    for least in (0, 2**30):
        monkeypatch.setattr(walsh, "_COMPILED_FROM", least)
        results.append(cpa(traces, f"aes-{end}-round"))
    fast, slow = results
    assert fast.confident == (leak != "none")
    assert fast.round_key == (key.tobytes() if fast.confident else None)
    for name in ("secret", "confident", "reason", "leakage_model", "peak_samples", "sure_bytes"):
        assert getattr(fast, name) == getattr(slow, name)
    assert fast.scores == pytest.approx(slow.scores, abs=1e-5)


def test_any_number_of_threads_gives_the_same_bits(tmp_path, monkeypatch):
    rng = np.random.default_rng(2)
    samples, x = rng.integers(-99, 99, (500, 700), np.int16), inputs_of_every_balance(rng, 500)
    monkeypatch.setattr(reading, "_BLOCK_ROWS", 200)
    leakage, found = (
        Leakage(stored(tmp_path / "set", samples, x=x), range(500), range(700), "x"),
        [],
    )
    for jobs in (1, 3):
        monkeypatch.setattr(workers, "analysis_jobs", lambda jobs=jobs: jobs)
        found.append(compiled(leakage, False))
    assert np.array_equal(*found)


def test_samples_in_any_order_are_read_from_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "_HELD_VALUES", 10)
    samples = np.random.default_rng(0).normal(size=(50, 3))
    leakage = Leakage(stored(tmp_path / "set", samples), range(50), range(3), [])
    chosen, whole = np.array([2, 0, 0, 1]), leakage.scores(slice(0, 50))
    assert np.array_equal(leakage.only(chosen).scores(slice(0, 50)), whole[:, chosen])
