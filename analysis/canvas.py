"""The look that every plot shares. Nothing here touches pyplot's global state."""

import io

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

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


class Canvas(Figure):
    """A figure that Jupyter shows without pyplot having been imported."""

    def __init__(self, width: float = 11, height: float = 4) -> None:
        super().__init__(
            figsize=(width, height), dpi=130, layout=ConstrainedLayoutEngine(h_pad=0.12, w_pad=0.1)
        )

    def png(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", metadata={"Software": None})
        return buffer.getvalue()

    def _repr_png_(self) -> bytes:
        return self.png()


def axes_or_new(axes: Axes | None) -> Axes:
    return Canvas().add_subplot() if axes is None else axes


def label(axes: Axes, title: str, simulated: bool, x: str, y: str) -> Figure:
    """Titles a plot, saying where its data came from. Users' text is never read as a formula."""
    source = "simulated" if simulated else "measured"
    axes.set_title(f"{title} ({source})", loc="left", fontsize=13, parse_math=False)
    axes.set_xlabel(x, fontsize=11, parse_math=False)
    axes.set_ylabel(y, fontsize=11, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    figure = axes.figure
    return figure if isinstance(figure, Figure) else figure.figure


def legend(axes: Axes) -> None:
    """In a strip kept free at the top, so that it hides no data."""
    bottom, top = axes.get_ylim()
    axes.set_ylim(bottom, top + 0.16 * (top - bottom))
    axes.legend(loc="upper right", ncols=6, frameon=False, borderaxespad=0, columnspacing=1.2)
