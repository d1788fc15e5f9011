//! A word of each of several traces, in one vector.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Not, Shl, Shr, Sub};

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i16x32, i32x16, mask32x16, u32x16};

use super::{LANES, Set};
use crate::host_cpu::Vectors;
use crate::numbers::{Numbers, Real, TILE};
use crate::word::{Shift, Word};

#[derive(Clone, Copy)]
pub struct Lanes<V: Vectors>(u32x16<V>);

#[derive(Clone, Copy)]
pub struct RealLanes<V: Vectors>(f32x16<V>);

impl<V: Vectors> Lanes<V> {
    /// The lanes in which the two differ.
    #[inline(always)]
    pub fn differences(self, other: impl Into<Self>) -> Set {
        Set(self.0.simd_ne(other.into().0).to_bitmask() as u16)
    }

    /// Takes these lanes from `other`.
    #[inline(always)]
    pub fn take(&mut self, lanes: Set, other: Self) {
        self.0 = mask32x16::from_bitmask(V::ZERO.simd, lanes.0.into()).select(other.0, self.0);
    }

    #[inline(always)]
    pub fn lane_mut(&mut self, lane: usize) -> &mut u32 {
        &mut self.0.as_mut_array()[lane % LANES]
    }

    #[inline(always)]
    fn one_if(mask: mask32x16<V>) -> Self {
        Self(mask.select(V::ONE, V::ZERO))
    }

    #[inline(always)]
    fn signed(self) -> i32x16<V> {
        self.0.bitcast()
    }
}

impl<V: Vectors> From<u32> for Lanes<V> {
    #[inline(always)]
    fn from(value: u32) -> Self {
        Self(u32x16::splat(V::ZERO.simd, value))
    }
}

impl<V: Vectors> From<f32> for RealLanes<V> {
    #[inline(always)]
    fn from(value: f32) -> Self {
        Self(f32x16::splat(V::ZERO.simd, value))
    }
}

impl<V: Vectors> Default for Lanes<V> {
    #[inline(always)]
    fn default() -> Self {
        Self::ZERO
    }
}

impl<V: Vectors> Not for Lanes<V> {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self(!self.0)
    }
}

/// `$inner` leads from the right-hand side to the library's type.
macro_rules! operators {
    ($lanes:ident, $other:ty, $inner:tt: $($operator:ident::$method:ident),+) => {$(
        impl<V: Vectors> $operator<$other> for $lanes<V> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: $other) -> Self {
                Self(self.0.$method(operators!(other $inner)))
            }
        }
    )+};
    ($other:ident [$($inner:tt)*]) => { $other $($inner)* };
}

operators!(Lanes, Lanes<V>, [.0]: BitAnd::bitand, BitOr::bitor, BitXor::bitxor);
operators!(Lanes, u32, []: BitAnd::bitand, BitOr::bitor, BitXor::bitxor, Shl::shl, Shr::shr);
operators!(RealLanes, RealLanes<V>, [.0]: Add::add, Sub::sub, Mul::mul, Div::div);

impl<V: Vectors> Word for Lanes<V> {
    const ZERO: Self = Self(V::ZERO);
    const ONE: Self = Self(V::ONE);
    const HAS_SECRETS: bool = false;

    #[inline(always)]
    fn shift(self, kind: Shift, amount: Self) -> Self {
        let by = amount.0 & 31;
        Self(match kind {
            Shift::Left => amount.0.simd_lt(32).select(self.0 << by, V::ZERO),
            Shift::Right => amount.0.simd_lt(32).select(self.0 >> by, V::ZERO),
            Shift::SignedRight => (self.signed() >> Self(amount.0.min(31)).signed()).bitcast(),
            Shift::RotateRight => self.0 >> by | self.0 << ((V::ZERO - by) & 31),
        })
    }

    #[inline(always)]
    fn rotate_right(self, amount: u32) -> Self {
        self >> (amount & 31) | self << (amount.wrapping_neg() & 31)
    }

    #[inline(always)]
    fn swap_bytes(self) -> Self {
        Self(self.0.swap_bytes())
    }

    #[inline(always)]
    fn reverse_bits(self) -> Self {
        self.look_up(u32::reverse_bits)
    }

    #[inline(always)]
    fn leading_zeros(self) -> Self {
        self.look_up(u32::leading_zeros)
    }

    #[inline(always)]
    fn is_zero(self) -> Self {
        Self::one_if(self.0.simd_eq(V::ZERO))
    }

    #[inline(always)]
    fn is_below(self, limit: u32) -> Self {
        Self::one_if(self.0.simd_lt(limit))
    }

    #[inline(always)]
    fn plus(self, other: impl Into<Self>) -> Self {
        Self(self.0 + other.into().0)
    }

    #[inline(always)]
    fn minus(self, other: impl Into<Self>) -> Self {
        Self(self.0 - other.into().0)
    }

    #[inline(always)]
    fn add_with_carry(self, other: Self, carry: Self) -> [Self; 2] {
        let sum = self.plus(other).plus(carry);
        [sum, (self & other | (self | other) & !sum) >> 31]
    }

    #[inline(always)]
    fn multiply(self, other: Self) -> [Self; 2] {
        let (first, second) = self.0.widening_mul(other.0);
        [Self(self.0 * other.0), Self((first >> 32).narrow(second >> 32))]
    }

    #[inline(always)]
    fn multiply_add(self, other: Self, signed: bool, addend: [Self; 2], extra: Self) -> [Self; 2] {
        let [low, mut high] = self.multiply(other);
        if signed {
            let (a_negative, b_negative) = (self.signed() >> 31, other.signed() >> 31);
            high = high.minus(other & Self(a_negative.bitcast()));
            high = high.minus(self & Self(b_negative.bitcast()));
        }
        let [low, carry] = low.add_with_carry(addend[0], Self::ZERO);
        let [low, second_carry] = low.add_with_carry(extra, Self::ZERO);
        [low, high.plus(addend[1]).plus(carry).plus(second_carry)]
    }

    #[inline(always)]
    fn divide(self, other: Self, signed: bool) -> Self {
        Self::compute([self, other], |[a, b]| [a.divide(b, signed)])[0]
    }

    #[inline(always)]
    fn look_up(self, table: impl Fn(u32) -> u32) -> Self {
        Self::compute([self], |[word]| [table(word)])[0]
    }

    /// A lane at a time, so it is for what is rare.
    #[inline(never)]
    fn compute<const INPUTS: usize, const RESULTS: usize>(
        inputs: [Self; INPUTS],
        function: impl Fn([u32; INPUTS]) -> [u32; RESULTS],
    ) -> [Self; RESULTS] {
        let mut results = [Self::ZERO; RESULTS];
        for lane in 0..LANES {
            for (result, value) in results.iter_mut().zip(function(inputs.map(|x| x.of(lane)))) {
                *result.lane_mut(lane) = value;
            }
        }
        results
    }

    /// Only code that is inlined into `work` has the vector instructions.
    #[inline(always)]
    fn apart<R>(work: impl FnOnce() -> R) -> R {
        V::ZERO.simd.vectorize(work)
    }

    #[inline(always)]
    fn found_at(self, _: Self) -> Self {
        self
    }
}

impl<V: Vectors> Numbers for Lanes<V> {
    type Real = RealLanes<V>;

    #[inline(always)]
    fn of_each(mut value: impl FnMut(usize) -> u32) -> Self {
        let mut word = Self::ZERO;
        for lane in 0..LANES {
            *word.lane_mut(lane) = value(lane);
        }
        word
    }

    #[inline(always)]
    fn of(&self, lane: usize) -> u32 {
        self.0.as_array()[lane % LANES]
    }

    #[inline(always)]
    fn weight(self) -> Self {
        Self(self.0.count_ones())
    }

    #[inline(always)]
    fn times(self, factor: u32) -> Self {
        Self(self.0 * factor)
    }

    #[inline(always)]
    fn to_real(self) -> RealLanes<V> {
        RealLanes(self.signed().to_float())
    }

    #[inline(always)]
    fn by_trace(tile: &[Self; TILE], mut take: impl FnMut(usize, [i16; TILE])) {
        let mut square = [V::ZERO; LANES];
        for (row, pair) in square.iter_mut().zip(tile.as_chunks::<2>().0) {
            *row = (pair[0].low(16) | pair[1] << 16).0;
        }
        // Each perfect shuffle moves one bit of a word's row to its column, and one back.
        for _ in 0..LANES.ilog2() {
            let before = square;
            for (row, pair) in square.as_chunks_mut::<2>().0.iter_mut().enumerate() {
                (pair[0], pair[1]) = before[row].interleave(before[row + LANES / 2]);
            }
        }
        for (lane, row) in square.into_iter().enumerate() {
            take(lane, row.bitcast::<i16x32<V>>().to_array());
        }
    }
}

impl<V: Vectors> Real<Lanes<V>> for RealLanes<V> {
    #[inline(always)]
    fn from_bits(bits: Lanes<V>) -> Self {
        Self(bits.0.bitcast())
    }

    #[inline(always)]
    fn bits(self) -> Lanes<V> {
        Lanes(self.0.bitcast())
    }

    #[inline(always)]
    fn root(self) -> Self {
        Self(self.0.sqrt())
    }

    #[inline(always)]
    fn within(self, lowest: f32, highest: f32) -> Self {
        Self(self.0.max(lowest).min(highest))
    }
}
