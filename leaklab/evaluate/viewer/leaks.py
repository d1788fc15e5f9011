"""The list of leaks: where t is over its threshold, the strongest first."""

from collections.abc import Callable
from typing import Any

import numpy as np

from leaklab.analysis import TvlaResult
from leaklab.analysis.arrays import Array
from leaklab.evaluate.viewer.band import Band
from leaklab.wording import counted

MAX_LEAKS = 500
# Each term of a power model has a weight for the cycle after its event too.
LATE = "A value also leaks in the next cycle, so the cause may be the instruction before."


def listed(
    result: TvlaResult, samples: range, band: Band | None
) -> tuple[list[dict[str, Any]], str]:
    """Returns the peak of each instruction, or else of each stretch of samples, and a heading."""
    # Instructions group the samples only if every trace runs the same one there.
    if band and not band.clock.doubt and not band.varies:
        found, noun = peaks(result, samples, band.addresses_at), "instruction"
    else:
        found, noun = peaks(result, samples, _stretches), "peak"
    if not len(found):
        return [], ""
    heading = f"{counted(len(found), noun)} over the threshold"
    heading += f": the strongest {MAX_LEAKS}" if len(found) > MAX_LEAKS else ""
    return [at(result, sample) for sample in found[:MAX_LEAKS].tolist()], heading


def peaks(result: TvlaResult, samples: range, key_of: Callable[[Array], Array]) -> Array:
    """Of the samples over the threshold, returns the strongest for each key, strongest first."""
    power = result.power
    over = np.zeros(len(power.window))
    for order, t in power.t.items():
        np.maximum(over, np.abs(t), out=over, where=np.abs(t) > power.thresholds[order])
    found = np.flatnonzero(over) + power.window.start
    found = found[(samples.start <= found) & (found < samples.stop)]
    by_strength = np.argsort(-over[found - power.window.start], kind="stable")
    firsts = np.unique(key_of(found)[by_strength], return_index=True)[1]
    return np.asarray(found[by_strength[np.sort(firsts)]])


def at(result: TvlaResult, sample: int) -> dict[str, Any]:
    """Returns the strongest leak at a sample that is over the threshold."""
    power = result.power
    sizes = {order: abs(float(t[sample - power.window.start])) for order, t in power.t.items()}
    order = max(sizes, key=lambda order: sizes[order] * (sizes[order] > power.thresholds[order]))
    return {"sample": sample, "t": sizes[order], "order": order}


def _stretches(samples: Array) -> Array:
    return np.cumsum(np.diff(samples, prepend=samples[:1]) > 1)
