"""Faults, snapshots and start-up."""

import random

import pytest
from helpers import BOARD, CORES, assemble, booted, edited_sources, frame, make, raw_machine

from leaklab import capture, firmware
from leaklab.errors import LeaklabError
from leaklab.firmware import builder
from leaklab.simulator.program import read_elf


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("movs r0, #0; ldr r0, [r0]", "read 0x00000000.*null pointer"),
        ("ldr r0, =0x40012c00; str r0, [r0]", "wrote 0x40012c00.*peripheral"),
        ("ldr r0, =0x08000000; str r0, [r0]", "flash"),
        ("ldr r0, =0x20009fff; ldr r0, [r0]", "past the end of RAM"),
        ("1: push {r0}; b 1b", "stack overflow"),
        ("ldr r0, =0x20000001; ldrd r0, r1, [r0]", "aligned"),
        ("movs r0, #0; blx r0", "Thumb bit"),
        ("ldr r0, =0x30000001; blx r0; nop", "no code"),
        ("udf 0", "trap"),
        ("wfi", "interrupt"),
        ("ldr r0, =0xe000e010; movs r1, #3; str r1, [r0]", "SysTick's interrupt"),
        (".inst.w 0xee300a20", "floating-point"),
        ("mov r0, sp; subs r0, #8; .inst.w 0xecd0fa02", "executed 0xecd0fa02"),  # loads s31 and s32
        ("b .", "endless loop"),
    ],
)
def test_a_fault_names_the_function_the_address_and_the_cause(code, cause, tmp_path):
    machine = assemble(code, tmp_path, cycle_limit=100_000)
    with pytest.raises(LeaklabError, match=f"in main at 0x080000..: .*{cause}"):
        machine.call("main")


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("ldr r0, =0x20000002; ldr r0, [r0]", "aligned"),
        ("ldr r0, =0xe0001004; ldr r0, [r0]", "lacks"),
    ],
)
def test_a_cortex_m0_has_no_unaligned_access_and_no_dwt(code, cause, tmp_path):
    assemble(f"{code}; bx lr", tmp_path).call("main")
    with pytest.raises(LeaklabError, match=cause):
        assemble(f"{code}; bx lr", tmp_path, CORES["cortex-m0"]).call("main")


@pytest.mark.parametrize(
    ("code", "is_idle"),
    [
        ("b .", True),
        ("1: nop; b 1b", True),
        ("1: adds r0, #1; b 1b", False),
        ("ldr r0, =0x20000000; 1: ldr r1, [r0]; b 1b", False),
    ],
)
def test_only_an_empty_loop_is_idle(code, is_idle, tmp_path):
    machine = assemble(code, tmp_path, cycle_limit=200_000)
    if is_idle:
        assert machine.exchange(b"unheard") == b""
    else:
        with pytest.raises(LeaklabError, match="endless loop"):
            machine.exchange(b"")


def test_code_runs_from_ram(tmp_path):
    machine = assemble("adds r0, r1; bx lr", tmp_path)
    machine.engine.write(BOARD.ram_start, machine.engine.read(BOARD.flash_start + 8, 4))
    machine.call(BOARD.ram_start, 40, 2)
    assert machine.engine.registers()[0] == 42


def test_random_bytes_as_code_end_in_a_fault_not_a_crash():
    rng, faults = random.Random(7), 0
    for _ in range(2000):
        machine = raw_machine(rng.randbytes(64), cycle_limit=10_000)
        machine.engine.set_registers(
            [BOARD.ram_start + 4 * rng.randrange(10_000) for _ in range(17)]
        )
        try:
            machine.call(BOARD.flash_start)
        except LeaklabError:
            faults += 1
    assert faults > 1900


def test_a_snapshot_is_independent():
    machine = booted("aes-sbox")
    before = machine.snapshot()
    machine.exchange(frame("l", 0, bytes(2) + b"secret key bytes"))
    assert b"secret key bytes" in machine.engine.read(BOARD.ram_start, BOARD.ram_bytes)
    assert b"secret key bytes" not in before.engine.read(BOARD.ram_start, BOARD.ram_bytes)
    assert before.engine.cycles() < machine.engine.cycles()


def test_start_up_code_must_initialise_ram(tmp_path, monkeypatch):
    broken = edited_sources(
        tmp_path, "firmware/boards/cortex-m/startup.c", "*to = *from++;", "(void)from;"
    )
    monkeypatch.setattr(builder, "SOURCE_ROOT", broken)
    with pytest.raises(LeaklabError, match="stopped in"):
        capture.survey(capture.Experiment("aes-sbox"), 1)


def test_files_that_are_not_this_boards_elf_are_refused(tmp_path):
    whole = firmware.build("aes-sbox").elf.read_bytes()
    for content, complaint in [(b"text", "not a whole ELF"), (whole[:5000], "not a whole ELF")]:
        (tmp_path / "bad.elf").write_bytes(content)
        with pytest.raises(LeaklabError, match=complaint):
            read_elf(tmp_path / "bad.elf", BOARD)
    make(edited_sources(tmp_path) / "firmware", "BOARD=host", "VARIANT=aes-sbox", "BUILD=out")
    with pytest.raises(LeaklabError, match=r"not built for|outside the flash"):
        read_elf(tmp_path / "firmware/out/aes-sbox.elf", BOARD)
