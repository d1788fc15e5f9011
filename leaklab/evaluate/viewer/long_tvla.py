"""TVLA on a long trace, in parts, since its sums take over 400 bytes for each float sample."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from leaklab import analysis
from leaklab.analysis import TvlaResult
from leaklab.analysis.leakage.channel import threshold
from leaklab.store import TraceSet

# At order 1. The higher orders keep about twice as many sums.
PART_SAMPLES = 2**20


def in_parts(
    traces: TraceSet, samples: range, order: int, progress: Callable[[float], object]
) -> list[TvlaResult]:
    """Each part begins at the last sample of the one before, which is known to be in the region."""
    size = PART_SAMPLES // min(order, 2)
    starts, results = range(samples.start, samples.stop, size), list[TvlaResult]()

    def report(done: int) -> None:
        progress((len(results) * len(traces) + done) / len(starts))

    for start in starts:
        window = max(start - 1, samples.start), min(start + size, samples.stop)
        asked = None if window == (0, traces.width) else window
        results.append(analysis.tvla(traces, order=order, window=asked, progress=report))
        if results[-1].power.window.stop < window[1]:
            break
    return results


def joined(parts: list[TvlaResult]) -> TvlaResult:
    """Returns the first part with the t of all, and a threshold that allows for all their tests.

    The rest of it, with its verdict, is still that of the first part.
    """
    first, *others = powers = [part.power for part in parts]
    if not others or not first.t:
        return parts[0]
    window, fewer = range(first.window.start, others[-1].window.stop), min(first.traces)
    limit = threshold(len(window) * len(first.t), fewer)
    t = {k: np.concatenate([first.t[k], *(one.t[k][1:] for one in others)]) for k in first.t}
    # A part's threshold at order 3 is that of order 1, times a factor for its skew.
    limits = {k: limit * max(one.thresholds[k] / one.thresholds[1] for one in powers) for k in t}
    return replace(parts[0], power=replace(first, t=t, window=window, thresholds=limits))


def report(parts: list[TvlaResult]) -> tuple[str, str]:
    """Returns the verdicts in brief, and in full."""
    summaries = [part.summary() for part in parts]
    brief = "; ".join(dict.fromkeys(summary.brief for summary in summaries))
    several = f"in {len(parts)} parts, each with its own verdict: " if parts[1:] else ""
    return several + brief, "\n\n".join(map(str, summaries))
