"""The pictures of the demo's report. None needs a screen wider than a phone's.

A panel is half of a wide page, and comes with a description. The others are drawn at two widths.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from leaklab import canvas
from leaklab.analysis import plots
from leaklab.canvas import Canvas
from leaklab.ciphers import hash_key
from leaklab.evaluate.demo import single_trace
from leaklab.evaluate.demo.results import DemoResult, Findings

WIDE, NARROW = 10.4, 5.2
_WINDOW_WITHOUT_BITS = 300
_KEYS_DRAWN = 400

Panels = Iterator[tuple[Figure, str]]


def _panel() -> Axes:
    return Canvas(NARROW, 3.3).add_subplot()


def spa(demo: DemoResult, width: float) -> Canvas:
    nct, ctp = demo.findings["gcm-nct"], demo.findings["gcm-ctp"]
    figure, bits = Canvas(width, 6.2), 16 if width == WIDE else 8
    upper, lower = figure.subplots(2, 1)
    title = f"gcm-nct: the first {bits} bits of H, read from one trace" if nct.spa.secret else None
    plots.spa_bits(nct.spa_trace, nct.spa, bits=bits, title=title, axes=upper)
    edges = nct.spa.edges
    start, stop = (edges[0], edges[bits] + 1) if edges else (0, _WINDOW_WITHOUT_BITS)
    # A scope samples each region at the highest rate that fits its buffer.
    stretch = (ctp.spa_trace.samples_per_cycle or 1) / (nct.spa_trace.samples_per_cycle or 1)
    window = (max(0, int(start * stretch)), min(int(stop * stretch), ctp.spa_trace.width))
    title = "gcm-ctp: the same key, the same cycles"
    plots.waveforms(ctp.spa_trace, window=window, title=title, axes=lower)
    return figure


def timing(demo: DemoResult) -> Panels:
    """A count that never varies has no histogram, and is a level line beside those that do."""
    timed = {n: one for n, one in demo.findings.items() if "cycles" in one.tvla_traces.columns}
    if hashes := {name: found for name, found in timed.items() if found.secret_name == "H"}:
        yield _cycles_by_weight(hashes), "Each GHASH's cycles against the number of 1 bits in H"
    for name, found in timed.items():
        if np.ptp(found.tvla_traces.columns["cycles"][:]):
            title = f"{name}: {found.tvla.timing.verdict}"
            figure = plots.timing_histogram(found.tvla_traces, title=title, axes=_panel())
            yield figure, f"The cycle counts of {name}, for a fixed key and for random keys"


def _cycles_by_weight(hashes: dict[str, Findings]) -> Figure:
    axes, level = _panel(), []
    colours = iter(canvas.COLOURS)
    for name, found in hashes.items():
        keys, cycles = (found.tvla_traces.columns[c][:_KEYS_DRAWN] for c in ("key", "cycles"))
        ones = [int.from_bytes(hash_key(key.tobytes())).bit_count() for key in keys]
        if found.tvla.timing.max_t or np.ptp(cycles):
            axes.plot(ones, cycles - np.median(cycles), ".", color=next(colours), label=name)
        else:
            level.append(f"{name}: always {int(cycles[0]):,}")
    if level:
        axes.axhline(0, color=canvas.GREEN, linewidth=2)
        words = "\n".join(level)
        axes.text(0.99, 0.03, words, color=canvas.GREEN, ha="right", transform=axes.transAxes)
    canvas.whole_numbers(axes.xaxis, axes.yaxis)
    if len(level) < len(hashes):
        axes.legend(loc="upper left")
    simulated = all(found.tvla.simulated for found in hashes.values())
    x, y = "1 bits in H", "Cycles over the median"
    return canvas.label(axes, "One block, by key", simulated, x, y)


def power(demo: DemoResult) -> Panels:
    for name, found in demo.findings.items():
        yield plots.t_curve(found.tvla, title=name, axes=_panel()), f"Welch's t for {name}"
    for name, found in demo.findings.items():
        if found.second_order:
            test = replace(found.tvla, power=found.second_order)
            figure = plots.pair_map(test, title=f"{name} in pairs", axes=_panel())
            yield figure, f"Welch's t for each pair of samples of {name}"


def cpa(demo: DemoResult) -> Panels:
    for name in ("gcm-ct", "gcm-ctp", "gcm-masked"):
        if (result := demo.findings[name].cpa) and result.secret:
            figure = plots.cpa_scores(result, title=name, axes=_panel())
            yield figure, f"The correlation of every guess at each byte of H, on {name}"


def amplitudes(demo: DemoResult, width: float) -> Canvas:
    return single_trace.plot(demo.amplitudes, width)


def cost(demo: DemoResult, width: float) -> Canvas:
    figure, findings = Canvas(width, 3.6), list(demo.findings.values())
    axes, is_wide = figure.add_subplot(), width == WIDE
    names = [name if is_wide else name.replace("-poly", "-\npoly") for name in demo.findings]
    bars = axes.barh(names, [f.cycles_per_byte for f in findings], color=canvas.BLUE)
    gap = "  " if is_wide else "\n"
    labels = [
        f"{f.cycles_per_byte:,.1f}{gap}({f.bytes_per_second / 1000:,.1f} kB/s)" for f in findings
    ]
    axes.bar_label(bars, labels, padding=6, fontsize=11 if is_wide else 10)
    axes.invert_yaxis()
    axes.margins(x=0.25 if is_wide else 0.4)
    axes.tick_params(axis="y", labelsize=11)
    title = f"Sealing {demo.board.max_message_bytes:,} bytes" + is_wide * f" on {demo.board.name}"
    simulated = all(found.flow.simulated for found in findings)
    canvas.label(axes, title, simulated, "Cycles per byte (fewer is faster)", "")
    return figure
