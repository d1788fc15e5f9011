"""The simulator as a scope: a batch of requests in; replies, samples and cycle counts out."""

from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from leaklab.capture import carried_state, simulated_target
from leaklab.capture.experiment import Experiment
from leaklab.capture.inputs import streams
from leaklab.capture.inputs.batches import Batch
from leaklab.capture.scopes.interface import Driver, Traces
from leaklab.capture.scopes.layout import Buffer, Layout, cycles_to_cover
from leaklab.capture.scopes.power_source import Power, PowerSource, from_options
from leaklab.capture.scopes.session import Session
from leaklab.errors import LeaklabError
from leaklab.simulator import FrontEnd
from leaklab.simulator.machine import Recorder, Runs
from leaklab.simulator.models import Choice
from leaklab.store.format import Header, aligned
from leaklab.store.origin import Origin


@dataclass(frozen=True)
class Simulator:
    # None is the board's model.
    power: Power = None
    front_end: FrontEnd = field(default_factory=FrontEnd)

    def open(self, experiment: Experiment) -> nullcontext[Session]:
        return nullcontext(Session(SimulatorDriver(experiment, self)))


def from_settings(
    model: Choice | None = None, noise: float | None = None, **front_end: Any
) -> Simulator:
    return Simulator(from_options(model, noise), FrontEnd(**front_end))


class SimulatorDriver(Driver):
    """Every request starts from the state just after boot, so threads can share one driver."""

    name, simulated = "sim", True
    buffer = Buffer("simulator", most_samples=2**63)
    is_stateless = counts_cycles = True

    def __init__(self, experiment: Experiment, settings: Simulator) -> None:
        self._target, self._seed = simulated_target.boot(experiment), experiment.seed
        self._experiment = experiment
        self.dialect, self.firmware = self._target.dialect, self._target.origin
        self.power: PowerSource = PowerSource(self._target.board, settings.power)
        self._front_end = settings.front_end

    @cached_property
    def _recorder(self) -> Recorder:
        return Recorder(self._target.machine, self.power.model, self._front_end)

    def __getstate__(self) -> dict[str, Any]:
        """Another machine makes its own recorder."""
        return {name: value for name, value in vars(self).items() if name != "_recorder"}

    def choose_layout(self, trial: Batch, samples: int | None) -> Layout:
        covering = cycles_to_cover(self.follow(trial).cycles) * self._front_end.samples_per_cycle
        carried_state.check(self._experiment, self._target)
        return Layout(self.buffer, 0, samples or covering)

    def record(self, batch: Batch, layout: Layout, start: int) -> Traces:
        codes = aligned((len(batch.rows), layout.samples), np.int16)
        seeds = streams.draw_words(self._seed, "noise", batch.rows)
        runs = self._recorder.record(batch.conversation.requests(), seeds, codes)
        self._check(batch, runs)
        overran = runs.cycles.astype(np.int64) * self._front_end.samples_per_cycle > layout.samples
        counts = {"clipped": int(runs.clipped.sum()), "overran": int(overran.sum())}
        return Traces(codes, runs.cycles, counts)

    def header(self, trial: Batch, layout: Layout) -> Header:
        front_end = self._front_end.for_model(self.power.model)
        return Header(
            simulated=True,
            scale=2.0**-front_end.adc_bits,
            unit="ADC full scale",
            sample_interval=1 / (self._target.board.clock_hz * front_end.samples_per_cycle),
            samples_per_cycle=front_end.samples_per_cycle,
            jitter=front_end.jitter,
            origin=Origin(front_end=asdict(front_end)),
        )

    def follow(self, batch: Batch) -> Runs:
        """Returns cycle counts and flows, without samples."""
        runs = self._target.machine.follow(batch.conversation.requests())
        self._check(batch, runs)
        return runs

    def _check(self, batch: Batch, runs: Runs) -> None:
        batch.conversation.check(runs.replies, runs.reply_lengths, batch.rows.start)
        if not runs.cycles.all():
            problem = (
                self._target.machine.engine.trigger_problem() or "the firmware marks no such region"
            )
            raise LeaklabError(f"The trigger never rose: {problem}.")
