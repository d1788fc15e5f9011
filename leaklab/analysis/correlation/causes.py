"""Why an attack failed. Each likely cause is tried before more traces are advised."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from leaklab.analysis.correlation.confidence import MIN_TRACES
from leaklab.analysis.correlation.method import Method, Recovery, Trial
from leaklab.analysis.correlation.search import QUICK_BITS, searched
from leaklab.analysis.preprocessing.leakage import Leakage
from leaklab.analysis.preprocessing.steps import Steps
from leaklab.analysis.preprocessing.view import Prepared
from leaklab.errors import LeaklabError
from leaklab.option_names import option

# Opens this many of a set's first traces.
Reopen = Callable[[Prepared, int], Leakage]

# A cause is tried on at most this many traces, so that a large set is not read many times over.
_TRIED_TRACES = 20_000
# If alignment moves none of this many traces, it is not tried on the rest.
_FIRST_TRACES = 32
# The step that deals with each kind of defect that screening finds, apart from misalignment.
_STEP_FOR = {
    "empty": "drop_bad",
    "invalid": "drop_bad",
    "repeats": "drop_bad",
    "outliers": "drop_bad",
    "drift": "remove_offset",
}
_DONE_BY = {
    "drop_bad": "the bad traces left out",
    "remove_offset": "each trace's offset removed",
    "align": "the misaligned traces aligned",
    "elastic": "the traces aligned elastically",
}


class OtherTrial(NamedTuple):
    """A cause that lies in the attack's options."""

    # From a count of traces. It may yield nothing.
    trials: Callable[[int], Iterator[Trial]]
    # If no trial helps.
    advice: str


def advise(
    method: Method,
    found: Recovery,
    leakage: Leakage,
    reopen: Reopen,
    traces: Prepared,
    other: OtherTrial | None = None,
) -> str:
    """Returns the next step for a result that is not confident. `other` is tried first."""
    window = range(leakage.positions[0], leakage.positions[-1] + 1)
    defects = {defect.kind for defect in traces.defects(window) if defect.hides}
    remedy = found.confidence.remedy
    # A whole round key shows that the columns and the alignment are right.
    if found.round_key and remedy and not defects:
        return remedy
    count = min(len(leakage), method.starts_with or _TRIED_TRACES)
    part = leakage if count == len(leakage) else reopen(traces, count)
    advice = ""
    first = other.trials(count) if other else ()
    for trial in itertools.chain(first, _trials(method, part, reopen, traces, defects)):
        trial = replace(trial, found=searched(trial.found, QUICK_BITS))
        confident = trial.found.confidence.confident
        if (outcome := _gain(trial.found, found)) and (confident or not advice):
            advice = f"{trial.change}, {outcome}. {trial.remedy} {trial.found.confidence.remedy}"
        if confident:
            break
    if defects and not (advice or remedy):
        return "The notes name defects that can hide a leak. Fix those before recording more."
    return advice.strip() or remedy or (other.advice if other else "More traces may help.")


def _trials(
    method: Method, leakage: Leakage, reopen: Reopen, traces: Prepared, defects: set[str]
) -> Iterator[Trial]:
    if method.trials:
        yield from method.trials(leakage)
    for changes in _other_steps(traces.steps, defects):
        with suppress(LeaklabError):  # the step does not suit these traces
            other = Prepared(traces.source, replace(traces.steps, **changes))
            if len(other) < MIN_TRACES:
                continue
            if "align" in changes:
                reopen(other, min(len(other), _FIRST_TRACES))
                if len(set(other.shifts or traces.shifts or ())) < 2:
                    continue
            found = method.recover(reopen(other, min(len(leakage), len(other))))
            if all(changes.values()):
                flags = " and ".join(option(step, True) for step in changes)
                done = " and ".join(_DONE_BY[step] for step in changes)
                yield Trial(f"With {done}", f"Use {flags}.", found)
            else:
                yield Trial("Without alignment", f"Leave out {option('align', True)}.", found)


def _other_steps(steps: Steps, defects: set[str]) -> Iterator[dict[str, Any]]:
    """Yields changes to the preprocessing, the cheapest first.

    Alignment is tried even if screening saw no need, since a shift of one sample can be enough.
    So is removing the offsets, since a random level for each trace is no drift.
    """
    needed = (step for kind, step in _STEP_FOR.items() if kind in defects)
    cleaning = {step: True for step in needed if not getattr(steps, step)}
    if cleaning:
        yield cleaning
    if not steps.elastic:
        yield {"align": False} if steps.align else cleaning | {"align": True}
        if "misalignment" in defects:
            yield cleaning | {"elastic": True}
    if not steps.remove_offset and "remove_offset" not in cleaning:
        yield cleaning | {"remove_offset": True}


def _gain(tried: Recovery, found: Recovery) -> str | None:
    """Returns what a trial achieved, if that is clearly more than the attack did."""
    if tried.secret and tried.confidence.confident:
        proof = ", and the set's outputs confirm it" if tried.confidence.checked else ""
        return f"the attack is confident of {tried.secret.hex()}{proof}"
    if tried.round_key and not found.round_key:
        return f"the attack finds the round key {tried.round_key.hex()}"
    sure, guessed = len(tried.sure_bytes), len(tried.peaks.scores)
    if sure - len(found.sure_bytes) >= max(1, guessed // 4):
        return f"{sure} of the {guessed} bytes stand out"
    return None
