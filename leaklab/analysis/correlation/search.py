"""Tries the likeliest keys against the set's own outputs, and says how much work remains."""

import math
from dataclasses import replace

import numpy as np

from leaklab.analysis.arrays import Floats
from leaklab.analysis.correlation import ranking
from leaklab.analysis.correlation.enumeration import in_batches
from leaklab.analysis.correlation.evidence import name_bytes
from leaklab.analysis.correlation.method import Recovery
from leaklab.errors import check_range
from leaklab.option_names import option

# Budgets are in bits. The usual one covers three bytes that do not leak at all, in a few seconds.
QUICK_BITS, USUAL_BITS, MAX_BITS = 12, 25, 36
# Unless a budget is stated, a search goes past the quick one only with this chance of success, and
# ends at this many times the keys that should have been all but certain to hold the true one.
_WORTH_TRYING = 0.1
_ALL_BUT_CERTAIN, _SPARE = 0.99, 4


def check_budget(bits: int | None) -> None:
    if bits is not None:
        check_range(option("search"), bits, 0, MAX_BITS)


def searched(found: Recovery, bits: int | None) -> Recovery:
    """Returns the recovery of a key that the outputs confirm, if one is within 2^bits keys."""
    if found.confidence.confident or found.log_odds is None or not found.try_guesses or bits == 0:
        return found
    budget = 2**bits if bits else _usual_budget(found.log_odds, found.trial_cost)
    tried = 0
    for guesses in in_batches(found.log_odds, budget):
        tried += len(guesses)
        if match := found.try_guesses(guesses):
            row, confirmed = match
            other = guesses[row] != found.log_odds.argmax(axis=1)
            verdict = confirmed.confidence
            if other.any():
                first = f"{(~other).sum()} of the {len(other)} bytes came first in the traces"
                how = f"{first}, and {name_bytes(other)} came from trying other guesses."
                verdict = replace(verdict, reason=f"{verdict.reason} {how}")
            tried -= len(guesses) - row - 1
            proven = replace(found, secret=confirmed.secret, round_key=confirmed.round_key)
            return replace(
                proven, confidence=verdict, assumed=None, keys_tried=tried, try_guesses=None
            )
    return replace(found, keys_tried=tried)


def _usual_budget(log_odds: Floats, cost: int) -> int:
    effort, most = ranking.Effort.of(log_odds), max(2**QUICK_BITS, 2**USUAL_BITS // cost)
    if effort.chance_within(most) < _WORTH_TRYING:
        return int(2**QUICK_BITS)
    return int(np.clip(_SPARE * effort.keys_for(_ALL_BUT_CERTAIN), 2**QUICK_BITS, most))


def remaining_bits(found: Recovery) -> float:
    """Returns log2 of the keys that give an even chance, or of all keys if that is unknown."""
    if found.confidence.confident:
        return 0.0
    if found.log_odds is None:
        return float(found.open_bits or ranking.all_bits(found.peaks.scores))
    effort = ranking.Effort.of(found.log_odds)
    tried = max(found.keys_tried, bool(found.try_guesses)) if found.trials_refute else 0
    missed = effort.chance_within(tried)
    # The scores mislead if the key is not where they put it, or if they are sure in spite of a
    # cause for doubt.
    if missed >= _ALL_BUT_CERTAIN or (found.confidence.remedy and effort.keys_for(0.5) < 2):
        return ranking.all_bits(found.log_odds)
    return math.log2(effort.keys_for(missed + (1 - missed) / 2))


def advice(found: Recovery, remaining: float) -> str:
    """Returns the option for a longer search, if one has an even chance."""
    bits = math.ceil(remaining + 1)
    if not found.try_guesses or bits > MAX_BITS or 2**bits <= found.keys_tried:
        return ""
    return f"A longer search will probably find the key: {option('search', bits)}."
