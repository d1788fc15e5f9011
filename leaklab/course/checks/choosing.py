"""Lab 8."""

import operator
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from leaklab.course.checks.judging import Case, Mistakes, Work, fixed_rng, judge

_Line = tuple[float, float]
_CHANNELS = ("timing", "flow", "address")


def cost(work: Work) -> str:
    def right(lengths: Any, cycles: Any) -> tuple[float, ...]:
        return tuple(np.polyfit(lengths, cycles, 1)[::-1])

    def through(*points: int) -> Work:
        return lambda *both: right(*(np.take(values, points) for values in both))

    mistakes: Mistakes = {
        "It fits the lengths against the cycles. `polyfit` takes the lengths first.": (
            lambda lengths, cycles: right(cycles, lengths)
        ),
        "That line joins the first point and the last. Use every point.": through(0, -1),
        "That line joins the first two points. Use every point.": through(0, 1),
        "It takes the shortest message's cycles as the set-up. That is the cost at length 0.": (
            lambda lengths, cycles: (cycles[0], right(lengths, cycles)[1])
        ),
        "It fits the cycles for each byte. Fit the whole counts.": (
            lambda lengths, cycles: right(lengths, cycles / lengths)
        ),
    }
    cases = [
        ([16, 64, 256, 1024], np.array([6100, 7000, 17_900, 56_000])),
        ([8, 100, 500], np.array([2500, 4100, 12_345])),
        ([16, 32, 64, 128, 2048], np.array([90_000, 93_000, 110_000, 131_000, 901_000])),
    ]
    judge(work, right, cases, "(set-up, rate)", mistakes, parts=("the set-up", "the rate"))
    return "The set-up is where the line starts, and the rate is its slope."


def break_even(work: Work) -> str:
    def right(
        first: _Line, second: _Line, sign: int = 1, keep: Work = lambda x: x if x > 0 else np.inf
    ) -> Any:
        saving = first[1] - second[1]
        return keep(sign * (second[0] - first[0]) / saving) if saving else np.inf

    no_length = "With no length above 0, return np.inf."
    mistakes: Mistakes = {
        "The length has the wrong sign: one subtraction is reversed.": partial(right, sign=-1),
        f"These lines cross below 0. {no_length}": partial(right, keep=float),
        f"It takes the absolute value of a crossing below 0. {no_length}": partial(right, keep=abs),
        "The length is rounded down. Keep the fraction.": partial(
            right, keep=lambda x: x // 1 if x > 0 else np.inf
        ),
        "The length is rounded down, as by `//`. Keep the fraction.": partial(
            right, keep=lambda x: x // 1 if x >= 1 else np.inf
        ),
        "That is the cost where the lines cross. Return the length.": (
            lambda first, second: first[0] + first[1] * right(first, second)
        ),
        "It needs the shorter set-up to come first. The pairs may come in either order.": (
            lambda first, second: right(first, second) if first[0] < second[0] else np.inf
        ),
        "It reads each pair as (rate, set-up). The set-up comes first.": (
            lambda first, second: right(first[::-1], second[::-1])
        ),
    }
    cases = [
        ((1000, 50), (5000, 30)),
        ((5000, 30), (1000, 50)),
        ((700.5, 41.25), (9000.0, 12.5)),
        ((1000, 30), (5000, 50)),
        ((8000, 75), (2000, 40)),
        ((100.0, 90.0), (330.0, 20.0)),
    ]
    fitted = tuple(np.array([1000.0, 30.0]))  # NumPy's floats divide by 0 with no error
    special: dict[str, Case] = {
        "the rates are equal, so the lines never cross": ((1000, 30), (5000, 30)),
        "the rates are equal NumPy floats, as `cost` gives": ((5000, fitted[1]), fitted),
        "the lines cross between 0 and 1": ((100, 90), (130, 20)),
        "the lines cross at 0, which is not above 0": ((1000, 30), (1000, 50)),
        "the lines are the same, as when the next cell compares GCM with itself": (fitted, fitted),
    }
    judge(work, right, cases, "a length above 0, or np.inf", mistakes, special=special)
    return "A longer set-up is worth it only if the rate is lower, and the message is long enough."


def unbeaten(work: Work) -> str:
    def no_worse(first: Sequence[int], second: Sequence[int]) -> bool:
        return all(map(operator.le, first, second))

    def better(first: Sequence[int], second: Sequence[int]) -> bool:
        return first != second and no_worse(first, second)

    def right(costs: Mapping[str, Any], beats: Work = better) -> set[str]:
        return {
            name
            for name, own in costs.items()
            if not any(beats(costs[other], own) for other in costs.keys() - {name})
        }

    mistakes: Mistakes = {
        "It asks for better in every cost. To be equal in some and better in one is enough.": (
            partial(right, beats=lambda a, b: all(map(operator.lt, a, b)))
        ),
        "It drops two with the same costs, but neither is better in any.": partial(
            right, beats=no_worse
        ),
        "It always returns no names. Does a candidate beat itself?": lambda costs: set(),
        "It compares whole tuples, where the first cost decides. Compare cost by cost.": partial(
            right, beats=operator.lt
        ),
        "It takes better in any one cost as enough. The others must be no worse.": partial(
            right, beats=lambda a, b: any(map(operator.lt, a, b))
        ),
        "It prefers large costs, but less is better.": partial(
            right, beats=lambda a, b: better(b, a)
        ),
        "It compares only the first two costs.": partial(
            right, beats=lambda a, b: better(a[:2], b[:2])
        ),
        "It compares the sums of the costs. Compare cost by cost.": partial(
            right, beats=lambda a, b: sum(a) < sum(b)
        ),
        "Those are the ones that are beaten.": lambda costs: costs.keys() - right(costs),
        "It keeps every name, also the beaten ones.": set,
        "It keeps only those that are best at something. Others can be unbeaten too.": (
            lambda costs: {
                name
                for name, own in costs.items()
                if (own == np.min(list(costs.values()), axis=0)).any()
            }
        ),
    }
    rng, names = fixed_rng(), ["ant", "bee", "cat", "dog", "eel", "fox"]
    tables = [
        [(1, 9, 5), (9, 1, 5), (4, 4, 6), (5, 5, 7)],
        [(1, 2, 4), (1, 2, 3)],
        [(1, 2, 3), (1, 2, 3)],
        [(3, 3, 3)],
        *(map(tuple, rng.integers(1, 5, (2 + n % 5, 3)).tolist()) for n in range(30)),
    ]
    cases = [(dict(zip(names, table, strict=False)),) for table in tables]
    judge(work, right, cases, "a list of names", mistakes)
    return "One that is best at nothing can still be unbeaten."


def choose(work: Work) -> str:
    def right(
        candidates: list[dict[str, Any]],
        length: int,
        rom: int,
        ram: int,
        channels: list[str],
        fits: Work = operator.le,
        memories: Sequence[str] = ("rom", "ram"),
        both: Work = all,
        passes: Work = lambda verdict: verdict == "pass",
        every: Work = all,
        pick: Work = min,
        score: Work = lambda one, length: one["cycles"][length],
    ) -> Any:
        limits = {"rom": rom, "ram": ram}
        suited = [
            one
            for one in candidates
            if both(fits(one[memory], limits[memory]) for memory in memories)
            and every([passes(one[channel]) for channel in channels])
        ]
        return pick(suited, key=lambda one: score(one, length))["name"] if suited else "nothing"

    mistakes: Mistakes = {
        "One that fills the memory exactly still fits.": partial(right, fits=operator.lt),
        "One that fills the ROM exactly still fits.": (
            lambda found, length, rom, ram, channels: right(found, length, rom - 1, ram, channels)
        ),
        "One that fills the RAM exactly still fits.": (
            lambda found, length, rom, ram, channels: right(found, length, rom, ram - 1, channels)
        ),
        "Only the first channel counts, but every channel that is named must pass.": partial(
            right, every=lambda passed: all(passed[:1])
        ),
        "It ignores the limit on RAM.": partial(right, memories=["rom"]),
        "It ignores the limit on ROM.": partial(right, memories=["ram"]),
        "It takes fitting one of the memories as enough. Both must fit.": partial(right, both=any),
        "It adds the ROM to the RAM. Each has its own limit.": (
            lambda found, length, rom, ram, channels: right(
                [one for one in found if one["rom"] + one["ram"] <= rom + ram],
                length,
                rom + ram,
                rom + ram,
                channels,
            )
        ),
        "It takes one pass as enough, where every channel that is named must pass.": partial(
            right, every=lambda passed: not passed or any(passed)
        ),
        "It takes one pass as enough, but every channel that is named must pass.": partial(
            right, every=any
        ),
        "Only the last channel counts, but every channel that is named must pass.": partial(
            right, every=lambda passed: all(passed[-1:])
        ),
        'It accepts any verdict. Only "pass" will do.': partial(right, passes=bool),
        'It accepts "inconclusive". Only "pass" will do.': partial(
            right, passes=lambda verdict: verdict != "leak"
        ),
        "It chooses the slowest.": partial(right, pick=max),
        "It chooses the first that is suitable, not the fastest.": partial(
            right, pick=lambda suited, key: suited[0]
        ),
        "It chooses the last that is suitable, not the fastest.": partial(
            right, pick=lambda suited, key: suited[-1]
        ),
        "It asks every channel to pass, also those that are not named.": (
            lambda *product: right(*product[:4], list(_CHANNELS))  # type: ignore[call-arg]
        ),
        "It takes the fastest of all, and gives up if that one is not suitable.": (
            lambda candidates, length, *limits: right(
                [min(candidates, key=lambda one: one["cycles"][length])], length, *limits
            )
        ),
    }
    rng, cases = fixed_rng(), []
    for count in [2] * 20 + [3] * 20 + [4] * 20:
        speeds = 100 * (1 + rng.permutation(9)), 1000 * (1 + rng.permutation(9))
        candidates = [
            {"name": name, "cycles": {16: int(short), 1024: int(long)}}
            | {"rom": 1000 * int(rng.integers(1, 5)), "ram": 100 * int(rng.integers(1, 5))}
            | {c: str(rng.choice([*["pass"] * 4, "leak", "inconclusive"])) for c in _CHANNELS}
            for name, short, long in zip(
                ["ant", "bee", "cat", "dog"][:count], *speeds, strict=False
            )
        ]
        limits = (rng.integers(3, 6, 2) * (1000, 100)).tolist()
        channels = [channel for channel in _CHANNELS if rng.random() < 0.5]
        cases.append((candidates, int(rng.choice([16, 1024])), *limits, channels))
    # It fills the ROM and is over the RAM, so no spare ROM can make up for that.
    cases.append(([candidates[0] | {"rom": 4000, "ram": 400}], 16, 4000, 300, []))
    judge(work, right, cases, 'a name, or "nothing"', mistakes)
    return "First remove the unsuitable ones, and only then compare speed."


def cycles_with_engine(work: Work) -> str:
    def right(
        profile: Mapping[str, int],
        factor: float,
        is_aes: Work = lambda name: name.startswith("aes_"),
        faster: Work = operator.truediv,
        others: int = 1,
    ) -> Any:
        return sum(faster(n, factor) if is_aes(name) else others * n for name, n in profile.items())

    mistakes: Mistakes = {
        "That speeds everything up. Only the AES functions get faster.": partial(
            right, is_aes=lambda name: True
        ),
        "That speeds up the other functions, and not AES.": partial(
            right, is_aes=lambda name: not name.startswith("aes_")
        ),
        "Nothing gets faster: that is the old total.": partial(right, is_aes=lambda name: False),
        'It takes every name with "aes" in it. Take a name that begins with "aes_".': partial(
            right, is_aes=lambda name: "aes" in name
        ),
        'It takes every name with "aes_" in it. Take a name that begins with that.': partial(
            right, is_aes=lambda name: "aes_" in name
        ),
        'It takes every name that begins with "aes". The name must begin with "aes_".': partial(
            right, is_aes=lambda name: name.startswith("aes")
        ),
        "That is the speed-up. Return the new total.": (
            lambda profile, factor: sum(profile.values()) / right(profile, factor)
        ),
        "It speeds up aes_encrypt alone. Other names begin in the same way.": partial(
            right, is_aes=lambda name: name == "aes_encrypt"
        ),
        "That is AES's part alone. Add the other functions.": partial(right, others=0),
        "It multiplies by the factor, but faster means fewer cycles.": partial(
            right, faster=operator.mul
        ),
    }
    profile = {"aes_encrypt": 40_000, "aes_expand_key": 4000, "clmul32": 60_000, "start": 1000}
    cases = [
        (profile, 4),
        ({"ghash": 91_000, "aes_rounds": 33_333, "gcm_aes_seal": 7000}, 2.5),
        ({"aes_encrypt": 52_000, "aes_load": 9100, "aesgcm_tag": 30_500}, 11.3),
    ]
    special = {"the factor is infinite, as in the next cell": (profile, np.inf)}
    judge(work, right, cases, "one number of cycles", mistakes, special=special, tolerance=1e-4)
    return "What you do not speed up sets the limit."
