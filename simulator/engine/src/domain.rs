//! What a core needs in order to run on one kind of [`Word`]: where such words are kept, and how
//! one becomes a plain number.

use crate::bus::{Bus, Port};
use crate::fault::Cause;
use crate::observer::Observer;
use crate::word::{Registers, Word};

/// Why a core needs a plain number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Decision {
    /// Which instruction comes next.
    Branch,
    Address,
    /// How long a multiply, a divide or an unaligned access takes.
    Multiply,
    Divide,
    Alignment,
    /// Whether an instruction runs that does not take the one cycle of a skipped one.
    Condition,
    /// Which memory an address lies in. A transfer overlaps a load only within one memory.
    Memory,
    /// Whether an address is in an even or an odd word. Two accesses pair only across the banks.
    Bank,
    /// Which address of flash is read, on a chip that has a cache for it.
    Cache,
}

/// Every observer of plain words is one, and so is a [`crate::secrets::Tracker`] as it runs.
#[allow(unused_variables)]
pub trait Domain: Observer<<Self as Domain>::Word> {
    type Word: Word;
    /// Whether a core should call [`Domain::blend`].
    const HAS_LANES: bool = false;

    /// Runs `work` on the core's registers, as words of this kind.
    fn with_registers<R>(
        &mut self,
        registers: &mut Registers,
        work: impl FnOnce(&mut Self, &mut Registers<Self::Word>) -> R,
    ) -> R;

    /// The only way from a word to a number. Here a secret leaks, and here traces that run in lanes
    /// part.
    fn decide(&mut self, decision: Decision, word: Self::Word) -> u32;

    /// As `decide`, for whether a conditional branch is taken. A domain may say the opposite, to
    /// see what the other way holds.
    #[inline(always)]
    fn branch(&mut self, taken: Self::Word) -> bool {
        self.decide(Decision::Branch, taken) != 0
    }

    /// For a core that reads its flash in another way than its data. The error is the address.
    #[inline(always)]
    fn load_flash(&mut self, bus: &Bus, address: Self::Word) -> Result<Self::Word, u32> {
        let index = self.decide(Decision::Address, address);
        let byte = *bus.flash.get(index as usize).ok_or(index)?;
        Ok(self.found_in_flash(bus, address, byte))
    }

    #[inline(always)]
    fn found_in_flash(&mut self, bus: &Bus, address: Self::Word, byte: u8) -> Self::Word {
        u32::from(byte).into()
    }

    fn load(
        &mut self,
        port: &mut Port,
        address: Self::Word,
        bytes: u32,
    ) -> Result<Self::Word, Cause>;

    fn store(
        &mut self,
        port: &mut Port,
        address: Self::Word,
        bytes: u32,
        value: Self::Word,
    ) -> Result<(), Cause>;

    /// Comes before a store that can fail on a chip, and so leave what was there. Returns the word
    /// to store, if the store `succeeds` here.
    fn may_store(
        &mut self,
        address: Self::Word,
        bytes: u32,
        value: Self::Word,
        succeeds: bool,
    ) -> Option<Self::Word> {
        succeeds.then_some(value)
    }

    /// Returns whether a conditional instruction runs, or `None` if both cases matter. The core
    /// then executes it with `condition` as its predicate, and calls [`Domain::end_predicate`].
    /// Under a predicate that is false, loads and stores leave the bus alone.
    /// `access` is what the condition decides if the instruction uses memory.
    fn begin_predicate(&mut self, condition: Self::Word, access: Decision) -> Option<bool>;

    /// As `begin_predicate`, for an ALU operation of one cycle that leaves no mark on the pipeline.
    /// Traces in lanes all run it, and it has no effect in those whose condition fails.
    fn blend(&mut self, condition: Self::Word) {
        unreachable!("this domain has no lanes")
    }

    /// What a register holds after a write: `new`, unless a predicate is false.
    fn predicated(&mut self, old: Self::Word, new: Self::Word) -> Self::Word {
        new
    }

    /// Returns whether the predicate was true. `visible` says that running the instruction can be
    /// told from skipping it, such as by its time.
    fn end_predicate(&mut self, visible: bool) -> bool {
        unreachable!("this domain begins no predicate")
    }
}

impl<O: Observer<u32> + ?Sized> Domain for O {
    type Word = u32;

    #[inline(always)]
    fn with_registers<R>(
        &mut self,
        registers: &mut Registers,
        work: impl FnOnce(&mut Self, &mut Registers) -> R,
    ) -> R {
        work(self, registers)
    }

    fn decide(&mut self, _: Decision, word: u32) -> u32 {
        word
    }

    #[inline(always)]
    fn load(&mut self, port: &mut Port, address: u32, bytes: u32) -> Result<u32, Cause> {
        port.read(address, bytes)
    }

    #[inline(always)]
    fn store(
        &mut self,
        port: &mut Port,
        address: u32,
        bytes: u32,
        value: u32,
    ) -> Result<(), Cause> {
        port.write(address, bytes, value)
    }

    fn begin_predicate(&mut self, condition: u32, _: Decision) -> Option<bool> {
        Some(condition != 0)
    }
}
