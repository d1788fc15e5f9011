"""Finds the target's clock in a trace, and reduces the trace to one value for each cycle."""

from dataclasses import dataclass

import numpy as np

from leaklab.analysis.moments import Floats

_MAX_PERIOD = 128
# How far a spectral line must stand above the spectrum round it.
_LINE_PROMINENCE = 6.0
_MAX_LINES = 3
_PADDING = 16


@dataclass(frozen=True)
class Cycles:
    """Cycle i starts at sample `first + i * period`. The values' sign and scale are arbitrary."""

    values: Floats
    first: float
    period: float


def candidate_periods(trace: Floats, fewest_cycles: int) -> list[float]:
    """What the samples per cycle might be, likeliest first. A tight loop makes lines too."""
    longest = min(_MAX_PERIOD, len(trace) / fewest_cycles)
    if longest < 2:
        return [1.0]
    # A pulse in each cycle shows in the trace itself, and a step in the size of its changes.
    periods: list[float] = []
    for signal in (trace, np.abs(np.diff(trace))):
        for period in _lines(signal, longest):
            if all(abs(period / known - 1) > 0.01 for known in periods):
                periods.append(period)
    return [*sorted(periods, reverse=True), 1.0]


def _lines(signal: Floats, longest: float) -> list[float]:
    from scipy.ndimage import median_filter

    size = 2 * (len(signal) * _PADDING // 2)
    spectrum = np.abs(np.fft.rfft((signal - signal.mean()) * np.hanning(len(signal)), size))
    floor = median_filter(spectrum[::_PADDING], 101, mode="mirror").repeat(_PADDING)
    standing = np.where(spectrum > _LINE_PROMINENCE * floor[: len(spectrum)], spectrum, 0)
    standing[: int(size / longest)] = 0
    periods: list[float] = []
    while len(periods) < _MAX_LINES and standing.any():
        peak = int(standing.argmax())
        standing[max(0, peak - 8 * _PADDING) : peak + 8 * _PADDING] = 0
        period = size / peak
        drift = abs(period - round(period)) * len(signal) / period**2  # in cycles, over the trace
        periods.append(float(round(period)) if drift < 0.25 else period)
    return periods


def per_cycle(trace: Floats, period: float) -> Cycles:
    """Weighs each cycle's samples by the pulse's shape, at the phase where one shape fits best."""
    if period <= 1:
        return Cycles(trace, 0.0, 1.0)
    points = max(2, round(period))
    step, count = period / points, int(len(trace) / period) - 1
    even = np.interp(np.arange((count + 1) * points) * step, np.arange(len(trace)), trace)
    best, most_explained = Cycles(trace[:0], 0.0, period), -1.0
    for phase in range(points):
        table = even[phase : phase + count * points].reshape(count, points)
        table = table - table.mean(axis=0)
        variances, shapes = np.linalg.eigh(table.T @ table)
        if variances[-1] > most_explained:
            best, most_explained = (
                Cycles(table @ shapes[:, -1], phase * step, period),
                variances[-1],
            )
    return best
