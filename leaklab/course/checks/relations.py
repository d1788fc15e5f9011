"""Finds how wrong answers relate to the right ones, in ways that any exercise can go wrong.

A relation is named only if it holds in every test, and is worded as what was seen.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import permutations
from typing import Any

import numpy as np

from leaklab.course.checks.values import Floats, is_like, kind, numbers, same, shown
from leaklab.wording import counted

# Two answers can be in a relation by chance.
FEWEST_TESTS = 3

_Change = Callable[[Floats], Any]
_CHANGES: Mapping[str, _Change] = {
    "Every answer has the wrong sign.": np.negative,
    "Every answer is inverted: it is 1 minus the right one.": lambda right: 1 - right,
    "Those are the absolute values. Keep the sign.": np.abs,
    "That is the square of the right answer. Is a square root missing?": np.square,
    "That is the square root of the right answer.": np.sqrt,
    "That is 1 divided by the right answer. Is a fraction upside down?": np.reciprocal,
    "The right values are there, in reverse order.": lambda right: right[::-1],
    "The rows and columns are exchanged.": lambda right: right.T if right.ndim == 2 else None,
    "The entries under the diagonal are 0. Fill in the whole table.": np.triu,
    "The entries over the diagonal are 0. Fill in the whole table.": np.tril,
    "The first entry is missing.": lambda right: right[1:],
    "The last entry is missing, so there is 1 too few.": lambda right: right[:-1],
    "The last column is missing, so there is 1 too few.": lambda right: right[:, :-1],
    "That is the mean of the right values. Return them all.": np.mean,
    "That is the sum of the right values. Return them all.": np.sum,
    "That is the largest of the right values. Return them all.": np.max,
    "That is the index of the largest right value. Return the values.": np.argmax,
    "That is the first of the right values alone. Is `return` inside a loop?": lambda r: r[0],
    "That is the last of the right values alone. Collect them all.": lambda right: right[-1],
    "The answers are rounded down. Keep the fraction.": np.floor,
    "The answers are rounded towards 0. Keep the fraction.": np.trunc,
    "The answers are rounded up. Keep the fraction.": np.ceil,
}


def relation(
    given: Sequence[Any], wanted: Sequence[Any], tolerance: float, parts: Sequence[str] = ()
) -> str | None:
    """Each sequence has an answer for each test. `parts` names those of a tuple."""
    pairs = list(zip(given, wanted, strict=True))
    are_alike = all(is_like(*pair) for pair in pairs)
    if are_alike and isinstance(wanted[0], Mapping):
        return _in_values(pairs, tolerance)
    if len(pairs) < FEWEST_TESTS:
        return None
    if are_alike and _never_vary(given) and not _never_vary(wanted):
        return "It returns the same answer in every test, whatever its arguments are."
    if are_alike and parts:
        return _in_parts(given, wanted, tolerance, parts)
    arrays = ((numbers(ours), numbers(theirs)) for ours, theirs in pairs)
    numeric = [(ours, theirs) for ours, theirs in arrays if ours is not None and theirs is not None]
    with np.errstate(all="ignore"):
        return next(_in_numbers(numeric, tolerance), None) if len(numeric) == len(pairs) else None


def _never_vary(answers: Sequence[Any]) -> bool:
    return all(same(answer, answers[0], 0) for answer in answers)


def _in_parts(
    given: Sequence[Any], wanted: Sequence[Any], tolerance: float, parts: Sequence[str]
) -> str | None:
    def matches(ours: int, theirs: int) -> bool:
        return all(same(g[ours], w[theirs], tolerance) for g, w in zip(given, wanted, strict=True))

    indices = range(len(parts))
    if any(all(map(matches, indices, order)) for order in permutations(indices)):
        return "The right values are there, in another order."
    lines = []
    for index, name in enumerate(parts):
        if not matches(index, index):
            how = relation([g[index] for g in given], [w[index] for w in wanted], tolerance)
            lines += [f"For {name}: {how}"] if how else []
    return "\n".join(lines) or None


def _in_values(pairs: Sequence[tuple[Any, Any]], tolerance: float) -> str | None:
    if any(ours.keys() != theirs.keys() for ours, theirs in pairs):
        return None
    given = [ours[key] for ours, theirs in pairs for key in theirs]
    if _never_vary(given):
        return "The keys are right, but they all have the same value."
    how = relation(given, [value for _, theirs in pairs for value in theirs.values()], tolerance)
    return how and f"The keys are right. For the values: {how}"


def _in_numbers(pairs: Sequence[tuple[Floats, Floats]], tolerance: float) -> Iterator[str]:
    def holds(change: _Change, undo: _Change = np.asarray, margin: float = tolerance) -> bool:
        try:
            return all(same(undo(ours), change(theirs), margin) for ours, theirs in pairs)
        except (IndexError, TypeError, ValueError):  # the change is for another number of axes
            return False

    if pairs[0][1].ndim and holds(np.asarray, np.squeeze):
        yield "The values are right, but the shape has an extra axis, of length 1."
    if pairs[0][1].ndim and holds(np.ravel):
        yield "The values are right, but they are all in one row."
    yield from (hint for hint, change in _CHANGES.items() if holds(change))
    for order in permutations(range(3)):
        if holds(lambda right: right.transpose(order)):  # noqa: B023 (it is used at once)
            yield "The right values are there, with the axes in another order."
    if holds(np.asarray, lambda ours: ours[:-1]):
        yield "There is 1 too many: it is right without its last entry."
    if any(ours.shape != theirs.shape for ours, theirs in pairs):
        return
    if any(holds(lambda right: right.round(n), margin=1e-12) for n in range(5)):  # noqa: B023
        yield "The answers are rounded. Keep every digit."
    if holds(np.asarray, np.round):
        yield "It is close, but the answer must be a whole number."
    given, wanted = (np.concatenate([pair[side].ravel() for pair in pairs]) for side in (0, 1))
    usable = np.flatnonzero(np.isfinite(wanted) & (wanted != 0))
    if len(np.unique(wanted[usable])) >= FEWEST_TESTS:
        index = usable[np.abs(wanted[usable]).argmax()]
        ratio, step = given[index] / wanted[index], given[index] - wanted[index]
        if ratio and holds(lambda right: ratio * right):
            yield _times(ratio)
        if holds(lambda right: right + step):
            yield f"Every answer is {abs(step):,.6g} too {'large' if step > 0 else 'small'}."
    for bits in (16, 8):
        if (given != wanted).any() and not ((given - wanted) % 2**bits).any():
            yield f"The values have overflowed an integer of {bits} bits. Use a wider type."


def _times(ratio: float) -> str:
    factor = float(f"{max(abs(ratio), 1 / abs(ratio)):.4g}")
    size = f"{factor:,.0f}" if factor.is_integer() else factor
    sign = ", and has the wrong sign" * bool(ratio < 0)
    unit = " Check the unit." * (factor >= 10 and math.log10(factor).is_integer())
    return f"Every answer is {size} times too {'large' if abs(ratio) > 1 else 'small'}{sign}.{unit}"


def difference(
    given: Any, wanted: Any, tolerance: float, returns: str = "", parts: Sequence[str] = ()
) -> str:
    """Says where one wrong answer differs from the right one, and does not guess why."""
    if not is_like(given, wanted):
        return f"It returns {kind(given)}, and should return {returns or kind(wanted)}."
    if isinstance(wanted, Mapping | set):
        names = list(given)
        if extra := [name for name in names if name not in wanted]:
            return f"It has {shown(extra[0])}, which is not expected."
        if missing := [name for name in sorted(wanted) if name not in names]:
            return f"It lacks {shown(missing[0])}."
        if isinstance(wanted, set):
            return "It has a name more than once."
        key = next(key for key in wanted if not same(given[key], wanted[key], tolerance))
        return f"For {shown(key)}: {difference(given[key], wanted[key], tolerance)}"
    if parts:
        return "\n".join(
            f"For {name}: "
            + ("Right." if same(ours, theirs, tolerance) else difference(ours, theirs, tolerance))
            for name, ours, theirs in zip(parts, given, wanted, strict=True)
        )
    ours, theirs = numbers(given), numbers(wanted)
    if ours is not None and theirs is not None:
        if isinstance(wanted, bytes) and ours.shape != theirs.shape:
            if isinstance(given, bytes) and given == theirs.astype(np.int64).tobytes():
                return "Each value has become 8 bytes. `bytes` copies an array's memory: use uint8."
            return f"It returns {kind(given)}, not {len(wanted)}."
        if ours.shape != theirs.shape:
            return f"Its shape is {ours.shape}, and should be {theirs.shape}."
        if np.isnan(ours).any():
            return (
                "It returns NaN, which is not a number. That comes from 0 / 0, the mean of "
                "nothing, or a value out of range, as in the square root of a negative number."
            )
        if theirs.ndim:
            wrong = np.argwhere(abs(ours - theirs) > tolerance * abs(theirs).max())
            first = tuple(wrong[0])
            return (
                f"It is wrong in {len(wrong):,} of {counted(theirs.size, 'value')}. "
                f"At index {wrong[0].tolist()} it has {ours[first]:.6g}, not {theirs[first]:.6g}."
            )
    return f"It returns {shown(given)}, not {shown(wanted)}."
