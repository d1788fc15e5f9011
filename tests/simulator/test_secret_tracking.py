"""On random programs, whatever the tracker calls public must not change when the secrets do."""

import random
from collections import Counter
from dataclasses import replace

import arm_programs
import avr_programs
import msp430_programs
import msp430_tools
import numpy as np
import pytest
import riscv_programs
from helpers import ARM_CORES, BOARD, assemble, raw_machine

from leaklab.simulator.tracking import Course, Map, Tracker

OTHER_SECRETS = 6
OTHER_CORES = [*arm_programs.OTHER_CORES, "rv32imc", "avr-mega"]


def random_mask(rng, bits):
    """Often one bit, or none, so that many results are only partly secret."""
    some = rng.getrandbits(bits)
    return rng.choice(
        [
            0,
            0,
            1 << rng.randrange(bits),
            some & rng.getrandbits(bits),
            some >> rng.randrange(bits),
            2**bits - 1,
        ]
    )


def array(data):
    return np.frombuffer(data, np.uint8)


def check_program(machine, address, ram, register_masks, memory_masks, rng, tally):
    """`ram` is the start and the size of the memory that `memory_masks` covers."""

    def run(flips):
        twin = machine.snapshot()
        registers = twin.engine.registers()
        noise = array(flips(8 * ram[1]).to_bytes(ram[1])) & array(memory_masks)
        for number, mask in register_masks.items():
            registers[number] ^= mask & flips(32)
        twin.engine.set_registers(registers)
        twin.engine.write(ram[0], (array(twin.engine.read(*ram)) ^ noise).tobytes())
        tracker = Tracker(twin, Map())
        tracker.mark(ram[0], memory_masks)
        return twin.engine, tracker.engine, tracker.call(address, register_masks)

    engine, tracker, report = run(lambda bits: 0)
    decisions = {site.decision for site in report.sites}
    tally.update(decisions or ["nothing"])
    if "branch" in decisions:
        return
    public_memory = ~array(tracker.memory_masks(*ram))
    for flips in [lambda bits: (1 << bits) - 1, *[rng.getrandbits] * OTHER_SECRETS]:
        other_engine, _, other = run(flips)
        if other.fault:
            assert "address" in decisions
            continue
        assert other.flow == report.flow
        if decisions <= {"address"}:
            assert other.cycles == report.cycles
        if not decisions & {"address", "condition"}:
            assert other.addresses == report.addresses
        if "address" not in decisions:
            # The flags are left out here, and each program ends by copying them.
            pairs = zip(
                engine.registers()[:-1],
                other_engine.registers(),
                tracker.register_masks(),
                strict=False,
            )
            assert [(a ^ b) & ~mask for a, b, mask in pairs if (a ^ b) & ~mask] == []
            changed = array(engine.read(*ram)) ^ array(other_engine.read(*ram))
            assert not (changed & public_memory).any()


def check_programs(programs, ram, secret_registers, register_bits, rng):
    """Each of `programs` is a machine, an address and a listing."""
    tally = Counter()
    dense = bytes(random_mask(rng, 8) for _ in range(ram[1]))
    for machine, address, listing in programs:
        masks = {number: random_mask(rng, register_bits) for number in secret_registers}
        try:
            check_program(machine, address, ram, masks, dense, rng, tally)
        except AssertionError as error:
            error.add_note(f"From {machine.engine.registers()}, with masks {masks}:\n{listing}")
            raise
    # Calling everything secret would pass the rest.
    assert tally["nothing"] > tally.total() / 4
    assert tally["branch"] > 0
    return tally


def arm_cases(core, rng, count, folder):
    generator = arm_programs.Generator(rng)
    pieces, _ = arm_programs.sort_by_core(
        [generator.piece() for _ in range(5 * count)], core, folder
    )
    pieces += arm_programs.extensions(rng, core, count // 2)
    codes = [
        "\n".join([*rng.sample(pieces, rng.choice([1, 1, 2, 4, 8])), "mrs r7, apsr"])
        for _ in range(count)
    ]
    fresh = assemble(arm_programs.as_functions(codes), folder, replace(BOARD, core=core))
    fresh.engine.write(BOARD.ram_start, rng.randbytes(BOARD.ram_bytes))
    for number, code in enumerate(codes):
        machine, registers = fresh.snapshot(), arm_programs.random_registers(rng, core)
        machine.engine.set_registers(registers)
        yield machine, fresh.program.symbols[f"p{number}"].start, code


def avr_cases(chip, rng, count, folder):
    generator = avr_programs.Generator(rng, chip)
    codes = [generator.program(rng.choice([1, 2, 4, 8])) for _ in range(count)]
    source = ["nop; subroutine: inc r2; ret"]
    for number, code in enumerate(codes):
        source.append(
            f".type p{number}, @function; p{number}: {code}; sts 0x2000, r0; in r0, 0x3f; ret"
        )
    fresh = avr_programs.assemble("\n".join(source), folder, chip=chip)
    fresh.engine.write(avr_programs.XMEGA.ram_start, rng.randbytes(avr_programs.XMEGA.ram_bytes))
    for number, code in enumerate(codes):
        machine = fresh.snapshot()
        registers = [rng.choice([rng.randrange(256), *avr_programs.EDGE_VALUES]) for _ in range(32)]
        machine.engine.set_registers([*registers, 0x3FFF, 0, rng.randrange(256)])
        yield machine, fresh.program.symbols[f"p{number}"].start, code


def msp430_cases(rng, count):
    board = msp430_tools.MSP430
    for _ in range(count):
        code = msp430_programs.Generator(board.flash_start, rng).program(
            rng.choice([1, 2, 4, 8, 16])
        )
        machine = msp430_tools.set_stack(raw_machine(bytes(code), board), 0xFFF0)
        machine.engine.write(board.ram_start, rng.randbytes(board.ram_bytes))
        yield machine, board.flash_start, "\n".join(code.listing)


def check_core(core, seed, count, folder):
    rng = random.Random(seed)
    if core.startswith("cortex"):
        ram = BOARD.ram_start + 0x2000, 0x6000
        return check_programs(arm_cases(core, rng, count, folder), ram, arm_programs.ANY, 32, rng)
    if core == "rv32imc":
        cases = riscv_programs.cases(rng, count, folder, [1, 1, 2, 4, 8])
        return check_programs(cases, (BOARD.ram_start, 0x4000), riscv_programs.ANY, 32, rng)
    if core.startswith("avr"):
        chip = "atmega1284p" if core == "avr-mega" else avr_programs.XMEGA.chip
        ram = avr_programs.XMEGA.ram_start, 0x1200
        return check_programs(avr_cases(chip, rng, count, folder), ram, [0, *range(2, 32)], 8, rng)
    return check_programs(msp430_cases(rng, count), msp430_tools.RAM, [], 16, rng)


@pytest.mark.parametrize("core", [*ARM_CORES, "avr-xmega", "msp430"])
def test_nothing_public_depends_on_a_secret(core, tmp_path):
    tally = check_core(core, 0, 1500, tmp_path)
    if core == "cortex-m3":
        assert {"multiply", "divide", "condition"} <= tally.keys()


@pytest.mark.parametrize("core", ["cortex-m7", "cortex-m33", "rv32imc"])
def test_nor_on_a_core_with_rules_of_its_own(core, tmp_path):
    check_core(core, 0, 200, tmp_path)


@pytest.mark.acceptance
@pytest.mark.parametrize("seed", range(1, 11))
@pytest.mark.parametrize("core", [*ARM_CORES, "avr-xmega", "msp430", *OTHER_CORES])
def test_many_more_programs(core, seed, tmp_path):
    check_core(core, seed, 1500, tmp_path)


# Few registers and few operations, so that values often cancel or bound each other.
RELATED = [
    *["adds {0}, {1}, {2}", "subs {0}, {1}, {2}", "subs {0}, {1}, {2}", "mov {0}, {1}"] * 2,
    *["adds {0}, {1}, #5", "mvns {0}, {1}", "adcs {0}, {1}", "eors {0}, {1}", "orrs {0}, {1}"],
    *["uxtb {0}, {1}", "and {0}, {1}, #0xf0", "lsrs {0}, {1}, #9", "lsls {0}, {1}, #3"],
    *["mul {0}, {1}, {2}", "clz {0}, {1}", "udiv {0}, {1}, {2}", "eor {0}, {1}, #255"],
    "adds {0}, {1}, {2}; cmp {1}, {0}; ite hi; movhi {2}, #1; movls {2}, #2",
    "adds {0}, {1}, {2}; cmp {0}, {2}; it cc; movcc {1}, #0",
    "adds {0}, {0}, {1}; adds {2}, {2}, {0}; cmp {1}, {2}; it hi; movhi {0}, #1",
    "and {0}, {1}, #7; orn {2}, {1}, #7; subs {0}, #3",
    "and {0}, {1}, #15; adds {1}, #8; orn {2}, {1}, #15; subs {0}, {2}",
    "and {0}, {1}, #7; adds {1}, #8; orn {2}, {1}, #7",
    "cmp {0}, {1}; ite eq; moveq {2}, {0}; movne {2}, {1}",
]


def test_ranges_and_relations_hold_for_all_secrets_and_public_inputs(tmp_path):
    """r0 and r1 have secret bits. In a general run, r2 is an input too."""
    rng, names, public_results = random.Random(0), ["r0", "r1", "r2", "r3"], 0
    codes = [
        "\n".join([*(line.format(*rng.sample(names, 3)) for line in lines), "mrs r4, apsr"])
        for lines in (rng.choices(RELATED, k=rng.randint(2, 7)) for _ in range(600))
    ]
    fresh = assemble(arm_programs.as_functions(codes), tmp_path)

    def run(address, values, masks, course):
        machine = fresh.snapshot()
        machine.engine.set_registers([*values, *machine.engine.registers()[4:]])
        tracker = Tracker(machine, Map(), course)
        report = tracker.call(address, masks, {2: [1, 2, 3, 4]} if course else {})
        return machine.engine.registers()[:5], tracker.engine.register_masks()[:5], report

    def word():
        return rng.choice([0, 1, 255, 2**32 - 1, 2**31, rng.getrandbits(8), rng.getrandbits(32)])

    for number, code in enumerate(codes):
        address, base = fresh.program.symbols[f"p{number}"].start, [word() for _ in names]
        masks = {n: rng.choice([1, 0xFF, 0xFFFF, 0xF0, 2**31 - 1, 2**32 - 1]) for n in (0, 1)}
        course = Course(False, (), 1000) if number % 2 else None
        _, claimed, report = run(address, base, masks, course)
        public_results += claimed.count(0)
        for _ in range(5):
            start = [*base[:2], word() if course else base[2], base[3]]
            twins = [[v ^ masks.get(n, 0) & word() for n, v in enumerate(start)] for _ in "ab"]
            (first, _, one), (second, _, _) = (run(address, twin, masks, course) for twin in twins)
            if [choice.way for choice in one.choices] == [choice.way for choice in report.choices]:
                differences = zip(first, second, claimed, strict=True)
                assert not any((a ^ b) & ~mask for a, b, mask in differences), (code, twins, masks)
    assert public_results > len(codes) / 2


def track(machine, registers, masks):
    """Calls `main`. Returns what secrets decided, and the secret bits of each register."""
    values = machine.engine.registers()
    machine.engine.set_registers([registers.get(n, value) for n, value in enumerate(values)])
    tracker = Tracker(machine, Map())
    report = tracker.call(machine.program.symbols["main"].start, masks)
    return {site.decision for site in report.sites}, tracker.engine.register_masks()


@pytest.mark.parametrize("is_secret", [False, True])
@pytest.mark.parametrize(
    "instruction", ["vdiveq.f32 s0, s0, s1", "svceq #0", "dsbeq sy", "clrexeq"]
)
def test_skipping_an_unmodelled_instruction_or_a_barrier(instruction, is_secret, tmp_path):
    machine = assemble(f"cmp r0, #7; it eq; {instruction}; bx lr", tmp_path)
    decisions, _ = track(machine, {0: 0}, {0: 0xFF * is_secret})
    assert decisions == ({"condition"} if is_secret else set())


@pytest.mark.parametrize(("mask", "unaligned"), [(1, True), (4, False)])
def test_the_alignment_of_a_load_into_the_pc(mask, unaligned, tmp_path):
    machine = assemble("str lr, [r1]; ldr pc, [r1, r0]", tmp_path)
    decisions, _ = track(machine, {0: 0, 1: BOARD.ram_start}, {0: mask})
    assert ("alignment" in decisions) == unaligned


@pytest.mark.parametrize(("mask", "expected"), [(0x8000, {"branch"}), (0x7FFF, set())])
def test_msp430_xor_with_itself_keeps_the_sign_in_the_overflow_flag(mask, expected, tmp_path):
    machine = msp430_tools.assemble("xor r12, r12; jl 1f; nop; 1: ret", tmp_path)
    decisions, masks = track(machine, {}, {12: mask})
    assert (decisions, masks[12]) == (expected, 0)


@pytest.mark.parametrize(("mask", "expected"), [(0x10, {"branch"}), (0x01, set())])
def test_msp430_sleep_that_a_secret_decides(mask, expected, tmp_path):
    machine = msp430_tools.assemble("mov r12, r2; ret", tmp_path)
    assert track(machine, {}, {12: mask})[0] == expected


@pytest.mark.parametrize(("high_byte", "expected"), [(0xFF, 1), (0x00, 0)])
def test_avr_carry_from_a_secret_pointer_into_rampz(high_byte, expected, tmp_path):
    machine = avr_programs.assemble("elpm r0, Z+; in r2, 0x3b; ret", tmp_path)
    _, masks = track(machine, {30: 0xFF, 31: high_byte}, {30: 1})
    assert masks[2] == expected


def test_avr_io_register_keeps_its_secret_for_the_next_call(tmp_path):
    machine = avr_programs.assemble("in r2, 0; out 0, r24; ret", tmp_path)
    tracker, main = Tracker(machine, Map()), machine.program.symbols["main"].start
    for masks, expected in [({24: 0x0F}, 0), ({}, 0x0F), ({}, 0)]:
        tracker.call(main, masks)
        assert tracker.engine.register_masks()[2] == expected
