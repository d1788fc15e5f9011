"""Rainbow's recording rate on one seal of our ELF. Runs in Rainbow's own environment.

Usage: rainbow_rate.py ELF SECONDS. Waits for a line, then prints one JSON object.
"""

import json
import os
import struct
import sys
import time

import numpy as np
from rainbow import HammingDistance, TraceConfig
from rainbow.generics import rainbow_cortexm

RAM, RAM_BYTES = 0x2000_0000, 40 * 1024
KEY, NONCE, AAD, TEXT, TAG, MESSAGE = (RAM + 0x4000 + 0x40 * i for i in range(6))
RETURN = 0x0803_0000


def main(elf: str, seconds: float) -> None:
    # Reading ITSTATE makes Unicorn print a warning each time, which would slow Rainbow unfairly.
    config = TraceConfig(register=HammingDistance(), ignored_registers={"itstate"})
    emulator = rainbow_cortexm(trace_config=config)
    emulator.load(elf, typ=".elf")
    emulator.map_space(RAM, RAM + RAM_BYTES - 1)
    emulator.map_space(RETURN, RETURN + 16)
    emulator.setup()
    emulator[MESSAGE] = struct.pack("<9I", KEY, NONCE, 12, AAD, 16, TEXT, 16, TAG, 16)
    random = np.random.default_rng()

    input("ready\n")
    samples = traces = 0
    start = time.perf_counter()
    while time.perf_counter() - start < seconds:
        emulator.trace = []
        emulator[KEY] = os.urandom(MESSAGE - KEY)
        emulator["r0"], emulator["r1"] = MESSAGE, 0
        emulator["sp"], emulator["lr"] = RAM + RAM_BYTES, RETURN | 1
        emulator.start(emulator.functions["cipher_seal"], RETURN)
        leakage = np.array([event["register"] for event in emulator.trace if "register" in event])
        samples += len(np.rint(4 * random.normal(leakage, 1.0)).astype(np.int16))
        traces += 1
    elapsed = time.perf_counter() - start
    print(json.dumps({"samples": samples / elapsed, "traces": traces / elapsed}))


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]))
