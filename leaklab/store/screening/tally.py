"""Adds up what `measure` found in each batch, and says what it means."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import scipy

from leaklab.option_names import option
from leaklab.store.format import Array
from leaklab.store.model_used import model_used
from leaklab.store.origin import Origin
from leaklab.store.screening import outliers
from leaklab.store.screening.clipping import clipping
from leaklab.store.screening.defect import Defect, Found, first_few, listed
from leaklab.store.screening.drift import drift
from leaklab.store.screening.examples import Examples
from leaklab.store.screening.measures import Measures, examples_among
from leaklab.store.screening.misalignment import misaligned
from leaklab.store.screening.repeats import REMEMBERED, Repeats, happen_by_chance
from leaklab.wording import counted

# Traces are compared with their neighbours, in blocks of this many or more.
_BLOCK = 2048
# A search for repeats goes through all the hashes so far, so batches wait and share one.
_QUEUED_BATCHES, _QUEUED_BYTES = 12, 1 << 21
# Bad traces void a pass if they are this share of a set, or add this share to a sample's variance.
_HARMFUL_SHARE, _HARMFUL_VARIANCE = 0.01, 0.25
# How seldom outliers may fall in one group by chance, before that counts as a difference.
_LOPSIDED = 1e-4
# With less, a simulator gives equal inputs equal traces.
_MIN_MODEL_NOISE = 0.2
# Each with its defect's kind and its name. A trace counts as the first that it is.
_BAD = {
    "zero": ("empty", "All-zero traces"),
    "flat": ("empty", "Flat traces"),
    "nan": ("invalid", "Non-finite traces (NaN or infinity)"),
    "repeat": ("repeats", "Duplicate traces"),
    "far": ("outliers", "Traces that lie far from the others"),
}


@dataclass
class _Example:
    group: int
    recorded: Array
    analysed: Array
    fault: str | None = None


class Screening:
    """With `to_list`, it finds and keeps every bad trace of so many, for `bad_rows`."""

    def __init__(self, origin: Origin, to_list: int = 0) -> None:
        model = model_used(origin)
        self._is_noise_free = model is not None and model.noise < _MIN_MODEL_NOISE
        self._repeats = Repeats(max(REMEMBERED, to_list + 1))
        self._found: dict[str, Found] = defaultdict(Found)
        self._listed: dict[str, list[Array]] | None = defaultdict(list) if to_list else None
        self._examples: dict[int, _Example] = {}
        self._last_row = 0
        self._queue: list[Measures] = []
        self._waiting: list[tuple[Array, Array | None, Array]] = []
        # The most that bad traces add to one sample's sum of squares.
        self._energies: dict[str, float] = defaultdict(float)
        # For each group, its traces and its outliers.
        self._by_group = np.zeros((2, 2), np.int64)
        self.count = 0
        self.over_range = Found()

    def add(self, batch: Measures) -> None:
        self.count += len(batch.rows)
        if batch.has_infinity.any():
            self.over_range.add(batch.rows[batch.has_infinity])
        self._queue.append(batch)
        queued = sum(one.recorded.nbytes + one.analysed.nbytes for one in self._queue)
        if len(self._queue) == _QUEUED_BATCHES or queued > _QUEUED_BYTES:
            self._take_queue()

    def bad_rows(self) -> Array:
        """Returns the numbers of the traces that are empty, invalid, repeated or outliers."""
        parts = [rows for fault in self._faults() for rows in (self._listed or {})[fault]]
        return np.sort(np.concatenate([np.empty(0, np.intp), *parts]))

    def bad_traces(self) -> list[Defect]:
        return [self._bad_traces(fault, None) for fault in self._faults()]

    def lopsided_outliers(self) -> list[Defect]:
        """The bench does not know the groups, so outliers that keep to one may be the leak."""
        if "far" not in self._faults():
            return []
        sizes, counts = self._by_group.T
        for group in (0, 1) if sizes.all() else ():
            share = sizes[group] / sizes.sum()
            if scipy.special.bdtrc(counts[group] - 1, counts.sum(), share) < _LOPSIDED / 2:
                finding = (
                    f"Of the {counts.sum():,} outliers that {option('drop_bad')} left out, "
                    f"{counts[group]:,} are in group {group}, so they may be a leak."
                )
                remedy = "Look at those traces, and test the set with them too."
                traces = tuple(self._found["far"].first)
                return [Defect("outliers", finding, remedy, hides=True, traces=traces)]
        return []

    def over_range_note(self) -> str:
        return f"Traces with infinite samples, which count as clipped: {self.over_range}"

    def notes(self) -> list[str]:
        """Returns everything that was found, however slight, for a set that is being made."""
        notes = [defect.note for defect in self.defects()]
        return [*notes, self.over_range_note()] if self.over_range.count else notes

    def examples(
        self, window: range | None = None, *, as_recorded: bool = False
    ) -> Examples | None:
        faults = self._faults()
        sound = {row: one for row, one in self._examples.items() if one.fault not in faults}
        if not sound:
            return None
        part = slice(window.start, window.stop) if window else slice(0, None)
        traces = [(one.recorded if as_recorded else one.analysed)[part] for one in sound.values()]
        groups = np.array([one.group for one in sound.values()])
        return Examples(
            np.array(list(sound)), groups, np.array(traces), part.start, self._is_noise_free
        )

    def defects(
        self,
        window: range | None = None,
        recorded_window: range | None = None,
        is_clipped: bool = False,
    ) -> list[Defect]:
        """The windows are the samples that count, after and before preprocessing.

        The set `is_clipped` if its scope said so.
        """
        faults, examples = self._faults(), self.examples(window)
        defects = [self._bad_traces(fault, examples) for fault in faults]
        recorded = self.examples(recorded_window, as_recorded=True)
        if examples and recorded:
            sound = self.count - sum(self._found[fault].count for fault in faults)
            defects += clipping(recorded, sound, self._is_noise_free, is_clipped)
            defects += self._misalignment(window) or drift(examples)
        return defects

    def _take_queue(self) -> None:
        batches, self._queue = self._queue, []
        repeats = self._repeats.among(np.concatenate([batch.hashes for batch in batches]))
        repeats &= not self._is_noise_free
        for batch in batches:
            self._take(batch, repeats[: len(batch.rows)])
            repeats = repeats[len(batch.rows) :]

    def _take(self, batch: Measures, repeats: Array) -> None:
        if sum(len(rows) for rows, _, _ in self._waiting) >= _BLOCK:
            self._judge_distances()
        self._keep_examples(batch)
        faults, powers = (batch.is_zero, batch.is_flat, batch.has_nan, repeats), batch.powers
        if (batch.is_flat | batch.has_nan | repeats).any():
            is_bad = np.zeros(len(batch.rows), bool)
            for fault, has_it in zip(_BAD, faults, strict=False):
                self._record(fault, batch.rows, has_it & ~is_bad, powers)
                is_bad |= has_it
            powers = np.where(is_bad, np.nan, powers)
        self._waiting.append((batch.rows, batch.groups, powers))

    def _keep_examples(self, batch: Measures) -> None:
        if batch.last_row > self._last_row:
            width = max(batch.recorded.shape[1], batch.analysed.shape[1])
            rows, self._last_row = np.array(list(self._examples), np.intp), batch.last_row
            for row in rows[~examples_among(rows, batch.last_row, width)].tolist():
                del self._examples[row]
        for k, index in enumerate(np.flatnonzero(batch.is_example)):
            group = 0 if batch.groups is None else int(batch.groups[index] != 0)
            recorded = batch.recorded[k].copy()  # a view would keep the batch's other examples
            analysed = recorded if batch.analysed is batch.recorded else batch.analysed[k].copy()
            self._examples[int(batch.rows[index])] = _Example(group, recorded, analysed)

    def _record(self, fault: str, rows: Array, has_it: Array, powers: Array) -> None:
        if not has_it.any():
            return
        self._found[fault].add(rows := rows[has_it])
        self._energies[fault] += float(np.nansum(np.sqrt(powers[1, has_it])))
        if self._listed is not None:
            self._listed[fault].append(rows)
        for row in np.intersect1d(rows, list(self._examples)).tolist():
            self._examples[row].fault = fault

    def _judge_distances(self) -> None:
        rows, groups, powers = zip(*self._waiting, strict=True)
        labels = None if groups[0] is None else np.concatenate(groups)
        joined = np.concatenate(powers, axis=1)
        is_far = outliers.far(joined, labels)
        self._record("far", np.concatenate(rows), is_far, joined)
        if labels is not None and self._listed is not None:
            for group, is_in in enumerate([labels == 0, labels != 0]):
                self._by_group[group] += is_in.sum(), is_far[is_in].sum()
        self._waiting = []

    def _faults(self) -> list[str]:
        """Returns those that some trace has, and that are no accident."""
        if self._queue:
            self._take_queue()
        if self._waiting:
            self._judge_distances()
        faults = [fault for fault in _BAD if self._found[fault].count]
        if {"repeat", "zero", "flat"} & {*faults} and self._traces_are_coarse():
            return [fault for fault in faults if fault == "nan"]
        return faults

    def _traces_are_coarse(self) -> bool:
        """Whether traces have so few values that they can be equal, or flat, by chance."""
        for group in (0, 1):
            distinct = {
                one.recorded.tobytes(): one.recorded
                for one in self._examples.values()
                if one.group == group and one.fault in (None, "repeat")
            }
            if happen_by_chance(np.array(list(distinct.values())), self.count):
                return True
        return False

    def _bad_traces(self, fault: str, examples: Examples | None) -> Defect:
        (kind, name), found = _BAD[fault], self._found[fault]
        is_counted = fault != "repeat" or self._repeats.is_exact
        hides = found.count >= _HARMFUL_SHARE * self.count or not is_counted or not examples
        if examples and not hides and fault != "repeat":
            variance = np.quantile(np.mean(examples.deviations() ** 2, axis=0), 0.25)
            hides = bool(self._energies[fault] > _HARMFUL_VARIANCE * self.count * variance)
        cause = "Check the capture."
        if fault == "repeat":
            cause = "The scope may have missed triggers, or a file was given twice."
        finding = f"{name}: {'' if is_counted else 'at least '}{found}"
        remedy = f"{cause} To leave them out, analyse with {option('drop_bad', True)}."
        return Defect(kind, finding, remedy, hides, fakes=True, traces=tuple(found.first))

    def _misalignment(self, window: range | None) -> list[Defect]:
        # Misaligned traces may be the outliers. A narrow window has too little to match.
        kept = {row: one for row, one in self._examples.items() if one.fault in (None, "far")}
        if not kept:
            return []
        traces = np.array([one.analysed for one in kept.values()])
        if window:
            margin = max(0, 256 - len(window)) // 2
            traces = traces[:, max(0, window.start - margin) : window.stop + margin]
        rows = np.array(list(kept))
        if not (found := misaligned(Examples(rows, rows, traces, 0).finite)):
            return []
        rows, usual = rows[found[0]], int(np.quantile(np.abs(found[1]), 0.75))
        note = (
            f"The traces are misaligned, many by {counted(usual, 'sample')} or more. They include "
            f"{listed(rows)}. That can hide a leak, or show a difference in timing as one."
        )
        remedy = (
            f"Analyse with {option('align', True)}, or with {option('elastic', True)} if the clock "
            "or the running time varies."
        )
        return [Defect("misalignment", note, remedy, True, True, first_few(rows))]
