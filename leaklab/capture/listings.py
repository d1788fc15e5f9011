"""The instructions behind a trace's cycles, from the simulator."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any, overload

from leaklab import firmware, tables
from leaklab.capture import simulated_target
from leaklab.capture.experiment import Experiment
from leaklab.capture.inputs.batches import make_batch
from leaklab.display import Result, Summary
from leaklab.errors import LeaklabError, check_range
from leaklab.simulator.binary import Binary
from leaklab.simulator.debug_info import Line
from leaklab.simulator.disassembly import instructions_at
from leaklab.store.format import MAX_TRACES
from leaklab.wording import counted

MAX_CYCLES = 1_000_000
_MOST_SHOWN = 60


@dataclass(frozen=True, slots=True)
class Instruction:
    """One run of one instruction. `file` and `line` are None without debug information."""

    # Its first cycle, counted from the trigger's rise, and how many it took.
    start: int
    cycles: int
    address: int
    text: str
    function: str
    file: str | None
    line: int | None

    @property
    def mnemonic(self) -> str:
        return self.text.split()[0]


class Listing(Result, Sequence[Instruction]):
    """Instructions in the order that they ran. A slice is a listing too."""

    simulated = True

    def __init__(self, instructions: Sequence[Instruction]) -> None:
        self._instructions = instructions

    def __len__(self) -> int:
        return len(self._instructions)

    @overload
    def __getitem__(self, index: int) -> Instruction: ...
    @overload
    def __getitem__(self, index: slice) -> "Listing": ...
    def __getitem__(self, index: int | slice) -> "Instruction | Listing":
        if isinstance(index, slice):
            return Listing(self._instructions[index])
        return self._instructions[index]

    @property
    def cycles(self) -> int:
        return sum(one.cycles for one in self._instructions)

    def during(self, start: int, stop: int) -> "Listing":
        """Returns those that ran in any cycle from `start` up to, but not including, `stop`."""
        return Listing([one for one in self if start - max(one.cycles, 1) < one.start < stop])

    def summary(self) -> Summary:
        size = f"{counted(len(self), 'instruction')} in {counted(self.cycles, 'simulated cycle')}"
        rows: list[tuple[object, ...]] = [("cycle", "takes", "address", "instruction", "source")]
        for one in self[:_MOST_SHOWN]:
            source = f"{one.function}, {one.file}:{one.line}" if one.file else one.function
            rows.append((one.start, one.cycles, hex(one.address), one.text, source))
        hidden = len(self) - _MOST_SHOWN
        notes = [f"Take a slice to see the other {hidden:,}."] if hidden > 0 else []
        return Summary(
            brief=f"of {size}", heading=size, listing=tables.lines(rows, left=5), notes=notes
        )

    def to_json(self) -> dict[str, Any]:
        instructions = [asdict(one) for one in self]
        return {"simulated": self.simulated, "cycles": self.cycles, "instructions": instructions}


def listing(experiment: Experiment, index: int = 0) -> Listing:
    """Returns what runs inside the trigger, on the simulator, for the inputs of one trace.

    Those are the inputs of trace `index` from `record` with the same experiment and its secrets
    kept. An instruction that an IT block skips is listed too.
    """
    if not isinstance(experiment, Experiment):
        raise LeaklabError(f"A listing takes an Experiment, not a {type(experiment).__name__}.")
    check_range("The trace's number", index, 0, MAX_TRACES - 1)
    follower = Follower(experiment, MAX_CYCLES)
    steps, total = follower.steps(index)
    ends = [*(start for _, start in steps[1:]), total]
    found = []
    for (address, start), end in zip(steps, ends, strict=True):
        text, function, line = follower.place(address)
        source = (line.file.name, line.number) if line else (None, None)
        found.append(Instruction(start, end - start, address, text, function, *source))
    return Listing(found)


class Follower:
    """Boots an experiment's firmware once, and follows any of its traces."""

    def __init__(self, experiment: Experiment, most_cycles: int) -> None:
        self._most_cycles = most_cycles
        self._experiment, self._target = experiment, simulated_target.boot(experiment)
        variant, cc, opt = experiment.variant, experiment.cc, experiment.opt
        self.elf = experiment.elf or firmware.build(variant, experiment.board, cc=cc, opt=opt).elf
        self._binary = Binary(self.elf, self._target.board, variant)
        self._texts: dict[int, str] = {}
        self.place = cache(self._place)

    def steps(self, index: int, seed: int | None = None) -> tuple[list[tuple[int, int]], int]:
        """Returns each instruction's address and first cycle, and the cycles of them all."""
        target = self._target
        experiment = self._experiment if seed is None else self._experiment.with_seed(seed)
        batch = make_batch(experiment, target.dialect, range(index, index + 1))
        requests = batch.conversation.requests()
        runs = target.machine.follow(requests)
        batch.conversation.check(runs.replies, runs.reply_lengths, index)
        if not 0 < (total := int(runs.cycles[0])) <= self._most_cycles:
            raise LeaklabError(
                f"A listing covers 1 to {self._most_cycles:,} cycles, and this region has "
                f"{total:,}. Choose another region, or a shorter message."
            )
        return target.machine.profile(requests[0].tobytes(), most_steps=2 * total).steps, total

    def have_one_flow(self, rows: range) -> bool:
        """Whether these traces all run the same instructions."""
        batch = make_batch(self._experiment, self._target.dialect, rows)
        return len(set(self._target.machine.follow(batch.conversation.requests()).flows)) == 1

    def _place(self, address: int) -> tuple[str, str, Line | None]:
        """Returns an instruction's text, its function and its line."""
        if address not in self._texts:
            found = instructions_at(self._target.machine, self._target.board, address)
            self._texts |= {at: text for at, _, text in found}
        line = self._binary.debug_info.line_at(address)
        return self._texts[address], self._binary.name_at(address), line
