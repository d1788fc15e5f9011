"""Ways to make firmware, machines and trace sets that several test modules need."""

import shutil
import subprocess
from pathlib import Path

import numpy as np

from leaklab import firmware, hardware, store
from leaklab.capture.protocols import simpleserial
from leaklab.ciphers import registry
from leaklab.simulator.machine import CYCLE_LIMIT, Machine
from leaklab.simulator.program import Program, read_elf

ROOT = Path(__file__).parents[2]
# Measured traces and published vectors. Tests that need them skip when this is absent.
SHARED = ROOT.parent / "shared"
BOARD = hardware.board("cwlite-arm")
BOARDS = hardware.boards()
ALL_CORES = hardware.cores()
# One board for each core that has any. The others differ from these only in their drivers.
CORES = {core: board for core, board in ALL_CORES.items() if board.name in BOARDS}
ARM_CORES = [core for core, board in CORES.items() if board.toolchain == "arm"]
GCM = ["gcm-nct", "gcm-ct", "gcm-ctp"]
AEADS = [*GCM, "chacha20-poly1305"]
CONSTANT_TIME = AEADS[1:]


def variants_of(board):
    return [v.name for v in registry.variants().values() if v.builds_with(board.toolchain)]


def row(data):
    return np.frombuffer(bytes(data), np.uint8)[None]


def frame(command, subcommand=0, payload=b""):
    return simpleserial.encode(
        command.encode("latin-1") + bytes([subcommand]), row(payload)
    ).tobytes()


def booted(variant, board=BOARD, cycle_limit=CYCLE_LIMIT, **options):
    program = read_elf(firmware.build(variant, board.name, **options).elf, board)
    machine = Machine(program, board, cycle_limit)
    machine.boot()
    return machine


def scratch(machine, board):
    """The address of a kilobyte that an idle firmware does not need."""
    text = machine.program.symbols["text"]
    return text.start if len(text) >= 1024 else board.ram_start + 0x200


def make(folder, *arguments):
    return subprocess.run(
        ["make", "-s", "-j2", "-C", folder, *arguments], capture_output=True, text=True
    )


def edited_sources(folder, file=None, old="", new=""):
    """A copy of all that the firmware Makefile reads, with one change."""
    for part in ("firmware", "hardware"):
        shutil.copytree(ROOT / part, folder / part, ignore=shutil.ignore_patterns("build"))
    if file:
        text = (folder / file).read_text()
        assert old in text
        (folder / file).write_text(text.replace(old, new))
    return folder


def assemble(source, folder, board=BOARD, written_for=None, **options):
    """A machine with Thumb code that starts at `main`, after a vector table."""
    top = board.ram_start + board.ram_bytes
    prelude = f".syntax unified\n.thumb\n.fpu vfpv3-d16\n.balign 4\n.word {top}, main\n"
    prelude += ".global main\n.type main, %function\nmain:\n"
    (folder / "test.s").write_text(f"{prelude}{source}\n.size main, . - main\n")
    link = ["-nostdlib", f"-Wl,-Ttext={board.flash_start:#x},-e,main", "-o", "test.elf"]
    subprocess.run(
        ["arm-none-eabi-gcc", f"-mcpu={written_for or board.core}", "test.s", *link],
        cwd=folder,
        check=True,
    )
    return Machine(read_elf(folder / "test.elf", board), board, **options)


def raw_machine(code, board=BOARD, **options):
    return Machine(Program(bytes(code)), board, **options)


def files_in(folder):
    """Returns the bytes of every file, by its path from the folder."""
    files = (file for file in Path(folder).rglob("*") if file.is_file())
    return {file.relative_to(folder): file.read_bytes() for file in files}


def imported(folder, samples, **columns):
    """A set with nothing but these arrays, as a user's own files would give."""
    folder.mkdir(exist_ok=True)
    files = {name: folder / f"{name}.npy" for name in ["samples", *columns]}
    for name, values in {"samples": samples, **columns}.items():
        np.save(files[name], values)
    return store.import_files(files.pop("samples"), folder / "set", columns=files, overwrite=True)


def outside_elf(folder, board, version, baud, *edit, main_edit=("", "")):
    sources = edited_sources(folder, *edit) / "firmware"
    main = (ROOT / "tests/support/simpleserial_aes.c").read_text()
    assert main_edit[0] in main
    (sources / "app/main.c").write_text(main.replace(*main_edit))
    options = [f"EXTRA_CFLAGS=-Werror -DVERSION={version}", f"board.baud={baud}", "BUILD=out"]
    result = make(sources, f"BOARD={board}", "VARIANT=aes-sbox", *options)
    assert result.returncode == 0, result.stderr
    return sources / "out/aes-sbox.elf"
