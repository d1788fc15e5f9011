//! What the noise and the front end compute with: two vectors of lanes.
//!
//! Their sums wait for one another, so the second vector costs little time.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Shl, Sub};

use fearless_simd::prelude::*;

use super::vector::Vector;
use crate::host_cpu::Vectors;
use crate::numbers::{Numbers, Real, TILE};

#[derive(Clone, Copy)]
pub struct Pair<V: Vectors>([V::u32s; 2]);

#[derive(Clone, Copy)]
pub struct RealPair<V: Vectors>([V::f32s; 2]);

/// The result for each of the two vectors, with each name standing for its word's vector.
macro_rules! each {
    ($($name:ident = $word:expr),+ => $result:expr) => {
        [{ $(let $name = $word.0[0];)+ $result }, { $(let $name = $word.0[1];)+ $result }]
    };
}

impl<V: Vectors> Pair<V> {
    const HALF: usize = V::u32s::LEN;
    pub const COUNT: usize = 2 * Self::HALF;

    /// Pair number `pair` of a vector.
    #[inline(always)]
    pub fn of_vector(vector: &Vector, pair: usize) -> Self {
        Self([vector.part::<V>(2 * pair), vector.part::<V>(2 * pair + 1)])
    }
}

impl<V: Vectors> From<u32> for Pair<V> {
    #[inline(always)]
    fn from(value: u32) -> Self {
        Self([V::u32s::splat(V::TOKEN, value); 2])
    }
}

impl<V: Vectors> From<f32> for RealPair<V> {
    #[inline(always)]
    fn from(value: f32) -> Self {
        Self([V::f32s::splat(V::TOKEN, value); 2])
    }
}

macro_rules! operators {
    ($pair:ident: $($operator:ident::$method:ident),+) => {$(
        impl<V: Vectors> $operator for $pair<V> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(each!(a = self, b = other => a.$method(b)))
            }
        }
    )+};
}

operators!(Pair: BitAnd::bitand, BitOr::bitor, BitXor::bitxor);
operators!(RealPair: Add::add, Sub::sub, Mul::mul, Div::div);

impl<V: Vectors> Shl<u32> for Pair<V> {
    type Output = Self;

    #[inline(always)]
    fn shl(self, amount: u32) -> Self {
        Self(each!(a = self => a << amount))
    }
}

impl<V: Vectors> Numbers for Pair<V> {
    type Real = RealPair<V>;

    #[inline(always)]
    fn of_each(mut value: impl FnMut(usize) -> u32) -> Self {
        let mut word = Self::from(0);
        for lane in 0..Self::COUNT {
            word.0[lane / Self::HALF].as_mut_slice()[lane % Self::HALF] = value(lane);
        }
        word
    }

    #[inline(always)]
    fn of(&self, lane: usize) -> u32 {
        self.0[lane / Self::HALF % 2].as_slice()[lane % Self::HALF]
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self(each!(a = self, b = other => a + b))
    }

    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        Self(each!(a = self, b = other => a - b))
    }

    #[inline(always)]
    fn rotate_left(self, amount: u32) -> Self {
        Self(each!(a = self => a << amount | a >> (32 - amount)))
    }

    #[inline(always)]
    fn shift_signed(self, amount: u32) -> Self {
        Self(each!(a = self => (a.cast_signed() >> amount).cast_unsigned()))
    }

    #[inline(always)]
    fn mask_if_below(self, limit: u32) -> Self {
        Self(each!(a = self => a.simd_lt(limit).select(!V::ZERO, V::ZERO)))
    }

    #[inline(always)]
    fn to_real(self) -> RealPair<V> {
        RealPair(each!(a = self => a.bitcast::<V::i32s>().to_float()))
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

impl<V: Vectors> Real<Pair<V>> for RealPair<V> {
    #[inline(always)]
    fn from_bits(bits: Pair<V>) -> Self {
        Self(each!(a = bits => a.bitcast()))
    }

    #[inline(always)]
    fn bits(self) -> Pair<V> {
        Pair(each!(a = self => a.bitcast()))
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
