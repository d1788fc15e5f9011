"""A simulated target. It knows UART bytes and the trigger pin, not what the bytes mean."""

import copy
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from leaklab.errors import LeaklabError
from leaklab.hardware import Board
from leaklab.simulator import _engine
from leaklab.simulator.counting import Explanation
from leaklab.simulator.models import Model, as_model
from leaklab.simulator.program import Program
from leaklab.simulator.settings import FrontEnd, PowerModel
from leaklab.simulator.terms import TERMS

# About 25 times the slowest request that the kit's own firmware serves.
CYCLE_LIMIT = 100_000_000


@dataclass(frozen=True)
class Runs:
    """The results of a batch of requests. `replies` holds them all, one after another."""

    replies: NDArray[np.uint8]
    reply_lengths: NDArray[np.uint32]
    # Between the trigger's edges, or 0 where it never rose.
    cycles: NDArray[np.uint32]
    # Only from `follow`: a hash of the instructions run between the edges.
    flows: NDArray[np.uint64]
    # Only from `record`.
    clipped: NDArray[np.bool_]
    # Only from `record`: how many of the traces ran in vector lanes.
    in_lanes: int


@dataclass(frozen=True)
class Profile:
    """What one request did between the trigger's edges."""

    # For each instruction that ran: its address, how often it ran, and its total cycles.
    costs: list[tuple[int, int, int]]
    # How far the stack grew below the function that raised the trigger.
    stack_bytes: int
    # The first instructions in the order that they ran: each one's address and first cycle.
    steps: list[tuple[int, int]]


@dataclass(frozen=True)
class Counts:
    """A row for each request, and in it one entry for each cycle from the trigger's rise."""

    # The last axis has each term's count, in the order of `TERMS`.
    counts: NDArray[np.uint8]
    # The instruction that the cycle belongs to.
    addresses: NDArray[np.uint32]
    runs: Runs


@dataclass(frozen=True)
class Watched:
    """What a machine did with one request, in cycles from its start."""

    reply: bytes
    # Each change of the trigger, and whether it rose.
    edges: list[tuple[int, bool]]
    # The edges at which a row of samples begins.
    starts: list[int]
    cycles: int


class Probe:
    """A power model and a front end, as the engine takes them."""

    def __init__(self, power: Model | PowerModel, front_end: FrontEnd) -> None:
        self.as_json = _as_json(power, front_end)


def _as_json(power: Model | PowerModel, front_end: FrontEnd) -> tuple[str, str]:
    model = as_model(power)
    return json.dumps(model.for_engine()), json.dumps(vars(front_end.for_model(model)))


def _check_returned(returned: bool) -> None:
    if not returned:
        raise LeaklabError("A call was still running at the cycle limit.")


class Machine:
    """Starts at reset. `engine` has its registers, memory and cycle count."""

    def __init__(self, program: Program, board: Board, cycle_limit: int = CYCLE_LIMIT) -> None:
        self.program = program
        baseline_cpu = os.environ.get("LEAKLAB_BASELINE_CPU", "")
        description = json.dumps(asdict(board))
        self.engine = _engine.Machine(description, program.flash, cycle_limit, baseline_cpu)

    def boot(self) -> None:
        """Runs until the firmware waits for a request, and checks that it could receive one."""
        self.exchange(b"")
        if problem := self.engine.serial_problem():
            raise LeaklabError(f"The simulated target cannot be talked to: {problem}.")

    def snapshot(self) -> Self:
        """Returns an independent machine in this one's state."""
        other = copy.copy(self)
        other.engine = self.engine.copy()
        return other

    def exchange(self, request: bytes) -> bytes:
        """Sends bytes, and returns what the firmware sends before it waits for more."""
        with self.naming_faults():
            return self.engine.exchange(request)

    def call(self, function: str | int, *arguments: int) -> int:
        """Calls a function by name or address, and returns the cycles that it took."""
        address = self.program.symbols[function].start if isinstance(function, str) else function
        before = self.engine.cycles()
        with self.naming_faults():
            self.engine.call(address, list(arguments))
        return self.engine.cycles() - before

    def follow(self, requests: NDArray[np.uint8]) -> Runs:
        """Serves each row from the present state, which it leaves unchanged."""
        with self.naming_faults():
            return Runs(**self.engine.follow(np.ascontiguousarray(requests)))

    def profile(self, request: bytes, most_steps: int = 0) -> Profile:
        """Serves one request from the present state, which it leaves unchanged."""
        with self.naming_faults():
            return Profile(*self.engine.profile(request, most_steps))

    def values(self, request: bytes) -> NDArray[np.uint32]:
        """As `profile`. Returns rows of an instruction's address and a value that it moved."""
        with self.naming_faults():
            return self.engine.values(request).reshape(-1, 2)

    def record(
        self,
        requests: NDArray[np.uint8],
        seeds: NDArray[np.uint64],
        power: Model | PowerModel,
        front_end: FrontEnd,
        samples: NDArray[np.int16],
    ) -> Runs:
        """As `follow`, and fills a row of `samples` for each request, with noise from its seed."""
        return Recorder(self, power, front_end).record(requests, seeds, samples)

    def watch(
        self,
        request: bytes,
        probe: Probe,
        seeds: list[int],
        samples: NDArray[np.int16],
        *,
        rising: bool = True,
    ) -> Watched:
        """As `exchange`, and fills a row of `samples` from each edge, while rows are left."""
        with self.naming_faults():
            return Watched(*self.engine.watch(request, probe.as_json, seeds, rising, samples))

    def count(self, requests: NDArray[np.uint8], cycles: int) -> Counts:
        """As `record`, but returns each term's count in each cycle, without weights or noise."""
        counts = np.empty((len(requests), cycles, len(TERMS)), np.uint8)
        addresses = np.zeros((len(requests), cycles), np.uint32)
        with self.naming_faults():
            runs = self.engine.count(np.ascontiguousarray(requests), counts, addresses)
        return Counts(counts, addresses, Runs(**runs))

    def count_call(
        self, function: int, counts: NDArray[np.uint8], addresses: NDArray[np.uint32]
    ) -> int:
        """Makes a call whose arguments are already in place, and returns the cycles that it took.

        It fills `counts`, which has a row for each cycle and a column for each term, and
        `addresses` with the instruction that each cycle belongs to.
        """
        before = self.engine.cycles()
        with self.naming_faults():
            _check_returned(self.engine.count_call(function, counts, addresses))
        return self.engine.cycles() - before

    def explain_call(self, function: int) -> Explanation:
        """Makes a call whose arguments are already in place, on a copy, and keeps every event."""
        with self.naming_faults():
            returned, log = _engine.Machines(self.engine, 1).log_call(function)
        _check_returned(returned)
        return Explanation(log.reshape(-1, 6))

    @contextmanager
    def naming_faults(self) -> Iterator[None]:
        try:
            yield
        except _engine.Fault as fault:
            address, cause = fault.args
            name = self.program.name_at(address)
            place = f"in {name} at {address:#010x}" if name else f"at {address:#010x}"
            raise LeaklabError(f"The simulated code stopped {place}: {cause}") from None


class Recorder:
    """Records from a machine's present state. It gets faster with use, and threads can share it."""

    def __init__(self, machine: Machine, power: Model | PowerModel, front_end: FrontEnd) -> None:
        self._engine = machine.engine.recorder(*_as_json(power, front_end))
        self._naming_faults = machine.naming_faults

    def record(
        self, requests: NDArray[np.uint8], seeds: NDArray[np.uint64], samples: NDArray[np.int16]
    ) -> Runs:
        requests, seeds = np.ascontiguousarray(requests), np.ascontiguousarray(seeds)
        with self._naming_faults():
            return Runs(**self._engine.record(requests, seeds, samples))


class Machines:
    """Copies of a machine, which all take each step. A sequence has an item for each."""

    def __init__(self, machine: Machine, count: int) -> None:
        self._engine = _engine.Machines(machine.engine, count)
        self._naming_faults = machine.naming_faults

    def registers(self) -> list[list[int]]:
        return self._engine.registers()

    def set_registers(self, values: Sequence[list[int]]) -> None:
        self._engine.set_registers(np.array(values, np.uint32))

    def write(self, address: int, data: Sequence[bytes]) -> None:
        self._engine.write(address, b"".join(data))

    def call(self, function: int) -> None:
        with self._naming_faults():
            self._engine.call(function)

    def count_call(
        self,
        function: int,
        cycles: tuple[int, int],
        counts: NDArray[np.uint8],
        addresses: NDArray[np.uint32],
    ) -> None:
        """As a machine's, into the `cycles` from a start to a stop of each one's row.

        Cycles after the return belong to the last instruction.
        """
        with self._naming_faults():
            _check_returned(self._engine.count_call(function, cycles, counts, addresses))
