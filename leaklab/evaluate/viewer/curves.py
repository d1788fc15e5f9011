"""The panels of one set: its traces and group means, t, the SNR, correlations and users' curves."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from leaklab import analysis
from leaklab.analysis.arrays import Array
from leaklab.analysis.correlation.cpa import Attack
from leaklab.analysis.leakage.snr import byte_labels
from leaklab.analysis.preprocessing.leakage import Leakage
from leaklab.analysis.statistics.pearson import correlate, spans, weight
from leaklab.errors import LeaklabError
from leaklab.evaluate.viewer.packing import pack_values
from leaklab.store import TraceSet
from leaklab.store.reader import header_of
from leaklab.wording import counted

By = str | Callable[..., Any]

# A panel with more values than this keeps only the largest at each sample.
MAX_PANEL_VALUES = 2**21
MAX_PANEL_CURVES = 64
# The group means read up to this many samples.
_MEAN_VALUES = 2**28
_T_STEP = 1 / 32
# A computed curve is rounded to this share of its range, which is finer than a screen.
_RESOLUTION = 2**-12


@dataclass
class Curve:
    name: str
    values: Array
    # The sample of its first value.
    start: int
    shown: bool = True
    # What it is rounded to; 0 keeps it as it is.
    step: float = 0.0
    # The number of the trace, if it is one.
    row: int | None = None
    is_faint: bool = False

    def to_json(self) -> dict[str, Any]:
        about = {"name": self.name, "start": self.start, "shown": self.shown, "row": self.row}
        return about | {"isFaint": self.is_faint} | pack_values(self.values, self.step)


@dataclass
class Panel:
    title: str
    curves: list[Curve]
    # Dashed lines across it.
    thresholds: list[float] = field(default_factory=list)
    # A value v is shown as v * scale + offset.
    scale: float = 1.0
    offset: float = 0.0

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"curves": [curve.to_json() for curve in self.curves]}


def groups_of(traces: TraceSet, rows: slice) -> Array | None:
    """Returns the rows' groups, if the set has a number for each."""
    if (column := traces.columns.get("group")) is None or column.dtype.kind not in "buif":
        return None
    return np.ravel(column[rows]) if np.prod(column.shape[1:]) == 1 else None


def power(traces: TraceSet, rows: Sequence[int], samples: range, shown: int) -> Panel:
    """The first `shown` traces are on when the page opens."""
    header, curves = header_of(traces), []
    for index, row in enumerate(rows):
        group = groups_of(traces, slice(row, row + 1))
        name = f"trace {row}" + ("" if group is None else f" (group {float(group[0]):g})")
        values = traces.samples[row, samples.start : samples.stop]
        curves.append(Curve(name, values, samples.start, index < shown, row=row))
    title = f"Power ({traces.unit})" if traces.unit else "Power"
    return Panel(title, curves + _means(traces, samples), [], header.scale, header.offset)


def _means(traces: TraceSet, samples: range) -> list[Curve]:
    if len(traces) < 2:
        return []
    is_grouped = groups_of(traces, slice(0, 1)) is not None
    sums, counts = np.zeros((2, 1 + is_grouped, len(samples)))
    sizes = [0] * len(sums)
    for rows in traces.batches():
        if rows.start > 1 and rows.start * traces.width >= _MEAN_VALUES:
            break
        values, groups = (
            traces.samples[rows][:, samples.start : samples.stop],
            groups_of(traces, rows),
        )
        for group in range(len(sums)):
            members = values if groups is None else values[groups == group]
            finite = np.isfinite(members) if members.dtype.kind == "f" else np.True_
            sums[group] += members.sum(axis=0, dtype=np.float64, where=finite)
            counts[group] += finite.sum(axis=0) if finite.ndim else len(members)
            sizes[group] += len(members)
    with np.errstate(invalid="ignore"):
        means = sums / counts
    first = "first " if sum(sizes) < len(traces) and rows.stop < len(traces) else ""
    return [
        Curve(
            f"mean of {f'group {group}' if is_grouped else 'the set'} "
            f"({first}{counted(size, 'trace')})",
            mean,
            samples.start,
            shown=False,
            step=_step(mean),
        )
        for group, (mean, size) in enumerate(zip(means, sizes, strict=True))
        if size
    ]


def t_curves(result: analysis.TvlaResult, samples: range) -> list[Panel]:
    """One panel for each order, since each has its own threshold."""
    channel, panels = result.power, []
    start, stop = max(samples.start, channel.window.start), min(samples.stop, channel.window.stop)
    for order, t in channel.t.items() if start < stop else ():
        values = t[start - channel.window.start : stop - channel.window.start]
        limit = channel.thresholds[order]
        curve = Curve("t", values, start, step=_T_STEP)
        title = f"TVLA, order {order} (threshold {limit:.2f})"
        panels.append(Panel(title, [curve], [-limit, limit]))
    return panels


def snr(traces: TraceSet, by: By, samples: range) -> Panel:
    result = analysis.snr(traces, by, window=(samples.start, samples.stop))
    title = f"SNR of {result.by} (noise can reach {result.threshold:.2g})"
    return Panel(title, _each_row("byte", result.snr, samples.start, True), [result.threshold])


def correlation(traces: TraceSet, by: By, samples: range) -> Panel:
    name, columns, label = byte_labels(traces, by)
    leakage = Leakage(traces, range(len(traces)), samples, columns)
    parts = [
        correlate(leakage, lambda inputs: weight(label(inputs)), span)
        for span in spans(range(leakage.width), MAX_PANEL_CURVES)
    ]
    curves = _each_row("byte", np.hstack(parts), samples.start, True)
    return Panel(f"Correlation with the Hamming weight of {name}", curves)


def cpa(traces: TraceSet, attack: Attack, samples: range) -> Panel:
    """The guesses themselves stay out of the page."""
    result = analysis.cpa(traces, attack, curves=True, window=(samples.start, samples.stop))
    if not (found := result._curves):
        raise LeaklabError(f"That attack found no correlations to show. {result.reason}")
    at = found.samples
    best, others = (
        np.repeat(values, at.step, axis=1)[:, : at.stop - at.start]
        for values in (found.best, found.others.max(axis=0, keepdims=True))
    )
    title = f"CPA, {'' if result.confident else 'not '}confident: |correlation| of the best guess"
    if at.step > 1:
        title += f", as the peak of every {at.step} samples"
    curves = _each_row(found.noun, best, at.start, True)
    return Panel(
        title,
        [*curves, Curve("other guesses", others[0], at.start, step=_step(others), is_faint=True)],
    )


def own(curves: Mapping[str, Any], width: int, samples: range) -> list[Panel]:
    if not isinstance(curves, Mapping):
        raise LeaklabError("`curves` takes a dict from a name to an array, such as {'t': t}.")
    panels = []
    for name, given in curves.items():
        try:
            values = np.atleast_2d(np.asarray(given, np.float64))
        except (TypeError, ValueError):
            raise LeaklabError(f"The curve {name!r} must be an array of numbers.") from None
        if values.ndim != 2 or not values.size or values.shape[1] not in (width, len(samples)):
            raise LeaklabError(
                f"The curve {name!r} has the shape {np.shape(given)}. It needs one value for each "
                f"of the set's {width:,} samples, or rows of that length."
            )
        values = values[:, samples.start : samples.stop] if values.shape[1] == width else values
        panels.append(Panel(str(name), _each_row("row", values, samples.start, False)))
    return panels


def _each_row(noun: str, values: Array, start: int, rounded: bool) -> list[Curve]:
    step = _step(values) if rounded else 0.0
    if len(values) == 1:
        return [Curve("value", values[0], start, step=step)]
    if values.size <= MAX_PANEL_VALUES and len(values) <= MAX_PANEL_CURVES:
        return [Curve(f"{noun} {i}", row, start, step=step) for i, row in enumerate(values)]
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    name = f"largest of {counted(len(values), noun)}"
    return [Curve(name, np.where(-low > high, low, high), start, step=step)]


def _step(values: Array) -> float:
    """A few values that lie far out must not make it so large that it flattens the others."""
    if not (finite := values[np.isfinite(values)]).size:
        return 0.0
    low, lower, upper, high = np.quantile(finite, [0, 0.25, 0.75, 1])
    return float(min(high - low, 16 * (upper - lower)) * _RESOLUTION)
