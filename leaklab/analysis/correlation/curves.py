"""The correlations behind an attack's answer, against time and against the trace count.

They are for looking at, and decide nothing. Where a prediction rests on other bytes, as in a later
round, those are as the attack found them with all its traces.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leaklab.analysis.arrays import Floats, Indices
from leaklab.analysis.correlation.method import Correlated
from leaklab.analysis.preprocessing.combining import Combined
from leaklab.analysis.statistics.pearson import highest

# A longer window is kept as the peaks of this many runs of samples.
_MOST_SAMPLES = 10_000
_COUNTS, _FEWEST_TRACES = 16, 10


@dataclass(frozen=True)
class Curves:
    """All are of abs(correlation). A row is one guessed byte, or what `noun` says."""

    noun: str
    guesses: tuple[int, ...]
    samples: range
    # By row and sample: of the best guess, and the highest of the others.
    best: Floats
    others: Floats
    counts: tuple[int, ...]
    # By row and count: the best guess's peak; and the lowest and the highest of the others' peaks.
    best_growth: Floats
    others_growth: Floats
    # Whether the peaks are at samples that the attack chose once it knew the secret.
    has_hindsight: bool

    def leading_from(self, rows: Sequence[int]) -> int | None:
        """Returns the count from which the rows' best guesses stay first.

        It is None unless they are first at two counts, since the last count chose them. With
        hindsight it is None too, since the attack would need more traces than that.
        """
        leads = (self.best_growth > self.others_growth[1])[list(rows)].all(axis=0)
        kept = int(np.logical_and.accumulate(leads[::-1]).sum())
        return self.counts[-kept] if kept > 1 and not self.has_hindsight else None


def measure(parts: Sequence[Correlated]) -> Curves:
    traces, times = len(parts[0].leakage), _times(parts[0])
    first, stop = int(times.min()), int(times.max()) + 1
    samples = range(first, stop, -(-(stop - first) // _MOST_SAMPLES))
    spaced = np.geomspace(min(_FEWEST_TRACES, max(traces // 2, 3)), traces, _COUNTS)
    counts = tuple(dict.fromkeys(spaced.round().astype(int).tolist()))
    best, others = np.hstack([_against_time(part, samples) for part in parts])
    growth = np.hstack([np.stack([_peaks(part, n) for n in counts], axis=-1) for part in parts])
    guesses = tuple(int(guess) for part in parts for guess in part.best)
    hindsight = any(part.scored is not None for part in parts)
    in_time = samples, best, others
    return Curves(parts[0].noun, guesses, *in_time, counts, growth[0], growth[1:], hindsight)


def _times(part: Correlated) -> Indices:
    """A pair of samples counts as its first."""
    leakage = part.leakage
    if isinstance(leakage, Combined):
        return np.asarray(leakage.pairs[leakage.positions, 0])
    return leakage.positions


def _against_time(part: Correlated, samples: range) -> Floats:
    places, own = (_times(part) - samples.start) // samples.step, _own(part)
    found = np.zeros((2, len(part.best), len(samples)))
    for span, correlation in part.correlations(part.leakage):
        np.abs(correlation, out=correlation)
        best = correlation[own]
        correlation[own] = 0
        where = ..., places[span.start : span.stop]
        np.maximum.at(found, where, np.stack([best, correlation.max(axis=1)]))  # type: ignore[arg-type]
    return found.clip(0, 1)


def _peaks(part: Correlated, count: int) -> Floats:
    """Returns the best guess's, and the lowest and the highest of the others', on some traces."""
    leakage = part.leakage if part.scored is None else part.leakage.only(part.scored)
    leakage = leakage.first(count)
    scores, own = highest(leakage, part.correlations(leakage)).scores, _own(part)
    best = scores[own]
    scores[own] = np.nan
    return np.stack([best, np.nanmin(scores, axis=1), np.nanmax(scores, axis=1)])


def _own(part: Correlated) -> tuple[Indices, Indices]:
    """Returns where the best guesses are, among scores by row and guess."""
    best = np.array(list(part.best))
    if part.tried is not None:
        best = (part.tried == best[:, None]).argmax(axis=1)
    return np.arange(len(best)), best
