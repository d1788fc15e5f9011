"""The Cortex-M4 cycle counts in docs/simulator.md."""

import pytest
from helpers import BOARD, assemble

RETURN_CYCLES = 3


@pytest.mark.parametrize(
    ("code", "cycles"),
    [
        ("adds r2, r3; eor r2, r3, r2, lsl #3", 2),
        ("mul r2, r3, r2; umull r2, r3, r2, r3; umaal r2, r3, r0, r1", 3),
        ("ldr r2, [r0]", 2),
        ("ldr r2, [r0]; ldr r3, [r1]; ldr r2, [r1, #4]", 4),
        ("ldr r2, [r0]; ldr r3, [r2]", 4),
        ("adds r0, #4; ldr r2, [r0]", 4),
        ("ldr r2, [r0, #1]", 4),
        ("ldr r2, [r0, #2]", 3),
        ("str r2, [r0]; str r2, [r1]", 2),
        ("str r2, [r0, r3]", 2),
        ("ldr r2, [r0]; str r2, [r1]", 2),
        ("str r2, [r1]; ldr r2, [r0]", 4),
        ("ldrd r2, r3, [r0]", 3),
        ("ldm r0, {r1, r2, r3}", 4),
        ("stm r0!, {r1, r2, r3}", 4),
        ("b 1f; 1:", 2),
        ("b 1f; 1: nop.w", 4),
        ("cmp r0, r0; bne 1f; 1:", 2),
        ("cmp r0, r0; beq 1f; 1:", 3),
        ("cmp r0, r0; itt eq; eoreq r2, r3; eoreq r3, r2", 3),
        ("cmp r0, r0; itt ne; eorne r2, r3; eorne r3, r2", 3),
        ("cmp.w r0, r0; itt ne; eorne r2, r3; eorne r3, r2", 4),
        ("udiv r2, r3, r0", 2),
        ("mvns r2, r3; movs r3, #1; udiv r2, r2, r3", 14),
    ],
)
def test_cycles(code, cycles, tmp_path):
    machine = assemble(f"{code}\nbx lr", tmp_path)
    machine.engine.write(BOARD.ram_start, BOARD.ram_start.to_bytes(4, "little"))
    assert (
        machine.call("main", BOARD.ram_start, BOARD.ram_start + 64, 0, 0) == cycles + RETURN_CYCLES
    )


def test_the_chips_own_counter_agrees_and_needs_enabling(tmp_path):
    code = """
        ldr r2, =0xe000edfc; str r0, [r2]
        ldr r2, =0xe0001000; movs r3, #1; str r3, [r2]
        nop; ldr r1, [r2, #4]; .rept 100; adds r3, #1; .endr; ldr r0, [r2, #4]
        subs r0, r1; bx lr"""
    for enable, counted in [(1 << 24, 102), (0, 0)]:
        machine = assemble(code, tmp_path)
        machine.call("main", enable)
        assert machine.engine.registers()[0] == counted
