"""What a profile learned, and the odds that templates give the guesses."""

import numpy as np
import scipy
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from leaklab import canvas
from leaklab.analysis.arrays import Floats
from leaklab.analysis.correlation.result import CpaResult
from leaklab.analysis.profiled.templates import Learned

# The powers of ten that are drawn. Less likely guesses lie on the bottom edge.
_DEPTH = 20


def points_of_interest(learned: Learned) -> Figure:
    """Each word's points. The best is coloured by how well they all show the word."""
    axes, count = canvas.axes_or_new(None), len(learned.templates)
    words = [word for word, template in enumerate(learned.templates) if template.correlation]
    shown = [learned.templates[word] for word in words]
    size = float(np.clip(200 / count, 2, 9))
    every = np.array([(s, w) for w in words for s in np.unique(learned.templates[w].points)])
    axes.plot(*every.reshape(-1, 2).T, "|", color=canvas.GREY, markersize=size, label="point")
    best = np.array([template.points[0] for template in shown])
    if learned.combine:
        axes.hlines(words, *best.T, color=canvas.SKY, linewidth=1, label="best pair")
    strengths = np.repeat([template.correlation for template in shown], best.shape[1])
    name = None if learned.combine else "best point"
    dots = axes.scatter(
        best, np.repeat(words, best.shape[1]), size**2, strengths, vmin=0, zorder=3, label=name
    )
    axes.figure.colorbar(dots, ax=axes, label="Correlation, of all its points", pad=0.01)
    axes.set_ylim(-1, count)
    canvas.whole_numbers(axes.xaxis, axes.yaxis)
    canvas.legend(axes)
    axes.set_yticks([tick for tick in axes.get_yticks() if 0 <= tick < count])
    kind = "Pairs" if learned.combine else "Points"
    title = f"{kind} of interest for {learned.attack} in {learned.set_name}"
    return canvas.label(axes, title, learned.simulated, "Sample", "Word")


def guess_odds(result: CpaResult, log_odds: Floats, title: str, axes: Axes) -> Figure:
    """For each guessed byte, each guess's probability. Correlations would hide the lead."""
    heights = (scipy.special.log_softmax(log_odds, axis=1) / np.log(10)).clip(-_DEPTH)
    ordered, positions = np.sort(heights, axis=1), np.arange(len(heights))
    size = min(11, 38 * canvas.inches_across(axes) / len(positions))
    others = np.repeat(positions, ordered.shape[1] - 1), ordered[:, :-1].reshape(-1)
    axes.plot(*others, "_", color=canvas.GREY, alpha=0.6, markersize=size, label="other guesses")
    axes.plot(positions, ordered[:, -1], "o", color=canvas.RED, label="best guess (hex)")
    for position, byte in enumerate(log_odds.argmax(axis=1)):
        axes.text(position, ordered[position, -1] + 0.7, f"{byte:02x}", ha="center", size=size)
    axes.set_ylim(-_DEPTH - 0.5, 1)
    canvas.whole_numbers(axes.xaxis)
    canvas.legend(axes)
    powers = range(0, -_DEPTH - 1, -4)
    axes.set_yticks(powers, [f"{'≤' * (p == -_DEPTH)}1e{p}" if p else "1" for p in powers])
    title = f"{title}: {'confident' if result.confident else 'not confident'}"
    x = f"Byte of the {result.method.guessed_name}"
    return canvas.label(axes, title, result.simulated, x, "Probability, by the traces alone")
