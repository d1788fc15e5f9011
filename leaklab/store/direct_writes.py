"""Writes a large set's samples straight to the disk, while the next ones are made.

Copying them to the page cache can take longer than simulating them, as it does in a virtual
machine. It would also push everything else out of that cache.
"""

import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from leaklab.store.format import PAGE_BYTES, write_file

# A smaller set stays in the cache, where the analysis that follows finds it.
LARGE_BYTES = 512 << 20
_DIRECT = getattr(os, "O_DIRECT", 0)
_MOST_AT_ONCE = 4


class DirectWrites:
    """Threads may share it."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_MOST_AT_ONCE)
        self._room = threading.Semaphore(_MOST_AT_ONCE)
        self._writes: dict[int, Future[None]] = {}

    def write(self, first_row: int, path: Path, content: memoryview, ending: bytes) -> None:
        """`content` must not change afterwards. If the disk is behind, the cache takes it."""
        if self._room.acquire(blocking=False):
            self._writes[first_row] = self._threads.submit(_write, path, content, ending)
            self._writes[first_row].add_done_callback(lambda _: self._room.release())
        else:
            write_file(path, [content, ending], durable=False)

    def has_written(self, rows: int) -> bool:
        return all(write.done() for first, write in self._writes.copy().items() if first < rows)

    def wait_for(self, rows: int) -> None:
        """Returns when the first `rows` rows are written, or raises what stopped that."""
        for first_row in sorted(self._writes.copy()):
            if first_row < rows:
                self._writes.pop(first_row).result()

    def close(self) -> None:
        self._threads.shutdown()


def _write(path: Path, content: memoryview, ending: bytes) -> None:
    def opener(name: str, flags: int) -> int:
        return os.open(name, flags | _DIRECT, 0o666)

    done = 0
    # Some file systems refuse. The ordinary write below then does it all, or reports the error.
    with suppress(OSError), open(path, "wb", buffering=0, opener=opener) as file:
        done = file.write(content[: len(content) // PAGE_BYTES * PAGE_BYTES])
    with path.open("ab" if done else "wb") as rest:
        rest.writelines([content[done:], ending])
