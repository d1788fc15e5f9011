"""Measures each speed and memory goal beside its baseline, in one run. See docs/performance.md.

Usage: run.py [PART ...], with the parts that `main` lists
[viewer].
Exits with 1 on a missed goal.
"""

import os
import sys

# One thread for each side, set before either library starts its pool.
os.environ.update(SCALIB_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import itertools
import json
import platform
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import analysis_rates
import demo_cost
from measurement import LEAKLAB, Measurement, peak_megabytes, seconds

from leaklab import firmware, hardware
from leaklab.hardware import DEFAULT_BOARD

HERE = Path(__file__).parent
RAINBOW = HERE.parent / ".tools/rainbow/bin/python"
ROUNDS = 5
# Enough for a few seconds.
TRACES_FOR_EACH_CORE = {
    "cwlite-arm": 20_000,
    "cw308-stm32f1": 20_000,
    "cwnano": 10_000,
    "cwlite-xmega": 2000,
    "cw308-msp430": 3000,
}
CORES = sorted(os.sched_getaffinity(0))


def start(command: list[object], cores: list[int]) -> subprocess.Popen[str]:
    pinned = ["taskset", "-c", ",".join(map(str, cores)), *map(str, command)]
    return subprocess.Popen(pinned, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def rates(*processes: subprocess.Popen[str]) -> dict[str, float]:
    """Starts the workers together once all are ready, and returns the sum of their rates."""
    for process in processes:
        assert process.stdout and process.stdout.readline() == "ready\n"
    for process in processes:
        assert process.stdin
        print(file=process.stdin, flush=True)
    results = [json.loads(process.communicate()[0]) for process in processes]
    return {name: sum(result[name] for result in results) for name in ("samples", "traces")}


def ours(
    variant: str, region: str, traces: int, jobs: int, cores: list[int], board: str = DEFAULT_BOARD
) -> subprocess.Popen[str]:
    arguments = [board, variant, region, traces, jobs]
    return start([sys.executable, HERE / "capture_rate.py", *arguments], cores)


def capture() -> Iterator[Measurement]:
    seals = [
        (board, variant, "all", traces)
        for board, traces in TRACES_FOR_EACH_CORE.items()
        for variant in ("gcm-nct", "gcm-ctp", "chacha20-poly1305")
    ]
    multiplies = [(DEFAULT_BOARD, variant, "mac", 20_000) for variant in ("gcm-nct", "gcm-ctp")]
    for board, variant, region, traces in seals + multiplies:
        # For `mac`, Rainbow runs the multiply alone and we the whole seal, so there is no goal.
        function, goal = ("cipher_seal", 500) if region == "all" else ("ghash_multiply", None)
        # Rainbow has no AVR or MSP430, so there it runs the default board's build.
        theirs_on = board if hardware.board(board).toolchain == "arm" else DEFAULT_BOARD
        elf = firmware.build(variant, theirs_on).elf
        command: list[object] = [RAINBOW, HERE / "rainbow_rate.py", elf, function, 2]
        pairs = [
            (
                rates(ours(variant, region, traces, 1, CORES[:1], board)),
                rates(start(command, CORES[:1])),
            )
            for _ in range(ROUNDS)
        ]
        pairs.sort(key=lambda pair: pair[0]["samples"] / pair[1]["samples"])
        mine, theirs = pairs[ROUNDS // 2]
        detail = (
            f"{mine['samples'] / 1e6:.1f} M samples/s and {mine['traces']:,.0f} traces/s, "
            f"against {theirs['samples']:,.0f} and {theirs['traces']:.1f}"
        )
        yield Measurement(
            f"capture / Rainbow: {board}, {variant}, {region}",
            mine["samples"] / theirs["samples"],
            detail,
            goal,
        )


def threads() -> Iterator[Measurement]:
    two, ratios, speeds = CORES[:2], [], []
    for _ in range(2 * ROUNDS - 1):
        threaded = rates(ours("gcm-ctp", "all", 60_000, 2, two))["traces"]
        separate = rates(*(ours("gcm-ctp", "all", 30_000, 1, two) for _ in range(2)))["traces"]
        ratios.append(threaded / separate)
        speeds.append(threaded)
    spread = f"rounds from {min(ratios):.2f} to {max(ratios):.2f}"
    detail = f"{statistics.median(speeds):,.0f} traces/s; {spread}"
    yield Measurement("two threads / two processes", statistics.median(ratios), detail, 0.9)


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
    for name, (taken, cpu), goal in ("opens", found.opening, 2000), ("redraws", found.redraw, 100):
        detail = f"the browser's processes used {cpu:,.0f} ms of CPU"
        yield Measurement(f"the viewer {name}, milliseconds", taken, detail, at_most=goal)


def main() -> int:
    parts = {
        "capture": capture,
        "threads": threads,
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
