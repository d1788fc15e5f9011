"""Lab 6."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from leaklab.course.checks.cpa import WEIGHT
from leaklab.course.checks.judging import (
    Mistakes,
    NotYetError,
    Work,
    changes,
    fixed_rng,
    judge,
    overflow_warning,
    require,
    require_written,
)
from leaklab.course.checks.trials import Trial, attempt
from leaklab.course.checks.values import Floats, has_parts, kind, numbers

_Bits = NDArray[np.int64]
_ONLY = "Use only `&` and `^`, on the five arguments and what you make from them."
_INPUTS = ("a0", "a1", "b0", "b1", "mask")
# A student's masks may come from a generator that we do not seed.
_FALSE_ALARMS = 1e-9
_DRAWS = 70_000  # for each secret: enough to notice two values that come half as often


def split(work: Work) -> str:
    require_written(work)
    rng = fixed_rng()
    small, large = np.array([0, 0, 90, 90, 255, 255]), np.repeat([0x00, 0x5A, 0xFF], _DRAWS)
    _shares(attempt(work, {"secrets": small, "rng": rng}))
    trial, again = (attempt(work, {"secrets": large, "rng": one}) for one in rng.spawn(2))
    shares = _shares(trial)
    for index, secret in np.ndindex(2, 3):
        values = shares[index].reshape(3, -1)[secret]
        which = f"For the secret {large[_DRAWS * secret]}, share {index}"
        if values.min() == values.max():
            if (_shares(again)[index].reshape(3, -1)[secret] == values).all():
                _refuse(trial, f"{which} is always {values[0]}, so it is not random.")
            _refuse(trial, f"{which} never varies. It uses the same mask for all the secrets.")
        if values.min() < 0 or values.max() > 255:
            _refuse(
                trial, f"{which} goes from {values.min()} to {values.max()}. It must be a byte."
            )
        counts = np.bincount(values, minlength=256)
        if len(missing := np.flatnonzero(counts == 0)):
            never = (
                f"is never {missing[0]}" if len(missing) == 1 else f"misses {len(missing)} values"
            )
            _refuse(trial, f"{which} {never}. A mask must take every value from 0 to 255.")
        if binom.cdf(counts.min(), _DRAWS, 1 / 256) * 256 < _FALSE_ALARMS:
            _refuse(trial, f"{which} takes some values more often than others.")
    for lag in range(1, 257):
        if (shares[0, lag : lag + 1000] == shares[0, :1000]).mean() > 0.1:
            _refuse(trial, f"The masks repeat after {lag}. Each must be drawn by itself.")
    if (shares == _shares(again)).all():
        _refuse(trial, "It makes the same masks in every call. Draw them from `rng`.")
    if problem := changes(trial):
        _refuse(trial, problem)
    return "Either share alone says nothing about the secret."


def _refuse(trial: Trial, hint: str) -> NoReturn:
    trial.refuse(hint, "two arrays of random bytes, whose XOR is `secrets`")


def _shares(trial: Trial) -> _Bits:
    secrets = trial.arguments["secrets"]
    if not trial.has_answer:
        _refuse(trial, trial.why_no_answer())
    if not has_parts(trial.answer, 2):
        _refuse(trial, f"It returns {kind(trial.answer)}, and should return a pair of arrays.")
    for share in trial.answer:
        if (values := numbers(share)) is None or values.shape != secrets.shape:
            _refuse(trial, f"A share is {kind(share)}. Each secret needs its own mask and shares.")
        if np.asarray(share).dtype.kind not in "iu":
            _refuse(trial, f"A share is {kind(share)}, and must be an array of integers.")
    first, second = shares = np.array([np.asarray(share, np.int64) for share in trial.answer])
    if (first ^ second != secrets).any():
        adds = ((first + second) % 256 == secrets).all()
        _refuse(trial, f"The shares {'add up, but ' * bool(adds)}do not XOR to the secrets.")
    return shares


class _Watched:
    """One bit, for every choice of the inputs. It records each value that is computed from it."""

    def __init__(self, bits: _Bits, formula: str, seen: list["_Watched"]) -> None:
        self.bits, self.formula, self._seen = bits, formula, seen
        seen.append(self)

    def __deepcopy__(self, memo: object) -> "_Watched":
        return self

    def _with(self, other: object, sign: str, apply: Callable[[Any, Any], _Bits]) -> "_Watched":
        if isinstance(other, _Watched):
            bits, formula = apply(self.bits, other.bits), other.formula
        elif isinstance(other, int) and other in (0, 1, 0xFF):  # all zeros, or all ones
            bits, formula = apply(self.bits, other & 1), str(other)
        else:
            raise NotYetError(_ONLY)
        return _Watched(bits, f"({self.formula} {sign} {formula})", self._seen)

    def __and__(self, other: object) -> "_Watched":
        return self._with(other, "&", operator.and_)

    def __xor__(self, other: object) -> "_Watched":
        return self._with(other, "^", operator.xor)

    def _refuse(self, *others: object) -> Any:
        raise NotYetError(_ONLY)

    __rand__, __rxor__ = __and__, __xor__
    __or__ = __add__ = __radd__ = __sub__ = __mul__ = __invert__ = __bool__ = _refuse


def masked_and(work: Work) -> str:
    require_written(work)
    a0, a1, b0, b1, _ = inputs = np.indices((2,) * 5).reshape(5, -1)
    a, b, seen = a0 ^ a1, b0 ^ b1, list[_Watched]()
    watched = {n: _Watched(bits, n, seen) for n, bits in zip(_INPUTS, inputs, strict=True)}
    trial = attempt(work, watched)
    require(trial.has_answer, trial.why_no_answer())
    require(has_parts(trial.answer, 2), "Return a pair: share 0 and share 1.")
    first, second = trial.answer
    require(isinstance(first, _Watched) and isinstance(second, _Watched), _ONLY)
    if (error := first.bits ^ second.bits ^ a & b).any():
        case = error.argmax()
        test = ", ".join(f"{n} = {bit}" for n, bit in zip(_INPUTS, inputs[:, case], strict=True))
        raise NotYetError(
            f"{_wrong_terms(error, a & b)}\nThe test: {test}\n"
            f"It returned: ({first.bits[case]}, {second.bits[case]})\n"
            f"Expected:    two shares whose XOR is a & b, here {(a & b)[case]}"
        )
    for value in seen:
        rates = [value.bits[2 * a + b == case].mean() for case in range(4)]
        low, high = (divmod(int(pick(rates)), 2) for pick in (np.argmin, np.argmax))
        require(
            min(rates) == max(rates),
            f"The answer is right, but on the way it computes {value.formula}, which depends on "
            f"the secrets. It is 1 for {min(rates):.0%} of the sharings of (a, b) = {low}, and for "
            f"{max(rates):.0%} of those of {high}. The order of the operations matters.",
        )
    return "No intermediate value depends on a or b. This is Ishai, Sahai and Wagner's method."


def _terms(bits: _Bits) -> list[str]:
    """Returns the products of inputs whose XOR is this function: its algebraic normal form."""
    table = bits.reshape((2,) * 5)
    for axis in range(5):
        table = np.bitwise_xor.accumulate(table, axis)
    return [" & ".join(np.compress(term, _INPUTS)) or "1" for term in np.argwhere(table)]


def _wrong_terms(error: _Bits, wanted: _Bits) -> str:
    wrong, needed = _terms(error), _terms(wanted)
    lines = []
    if missing := [f"`{term}`" for term in wrong if term in needed]:
        lines.append(f"The XOR of your two shares lacks {', '.join(missing)}.")
    if extra := [f"`{term}`" for term in wrong if term not in (*needed, "mask")]:
        lines.append(f"The XOR of your two shares should not have {', '.join(extra)}.")
    if "mask" in wrong:
        lines.append("The mask does not cancel. It must be in both shares, once.")
    return " ".join(lines)


def centred_product(work: Work) -> str:
    def right(first: Floats, second: Floats) -> Any:
        return (first - first.mean()) * (second - second.mean())

    own = "Each array has its own mean."
    mistakes: Mistakes = {
        "Subtract each sample's mean before you multiply.": np.multiply,
        "It centres the product. Subtract the means before you multiply.": (
            lambda x, y: x * y - (x * y).mean()
        ),
        "It subtracts the product of the means. Subtract them before you multiply.": (
            lambda x, y: x * y - x.mean() * y.mean()
        ),
        "It adds the centred values. Multiply them.": lambda x, y: x - x.mean() + y - y.mean(),
        "Only the first is centred.": lambda x, y: (x - x.mean()) * y,
        "Only the second is centred.": lambda x, y: x * (y - y.mean()),
        f"It subtracts the first's mean from both. {own}": (
            lambda x, y: (x - x.mean()) * (y - x.mean())
        ),
        f"It subtracts one common mean. {own}": (
            lambda x, y: (x - np.mean([x, y])) * (y - np.mean([x, y]))
        ),
        "That is the covariance. Return a number for each trace: the t-test does the averaging.": (
            lambda x, y: right(x, y).mean()
        ),
        "It also divides by the standard deviations. Only centre and multiply.": (
            lambda x, y: right(x, y) / x.std() / y.std()
        ),
    }
    rng = fixed_rng()
    cases = [(np.array([1.0, 2, 6]), np.array([7.0, 3, 5]))]
    cases += [tuple(rng.normal([[4], [9]], 1, (2, count))) for count in (20, 50)]
    judge(work, right, cases, "an array with a number for each trace", mistakes)
    return "Its mean is the two samples' covariance." + overflow_warning(work, *cases[1])


def flips(work: Work) -> str:
    def right(
        values: Any,
        start: Work = lambda values: 0 * values[:1],
        change: Work = operator.xor,
        weight: Any = WEIGHT,
    ) -> Any:
        return weight[change(np.vstack([start(values), values[:-1]]), values)]

    starts = "The bus starts at 0."
    mistakes: Mistakes = {
        "That is the weight of each value. A step's power depends on the value before it too.": (
            partial(right, change=lambda old, new: new)
        ),
        "That is the difference of two weights. Bits can change while the weight stays the same.": (
            lambda values: abs(np.diff(WEIGHT[values], axis=0, prepend=0))
        ),
        "That is the signed difference of two weights. Count every bit that changes.": (
            lambda values: np.diff(WEIGHT[values], axis=0, prepend=0)
        ),
        "It subtracts the values. XOR shows which bits differ.": partial(
            right, change=lambda old, new: abs(old - new)
        ),
        "Those are the bits that change. Count them.": partial(right, weight=np.arange(256)),
        f"The first step is missing. {starts}": lambda values: right(values)[1:],
        f"The first step follows the last value. {starts}": partial(right, start=lambda v: v[-1:]),
        f"The first step changes nothing. {starts}": partial(right, start=lambda v: v[:1]),
        "It compares each value with the next one. Compare it with the one before.": (
            lambda values: right(values[::-1])[::-1]
        ),
        "It works along the wrong axis. Each row is a step, and each column a trace.": (
            lambda values: right(values.T).T
        ),
        "It compares each value with the changes so far, not with the value before.": (
            lambda values: WEIGHT[np.bitwise_xor.accumulate(values)]
        ),
    }
    rng = fixed_rng()
    cases = [(np.array([[0x0F, 0xFF], [0xF0, 0xFE], [0xF1, 0x00]]),)]
    cases += [(rng.integers(0, 256, shape),) for shape in ((3, 9), (5, 4))]
    judge(work, right, cases, "an array of counts, steps by traces", mistakes)
    return "A bus computes the XOR of any two values that follow each other."


def pair_t(work: Work) -> str:
    def right(
        first: Floats,
        second: Floats,
        level: Work = lambda group, both: group.mean(axis=0),
        variance: Work = lambda square, mean, n: square - mean**2,
        size: Work = lambda own, first: own - 1,
        root: Work = np.sqrt,
    ) -> Any:
        means, total = [], 0
        for group in (first, second):
            x = group - level(group, np.vstack([first, second]))
            means.append(x.T @ x / len(x))
            total += variance((x**2).T @ x**2 / len(x), means[-1], len(x)) / size(
                len(x), len(first)
            )
        return (means[0] - means[1]) / root(total)

    mistakes: Mistakes = {
        "Centre each group's samples first.": partial(right, level=lambda group, both: 0),
        "It centres both groups together. Each has its own means.": partial(
            right, level=lambda group, both: both.mean(axis=0)
        ),
        "It subtracts one mean of a whole group. Each sample has its own.": partial(
            right, level=lambda group, both: group.mean()
        ),
        "It takes the mean square as the variance, without the square of the mean.": partial(
            right, variance=lambda square, mean, n: square
        ),
        "In the variance, it subtracts the mean, and not its square.": partial(
            right, variance=lambda square, mean, n: square - mean
        ),
        "It squares the sum of the products. Square each product, and then take the mean.": partial(
            right, variance=lambda square, mean, n: (n - 1) * mean**2
        ),
        "It does not divide each variance by its group's size.": partial(
            right, size=lambda own, first: 1
        ),
        "It uses the first group's size for both variances.": partial(
            right, size=lambda own, first: first
        ),
        "The square root is missing.": partial(right, root=np.positive),
    }
    rng, cases = fixed_rng(), []
    # The groups are so large that n and n - 1 give the same answer, within the tolerance.
    for n0, n1, width in ((600, 900, 2), (1000, 700, 4), (800, 1200, 5)):
        first, second = rng.normal(3, 1, (n0, width)), rng.normal(5, 1.2, (n1, width))
        first[:, -1] += first[:, 0]
        cases.append((first, second))
    judge(work, right, cases, "an array of samples by samples", mistakes, tolerance=0.005)
    remark = "It agrees with a t-test on each pair's centred product."
    return remark + overflow_warning(work, *cases[1])
