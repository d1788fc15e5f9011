"""Lab 2."""

import dis
import math
import sys
from functools import partial
from types import FrameType
from typing import Any

import numpy as np

from leaklab.analysis.intermediates import ghash_steps
from leaklab.course.checks.judging import Mistakes, Work, fixed_rng, judge, not_whole, require
from leaklab.course.checks.trials import attempt, instructions, with_helpers
from leaklab.course.checks.values import Floats

_REDUCTION = 0xE1 << 120
_LOOK_UPS = ("BINARY_SUBSCR", "BUILD_MAP", "BUILD_CONST_KEY_MAP")
# These branch in C, where the check cannot follow the path.
_CHOOSERS = ("min", "max", "sorted", "where", "choose", "select")


def _blocks() -> list[tuple[bytes]]:
    rng = fixed_rng()
    plain = [bytes(15) + b"\x07", b"\x80" + bytes(14) + b"\xff", bytes(16), b"\xff" * 16]
    return [(block,) for block in (*plain, *(rng.bytes(16) for _ in range(12)))]


def additions(work: Work) -> str:
    def right(h: bytes) -> int:
        return int.from_bytes(h).bit_count()

    mistakes: Mistakes = {
        "That counts the zeros. The branch is taken for a 1.": lambda h: 128 - right(h),
        "That is H itself, as a number. Count how often the branch is taken.": int.from_bytes,
        "That adds the values of the bytes. The loop looks at single bits.": sum,
        "That counts the bytes that are not 0. The loop looks at single bits.": (
            lambda h: 16 - h.count(0)
        ),
        "That is the length of H in bits, without its leading zeros.": (
            lambda h: int.from_bytes(h).bit_length()
        ),
        "That counts the digit 1 in hexadecimal, not in binary.": lambda h: h.hex().count("1"),
        "It looks only at the first byte.": lambda h: right(h[:1]),
        "It looks at 127 bits, and misses the lowest.": lambda h: right(h) - h[-1] % 2,
        "It looks at 127 bits, and misses the highest.": lambda h: right(h) - h[0] // 128,
    }
    judge(work, right, _blocks(), "a count from 0 to 128", mistakes)
    return "That is the Hamming weight of H."


def reductions(work: Work) -> str:
    def right(
        block: bytes, order: Any = "big", steps: int = 128, bit: int = 0, added: int = _REDUCTION
    ) -> int:
        return _walk(int.from_bytes(block, order), steps, bit, added)[0]

    mistakes: Mistakes = {
        "That is the block's own weight. But each reduction changes `v`, by the constant "
        "0xE1 << 120, and so the later overflows.": partial(right, added=0),
        "It reads the block as little-endian. It is big-endian.": partial(right, order="little"),
        "It tests the lowest bit after the shift. Take it before the shift.": partial(right, bit=1),
        "It runs 127 iterations, not 128.": partial(right, steps=127),
        "It runs 129 iterations, not 128.": partial(right, steps=129),
        "It stops after the first iteration. Is `return` inside the loop?": partial(right, steps=1),
        "The reduction's constant is not shifted to the top of `v`.": partial(right, added=0xE1),
        "That counts the iterations with no reduction.": lambda block: 128 - right(block),
        "That is `v` itself. Return the count.": (
            lambda block: _walk(int.from_bytes(block), 128, 0, _REDUCTION)[1]
        ),
    }
    judge(work, right, _blocks(), "a count from 0 to 128", mistakes)
    return "They depend on the block alone."


def _walk(v: int, steps: int, bit: int, added: int) -> tuple[int, int]:
    """Returns the number of reductions, and the last v."""
    count = 0
    for _ in range(steps):
        overflow = v >> bit & 1
        v, count = v >> 1 ^ added * overflow, count + overflow
    return count, v


def fit(work: Work) -> str:
    def solve(cycles: Floats, *columns: Any) -> Any:
        return np.linalg.lstsq(np.column_stack(columns), cycles, rcond=None)

    def right(added: Any, reduced: Any, cycles: Floats) -> Any:
        return tuple(solve(cycles, np.ones(len(cycles)), added, reduced)[0])

    def separately(added: Any, reduced: Any, cycles: Floats) -> tuple[float, ...]:
        return (*np.polyfit(added, cycles, 1)[::-1], np.polyfit(reduced, cycles, 1)[0])

    no_base = "It fits no base. A cost that every run pays once needs a column of ones."
    mistakes: Mistakes = {
        no_base: lambda a, r, cycles: solve(cycles, a, r)[0],
        f"{no_base} Yours is 0.": lambda a, r, cycles: (0.0, *solve(cycles, a, r)[0]),
        "That is all that `lstsq` returns. The costs are its first item, `[0]`.": (
            lambda a, r, cycles: solve(cycles, np.ones(len(a)), a, r)
        ),
        "It uses only the first three runs. Use them all.": (
            lambda a, r, cycles: right(a[:3], r[:3], cycles[:3])
        ),
        "It fits each count alone. Fit them together, in one table.": separately,
        "The costs are rounded. Keep the fractions.": lambda a, r, y: np.round(right(a, r, y)),
        "The costs are cut to whole numbers. Keep the fractions.": (
            lambda a, r, y: np.trunc(right(a, r, y))
        ),
    }
    rng, cases = fixed_rng(), []
    for count, base, a, r in ((6, 900, 7, 2), (50, 2500.5, 3.25, -1.5), (300, 12_000, 70, 9)):
        added, reduced = rng.binomial(128, 0.5, (2, count))
        noise = rng.normal(0, 2, count) * (count > 6)
        cases.append((added, reduced, base + a * added + r * reduced + noise))
    judge(work, right, cases, "(base, a, r)", mistakes, parts=("base", "a", "r"), tolerance=1e-4)
    return "It recovers the costs of made-up devices."


def weight_of_h(work: Work) -> str:
    def right(
        cycles: float,
        block: bytes,
        costs: tuple[float, ...],
        base_sign: int = 1,
        r_sign: int = 1,
        power: int = 1,
        whole: Work = round,
    ) -> Any:
        base, a, r = costs
        reduced = sum(ghash_steps.reductions(block))
        return whole((cycles - base_sign * base - r_sign * r * reduced) / a**power)

    mistakes: Mistakes = {
        "It rounds down. A fit is never exact, so 69.98 must give 70.": partial(
            right, whole=math.floor
        ),
        "It rounds up. A fit is never exact, so 70.02 must give 70.": partial(
            right, whole=math.ceil
        ),
        "A weight is a whole number, so round it.": partial(right, whole=float),
        "It leaves the base in the time.": partial(right, base_sign=0),
        "It leaves the cost of the reductions in the time.": partial(right, r_sign=0),
        "It adds the cost of the reductions, which is in the time already.": partial(
            right, r_sign=-1
        ),
        "That is the additions' time. It does not divide by the cost of one.": partial(
            right, power=0
        ),
        "It divides only the reductions' cost by a. Are brackets missing?": (
            lambda cycles, block, costs: round(
                cycles - costs[0] + right(0, block, (0, *costs[1:]), whole=float)
            )
        ),
        "It exchanges a and r. The costs are (base, a, r).": (
            lambda cycles, block, costs: right(cycles, block, (costs[0], costs[2], costs[1]))
        ),
        "It rounds the costs. Round only the answer.": (
            lambda cycles, block, costs: right(cycles, block, tuple(map(round, costs)))
        ),
        "It counts the ones in the block, and not its reductions.": (
            lambda cycles, block, costs: round(
                (cycles - costs[0] - costs[2] * int.from_bytes(block).bit_count()) / costs[1]
            )
        ),
        "It subtracts the cost of one reduction, not of them all.": (
            lambda cycles, _, costs: round((cycles - costs[0] - costs[2]) / costs[1])
        ),
    }
    rng, cases = fixed_rng(), []
    for weight, error, (base, a, r) in (
        (61, 0, (900.0, 7.0, 3.0)),
        (70, -0.2, (2500.0, 3.0, 4.0)),
        (55, 0.3, (12_000.3, 2.5, 9.4)),
        (64, -1e-9, (1400.0, 2.0, 0.0)),
    ):
        block = rng.bytes(16)
        cycles = base + a * weight + r * sum(ghash_steps.reductions(block)) + error
        cases.append((cycles, block, (base, a, r)))
    judge(work, right, cases, "a weight, as an int", mistakes, flaw=not_whole, uses=[reductions])
    return "One time gives the weight."


def bits_learned(work: Work) -> str:
    def right(weight: int, log: Work = math.log2, learned: bool = True) -> float:
        left = log(math.comb(128, weight))
        return float(128 - left if learned else left)

    no_log = "Bits are a logarithm of the number of keys."
    mistakes: Mistakes = {
        "That is what is still unknown. Return what was learned.": partial(right, learned=False),
        "That uses the natural logarithm. Bits need base 2.": partial(right, log=math.log),
        "That uses logarithms to base 10. Bits need base 2.": partial(right, log=math.log10),
        "That is in natural logarithms. Bits need base 2.": lambda w: right(w) * math.log(2),
        "That counts the orders of the ones too. Use `math.comb`.": (
            lambda w: 128 - math.log2(math.perm(128, w))
        ),
        f"That is how many times fewer keys are left. {no_log}": lambda w: 2 ** right(w),
        f"That is the share of the keys that is left. {no_log}": lambda w: 2 ** -right(w),
        f"That is how many keys are left. {no_log}": lambda w: math.comb(128, w),
    }
    cases = [(64,), (1,), (0,), (50,), (77,), (128,)]
    judge(work, right, cases, "one number, in bits", mistakes)
    return "The most common weight reveals 3.8 bits."


def step(work: Work) -> str:
    def right(
        z: int,
        v: int,
        bit: int,
        z_mask: Work = lambda bit: -bit,
        v_mask: Work = lambda v: -(v & 1),
        late: bool = False,
    ) -> tuple[int, int]:
        shifted = v >> 1 ^ _REDUCTION & v_mask(v)
        return z ^ (shifted if late else v) & z_mask(bit), shifted

    not_a_mask = "which is 0 or 1. A mask is all zeros or all ones."
    mistakes: Mistakes = {
        f"It masks `v` with `bit` itself, {not_a_mask}": partial(right, z_mask=lambda bit: bit),
        f"It masks the reduction with the overflow itself, {not_a_mask}": partial(
            right, v_mask=lambda v: v & 1
        ),
        "It adds `v` when `bit` is 0, and not when it is 1.": partial(
            right, z_mask=lambda bit: bit - 1
        ),
        "Its mask for `v` has 32 bits, but `v` has 128.": partial(
            right, z_mask=lambda bit: -bit % 2**32
        ),
        "It adds to `z` with `+`. In GHASH, addition is XOR.": (
            lambda z, v, bit: (z + v * bit, right(z, v, bit)[1])
        ),
        "It adds `v` whatever `bit` is.": partial(right, z_mask=lambda _: -1),
        "It takes the overflow after the shift. Take it before the shift.": partial(
            right, v_mask=lambda v: -(v >> 1 & 1)
        ),
        "The reduction follows `bit`. It must follow the lowest bit of `v`.": (
            lambda z, v, bit: right(z, v, bit, v_mask=lambda _: -bit)
        ),
        "It adds the new `v` to `z`. Add `v` before it is shifted.": partial(right, late=True),
    }
    rng = fixed_rng()
    cases = [(0b1100, 0b1010, 1), (0, 0, 0)]
    for low, bit in np.ndindex(4, 2):
        z, v = (int.from_bytes(rng.bytes(16)) for _ in range(2))
        cases.append((z, v & ~3 | low, bit))
    judge(work, right, cases, "the new (z, v)", mistakes, parts=("`z`", "`v`"), tolerance=0)

    paths = [_flow(work, case) for case in cases]
    for (z, v, bit), path in zip(cases, paths, strict=True):
        require(
            path == paths[0],
            f"The answers are right, but Python takes another path for step({z:#x}, {v:#x}, {bit}) "
            "than for step(0xc, 0xa, 1). An `if`, `and`, `or` or loop depends on the inputs.",
        )
    functions = with_helpers(work)
    code = [one for function in functions for one in instructions(function)]
    called = {one.argval for one in code if one.opcode in dis.hasname}
    called -= {getattr(function, "__name__", "") for function in functions}
    for name in _CHOOSERS:
        require(
            name not in called,
            f"The answers are right, but `{name}` hides an `if`. Choose with a mask.",
        )
    require(
        not any(one.opname in _LOOK_UPS or one.argrepr == "[]" for one in code),
        "The answers are right, but it uses indexing. An address that depends on a secret leaks "
        "through a cache, so choose with a mask.",
    )
    return "The answers are right, and Python took the same path for each."


def _flow(work: Work, arguments: tuple[int, ...]) -> tuple[int, ...]:
    """The bytecode that ran."""
    offsets = []

    def note(frame: FrameType, event: str, _: Any) -> Any:
        frame.f_trace_opcodes = True
        offsets.append(frame.f_lasti)
        return note

    earlier = sys.gettrace()

    def traced() -> None:
        sys._getframe().f_trace_opcodes = True  # or Python 3.12 reports none
        sys.settrace(note)
        try:
            work(*arguments)
        finally:
            sys.settrace(earlier)

    attempt(traced, {})  # which keeps what it prints off the screen
    return tuple(offsets)
