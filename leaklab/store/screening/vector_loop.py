"""The innermost loop of first-order TVLA, written for LLVM in vectors of 16 samples.

Numba would make the same arithmetic from a plain loop, but not with a prefetch in it. A group's
rows lie at random in a batch, so without one the loop waits for memory for half of its time.
LLVM splits these vectors to fit any processor.

Numba's cache does not notice a change here: touch kernel.py too.
"""

from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16

_INDEX, _INT, _FLOAT = ir.IntType(64), ir.IntType(32), ir.FloatType()
_INTS, _FLOATS = ir.VectorType(_INT, LANES), ir.VectorType(_FLOAT, LANES)
# The arguments of llvm.prefetch after the address: to read, into the nearest cache, as data.
_PREFETCH = _INT(0), _INT(3), _INT(1)


def _add_rows(
    _: Any, samples: Any, first: Any, rows: Any, count: Any, reference: Any, work: Any, powers: Any
) -> Any:
    """Takes the first `count` of `rows`, which is a constant, and prefetches as many more.

    With d = samples[row, first + k] - reference[k], for at least 16 values of k, it does:

        work[0, k] += d;  work[1, k] += d^2, modulo 2^32;  work[2, k] += d^2, as a float32
        powers[0, row] = sum of d^2;  powers[1, row] = sum of d^4

    Every array is contiguous.
    """
    signature = types.void(samples, first, rows, count, reference, work, powers)

    def emit(context: Any, code: Any, _: Any, values: Any) -> None:
        arguments = [
            context.make_array(kind)(context, code, value) if hasattr(kind, "ndim") else value
            for kind, value in zip(signature.args, values, strict=True)
        ]
        arguments[3] = count.literal_value
        _emit(code, samples.dtype, arguments)

    return signature, emit


add_rows: Any = intrinsic(prefer_literal=True)(_add_rows)


def _emit(code: Any, sample: Any, arguments: list[Any]) -> None:
    samples, first, rows, count, reference, work, powers = arguments
    narrow = ir.VectorType(ir.IntType(sample.bitwidth), LANES)
    widen = code.sext if sample.signed else code.zext

    def at(array: Any, row: Any, column: Any) -> Any:
        return code.gep(
            array.data, [code.add(code.mul(row, code.extract_value(array.shape, 1)), column)]
        )

    def vector(start: Any, k: Any, kind: Any) -> Any:
        return code.bitcast(code.gep(start, [k]), kind.as_pointer())

    def call(name: str, result: Any, *given: Any, **flags: Any) -> Any:
        kind = ir.FunctionType(result, [value.type for value in given])
        return code.call(cgutils.get_or_insert_function(code.module, kind, name), given, **flags)

    # Where no more rows follow, it prefetches the first again.
    places = [_INDEX(i) for i in range(2 * count)]
    places = [code.select(code.icmp_signed("<", i, rows.nitems), i, _INDEX(0)) for i in places]
    numbers = [code.load(code.gep(rows.data, [i])) for i in places]
    starts = [at(samples, row, first) for row in numbers]
    zeros = partial(cgutils.alloca_once_value, code, _FLOATS(None))
    by_row = [(zeros(), zeros()) for _ in range(count)]

    def step(k: Any, is_new: Any = None) -> None:
        usual = code.load(vector(reference.data, k, _INTS), align=1)
        kinds = enumerate([_INTS, _INTS, _FLOATS])
        columns = [vector(at(work, _INDEX(i), _INDEX(0)), k, kind) for i, kind in kinds]
        sums, wrapped, rounded = (code.load(column, align=1) for column in columns)
        for start, later, (squares, fourths) in zip(starts, starts[count:], by_row, strict=False):
            call("llvm.prefetch.p0", ir.VoidType(), vector(later, k, ir.IntType(8)), *_PREFETCH)
            d = code.sub(widen(code.load(vector(start, k, narrow), align=1), _INTS), usual)
            d = d if is_new is None else code.select(is_new, d, _INTS(None))
            single = code.sitofp(d, _FLOATS)
            square = code.fmul(single, single)
            sums, wrapped = code.add(sums, d), code.add(wrapped, code.mul(d, d))
            rounded = code.fadd(rounded, square)
            code.store(code.fadd(code.load(squares), square), squares)
            fourth = call("llvm.fmuladd.v16f32", _FLOATS, square, square, code.load(fourths))
            code.store(fourth, fourths)
        for value, column in zip((sums, wrapped, rounded), columns, strict=True):
            code.store(value, column, align=1)

    # The last step ends with the row, and leaves out the lanes that the one before has taken.
    last = code.sub(reference.nitems, _INDEX(LANES))
    with cgutils.for_range_slice(code, _INDEX(0), last, _INDEX(LANES)) as (k, _):
        step(k)
    taken = code.and_(code.neg(code.trunc(last, _INT)), _INT(LANES - 1))
    taken = code.insert_element(_INTS(None), taken, _INT(0))
    taken = code.shuffle_vector(taken, taken, _INTS(None))
    step(last, code.icmp_signed(">=", _INTS(list(range(LANES))), taken))
    for row, totals in zip(numbers, by_row, strict=False):
        for power, lanes in enumerate(totals):
            given = _FLOAT(-0.0), code.load(lanes)
            total = call("llvm.vector.reduce.fadd.v16f32", _FLOAT, *given, fastmath=["reassoc"])
            code.store(code.fpext(total, ir.DoubleType()), at(powers, _INDEX(power), row))
