"""Reads H from a loop that branches on its bits, by the length of each iteration.

The method is our own. It is a hidden Markov model, with a chain of states for each path through the
loop, that is trained on the attacked trace itself.

1. `loop_search` guesses at the loop.
2. `loop_model` learns its paths and the noise, and `loop_fitting` marks its iterations.
3. `gaps` tests each iteration, and `numbering` says which bit of H it shows.
4. `entries` reads the bits whose iterations are entered from other code.
5. `losses` tests each 0 against a 1 that lost its XOR's cycles.

A bit's margin is the least of its log odds against each way of being wrong: a mark on either side
is misplaced, or samples were lost or repeated between them. It is 0 if the residuals do not fit.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np

from leaklab.analysis.arrays import Bits, Flags, Floats
from leaklab.analysis.intermediates.ghash_steps import BITS, BLOCK_BYTES, reductions
from leaklab.analysis.preprocessing import clock
from leaklab.analysis.single_trace.branches import (
    entries,
    gaps,
    loop_fitting,
    loop_model,
    loop_search,
    losses,
    numbering,
    retiming,
)
from leaklab.analysis.single_trace.branches.loop_search import LoopGuess
from leaklab.analysis.single_trace.reading import (
    MIN_MARGIN,
    Reading,
    Request,
    UnreadableError,
    certainty,
)
from leaklab.option_names import option
from leaklab.store.origin import origin_of

# A reading with more doubtful bits than this is dropped.
_MAX_DOUBTFUL_BITS = BITS // 2
_MAX_GUESSES = 9
# Once a loop is found, this many more guesses may read it better.
_FURTHER_GUESSES = 2
# From the half of the bits that agree by chance. That is nine standard deviations for 128 bits.
_MAX_AGREEMENT = 0.4
# A rarer path may be only an outer loop's. Under one H in 10^15 has fewer of either bit.
_MIN_OF_EACH_BIT = 20
# Long runs of one path are separate loops, one after another. H changes 63.5 times on average,
# with a standard deviation of 5.6, so this is seven of those from the mean.
_MIN_CHANGES = 24
# How far the count of ones must stray from a steady rise. A loop of fixed length, cut into pieces
# of two lengths, stays within 2. Under one H in 10^7 does.
_MIN_STRAYING = 2.0
# In standard errors of a correlation. Independent branches exceed it in 2 traces of 100,000.
_MAX_DEPENDENCE = 4.5


@dataclass(frozen=True)
class _Attempt:
    """H by one fit of one multiplication."""

    cycles: clock.Cycles
    fitted: loop_fitting.Fit
    run: numbering.Run
    bits: Bits
    margins: Floats
    # From `losses.evidence`, and the 0s that are likelier to be a 1 that lost cycles.
    against_loss: Floats
    is_refuted: Flags

    @property
    def doubtful_bits(self) -> int:
        return int((self.margins < MIN_MARGIN).sum())


def read(request: Request) -> Reading:
    fewest_cycles = 0
    for cycles in request.cycles():
        # Once the loop has shown, a slower clock could only blur it, and misplace its branch.
        if len(cycles.values) < fewest_cycles:
            continue
        attempts, may_slip = [], len(cycles.values) == len(request.samples)
        for attempt in _attempts(cycles, request, may_slip):
            if attempt is None:
                fewest_cycles = len(cycles.values)
                continue
            attempts.append(attempt)
            if not _best(attempts).doubtful_bits:
                break
        if attempts:
            return _described(_best(attempts))
    reason = f"It found no whole loop of {BITS} iterations whose lengths show a secret."
    if origin_of(request.traces).region not in (None, "mac"):
        reason += f" It works best on {option('region', 'mac')}."
    raise UnreadableError(reason)


def _best(attempts: list[_Attempt]) -> _Attempt:
    """A loss that one fit has seen counts in all, or the fit that misses it would be chosen."""
    is_refuted = np.any([attempt.is_refuted for attempt in attempts], axis=0)
    checked = [
        replace(each, margins=np.where(is_refuted & (each.bits == 0), 0, each.margins))
        for each in attempts
    ]
    return min(checked, key=lambda attempt: attempt.doubtful_bits)


def _attempts(cycles: clock.Cycles, request: Request, may_slip: bool) -> Iterator[_Attempt | None]:
    """Yields one for each guess at the loop, and each multiplication. None if it is damaged."""
    further = _FURTHER_GUESSES
    found: set[tuple[int, ...]] = set()
    for guess in islice(loop_search.guesses(cycles.values), _MAX_GUESSES):
        further -= bool(found)
        attempts = iter(()) if guess.lengths in found else _of_guess(cycles, guess, request)
        if may_slip and (retimed := retiming.retimed(cycles, guess)):
            may_slip, attempts = False, chain(_attempts(retimed, request, False), attempts)
        for attempt in attempts:
            if attempt:
                found.add(guess.lengths)
            yield attempt
        if not further:
            return


def _of_guess(
    cycles: clock.Cycles, guess: LoopGuess, request: Request
) -> Iterator[_Attempt | None]:
    if not (fitted := loop_fitting.fit(cycles, guess)) or _splits_a_branch(fitted):
        return
    for run in numbering.runs(fitted.model, fitted.marks):
        if run.is_adrift.sum() > _MAX_DOUBTFUL_BITS:
            yield None
            continue
        attempt = _read_run(cycles, fitted, run, request.block)
        is_secret = _is_random(attempt.bits) and not _shows_only_the_input(attempt.bits, request)
        if is_secret and attempt.doubtful_bits <= _MAX_DOUBTFUL_BITS:
            yield attempt


def _splits_a_branch(fitted: loop_fitting.Fit) -> bool:
    """Whether two branches are really one, with marks inside it. H would be read one bit off.

    A true second branch follows the public block, and so is independent of H's.
    """
    lengths = fitted.model.lengths
    if len(lengths) == 2:
        return False
    paths = np.abs(np.diff(fitted.marks)[:, None] - lengths).argmin(axis=1)
    of_h, other = (bits - bits.mean() for bits in np.divmod(paths, 2))
    error = of_h.std() * other.std() * np.sqrt(len(paths))
    return any(abs(of_h @ np.roll(other, lag)) > _MAX_DEPENDENCE * error for lag in (-1, 0, 1))


def _read_run(
    cycles: clock.Cycles, fitted: loop_fitting.Fit, run: numbering.Run, block: Bits | None
) -> _Attempt:
    marks, leads = fitted.marks[run.indices], fitted.leads[run.indices]
    judged, entered = gaps.judge(fitted.model, marks), slice(None, None, run.word_bits)
    paths, margins = np.r_[0, judged.paths], np.r_[0, judged.margins]
    bits = fitted.model.bit_of(paths).astype(np.uint8)
    bits[entered] = 0
    firsts = np.array([1, max(1, bits.argmax())])
    margins[firsts] = judged.margins_if_first[firsts - 1]
    # The running sum is unknown from the first bit that is adrift.
    is_damaged = (margins <= 0) & (np.arange(BITS) % run.word_bits > 0)
    is_plain = (margins > 0) & (run.is_adrift.cumsum() == 0)
    is_plain[entered] = False
    leads = np.minimum(leads, np.r_[leads[0], leads[:-1]])
    # The entries lean on the paths' lengths, so they are no surer than nearly all other bits.
    limit = np.quantile(np.minimum(margins, leads)[margins > 0], 0.1) if margins.max() > 0 else 0
    bits[entered], odds = entries.settle(fitted.model, marks, paths, run.word_bits, is_plain, block)
    margins[entered] = odds.clip(max=limit)
    against_loss = losses.evidence(fitted.model, marks, bits, run.word_bits, is_plain, block)
    margins = np.minimum.reduce([margins, leads, against_loss + fitted.model.jump_cost])
    # Beside a damaged iteration, a slip is no longer rare.
    margins[np.convolve(is_damaged, [1, 0, 1], "same") > 0] -= fitted.model.jump_cost
    margins[run.is_adrift] = 0
    is_refuted = is_plain & (against_loss < -fitted.model.jump_cost)
    return _Attempt(cycles, fitted, run, bits, margins.clip(min=0), against_loss, is_refuted)


def _described(attempt: _Attempt) -> Reading:
    model, bits, margins = attempt.fitted.model, attempt.bits, attempt.margins
    # Each iteration is shown from just before its branch.
    lead_in = model.merge_cycles + loop_model.SPILL_CYCLES
    starts = (
        attempt.fitted.marks[attempt.run.indices]
        - lead_in
        - model.xor_cycles * bits.astype(np.intp)
    )
    last = starts[-1] + len(model.paths[0]) + model.xor_cycles * int(bits[-1])
    edges = attempt.cycles.in_samples(np.maximum.accumulate(np.r_[starts, last]))
    *shorter, longest = map(str, model.lengths)
    reason = f"{BITS} iterations last {', '.join(shorter)} or {longest} cycles. "
    reason += certainty(margins, MIN_MARGIN, "1,000")
    if attempt.run.faults:
        reason += " Not every iteration fits the loop, as after a glitch or lost samples."
    reason += losses.caveat(model, attempt.against_loss, margins)
    return Reading(bits, margins, reason, edges=edges)


def _is_random(bits: Bits) -> bool:
    """H is a block from AES. Other loops can be cut into pieces of two lengths, but not as H is."""
    changes = np.count_nonzero(np.diff(bits))
    return bool(
        _MIN_OF_EACH_BIT <= bits.sum() <= BITS - _MIN_OF_EACH_BIT
        and _MIN_CHANGES <= changes < BITS - _MIN_CHANGES
        and np.ptp(np.cumsum(bits - bits.mean())) > _MIN_STRAYING
    )


def _shows_only_the_input(bits: Bits, request: Request) -> bool:
    """Whether the bits are those of the loop's other branch, which follows the public block."""
    if "aad" not in request.traces.columns:
        return False
    aad = np.asarray(request.traces.columns["aad"][request.index], np.uint8).tobytes()
    public = reductions(aad[:BLOCK_BYTES].ljust(BLOCK_BYTES, b"\0"))
    agreements = [(bits == np.roll(public, lag)).mean() for lag in (-1, 0, 1)]
    return len(set(public)) > 1 and any(abs(share - 0.5) > _MAX_AGREEMENT for share in agreements)
