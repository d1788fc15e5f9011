"""Ascon's key from known nonces, by the first round of its initialisation.

The guessed bytes are those of the key's first half, and then of the XOR of its two halves.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from leaklab.analysis.arrays import Array, Floats
from leaklab.analysis.correlation.attacks.ascon import pooling, triples
from leaklab.analysis.correlation.attacks.ascon.messages import Messages
from leaklab.analysis.correlation.confidence import noise_floor
from leaklab.analysis.correlation.method import Confidence, Method, Recovery, Trial, nothing_found
from leaklab.analysis.correlation.outputs import REFUTED, overruling
from leaklab.analysis.correlation.target import Step, Target
from leaklab.analysis.intermediates import ascon_steps
from leaklab.analysis.intermediates.ascon_steps import KEY_BYTES, NONCE_BYTES, Version
from leaklab.analysis.preprocessing.leakage import Inputs, Leakage
from leaklab.analysis.statistics.pearson import BYTES, Peaks
from leaklab.option_names import option

# The versions of one attack have the same first round, and only their outputs tell them apart.
_VERSIONS = {
    "ascon128": (ascon_steps.ASCON_128, ascon_steps.ASCON_128A),
    "ascon-aead128": (ascon_steps.ASCON_AEAD128,),
}
_HALF = KEY_BYTES // 2
_BITS_OF_BYTES = np.unpackbits(BYTES[:, None], axis=1, bitorder="little")
_JUDGED_NONCES = 2**14
_NOT_SHOWN = Confidence(False, "No sample shows the state after Ascon's first round.")
_CHECK_THE_TEXTS = (
    "The traces show every bit of this key clearly. Check the plaintext and aad columns: a set "
    "with no aad column is taken to have no associated data."
)


def _guessed_of(key: bytes) -> bytes:
    return bytes(_exchange(np.frombuffer(key, np.uint8)))


def _exchange(rows: Array) -> Array:
    """From guessed bytes to keys, or back."""
    return np.concatenate([rows[..., :_HALF], rows[..., :_HALF] ^ rows[..., _HALF:]], axis=-1)


def _unknowns(version: Version) -> tuple[Array, Array]:
    """By guessed byte and bit: the unknown's number, and whether the round's constant flips it."""
    places = np.arange(_HALF)[:: -1 if version.order == ">" else 1]
    numbers = 8 * np.concatenate([places, places + _HALF])[:, None] + np.arange(8)
    flips = np.zeros(2 * triples.BITS, np.uint8)
    flips[triples.BITS :][:8] = _BITS_OF_BYTES[ascon_steps.FIRST_CONSTANT]
    return numbers, flips[numbers]


def _recover(name: str, leakage: Leakage) -> Recovery:
    version = _VERSIONS[name][0]
    found = _pooled(name, evidence := triples.gather(version, leakage), _NOT_SHOWN, leakage)
    if not evidence:
        return found
    best = pooling.guesses_of((pooling.log_odds(evidence.gains) > 0).astype(np.uint8))
    return replace(found, correlated=(triples.correlated(version, leakage, evidence, best),))


def _from_templates(name: str, found: Recovery, leakage: Leakage) -> Recovery:
    """Each word is one bit of the state. The sign in its guess says nothing about the triple."""
    assert found.log_odds is not None
    shape = *triples.MEMBERS.shape[:2], 2, len(triples.GUESSES)
    used = slice(len(triples.SIGNED_GUESSES))
    evidence = triples.Evidence(
        found.log_odds[:, used].reshape(shape).max(axis=2),
        found.peaks.scores[:, used].reshape(shape).max(axis=2),
        found.peaks.samples[:, used].reshape(shape)[:, :, 0],
    )
    fits = evidence.gains.max() >= pooling.MIN_LOG_ODDS or not found.confidence.remedy
    pooled = _pooled(name, evidence if fits else None, found.confidence, leakage)
    return replace(pooled, leakage_model=found.leakage_model)


def _pooled(
    name: str, evidence: triples.Evidence | None, otherwise: Confidence, leakage: Leakage
) -> Recovery:
    version = _VERSIONS[name][0]
    uneven = _uneven_nonces(version, leakage)
    if not evidence:
        return replace(nothing_found(KEY_BYTES, ""), confidence=uneven or otherwise)
    odds = pooling.log_odds(evidence.gains)
    bits, (numbers, flips) = (odds > 0).astype(np.uint8), _unknowns(version)
    by_byte = np.einsum("bi,bgi->bg", odds[numbers], _BITS_OF_BYTES ^ flips[:, None])
    sure = pooling.sure_bits(evidence.gains, bits)
    found = Recovery(
        bytes(_exchange(by_byte.argmax(axis=1).astype(np.uint8))),
        uneven or _by_triples(int((~sure).sum())),
        _byte_peaks(version, evidence, bits),
        sure_bytes=() if uneven else tuple(np.flatnonzero(sure[numbers].all(axis=1)).tolist()),
        assumed="the initialisation has its 12 rounds, whose first constant is 0xf0",
        log_odds=None if uneven else by_byte,
    )
    if not (messages := Messages.of(_VERSIONS[name], leakage)):
        return found

    def try_guesses(guesses: Array) -> tuple[int, Recovery] | None:
        if not (match := messages.first_confirmed(_exchange(guesses))):
            return None
        row, verdict = match
        key = bytes(_exchange(guesses[row]))
        return row, replace(found, secret=key, confidence=verdict, assumed=None)

    if first := try_guesses(by_byte.argmax(axis=1).astype(np.uint8)[None]):
        return first[1]
    refuted = overruling(REFUTED, found.confidence, _CHECK_THE_TEXTS)
    return replace(found, confidence=refuted, try_guesses=try_guesses)


def _by_triples(unsure: int) -> Confidence:
    if unsure:
        return Confidence(False, f"{unsure} of the key's 128 bits are in doubt.")
    return Confidence(True, "For every key bit, the bits of the first round that hold it agree.")


def _uneven_nonces(version: Version, leakage: Leakage) -> Confidence | None:
    """If nonce bits are constant or related, some guesses become bare nonce bits, which leak."""
    bits = triples.nonce_bits(version, leakage.first_inputs(_JUDGED_NONCES))
    signs = 1 - 2 * np.pad(bits.reshape(2 * triples.BITS, -1), ((1, 0), (0, 0))).astype(np.float32)
    related = np.triu(signs @ signs.T, 1) / np.sqrt(signs.shape[1])
    if abs(related).max() <= noise_floor(related.size // 2, 1e-6):
        return None
    return Confidence(
        False,
        "The nonces are not random in all their bits, so wrong guesses can fit the traces.",
        remedy="Record traces with a new random nonce of 16 bytes for each.",
    )


def _byte_peaks(version: Version, evidence: triples.Evidence, bits: Array) -> Peaks:
    """The root mean square correlation of the triples in each byte, with the others as found."""
    scores: list[Floats] = []
    samples = []
    for numbers, flips in zip(*_unknowns(version), strict=True):
        varied = np.tile(bits, (len(BYTES), 1))
        varied[:, numbers] = _BITS_OF_BYTES ^ flips
        words, places = np.nonzero(np.isin(triples.MEMBERS, numbers).any(axis=2))
        chosen = words, places, pooling.guesses_of(varied)[:, words, places]
        peaks = evidence.peaks[chosen]
        scores.append(np.sqrt((peaks**2).mean(axis=1)))
        samples.append(evidence.samples[chosen][BYTES, peaks.argmax(axis=1)])
    return Peaks(np.stack(scores), np.stack(samples))


def _other_order(name: str, leakage: Leakage) -> Iterator[Trial]:
    (other,) = _VERSIONS.keys() - {name}
    found = _recover(other, leakage)
    yield Trial(f"With the byte order of {other}", f"Use {option('attack', other)}.", found)


def _targets(name: str) -> tuple[Target]:
    version = _VERSIONS[name][0]

    def values(inputs: Inputs, _before: Array, guesses: Array) -> Array:
        return triples.state_bits(version, inputs, guesses)

    target = Target(
        "each bit of three words of the state after the first round",
        (Step(triples.MEMBERS[..., 0].size, values, triples.SIGNED_GUESSES),),
        partial(triples.correct_guesses, version),
        partial(_from_templates, name),
        has_ghosts=False,
    )
    return (target,)


def _method(name: str) -> Method:
    return Method(
        partial(_recover, name),
        needs={"nonce": NONCE_BYTES},
        checks=("plaintext", "ciphertext", "aad", "tag"),
        guessed_of=_guessed_of,
        guessed_name="halves K0, K0^K1",
        decides_by_odds=True,
        key_bytes=KEY_BYTES,
        trials=partial(_other_order, name),
        targets=partial(_targets, name),
        algorithms=(name,),
        regions=("all", "open"),
        capture=name,
        starts_with=4000,
    )


ASCON128, ASCON_AEAD128 = map(_method, _VERSIONS)
