"""The look that every plot shares. Nothing here touches pyplot's global state."""

import io
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import font_manager, rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from leaklab.wording import printable, source

# Okabe and Ito's palette, which people with any common colour blindness can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
)
COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY)
GREY = "#555555"
MAX_NUMBERED = 64
_MAX_POINTS = 20_000
_MAX_BARS = 60
_PANEL_INCHES = 3
_TITLE_LETTERS_AN_INCH, _LEGEND_LETTERS_AN_INCH = 10, 13
# An entry's sample line and its gaps are as wide as this many letters.
_LEGEND_HANDLE = 7
_SAMPLES = "samples"


class Canvas(Figure):
    """A figure that Jupyter shows without pyplot having been imported."""

    def __init__(self, width: float = 11, height: float = 4) -> None:
        super().__init__(
            figsize=(width, height), dpi=130, layout=ConstrainedLayoutEngine(h_pad=0.12, w_pad=0.1)
        )

    def savefig(self, fname: Any, *args: Any, **kwargs: Any) -> None:
        """Embeds TrueType fonts, since publishers refuse Matplotlib's usual Type 3.

        `PdfPages` writes its fonts when it closes, so its pages must keep the user's setting.
        """
        is_page = isinstance(fname, PdfPages)
        with rc_context({} if is_page else {"pdf.fonttype": 42, "ps.fonttype": 42}):
            super().savefig(fname, *args, **kwargs)

    def png(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", metadata={"Software": None})
        return buffer.getvalue()

    def _repr_png_(self) -> bytes:
        return self.png()


class _PeakNumber(Text):
    """Is left out where it would cover an earlier one, whatever the figure's size and zoom."""

    earlier: Sequence["_PeakNumber"] = ()

    def draw(self, renderer: RendererBase) -> None:
        box = self.get_window_extent(renderer).padded(1)
        shown = (other for other in self.earlier if other.get_alpha())
        self.set_alpha(int(not any(box.overlaps(one.get_window_extent(renderer)) for one in shown)))
        super().draw(renderer)


def axes_or_new(axes: Axes | None) -> Axes:
    return Canvas().add_subplot() if axes is None else axes


def panels(count: int) -> list[Axes]:
    """Returns those of a new figure, one above another."""
    figure = Canvas(height=1 + _PANEL_INCHES * count)
    return [figure.add_subplot(count, 1, number + 1) for number in range(count)]


def inches_across(axes: Axes) -> float:
    """About how wide the axes will be, once they are laid out."""
    place = axes.get_subplotspec()
    share = len(place.colspan) / place.get_gridspec().ncols if place else 1
    return float(share * axes.figure.bbox.width / axes.figure.dpi - 0.9)


def label(axes: Axes, title: str, simulated: bool, x: str, y: str) -> Figure:
    """Titles a plot, saying where its data came from."""
    letters = max(20, int(_TITLE_LETTERS_AN_INCH * inches_across(axes)))
    lines = [textwrap.fill(line, letters, max_lines=3) for line in printable(title).split("\n")]
    *lines, last = "\n".join(lines).split("\n")
    lines.append(textwrap.fill(f"{last} ({source(simulated)})", letters))
    _as_typed(axes.set_title("\n".join(lines), loc="left", fontsize=13))
    _as_typed(axes.set_xlabel(x, fontsize=11))
    _as_typed(axes.set_ylabel(y, fontsize=11))
    axes.spines[["top", "right"]].set_visible(False)
    return figure_of(axes)


def figure_of(axes: Axes) -> Figure:
    figure = axes.figure
    return figure if isinstance(figure, Figure) else figure.figure


def _as_typed(text: Text) -> None:
    """Users' text is never read as a formula. A letter that the font lacks is shown by its code,
    so that two names never look alike."""
    font = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
    letters = (
        c if c == "\n" or font.get_char_index(ord(c)) else ascii(c)[1:-1]
        for c in printable(text.get_text())
    )
    text.set(text="".join(letters), parse_math=False, usetex=False)


def legend(axes: Axes) -> None:
    """In a strip kept free at the top, so that it hides no data."""
    widths = [len(name) + _LEGEND_HANDLE for name in axes.get_legend_handles_labels()[1]]
    rows = 1 + int(sum(widths) / (_LEGEND_LETTERS_AN_INCH * max(1, inches_across(axes))))
    scale = axes.yaxis.get_transform()
    bottom, top = scale.transform(axes.get_ylim())
    axes.set_ylim(*scale.inverted().transform([bottom, top + 0.16 * rows * (top - bottom)]))
    columns = max(1, -(-len(widths) // rows))
    box = axes.legend(
        loc="upper right", ncols=columns, frameon=False, borderaxespad=0, columnspacing=1.2
    )
    for text in box.get_texts():
        _as_typed(text)


def limit(axes: Axes, height: float, name: str | None, style: str = "--") -> None:
    axes.axhline(height, linestyle=style, label=name, color="black", linewidth=1)


def whole_numbers(*each: Axis) -> None:
    """For samples and counts: no halves, and no offset or power of ten at the axis's end."""
    for axis in each:
        axis.set_major_locator(_WholeNumbers())
        axis.set_major_formatter("{x:,.0f}")


class _WholeNumbers(MaxNLocator):
    """Has as many ticks as fit, however long the numbers are."""

    def __init__(self) -> None:
        super().__init__(steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        assert isinstance(self.axis, Axis)
        room = self.axis.get_tick_space()
        if self.axis is self.axis.axes.xaxis:  # that allows for about four letters
            room = 4 * room // max(4, len(f"{vmax:,.0f}"))
        self.set_params(nbins=min(10, max(1, room)))
        return [tick for tick in super().tick_values(vmin, vmax) if tick == round(tick)]


def mark_as_samples(axes: Axes) -> None:
    """Says that x counts samples, so that instructions can be named above it."""
    axes.xaxis.set_gid(_SAMPLES)


def of_samples(plot: Figure | Axes) -> Axes | None:
    """Returns a figure's first panel that is marked so. Axes are taken as they are."""
    if isinstance(plot, Axes):
        return plot
    return next((axes for axes in plot.axes if axes.xaxis.get_gid() == _SAMPLES), None)


def line(
    axes: Axes, samples: range, values: NDArray[Any], colour: str, name: str, alpha: float
) -> None:
    """A long line is drawn as its envelope, which looks the same and loses no peak."""
    x = np.asarray(samples)
    if len(x) > _MAX_POINTS:
        starts = np.arange(0, len(x), -(-2 * len(x) // _MAX_POINTS))
        extremes = [np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)]
        x, values = x[starts].repeat(2), np.stack(extremes, axis=1).reshape(-1)
    width, marker = 1.3 if len(samples) < 600 else 0.6, "o" if len(samples) == 1 else ""
    axes.plot(x, values, color=colour, linewidth=width, marker=marker, alpha=alpha, label=name)
    axes.margins(x=0)
    whole_numbers(axes.xaxis)
    mark_as_samples(axes)


def numbered_lines(
    axes: Axes, samples: range, rows: NDArray[Any], numbers: Sequence[int], floor: float = 0
) -> None:
    """Draws each row, with its number at its peak if that is over `floor`."""
    texts: list[_PeakNumber] = []
    for number, values in zip(numbers, rows, strict=True):
        colour = COLOURS[number % len(COLOURS)]
        line(axes, samples, values, colour, "_unlisted", 0.8)
        if values.max() > floor:
            peak = samples[values.argmax()], values.max()
            text = _PeakNumber(*peak, str(number), ha="center", va="bottom", size=9, color=colour)
            text.earlier = tuple(texts)
            texts.append(text)
            axes.add_artist(text)


def bars_for_counts(axes: Axes, seen: NDArray[np.int64]) -> NDArray[np.float64]:
    """Sets the x axis for these sorted whole numbers, and returns the edges of their histogram."""
    whole_numbers(axes.xaxis)
    # Whole multiples of the step between counts, or some bars would hold more counts than others.
    step = max(1, int(np.gcd.reduce(seen - seen[0])))
    width = step * max(1, -(-int(seen[-1] - seen[0]) // (step * _MAX_BARS)))
    return np.arange(seen[0] - step / 2, seen[-1] + width, width, dtype=np.float64)
