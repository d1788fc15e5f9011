"""The key of an AES that encrypts single blocks, from its first rounds or its last.

One round key gives an AES-128 key. A longer key also needs half or all of the next round's. Every
length is tried whatever was stated, since a round key alone looks the same under all three.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from leaklab.analysis.arrays import Flags
from leaklab.analysis.correlation import outputs
from leaklab.analysis.correlation.attacks.aes import trying
from leaklab.analysis.correlation.attacks.aes.rounds import End, Model, Round
from leaklab.analysis.correlation.evidence import (
    Evidence,
    at_samples,
    by_evidence,
    doubt,
)
from leaklab.analysis.correlation.method import Confidence, Correlated, Recovery
from leaklab.analysis.intermediates.aes_steps import BLOCK_BYTES
from leaklab.analysis.preprocessing.leakage import Inputs, Leakage
from leaklab.analysis.statistics.pearson import Peaks
from leaklab.option_names import option

# A way to read a batch's columns.
Change = Callable[[Inputs], Inputs]

_LONG_KEYS = (24, 32)
# The highest of many z values varies by about this much, so a later model must gain it to count.
_BETTER_MODEL = 0.3
# Of up to 16 bytes, this many agree with a wrong key schedule about once in two million times.
_AGREEING_BYTES = 4
# Of a column's four bytes, this many do so once in four million times.
_AGREEING_IN_A_COLUMN = 3
_ROW_OFFSETS = (1, -1, 2, -2)


def moved(offset: int) -> Change:
    """Gives each trace the columns of the row `offset` later, but for a few at a batch's end."""
    return lambda inputs: {name: np.roll(rows, -offset, axis=0) for name, rows in inputs.items()}


def realign_rows(column: str) -> str:
    return f"Check the first rows of the {column}s against the first traces, and import again."


def for_length(key_bytes: int) -> str:
    return f"Run it again with {option('key_bits', 8 * key_bytes)}."


def assumed_length(end: End, key_bytes: int) -> str:
    return (
        f"AES-{8 * key_bytes}. Under a key of another length, only the {end.outer_name} holds: "
        f"see {option('key_bits')}."
    )


def other_length(key: bytes, stated_bytes: int, checked: bool) -> Confidence:
    witness = "The ciphertexts point" if checked else "The traces point"
    length = "longer" if len(key) > stated_bytes else "shorter"
    fits = "gives them" if checked else "fits two rounds"
    return Confidence(
        False,
        f"{witness} to a {length} key than AES-{8 * stated_bytes}'s: the AES-{8 * len(key)} key "
        f"{key.hex()} {fits}.",
        remedy=for_length(len(key)),
    )


@dataclass(frozen=True)
class _Reading:
    model: Model
    evidence: Evidence
    # A key that gives stored ciphertexts, if the reading led to one.
    key: bytes | None
    round_: Round


class Attack:
    def __init__(self, end: End, key_bytes: int, leakage: Leakage, change: Change = dict) -> None:
        self._end, self._key_bytes, self._leakage = end, key_bytes, leakage
        stored = change(leakage.first_inputs(outputs.CHECKED_ROWS))
        self.width = min(BLOCK_BYTES, stored[end.column].shape[1])
        self.outer = end.outer(self.width).after(change)
        self._blocks = outputs.Blocks.of(stored)

    def recover(self) -> Recovery:
        end, size = self._end, self._key_bytes
        outer = self._read(self.outer, end.models, [BLOCK_BYTES])
        if self.width < BLOCK_BYTES:
            return self._part_of_a_round_key(outer)
        inner = self._read_inner(outer)
        parts = [outer.evidence, *([inner.evidence[end.needed(size)]] if inner else [])]
        found = Peaks.join([part.peaks for part in parts])
        secret, proven = end.key_of(found.best()), outer.key or (inner and inner.key)
        if self._blocks is None:
            verdict = self._by_traces(outer, inner)
        elif not proven:
            verdict = self._refuted(outer, inner)
        elif len(proven) != size:
            verdict = other_length(proven, size, checked=True)
        else:
            secret, verdict = proven, self._blocks.check(proven)
        round_key = end.guessed_of(proven or secret)[:BLOCK_BYTES]
        recovery = Recovery(
            secret,
            verdict,
            found,
            sure_bytes=tuple(np.flatnonzero(np.hstack([part.sure for part in parts])).tolist()),
            round_key=round_key
            if proven or verdict.confident or outer.evidence.sure.all()
            else None,
            leakage_model=outer.model.name,
            assumed=None if verdict.checked else assumed_length(end, size),
            log_odds=np.vstack([part.log_odds(self._leakage) for part in parts]),
            correlated=self._correlated(outer, inner),
        )
        return recovery if proven else trying.against_blocks(recovery, end, self._blocks)

    def _part_of_a_round_key(self, outer: _Reading) -> Recovery:
        found, sure = outer.evidence.peaks, np.flatnonzero(outer.evidence.sure).tolist()
        assumed = f"The {self._end.column} column holds the first bytes of each block."
        verdict = self._by_outer_round(outer)
        about = outer.model.name, assumed, outer.evidence.log_odds(self._leakage)
        recovery = Recovery(found.best(), verdict, found, tuple(sure), None, *about)
        return replace(recovery, correlated=self._correlated(outer, None))

    def _correlated(self, outer: _Reading, inner: _Reading | None) -> tuple[Correlated, ...]:
        parts = [outer.round_.correlated(self._leakage, outer.model, outer.evidence.peaks.best())]
        needed = self._end.needed(self._key_bytes)
        if inner and (best := inner.evidence.peaks.best()[needed]):
            round_ = inner.round_.only(list(range(BLOCK_BYTES)[needed]))
            parts.append(round_.correlated(self._leakage, inner.model, best))
        return tuple(parts)

    def _read(
        self,
        round_: Round,
        models: Iterable[Model],
        lengths: Sequence[int],
        before: Evidence | None = None,
    ) -> _Reading:
        """Tries models until one gives a key of these lengths, or is sure of every byte."""
        readings: list[_Reading] = []
        for model in filter(round_.takes, models):
            evidence = round_.read(self._leakage, model)
            keys = (self._confirmed(evidence, length, before) for length in lengths)
            reading = _Reading(model, evidence, next(filter(None, keys), None), round_)
            readings.append(reading)
            if reading.key or evidence.sure.all():
                return reading

        def merit(reading: _Reading) -> tuple[int, float]:
            errors = reading.evidence.errors.mean() - _BETTER_MODEL * (reading is not readings[0])
            return int(reading.evidence.shown.sum()), float(errors)

        return max(readings, key=merit)

    def _read_inner(self, outer: _Reading) -> _Reading | None:
        """For AES-128, it is read only to see whether the key is longer."""
        models = dict.fromkeys([outer.model, *self._end.models])
        if self._key_bytes == BLOCK_BYTES:
            if outer.key or outer.evidence.shown.mean() < 0.5:
                return None
            if self._blocks is None:
                models = {outer.model: None}
        round_ = self._end.inner(self.outer, outer.evidence.peaks.best())
        return self._read(round_, models, () if outer.key else _LONG_KEYS, outer.evidence)

    def _confirmed(self, evidence: Evidence, size: int, before: Evidence | None) -> bytes | None:
        """Tries the best guesses at this round, after the best at the round `before` it."""
        if self._blocks is None:
            return None
        guessed = evidence.peaks.best()
        if before:
            guessed = before.peaks.best() + guessed[self._end.needed(size)]
        key = self._end.key_of(guessed)
        return key if self._blocks.check(key) != outputs.REFUTED else None

    def _refuted(self, outer: _Reading, inner: _Reading | None) -> Confidence:
        end, reason = self._end, outputs.REFUTED.reason
        if not outer.evidence.sure.all():
            cause = doubt(outer.evidence, self._leakage)
            return replace(cause, reason=f"{reason} {cause.reason}") if cause else outputs.REFUTED
        reason = (
            f"Every byte of the {end.outer_name} stands out, but as AES-{8 * self._key_bytes} it "
            "does not give the stored ciphertexts."
        )
        other_causes = "another mode than ECB, a key that changes, or texts of other traces"
        if inner and (key := self._fitting_key(outer, inner)):
            reason += f" The traces fit AES-{8 * len(key)} for two rounds."
            return Confidence(False, reason, remedy=f"Check the columns for {other_causes}.")
        remedy = f"A longer key also needs samples of the {end.inner_name}, and enough traces."
        if self._key_bytes == BLOCK_BYTES:
            reason += " The ciphertexts point to a longer key, AES-192 or AES-256."
            remedy = f"State it with {option('key_bits', 192)} or 256. {remedy}"
        return Confidence(False, reason, remedy=f"{remedy} Otherwise look for {other_causes}.")

    def _by_outer_round(self, outer: _Reading) -> Confidence:
        """If the inputs count up, a trace also fits its neighbour's input, under a wrong key."""
        verdict, found = by_evidence(outer.evidence, self._leakage), outer.evidence.peaks
        if not verdict.confident:
            return verdict
        guesses = found.scores.argmax(axis=1)
        near = at_samples(self._leakage, found.samples[np.arange(len(guesses)), guesses])
        for offset in _ROW_OFFSETS:
            scores = self.outer.after(moved(offset)).peaks(near, outer.model).scores
            better = scores.max(axis=1) > found.scores.max(axis=1)
            if (better & (scores.argmax(axis=1) != guesses)).mean() >= 0.5:
                column = self._end.column
                reason = f"Trace i fits the {column} of row i{offset:+} better, under another key."
                return Confidence(False, reason, remedy=realign_rows(column))
        return verdict

    def _by_traces(self, outer: _Reading, inner: _Reading | None) -> Confidence:
        end, size = self._end, self._key_bytes
        verdict = self._by_outer_round(outer)
        if inner is None or outer.evidence.shows_two_keys:
            return verdict
        if not verdict.confident:
            # A wrong byte of the outer round key spoils a whole column of the inner round.
            columns = self._derive(outer, inner, size)[1].reshape(4, 4).sum(axis=1)
            reason = f"The {end.inner_name} shows the round key that AES-128 derives from this one."
            is_borne_out = size == BLOCK_BYTES and columns.min() >= _AGREEING_IN_A_COLUMN
            return Confidence(True, reason) if is_borne_out else verdict
        key = self._fitting_key(outer, inner)
        if key and len(key) != size:
            return other_length(key, size, checked=False)
        if (inner.evidence.sure & ~self._derive(outer, inner, size)[1]).sum() > 1:
            reason = f"The {end.inner_name} shows another round key than AES-{8 * size} derives."
            remedy = f"That points to a longer key. {for_length(max(_LONG_KEYS))}"
            return Confidence(False, reason, remedy=remedy)
        needed = inner.evidence[end.needed(size)]
        if size > BLOCK_BYTES and not (rest := by_evidence(needed, self._leakage)).confident:
            reason = (
                f"The {end.outer_name} stands out, but the rest of the key, from the "
                f"{end.inner_name}, does not. {rest.reason}"
            )
            absent = "The samples must include that round. If they do, record more traces."
            return Confidence(False, reason, remedy="" if needed.shown.sum() > 1 else absent)
        if key and size < max(_LONG_KEYS):
            agrees = f"The {end.inner_name} agrees with AES-{8 * size}."
            return replace(verdict, reason=f"{verdict.reason} {agrees}")
        return verdict

    def _derive(self, outer: _Reading, inner: _Reading, size: int) -> tuple[bytes, Flags]:
        """Returns the best key of a length, and where its inner round key is the best guess."""
        best = inner.evidence.peaks.best()
        key = self._end.key_of(outer.evidence.peaks.best() + best[self._end.needed(size)])
        derived = self._end.round_keys(np.frombuffer(key, np.uint8))[1]
        return key, derived == np.frombuffer(best, np.uint8)

    def _fitting_key(self, outer: _Reading, inner: _Reading) -> bytes | None:
        """Returns the shortest key whose schedule the inner round bears out.

        An AES-256 key fits any two round keys, so it counts only if every byte is sure.
        """
        for size in (BLOCK_BYTES, *_LONG_KEYS):
            key, agrees = self._derive(outer, inner, size)
            if agrees.sum() - (size - BLOCK_BYTES) >= _AGREEING_BYTES:
                return key
        return key if inner.evidence.sure.all() else None
