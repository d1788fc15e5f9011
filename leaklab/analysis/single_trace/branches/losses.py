"""Tests each 0 of H against a 1 that lost as many cycles as its XOR takes.

The two have the same length, and the count of iterations is right. Two things can tell them apart:

- The shape. The filter predicts each cycle from those before it, so after a cut it leaves an echo
  that no path has. The trace's own 1s are therefore cut at each cycle, and filtered again.
- The later XORs. If the bit was a 1, they all handle another sum: see `sums`.

    margin = jump cost + log odds of the shape + log odds of the sums

The jump cost, which says that such a loss is rare, can make a bit sure alone. The reason says so.
"""

import numpy as np
import scipy

from leaklab.analysis.arrays import Bits, Flags, Floats, Indices
from leaklab.analysis.single_trace.branches import entries, loop_model, sums
from leaklab.analysis.single_trace.branches.loop_model import Model
from leaklab.analysis.single_trace.reading import MIN_MARGIN

# Twice the filter's longest time constant.
_ECHO_CYCLES = 256


def evidence(
    model: Model, marks: Indices, bits: Bits, word_bits: int, is_plain: Flags, block: Bits | None
) -> Floats:
    """For each 0, the trace's own log odds against such a loss. Infinite for a 1."""
    zeros, odds = np.flatnonzero(bits == 0), np.full(len(bits), np.inf)
    readings = np.vstack([bits, bits | np.eye(len(bits), dtype=np.uint8)[zeros]])
    of_sums = sums.log_odds(model, marks, readings, word_bits, is_plain, block)
    odds[zeros] = of_sums[0] - of_sums[1:] + _by_shape(model, marks, zeros, word_bits)
    return odds


def caveat(model: Model, odds: Floats, margins: Floats) -> str:
    """Returns a sentence on any bits that are sure only because a loss is rare."""
    assumed = np.flatnonzero((odds < MIN_MARGIN) & (margins >= MIN_MARGIN))
    if not len(assumed):
        return ""
    return (
        f" It assumes that no samples were lost in {len(assumed)} of the 0s, from bit {assumed[0]}"
        f" on: there, a 1 that lost {model.xor_cycles} cycles could look the same."
    )


def _by_shape(model: Model, marks: Indices, zeros: Indices, word_bits: int) -> Floats:
    half, sizes = len(model.paths) // 2, np.diff(marks, prepend=marks[0])
    is_entered = np.arange(len(marks)) % word_bits == 0
    ones = {size: marks[~is_entered & (sizes == size)] - size for size in model.lengths[half:]}
    odds = np.full(len(zeros), np.nan)
    for number, path in enumerate(model.paths[:half]):
        chosen = is_entered[zeros] | (sizes[zeros] == len(path))
        table = model.cycles(marks[zeros[chosen]] - len(path), len(path))
        # An entry is other code until its branch, and may have taken any path since.
        first = is_entered[zeros[chosen], None] * entries.branch_start(model, number)
        counts = np.arange(len(path)) >= first
        rivals = [
            (_scores_if_cut(model, table, starts, size - len(path)) * counts[:, None]).sum(axis=2)
            for size, starts in ones.items()
            if len(starts)
        ]
        if rivals:
            # There are two cuts for each cycle.
            against = np.logaddexp.reduce(np.hstack(rivals), axis=1) - np.log(2)
            own = (path.scores(table) * counts).sum(axis=1)
            odds[chosen] = np.fmax(odds[chosen], own - against)
    odds = np.nan_to_num(odds)
    # Where instruction fetch shows, an entry looks like no path, so its shape says nothing here.
    if odds[is_entered[zeros]].max(initial=0) < MIN_MARGIN:
        odds[is_entered[zeros]] = 0
    return odds


def _scores_if_cut(model: Model, table: Floats, starts: Indices, lost: int) -> Floats:
    """Row [i, k] scores row i as the iterations at `starts`, without `lost` cycles at cut k."""
    size, raw = table.shape[1], model.past[:, 0]
    cuts, cycles = np.arange(size + 1)[:, None], np.arange(size)
    is_after = cycles >= cuts
    members = model.values[starts[:, None, None] + cycles + lost * is_after]
    # What the filter has seen at the cut, less what it had seen in the whole trace.
    before = starts[:, None, None] + cuts - np.arange(1, _ECHO_CYCLES + 1)
    changes = raw.take(before, mode="clip") - raw.take(before + lost, mode="clip")
    response = loop_model.history(np.eye(1, _ECHO_CYCLES + size)[0]) @ model.taps
    echoes = changes @ scipy.linalg.hankel(response[1 : _ECHO_CYCLES + 1], response[_ECHO_CYCLES:])
    members += is_after * echoes[:, cuts, (cycles - cuts).clip(min=0)]
    # A cut inside a cycle mixes the cuts on either side of it.
    members = np.hstack([members, (members[:, 1:] + members[:, :-1]) / 2])
    [cut] = loop_model.paths_of([members.reshape(len(starts), -1)])
    return cut.scores(np.tile(table, members.shape[1])).reshape(len(table), *members.shape[1:])
