"""Opens a trace set without loading it."""

from collections.abc import Callable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from leaklab.display import Result, Row, Summary
from leaklab.errors import LeaklabError
from leaklab.option_names import option
from leaklab.store.format import SAMPLES, Array, Header, read_header
from leaklab.store.model_used import model_json, model_row, model_used
from leaklab.store.origin import Preprocessing, origin_of
from leaklab.wording import counted, source, steps_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from leaklab.store.stream import Batches

_MAX_SAMPLES_DRAWN = 1_000_000
_MAIN_SETTINGS = ("variant", "board", "region", "inputs", "preprocessing")
_SHOWN_AS_WARNINGS = ("notes", "planned_traces", "overran", "clipped")


class Rows:
    """One row for each trace. Indexing reads from disk and returns a NumPy array."""

    def __init__(self, folder: Path, rows: int) -> None:
        from leaklab.store import chunks

        self._folder = folder
        self._array = chunks.open_rows(folder, rows)
        self.shape: tuple[int, ...] = self._array.shape
        self.dtype: np.dtype[Any] = self._array.dtype
        self._chunk_shape = self._array.chunks if chunks.is_ours(self._array) else None

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        from leaklab.store import chunks

        if isinstance(index, slice) and self._chunk_shape:
            rows = range(*index.indices(len(self)))
            if rows and rows.step == 1:
                direct = chunks.read(self._folder, self._chunk_shape, self.dtype, rows)
                if direct is not None:
                    return direct
        if isinstance(index, slice) and (index.step or 1) < 0:  # Zarr reads forwards only
            index = np.arange(*index.indices(len(self)))
        if isinstance(index, np.ndarray) and index.dtype == bool and index.shape == self.shape[:1]:
            index = np.flatnonzero(index)  # Zarr takes a mask only over every axis
        try:
            values = np.asarray(self._array[index])
        except ValueError:
            self._raise_for_damaged_chunk()
            raise
        return values if values.ndim else values[()]

    def __iter__(self) -> Iterator[Any]:
        for rows in self._chunks():
            yield from self[rows]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)

    def __eq__(self, other: object) -> Any:
        return self[:] == other

    def __ne__(self, other: object) -> Any:
        return self[:] != other

    def __repr__(self) -> str:
        return f"<{' x '.join(map(str, self.shape))} {self.dtype} on disk>"

    def _chunks(self) -> Iterator[slice]:
        step = self._array.chunks[0]
        return (slice(start, min(start + step, len(self))) for start in range(0, len(self), step))

    def _raise_for_damaged_chunk(self) -> None:
        """Zarr says that a checksum failed, but not in which chunk."""
        for number, rows in enumerate(self._chunks()):
            try:
                self._array[rows]
            except ValueError as error:
                raise LeaklabError(
                    f"The chunk {self._folder / 'c' / str(number)} (traces {rows.start:,} to "
                    f"{rows.stop - 1:,}) fails its checksum. Restore it from a copy."
                ) from error


class TraceSet(Result):
    """Samples, columns and how they were made. Get one from `load`."""

    def __init__(self, path: Path) -> None:
        header = read_header(path)
        self.path = path
        self.samples = Rows(path / SAMPLES, header.traces)
        if len(self.samples.shape) != 2:
            raise LeaklabError(f"The samples of {path} are not a table of traces by samples.")
        self.columns: Mapping[str, Rows] = MappingProxyType(
            {name: Rows(path / name, header.traces) for name in header.columns}
        )
        self._adopt(header)

    def _adopt(self, header: Header) -> None:
        self._header, self.simulated = header, header.simulated
        self.unit = header.unit
        self.sample_interval = header.sample_interval
        self.samples_per_cycle = header.samples_per_cycle
        self.origin: dict[str, Any] = header.origin.to_json()

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def width(self) -> int:
        """The number of samples in each trace."""
        return self.samples.shape[1]

    def scaled(self, index: Any) -> NDArray[np.float64]:
        """Returns `samples[index]` as floats in `unit`, such as volts."""
        values = np.asarray(self.samples[index], np.float64)
        return values * self._header.scale + self._header.offset

    def batches(self) -> Iterator[slice]:
        """Yields slices of rows that cover the set, each a few megabytes and quick to read."""
        return self.samples._chunks()

    def samples_within(self, cycles: int) -> int:
        """Returns how many samples are certainly inside a trigger that lasted `cycles`."""
        return samples_within(self._header, self.width, cycles)

    def summary(self) -> Summary:
        """Returns what the set holds and how it was made, in words."""
        count = counted(len(self), f"{source(self.simulated)} trace")
        interval = self.sample_interval
        columns = [
            f"{name}[{rows.shape[1]}]" if len(rows.shape) > 1 else name
            for name, rows in self.columns.items()
        ]
        made = [_row(*item) for item in self.origin.items() if item[0] not in _SHOWN_AS_WARNINGS]
        return Summary(
            brief=f"{self.path.name}: {count} of {self.width:,} samples",
            heading=f"Trace set {self.path}",
            rows=[
                ("traces", f"{len(self):,}, {source(self.simulated)}"),
                ("samples", f"{self.width:,} of {self.samples.dtype}"),
                ("sample rate", f"{1e-6 / interval:.6g} MS/s" if interval else "unknown"),
                ("columns", " ".join(columns) or "none"),
                *(row for row in made if row[0] in _MAIN_SETTINGS),
                model_row(model_used(origin_of(self))),
            ],
            notes=warnings(self),
            folded=("How it was made", [row for row in made if row[0] not in _MAIN_SETTINGS]),
            picture=self.plot if len(self) else None,
        )

    def to_json(self) -> dict[str, Any]:
        """Returns what the set holds and how it was made, without its samples."""
        return {
            "simulated": self.simulated,
            **model_json(model_used(origin_of(self))),
            "path": str(self.path),
            "traces": len(self),
            "samples": self.width,
            "sample_interval": self.sample_interval,
            "samples_per_cycle": self.samples_per_cycle,
            "dtype": str(self.samples.dtype),
            "unit": self.unit,
            "columns": list(self.columns),
            "origin": self.origin,
        }

    def plot(self, axes: "Axes | None" = None) -> "Figure":
        """Draws the first trace. `analysis.plots.waveforms` draws any others."""
        from leaklab.store import drawing

        if not len(self):
            raise LeaklabError(f"{self.path} has no traces to draw.")
        samples = range(min(self.width, _MAX_SAMPLES_DRAWN))
        title = "Trace 0" if len(samples) == self.width else "The start of trace 0"
        return drawing.draw(self, [0], samples, title, axes)


def load(path: str | PathLike[str]) -> TraceSet:
    """Opens the trace set in a folder. Only committed traces are part of it."""
    return TraceSet(Path(path))


def samples_within(header: Header, width: int, cycles: int) -> int:
    if header.samples_per_cycle is None:
        return width
    return max(0, min(width, int(cycles * header.samples_per_cycle) - header.jitter))


def header_of(traces: "TraceSet | Batches") -> Header:
    return traces._header


def arrays_of(traces: TraceSet) -> dict[str, Rows]:
    """Returns the samples and every column, by name."""
    return {SAMPLES: traces.samples, **traces.columns}


def verify(traces: TraceSet, progress: Callable[[int], object]) -> None:
    """Reads every chunk, so that a missing or damaged one raises its error."""
    for batch in traces.batches():
        for array in arrays_of(traces).values():
            array[batch]
        progress(batch.stop)


def _row(name: str, value: object) -> Row:
    if name == "preprocessing" and isinstance(value, list):
        value = "; then ".join(map(_preprocessing_text, value))
    elif isinstance(value, dict):
        value = " ".join(f"{setting}={chosen}" for setting, chosen in value.items())
    elif isinstance(value, list):
        value = ", ".join(map(str, value))
    return name.replace("_", " "), "withheld" if value is None else value


def _preprocessing_text(run: object) -> str:
    record = Preprocessing(**run) if isinstance(run, dict) else Preprocessing()
    return f"{steps_text(record.steps or {})}, on {record.source}"


def warnings(traces: TraceSet) -> list[str]:
    origin = origin_of(traces)
    found = list(origin.notes)
    if (planned := origin.planned_traces or 0) > len(traces):
        found.append(
            f"The capture stopped after {len(traces):,} of {planned:,} traces. Run it again with "
            f"{option('resume', True)}."
        )
    if origin.verified is False:
        found.append(
            "Its answers are unverified: the cipher has no reference.py, or there was no C "
            "compiler to build its reference."
        )
    if origin.overran:
        found.append(
            f"In {origin.overran:,} traces the region is longer than the record. Raise "
            f"{option('samples')}."
        )
    if origin.clipped:
        remedy = f"Lower {option('gain_db' if origin.scope_settings else 'gain')}"
        if origin.scope_settings and origin.scope_settings.volts_per_div:
            remedy = f"Raise {option('volts_per_div')}"
        found.append(f"{origin.clipped:,} traces are clipped. {remedy}.")
    return found
