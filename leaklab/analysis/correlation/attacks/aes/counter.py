"""The AES key of GCM, from the first counter block, whose last four bytes never vary.

The first round gives the 12 key bytes that are XORed with the nonce. Each S-box input of the second
round is then a known byte XOR a constant, and those 16 constants give AES-128's other four bytes.
They also make the third round's input known. A longer key is run backwards from the keys of that
round and the fourth.
"""

from dataclasses import replace

import numpy as np
import scipy

from leaklab.analysis.arrays import Array
from leaklab.analysis.correlation import odds, outputs
from leaklab.analysis.correlation.attacks.aes import tags, trying
from leaklab.analysis.correlation.attacks.aes.block import for_length, other_length
from leaklab.analysis.correlation.attacks.aes.rounds import FIRST, FORWARD_MODELS, Round
from leaklab.analysis.correlation.confidence import by_margin
from leaklab.analysis.correlation.evidence import Evidence, by_evidence, doubt
from leaklab.analysis.correlation.method import Confidence, Recovery
from leaklab.analysis.intermediates import aes_steps
from leaklab.analysis.intermediates.aes_steps import BLOCK_BYTES, SBOX
from leaklab.analysis.preprocessing.leakage import Leakage
from leaklab.analysis.statistics.pearson import BYTES, Peaks
from leaklab.ciphers.references import aes_encrypt
from leaklab.option_names import option

NONCE_BYTES = 12
_COUNTER = np.array([0, 0, 0, 2], np.uint8)  # counter 1 is for the tag
_KEPT_KEYS = 64
# The chance that a wrong byte among the first 12 has spoiled the odds of one of the last four.
_SPOILED = 0.1
# Key bytes in the order that they are added, with the rows and columns of constants known by then.
_STEPS = {15: ([2], [0]), 14: ([1, 2], [0, 1]), 13: ([0, 1, 2],) * 2, 12: ([0, 1, 2, 3],) * 2}
_WEIGHT = FORWARD_MODELS[0]
# Where the third round's key is in the schedule.
_THIRD = 2 * BLOCK_BYTES
_ANOTHER_KEY = Confidence(False, "The later rounds give another key than the first does.")


def second_round_inputs(nonce: Array, key: bytes | Array) -> Array:
    """Returns them by trace and byte, without their constants. Uses the key's first 12 bytes."""
    state = np.zeros((len(nonce), 16), np.uint8)
    keys = np.frombuffer(key, np.uint8) if isinstance(key, bytes) else key
    state[:, :NONCE_BYTES] = SBOX[nonce ^ keys[..., :NONCE_BYTES]]
    return aes_steps.shift_and_mix(state)


def guessed_by_round(key: bytes) -> bytes:
    """The constants that the first three rounds add to known bytes, one round after another."""
    first = np.frombuffer(key, np.uint8)
    third = aes_steps.next_round_key(aes_steps.next_round_key(first, 1), 2)
    return key[:NONCE_BYTES] + _constants(first).tobytes() + third.tobytes()


def guessed_of(key: bytes) -> bytes:
    """An AES-128 key itself, or as much of a longer key's schedule, from the third round's key."""
    if len(key) == BLOCK_BYTES:
        return key
    return aes_steps.schedule(np.frombuffer(key, np.uint8))[_THIRD:][: len(key)].tobytes()


def _constants(keys: Array) -> Array:
    """What each key adds to `second_round_inputs`."""
    state = np.zeros_like(keys[..., :BLOCK_BYTES])
    state[..., NONCE_BYTES:] = SBOX[keys[..., NONCE_BYTES:BLOCK_BYTES] ^ _COUNTER]
    if keys.shape[-1] == BLOCK_BYTES:
        second = aes_steps.next_round_key(keys, 1)
    else:
        second = aes_steps.schedule(keys)[..., BLOCK_BYTES:_THIRD]
    return np.asarray(aes_steps.shift_and_mix(state) ^ second)


def _with_each_guess(keys: Array, byte: int) -> Array:
    varied = keys.repeat(256, axis=0)
    varied[:, byte] = np.tile(BYTES, len(keys))
    return varied


def _likeliest_keys(start: bytes, second: Peaks) -> list[bytes]:
    keys = np.frombuffer(start.ljust(16, b"\0"), np.uint8)[None]
    for byte, (rows, columns) in _STEPS.items():
        keys = _with_each_guess(keys, byte)
        known = [4 * column + row for column in columns for row in rows]
        evidence = (second.scores[known, _constants(keys)[:, known]] ** 2).sum(axis=1)
        keys = keys[np.argsort(-evidence, kind="stable")[:_KEPT_KEYS]]
    return [bytes(key) for key in keys]


def _all_peaks(key: bytes, first: Peaks, second: Peaks) -> Peaks:
    """A guess at one of the last four bytes scores by the column that its S-box output feeds."""
    scores, samples = list(first.scores), list(first.samples)
    for byte in range(NONCE_BYTES, 16):
        column = 4 * (15 - byte) + np.arange(4)
        constants = _constants(_with_each_guess(np.frombuffer(key, np.uint8)[None], byte))
        scores.append(second.scores[column, constants[:, column]].mean(axis=1))
        samples.append(second.samples[column[0], constants[:, column[0]]])
    return Peaks(np.array(scores), np.array(samples))


def _keystream(key: bytes, nonce: bytes, length: int) -> bytes:
    return aes_encrypt(key, nonce + _COUNTER.tobytes())[:length]


def recover(key_bytes: int, leakage: Leakage) -> Recovery:
    outer = Round(lambda inputs: inputs["nonce"])
    first = outer.read(leakage, _WEIGHT)
    start = first.peaks.best()
    round_ = Round(lambda inputs: second_round_inputs(inputs["nonce"], start))
    second = round_.read(leakage, _WEIGHT)
    found = {BLOCK_BYTES: _short_key(first, second, leakage)}
    if key_bytes > BLOCK_BYTES or (not found[key_bytes].confidence.confident and second.sure.all()):
        found |= _long_keys(first, second, round_, leakage)
    rounds = (outer, start), (round_, second.peaks.best())
    drawn = tuple(one.correlated(leakage, _WEIGHT, best) for one, best in rounds)
    stated = replace(found[key_bytes], correlated=drawn)
    for other in found.values():
        if other.secret and other.confidence.confident and not stated.confidence.confident:
            verdict = other_length(other.secret, key_bytes, other.confidence.checked)
            stated = replace(stated, confidence=verdict, try_guesses=None)
    assumed = f"AES-{8 * key_bytes}: see {option('key_bits')}."
    return stated if stated.confidence.checked else replace(stated, assumed=assumed)


def _short_key(first: Evidence, second: Evidence, leakage: Leakage) -> Recovery:
    keys = _likeliest_keys(first.peaks.best(), second.peaks)
    key, verdict = outputs.by_keystream(keys, _keystream, leakage)
    found = _all_peaks(key, first.peaks, second.peaks)
    fits = _constants(np.frombuffer(key, np.uint8)) == second.peaks.scores.argmax(axis=1)
    if verdict in (None, outputs.REFUTED) and (second.sure & ~fits).sum() > 1:
        reason = "The second round shows constants that no AES-128 key gives."
        remedy = f"That points to a longer key. {for_length(32)}"
        verdict = Confidence(False, reason, remedy=remedy)
    elif verdict is None:
        verdict = by_evidence(first, leakage)
        verdict = by_margin(found.scores, leakage) if verdict.confident else verdict
    elif verdict == outputs.REFUTED:
        verdict = doubt(first, leakage) or verdict
    last = odds.from_peaks(found.scores[NONCE_BYTES:], len(leakage), leakage.width)
    sure, log_odds = np.flatnonzero(first.sure).tolist(), np.vstack([first.log_odds(leakage), last])
    return with_search(Recovery(key, verdict, found, tuple(sure), log_odds=log_odds), 0, leakage)


def correct_guesses(keys: Array) -> Array:
    """Returns them by row: for two rounds with AES-128 keys, and for four with longer ones."""
    size = keys.shape[1]
    later = [aes_steps.schedule(keys)[:, _THIRD:][:, :size]] if size > BLOCK_BYTES else []
    return np.hstack([keys[:, :NONCE_BYTES], _constants(keys), *later])


def from_two_rounds(found: Recovery, leakage: Leakage) -> Recovery:
    """Returns the AES-128 key, from log odds for the guesses of `correct_guesses`."""
    assert found.log_odds is not None
    first, second = (
        Peaks(found.peaks.scores[rows], found.peaks.samples[rows])
        for rows in (slice(NONCE_BYTES), slice(NONCE_BYTES, None))
    )
    later = Peaks(found.log_odds[NONCE_BYTES:], second.samples)
    keys = _likeliest_keys(first.best(), replace(later, scores=np.sqrt(later.scores)))
    key, checked = outputs.by_keystream(keys, _keystream, leakage)
    verdict = found.confidence
    if verdict.confident and _constants(np.frombuffer(key, np.uint8)).tobytes() != second.best():
        verdict = Confidence(False, "No AES-128 key gives the second round's constants.")
    last = scipy.special.log_softmax(4 * _all_peaks(key, first, later).scores[NONCE_BYTES:], axis=1)
    last = np.logaddexp(last, np.log(_SPOILED / 256))
    found = replace(
        found,
        secret=key,
        confidence=(verdict := outputs.overruling(checked, verdict)),
        peaks=_all_peaks(key, first, second),
        sure_bytes=tuple(byte for byte in found.sure_bytes if byte < NONCE_BYTES),
        assumed=None if verdict.checked else f"AES-128: see {option('key_bits')}.",
        log_odds=np.vstack([found.log_odds[:NONCE_BYTES], last]),
    )
    return with_search(found, 0, leakage)


def from_four_rounds(found: Recovery, leakage: Leakage) -> Recovery:
    """As `from_two_rounds`, for a longer key."""
    assert found.log_odds is not None
    guessed, early = np.frombuffer(found.peaks.best(), np.uint8), NONCE_BYTES + BLOCK_BYTES
    key = aes_steps.schedule(guessed[early:], _THIRD)[: len(guessed) - early]
    verdict = found.confidence
    if verdict.confident and (correct_guesses(key[None])[0] != guessed).any():
        verdict = replace(_ANOTHER_KEY, remedy="Check the key's length.")
    _, checked = outputs.by_keystream([key.tobytes()], _keystream, leakage)
    found = replace(
        found,
        secret=key.tobytes(),
        confidence=(verdict := outputs.overruling(checked, verdict)),
        peaks=Peaks(found.peaks.scores[early:], found.peaks.samples[early:]),
        sure_bytes=tuple(byte - early for byte in found.sure_bytes if byte >= early),
        assumed=None if verdict.checked else f"AES-{8 * len(key)}: see {option('key_bits')}.",
        log_odds=found.log_odds[early:],
    )
    return with_search(found, _THIRD, leakage)


def with_search(found: Recovery, start: int, leakage: Leakage) -> Recovery:
    """The guessed bytes begin at `start` in the key's schedule."""
    known = outputs.known_keystreams(leakage, len(found.peaks.scores))
    if known is None:
        return tags.against_tags(found, start, leakage)
    nonces, streams = known
    blocks = np.hstack([nonces, np.tile(_COUNTER, (len(nonces), 1))])

    def check(key: bytes) -> Confidence:
        return outputs.by_keystream([key], _keystream, leakage)[1] or outputs.REFUTED

    return trying.against_streams(found, start, blocks, streams, check)


def _long_keys(
    first: Evidence, second: Evidence, round_: Round, leakage: Leakage
) -> dict[int, Recovery]:
    round_ = FIRST.inner(round_, second.peaks.best())
    third = round_.read(leakage, _WEIGHT)
    fourth = FIRST.inner(round_, third.peaks.best()).read(leakage, _WEIGHT)
    recoveries = {}
    for size in (24, 32):
        parts = [third, fourth[FIRST.needed(size)]]
        found = Peaks.join([part.peaks for part in parts])
        key = aes_steps.schedule(np.frombuffer(found.best(), np.uint8), _THIRD)[:size].tobytes()
        _, verdict = outputs.by_keystream([key], _keystream, leakage)
        # Under a wrong key, or a wrong length, the schedule does not lead back to the first round.
        if verdict is None and key[:NONCE_BYTES] != first.peaks.best():
            verdict = _ANOTHER_KEY
        verdicts = [by_evidence(part, leakage) for part in parts]
        verdict = verdict or min(verdicts, key=lambda verdict: verdict.confident)
        sure = np.flatnonzero(np.hstack([part.sure for part in parts]))
        log_odds = np.vstack([part.log_odds(leakage) for part in parts])
        recovery = Recovery(key, verdict, found, tuple(sure.tolist()), log_odds=log_odds)
        recoveries[size] = with_search(recovery, _THIRD, leakage)
    return recoveries
