"""Registers, flags and memory must end up as Unicorn has them."""

import random
import struct

import pytest
from arm_programs import Generator
from helpers import AEADS, BOARD, assemble, booted
from unicorn import UC_ARCH_ARM, UC_MODE_MCLASS, UC_MODE_THUMB, Uc, arm_const

RETURN = 0x9FFF_FFFE  # where the simulator's calls return to
APSR_BITS = 0xF80F_0000
Q_FLAG = 1 << 27
CORE_REGISTERS = [
    *(getattr(arm_const, f"UC_ARM_REG_R{n}") for n in range(13)),
    arm_const.UC_ARM_REG_SP,
    arm_const.UC_ARM_REG_LR,
]
EDGE_VALUES = [
    0,
    1,
    31,
    32,
    33,
    0x80,
    0x7FFF,
    0x8000,
    0x7FFF_FFFF,
    0x8000_0000,
    0x8000_8000,
    0xFFFF_FFFF,
]


def compare(machine, address, ignored_flags=0):
    """Calls `address` on both, from the machine's present state."""
    engine = machine.engine
    *registers, _, status = engine.registers()
    unicorn = Uc(UC_ARCH_ARM, UC_MODE_THUMB | UC_MODE_MCLASS)
    unicorn.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M4)
    for start, size in [(BOARD.flash_start, BOARD.flash_bytes), (BOARD.ram_start, BOARD.ram_bytes)]:
        unicorn.mem_map(start, size)
        unicorn.mem_write(start, engine.read(start, size))
    for name, value in zip(CORE_REGISTERS, [*registers[:14], RETURN | 1], strict=True):
        unicorn.reg_write(name, value)
    unicorn.reg_write(arm_const.UC_ARM_REG_XPSR_NZCVQG, status)
    unicorn.mem_map(RETURN & ~0xFFF, 0x1000)
    unicorn.emu_start(address | 1, RETURN)
    machine.call(address)

    *registers, _, status = engine.registers()
    assert registers == [unicorn.reg_read(name) for name in CORE_REGISTERS]
    assert (status ^ unicorn.reg_read(arm_const.UC_ARM_REG_XPSR)) & APSR_BITS & ~ignored_flags == 0
    assert engine.read(BOARD.ram_start, BOARD.ram_bytes) == unicorn.mem_read(
        BOARD.ram_start, BOARD.ram_bytes
    )


def check_random_programs(seed, count, folder):
    rng = random.Random(seed)
    leave = f"movw r6, #{RETURN & 0xFFFF | 1}\nmovt r6, #{RETURN >> 16}\nbx r6"
    # Short programs keep the edge values alive; long ones test what follows what.
    programs = [Generator(rng).program(rng.choice([1, 2, 4, 30])) for _ in range(count)]
    source = [
        f".type p{n}, %function\n.skip 16\np{n}:\n{code}\n{leave}"
        for n, code in enumerate(programs)
    ]
    fresh = assemble("\n".join(source), folder)
    fresh.engine.write(BOARD.ram_start, rng.randbytes(BOARD.ram_bytes))
    for number, code in enumerate(programs):
        machine = fresh.snapshot()
        registers = [rng.choice([rng.getrandbits(32), rng.choice(EDGE_VALUES)]) for _ in range(17)]
        registers[6] = rng.randrange(70)
        registers[7], registers[11], registers[13] = (
            BOARD.ram_start + 0x2800 * n for n in (1, 2, 3)
        )
        machine.engine.set_registers(registers)
        unicorn_may_err = "smlad" in code and 0x8000_8000 in registers  # see the test of SMLAD
        try:
            compare(machine, fresh.program.symbols[f"p{number}"].start, Q_FLAG * unicorn_may_err)
        except AssertionError as error:
            error.add_note(f"From {[hex(value) for value in registers]}:\n{code}")
            raise


@pytest.mark.parametrize("seed", range(4))
def test_random_programs(seed, tmp_path):
    check_random_programs(seed, 1500, tmp_path)


@pytest.mark.acceptance
@pytest.mark.parametrize("seed", range(4, 44))
def test_many_more_random_programs(seed, tmp_path):
    check_random_programs(seed, 1500, tmp_path)


@pytest.mark.parametrize(("addend", "overflows"), [(0, True), (0xFFFF_FFFF, False)])
def test_smlad_sets_q_only_if_the_whole_sum_overflows(addend, overflows, tmp_path):
    """As the architecture defines it. Unicorn also sets Q when the two products alone overflow."""
    machine = assemble("smlad r0, r0, r0, r1; bx lr", tmp_path)
    machine.call("main", 0x8000_8000, addend)
    result, *_, status = machine.engine.registers()
    assert (result, bool(status & Q_FLAG)) == ((2**31 + addend) % 2**32, overflows)


@pytest.mark.parametrize("opt", ["O0", "O2", "Os"])
@pytest.mark.parametrize("variant", [*AEADS, "aes-sbox"])
def test_the_firmware(variant, opt):
    machine, rng = booted(variant, opt=opt), random.Random(6)
    key, nonce, aad, text, tag, message = (BOARD.ram_start + 0x3001 + 256 * i for i in range(6))
    message -= 1
    machine.engine.write(key, rng.randbytes(1200))
    machine.engine.write(message, struct.pack("<9I", key, nonce, 12, aad, 37, text, 150, tag, 16))
    for function in ["cipher_seal", "cipher_open"] if variant in AEADS else ["cipher_seal"]:
        registers = machine.engine.registers()
        registers[0], registers[13] = message, registers[13] & ~7
        machine.engine.set_registers(registers)
        compare(machine, machine.program.symbols[function].start)
