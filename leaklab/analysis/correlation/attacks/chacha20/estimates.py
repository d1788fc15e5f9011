"""A chain's secret words, from templates' estimates of the weights of its values.

Under one key, the other values in a sample follow the nonce too, and bias the first addition's
estimates by a few bits. The later additions are better mixed, and correct that.
"""

import itertools

import numpy as np

from leaklab.analysis.arrays import Array, Floats
from leaklab.analysis.correlation.attacks.chacha20 import chains
from leaklab.analysis.correlation.beam import beam_search
from leaklab.analysis.preprocessing.leakage import Inputs, Leakage
from leaklab.analysis.statistics.pearson import correlate, weight

# Where each chain's words start: its additions have three views each.
STARTS = (0, 9, 18, 27, 39, 48)
_BEAM_SIZE, _PATIENCE = 64, 12


def true_values(counter: int, inputs: Inputs, keys: Array) -> Array:
    return np.vstack(chains.true_views(counter, inputs, keys)).T


def find_words(
    estimates: Leakage, trust: Floats, number: int, chain: chains.Chain, words: int
) -> Array:
    own = np.arange(STARTS[number], STARTS[number + 1])

    def fit(candidates: Array, additions: slice, bits: int) -> Floats:
        def weights(inputs: Inputs) -> Array:
            every = chain(candidates.T[..., None], inputs)
            values = chains.views_of(itertools.islice(every, additions.start, additions.stop))
            return weight(values & np.uint32(2**bits - 1))

        chosen = own.reshape(-1, 3)[additions].ravel()
        return np.asarray(
            correlate(estimates.only(chosen), weights).diagonal(0, 0, 2) @ trust[chosen]
        )

    def by_lowest_bits(candidates: Array, bit: int) -> Floats:
        return fit(candidates, slice(1), bit + 1)

    beam = beam_search(by_lowest_bits, np.zeros(words), range(32), lane=32, size=_BEAM_SIZE)
    return chains.best_near(beam, lambda candidates: fit(candidates, slice(None), 32), _PATIENCE)
