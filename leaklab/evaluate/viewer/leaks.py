"""The list of leaks: where t is over its threshold, the strongest first."""

from typing import Any

import numpy as np

from leaklab.analysis import TvlaResult
from leaklab.evaluate.viewer.band import Band
from leaklab.wording import counted

MAX_LEAKS = 500


def listed(
    result: TvlaResult, samples: range, band: Band | None
) -> tuple[list[dict[str, Any]], str]:
    """Returns the peak of each instruction, or else of each stretch of samples, and a heading."""
    power = result.power
    if not power.t:
        return [], ""
    orders, t = list(power.t), np.array(list(power.t.values()))
    limits = np.array([power.thresholds[order] for order in orders])[:, None]
    over = np.where(np.abs(t) > limits, np.abs(t), 0)
    indexes = np.flatnonzero(over.any(axis=0))
    found = indexes + power.window.start
    inside = (samples.start <= found) & (found < samples.stop)
    indexes, found = indexes[inside], found[inside]
    if not len(found):
        return [], ""
    # Instructions group the samples only if every trace runs the same one there.
    if band and not band.clock.doubt and not band.varies:
        keys, noun = band.addresses_at(found), "instruction"
    else:
        keys, noun = np.cumsum(np.diff(found, prepend=found[0]) > 1), "peak"
    by_strength = np.argsort(-over.max(axis=0)[indexes], kind="stable")
    peaks = by_strength[np.sort(np.unique(keys[by_strength], return_index=True)[1])]
    leaks = []
    for index in indexes[peaks[:MAX_LEAKS]].tolist():
        row = int(over[:, index].argmax())
        size = min(float(over[row, index]), np.finfo(float).max)
        leaks.append({"sample": power.window[index], "t": size, "order": orders[row]})
    heading = f"{counted(len(peaks), noun)} over the threshold"
    return leaks, heading + (f": the strongest {MAX_LEAKS}" if len(peaks) > MAX_LEAKS else "")
