"""GHASH's key H, from its product with the first block of associated data.

Tags confirm H only where a nonce repeats, so guesses are judged by the finished product.
A wrong H gives a product that is uncorrelated with the traces, with two exceptions. H times a
power of x gives a shifted product, of nearly the same weights. And H's first terms give a sum
that a bitwise multiplication passes through on its way.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from leaklab.analysis.arrays import Array, Floats
from leaklab.analysis.correlation.attacks.ghash.bitwise import read_terms
from leaklab.analysis.correlation.attacks.ghash.words import likeliest_keys
from leaklab.analysis.correlation.confidence import (
    MIN_LEAD_ERRORS,
    MIN_LEAD_RATIO,
    fisher,
    noise_floor,
)
from leaklab.analysis.correlation.method import (
    Confidence,
    Correlated,
    Method,
    Recovery,
    by_byte,
    nothing_found,
)
from leaklab.analysis.correlation.outputs import by_tags
from leaklab.analysis.correlation.target import Step, Target
from leaklab.analysis.intermediates import ghash_steps
from leaklab.analysis.intermediates.ghash_steps import BITS, BLOCK_BYTES
from leaklab.analysis.preprocessing.leakage import Inputs, Leakage
from leaklab.analysis.statistics.pearson import Peaks, correlate, peaks, weight
from leaklab.ciphers.references import aes_encrypt
from leaklab.errors import LeaklabError

NO_PRODUCT = Confidence(False, "The traces show no product of the data with a fixed H.")

_MAX_CORRECTIONS = 4
# A bitwise multiplication's last terms, which its search may have got wrong.
_LAST_TERMS = 32
_DECOYS = 8
# The work of trying a guess's shifts, which have nearly its weights.
_SHIFT_BITS = 2
# One or two bytes of a wrong guess's product can show by chance.
_BYTES_THAT_VOUCH = 4
_SCORED_SAMPLES = 16
_CUT_SHORT = Confidence(False, "The samples end before the multiplication does.")


def judge(leakage: Leakage, candidates: list[int]) -> tuple[int, Confidence]:
    """Returns the best candidate, or a rival that beats it."""
    scores = peaks(leakage, partial(_byte_weights, candidates)).scores
    h = candidates[best := int((scores**2).sum(axis=0).argmax())]
    if fisher(scores[:, best], len(leakage)).max() <= noise_floor(leakage.width):
        return h, NO_PRODUCT
    floor = _floor(leakage, h)
    for _ in range(_MAX_CORRECTIONS):
        correlation = correlate(leakage, partial(_byte_weights, [h]))[:, 0]
        shown = fisher(abs(correlation), len(leakage)) > floor
        if not shown.any():
            return h, NO_PRODUCT
        if missing := int((~shown.any(axis=1)).sum()):
            return h, Confidence(
                False,
                f"Of the best guess's product, {missing} of the 16 bytes do not show at "
                f"{floor:.1f} standard errors.",
            )
        if later := _later_sum(leakage, h, shown):
            h = later
            continue
        shifted, lead = _closest_shift(leakage, h, correlation * shown)
        if lead >= MIN_LEAD_ERRORS:
            return h, Confidence(
                True,
                f"All 16 bytes of the product with H show, at {floor:.1f} standard errors or more, "
                f"and H leads its shifts by {lead:.1f}.",
            )
        if lead >= 0:
            break
        h = shifted
    return h, Confidence(
        False, "A shift of the best guess, or another last bit, fits about as well."
    )


def _floor(leakage: Leakage, h: int) -> float:
    """Data that repeats, or hardly varies, makes any guess correlate. Decoys show how much."""
    decoys = [h ^ ghash_steps.ONE >> 8 * byte for byte in range(_DECOYS)]
    errors = fisher(peaks(leakage, partial(_byte_weights, decoys)).scores, len(leakage))
    return max(noise_floor(leakage.width), MIN_LEAD_RATIO * float(np.median(errors.max(axis=1))))


def _byte_weights(factors: list[int], inputs: Inputs) -> Array:
    """By byte of the product, factor and trace."""
    products = ghash_steps.products(ghash_steps.multiples(inputs["aad"]), factors)
    return np.moveaxis(weight(products), -1, 0)


def _later_sum(leakage: Leakage, h: int, shown: Array) -> int | None:
    """A guess that differs in one of its last bits, and shows after h has stopped showing."""
    last = leakage.width - 1 - shown[:, ::-1].argmax(axis=1)
    after = leakage.only(np.arange(int(np.median(last)), leakage.width))
    rivals = [h ^ 1 << bit for bit in range(_LAST_TERMS)]
    errors = fisher(peaks(after, partial(_byte_weights, rivals)).scores, len(leakage))
    typical = np.median(errors, axis=0)  # a byte or two of an earlier sum may stay in registers
    return rivals[int(typical.argmax())] if typical.max() > noise_floor(after.width) else None


def _closest_shift(leakage: Leakage, h: int, correlation: Floats) -> tuple[int, float]:
    """Which of h's neighbouring shifts fits best, and h's lead over it in a paired t-test."""
    shifts = [ghash_steps.times_x(h), ghash_steps.over_x(h)]
    samples = np.flatnonzero(correlation.any(axis=0))
    # Bytes that share a sample share its weight, so that the bits which they swap cancel out.
    pattern = np.sign(correlation[:, samples]) * abs(correlation[:, samples]).max(axis=0)
    sums, squares = np.zeros(2), np.zeros(2)
    for inputs, values in leakage.only(samples).batches():
        weights = _byte_weights([h, *shifts], inputs).astype(np.float64)
        gains = np.einsum("bsn,bn->sn", weights[:, :1] - weights[:, 1:], pattern @ values.T)
        sums += gains.sum(axis=1)
        squares += (gains**2).sum(axis=1)
    leads = sums / np.sqrt((squares - sums**2 / len(leakage)).clip(1e-9))
    return shifts[int(leads.argmin())], float(leads.min())


def _byte_peaks(leakage: Leakage, h: int) -> tuple[Peaks, tuple[Correlated, ...]]:
    """Each guess at a byte of H, with the others as found, against the product's first word."""
    found = abs(correlate(leakage, partial(_guess_weights, h, 0))[h >> BITS - 8])
    # Of the samples that show it well, the last few: partial sums show at earlier ones.
    scored = np.flatnonzero(found >= found.max() / 2)[-_SCORED_SAMPLES:]
    return by_byte(leakage, partial(_guess_weights, h), h.to_bytes(BLOCK_BYTES), scored)


def _guess_weights(h: int, byte: int, inputs: Inputs) -> Array:
    return weight(ghash_steps.vary_byte(ghash_steps.multiples(inputs["aad"]), h, byte))


class _Found(NamedTuple):
    h: int
    confidence: Confidence
    open_bits: int


def _search(leakage: Leakage) -> _Found:
    found = _Found(0, NO_PRODUCT, BITS)
    if readings := read_terms(leakage):
        first = readings[0]
        if first.is_finished:
            h, verdict = judge(leakage, [h for reading in readings for h in reading.candidates()])
            verdict = verdict if first.loop_ends(h) < leakage.width else _CUT_SHORT
            return _Found(h, verdict, first.open_bits)
        reason = f"The running sum shows for only about {BITS - first.open_bits} of H's bits."
        found = _Found(first.candidates()[0], Confidence(False, reason), first.open_bits)
    for candidates, sums in likeliest_keys(leakage):
        h, verdict = judge(leakage, candidates)
        if verdict.confident:
            return _Found(h, verdict, 0)
        later = _Found(h, verdict, _SHIFT_BITS)
        if _shown_bytes(leakage, h) < _BYTES_THAT_VOUCH:
            reason = (
                f"Products of words agree on {32 * sums} bits of H, but the whole does not show."
            )
            open_bits = min(BITS, BITS - 32 * sums + _SHIFT_BITS)
            verdict = Confidence(False, reason) if sums else NO_PRODUCT
            later = _Found(candidates[0], verdict, open_bits)
        found = min(later, found, key=lambda either: either.open_bits)
    return found


def _recover(leakage: Leakage) -> Recovery:
    if (length := leakage.first_inputs(1)["aad"].shape[1]) < BLOCK_BYTES:
        raise LeaklabError(f"ghash needs 16 bytes of associated data or more, not {length}.")
    h, verdict, open_bits = _search(leakage)
    if not verdict.confident and (open_bits == BITS or _is_any_guess_shown(leakage, h)):
        if verdict == NO_PRODUCT:
            return nothing_found(BLOCK_BYTES, verdict.reason)
        open_bits = BITS
    if verdict == NO_PRODUCT:
        verdict = Confidence(False, "The running sum shows, but the finished product does not.")
    secret = h.to_bytes(BLOCK_BYTES)
    found, drawn = _byte_peaks(leakage, h)
    verdict = by_tags(secret, leakage) or verdict
    return Recovery(secret, verdict, found, open_bits=open_bits, correlated=drawn)


def _shown_bytes(leakage: Leakage, h: int) -> int:
    errors = fisher(peaks(leakage, partial(_byte_weights, [h])).scores, len(leakage))
    return int((errors > noise_floor(leakage.width)).sum())


def _is_any_guess_shown(leakage: Leakage, h: int) -> bool:
    return _floor(leakage, h) > MIN_LEAD_RATIO * noise_floor(leakage.width)


def _hash_key(key: bytes) -> bytes:
    return aes_encrypt(key, bytes(BLOCK_BYTES))


def _xor_with_the_block(inputs: Inputs, _before: Array, guesses: Array) -> Array:
    if (length := inputs["aad"].shape[1]) < BLOCK_BYTES:
        raise LeaklabError(f"ghash needs 16 bytes of associated data or more, not {length}.")
    return np.asarray(inputs["aad"][:, :BLOCK_BYTES] ^ guesses)


def _hash_keys(keys: Array) -> Array:
    return np.array([list(_hash_key(key.tobytes())) for key in keys], np.uint8)


def _checked_by_tags(found: Recovery, leakage: Leakage) -> Recovery:
    return replace(found, confidence=by_tags(found.peaks.best(), leakage) or found.confidence)


# A multiplication loads its two factors one after the other, so a bus shows their distance. On
# shares, that distance from one share goes with the weight of the other.
_DISTANCE = Target(
    "Hamming distance between the block and H",
    (Step(BLOCK_BYTES, _xor_with_the_block),),
    _hash_keys,
    _checked_by_tags,
    xored_with="aad",
    together=4,
)


def _for_key(method: Method, key_bytes: int, _width: int) -> Method:
    """H has 16 bytes under every AES key, so the length matters only for ranking the true H."""
    return replace(method, key_bytes=key_bytes)


GHASH = Method(
    _recover,
    needs={"aad": None},
    checks=("nonce", "ciphertext", "tag"),
    secret_of=_hash_key,
    guessed_of=_hash_key,
    secret_name="H",
    guessed_name="hash key",
    key_bytes=16,
    sized=_for_key,
    targets=lambda: (_DISTANCE,),
    algorithms=("aes-128-gcm",),
    regions=("mac", "all", "open"),
    capture="a GCM variant",
    starts_with=1000,
)
