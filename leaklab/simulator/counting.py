"""Compares the counts of runs, and says which instructions brought the counted values together."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from leaklab.simulator import _engine
from leaklab.simulator.terms import COLUMN, TERMS

# Each register and each byte of memory holds a value of its own. The other terms have one latch.
_HELD_IN_MANY_PLACES = ("register", "overwrite")
# Those of a `Meeting`, which is too slow to make for every event.
_Fields = tuple[int, int | None, int | None, int]


def compare_rows(counts: NDArray[np.uint8]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Returns, for each column, sum(even rows) - sum(odd rows), and sum((count - mean)^2)."""
    return _engine.compare_rows(np.ascontiguousarray(counts))


@dataclass(frozen=True)
class Meeting:
    # The address of the instruction that brings the new value.
    instruction: int
    # Of the one that left the old value. None if the term has none, or it was there at the call.
    earlier: int | None
    # A register's number or an address, as the term says.
    place: int | None
    count: int


class Explanation:
    """Every event of one call. `addresses` has the instruction that each cycle belongs to."""

    def __init__(self, log: list[tuple[int, int, int, int, tuple[int, int]]]) -> None:
        self._events: dict[tuple[int, int], list[_Fields]] = defaultdict(list)
        # For each term and place, when it was last driven and by which instruction.
        drivers: dict[tuple[str, int], tuple[int, int]] = {}
        terms, addresses = list(TERMS.values()), []
        for order, (cycle, column, instruction, bits, (start, size)) in enumerate(log):
            term, earlier = terms[column], None
            if term.name == "clock":
                addresses.append(instruction)
            if not term.counts_bits:
                continue
            if term.held_by:
                places = range(start, start + size) if term.held_by in _HELD_IN_MANY_PLACES else [0]
                keys = [(term.held_by, at ^ (term.name == "register_neighbour")) for at in places]
                _, earlier = max(filter(None, map(drivers.get, keys)), default=(0, None))
                if term.held_by == term.name:
                    drivers.update(dict.fromkeys(keys, (order, instruction)))
            self._events[cycle, column].append(
                (instruction, earlier, start if size else None, bits)
            )
        self.addresses = np.array(addresses, np.uint32)
        # For each address that was written, the last instruction that did so.
        self.stores = {at: last[1] for (name, at), last in drivers.items() if name == "overwrite"}

    def meetings(self, cycle: int, term: str) -> list[Meeting]:
        """Returns the events in one cycle of a term that counts bits, the largest count first."""
        found = (Meeting(*fields) for fields in self._events.get((cycle, COLUMN[term]), ()))
        return sorted(found, key=lambda meeting: -meeting.count)
