"""What TVLA found, as a lab reports it."""

from dataclasses import KW_ONLY, asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from leaklab.analysis.leakage.channel import ChannelResult, traces_needed
from leaklab.analysis.leakage.progression import Halves
from leaklab.display import Result, Row, Summary
from leaklab.store.model_used import ModelUsed, model_json, model_row
from leaklab.store.origin import Origin
from leaklab.store.screening import Defect
from leaklab.verdict import Verdict, overall
from leaklab.wording import source, span, steps_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# In standard deviations: what the traces needed are given for, if no effect is stated.
USUAL_EFFECT = 0.1
_LOCATIONS_SHOWN = 3
_COUNTS_SHOWN = 4


@dataclass(frozen=True)
class Location:
    """An instruction that ran during samples over the threshold."""

    function: str
    file: str | None
    line: int | None
    address: int
    instruction: str
    # Its largest abs(t), and where that is.
    max_t: float
    sample: int

    def __str__(self) -> str:
        place = f"{self.function}, {self.file}:{self.line}" if self.file else self.function
        return f"{place}: {self.instruction} (|t| {self.max_t:,.1f} at sample {self.sample})"


@dataclass(frozen=True, repr=False)
class TvlaResult(Result):
    timing: ChannelResult
    power: ChannelResult
    simulated: bool
    # The power model behind simulated traces.
    model: ModelUsed | None = field(default=None, kw_only=True)
    notes: tuple[str, ...]
    # The channels that `verdict` is about.
    deciding: tuple[str, ...]
    _inputs: str | None = field(compare=False)
    _set_name: str = field(compare=False)
    _seed: str | None = field(compare=False)
    _is_stored: bool = field(compare=False)
    _: KW_ONLY
    # What screening found. Each is in `notes` too.
    defects: tuple[Defect, ...]
    # The steps, and how many traces they left out.
    preprocessing: dict[str, Any]
    # The power test on the set's first and second half, if both have both groups.
    halves: Halves | None
    # Trace counts, each with the largest abs(t) of power on the first so many traces.
    growth: tuple[tuple[int, float], ...]
    # In standard deviations: what `traces_needed` would find.
    effect: float
    # From `evaluate.locate_leaks`, the strongest first.
    locations: tuple[Location, ...] = ()
    _about_locations: str | None = None
    _samples_per_cycle: float | None = field(compare=False)
    # Of the traces that were tested, before the test's own `preprocessing`.
    _origin: Origin = field(compare=False)

    @property
    def traces_needed(self) -> int | None:
        """How many traces, in two equal groups, find `effect` nine times in ten."""
        return traces_needed(self.effect, self.power.tests) if self.power.tests else None

    @property
    def verdict(self) -> Verdict:
        """A leak if any deciding channel leaks, and a pass only if they all pass."""
        return overall([getattr(self, name).verdict for name in self.deciding])

    def summary(self) -> Summary:
        verdicts = f"timing {self.timing.verdict}, power {self.power.verdict}"
        return Summary(
            brief=f"{verdicts}, {source(self.simulated)}",
            heading=self.power.summary().heading + (f", {self._inputs}" if self._inputs else ""),
            rows=[
                *self.timing._rows("timing"),
                *self.power._rows("power"),
                *self._location_rows(),
                *self._report_rows(),
                ("steps", self._steps_text()),
                model_row(self.model),
                ("verdict", self._verdict_text()),
                ("seed", None if self._is_stored else self._seed),
            ],
            notes=self.notes,
            picture=None if self.power.threshold is None else self._plot_t,
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "simulated": self.simulated,
            **model_json(self.model),
            "verdict": self.verdict,
            "inputs": self._inputs,
            "seed": self._seed,
            "notes": list(self.notes),
            "timing": self.timing.to_json(),
            "power": self.power.to_json(),
            "defects": [defect.to_json() for defect in self.defects],
            "preprocessing": self.preprocessing,
            "halves": self.halves and self.halves.to_json(),
            "growth": [{"traces": count, "max_t": peak} for count, peak in self.growth],
            "effect": self.effect,
            "traces_needed": self.traces_needed,
            "locations": [asdict(location) for location in self.locations],
        }

    def plot(self) -> "Figure":
        """Returns a figure of the power's t: each order, any pairs, and as the traces add up."""
        return self._plot_t(with_growth=True)

    def _plot_t(self, with_growth: bool = False) -> "Figure":
        from leaklab.analysis.plots import leakage

        title = f"{self._set_name}, {sum(self.power.traces):,} traces"
        return leakage.whole_test(self, title, with_growth)

    def _verdict_text(self) -> str:
        """Such as "leak in power (decided by timing and power)"."""
        names = [name for name in self.deciding if getattr(self, name).verdict == self.verdict]
        where = "" if self.verdict == "pass" else f" in {' and '.join(names)}"
        return f"{self.verdict}{where} (decided by {' and '.join(self.deciding)})"

    def _report_rows(self) -> list[Row]:
        if self.power.threshold is None:
            return []
        # The first, the last and some between, at about equal ratios.
        shown = dict(
            [*self.growth[:-1][:: max(1, len(self.growth) // _COUNTS_SHOWN)], *self.growth[-1:]]
        )
        growth = ", ".join(f"{peak:,.1f} at {count:,}" for count, peak in shown.items())
        needed = f"{self.traces_needed:,} traces to find {self.effect:g} standard deviations"
        return [
            ("halves", self.halves or "One half has too few traces of a group to be tested."),
            ("max |t|", f"{growth} traces" if len(shown) > 1 else None),
            ("needs", f"{needed} nine times in ten"),
        ]

    def _location_rows(self) -> list[Row]:
        lines = [str(location) for location in self.locations[:_LOCATIONS_SHOWN]]
        lines += [self._about_locations] if self._about_locations else []
        return [("" if index else "where", line) for index, line in enumerate(lines)]

    def _steps_text(self) -> str | None:
        text, shifts = steps_text(self.preprocessing["steps"]), self.preprocessing["shifts"]
        return f"{text}; shifts of {span(*shifts)} samples" if shifts else text or None
