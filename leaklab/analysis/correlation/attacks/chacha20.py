"""ChaCha20's key from known nonces.

Three columns of the first round each take a word of the nonce, and give two words of the key. The
other column takes the counter, so it never varies. Two of its output words are found
where the second round adds them to known ones, and its quarter round is run backwards from those.

A beam search reads the first addition from its lowest bit up, by two kinds of evidence. A sum shows
in many samples, each time XORed with whatever the register, latch or bus held before, so each carry
is scored alone and with either sign. That says little where a carry seldom changes, so the samples
are also regressed on the Hamming weights of the addition's values. Ties remain: the top bit has no
carry that would show it, and inverted addends give inverted carries. The later additions settle
them. The method is our own: a beam search, then hill climbing.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
import scipy

from leaklab.analysis.arrays import Array, Floats
from leaklab.analysis.correlation.beam import beam_search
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
from leaklab.analysis.intermediates import chacha_steps
from leaklab.analysis.intermediates.chacha_steps import CONSTANTS, DIAGONALS, Addition, rotate
from leaklab.analysis.preprocessing.leakage import Inputs, Leakage
from leaklab.analysis.statistics.pearson import BYTES, Peaks, correlate, correlations, peaks, weight
from leaklab.analysis.statistics.regression import decorrelation, explained_variance
from leaklab.ciphers.references import REFERENCES

# From secret words (each a column of candidates) and the inputs to the additions, in order. Bit i
# of the first one's addends must depend on no higher bit of a secret word.
Chain = Callable[[Array, Inputs], Iterable[Addition]]
Words = tuple[int, ...]

_BEAM_SIZE = 16
# The regression counts for less than the carries, since other values in a sample bias it.
_REGRESSION_SHARE = 0.3
_KEPT_TIES = 4
_MAX_CLIMBS = 24
# How long after the first addition the later ones may come.
_CHAIN_CYCLES = 200
# How many samples of noise, on average, are taken to show carries, and the most cycles that are.
_STRAY_SAMPLES, _MAX_CARRYING_CYCLES = 0.05, 64
# These are searched even if they are under the noise, since the second round's carries are faint.
_FEWEST_SAMPLES = 2
# The log of the odds against a given one of those samples showing a given bit.
_LOG_ODDS_AGAINST = 1.0

KEY_BYTES = 32
_BITS = np.arange(32, dtype=np.uint32)[:, None]
# Of the first block of text: in ChaCha20-Poly1305, and in ChaCha20 alone.
_COUNTERS = (1, 0)
# By these rounds, a key with one wrong bit predicts nothing.
_DIFFUSED_ROUNDS = (7, 8, 9)
_COMPARED_KEYS = 128
_SCORED_SAMPLES = 8


def _find_words(leakage: Leakage, chain: Chain, words: int) -> Array:
    """Returns the likeliest values of the secret words, best first."""
    strongest, shown = _samples_with_carries(leakage, chain, words)
    carrying = strongest[: max(shown, _FEWEST_SAMPLES)]
    first = leakage.only(carrying)
    whitening = decorrelation(first)

    def score(candidates: Array, bit: int) -> Floats:
        before, after = (_fit(first, whitening, chain, candidates, n) for n in (bit, bit + 1))
        carry = _carry_evidence(first, whitening, chain, candidates, bit)
        return carry + _REGRESSION_SHARE * (after - before)

    beam = beam_search(score, np.zeros(words), range(32), lane=1, size=_BEAM_SIZE)
    later = leakage.around(carrying, 0, _CHAIN_CYCLES)
    # Two constants and their inverses fit the first addition alike, so each gets a climb.
    upright = np.where(weight(beam ^ beam[0])[:, :1] > 16, ~beam, beam)
    evidence: dict[Words, float] = {}
    for starts in (upright, ~upright) if words == 2 else (beam,):
        evidence |= _climb(later, chain, starts)
    return np.array(sorted(evidence, key=lambda found: -evidence[found])[:_KEPT_TIES], np.uint32)


def _first_addition(chain: Chain, candidates: Array, inputs: Inputs) -> Addition:
    return next(iter(chain(candidates.T[..., None], inputs)))


def _without_carries(total: Array, addend: Array) -> Array:
    """The sum, and the bits of the total that it flips, as they would be with no carries."""
    return np.stack(np.broadcast_arrays(total ^ addend, addend))


def _samples_with_carries(leakage: Leakage, chain: Chain, words: int) -> tuple[Array, int]:
    """Returns the likeliest samples, best first, and how many of them are over the noise.

    A carry links each bit to the one below. Samples that show only the input lack that.
    On noise, n * sum(r^2) over the 31 links is chi-squared, with 31 degrees of freedom.
    """

    def links(inputs: Inputs) -> Array:
        total, addend = _first_addition(chain, np.zeros((1, words), np.uint32), inputs)
        linked = addend ^ _without_carries(total, addend) >> 1
        return np.asarray(linked.reshape(2, 1, -1) >> _BITS[:-1] & 1)

    parts = [(part**2).sum(axis=1).max(axis=0) for _, part in correlations(leakage, links)]
    explained = np.concatenate(parts) * len(leakage)
    most = int(_MAX_CARRYING_CYCLES * leakage.samples_per_cycle)
    strongest = np.argsort(-explained, kind="stable")[:most]
    floor = scipy.special.chdtri(31, _STRAY_SAMPLES / leakage.width)
    return strongest, int((explained[strongest] > floor).sum())


def _carry_evidence(
    leakage: Leakage, whitening: Floats, chain: Chain, candidates: Array, bit: int
) -> Floats:
    """Returns the log likelihood of each candidate's carry out of `bit`, up to a constant.

    A sample that shows it is exp(n * r^2 / 2) times as likely as one that does not. The carry is
    centred, or one that seldom changes would fit the samples that show only the input.
    """

    def next_bits(inputs: Inputs) -> Array:
        total, addend = _first_addition(chain, candidates, inputs)
        plain, mask = _without_carries(total, addend), np.uint32((2 << bit) % 2**32)
        carry = ((total + addend ^ plain[0]) & mask > 0).astype(np.float32)
        signs = (plain & mask > 0) - np.float32(0.5)
        return np.asarray(signs * (carry - carry.mean(axis=-1, keepdims=True)))

    gains = len(leakage) * (correlate(leakage, next_bits) @ whitening) ** 2 / 2
    return np.asarray(np.logaddexp(gains, _LOG_ODDS_AGAINST).sum(axis=2).mean(axis=0))


def _fit(leakage: Leakage, whitening: Floats, chain: Chain, candidates: Array, bits: int) -> Floats:
    """Returns n / 2 times the variance that the weights of the addition's lowest bits explain."""

    def weights(inputs: Inputs) -> Array:
        total, addend = _first_addition(chain, candidates, inputs)
        views = np.broadcast_arrays(*_views(total, addend), total ^ addend)
        return weight(np.stack(views, axis=1) & np.uint32(2**bits - 1))

    return len(leakage) / 2 * explained_variance(leakage, weights, whitening)


def _evidence(leakage: Leakage, chain: Chain, candidates: Array) -> Floats:
    """From every byte of the later additions. The first has the ties, and its own ghost peaks."""

    def weights(inputs: Inputs) -> Array:
        additions = itertools.islice(chain(candidates.T[..., None], inputs), 1, None)
        views = np.stack(np.broadcast_arrays(*(v for pair in additions for v in _views(*pair))))
        return np.stack([weight((views >> shift).astype(np.uint8)) for shift in (0, 8, 16, 24)])

    return np.asarray((peaks(leakage, weights).scores ** 2).sum(axis=(0, 1)))


def _views(total: Array, addend: Array) -> list[Array]:
    result = total + addend
    return [result ^ total, result, addend]


def _near(words: Array) -> Array:
    """Flips a bit in any of the words, or adds it to or subtracts it from the last."""
    which = np.array(list(itertools.product((0, 1), repeat=len(words)))[1:], np.uint32)
    steps = which[0] << _BITS
    flips = (which[:, None] << _BITS).reshape(-1, len(words))
    return np.concatenate([words ^ flips, words + steps, words - steps])


def _inverted(words: Array) -> Array:
    """Inverts a run of bits in all the words. The beam does so where a carry seldom changes."""
    ends = np.append(np.uint32(0), (np.uint32(2) << _BITS[1::2]) - np.uint32(1))
    return np.asarray(words ^ np.unique(ends[:, None] ^ ends)[:, None])


def _climb(leakage: Leakage, chain: Chain, starts: Array) -> dict[Words, float]:
    """Changes the best candidate for as long as that helps. Returns the evidence of each."""
    evidence: dict[Words, float] = {}

    def best_with(candidates: Array) -> Words:
        if new := sorted(set(map(tuple, candidates.tolist())) - evidence.keys()):
            scores = _evidence(leakage, chain, np.array(new, np.uint32))
            evidence.update(zip(new, scores.tolist(), strict=True))
        return max(evidence, key=evidence.__getitem__)

    best = best_with(starts)
    for _ in range(_MAX_CLIMBS):
        last, words = best, np.array(best, np.uint32)
        best = best_with(_near(words))
        if best == last:
            best = best_with(_inverted(words))
        if best == last:
            break
    return evidence


def _column_chain(column: int, secret: Array, inputs: Inputs) -> Iterable[Addition]:
    """The secrets are the two addends' constants: the first sum, rotated, and a key word."""
    nonce = chacha_steps.nonce_words(inputs["nonce"])[column - 1]
    state = [CONSTANTS[column], _column_key(column, secret)[0], secret[1], nonce]
    return itertools.islice(chacha_steps.quarter_round(state, range(4)), 1, None)


def _column_key(column: int, secret: Array) -> tuple[Array, Array]:
    return rotate(secret[0], 16) - CONSTANTS[column], secret[1]


def _diagonal_chain(diagonal: int, key: Array, secret: Array, inputs: Inputs) -> Iterable[Addition]:
    """The secret is word 0 for diagonal 0. For 1, it is word 12 in the second addition, rotated."""
    state = chacha_steps.first_state(list(key[:, None]), 0, inputs["nonce"])
    state = chacha_steps.after_rounds(state, 1)
    state[12 * diagonal] = rotate(secret[0], 16) if diagonal else secret[0]
    return itertools.islice(chacha_steps.quarter_round(state, DIAGONALS[diagonal]), diagonal, None)


def _likeliest_keys(leakage: Leakage) -> list[tuple[bytes, int]]:
    """Returns every combination of the five searches' ties, best first, with its counter."""
    key, ties = np.zeros(8, "<u4"), []
    for column in (1, 2, 3):
        ties.append(_find_words(leakage, partial(_column_chain, column), 2))
        key[[column, column + 4]] = np.stack(_column_key(column, ties[-1].T))[:, 0]
    ties += [_find_words(leakage, partial(_diagonal_chain, number, key), 1) for number in (0, 1)]
    choices = np.array(sorted(np.ndindex(*map(len, ties)), key=sum), np.intp).reshape(-1, len(ties))
    *columns, first, last = (found[choice].T for found, choice in zip(ties, choices.T, strict=True))
    keys = np.zeros((len(choices), len(_COUNTERS), 8), "<u4")
    for number, counter in enumerate(_COUNTERS):
        pairs = [chacha_steps.first_column_key(first[0], rotate(last[0], 16), counter)]
        pairs += [_column_key(column, secret) for column, secret in enumerate(columns, 1)]
        keys[:, number] = np.array(pairs).T.reshape(-1, 8)
    return list(zip((key.tobytes() for key in keys.reshape(-1, 8)), itertools.cycle(_COUNTERS)))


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
    if not _samples_with_carries(leakage, partial(_column_chain, 1), 2)[1]:
        return nothing_found(KEY_BYTES, "No sample shows the carries of an addition to the nonce.")
    keys = _likeliest_keys(leakage)
    counters = dict(keys)

    def keystream(key: bytes, nonce: bytes, length: int) -> bytes:
        return REFERENCES["chacha20"](key)(nonce, bytes(128), b"")[64 * counters[key] :][:length]

    key, confidence = by_keystream(counters, keystream, leakage)
    if confidence is None:
        key, confidence = _by_later_rounds(keys[:_COMPARED_KEYS], leakage)
    found, drawn = _byte_peaks(key, counters[key], leakage)
    return Recovery(key, confidence, found, correlated=drawn)


CHACHA20 = Method(
    _recover,
    needs={"nonce": 12},
    checks=("plaintext", "ciphertext"),
    key_bytes=KEY_BYTES,
    algorithms=("chacha20-poly1305", "chacha20"),
    regions=("cipher", "all", "open"),
    capture="chacha20-poly1305",
    starts_with=2000,
)
