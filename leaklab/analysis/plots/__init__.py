"""Plots of traces and results. Each draws on `axes`, or on new ones, and returns a figure."""

from leaklab.analysis.plots.correlation import cpa_curve, cpa_growth, cpa_scores, success_curve
from leaklab.analysis.plots.leakage import pair_map, snr_curve, t_curve, t_growth
from leaklab.analysis.plots.sets import timing_histogram, waveforms
from leaklab.analysis.plots.single_trace import spa_bits, spa_margins

__all__ = [
    "cpa_curve",
    "cpa_growth",
    "cpa_scores",
    "pair_map",
    "snr_curve",
    "spa_bits",
    "spa_margins",
    "success_curve",
    "t_curve",
    "t_growth",
    "timing_histogram",
    "waveforms",
]
