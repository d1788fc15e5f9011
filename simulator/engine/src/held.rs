//! The state of a core's latches, buses and fetcher, which the terms count changes of.

use crate::word::Counted;

/// The fetcher runs this many bytes ahead of the end of the running instruction.
pub const FETCH_AHEAD: u32 = 8;
pub const HOLDERS: usize = Holder::DmaTransfer as usize + 1;

/// What the latches and buses hold.
#[derive(Clone, Copy, Default)]
pub struct Held<W> {
    pub words: [W; HOLDERS],
    pub fetcher: Fetcher,
}

#[derive(Clone, Copy)]
pub enum Holder {
    OperandA,
    OperandB,
    ReadPortA,
    ReadPortB,
    Shifter,
    Result,
    ProductLow,
    ProductHigh,
    Flags,
    Address,
    LoadBuffer,
    StoreBuffer,
    RamWord,
    InputA,
    InputB,
    Transfer,
    DmaTransfer,
}

/// It takes the word at `next` in each cycle, up to `limit`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Fetcher {
    pub next: u32,
    pub limit: u32,
    pub flash_line: u32,
}

impl<W: Counted> Held<W> {
    /// For a trace that starts at the instruction at `address`. The latches are zero, so that it
    /// shows nothing from before the trigger.
    pub fn starting_at(address: u32) -> Self {
        let next = (address & !3).saturating_add(FETCH_AHEAD);
        Self { fetcher: Fetcher { next, ..Fetcher::default() }, ..Self::default() }
    }

    /// Puts a value in a latch, and returns the bits that change.
    #[inline(always)]
    pub fn drive(&mut self, holder: Holder, value: W) -> W {
        std::mem::replace(&mut self.words[holder as usize], value) ^ value
    }
}
