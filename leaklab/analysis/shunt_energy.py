"""The energy that a target drew: the integral of the current through a shunt, times the supply."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from leaklab.analysis.arrays import Floats
from leaklab.analysis.inputs import Window, check_is_set, choose_samples, not_finite
from leaklab.display import Result, Summary
from leaklab.errors import LeaklabError, check_range
from leaklab.option_names import either, option
from leaklab.store import TraceSet
from leaklab.store.origin import origin_of
from leaklab.wording import counted

# A target never returns current, so a larger share of samples below zero gets a note.
_SUSPECT_SHARE = 0.1


@dataclass(frozen=True, repr=False)
class EnergyResult(Result):
    """`joules` is the supply's energy in each trace. The other numbers are means over traces."""

    joules: Floats
    # The part of that which heated the shunt, and so did not reach the target.
    shunt_joules: float
    amperes: float
    seconds: float
    window: range
    notes: list[str]

    def summary(self) -> Summary:
        joules, samples = self.joules, f"samples {self.window.start}:{self.window.stop}"
        mean, traces = _with_unit(joules.mean(), "J"), counted(len(joules), "measured trace")
        spread = f"{_with_unit(joules.min(), 'J')} to {_with_unit(joules.max(), 'J')}"
        return Summary(
            brief=f"{mean}, the mean of {traces}",
            heading=f"The mean of {traces}",
            rows=[
                ("energy", f"{mean} from the supply"),
                ("range", spread if len(joules) > 1 else None),
                ("lost in the shunt", _with_unit(self.shunt_joules, "J")),
                ("current", _with_unit(self.amperes, "A")),
                ("time", f"{_with_unit(self.seconds, 's')}, {samples}"),
            ],
            notes=self.notes,
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "simulated": False,  # `energy` refuses simulated traces, which have no volts
            "traces": len(self.joules),
            "joules": float(self.joules.mean()),
            "joules_min": float(self.joules.min()),
            "joules_max": float(self.joules.max()),
            "shunt_joules": self.shunt_joules,
            "amperes": self.amperes,
            "seconds": self.seconds,
            "window": [self.window.start, self.window.stop],
            "notes": self.notes,
        }


def _with_unit(value: float, unit: str) -> str:
    from matplotlib.ticker import EngFormatter

    return EngFormatter(unit).format_eng(float(f"{value:.4g}"))


def energy(
    traces: TraceSet,
    *,
    shunt: float,
    supply: float,
    gain: float = 1.0,
    zero: float = 0.0,
    window: Window | None = None,
) -> EnergyResult:
    """Integrates DC-coupled traces of the voltage across a shunt. See docs/hardware-aes.md.

    By Ohm's law the current is I = (volts - zero) / (gain * shunt), with `shunt` in ohms, and
    `gain` negative if the amplifier inverts. By the rectangle rule, with dt the sample interval,
    the energy is supply * sum(I) * dt, of which shunt * sum(I^2) * dt heats the shunt. `supply` is
    the voltage before the shunt. Without a window, the sums cover the region if the set knows
    where that ends, and otherwise the whole trace.
    """
    interval = _interval_if_integrable(traces)
    check_range("The shunt, in ohms,", shunt, 1e-6, 1e6)
    check_range("The supply, in volts,", supply, 1e-3, 1e3)
    check_range("The size of the gain", abs(gain), 1e-6, 1e6)
    check_range("The voltage at no current", zero, -1e3, 1e3)
    longest = (origin_of(traces).region_samples or (0, 0))[1]
    region = (0, min(longest, traces.width)) if longest > 0 else None
    samples = choose_samples(region if window is None else window, traces.width)

    sums, squares, reversed_samples = np.empty(len(traces)), 0.0, 0
    for rows in traces.batches():
        volts = traces.scaled((rows, slice(samples.start, samples.stop)))
        current = (volts - zero) / (gain * shunt)
        sums[rows] = current.sum(axis=1)
        squares += float(np.square(current).sum())
        reversed_samples += int((current < 0).sum())
    if not math.isfinite(squares):
        raise not_finite(traces, "in this window")
    amperes = float(sums.mean()) / len(samples)
    if amperes <= 0:
        raise LeaklabError(
            f"The mean current is {amperes * 1e3:.3g} mA, and a target's is above zero. For "
            f"an amplifier that inverts or has an offset, give a negative {option('gain')} or "
            f"{option('zero')}. If the input was AC-coupled, record it again with DC coupling."
        )
    if amperes * shunt >= supply:
        raise LeaklabError(
            f"The shunt would drop {amperes * shunt:.3g} V of a {supply:g} V supply. Give the "
            f"amplifier's {option('gain')}, and record the voltage across the shunt, not that on "
            "one side."
        )
    return EnergyResult(
        joules=sums * interval * supply,
        shunt_joules=squares / len(traces) * interval * shunt,
        amperes=amperes,
        seconds=len(samples) * interval,
        window=samples,
        notes=_notes(traces, reversed_samples / (len(traces) * len(samples))),
    )


def _interval_if_integrable(traces: TraceSet) -> float:
    check_is_set(traces)
    settings = origin_of(traces).scope_settings
    if traces.simulated:
        bench = either(
            "leaklab bench --board cw308-cc2538", "evaluate.benchmark(boards='cw308-cc2538')"
        )
        problem = (
            "is simulated, and the power model has no current in amperes. For an estimate from "
            f"the data sheet, use `{bench}`"
        )
    elif origin_of(traces).scope == "chipwhisperer":
        problem = (
            "is from a ChipWhisperer, whose AC-coupled input removes the mean current. Record "
            "the shunt with a DC-coupled oscilloscope"
        )
    elif settings and settings.coupling == "ac":
        dc = option("coupling", "dc")
        problem = f"is AC-coupled, which removes the mean current. Record it with {dc}"
    elif traces.unit != "V":
        problem = (
            f"is in {traces.unit or 'no known unit'}, not in volts. Import a file that gives its "
            "scale, such as the oscilloscope's own"
        )
    elif not traces.sample_interval:
        problem = "has no sample interval. Import a file that gives its times"
    elif len(traces) == 0:
        problem = "has no traces"
    else:
        return traces.sample_interval
    raise LeaklabError(f"No energy can be computed: {traces.path} {problem}.")


def _notes(traces: TraceSet, share_reversed: float) -> list[str]:
    notes = []
    if share_reversed > _SUSPECT_SHARE:
        notes.append(
            f"The current is below zero in {share_reversed:.0%} of the samples. If the input was "
            f"AC-coupled, this energy means nothing. Otherwise check {option('zero')}."
        )
    if origin_of(traces).clipped:
        notes.append("Some traces are clipped, so their energy is wrong.")
    if origin_of(traces).overran:
        notes.append("The region outlasts some traces, so part of its energy is missing.")
    return notes
