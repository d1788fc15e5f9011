"""H from a multiplication that is made of carry-less products of 32-bit words.

Karatsuba multiplies nine sums of the block's words by the same sums of H's, and any other method
has four of those products too. Bit i of a product needs only the factor's bits up to i, so each
factor is read from its lowest bit up. Four independent factors give H, and the rest vote.
The method is our own: extend and prune, as a beam search.
"""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np

from leaklab.analysis.arrays import Array, Floats, Indices
from leaklab.analysis.correlation.beam import beam_search
from leaklab.analysis.correlation.confidence import fisher, noise_floor
from leaklab.analysis.intermediates import ghash_steps
from leaklab.analysis.preprocessing.leakage import Inputs, Leakage
from leaklab.analysis.statistics.pearson import BYTES, peaks, table_correlations, weight

# Bit i says whether word i is in the sum.
_TERMS = (0b0001, 0b0010, 0b0100, 0b1000, 0b0011, 0b1100, 0b0101, 0b1010, 0b1111)
_LOW_BYTE_WEIGHTS = weight(ghash_steps.carryless(BYTES, BYTES))
_LOW_BYTES_TRIED = 5
_SAMPLES_FOR_A_LOW_BYTE = 8
# How far from its low byte the rest of a product may show.
_REACH_CYCLES = 12
_BEAM_SIZE = 32
# A factor of fewer bits is what shifting and masking the block looks like.
_MIN_WEIGHT = 6
_KEPT_FACTORS = 3
_KEPT_KEYS = 16


def likeliest_keys(leakage: Leakage) -> Iterator[tuple[list[int], int]]:
    """Yields a new list, best first, for each further product that it reads.

    With it comes the number of independent sums of the first key's words that are confirmed.
    """
    factors: dict[int, dict[int, float]] = {}
    for term, starts in zip(_TERMS, _low_bytes(leakage), strict=True):
        if starts and (found := _read_factor(leakage, term, starts)):
            factors[term] = found
            if keys := _solve(factors):
                yield keys, _confirmed_sums(keys[0], factors)


def _confirmed_sums(h: int, factors: dict[int, dict[int, float]]) -> int:
    """A factor is confirmed if it is the XOR of others, which chance does once in 2^32."""

    def span(terms: list[int]) -> set[int]:
        return set(ghash_steps.every_sum(np.array([0, *terms])[:, None])[:, 0].tolist())

    sums = ghash_steps.every_sum(np.frombuffer(h.to_bytes(16), ">u4")[:, None])[:, 0]
    agreeing = [term for term, found in factors.items() if int(sums[term]) in found]
    confirmed = [term for term in agreeing if term in span([t for t in agreeing if t != term])]
    return len(span(confirmed)).bit_length() - 1


def _known_factor(term: int, inputs: Inputs) -> Array:
    words = ghash_steps.words(inputs["aad"])
    return np.asarray(np.bitwise_xor.reduce(words[[i for i in range(4) if term >> i & 1]]))


def _low_bytes(leakage: Leakage) -> list[dict[int, Indices]]:
    """For each term, the likeliest low bytes of H's factor, with the samples where they show."""

    def label(inputs: Inputs) -> Array:
        return np.stack([_known_factor(term, inputs).astype(np.uint8) for term in _TERMS])

    best, highest = [], []
    for _, correlation in table_correlations(leakage, label, _LOW_BYTE_WEIGHTS):
        best.append(abs(correlation).argmax(axis=1))
        highest.append(abs(correlation).max(axis=1))
    guesses, errors = np.hstack(best), fisher(np.hstack(highest), len(leakage))
    # Where a factor of one bit fits best, the sample shows only the input.
    errors[(weight(guesses) < 2) | (errors < noise_floor(256 * leakage.width, 0.1))] = 0

    starts = []
    for guess, error in zip(guesses, errors, strict=True):
        support = np.bincount(guess, error**2, minlength=256)
        order = np.argsort(-error, kind="stable")[: np.count_nonzero(error)]
        tried = [byte for byte in np.argsort(-support)[:_LOW_BYTES_TRIED] if support[byte]]
        most = int(_SAMPLES_FOR_A_LOW_BYTE * leakage.samples_per_cycle)
        starts.append({int(byte): order[guess[order] == byte][:most] for byte in tried})
    return starts


def _read_factor(leakage: Leakage, term: int, starts: dict[int, Indices]) -> dict[int, float]:
    """Returns the best few, with their evidence from all eight bytes of the product."""

    def last_byte(near: Leakage, factors: Array, bit: int) -> Floats:
        def weights(inputs: Inputs) -> Array:
            product = ghash_steps.carryless(_known_factor(term, inputs), factors[:, 0])
            byte = (product >> np.uint32(bit - bit % 8)).astype(np.uint8)
            return weight(byte & np.uint8((2 << bit % 8) - 1))

        return peaks(near, weights).scores ** 2

    def byte_weights(factors: Array, inputs: Inputs) -> Array:
        product = ghash_steps.carryless(_known_factor(term, inputs).astype(np.uint64), factors)
        return weight(np.moveaxis(product[..., None].view(np.uint8), -1, 0))

    evidence: dict[int, float] = {}
    for byte, samples in starts.items():
        near = leakage.around(samples, _REACH_CYCLES, _REACH_CYCLES)
        score = partial(last_byte, near)
        beam = beam_search(score, np.array([byte]), range(8, 32), lane=8, size=_BEAM_SIZE)
        # A shifted factor gives nearly the same weights, and the search prefers an odd one.
        factors = np.unique(beam << np.arange(6, dtype=np.uint32))
        if len(factors := factors[weight(factors) >= _MIN_WEIGHT]):
            scores = (peaks(near, partial(byte_weights, factors)).scores ** 2).sum(axis=0)
            for factor, score in zip(factors.tolist(), scores.tolist(), strict=True):
                evidence[factor] = max(score, evidence.get(factor, 0))
    return dict(sorted(evidence.items(), key=lambda item: -item[1])[:_KEPT_FACTORS])


def _solve(factors: dict[int, dict[int, float]]) -> list[int]:
    votes = {}
    for basis in itertools.combinations(factors, 4):
        spanned = ghash_steps.every_sum(np.array(basis)[:, None])[:, 0]
        if len(set(spanned)) < 16:
            continue
        chosen = np.array(list(itertools.product(*(factors[term] for term in basis))))
        # Each sum of H's words, by term, for each choice of the four factors.
        for sums in ghash_steps.every_sum(chosen.T)[spanned.argsort()].T.tolist():
            h = sum(sums[1 << word] << 32 * (3 - word) for word in range(4))
            votes[h] = sum(found.get(sums[term], 0) for term, found in factors.items())
    return sorted(votes, key=lambda h: -votes[h])[:_KEPT_KEYS]
