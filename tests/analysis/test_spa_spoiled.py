"""SPA on traces from an imperfect bench: it is right, in doubt, or says what it assumed."""

import re
from collections import Counter

import numpy as np
import pytest
import spoiling
from helpers import imported
from scipy import signal

from leaklab.analysis import spa
from leaklab.analysis.single_trace.amplitudes import residuals
from leaklab.analysis.single_trace.spa import METHODS
from leaklab.capture import Experiment, record
from leaklab.ciphers import hash_key
from leaklab.simulator import FrontEnd, PowerModel

# The defects that show in one trace, in the order in which they happen.
DEFECTS = [
    *(spoiling.clock_error, spoiling.clock_wander, spoiling.jitter, spoiling.coloured_noise),
    *(spoiling.interference, spoiling.glitches, spoiling.low_pass, spoiling.ac_coupling),
    *(spoiling.inversion, spoiling.clipping, spoiling.dropped_samples, spoiling.repeated_samples),
    *(spoiling.dropout, spoiling.cut_short),
]
USUAL_BENCH = [spoiling.clock_error, spoiling.ac_coupling, spoiling.inversion]
SET_TRACES = 50


def recorded(path, variant, count, seed, rate=1, power=None, **options):
    """Under the fitted model, whose noise was measured, unless `power` is given."""
    experiment = Experiment(variant, region="mac", inputs="random-key", seed=seed, **options)
    front_end = FrontEnd(samples_per_cycle=rate)
    return record(experiment, path, count, power=power, front_end=front_end, overwrite=True, jobs=1)


def bits_of(secret):
    return np.unpackbits(np.frombuffer(secret, np.uint8))


def at_random(rng):
    return [DEFECTS[k] for k in sorted(rng.choice(len(DEFECTS), rng.integers(1, 5), replace=False))]


def spoiled(traces, rng, choose):
    """Returns each trace with defects and sizes of its own, and the defects' names."""
    rows, names = [], []
    for row in traces.samples[:].astype(float):
        row, defects = row[None], choose(rng)
        for defect in defects:
            row = defect(row, rng)
        # A set's traces have one width, so a short one is padded, as a scope's buffer is.
        rows.append(np.pad(row[0], (0, traces.width - row.size), "mean"))
        names.append([defect.__name__ for defect in defects])
    return np.array(rows), names


def outcomes(folder, traces, samples, names, with_block=True, **method):
    """Counts the readings of each kind. The set states no sample rate and holds no key."""
    columns = {"aad": traces.columns["aad"][:]} if with_block else {}
    bare, counts = imported(folder / "bare", samples, **columns), Counter()
    for index, key in enumerate(traces.columns["key"][:]):
        result = spa(bare, index, **method)
        if result.secret is None:
            counts["unread"] += 1
            continue
        is_wrong = bits_of(result.secret) != bits_of(hash_key(key))
        if result.confident and is_wrong.any():
            assert is_wrong.argmax() >= assumed_from(result), f"trace {index}, with {names[index]}"
            counts["confident and wrong"] += 1
        counts["confident" if result.confident else "in doubt"] += 1
        is_sure = np.array(result.margins) >= METHODS[result.method].sure_margin
        counts.update({"sure bits": result.sure_bits, "wrong sure bits": sum(is_wrong & is_sure)})
    return counts


def branch_outcomes(folder, sets, count, choose, rates):
    """The sets take turns at the sample rates, and at having the public block or not."""
    counts = Counter()
    for seed in sets:
        traces = recorded(folder / "own", "gcm-nct", count, seed, rates[seed % len(rates)])
        samples, names = spoiled(traces, np.random.default_rng(seed), choose)
        counts += outcomes(folder, traces, samples, names, seed // len(rates) % 2 == 0)
    return counts


def test_branches_with_defects_at_random(tmp_path):
    counts = branch_outcomes(tmp_path, range(2), 4, at_random, (1, 4))
    assert counts["confident"] and counts["in doubt"] and not counts["confident and wrong"]
    # Readings that are not confident have up to one wrong in a thousand: see docs/spa.md.
    assert counts["wrong sure bits"] <= 1


def test_branches_on_a_usual_bench(tmp_path):
    counts = branch_outcomes(tmp_path, range(2), 2, lambda _: USUAL_BENCH, (4,))
    assert (counts["confident"], counts["confident and wrong"]) == (4, 0)


@pytest.mark.acceptance
def test_2000_spoiled_traces_are_confidently_wrong_only_where_they_warn(tmp_path):
    counts = branch_outcomes(tmp_path, range(100, 140), SET_TRACES, at_random, (4, 1))
    print(f"SPA on simulated traces with 1 to 4 defects: {dict(counts)}")
    assert counts["confident"] + counts["in doubt"] + counts["unread"] == 2000
    assert counts["confident and wrong"] <= 2000 / 1000
    assert counts["wrong sure bits"] < counts["sure bits"] / 1000


@pytest.mark.acceptance
@pytest.mark.parametrize(("rate", "share"), [(4, 0.95), (1, 0.7)])
def test_most_traces_from_a_usual_bench_are_read(rate, share, tmp_path):
    """With one sample a cycle and a clock error, many samples fall between two cycles."""
    counts = branch_outcomes(tmp_path, range(200, 204), SET_TRACES, lambda _: USUAL_BENCH, (rate,))
    print(f"SPA with a clock error, AC coupling and inversion, at rate {rate}: {dict(counts)}")
    assert counts["confident"] >= share * 4 * SET_TRACES
    assert not counts["confident and wrong"]


def test_strongly_coloured_noise_and_a_slow_probe(tmp_path):
    traces, rng = recorded(tmp_path / "own", "gcm-nct", 2, 5, 4), np.random.default_rng(9)
    first, second = traces.samples[:].astype(float)
    samples = [
        spoiling.coloured_noise(first[None], rng, 0.5, 0.95)[0],
        signal.lfilter(*signal.butter(2, 0.025), second - second.mean()),
    ]
    counts = outcomes(tmp_path, traces, np.array(samples), ["noise", "low-pass"])
    assert counts["sure bits"] and not counts["wrong sure bits"]


def test_lost_samples_put_only_nearby_bits_in_doubt(tmp_path):
    """A 1 that loses its XOR's cycles is as long as a 0."""
    traces = recorded(tmp_path / "own", "gcm-nct", 1, 3)
    whole = spa(traces)
    bits, lengths = bits_of(whole.secret), np.diff(whole.edges)
    bit = 40 + bits[40:].argmax()
    lost = int(np.median(lengths[bits == 1]) - np.median(lengths[bits == 0]))
    samples = np.delete(traces.samples[0], whole.edges[bit] + lost + np.arange(lost))
    result = spa(imported(tmp_path / "bare", samples))
    is_sure = np.array(result.margins) >= 7
    assert (bits_of(result.secret) == bits)[is_sure].all()
    assert not is_sure[bit] and is_sure.sum() >= 120
    assert "in doubt" in result.reason


def without_an_xor(samples, whole, bit, offset):
    """Cuts as many samples as an XOR takes, from `offset` samples after the bit's edge."""
    bits, lengths = bits_of(whole.secret), np.diff(whole.edges)
    lost = int(np.quantile(lengths[bits == 1], 0.25) - np.quantile(lengths[bits == 0], 0.25))
    cut = np.delete(samples, whole.edges[bit] + offset + np.arange(lost))
    return np.pad(cut, (0, lost), "mean")


def assumed_from(result):
    """The first bit at which the reason says that it assumes no loss."""
    found = re.search(r"no samples were lost in \d+ of the 0s, from bit (\d+) on", result.reason)
    return int(found[1]) if found else 128


@pytest.mark.parametrize(
    ("board", "first", "step", "offsets"),
    [("cwlite-arm", 10, 1, range(5)), ("cwlite-xmega", 8, 8, [3]), ("cw308-msp430", 1, 1, [1, 2])],
    ids=["arm", "a word's first bit", "msp430"],
)
def test_a_1_that_lost_its_xor_is_not_a_sure_0(board, first, step, offsets, tmp_path):
    traces = recorded(tmp_path / "own", "gcm-nct", 1, 1, board=board)
    whole = spa(traces)
    bit = first + step * bits_of(whole.secret)[first::step].argmax()
    assert whole.confident
    for offset in offsets:
        samples = without_an_xor(traces.samples[0], whole, bit, offset)
        result = spa(imported(tmp_path / "bare", samples[None], aad=traces.columns["aad"][:]))
        is_sure = np.array(result.margins) >= 7
        assert (bits_of(result.secret) == bits_of(whole.secret))[is_sure].all()
        assert is_sure.sum() >= 120


def test_the_reason_says_where_a_lost_xor_would_not_show(tmp_path):
    """On a Cortex-M4 only the later XORs show it, and the last bits have too few."""
    late = spa(recorded(tmp_path / "own", "gcm-nct", 1, 1))
    assert late.confident and 64 < assumed_from(late) < 128
    assert "a 1 that lost 3 cycles could look the same" in late.reason
    assert "assumes" not in spa(recorded(tmp_path / "own", "gcm-nct", 1, 1, board="cwnano")).reason


@pytest.mark.acceptance
@pytest.mark.parametrize(
    ("board", "defects", "count"),
    [("cwlite-arm", [], 100), ("cwlite-arm", USUAL_BENCH, 100), ("cwlite-xmega", [], 20)],
    ids=["arm", "usual bench", "xmega"],
)
def test_the_worst_loss(board, defects, count, tmp_path):
    """Each trace loses an XOR's length, at an XOR. Every second one has no public block."""
    traces = recorded(tmp_path / "own", "gcm-nct", count, 400, board=board)
    rng, counts = np.random.default_rng(400), Counter()
    for index, samples in enumerate(spoiled(traces, rng, lambda _: defects)[0]):
        columns = {} if index % 2 else {"aad": traces.columns["aad"][index : index + 1]}
        bits = bits_of(hash_key(traces.columns["key"][index]))
        bit, offset = rng.choice(np.flatnonzero(bits)), rng.integers(1, 5)
        whole = spa(imported(tmp_path / "bare", samples[None], **columns))
        samples = without_an_xor(samples, whole, bit, offset)
        result = spa(imported(tmp_path / "bare", samples[None], **columns))
        counts["confident before the loss"] += whole.confident
        if result.secret is None:
            continue
        is_wrong = (bits_of(result.secret) != bits) & (np.array(result.margins) >= 7)
        counts["confident and wrong"] += int(result.confident and is_wrong.any())
        counts["wrong sure bits"] += int(is_wrong.sum())
        counts["of those, not warned of"] += int(is_wrong[: assumed_from(result)].sum())
    print(f"SPA on {count} simulated traces of {board} that lost an XOR: {dict(counts)}")
    assert counts["confident and wrong"] <= count / 20
    assert not counts["of those, not warned of"]


@pytest.mark.parametrize("steps", [-1, 1], ids=["repeated", "lost"])
def test_masks_are_in_doubt_after_a_slip_in_the_first_word(steps, tmp_path):
    """No step need then lie on other code, but the first ones follow other steps' reductions."""
    traces = recorded(tmp_path / "own", "gcm-ct", 3, 10)
    places, samples = spa(traces, amplitude=True).places, traces.samples[:]
    index = np.arange(traces.width)
    index += steps * (places[16] - places[15]) * (index >= places[15])
    counts = outcomes(tmp_path, traces, samples.take(index, 1, mode="clip"), "abc", amplitude=True)
    assert counts["in doubt"] and not counts["sure bits"]


def test_masks_are_in_doubt_after_a_lost_step(tmp_path):
    traces = recorded(tmp_path / "own", "gcm-ct", 1, 10)
    whole = spa(traces, amplitude=True)
    samples = np.delete(traces.samples[0], slice(*whole.places[110:112]))
    bare = imported(tmp_path / "bare", samples[None], aad=traces.columns["aad"][:])
    assert (whole.sure_bits, spa(bare, amplitude=True).sure_bits) == (128, 0)


def test_slips_and_correlated_noise_show_in_the_residuals():
    rng = np.random.default_rng(0)
    noise = rng.normal(0, 0.5, (128, 20))
    steps = rng.normal(size=20) + noise
    assert not residuals.has_slipped(steps)
    assert residuals.has_slipped(np.r_[steps[:70], np.roll(steps[70:], 1, axis=1)])
    assert residuals.redundancy(noise, np.ones(20)) == pytest.approx(1, abs=0.3)
    assert residuals.redundancy(noise.repeat(3, axis=1), np.ones(60)) == pytest.approx(3, rel=0.3)
    odds, classes = rng.normal(20, np.sqrt(2 * 20), 500), np.zeros(500, int)
    assert residuals.excess_scatter(odds, classes) == pytest.approx(1, abs=0.2)
    assert residuals.excess_scatter(3 * odds, classes) == pytest.approx(3, rel=0.2)


def test_masks_of_clipped_traces(tmp_path):
    """Clipping leaves the first steps at another level, which could pass for a 1."""
    traces = recorded(tmp_path / "own", "gcm-ct", 4, 10)
    samples, names = spoiled(traces, np.random.default_rng(10), lambda _: [spoiling.clipping])
    counts = outcomes(tmp_path, traces, samples, names, amplitude=True)
    assert counts["sure bits"] > 300 and not counts["wrong sure bits"]


@pytest.mark.acceptance
@pytest.mark.parametrize("method", ["amplitude", "templates"])
@pytest.mark.parametrize(
    ("variant", "power"), [("gcm-ct", None), ("gcm-ctp", PowerModel())], ids=["ct", "ctp"]
)
def test_amplitudes_of_spoiled_traces(variant, power, method, tmp_path):
    """Under the fitted model, even a clean trace of gcm-ctp is seldom read with confidence."""
    options = {"amplitude": True}
    if method == "templates":
        options = {"templates": recorded(tmp_path / "known", variant, 1000, 1, power=power)}
    traces = recorded(tmp_path / "own", variant, 100, 300, power=power)
    samples, names = spoiled(traces, np.random.default_rng(300), at_random)
    counts = outcomes(tmp_path, traces, samples, names, **options)
    print(f"SPA ({method}) on simulated traces of {variant} with 1 to 4 defects: {dict(counts)}")
    assert counts["confident"]
