//! A word of each of several traces, in two vectors.
//!
//! An instruction waits more than it computes, so the second vector costs little time.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Not, Shl, Shr, Sub};

use fearless_simd::prelude::*;

use super::Set;
use crate::host_cpu::Vectors;
use crate::numbers::{Numbers, Real, TILE};
use crate::word::{Shift, Word};

#[derive(Clone, Copy)]
pub struct Lanes<V: Vectors>([V::u32s; 2]);

#[derive(Clone, Copy)]
pub struct RealLanes<V: Vectors>([V::f32s; 2]);

/// The result for each of the two vectors, with each name standing for its word's vector.
macro_rules! each {
    ($($name:ident = $word:expr),+ => $result:expr) => {
        [{ $(let $name = $word.0[0];)+ $result }, { $(let $name = $word.0[1];)+ $result }]
    };
}

impl<V: Vectors> Lanes<V> {
    const HALF: usize = V::u32s::LEN;
    pub const COUNT: usize = 2 * Self::HALF;

    /// The lanes in which the two differ.
    #[inline(always)]
    pub fn differences(self, other: impl Into<Self>) -> Set {
        let other: Self = other.into();
        let [low, high] = each!(a = self, b = other => a.simd_ne(b).to_bitmask());
        Set((low | high << Self::HALF) as u32)
    }

    /// Takes these lanes from `other`.
    #[inline(always)]
    pub fn take(&mut self, lanes: Set, other: Self) {
        let masks = ([u64::from(lanes.0), u64::from(lanes.0) >> Self::HALF],);
        self.0 = each!(old = self, new = other, mask = masks => {
            V::mask32s::from_bitmask(V::TOKEN, mask).select(new, old)
        });
    }

    #[inline(always)]
    pub fn lane_mut(&mut self, lane: usize) -> &mut u32 {
        &mut self.0[lane / Self::HALF % 2].as_mut_slice()[lane % Self::HALF]
    }
}

impl<V: Vectors> From<u32> for Lanes<V> {
    #[inline(always)]
    fn from(value: u32) -> Self {
        Self([V::u32s::splat(V::TOKEN, value); 2])
    }
}

impl<V: Vectors> From<f32> for RealLanes<V> {
    #[inline(always)]
    fn from(value: f32) -> Self {
        Self([V::f32s::splat(V::TOKEN, value); 2])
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
        Self(each!(a = self => !a))
    }
}

macro_rules! operators {
    ($lanes:ident: $($operator:ident::$method:ident),+) => {$(
        impl<V: Vectors> $operator for $lanes<V> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(each!(a = self, b = other => a.$method(b)))
            }
        }
    )+};
    ($lanes:ident with u32: $($operator:ident::$method:ident),+) => {$(
        impl<V: Vectors> $operator<u32> for $lanes<V> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: u32) -> Self {
                Self(each!(a = self => a.$method(other)))
            }
        }
    )+};
}

operators!(Lanes: BitAnd::bitand, BitOr::bitor, BitXor::bitxor);
operators!(Lanes with u32: BitAnd::bitand, BitOr::bitor, BitXor::bitxor, Shl::shl, Shr::shr);
operators!(RealLanes: Add::add, Sub::sub, Mul::mul, Div::div);

impl<V: Vectors> Word for Lanes<V> {
    const ZERO: Self = Self([V::ZERO; 2]);
    const ONE: Self = Self([V::ONE; 2]);
    const HAS_SECRETS: bool = false;

    #[inline(always)]
    fn shift(self, kind: Shift, amount: Self) -> Self {
        Self(each!(a = self, by = amount => match kind {
            Shift::Left => by.simd_lt(32).select(a << (by & 31), V::ZERO),
            Shift::Right => by.simd_lt(32).select(a >> (by & 31), V::ZERO),
            Shift::SignedRight => (a.cast_signed() >> by.min(31).cast_signed()).cast_unsigned(),
            Shift::RotateRight => a >> (by & 31) | a << ((V::ZERO - by) & 31),
        }))
    }

    #[inline(always)]
    fn rotate_right(self, amount: u32) -> Self {
        self >> (amount & 31) | self << (amount.wrapping_neg() & 31)
    }

    #[inline(always)]
    fn swap_bytes(self) -> Self {
        Self(each!(a = self => a.swap_bytes()))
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
        Self(each!(a = self => a.simd_eq(V::ZERO).select(V::ONE, V::ZERO)))
    }

    #[inline(always)]
    fn is_below(self, limit: u32) -> Self {
        Self(each!(a = self => a.simd_lt(limit).select(V::ONE, V::ZERO)))
    }

    #[inline(always)]
    fn plus(self, other: impl Into<Self>) -> Self {
        let other: Self = other.into();
        Self(each!(a = self, b = other => a + b))
    }

    #[inline(always)]
    fn minus(self, other: impl Into<Self>) -> Self {
        let other: Self = other.into();
        Self(each!(a = self, b = other => a - b))
    }

    #[inline(always)]
    fn add_with_carry(self, other: Self, carry: Self) -> [Self; 2] {
        let sum = self.plus(other).plus(carry);
        [sum, (self & other | (self | other) & !sum) >> 31]
    }

    #[inline(always)]
    fn multiply(self, other: Self) -> [Self; 2] {
        let high = each!(a = self, b = other => {
            let (first, second) = a.widening_mul(b);
            (first >> 32).narrow(second >> 32)
        });
        [Self(each!(a = self, b = other => a * b)), Self(high)]
    }

    #[inline(always)]
    fn multiply_add(self, other: Self, signed: bool, addend: [Self; 2], extra: Self) -> [Self; 2] {
        let [low, mut high] = self.multiply(other);
        if signed {
            high = high.minus(other & Self::ZERO.minus(self >> 31));
            high = high.minus(self & Self::ZERO.minus(other >> 31));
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
        for lane in 0..Self::COUNT {
            let values = function(inputs.each_ref().map(|input| input.of(lane)));
            for (result, value) in results.iter_mut().zip(values) {
                *result.lane_mut(lane) = value;
            }
        }
        results
    }

    /// Only code that is inlined into `work` has the vector instructions.
    #[inline(always)]
    fn apart<R>(work: impl FnOnce() -> R) -> R {
        V::TOKEN.vectorize(work)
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
        for lane in 0..Self::COUNT {
            *word.lane_mut(lane) = value(lane);
        }
        word
    }

    #[inline(always)]
    fn of(&self, lane: usize) -> u32 {
        self.0[lane / Self::HALF % 2].as_slice()[lane % Self::HALF]
    }

    #[inline(always)]
    fn weight(self) -> Self {
        Self(each!(a = self => a.count_ones()))
    }

    #[inline(always)]
    fn times(self, factor: u32) -> Self {
        Self(each!(a = self => a * factor))
    }

    #[inline(always)]
    fn to_real(self) -> RealLanes<V> {
        RealLanes(each!(a = self => a.bitcast::<V::i32s>().to_float()))
    }

    #[inline(always)]
    fn by_trace(tile: &[Self; TILE], mut take: impl FnMut(usize, [i16; TILE])) {
        const PAIRS: usize = TILE / 2;
        for half in 0..2 {
            let mut rows = [V::ZERO; PAIRS];
            for (row, pair) in rows.iter_mut().zip(tile.as_chunks::<2>().0) {
                *row = pair[0].0[half] & 0xffff | pair[1].0[half] << 16;
            }
            // Each perfect shuffle moves one bit of a word's row to the end of its column.
            for _ in 0..PAIRS.ilog2() {
                let before = rows;
                for (row, pair) in rows.as_chunks_mut::<2>().0.iter_mut().enumerate() {
                    (pair[0], pair[1]) = before[row].interleave(before[row + PAIRS / 2]);
                }
            }
            for (lane, vectors) in rows.chunks_exact(PAIRS / Self::HALF).enumerate() {
                let mut codes = [0; TILE];
                for (part, vector) in codes.chunks_exact_mut(2 * Self::HALF).zip(vectors) {
                    vector.bitcast::<V::i16s>().store_slice(part);
                }
                take(half * Self::HALF + lane, codes);
            }
        }
    }
}

impl<V: Vectors> Real<Lanes<V>> for RealLanes<V> {
    #[inline(always)]
    fn from_bits(bits: Lanes<V>) -> Self {
        Self(each!(a = bits => a.bitcast()))
    }

    #[inline(always)]
    fn bits(self) -> Lanes<V> {
        Lanes(each!(a = self => a.bitcast()))
    }

    #[inline(always)]
    fn root(self) -> Self {
        Self(each!(a = self => a.sqrt()))
    }

    #[inline(always)]
    fn within(self, lowest: f32, highest: f32) -> Self {
        Self(each!(a = self => a.max(lowest).min(highest)))
    }
}
