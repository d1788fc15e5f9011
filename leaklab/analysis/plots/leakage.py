"""Where and how clearly a set leaks: Welch's t, and the SNR."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, TwoSlopeNorm
from matplotlib.figure import Figure

from leaklab import canvas
from leaklab.analysis.leakage.channel import ChannelResult
from leaklab.analysis.leakage.snr import SnrResult
from leaklab.analysis.leakage.tvla_result import TvlaResult
from leaklab.errors import LeaklabError, check_range
from leaklab.option_names import option

# Pale greys up to the threshold, and then colours that darken, so that it also prints in grey.
_T_COLOURS = ListedColormap(
    np.vstack(
        [
            colormaps["Greys"](np.linspace(0.05, 0.3, 128)),
            colormaps["inferno"](np.linspace(0.68, 0.1, 128)),
        ]
    )
)


def t_curve(
    result: TvlaResult,
    *,
    order: int | None = None,
    title: str = "Power TVLA",
    axes: Axes | None = None,
) -> Figure:
    """t at each sample, between the thresholds, for one `order` or for all that were tested.

    Each order has its own panel, unless `axes` are given.
    """
    title, orders = f"{title}: {result.power.verdict}", _tested_orders(result)
    if order is not None:
        check_range("The order, of those tested,", order, 1, len(orders))
        orders = [order]
    if axes is not None:
        return _t_panel(axes, result.power, orders, title, result.simulated)
    return _t_panels(result, title, canvas.panels(len(orders)), orders)


def whole_test(result: TvlaResult, title: str, with_growth: bool) -> Figure:
    orders = _tested_orders(result)
    others = [pair_map] * bool(result.power._pair_map) + [t_growth] * with_growth
    panels = canvas.panels(len(orders) + len(others))
    for draw, axes in zip(others, panels[len(orders) :], strict=True):
        draw(result, axes=axes)
    return _t_panels(result, f"{title}: {result.power.verdict}", panels[: len(orders)], orders)


def _tested_orders(result: TvlaResult) -> list[int]:
    if result.power.threshold is None:
        raise LeaklabError(f"There is no t curve to draw. {result.power.reason}")
    return list(result.power.t)


def _t_panels(result: TvlaResult, title: str, panels: list[Axes], orders: list[int]) -> Figure:
    """The first panel has the title, and all zoom together."""
    for axes, order in zip(panels, orders, strict=True):
        figure = _t_panel(axes, result.power, [order], title, result.simulated)
        if axes is not panels[0]:
            axes.set_title("", loc="left")
            axes.sharex(panels[0])
        if axes is not panels[-1]:
            axes.set_xlabel("")
    return figure


def _t_panel(
    axes: Axes, power: ChannelResult, orders: list[int], title: str, simulated: bool
) -> Figure:
    for order in orders:
        name = f"order {order}" + ", strongest pair" * (order == 2 and bool(power._pair_map))
        alpha = 1 if len(orders) == 1 else 0.7
        canvas.line(axes, power.window, power.t[order], canvas.COLOURS[order - 1], name, alpha)
    least = min(power.thresholds[order] for order in orders)
    limits = [("threshold", least, "--")]
    if 3 in orders and power.thresholds[3] > least:
        limits.append(("for order 3", power.thresholds[3], ":"))
    for name, limit, style in limits:
        canvas.limit(axes, limit, f"{name} \N{PLUS-MINUS SIGN}{limit:.1f}", style)
        canvas.limit(axes, -limit, None, style)
    canvas.legend(axes)
    return canvas.label(axes, title, simulated, "Sample", "Welch's t")


def pair_map(
    result: TvlaResult, *, title: str = "Pairs of samples", axes: Axes | None = None
) -> Figure:
    """abs(t) of every pair that `pairs` tested, by its first sample and the distance to its second.

    Where there are more pairs than dots, a dot has the largest of its pairs.
    """
    power = result.power
    if not (found := power._pair_map):
        why = power.reason if power.threshold is None else f"Run TVLA with {option('pairs', 100)}."
        raise LeaklabError(f"There are no pairs to draw. {why}")
    axes, limit, start = canvas.axes_or_new(axes), power.thresholds[2], power.window.start
    width, height = np.multiply(found.t.shape, found.cell)
    image = axes.imshow(
        found.t.T,
        _T_COLOURS,
        TwoSlopeNorm(limit, 0, top := max(found.max_t, 1.5 * limit)),
        aspect="auto",
        interpolation="none",
        origin="lower",
        extent=(start - 0.5, start + width - 0.5, 0.5, height + 0.5),
    )
    axes.set(xlim=(start - 0.5, power.window.stop - 0.5), ylim=(0.5, found.reach + 0.5))
    index, distance = found.strongest
    first = start + index
    axes.plot(first, distance, "o", ms=14, mew=1.5, mfc="none", color=canvas.BLUE, clip_on=False)
    bar = axes.figure.colorbar(image, axes.inset_axes((1.02, 0, 0.02, 1)))
    bar.set_ticks([0, limit, top], labels=["0", f"{limit:.1f}\nthreshold", f"{top:,.1f}"])
    canvas.whole_numbers(axes.xaxis, axes.yaxis)
    canvas.mark_as_samples(axes)
    title += f": max |t| {found.max_t:,.1f}, of {first:,} with {first + distance:,}"
    return canvas.label(axes, title, result.simulated, "First sample", "Distance to the second")


def t_growth(
    result: TvlaResult, *, title: str = "The largest t so far", axes: Axes | None = None
) -> Figure:
    """The largest abs(t) against the trace count. A leak's grows as the count's square root."""
    if not result.growth:
        raise LeaklabError(f"There is no t to draw. {result.power.reason}")
    axes, limit = canvas.axes_or_new(axes), result.power.thresholds[1]
    axes.plot(*zip(*result.growth, strict=True), "o-", color=canvas.COLOURS[0], label="max |t|")
    canvas.limit(axes, limit, f"threshold {limit:.1f}")
    canvas.whole_numbers(axes.xaxis)
    axes.update_datalim([(0, 0)])
    axes.autoscale_view()
    canvas.legend(axes)
    title += ", without the pairs" * bool(result.power._pair_map)
    return canvas.label(axes, title, result.simulated, "Traces", "max |t|")


def snr_curve(result: SnrResult, *, title: str = "SNR", axes: Axes | None = None) -> Figure:
    """Each byte's SNR at each sample, with its number at its peak."""
    axes = canvas.axes_or_new(axes)
    canvas.numbered_lines(axes, result.window, result.snr, range(len(result.snr)), result.threshold)
    canvas.limit(axes, result.threshold, "noise threshold")
    canvas.legend(axes)
    return canvas.label(axes, title, result.simulated, "Sample", "NICV" if result.nicv else "SNR")
