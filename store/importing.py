"""Makes a trace set from other tools' files."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from leaklab.errors import LeaklabError
from leaklab.store import cwp
from leaklab.store.cwp import Segment
from leaklab.store.format import SAMPLES, Array, Header
from leaklab.store.npy import NpyFile, open_npy
from leaklab.store.reader import TraceSet, load
from leaklab.store.writer import Writer, check_destination

AnyPath = str | PathLike[str]

_BYTE_COLUMNS = ("key", "nonce", "aad", "plaintext", "ciphertext", "tag")
_READERS: dict[str, Callable[[Path], list[Segment]]] = {
    ".npy": lambda path: [Segment({SAMPLES: open_npy(path).as_table()})],
    ".cwp": cwp.read_project,
    ".cfg": lambda path: [cwp.read_segment(path)],
}


def import_files(
    files: AnyPath | Sequence[AnyPath],
    path: AnyPath,
    *,
    columns: Mapping[str, AnyPath] | None = None,
    overwrite: bool = False,
) -> TraceSet:
    """Joins the traces of .npy arrays or ChipWhisperer projects, in order, into a new set.

    `columns` maps a column's name to a .npy file with one row for each trace.
    """
    sources = [Path(files)] if isinstance(files, str | PathLike) else [Path(f) for f in files]
    if not sources:
        raise LeaklabError("There is nothing to import. Name at least one file.")
    check_destination(Path(path), overwrite)
    segments = [segment for source in sources for segment in _read(source)]
    notes = [note for segment in segments for note in segment.notes]

    parts: dict[str, list[NpyFile]] = {}
    for name in dict.fromkeys(name for segment in segments for name in segment.arrays):
        if all(name in segment.arrays for segment in segments):
            parts[name] = [segment.arrays[name] for segment in segments]
        else:
            notes.append(f"Only some of the traces have a {name}, so that column was left out.")
    traces = sum(part.rows for part in parts[SAMPLES])
    for name, file in (columns or {}).items():
        parts[name] = [_open_column(name, Path(file), traces)]

    intervals = {segment.sample_interval for segment in segments}
    if len(intervals - {None}) > 1:
        raise LeaklabError("These traces have different sample rates. Import them separately.")
    header = Header(
        simulated=False,
        sample_interval=intervals.pop() if len(intervals) == 1 else None,
        origin={"imported_from": [source.name for source in sources], "notes": notes},
    )
    examples = {name: _example(name, files) for name, files in parts.items()}
    with Writer(Path(path), traces, examples, header, overwrite=overwrite) as writer:
        for start in writer.chunks():
            rows = writer.rows_from(start)
            writer.write(start, {name: _gather(name, parts[name], rows) for name in parts})
        writer.commit(traces)
    return load(path)


def _read(path: Path) -> list[Segment]:
    _check_file(path)
    if (reader := _READERS.get(path.suffix.lower())) is None:
        raise LeaklabError(
            f"{path} is not a kind of file that can be imported. Give a .npy array, or a "
            "ChipWhisperer project (.cwp) or segment (.cfg)."
        )
    return reader(path)


def _check_file(path: Path) -> None:
    if not path.is_file():
        raise LeaklabError(f"{path} is not a file." if path.exists() else f"{path} does not exist.")


def _open_column(name: str, path: Path, traces: int) -> NpyFile:
    if name == SAMPLES:
        raise LeaklabError("'samples' cannot name a column. Give the samples as the main file.")
    _check_file(path)
    column = open_npy(path)
    if name in _BYTE_COLUMNS and len(column.shape) == 1:
        column = column.as_table()
    if column.rows != traces:
        raise LeaklabError(
            f"{path} has {column.rows:,} rows for the column {name}, but there are {traces:,} "
            "traces. It needs one row for each."
        )
    return column


def _example(name: str, files: list[NpyFile]) -> Array:
    for other in files:
        if other.shape[1:] != files[0].shape[1:]:
            raise LeaklabError(
                f"{other.path} has {other.shape[1]:,} values in a row, and {files[0].path} has "
                f"{files[0].shape[1]:,}. The rows of one set must be equally long."
            )
    dtype = np.uint8 if name in _BYTE_COLUMNS else np.result_type(*{f.dtype for f in files})
    return np.empty((0, *files[0].shape[1:]), np.dtype(dtype).newbyteorder("="))


def _gather(name: str, files: list[NpyFile], rows: range) -> Array:
    pieces, first = [], 0
    for file in files:
        start, stop = max(rows.start - first, 0), min(rows.stop - first, file.rows)
        if start < stop:
            piece = file.read(start, stop)
            if name in _BYTE_COLUMNS and not np.isin(piece, np.arange(256)).all():
                raise LeaklabError(f"{file.path} has a {name} value that is not a byte (0 to 255).")
            pieces.append(piece)
        first += file.rows
    return np.concatenate(pieces)
