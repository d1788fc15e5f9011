"""Measures each speed and memory goal beside its baseline, in one run. See docs/performance.md.

Usage: run.py [PART ...], with the parts that `main` lists.
Exits with 1 on a missed goal.
"""

import os
import sys

# One thread for each side, set before either library starts its pool.
os.environ.update(SCALIB_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import itertools
import platform
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import analysis_rates
import capture_ratios
import demo_cost
from measurement import LEAKLAB, Measurement, peak_megabytes, seconds

from leaklab import hardware

HERE = Path(__file__).parent
ROUNDS = 5
CORES = sorted(os.sched_getaffinity(0))


def memory() -> Iterator[Measurement]:
    peaks = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "set")
        for traces in (2_000, 100_000, 1_000_000):  # the first only fills the caches
            plan = ["--region", "mac", "--inputs", "fixed-vs-random-key"]
            captured = peak_megabytes("capture", "gcm-nct", "-o", folder, "-n", traces, *plan)
            peaks.append((captured, peak_megabytes("tvla", folder, "--expect", "leak")))
            shutil.rmtree(folder)
    for name, small, large in zip(("capture", "tvla"), *peaks[1:], strict=True):
        yield Measurement(
            f"{name} memory: 1,000,000 / 100,000 traces",
            large / small,
            f"{large:.0f} against {small:.0f} MB",
            at_most=1.2,
        )
        yield Measurement(f"{name} memory: 1,000,000 traces, GB", large / 1024, "", at_most=1)


def run(*arguments: object) -> float:
    command = [str(part) for part in (LEAKLAB, *arguments)]
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True))


def check() -> Iterator[Measurement]:
    # The second has rare public conditions, and so needs the solver.
    calls = {
        "corpus.c": "compare_all(secret[16], public[16], 16)",
        "hidden_leaks.c": "never_both(secret8, public16)",
    }
    for core, (file, call) in itertools.product(hardware.cores(), calls.items()):
        arguments = [HERE.parent / "tests/support" / file, "--core", core, "--call", call]
        taken = statistics.median(run("check", *arguments) for _ in range(ROUNDS))
        yield Measurement(f"check of one function on {core}, seconds", taken, call, at_most=3)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(LEAKLAB_CACHE=scratch)
        taken = run("check", HERE.parent / "leaklab.toml")
    yield Measurement("the kit's own matrix, seconds", taken, "with nothing cached", at_most=180)


def start_up() -> Iterator[Measurement]:
    yield Measurement(
        "leaklab --help, seconds",
        statistics.median(run("--help") for _ in range(ROUNDS)),
        "",
        at_most=0.5,
    )
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(LEAKLAB_CACHE=f"{scratch}/firmware", NUMBA_CACHE_DIR=f"{scratch}/numba")
        yield Measurement(
            "leaklab demo, seconds",
            run("demo", "-o", f"{scratch}/demo"),
            "with nothing cached",
            at_most=60,
        )


def viewer() -> Iterator[Measurement]:
    from viewer_speed import measure

    found = measure()
    yield Measurement("viewer of a million samples, MB", found.megabytes, found.about, at_most=10)
    for name, times, goal in ("opens", found.opening, 2000), ("redraws", found.redraw, 100):
        taken, main_thread, everything = times
        detail = f"CPU: {main_thread:,.0f} in the page's main thread, {everything:,.0f} in all"
        yield Measurement(f"the viewer {name}, milliseconds", taken, detail, at_most=goal)


def main() -> int:
    parts = {
        "capture": capture_ratios.against_rainbow,
        "release": capture_ratios.against_release,
        "threads": capture_ratios.threads,
        "cpa": analysis_rates.cpa,
        "tvla": analysis_rates.tvla,
        "screening": analysis_rates.screening,
        "keeping-up": analysis_rates.keeping_up,
        "storage": analysis_rates.storage,
        "memory": memory,
        "analysis-memory": analysis_rates.memory,
        "check": check,
        "start": start_up,
        "demo": demo_cost.on_each_board,
        "viewer": viewer,
    }
    print(f"Simulated traces, on {len(CORES)} {platform.machine()} cores")
    missed = False
    for name in sys.argv[1:] or parts:
        for measurement in parts[name]():
            print(measurement, flush=True)
            missed |= not measurement.met()
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
