"""Lab 5."""

from functools import partial, reduce
from itertools import compress
from operator import xor
from typing import Any

import numpy as np

from leaklab.analysis.intermediates.aes_steps import SBOX
from leaklab.analysis.intermediates.ghash_steps import times_powers_of_x, times_x
from leaklab.course.checks.judging import (
    Mistakes,
    Work,
    fixed_rng,
    judge,
    not_bytes,
    overflow_warning,
)
from leaklab.course.checks.trials import attempt
from leaklab.course.checks.values import Floats

WEIGHT = np.array([value.bit_count() for value in range(256)])
_GUESSES = np.arange(256)


def _predictions(known: Any, box: Any = SBOX, weight: Any = WEIGHT, mix: Work = xor) -> Any:
    return weight[box[mix(known[:, None], _GUESSES)]]


def predictions(work: Work) -> str:
    mistakes: Mistakes = {
        "Those are the values themselves. The model is their Hamming weight.": partial(
            _predictions, weight=_GUESSES
        ),
        "That is the S-box's input. Predict its output.": partial(_predictions, box=_GUESSES),
        "It adds the guess. AES uses XOR.": partial(_predictions, mix=lambda a, b: (a + b) % 256),
        "It XORs the guess after the S-box. AES does that before the S-box.": (
            lambda known: WEIGHT[SBOX[known][:, None] ^ _GUESSES]
        ),
        "That is the distance from the known byte. This model is the plain weight.": (
            lambda known: WEIGHT[_predictions(known, weight=_GUESSES) ^ known[:, None]]
        ),
        "It takes the weight first, and then the S-box. The weight comes last.": (
            lambda known: SBOX[WEIGHT[known[:, None] ^ _GUESSES]]
        ),
    }
    rng = fixed_rng()
    cases = [(rng.integers(0, 256, count, np.uint8),) for count in (2, 7, 30)]
    judge(work, _predictions, cases, "an array of traces by 256 guesses", mistakes)
    return "One prediction for each trace and guess." + _about_lists(work, *cases[0])


def _about_lists(work: Work, *arguments: Any) -> str:
    """The lab's cells convert a list, but the student's own `recover_key` gets it as it is."""
    if isinstance(
        attempt(work, {str(n): one for n, one in enumerate(arguments)}).answer, np.ndarray
    ):
        return ""
    return " It is not a NumPy array, so put `np.array` around it when you use it in exercise 3."


def _correlate(
    predicted: Any,
    samples: Floats,
    centre: tuple[bool, bool] = (True, True),
    mean_axis: int | None = 0,
    sum_axis: int | None = 0,
    total: Work = np.sum,
    root: Work = np.sqrt,
) -> Any:
    x, y = (
        table - centred * table.mean(axis=mean_axis, keepdims=True)
        for table, centred in zip((predicted, samples), centre, strict=True)
    )
    return x.T @ y / root(np.outer(total(x**2, axis=sum_axis), total(y**2, axis=sum_axis)))


def correlate(work: Work) -> str:
    mistakes: Mistakes = {
        "Subtract the means first.": partial(_correlate, centre=(False, False)),
        "The samples' means are not subtracted.": partial(_correlate, centre=(True, False)),
        "The predictions' means are not subtracted.": partial(_correlate, centre=(False, True)),
        "It subtracts one mean of a whole table, but each column has its own.": partial(
            _correlate, mean_axis=None
        ),
        "It subtracts each row's mean, which is the wrong axis.": partial(_correlate, mean_axis=1),
        "It sums the squares of a whole table, but each column has its own sum.": partial(
            _correlate, sum_axis=None
        ),
        "It is too large by the number of traces: the numerator is a sum, but the denominator has "
        "means.": partial(_correlate, total=np.mean),
        "The square root is missing.": partial(_correlate, root=np.positive),
        "Those are the numerators alone.": partial(_correlate, root=np.ones_like),
        "The numerator has centred values, but the denominator does not.": lambda x, y: (
            _correlate(x, y, root=np.ones_like) / np.sqrt(np.outer((x**2).sum(0), (y**2).sum(0)))
        ),
        "It mixes n and n - 1: every value is too small by (n - 1) / n, for n traces.": (
            lambda x, y: _correlate(x, y) * (len(x) - 1) / len(x)
        ),
        "It mixes n and n - 1: every value is too large by n / (n - 1), for n traces.": (
            lambda x, y: _correlate(x, y) * len(x) / (len(x) - 1)
        ),
    }
    rng = fixed_rng()
    samples = np.array([[1.0, 9, 4], [2, 7, 4], [3, 4, 5], [6, 0, 3]])
    cases = [(np.array([[1, 4], [2, 3], [3, 5], [6, 4]]), samples)]
    # A student's own `predictions` may return uint8.
    for count, guesses, width, dtype in (
        (40, 3, 5, np.int64),
        (90, 6, 4, np.uint8),
        (210, 8, 130, np.int64),
    ):
        predicted = rng.binomial(8, 0.5, (count, guesses)).astype(dtype)
        cases.append((predicted, rng.normal(9, np.arange(1, width + 1), (count, width))))
    judge(work, _correlate, cases, "an array of guesses by samples", mistakes, tolerance=1e-4)
    notes = _about_lists(work, *cases[0]) + overflow_warning(work, *cases[1])
    return f"That is Pearson's correlation of every pair.{notes}"


def recover_key(work: Work) -> str:
    def right(
        plaintexts: Any,
        samples: Floats,
        size: Work = np.abs,
        peak: Work = np.max,
        axis: int = 1,
        pick: Work = np.argmax,
    ) -> Any:
        curves = (size(_correlate(_predictions(known), samples)) for known in plaintexts.T)
        found = [pick(peak(curve, axis=axis)) for curve in curves]
        return found if pick is np.max else bytes(map(int, found))

    mistakes: Mistakes = {
        "It looks only for positive peaks, so it fails when a probe inverts the trace.": partial(
            right, size=np.positive
        ),
        "It looks only for negative peaks, so it needs a probe that inverts the trace.": partial(
            right, size=np.negative
        ),
        "Each byte is the index of a sample, not of a guess. Check the axis.": partial(
            right, axis=0
        ),
        "It scores a guess over all samples together. Only its highest peak matters.": partial(
            right, peak=np.mean
        ),
        "Those are the best scores. Return the guesses that have them.": partial(
            right, pick=np.max
        ),
        "It takes the guess with the lowest score.": partial(right, pick=np.argmin),
        "It looks for byte i at sample i. You do not know when the S-box runs.": (
            lambda texts, samples: b"".join(
                right(texts[:, [i]], samples[:, [i]]) for i in range(16)
            )
        ),
        "With no axis, `argmax` gives an index into the flattened table, and not a guess.": partial(
            right, peak=lambda curve, axis: curve, pick=lambda curve: curve.argmax() % 256
        ),
        "It attacks the first byte 16 times.": lambda *traces: right(*traces)[:1] * 16,
    }
    rng, cases = fixed_rng(), []
    for count, width, sign in ((60, 20, 1), (70, 24, -1), (50, 210, 1)):
        key, plaintexts = np.vsplit(rng.integers(0, 256, (count + 1, 16), np.uint8), [1])
        key[0, :2] = 0, 255  # the first guess and the last
        samples = rng.normal(0, 0.5, (count, width))
        samples[:, rng.permutation(width)[:16]] += sign * WEIGHT[SBOX[plaintexts ^ key]]
        cases.append((plaintexts, samples))
    judge(work, right, cases, "16 bytes", mistakes, flaw=_not_a_key, uses=[predictions, correlate])
    return "It recovers three test keys, one of them from inverted traces."


def _not_a_key(answer: Any) -> str | None:
    try:
        if len(bytes(answer)) == 16:
            return None
    except TypeError:  # floats
        pass
    return f"{not_bytes(answer)} An array must be uint8 before `bytes` can take it."


def sum_weight(work: Work) -> str:
    def right(
        block: bytes,
        bits: list[int],
        width: int,
        order: Any = "big",
        part: Work = lambda z, width: z >> (128 - width),
        weigh: Work = int.bit_count,
        value: Work = lambda z, v: z,
    ) -> Any:
        multiples = times_powers_of_x(int.from_bytes(block, order))
        z = reduce(xor, compress(multiples, bits), 0)
        return weigh(part(value(z, times_x(multiples[len(bits) - 1])), width))

    mistakes: Mistakes = {
        "It takes the lowest `width` bits of `z`. Take the top ones.": partial(
            right, part=lambda z, width: z % 2**width
        ),
        "That is the weight of all 128 bits of `z`.": partial(right, part=lambda z, width: z),
        "It drops `width` bits, and so keeps 128 - `width`.": partial(
            right, part=lambda z, width: z >> width
        ),
        "It starts at the first 1 of `z`. The leading zeros are part of the register.": partial(
            right, part=lambda z, width: z >> max(z.bit_length() - width, 0)
        ),
        "It takes one bit too many.": partial(right, part=lambda z, width: 2 * z >> (128 - width)),
        "That is the value of the bits. Return their weight.": partial(right, weigh=int),
        "That is the weight of `v`. The sum is `z`.": partial(right, value=lambda z, v: v),
        "It adds `v` after the shift. Add it first.": partial(right, value=lambda z, v: times_x(z)),
        "It reads the block as little-endian. It is big-endian.": partial(right, order="little"),
        "It takes the bits in reverse order.": lambda block, bits, width: right(
            block, bits[::-1], width
        ),
        "It shifts `v`, but leaves out the reduction.": lambda block, bits, width: (
            reduce(xor, (bit * int.from_bytes(block) >> n for n, bit in enumerate(bits)))
            >> (128 - width)
        ).bit_count(),
        "It stops after one bit. Is `return` inside the loop?": (
            lambda block, bits, width: right(block, bits[:1], width)
        ),
    }
    rng = fixed_rng()
    cases = [(b"\x6d" + bytes(15), [1, 0, 1], 8)]
    for count in (1, 9, 40, 77, 128):
        for width in (8, 16, 32):
            cases.append((rng.bytes(16), rng.integers(0, 2, count).tolist(), width))
    judge(work, right, cases, "a count from 0 to `width`", mistakes)
    return "That predicts the running sum at any iteration."
