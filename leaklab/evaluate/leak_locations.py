"""Names the code behind a TVLA leak in simulated traces, by running its firmware once more."""

from dataclasses import replace

import numpy as np

from leaklab.analysis.leakage.tvla_result import Location, TvlaResult
from leaklab.capture.experiment import Experiment
from leaklab.capture.listings import Listing, listing
from leaklab.capture.streaming import CaptureStream
from leaklab.errors import LeaklabError
from leaklab.evaluate.repeating import repeat
from leaklab.store import TraceSet
from leaklab.store.origin import origin_of
from leaklab.store.stream import Stream
from leaklab.wording import counted

_MOST_LOCATIONS = 20


def locate_leaks(result: TvlaResult, traces: TraceSet | Stream) -> TvlaResult:
    """Returns the result of `tvla(traces)` with its `locations`: the instructions that ran at the
    samples over the threshold, by function, file and line.

    That needs a power leak in simulated traces. Any other result is returned as it is.
    """
    per_cycle, power = result._samples_per_cycle, result.power
    if power.verdict != "leak" or not result.simulated or not per_cycle:
        return result
    try:
        experiment = traces.experiment if isinstance(traces, CaptureStream) else _repeat(traces)
        if experiment is None:
            return result
        ran = listing(experiment)
    except LeaklabError as error:
        return replace(result, _about_locations=f"Unknown. {error}")
    found = _strongest(result, ran, per_cycle)
    about = f"In all, {counted(len(found), 'instruction')} in "
    about += f"{counted(len({location.function for location in found}), 'function')}."
    if result.timing.verdict == "leak":
        about += " They are those of trace 0: other traces run others at the same samples."
    if result._jitter:
        about += f" With jitter, each may be up to {counted(result._jitter, 'cycle')} too early."
    return replace(result, locations=tuple(found[:_MOST_LOCATIONS]), _about_locations=about)


def _strongest(result: TvlaResult, ran: Listing, per_cycle: float) -> list[Location]:
    power = result.power
    over = [np.abs(t) * (np.abs(t) > power.thresholds[order]) for order, t in power.t.items()]
    peaks, starts = np.max(over, axis=0), np.array([one.start for one in ran])
    indexes = np.argsort(-peaks, kind="stable")[: np.count_nonzero(peaks)]
    cycles = (power.window.start + indexes) // per_cycle
    found: dict[int, Location] = {}
    for index, place in zip(indexes, np.searchsorted(starts, cycles, "right") - 1, strict=True):
        if (one := ran[max(0, int(place))]).address not in found:
            source = one.function, one.file, one.line, one.address, one.text
            found[one.address] = Location(*source, float(peaks[index]), power.window[index])
    return list(found.values())


def _repeat(traces: TraceSet | Stream) -> Experiment | None:
    """Returns an experiment that runs a set's first trace, if the kit recorded the set."""
    if not isinstance(traces, TraceSet) or not (origin := origin_of(traces)).firmware_sha256:
        return None
    if origin.firmware:
        raise LeaklabError(
            f"The set does not hold {origin.firmware}. Test that file without storing the traces."
        )
    return repeat(traces)
