//! Results and flags. Inputs and results have no bits above their width.

use super::instruction::status::{CARRY, NEGATIVE, OVERFLOW, ZERO};
use super::instruction::{Binary, Condition, Unary, Width};
use crate::word::{Sum, Word, sign_extend};

pub struct Outcome<W> {
    pub value: W,
    /// As in the status register. `None` leaves them alone.
    pub flags: Option<W>,
}

/// `one_register` says that the source is the destination: see [`Word::HAS_SECRETS`].
#[inline(always)]
pub fn binary<W: Word>(
    op: Binary,
    width: Width,
    [source, destination]: [W; 2],
    one_register: bool,
    status: W,
) -> Outcome<W> {
    let (bits, carry) = (width.bits(), status.bit(CARRY));
    // Where a register cancels itself, its value makes no difference.
    let (a, b) = if one_register { (W::ZERO, W::ZERO) } else { (source, destination) };
    let inverse = (!a).low(bits);
    match op {
        Binary::Mov => plain(source),
        Binary::Add | Binary::Addc => {
            let carry = if matches!(op, Binary::Addc) { carry } else { W::ZERO };
            match one_register {
                true => flagged(width, Sum::doubled(source, carry, bits)),
                false => flagged(width, Sum::of(source, destination, carry, bits)),
            }
        }
        Binary::Subc => flagged(width, Sum::of(inverse, b, carry, bits)),
        Binary::Sub | Binary::Cmp => flagged(width, Sum::of(inverse, b, W::ONE, bits)),
        Binary::Dadd => {
            let [sum, carry] =
                W::compute([source, destination, carry], move |x| add_decimal(bits, x));
            flagged(width, Sum { result: sum.low(bits), carry: carry.bit(0), overflow: W::ZERO })
        }
        Binary::Bit | Binary::And => logical(width, source & destination, W::ZERO),
        Binary::Bic => plain(inverse & b),
        Binary::Bis => plain(source | destination),
        Binary::Xor => logical(width, a ^ b, (source & destination).bit(bits - 1)),
    }
}

#[inline(always)]
pub fn unary<W: Word>(op: Unary, width: Width, value: W, status: W) -> Outcome<W> {
    let sign = width.bits() - 1;
    match op {
        Unary::Rrc | Unary::Rra => {
            let top = if matches!(op, Unary::Rrc) { status.bit(CARRY) } else { value.bit(sign) };
            let result = value >> 1 | top << sign;
            flagged(width, Sum { result, carry: value.bit(0), overflow: W::ZERO })
        }
        Unary::Swpb => plain(value.swap_bytes() >> 16),
        Unary::Sxt => logical(width, sign_extend(value, 8).low(16), W::ZERO),
    }
}

#[inline(always)]
pub fn holds<W: Word>(condition: Condition, status: W) -> W {
    match condition {
        Condition::NotZero => status.bit(ZERO) ^ 1,
        Condition::Zero => status.bit(ZERO),
        Condition::NoCarry => status.bit(CARRY) ^ 1,
        Condition::Carry => status.bit(CARRY),
        Condition::Negative => status.bit(NEGATIVE),
        Condition::GreaterOrEqual => status.bit(NEGATIVE) ^ status.bit(OVERFLOW) ^ 1,
        Condition::Less => status.bit(NEGATIVE) ^ status.bit(OVERFLOW),
        Condition::Always => W::ONE,
    }
}

#[inline(always)]
fn plain<W>(value: W) -> Outcome<W> {
    Outcome { value, flags: None }
}

#[inline(always)]
fn flagged<W: Word>(width: Width, Sum { result, carry, overflow }: Sum<W>) -> Outcome<W> {
    let flags = carry << CARRY
        | result.is_zero() << ZERO
        | result.bit(width.bits() - 1) << NEGATIVE
        | overflow << OVERFLOW;
    Outcome { value: result, flags: Some(flags) }
}

#[inline(always)]
fn logical<W: Word>(width: Width, result: W, overflow: W) -> Outcome<W> {
    flagged(width, Sum { result, carry: result.is_not_zero(), overflow })
}

/// Returns the sum and the carry. The chip leaves V undefined, and the sum too if a digit is
/// over 9.
#[inline(always)]
fn add_decimal(bits: u32, [a, b, mut carry]: [u32; 3]) -> [u32; 2] {
    let mut sum = 0;
    for shift in (0..bits).step_by(4) {
        let digit = (a >> shift & 15) + (b >> shift & 15) + carry;
        carry = (digit > 9).into();
        sum |= ((digit + 6 * carry) & 15) << shift;
    }
    [sum, carry]
}
