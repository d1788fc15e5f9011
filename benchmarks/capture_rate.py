"""Our recording rate over a whole capture: boot, inputs, simulation, checks and the store.

Usage: capture_rate.py BOARD VARIANT REGION SAMPLES JOBS. Waits for a line, then prints JSON.
"""

import json
import os
import sys
import tempfile
import time

from leaklab.capture import Experiment, record


def main(board: str, variant: str, region: str, samples: float, jobs: int) -> None:
    experiment = Experiment(variant, board=board, region=region, inputs="random-key")
    with tempfile.TemporaryDirectory() as scratch:
        # This also does the imports, and the firmware's build.
        count = int(samples / record(experiment, f"{scratch}/warm-up", 1).width)
        input("ready\n")
        start, system = time.perf_counter(), os.times().system
        traces = record(experiment, f"{scratch}/set", count, jobs=jobs)
        elapsed, system = time.perf_counter() - start, os.times().system - system
    rates = {"samples": count * traces.width / elapsed, "traces": count / elapsed}
    print(json.dumps(rates | {"system": system / elapsed}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3], float(sys.argv[4]), int(sys.argv[5]))
