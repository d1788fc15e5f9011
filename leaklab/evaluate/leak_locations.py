"""Names the code behind a TVLA leak in simulated traces, by running its firmware once more."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from leaklab.analysis.leakage.tvla_result import Location, TvlaResult
from leaklab.capture.streaming import CaptureStream
from leaklab.errors import LeaklabError
from leaklab.evaluate.viewer import band, leaks
from leaklab.store import TraceSet
from leaklab.store.origin import Origin, Preprocessing
from leaklab.store.stream import Stream
from leaklab.wording import counted

_MOST_LOCATIONS = 20


def locate_leaks(
    result: TvlaResult,
    traces: TraceSet | Stream,
    *,
    firmware: str | PathLike[str] | None = None,
) -> TvlaResult:
    """Returns the result of `tvla(traces)` with its `locations`: the instructions that ran at the
    samples over the threshold, by function, file and line. `firmware` is as for `view`.

    That needs a power leak in simulated traces. Any other result is returned as it is.
    """
    origin, window = result._origin, result.power.window
    if result.power.verdict != "leak" or not result.simulated or not origin.firmware_sha256:
        return result
    origin |= Origin(preprocessing=(*origin.preprocessing, Preprocessing(**result.preprocessing)))
    try:
        clock = band.clock_of(origin, result._samples_per_cycle)
        if isinstance(traces, CaptureStream):
            ran = band.of_stream(traces, window, clock)
        elif isinstance(traces, TraceSet):
            ran = band.find(traces, [0], window, Path(firmware) if firmware else None, clock)
        else:
            return result
    except LeaklabError as error:
        return replace(result, _about_locations=f"The instructions are not known. {error}")
    samples = leaks.peaks(result, window, ran.addresses_at)
    found = [
        _location(ran, int(address), int(sample), leaks.at(result, sample)["t"])
        for sample, address in zip(samples, ran.addresses_at(samples), strict=True)
        if address in ran.places
    ]
    about = f"In all, {counted(len(found), 'instruction')} in "
    about += f"{counted(len({location.function for location in found}), 'function')}."
    if ran.varies or result.timing.verdict == "leak":
        about += " They are those of trace 0: other traces run others at the same samples."
    off = f"Each may be {counted(max(clock.early, clock.late), 'cycle')} off, since {clock.doubt}."
    about += f" {off if clock.doubt else leaks.LATE}"
    return replace(result, locations=tuple(found[:_MOST_LOCATIONS]), _about_locations=about)


def _location(ran: band.Band, address: int, sample: int, t: float) -> Location:
    place = ran.places[address]
    file, _, line = place["line"].rpartition(":")
    number = int(line) if line else None
    return Location(place["function"], file or None, number, address, place["text"], t, sample)
