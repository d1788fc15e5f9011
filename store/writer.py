"""Writes a trace set chunk by chunk, so that whatever has been committed always opens."""

import json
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


def secrets_path(trace_set: Path) -> Path:
    """The private file that holds a challenge's key and seed, beside the set and not in it."""
    whole = trace_set.resolve()
    return whole.with_name(whole.name + ".secrets.json")


def check_destination(path: Path, overwrite: bool) -> None:
    """Only a trace set and its secrets are ever replaced, and only when that is asked for."""
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        if not is_trace_set(path):
            raise LeaklabError(f"{path} exists and is not a trace set. Choose another name.")
        if not overwrite:
            raise LeaklabError(
                f"{path} already holds traces. Choose another name, or add --overwrite."
            )
        if foreign := [entry.name for entry in path.iterdir() if not _is_part_of_a_set(entry)]:
            raise LeaklabError(f"Replacing {path} would delete {foreign[0]}. Move that out first.")
        if Path.cwd().is_relative_to(path.resolve()):
            raise LeaklabError(
                f"{path} holds the current folder, so it cannot be replaced from here."
            )
    if secrets_path(path).exists() and not overwrite:
        raise LeaklabError(
            f"{secrets_path(path)} holds another set's secrets. Move it, or add --overwrite."
        )


def _is_part_of_a_set(entry: Path) -> bool:
    is_array = (entry / "zarr.json").exists() and not is_trace_set(entry)
    return is_array or entry.name in ("zarr.json", "zarr.json.new", ".DS_Store")


class Writer:
    """A context in which a set is written. A set that it replaces stays until the new one is whole.

    `examples` has an array for the samples and for each column, to give its type and row shape.
    Any `secrets` are saved beside the set before its first trace.
    """

    def __init__(
        self,
        path: Path,
        traces: int,
        examples: Mapping[str, Array],
        header: Header,
        *,
        secrets: Mapping[str, str] | None = None,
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
        self._traces, self._examples, self._secrets = traces, examples, secrets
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
        try:
            self._write_secrets()
            self._arrays = {
                name: chunks.ChunkWriter(
                    self._folder / name, self._traces, self._chunk_rows, example
                )
                for name, example in self._examples.items()
            }
            self.commit(0)
        except BaseException:
            self._discard()
            raise
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        if error is None:
            if self._folder != self._path:
                self._replace_the_old_set()
        elif self._header.traces == 0:
            self._discard()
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

    def _write_secrets(self) -> None:
        path = secrets_path(self._folder)
        path.unlink(missing_ok=True)  # only a new file takes the mode
        if self._secrets is not None:
            path.touch(mode=0o600, exist_ok=False)
            path.write_text(json.dumps(self._secrets, indent=2) + "\n", encoding="utf-8")

    def _replace_the_old_set(self) -> None:
        old = self._path.rename(self._folder.with_suffix(".old"))
        secrets_path(self._path).unlink(missing_ok=True)
        if self._secrets is not None:
            secrets_path(self._folder).rename(secrets_path(self._path))
        self._folder.rename(self._path)
        shutil.rmtree(old)

    def _discard(self) -> None:
        secrets_path(self._folder).unlink(missing_ok=True)
        shutil.rmtree(self._folder, ignore_errors=True)
        if self._existed:
            self._path.mkdir(exist_ok=True)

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
