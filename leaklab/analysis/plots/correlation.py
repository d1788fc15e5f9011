"""How a correlation attack's guesses scored: by byte, by sample and by trace count."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from leaklab import canvas
from leaklab.analysis.correlation.curves import Curves
from leaklab.analysis.correlation.result import CpaResult
from leaklab.analysis.correlation.success_rate import SuccessResult
from leaklab.errors import LeaklabError, check_range

_OTHERS = "#c4c4c4"
# Correlations under this are drawn on a log scale.
_FAINT = 0.25


def cpa_scores(result: CpaResult, *, title: str = "CPA", axes: Axes | None = None) -> Figure:
    """For each guessed byte, the best guess's peak correlation above those of the others."""
    axes = canvas.axes_or_new(axes)
    ordered, positions = np.sort(result.scores, axis=1), np.arange(len(result.scores))
    others = np.repeat(positions, ordered.shape[1] - 1), ordered[:, :-1].reshape(-1)
    top, inches = min(1, 1.25 * ordered.max()) or 1, canvas.inches_across(axes)
    size = min(11, 38 * inches / len(positions))
    axes.plot(*others, "_", color=canvas.GREY, alpha=0.3, markersize=size, label="other guesses")
    if result.secret is not None:
        axes.plot(positions, ordered[:, -1], "o", color=canvas.RED, label="best guess (hex)")
        for position, byte in enumerate(result.scores.argmax(axis=1)):
            height = ordered[position, -1] + 0.035 * top
            axes.text(position, height, f"{byte:02x}", ha="center", size=size)
    else:
        why = textwrap.fill(f"No guess to score. {result.reason}", 40)
        axes.text(positions.mean(), top / 2, why, ha="center", va="center", parse_math=False)
    axes.set_xticks(positions[:: 1 + int(len(positions) / (4 * inches))])
    axes.set_ylim(0, 1.02 * top)
    canvas.legend(axes)
    axes.set_yticks([tick for tick in axes.get_yticks() if tick <= 1.001 * top])
    title = f"{title}: {'confident' if result.confident else 'not confident'}"
    x = f"Byte of the {result.method.guessed_name}"
    return canvas.label(axes, title, result.simulated, x, "Peak correlation")


def cpa_curve(
    result: CpaResult,
    *,
    byte: int | None = None,
    title: str = "Correlation against time",
    axes: Axes | None = None,
) -> Figure:
    """At each sample, the correlation of each byte's best guess, over the highest of the others.

    It needs a result of `cpa(..., curves=True)`. With `byte`, it shows only that one.
    """
    (curves, rows), axes = _chosen(result, byte), canvas.axes_or_new(axes)
    best, others = curves.best[rows], curves.others[rows].max(axis=0)
    # Over many lines, it veils their noise.
    layer = {"zorder": 2.5, "alpha": 0.85} if len(rows) > 1 else {}
    axes.fill_between(curves.samples, others, color=_OTHERS, lw=0.5, label="other guesses").set(
        **layer
    )
    if len(rows) <= canvas.MAX_NUMBERED and not np.allclose(best, best[0], atol=1e-4):
        canvas.numbered_lines(axes, curves.samples, best, rows)
        axes.plot([], [], color=canvas.BLUE, linewidth=1, label=f"best guess, by {curves.noun}")
    else:
        canvas.line(axes, curves.samples, best.max(axis=0), canvas.RED, _best_name(curves, rows), 1)
        axes.lines[-1].set_zorder(3)
    axes.set_ylim(0, 1.08 * axes.get_ylim()[1])
    canvas.legend(axes)
    _no_ticks_over_one(axes)
    x = "First sample of the pair" if result.peak_pairs else "Sample"
    return canvas.label(axes, title, result.simulated, x, "|Correlation|")


def cpa_growth(
    result: CpaResult,
    *,
    byte: int | None = None,
    title: str = "Correlation against the trace count",
    axes: Axes | None = None,
) -> Figure:
    """Each guess's peak correlation on the first so many traces. A correct guess's stays level,
    while the others fall as the count's square root.

    It needs a result of `cpa(..., curves=True)`. With `byte`, it shows only that one.
    """
    (curves, rows), axes = _chosen(result, byte), canvas.axes_or_new(axes)
    best, (least, most) = curves.best_growth[rows], curves.others_growth[:, rows]
    band = least.min(axis=0), most.max(axis=0)
    axes.fill_between(curves.counts, *band, color=_OTHERS, linewidth=1, label="other guesses")
    lines = axes.plot(curves.counts, best.T, color=canvas.RED, linewidth=1.5 / len(rows) ** 0.3)
    lines[0].set_label(_best_name(curves, rows))
    if (count := curves.leading_from(rows)) is not None:
        name = f"{'all lead' if len(rows) > 1 else 'leads'} from {count:,}"
        axes.axvline(count, ymax=0.86, color="black", linestyle=":", linewidth=1, label=name)
    axes.set_xscale("log")
    steps = (1,) if curves.counts[-1] > 1000 * curves.counts[0] else (1, 2, 5)
    axes.xaxis.set(major_locator=LogLocator(subs=steps), minor_formatter=NullFormatter())
    axes.xaxis.set_major_formatter("{x:,.0f}")
    if curves.counts[-1] < 3 * curves.counts[0]:
        axes.set_xscale("linear")
        canvas.whole_numbers(axes.xaxis)
    axes.margins(x=0.005)
    if best[:, -1].max() > _FAINT:
        axes.set_ylim(0, 1.03)
        canvas.legend(axes)
        _no_ticks_over_one(axes)
    else:
        ticks = [step / 10**power for power in range(4) for step in (1, 0.5, 0.2)]
        axes.set_yscale("log")
        axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.yaxis.set_minor_formatter(NullFormatter())
        axes.set_ylim(max(ticks[-1], band[1][-1] / 3), 1)
        canvas.legend(axes)
    title += ", at the samples that the attack chose" * curves.has_hindsight
    return canvas.label(axes, title, result.simulated, "Traces", "Peak correlation")


def _chosen(result: CpaResult, byte: int | None) -> tuple[Curves, list[int]]:
    if not (curves := result._curves):
        if result.secret is None:
            raise LeaklabError(f"There is no guess to draw. {result.reason}")
        raise LeaklabError(
            "This result has no curves. Run `cpa` with curves=True, and without a profile: "
            "templates correlate nothing."
        )
    if byte is None:
        return curves, list(range(len(curves.best)))
    check_range(f"The number of the {curves.noun}", byte, 0, len(curves.best) - 1)
    return curves, [byte]


def _best_name(curves: Curves, rows: list[int]) -> str:
    if len(rows) > 1:
        return f"best guess at each {curves.noun}"
    return f"guess {curves.guesses[rows[0]]:02x} at {curves.noun} {rows[0]}"


def _no_ticks_over_one(axes: Axes) -> None:
    top = min(1.001, axes.get_ylim()[1])
    axes.set_yticks([tick for tick in axes.get_yticks() if tick <= top])


def success_curve(result: SuccessResult, *, title: str = "CPA", axes: Axes | None = None) -> Figure:
    """The success rate and, on the right-hand scale, the guessing entropy, by trace count."""
    axes = canvas.axes_or_new(axes)
    axes.plot(result.traces, result.success_rate, "o-", color=canvas.BLUE, label="success rate")
    axes.plot([], [], "s--", color=canvas.RED, label="guessing entropy")
    axes.set_xscale("log")
    axes.set_xticks(result.traces, [f"{count:,}" for count in result.traces])
    axes.minorticks_off()
    axes.set_ylim(-0.03, 1.03)
    canvas.legend(axes)
    axes.set_yticks(np.linspace(0, 1, 5), ["0%", "25%", "50%", "75%", "100%"])
    # 1 to 256 guesses, on a log scale that is level with 0 to 100%.
    height = np.log2(result.guessing_entropy) / 8
    axes.plot(result.traces, height, "s--", color=canvas.RED)
    right = axes.secondary_yaxis("right")
    right.set_ticks(np.linspace(0, 1, 5), ["1", "4", "16", "64", "256"])
    right.set_ylabel("Guesses for a byte", fontsize=11)
    return canvas.label(axes, title, result.simulated, "Traces", "Runs that give the whole secret")
