"""Checks a secret against the set's own outputs, which is the only proof that it is correct."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from leaklab.analysis.arrays import Array, Flags
from leaklab.analysis.correlation.method import Confidence
from leaklab.analysis.intermediates import forgery
from leaklab.analysis.intermediates.aes_steps import BLOCK_BYTES
from leaklab.analysis.preprocessing.leakage import Inputs, Leakage
from leaklab.ciphers.references import aes_encrypt

# From a key, a nonce and a length to that many bytes of keystream.
Keystream = Callable[[bytes, bytes, int], bytes]

# The rows that are read for a check, which bounds its memory.
CHECKED_ROWS = 2**16
# A key that gives one ciphertext is a key of the set. If it fails on more than this share, the set
# has other keys too. Fewer failures are taken for rows that were damaged on their way.
_DAMAGED_SHARE = 0.1
# Nonces and tags are checked one call at a time.
_CHECKED_MESSAGES = 64

CONFIRMED = Confidence(
    True, "The key turns the stored plaintexts into the stored ciphertexts.", checked=True
)
REFUTED = Confidence(False, "The best guess does not give the stored ciphertexts.")
_CHECK_THE_MODE = "Check the key's length, the cipher's mode, and which traces the texts are of."


def _partly(matches: Flags) -> Confidence:
    return Confidence(
        False,
        f"The key gives only {matches.sum():,} of the {len(matches):,} ciphertexts that were "
        "checked, so the key changes within the set, or some rows are damaged.",
        remedy="Import the traces of each key as a set of its own.",
    )


def by_matches(matches: Flags, length: int) -> Confidence | None:
    """For whether a key gives each of some outputs of this many bytes. None if chance would."""
    if (~matches).sum() <= _DAMAGED_SHARE * len(matches):
        return CONFIRMED
    return _unless_by_chance(matches, length)


def _unless_by_chance(matches: Flags, length: int) -> Confidence | None:
    is_no_accident = matches.mean() >= 0.5 or (matches.any() and length == BLOCK_BYTES)
    return _partly(matches) if is_no_accident else None


def overruling(
    by_outputs: Confidence | None, by_traces: Confidence, remedy: str = _CHECK_THE_MODE
) -> Confidence:
    """The outputs decide, if the set has any. The traces may say why they refute a key."""
    if by_outputs != REFUTED:
        return by_outputs or by_traces
    if by_traces.confident:
        return replace(REFUTED, remedy=remedy)
    return replace(by_traces, reason=f"{REFUTED.reason} {by_traces.reason}")


@dataclass(frozen=True)
class Blocks:
    """The first block of each plaintext and ciphertext, for a cipher with no nonce."""

    plaintext: Array
    ciphertext: Array

    @staticmethod
    def of(stored: Inputs) -> "Blocks | None":
        """Returns None if a text is missing. Projects saved without one may hold zeros instead."""
        texts = [stored.get(name, np.empty(0)) for name in ("plaintext", "ciphertext")]
        if any(text.ndim != 2 or text.shape[1] < BLOCK_BYTES for text in texts):
            return None
        plaintext, ciphertext = (text[:, :BLOCK_BYTES] for text in texts)
        if (plaintext == plaintext[0]).all() or (ciphertext == ciphertext[0]).all():
            return None
        answered = ciphertext.any(axis=1)
        return Blocks(plaintext[answered], ciphertext[answered])

    def check(self, key: bytes) -> Confidence:
        computed = np.frombuffer(aes_encrypt(key, self.plaintext.tobytes()), "V16")
        stored = np.frombuffer(self.ciphertext.tobytes(), "V16")
        anywhere = set(stored.tolist())
        matches = np.array([block in anywhere for block in computed.tolist()])
        if not matches.any():
            return REFUTED
        if (~matches).sum() > max(1, _DAMAGED_SHARE * len(matches)):
            return _partly(matches)
        reason = CONFIRMED.reason
        if moved := int((matches & (computed != stored)).sum()):
            reason += f" {moved:,} of those are in another row than their plaintext."
        if failed := int((~matches).sum()):
            reason += f" It fails on {failed:,} of {len(matches):,}: those rows may be damaged."
        return replace(CONFIRMED, reason=reason)


def known_keystreams(leakage: Leakage, key_bytes: int) -> tuple[Array, Array] | None:
    """Returns different nonces, and the start of each one's keystream, if those can check a key."""
    stored = leakage.first_inputs(_CHECKED_MESSAGES)
    plaintext, ciphertext = stored.get("plaintext"), stored.get("ciphertext")
    if plaintext is None or ciphertext is None or plaintext.shape != ciphertext.shape:
        return None
    nonces, rows = np.unique(stored["nonce"], axis=0, return_index=True)
    streams = (plaintext ^ ciphertext)[rows, :BLOCK_BYTES]
    return None if streams.size < key_bytes or not ciphertext.any() else (nonces, streams)


def by_keystream(
    keys: Iterable[bytes], keystream: Keystream, leakage: Leakage
) -> tuple[bytes, Confidence | None]:
    """Returns the first key that gives stored ciphertexts, or else the very first.

    The confidence is None if the set has fewer bytes of ciphertext to check than a key has.
    """
    keys = list(keys)
    if (known := known_keystreams(leakage, len(keys[0]))) is None:
        return keys[0], None
    nonces, streams = known
    pairs = [(bytes(nonce), bytes(stream)) for nonce, stream in zip(nonces, streams, strict=True)]

    def gives(key: bytes, nonce: bytes, stream: bytes) -> bool:
        return keystream(key, nonce, len(stream)) == stream

    for key in keys:
        if all(gives(key, *pair) for pair in pairs):
            return key, CONFIRMED
    matches = np.array([gives(keys[0], *pair) for pair in pairs])
    return keys[0], _unless_by_chance(matches, streams.shape[1]) or REFUTED


def by_tags(hash_key: bytes, leakage: Leakage) -> Confidence | None:
    """Checks GCM's H on different messages under one nonce. Returns None if they do not confirm it.

    A tag is GHASH XOR a pad that the nonce decides, so a tag under a fresh nonce fits any H.
    A mismatch refutes nothing, since a target that opens messages may have been given false tags.
    """
    stored = leakage.first_inputs(CHECKED_ROWS)
    if not {"nonce", "tag"} <= stored.keys() or not stored["tag"].any():
        return None
    first: dict[bytes, forgery.Message] = {}
    matches: dict[forgery.Message, bool] = {}
    texts = stored.get("ciphertext", stored["tag"][:, :0])
    for row in zip(stored["nonce"], stored["aad"], texts, stored["tag"], strict=True):
        message = forgery.Message(*map(bytes, row))
        other = first.setdefault(message.nonce, message)
        if message.aad != other.aad and message not in matches:
            expected = forgery.altered(other, hash_key, message.aad, message.ciphertext)
            matches[message] = expected.tag == message.tag
        if len(matches) == _CHECKED_MESSAGES:
            break
    confirmed = sum(matches.values())
    if confirmed * stored["tag"].shape[1] < len(hash_key) or 2 * confirmed < len(matches):
        return None
    reason = "H turns one stored tag into the others that have the same nonce."
    return Confidence(True, reason, checked=True)
