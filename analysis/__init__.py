"""TVLA, SPA and CPA. They see samples and public columns, and never how a trace was made."""

from leaklab.analysis.cpa_attack import CpaResult, cpa
from leaklab.analysis.spa_attack import SpaResult, spa
from leaklab.analysis.tvla_verdicts import ChannelResult, TvlaResult, tvla
from leaklab.analysis.welch import WelchTest

__all__ = [
    "ChannelResult",
    "CpaResult",
    "SpaResult",
    "TvlaResult",
    "WelchTest",
    "cpa",
    "spa",
    "tvla",
]
