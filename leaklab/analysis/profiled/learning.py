"""Learns templates from a set with known keys."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any, Unpack
from zlib import crc32

import numpy as np
from msgspec.structs import replace

from leaklab.analysis import inputs
from leaklab.analysis.arrays import Array, Floats, Indices
from leaklab.analysis.correlation import confidence
from leaklab.analysis.correlation.cpa import Attack, choose_method
from leaklab.analysis.correlation.result import check_key
from leaklab.analysis.correlation.target import AnyTarget, Target, expected_leakage
from leaklab.analysis.preprocessing.combining import Shares
from leaklab.analysis.preprocessing.leakage import Inputs, Leakage
from leaklab.analysis.preprocessing.steps import StepOptions
from leaklab.analysis.preprocessing.view import prepare
from leaklab.analysis.profiled import points as choosing
from leaklab.analysis.profiled.templates import (
    MAX_POINTS,
    Learned,
    Profile,
    Template,
    input_bits,
    to_classes,
)
from leaklab.analysis.statistics.pearson import Predict, peaks
from leaklab.errors import LeaklabError, check_range, explaining
from leaklab.option_names import option
from leaklab.store import TraceSet
from leaklab.store.model_used import model_used
from leaklab.store.origin import origin_of

MIN_TRACES = 20
USUAL_POINTS = 64
# For an XOR, each of the input's bits has an effect to learn.
_MIN_TRACES_FOR_AN_XOR = 500
_TRACES_FOR_A_POINT = 10
# With this many keys, no function of the input alone follows the value.
_MANY_KEYS = 16
_INSPECTED_TRACES = 4096
_FLOAT_CLASSES = 17
# scared gives every class the same say in the covariance, so rare ones are left out of it.
_RAREST_SHARE, _RAREST_COUNT = 0.02, 3
# Added to the variances of standard scores, so that a sample with no noise has some.
_LEAST_VARIANCE = 1e-6
# SCALib takes 16-bit samples. These hold 16 standard deviations.
_CODES = 2000


def profile(
    traces: TraceSet,
    attack: Attack,
    *,
    key: bytes | None = None,
    key_bits: int | None = None,
    points: int = USUAL_POINTS,
    lda: int | None = None,
    order: int = 1,
    shares: Sequence[inputs.Window] | None = None,
    combine: str | None = None,
    align: bool = False,
    window: inputs.Window | None = None,
    progress: Callable[[float], object] | None = None,
    **steps: Unpack[StepOptions],
) -> Profile:
    """Learns how the values that `attack` aims at show in a set whose keys are known.

    The keys are the set's `key` column, or the one `key`. Each word gets up to `points` points of
    interest, and a normal distribution there for each Hamming weight, with a pooled covariance:
    Choudary and Kuhn, "Efficient Template Attacks", CARDIS 2013. With `lda`, SCALib first reduces
    the points to that many dimensions. The other arguments are those of `cpa`.
    """
    check_range(option("points"), points, 1, MAX_POINTS)
    if lda is not None:
        check_range(option("lda"), lda, 1, 8)
        with explaining("LDA needs SCALib", "Install the extra leaklab[scalib].", ImportError):
            import_module("scalib")
    traces = prepare(traces, align=align, **steps)
    method = choose_method(traces, attack, key_bits)
    targets, samples = method.targets(), inputs.choose_samples(window, traces.width)
    if paired := Shares.chosen(order, shares, combine, samples):
        paired.check_size(choosing.MAX_PAIRS)
    keys = _first_keys(traces, key)
    check_key(method, keys[0].tobytes())
    has_many_keys = len(np.unique(keys, axis=0)) >= _MANY_KEYS
    _check_enough(traces, targets[0], method.name, has_many_keys)

    columns = [*method.needs, *(["key"] if key is None else [])]
    single = Leakage(traces, range(len(traces)), samples, columns, progress=progress)

    def expected(target: AnyTarget, batch: Inputs) -> Array:
        correct = target.correct(batch.get("key", keys))
        return expected_leakage(target.true_values(batch, correct)).T

    most = min(points, len(traces) // _TRACES_FOR_A_POINT)
    models: list[Predict] = [partial(expected, target) for target in targets]
    best, candidates = _candidates(single, paired, models, targets[0].together, most)
    if not any(map(len, candidates)):
        other = "" if paired else f" If they are masked, use {option('order', 2)}."
        raise LeaklabError(
            f"No sample of {traces.path} follows the values that {method.name} aims at. Check the "
            f"key and the window, try {option('align', True)}, or record more traces.{other}"
        )
    target = targets[best]
    lesson = _Lesson.of(single, paired, candidates, target, models[best])
    templates = lesson.templates(most, lda)
    if isinstance(target, Target) and target.has_ghosts and not has_many_keys:
        templates = _without_ghosts(templates, single, paired, target, target.correct(keys[:1]))
    learned = Learned(
        "leaklab profile 1",
        method.name,
        method.key_bytes,
        target.name,
        paired and paired.combine,  # type: ignore[arg-type]
        *lesson.scale[:2],
        templates,
        samples.start,
        single.mean.tolist(),
        single.deviation.tolist(),
        traces.steps.to_json(),
        len(traces),
        crc32(np.ascontiguousarray(traces.samples[0]).tobytes()),
        inputs.describe(traces),
        traces.simulated,
        model_used(origin_of(traces)),
    )
    return Profile(learned, (*traces.notes(samples), *_notes(templates)))


def _first_keys(traces: TraceSet, key: bytes | None) -> Array:
    if key is not None:
        return np.frombuffer(bytes(key), np.uint8)[None]
    remedy = f"If all its traces have one key, give it with {option('key')}."
    column = inputs.require_column(traces, "key", "A profile", remedy)
    if not inputs.has_bytes(traces, "key"):
        raise LeaklabError(f"A profile needs a key column that is rows of bytes. {remedy}")
    return np.asarray(column[:_INSPECTED_TRACES])


def _check_enough(traces: TraceSet, target: AnyTarget, attack: str, has_many_keys: bool) -> None:
    least = _MIN_TRACES_FOR_AN_XOR if target.xored_with else MIN_TRACES
    if len(traces) < least:
        raise LeaklabError(f"A profile for {attack} needs {least} traces, not {len(traces):,}.")
    if target.xored_with and not has_many_keys:
        raise LeaklabError(
            f"A profile for {attack} needs random keys, or it would learn the input's own leakage. "
            f"Capture with {option('inputs', 'random-key')}."
        )


def _candidates(
    single: Leakage, paired: Shares | None, models: list[Predict], together: int, most: int
) -> tuple[int, list[Indices]]:
    """Returns the model that fits, and each word's candidate points."""
    if not paired:
        best, correlation = choosing.best_model(single, models)
        return best, choosing.single_candidates(single, correlation, most)

    def of_groups(predict: Predict, batch: Inputs) -> Array:
        values = predict(batch)
        return np.asarray(values.reshape(-1, together, values.shape[1]).sum(axis=1))

    for best, predict in enumerate(models):
        found = choosing.pair_candidates(single, paired, partial(of_groups, predict), most)
        if 2 * sum(len(pairs) > 0 for pairs in found) >= len(found):
            return best, [pairs for pairs in found for _ in range(together)]
    return 0, []


@dataclass(frozen=True)
class _Lesson:
    """The traces at every word's candidate points, with what each word should leak."""

    leakage: Leakage
    candidates: list[Indices]
    own: list[Indices]
    expected: Predict
    xored_with: str | None
    # At second order the leak is faint, so words that are handled together choose points together.
    together: int
    # The arguments of `to_classes`.
    scale: tuple[float, float, int]
    fallback: list[int]

    @staticmethod
    def of(
        single: Leakage,
        paired: Shares | None,
        candidates: list[Indices],
        target: AnyTarget,
        expected: Predict,
    ) -> "_Lesson":
        leakage, own = choosing.at_points(single, candidates, paired.combine if paired else None)
        first = expected(single.first_inputs(_INSPECTED_TRACES))
        if first.dtype.kind == "f":
            step = float(np.ptp(first)) / (_FLOAT_CLASSES - 1)
            scale = float(first.min()), step, _FLOAT_CLASSES
        else:
            scale = 0.0, 1.0, 8 * -(-int(first.max()) // 8) + 1
        anywhere = np.vstack(candidates)[0].tolist()
        about = target.xored_with, target.together if paired else 1
        return _Lesson(leakage, candidates, own, expected, *about, scale, anywhere)

    def templates(self, most: int, lda: int | None) -> list[Template]:
        from leaklab.analysis.profiled.distinguishers import Builder

        effects, count = self._input_effects(), len(self.leakage)
        covariances, counts = self._moments(effects)
        chosen = {
            word: found
            for word, covariance in enumerate(covariances)
            if len(self.own[word]) and (found := choosing.select(covariance[:-1, :-1], count, most))
        }
        common = counts >= max(_RAREST_COUNT, _RAREST_SHARE * count)
        chosen = {word: found for word, found in chosen.items() if common[word].sum() > 1}
        numbers = np.where(common, common.cumsum(axis=1) - 1, -1)

        def batches() -> Iterator[tuple[int, Floats, Indices]]:
            for values, classes in self._batches(effects):
                for word, found in chosen.items():
                    yield word, values[:, self.own[word][found]], numbers[word, classes[word], None]

        sizes = {word: (len(found), int(common[word].sum())) for word, found in chosen.items()}
        projections = _discriminants(batches(), sizes, lda) if lda else {}
        builders = {word: Builder(classes) for word, (_, classes) in sizes.items()}
        for word, values, classes in batches():
            builders[word].update(values @ projections[word] if lda else values, classes)

        templates = [self._blank()] * len(self.own)
        for word, found in chosen.items():
            means, samples = builders[word].compute(), self.own[word][found]
            noise = builders[word].pooled_covariance + _LEAST_VARIANCE * np.eye(means.shape[1])
            kept = covariances[word][np.ix_([*found, -1], [*found, -1])]
            explained = kept[-1, :-1] @ np.linalg.solve(kept[:-1, :-1], kept[-1, :-1])
            templates[word] = Template(
                self.candidates[word][found].tolist(),
                self.leakage.deviation[samples].tolist(),
                effects[:, samples].tolist(),
                projections[word].tolist() if lda else [],
                _smoothed(means, noise, counts[word], common[word]).tolist(),
                noise.tolist(),
                float(np.sqrt(explained / kept[-1, -1])),
                True,
            )
        return templates

    def _blank(self) -> Template:
        return Template(
            [self.fallback], [1.0], [], [], [[0.0]] * self.scale[2], [[1.0]], 0.0, False
        )

    def _input_effects(self) -> Floats:
        """By least squares. Under random keys the input's bits are independent of the XOR's."""
        if not self.xored_with:
            return np.zeros((0, self.leakage.width))
        gram, products = np.zeros(1), np.zeros(1)
        for batch, values in self.leakage.batches():
            bits = input_bits(batch[self.xored_with])
            gram, products = gram + bits.T @ bits, products + bits.T @ values
        return np.asarray(np.linalg.pinv(gram, 1e-6) @ products)

    def _batches(self, effects: Floats) -> Iterator[tuple[Floats, Array]]:
        for batch, values in self.leakage.batches():
            known = input_bits(batch[self.xored_with]) @ effects if self.xored_with else 0.0
            yield values.astype(np.float64) - known, to_classes(self.expected(batch), *self.scale)

    def _moments(self, effects: Floats) -> tuple[list[Floats], Indices]:
        """Returns each word's covariance of its candidates, its group's classes and its own.

        Also returns how many traces it has in each class.
        """
        sums = [np.zeros((len(own) + 3,) * 2) for own in self.own]
        counts = np.zeros((len(self.own), self.scale[2]), np.intp)
        for values, classes in self._batches(effects):
            for word, own in enumerate(self.own):
                group = classes[word - word % self.together :][: self.together].sum(axis=0)
                both = np.column_stack([values[:, own], group, classes[word], np.ones(len(group))])
                sums[word] += both.T @ both / len(self.leakage)
                counts[word] += np.bincount(classes[word], minlength=self.scale[2])
        return [part[:-1, :-1] - np.outer(part[-1, :-1], part[-1, :-1]) for part in sums], counts


def _smoothed(means: Floats, noise: Floats, counts: Indices, common: Array) -> Floats:
    """Returns a mean for every class, from those of the common ones.

    Rare classes lie on the line that fits the others. Those are drawn towards it by James and
    Stein's rule: fully, if noise explains their distance from it.
    """
    line = np.polyfit(np.flatnonzero(common), means, 1, w=np.sqrt(counts[common]))
    fitted = np.arange(len(counts))[:, None] * line[0] + line[1]
    errors = means - fitted[common]
    distance = counts[common] @ (errors * np.linalg.solve(noise, errors.T).T).sum(axis=1)
    fitted[common] += errors * max(0, 1 - (len(means) - 2) * len(noise) / max(distance, 1e-9))
    return np.asarray(fitted - np.average(fitted, axis=0, weights=counts))


def _discriminants(
    batches: Iterator[tuple[int, Floats, Indices]], sizes: dict[int, tuple[int, int]], wanted: int
) -> dict[int, Floats]:
    """Returns each word's projection by SCALib's LDA. `sizes` has its points and its classes."""
    from scalib.modeling import Lda, LdaAcc

    sums = {word: LdaAcc(classes, [list(range(size))]) for word, (size, classes) in sizes.items()}
    for word, values, classes in batches:
        if (kept := classes[:, 0] >= 0).any():
            codes = np.rint(values[kept] * _CODES).clip(-(2**15), 2**15 - 1)
            sums[word].fit_u(codes.astype(np.int16, order="C"), classes[kept].astype(np.uint16))
    projections = {}
    for word, (size, count) in sizes.items():
        remedy = f"Leave out {option('lda')}."
        with explaining(f"LDA failed on word {word}", remedy, import_module("scalib").ScalibError):
            lda: Any = Lda(sums[word], min(wanted, size, count - 1))
        projections[word] = lda.project(_CODES * np.eye(size, dtype=np.int16))[0]
    return projections


def _without_ghosts(
    templates: list[Template],
    single: Leakage,
    paired: Shares | None,
    target: Target,
    correct: Array,
) -> list[Template]:
    """Under one key, a word is trusted only if that key's byte leads at the word's best point."""
    best = [np.array(template.points[:1]) for template in templates]
    leakage, own = choosing.at_points(single, best, paired.combine if paired else None)
    checked, start = [], 0
    for step in target.steps:

        def predict(batch: Inputs, step: Any = step, before: Array = correct[:, :start]) -> Array:
            return expected_leakage(step.of_every_guess(batch, before)).transpose(2, 0, 1)

        samples = np.concatenate(own[start : start + step.words])
        scores = peaks(leakage.only(samples), predict).scores
        wins = step.guesses[scores.argmax(axis=1)] == correct[0, start : start + step.words]
        checked += (wins & confidence.leading(scores, len(leakage))).tolist()
        start += step.words
    return [
        replace(t, is_trusted=t.is_trusted and ok) for t, ok in zip(templates, checked, strict=True)
    ]


def _notes(templates: list[Template]) -> Iterator[str]:
    def listed(chosen: Callable[[Template], bool]) -> str:
        return ", ".join(str(word) for word, template in enumerate(templates) if chosen(template))

    if silent := listed(lambda template: not template.correlation):
        yield f"Nothing shows these words, which an attack must search for: {silent}."
    if doubtful := listed(lambda template: template.correlation > 0 and not template.is_trusted):
        yield (
            f"The one key does not clearly lead at these words: {doubtful}. Only ciphertexts can "
            "confirm them. Learn from more traces, or from random keys."
        )
