"""Counts the power model's terms in each cycle of the judged calls, and aligns the runs."""

from bisect import bisect_right
from collections import ChainMap
from functools import cached_property
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from leaklab.errors import LeaklabError
from leaklab.evaluate.gate.runs.harness import Harness, Inputs, ManyInputs
from leaklab.simulator.counting import Explanation, Meeting
from leaklab.simulator.machine import Machine, Machines
from leaklab.simulator.terms import TERMS

MAX_CYCLES = 2_000_000
# Explaining a longer call would take too much memory for the one line that it adds.
_MAX_EXPLAINED_SET_UP = 200_000
# A last store's data comes after its call has returned.
_SPARE_CYCLES = 2
# More than any instruction takes.
_LONGEST_VISIT = 1024
# Each has a copy of the RAM.
_MACHINES_AT_ONCE = 32

Counts = NDArray[np.uint8]
Addresses = NDArray[np.uint32]


class Timeline:
    """One run, on which others are aligned. It has a row for each cycle, call after call."""

    def __init__(self, harness: Harness, inputs: Inputs) -> None:
        self._harness, self._inputs = harness, inputs
        lengths: list[int] = []
        harness.run(inputs, lambda machine, function, _: lengths.append(machine.call(function)))
        if sum(lengths) > MAX_CYCLES:
            raise LeaklabError(
                f"The power channel takes up to {MAX_CYCLES:,} cycles, and this lasts "
                f"{sum(lengths):,}. Check a part of it."
            )
        self._edges = [0, *accumulate(length + _SPARE_CYCLES for length in lengths)]
        self.counts = np.empty((self._edges[-1], len(TERMS)), np.uint8)
        # The instruction of each row.
        alone = {slot: [data] for slot, data in inputs.items()}
        self.addresses: Addresses = self._run(alone, self.counts[None])[0]
        # An instruction after which another run was seen to differ from this one.
        self.parts_at: int | None = None

    def count(self, inputs: ManyInputs, counts: Counts) -> None:
        """Fills in the counts of other runs, each in the row of the same instruction.

        A cycle that another run lacks counts as zero. One that only it has is left out.
        """
        for start in range(0, len(counts), _MACHINES_AT_ONCE):
            part = slice(start, start + _MACHINES_AT_ONCE)
            some = {slot: column[part] for slot, column in inputs.items()}
            differs = self._run(some, counts[part]) != self.addresses
            for run in np.flatnonzero(differs.any(axis=1)).tolist():
                self.parts_at = self.parts_at or int(self.addresses[differs[run].argmax() - 1])
                other = Timeline(self._harness, {slot: data[run] for slot, data in some.items()})
                _, own, others = np.intersect1d(self._keys, other._keys, return_indices=True)
                counts[start + run] = 0
                counts[start + run, own] = other.counts[others]

    def cycle(self, row: int) -> int:
        """Returns the row's cycle, counted from the start of the first judged call."""
        return row - _SPARE_CYCLES * self._call_of(row)

    def meetings(self, row: int, term: str) -> list[Meeting]:
        call = self._call_of(row)
        return self._explanations[call].meetings(row - self._edges[call], term)

    def store_before_call(self, row: int, address: int) -> int | None:
        """Returns the instruction of an earlier call, or of the set-up, that last wrote there."""
        calls = [call.stores for call in self._explanations[: self._call_of(row)]]
        return ChainMap(*reversed(calls), self._set_up_stores).get(address)

    def _call_of(self, row: int) -> int:
        return bisect_right(self._edges, row) - 1

    def _run(self, inputs: ManyInputs, counts: Counts) -> Addresses:
        addresses = np.zeros(counts.shape[:2], np.uint32)

        def perform(machines: Machines, function: int, call: int) -> None:
            rows = self._edges[call], self._edges[call + 1]
            machines.count_call(function, rows, counts, addresses)

        self._harness.run_many(inputs, len(counts), perform)
        return addresses

    @cached_property
    def _explanations(self) -> list[Explanation]:
        found: list[Explanation] = []

        def perform(machine: Machine, function: int, _: int) -> None:
            found.append(machine.explain_call(function))
            machine.call(function)

        self._harness.run(self._inputs, perform)
        return found

    @cached_property
    def _set_up_stores(self) -> dict[int, int]:
        stores: dict[int, int] = {}

        def set_up(machine: Machine, function: int) -> None:
            before = machine.snapshot()
            if machine.call(function) <= _MAX_EXPLAINED_SET_UP:
                stores.update(before.explain_call(function).stores)
            else:
                stores.clear()

        self._harness.run(self._inputs, lambda machine, at, _: machine.call(at), set_up)
        return stores

    @cached_property
    def _keys(self) -> NDArray[np.int64]:
        """Names each row by its instruction, how often that has run, and the cycle within it."""
        starts = np.flatnonzero(np.diff(self.addresses.astype(np.int64), prepend=-1))
        lengths = np.diff(starts, append=len(self.addresses))
        order = np.argsort(self.addresses[starts], kind="stable")
        in_order = self.addresses[starts][order]
        visits = np.empty_like(starts)
        visits[order] = np.arange(len(starts)) - np.searchsorted(in_order, in_order)
        within = np.arange(len(self.addresses)) - np.repeat(starts, lengths)
        low = np.repeat(visits, lengths) * _LONGEST_VISIT + within
        return np.asarray(self.addresses.astype(np.int64) << 32 | low)
