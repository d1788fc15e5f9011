//! Results with their flags.
//!
//! Each flag has a register of its own, and is bit 7 there. The other bits mean nothing, which
//! saves the work of clearing them and of packing SREG for each instruction.

use super::instruction::flag::*;
use super::instruction::{FLAGS, Register};
use crate::word::{Registers, Sum, Word};

/// The flags that each kind of instruction writes.
pub const LOGIC: &[Register] = &[IS_ZERO, NEGATIVE, OVERFLOW, SIGN];
pub const LOGIC_AND_CARRY: &[Register] = &[CARRY, IS_ZERO, NEGATIVE, OVERFLOW, SIGN];
pub const ARITHMETIC: &[Register] = &[CARRY, IS_ZERO, NEGATIVE, OVERFLOW, SIGN, HALF_CARRY];

/// Returns SREG.
#[inline(always)]
pub fn status<W: Word>(registers: &Registers<W>) -> W {
    let mut status = W::ZERO;
    for flag in 0..8 {
        status = status | registers[FLAGS + flag].bit(7) << flag.into();
    }
    status
}

#[inline(always)]
pub fn set_status<W: Word>(registers: &mut Registers<W>, status: W) {
    for flag in 0..8 {
        registers[FLAGS + flag] = status << (7 - flag).into();
    }
}

/// A byte, and the flags that go with it, each as 0 or 1.
#[derive(Clone, Copy)]
pub struct Outcome<W> {
    pub result: W,
    pub carry: W,
    pub is_zero: W,
    overflow: W,
    half_carry: W,
}

impl<W: Word> Outcome<W> {
    /// As the flag's register holds it.
    #[inline(always)]
    pub fn flag(&self, flag: Register) -> W {
        match flag {
            CARRY => self.carry << 7,
            IS_ZERO => self.is_zero << 7,
            NEGATIVE => self.result,
            OVERFLOW => self.overflow << 7,
            SIGN => self.result ^ self.overflow << 7,
            _ => self.half_carry << 7,
        }
    }

    #[inline(always)]
    pub fn with_carry(self, carry: W) -> Self {
        Self { carry, ..self }
    }

    /// For the upper bytes of a long number, which is zero only if the lower bytes were too.
    #[inline(always)]
    pub fn above(self, lower_is_zero: W) -> Self {
        Self { is_zero: self.is_zero & lower_is_zero, ..self }
    }
}

#[inline(always)]
pub fn logic<W: Word>(result: W) -> Outcome<W> {
    let zero = W::ZERO;
    Outcome { result, carry: zero, is_zero: result.is_zero(), overflow: zero, half_carry: zero }
}

#[inline(always)]
pub fn add<W: Word>(a: W, b: W, carry: W) -> Outcome<W> {
    of_sum(Sum::of(a, b, carry, 8), a ^ b)
}

#[inline(always)]
pub fn double<W: Word>(a: W, carry: W) -> Outcome<W> {
    of_sum(Sum::doubled(a, carry, 8), W::ZERO)
}

/// The adder subtracts by adding the complement, and a borrow is the opposite of its carry.
#[inline(always)]
pub fn subtract<W: Word>(a: W, b: W, borrow: W) -> Outcome<W> {
    let sum = add(a, b ^ 0xff, borrow ^ 1);
    Outcome { carry: sum.carry ^ 1, half_carry: sum.half_carry ^ 1, ..sum }
}

#[inline(always)]
pub fn add_or_subtract<W: Word>(subtracts: bool, a: W, b: W, carry: W) -> Outcome<W> {
    if subtracts { subtract(a, b, carry) } else { add(a, b, carry) }
}

#[inline(always)]
fn of_sum<W: Word>(Sum { result, carry, overflow }: Sum<W>, without_carries: W) -> Outcome<W> {
    Outcome { carry, overflow, half_carry: (result ^ without_carries).bit(4), ..logic(result) }
}

/// `top` becomes bit 7 of the result. V is N xor C.
#[inline(always)]
pub fn shift_right<W: Word>(value: W, top: W) -> Outcome<W> {
    let carry = value.bit(0);
    Outcome { carry, overflow: carry ^ top, ..logic(value >> 1 | top << 7) }
}
