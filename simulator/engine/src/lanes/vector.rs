//! A word for each lane. The host works on it in parts, which are as wide as its registers.

use fearless_simd::prelude::*;

use super::set::Set;
use crate::host_cpu::Vectors;

pub const LANES: usize = 64;

#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Vector(pub [u32; LANES]);

#[inline(always)]
pub fn parts<V: Vectors>() -> std::ops::Range<usize> {
    0..LANES / V::u32s::LEN
}

#[inline(always)]
pub fn splat<V: Vectors>(value: u32) -> V::u32s {
    V::u32s::splat(V::TOKEN, value)
}

impl Vector {
    pub const ZERO: Self = Self([0; LANES]);

    #[inline(always)]
    pub fn part<V: Vectors>(&self, part: usize) -> V::u32s {
        V::u32s::from_slice(V::TOKEN, &self.0[part * V::u32s::LEN..][..V::u32s::LEN])
    }

    #[inline(always)]
    pub fn set_part<V: Vectors>(&mut self, part: usize, words: V::u32s) {
        words.store_slice(&mut self.0[part * V::u32s::LEN..][..V::u32s::LEN]);
    }

    /// Changes only those of the part's words that are in `lanes`.
    #[inline(always)]
    pub fn set_lanes<V: Vectors>(&mut self, part: usize, lanes: Set, words: V::u32s) {
        let mask = V::mask32s::from_bitmask(V::TOKEN, lanes.0 >> (part * V::u32s::LEN));
        self.set_part::<V>(part, mask.select(words, self.part::<V>(part)));
    }

    #[inline(always)]
    pub fn fill<V: Vectors>(&mut self, lanes: Set, value: u32) {
        for part in parts::<V>() {
            self.set_lanes::<V>(part, lanes, splat::<V>(value));
        }
    }

    #[inline(always)]
    pub fn add<V: Vectors>(&mut self, lanes: Set, value: u32) {
        for part in parts::<V>() {
            self.set_lanes::<V>(part, lanes, self.part::<V>(part) + value);
        }
    }

    /// The lanes whose bits under `mask` are `value`.
    #[inline(always)]
    pub fn those_with<V: Vectors>(&self, mask: u32, value: u32) -> Set {
        let mut lanes = 0;
        for part in parts::<V>() {
            let equal = (self.part::<V>(part) & mask).simd_eq(value);
            lanes |= equal.to_bitmask() << (part * V::u32s::LEN);
        }
        Set(lanes)
    }

    /// The value that all of `lanes` have, if there is one.
    #[inline(always)]
    pub fn common<V: Vectors>(&self, lanes: Set) -> Option<u32> {
        let value = self.0[lanes.leader()];
        (lanes - self.those_with::<V>(u32::MAX, value)).is_empty().then_some(value)
    }

    /// Of these lanes.
    #[inline(always)]
    pub fn highest<V: Vectors>(&self, lanes: Set) -> u32 {
        let mut highest = V::ZERO;
        for part in parts::<V>() {
            let mask = V::mask32s::from_bitmask(V::TOKEN, lanes.0 >> (part * V::u32s::LEN));
            highest = mask.select(highest.max(self.part::<V>(part)), highest);
        }
        highest.reduce_max()
    }
}
