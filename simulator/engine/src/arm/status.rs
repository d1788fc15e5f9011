//! The flags, and the special registers that MRS and MSR reach.

use super::Execution;
use super::instruction::{FLAGS, GREATER_OR_EQUAL, INTERRUPT_MASKS, SATURATED, SP};
use crate::domain::{Decision, Domain};
use crate::fault::Cause;
use crate::word::{Registers, Word};

/// The bits of [`FLAGS`].
pub const NEGATIVE_AND_ZERO: u32 = 12;
pub const CARRY: u32 = 2;
pub const ALL_FLAGS: u32 = 15;

const HIGHER: usize = 8;

/// Bit `flags` of entry `condition` says whether that condition holds.
const CONDITIONS: [u16; 16] = {
    let (n, z, c, v) = (0xff00, 0xf0f0, 0xcccc, 0xaaaa);
    let ge = !(n ^ v);
    [z, !z, c, !c, n, !n, v, !v, c & !z, !c | z, ge, !ge, ge & !z, !ge | z, !0, !0]
};

/// The parts of the APSR: each one's register, its lowest bit there, its width, and the bit by
/// which MSR chooses it.
pub const APSR: [(u8, u32, u32, u32); 3] =
    [(FLAGS, 28, 4, 2), (SATURATED, 27, 1, 2), (GREATER_OR_EQUAL, 16, 4, 1)];

#[inline(always)]
pub fn apsr<W: Word>(registers: &Registers<W>) -> W {
    APSR.iter().fold(W::ZERO, |apsr, &(part, at, width, _)| apsr | registers[part].low(width) << at)
}

impl<W: Word, D: Domain<Word = W> + ?Sized> Execution<'_, D> {
    #[inline(always)]
    pub fn holds(&self, condition: u8) -> W {
        let table = u32::from(CONDITIONS[usize::from(condition & 15)]);
        self.registers[FLAGS].picks_bit_of(table)
    }

    #[inline(always)]
    pub fn carry(&self) -> W {
        self.registers[FLAGS].bit(1)
    }

    /// Only the flags in `written` change.
    #[inline(always)]
    pub fn set_flags(&mut self, written: impl Into<W>, result: W, carry: W, overflow: W) {
        let (old, written) = (self.registers[FLAGS], written.into());
        let new = result.bit(31) << 3 | result.is_zero() << 2 | carry << 1 | overflow;
        let flags = old & (written ^ ALL_FLAGS) | self.domain.predicated(old, new) & written;
        self.registers[FLAGS] = flags;
        self.domain.flags(flags);
    }

    /// After a comparison. If `x <= y` always, then C and Z may each be secret, but LS is not.
    #[inline(always)]
    pub fn note_whether_higher(&mut self, is_higher: W) {
        let is_higher = self.domain.predicated(W::ONE, is_higher);
        self.registers[FLAGS] =
            self.registers[FLAGS].with_impossible(CONDITIONS[HIGHER], is_higher);
    }

    /// For a register that is not in the register bank, so that observers do not see the write.
    #[inline(always)]
    pub fn set_special(&mut self, register: u8, value: W, width: u32) {
        self.registers[register] =
            self.domain.predicated(self.registers[register], value).low(width);
    }

    #[inline(always)]
    pub fn read_special(&mut self, number: u8) -> Result<W, Cause> {
        Ok(match number {
            0..=3 => apsr(self.registers),
            5..=7 | 20 => W::ZERO, // no exception is active, and CONTROL stays as at reset
            8 => self.get(SP),
            16..=19 => self.get(INTERRUPT_MASKS + number - 16),
            _ => return Err(unmodelled_special(number)),
        })
    }

    #[inline(always)]
    pub fn write_special(&mut self, number: u8, value: W, fields: u32) -> Result<(), Cause> {
        match number {
            0..=3 => {
                for (part, at, width, field) in APSR {
                    if fields & field != 0 {
                        self.set_special(part, value >> at, width);
                    }
                }
            }
            8 => self.set_special(SP, value & !3, 32),
            16 | 19 => self.set_special(INTERRUPT_MASKS + number - 16, value, 1),
            17 | 18 => {
                self.set_special(INTERRUPT_MASKS + 1, value, 8);
                self.set_special(INTERRUPT_MASKS + 2, value, 8);
            }
            20 if self.domain.decide(Decision::Branch, value) == 0 => {}
            _ => return Err(unmodelled_special(number)),
        }
        self.domain.flags(self.registers[FLAGS]);
        Ok(())
    }
}

#[cold]
fn unmodelled_special(number: u8) -> Cause {
    Cause::new(format!(
        "it used special register {number}, but only thread mode on the main stack is modelled"
    ))
}
