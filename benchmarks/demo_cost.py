"""The time and the disk space that `leaklab demo` takes on each board."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from measurement import Measurement

from leaklab import hardware


def _cpu_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def _found(output: bytes) -> str:
    """A demo that is small because it finds nothing would be no gain."""
    results = json.loads(output)["results"]
    broken = sum(bool(one["forgery_accepted"] or one["cpa"]["right"]) for one in results)
    (masked,) = (one for one in results if one["second_order"])
    verdicts = f"{masked['power']['verdict']}, and {masked['second_order']['verdict']} in pairs"
    return f"{broken} of {len(results)} secrets found; masked: {verdicts}"


def on_each_board(boards: Iterable[str] = ()) -> Iterator[Measurement]:
    """Each run builds its own firmware."""
    for board in boards or hardware.boards():
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "demo")
            command = [str(Path(sys.executable).with_name("leaklab")), "demo", "--board", board]
            began, cpu = time.perf_counter(), _cpu_seconds()
            done = subprocess.run(
                [*command, "--seed", "1", "-o", folder, "--json"],
                env=os.environ | {"LEAKLAB_CACHE": f"{scratch}/firmware"},
                check=True,
                capture_output=True,
            )
            taken, cpu = time.perf_counter() - began, _cpu_seconds() - cpu
            size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
        yield Measurement(f"demo on {board}, seconds", taken, f"{cpu:.0f} of CPU", at_most=60)
        yield Measurement(f"demo on {board}, MB", size / 1e6, _found(done.stdout), at_most=200)
