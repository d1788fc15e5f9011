"""The speed of a simulated capture, beside Rainbow's and release 955c2e1's. `run.py` runs these."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from measurement import Measurement, seconds

from leaklab import firmware, hardware
from leaklab.hardware import DEFAULT_BOARD

HERE = Path(__file__).parent
RAINBOW = HERE.parent / ".tools/rainbow/bin/python"
# The release's package comes before this one.
RELEASED = ["env", f"PYTHONPATH={HERE.parent / '.tools/released/site'}"]
CORES = sorted(os.sched_getaffinity(0))
ROUNDS = 3
BOARDS = ["cwlite-arm", "cw308-stm32f1", "cwnano", "cwlite-xmega", "cw308-msp430"]
VARIANTS = ["gcm-nct", "gcm-ct", "gcm-ctp", "chacha20-poly1305"]

Worker = subprocess.Popen[str]
Rates = dict[str, float]


def start(command: list[object], cores: list[int]) -> Worker:
    pinned = ["taskset", "-c", ",".join(map(str, cores)), *map(str, command)]
    return subprocess.Popen(pinned, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def rates(*workers: Worker) -> Rates:
    """Starts the workers together once all are ready, and returns the sum of their rates."""
    for worker in workers:
        assert worker.stdout and worker.stdout.readline() == "ready\n"
    for worker in workers:
        assert worker.stdin
        print(file=worker.stdin, flush=True)
    results = [json.loads(worker.communicate()[0]) for worker in workers]
    return {name: sum(result[name] for result in results) for name in results[0]}


def recorder(board: str, variant: str, region: str, samples: float, jobs: int = 1) -> list[object]:
    return [sys.executable, HERE / "capture_rate.py", board, variant, region, samples, jobs]


def median_pair(mine: list[object], theirs: list[object], unit: str) -> tuple[Rates, Rates]:
    """Of alternating rounds on one core."""
    sides = (mine, theirs)
    pairs = [[rates(start(side, CORES[:1])) for side in sides] for _ in range(ROUNDS)]
    ours, other = sorted(pairs, key=lambda pair: pair[0][unit] / pair[1][unit])[ROUNDS // 2]
    return ours, other


def against_rainbow() -> Iterator[Measurement]:
    for board in BOARDS:
        is_arm = hardware.board(board).toolchain == "arm"
        for variant in VARIANTS:
            goal = 4000 if is_arm and variant != "gcm-nct" else 1000
            # Rainbow has no AVR or MSP430, so there it runs the default board's build.
            elf = firmware.build(variant, board if is_arm else DEFAULT_BOARD).elf
            rainbow: list[object] = [RAINBOW, HERE / "rainbow_rate.py", elf, 1]
            samples = 3e8 if variant == "gcm-nct" else 5e8
            mine, theirs = median_pair(recorder(board, variant, "all", samples), rainbow, "samples")
            detail = (
                f"{mine['samples'] / 1e6:.0f} M samples/s and {mine['traces']:,.0f} traces/s, "
                f"{mine['system']:.0%} of the time in the kernel; "
                f"against {theirs['samples']:,.0f} samples/s"
            )
            ratio = mine["samples"] / theirs["samples"]
            yield Measurement(f"capture / Rainbow: {board}, {variant}", ratio, detail, goal)


def _command(prefix: list[str], *arguments: object) -> Callable[[], object]:
    program = [*prefix, sys.executable, "-P", "-c", "from leaklab.cli.main import main; main()"]
    command = [*program, *map(str, arguments)]
    return lambda: subprocess.run(command, check=True, capture_output=True)


def _masking_verdict(traces: int) -> tuple[float, float]:
    """Returns the seconds that it takes now, and that the release took, on all cores."""
    plan = ["gcm-masked", "--region", "mac", "--inputs", "fixed-vs-random-key", "--seed", 1]
    now = seconds(_command([], "tvla", *plan, "-n", traces, "--expect", "pass"))
    with tempfile.TemporaryDirectory() as scratch:
        before = seconds(_command(RELEASED, "capture", *plan, "-n", traces, "-o", f"{scratch}/set"))
        return now, before + seconds(
            _command(RELEASED, "tvla", f"{scratch}/set", "--expect", "pass")
        )


def against_release() -> Iterator[Measurement]:
    """The release has only the textbook model, which is cheaper than the default."""
    work = DEFAULT_BOARD, "gcm-ctp", "mac"
    sides = recorder(*work, 4e8), [*RELEASED, *recorder(*work, 1e8)]
    mine, theirs = (side["traces"] for side in median_pair(*sides, "traces"))
    detail = f"{mine:,.0f} against {theirs:,.0f} traces/s"
    yield Measurement("capture / 955c2e1's: gcm-ctp, mac", mine / theirs, detail, 4)

    _masking_verdict(10_000)  # fills the caches of firmware and of compiled kernels
    now, before = _masking_verdict(1_000_000)
    detail = f"{now:.1f} against {before:.1f} s"
    yield Measurement("TVLA of a million gcm-masked traces / 955c2e1's", before / now, detail, 5)


def threads() -> Iterator[Measurement]:
    two, work, ratios, speeds = CORES[:2], (DEFAULT_BOARD, "gcm-ctp", "all"), [], []
    for _ in range(2 * ROUNDS - 1):
        threaded = rates(start(recorder(*work, 2e9, jobs=2), two))["traces"]
        separate = rates(*(start(recorder(*work, 1e9), two) for _ in range(2)))["traces"]
        ratios.append(threaded / separate)
        speeds.append(threaded)
    spread = f"rounds from {min(ratios):.2f} to {max(ratios):.2f}"
    detail = f"{statistics.median(speeds):,.0f} traces/s; {spread}"
    yield Measurement("two threads / two processes", statistics.median(ratios), detail, 0.9)
