"""What SPA read from one trace."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from leaklab import canvas
from leaklab.analysis.arrays import Bits, Floats
from leaklab.analysis.inputs import describe
from leaklab.analysis.intermediates.ghash_steps import BITS
from leaklab.analysis.plots.sets import waveforms
from leaklab.analysis.single_trace.spa import METHODS, SpaResult
from leaklab.errors import LeaklabError, check_range
from leaklab.store import TraceSet

_COLOURS = (canvas.GREEN, canvas.RED)
_MARGIN_SAMPLES = 10


def spa_bits(
    traces: TraceSet,
    result: SpaResult,
    index: int = 0,
    *,
    bits: int = 16,
    title: str | None = None,
    axes: Axes | None = None,
) -> Figure:
    """The start of the trace that `result` was read from, with H's first bits marked on it."""
    check_range("The number of bits to mark", bits, 1, BITS)
    if result.secret is None:
        title = title or f"{describe(traces)}: no pattern to read"
        return waveforms(traces, [index], title=title, axes=axes)
    axes, edges = canvas.axes_or_new(axes), result.edges
    title = title or f"{describe(traces)}: the first {bits} bits of H, from one trace"
    if shown := result.places[:bits]:
        first, stop = min(shown) - _MARGIN_SAMPLES, max(shown) + _MARGIN_SAMPLES
    else:
        first, stop = edges[0], edges[bits] + 1
    window = max(0, first), min(stop, traces.width)
    figure = waveforms(traces, [index], window=window, title=title, axes=axes)
    if shown:
        _mark_samples(axes, traces.scaled(index), result, bits)
        return figure
    bottom, top = axes.get_ylim()
    axes.set_ylim(bottom, top + 0.14 * (top - bottom))
    for bit, value in enumerate(_bits(result)[:bits]):
        start, end = edges[bit], edges[bit + 1]
        if value:
            axes.axvspan(start, end, color=canvas.ORANGE, alpha=0.25, linewidth=0)
        axes.axvline(end, color=canvas.GREY, linewidth=0.5)
        size = min(18, 600 / bits)
        axes.text((start + end) / 2, top, str(value), ha="center", size=size, weight="bold")
    return figure


def spa_margins(result: SpaResult, *, title: str = "SPA", axes: Axes | None = None) -> Figure:
    """How sure each bit of H is: up for a 1, and down for a 0."""
    if result.secret is None:
        raise LeaklabError(f"There are no margins to draw. {result.reason}")
    axes, bits, limit = canvas.axes_or_new(axes), _bits(result), METHODS[result.method].sure_margin
    heights = np.array(result.margins) * (2.0 * bits - 1)
    for value, colour in enumerate(_COLOURS):
        chosen = np.flatnonzero(bits == value)
        axes.bar(chosen, heights[chosen], color=colour, label=f"read as {value}")
    axes.axhspan(-limit, limit, color=canvas.GREY, alpha=0.2, linewidth=0, label="in doubt")
    reach = 1.1 * max(limit, *result.margins)
    axes.set(xlim=(-1, len(bits)), ylim=(-reach, reach), xticks=range(0, len(bits), 16))
    canvas.legend(axes)
    title = f"{title}: {result.sure_bits} of {len(bits)} bits are sure"
    return canvas.label(axes, title, result.simulated, "Bit of H", "Log odds of a 1")


def _mark_samples(axes: Axes, trace: Floats, result: SpaResult, bits: int) -> None:
    """Puts a dot where each of H's first bits shows most clearly."""
    places, values = np.array(result.places[:bits]).clip(0, len(trace) - 1), _bits(result)[:bits]
    for value, (colour, marker) in enumerate(zip(_COLOURS, "v^", strict=True)):
        chosen = places[values == value]
        axes.plot(chosen, trace[chosen], marker, color=colour, markersize=8, label=f"a {value}")
    canvas.legend(axes)


def _bits(result: SpaResult) -> Bits:
    return np.unpackbits(np.frombuffer(result.secret or b"", np.uint8))
