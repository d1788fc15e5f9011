"""What the pictures show, read back from their figures."""

import io
import itertools
import pickle

import matplotlib
import numpy as np
import pytest
from aes_leakage import aes_set, weights
from helpers import imported
from matplotlib.backends.backend_pdf import PdfPages
from scipy import stats

from leaklab import LeaklabError, analysis, capture, store
from leaklab.analysis import plots
from leaklab.analysis.correlation import curves as curves_module
from leaklab.analysis.intermediates.aes_steps import SBOX

KEY = bytes(range(100, 132))
AES = "aes-first-round"
SOME_GUESSES = np.arange(120, 90, -1, dtype=np.uint8)


def apart(texts):
    boxes = [text.get_window_extent() for text in texts]
    return not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))


def aes(folder, count=120, key=KEY[:16], **chosen):
    samples, texts = aes_set(np.random.default_rng(1), key, count, **chosen)
    return imported(folder, samples, **texts)


def grouped(folder, width=40, count=400):
    """Samples 10 and 17 hold the two shares of a bit that is 0 in group 0."""
    rng = np.random.default_rng(1)
    group, (mask, bit) = np.arange(count) % 2, rng.integers(0, 2, (2, count))
    samples = rng.normal(size=(count, width))
    samples[:, [10, 17]] += 6 * np.stack([mask, mask ^ bit * group], axis=1)
    return imported(folder, samples, group=group)


def test_correlation_curves_against_numpy(tmp_path):
    traces = aes(tmp_path, rounds=1)
    result = analysis.cpa(traces, AES, curves=True, window=(5, None))
    known, samples = traces.columns["plaintext"][:, 3], traces.samples[:, 5:]
    predicted = weights(SBOX[known[:, None] ^ np.arange(256, dtype=np.uint8)])

    def correlations(count):
        return abs(np.corrcoef(predicted[:count].T, samples[:count].T)[:256, 256:])

    axes = plots.cpa_curve(result, byte=3).axes[0]
    assert list(axes.lines[0].get_xdata()) == list(range(5, traces.width))
    assert axes.lines[0].get_ydata() == pytest.approx(correlations(120)[KEY[3]], abs=1e-4)
    others = np.delete(correlations(120), KEY[3], axis=0).max(axis=0)
    assert result._curves.others[3] == pytest.approx(others, abs=1e-4)

    line, marker = plots.cpa_growth(result, byte=3).axes[0].lines
    peaks = np.array([correlations(count).max(axis=1) for count in line.get_xdata()])
    assert line.get_ydata() == pytest.approx(peaks[:, KEY[3]], abs=1e-4)
    last_miss = np.flatnonzero(peaks.argmax(axis=1) != KEY[3]).max(initial=-1)
    assert marker.get_xdata()[0] == line.get_xdata()[last_miss + 1]
    assert len(pickle.loads(pickle.dumps(result)).plot().axes) == 3
    assert result.to_json() == analysis.cpa(traces, AES, window=(5, None)).to_json()


def odd_guesses(plaintext, guesses=SOME_GUESSES):
    return SBOX[plaintext[:, None, :2] ^ guesses[:, None]]


odd_guesses.guesses = SOME_GUESSES  # as a selection function of scared's has


def ends_at_the_scores(result):
    curves, ordered = result._curves, np.sort(result.scores, axis=1)
    assert curves.counts[-1] == result.traces
    assert list(curves.guesses) == list(result.scores.argmax(axis=1))
    assert curves.best_growth[:, -1] == pytest.approx(ordered[:, -1], abs=1e-3)
    assert curves.others_growth[1, :, -1] == pytest.approx(ordered[:, -2], abs=1e-3)
    assert (curves.best.max(axis=1) > ordered[:, -1] - 1e-3).all()


@pytest.mark.parametrize(
    ("attack", "made", "chosen"),
    [
        (AES, {"key": KEY[:24]}, {"key_bits": 192}),
        ("aes-last-round", {"end": "last", "model": "register", "rounds": 1}, {}),
        (odd_guesses, {"rounds": 1}, {}),
    ],
)
def test_each_curve_ends_at_the_attacks_scores(attack, made, chosen, tmp_path):
    ends_at_the_scores(analysis.cpa(aes(tmp_path, **made), attack, curves=True, **chosen))


@pytest.mark.acceptance
@pytest.mark.parametrize(
    ("variant", "region", "attack", "count", "rows"),
    [
        ("gcm-ctp", "mac", "ghash", 1000, 16),
        ("gcm-ct", "mac", "ghash", 1000, 16),
        ("chacha20-poly1305", "cipher", "chacha20", 2000, 32),
        ("gcm-ctp", "cipher", "aes-ctr", 500, 28),
        ("ascon128", "all", "ascon128", 4000, 192),
    ],
)
def test_the_curves_of_the_other_attacks(variant, region, attack, count, rows, tmp_path):
    traces = capture.record(
        capture.Experiment(variant, region=region, seed=1), tmp_path / "set", count
    )
    result = analysis.cpa(traces, attack, curves=True)
    curves = result._curves
    assert (result.confident, len(curves.best), len(result.plot().axes)) == (True, rows, 3)
    assert np.mean(curves.best_growth[:, -1] > curves.others_growth[1, :, -1]) > 0.8
    assert (curves.leading_from(range(rows)) is None) == (attack != "aes-ctr")
    if attack in ("ghash", "chacha20"):
        ends_at_the_scores(result)


@pytest.mark.acceptance
def test_the_curves_of_two_shares_and_of_one_bit(tmp_path):
    rng = np.random.default_rng(1)
    plaintext, mask = rng.integers(0, 256, (2, 1500, 1), np.uint8)
    samples = rng.normal(0, 0.3, (1500, 12))
    samples[:, [4, 9]] += weights(np.hstack([mask, mask ^ SBOX[plaintext ^ KEY[0]]]))
    samples[:, 11] += weights(SBOX[plaintext ^ KEY[0]])[:, 0]
    traces = imported(tmp_path, samples, plaintext=plaintext)
    for chosen, sample in ({"order": 2, "window": (2, 11)}, 4), ({"bit": 0}, 11):
        ends_at_the_scores(result := analysis.cpa(traces, AES, curves=True, **chosen))
        x, y = plots.cpa_curve(result).axes[0].lines[0].get_data()
        assert x[y.argmax()] == sample


def test_a_long_curve_keeps_its_peaks_and_noise_leads_from_nowhere(tmp_path, monkeypatch):
    monkeypatch.setattr(curves_module, "_MOST_SAMPLES", 7)
    rng = np.random.default_rng(1)
    plaintext = rng.integers(0, 256, (50, 8), np.uint8)
    noise = imported(tmp_path, rng.normal(size=(50, 40)), plaintext=plaintext)
    ends_at_the_scores(result := analysis.cpa(noise, AES, curves=True))
    assert len(result._curves.samples) == 7
    assert result._curves.leading_from(range(8)) is None
    with pytest.raises(LeaklabError, match="byte"):
        plots.cpa_curve(result, byte=8)
    with pytest.raises(LeaklabError, match="curves=True"):
        plots.cpa_growth(analysis.cpa(noise, AES))


def test_the_map_of_pairs_against_scipy(tmp_path):
    traces = grouped(tmp_path)
    axes = plots.pair_map(analysis.tvla(traces, pairs=9, window=(4, 30))).axes[0]
    drawn, samples = axes.images[0].get_array(), traces.samples[:]
    centred = [samples[g::2] - samples[g::2].mean(axis=0) for g in (0, 1)]
    for first, distance in itertools.product(range(4, 30, 3), range(1, 10)):
        products = (c[:, first] * c[:, first + distance] for c in centred)
        t = abs(stats.ttest_ind(*products, equal_var=False).statistic)
        value = drawn[distance - 1, first - 4]
        assert value == pytest.approx(t) if first + distance < 30 else value is np.ma.masked
    assert axes.images[0].get_extent() == [3.5, 29.5, 0.5, 9.5]
    assert axes.lines[0].get_xydata().tolist() == [[10, 7]]
    with pytest.raises(LeaklabError, match="pairs"):
        plots.pair_map(analysis.tvla(traces))


@pytest.mark.acceptance
def test_a_large_map_keeps_the_one_pair_that_leaks(tmp_path):
    result = analysis.tvla(grouped(tmp_path, width=900), pairs=400)
    drawn = plots.pair_map(result).axes[0].images[0].get_array()
    assert drawn.size <= 400 * 150
    assert drawn.max() == result.power.max_t
    assert (drawn > result.power.threshold).sum() == 1


def test_each_order_has_a_panel(tmp_path):
    result = analysis.tvla(grouped(tmp_path), order=3, pairs=3)
    panels = plots.t_curve(result).axes
    for (order, t), axes in zip(result.power.t.items(), panels, strict=True):
        curve, upper, _ = axes.lines
        assert list(curve.get_ydata()) == list(t)
        assert upper.get_ydata()[0] == result.power.thresholds[order]
    assert [len(plots.t_curve(result, order=2).axes), len(result.plot().axes)] == [1, 5]
    with pytest.raises(LeaklabError, match="order"):
        plots.t_curve(result, order=4)


@pytest.mark.parametrize("window", [(3, 4), (3, 6), (100_001, 100_021)])
def test_samples_have_whole_ticks_that_do_not_touch(window, tmp_path):
    traces = imported(tmp_path, np.zeros((1, window[1]), np.int8))
    figure = plots.waveforms(traces, window=window)
    figure.set_figwidth(5)
    figure.draw_without_rendering()
    (left, right), labels = figure.axes[0].get_xlim(), figure.axes[0].get_xticklabels()
    shown = [label for label in labels if left <= label.get_position()[0] <= right]
    assert shown and apart(shown)
    assert all(int(one.get_text().replace(",", "")) == one.get_position()[0] for one in shown)


@pytest.mark.acceptance
def test_numbers_at_peaks_do_not_collide(tmp_path):
    samples, texts = aes_set(np.random.default_rng(1), KEY[:16], 1500, rounds=1)
    traces = imported(tmp_path, np.pad(samples, ((0, 0), (0, 200))), **texts)
    figure = analysis.snr(traces, by="plaintext").plot()
    for limits, least in ((0, 260), 3), ((10, 55), 16):
        figure.axes[0].set_xlim(limits)
        figure.draw_without_rendering()
        shown = [text for text in figure.axes[0].texts if text.get_alpha()]
        assert len(shown) >= least and apart(shown)


def test_pdfs_embed_truetype_and_leave_the_users_settings(tmp_path, leaklab):
    traces = grouped(tmp_path)
    leaklab("plot", traces.path, "-o trace.pdf")
    traces.plot().savefig(own := io.BytesIO(), format="pdf")
    for pdf in (tmp_path / "trace.pdf").read_bytes(), own.getvalue():
        assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    assert matplotlib.rcParams["pdf.fonttype"] == 3

    def paged(save):
        with PdfPages(file := io.BytesIO(), metadata={"CreationDate": None}) as pages:
            save(traces.plot(), pages)
        return file.getvalue()

    plain = paged(lambda one, pages: matplotlib.figure.Figure.savefig(one, pages, format="pdf"))
    assert paged(lambda one, pages: pages.savefig(one)) == plain


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "shown"),
    [("$x_$", "$x_$"), ("é\x1b数", r"é\x1b\u6570"), ("a long name " * 20, "a long name")],
)
def test_a_sets_name_stays_text_and_inside_the_figure(name, shown, tmp_path):
    traces = store.load(grouped(tmp_path).path.rename(tmp_path / name))
    figure = plots.waveforms(traces)
    figure.draw_without_rendering()
    title = figure.axes[0]._left_title
    assert title.get_text().startswith(shown) and title.get_text().endswith("(measured)")
    assert title.get_window_extent().x1 < figure.bbox.x1
