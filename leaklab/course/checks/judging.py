"""Tests a student's function against a right one, and says what is wrong with it.

A hint names a mistake only if the function behaves as that mistake does in every test.
"""

import inspect
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import Any, NoReturn

import numpy as np

from leaklab.course.checks import trials
from leaklab.course.checks.relations import FEWEST_TESTS, difference, relation
from leaklab.course.checks.trials import NotYetError as NotYetError
from leaklab.course.checks.trials import Trial, attempt
from leaklab.course.checks.trials import Work as Work
from leaklab.course.checks.values import is_like, kind, same, shown

Case = Sequence[Any]
# From a hint to a function that has the mistake.
Mistakes = Mapping[str, Work]
# Returns why the next cells cannot use an answer whose values are right, or None.
Flaw = Callable[[Any], str | None]


def require(holds: object, hint: str) -> None:
    if not holds:
        raise NotYetError(hint)


def judge(
    work: Work,
    right: Work,
    cases: Iterable[Case],
    returns: str,
    mistakes: Mistakes,
    *,
    special: Mapping[str, Case] | None = None,
    also_right: Sequence[Work] = (),
    parts: Sequence[str] = (),
    flaw: Flaw | None = None,
    uses: Sequence[Callable[[Work], str]] = (),
    tolerance: float = 1e-5,
) -> None:
    """Raises `NotYetError` unless `work` answers as `right` does, and changes no argument.

    Every argument must vary among the `cases`, and the first should be small enough to read.
    `returns` describes the answer, and `parts` names those of a tuple. `special` has more cases,
    each under what is special about it. `uses` has the checks of exercises that this one may call.
    Two `mistakes` that are partials of one function are also tried together.
    """
    require_written(work)
    names = list(inspect.signature(right).parameters)
    noted = [*(("", case) for case in cases), *(special or {}).items()]
    wanted = [right(*case) for _, case in noted]
    tried = [attempt(work, dict(zip(names, case, strict=False))) for _, case in noted]

    def refuse(index: int, *lines: str) -> NoReturn:
        tried[index].refuse("\n".join(lines), f"{shown(wanted[index])}\nThat is {returns}.")

    for index, ((note, case), trial) in enumerate(zip(noted, tried, strict=True)):
        accepted = [wanted[index], *(model(*case) for model in also_right)]
        if any(same(trial.answer, one, tolerance) for one in accepted):
            continue
        _require_earlier(work, uses)
        if trial.has_answer and (cause := _cause(trial, tried, right, mistakes, parts, tolerance)):
            refuse(index, cause, *_about_arguments(work, cause_is_known=True))
        # An error in an ordinary test says more than a wrong value does.
        for later in range(index + 1, len(tried)) if trial.has_answer else ():
            if tried[later].error and not noted[later][0]:
                refuse(later, tried[later].why_no_answer(), *_about_arguments(work))
        if trial.has_answer:
            seen = difference(trial.answer, wanted[index], tolerance, returns, parts)
        else:
            seen = trial.why_no_answer()
        refuse(index, seen, *_about_arguments(work), *([f"In this test, {note}."] if note else []))
    for index, trial in enumerate(tried):
        if problem := (flaw and flaw(trial.answer)) or changes(trial):
            refuse(index, problem)


def require_written(work: Work) -> None:
    require(callable(work), "Give the check your function itself, without calling it.")
    name = getattr(work, "__name__", "Your function")
    empty = trials.is_empty(work)
    require(not empty, f"{name} returns nothing. Fill it in, and run its cell again.")


def changes(trial: Trial) -> str | None:
    if not trial.changed:
        return None
    return (
        f"The answer is right, but it changes {_listed(trial.changed)} in place, and so the "
        "notebook's own data. On an array, `x -= y` and `x[i] = y` do that. Make a new one."
    )


def not_whole(answer: Any) -> str | None:
    try:
        operator.index(answer)
    except TypeError:
        return "The value is right, but it is a float. The next cell needs an `int`."
    return None


def not_bytes(answer: Any) -> str | None:
    if isinstance(answer, bytes | bytearray):
        return None
    return f"The values are right, but in {kind(answer)}. The next cells need `bytes`."


def overflow_warning(work: Work, *arguments: Any) -> str:
    """The labs pass floats, but a student may go on to use the function on a set's raw samples."""

    def answer(dtype: type) -> Trial:
        codes = [
            (20_000 * one / abs(one).max()).round().astype(dtype)
            if isinstance(one, np.ndarray) and one.dtype.kind == "f"
            else one
            for one in arguments
        ]
        return attempt(work, {str(index): one for index, one in enumerate(codes)})

    raw, wide = answer(np.int16), answer(float)
    if not raw.has_answer or same(raw.answer, wide.answer, 1e-3):
        return ""
    return (
        " But take care: on int16 samples, as `traces.samples` holds, it overflows or rounds, and "
        "gives a wrong answer. Convert those with `.astype(float)`, as this lab's cells do."
    )


def fixed_rng() -> np.random.Generator:
    """Always the same numbers, so that a check says the same every time."""
    return np.random.default_rng(0)


def _cause(
    failed: Trial,
    tried: Sequence[Trial],
    right: Work,
    mistakes: Mistakes,
    parts: Sequence[str],
    tolerance: float,
) -> str | None:
    """Returns the simplest mistake that explains every answer."""
    answered = [trial for trial in tried if trial.has_answer]
    wanted = right(*failed.arguments.values())

    def matching(models: Iterable[tuple[str, Work]]) -> str | None:
        for hint, model in models if len(answered) >= min(FEWEST_TESTS, len(tried)) else ():
            if all(same(t.answer, attempt(model, t.arguments).answer, tolerance) for t in answered):
                return hint
        return None

    if hint := matching([*mistakes.items(), *_about_axes(right)]):
        return hint
    again = attempt(failed.work, failed.arguments).answer
    if is_like(failed.answer, wanted) and shown(failed.answer) != shown(again):
        return "It answers the same test differently each time. Does it keep old values?"
    if same(attempt(failed.work, _widened(failed.arguments)).answer, wanted, tolerance):
        return "It overflows a small integer type, such as uint8: with int64 it is right."
    given = [trial.answer for trial in answered]
    found = relation(given, [right(*t.arguments.values()) for t in answered], tolerance, parts)
    return found or matching(_two_at_once(mistakes))


def _two_at_once(mistakes: Mistakes) -> Iterator[tuple[str, Work]]:
    for (first, one), (second, other) in combinations(mistakes.items(), 2):
        if isinstance(one, partial) and isinstance(other, partial) and one.func is other.func:
            yield f"{first}\n{second}", partial(one, **other.keywords)


def _about_axes(right: Work) -> Iterator[tuple[str, Work]]:
    def with_tables(change: Work, *arguments: Any) -> Any:
        return right(*(change(a) if getattr(a, "ndim", 0) == 2 else a for a in arguments))

    hint = "It works along the wrong axis. Axis 0 goes down the rows, and axis 1 along a row."
    yield hint, partial(with_tables, np.transpose)
    yield "It takes the whole table as one list. Name an axis.", partial(with_tables, np.ravel)


def _widened(arguments: Mapping[str, Any]) -> dict[str, Any]:
    integers = (
        n for n, a in arguments.items() if isinstance(a, np.ndarray) and a.dtype.kind in "iu"
    )
    return {**arguments, **{name: arguments[name].astype(np.int64) for name in integers}}


def _require_earlier(work: Work, checks: Sequence[Callable[[Work], str]]) -> None:
    called = trials.globals_read(work)
    for check in checks:
        if (name := check.__name__) in called:
            try:
                check(called[name])
            except NotYetError:
                raise NotYetError(
                    f"It calls your `{name}`, which is not right yet. Go back to that exercise."
                ) from None


def _about_arguments(work: Work, *, cause_is_known: bool = False) -> Iterator[str]:
    if unused := trials.unused_arguments(work):
        yield f"It never uses {_listed(unused, 'or')}."
    if (variables := trials.variables_read(work)) and (unused or not cause_is_known):
        yield f"It reads {_listed(variables)} from the notebook. A test sets only the arguments."


def _listed(names: Sequence[str], joiner: str = "and") -> str:
    *others, last = (f"`{name}`" for name in names)
    return f"{', '.join(others)} {joiner} {last}" if others else last
