"""The five chains of additions that give ChaCha20's key, and how to climb to their secret words.

Three columns of the first round each take a word of the nonce, and give two words of the key. The
other column takes the counter, so it never varies. Two of its output words are found
where the second round adds them to known ones, and its quarter round is run backwards from those.
"""

import itertools
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from leaklab.analysis.arrays import Array, Floats
from leaklab.analysis.intermediates import chacha_steps
from leaklab.analysis.intermediates.chacha_steps import CONSTANTS, DIAGONALS, Addition, rotate
from leaklab.analysis.preprocessing.leakage import Inputs
from leaklab.analysis.statistics.pearson import weight

# From secret words (each a column of candidates) and the inputs to the additions, in order. Bit i
# of the first one's addends must depend on no higher bit of a secret word.
Chain = Callable[[Array, Inputs], Iterable[Addition]]
Words = tuple[int, ...]
# From a chain's number, the chain and how many secret words it has, to their likeliest values.
Find = Callable[[int, Chain, int], Array]

BEAM_SIZE = 16
BITS = np.arange(32, dtype=np.uint32)[:, None]
# Of the first block of text: in ChaCha20-Poly1305, and in ChaCha20 alone.
COUNTERS = (1, 0)
_KEPT_TIES = 4
_MAX_CLIMBS = 24


def first_addition(chain: Chain, candidates: Array, inputs: Inputs) -> Addition:
    return next(iter(chain(candidates.T[..., None], inputs)))


def views(total: Array, addend: Array) -> list[Array]:
    """Returns the values of an addition whose weights may show."""
    result = total + addend
    return [result ^ total, result, addend]


def views_of(additions: Iterable[Addition]) -> Array:
    return np.stack(np.broadcast_arrays(*(view for pair in additions for view in views(*pair))))


def best_near(beam: Array, evidence: Callable[[Array], Floats], patience: int = 0) -> Array:
    """Returns the likeliest values of the secret words, best first, from those of a beam search."""
    # Two constants and their inverses fit the first addition alike, so each gets a climb.
    upright = np.where(weight(beam ^ beam[0])[:, :1] > 16, ~beam, beam)
    scores: dict[Words, float] = {}
    for starts in (upright, ~upright) if beam.shape[1] == 2 else (beam,):
        scores |= _climb(evidence, starts, patience)
    return np.array(sorted(scores, key=lambda found: -scores[found])[:_KEPT_TIES], np.uint32)


def _near(words: Array) -> Array:
    """Flips a bit in any of the words, or adds it to or subtracts it from the last."""
    which = np.array(list(itertools.product((0, 1), repeat=len(words)))[1:], np.uint32)
    steps = which[0] << BITS
    flips = (which[:, None] << BITS).reshape(-1, len(words))
    return np.concatenate([words ^ flips, words + steps, words - steps])


def _inverted(words: Array) -> Array:
    """Inverts a run of bits in all the words. The beam does so where a carry seldom changes."""
    ends = np.append(np.uint32(0), (np.uint32(2) << BITS[1::2]) - np.uint32(1))
    return np.asarray(words ^ np.unique(ends[:, None] ^ ends)[:, None])


def _climb(score: Callable[[Array], Floats], starts: Array, patience: int) -> dict[Words, float]:
    """Changes the best candidate for as long as that helps. Returns the evidence of each.

    It then changes the next best ones, until `patience` in a row have not helped.
    """
    evidence: dict[Words, float] = {}

    def best_with(candidates: Array) -> Words:
        if new := sorted(set(map(tuple, candidates.tolist())) - evidence.keys()):
            scores = score(np.array(new, np.uint32))
            evidence.update(zip(new, scores.tolist(), strict=True))
        return max(evidence, key=evidence.__getitem__)

    best, tried, stalls = best_with(starts), set[Words](), 0
    for _ in range(_MAX_CLIMBS + patience):
        last, start = best, max((w for w in evidence if w not in tried), key=evidence.__getitem__)
        tried.add(start)
        best = best_with(_near(np.array(start, np.uint32)))
        if best == last == start:
            best = best_with(_inverted(np.array(start, np.uint32)))
        stalls = stalls + 1 if best == last else 0
        if stalls > patience:
            break
    return evidence


def column_chain(column: int, secret: Array, inputs: Inputs) -> Iterable[Addition]:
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


def read(find: Find) -> list[tuple[Chain, Array]]:
    """Returns each chain, with the likeliest values of its secret words."""
    key, found = np.zeros(8, "<u4"), list[tuple[Chain, Array]]()
    for column in (1, 2, 3):
        ties = find(len(found), chain := partial(column_chain, column), 2)
        key[[column, column + 4]] = np.stack(_column_key(column, ties.T))[:, 0]
        found.append((chain, ties))
    for diagonal in (0, 1):
        chain = partial(_diagonal_chain, diagonal, key)
        found.append((chain, find(len(found), chain, 1)))
    return found


def true_views(counter: int, inputs: Inputs, keys: Array) -> list[Array]:
    """Returns each chain's, by view and trace, for one key or one for each trace."""
    key = np.ascontiguousarray(keys).view("<u4").T
    state = chacha_steps.first_state(list(key), counter, inputs["nonce"])
    state = chacha_steps.after_rounds(state, 1)
    chains = [
        column_chain(n, np.stack([rotate(key[n] + CONSTANTS[n], 16), key[n + 4]]), inputs)
        for n in (1, 2, 3)
    ]
    for diagonal, secret in enumerate([state[0], rotate(state[12], 16)]):
        chains.append(_diagonal_chain(diagonal, key, secret[None], inputs))
    return [views_of(chain).reshape(-1, len(inputs["nonce"])) for chain in chains]


def likeliest_keys(ties: list[Array]) -> list[tuple[bytes, int]]:
    """Returns every combination of the five chains' ties, best first, with its counter."""
    choices = np.array(sorted(np.ndindex(*map(len, ties)), key=sum), np.intp).reshape(-1, len(ties))
    *columns, first, last = (found[choice].T for found, choice in zip(ties, choices.T, strict=True))
    keys = np.zeros((len(choices), len(COUNTERS), 8), "<u4")
    for number, counter in enumerate(COUNTERS):
        pairs = [chacha_steps.first_column_key(first[0], rotate(last[0], 16), counter)]
        pairs += [_column_key(column, secret) for column, secret in enumerate(columns, 1)]
        keys[:, number] = np.array(pairs).T.reshape(-1, 8)
    return list(zip((key.tobytes() for key in keys.reshape(-1, 8)), itertools.cycle(COUNTERS)))
