"""Sends a large set to the disk as it is written, so that its memory can be used again.

Filling the page cache is slower than the simulator, most of all in a virtual machine.
"""

import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

# A smaller set stays in memory, where the analysis that follows finds it.
LARGE_BYTES = 512 << 20
IS_POSSIBLE = hasattr(os, "posix_fadvise")
_FILES_UNDER_WAY = 8


class WriteBehind:
    """Nothing waits for it. If the disk cannot keep up, files stay in memory as usual."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._asked: deque[Future[None]] = deque(maxlen=_FILES_UNDER_WAY)
        self._under_way: deque[str] = deque()

    def add(self, path: str) -> None:
        if len(self._asked) < _FILES_UNDER_WAY or self._asked[0].done():
            self._asked.append(self._thread.submit(self._send, path))

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _send(self, path: str) -> None:
        _release(path)
        self._under_way.append(path)
        if len(self._under_way) > _FILES_UNDER_WAY:
            _release(self._under_way.popleft())


def _release(path: str) -> None:
    """Starts writing the pages that are not on the disk yet, and frees those that are."""
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
