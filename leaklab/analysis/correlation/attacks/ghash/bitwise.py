"""H from a multiplication that adds one multiple of the block for each bit of H.

The running sum is the block times H's first terms. A guess at the next term is correct if the new
sum shows in the traces; a wrong one is uncorrelated with everything that the target computes.
The method is our own: extend and prune, as a depth-first search.
"""

import heapq
from dataclasses import dataclass
from functools import partial

import numpy as np

from leaklab.analysis.arrays import Array
from leaklab.analysis.correlation.confidence import fisher, noise_floor
from leaklab.analysis.intermediates import ghash_steps
from leaklab.analysis.intermediates.ghash_steps import BITS, ONE
from leaklab.analysis.preprocessing.leakage import Inputs, Leakage
from leaklab.analysis.statistics.pearson import correlations, weight

# From one term of H to the next. A random H has a wider gap once in 100,000.
_MAX_GAP = 24
# Sums of fewer terms also arise from shifting the block, anywhere in the trace.
_TERMS_TO_LOCATE = 5
_MAX_STEPS = 400
# The weights of four words, and the three distances between them.
_VIEWS = 7


@dataclass(frozen=True, order=True)
class Terms:
    """H's terms, counted from its first, and the sample at which each one's sum first shows."""

    powers: tuple[int, ...]
    samples: tuple[int, ...]

    def candidates(self) -> list[int]:
        """A weight hardly changes with a shift, so the first term's own power is still unknown."""
        element = sum(ONE >> power for power in self.powers)
        return [element >> first for first in range(BITS - self.powers[-1])]

    @property
    def open_bits(self) -> int:
        """Those after the last term but one, since a ghost peak may have added the last."""
        return BITS - 1 - self.powers[-2]

    @property
    def is_finished(self) -> bool:
        return self.powers[-1] >= BITS - _MAX_GAP

    def loop_ends(self, h: int) -> float:
        """The sample by which the sum with h's last possible term would have shown."""
        located = slice(_TERMS_TO_LOCATE, None)
        period, start = np.polyfit(self.powers[located], self.samples[located], 1)
        return float(start + period * (h.bit_length() - 0.5))


def read_terms(leakage: Leakage) -> list[Terms]:
    """The longest readings that reach H's last terms, longest first, or else the longest.

    The search is depth first. A ghost peak can add a wrong term, even to the longest reading.
    """
    waiting: list[tuple[int, float, Terms]] = [(0, 0.0, Terms((0,), (0,)))]
    finished, unfinished = list[Terms](), list[Terms]()
    for _ in range(_MAX_STEPS):
        if not waiting:
            break
        reading = heapq.heappop(waiting)[2]
        terms = len(reading.powers)
        if finished and terms < len(finished[0].powers) - 1:
            break
        if terms > 2 * _TERMS_TO_LOCATE:
            same = finished if reading.is_finished else unfinished
            same[:] = sorted([*same, reading], key=lambda other: -len(other.powers))
        for score, power, sample in _next_terms(leakage, reading):
            longer = Terms((*reading.powers, power), (*reading.samples, sample))
            heapq.heappush(waiting, (-terms, -score, longer))
    longest = [other for other in finished if len(other.powers) >= len(finished[0].powers) - 1]
    return longest or unfinished[:1]


def _next_terms(leakage: Leakage, reading: Terms) -> list[tuple[float, int, int]]:
    """Returns those whose sums show: how strongly, which power, and at which sample first."""
    last, span = reading.powers[-1], range(leakage.width)
    powers = range(last + 1, min(last + 1 + _MAX_GAP, BITS))
    if not powers:
        return []
    if len(reading.powers) > _TERMS_TO_LOCATE:
        longest_step = -(-leakage.width // BITS)
        span = span[reading.samples[-1] :][: (_MAX_GAP + 2) * longest_step]
    predict = partial(_sum_weights, reading.powers, powers)
    parts = [abs(part).max(axis=0) for _, part in correlations(leakage, predict, span)]
    errors = fisher(np.hstack(parts), len(leakage))
    shown = errors > max(noise_floor(_VIEWS * errors.size), errors.max() / 4)
    return [
        (float(row.max()), power, span[int(where.argmax())])
        for power, row, where in zip(powers, errors, shown, strict=True)
        if where.any()
    ]


def _sum_weights(known: tuple[int, ...], following: range, inputs: Inputs) -> Array:
    """Each word's weight, and its distance from the next word, by view, term and trace."""
    multiples = ghash_steps.multiples(inputs["aad"]).view(np.uint32)
    sums = np.moveaxis(np.bitwise_xor.reduce(multiples[list(known)]) ^ multiples[following], -1, 0)
    return weight(np.concatenate([sums, sums[1:] ^ sums[:-1]]))
