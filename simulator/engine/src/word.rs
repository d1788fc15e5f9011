//! The values that instructions compute with.
//!
//! Each instruction is written once, for any [`Word`]. A `u32` is the plain kind,
//! [`crate::lanes`] has one for many traces at once, and [`crate::secrets`] one with secret bits. A word cannot be compared
//! or turned into a number, except by [`crate::domain::Domain::decide`]. So an instruction cannot
//! compute a result, or choose what to do, without passing on what the word knows.

use std::ops::{BitAnd, BitOr, BitXor, Index, IndexMut, Not, Shl, Shr};

/// A function that a word may keep, to call it later.
pub trait Pure<In, Out>: Fn(In) -> Out + Copy + Send + Sync + 'static {}

impl<In, Out, F: Fn(In) -> Out + Copy + Send + Sync + 'static> Pure<In, Out> for F {}

/// 32 bits. A narrower value has zeros above it, and a flag or a condition is 0 or 1.
pub trait Word:
    Copy
    + From<u32>
    + Not<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + BitAnd<u32, Output = Self>
    + BitOr<u32, Output = Self>
    + BitXor<u32, Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    const ZERO: Self;
    const ONE: Self;
    /// Whether a core should notice that both inputs are one register, as in `sub r0, r0`. The
    /// value is the same either way, but the result then has fewer secret bits.
    const HAS_SECRETS: bool;

    fn shift(self, kind: Shift, amount: Self) -> Self;
    fn swap_bytes(self) -> Self;
    fn reverse_bits(self) -> Self;
    fn leading_zeros(self) -> Self;
    fn is_zero(self) -> Self;
    /// Returns the sum and the carry out.
    fn add_with_carry(self, other: Self, carry: Self) -> [Self; 2];
    /// Returns the low and the high word of the unsigned product.
    fn multiply(self, other: Self) -> [Self; 2];
    /// The product plus a low and a high word, plus `extra`. Returns the low and the high word.
    fn multiply_add(self, other: Self, signed: bool, addend: [Self; 2], extra: Self) -> [Self; 2];
    /// Rounds towards zero. Dividing by zero gives zero.
    fn divide(self, other: Self, signed: bool) -> Self;
    /// Any function of a word of a few bits. Every value of the secret ones is tried.
    fn look_up(self, table: impl Pure<u32, u32>) -> Self;
    /// Any function at all. One secret bit in the inputs makes all of the results secret, and no
    /// solver can see through it.
    fn compute<const INPUTS: usize, const RESULTS: usize>(
        inputs: [Self; INPUTS],
        function: impl Pure<[u32; INPUTS], [u32; RESULTS]>,
    ) -> [Self; RESULTS];

    #[inline(always)]
    fn bit(self, index: u32) -> Self {
        self >> index & 1
    }

    #[inline(always)]
    fn low(self, width: u32) -> Self {
        self & u32::MAX >> (32 - width)
    }

    #[inline(always)]
    fn equals(self, other: Self) -> Self {
        (self ^ other).is_zero()
    }

    /// Says of a word of four bits that it can have none of `values`, a bit for each, `unless`
    /// something is so. [`Word::look_up`] may then leave those out.
    fn with_impossible(self, _values: u16, _unless: Self) -> Self {
        self
    }

    /// For a word that is below 32.
    #[inline(always)]
    fn picks_bit_of(self, table: u32) -> Self {
        if Self::HAS_SECRETS {
            return self.look_up(move |index| table >> index & 1);
        }
        Self::from(table).shift(Shift::Right, self) & 1
    }

    #[inline(always)]
    fn is_below(self, limit: u32) -> Self {
        self.add_with_carry((!limit).into(), Self::ONE)[1] ^ 1
    }

    #[inline(always)]
    fn is_not_zero(self) -> Self {
        self.is_zero() ^ 1
    }

    fn rotate_right(self, amount: u32) -> Self {
        self.shift(Shift::RotateRight, amount.into())
    }

    fn plus(self, other: impl Into<Self>) -> Self {
        self.add_with_carry(other.into(), Self::ZERO)[0]
    }

    fn minus(self, other: impl Into<Self>) -> Self {
        !(!self).plus(other)
    }

    /// The same value, which was found at `address`: all of it is secret if the address is.
    fn found_at(self, address: Self) -> Self {
        self ^ Self::compute([address], |_| [0])[0]
    }
}

/// A word that a power model can count the bits of.
pub trait Counted: Word + Default {
    /// How many bits are 1.
    fn weight(self) -> Self;

    #[inline(always)]
    fn times(self, factor: u32) -> Self {
        self.multiply(factor.into())[0]
    }
}

impl Counted for u32 {
    #[inline(always)]
    fn weight(self) -> Self {
        self.count_ones()
    }
}

/// Copies bit `width - 1` into the bits above it.
#[inline(always)]
pub fn sign_extend<W: Word>(value: W, width: u32) -> W {
    (value << (32 - width)).shift(Shift::SignedRight, (32 - width).into())
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shift {
    Left,
    Right,
    SignedRight,
    RotateRight,
}

/// What an adder of some width puts out.
pub struct Sum<W> {
    pub result: W,
    pub carry: W,
    pub overflow: W,
}

impl<W: Word> Sum<W> {
    /// `a` and `b` have no bits above `width`.
    #[inline(always)]
    pub fn of(a: W, b: W, carry: W, width: u32) -> Self {
        let [sum, carry] = a.add_with_carry(b, carry);
        let overflow = ((a ^ sum) & (b ^ sum)).bit(width - 1);
        let carry = if width == 32 { carry } else { sum.bit(width) };
        Self { result: sum.low(width), carry, overflow }
    }

    /// The sum of a value and itself. That is a shift, so no secret bit spreads.
    #[inline(always)]
    pub fn doubled(a: W, carry: W, width: u32) -> Self {
        let result = (a << 1 | carry).low(width);
        Self { result, carry: a.bit(width - 1), overflow: (a ^ result).bit(width - 1) }
    }
}

/// All the data that a core holds, its flags included. There are as many as a byte can name, so
/// that no access needs a bounds check.
#[derive(Clone)]
pub struct Registers<W = u32>(pub [W; 256]);

impl Default for Registers {
    fn default() -> Self {
        Self([0; 256])
    }
}

impl<W> Index<u8> for Registers<W> {
    type Output = W;

    #[inline(always)]
    fn index(&self, register: u8) -> &W {
        &self.0[usize::from(register)]
    }
}

impl<W> IndexMut<u8> for Registers<W> {
    fn index_mut(&mut self, register: u8) -> &mut W {
        &mut self.0[usize::from(register)]
    }
}

fn split(wide: u64) -> [u32; 2] {
    [wide as u32, (wide >> 32) as u32]
}

impl Word for u32 {
    const ZERO: Self = 0;
    const ONE: Self = 1;
    const HAS_SECRETS: bool = false;

    #[inline(always)]
    fn shift(self, kind: Shift, amount: Self) -> Self {
        match kind {
            Shift::Left => self.checked_shl(amount).unwrap_or(0),
            Shift::Right => self.checked_shr(amount).unwrap_or(0),
            Shift::SignedRight => (self as i32 >> amount.min(31)) as u32,
            Shift::RotateRight => self.rotate_right(amount),
        }
    }

    fn swap_bytes(self) -> Self {
        self.swap_bytes()
    }

    fn reverse_bits(self) -> Self {
        self.reverse_bits()
    }

    fn leading_zeros(self) -> Self {
        self.leading_zeros()
    }

    fn divide(self, other: Self, signed: bool) -> Self {
        match other {
            0 => 0,
            _ if signed => (self as i32).wrapping_div(other as i32) as u32,
            _ => self / other,
        }
    }

    fn is_zero(self) -> Self {
        (self == 0).into()
    }

    fn is_below(self, limit: u32) -> Self {
        (self < limit).into()
    }

    fn add_with_carry(self, other: Self, carry: Self) -> [Self; 2] {
        split(u64::from(self) + u64::from(other) + u64::from(carry))
    }

    fn multiply(self, other: Self) -> [Self; 2] {
        split(u64::from(self) * u64::from(other))
    }

    #[inline(always)]
    fn multiply_add(self, other: Self, signed: bool, addend: [Self; 2], extra: Self) -> [Self; 2] {
        let widen = |word: u32| if signed { word as i32 as u64 } else { word.into() };
        let addend = u64::from(addend[1]) << 32 | u64::from(addend[0]);
        let product = widen(self).wrapping_mul(widen(other));
        split(product.wrapping_add(addend).wrapping_add(extra.into()))
    }

    #[inline(always)]
    fn look_up(self, table: impl Pure<u32, u32>) -> Self {
        table(self)
    }

    #[inline(always)]
    fn compute<const INPUTS: usize, const RESULTS: usize>(
        inputs: [Self; INPUTS],
        function: impl Pure<[u32; INPUTS], [u32; RESULTS]>,
    ) -> [Self; RESULTS] {
        function(inputs)
    }
}
