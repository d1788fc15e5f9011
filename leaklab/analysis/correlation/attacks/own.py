"""An attack from a user's own selection function, in the form that scared uses."""

import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from leaklab.analysis.arrays import Array, Indices
from leaklab.analysis.column_functions import MAX_WORDS, ColumnFunction
from leaklab.analysis.correlation.attacks.aes import trying
from leaklab.analysis.correlation.evidence import INPUT_NUMBERS, by_evidence, weigh
from leaklab.analysis.correlation.method import Correlated, Method, Recovery
from leaklab.analysis.correlation.outputs import CHECKED_ROWS, Blocks
from leaklab.analysis.correlation.target import Step, Target, expected_leakage
from leaklab.analysis.intermediates import aes_steps
from leaklab.analysis.preprocessing.leakage import Inputs, Leakage
from leaklab.analysis.statistics.difference_of_means import difference_peaks
from leaklab.analysis.statistics.pearson import BYTES, Peaks, correlations, peaks
from leaklab.errors import LeaklabError
from leaklab.option_names import option
from leaklab.store import TraceSet

SECRET_COLUMNS = ("key", "mask_seed")


def own_method(
    function: str | Callable[..., Any], traces: TraceSet, bit: int | None = None
) -> Method:
    select = ColumnFunction(function, traces, "guesses")
    if secret := [name for name in select.columns if name in SECRET_COLUMNS]:
        raise LeaklabError(f"{select.name} takes {secret[0]}, which no attack may read.")
    if not select.given:
        raise LeaklabError(f"{select.name} must take an argument named guesses.")
    guesses = np.asarray(getattr(select.function, "guesses", BYTES))
    if len(set(guesses.tolist())) != len(guesses) or len(guesses) < 2:
        raise LeaklabError(f"{select.name} needs two guesses or more, and none of them twice.")

    def recover(leakage: Leakage) -> Recovery:
        tried = (peaks if bit is None else difference_peaks)(leakage, every_guess)
        scores = np.zeros((len(tried.scores), int(guesses.max()) + 1))
        samples = np.zeros(scores.shape, np.intp)
        scores[:, guesses], samples[:, guesses] = tried.scores, tried.samples
        found = Peaks(scores, samples)
        best = found.best()
        evidence = weigh(found, leakage, predict, partial(_number, select, len(best)))
        log_odds = np.full(scores.shape, -np.inf)
        log_odds[:, guesses] = replace(evidence, peaks=tried).log_odds(leakage)
        sure, verdict = np.flatnonzero(evidence.sure).tolist(), by_evidence(evidence, leakage)
        drawn = Correlated(leakage, partial(correlations, predict=every_guess), best, tried=guesses)
        recovery = Recovery(best, verdict, found, tuple(sure), log_odds=log_odds)
        return _conclude(replace(recovery, correlated=(drawn,)), leakage)

    def every_guess(inputs: Inputs) -> Array:
        values = _values(select, inputs, guesses)
        if bit is not None and values.dtype.kind == "f":
            raise LeaklabError(f"{option('bit')} needs integers, and {select.name} returns floats.")
        return expected_leakage(values, bit)

    def predict(inputs: Inputs, chosen: Indices) -> Array:
        values = every_guess(inputs)
        rows = (chosen[..., None] == guesses).argmax(axis=-1)
        return np.asarray(values[np.arange(len(values)), rows])

    def words() -> int:
        first = {name: traces.columns[name][:1] for name in select.columns}
        return len(_values(select, first, guesses))

    def guessed_of(key: bytes) -> bytes:
        return _expected(select, key)[: words()]

    return Method(
        recover,
        needs=dict.fromkeys(select.columns),
        checks=("plaintext", "ciphertext"),
        secret_of=guessed_of,
        guessed_of=guessed_of,
        secret_name="secret",
        guessed_name="secret",
        targets=lambda: (_target(select, guesses, words()),),
        is_bytewise=True,
        by_bit=lambda _, bit: own_method(function, traces, bit),
        name=function if isinstance(function, str) else select.name,
    )


def _conclude(found: Recovery, leakage: Leakage) -> Recovery:
    """It may be the first or the last round key of AES, which the ciphertexts would confirm."""
    best = found.peaks.best()
    blocks = Blocks.of(leakage.first_inputs(CHECKED_ROWS)) if len(best) == 16 else None
    checks = map(blocks.check, (best, aes_steps.key_from_last_round(best))) if blocks else ()
    verdict = next((check for check in checks if check.checked), found.confidence)
    return trying.as_round_key(replace(found, confidence=verdict), blocks)


def _target(select: ColumnFunction, guesses: Array, words: int) -> Target:
    rows = np.zeros(max(256, int(guesses.max()) + 1), np.intp)
    rows[guesses] = np.arange(len(guesses))

    def values(inputs: Inputs, _before: Array, chosen: Array) -> Array:
        every = _values(select, inputs, guesses).transpose(1, 2, 0)
        return np.take_along_axis(every, rows[chosen], axis=0)

    def correct(keys: Array) -> Array:
        expected = np.array(
            [list(_expected(select, key.tobytes())[:words]) for key in keys], np.uint8
        )
        if expected.shape[1] != words or not np.isin(expected, guesses).all():
            raise LeaklabError(
                f"The key does not give the {words} values that {select.name} guesses."
            )
        return expected

    return Target("As the function says", (Step(words, values, guesses),), correct, _conclude)


def _values(select: ColumnFunction, inputs: Inputs, guesses: Array) -> Array:
    """Returns them by word, guess and trace."""
    values, count = select(inputs, guesses=guesses), len(inputs[select.columns[0]])
    if values.ndim not in (2, 3) or values.shape[:2] != (count, len(guesses)) or not values.size:
        raise LeaklabError(
            f"{select.name} must return an array of traces by guesses by words, here "
            f"{count} x {len(guesses)} x N, not one of shape {values.shape}."
        )
    values = values.reshape(count, len(guesses), -1).T
    if len(values) > MAX_WORDS:
        raise LeaklabError(f"{select.name} returns {len(values)} words. The limit is {MAX_WORDS}.")
    if values.dtype.kind not in "buif" or (
        values.dtype.kind == "f" and not np.isfinite(values).all()
    ):
        raise LeaklabError(f"{select.name} must return integers, or finite floats.")
    return values


def _number(select: ColumnFunction, words: int, inputs: Inputs) -> Array:
    """Which bytes a word depends on is unknown, so only traces with all the same inputs match."""
    rows = zip(*(inputs[name] for name in select.columns), strict=True)
    sums = [zlib.crc32(b"".join(value.tobytes() for value in row)) for row in rows]
    return np.tile((np.array(sums) % INPUT_NUMBERS).astype(np.uint16), (words, 1))


def _expected(select: ColumnFunction, key: bytes) -> bytes:
    """Word i guesses byte i of the key, unless a scared function says otherwise."""
    function, expected = select.function, np.frombuffer(key, np.uint8)
    try:
        if getattr(function, "expected_key_function", None):
            key_name = getattr(function, "key_tag", "key")
            expected = function.compute_expected_key(**{key_name: expected})
        words = np.asarray(expected, np.uint8).reshape(-1)
        return bytes(words[getattr(function, "words", ...)].tobytes())
    except Exception as error:
        raise LeaklabError(f"The expected key of {select.name} failed: {error}") from error
