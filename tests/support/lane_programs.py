"""Random programs whose data comes from the serial line, so that each trace takes its own path.

Each is put behind a board's firmware, which boots the chip and has the trigger's functions.
"""

from dataclasses import replace

import arm_programs
import avr_programs
import helpers
import msp430_programs as msp430
import numpy as np

from leaklab import firmware, hardware
from leaklab.simulator.machine import Machine
from leaklab.simulator.program import Program, read_elf


def _firmware(board):
    program = read_elf(firmware.build("gcm-nct", board.name).elf, board)
    return program, *(program.symbols[f"board_trigger_{edge}"].start for edge in ("high", "low"))


def _bytes(rng, edges, count, width):
    """Some columns are the same in every row, and many values are rare cases."""
    draw = [lambda: rng.randrange(256), lambda: rng.choice(edges) & 255]
    rows = np.array([[rng.choice(draw)() for _ in range(width)] for _ in range(count)], np.uint8)
    same = [rng.random() < 0.3 for _ in range(width)]
    rows[:, same] = rows[0, same]
    return rows


class Arm:
    START, PC = 0x4000, 15

    def __init__(self, core, rng, count, folder):
        nano = hardware.board("cwnano")  # every core runs its code
        self.board = replace(nano, core=core, flash_bytes=1 << 20, ram_bytes=0xA000)
        self.rng, self.core, generator = rng, core, arm_programs.Generator(rng)
        pieces = [generator.piece() for _ in range(20 * count)]
        pieces = arm_programs.sort_by_core(pieces, core, folder)[0]
        pieces += arm_programs.extensions(rng, core, count)
        base, high, low = _firmware(nano)
        listings = ["\n".join(rng.sample(pieces, rng.choice([2, 8, 30]))) for _ in range(count)]
        block = self.board.ram_start + 0x2800 - 256
        source = f".org {self.START}\n" + "".join(
            f"""
            .type p{n}, %function
            p{n}: ldr r0, =0x40013824; ldr r1, ={block}; ldr r2, ={block + 512}
            9: ldr r3, [r0]; strb r3, [r1]; adds r1, #1; cmp r1, r2; bne 9b
            ldr r0, ={self.board.ram_start + 0x7800}; mov sp, r0; ldr r0, ={high | 1}; blx r0
            ldr r7, ={block}; ldm r7!, {{r0-r6}}; mov r8, r0; mov r9, r1; mov r10, r2; mov r12, r3
            mov lr, r4; ldm r7!, {{r0-r6}}; msr apsr_nzcvq, r0
            ldr r7, ={self.board.ram_start + 0x5000}; mov r11, r7; ldr r7, ={block + 256}
            b 8f; .ltorg; .skip 16
            8: {code}
            push {{r0-r7}}; ldr r0, ={low | 1}; blx r0; ldr r0, =0x4001381c
            9: ldr r1, [r0]; b 9b
            .ltorg
            """
            for n, code in enumerate(listings)
        )
        own = helpers.assemble(source, folder, self.board).program
        self.program = Program(base.flash.ljust(self.START) + own.flash[self.START :])
        self.starts = [own.symbols[f"p{n}"].start for n in range(count)]

    def requests(self, count):
        rows = _bytes(self.rng, arm_programs.EDGE_VALUES, count, 512)
        words = rows.view("<u4")
        for row in words:
            row[7:14] = arm_programs.random_registers(self.rng, self.core)[:7]
        if self.rng.random() < 0.8:  # r6 is an index, and lanes that are aligned differently leave
            words[:, 13] = words[:, 13] & ~np.uint32(3) | words[0, 13] & 3
        return rows


class Avr:
    START, PC = 0x4000, 33

    def __init__(self, core, rng, count, folder):
        self.rng, self.board = rng, avr_programs.XMEGA
        base, high, low = _firmware(self.board)
        generator = avr_programs.Generator(rng)
        listings = [generator.program(rng.choice([2, 8, 30])) for _ in range(count)]
        look_up = "ldi r31, 0xff; lpm r3, Z; ldi r31, 0x25; st Z, r4; mov r30, r5; ld r6, Z"
        source = [f".org {self.START}; subroutine: inc r2; ret"]
        for n, code in enumerate(listings):
            source += [f".type p{n}, @function; p{n}: call {high}"]
            source += [f"lds r{register}, 0x8a0" for register in range(32)]
            source += [look_up, code, *(f"push r{register}" for register in range(32))]
            source += [f"call {low}; 9: lds r0, 0x8a1; rjmp 9b"]
        constants = avr_programs.CONSTANTS
        source += [f".org {constants.start}", *(f".byte {rng.randrange(256)}" for _ in constants)]
        own = avr_programs.assemble("\n".join(source), folder).program
        self.program = Program(base.flash.ljust(self.START) + own.flash[self.START :])
        self.starts = [own.symbols[f"p{n}"].start for n in range(count)]

    def requests(self, count):
        return _bytes(self.rng, avr_programs.EDGE_VALUES, count, 32)


class _GeneratorThatStays(msp430.Generator):
    def leave(self):
        return self


class Msp430:
    START, PC = 0x9000, 0
    RECEIVED, STATUS = 0x5CC, 0x5DC

    def __init__(self, core, rng, count, folder):
        self.rng, self.board = rng, hardware.board("cw308-msp430")
        base, high, low = _firmware(self.board)
        image = bytearray(base.flash)
        self.starts, start = [], self.START
        for _ in range(count):
            code = _GeneratorThatStays(start, rng).emit("call", msp430.immediate(high))
            for register in map(msp430.register, msp430.DATA):
                code.emit("mov", msp430.absolute(self.RECEIVED), register).emit("swpb", register)
                code.emit("bis", msp430.absolute(self.RECEIVED), register)
            code.program(rng.choice([2, 8, 30]))
            for register in map(msp430.register, msp430.DATA):
                code.emit("push", register)
            code.emit("call", msp430.immediate(low))
            code.emit("mov", msp430.absolute(self.STATUS), msp430.register(msp430.DATA[0]))
            code.jump(7, -3)
            image[start - self.board.flash_start : code.here - self.board.flash_start] = bytes(code)
            self.starts.append(start)
            start = code.here
        self.program = Program(bytes(image))

    def requests(self, count):
        return _bytes(self.rng, msp430.EDGE_VALUES, count, 2 * len(msp430.DATA))


def programs_for(core, rng, count, folder):
    kind = {"avr-xmega": Avr, "msp430": Msp430}.get(core, Arm)
    return kind(core, rng, count, folder)


def machines_at_each_start(programs):
    machine = Machine(programs.program, programs.board, cycle_limit=100_000)
    machine.boot()
    for start in programs.starts:
        registers = machine.engine.registers()
        registers[programs.PC] = start
        machine.engine.set_registers(registers)
        yield machine.snapshot()
