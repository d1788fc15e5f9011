"""Names the instructions above a plot of a few cycles."""

import math
import tempfile
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from leaklab import capture
from leaklab.capture.scopes.simulator import Simulator
from leaklab.capture.streaming import CaptureStream
from leaklab.errors import LeaklabError, check_range
from leaklab.evaluate.viewer import band
from leaklab.option_names import option
from leaklab.store import TraceSet
from leaklab.store.stream import Stream
from leaklab.wording import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Up to half as many cycles, a figure of the usual width has room for every label.
MAX_CYCLES = 160
_MAX_LETTERS = 28
# Of a stream, to see whether all run the same instructions.
_COMPARED_TRACES = 20


def label_instructions(
    plot: "Figure | Axes",
    traces: TraceSet | Stream,
    index: int = 0,
    *,
    firmware: str | PathLike[str] | None = None,
) -> "Figure":
    """Writes the instructions of trace `index` above a plot of up to 160 cycles of `traces`.

    `plot` is axes whose x counts the set's samples, or a figure from the kit, whose first such
    panel is taken. A label that would touch another is left out. `firmware` is as for `view`.
    """
    from leaklab import canvas, span_labels

    axes = canvas.of_samples(plot)
    if axes is None:
        raise LeaklabError("No panel of that figure is drawn against samples.")
    if isinstance(traces, CaptureStream) and isinstance(traces.scope, Simulator):
        with tempfile.TemporaryDirectory() as folder:
            path, count = Path(folder, "set"), min(len(traces), max(_COMPARED_TRACES, index + 1))
            first = capture.record(traces.experiment, path, count, scope=traces.scope)
            return label_instructions(axes, first, index, firmware=firmware)
    if not isinstance(traces, TraceSet):
        raise LeaklabError("Instructions are found for a stored set, or a simulated stream.")
    check_range("A trace's index", index, 0, len(traces) - 1)
    left, right = sorted(axes.get_xlim())
    samples = range(max(0, math.ceil(left)), math.floor(right) + 1)
    if len(samples) > MAX_CYCLES * (traces.samples_per_cycle or math.inf):
        raise LeaklabError(
            f"Labels fit up to {MAX_CYCLES} cycles. Draw a narrower {option('window')}."
        )
    found = band.find(traces, [index], samples, None if firmware is None else Path(firmware))
    run, clock = found.runs[0], found.clock
    # A sample is drawn at its number, and covers half a step on each side.
    edges = (run.starts - clock.first) * clock.per_cycle - 0.5
    texts = [_short(found.places[address]["text"].split()) for address in run.addresses.tolist()]
    heading = f"Instructions of trace {index}" + "; other traces differ" * found.varies
    if doubt := max(clock.early, clock.late):
        heading += f"; each may be {counted(doubt, 'cycle')} off"
    span_labels.above(axes, edges, texts, heading)
    return canvas.figure_of(axes)


def _short(words: Sequence[str]) -> str:
    text = " ".join(words)
    return text if len(text) <= _MAX_LETTERS else f"{text[: _MAX_LETTERS - 3]}..."
