"""Puts a script's buffers in a bare machine, and makes its calls for one set of inputs."""

import copy
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import partial
from typing import Self, TypeVar

from leaklab.errors import LeaklabError
from leaklab.evaluate.gate.runs import arguments
from leaklab.evaluate.gate.runs.calls import Argument, Call, Declassify, Slot, Structure
from leaklab.evaluate.gate.runs.library_calls import Aftermath, LibraryCalls
from leaklab.evaluate.gate.runs.naming import Naming
from leaklab.evaluate.gate.subject import Subject
from leaklab.simulator.bare import BareMachine
from leaklab.simulator.binary import MAX_MEMORY_BYTES, Binary, Symbol
from leaklab.simulator.debug_info import Parameter
from leaklab.simulator.machine import Machine, Machines
from leaklab.simulator.tracking import Course, Map, Report, Tracker

# Unused bytes on each side of a buffer, so that an overrun is seen.
_MAX_SIMILAR_NAMES = 3
_GUARD_BYTES = 128
_ALIGNMENT = 8

# The bytes of each secret and public slot, and of any range.
Inputs = Mapping[Slot, bytes]
# The same for many runs, with an item for each run.
ManyInputs = Mapping[Slot, list[bytes]]
_T = TypeVar("_T")


@dataclass
class Run:
    """A report for each call that was made. Those after an abort or an exit have empty ones."""

    inputs: Inputs
    reports: list[Report] = field(default_factory=list)
    setup_reports: list[Report] = field(default_factory=list)
    # For each of `reports`, a hash of all that had been made public by its end.
    declassified: list[int] = field(default_factory=list)
    # The function that did not return within the cycle limit.
    stuck_in: str | None = None
    aftermath: Aftermath = field(default_factory=Aftermath)
    # What ended a general run. An exact one raises it.
    error: LeaklabError | None = None

    def all_reports(self) -> list[Report]:
        return [*self.setup_reports, *self.reports]

    def cycles(self) -> int:
        return sum(report.cycles for report in self.all_reports())

    def reached(self) -> set[int]:
        return set[int]().union(*(report.reached for report in self.all_reports()))

    def route(self) -> tuple[object, ...]:
        """Is equal for two runs that had the same lengths and made the same choices."""
        return self.lengths(), *((report.flow, report.skips) for report in self.all_reports())

    def lengths(self) -> tuple[bytes, ...]:
        return tuple(data for slot, data in self.inputs.items() if slot.values)

    def public(self) -> tuple[bytes, ...]:
        return tuple(data for slot, data in self.inputs.items() if slot.kind != "secret")


class Harness:
    def __init__(self, subject: Subject, binary: Binary) -> None:
        self.binary, self._script = binary, subject.script
        self._abi = binary.board.cpu.abi
        names = [*self._script.symbols, *subject.public_returns]
        self._symbols = {name: self._require(name, subject) for name in names}
        self._parameters = {
            step: self._match(step) for step in self._script.steps if isinstance(step, Call)
        }

        self.labels = self._label_slots()
        self.naming, self._cycle_limit = Naming(self._script.slots, self._abi), subject.cycle_limit
        self._names = {
            call: self.naming.of_call(call.arguments, parameters)
            for call, parameters in self._parameters.items()
        }

        sizes: dict[Slot | Structure, int] = {
            slot: slot.size for slot in self._script.slots if not (slot.is_value or slot.symbol)
        }
        sizes |= {s: len(s.fields) * self._abi.pointer_bytes for s in self._script.structures}
        strides = [_GUARD_BYTES + size + -size % _ALIGNMENT for size in sizes.values()]
        *offsets, spare = itertools.accumulate(strides, initial=_GUARD_BYTES)
        entry = self.entries()[0].span.start
        self.bare = BareMachine(
            binary, entry, spare, subject.cycle_limit, peripherals=subject.on_board
        )
        self._spans = {
            thing: range(start := self.bare.stack_top + offset, start + size)
            for (thing, size), offset in zip(sizes.items(), offsets, strict=True)
        }
        edges = [
            self.bare.stack_top,
            *(e for span in self._spans.values() for e in (span.start, span.stop)),
            self.bare.end,
        ]
        called = {symbol.span for symbol in self.entries()}
        self.helpers = {f.span for f in binary.helpers()} - called
        objects = [*self._spans.values(), *(s.span for s in binary.symbols if not s.is_label)]
        self._map = Map(
            guards=list(zip(edges[::2], edges[1::2], strict=True)),
            helpers=merged((span.start, span.stop) for span in self.helpers),
            public_at=binary.marks["public"],
            secret_at=binary.marks["secret"],
            public_returns=[self._public_return(name) for name in subject.public_returns],
            objects=merged(((span.start, span.stop) for span in objects if span), gap=-1),
            stack_offset=self._abi.data_space + self._abi.stack_pointer_offset,
        )
        self._spans |= {
            slot: self._variable(slot, slot.symbol) for slot in self._script.slots if slot.symbol
        }
        self._library = LibraryCalls(subject, self.bare)
        # For inputs that give no value for a range.
        self._lengths = next(self._all_lengths())

    def other_lengths(self) -> Iterator[Inputs]:
        return (lengths for lengths in self._all_lengths() if lengths != self._lengths)

    def with_lengths(self, lengths: Inputs) -> Self:
        other = copy.copy(self)
        other._lengths = lengths
        return other

    def _all_lengths(self) -> Iterator[Inputs]:
        """Yields each combination of the ranges' values, from the largest."""
        ranges = [slot for slot in self._script.slots if slot.values]
        for values in itertools.product(*(slot.values[::-1] for slot in ranges)):
            yield {s: n.to_bytes(s.size, "little") for s, n in zip(ranges, values, strict=True)}

    def entries(self) -> list[Symbol]:
        return [self._symbols[call.function] for call in self._script.judged()]

    def narrow_secrets(self) -> Iterator[tuple[str, Parameter, Slot]]:
        """Yields each secret value that is narrower than its parameter, after its function."""
        for call, parameters in self._parameters.items():
            for argument, parameter in zip(call.arguments, parameters, strict=True):
                if isinstance(argument, Slot) and arguments.is_narrow(argument, parameter):
                    yield call.function, parameter, argument

    def start_of(self, name: str) -> int:
        return self._symbols[name].span.start

    def name_address(self, address: int) -> str:
        """Returns its buffer or variable with an offset, if it has one."""
        buffers = [(self.labels[s], span) for s, span in self._spans.items() if isinstance(s, Slot)]
        variables = [(s.name, s.span) for s in self.binary.symbols if not s.is_code]
        for name, span in buffers + variables:
            if address in span:
                return f"{name}+{address - span.start}"
        is_stack = 0 < self.bare.stack_top - address <= self.binary.board.cpu.stack_bytes
        return f"{address:#x}" + " on the stack" * is_stack

    def track(self, inputs: Inputs, course: Course | None = None) -> Run:
        machine = self.bare.machine.snapshot()
        course = course and replace(course, cycle_limit=min(course.cycle_limit, self._cycle_limit))
        tracker = Tracker(machine, self._map, course)
        self._library.attach(tracker)
        run, known = Run({**self._lengths, **inputs}), 0
        inputs = dict(run.inputs)
        for step in self._steps(machine, inputs, tracker):
            if isinstance(step, Declassify):
                span = self._part(step)
                tracker.engine.declassify_memory(span.start, span.stop)
                known = hash((known, machine.engine.read(span.start, len(span))))
                continue
            masks = self._pass(machine, step, inputs, tracker)
            report = tracker.call(
                self.start_of(step.function), masks, self._names[step][0] if course else {}
            )
            self._library.note(tracker, step.function, step.judged, run.aftermath)
            if report.overrun:  # first, since it is the likely cause of any fault after it
                run.error = LeaklabError(self._explain_overrun(*report.overrun))
            elif not (run.aftermath.stop or run.aftermath.failed_allocation):
                run.error = report.fault and self._explain_fault(report.fault, machine)
            if run.error and not course:
                raise run.error
            known = hash((known, report.declassified))
            (run.reports if step.judged else run.setup_reports).append(report)
            run.declassified += [known] * step.judged
            if run.error or not report.returned:
                if run.error or run.aftermath.stop or report.fault:
                    missing = len(self._script.judged()) - len(run.reports)
                    run.reports += [tracker.empty_report()] * missing
                    run.declassified += [known] * missing
                else:
                    run.stuck_in = step.function
                break
        return run

    def run(
        self,
        inputs: Inputs,
        perform: Callable[[Machine, int, int], object],
        set_up: Callable[[Machine, int], object] = Machine.call,
    ) -> None:
        """Runs without tracking. `perform` makes each judged call, given its address and index."""
        machine, judged = self.bare.machine.snapshot(), itertools.count()
        inputs = {**self._lengths, **inputs}
        for step in self._steps(machine, inputs, None):
            if isinstance(step, Call):
                self._pass(machine, step, inputs, None)
                address = self.start_of(step.function)
                if step.judged:
                    perform(machine, address, next(judged))
                else:
                    set_up(machine, address)

    def run_many(
        self, inputs: ManyInputs, count: int, perform: Callable[[Machines, int, int], object]
    ) -> None:
        """As `run`, for `count` runs. The engine takes each step for all of them."""
        machines, judged = Machines(self.bare.machine, count), itertools.count()
        known = {slot: [data] * count for slot, data in self._lengths.items()} | dict(inputs)

        def for_each_run(given: list[Argument], encode: Callable[[Inputs], _T]) -> list[_T]:
            """Only the values among `given` differ between runs, and most calls have none."""
            targets = (getattr(argument, "target", argument) for argument in given)
            slots = [one for one in targets if isinstance(one, Slot) and one.is_value]
            rows = list(zip(*(known[slot] for slot in slots), strict=True)) or [()] * count
            encoded = {row: encode(dict(zip(slots, row, strict=True))) for row in set(rows)}
            return [encoded[row] for row in rows]

        def fill(thing: Slot | Structure) -> None:
            fields = thing.fields if isinstance(thing, Structure) else []
            given = known.get(thing) if isinstance(thing, Slot) else None
            rows = given or for_each_run(fields, lambda one: self._contents(thing, one)[0])
            machines.write(self._spans[thing].start, rows)

        for step in self._in_order():
            if isinstance(step, Slot | Structure):
                fill(step)
            elif isinstance(step, Call):
                placed = for_each_run(step.arguments, partial(self._placed, step))
                lowest, stacks, registers = zip(*placed, strict=True)
                machines.write(lowest[0], stacks)
                machines.set_registers(registers)
                if step.judged:
                    perform(machines, self.start_of(step.function), next(judged))
                else:
                    machines.call(self.start_of(step.function))
                if step.result:
                    known[step.result] = list(map(self._result, machines.registers()))

    def _in_order(self) -> Iterator[Slot | Structure | Call | Declassify]:
        """Buffers are filled first, and each global variable in its turn."""
        yield from (one for one in self._spans if not (isinstance(one, Slot) and one.symbol))
        yield from self._script.steps

    def _steps(
        self, machine: Machine, inputs: dict[Slot, bytes], tracker: Tracker | None
    ) -> Iterator[Call | Declassify]:
        """Fills in memory, and yields the other steps. `inputs` gains the calls' results."""

        def fill(thing: Slot | Structure) -> None:
            contents, masks = self._contents(thing, inputs)
            machine.engine.write(self._spans[thing].start, contents)
            if tracker:
                tracker.mark(self._spans[thing].start, masks)
            if tracker and tracker.is_general:
                self._name(thing, tracker)

        for step in self._in_order():
            if isinstance(step, Slot | Structure):
                fill(step)
            else:
                yield step
            if isinstance(step, Call) and step.result:
                inputs[step.result] = self._result(machine.engine.registers())

    def _result(self, registers: list[int]) -> bytes:
        return b"".join(
            registers[number].to_bytes(self._abi.register_bytes, "little")
            for number in self._abi.registers_of([self._abi.pointer_bytes], 0)
        )

    def _name(self, thing: Slot | Structure, tracker: Tracker) -> None:
        span, word = self._spans[thing], Parameter("", "unsigned", self._abi.pointer_bytes)
        if isinstance(thing, Structure):
            fields = (self.naming.of_argument(field, word) for field in thing.fields)
            tracker.name(span.start, list(itertools.chain(*fields)))
        elif thing in self.naming.first:
            tracker.engine.name_memory(span.start, span.stop, self.naming.first[thing])

    def _public_return(self, name: str) -> int:
        start = self.start_of(name)
        aliases = [
            s.name
            for s in self.binary.symbols
            if s.is_code and s.span.start == start and s.name != name
        ]
        if aliases and self._symbols[name].span not in self.helpers:
            raise LeaklabError(
                f"{name} has the same code as {aliases[0]}, whose result would become public too. "
                "If the compiler merged them, build with -fno-ipa-icf."
            )
        return start

    def _require(self, name: str, subject: Subject) -> Symbol:
        if symbol := self.binary.find(name):
            return symbol
        if not self.binary.symbols and subject.is_linked:
            raise LeaklabError(
                f"{subject.files[0]} has no symbols. Check it before it is stripped."
            )
        names = [*self.binary.unlinked_names, *(symbol.name for symbol in self.binary.symbols)]
        close = _similar_names(name, list(dict.fromkeys(names)))
        hint = (
            f"Did you mean {' or '.join(close)}?"
            if close
            else "If it is static or inline, the compiler may have removed it."
        )
        raise LeaklabError(f"There is no function, variable or buffer named {name}. {hint}")

    def _match(self, call: Call) -> list[Parameter]:
        symbol = self._symbols[call.function]
        if not symbol.is_code:
            raise LeaklabError(f"{call.function} is a variable, not a function.")
        largest = [a.values[-1] if isinstance(a, Slot) and a.values else a for a in call.arguments]
        call = replace(call, arguments=largest)
        return arguments.match(call, self.binary.debug_info.prototype(symbol.span.start), self._abi)

    def _label_slots(self) -> dict[Slot, str]:
        """Returns a different name for each: its own, or else its parameter's if that is known."""
        names = {
            getattr(argument, "target", argument): parameter.name
            for call, parameters in self._parameters.items()
            for argument, parameter in zip(call.arguments, parameters, strict=True)
        }
        labels, uses = {}, Counter[str]()
        for slot in self._script.slots:
            label = slot.name or names.get(slot) or slot.position
            uses[label] += 1
            labels[slot] = label if uses[label] == 1 else f"{label} ({uses[label]})"
        return labels

    def _variable(self, slot: Slot, name: str) -> range:
        span = self._symbols[name].span
        if not any(s.writable and s.start <= span.start < s.end for s in self.binary.sections):
            raise LeaklabError(
                f"{name} is constant, so it cannot be filled in. Pass it as an argument."
            )
        if slot.size > len(span):
            raise LeaklabError(f"{name} has {len(span)} bytes, so it cannot hold {slot.size}.")
        return span[: slot.size]

    def _span(self, target: Slot | Structure | str) -> range:
        return self._symbols[target].span if isinstance(target, str) else self._spans[target]

    def _part(self, step: Declassify) -> range:
        whole = self._span(step.target)
        end = max(len(whole), step.offset) if step.length is None else step.offset + step.length
        if end > len(whole):
            name = step.target if isinstance(step.target, str) else step.target.name
            raise LeaklabError(f"{name} has {len(whole)} bytes, and `public` needs {end}.")
        return whole[step.offset : end]

    def _number(self, argument: Argument, inputs: Inputs) -> int:
        if isinstance(argument, int):
            return argument
        if isinstance(argument, Slot):
            return int.from_bytes(inputs[argument], "little")
        if isinstance(target := argument.target, Slot) and target.kind == "result":
            return self._number(target, inputs) + argument.offset
        address = self._span(target).start + argument.offset
        if isinstance(target, str) and self._symbols[target].is_code:
            return self._abi.function_pointer(address)
        return address % (1 << 8 * self._abi.pointer_bytes)

    def _encode(
        self, given: list[Argument], parameters: list[Parameter], inputs: Inputs
    ) -> tuple[list[bytes], list[bytes]]:
        pairs = [
            arguments.encode(argument, self._number(argument, inputs), parameter, self._abi)
            for argument, parameter in zip(given, parameters, strict=True)
        ]
        return [value for value, _ in pairs], [mask for _, mask in pairs]

    def _contents(self, thing: Slot | Structure, inputs: Inputs) -> tuple[bytes, bytes]:
        """Returns its bytes, and which of their bits are secret."""
        if isinstance(thing, Structure):
            word = Parameter("", "unsigned", self._abi.pointer_bytes)
            values, masks = self._encode(thing.fields, [word] * len(thing.fields), inputs)
            return b"".join(values), b"".join(masks)
        mask = b"\xff" if thing.kind == "secret" else b"\0"
        return inputs.get(thing, thing.contents.ljust(thing.size, b"\0")), mask * thing.size

    def _pass(
        self, machine: Machine, call: Call, inputs: Inputs, tracker: Tracker | None
    ) -> dict[int, int]:
        """Puts the arguments in place. Returns the secret bits of each register."""
        values, masks = self._encode(call.arguments, self._parameters[call], inputs)
        if tracker and tracker.is_general:
            masks = list(map(arguments.widened, masks, call.arguments, self._parameters[call]))
        lowest, stack, registers = self._place(values)
        secret_registers, secret_stack = self._abi.place(masks)
        machine.engine.write(lowest, stack)
        if tracker:  # the return address, below them, is public
            tracker.mark(lowest - _ALIGNMENT, bytes(_ALIGNMENT) + secret_stack)
            tracker.name(lowest, self._names[call][1] if tracker.is_general else [])
        machine.engine.set_registers(registers)
        return secret_registers

    def _placed(self, call: Call, inputs: Inputs) -> tuple[int, bytes, list[int]]:
        return self._place(self._encode(call.arguments, self._parameters[call], inputs)[0])

    def _place(self, values: list[bytes]) -> tuple[int, bytes, list[int]]:
        """Returns where the arguments on the stack start, their bytes, and every register."""
        in_registers, stack = self._abi.place(values)
        lowest = self.bare.stack_top - len(stack)
        lowest -= lowest % self._abi.stack_alignment
        pointer = lowest - self._abi.data_space - self._abi.stack_pointer_offset
        registers = {
            **self.binary.fixed_registers,
            **in_registers,
            self._abi.stack_pointer: pointer,
        }
        count = len(self.bare.machine.engine.registers())
        return lowest, stack, [registers.get(number, 0) for number in range(count)]

    def _explain_fault(self, fault: LeaklabError, machine: Machine) -> LeaklabError:
        """A large frame ends far below the stack, where an access looks like a wild pointer."""
        size = self.binary.board.cpu.stack_bytes
        pointer = machine.engine.registers()[self._abi.stack_pointer] + self._abi.data_space
        if not size < self.bare.stack_top - pointer < MAX_MEMORY_BYTES:
            return fault
        return LeaklabError(
            f"{fault}\nIt needs more than the {size // 1024} KB of stack that there is. Make its "
            "large arrays static, or check the functions that it calls."
        )

    def _explain_overrun(self, instruction: int, wrote: bool, address: int) -> str:
        function = self.binary.function_at(instruction)
        place = function.name if function else "The code"
        if line := self.binary.debug_info.line_at(instruction):
            place += f" ({line.file.name}:{line.number})"
        slots = {thing: span for thing, span in self._spans.items() if isinstance(thing, Slot)}
        if address < self.bare.stack_top + _GUARD_BYTES // 2 or not slots:
            return f"{place} reached above its arguments on the stack. Does the call lack some?"
        slot, span = min(
            slots.items(),
            key=lambda item: min(abs(address - item[1].start), abs(address - item[1].stop)),
        )
        return (
            f"{place} overran a buffer: it {'wrote' if wrote else 'read'} byte "
            f"{address - span.start} of {self.labels[slot]}, which has {slot.size}. Check "
            "the sizes in the call; a length should be an integer, since a public value is random."
        )


def _similar_names(name: str, names: list[str]) -> list[str]:
    """A namespace macro, or C++, adds to the name in the source or replaces its first words."""
    longer = [one for one in names if one.endswith(f"_{name}") or f"{len(name)}{name}" in one]
    same_end = [one for one in names if one.endswith(f"_{name.rpartition('_')[2]}")]
    return (longer or get_close_matches(name, names, n=1) or same_end)[:_MAX_SIMILAR_NAMES]


def merged(spans: Iterable[tuple[int, int]], gap: int = 0) -> list[tuple[int, int]]:
    """Sorts pairs of a start and an end, and joins those that are at most `gap` apart."""
    joined: list[tuple[int, int]] = []
    for start, stop in sorted(spans):
        if joined and start <= joined[-1][1] + gap:
            start, stop = joined[-1][0], max(stop, joined.pop()[1])
        joined.append((start, stop))
    return joined
