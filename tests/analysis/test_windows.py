"""A window's ends may be any kind of number."""

import numpy as np
import pytest

from leaklab import LeaklabError, analysis, capture
from leaklab.analysis import plots
from leaklab.analysis.inputs import choose_samples


@pytest.mark.parametrize(
    ("window", "samples"),
    [
        ((0, 100 / 4), range(25)),
        ((10.5, 20.25), range(10, 21)),
        ((0.29 * 100, 0.1 * 3 * 100), range(29, 30)),
        ((None, np.float32(7.5)), range(8)),
        (np.array([2.0, 99.5]), range(2, 100)),
        ([np.uint8(3), None], range(3, 100)),
    ],
)
def test_its_ends_move_outwards(window, samples):
    assert choose_samples(window, 100) == samples


@pytest.mark.parametrize(
    ("window", "message"),
    [
        ((0, 1e-4), "not seconds"),
        ((0.25, 0.5), "not seconds"),
        ((20.5, 10.5), "is empty"),
        ((0, 100.5), "not inside"),
        ((0, np.nan), "pair of sample numbers"),
        ((0, np.inf), "pair of sample numbers"),
        (("0", "10"), "pair of sample numbers"),
        ((0, 10, 20), "pair of sample numbers"),
        (50, "pair of sample numbers"),
    ],
)
def test_a_bad_one_is_explained(window, message):
    with pytest.raises(LeaklabError, match=message):
        choose_samples(window, 100)


def test_analyses_and_plots_take_floats(tmp_path):
    experiment = capture.Experiment("aes-sbox", inputs="fixed-vs-random-key", seed=1)
    traces = capture.record(experiment, tmp_path / "set", 40, samples=100)
    floats, whole = (analysis.tvla(traces, window=w) for w in (np.array([9.5, 50.0]), (9, 50)))
    assert floats.to_json() == whole.to_json()
    drawn = [plots.waveforms(traces, window=w).axes[0].get_xlim() for w in ((9.5, 50.0), (9, 50))]
    assert drawn[0] == drawn[1]
