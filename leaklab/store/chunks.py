"""Zarr arrays as trace sets use them. Imported late, because importing Zarr takes a second."""

import io
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np
import zarr
from zarr.abc.store import ByteRequest
from zarr.codecs import BytesCodec, Crc32cCodec
from zarr.core.buffer import Buffer, BufferPrototype
from zarr.storage import LocalStore

from leaklab.errors import LeaklabError
from leaklab.store.direct_writes import DirectWrites
from leaklab.store.format import Array, aligned, write_file

_PIECE_BYTES = 1 << 19


class _StrictStore(LocalStore):
    """Zarr reads a missing chunk as zeros, which would look like a trace that leaks nothing."""

    async def get(
        self,
        key: str,
        prototype: BufferPrototype | None = None,
        byte_range: ByteRequest | None = None,
    ) -> Buffer | None:
        content = await super().get(key, prototype, byte_range)
        if content is None and key.startswith("c/"):
            raise LeaklabError(f"The chunk {self.root / key} is missing. Restore it from a copy.")
        return content


def create(folder: Path, rows: int, chunk_rows: int, example: Array) -> None:
    """It is uncompressed: noise hardly compresses, and trying would halve a capture's speed."""
    zarr.create_array(
        LocalStore(folder),
        shape=(rows, *example.shape[1:]),
        chunks=(chunk_rows, *example.shape[1:]),
        dtype=example.dtype.newbyteorder("<"),
        serializer=BytesCodec(endian="little"),
        compressors=Crc32cCodec(),
        chunk_key_encoding={"name": "default", "separator": "/"},
        zarr_format=3,
    )


def _path(folder: Path, number: int, axes: int) -> str:
    """Making a `Path` would take as long as reading a small chunk does."""
    return f"{folder}/c/{number}{'/0' * (axes - 1)}"


def write(
    folder: Path,
    number: int,
    rows: Array,
    chunk_rows: int,
    durable: bool,
    direct: DirectWrites | None = None,
) -> None:
    """Writes a chunk itself, because Zarr would copy it twice while holding the GIL."""
    if missing := chunk_rows - len(rows):  # the last chunk is as large as the others
        rows = np.concatenate([rows, np.zeros((missing, *rows.shape[1:]), rows.dtype)])
    content = np.ascontiguousarray(rows, rows.dtype.newbyteorder("<")).view(np.uint8).ravel()
    path = Path(_path(folder, number, rows.ndim))
    path.parent.mkdir(parents=True, exist_ok=True)
    checksum = google_crc32c.value(content).to_bytes(4, "little")
    if direct:
        direct.write(number * chunk_rows, path, content.data, checksum)
    else:
        write_file(path, [content.data, checksum], durable)


def is_ours(array: "zarr.Array[Any]") -> bool:
    """Whether the array's chunks are as `write` stores them."""
    codecs = getattr(array.metadata, "codecs", ())
    has_our_codecs = codecs in [(BytesCodec(endian=end), Crc32cCodec()) for end in ("little", None)]
    return has_our_codecs and array.chunks[1:] == array.shape[1:]


def read(folder: Path, shape: tuple[int, ...], dtype: np.dtype[Any], rows: range) -> Array | None:
    """Reads chunks of this shape straight into the result, because Zarr would copy them twice.

    Returns None for a missing or damaged chunk, which Zarr then reports.
    """
    values = aligned((len(rows), *shape[1:]), dtype.newbyteorder("<"))
    content, row_bytes = values.reshape(-1).view(np.uint8), values[:1].nbytes
    for number in range(rows.start // shape[0], -(-rows.stop // shape[0])):
        start, stop = number * shape[0], (number + 1) * shape[0]
        first, last = max(start, rows.start), min(stop, rows.stop)
        # The checksum is of the whole chunk, so the rows that are not wanted are read too.
        parts = (
            np.empty((first - start) * row_bytes, np.uint8),
            content[(first - rows.start) * row_bytes : (last - rows.start) * row_bytes],
            np.empty((stop - last) * row_bytes, np.uint8),
        )
        if not _fill(_path(folder, number, len(shape)), parts):
            return None
    return values


def _fill(path: str, parts: tuple[Array, ...]) -> bool:
    """Reads a chunk into the parts, and returns whether it is whole."""
    checksum = 0
    try:
        with io.FileIO(path) as file:
            for part in parts:
                # A piece is still in the processor's cache when its checksum is taken.
                for start in range(0, len(part), _PIECE_BYTES):
                    piece = part[start : start + _PIECE_BYTES]
                    if file.readinto(piece.data) != len(piece):
                        return False
                    checksum = google_crc32c.extend(checksum, piece)
            return file.read(5) == checksum.to_bytes(4, "little")
    except OSError:
        return False


def open_rows(folder: Path, rows: int) -> "zarr.Array[Any]":
    """Returns the first `rows` rows of an array, read-only."""
    try:
        whole = zarr.open_array(_StrictStore(folder, read_only=True), mode="r", zarr_format=3)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise LeaklabError(f"The array {folder} is missing or damaged: {error}") from error
    if not whole.shape or whole.shape[0] < rows:
        raise LeaklabError(f"The array {folder} has fewer than the set's {rows:,} rows.")
    metadata = {**whole.metadata.to_dict(), "shape": (rows, *whole.shape[1:])}
    return zarr.Array.from_dict(whole.store_path, metadata)
