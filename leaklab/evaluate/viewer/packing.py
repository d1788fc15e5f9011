"""Arrays and text as the page stores them: gzip in base64, which no content can break out of."""

import base64
import gzip
from typing import Any

import numpy as np

from leaklab.analysis.arrays import Array


def pack(content: bytes) -> str:
    return base64.b64encode(gzip.compress(content, compresslevel=4, mtime=0)).decode()


def pack_words(words: Array, dtype: str) -> str:
    """Stores every word's first byte, then every second byte, and so on, which packs smaller."""
    return pack(np.ascontiguousarray(words, dtype).view(np.uint8).reshape(-1, 4).T.tobytes())


def pack_values(values: Array, step: float = 0.0) -> dict[str, Any]:
    """Returns float32 `words`, each of which stands for word * scale + offset.

    With a `step`, the values are rounded to its multiples. What is not finite becomes NaN.
    """
    floats = np.asarray(values, np.float64)
    finite = floats[np.isfinite(floats)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    # Values that are far from zero would lose their differences in a float32.
    offset = low if low > high / 2 > 0 or high < low / 2 < 0 else 0.0
    size = max(abs(low - offset), abs(high - offset))
    step = step if step > size * 1e-30 else 0.0
    scale = step or (1.0 if 1e-20 < size < 1e30 or not size else size)
    words = (floats - offset) / scale
    words = np.where(np.isfinite(words), np.round(words) if step else words, np.nan)
    return {"words": pack_words(words, "<f4"), "scale": scale, "offset": offset}
