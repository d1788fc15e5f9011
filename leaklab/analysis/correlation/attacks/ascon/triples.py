"""What the bits of Ascon's state after its first round say about the key.

In each column, three of the S-box's outputs hold a product of a key bit and a nonce bit. With + for
XOR, and without the terms that do not vary,

    y0 = n0 + k0 n1        y4 = n0 + (k0 + 1) n1        y1 = n1 + (k0 + k1 + 1) n0.

These cannot be attacked alone, since one guess is a bare nonce bit, which leaks anyway. The linear
layer XORs three columns, so each of its bits has eight guesses at a triple of key bits, and no
other step computes any of them. See Nguyen, Grosso and Cayrel, "Correlation Power Analysis on Ascon
with Multi-Bit Selection Function", 2025. Here each bit is correlated alone and with either sign, so
it does not matter how the code splits or interleaves its words.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy

from leaklab.analysis.arrays import Array, Floats, Indices
from leaklab.analysis.correlation.method import Correlated
from leaklab.analysis.intermediates.ascon_steps import FIRST_CONSTANT, ROTATIONS, Version, one_round
from leaklab.analysis.preprocessing.leakage import Inputs, Leakage
from leaklab.analysis.statistics.pearson import correlate, correlations, weight
from leaklab.analysis.statistics.regression import decorrelation

BITS = 64
# The words of the state that are attacked.
_WORDS = 0, 4, 1
# The unknowns are the bits of k0, and then those of k0 + k1. By word of the state, position in it
# and member of the triple, this is the unknown's number.
MEMBERS = np.stack(
    [
        first + (np.arange(BITS)[:, None] + (0, *ROTATIONS[word])) % BITS
        for word, first in zip(_WORDS, (0, 0, BITS), strict=True)
    ]
)
# By guess, the value of each member.
GUESSES = np.arange(8)[:, None] >> np.arange(3) & 1
# Templates know which way a bit leaks, so their guesses have a fourth bit for the constant terms.
SIGNED_GUESSES = np.arange(16, dtype=np.uint8)

# How many samples of noise, on average, are taken to show a word, and the most cycles that are.
_STRAY_SAMPLES, _MAX_CYCLES = 0.01, 128
# A sample shows the bits of one register, so most bits are not in it. The log of the odds against.
_LOG_ODDS_AGAINST = 2.0
# The most that the linear layer is taken to last.
_LAYER_CYCLES = 500


@dataclass(frozen=True)
class Evidence:
    """Each is by word, position and guess."""

    # The log of how much likelier the samples are with this guess than if the bit did not leak.
    gains: Floats
    # The largest abs(correlation), and the sample that has it.
    peaks: Floats
    samples: Indices


def nonce_bits(version: Version, inputs: Inputs) -> Array:
    """By half of the nonce, position and trace."""
    return _bits_of(version.words(inputs["nonce"]))


def _bits_of(words: Array) -> Array:
    places = np.arange(BITS, dtype=np.uint64)[:, None]
    return np.asarray(words[:, None] >> places & np.uint64(1), np.uint8)


def gather(version: Version, leakage: Leakage) -> Evidence | None:
    """Returns None if no sample shows any of the three words."""
    leakage = _first_round(version, leakage)
    shape = len(MEMBERS), BITS, len(GUESSES)
    evidence = Evidence(np.zeros(shape), np.zeros(shape), np.zeros(shape, np.intp))
    for word in range(len(MEMBERS)):
        predict = partial(_predictions, version, word)
        parts = [(r**2).sum(axis=(0, 1)) for _, r in correlations(leakage, predict)]
        shown = _over_the_noise(np.concatenate(parts), leakage, BITS * len(GUESSES))
        if not len(shown):
            continue
        # The cycle before each holds the slow noise that they share.
        chosen = leakage.around(shown[: int(_MAX_CYCLES * leakage.samples_per_cycle)], 1, 0)
        found = correlate(chosen, predict)
        squares = len(leakage) * (found @ decorrelation(chosen)) ** 2
        gains = np.logaddexp(squares / 2 - _LOG_ODDS_AGAINST, 0)
        evidence.gains[word] = gains.sum(axis=2)
        evidence.peaks[word] = abs(found).max(axis=2)
        evidence.samples[word] = chosen.positions[abs(found).argmax(axis=2)]
    return evidence if evidence.gains.any() else None


def correlated(version: Version, leakage: Leakage, evidence: Evidence, best: Array) -> Correlated:
    """`best` has the guesses by word and position. A sample is scored if a guess peaks there."""

    def predict(inputs: Inputs) -> Array:
        return np.vstack([_predictions(version, word, inputs) for word in range(len(MEMBERS))])

    scored = np.flatnonzero(np.isin(leakage.positions, evidence.samples[evidence.peaks > 0]))
    every = partial(correlations, predict=predict)
    return Correlated(leakage, every, best.ravel().tolist(), scored, noun="state bit")


def _predictions(version: Version, word: int, inputs: Inputs) -> Array:
    """By position, guess and trace."""
    n0, n1 = nonce_bits(version, inputs)
    by_key_bit = np.stack([(n0, n0 ^ n1), (n0 ^ n1, n0), (n0 ^ n1, n1)][word])
    columns = by_key_bit[GUESSES, MEMBERS[word, :, None] % BITS]
    return np.asarray(np.bitwise_xor.reduce(columns, axis=2))


def state_bits(version: Version, inputs: Inputs, guesses: Array) -> Array:
    """From signed guesses to the bits, each by rank, trace and bit of the three words."""
    # A bit is its value under guess 0, flipped by some of the guess's bits.
    rows = np.concatenate([_predictions(version, word, inputs) for word in range(len(MEMBERS))]).T
    flips = (
        (rows[:, 1] ^ rows[:, 0]) | (rows[:, 2] ^ rows[:, 0]) << 1 | (rows[:, 4] ^ rows[:, 0]) << 2
    )
    return np.asarray(rows[:, 0] ^ weight(guesses & (flips | 8)) & 1)


def correct_guesses(version: Version, keys: Array) -> Array:
    """Returns the signed guesses by key and bit. The sign is the bit under a nonce of zeros."""
    state = np.zeros((5, len(keys)), np.uint64)
    state[0], state[1:3] = version.iv, version.words(keys)
    unknowns = _bits_of(np.stack([state[1], state[1] ^ state[2] ^ np.uint64(FIRST_CONSTANT)]))
    members = unknowns.reshape(2 * BITS, -1)[MEMBERS]
    signs = _bits_of(one_round(state, 0)[list(_WORDS)])
    guesses = members[:, :, 0] | members[:, :, 1] << 1 | members[:, :, 2] << 2 | signs << 3
    return np.asarray(guesses.reshape(-1, len(keys)).T)


def _first_round(version: Version, leakage: Leakage) -> Leakage:
    """The S-box shows the nonce's own bits, and the linear layer follows it. This saves time.

    Some bits of that layer's output are the nonce's own too, and they may be the first to show.
    """

    def bare(inputs: Inputs) -> Array:
        n0, n1 = nonce_bits(version, inputs)
        return np.asarray(n0 ^ n1)

    parts = [(r**2).sum(axis=0) for _, r in correlations(leakage, bare)]
    shown = _over_the_noise(np.concatenate(parts), leakage, BITS)
    if not len(shown):
        return leakage
    first, last = shown.min(), shown.max()
    margin = int(_LAYER_CYCLES * leakage.samples_per_cycle)
    stop = last + 3 * (last - first) + margin
    return leakage.only(np.arange(max(0, first - margin), min(leakage.width, stop)))


def _over_the_noise(squares: Floats, leakage: Leakage, predictions: int) -> Indices:
    """Returns the samples, the strongest first. On noise, n * sum(r^2) is chi-squared."""
    floor = scipy.special.chdtri(predictions, _STRAY_SAMPLES / leakage.width) / len(leakage)
    return np.argsort(-squares, kind="stable")[: (squares > floor).sum()]
