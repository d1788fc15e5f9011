"""Attacks a set with templates.

With P the inverse of the covariance, x a trace's points and m the mean that a guess predicts, both
centred over the set, the log likelihood ratio against noise alone is g * A - g^2 * B / 2. Here
A = sum(x P m), B = sum(m P m), and g is the gain against the profile. It is averaged over gains
around 1, and over no leak at all, so a profile that does not fit leaves the guesses level. It is
also divided by any excess of the noise over the profile's.
"""

from dataclasses import dataclass, replace
from functools import partial
from zlib import crc32

import numpy as np
import scipy

from leaklab.analysis.arrays import Array, Floats
from leaklab.analysis.correlation.confidence import fisher, noise_floor
from leaklab.analysis.correlation.evidence import name_bytes
from leaklab.analysis.correlation.method import Confidence, Method, Recovery, nothing_found
from leaklab.analysis.correlation.outputs import CHECKED_ROWS
from leaklab.analysis.correlation.target import AnyTarget, Step, WideTarget, expected_leakage
from leaklab.analysis.preprocessing.leakage import Inputs, Leakage, reciprocal_root
from leaklab.analysis.preprocessing.view import Prepared
from leaklab.analysis.profiled.estimating import Estimates, Reader
from leaklab.analysis.profiled.points import at_points
from leaklab.analysis.profiled.templates import Learned, input_bits
from leaklab.analysis.statistics.pearson import Peaks
from leaklab.errors import LeaklabError
from leaklab.option_names import option
from leaklab.wording import steps_text

# The best guess at each byte must be this many times as likely as all the others together.
MIN_ODDS = 10_000
# It must also show this share of the profile's leak, and of the lead that the profile predicts.
# A ghost peak of an S-box reaches a quarter of the true peak, and leads by little.
MIN_GAIN, MIN_LEAD_SHARE = 0.4, 1 / 3
_GAINS = np.geomspace(1 / 8, 4, 21)
_GAIN_ODDS = scipy.special.log_softmax(-((np.log(_GAINS) / 0.4) ** 2) / 2)
_NO_LEAK = 0.02
# The profile's noise counts as this many traces in the estimate of the set's.
_PRIOR_TRACES = 8
# Mean traces that correlate this well, over this many samples, give the shift and the gain.
_RESEMBLANCE, _COMPARED_SAMPLES = 0.7, 32
_FEW_VALUES, _MANY_USES = 16, 3
_ROW_OFFSETS = (1, -1, 2, -2)
_SAMPLE_STEPS = "remove_offset", "highpass", "lowpass", "resample", "per_cycle"


def with_profile(method: Method, learned: Learned, traces: Prepared) -> tuple[Method, list[str]]:
    """Returns the method that matches the templates, and notes on how the set differs."""
    if learned.attack.rpartition(":")[2] != method.name.rpartition(":")[2]:
        raise LeaklabError(f"The profile is for {option('attack', learned.attack)}.")
    if learned.key_bytes and method.key_bytes and learned.key_bytes != method.key_bytes:
        raise LeaklabError(f"The profile is for {option('key_bits', 8 * learned.key_bytes)}.")
    target = next((t for t in method.targets() if t.name == learned.target), None)
    if not target or target.words != len(learned.templates):
        raise LeaklabError("The profile is for texts of another length. Learn it from a like set.")
    if crc32(np.ascontiguousarray(traces.samples[0]).tobytes()) == learned.checksum:
        raise LeaklabError(
            "The profile was learned from these traces, so it knows their key. Attack another set, "
            f"or split this one with {option('exclude')}."
        )
    then, now = (
        {name: steps[name] for name in _SAMPLE_STEPS if name in steps}
        for steps in (learned.steps, traces.steps.to_json())
    )
    note = f"The profile's preprocessing was: {steps_text(then) or 'none'}. Use the same."
    method = replace(
        method,
        recover=partial(_recover, learned, target),
        trials=None,
        starts_with=None,
        decides_by_odds=True,
        statistic="Templates" if learned.combine is None else "Second-order templates",
    )
    return method, [note] * (then != now)


def _recover(learned: Learned, target: AnyTarget, single: Leakage) -> Recovery:
    shift, gain, resemblance = _compare(learned, single)
    points = [np.array(template.points) + shift for template in learned.templates]
    if not all(np.isin(own, single.positions).all() for own in points):
        reason = "The samples do not include all of the profile's points."
        remedy = "Record or choose the same part of the computation, at the same sample rate."
        size = learned.key_bytes if isinstance(target, WideTarget) else None
        found = nothing_found(size or len(points), reason)
        found = replace(found, confidence=Confidence(False, reason, remedy=remedy))
        if isinstance(target, WideTarget):
            return found
        found = target.conclude(replace(found, log_odds=found.peaks.scores), single)
        return found if found.confidence.checked else replace(found, secret=None)
    leakage, own = at_points(single, points, learned.combine)
    gain = {None: gain, "product": gain**2, "difference": abs(gain)}[learned.combine]
    readers = [
        Reader(template, samples, leakage.deviation[samples] / gain)
        for template, samples in zip(learned.templates, own, strict=True)
    ]
    if isinstance(target, WideTarget):
        # On a normal model, a guess's log likelihood grows with its correlation at this rate.
        r = np.array([template.correlation for template in learned.templates]).clip(0, 0.99)
        estimates = Estimates(leakage, readers, target.xored_with)
        return replace(target.search(estimates, r / (1 - r**2), single), leakage_model=target.name)
    # Errors in the profile do not average out, and nor does a trace that is repeated.
    repeats = _repeats(single.first_inputs(CHECKED_ROWS))
    caution = repeats * (1 + len(single) / learned.traces if target.xored_with else 1)
    words, guessed = list[_Word](), np.zeros((1, 0), np.uint8)
    for step in target.steps:
        matches = [_Match(reader) for reader in readers[len(words) :][: step.words]]
        for batch, values in leakage.batches():
            classes = learned.classes(expected_leakage(step.of_every_guess(batch, guessed)))
            bits = input_bits(batch[target.xored_with]) if target.xored_with else None
            for match, predicted in zip(matches, classes.transpose(2, 1, 0), strict=True):
                match.update(values, np.ascontiguousarray(predicted), bits)
        judged = [match.judge(step, caution, learned.traces) for match in matches]
        # A wrong guess in an earlier step would explain a misfit.
        if any(word.doubt == "odds" for word in words):
            judged = [word.excused() for word in judged]
        words += judged
        guessed = np.array([[word.log_odds.argmax() for word in words]], np.uint8)

    log_odds = np.array([word.log_odds for word in words])
    # The correlation that would give the same evidence.
    evidence = 2 * log_odds.clip(0)
    # Where the templates do not fit, their odds say nothing. If that is the rule, nor do the odds
    # of the other words that are in doubt.
    misled = np.array([word.doubt in ("misfit", "rows") for word in words])
    is_sure = np.array([not word.doubt for word in words])
    if misled.sum() > max(1, is_sure.sum()):
        misled = ~is_sure
    log_odds[misled] = _level(log_odds[misled])
    samples = np.array([own[0, 0] for own in points])[:, None].repeat(log_odds.shape[1], axis=1)
    found = Recovery(
        guessed.tobytes(),
        _confidence(words, resemblance),
        Peaks(np.sqrt(evidence / (evidence + len(leakage))), samples),
        tuple(np.flatnonzero(is_sure).tolist()),
        leakage_model=target.name,
        log_odds=log_odds,
    )
    return target.conclude(found, single)


def _compare(learned: Learned, single: Leakage) -> tuple[int, float, float]:
    """Returns the set's shift and gain against the profile, and how alike the mean traces are."""
    then, now = np.array(learned.mean), single.mean
    usual = np.median(learned.deviation) or np.mean(learned.deviation) or 1
    gain = float((np.median(single.deviation) or single.deviation.mean()) / usual) or 1.0
    match = scipy.signal.correlate(now - now.mean(), then - then.mean())
    offset = int(single.positions[0]) - learned.start
    lags = -offset, int(abs(match).argmax()) - (len(then) - 1)
    best = 0, gain, 0.0
    for lag in lags:
        a, b = then[max(0, -lag) :], now[max(0, lag) :]
        size = min(len(a), len(b))
        if size < max(_COMPARED_SAMPLES, min(len(then), len(now)) // 2):
            continue
        (first, both), (_, second) = np.cov(a[:size], b[:size])
        r = abs(both) / np.sqrt(first * second) if first * second > 0 else 0.0
        if r > best[2]:
            best = (lag + offset, both / first, r) if r >= _RESEMBLANCE else (0, gain, r)
    return best if min(len(then), len(now)) >= _COMPARED_SAMPLES else (0, gain, 1.0)


def _repeats(inputs: Inputs) -> float:
    """Returns how often the average input of the attack's first column occurs.

    Chance repeats of a short input do not count.
    """
    rows = next(iter(inputs.values()))
    rows = rows.reshape(len(rows), -1)
    if rows.shape[1] * rows.itemsize < 4:
        return max(1.0, len(rows) / 256 ** rows.shape[1] / 4)
    return len(rows) / len(np.unique(rows, axis=0))


@dataclass(frozen=True)
class _Word:
    # By guess, against no leak.
    log_odds: Floats
    # A key of `_DOUBTS`, or "" if the best guess is sure.
    doubt: str

    def excused(self) -> "_Word":
        return _Word(_level(self.log_odds), "odds") if self.doubt == "misfit" else self


def _level(log_odds: Floats) -> Floats:
    """Returns odds that say nothing, in the same order."""
    return np.asarray(log_odds / (1 + 100 * log_odds.max(axis=-1, keepdims=True)))


_DOUBTS = {
    "rows": (
        "At {}, a trace fits the input of a row or two away better, under another key.",
        "Check the first rows of the texts against the first traces, and import again.",
    ),
    "values": (
        "The input of {} takes too few values to tell the guesses apart.",
        "Record inputs that are random in every byte.",
    ),
    "misfit": (
        "At {}, the traces do not leak as the profile says.",
        "Learn it from the same firmware and set-up, and check that the key does not change.",
    ),
    "odds": (f"At {{}}, the best guess is under {MIN_ODDS:,} times as likely as the rest.", ""),
    "profile": (
        "The profile cannot vouch for {}.",
        "Learn it from more traces, or from random keys.",
    ),
}


def _confidence(words: list[_Word], resemblance: float) -> Confidence:
    for kind, (reason, remedy) in _DOUBTS.items():
        if (which := np.array([word.doubt == kind for word in words])).any():
            reason = reason.format(name_bytes(which))
            if kind == "misfit" and resemblance < _RESEMBLANCE:
                reason += f" The two sets' mean traces correlate by only {resemblance:.2f}."
            return Confidence(False, reason, remedy=remedy)
    reason = f"At every byte, the best guess is {MIN_ODDS:,} times as likely as the rest, or more"
    return Confidence(True, f"{reason}, and leaks as the profile says.")


class _Match:
    """One word's sums over the traces."""

    def __init__(self, reader: Reader) -> None:
        from leaklab.analysis.profiled.distinguishers import Matcher

        self._reader, self._template, self._filter = reader, reader.template, reader.filter
        self._means = np.array(self._template.means)
        self._matcher = Matcher(self._means, np.array(self._template.covariance))
        self._precision = self._matcher.pooled_covariance_inv
        self._counts, self._sums, self._squares = np.zeros(1), np.zeros(1), np.zeros(1)
        self._first: tuple[Floats, Array] | None = None

    def update(self, values: Array, classes: Array, bits: Floats | None) -> None:
        points = self._reader.points(values, bits)
        self._matcher.update(points, classes)
        shape = classes.shape[1], len(self._means)
        numbered = (classes + shape[1] * np.arange(shape[0])).ravel()
        self._counts = self._counts + np.bincount(numbered, minlength=np.prod(shape)).reshape(shape)
        self._sums, self._squares = self._sums + points.sum(0), self._squares + points.T @ points
        self._first = self._first or (points @ self._filter, classes)

    def judge(self, step: Step, caution: float, learned_from: int) -> _Word:
        count, precision = self._matcher.processed_traces, self._precision
        energy = self._counts @ ((self._means @ precision) * self._means).sum(axis=1)
        fit = ((self._squares * precision).sum() + energy - self._matcher.distances()) / 2
        predicted = self._counts @ self._means / count
        fit -= predicted @ precision @ self._sums
        energy = (energy - count * ((predicted @ precision) * predicted).sum(axis=1)).clip(1e-9)

        scatter = self._squares - np.outer(self._sums, self._sums) / count
        explained, size = (fit.clip(0) ** 2 / energy).max(), len(precision)
        along, everywhere = self._filter @ scatter @ self._filter, (scatter * precision).sum()
        noise = max(
            1 + 2 * size / learned_from,
            (along - explained + _PRIOR_TRACES) / (count - 2 + _PRIOR_TRACES),
            (everywhere - explained) / (size * (count - 1)),
        )
        ratios = (_GAINS[:, None] * fit - _GAINS[:, None] ** 2 * energy / 2) / (noise * caution)
        ratios = scipy.special.logsumexp(ratios + _GAIN_ODDS[:, None], axis=0)
        odds = np.logaddexp(0, ratios - np.log(_NO_LEAK)) * bool(self._template.correlation)
        log_odds = np.full(int(step.guesses.max()) + 1, -np.inf)
        log_odds[step.guesses] = odds
        return _Word(log_odds, self._doubt(odds, fit, energy, noise * caution))

    def _doubt(self, odds: Floats, fit: Floats, energy: Floats, noise: float) -> str:
        assert self._first is not None
        if not self._template.correlation:
            return "profile"
        (filtered, classes), count = self._first, self._matcher.processed_traces
        best, rival = np.argsort(-odds, kind="stable")[:2]
        distinct = len(np.unique(classes[:, :: max(1, classes.shape[1] // 16)], axis=0))
        if distinct < min(_FEW_VALUES, classes.shape[1]) and _MANY_USES * distinct <= len(classes):
            return "values"
        if _fits_other_rows(filtered, (self._means @ self._filter)[classes], int(best)):
            return "rows"
        gain = fit[best] / energy[best]
        # The set is too small to show a misfit unless the gain is 4 standard errors short.
        if gain < MIN_GAIN:
            return "misfit" if 1 - gain > 4 * np.sqrt(noise / energy[best]) else "odds"
        if odds[best] - scipy.special.logsumexp(np.delete(odds, best)) < np.log(MIN_ODDS):
            return "odds"
        apart = self._means[classes[:, best]] - self._means[classes[:, rival]]
        apart -= apart.mean(axis=0)
        expected = count * gain * ((apart @ self._precision) * apart).sum(axis=1).mean() / 2
        lead = fit[best] - fit[rival] - gain * (energy[best] - energy[rival]) / 2
        if lead < MIN_LEAD_SHARE * expected:
            return (
                "misfit" if expected - lead > 5 * np.sqrt(2 * noise * expected / gain) else "odds"
            )
        return "" if self._template.is_trusted else "profile"


def _fits_other_rows(filtered: Floats, predicted: Floats, best: int) -> bool:
    """If the inputs count up, a trace also fits its neighbour's input, under a wrong key."""
    filtered, predicted = filtered - filtered.mean(), predicted - predicted.mean(axis=0)
    scale = reciprocal_root((predicted**2).sum(axis=0) * (filtered @ filtered))
    own = filtered @ predicted[:, best] * scale[best]
    others = np.array([np.roll(filtered, offset) @ predicted * scale for offset in _ROW_OFFSETS])
    highest = np.delete(others, best, axis=1).max()
    return bool(highest > own and fisher(highest, len(filtered)) > noise_floor(others.size, 1e-6))
