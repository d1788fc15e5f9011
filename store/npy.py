"""Reads .npy files a few rows at a time. Nothing is ever unpickled."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from leaklab.errors import LeaklabError
from leaklab.store.format import Array


class PickledArrayError(LeaklabError):
    """The file holds Python objects, and loading those can run any code."""


@dataclass(frozen=True)
class NpyFile:
    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    fortran_order: bool
    data_offset: int
    # A ChipWhisperer segment uses fewer rows than its file has.
    rows: int

    def as_table(self) -> Self:
        """Takes a one-dimensional array as a single row."""
        return self if len(self.shape) > 1 else replace(self, shape=(1, *self.shape), rows=1)

    def read(self, start: int, stop: int) -> Array:
        # Mapped anew each time, so that pages already read do not stay in this process's memory.
        order: Any = "F" if self.fortran_order else "C"
        mapped = np.memmap(self.path, self.dtype, "r", self.data_offset, self.shape, order)
        return np.array(mapped[start:stop], self.dtype.newbyteorder("="), order="C")


def open_npy(path: Path) -> NpyFile:
    npy_format: Any = np.lib.format
    with path.open("rb") as file:
        try:
            old = npy_format.read_magic(file) == (1, 0)
            read = npy_format.read_array_header_1_0 if old else npy_format.read_array_header_2_0
            shape, fortran_order, dtype = read(file)
        except Exception as error:  # NumPy's header parser lets tokenizer errors through
            raise LeaklabError(f"{path} is not a .npy array. Save it with numpy.save.") from error
        offset = file.tell()
    if dtype.hasobject:
        raise PickledArrayError(
            f"{path} holds pickled Python objects, and was left unopened because loading them can "
            "run code. Save it as an array of numbers."
        )
    if dtype.kind not in "biuf" or dtype.itemsize > 8:
        raise LeaklabError(f"{path} holds {dtype} values. Save it as integers or floats.")
    if len(shape) not in (1, 2) or min(shape) < 1:
        raise LeaklabError(f"{path} has shape {shape}. It needs one row for each trace.")
    claimed, held = math.prod(shape) * dtype.itemsize, path.stat().st_size - offset
    if claimed > held:
        raise LeaklabError(
            f"{path} is cut short: its header claims {claimed:,} bytes, and it holds {held:,}."
        )
    return NpyFile(path, shape, dtype, fortran_order, offset, shape[0])
