//! How many cycles the Cortex-M4 spends, with no flash wait states. docs/simulator.md has the table.

use super::instruction::{Instruction, ONES, Register};

/// What the last instruction did, which decides how far the next one overlaps it.
#[derive(Clone, Copy, Debug)]
pub struct Pipeline {
    pub written: Register,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Load,
    Store,
    Other,
}

const NO_REGISTER: Register = 255;

impl Default for Pipeline {
    fn default() -> Self {
        Self { written: NO_REGISTER, kind: Kind::Other }
    }
}

/// When a branch knows its target, which is how many cycles it takes to refill the pipeline.
#[derive(Clone, Copy)]
pub enum Target {
    Immediate = 1,
    Register = 2,
    Loaded = 3,
}

impl Pipeline {
    #[inline(always)]
    fn feeds_address_of(self, next: &Instruction) -> bool {
        self.written == next.n || self.written == next.operand.register
    }

    /// Cycles before a single load's data cycle. Its address cycle hides behind a previous load.
    #[inline(always)]
    pub fn before_load(self, load: &Instruction) -> u32 {
        let waits = u32::from(self.feeds_address_of(load));
        match self.kind {
            Kind::Load => waits,
            Kind::Store => 2,
            Kind::Other => 1 + waits,
        }
    }

    /// All the cycles of a single store. Its data cycle overlaps the next instruction.
    #[inline(always)]
    pub fn store(self, store: &Instruction) -> u32 {
        let register_offset = store.operand.register != ONES;
        u32::from(self.kind != Kind::Load)
            + u32::from(self.feeds_address_of(store))
            + u32::from(register_offset)
    }
}

/// The bus splits an unaligned access into aligned ones.
#[inline(always)]
pub fn misalignment(address: u32, bytes: usize) -> u32 {
    match (bytes, address % 4) {
        (4, 1 | 3) => 2,
        (4, 2) | (2, 1 | 3) => 1,
        _ => 0,
    }
}

/// Division ends early, after four quotient bits a cycle: 2 to 12 cycles.
pub fn division(dividend: u32, divisor: u32) -> u32 {
    if dividend == 0 || divisor == 0 {
        return 2;
    }
    match divisor.leading_zeros().checked_sub(dividend.leading_zeros()) {
        None => 3,
        Some(shift) => 5 + shift / 4,
    }
}
