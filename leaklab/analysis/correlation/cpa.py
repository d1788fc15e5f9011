"""Correlation power analysis: chooses the attack, checks the set, and runs one on the other."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pkgutil import resolve_name
from typing import Any, NamedTuple, Unpack

import numpy as np

from leaklab.analysis import inputs
from leaklab.analysis.column_functions import names_a_function
from leaklab.analysis.correlation import attacks, causes
from leaklab.analysis.correlation import search as searching
from leaklab.analysis.correlation.attacks.own import own_method
from leaklab.analysis.correlation.confidence import MIN_TRACES
from leaklab.analysis.correlation.curves import measure as measure_curves
from leaklab.analysis.correlation.method import Method, Recovery, Trial
from leaklab.analysis.correlation.result import CpaResult
from leaklab.analysis.correlation.second_order import on_pairs
from leaklab.analysis.intermediates.aes_steps import KEY_BITS
from leaklab.analysis.missing_columns import point_to_likely_column
from leaklab.analysis.preprocessing.combining import Shares
from leaklab.analysis.preprocessing.leakage import Leakage
from leaklab.analysis.preprocessing.steps import StepOptions
from leaklab.analysis.preprocessing.view import Prepared, prepare
from leaklab.analysis.profiled.matching import with_profile
from leaklab.analysis.profiled.templates import Profile, learned_in
from leaklab.ciphers import registry
from leaklab.errors import LeaklabError, check_choice, check_range
from leaklab.option_names import option
from leaklab.store import TraceSet
from leaklab.store.model_used import model_used
from leaklab.store.origin import origin_of

Attack = str | Callable[..., Any]

# Each further run has this many times the traces, which halves that error.
_GROWTH = 4
# After a failure at given windows, all pairs of up to this many samples are tried.
_SEARCHED_FOR_SHARES = 600
_GHOSTS_OF_A_BIT = "One bit has high ghost peaks, which can look like a second key, so try CPA too."


def cpa(
    traces: TraceSet,
    attack: Attack,
    *,
    key_bits: int | None = None,
    search: int | None = None,
    profile: Profile | str | PathLike[str] | None = None,
    order: int = 1,
    shares: Sequence[inputs.Window] | None = None,
    combine: str | None = None,
    bit: int | None = None,
    curves: bool = False,
    align: bool = False,
    window: inputs.Window | None = None,
    progress: Callable[[float], object] | None = None,
    **steps: Unpack[StepOptions],
) -> CpaResult:
    """Recovers a secret from the samples and the public columns.

    `attack` is a name from docs/cpa.md, a selection function, or FILE.py:FUNCTION. A guess k at a
    byte scores max over samples s of abs(corr(model(input, k), trace[s])), and the highest score
    wins: Brier, Clavier and Olivier, "Correlation Power Analysis with a Leakage Model", CHES 2004.
    A `key` column is read only after the attack, to show the true key's ranks.

    `key_bits` is the length of an AES key: 128, unless 192 or 256 is given. If the attack fails,
    the likely causes are tried, and the result's `reason` names the one that helps.
    If the set's outputs can confirm a key, the 2^`search` likeliest are tried. Without `search`,
    that is up to 2^25, as far as the scores make it worthwhile.

    With `profile`, templates score the guesses. At `order` 2, pairs of samples do: one from each of
    the two windows in `shares`, or else any two, joined by `combine`, "product" or "difference".
    With `bit`, a difference of means does, between the traces in which that bit is 0 and 1.
    With `curves`, the result's plot also has the correlation against time and against the trace
    count. That takes several times as long.
    `align` and the other `steps` are those of `preprocess`.
    """
    searching.check_budget(search)
    traces = prepare(traces, align=align, **steps)
    scoring = Scoring(profile, order, shares, combine, bit)
    method, samples, remarks = plan(traces, attack, key_bits, scoring, window)
    count = min(len(traces), method.starts_with or len(traces))
    while True:
        # A last step of under twice the traces would cost more than it could gain.
        count = len(traces) if 2 * count > len(traces) else count
        leakage = _open(method, traces, range(count), samples, progress)
        found = method.recover(leakage)
        if found.confidence.confident or count == len(traces):
            break
        count *= _GROWTH
    found = searching.searched(found, search)
    result = replace(
        _result(method, traces, leakage, found), notes=(*traces.notes(samples), *remarks)
    )
    if not result.confident:
        advice = causes.advise(
            method,
            found,
            leakage,
            lambda view, count: _open(method, view, range(count), samples),
            traces,
            _other_shares(traces, attack, key_bits, scoring, window) if shares else None,
        )
        ghosts = "" if bit is None else _GHOSTS_OF_A_BIT
        parts = result.reason, ghosts, searching.advice(found, result.remaining_bits), advice
        result = replace(result, reason=" ".join(filter(None, parts)))
    else:
        result = replace(result, notes=(*result.notes, *_how_to_check(method, traces)))
    if curves and found.correlated:
        result = replace(result, _curves=measure_curves(found.correlated))
    if key := stored_key(traces):
        with suppress(LeaklabError):  # the column is not a key of this attack's kind
            return replace(result, _true_ranks=result.ranks(key), _key_rank=result.rank_bits(key))
    return result


class Scoring(NamedTuple):
    """The arguments of `cpa` that choose what scores the guesses."""

    profile: Profile | str | PathLike[str] | None
    order: int
    shares: Sequence[inputs.Window] | None
    combine: str | None
    bit: int | None


def plan(
    traces: Prepared,
    attack: Attack,
    key_bits: int | None,
    scoring: Scoring,
    window: inputs.Window | None,
) -> tuple[Method, range, list[str]]:
    """Returns the method, the samples that it reads, and notes."""
    method = choose_method(traces, attack, key_bits, scoring.bit)
    samples = inputs.choose_samples(window, traces.width)
    if scoring.profile is not None:
        learned = learned_in(scoring.profile)
        is_other_order = scoring.order not in (1, 2 if learned.combine else 1)
        if scoring.shares or scoring.combine or scoring.bit is not None or is_other_order:
            others = ", ".join(map(option, Scoring._fields[1:]))
            raise LeaklabError(f"A profile has its own points and order. Leave out {others}.")
        method, notes = with_profile(method, learned, traces)
        return method, samples, notes
    if shares := Shares.chosen(scoring.order, scoring.shares, scoring.combine, samples):
        return on_pairs(method, shares), shares.span, []
    return method, samples, []


def _other_shares(
    traces: Prepared,
    attack: Attack,
    key_bits: int | None,
    scoring: Scoring,
    window: inputs.Window | None,
) -> causes.OtherTrial:
    def trials(count: int) -> Iterator[Trial]:
        if len(inputs.choose_samples(window, traces.width)) <= _SEARCHED_FOR_SHARES:
            method, samples, _ = plan(
                traces, attack, key_bits, scoring._replace(shares=None), window
            )
            found = method.recover(_open(method, traces, range(count), samples))
            yield Trial(
                "With every pair of samples searched", f"Leave out {option('shares')}.", found
            )

    return causes.OtherTrial(
        trials,
        f"A window of {option('shares')} may miss its share: widen both, or leave the option out "
        "to search for them. If they are right, more traces may help.",
    )


def _how_to_check(method: Method, traces: TraceSet) -> list[str]:
    """Returns a note if the text that would check a block cipher's key is under another name."""
    missing = [text for text in method.checks if text not in traces.columns]
    if method.round_key_name and missing and (advice := point_to_likely_column(traces, missing[0])):
        return [f"The set has no {missing[0]} column to check the key with. {advice}"]
    return []


def run(
    method: Method, traces: Prepared, rows: range, samples: range, search: int | None = None
) -> CpaResult:
    """Attacks some rows, and gives no advice."""
    leakage = _open(method, traces, rows, samples)
    return _result(method, traces, leakage, searching.searched(method.recover(leakage), search))


def _open(
    method: Method,
    traces: TraceSet,
    rows: range,
    samples: range,
    progress: Callable[[float], object] | None = None,
) -> Leakage:
    columns = [*method.needs, *(name for name in method.checks if inputs.has_bytes(traces, name))]
    return Leakage(traces, rows, samples, columns, progress=progress)


def _result(method: Method, traces: Prepared, leakage: Leakage, found: Recovery) -> CpaResult:
    scores = found.peaks.scores
    return CpaResult(
        secret=found.secret,
        confident=found.confidence.confident,
        reason=found.confidence.reason,
        checked=found.confidence.checked,
        assumed=found.assumed,
        round_key=found.round_key,
        sure_bytes=found.sure_bytes,
        leakage_model=found.leakage_model,
        remaining_bits=searching.remaining_bits(found),
        peak_pairs=found.peak_pairs,
        keys_tried=found.keys_tried,
        _log_odds=found.log_odds,
        simulated=traces.simulated,
        model=model_used(origin_of(traces)),
        scores=scores,
        peak_samples=tuple(found.peaks.samples[np.arange(len(scores)), scores.argmax(1)].tolist()),
        shifts=traces.shifts,
        traces=len(leakage),
        method=method.for_a_result(),
        _set_name=inputs.describe(traces),
        _set_size=len(traces),
    )


def choose_method(
    traces: TraceSet, attack: Attack, key_bits: int | None = None, bit: int | None = None
) -> Method:
    inputs.check_is_set(traces)
    if len(traces) < MIN_TRACES:
        raise LeaklabError(f"CPA needs {MIN_TRACES} traces or more, not {len(traces)}.")
    if key_bits not in (None, *KEY_BITS):
        raise LeaklabError(f"{option('key_bits')} must be 128, 192 or 256, not {key_bits!r}.")
    method = (
        own_method(attack, traces) if names_a_function(attack) else _listed(str(attack), traces)
    )
    if bit is not None:
        check_range(option("bit"), bit, 0, 7)
        if not method.by_bit:
            raise LeaklabError(f"{option('bit')} does not apply to {method.name}. Leave it out.")
        method = replace(method.by_bit(method, bit), statistic="DPA")
    key_bytes = int(key_bits) // 8 if key_bits else method.key_bytes
    if method.sized and key_bytes:
        return method.sized(method, key_bytes, traces.columns[next(iter(method.needs))].shape[1])
    if key_bytes != method.key_bytes:
        raise LeaklabError(f"{option('key_bits')} does not apply to {method.name}. Leave it out.")
    return method


def _listed(attack: str, traces: TraceSet) -> Method:
    check_choice("attack", attack, attacks.CHOICES)
    method: Method = resolve_name(f"{attacks.__name__}.{attacks.ATTACKS[attack]}")
    _check_origin(traces, attack, method)
    for name, length in method.needs.items():
        remedy = f"Import with {inputs.how_to_import(name)}."
        text, other = attacks.FROM_THE_OTHER_END.get(name, ("", ""))
        if text in traces.columns:
            remedy += f" Or attack its {text}s, with {option('attack', other)}."
        column = inputs.require_column(traces, name, attack, remedy)
        if not inputs.has_bytes(traces, name) or not column.shape[1]:
            raise LeaklabError(f"{attack} needs a {name} column that is rows of bytes.")
        if length not in (None, column.shape[1]):
            raise LeaklabError(f"{attack} needs {name}s of {length} bytes, not {column.shape[1]}.")
    return replace(method, name=attack)


def stored_key(traces: TraceSet) -> bytes | None:
    """Returns the set's one key, if it has one. For judging an attack, never for making it."""
    if not inputs.has_bytes(traces, "key") or not len(traces):
        return None
    keys = traces.columns["key"]
    first = keys[0]
    return bytes(first) if all((keys[rows] == first).all() for rows in traces.batches()) else None


def _check_origin(traces: TraceSet, attack: str, method: Method) -> None:
    variant = registry.variants().get(str(origin_of(traces).variant))
    if variant is None:
        return
    where = f" with {option('region', method.regions[0])}" if method.regions else ""
    remedy = f"Capture {method.capture}{where} for it."
    if method.algorithms and variant.algorithm not in method.algorithms:
        raise LeaklabError(
            f"{attack} attacks {method.algorithms[0]}, and {variant.name} is {variant.algorithm}. "
            f"{remedy}"
        )
    region = origin_of(traces).region
    if region and method.regions and region not in method.regions:
        raise LeaklabError(f"{attack} finds nothing in the region {region}. {remedy}")
