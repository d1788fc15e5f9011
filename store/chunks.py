"""Zarr arrays as trace sets use them. Imported late, because importing Zarr takes a second."""

from pathlib import Path
from typing import Any

import zarr
from zarr.abc.store import ByteRequest
from zarr.codecs import Crc32cCodec
from zarr.core.buffer import Buffer, BufferPrototype
from zarr.storage import LocalStore

from leaklab.errors import LeaklabError
from leaklab.store.format import Array


class _StrictStore(LocalStore):
    """Zarr reads a missing chunk as zeros, which would pass for a trace that leaks nothing."""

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


def create(folder: Path, rows: int, chunk_rows: int, example: Array) -> "zarr.Array[Any]":
    """Uncompressed: noise hardly compresses, and trying would halve the speed of a capture."""
    return zarr.create_array(
        LocalStore(folder),
        shape=(rows, *example.shape[1:]),
        chunks=(chunk_rows, *example.shape[1:]),
        dtype=example.dtype,
        compressors=Crc32cCodec(),
        config={"write_empty_chunks": True},
    )


def open_rows(folder: Path, rows: int) -> "zarr.Array[Any]":
    """The first `rows` rows of an array, read-only."""
    try:
        whole = zarr.open_array(_StrictStore(folder, read_only=True), mode="r", zarr_format=3)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise LeaklabError(f"The array {folder} is missing or damaged: {error}") from error
    if not whole.shape or whole.shape[0] < rows:
        raise LeaklabError(f"The array {folder} has fewer than the set's {rows:,} rows.")
    metadata = {**whole.metadata.to_dict(), "shape": (rows, *whole.shape[1:])}
    return zarr.Array.from_dict(whole.store_path, metadata)
