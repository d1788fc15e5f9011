"""Writes a trace set chunk by chunk, so that whatever has been committed always opens."""

import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np

from leaklab.errors import LeaklabError, check_range
from leaklab.store.format import (
    COLUMN_NAME,
    MAX_SAMPLES,
    MAX_TRACES,
    SAMPLES,
    Array,
    Header,
    is_trace_set,
    write_header,
)

CHUNK_BYTES = 8 << 20
# Short traces are limited by count instead, so that a chunk is never long in the making.
MAX_CHUNK_ROWS = 4096
_SPARE_BYTES = 16 << 20
_FILE_BYTES = 8192  # what a file and its folder take, however small


def check_destination(path: Path, overwrite: bool) -> None:
    """Only a trace set is ever replaced, and only when that is asked for."""
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    if not is_trace_set(path):
        raise LeaklabError(f"{path} exists and is not a trace set. Choose another name.")
    if not overwrite:
        raise LeaklabError(f"{path} already holds traces. Choose another name, or add --overwrite.")


class Writer:
    """A context in which a set is written. A set that it replaces stays until the new one is whole.

    `examples` has an array for the samples and for each column, to give its type and row shape.
    """

    def __init__(
        self,
        path: Path,
        traces: int,
        examples: Mapping[str, Array],
        header: Header,
        *,
        overwrite: bool = False,
    ) -> None:
        check_destination(path, overwrite)
        check_range("The number of traces", traces, 1, MAX_TRACES)
        check_range("The number of samples in a trace", examples[SAMPLES].shape[1], 1, MAX_SAMPLES)
        for name in examples:
            if not COLUMN_NAME.fullmatch(name):
                raise LeaklabError(
                    f"{name!r} cannot name a column. Use up to 64 lower-case letters, digits, "
                    "- and _, starting with a letter."
                )
        self._path = self._folder = path.resolve()
        self._traces, self._examples = traces, examples
        self._header = replace(header, columns=tuple(name for name in examples if name != SAMPLES))
        self._row_bytes = sum(a.itemsize * int(np.prod(a.shape[1:])) for a in examples.values())
        most_rows = min(max(1, CHUNK_BYTES // self._row_bytes), MAX_CHUNK_ROWS)
        # Equal chunks, since Zarr pads the last one to full size.
        self._chunks = -(-traces // most_rows)
        self._chunk_rows = -(-traces // self._chunks)
        self._check_space()

    def __enter__(self) -> Self:
        from leaklab.store import chunks

        self._existed = self._path.exists()
        if is_trace_set(self._path):
            self._folder = Path(tempfile.mkdtemp(".partial", self._path.name, self._path.parent))
            shutil.copymode(self._path, self._folder)
        self._folder.mkdir(parents=True, exist_ok=True)
        try:
            (self._folder / SAMPLES).mkdir()  # of two writers started together, one gets this
        except FileExistsError:
            raise LeaklabError(f"Something else is writing to {self._path}.") from None
        self._arrays = {
            name: chunks.ChunkWriter(self._folder / name, self._traces, self._chunk_rows, example)
            for name, example in self._examples.items()
        }
        self.commit(0)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        replacing = self._folder != self._path
        if error is None:
            if replacing:
                old = self._path.rename(self._folder.with_suffix(".old"))
                self._folder.rename(self._path)
                shutil.rmtree(old)
        elif self._header.traces == 0:
            shutil.rmtree(self._folder, ignore_errors=True)
            if self._existed:
                self._path.mkdir(exist_ok=True)
        else:
            error.add_note(f"The first {self._header.traces:,} traces are kept in {self._folder}.")

    def chunks(self) -> range:
        """Where each chunk starts. Each must be written whole, by one call of `write`."""
        return range(0, self._traces, self._chunk_rows)

    def rows_from(self, start: int) -> range:
        return range(start, min(start + self._chunk_rows, self._traces))

    def write(self, start: int, arrays: Mapping[str, Array]) -> None:
        """Threads may write different chunks at once."""
        for name, array in self._arrays.items():
            assert len(arrays[name]) == len(self.rows_from(start))
            array.write(start // self._chunk_rows, arrays[name])

    def commit(self, traces: int, **origin: Any) -> None:
        """Makes the first `traces` rows part of the set, and adds to the record of its origin."""
        self._header = replace(self._header, traces=traces, origin=self._header.origin | origin)
        write_header(self._folder, self._header)

    def _check_space(self) -> None:
        chunk_bytes = self._chunk_rows * self._row_bytes + len(self._examples) * _FILE_BYTES
        needed = self._chunks * chunk_bytes + _SPARE_BYTES
        disk = next(folder for folder in (self._path, *self._path.parents) if folder.exists())
        free = shutil.disk_usage(disk).free
        if needed > free:
            raise LeaklabError(
                f"{self._traces:,} traces need {needed / 1e9:,.2f} GB, and the disk that holds "
                f"{disk} has {free / 1e9:,.2f} GB free. Store fewer or shorter traces, or use "
                "another disk."
            )
