"""ChaCha20's key from known nonces, and the tests that make it confident."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from leaklab.analysis.arrays import Array, Floats
from leaklab.analysis.correlation.attacks.chacha20 import carries, chains, estimates
from leaklab.analysis.correlation.confidence import MIN_LEAD_RATIO, fisher, noise_floor
from leaklab.analysis.correlation.method import (
    Confidence,
    Correlated,
    Method,
    Recovery,
    by_byte,
    nothing_found,
)
from leaklab.analysis.correlation.outputs import by_keystream
from leaklab.analysis.correlation.target import WideTarget
from leaklab.analysis.intermediates import chacha_steps
from leaklab.analysis.preprocessing.leakage import Inputs, Leakage
from leaklab.analysis.statistics.pearson import BYTES, Peaks, correlate, peaks, weight
from leaklab.ciphers.references import REFERENCES

KEY_BYTES = 32
# By these rounds, a key with one wrong bit predicts nothing.
_DIFFUSED_ROUNDS = (7, 8, 9)
_COMPARED_KEYS = 128
_SCORED_SAMPLES = 8
# The work left in a chain that shows. Its words are usually right, and seldom 3 bits off.
_SLACK_BITS = 4
# XORed with a chain's words. The first changes nothing.
_DECOYS = np.arange(9, dtype=np.uint32) * np.uint32(0x9E3779B9)


def _change_weights(key: Sequence[Array], counter: int, rounds: int, inputs: Inputs) -> Array:
    return weight(chacha_steps.last_change(key, counter, inputs["nonce"], rounds))


def _by_later_rounds(keys: list[tuple[bytes, int]], leakage: Leakage) -> tuple[bytes, Confidence]:
    def errors(tests: list[tuple[tuple[bytes, int], int]]) -> Floats:
        models = [partial(_change_weights, chacha_steps.key_words(k), n, r) for (k, n), r in tests]
        found = peaks(leakage, lambda inputs: np.stack([model(inputs) for model in models]))
        return fisher(found.scores, len(leakage))

    first = errors([(key, _DIFFUSED_ROUNDS[0]) for key in keys])
    best = keys[first.argmax()]
    floor = max(noise_floor(leakage.width), MIN_LEAD_RATIO * np.sort(first)[-2])
    least = errors([(best, number) for number in _DIFFUSED_ROUNDS]).min()
    test = f"predicts rounds 7 to 9 at {least:.1f} standard errors, and needs {floor:.1f}."
    if least <= floor:
        return keys[0][0], Confidence(False, f"The best guess {test}")
    return best[0], Confidence(True, f"The key {test}")


def _byte_peaks(key: bytes, counter: int, leakage: Leakage) -> tuple[Peaks, tuple[Correlated, ...]]:
    """Each guess at a byte, with the other bytes as found, at the end of the second round."""
    found = correlate(leakage, partial(_change_weights, chacha_steps.key_words(key), counter, 2))

    def predict(byte: int, inputs: Inputs) -> Array:
        return _change_weights(chacha_steps.vary_byte(key, byte, BYTES), counter, 2, inputs)

    return by_byte(leakage, predict, key, np.sort(np.argsort(-abs(found))[:_SCORED_SAMPLES]))


def _recover(leakage: Leakage) -> Recovery:
    if not carries.are_shown(leakage):
        return nothing_found(KEY_BYTES, "No sample shows the carries of an addition to the nonce.")
    return _conclude(partial(carries.find_words, leakage), leakage)


def _from_templates(words: Leakage, trust: Floats, leakage: Leakage) -> Recovery:
    return _conclude(partial(estimates.find_words, words, trust), leakage)


def _conclude(find: chains.Find, leakage: Leakage) -> Recovery:
    found = chains.read(find)
    keys = chains.likeliest_keys([ties for _, ties in found])
    counters = dict(keys)

    def keystream(key: bytes, nonce: bytes, length: int) -> bytes:
        return REFERENCES["chacha20"](key)(nonce, bytes(128), b"")[64 * counters[key] :][:length]

    key, confidence = by_keystream(counters, keystream, leakage)
    if confidence is None:
        key, confidence = _by_later_rounds(keys[:_COMPARED_KEYS], leakage)
    scores, drawn = _byte_peaks(key, counters[key], leakage)
    recovery = Recovery(key, confidence, scores, correlated=drawn)
    if confidence.confident:
        return recovery
    shown = [number for number, part in enumerate(found) if _is_shown(*part, leakage)]
    if words := sorted(w for number in shown if number < 3 for w in (number + 1, number + 5)):
        listed = f"The key's words {', '.join(map(str, words))} show, give or take a few bits."
        confidence = replace(confidence, reason=f"{confidence.reason} {listed}")
    known = sum(32 * found[number][1].shape[1] - _SLACK_BITS for number in shown)
    return replace(recovery, confidence=confidence, open_bits=8 * KEY_BYTES - known)


def _is_shown(chain: chains.Chain, ties: Array, leakage: Leakage) -> bool:
    """Whether the best words predict the chain's last XOR, which no search has tried to fit.

    Nonces that repeat make any words correlate. Decoys show how much.
    """
    candidates = ties[0] ^ _DECOYS[:, None]

    def weights(inputs: Inputs) -> Array:
        *_, (_, mixed), (total, addend) = chain(candidates.T[..., None], inputs)
        return weight(total + addend ^ mixed)

    own, *decoys = fisher(peaks(leakage, weights).scores, len(leakage))
    return bool(own > max(noise_floor(leakage.width), MIN_LEAD_RATIO * max(decoys)))


def _targets() -> tuple[WideTarget, ...]:
    return tuple(
        WideTarget(
            f"Hamming weights in the first two rounds' additions, with the counter at {counter}",
            estimates.STARTS[-1],
            partial(estimates.true_values, counter),
            _from_templates,
            xored_with="nonce",
        )
        for counter in chains.COUNTERS
    )


CHACHA20 = Method(
    _recover,
    needs={"nonce": 12},
    checks=("plaintext", "ciphertext"),
    key_bytes=KEY_BYTES,
    targets=_targets,
    algorithms=("chacha20-poly1305", "chacha20"),
    regions=("cipher", "all", "open"),
    capture="chacha20-poly1305",
    starts_with=2000,
)
