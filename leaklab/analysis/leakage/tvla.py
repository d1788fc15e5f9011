"""TVLA on a set or a stream: which samples and orders are tested, and what the t values mean."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np

from leaklab.analysis import inputs
from leaklab.analysis.leakage import accumulation
from leaklab.analysis.leakage.accumulation import TIMING_ORDER, Progress, Timing
from leaklab.analysis.leakage.channel import ChannelResult, judge, traces_needed
from leaklab.analysis.leakage.false_leaks import other_explanations
from leaklab.analysis.leakage.hidden_leaks import under_shared_noise
from leaklab.analysis.leakage.odd_noise import odd_noise
from leaklab.analysis.leakage.progression import Progression
from leaklab.analysis.leakage.tvla_result import USUAL_EFFECT, TvlaResult
from leaklab.analysis.preprocessing.stage import Stage
from leaklab.analysis.preprocessing.steps import StepOptions, Steps
from leaklab.analysis.statistics.pairs import check_reach, compare_pairs
from leaklab.analysis.statistics.welch import MAX_ORDER
from leaklab.errors import LeaklabError, check_choice, check_range
from leaklab.option_names import option
from leaklab.store import TraceSet
from leaklab.store.model_used import model_used
from leaklab.store.origin import origin_of
from leaklab.store.reader import header_of
from leaklab.store.screening import Defect
from leaklab.store.screening.near_repeats import near_repeats
from leaklab.store.stream import Batches, Stream

CHANNELS = ("timing", "power")
# Regions within 1% count as equally long: an oscilloscope times them more precisely than that.
_SAME_LENGTH = 1.01
_MISALIGNED = (
    "so the traces are misaligned: a power leak may only mean that different instructions ran at "
    "the same sample."
)
_DEFECT_NAMES = {
    "empty": "empty traces",
    "gaps": "flat stretches",
    "invalid": "invalid traces",
    "repeats": "repeated traces",
    "outliers": "outlying traces",
}


@dataclass(frozen=True)
class _Tested:
    timing: Timing
    sums: Progression
    power: ChannelResult
    defects: list[Defect]


def tvla(
    traces: TraceSet | Stream,
    *,
    order: int = 1,
    pairs: int | None = None,
    window: inputs.Window | None = None,
    channels: Sequence[str] | None = None,
    effect: float | None = None,
    align: bool = False,
    scheduler: str | None = None,
    progress: Callable[[int], object] | None = None,
    **steps: Unpack[StepOptions],
) -> TvlaResult:
    """Compares a set's two groups: power at orders 1 to `order`, and timing at orders 1 and 2.

    `pairs` adds to order 2 every two samples up to that far apart, as masked code needs.
    `channels` names those of timing and power that decide the overall verdict. By default both
    do, or power alone if the set has no cycle counts.
    With an `effect`, in standard deviations, a pass must have had the traces to find one so small.
    `align` and the other `steps` are those of `preprocess`.
    With a Dask `scheduler`, its workers read the set, so they must see it at the same path.
    In place of a set it takes a `capture.stream`, whose traces are made, tested and dropped.

    The traces are screened in the same pass. A defect that could hide a leak makes a pass
    inconclusive, and one that could fake a leak is among the result's `notes`.

    `WelchTest` has the formulas. The method is from Goodwill, Jun, Jaffe and Rohatgi, "A Testing
    Methodology for Side-Channel Resistance Validation", 2011.
    """
    if not isinstance(traces, Stream):
        inputs.check_is_set(traces)
    check_range("The order", order, 1, MAX_ORDER)
    if effect is not None:
        check_range("The effect, in standard deviations,", effect, 1e-4, 100.0)
    chosen = Steps(align=align, **steps)
    deciding = (channels,) if isinstance(channels, str) else tuple(channels or ())
    for name in deciding:
        check_choice("TVLA channel", name, CHANNELS)
    order = order if pairs is None else max(order, 2)
    with traces.open(scheduler) if isinstance(traces, Stream) else nullcontext(traces) as opened:
        _check_source(opened, pairs)
        stage = Stage(opened, chosen, scheduler)
        tested = _test(stage, order, pairs, window, progress or (lambda _: None))
    return _conclude(stage, tested, window, deciding, effect)


def _check_source(traces: TraceSet | Batches, pairs: int | None) -> None:
    grouped = option("inputs", "fixed-vs-random-key")
    if isinstance(traces, TraceSet):
        remedy = f"Capture with {grouped}, or import with {inputs.how_to_import('group')}."
        inputs.require_column(traces, "group", "TVLA", remedy)
        for name in {"group", "cycles"} & traces.columns.keys():
            if math.prod(traces.columns[name].shape[1:]) != 1:
                raise LeaklabError(
                    f"The {name} column of {traces.path} needs one number for a trace."
                )
    elif "group" not in traces.columns:
        raise LeaklabError(f"TVLA needs two groups, and these inputs have none. Use {grouped}.")
    elif pairs is not None and not traces.can_repeat:
        raise LeaklabError(
            f"{option('pairs')} reads the traces twice, and only the simulator can repeat them. "
            "Capture a set first."
        )


def _test(
    stage: Stage, order: int, pairs: int | None, window: inputs.Window | None, progress: Progress
) -> _Tested:
    traces, asked = stage.source, inputs.choose_samples(window, stage.width)

    def choose(timing: Timing) -> range:
        inside = _inside_trigger(stage, timing)
        if not (tested := range(asked.start, min(asked.stop, inside))):
            raise LeaklabError(
                f"The window starts at sample {asked.start:,}, but only the first {inside:,} lie "
                "inside the trigger in every trace."
            )
        if pairs is not None:
            check_reach(pairs, tested)
        return tested

    # With pairs, each of the two passes is half of the work.
    first_pass = (lambda done: progress(done // 2)) if pairs else progress
    timing, sums, groups = accumulation.accumulate(stage, order, asked, choose, first_pass)
    tested, test, products = choose(timing), sums.total, None
    is_testable = min(test.counts) >= 2
    if isinstance(traces, TraceSet) and is_testable and np.isnan(t := test.t()).any():
        raise inputs.not_finite(traces, f"at sample {tested[np.isnan(t).argmax()]:,}")
    if pairs and is_testable:
        again = accumulation.read_again(stage, tested, lambda n: progress((len(traces) + n) // 2))
        with closing(again):
            products = compare_pairs(again, check_reach(pairs, tested), test._means())
    power = judge(test, order, tested, simulated=traces.simulated, pairs=products)
    if power.verdict == "pass" and test._is_flat():
        power = _no_pass(power, "Every sample has the same value. Check the probe and the gain.")
    defects = stage.defects(tested)
    if power.verdict == "leak":
        examples = stage.examples(tested)
        defects += other_explanations(power, test, groups, examples)
        if not any(defect.kind == "repeats" for defect in defects):
            defects += near_repeats(examples)
    elif power.verdict == "pass" and not any(defect.hides for defect in defects):
        examples = stage.examples(tested)
        defects += (
            odd_noise(test, examples)
            or near_repeats(examples)
            or under_shared_noise(test, examples)
        )
    return _Tested(timing, sums, power, defects)


def _region_ends(traces: TraceSet | Batches) -> tuple[int, int]:
    """An oscilloscope counts no cycles, but times the shortest and longest of its trial runs."""
    return origin_of(traces).region_samples or (traces.width, traces.width)


def _inside_trigger(stage: Stage, timing: Timing) -> int:
    """Returns how many samples, after preprocessing, lie inside the trigger in every trace."""
    traces, index = stage.source, stage.work.pipeline.index
    if timing.span is None:
        return index(min(_region_ends(traces)[0], traces.width))
    return index(traces.samples_within(int(timing.span[0])))


def _conclude(
    stage: Stage,
    tested: _Tested,
    window: inputs.Window | None,
    deciding: tuple[str, ...],
    effect: float | None,
) -> TvlaResult:
    traces, timing, power, defects = stage.source, tested.timing, tested.power, tested.defects
    origin, inside = origin_of(traces), _inside_trigger(stage, timing)
    first_end, last_end = _region_ends(traces)
    shortest, longest = map(int, timing.span or (0, 0))
    overran = origin.overran
    if (overran or last_end > traces.width) and window is None:
        remedy = f"Raise {option('samples')}, or give a {option('window')}."
        power = _no_pass(power, f"The record ends before the region does. {remedy}")
    kinds = [defect.kind for defect in defects if defect.hides]
    if hiding := dict.fromkeys(_DEFECT_NAMES.get(kind, kind) for kind in kinds):
        reason = f"No difference was found, but {' and '.join(hiding)} could hide one."
        power = _no_pass(power, f"{reason} See the notes.")
    if effect and power.smallest_effect and power.smallest_effect > effect:
        needed = traces_needed(effect, power.tests)
        reason = f"A difference of {effect:g} standard deviations could be missed. Finding it takes"
        power = _no_pass(power, f"{reason} {needed:,} traces, in two equal groups.")

    notes = []
    if shortest != longest:
        notes.append(f"The region lasts {shortest:,} to {longest:,} cycles, {_MISALIGNED}")
    elif last_end > _SAME_LENGTH * first_end + 2:
        notes.append(f"The region ends at sample {first_end:,} to {last_end:,}, {_MISALIGNED}")
    if notes and power.verdict == "leak":  # which has just been said, with its cause
        defects = [defect for defect in defects if defect.kind != "misalignment"]
    if window is not None and inputs.choose_samples(window, stage.width).stop > inside:
        notes.append(f"Samples from {inside:,} on are not inside the trigger in every trace.")
    if overran:
        notes.append(f"In {overran:,} traces the region outlasts the record; its end is untested.")
    if clipped := origin.clipped:
        notes.append(f"{clipped:,} traces are clipped, which can hide a leak. Lower the gain.")
    notes += [*(defect.note for defect in defects), *stage.notes()]
    if origin.inputs in ("fixed-vs-random-text", "null"):
        notes.append("The key is the same in both groups, so a pass says nothing about the key.")
    deciding = deciding or (CHANNELS if "cycles" in traces.columns else ("power",))
    header = stage.work.pipeline.header(header_of(traces))
    return TvlaResult(
        _judge_timing(timing, traces.simulated),
        power,
        traces.simulated,
        tuple(notes),
        deciding,
        origin.inputs,
        inputs.describe(traces),
        origin.seed,
        isinstance(traces, TraceSet),
        model=model_used(origin),
        defects=tuple(defects),
        preprocessing=stage.to_json(),
        halves=tested.sums.halves(power),
        growth=tested.sums.growth(),
        effect=float(effect or USUAL_EFFECT),
        _samples_per_cycle=header.samples_per_cycle,
        _origin=origin,
    )


def _no_pass(result: ChannelResult, reason: str) -> ChannelResult:
    """A leak remains a leak, but a test that could not have seen one is inconclusive."""
    if result.verdict != "pass":
        return result
    return replace(result, verdict="inconclusive", reason=reason, smallest_effect=None)


def _judge_timing(timing: Timing, simulated: bool) -> ChannelResult:
    if timing.span is None:
        reason = "The set has no cycle counts."
        return ChannelResult("inconclusive", reason, (0, 0), _simulated=simulated)
    shortest, longest = timing.span
    result = judge(
        timing.test, TIMING_ORDER, range(1), simulated=simulated, constant=shortest == longest
    )
    if shortest <= 0:
        result = _no_pass(result, "Some cycle counts are not positive, so the counter failed.")
    elif len(timing.extremes[0]) != len(timing.extremes[1]):
        # However long a rare branch takes, t is only about the square root of how often it ran.
        reason = "One group's time never varies and the other's does, too seldom to be sure of a "
        result = _no_pass(result, reason + "leak. Take more traces.")
    return result
