//! Saturation and the Cortex-M4's DSP extension. Ciphers seldom use these, so each is decoded as it
//! runs. All take one cycle.

use super::Execution;
use super::decode32::{register, split_imm5};
use super::instruction::{
    GREATER_OR_EQUAL, Instruction, PC, SATURATED, ZERO, bit, bits, sign_extend,
};
use crate::domain::Domain;
use crate::observer::Activity;
use crate::terms::Term;
use crate::word::Word;

const PARALLEL: u32 = 0b1_1111_0101;
const LONG_MULTIPLY: u32 = 0b1_1111_0111;

impl<W: Word, D: Domain<Word = W> + ?Sized> Execution<'_, D> {
    /// Says what the instruction reads and writes. [`Unit`] does the arithmetic.
    #[inline(always)]
    pub fn dsp(&mut self, i: &Instruction) {
        let code = i.operand.mask;
        let [n, a, d, m] = [16, 12, 8, 0].map(|at| register(code, at));
        let (saturates, multiplies) = (bits(code, 31, 24) == 0xf3, bits(code, 31, 24) == 0xfb);
        let (long, parallel) =
            (bits(code, 31, 23) == LONG_MULTIPLY, bits(code, 31, 23) == PARALLEL);
        let selects = parallel && bits(code, 22, 20) == 2 && bits(code, 7, 4) == 8;
        let inputs =
            [(n, true), (m, !saturates), (a, multiplies), (d, long), (GREATER_OR_EQUAL, selects)]
                .map(|(register, used)| self.get(if used { register } else { ZERO }));
        self.domain.operands(inputs[0], inputs[1]);
        self.issue(i, Term::Alu);
        let [result, low, saturated, greater_or_equal] =
            W::compute(inputs, move |inputs| results(code, inputs).expect("checked when decoded"));
        let [saturated] =
            W::compute([self.registers[SATURATED], saturated], |[old, new]| [old | new]);
        self.set_special(SATURATED, saturated, 1);
        if parallel && bits(code, 7, 4) & 0b1011 == 0 {
            self.set_special(GREATER_OR_EQUAL, greater_or_equal, 4);
        }
        if multiplies {
            let (low, high) = if long { (low, Some(result)) } else { (result, None) };
            self.domain.multiplier([inputs[0], inputs[1]], low, high, 1);
        }
        self.domain.result(if long { low } else { result }, true);
        if long {
            self.set(a, low);
        }
        self.set(d, result);
        self.tick(if multiplies { Activity::Multiply } else { Activity::Alu });
    }
}

pub fn is_instruction(code: u32) -> bool {
    results(code, [0; 5]).is_some()
}

/// Returns the result, the low word of a 64-bit one, and the Q and GE flags. Returns `None` for an
/// encoding that is not an instruction.
#[inline(never)]
fn results(code: u32, [n, m, a, d, greater_or_equal]: [u32; 5]) -> Option<[u32; 4]> {
    let (mut unit, mut low) = (Unit { saturated: false, greater_or_equal }, 0);
    let result = match bits(code, 31, 23) {
        0b1_1101_0101 => {
            let from_m = if bit(code, 5) { 0x0000_ffff } else { 0xffff_0000 };
            shifted(m, bit(code, 5), split_imm5(code)) & from_m | n & !from_m
        }
        0b1_1110_0110 | 0b1_1110_0111 => unit.saturate_to_width(code, n),
        0b1_1111_0100 if bits(code, 22, 21) == 1 && bits(code, 7, 6) == 0b10 => {
            let addend = if register(code, 16) == PC { 0 } else { n };
            let bytes = m.rotate_right(8 * bits(code, 5, 4));
            pack(16, |i| lane(addend, i, 16, false) + lane(bytes, 2 * i, 8, !bit(code, 20)))
        }
        PARALLEL if !bit(code, 7) => unit.parallel(code, n, m)?,
        PARALLEL => unit.saturating_or_select(code, n, m)?,
        0b1_1111_0110 => unit.short_multiply(code, n, m, a)?,
        LONG_MULTIPLY => {
            let sum =
                (u64::from(d) << 32 | u64::from(a)).wrapping_add(long_product(code, n, m)? as u64);
            low = sum as u32;
            (sum >> 32) as u32
        }
        _ => return None,
    };
    Some([result, low, unit.saturated.into(), unit.greater_or_equal])
}

/// Lane `index` of a word, as a number.
fn lane(word: u32, index: u32, width: u32, signed: bool) -> i64 {
    let raw = bits(word, (index + 1) * width - 1, index * width);
    if signed { (sign_extend(raw, width) as i32).into() } else { raw.into() }
}

fn pack(width: u32, mut value: impl FnMut(u32) -> i64) -> u32 {
    (0..32 / width).map(|index| bits(value(index) as u32, width - 1, 0) << (index * width)).sum()
}

fn clamp(value: i64, width: u32, signed: bool) -> i64 {
    if signed {
        value.clamp(-(1 << (width - 1)), (1 << (width - 1)) - 1)
    } else {
        value.clamp(0, (1 << width) - 1)
    }
}

fn whole(word: u32) -> i64 {
    (word as i32).into()
}

/// A left shift, or an arithmetic right shift in which 0 stands for 32.
fn shifted(word: u32, right: bool, amount: u32) -> u32 {
    match (right, amount) {
        (false, _) => word << amount,
        (true, 0) => (whole(word) >> 32) as u32,
        (true, _) => (whole(word) >> amount) as u32,
    }
}

/// The arithmetic that uses the Q and GE flags.
struct Unit {
    saturated: bool,
    greater_or_equal: u32,
}

impl Unit {
    /// Clamps, and remembers in Q that it had to.
    fn saturate(&mut self, value: i64, width: u32, signed: bool) -> i64 {
        let clamped = clamp(value, width, signed);
        self.saturated |= clamped != value;
        clamped
    }

    fn saturate_to_width(&mut self, code: u32, n: u32) -> u32 {
        let signed = !bit(code, 23);
        let width = bits(code, 4, 0) + u32::from(signed);
        match (bit(code, 21), split_imm5(code)) {
            (true, 0) => pack(16, |i| self.saturate(lane(n, i, 16, true), width, signed)),
            (right, amount) => {
                self.saturate(whole(shifted(n, right, amount)), width, signed) as u32
            }
        }
    }

    fn parallel(&mut self, code: u32, n: u32, m: u32) -> Option<u32> {
        // Which lanes subtract, and whether the halves of m are exchanged.
        let (width, subtracts, exchange) = match bits(code, 22, 20) {
            0b000 => (8, 0b0000, 0),
            0b100 => (8, 0b1111, 0),
            0b001 => (16, 0b00, 0),
            0b101 => (16, 0b11, 0),
            0b010 => (16, 0b01, 1),
            0b110 => (16, 0b10, 1),
            _ => return None,
        };
        let signed = !bit(code, 6);
        let exact = |i| {
            let (a, b) = (lane(n, i, width, signed), lane(m, i ^ exchange, width, signed));
            if bit(subtracts, i) { a - b } else { a + b }
        };
        match bits(code, 5, 4) {
            0b00 => {
                let at_least = |i| if signed || bit(subtracts, i) { 0 } else { 1 << width };
                self.greater_or_equal = (0..4)
                    .map(|byte| {
                        u32::from(exact(byte * 8 / width) >= at_least(byte * 8 / width)) << byte
                    })
                    .sum();
                Some(pack(width, exact))
            }
            0b01 => Some(pack(width, |i| clamp(exact(i), width, signed))),
            0b10 => Some(pack(width, |i| exact(i) >> 1)),
            _ => None,
        }
    }

    fn saturating_or_select(&mut self, code: u32, n: u32, m: u32) -> Option<u32> {
        match (bits(code, 22, 20), bits(code, 6, 4)) {
            (0b000, 0b000..=0b011) => {
                let n = if bit(code, 4) { self.saturate(2 * whole(n), 32, true) } else { whole(n) };
                Some(
                    self.saturate(if bit(code, 5) { whole(m) - n } else { whole(m) + n }, 32, true)
                        as u32,
                )
            }
            (0b010, 0b000) => Some(pack(8, |i| {
                lane(if bit(self.greater_or_equal, i) { n } else { m }, i, 8, false)
            })),
            _ => None,
        }
    }

    fn short_multiply(&mut self, code: u32, n: u32, m: u32, a: u32) -> Option<u32> {
        let addend = if register(code, 12) == PC { 0 } else { whole(a) };
        let top_word = |product: i64| {
            let rounding = i64::from(bit(code, 4)) << 31;
            Some(((addend << 32).wrapping_add(product).wrapping_add(rounding) >> 32) as u32)
        };
        let product = match (bits(code, 22, 20), bits(code, 7, 4)) {
            (0b001, 0..=3) => halves_product(code, n, m),
            (0b010, 0 | 1) => dual_product(code, n, m, 1),
            (0b011, 0 | 1) => (whole(n) * lane(m, bits(code, 4, 4), 16, true)) >> 16,
            (0b100, 0 | 1) => dual_product(code, n, m, -1),
            (0b101, 0 | 1) => return top_word(whole(n) * whole(m)),
            (0b110, 0 | 1) => return top_word(-whole(n) * whole(m)),
            (0b111, 0) => {
                let distance: i64 =
                    (0..4).map(|i| (lane(n, i, 8, false) - lane(m, i, 8, false)).abs()).sum();
                return Some((distance + addend) as u32);
            }
            _ => return None,
        };
        self.saturate(product + addend, 32, true); // sets Q, but the result wraps
        Some((product + addend) as u32)
    }
}

fn halves_product(code: u32, n: u32, m: u32) -> i64 {
    lane(n, bits(code, 5, 5), 16, true) * lane(m, bits(code, 4, 4), 16, true)
}

fn dual_product(code: u32, n: u32, m: u32, sign: i64) -> i64 {
    let product = |i| lane(n, i, 16, true) * lane(m, i ^ bits(code, 4, 4), 16, true);
    product(0) + sign * product(1)
}

fn long_product(code: u32, n: u32, m: u32) -> Option<i64> {
    match (bits(code, 22, 20), bits(code, 7, 4)) {
        (0b100, 0b1000..=0b1011) => Some(halves_product(code, n, m)),
        (0b100, 0b1100 | 0b1101) => Some(dual_product(code, n, m, 1)),
        (0b101, 0b1100 | 0b1101) => Some(dual_product(code, n, m, -1)),
        _ => None,
    }
}
