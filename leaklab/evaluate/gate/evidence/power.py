"""The power channel: does any one term of the model, in any cycle, depend on the secret?"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray

from leaklab.evaluate.gate.evidence import confirming, meetings
from leaklab.evaluate.gate.evidence.locating import Locator
from leaklab.evaluate.gate.reports.results import Finding
from leaklab.evaluate.gate.runs.comparisons import MIN_GROUP, PLAN, Comparison, by_path
from leaklab.evaluate.gate.runs.harness import Inputs, Run
from leaklab.evaluate.gate.runs.varying import TOTAL, Varying
from leaklab.evaluate.gate.subject import Subject
from leaklab.option_names import option
from leaklab.simulator.c_library import MARKS
from leaklab.simulator.models import USUAL_NOISE, Model, load_model
from leaklab.simulator.terms import TERMS

# A comparison has two groups in the search, and two of fresh runs.
_GROUPS = 4
# In the search, and again in the fresh runs.
_TRACES_TO_PASS = 1000
# How often the comparisons may be made, each time with other public inputs.
_MAX_SERIES = 8


@dataclass(frozen=True)
class PowerEvidence:
    # Why it cannot pass, even with no finding.
    doubt: str | None
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def test(subject: Subject, locator: Locator, tracked: list[Run]) -> PowerEvidence:
    """Tests what the `tracked` runs reached."""
    secrets = [slot for slot in subject.script.slots if slot.kind == "secret"]
    if all(slot.is_fresh for slot in secrets):
        return PowerEvidence("The power channel needs a secret argument, to fix in one group.")
    doubt = _marked_secret(tracked, locator)
    if subject.traces < 2 * _TRACES_TO_PASS:
        doubt = (
            f"A pass needs {_TRACES_TO_PASS:,} traces to search and as many to confirm, and there "
            f"are {subject.traces:,} in all. Raise {option('traces')}."
        )
    count = min(len(PLAN), subject.traces // (_GROUPS * MIN_GROUP))
    if not count:
        return PowerEvidence(doubt)

    terms, is_masked = terms_of(subject.model), any(slot.is_fresh for slot in secrets)
    size, harness = subject.traces // (_GROUPS * count), locator.harness
    leaks, notes = list[meetings.Leak](), list[str]()
    ways = _Ways(tracked)
    given: Inputs | None = None
    for series in range(_MAX_SERIES):
        comparisons = [
            Comparison(subject, series * len(PLAN) + number, given) for number in range(count)
        ]
        lines = by_path(harness, comparisons)
        paths = {Varying(line, terms, subject.order): some for line, some in lines.items()}
        if is_masked:
            # These add up to less than the whole, however many series there are.
            rate = confirming.FALSE_ALARM_RATE / 2 ** (series + 1)
            found, method = _confirmed(subject, paths, size, rate)
        else:
            found, method = _exact(paths)
        leaks += [leak for path, orders in found for leak in _leaks(path, orders)]
        notes.append(
            f"Power, with the public inputs of another path: {method}"
            if series
            else f"Power: {len(terms)} terms of the model {subject.model.name}, each alone and "
            f"without noise, in {count} comparisons of secrets. {method}"
        )
        parts_at = next((line.parts_at for line in lines if line.parts_at is not None), None)
        if parts_at is not None:
            doubt = (
                f"The runs differ in their timing or flow after {locator.instruction(parts_at)}, "
                "so some cycles could not be compared. Make the code constant-time, in its masks "
                "too."
            )
            notes.append(doubt)
            break

        ways.add_series([harness.track(one.example) for one in comparisons])
        if (given := ways.next_inputs()) is None:
            break
    if parts_at is None and (missed := ways.first_missed()) is not None:
        notes.append(
            f"The power runs did not take every path at {locator.instruction(missed)}. Check each "
            "path alone, with fixed arguments such as hex[05] that take it."
        )
        doubt = doubt or notes[-1]
    return PowerEvidence(doubt, meetings.explain(leaks, locator, is_masked=is_masked), notes)


def terms_of(model: Model) -> list[str]:
    """Returns every term that counts bits, whatever its weight. The kit's textbook has its own few.

    Any other model can only add to them, by naming the textbook's.
    """
    counting = [term for term in TERMS.values() if term.counts_bits]
    if model.with_noise(USUAL_NOISE) == load_model("textbook"):
        return [term.name for term in counting if term.name in model.terms]
    return [term.name for term in counting if not term.textbook or term.name in model.terms]


class _Ways:
    """Which instructions some run executed or left out, and no whole series of comparisons did.

    One pair of secrets can hide a leak, so a part of a series is not enough. Leaving out counts,
    since the instruction may be the one that keeps two shares apart.
    """

    def __init__(self, tracked: list[Run]) -> None:
        self._runs, self._series = [*tracked], list[list[Run]]()

    def add_series(self, examples: list[Run]) -> None:
        self._runs += examples
        self._series.append(examples)

    def next_inputs(self) -> Inputs | None:
        """Returns those of the run that adds most, unless a series has had its public inputs."""
        publics = [{run.public() for run in series} for series in self._series]
        left = [pair for pair in self._missed() if pair[1] and {pair[0].public()} not in publics]
        return max(left, key=lambda pair: len(pair[1]))[0].inputs if left else None

    def first_missed(self) -> int | None:
        return min((min(missed) for _, missed in self._missed() if missed), default=None)

    def _missed(self) -> Iterator[tuple[Run, set[int]]]:
        paths = [[_reached(run) for run in series] for series in self._series]
        executed = set[int]().union(*(set.intersection(*series) for series in paths))
        never_left_out = set.intersection(*(set[int]().union(*series) for series in paths))
        for run in self._runs:
            reached = _reached(run)
            yield run, (reached - executed) | (never_left_out - reached)


def _reached(run: Run) -> set[int]:
    return set[int]().union(*(report.reached for report in run.reports))


def _marked_secret(runs: list[Run], locator: Locator) -> str | None:
    """A mark changes no value, so what it makes secret may be the same in both groups."""
    reports = [report for run in runs for report in [*run.setup_reports, *run.reports]]
    marks = [address for address, _ in locator.binary.marks["secret"]]
    marks += [s.span.start for s in locator.binary.symbols if MARKS.get(s.name) == "secret"]
    for address in marks:
        if any(address in report.reached for report in reports):
            return (
                f"leaklab_secret marks bytes in {locator.binary.name_at(address)}, and the power "
                "channel varies only secret[N]. Leave out the mark, and give those bytes as "
                f"secret[N], or for a global variable as {option('setup', 'name=secret[N]')}."
            )
    return None


_Paths = dict[Varying, list[Comparison]]
# For each path that the public inputs led to, whether each varying count leaks at each order.
_Found = list[tuple[Varying, NDArray[np.bool_]]]


def _confirmed(subject: Subject, paths: _Paths, size: int, rate: float) -> tuple[_Found, str]:
    """Half of the `rate` of false alarms is for the fresh runs, and half for the follow-up."""
    runs = 0

    def measure(
        path: Varying, index: int, only: NDArray[np.intp] | None = None
    ) -> confirming.Scores:
        nonlocal runs
        runs += 2 * size
        return confirming.z_scores(paths[path][index].batches(path, size, only), subject.order)

    tests = {path: confirming.Confirmation(subject.order) for path in paths}
    for path, comparisons in paths.items():
        for index in range(len(comparisons)):
            tests[path].add(measure(path, index), measure(path, index))
    candidates = sum(int(test.candidates().sum()) for test in tests.values())
    threshold = confirming.threshold(candidates, rate / 2)
    largest = max(float(test.scores().max(initial=0)) for test in tests.values())
    found = [(path, test.scores() > threshold) for path, test in tests.items()]
    method = (
        f"To order {subject.order}, {runs // 2:,} simulated traces gave {candidates:,} candidates. "
        f"On {runs // 2:,} fresh ones the largest score is {largest:.1f}, against {threshold:.1f}."
    )
    # A leak decides the verdict already, unless it is accepted.
    if largest <= threshold or subject.accept:
        runs = 0
        for path, leaks in found:
            leaks |= tests[path].follow_up(partial(measure, path), leaks, rate / 2 / len(found))
        method += f" The closest were followed up on {runs:,} more." * bool(runs)
    return found, method


def _exact(paths: _Paths) -> tuple[_Found, str]:
    """With no masks, only the secrets differ between runs, so any difference is a leak."""
    found = []
    for path, comparisons in paths.items():
        differs = np.zeros((1, 0), bool)
        for one in comparisons:
            for runs in one.batches(path, MIN_GROUP):
                differs = confirming.widened(differs, runs.shape[1]) | confirming.varying(runs)
        found.append((path, differs))
    return found, "No argument is random[N], so any difference is a leak."


def _leaks(path: Varying, orders: NDArray[np.bool_]) -> Iterator[meetings.Leak]:
    """Yields each at its lowest order, and a cycle's total only if no term explains it."""
    leaking = np.flatnonzero(orders.any(axis=0))
    leaking = leaking[path.indices[leaking].argsort()]
    rows, columns = np.divmod(path.indices[leaking], len(TERMS))
    names, in_row = list(TERMS), np.bincount(rows)
    for row, column, lowest in zip(rows, columns, orders[:, leaking].argmax(axis=0), strict=True):
        term = None if names[column] == TOTAL else names[column]
        if term or in_row[row] == 1:
            yield meetings.Leak(path.timeline, int(row), term, int(lowest) + 1)
