"""Reads the bits whose iterations are entered from other code: H's first, and each word's first.

The length of such an iteration does not show, since the code before it has an unknown length. Nor
need it look like the others, since its instructions are fetched at other times. Three log odds are
added up:

- Its shape. It follows a path from some cycle i until its mark, and is other code before that. The
  odds against i fall with its distance from the branch, as the effect of the entry fades.
- The outer loop always takes the same cycles, unless there is a slip. So of two words, the one that
  starts later by just the XOR's cycles starts with a 1.
- The power of the later XORs, which handle a sum that depends on these bits: see `sums`.
"""

from math import log

import numpy as np
import scipy

from leaklab.analysis.arrays import Bits, Flags, Floats, Indices
from leaklab.analysis.intermediates.ghash_steps import BITS
from leaklab.analysis.single_trace.branches import sums
from leaklab.analysis.single_trace.branches.loop_model import SPILL_CYCLES, Model

# The effect of an entry fades by a factor e in this share of the shortest iteration. On a
# Cortex-M that is three cycles, in which the fetcher's queue empties.
_FADING_SHARE = 1 / 6
_JOINS_TRIED = 12
# The test of the bit comes before the branch, and is the same code however it is reached.
_CYCLES_BEFORE = 3


def settle(
    model: Model,
    marks: Indices,
    paths: Indices,
    word_bits: int,
    is_plain: Flags,
    block: Bits | None,
) -> tuple[Bits, Floats]:
    """Returns the bit and margin of each word's first iteration.

    `marks`, `paths` and `is_plain` have an entry for each bit of H.
    """
    entries = np.arange(0, BITS, word_bits)
    shapes = _by_shape(model, marks, entries)
    extras = (marks[entries[1:]] - marks[entries[1:] - 1])[:, None] - model.lengths
    # By the outer loop's length, entry and path. A slip may be at any cycle of the gap.
    slips = np.unique(extras)[:, None, None] != extras if len(extras) else np.zeros((1, 0, 1))
    timing = np.zeros((len(slips), *shapes.shape))
    timing[:, 1:] -= slips * (model.jump_cost - log(2 * model.lengths.max()))

    # A misleading shape misleads alike in every word, so the words' odds may not add up.
    shared = np.r_[1, np.full(len(extras), 1 / max(1, len(extras)))][:, None]
    tables = [
        (timing + shapes * share).reshape(len(slips), len(entries), 2, -1).max(axis=3)
        for share in (1.0, shared)
    ]
    choices = _likely_choices(tables[0])
    totals = np.array(
        [table[:, np.arange(len(entries)), choices].sum(axis=2).max(axis=0) for table in tables]
    )
    if word_bits >= sums.WORD_BITS:
        readings = np.tile(model.bit_of(paths).astype(np.uint8), (len(choices), 1))
        readings[:, entries] = choices
        own = shapes[0].reshape(2, -1).max(axis=1)[choices[:, 0]]
        totals += (_like_its_peers(model, marks[entries], choices) - own).clip(min=0)
        totals += sums.log_odds(model, marks, readings, word_bits, is_plain, block)
    best = totals[0].argmax()
    leads = (totals[:, best, None] - totals).min(axis=0)
    margins = np.where(choices != choices[best], leads[:, None], np.inf).min(axis=0)
    return choices[best], margins


def _likely_choices(table: Floats) -> Bits:
    """The best bits for each length of the outer loop; and those with bit 0 or another flipped."""
    best, flips = table.argmax(axis=2).astype(np.uint8), np.eye(table.shape[1], dtype=np.uint8)
    flips = np.r_[flips, flips ^ flips[0]]
    return np.asarray(np.unique((best[:, None] ^ flips).reshape(-1, table.shape[1]), axis=0))


def _by_shape(model: Model, marks: Indices, entries: Indices) -> Floats:
    """Returns a log-likelihood ratio for each entry and path."""
    half = len(model.paths) // 2
    scores = np.zeros((len(entries), 2 * half))
    for number, path in enumerate(model.paths):
        shape, first = model.shapes[number], model.loosened(number)
        scores[:1, number] = _joining(model, number, shape, first.variance, marks[:1])
        scores[1:, number] = _joining(model, number, shape, path.variance, marks[entries[1:]])
        # The other branch, if there is one, may come before the outer loop.
        short, size = model.paths[number % half], branch_start(model, number)
        head = short.scores(model.cycles(marks[entries[1:] - 1], size), slice(size))
        scores[1:, number] += head.cumsum(axis=1).max(axis=1, initial=0) / _repetition(model)
    return scores


def _like_its_peers(model: Model, marks: Indices, choices: Bits) -> Floats:
    """For each choice, bit 0's score against the later entries that have the same bit."""
    scores = np.full(len(choices), -np.inf)
    is_peer = choices[:, 1:] == choices[:, :1]
    for bit in (0, 1):
        number, chosen = bit * len(model.paths) // 2, (choices[:, 0] == bit) & is_peer.any(axis=1)
        path, shares = model.paths[number], is_peer[chosen]
        shapes = (
            shares @ _before(model.past[:, 0], marks[1:], len(path)) / shares.sum(axis=1)[:, None]
        )
        # A peer has noise of its own.
        variance = model.loosened(number).variance + path.variance / 2
        scores[chosen] = _joining(model, number, shapes, variance, marks[:1].repeat(len(shapes)))
    return scores


def branch_start(model: Model, number: int) -> int:
    short = model.paths[number % (len(model.paths) // 2)]
    return max(0, len(short) - model.merge_cycles - SPILL_CYCLES)


def _before(values: Floats, marks: Indices, size: int) -> Floats:
    return values.take(np.add.outer(marks, np.arange(-size, 0)), mode="clip")


def _joining(model: Model, number: int, shape: Floats, variance: Floats, marks: Indices) -> Floats:
    """The best score for joining a path after its branch, and having a shape up to each mark.

    The filter would carry the other code's cycles forward. So it starts afresh at the join, and
    those cycles may leave a level and a tail of any size, which fades as the trace's changes do.
    """
    start = branch_start(model, number)
    size, raw = len(variance) - max(0, start - _CYCLES_BEFORE), model.past[:, 0]
    deviations, values = (
        _before(raw, marks, size) - shape[..., -size:],
        _before(model.values, marks, size),
    )
    whiten = np.tril(scipy.linalg.toeplitz(model.response[:size]))
    tail = max(0.0, float(raw @ model.past[:, 1] / (raw @ raw))) ** np.arange(1, size + 1)
    left = whiten @ np.c_[np.ones(size), tail]
    # Damage may hide any part, however far from the entry.
    fading = _FADING_SHARE * len(model.paths[0])
    costs = ((len(variance) - start - np.arange(size, -1, -1)) / fading).clip(0, log(len(raw)))
    best, repetition = np.full(len(marks), -costs[-1]), _repetition(model)
    for skipped in range(0, size, 1 + size // _JOINS_TRIED):
        kept = size - skipped
        root = np.linalg.cholesky(left[:kept] @ left[:kept].T + np.diag(variance[-kept:]))
        errors = np.linalg.solve(root, whiten[:kept, :kept] @ deviations[:, skipped:].T)
        gains = (values[:, skipped:].T ** 2 - errors**2).sum(axis=0) / 2
        gains -= np.log(root.diagonal()).sum()
        # What the trace does not hold is neither for a path nor against it.
        best = np.maximum(best, np.where(marks < kept, 0, gains / repetition) - costs[skipped])
    return best


def _repetition(model: Model) -> float:
    """How many cycles make one independent comparison of shapes: over 1 if they are smooth."""
    shape = np.concatenate([path.mean for path in model.paths])
    lags = range(1, len(model.paths[0]) // 8 + 1)
    return 1 + 2 * sum(max(0.0, shape @ np.roll(shape, lag) / (shape @ shape)) ** 2 for lag in lags)
