"""Lab 7."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from itertools import product
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from leaklab import hardware
from leaklab.course.checks.judging import Mistakes, NotYetError, Work, fixed_rng, judge, require
from leaklab.course.checks.trials import unused_arguments
from leaklab.errors import LeaklabError
from leaklab.evaluate import Subject, check
from leaklab.firmware import subject
from leaklab.simulator.bare import BareMachine
from leaklab.simulator.binary import Binary

_Q = 3329
_WORD = 2**32
_TABLE = (12, 5, 6, 11, 9, 0, 10, 13, 3, 14, 15, 8, 4, 7, 1, 2)
_BUILDS = tuple(product(("cortex-m0", "cortex-m3", "cortex-m4"), ("O0", "O2", "Os")))
_CYCLE_LIMIT = 100_000
_PICK = "unsigned pick(unsigned a) { if (a >= 1000) a -= 1000; return a; }\n"
_NOT_A_MASK = "It acts as if its mask were 0 or 1. A mask is all zeros or all ones."
_INVERTED = "It acts as if its mask were inverted."

_Builds = Sequence[tuple[str, str]]  # (core, opt)
_Inputs = Sequence[tuple[int, ...]]


def verdicts(work: Work) -> str:
    def right(file: Path, call: str, cc: str, cores: list[str], opts: list[str]) -> Any:
        return {(core, opt): _verdict_on_pick(core, opt) for core, opt in product(cores, opts)}

    def changed(change: Work) -> Work:
        return lambda *arguments: change(right(*arguments), *arguments[3:])

    mistakes: Mistakes = {
        "Its keys are (opt, core). Make them (core, opt).": changed(
            lambda found, *_: {key[::-1]: value for key, value in found.items()}
        ),
        "It pairs the first core with the first level, and so on. Try every pair.": changed(
            lambda found, *both: {key: found[key] for key in zip(*both, strict=True)}
        ),
        "It stops after the first core. Is `return` inside the loop?": changed(
            lambda found, cores, opts: {(cores[0], opt): found[cores[0], opt] for opt in opts}
        ),
        "It acts as if the `Subject` were not given `opt`.": changed(
            lambda found, *_: {(core, opt): found[core, "O2"] for core, opt in found}
        ),
        "It acts as if the `Subject` were not given `core`.": changed(
            lambda found, *_: {(core, opt): found["cortex-m4", opt] for core, opt in found}
        ),
    }
    with _pick() as file:
        cases = [(file, "pick(secret32)", "gcc", ["cortex-m0", "cortex-m4"], ["O0", "O2"])]
        judge(work, right, cases, "a dict from each pair (core, opt) to its verdict", mistakes)
    # Each test takes a build, and the student may have only one compiler, so the code must show it.
    for name in unused_arguments(work):
        raise NotYetError(f"It is right for one test, but it never uses `{name}`.")
    return "One verdict for each build."


@contextmanager
def _pick() -> Iterator[Path]:
    with TemporaryDirectory() as scratch:
        file = Path(scratch, "pick.c")
        file.write_text(_PICK, encoding="utf-8")
        yield file


@cache
def _verdict_on_pick(core: str, opt: str) -> str:
    with _pick() as file:
        return check(Subject(file, call="pick(secret32)", cc="gcc", core=core, opt=opt)).verdict


def reduce(file: Path) -> str:
    return _reduce(file, _BUILDS)


def _reduce(file: Path, builds: _Builds) -> str:
    def masked(mask: Work) -> Work:
        return lambda a: a - _Q + (_Q & mask(int(a < _Q)))

    mistakes: Mistakes = {
        _NOT_A_MASK: masked(lambda bit: bit),
        f"{_NOT_A_MASK} Only 1 is subtracted.": lambda a: a - (a >= _Q),
        _INVERTED: masked(lambda bit: bit - 1),
        "It subtracts Q from the small values, and not from the large.": lambda a: (
            a - _Q * (a < _Q)
        ),
        "It always subtracts Q.": lambda a: a - _Q,
        "It never subtracts Q.": lambda a: a,
    }
    inputs = [(a,) for a in range(2 * _Q)]
    return _judge([file], "reduce(secret32)", lambda a: a % _Q, inputs, mistakes, builds)


def multiply(*files: Path) -> str:
    def right(key: int, x: int, mask: Work = lambda top: -(top & 1), reduces: bool = True) -> int:
        def once(a: int) -> int:
            return a - _Q * (a >= _Q)

        total = 0
        for shift in range(16):
            total = once(2 * total) + (x & mask(key << shift >> 15))
            total = once(total) if reduces else total
        return total

    mistakes: Mistakes = {
        _NOT_A_MASK: partial(right, mask=lambda top: top & 1),
        _INVERTED: partial(right, mask=lambda top: (top & 1) - 1),
        "It acts as if its mask came from all the key's bits so far. Keep one bit.": partial(
            right, mask=lambda top: -top
        ),
        "It adds x whatever the key's bit is.": partial(right, mask=lambda top: -1),
        "It does not reduce the sum after it adds x.": partial(right, reduces=False),
    }
    edges = product((1, 0, 0x8000, 0xFFFF), (_Q - 1, 0, 1))
    inputs = [*edges, *map(tuple, fixed_rng().integers(0, (2**16, _Q), (200, 2)).tolist())]
    try:
        return _judge(files, "multiply(secret32, secret32)", right, inputs, mistakes)
    except NotYetError:
        for file in files[1:]:
            try:
                _reduce(file, _BUILDS[:1])
            except NotYetError:
                raise NotYetError(
                    "It calls your `reduce`, which is not right yet. Go back to that exercise."
                ) from None
        raise


def to_bit(file: Path) -> str:
    def right(a: int) -> int:
        return (2 * a + _Q // 2) // _Q & 1

    mistakes: Mistakes = {
        "It returns a mask of all ones, where the answer is 1.": lambda a: -right(a),
        "It leaves the answer in the top bit.": lambda a: right(a) << 31,
        "Every answer is inverted.": lambda a: 1 - right(a),
    }
    return _judge([file], "to_bit(secret32)", right, [(a,) for a in range(_Q)], mistakes)


def substitute(file: Path) -> str:
    mistakes: Mistakes = {
        _NOT_A_MASK: lambda index: _TABLE[index] & 1,
        "It returns 15, the OR of nearly all entries. Its mask must keep only one.": lambda _: 15,
        "Only the last entry is ever kept. Each step must keep what was found before.": (
            lambda index: _TABLE[index] * (index == 15)
        ),
    }
    inputs = [(index,) for index in range(len(_TABLE))]
    return _judge([file], "substitute(secret32)", _TABLE.__getitem__, inputs, mistakes)


def _judge(
    files: Sequence[Path],
    call: str,
    right: Work,
    inputs: _Inputs,
    mistakes: Mistakes,
    builds: _Builds = _BUILDS,
) -> str:
    """Every build must give the right answers, and pass `check`."""
    require(
        files and all(isinstance(f, str | PathLike) and Path(f).suffix == ".c" for f in files),
        "Give the check the path that `lab.write` returned.",
    )
    for file in files:
        require(Path(file).is_file(), f"{file} is missing. Run the cell that writes it again.")
    name = call.partition("(")[0]
    for core, opt in builds:
        board, build = hardware.cores()[core], f"the {core} at -{opt}"
        with TemporaryDirectory() as scratch:
            try:
                elf = subject.link(
                    [Path(file) for file in files],
                    [name],
                    board,
                    Path(scratch),
                    cc="gcc",
                    opt=opt,
                    flags=(),
                    folder=Path(),
                )
                given = _answers(Binary(elf, board, name), name, inputs)
                if mistake := _mistake(name, given, right, mistakes):
                    raise NotYetError(f"On {build}, {mistake}")
                result = check(Subject(elf, call=call, core=core, cycle_limit=_CYCLE_LIMIT))
            except LeaklabError as error:
                raise NotYetError(str(error)) from None
        for finding in result.failing():
            line = f" `{finding.source}`" if finding.source else ""
            raise NotYetError(
                f"The answers are right, but it leaks on {build}: {finding.function}{line} has "
                f"`{finding.instruction}`. {finding.problem}"
            )
        require(result.verdict == "pass", f"On {build}, the check is inconclusive. {result.reason}")
    return f"All nine builds pass, and each gives {len(inputs):,} correct answers."


def _answers(binary: Binary, name: str, inputs: _Inputs) -> dict[tuple[int, ...], int]:
    if (symbol := binary.find(name)) is None:
        raise NotYetError(f"There is no function {name}.")
    bare = BareMachine(binary, symbol.span.start, 0, _CYCLE_LIMIT, peripherals=False)
    machine, registers = bare.machine, list(bare.machine.engine.registers())
    registers[bare.abi.stack_pointer] = bare.stack_top
    machine.engine.set_registers(registers)
    given = {}
    for arguments in inputs:
        machine.call(symbol.span.start, *arguments)
        given[arguments] = machine.engine.registers()[0]
    return given


def _mistake(
    name: str, given: Mapping[tuple[int, ...], int], right: Work, mistakes: Mistakes
) -> str | None:
    wrong = [arguments for arguments, answer in given.items() if answer != right(*arguments)]
    if not wrong:
        return None
    first = wrong[0]
    answer = f"{given[first]:#x}" if given[first] >= 2**16 else given[first]
    test = f"{name}({', '.join(map(str, first))}) returns {answer}, not {right(*first)}."
    for hint, model in mistakes.items():
        if all(model(*arguments) % _WORD == answer for arguments, answer in given.items()):
            return f"{test} {hint}"
    if len(wrong) == 1:
        return f"{test} Every other answer is right."
    if len(first) == 1 and wrong[-1][0] - first[0] == len(wrong) - 1:
        return f"{test} It is wrong from {first[0]} to {wrong[-1][0]}, and nowhere else."
    return f"{test} It is wrong in {len(wrong):,} of {len(given):,} tests."
