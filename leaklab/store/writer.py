"""Writes a trace set chunk by chunk, so that whatever has been committed always opens."""

import shutil
import tempfile
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from leaklab.errors import CannotResumeError, LeaklabError, check_range
from leaklab.option_names import option
from leaklab.store.direct_writes import LARGE_BYTES, DirectWrites
from leaklab.store.format import (
    COLUMN_NAME,
    MAX_SAMPLES,
    MAX_TRACES,
    SAMPLES,
    Array,
    Header,
    is_trace_set,
    read_header,
    write_header,
)
from leaklab.store.origin import Origin
from leaklab.store.reader import TraceSet, arrays_of, header_of
from leaklab.store.secrets_file import Secrets, secrets_path, write_secrets

CHUNK_BYTES = 8 << 20
# Short traces are limited by count instead, so that a chunk never takes long to record.
MAX_CHUNK_ROWS = 4096
# The simulator records this many traces at once.
_LANES = 64
# A real scope records a few dozen traces a second.
_DURABLE_CHUNK_ROWS = 200
_LOCK = "writer.lock"
# What a writer leaves if it is killed before its first header.
_LEFTOVERS = (_LOCK, "zarr.json.new")
_SPARE_BYTES = 16 << 20
_FILE_BYTES = 8192  # what a file and its folder take, however small


def check_destination(path: Path, overwrite: bool) -> None:
    """Only a trace set and its secrets are ever replaced, and only when that is asked for."""
    is_unused = path.is_dir() and all(entry.name in _LEFTOVERS for entry in path.iterdir())
    overwrite = overwrite or _has_no_traces(path)
    if path.exists() and not is_unused:
        if not is_trace_set(path):
            raise LeaklabError(f"{path} exists and is not a trace set. Choose another name.")
        if not overwrite:
            raise LeaklabError(
                f"{path} already holds traces. Choose another name, or add "
                f"{option('overwrite', True)}. To finish a capture, add {option('resume', True)}."
            )
        if foreign := [entry.name for entry in path.iterdir() if not _is_part_of_a_set(entry)]:
            raise LeaklabError(f"Replacing {path} would delete {foreign[0]}. Move that out first.")
        if Path.cwd().is_relative_to(path.resolve()):
            raise LeaklabError(
                f"{path} holds the current folder, so it cannot be replaced from here."
            )
    if secrets_path(path).exists() and not overwrite:
        raise LeaklabError(
            f"{secrets_path(path)} holds another set's secrets. Move it, or add "
            f"{option('overwrite', True)}."
        )


def locked(file: Path, activity: str) -> AbstractContextManager[object]:
    """The system releases the lock when the process ends, however that happens."""
    import filelock

    try:
        return filelock.FileLock(file).acquire(timeout=0)
    except filelock.Timeout:
        raise LeaklabError(f"Something else is {activity}.") from None


def _has_no_traces(path: Path) -> bool:
    """Whether it is a set whose writer was stopped, or is still working, before its first chunk."""
    try:
        return read_header(path).traces == 0
    except LeaklabError:
        return False


def _is_part_of_a_set(entry: Path) -> bool:
    if entry.is_dir() and not is_trace_set(entry):  # an array, which may be unfinished
        names = [part.name for part in entry.iterdir()]
        return "zarr.json" in names or all(name.startswith("zarr.") for name in names)
    return entry.name in ("zarr.json", ".DS_Store", *_LEFTOVERS)


def _row_bytes(examples: Mapping[str, Array]) -> int:
    return sum(a.itemsize * int(np.prod(a.shape[1:])) for a in examples.values())


def rows_in_chunk(
    traces: int, examples: Mapping[str, Array], durable: bool, most: int | None
) -> int:
    check_range("The number of samples in a trace", examples[SAMPLES].shape[1], 1, MAX_SAMPLES)
    most = most or (_DURABLE_CHUNK_ROWS if durable else MAX_CHUNK_ROWS)
    fitting = max(1, CHUNK_BYTES // _row_bytes(examples))
    most = min(most, fitting // _LANES * _LANES or fitting)
    # Equal chunks, since Zarr pads the last one to full size.
    return -(-traces // -(-traces // most))


class Writer:
    """A context in which a set is written. An old set stays until the new one is complete.

    `examples` has an array for the samples and for each column, to give its type and row shape.
    Any `secrets` are saved beside the set before its first trace. `resume` continues after the
    traces that the set has. `durable` is for traces that are slow to record: they are committed
    often, and survive a power cut. `is_fast` is for the simulator, which never
    changes an array that it has handed over.
    `chunk_rows` sets the most rows between two commits.
    """

    def __init__(
        self,
        path: Path,
        traces: int,
        examples: Mapping[str, Array],
        header: Header,
        *,
        secrets: Secrets | None = None,
        overwrite: bool = False,
        resume: bool = False,
        durable: bool = False,
        is_fast: bool = False,
        chunk_rows: int | None = None,
    ) -> None:
        if not resume:
            check_destination(path, overwrite)
        check_range("The number of traces", traces, 1, MAX_TRACES)
        for name in examples:
            if not COLUMN_NAME.fullmatch(name):
                raise LeaklabError(
                    f"{name!r} cannot name a column. Use up to 64 lower-case letters, digits, "
                    "- and _, starting with a letter."
                )
        self._path = self._folder = path.resolve()
        self._traces, self._examples, self._secrets = traces, examples, secrets
        self._header = replace(header, columns=tuple(name for name in examples if name != SAMPLES))
        self._first = 0
        self._overwrite, self._resume, self._durable = overwrite, resume, durable
        self._chunk_rows = rows_in_chunk(traces, examples, durable, chunk_rows)
        if resume:
            self._take_over()
        self._check_space()
        is_large = traces * _row_bytes(examples) > LARGE_BYTES
        self._direct = DirectWrites() if is_fast and is_large else None

    def __enter__(self) -> Self:
        self._existed = self._path.exists()
        self._path.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            stack.enter_context(locked(self._path / _LOCK, f"writing to {self._path}"))
            stack.callback(self._remove_lock)
            # Another writer may have used the folder since this one checked it.
            if not self._resume:
                check_destination(self._path, self._overwrite)
            elif read_header(self._path) != self._header:
                raise LeaklabError(f"Something else has just written to {self._path}. Try again.")
            if is_trace_set(self._path) and not (self._resume or _has_no_traces(self._path)):
                self._folder = Path(
                    tempfile.mkdtemp(".partial", self._path.name, self._path.parent)
                )
                shutil.copymode(self._path, self._folder)
            stack.push(self._finish)
            if not self._resume:
                self._begin()
            if self._direct:
                stack.callback(self._direct.close)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._cleanup.__exit__(*exception)

    def chunks(self) -> range:
        """Returns the first row of each missing chunk. One call of `write` writes one chunk."""
        return range(self._first, self._traces, self._chunk_rows)

    def rows_from(self, start: int) -> range:
        return range(start, min(start + self._chunk_rows, self._traces))

    def write(self, start: int, arrays: Mapping[str, Array]) -> None:
        """Threads may write different chunks at once."""
        from leaklab.store import chunks

        for name, example in self._examples.items():
            values = arrays.get(name)
            shape = (len(self.rows_from(start)), *example.shape[1:])
            if (
                values is None
                or values.shape != shape
                or (values.dtype.kind == "f") > (example.dtype.kind == "f")
            ):
                raise LeaklabError(
                    f"From trace {start:,} on, {name} has another size or type than before."
                )
            number, values = start // self._chunk_rows, values.astype(example.dtype, copy=False)
            folder, direct = self._folder / name, self._direct if name == SAMPLES else None
            chunks.write(folder, number, values, self._chunk_rows, self._durable, direct)

    def has_written(self, traces: int) -> bool:
        """Whether `commit` would not have to wait for rows that `write` has taken."""
        return not self._direct or self._direct.has_written(traces)

    def commit(self, traces: int, changes: Origin | None = None) -> None:
        """Makes the first `traces` rows part of the set, and records `changes` to its origin."""
        if self._direct:
            self._direct.wait_for(traces)
        origin = self._header.origin | (changes or Origin())
        header = replace(self._header, traces=traces, origin=origin)
        write_header(self._folder, header, durable=self._durable)
        self._header = header

    def _take_over(self) -> None:
        earlier = TraceSet(self._path)
        shapes = {name: rows.shape[1:] for name, rows in arrays_of(earlier).items()}
        if shapes != {name: example.shape[1:] for name, example in self._examples.items()}:
            raise CannotResumeError(
                f"{self._path} was begun with other columns, or another number of samples."
            )
        self._header, self._first = header_of(earlier), len(earlier)
        self._chunk_rows = next(earlier.batches()).stop

    def _remove_lock(self) -> None:
        with suppress(OSError):  # Windows cannot remove an open file
            (self._path / _LOCK).unlink()

    def _begin(self) -> None:
        """The header comes first, so that a killed writer leaves what reads as an empty set."""
        from leaklab.store import chunks

        self.commit(0)
        for entry in self._folder.iterdir():
            if entry.is_dir():
                shutil.rmtree(entry)
        write_secrets(self._folder, self._secrets)
        for name, example in self._examples.items():
            chunks.create(self._folder / name, self._traces, self._chunk_rows, example)

    def _finish(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error is not None and self._header.traces:
            error.add_note(f"The first {self._header.traces:,} traces are kept in {self._folder}.")
        elif error is not None:
            secrets_path(self._folder).unlink(missing_ok=True)
            shutil.rmtree(self._folder, ignore_errors=True)
            if self._existed:
                self._path.mkdir(exist_ok=True)
        elif self._folder != self._path:  # the new set replaces the old one
            old = self._path.rename(self._folder.with_suffix(".old"))
            secrets_path(self._path).unlink(missing_ok=True)
            if self._secrets is not None:
                secrets_path(self._folder).rename(secrets_path(self._path))
            self._folder.rename(self._path)
            shutil.rmtree(old)

    def _check_space(self) -> None:
        chunk_bytes = (
            self._chunk_rows * _row_bytes(self._examples) + len(self._examples) * _FILE_BYTES
        )
        needed = len(self.chunks()) * chunk_bytes + _SPARE_BYTES
        disk = next(folder for folder in (self._path, *self._path.parents) if folder.exists())
        free = shutil.disk_usage(disk).free
        if self.chunks() and needed > free:
            raise LeaklabError(
                f"{self._traces:,} traces need {needed / 1e9:,.2f} GB, and the disk that holds "
                f"{disk} has {free / 1e9:,.2f} GB free. Store fewer or shorter traces, or use "
                "another disk."
            )
