"""A chain's secret words with no profile, from the carries of its first addition.

A beam search reads the first addition from its lowest bit up, by two kinds of evidence. A sum shows
in many samples, each time XORed with whatever the register, latch or bus held before, so each carry
is scored alone and with either sign. That says little where a carry seldom changes, so the samples
are also regressed on the Hamming weights of the addition's values. Ties remain: the top bit has no
carry that would show it, and inverted addends give inverted carries. The later additions settle
them. The method is our own: a beam search, then hill climbing.
"""

import itertools
from functools import partial

import numpy as np
import scipy

from leaklab.analysis.arrays import Array, Floats
from leaklab.analysis.correlation.attacks.chacha20 import chains
from leaklab.analysis.correlation.attacks.chacha20.chains import BITS, Chain, first_addition, views
from leaklab.analysis.correlation.beam import beam_search
from leaklab.analysis.preprocessing.leakage import Inputs, Leakage
from leaklab.analysis.statistics.pearson import correlate, correlations, peaks, weight
from leaklab.analysis.statistics.regression import decorrelation, explained_variance

# The regression counts for less than the carries, since other values in a sample bias it.
_REGRESSION_SHARE = 0.3
# How long after the first addition the later ones may come.
_CHAIN_CYCLES = 200
# How many samples of noise, on average, are taken to show carries, and the most cycles that are.
_STRAY_SAMPLES, _MAX_CARRYING_CYCLES = 0.05, 64
# These are searched even if they are under the noise, since the second round's carries are faint.
_FEWEST_SAMPLES = 2
# The log of the odds against a given one of those samples showing a given bit.
_LOG_ODDS_AGAINST = 1.0


def are_shown(leakage: Leakage) -> bool:
    return _samples_with_carries(leakage, partial(chains.column_chain, 1), 2)[1] > 0


def find_words(leakage: Leakage, _number: int, chain: Chain, words: int) -> Array:
    """Returns the likeliest values of the secret words, best first."""
    strongest, shown = _samples_with_carries(leakage, chain, words)
    carrying = strongest[: max(shown, _FEWEST_SAMPLES)]
    first = leakage.only(carrying)
    whitening = decorrelation(first)

    def score(candidates: Array, bit: int) -> Floats:
        before, after = (_fit(first, whitening, chain, candidates, n) for n in (bit, bit + 1))
        carry = _carry_evidence(first, whitening, chain, candidates, bit)
        return carry + _REGRESSION_SHARE * (after - before)

    beam = beam_search(score, np.zeros(words), range(32), lane=1, size=chains.BEAM_SIZE)
    later = leakage.around(carrying, 0, _CHAIN_CYCLES)
    return chains.best_near(beam, partial(_evidence, later, chain))


def _without_carries(total: Array, addend: Array) -> Array:
    """The sum, and the bits of the total that it flips, as they would be with no carries."""
    return np.stack(np.broadcast_arrays(total ^ addend, addend))


def _samples_with_carries(leakage: Leakage, chain: Chain, words: int) -> tuple[Array, int]:
    """Returns the likeliest samples, best first, and how many of them are over the noise.

    A carry links each bit to the one below. Samples that show only the input lack that.
    On noise, n * sum(r^2) over the 31 links is chi-squared, with 31 degrees of freedom.
    """

    def links(inputs: Inputs) -> Array:
        total, addend = first_addition(chain, np.zeros((1, words), np.uint32), inputs)
        linked = addend ^ _without_carries(total, addend) >> 1
        return np.asarray(linked.reshape(2, 1, -1) >> BITS[:-1] & 1)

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
        total, addend = first_addition(chain, candidates, inputs)
        plain, mask = _without_carries(total, addend), np.uint32((2 << bit) % 2**32)
        carry = ((total + addend ^ plain[0]) & mask > 0).astype(np.float32)
        signs = (plain & mask > 0) - np.float32(0.5)
        return np.asarray(signs * (carry - carry.mean(axis=-1, keepdims=True)))

    gains = len(leakage) * (correlate(leakage, next_bits) @ whitening) ** 2 / 2
    return np.asarray(np.logaddexp(gains, _LOG_ODDS_AGAINST).sum(axis=2).mean(axis=0))


def _fit(leakage: Leakage, whitening: Floats, chain: Chain, candidates: Array, bits: int) -> Floats:
    """Returns n / 2 times the variance that the weights of the addition's lowest bits explain."""

    def weights(inputs: Inputs) -> Array:
        total, addend = first_addition(chain, candidates, inputs)
        values = np.broadcast_arrays(*views(total, addend), total ^ addend)
        return weight(np.stack(values, axis=1) & np.uint32(2**bits - 1))

    return len(leakage) / 2 * explained_variance(leakage, weights, whitening)


def _evidence(leakage: Leakage, chain: Chain, candidates: Array) -> Floats:
    """From every byte of the later additions. The first has the ties, and its own ghost peaks."""

    def weights(inputs: Inputs) -> Array:
        additions = itertools.islice(chain(candidates.T[..., None], inputs), 1, None)
        values = chains.views_of(additions)
        return np.stack([weight((values >> shift).astype(np.uint8)) for shift in (0, 8, 16, 24)])

    return np.asarray((peaks(leakage, weights).scores ** 2).sum(axis=(0, 1)))
