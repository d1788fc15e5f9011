"""Lab 9."""

import operator
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from leaklab.analysis.intermediates.aes_steps import SBOX
from leaklab.ciphers.references import aes_encrypt
from leaklab.course.checks.cpa import WEIGHT
from leaklab.course.checks.judging import (
    Mistakes,
    Work,
    fixed_rng,
    judge,
    not_bytes,
    overflow_warning,
)
from leaklab.course.checks.values import Floats

_HEADER = "Time;Channel A\n(us);(mV)\n\n"


def read_trace(work: Work) -> str:
    def right(text: str, step: Work = lambda times: times[1] - times[0]) -> tuple[Any, Any]:
        table = np.loadtxt(text.replace(",", ".").splitlines()[3:], delimiter=";")
        return step(table[:, 0]) / 1e6, table[:, 1] / 1000

    mistakes: Mistakes = {
        "That is the second row's time. A file need not start at 0.": partial(
            right, step=lambda times: times[1]
        ),
        "It divides the whole time by the number of samples. There is one interval fewer.": partial(
            right, step=lambda times: np.ptp(times) / len(times)
        ),
    }
    files = [
        "-0,5000;12,50\n-0,2500;-3,25\n0,0000;140,00\n0,2500;7,75",
        "0,0000;-8,00\n0,1250;31,07\n0,2500;2,40\n0,3750;-66,10\n0,5000;0,93",
        "10,0000;1,50\n12,0000;250,00\n14,0000;-19,75",
    ]
    returns = "(seconds between samples, samples in volts)"
    cases = [(_HEADER + rows,) for rows in files]
    judge(work, right, cases, returns, mistakes, parts=("the interval", "the samples"))
    return "Seconds and volts, whatever the file had."


def likeness(work: Work) -> str:
    def right(
        trace: Floats,
        pattern: Floats,
        level: Work = lambda pieces, trace: pieces.mean(axis=1, keepdims=True),
        centre: bool = True,
        scale: Work = lambda x, y: np.linalg.norm(x, axis=1) * np.linalg.norm(y),
    ) -> Any:
        pieces = sliding_window_view(trace, len(pattern))
        x, y = pieces - level(pieces, trace), pattern - centre * pattern.mean()
        return x @ y / scale(x, y)

    mistakes: Mistakes = {
        "That is a plain sum of products, which favours large values. Subtract the means, and "
        "divide as in lab 5.": np.correlate,
        "That is the numerator alone. Divide it as in lab 5.": partial(right, scale=lambda x, y: 1),
        "Each piece's own mean is not subtracted.": partial(right, level=lambda pieces, trace: 0),
        "It subtracts the whole trace's mean. Each piece has its own mean.": partial(
            right, level=lambda pieces, trace: trace.mean()
        ),
        "It takes the pieces' means along the wrong axis. Each row is a piece.": partial(
            right, level=lambda pieces, trace: pieces.mean(axis=0)
        ),
        "The pattern's mean is not subtracted.": partial(right, centre=False),
        "It divides by one size for all the pieces. Each has its own.": partial(
            right, scale=lambda x, y: np.linalg.norm(x) * np.linalg.norm(y)
        ),
        "It is too large by the pattern's length: the numerator is a sum, but the denominator has "
        "means.": partial(right, scale=lambda x, y: x.std(axis=1) * y.std()),
        "The square root is missing.": partial(
            right, scale=lambda x, y: (x**2).sum(axis=1) * (y**2).sum()
        ),
    }
    rng = fixed_rng()
    cases = [(np.array([5.0, 1, 4, 2, 8, 4]), np.array([1.0, 4, 2]))]
    for size, length in ((60, 12), (45, 20)):
        cases.append((rng.normal(np.linspace(3, 7, size), 1), rng.normal(1, 2, length)))
    returns = "an array with a correlation for each position"
    judge(work, right, cases, returns, mistakes, tolerance=1e-4)
    return "A trace's gain and offset do not change it." + overflow_warning(work, *cases[1])


def tidy(work: Work) -> str:
    def right(
        samples: Floats,
        plaintexts: Any,
        shifts: Any,
        scores: Floats,
        least: float,
        good: Work = operator.ge,
        sign: int = -1,
        texts: Work = lambda plaintexts, kept: plaintexts[kept],
        moves: Work = lambda shifts, kept: shifts[kept],
    ) -> tuple[Any, Any]:
        kept = good(scores, least)
        rows = zip(samples[kept], moves(shifts, kept), strict=False)
        return np.array([np.roll(row, sign * n) for row, n in rows]), texts(plaintexts, kept)

    own = "Each trace needs its own plaintext."
    mistakes: Mistakes = {
        "It moves the traces the wrong way. A late trace must move back.": partial(right, sign=1),
        "It does not move the traces.": partial(right, sign=0),
        "It drops a trace that scores exactly `least`.": partial(right, good=operator.gt),
        "It keeps the traces that match badly, and drops the others.": partial(
            right, good=operator.lt
        ),
        "It ignores the sign of a shift. An early trace must move forward.": partial(
            right, moves=lambda shifts, kept: abs(shifts[kept])
        ),
        "It drops no traces.": partial(right, good=lambda scores, least: scores < np.inf),
        f"It drops traces, but keeps every plaintext. {own}": partial(
            right, texts=lambda plaintexts, kept: plaintexts
        ),
        f"It takes the first plaintexts, whichever traces it keeps. {own}": partial(
            right, texts=lambda plaintexts, kept: plaintexts[: kept.sum()]
        ),
        "Given all the shifts at once, `np.roll` moves all rows together, by their sum.": partial(
            right, moves=lambda shifts, kept: 0 * shifts + shifts.sum()
        ),
        "It drops traces, but not their shifts. Each trace needs its own shift.": partial(
            right, moves=lambda shifts, kept: shifts
        ),
    }
    rng, cases = fixed_rng(), []
    for width, shifts, scores, least in (
        (5, [1, 0, -1], [0.9, 0.1, 0.7], 0.5),
        (30, [3, -2, 0, 5, 1], [0.9, 0.3, 0.6, 0.8, 0.45], 0.6),
        (20, [-4, 7, 2, 0, 6, -1], [-0.5, 0.25, 0.95, 0.1, 0.3, 0.6], 0.2),
    ):
        shape = rng.permutation(width) + 0.5
        samples = np.array([np.roll(shape, n) + 100 * row for row, n in enumerate(shifts)])
        plaintexts = rng.integers(0, 256, (len(shifts), 16), np.uint8)
        cases.append((samples, plaintexts, np.array(shifts), np.array(scores), least))
    parts = ("the samples", "the plaintexts")
    judge(work, right, cases, "(aligned samples, plaintexts)", mistakes, parts=parts)
    return "Each trace is aligned, and still has its own plaintext."


def sbox_output(work: Work) -> str:
    def right(plaintext: Any, guesses: Any) -> Any:
        return SBOX[plaintext[:, None, :] ^ guesses[:, None]]

    def not_uint8(answer: Any) -> str | None:
        if getattr(answer, "dtype", None) == np.uint8:
            return None
        return "The values are right, but scared needs a NumPy array of dtype uint8."

    mistakes: Mistakes = {
        "That is the S-box's input. Look it up.": lambda p, g: p[:, None, :] ^ g[:, None],
        "Return the value itself. The model takes its weight.": lambda p, g: WEIGHT[right(p, g)],
        "It XORs the guess after the S-box. AES does that before the S-box.": (
            lambda p, g: SBOX[p][:, None, :] ^ g[:, None]
        ),
    }
    rng, guesses = fixed_rng(), np.arange(256, dtype="uint8")
    cases = [(rng.integers(0, 256, (count, 16), np.uint8), guesses) for count in (2, 5, 7)]
    returns = "an array of traces by guesses by 16 bytes"
    judge(work, right, cases, returns, mistakes, flaw=not_uint8)
    return "The kit's own `cpa` takes this function too."


def confirmed_key(work: Work) -> str:
    def right(scores: Floats, plaintext: Any, ciphertext: Any, enough: Work = np.all) -> bytes:
        key = bytes(scores.argmax(axis=0).tolist())
        result = np.frombuffer(aes_encrypt(key, plaintext.tobytes()), np.uint8)
        return key if enough(result == ciphertext) else b""

    mistakes: Mistakes = {
        "It returns the best guesses also when their key does not give the ciphertext.": partial(
            right, enough=lambda equal: True
        ),
        "It accepts a key that gives some bytes of the ciphertext. Compare all 16.": partial(
            right, enough=np.any
        ),
        "It compares only the first byte of the ciphertext. Compare all 16.": partial(
            right, enough=lambda equal: equal[0]
        ),
        "The test is reversed: it returns the key when the ciphertext differs.": partial(
            right, enough=lambda equal: not equal.all()
        ),
        "It confirms no key, but here the guesses with the highest scores make a key that does "
        "give the ciphertext. Print your key, and what it gives.": partial(
            right, enough=lambda equal: False
        ),
    }
    rng, cases = fixed_rng(), []
    for spoiled in ([], [15], [0], [], [7], *[list(range(16))] * 4):
        scores, plaintext = rng.random((256, 16)), rng.integers(0, 256, 16, np.uint8)
        key = bytes(scores.argmax(axis=0).tolist())
        ciphertext = np.array(list(aes_encrypt(key, plaintext.tobytes())), np.uint8)
        ciphertext[spoiled] ^= 1
        cases.append((scores, plaintext, ciphertext))
    judge(work, right, cases, '16 bytes, or b""', mistakes, flaw=not_bytes)
    return "One known pair confirms a key. A high correlation only suggests it."
