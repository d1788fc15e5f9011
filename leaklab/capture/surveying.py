"""Cycle counts and instruction sequences for many inputs, exactly and without storing traces."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from leaklab.capture import answers
from leaklab.capture.experiment import Experiment
from leaklab.capture.inputs.batches import make_batch
from leaklab.capture.scopes.simulator import Simulator, SimulatorDriver
from leaklab.display import Result, Summary
from leaklab.errors import check_range
from leaklab.wording import counted, source, span
from leaklab.workers import choose_jobs, in_order

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BATCH_RUNS = 500
_MAX_RUNS = 10_000_000


@dataclass(frozen=True, repr=False)
class Survey(Result):
    """For each run, its cycles and a 64-bit hash of the instructions inside the trigger."""

    cycles: NDArray[np.uint32]
    flows: NDArray[np.uint64]
    simulated: bool = True

    @property
    def distinct_cycles(self) -> int:
        return len(np.unique(self.cycles))

    @property
    def distinct_flows(self) -> int:
        return len(np.unique(self.flows))

    def summary(self) -> Summary:
        runs = counted(len(self.cycles), f"{source(self.simulated)} run")
        cycles, flows = span(int(self.cycles.min()), int(self.cycles.max())), self.distinct_flows
        return Summary(
            brief=f"of {runs}: {cycles} cycles, {counted(flows, 'instruction sequence')}",
            heading=f"Survey of {runs}",
            rows=[
                ("cycles inside the trigger", cycles),
                ("distinct cycle counts", f"{self.distinct_cycles:,}"),
                ("distinct instruction sequences", f"{flows:,}"),
            ],
            picture=self.plot if self.distinct_cycles > 1 else None,
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "simulated": self.simulated,
            "runs": len(self.cycles),
            "min_cycles": int(self.cycles.min()),
            "max_cycles": int(self.cycles.max()),
            "distinct_cycles": self.distinct_cycles,
            "distinct_flows": self.distinct_flows,
        }

    def plot(self) -> "Figure":
        """Returns the histogram of the cycle counts."""
        from leaklab import canvas

        axes = canvas.axes_or_new(None)
        edges = canvas.bars_for_counts(axes, np.unique(self.cycles).astype(np.int64))
        axes.hist(self.cycles, edges.tolist(), rwidth=0.9, color=canvas.BLUE)
        canvas.whole_numbers(axes.yaxis)
        return canvas.label(axes, "Timing", self.simulated, "Cycles inside the trigger", "Runs")


def survey(experiment: Experiment, runs: int, *, jobs: int | None = None) -> Survey:
    """Runs an experiment's first inputs on the simulator, and checks every reply."""
    check_range("The number of runs", runs, 1, _MAX_RUNS)
    driver, answer = SimulatorDriver(experiment, Simulator()), answers.choose(experiment)

    def follow(start: int) -> tuple[NDArray[np.uint32], NDArray[np.uint64]]:
        rows = range(start, min(start + _BATCH_RUNS, runs))
        followed = driver.follow(make_batch(experiment, driver.dialect, rows, answer))
        return followed.cycles, followed.flows

    parts = in_order(follow, range(0, runs, _BATCH_RUNS), choose_jobs(jobs))
    cycles, flows = zip(*parts, strict=True)
    return Survey(np.concatenate(cycles), np.concatenate(flows))
