"""What a set holds: its traces and its cycle counts."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from leaklab import canvas
from leaklab.analysis.inputs import Window, choose_samples, describe, require_column, require_traces
from leaklab.errors import check_range
from leaklab.store import TraceSet, drawing
from leaklab.store.origin import origin_of

_MAX_WAVEFORMS = 100


def waveforms(
    traces: TraceSet,
    indices: Sequence[int] = (0,),
    *,
    window: Window | None = None,
    title: str | None = None,
    axes: Axes | None = None,
) -> Figure:
    """Draws some traces on top of each other."""
    require_traces(traces)
    check_range("The number of traces in one plot", len(indices), 1, _MAX_WAVEFORMS)
    samples = choose_samples(window, traces.width)
    for index in indices:
        check_range("A trace's index", index, 0, len(traces) - 1)
    return drawing.draw(traces, indices, samples, title or describe(traces), axes)


def timing_histogram(
    traces: TraceSet, *, title: str | None = None, axes: Axes | None = None
) -> Figure:
    """How often each cycle count occurs, in each group if the set has groups."""
    cycles = require_column(traces, "cycles", "A timing plot", "Capture records one.")
    require_traces(traces)
    groups = traces.columns.get("group")
    tallies: list[Counter[int]] = [Counter(), Counter()]
    for rows in traces.batches():
        counts = cycles[rows].reshape(-1).astype(np.int64)
        labels = np.zeros(len(counts)) if groups is None else groups[rows].reshape(-1)
        for group, tally in enumerate(tallies):
            tally.update(counts[labels == group].tolist())

    axes, seen = canvas.axes_or_new(axes), np.array(sorted(tallies[0] | tallies[1]))
    edges = canvas.bars_for_counts(axes, seen)
    width = edges[1] - edges[0]
    compared = str(origin_of(traces).inputs).partition("fixed-vs-random-")[2]
    names = [f"fixed {compared}", f"random {compared}"] if compared else ["group 0", "group 1"]
    for tally, name, colour, shift in zip(tallies, names, canvas.COLOURS, (-1, 1), strict=False):
        if tally:
            heights = np.histogram(list(tally), edges, weights=list(tally.values()))[0]
            centres = (edges[:-1] + edges[1:]) / 2 + (0 if groups is None else shift * width / 4)
            axes.bar(
                centres, heights, width * (0.9 if groups is None else 0.5), color=colour, label=name
            )
    if len(seen) == 1:
        axes.set_xlim(seen[0] - 6, seen[0] + 6)
    axes.set_yscale("log")
    axes.set_ylim(0.7, 2 * max(sum(tally.values()) for tally in tallies))
    axes.yaxis.set_major_formatter("{x:,.0f}")
    if groups is not None:
        canvas.legend(axes)
    title = title or f"{describe(traces)}: timing"
    return canvas.label(axes, title, traces.simulated, "Cycles inside the trigger", "Traces")
