"""What masking buys: the simulated traces that give GHASH's key H, with it and without.

    python benchmarks/masking_cost.py [--noise 0.8] [--keys 1] [--known 60000] [--most 150000]

Each key is attacked on more and more of its traces, until the result is confident.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from leaklab import analysis, capture, store
from leaklab.ciphers import hash_key
from leaklab.simulator import load_model

# In `gcm-masked` on cwlite-arm, the block is multiplied by one share of H and then by the other.
SHARES = [(800, 1165), (1655, 2025)]
# Where each word's best pairs are, as a profile shows.
WORD_STARTS = [(833, 1695), (897, 1758), (1022, 1884), (1086, 1947)]
WORD_SAMPLES = 14
COUNTS = [step * 10**power for power in range(2, 7) for step in (1, 2, 3, 5, 7)]
COUNTS = sorted([*COUNTS, 1500, 15_000, 150_000])
UNMASKED_KNOWN, UNMASKED_MOST = 10_000, 5000


class Needed(NamedTuple):
    """The fewest traces whose best guess was H, and that were confident. None if none were."""

    first: int | None
    confident: int | None


def record(folder: Path, variant: str, count: int, noise: float, seed: int) -> store.TraceSet:
    """Seed 0 has random keys."""
    inputs = "random" if seed else "random-key"
    experiment = capture.Experiment(variant, region="mac", inputs=inputs, length=0, seed=seed)
    samples = SHARES[1][1] if variant == "gcm-masked" else None
    power = load_model("stm32f303", noise=noise)
    path = folder / variant
    return capture.record(experiment, path, count, power=power, samples=samples, overwrite=True)


def needed(traces: store.TraceSet, fewest: int, **options: Any) -> Needed:
    first = None
    for count in (count for count in COUNTS if fewest <= count <= len(traces)):
        result = analysis.success(traces, "ghash", counts=[count], runs=1, **options)
        first = (first or count) if result.success_rate == (1,) else None
        if result.confident_rate == (1,):
            assert first, "It is confident of a wrong H."
            return Needed(first, count)
    return Needed(first, None)


def bytes_without_a_profile(traces: store.TraceSet) -> int:
    """Returns how many bytes of H second-order CPA puts first, told where each word's pairs are.

    A byte and its inverse correlate alike, so 16 bits would be left even then.
    """
    h, found = hash_key(bytes(traces.columns["key"][0])), 0
    for word, starts in enumerate(WORD_STARTS):
        part = slice(4 * word, 4 * word + 4)

        def distance(aad: Any, guesses: Any, part: slice = part) -> Any:
            return aad[:, None, part] ^ guesses[:, None]

        distance.guesses = np.arange(128, dtype=np.uint8)  # type: ignore[attr-defined]
        shares = [(start, start + WORD_SAMPLES) for start in starts]
        best = analysis.cpa(traces, distance, order=2, shares=shares).secret or b""
        found += sum(guess ^ byte in (0, 255) for guess, byte in zip(best, h[part], strict=True))
    return found


def unmasked(folder: Path, noise: float, keys: int) -> Iterator[tuple[Needed, Needed]]:
    """Yields each key's, by CPA and by templates."""
    profile = analysis.profile(record(folder, "gcm-mul", UNMASKED_KNOWN, noise, 0), "ghash")
    for seed in range(1, keys + 1):
        traces = record(folder, "gcm-mul", UNMASKED_MOST, noise, seed)
        yield needed(traces, 200), needed(traces, 200, profile=profile)


def masked(
    folder: Path, noise: float, keys: int, known: int, most: int
) -> Iterator[tuple[Needed, int]]:
    """Yields each key's by templates, and the bytes that second-order CPA gets from `most`."""
    window = SHARES[0][0], SHARES[1][1]
    traces = record(folder, "gcm-masked", known, noise, 0)
    profile = analysis.profile(traces, "ghash", order=2, shares=SHARES, window=window)
    for seed in range(1, keys + 1):
        traces = record(folder, "gcm-masked", most, noise, seed)
        by_templates = needed(traces, most // 5, profile=profile, window=window)
        yield by_templates, bytes_without_a_profile(traces)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--noise", type=float, default=0.8)
    parser.add_argument("--keys", type=int, default=1)
    parser.add_argument("--known", type=int, default=60_000, help="Masked traces to learn from.")
    parser.add_argument("--most", type=int, default=150_000, help="Masked traces to attack, or 0.")
    chosen = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        common = Path(scratch), chosen.noise, chosen.keys
        for by_cpa, by_templates in unmasked(*common):
            print(f"gcm-mul, simulated: CPA {by_cpa}, templates {by_templates}", flush=True)
        for by_templates, found in (
            masked(*common, chosen.known, chosen.most) if chosen.most else ()
        ):
            print(f"gcm-masked, simulated: templates {by_templates}, CPA {found} of 16 bytes")
