"""A measured value, and its goal."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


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
