"""What the demo found."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from leaklab import analysis, capture, hardware
from leaklab.analysis.attack_result import AttackResult
from leaklab.ciphers import registry
from leaklab.display import Result, Summary
from leaklab.evaluate.demo import conclusions, single_trace
from leaklab.evaluate.forging import Forgery
from leaklab.store import TraceSet
from leaklab.store.model_used import ModelUsed, model_json
from leaklab.verdict import Verdict
from leaklab.wording import source


@dataclass(frozen=True)
class Findings:
    """Everything measured for one variant."""

    variant: registry.Variant
    # All those that were tested, or the first of them.
    tvla_traces: TraceSet
    tvla: analysis.TvlaResult
    # Only of a masked variant.
    second_order: analysis.ChannelResult | None
    flow: capture.Survey
    # Of `check`, which follows the key's bits and so finds a branch that few keys take.
    tracked_flow: Verdict
    spa_trace: TraceSet
    spa: analysis.SpaResult
    # Of the same trace, if its shape did not reveal H.
    spa_by_amplitude: analysis.SpaResult | None
    # A forgery if SPA read H, and otherwise CPA.
    forgery: Forgery | None
    cpa: analysis.CpaResult | None
    # What the attacks look for: H, or ChaCha20's key. It is compared with theirs only afterwards.
    secret: bytes
    # Of the MAC alone, for 16 bytes.
    cycles_per_block: float
    cycles_per_byte: float
    bytes_per_second: float

    @property
    def secret_name(self) -> str:
        return "H" if self.variant.algorithm == "aes-128-gcm" else "key"

    @property
    def flow_verdict(self) -> Verdict:
        return self.tracked_flow if self.flow.distinct_flows == 1 else "leak"

    @property
    def cpa_is_correct(self) -> bool:
        return self.cpa is not None and self.cpa.secret == self.secret

    def correct_bits(self, spa: analysis.SpaResult) -> int | None:
        if spa.secret is None or self.secret_name != "H":
            return None
        return single_trace.correct_bits(spa.secret, self.secret)

    def to_json(self) -> dict[str, Any]:
        def spa_json(spa: analysis.SpaResult) -> dict[str, Any]:
            return {**AttackResult.to_json(spa), "bits_right": self.correct_bits(spa)}

        return {
            "simulated": self.tvla.simulated,
            "variant": self.variant.name,
            "timing": self.tvla.timing.to_json(),
            "flow": {
                "simulated": self.flow.simulated,
                "verdict": self.flow_verdict,
                "sequences": self.flow.distinct_flows,
                "cycle_counts": self.flow.distinct_cycles,
            },
            "spa": spa_json(self.spa),
            "spa_by_amplitude": self.spa_by_amplitude and spa_json(self.spa_by_amplitude),
            "power": self.tvla.power.to_json(),
            "second_order": self.second_order and self.second_order.to_json(),
            "forgery_accepted": self.forgery and self.forgery.accepted,
            "cpa": self.cpa
            and {
                **AttackResult.to_json(self.cpa),
                "traces": self.cpa.traces,
                "right": self.cpa_is_correct,
            },
            "cycles_per_block": self.cycles_per_block,
            "cycles_per_byte": self.cycles_per_byte,
            "bytes_per_second": self.bytes_per_second,
        }


@dataclass(frozen=True, repr=False)
class DemoResult(Result):
    board: hardware.Board
    scope_name: str
    seed: int
    report: Path
    findings: dict[str, Findings]
    # Always simulated, since they need several levels of noise.
    amplitudes: list[single_trace.Point]
    # As `--model` gave it.
    asked_model: str | None = None

    @property
    def model(self) -> ModelUsed | None:
        return next(iter(self.findings.values())).tvla.model

    @property
    def simulated(self) -> bool:
        """Of the traces. Control flow and speed always come from the simulator."""
        return all(found.tvla.simulated for found in self.findings.values())

    def summary(self) -> Summary:
        rows = [tuple(map(str, row)) for row in conclusions.table(self)]
        model = [("Power model", f"{self.model}.")] if self.model else []
        return Summary(
            brief=f"on {self.board.name}, {source(self.simulated)}",
            heading=conclusions.heading(self),
            rows=[*conclusions.paragraphs(self), *model],
            table=[conclusions.HEADINGS, *rows],
            name_columns=1,
            notes=conclusions.capture_notes(self),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "simulated": self.simulated,
            **model_json(self.model),
            "scope": self.scope_name,
            "board": self.board.name,
            "seed": hex(self.seed),
            "report": str(self.report),
            "results": [found.to_json() for found in self.findings.values()],
            "amplitudes": [{"simulated": True, **asdict(point)} for point in self.amplitudes],
        }
