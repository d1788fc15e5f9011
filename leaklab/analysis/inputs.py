"""Checks that the analyses share on what they are given."""

import math

import numpy as np

from leaklab.analysis.arrays import Array
from leaklab.analysis.missing_columns import point_to_likely_column
from leaklab.errors import LeaklabError
from leaklab.option_names import either, option
from leaklab.store import TraceSet
from leaklab.store.origin import origin_of
from leaklab.store.reader import Rows
from leaklab.store.stream import Batches

Window = tuple[float | None, float | None]
# A float's rounding error must not add a sample to a window.
_WINDOW_DECIMALS = 6


def check_is_set(traces: object) -> None:
    if not isinstance(traces, TraceSet):
        raise LeaklabError(f"This needs a set from store.load, not a {type(traces).__name__}.")


def require_traces(traces: TraceSet) -> None:
    check_is_set(traces)
    if not len(traces):
        raise LeaklabError(f"{traces.path} has no traces.")


def has_bytes(traces: TraceSet, name: str) -> bool:
    """Whether the set has this column, with a row of bytes for each trace."""
    column = traces.columns.get(name)
    return column is not None and len(column.shape) == 2 and column.dtype == "uint8"


def choose_samples(window: Window | None, width: int) -> range:
    """Returns the samples from a window's start up to, but not including, its end.

    Ends that are not whole numbers move outwards.
    """
    try:
        first, last = (None, None) if window is None or not len(window) else window
        start, stop = 0 if first is None else first, width if last is None else last
        chosen = range(
            math.floor(round(start, _WINDOW_DECIMALS)), math.ceil(round(stop, _WINDOW_DECIMALS))
        )
    except (TypeError, ValueError, OverflowError):
        raise LeaklabError(
            f"A window is a pair of sample numbers, such as (0, {width}), not {window!r:.60}."
        ) from None
    if chosen and round(stop - start, _WINDOW_DECIMALS) < 1:
        raise LeaklabError(
            f"The window {start:g}:{stop:g} is less than one sample long. It counts samples, not "
            f"seconds or parts of the trace, which has {width:,}."
        )
    if not 0 <= chosen.start < chosen.stop <= width:
        raise LeaklabError(
            f"The window {chosen.start}:{chosen.stop} is empty, or not inside the trace's "
            f"0:{width}."
        )
    return chosen


def how_to_import(column: str) -> str:
    return either(f"--column {column}=FILE", f"columns={{{column!r}: FILE}}")


def require_column(traces: TraceSet, name: str, purpose: str, remedy: str) -> Rows:
    if name not in traces.columns:
        remedy = point_to_likely_column(traces, name) or remedy
        raise LeaklabError(f"{purpose} needs a {name} column, and {traces.path} has none. {remedy}")
    return traces.columns[name]


def not_finite(traces: TraceSet, where: str) -> LeaklabError:
    return LeaklabError(
        f"{traces.path} has a NaN or an infinity {where}. Fix the source and import it again, or "
        f"leave out traces with a NaN with {option('drop_bad', True)}."
    )


def finite_samples(traces: TraceSet, rows: slice, samples: slice = slice(None)) -> Array:
    values: Array = traces.samples[rows, samples]
    if values.dtype.kind == "f" and not (finite := np.isfinite(values).all(axis=1)).all():
        raise not_finite(traces, f"in trace {rows.start + int(finite.argmin()):,}")
    return values


def describe(traces: TraceSet | Batches) -> str:
    """Returns a name for the set, for titles."""
    origin = origin_of(traces)
    if isinstance(traces, Batches) or (origin.variant and origin.board and origin.region):
        return f"{origin.variant} on {origin.board}, region {origin.region}"
    return traces.path.resolve().name
