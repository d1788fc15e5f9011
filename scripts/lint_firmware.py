"""Builds every variant for every board with each of its compilers, and fails on any warning.

The images stay in the firmware cache, so the tests and `leaklab check` need not build them again.
"""

import sys
from pathlib import Path

from leaklab import hardware
from leaklab.ciphers import registry
from leaklab.firmware import builder
from leaklab.workers import choose_jobs, in_order


def build_all(target: tuple[str, str, str]) -> set[Path]:
    board, toolchain, cc = target
    names = [one.name for one in registry.variants().values() if one.builds_with(toolchain)]
    if board == "host":
        return {builder.build_for_host(name).parent for name in names}
    return {builder.build(name, board, cc=cc).elf.parent for name in names}


targets = [(b.name, b.toolchain, cc) for b in hardware.boards().values() for cc in b.compilers]
built = in_order(build_all, [*targets, ("host", "host", "gcc")], choose_jobs(None))
files = [folder / builder.WARNINGS for folders in built for folder in folders]
warnings = [f"{file.parent.name}:\n{file.read_text()}" for file in files if file.exists()]
sys.exit("".join(warnings) or 0)
