"""The header of a trace set. docs/formats.md specifies the format."""

import json
import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import DTypeLike, NDArray

from leaklab.errors import LeaklabError
from leaklab.option_names import either
from leaklab.store.origin import Origin, decode

FORMAT_VERSION = 1
SAMPLES = "samples"
BYTE_COLUMNS = ("key", "nonce", "aad", "plaintext", "ciphertext", "tag")
MAX_TRACES = 2**31 - 1
MAX_SAMPLES = 2**25
# Letters of one case only, since a name is a folder and some file systems ignore case.
COLUMN_NAME = re.compile(r"[a-z][a-z0-9_-]{0,63}")
PAGE_BYTES = 4096

Array = NDArray[Any]
_Count = Annotated[int, msgspec.Meta(ge=0, le=MAX_TRACES)]
_ColumnName = Annotated[str, msgspec.Meta(pattern=rf"\A{COLUMN_NAME.pattern}\Z")]
_Number = int | float  # so that a stored 4 is not read as 4.0


@dataclass(frozen=True, kw_only=True)
class Header:
    traces: _Count = 0  # committed: rows past this count are not part of the set
    columns: tuple[_ColumnName, ...] = ()
    simulated: bool
    # A stored sample s stands for s * scale + offset, in `unit`.
    scale: _Number = 1.0
    offset: _Number = 0.0
    unit: str | None = None
    sample_interval: _Number | None = None
    samples_per_cycle: _Number | None = None
    jitter: int = 0  # the most samples by which a trace may start after its trigger
    origin: Origin = field(default_factory=Origin)

    def to_json(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {**values, "columns": list(self.columns), "origin": self.origin.to_json()}


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """As `np.empty`, but starting on a page, as direct writes need and vector loops prefer."""
    room = np.empty(np.dtype(dtype).itemsize * math.prod(shape) + PAGE_BYTES, np.uint8)
    return np.ndarray(shape, dtype, room, -room.ctypes.data % PAGE_BYTES)


def compilable(samples: Array) -> Array:
    """Returns the samples in a type and an order that compiled code takes."""
    is_usual = samples.dtype.kind in "iu" or samples.dtype.str[1:] in ("f4", "f8")
    return np.ascontiguousarray(samples, samples.dtype.newbyteorder("=") if is_usual else float)


def write_file(path: Path, parts: Iterable[bytes | memoryview], durable: bool) -> None:
    """With `durable`, it returns only when the content is on the disk itself."""
    with path.open("wb") as file:
        file.writelines(parts)
        if durable:
            file.flush()
            os.fsync(file.fileno())


def write_header(folder: Path, header: Header, *, durable: bool = False) -> None:
    """Replaces the Zarr group's document in one step, which is what commits traces."""
    attributes = {"leaklab": {"format": FORMAT_VERSION, **header.to_json()}}
    document = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
    draft = folder / "zarr.json.new"
    # Durable, or a power cut could leave an empty document in the old one's place.
    write_file(draft, [json.dumps(document, indent=2).encode()], durable)
    draft.replace(folder / "zarr.json")


def _stored_values(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / "zarr.json").read_bytes())["attributes"]["leaklab"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def is_trace_set(folder: Path) -> bool:
    return "format" in _stored_values(folder)


def read_header(folder: Path) -> Header:
    if not folder.exists():
        capture = either("leaklab capture", "capture.record")
        raise LeaklabError(f"There is no trace set at {folder}. Make one with `{capture}`.")
    if folder.is_file():
        importer = either("leaklab import", "store.import_files")
        raise LeaklabError(f"{folder} is a file, not a trace set. Use `{importer}` on it first.")
    if "format" not in (values := _stored_values(folder)):
        raise LeaklabError(f"{folder} is not a trace set: it has no readable leaklab zarr.json.")
    if (version := values.pop("format")) != FORMAT_VERSION:
        raise LeaklabError(
            f"{folder} has format {version!r}, and this leaklab reads {FORMAT_VERSION}. Upgrade it."
        )
    try:
        if unknown := values.keys() - {field.name for field in fields(Header)}:
            raise ValueError(f"it has the unknown key {min(unknown)!r}")
        if "columns" not in values:
            raise ValueError("it lists no columns")
        return msgspec.convert(values, Header, dec_hook=decode)
    except (ValueError, msgspec.ValidationError) as error:
        raise LeaklabError(f"{folder} has a damaged zarr.json: {error}.") from error
