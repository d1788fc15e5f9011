//! How many cycles a Cortex-M spends, with no flash wait states. `model.rs` has the numbers.

use std::mem::replace;

use super::instruction::{Indexing, Instruction, LR, ONES, Register, bit};
use crate::bus::MemoryTiming;
use crate::word::Word;

/// In cycles.
pub struct Timing {
    pub transfers: Pipelining,
    pub refill: Refill,
    /// Whether its fetch queue can run dry: see [`Pipeline::straddling_run`].
    pub fetch_runs_dry: bool,
    /// Added to BL, and to a 32-bit MRS, MSR or barrier.
    pub before_branch_link: u32,
    pub before_system: u32,
    pub multiply: u32,
    pub multiply_accumulate: u32,
    pub long_multiply: Latency,
    pub divide: Latency,
    /// Whether some results come a cycle late: see `interlock.rs`.
    pub late_results: bool,
    /// Whether even and odd words lie in two banks, so that a load waits for one in its own.
    pub two_banks: bool,
    /// Whether an instruction that an IT block skips still goes through the pipeline as itself.
    pub skips_cost_the_same: bool,
}

/// Which single loads and stores hide their address cycle behind a load before them.
#[derive(PartialEq, Eq)]
pub enum Pipelining {
    /// Each takes two cycles, whatever comes before it.
    None,
    WithoutWriteBack,
    All,
    /// Each takes one cycle, whatever comes before it. A load from flash takes two.
    Always,
}

/// What a jump adds, by where its target comes from.
pub struct Refill {
    pub immediate: u32,
    pub register: u32,
    /// From LR, which is read during decoding, unless the instruction before writes it.
    pub link_register: u32,
    pub loaded: u32,
    /// Added if the target is a 32-bit instruction that lies in two words.
    pub straddling: u32,
}

pub enum Latency {
    Fixed(u32),
    /// It ends early for some operands, by the rules in this file.
    ByOperands,
    /// It ends early by rules that are not known, so any bit of an operand may matter. The cycles
    /// are those of `ByOperands`, or else the most that it can take.
    Estimated,
    AtMost(u32),
}

/// What the last instruction did, which decides how far the next one overlaps it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)] // with padding, or the host stalls as it reads two fields at once
pub struct Pipeline {
    pub written: Register,
    pub kind: Kind,
    /// 1 after a single load or an instruction of several cycles, and at least 2 after a branch
    /// that has fetched its target in vain. Then 1 more for each 32-bit instruction that
    /// straddles two words in an unbroken run. Otherwise 0.
    pub straddling_run: u8,
}

/// At this `straddling_run` the fetch queue is empty, and the instruction waits a cycle.
pub const DRY_RUN: u8 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Kind {
    Load,
    /// Flash has a bus of its own.
    LoadFromFlash,
    Store,
    Other,
}

const NO_REGISTER: Register = 255;

impl Default for Pipeline {
    fn default() -> Self {
        Self { written: NO_REGISTER, kind: Kind::Other, straddling_run: 0 }
    }
}

impl Pipeline {
    /// As `std::mem::take`, which would make the host pack the fields into one word, and unpack
    /// them again, for every instruction.
    #[inline(always)]
    pub fn take(&mut self) -> Self {
        Self {
            written: replace(&mut self.written, NO_REGISTER),
            kind: replace(&mut self.kind, Kind::Other),
            straddling_run: replace(&mut self.straddling_run, 0),
        }
    }

    pub fn is_load(&self) -> bool {
        matches!(self.kind, Kind::Load | Kind::LoadFromFlash)
    }

    fn feeds_address_of(&self, next: &Instruction) -> bool {
        self.written == next.n || self.written == next.operand.register
    }

    fn is_load_from_other_memory(&self, in_flash: bool) -> bool {
        self.kind == if in_flash { Kind::Load } else { Kind::LoadFromFlash }
    }
}

impl Timing {
    /// Whether a transfer's address cycle hides behind the load before it.
    #[inline(always)]
    fn chains(&self, previous: &Pipeline, transfer: &Instruction) -> bool {
        previous.is_load()
            && (self.transfers == Pipelining::All || transfer.indexing == Indexing::Offset)
    }

    /// Cycles before a single load's data cycle.
    #[inline(always)]
    pub fn before_load(
        &self,
        previous: &Pipeline,
        load: &Instruction,
        in_flash: bool,
        memory: MemoryTiming,
    ) -> u32 {
        let waits = previous.feeds_address_of(load);
        match previous.kind {
            _ if self.transfers == Pipelining::None => 1,
            _ if self.transfers == Pipelining::Always => in_flash.into(),
            Kind::Load | Kind::LoadFromFlash if waits => 1 + memory.idle_bus,
            Kind::Load | Kind::LoadFromFlash => u32::from(
                !self.chains(previous, load) || previous.is_load_from_other_memory(in_flash),
            ),
            Kind::Store => 1 + memory.load_after_store.max(waits.into()) + memory.idle_bus,
            Kind::Other => 1 + u32::from(waits) + memory.idle_bus,
        }
    }

    /// All the cycles of a single store. With pipelining, its data cycle overlaps what follows.
    #[inline(always)]
    pub fn store(&self, previous: &Pipeline, store: &Instruction, in_flash: bool) -> u32 {
        match self.transfers {
            Pipelining::None => return 2,
            Pipelining::Always => return 1,
            _ => {}
        }
        let register_offset = store.operand.register != ONES;
        if previous.is_load_from_other_memory(in_flash) {
            return 1 + u32::from(register_offset);
        }
        u32::from(!self.chains(previous, store))
            + u32::from(previous.feeds_address_of(store))
            + u32::from(register_offset)
    }

    /// Cycles before the first data cycle of any other transfer.
    #[inline(always)]
    pub fn before_block(&self) -> u32 {
        (self.transfers != Pipelining::Always).into()
    }

    /// Whether a single store's data cycle is its own last, and not the next instruction's first.
    #[inline(always)]
    pub fn store_ends_with_data(&self, store: &Instruction) -> bool {
        self.transfers == Pipelining::None || store.operand.register != ONES
    }

    /// What a jump to the address in a register adds.
    #[inline(always)]
    pub fn register_refill(&self, previous: &Pipeline, source: Register) -> u32 {
        let known_early = source == LR && previous.written != LR;
        if known_early { self.refill.link_register } else { self.refill.register }
    }

    #[inline(always)]
    pub fn long_multiply<W: Word>(&self, n: W, m: W, signed: bool, accumulates: bool) -> W {
        if let Latency::Fixed(cycles) = self.long_multiply {
            return cycles.into();
        }
        (shape(n) << 3 | shape(m))
            .look_up(move |shapes| multiply_halves(shapes >> 3, shapes & 7, signed, accumulates))
    }

    #[inline(always)]
    pub fn divide<W: Word>(&self, dividend: W, divisor: W, signed: bool) -> W {
        let operands = [dividend, divisor];
        match self.divide {
            Latency::Fixed(cycles) => return cycles.into(),
            Latency::AtMost(cycles) => return W::compute(operands, move |_| [cycles])[0],
            Latency::Estimated => {
                return W::compute(operands, move |[n, m]| [division(n, m, signed)])[0];
            }
            Latency::ByOperands => {}
        }
        // Only the highest set bit of an unsigned operand matters, so set all those below it.
        let size =
            |x: W| if signed { x } else { [1, 2, 4, 8, 16].iter().fold(x, |x, &by| x | x >> by) };
        W::compute([size(dividend), size(divisor)], move |[n, m]| [division(n, m, signed)])[0]
    }
}

/// All that a long multiply's time depends on. From bit 2 down: the sign, and whether the rest of
/// the high half, and the low half, are not zero.
#[inline(always)]
fn shape<W: Word>(factor: W) -> W {
    factor.bit(31) << 2 | (factor & 0x7fff_0000).is_not_zero() << 1 | factor.low(16).is_not_zero()
}

/// The cycles of a multiplier that works on halfwords, and skips those that are zero. `n` and `m`
/// are shapes.
#[inline(always)]
fn multiply_halves(n: u32, m: u32, signed: bool, accumulates: bool) -> u32 {
    use Halves::*;
    let halves = (Halves::of(n), Halves::of(m));
    let (plain, accumulating) = match halves {
        (Neither, _) | (_, Neither) | (Low, Low) => return 3,
        (High, High) => (3, 5),
        (Low, _) | (_, Low) => (4, 5),
        (Both, High) | (High, Both) => (4, 6),
        (Both, Both) => (5, 7),
    };
    let (n_negative, m_negative) = (signed && bit(n, 2), signed && bit(m, 2));
    let corrects_sign = match halves {
        (High, High) | (Both, High) => n_negative || m_negative,
        (Low, _) => m_negative,
        _ => false,
    };
    (if accumulates { accumulating } else { plain }) + u32::from(corrects_sign)
}

/// Which halves of a word are not zero.
#[derive(Clone, Copy)]
enum Halves {
    Neither,
    Low,
    High,
    Both,
}

impl Halves {
    #[inline(always)]
    fn of(shape: u32) -> Self {
        match (shape >> 1 != 0, bit(shape, 0)) {
            (false, false) => Self::Neither,
            (false, true) => Self::Low,
            (true, false) => Self::High,
            (true, true) => Self::Both,
        }
    }
}

/// The cycles that an access adds when its address is `offset` bytes past an aligned one. The bus
/// splits it into aligned accesses.
#[inline(always)]
pub fn misalignment(offset: u32, bytes: u32) -> u32 {
    match (bytes, offset) {
        (_, 0) => 0,
        (4, 1 | 3) => 2,
        _ => 1,
    }
}

/// Division ends early, after four quotient bits a cycle: 2 to 12 cycles.
fn division(dividend: u32, divisor: u32, signed: bool) -> u32 {
    if dividend == 0 || divisor == 0 {
        return 2;
    }
    let magnitude = if signed { (dividend as i32).unsigned_abs() } else { dividend };
    // A negative divisor is sized by its complement, which is one less than its magnitude.
    let (dividend, divisor) = if signed && (divisor as i32) < 0 {
        (magnitude.min(i32::MAX as u32), !divisor)
    } else {
        (magnitude, divisor)
    };
    match divisor.leading_zeros().checked_sub(dividend.leading_zeros()) {
        None => 3,
        Some(shift) => 5 + shift / 4,
    }
}
