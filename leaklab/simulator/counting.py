"""Compares the counts of runs, and says which instructions brought the counted values together."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from leaklab.simulator import _engine
from leaklab.simulator.terms import COLUMN, TERMS

# Each register and each byte of memory holds a value of its own. The other terms have one latch.
_HELD_IN_MANY_PLACES = ("register", "overwrite")
# Events are made into Python's objects, which are large, this many at a time.
_EVENTS_AT_ONCE = 2**16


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

    def __init__(self, log: NDArray[np.uint32]) -> None:
        """A row has a cycle, a term's column, an instruction, a count, and a place and its size."""
        self._log, self._earlier = log, np.full(len(log), -1, np.int64)
        # For each term and place, when it was last driven and by which instruction.
        drivers: dict[tuple[str, int], tuple[int, int]] = {}
        terms, firsts = list(TERMS.values()), range(0, len(log), _EVENTS_AT_ONCE)
        events = chain.from_iterable(log[at : at + _EVENTS_AT_ONCE].tolist() for at in firsts)
        for order, (_, column, instruction, _, start, size) in enumerate(events):
            if (term := terms[column]).counts_bits and term.held_by:
                places = range(start, start + size) if term.held_by in _HELD_IN_MANY_PLACES else [0]
                keys = [(term.held_by, at ^ (term.name == "register_neighbour")) for at in places]
                self._earlier[order] = max(filter(None, map(drivers.get, keys)), default=(0, -1))[1]
                if term.held_by == term.name:
                    drivers.update(dict.fromkeys(keys, (order, instruction)))
        self.addresses = log[log[:, 1] == COLUMN["clock"], 2]
        # For each address that was written, the last instruction that did so.
        self.stores = {at: last[1] for (name, at), last in drivers.items() if name == "overwrite"}
        self._by_cycle = log[:, 0].argsort(kind="stable")
        self._cycles = log[self._by_cycle, 0]

    def meetings(self, cycle: int, term: str) -> list[Meeting]:
        """Returns the events in one cycle of a term that counts bits, the largest count first."""
        first, stop = self._cycles.searchsorted(np.array([cycle, cycle + 1], np.uint32))
        events = self._by_cycle[first:stop]
        found = (
            Meeting(instruction, None if earlier < 0 else earlier, start if size else None, bits)
            for (_, column, instruction, bits, start, size), earlier in zip(
                self._log[events].tolist(), self._earlier[events].tolist(), strict=True
            )
            if column == COLUMN[term]
        )
        return sorted(found, key=lambda meeting: -meeting.count)
