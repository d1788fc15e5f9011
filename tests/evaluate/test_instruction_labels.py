"""Instruction labels above a narrow plot, judged by their texts' bounding boxes."""

import itertools

import numpy as np
import pytest
from helpers import imported

from leaklab import LeaklabError, analysis, capture, evaluate, span_labels
from leaklab.analysis import plots
from leaklab.canvas import Canvas
from leaklab.simulator import FrontEnd

EXPERIMENT = capture.Experiment("gcm-nct", region="mac", inputs="fixed-vs-random-key", seed=1)


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    path = tmp_path_factory.mktemp("labels") / "set"
    return capture.record(EXPERIMENT, path, 20, front_end=FrontEnd(samples_per_cycle=2))


def drawn_labels(figure):
    """Also checks that they, their heading and the title are apart, and inside the figure."""
    figure.draw_without_rendering()
    axes = figure.axes[0]
    (top,) = axes.child_axes
    labels = top.get_xticklabels()
    texts = [*labels, top.xaxis.label, axes._left_title]
    boxes = [text.get_window_extent() for text in texts if text.get_text()]
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
    assert all(figure.bbox.contains(*box.max) and figure.bbox.contains(*box.min) for box in boxes)
    return labels


def test_each_label_is_the_instruction_under_it_at_any_size_and_zoom(traces):
    figure = plots.waveforms(traces, [3], window=(600, 760), title="Trace 3")
    assert evaluate.label_instructions(figure, traces, 3) is figure
    ran, counts = capture.listing(EXPERIMENT, 3), []
    for width, limits in (11, (600, 759)), (4, (600, 759)), (4, (650, 669)):
        figure.set_figwidth(width)
        figure.axes[0].set_xlim(limits)
        counts.append(len(labels := drawn_labels(figure)))
        for label in labels:
            cycle = int((label.get_position()[0] + 0.5) // 2)
            assert " ".join(ran.during(cycle, cycle + 1)[-1].text.split()) == label.get_text()
    assert counts[0] == len(ran.during(300, 380)) > counts[1]
    assert counts[2] == len(ran.during(325, 335))


@pytest.mark.acceptance
def test_a_stream_and_a_figure_of_several_panels():
    stream = capture.stream(EXPERIMENT, 20)
    figure = analysis.tvla(stream, order=2, window=(100, 260)).plot()
    assert len(drawn_labels(evaluate.label_instructions(figure, stream))) > 40
    assert "other traces differ" in figure.axes[0].child_axes[0].get_xlabel()


def test_a_dollar_is_no_formula():
    span_labels.above(axes := Canvas().add_subplot(), np.array([0, 0.5, 1]), ["$x_$", "$+4"], "$_$")
    assert len(drawn_labels(axes.figure)) == 2


def test_why_there_are_none(traces, tmp_path):
    foreign = imported(tmp_path, np.ones((2, 20)))
    for figure, own, cause in [
        (plots.waveforms(traces), traces, "narrower"),
        (plots.timing_histogram(traces), traces, "against samples"),
        (plots.waveforms(foreign), foreign, "not known"),
    ]:
        with pytest.raises(LeaklabError, match=cause):
            evaluate.label_instructions(figure, own)


@pytest.mark.acceptance
def test_commands_label_only_samples_as_they_were_recorded(traces, leaklab, monkeypatch):
    figures = []
    monkeypatch.setattr(Canvas, "savefig", lambda figure, _: figures.append(figure))
    for command in (
        "plot --window 100:200",
        "tvla --window 100:200 --plot t.png",
        "plot",
        "tvla --window 100:200 --per-cycle --plot t.png",
    ):
        assert leaklab(command, traces.path).status == 0
    assert [len(figure.axes[0].child_axes) for figure in figures] == [1, 1, 0, 0]
