"""What goes into the viewer's page. test_view_in_browser.py drives the page itself."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import BOARD, outside_elf
from synthetic import stored
from viewer_pages import CLOSING, HOSTILE, content, first_set, instructions, values

from leaklab import LeaklabError, analysis, capture, store
from leaklab.evaluate import locate_leaks, view
from leaklab.evaluate.viewer import curves, long_tvla, viewing
from leaklab.simulator import FrontEnd
from leaklab.store.format import read_header, write_header
from leaklab.store.origin import Origin

NCT, CTP = (
    capture.Experiment(variant, region="mac", inputs="fixed-vs-random-key", seed=1)
    for variant in ("gcm-nct", "gcm-ctp")
)
NOISE = np.random.default_rng(1).normal(size=(60, 500))
GROUPS = np.arange(60, dtype=np.uint8) % 2


@pytest.fixture(scope="module")
def ctp(tmp_path_factory):
    folder = tmp_path_factory.mktemp("viewed") / "ctp"
    return capture.record(CTP, folder, 100, front_end=FrontEnd(samples_per_cycle=2))


def listed(experiment, row):
    return [(one.start, one.text) for one in capture.listing(experiment, row)]


def edited(traces, folder, origin=None, **changes):
    header = read_header(shutil.copytree(traces.path, folder / "edited"))
    header = replace(header, origin=header.origin | (origin or Origin()), **changes)
    write_header(folder / "edited", header)
    return store.load(folder / "edited")


def why_no_band(traces, **options):
    one = first_set(view(traces, tvla=False, rows=0, **options))
    assert one["band"] is None
    return one["notes"][-1]


def test_the_curves_are_the_sets_own(ctp):
    one = first_set(view(ctp, rows=[3], window=(100.5, 900), order=2, snr="key", correlation="key"))
    power, first, second, snr, correlation = one["panels"]
    samples, groups = ctp.scaled(slice(None))[:, 100:900], ctp.columns["group"][:]
    assert one["window"] == [100, 900]
    assert np.array_equal(values(power), samples[3])
    assert values(power, 2) == pytest.approx(samples[groups == 1].mean(axis=0), abs=1e-4)
    t = analysis.tvla(ctp, order=2, window=(100, 900)).power.t
    assert values(first) == pytest.approx(t[1], abs=1 / 64)
    assert values(second) == pytest.approx(t[2], abs=1 / 64)
    expected = analysis.snr(ctp, "key", window=(100, 900)).snr[5]
    assert values(snr, 5) == pytest.approx(expected, abs=0.01)
    weights = np.unpackbits(ctp.columns["key"][:, 5:6], axis=1).sum(axis=1)
    expected = np.corrcoef(weights, samples.T)[0, 1:]
    assert values(correlation, 5) == pytest.approx(expected, abs=1e-3)


@pytest.mark.acceptance
def test_an_attacks_curves_peak_where_it_says(tmp_path):
    traces = capture.record(capture.Experiment("aes-sbox", seed=1), tmp_path, 60, samples=900)
    result = analysis.cpa(traces, "aes-first-round", window=(50, 900))
    panel = first_set(view(traces, attack="aes-first-round", window=(50, 900)))["panels"][-1]
    assert 50 + values(panel, 7).argmax() == result.peak_samples[7]


def test_the_leaks_are_those_that_tvla_locates(ctp):
    located = locate_leaks(analysis.tvla(ctp), ctp).locations
    leaks = view(ctp).to_json()["sets"][0]["leaks"]
    assert len(located) > 5
    assert [(one["sample"], one["t"]) for one in leaks[: len(located)]] == [
        (one.sample, one.max_t) for one in located
    ]


@pytest.mark.parametrize("height", [0, 3])
def test_leaks_without_firmware(tmp_path, height):
    samples = NOISE.copy()
    samples[:, [70, 71, 300]] += height * GROUPS[:, None] * [1, 3, 2]
    one = first_set(view(stored(tmp_path / "set", samples, group=GROUPS)))
    assert [leak["sample"] for leak in one["leaks"]] == ([71, 300] if height else [])
    assert "firmware is not known" in one["notes"][0]


def test_each_trace_has_its_own_instructions(tmp_path, ctp):
    traces = capture.record(NCT, tmp_path, 8)
    band = first_set(view(traces, rows=[5, 0], tvla=False))["band"]
    assert instructions(band, 5) == listed(NCT, 5) != listed(NCT, 0) == instructions(band, 0)
    assert first_set(view(traces, rows=0, tvla=False))["band"]["varies"]
    band = first_set(view(ctp, tvla=False, window=(200, 240)))["band"]
    assert (len(band["runs"]), band["varies"]) == (1, False)
    assert instructions(band, 1) == [
        (one.start, one.text) for one in capture.listing(CTP).during(100, 120)
    ]


def test_a_withheld_key_stays_out(tmp_path):
    traces = capture.record(NCT, tmp_path / "set", 8, secrets=False)
    assert "withholds" in why_no_band(traces)
    before = view(traces).html()
    (tmp_path / "set.secrets.json").unlink()
    assert view(traces).html() == before


def test_a_page_holds_no_key_seed_or_path(ctp):
    text = json.dumps(content(view(ctp)))
    assert not [word for word in (CTP.key.hex(), "seed", str(ctp.path.parent)) if word in text]


@pytest.mark.parametrize(
    ("origin", "changes", "reason"),
    [
        (Origin(firmware_sha256="00"), {}, "firmware has changed"),
        (Origin(firmware="mine.elf"), {}, "does not hold mine.elf. Give it with `firmware`"),
        (Origin(variant="mine"), {}, "the folder of mine"),
        (Origin(region="all"), {}, "Trace 0 took"),
        (Origin(imported_from=["a.npz"]), {}, "not known"),
        (None, {"columns": ("key", "nonce")}, "counted no cycles"),
    ],
)
def test_no_band_that_could_be_wrong(ctp, tmp_path, origin, changes, reason):
    assert reason in why_no_band(edited(ctp, tmp_path, origin, **changes))


@pytest.mark.parametrize(
    ("steps", "per_cycle", "is_exact"),
    [
        ({"per_cycle": True, "exclude": [0]}, 1, True),
        ({"resample": 1.5}, 3, True),
        ({"resample": 0.25}, 0.5, False),
    ],
)
def test_the_band_of_a_preprocessed_set(ctp, tmp_path, steps, per_cycle, is_exact):
    traces = analysis.preprocess(ctp, tmp_path / "new", **steps)
    band = first_set(view(traces, rows=0, tvla=False))["band"]
    assert (band["clock"]["per_cycle"], not band["clock"]["doubt"]) == (per_cycle, is_exact)
    assert instructions(band, 0) == listed(CTP, 0)


def test_jitter_retiming_and_a_board_leave_doubt(ctp, tmp_path):
    front_end = FrontEnd(samples_per_cycle=2, jitter=5)
    traces = capture.record(CTP, tmp_path / "set", 3, front_end=front_end)
    clock = first_set(view(traces, tvla=False))["band"]["clock"]
    assert (clock["early"], clock["late"], clock["doubt"]) == (0, 3, "the trigger has jitter")
    retimed = analysis.preprocess(traces, tmp_path / "new", per_cycle=True, clock_period=3)
    assert "retimed" in why_no_band(retimed)
    measured = first_set(view(edited(ctp, tmp_path, simulated=False), tvla=False))
    assert "board" in measured["band"]["clock"]["doubt"]


@pytest.mark.acceptance
def test_a_scopes_offset_moves_the_band(tmp_path):
    scope = capture.scope_named("stand-in-lite", offset=402, samples_per_cycle=4)
    traces = capture.record(CTP, tmp_path / "set", 4, scope=scope)
    clock = first_set(view(traces, tvla=False))["band"]["clock"]
    plain = capture.record(CTP, tmp_path / "plain", 4, front_end=FrontEnd(samples_per_cycle=4))
    start = round(clock["first"] * clock["per_cycle"])
    same = plain.samples[0, start : start + 2000]
    assert np.corrcoef(traces.samples[0, :2000], same)[0, 1] > 0.95
    assert not clock["doubt"]


@pytest.mark.acceptance
def test_masked_code_needs_no_seed(tmp_path):
    experiment = capture.Experiment("gcm-masked", region="mac", seed=1, batch=2)
    traces = edited(capture.record(experiment, tmp_path / "set", 2), tmp_path, Origin(seed=None))
    assert instructions(first_set(view(traces))["band"], 1) == listed(experiment, 1)


@pytest.mark.acceptance
def test_your_own_elf_file(tmp_path):
    elf = outside_elf(tmp_path, BOARD.name, 1, 38400)
    experiment = capture.Experiment(elf=elf, protocol="simpleserial-aes", seed=1)
    traces = capture.record(experiment, tmp_path / "set", 2)
    assert instructions(first_set(view(traces, firmware=elf))["band"], 1) == listed(experiment, 1)
    with elf.open("ab") as file:
        file.write(b"\0")
    assert "has changed" in why_no_band(traces, firmware=elf)


@pytest.mark.parametrize(
    "trace",
    [
        np.array([7], np.int8),
        np.array([0, 65535, 3], np.uint16),
        np.array([2**31 - 1, 2**31 - 2, 2**31 - 4], np.int32),
        np.array([1.5, np.nan, -np.inf, 3e38], np.float32),
        np.array([1e9 + 0.001, 1e9 + 0.002, 1e9]),
        np.array([1e-300, -2e-300]),
        np.array([1e300, -2e300]),
        np.full(3, np.nan),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("error")
def test_any_samples_keep_their_values(tmp_path, trace):
    found = values(first_set(view(stored(tmp_path / "set", trace[None])))["panels"][0])
    finite = np.isfinite(trace)
    assert np.array_equal(np.isfinite(found), finite)
    tolerance = 1e-6 * np.ptp(trace[finite].astype(float)) if finite.any() else 0
    assert found[finite] == pytest.approx(trace[finite], rel=0, abs=tolerance)


def test_the_means_skip_nan_and_say_if_they_are_of_some_traces(tmp_path, monkeypatch):
    samples = NOISE.copy()
    samples[2, 10] = np.nan
    monkeypatch.setattr(curves, "_MEAN_VALUES", 20 * 500)
    traces = stored(tmp_path / "set", samples, chunk_rows=10, group=GROUPS)
    one = first_set(view(traces, rows=0))
    power = one["panels"][0]
    assert "Do that with `analysis.preprocess`" in one["notes"][-1]
    assert power["curves"][1]["name"] == "mean of group 0 (first 10 traces)"
    assert values(power, 1) == pytest.approx(np.nanmean(samples[:20:2], axis=0), abs=1e-3)


def test_groups_that_cannot_be_tested_still_show_their_traces(tmp_path):
    one = first_set(view(stored(tmp_path / "set", NOISE, group=np.arange(60))))
    assert len(one["panels"]) == 1
    assert one["notes"][-1].startswith("No t-curve")
    assert str(tmp_path) not in one["notes"][-1]


def test_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(viewing, "MAX_SAMPLES", 200)
    monkeypatch.setattr(viewing, "MAX_TRACE_VALUES", 1000)
    traces = stored(tmp_path / "set", NOISE)
    one = first_set(view(traces, window=(50, None), curves={"many": -(NOISE.repeat(2, 0) ** 2)}))
    assert one["window"] == [50, 250]
    assert "Only 200 of the 500 samples" in one["notes"][0]
    assert values(one["panels"][1]) == pytest.approx(-(NOISE**2).max(axis=0)[50:250])
    with pytest.raises(LeaklabError, match="up to 200 samples"):
        view(traces, window=(0, 201))
    with pytest.raises(LeaklabError, match="fewer traces"):
        view(traces, rows=range(6))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rows": 100}, "from 0 to 99"),
        ({"rows": range(10**12)}, "1 to 32 traces"),
        ({"rows": "12"}, "1 to 32 traces"),
        ({"window": (5, 5)}, "empty"),
        ({"window": (0, 10), "zoom": (20, 30)}, "outside"),
        ({"curves": {"a": [1, 2]}}, "one value for each"),
        ({"curves": {"a": "text"}}, "numbers"),
        ({"curves": np.zeros(3)}, "dict"),
        ({"tvla": [True, True]}, "for each set"),
        ({"order": 4}, "order"),
        ({"firmware": "absent.elf"}, "no firmware"),
    ],
)
def test_bad_arguments(ctp, options, message):
    with pytest.raises(LeaklabError, match=message):
        view(ctp, **options)


def test_a_result_must_line_up_with_its_set(ctp, tmp_path):
    result = analysis.tvla(ctp, window=(300, 400))
    assert first_set(view(ctp, tvla=result))["panels"][1]["curves"][0]["start"] == 300
    with pytest.raises(LeaklabError, match="is not of"):
        view(stored(tmp_path / "set", NOISE), tvla=result)
    with pytest.raises(LeaklabError, match="moved the samples"):
        view(ctp, tvla=analysis.tvla(ctp, per_cycle=True))


def test_text_cannot_close_the_page_or_its_frame(tmp_path):
    made = view(stored(tmp_path / HOSTILE, NOISE), curves={CLOSING: NOISE[0]})
    assert (first_set(made)["name"], first_set(made)["panels"][1]["title"]) == (HOSTILE, CLOSING)
    assert "<img" not in made.html()
    assert "window.broken" not in made.html()
    assert made.iframe().count("<") == 2
    assert len(made._repr_html_()) < 700_000


def test_the_command(leaklab, ctp, tmp_path):
    stored(tmp_path / "short", NOISE)
    made = leaklab("view short", ctp.path, "--traces 1,4:6 --window 10:900 --no-tvla --json").json
    assert made["file"] == "short.html"
    assert [(one["traces"], one["window"], one["instructions"]) for one in made["sets"]] == [
        ([1, 4, 5], [10, 500], False),
        ([1, 4, 5], [10, 900], True),
    ]
    assert (tmp_path / "short.html").read_text(encoding="utf-8").startswith("<!doctype html>")
    assert "must end in .html" in leaklab("view short -o short/zarr.json").err
    assert "--traces" in leaklab("view short --traces a").err


def test_a_long_trace_is_tested_in_parts(ctp, monkeypatch):
    whole = first_set(view(ctp, rows=0, order=3))
    monkeypatch.setattr(long_tvla, "PART_SAMPLES", 2000)
    parts = first_set(view(ctp, rows=0, order=3))
    assert "in 3 parts" in parts["tvla"]["brief"]
    assert parts["leaks"] == whole["leaks"]
    for one, expected in zip(parts["panels"], whole["panels"], strict=True):
        assert one["thresholds"] == pytest.approx(expected["thresholds"])
        assert np.array_equal(values(one), values(expected))


def test_parts_end_with_the_region(ctp, monkeypatch):
    inside = analysis.tvla(ctp).power.window
    monkeypatch.setattr(long_tvla, "PART_SAMPLES", len(inside))
    assert len(inside) < ctp.width
    assert len(values(first_set(view(ctp, rows=0))["panels"][1])) == len(inside)
