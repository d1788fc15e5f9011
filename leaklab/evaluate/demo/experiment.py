"""Records the demo's traces, and runs each test and attack on them."""

import itertools
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from leaklab import analysis, capture, hardware
from leaklab.analysis.correlation import cpa
from leaklab.analysis.preprocessing.view import prepare
from leaklab.analysis.statistics.pairs import MAX_PAIRS
from leaklab.capture.inputs.streams import SEED_BITS
from leaklab.capture.scopes.session import Scope
from leaklab.ciphers import hash_key, registry
from leaklab.errors import LeaklabError
from leaklab.evaluate.demo import single_trace
from leaklab.evaluate.demo.results import DemoResult, Findings
from leaklab.evaluate.forging import forge
from leaklab.evaluate.gate.judging import check
from leaklab.evaluate.gate.subject import Subject
from leaklab.store import TraceSet
from leaklab.store.stream import Stream
from leaklab.store.writer import check_destination

VARIANTS = ("gcm-nct", "gcm-ct", "gcm-ctp", "gcm-masked", "chacha20-poly1305")
AMPLITUDES = "the amplitudes of single traces"
STEPS = (*VARIANTS, AMPLITUDES)
TVLA_TRACES = 4000
CPA_TRACES = 2000
FLOW_KEYS = 1000
SPEED_KEYS = 20
_SETS = ("tvla", "spa", "cpa")
# Where the simulator's five TVLA sets would take more than this, only the start of each is stored.
_MOST_TVLA_BYTES, _KEPT_TRACES = 120e6, 100


@dataclass(frozen=True)
class _Bench:
    folder: Path
    overwrite: bool
    scope: Scope | None
    # For the simulator. A stand-in has its own.
    model: str | None
    stores_all: bool

    def record(self, experiment: capture.Experiment, purpose: str, traces: int) -> TraceSet:
        """`run` has checked that what it replaces is this run's own, or may be replaced."""
        path, is_attacked = self.folder / f"{experiment.variant}-{purpose}", purpose != "tvla"
        return capture.record(
            experiment,
            path,
            traces,
            secrets=not is_attacked,
            overwrite=self.overwrite or path.exists(),
            scope=self.scope,
            power=self.model,
        )

    def for_tvla(self, experiment: capture.Experiment) -> tuple[TraceSet, TraceSet | Stream]:
        """Returns the traces that are stored, and all those to test."""
        if self.stores_all:
            return (traces := self.record(experiment, "tvla", TVLA_TRACES)), traces
        kept = self.record(experiment, "tvla", _KEPT_TRACES)
        return kept, capture.stream(experiment, TVLA_TRACES, power=self.model)


def unused_folder() -> Path:
    """Returns traces/demo, or traces/demo-2 and so on if that has been used."""
    names = (f"demo-{number}" if number > 1 else "demo" for number in itertools.count(1))
    return next(folder for name in names if not (folder := Path("traces", name)).exists())


def run(
    folder: Path,
    board_name: str,
    *,
    seed: int | None,
    overwrite: bool,
    starting: Callable[[str], object],
    scope: Scope | None = None,
    scope_name: str = "sim",
    model: str | None = None,
) -> DemoResult:
    """Leaves each variant's trace sets in `folder`. `starting` is called with each of STEPS.

    `model` is for what the simulator records. A stand-in `scope` has its own.
    """
    board = hardware.board(board_name)
    seed = secrets.randbits(SEED_BITS) if seed is None else seed
    for name, purpose in itertools.product(VARIANTS, _SETS):
        check_destination(folder / f"{name}-{purpose}", overwrite)
    if (report := folder / "report.html").exists() and not overwrite:
        raise LeaklabError(f"{report} exists. Choose another folder, or add --overwrite.")

    if scope:
        bench = _Bench(folder, overwrite, scope, None, stores_all=True)
    else:
        fits = _tvla_bytes(board) <= _MOST_TVLA_BYTES
        bench = _Bench(folder, overwrite, None, model, stores_all=fits)
    findings = {}
    for name in VARIANTS:
        starting(name)
        findings[name] = _examine(registry.variant(name), board, seed, bench)
    starting(AMPLITUDES)
    amplitudes = single_trace.measure(board.name, seed, keys=1, model=model)
    return DemoResult(board, scope_name, seed, report, findings, amplitudes, model)


def _tvla_bytes(board: hardware.Board) -> int:
    """The simulator stores two bytes for each cycle."""
    blocks = (capture.Experiment(name, board=board.name, region="mac", seed=0) for name in VARIANTS)
    return 2 * TVLA_TRACES * sum(int(capture.survey(one, 1).cycles[0]) for one in blocks)


def _examine(
    variant: registry.Variant, board: hardware.Board, seed: int, bench: _Bench
) -> Findings:
    experiment = partial(capture.Experiment, variant.name, board=board.name, seed=seed)
    tvla_traces, tested = bench.for_tvla(experiment(region="mac", inputs="fixed-vs-random-key"))
    tvla = analysis.tvla(tested)
    target, is_gcm = experiment(region="mac"), variant.algorithm == "aes-128-gcm"
    spa_trace = bench.record(target, "spa", 1)
    spa = analysis.spa(spa_trace)

    forgery = forge(spa_trace, spa.secret) if spa.secret and is_gcm else None
    # A forgery that the target accepts proves H, even if SPA had a bit in doubt.
    if forgery and not (spa.confident or forgery.accepted):
        forgery = None

    attacked = by_amplitude = None
    if forgery is None and is_gcm:
        by_amplitude = analysis.spa(spa_trace, amplitude=True)
        # A leak of first order seldom takes all the traces.
        shares = (4, 2, 1) if tvla.power.verdict == "leak" else (1,)
        attacked = _attack(bench, target, "ghash", [CPA_TRACES // share for share in shares])
    elif forgery is None:
        attacked = _attack(bench, experiment(region="cipher"), "chacha20", [CPA_TRACES])

    # Only the key changes, so only the key can cause a second sequence. Half are random.
    flow = capture.survey(experiment(inputs="fixed-vs-random-key"), 2 * FLOW_KEYS)
    tracked = check(Subject(variant.name, board=board.name, channels=["flow"]))
    long = experiment(inputs="random-key", length=board.max_message_bytes)
    cycles_per_byte = _mean_cycles(long) / long.length
    one, two = (experiment(inputs="random-key", region="mac", mac_blocks=n) for n in (1, 2))
    return Findings(
        variant=variant,
        tvla_traces=tvla_traces,
        tvla=tvla,
        second_order=_second_order(tested, tvla_traces.width) if variant.mask_seed_bytes else None,
        flow=flow,
        tracked_flow=tracked.verdict,
        spa_trace=spa_trace,
        spa=spa,
        spa_by_amplitude=by_amplitude,
        forgery=forgery,
        cpa=attacked,
        secret=hash_key(target.key) if is_gcm else target.key,
        cycles_per_block=_mean_cycles(two) - _mean_cycles(one),
        cycles_per_byte=cycles_per_byte,
        bytes_per_second=board.clock_hz / cycles_per_byte,
    )


def _mean_cycles(experiment: capture.Experiment) -> float:
    return float(capture.survey(experiment, SPEED_KEYS).cycles.mean())


def _attack(
    bench: _Bench, experiment: capture.Experiment, attack: str, counts: Sequence[int]
) -> analysis.CpaResult:
    """Records more traces until it is confident.

    `analysis.cpa` would look for the cause of a failure, by attacking several times more.
    """
    for count in counts:
        traces = prepare(bench.record(experiment, "cpa", count))
        method = cpa.choose_method(traces, attack)
        if (result := cpa.run(method, traces, range(count), range(traces.width))).confident:
            break
    return result


def _second_order(traces: TraceSet | Stream, width: int) -> analysis.ChannelResult:
    """The first half of a block refreshes both shares of H, and multiplies by each in turn."""
    early = width // 2
    distance = max(1, min(early // 2, MAX_PAIRS // early))
    return analysis.tvla(traces, pairs=distance, window=(0, early)).power
