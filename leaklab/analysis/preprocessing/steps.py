"""The preprocessing steps that every analysis takes, as keywords and as flags."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Integral, Real
from typing import Any, TypedDict

import numpy as np

from leaklab.analysis.arrays import Indices
from leaklab.errors import LeaklabError, check_range
from leaklab.option_names import option

MAX_RESAMPLING = 1000.0


class StepOptions(TypedDict, total=False):
    """`Steps`, for the type of `**steps`. Each analysis declares `align` itself."""

    exclude: Iterable[int | range]
    drop_bad: bool
    remove_offset: bool
    highpass: float | None
    lowpass: float | None
    elastic: bool
    resample: float | None
    per_cycle: bool
    clock_period: float | None


@dataclass(frozen=True, kw_only=True)
class Steps:
    """In the order in which they are done. docs/screening.md describes each."""

    exclude: Iterable[int | range] = ()
    drop_bad: bool = False
    remove_offset: bool = False
    # In hertz, or under 0.5 as a share of the sample rate.
    highpass: float | None = None
    lowpass: float | None = None
    align: bool = False
    elastic: bool = False
    # The new sample rate over the old.
    resample: float | None = None
    per_cycle: bool = False
    # The samples in a cycle, for `per_cycle`.
    clock_period: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "exclude", _as_ranges(self.exclude))
        for name in ("highpass", "lowpass"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 0 < float(value) < np.inf):
                raise LeaklabError(f"{option(name)} takes a frequency above 0, not {value!r}.")
        if self.resample is not None:
            check_range(option("resample"), self.resample, 1 / MAX_RESAMPLING, 16.0)
            if self.per_cycle:
                raise LeaklabError(f"Choose {option('resample')} or {option('per_cycle')}.")
        if self.clock_period is not None:
            check_range(option("clock_period"), self.clock_period, 1.0, 1e6)
            if not self.per_cycle:
                raise LeaklabError(f"{option('clock_period')} needs {option('per_cycle', True)}.")

    @cached_property
    def change_samples(self) -> bool:
        return bool(self.to_json().keys() - {"exclude", "drop_bad"})

    def excluded(self, traces: int) -> Indices:
        """Returns the numbers of the traces to leave out, in order."""
        ranges = _as_ranges(self.exclude)
        if (last := max((rows[-1] for rows in ranges), default=-1)) >= traces:
            raise LeaklabError(
                f"{option('exclude')} names trace {last:,}, and the last one is {traces - 1:,}."
            )
        parts = [np.arange(rows.start, rows.stop) for rows in ranges]
        return np.asarray(np.unique(np.concatenate([np.empty(0, np.intp), *parts])))

    def to_json(self) -> dict[str, Any]:
        """Only the steps that are on."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        values = {
            name: np.asarray(value).item() for name, value in values.items() if name != "exclude"
        }
        values["exclude"] = [[rows.start, rows.stop] for rows in _as_ranges(self.exclude)]
        return {name: value for name, value in values.items() if value}


def _as_ranges(named: object) -> tuple[range, ...]:
    ranges = []
    is_several = isinstance(named, Iterable) and not isinstance(named, range | str)
    for item in named if isinstance(named, Iterable) and is_several else [named]:
        rows = item
        if isinstance(item, Integral) and not isinstance(item, bool):
            rows = range(int(item), int(item) + 1)
        if not isinstance(rows, range) or not rows or min(rows[0], rows[-1]) < 0:
            raise LeaklabError(
                f"{option('exclude')} takes traces' numbers from 0 on, and ranges of them that are "
                f"not empty, not {item!r}."
            )
        ranges += [rows] if rows.step == 1 else [range(row, row + 1) for row in rows]
    return tuple(ranges)
