"""A measured value with its goal, and ways to measure time and memory."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

LEAKLAB = Path(sys.executable).with_name("leaklab")


@dataclass(frozen=True)
class Measurement:
    name: str
    value: float
    detail: str
    at_least: float | None = None
    at_most: float | None = None

    def met(self) -> bool:
        return (self.at_least or -np.inf) <= self.value <= (self.at_most or np.inf)

    def __str__(self) -> str:
        sign, bound = (">=", self.at_least) if self.at_least else ("<=", self.at_most)
        goal = f"{'met' if self.met() else 'MISSED'} ({sign} {bound:g})" if bound else "no goal"
        return f"{self.name:<60}{self.value:>9,.2f}  {goal:<15}{self.detail}"


def seconds(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    before = clock()
    work()
    return clock() - before


def peak_megabytes(*arguments: object) -> float:
    # GNU time is not always there, and a child of this large process would inherit its peak.
    probe = (
        "import resource, subprocess, sys; "
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return (
        int(subprocess.check_output([sys.executable, "-c", probe, LEAKLAB, *map(str, arguments)]))
        / 1024
    )
