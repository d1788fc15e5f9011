"""Measures how much of H one simulated trace's amplitudes reveal, as the noise rises."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from leaklab import analysis, canvas, capture, hardware
from leaklab.analysis.intermediates.ghash_steps import BITS
from leaklab.ciphers import hash_key, registry
from leaklab.simulator.models import USUAL_NOISE, Choice, model_for
from leaklab.store import TraceSet

VARIANTS = ("gcm-ct", "gcm-ctp", "gcm-mul")
NOISES = (USUAL_NOISE, 2.0, 4.0, 8.0)
_GUESSING = BITS // 2
_LINE_STYLES = {"amplitude": "s--", "templates": "o-"}


@dataclass(frozen=True)
class Point:
    """One attack at one level of noise, on one trace for each key."""

    variant: str
    # "amplitude" or "templates".
    method: str
    noise: float
    keys: int
    # The mean, of 128. An attack with no answer counts as 64, which guessing would get.
    bits_right: float
    # How many answers were all of H, how many were confident, and how many of those were wrong.
    whole: int
    confident: int
    wrongly_confident: int


def measure(
    board: str = hardware.DEFAULT_BOARD,
    seed: int = 0,
    *,
    variants: Sequence[str] = VARIANTS,
    noises: Sequence[float] = NOISES,
    keys: int = 3,
    known_keys: int = 1000,
    model: Choice | None = None,
) -> list[Point]:
    """Attacks those of the variants that the board has.

    Templates are learned once, from `known_keys` other traces at the default noise: an attacker's
    own equipment has the least noise.
    """
    toolchain, points = hardware.board(board).toolchain, []
    usual = model_for(hardware.board(board), model)
    with tempfile.TemporaryDirectory() as folder:
        for variant in variants:
            if not registry.variant(variant).builds_with(toolchain):
                continue
            experiment = partial(
                capture.Experiment, variant, board=board, region="mac", inputs="random-key"
            )
            record = partial(capture.record, overwrite=True)
            known = record(
                experiment(seed=seed ^ 1), Path(folder, "known"), known_keys, power=usual
            )
            for noise in noises:
                power = usual.with_noise(noise)
                traces = record(experiment(seed=seed), Path(folder, "attacked"), keys, power=power)
                points += [_attack(traces, variant, noise, others) for others in (None, known)]
    return points


def _attack(traces: TraceSet, variant: str, noise: float, known: TraceSet | None) -> Point:
    results = [
        analysis.spa(traces, index, amplitude=known is None, templates=known)
        for index in range(len(traces))
    ]
    correct = [
        correct_bits(result.secret, hash_key(key.tobytes()))
        for result, key in zip(results, traces.columns["key"], strict=True)
    ]
    claims = [bits for bits, result in zip(correct, results, strict=True) if result.confident]
    return Point(
        variant,
        results[0].method,
        noise,
        keys=len(correct),
        bits_right=sum(correct) / len(correct),
        whole=correct.count(BITS),
        confident=len(claims),
        wrongly_confident=len(claims) - claims.count(BITS),
    )


def correct_bits(secret: bytes | None, h: bytes) -> int:
    if secret is None:
        return _GUESSING
    return BITS - (int.from_bytes(secret) ^ int.from_bytes(h)).bit_count()


def plot(points: Sequence[Point], width: float = 11) -> canvas.Canvas:
    """Draws correct bits against noise: a colour for each variant, a style for each method."""
    figure = canvas.Canvas(width)
    axes = figure.add_subplot()
    variants = list(dict.fromkeys(point.variant for point in points))
    axes.axhline(_GUESSING, color=canvas.GREY, linestyle=":", linewidth=1, label="guessing")
    for number, variant in enumerate(variants):
        colour = canvas.COLOURS[number % len(canvas.COLOURS)]
        axes.plot([], [], color=colour, linewidth=5, label=variant)
        for method, style in _LINE_STYLES.items():
            line = [p for p in points if (p.variant, p.method) == (variant, method)]
            # Later lines are thinner, so that one does not hide another at 128.
            size = 2 * (len(variants) - number)
            axes.plot(
                [point.noise for point in line],
                [point.bits_right for point in line],
                style,
                color=colour,
                linewidth=0.8 + size / 4,
                markersize=3 + size,
                markerfacecolor="white" if method == "amplitude" else colour,
            )
    axes.plot([], [], "o-", color="black", label="templates")
    axes.plot([], [], "s--", color="black", markerfacecolor="white", label="no profiling")
    noises = sorted({point.noise for point in points})
    axes.set_xscale("symlog", linthresh=1)
    axes.set_xticks(noises, [f"{noise:g}" for noise in noises])
    axes.minorticks_off()
    axes.set_xlim(0.9 * noises[0], 1.1 * noises[-1])
    axes.set_ylim(_GUESSING - 8, BITS + 2)
    canvas.legend(axes)
    axes.set_yticks(range(_GUESSING, BITS + 1, 16))
    x = "Noise (0.8 is the model's own)"
    canvas.label(axes, "H from one trace", True, x, f"Correct bits of H, out of {BITS}")
    return figure
