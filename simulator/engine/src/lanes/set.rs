//! Some of the lanes, as a bit for each.

use std::ops::{BitAnd, BitOr, Sub};

use super::vector::LANES;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Set(pub u64);

impl Set {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u64::MAX);

    /// `count` is not 0.
    pub fn first(count: usize) -> Self {
        Self(u64::MAX >> (LANES - count))
    }

    pub fn only(lane: usize) -> Self {
        Self(1 << lane)
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline(always)]
    pub fn leader(self) -> usize {
        self.0.trailing_zeros() as usize % LANES
    }

    pub fn has(self, lane: usize) -> bool {
        self.0 >> lane & 1 != 0
    }

    pub fn those(self, mut is_wanted: impl FnMut(usize) -> bool) -> Self {
        self.filter(|&lane| is_wanted(lane)).fold(Self::NONE, |set, lane| set | Self::only(lane))
    }
}

impl Iterator for Set {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let lane = (!self.is_empty()).then_some(self.leader());
        self.0 &= self.0.wrapping_sub(1);
        lane
    }
}

impl BitAnd for Set {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Set {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Sub for Set {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
