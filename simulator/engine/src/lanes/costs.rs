//! Keeps lanes from being much slower than the plain path, on code whose traces seldom agree.
//!
//! The costs are rough nanoseconds. They are counted, not timed, so a run can be repeated.

use std::sync::atomic::{AtomicI64, Ordering};

use super::set::Set;

pub const TRYING_A_BLOCK: i64 = 15;
/// What lanes may lose before they have saved anything, and the most that they can save up.
const MOST_CREDIT: i64 = 400_000_000;
const MOST_FOR_A_GROUP: i64 = 2_000_000_000;
/// Strands with under an eighth of its lanes may cost this much more than the others.
const EXTRA_FOR_SMALL_STRANDS: i64 = 20_000_000;

pub fn translating(cycles: u32) -> i64 {
    10_000 + 1200 * i64::from(cycles)
}

pub fn running(cycles: u32, records: bool) -> i64 {
    100 + i64::from(cycles) * if records { 50 } else { 12 }
}

/// Of one trace, with `recorded` of its cycles in the record.
pub fn plain_path(cycles: u64, recorded: usize) -> i64 {
    3 * cycles as i64 + 12 * recorded as i64
}

/// What a recorder's lanes have saved, less what they have cost.
pub struct Credit(AtomicI64);

impl Credit {
    pub fn new() -> Self {
        Self(MOST_CREDIT.into())
    }

    pub fn add(&self, saved: i64) {
        let sum = |credit: i64| Some((credit + saved).min(MOST_CREDIT));
        _ = self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, sum);
    }

    pub fn is_used_up(&self) -> bool {
        self.0.load(Ordering::Relaxed) < 0
    }
}

/// What one group has cost so far.
#[derive(Default)]
pub struct Spending {
    lanes: u32,
    pub in_all: i64,
    on_small_strands: i64,
}

impl Spending {
    pub fn new(lanes: usize) -> Self {
        Self { lanes: lanes as u32, ..Self::default() }
    }

    #[inline(always)]
    pub fn add(&mut self, strand: Set, cost: i64) {
        self.in_all += cost;
        self.on_small_strands += if self.is_small(strand) { cost } else { 0 };
    }

    #[inline(always)]
    pub fn allows(&self, strand: Set) -> bool {
        let most = self.in_all - self.on_small_strands + EXTRA_FOR_SMALL_STRANDS;
        self.in_all < MOST_FOR_A_GROUP && (self.on_small_strands < most || !self.is_small(strand))
    }

    #[inline(always)]
    fn is_small(&self, strand: Set) -> bool {
        8 * strand.0.count_ones() < self.lanes
    }
}
