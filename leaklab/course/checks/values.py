"""Compares and shows answers, whichever of Python's and NumPy's types they come in."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leaklab.capture.listings import Listing
from leaklab.wording import counted

Floats = NDArray[np.float64]

_MOST_ITEMS, _MOST_CHARACTERS = 40, 700
_ROUNDING = 1e-6  # stands for the size of an answer that is 0
_EXACT = 2**53  # a float holds every whole number under this


def numbers(value: Any) -> Floats | None:
    """Returns None unless it is a number, or a regular array or list of numbers."""
    if isinstance(value, bytes | bytearray):
        value = list(value)
    try:
        array = np.asarray(value)
    except (ValueError, TypeError):  # rows of different lengths
        return None
    return array.astype(float) if array.dtype.kind in "biuf" else None


def has_parts(value: Any, count: int) -> bool:
    is_sequence = isinstance(value, tuple | list | np.ndarray) and np.iterable(value)
    return is_sequence and len(value) == count


def same(given: Any, wanted: Any, tolerance: float) -> bool:
    """`tolerance` is a fraction of the largest number wanted. Integers must be equal."""
    if isinstance(wanted, str):
        return isinstance(given, str) and given == wanted
    if isinstance(wanted, Mapping):
        fits = isinstance(given, Mapping) and given.keys() == wanted.keys()
        return fits and all(same(given[key], wanted[key], tolerance) for key in wanted)
    if isinstance(wanted, set):
        return _are_names(given) and sorted(given) == sorted(wanted)
    if isinstance(wanted, tuple):
        return has_parts(given, len(wanted)) and all(
            same(*pair, tolerance) for pair in zip(given, wanted, strict=True)
        )
    if isinstance(wanted, int) and (isinstance(given, int) or abs(wanted) >= _EXACT):
        return isinstance(given, int) and given == wanted
    ours, theirs = numbers(given), numbers(wanted)
    if ours is None or theirs is None or ours.shape != theirs.shape:
        return False
    margin = tolerance * np.abs(theirs[np.isfinite(theirs)]).max(initial=0) or tolerance * _ROUNDING
    return np.allclose(ours, theirs, 0, margin, equal_nan=True)


def is_like(given: Any, wanted: Any) -> bool:
    """Returns whether it is the same kind of thing, whatever its values and its size."""
    if isinstance(wanted, str | Mapping):
        return isinstance(given, str if isinstance(wanted, str) else Mapping)
    if isinstance(wanted, set):
        return _are_names(given)
    if isinstance(wanted, tuple):
        return has_parts(given, len(wanted))
    if isinstance(given, int):
        return not np.iterable(wanted)
    return numbers(given) is not None and np.iterable(given) == np.iterable(wanted)


def _are_names(value: Any) -> bool:
    is_collection = isinstance(value, Collection) and np.iterable(value)
    return is_collection and not isinstance(value, str) and all(isinstance(n, str) for n in value)


def kind(value: Any) -> str:
    if value is None:
        return "None"
    if isinstance(value, str):
        return "text"
    if isinstance(value, bytes | bytearray):
        return counted(len(value), "byte")
    if isinstance(value, np.ndarray) and value.ndim:
        return f"an array of shape {value.shape}"
    if isinstance(value, tuple | list | set | dict):
        texts = not isinstance(value, dict) and any(isinstance(item, str) for item in value)
        return f"a {type(value).__name__} of {counted(len(value), 'item')}{', with text' * texts}"
    if isinstance(value, int) or (numbers(value) is not None and not np.iterable(value)):
        return "one number"
    if callable(value):
        return "a function that has not been called"
    return "an iterator" if isinstance(value, Iterator) else f"a `{type(value).__name__}` object"


def shown(value: Any) -> str:
    text = _shown(value)
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]} ..."


def _shown(value: Any) -> str:
    if isinstance(value, np.ndarray) and value.ndim:
        text = np.array2string(
            value,
            max_line_width=84,
            threshold=_MOST_ITEMS,
            edgeitems=2 if value.ndim > 1 else 3,
            separator=", ",
            formatter={"all": _shown},
        )
        return f"{text}  (shape {value.shape}, {value.dtype})"
    if isinstance(value, np.generic | np.ndarray):
        value = value.item()
    if isinstance(value, float):
        return repr(float(f"{value:.6g}"))
    if isinstance(value, int) and abs(value) >= _EXACT:
        return hex(value)
    if isinstance(value, bytes | bytearray) and value:
        return f'bytes.fromhex("{value.hex()}")'
    if isinstance(value, Listing):
        return "\n".join(f"{s.mnemonic}: start {s.start}, cycles {s.cycles}" for s in value)
    if isinstance(value, Mapping):
        return _joined("{}", [f"{_shown(key)}: {_shown(item)}" for key, item in value.items()])
    if isinstance(value, tuple | list | set):
        items = sorted(map(_shown, value)) if isinstance(value, set) else list(map(_shown, value))
        return _joined("()" if isinstance(value, tuple) else "[]", items)
    return repr(value)


def _joined(brackets: str, items: list[str]) -> str:
    is_long = any(len(item) > 40 for item in items)
    if len(items) > _MOST_ITEMS:
        items = [*items[:3], "...", *items[-3:]]
    inside = ",\n".join(items).replace("\n", "\n ") if is_long else ", ".join(items)
    return brackets[0] + inside + brackets[1]
