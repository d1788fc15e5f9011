//! The moves, loads and stores of the floating-point unit, in which compilers keep integers too.

use super::decode16::multiple;
use super::decode32::{at_offset, register, signed};
use super::instruction::*;

/// A single-precision register, or the low half of a double one, from its two fields.
fn float_register(code: u32, four_bits: u32, one_bit: u32, double: bool) -> Option<Register> {
    let (four, one) = (bits(code, four_bits + 3, four_bits), bits(code, one_bit, one_bit));
    (!double || one == 0).then_some(S0 + (four << 1 | one) as Register)
}

/// `None` for arithmetic.
pub fn decode(code: u32, pc: u32) -> Option<Instruction> {
    if bits(code, 31, 26) != 0b11_1011 || bits(code, 11, 9) != 0b101 {
        return None;
    }
    let (double, loads, t) = (bit(code, 8), bit(code, 20), register(code, 12));
    let d = float_register(code, 12, 22, double);
    let mov = |to, from| Instruction::mov(to, Operand::register(from));
    let pair = |to: [Register; 2], from: [Register; 2]| {
        Instruction::new(Op::MovePair, to[0], from[0], Operand::register(from[1])).with(to[1])
    };
    Some(match bits(code, 25, 21) {
        0b0_0010 if code & 0xd0 == 0x10 => {
            let m = float_register(code, 0, 5, double)?;
            let (core, float) = ([t, register(code, 16)], [m, m + 1]);
            if loads { pair(core, float) } else { pair(float, core) }
        }
        0b0_1000 | 0b0_1010 | 0b0_1100 | 0b0_1110 => {
            let op =
                [[Op::Str, Op::Ldr], [Op::Strd, Op::Ldrd]][usize::from(double)][usize::from(loads)];
            let offset = signed(4 * bits(code, 7, 0), bit(code, 23));
            Instruction { d: d?, ..at_offset(op, code, offset, pc) }.with(d? + 1)
        }
        0b0_0100..=0b0_0111 | 0b0_1001 | 0b0_1011 => {
            let op = [[Op::Stm, Op::Ldm], [Op::Stmdb, Op::Ldmdb]][usize::from(bit(code, 24))]
                [usize::from(loads)];
            let room = u32::from(S0 + 32 - d?);
            let count = Some(bits(code, 7, 0)).filter(|&count| count <= room)?;
            let list = u32::MAX.checked_shr(32 - count)?;
            multiple(op, register(code, 16), list, bit(code, 21))?.with(d?)
        }
        // With `double`, this is one half of a double register.
        0b1_0000 | 0b1_0001 if code & 0x7f == 0x10 && t != PC => {
            let n = float_register(code, 16, if double { 21 } else { 7 }, false)?;
            if loads { mov(t, n) } else { mov(n, t) }
        }
        0b1_0101 | 0b1_0111 if !double && code & 0x001f_00d0 == 0x0010_0040 => {
            mov(d?, float_register(code, 0, 5, false)?)
        }
        0b1_0101 | 0b1_0111 if code & 0x001f_00d0 == 0x0010_0040 => {
            let m = float_register(code, 0, 5, true)?;
            pair([d?, d? + 1], [m, m + 1])
        }
        0b1_0101 | 0b1_0111 if double && code & 0x0010_00f0 == 0x0010_0000 => {
            let exponent = if bit(code, 18) { 0x3fc0_0000 } else { 0x4000_0000 };
            let fraction = bits(code, 17, 16) << 20 | bits(code, 3, 0) << 16;
            let high = Operand::immediate(bits(code, 19, 19) << 31 | exponent | fraction);
            Instruction::new(Op::MovePair, d?, ZERO, high).with(d? + 1)
        }
        0b1_0101 | 0b1_0111 if !double && code & 0x0010_00f0 == 0x0010_0000 => {
            let exponent = if bit(code, 18) { 0x3e00_0000 } else { 0x4000_0000 };
            let fraction = bits(code, 17, 16) << 23 | bits(code, 3, 0) << 19;
            Instruction::mov(d?, Operand::immediate(bits(code, 19, 19) << 31 | exponent | fraction))
        }
        _ => return None,
    })
}
