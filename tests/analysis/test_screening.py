"""Each defect is named where it is, at sizes from slight to gross, and nowhere else."""

import tracemalloc

import numpy as np
import pytest
import spoiling
from helpers import imported
from synthetic import sound, stored

from leaklab import analysis, workers
from leaklab.analysis.leakage import progression
from leaklab.analysis.preprocessing.stage import Stage
from leaklab.analysis.preprocessing.steps import Steps
from leaklab.errors import LeaklabError
from leaklab.store.origin import Origin
from leaklab.store.screening import ColumnSums, Screening, measure, measures
from leaklab.store.screening.repeats import Repeats


@pytest.fixture
def rng():
    return np.random.default_rng(4)


@pytest.fixture
def null(rng):
    return sound(rng, count=2200, width=200, height=4, kind="rough")


@pytest.fixture
def run(null, tmp_path):
    def tvla(samples, groups=null.groups, **options):
        return analysis.tvla(stored(tmp_path / "set", samples, 500, group=groups), **options)

    return tvla


def kinds(result):
    return [defect.kind for defect in result.defects]


@pytest.mark.parametrize(
    ("defect", "size", "kind", "remedy"),
    [
        ("jitter", 1, "misalignment", {"align": True}),
        ("jitter", 50, "misalignment", {"align": True}),
        ("stuck_scope", 0.05, "repeats", {"drop_bad": True}),
        ("empty_traces", 0.05, "empty", {"drop_bad": True}),
        ("missed_triggers", 0.03, "outliers", {"drop_bad": True}),
        ("outliers", 1e-4, "outliers", {"drop_bad": True}),
        ("drift", 10, "drift", {"remove_offset": True}),
    ],
)
def test_a_defect_voids_a_pass_until_its_option_is_given(
    defect, size, kind, remedy, null, run, rng
):
    samples = spoiling.DEFECTS[defect](null.samples, rng, size).astype(np.float32)
    before, after = run(samples), run(samples, **remedy)
    assert (before.verdict, kind in kinds(before)) == ("inconclusive", True)
    assert f"{next(iter(remedy))}=True" in " ".join(before.to_json()["notes"])
    assert (after.verdict, kinds(after)) == ("pass", [])


@pytest.mark.parametrize(
    ("pattern", "after_aligning"),
    [
        (20 * np.exp(-((np.arange(300) - 100) ** 2) / 18), "leak"),
        (10.0 * (np.arange(300) > 100), "leak"),
        (5 * np.sin(0.7 * np.arange(300)), "inconclusive"),
    ],
    ids=["one pulse", "one step", "a bare clock"],
)
def test_jitter_in_a_plain_pattern_never_passes(pattern, after_aligning, run, rng):
    made = sound(rng, t=10, count=2200, width=300, height=0)
    samples = spoiling.jitter(made.samples + pattern, rng, 12)
    assert kinds(run(samples, made.groups)) == ["misalignment"]
    assert run(samples, made.groups, align=True).verdict == after_aligning


@pytest.mark.parametrize(
    ("defect", "size"), [("unsteady_level", 10), ("unsteady_gain", 0.2), ("interference", 12)]
)
def test_noise_that_samples_share_voids_a_pass_only_if_it_hides_a_leak(
    defect, size, null, run, rng
):
    samples = getattr(spoiling, defect)(null.samples + 50, rng, size)
    assert (run(samples).verdict, kinds(run(samples))) == ("pass", [])
    samples[:, 90] += 0.5 * null.groups  # t = 12 without the defect
    hidden = run(samples, window=(20, None))
    assert (hidden.verdict, kinds(hidden)) == ("inconclusive", ["interference"])
    assert hidden.defects[0].samples == (90, 91)


@pytest.mark.parametrize("size", [0.3, 0.5, 1])
def test_a_slightly_unsteady_level_makes_no_outliers(size, null, run, rng):
    samples = spoiling.unsteady_level(null.samples, rng, size)
    assert kinds(run(samples)) == []
    samples[7] += 20
    assert [defect.traces for defect in run(samples).defects] == [(7,)]


@pytest.mark.parametrize("case", ["a bare clock", "jitter beyond reach", "a rare leak"])
def test_steps_that_may_hide_a_leak_void_a_pass_even_once_stored(case, null, rng, tmp_path):
    samples, steps, kind = null.samples, {"align": True}, "misalignment"
    if case == "a bare clock":
        clock = 5 * np.sin(np.arange(200) * np.pi / 4)
        samples = spoiling.jitter(samples - samples.mean(axis=0) + clock, rng, 12)
    elif case == "jitter beyond reach":
        samples = np.array([np.roll(trace, rng.integers(200)) for trace in samples])
    else:
        samples[np.flatnonzero(null.groups)[::50], 100:110] += 60
        steps, kind = {"drop_bad": True}, "outliers"
    traces = stored(tmp_path / "set", samples, group=null.groups)
    once = analysis.preprocess(traces, tmp_path / "once", **steps)
    twice = analysis.preprocess(once, tmp_path / "twice", remove_offset=True)
    for result in (analysis.tvla(traces, **steps), analysis.tvla(once), analysis.tvla(twice)):
        assert (result.verdict, kind in kinds(result)) == ("inconclusive", True)


def test_tvla_keeps_the_same_examples_as_a_reader_that_may_stop_early(null, tmp_path):
    traces = stored(tmp_path / "set", null.samples, 500, group=null.groups)
    stage = Stage(traces, Steps(exclude=[3, range(2000, 2100), range(2150, 2200)]))
    assert stage.work_on_all().last_row == 2149

    def examples(last_row):
        screening = Screening(Origin())
        for rows in np.split(np.arange(2200), 4):
            screening.add(measure(rows, null.samples[rows], last_row=last_row))
        return screening.examples().rows.tolist()

    assert examples(0) == examples(2199)


def test_outliers_in_both_groups_can_be_left_out(null, run):
    null.samples[::50, 100:110] += 60
    assert run(null.samples, drop_bad=True).verdict == "pass"


def test_bad_traces_are_named_and_never_dropped_silently(null, run):
    samples = null.samples.copy()
    samples[[5, 1700]], samples[9], samples[2100] = 0, samples[9] * 1000, samples[3]
    result = run(samples)
    named = {defect.kind: defect.traces for defect in result.defects}
    assert named == {"empty": (5, 1700), "repeats": (2100,), "outliers": (9,)}
    assert sum(result.power.traces) == 2200

    samples[30, 8] = np.nan
    with pytest.raises(LeaklabError, match="drop_bad=True"):
        run(samples)
    cleaned, good = run(samples, drop_bad=True), np.delete(range(2200), [5, 9, 30, 1700, 2100])
    assert cleaned.preprocessing["first_left_out"] == [5, 9, 30, 1700, 2100]
    assert "All-zero traces: 2, starting with trace 5. The next is 1700." in cleaned.notes[0]
    assert cleaned.power.t[1] == pytest.approx(run(samples[good], null.groups[good]).power.t[1])


def test_one_repeated_trace_is_noted_and_costs_no_verdict(null, run):
    null.samples[77] = null.samples[76]
    result = run(null.samples)
    assert (result.verdict, kinds(result)) == ("pass", ["repeats"])


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "float32"])
@pytest.mark.parametrize("share", [0.5, 1])
def test_clipping_is_found_at_its_sample(dtype, share, null, run, rng):
    null.samples[:, 70] = null.samples[:, 70] - null.samples[:, 70].mean() + null.samples.max() + 6
    samples = spoiling.quantised(spoiling.clipping(null.samples, rng, share, at=70), dtype)
    result = run(samples)
    assert (result.verdict, result.defects[0].samples) == ("inconclusive", (70, 71))
    assert run(samples, window=(71, None)).verdict == "pass"


def test_a_sample_at_the_top_is_not_also_clipped_at_the_bottom(run, rng):
    samples = rng.normal(0, 5, (2200, 60)).astype(np.int8)
    samples[:, 30] = 127
    (defect,) = run(samples).defects
    assert ("highest" in defect.finding, defect.samples) == (True, (30, 31))


def test_infinite_samples_count_as_clipped(null, run, rng):
    null.samples[:, 20] += null.groups
    result = run(spoiling.over_range(null.samples, rng, 0.03))
    assert (result.verdict, result.power.max_t_sample) == ("leak", 20)
    assert set(kinds(result)) == {"clipping"}
    assert "infinite samples" in result.notes[-1]


def test_identical_traces_are_no_pass_and_coarse_ones_are_no_repeats(null, run, rng):
    assert run(null.samples[:1].repeat(2200, axis=0)).verdict == "inconclusive"
    for width in (1, 3, 10):
        coarse = run(rng.binomial(8, 0.5, (2200, width)).astype(np.uint8))
        assert (coarse.verdict, coarse.notes) == ("pass", ())


def test_what_can_fake_a_leak_is_a_warning_on_it(null, run, rng):
    samples, groups = null.samples, null.groups
    blocked, few = spoiling.blocks(groups, rng, 1), spoiling.small_group(groups, rng, 30)
    again = spoiling.repeats(2200, rng, 8)
    for kind, result in [
        ("order", run(samples[blocked] + np.linspace(0, 0.5, 2200)[:, None], groups[blocked])),
        ("repeats", run(samples[again], groups[again])),
        ("skew", run(np.exp(1.5 * (samples - samples.mean(axis=0)))[few], groups[few])),
        ("offset", run(spoiling.offset(samples, rng, 0.15, among=groups))),
        ("offset", run(spoiling.offset(samples, rng, 5, among=groups))),
        ("offset", run((samples - samples.mean()) * (1 + 0.05 * groups[:, None]))),
        ("offset", run(samples + groups[:, None] * rng.normal(0, 0.6, samples.shape), order=2)),
    ]:
        assert (result.verdict, kind in kinds(result)) == ("leak", True), kind
    masked = samples.copy()
    masked[:, 50:60] += groups[:, None] * rng.normal(size=(2200, 10))
    assert (run(masked, order=2).verdict, run(masked, order=2).notes) == ("leak", ())
    samples[:, 50:60] += groups[:, None]
    assert (run(samples).verdict, run(samples).notes) == ("leak", ())


def test_an_import_is_screened_in_the_same_way(null, rng, tmp_path):
    notes = imported(tmp_path, spoiling.jitter(null.samples[:100], rng, 9)).origin["notes"]
    assert [note.split(",")[0] for note in notes] == ["The traces are misaligned"]


def test_copies_are_found_beyond_what_is_remembered(rng):
    hashes, repeats = rng.integers(2**63, size=(10, 100), dtype=np.uint64), Repeats(50)
    assert not any(repeats.among(batch).any() for batch in hashes)
    assert sum(repeats.among(batch).sum() for batch in hashes) == 50
    assert not repeats.is_exact


def test_the_compiled_loop_equals_numpy(monkeypatch, rng):
    samples = rng.integers(-500, 500, (30, 102), np.int16)
    plain = measure(np.arange(30), samples, window=range(7, 90))
    monkeypatch.setattr(measures, "_COMPILED_FROM", 0)
    compiled = measure(np.arange(30), samples, window=range(7, 90))
    assert compiled.powers == pytest.approx(plain.powers, rel=1e-5)
    assert np.array_equal(compiled.hashes, plain.hashes)


@pytest.mark.parametrize(
    ("dtype", "count", "width"),
    [("i2", 9003, 37), ("i2", 7, 2100), ("i2", 26, 35), ("u2", 9001, 20), ("i1", 50, 19)],
)
def test_the_loop_that_also_sums_columns_is_exact(dtype, count, width, monkeypatch, rng):
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    samples = rng.integers(least, most, (count, width), dtype, endpoint=True)
    # The typical trace is at one end of the range, and nearly all others are at the other.
    samples[:, 3], samples[:, 4] = most, least
    samples[np.arange(27) * (count - 1) // 26, 3:5] = least, most
    rows, window = np.arange(count), range(2, width - 1)
    plain = measure(rows, samples, window=window)
    monkeypatch.setattr(measures, "_COMPILED_FROM", 0)
    columns = ColumnSums(np.split(rng.permutation(count), [0, 2]))
    compiled = measure(rows, samples, window=window, columns=columns)
    assert compiled.powers == pytest.approx(plain.powers, rel=1e-5)
    assert np.array_equal(compiled.hashes, plain.hashes)
    for members, totals in zip(columns.classes, columns.totals, strict=True):
        values = samples[members, 2:-1].astype(np.int64)
        assert np.array_equal(totals, [values.sum(axis=0), (values**2).sum(axis=0)])


@pytest.mark.parametrize(("order", "stop"), [(1, 38), (1, 18), (3, 38)])
def test_tvla_is_the_same_compiled_and_on_any_threads(order, stop, monkeypatch, rng, tmp_path):
    samples, groups = rng.integers(-99, 99, (3000, 40), np.int16), rng.integers(0, 2, 3000, "u1")
    samples[2900], samples[1500], samples[70] = samples[3], 0, 20 * samples[70]
    traces = stored(tmp_path / "set", samples, 200, group=groups)
    results = []
    for least, jobs in [(2**20, 1), (0, 1), (0, 3)]:
        monkeypatch.setattr(measures, "_COMPILED_FROM", least)
        monkeypatch.setattr(workers, "analysis_jobs", lambda jobs=jobs: jobs)
        result = analysis.tvla(traces, order=order, window=(3, stop))
        results.append((result.to_json(), result.power.t[order].tolist()))
    assert results[0] == results[1] == results[2]
    assert [defect.traces for defect in result.defects] == [(1500,), (2900,), (70,)]


@pytest.mark.acceptance
def test_memory_does_not_grow(rng, tmp_path):
    def peak(count):
        samples, groups = rng.integers(-99, 99, (count, 64), np.int8), np.arange(count) % 2
        traces = stored(tmp_path / "set", samples, group=groups.astype(np.uint8))
        analysis.tvla(traces)
        tracemalloc.start()
        analysis.tvla(traces)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    # A smaller set has too few batches to keep every thread busy.
    small, large = peak(1_000_000), peak(5_000_000)
    print(f"tvla allocates {small:,} bytes for 1,000,000 traces, and {large:,} for 5,000,000")
    assert large < 1.2 * small


@pytest.mark.parametrize("order", [1, 2])
def test_long_traces_are_taken_in_parts_with_the_same_result(order, monkeypatch, rng, tmp_path):
    samples, groups = rng.integers(-99, 99, (400, 50), np.int16), rng.integers(0, 2, 400, "u1")
    traces = stored(tmp_path / "set", samples, 70, group=groups)
    whole = analysis.tvla(traces, order=order)
    monkeypatch.setattr(progression, "_SAMPLES_AT_ONCE", 16)
    assert analysis.tvla(traces, order=order).to_json() == whole.to_json()
    assert whole.growth[-1] == (400, pytest.approx(whole.power.max_t))
