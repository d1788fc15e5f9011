//! Words of one trace, or of several side by side.
//!
//! The noise and the front end are written once, for these. They use only integer and
//! basic IEEE operations, which Rust never fuses or reorders, so every kind gives the same bits.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Shl, Sub};

/// Samples leave the front end this many at a time.
pub const TILE: usize = 32;

pub trait Numbers:
    Copy
    + From<u32>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<u32, Output = Self>
{
    type Real: Real<Self>;

    /// `value` gets the number of each trace.
    fn of_each(value: impl FnMut(usize) -> u32) -> Self;
    fn of(&self, trace: usize) -> u32;
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn rotate_left(self, amount: u32) -> Self;
    fn shift_signed(self, amount: u32) -> Self;
    /// All ones if it is below the limit, and otherwise zero.
    fn mask_if_below(self, limit: u32) -> Self;
    /// Reads it as signed.
    fn to_real(self) -> Self::Real;
    /// Passes the low halves of each trace's words to `take`, with that trace's number.
    fn by_trace(tile: &[Self; TILE], take: impl FnMut(usize, [i16; TILE]));
}

pub trait Real<W>:
    Copy + From<f32> + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    fn from_bits(bits: W) -> Self;
    fn bits(self) -> W;
    fn root(self) -> Self;
    fn within(self, lowest: f32, highest: f32) -> Self;

    #[inline(always)]
    fn scaled(self, factor: f32) -> Self {
        self * factor.into()
    }
}

impl Numbers for u32 {
    type Real = f32;

    fn of_each(mut value: impl FnMut(usize) -> u32) -> Self {
        value(0)
    }

    fn of(&self, _: usize) -> u32 {
        *self
    }

    fn plus(self, other: Self) -> Self {
        self.wrapping_add(other)
    }

    fn minus(self, other: Self) -> Self {
        self.wrapping_sub(other)
    }

    fn rotate_left(self, amount: u32) -> Self {
        self.rotate_left(amount)
    }

    fn shift_signed(self, amount: u32) -> Self {
        (self as i32 >> amount) as u32
    }

    fn mask_if_below(self, limit: u32) -> Self {
        u32::from(self < limit).wrapping_neg()
    }

    fn to_real(self) -> f32 {
        self as i32 as f32
    }

    #[inline(always)]
    fn by_trace(tile: &[Self; TILE], mut take: impl FnMut(usize, [i16; TILE])) {
        take(0, tile.map(|word| word as i16));
    }
}

impl Real<u32> for f32 {
    fn from_bits(bits: u32) -> Self {
        f32::from_bits(bits)
    }

    fn bits(self) -> u32 {
        self.to_bits()
    }

    fn root(self) -> Self {
        self.sqrt()
    }

    fn within(self, lowest: f32, highest: f32) -> Self {
        self.clamp(lowest, highest)
    }
}
