"""Labels for neighbouring spans of a plot's x axis, which never collide."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, Locator
from numpy.typing import NDArray

from leaklab import canvas

_POINTS = 7
# From one label to the next, in heights of the font.
_SPACING = 1.25
# The width of a letter of a monospace font, in heights.
_LETTER = 0.6


class _WhereThereIsRoom(Locator):
    """Chooses at each drawing, so that it holds after a zoom and at any size."""

    def __init__(self, axes: Axes, edges: NDArray[np.float64]) -> None:
        self._axes, self._edges = axes, edges

    def __call__(self) -> list[float]:
        left, right = sorted(self._axes.get_xlim())
        seen = self._edges.clip(left, right)
        points = self._axes.bbox.width / self._axes.figure.dpi * 72
        gap, kept = _SPACING * _POINTS * (right - left) / points, list[float]()
        middles = (self._edges[:-1] + self._edges[1:]) / 2
        for middle in middles.clip(left, right)[seen[:-1] < seen[1:]].tolist():
            if not kept or middle - kept[-1] >= gap:
                kept.append(middle)
        return kept


def above(axes: Axes, edges: NDArray[np.float64], texts: Sequence[str], heading: str) -> None:
    """Text i is for `edges[i]` to `edges[i + 1]`. Every other span is shaded."""
    limits, spans = axes.get_xlim(), list(zip(edges[:-1], np.diff(edges), strict=True))
    for start, width in [span for span in spans if span[1]][1::2]:
        axes.axvspan(start, start + width, color=canvas.GREY, alpha=0.08, linewidth=0, zorder=0)
    axes.set_xlim(limits)

    def text_at(x: float, _: object) -> str:
        number = int(np.searchsorted(edges, x, "right")) - 1
        return texts[number].replace("$", r"\$") if 0 <= number < len(texts) else ""

    top = axes.secondary_xaxis("top")
    top.xaxis.set_major_locator(_WhereThereIsRoom(axes, edges))
    top.xaxis.set_major_formatter(FuncFormatter(text_at))
    top.tick_params(labelsize=_POINTS, labelrotation=90, labelfontfamily="monospace", length=2)
    top.spines["top"].set_visible(False)
    top.set_xlabel(heading, fontsize=9, loc="left", color=canvas.GREY, parse_math=False)
    if isinstance(figure := canvas.figure_of(axes), canvas.Canvas):
        inches = max(map(len, texts), default=0) * _LETTER * _POINTS / 72
        figure.set_figheight(figure.get_figheight() + inches)
