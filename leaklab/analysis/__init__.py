"""TVLA, SPA and CPA. They see samples and public columns, and never how a trace was made.

Nothing is imported until it is used, so that `--help` can read the table of attacks quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "ChannelResult",
    "CpaResult",
    "EnergyResult",
    "Profile",
    "SnrResult",
    "SpaResult",
    "SuccessResult",
    "TvlaResult",
    "WelchTest",
    "cpa",
    "energy",
    "preprocess",
    "profile",
    "snr",
    "spa",
    "success",
    "tvla",
]

if TYPE_CHECKING:
    from leaklab.analysis.correlation.cpa import cpa
    from leaklab.analysis.correlation.result import CpaResult
    from leaklab.analysis.correlation.success_rate import SuccessResult, success
    from leaklab.analysis.leakage.channel import ChannelResult
    from leaklab.analysis.leakage.snr import SnrResult, snr
    from leaklab.analysis.leakage.tvla import tvla
    from leaklab.analysis.leakage.tvla_result import TvlaResult
    from leaklab.analysis.preprocessing.storing import preprocess
    from leaklab.analysis.profiled.learning import profile
    from leaklab.analysis.profiled.templates import Profile
    from leaklab.analysis.shunt_energy import EnergyResult, energy
    from leaklab.analysis.single_trace.spa import SpaResult, spa
    from leaklab.analysis.statistics.welch import WelchTest
else:
    _NAMES_IN = {
        "correlation.cpa": ("cpa",),
        "correlation.result": ("CpaResult",),
        "correlation.success_rate": ("SuccessResult", "success"),
        "leakage.channel": ("ChannelResult",),
        "leakage.snr": ("SnrResult", "snr"),
        "leakage.tvla": ("tvla",),
        "leakage.tvla_result": ("TvlaResult",),
        "preprocessing.storing": ("preprocess",),
        "profiled.learning": ("profile",),
        "profiled.templates": ("Profile",),
        "shunt_energy": ("EnergyResult", "energy"),
        "single_trace.spa": ("SpaResult", "spa"),
        "statistics.welch": ("WelchTest",),
    }

    def __getattr__(name):
        for module, names in _NAMES_IN.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return [*globals(), *__all__]
