"""The demo's table and conclusions, worded once for the terminal and the report."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from leaklab.analysis import ChannelResult, SpaResult
from leaklab.analysis.statistics.welch import T_CAP
from leaklab.capture.scopes.chipwhisperer.models import MODELS
from leaklab.store.origin import ScopeSettings, origin_of
from leaklab.verdict import Verdict
from leaklab.wording import counted

if TYPE_CHECKING:
    from leaklab.evaluate.demo.results import DemoResult, Findings

HEADINGS = (
    "Variant",
    "Timing TVLA",
    "Control flow",
    "SPA by shape",
    "SPA by amplitude",
    "Power TVLA",
    "CPA",
    "Cycles per block",
    "Cycles per byte",
)


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    # For the colour.
    verdict: Verdict | None = None

    def __str__(self) -> str:
        return f"{self.text} ({self.detail})" if self.detail else self.text


def _t_text(max_t: float | None) -> str:
    if max_t is None:
        return "no t"
    if max_t >= T_CAP:
        return "|t| unbounded"
    return f"|t| = {max_t:,.0f}" if max_t >= 100 or max_t == 0 else f"|t| = {max_t:.1f}"


def table(demo: DemoResult) -> list[list[Cell]]:
    return [
        [
            Cell(name),
            _tvla_cell(found.tvla.timing),
            Cell(
                found.flow_verdict, counted(found.flow.distinct_flows, "path"), found.flow_verdict
            ),
            _spa_cell(found, found.spa),
            _spa_cell(found, found.spa_by_amplitude),
            _tvla_cell(found.tvla.power),
            _cpa_cell(found),
            Cell(f"{found.cycles_per_block:,.0f}"),
            Cell(f"{found.cycles_per_byte:,.1f}", f"{found.bytes_per_second / 1000:,.1f} kB/s"),
        ]
        for name, found in demo.findings.items()
    ]


def paragraphs(demo: DemoResult) -> list[tuple[str, str]]:
    """Returns each conclusion's heading and text, which follow from this run's results."""
    nct, ctp, masked = (demo.findings[f"gcm-{name}"] for name in ("nct", "ctp", "masked"))
    return [
        ("What NCT reveals", f"{_timing_and_flow(nct)} {_single_trace(nct)}"),
        ("What CTP protects against", f"{_timing_and_flow(ctp)} {_single_trace(ctp)}"),
        (
            "What CTP does not protect against",
            f"{_power(ctp)} {_many_traces(ctp)} {_amplitudes(demo)}",
        ),
        ("What masking adds", f"{_power(masked)} {_many_traces(masked)} {_cost(masked, ctp)}"),
    ]


def heading(demo: DemoResult) -> str:
    """Returns the board and the scope, and which results are simulated."""
    board, settings = demo.board, origin_of(demo.findings["gcm-nct"].tvla_traces).scope_settings
    chip = f"{board.name} ({board.core}, {board.clock_hz / 1e6:.2f} MHz)"
    if settings is None:
        return f"Simulated {chip}"
    scope = MODELS[str(settings.model)].title
    if demo.simulated:
        return f"Simulated {chip}, through a stand-in for a {scope}"
    return f"Measured on {chip} with a {scope}; control flow and speed are simulated"


def capture_notes(demo: DemoResult) -> list[str]:
    """Returns what the scope had to do, such as stitching."""
    notes = []
    for found in demo.findings.values():
        for traces in (found.tvla_traces, found.spa_trace):
            notes += [f"{traces.path.name}: {note}" for note in origin_of(traces).notes]
            if clipped := origin_of(traces).clipped:
                notes.append(f"{traces.path.name}: {clipped:,} of its traces are clipped.")
    return notes


def _tvla_cell(result: ChannelResult) -> Cell:
    return Cell(result.verdict, _t_text(result.max_t), result.verdict)


def _spa_cell(found: Findings, spa: SpaResult | None) -> Cell:
    if found.variant.algorithm != "aes-128-gcm":  # SPA reads only GHASH's key
        return Cell("does not apply")
    if spa is None:
        return Cell("not needed")
    if spa.secret is None:
        return Cell("no pattern", verdict="pass")
    detail = f"{found.correct_bits(spa)}/128 bits"
    if spa.confident or (spa is found.spa and found.forgery):
        return Cell("H read", detail, "leak")
    return Cell("unsure", detail, "inconclusive")


def _cpa_cell(found: Findings) -> Cell:
    if found.cpa is None:
        return Cell("not needed")
    detail = f"{found.cpa.traces:,} traces"
    if found.cpa_is_correct and found.cpa.confident:
        return Cell(f"{found.secret_name} found", detail, "leak")
    if found.cpa_is_correct or found.cpa.confident:
        return Cell("unsure" if found.cpa_is_correct else "wrong", detail, "inconclusive")
    # If the power depends on the key, one failed attack is not a pass.
    return Cell("failed", detail, "pass" if found.tvla.power.verdict == "pass" else "inconclusive")


def _timing_and_flow(found: Findings) -> str:
    name, cycles = found.variant.name, found.flow.cycles
    if found.flow.distinct_flows == 1 and found.flow.distinct_cycles == 1:
        same = f"{name} ran the same instructions, in the same {cycles[0]:,} cycles, for every key"
        if found.tracked_flow != "pass":
            return f"{same} tried, but a rare key may differ: see `leaklab check {name}`."
        return (
            f"{same} tried, and no bit of the key reached a branch. So timing it tells an attacker "
            "nothing about the key."
        )
    return (
        f"With only the key changing, {name} ran {found.flow.distinct_flows:,} different "
        f"sequences of instructions and took from {cycles.min():,} to {cycles.max():,} cycles."
    )


def _single_trace(found: Findings) -> str:
    if found.forgery:
        windows = (origin_of(found.spa_trace).scope_settings or ScopeSettings()).windows
        stitched = f", stitched from {windows} runs," if windows > 1 else ""
        accepted = "accepted" if found.forgery.accepted else "refused"
        doubtful = 128 - found.spa.sure_bits
        doubt = f", with {doubtful} in doubt" if doubtful else ""
        return (
            f"The shape of one power trace{stitched} gave {found.correct_bits(found.spa)} of the "
            f"128 bits of its hash key H{doubt}. The simulated target {accepted} a message forged "
            "with it."
        )
    if found.spa.secret is None:
        return "The SPA that reads which instructions ran found nothing in its trace."
    return "SPA found a pattern in its trace, but was not sure of every bit."


def _power(found: Findings) -> str:
    power, name = found.tvla.power, found.variant.name
    evidence = f"{_t_text(power.max_t)} from {sum(power.traces):,} traces"
    if power.verdict == "inconclusive":
        return f"The verdict on the power that {name} draws is inconclusive. {power.reason}"
    depends = "depends" if power.verdict == "leak" else "does not measurably depend"
    return (
        f"The mean power of {name}'s MAC {depends} on the key: {evidence}, against a threshold of "
        f"{power.threshold:.1f}."
    )


def _many_traces(found: Findings) -> str:
    if found.cpa is None:
        return "CPA was not needed."
    secret, traces = found.secret_name, f"{found.cpa.traces:,} traces"
    if not found.cpa_is_correct:
        return f"First-order CPA did not find {secret} in {traces}."
    doubt = "" if found.cpa.confident else ", but was not sure of it"
    return (
        f"CPA found all of {secret} in {traces}{doubt}. Constant time controls which instructions "
        "run, not the values that they handle."
    )


def _amplitudes(demo: DemoResult) -> str:
    own = [p for p in demo.amplitudes if (p.variant, p.method) == ("gcm-ctp", "amplitude")]
    quiet, noisy = own[0], own[-1]
    return (
        f"The amplitudes of another simulated trace gave {quiet.bits_right:.0f} of H's 128 bits at "
        f"the default noise, and {noisy.bits_right:.0f} at {noisy.noise / quiet.noise:.0f} times "
        "that noise, where guessing gives 64."
    )


def _cost(masked: Findings, plain: Findings) -> str:
    pairs, ratio = masked.second_order, masked.cycles_per_block / plain.cycles_per_block
    if pairs and pairs.verdict == "leak":
        t = _t_text(pairs.max_t)
        second = f"Pairs of samples still show the key ({t}), as with any two shares."
    else:
        second = "Pairs of samples must show the key with enough traces, but these were too few."
    return (
        f"{second} A block costs {ratio:.1f} times what it does in {plain.variant.name}, and its "
        "AES is not masked, so CPA on that still gives the AES key."
    )
