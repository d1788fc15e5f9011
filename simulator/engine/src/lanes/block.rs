//! A run of instructions, translated into steps on vectors.

use super::memory::{Field, Tag};
use super::translations::{Entry, Progress};
use crate::held::HOLDERS;
use crate::word::Shift;

/// The number of a vector. Slot 0 is zero, then come the registers and the latches, and then a
/// block's own values.
pub type Slot = u16;
pub const FIRST_REGISTER: Slot = 1;
pub const FIRST_LATCH: Slot = FIRST_REGISTER + 256;
pub const FIRST_TEMPORARY: Slot = FIRST_LATCH + HOLDERS as Slot;

pub const MOST_ARGUMENTS: usize = 5;
pub type Function = Box<dyn Fn([u32; MOST_ARGUMENTS]) -> u32 + Send + Sync>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operation {
    And,
    Or,
    Xor,
    Plus,
    Times,
    /// The high word of the unsigned product.
    TimesHigh,
    IsBelow,
    Shift(Shift),
    Weight,
    SwapBytes,
}

/// `a` and `b` are the step's inputs. A memory's `region` is the one that the address was in when
/// it was translated.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Action {
    Apply(Operation),
    /// Makes `a` an argument of the next functions.
    Argument(u8),
    Compute {
        function: u16,
    },
    /// The whole word.
    Load(Field),
    /// Stores `a`, which is already in the field's place. Of its bytes, those with a bit in `known` are constants.
    Store {
        field: Field,
        known: u8,
    },
    /// Reads the word at `a`. It differs from the same read after more `stores`.
    Gather {
        region: u8,
        stores: u16,
    },
    /// Stores `b` at `a`.
    Scatter {
        region: u8,
        bytes: u8,
    },
    /// Makes `a` this byte of the reply.
    Send(u32),
    /// Each lane's own chip, at the constant address `a`, in this cycle of the block.
    ReadChip {
        bytes: u8,
        cycle: u16,
    },
    WriteChip {
        bytes: u8,
        cycle: u16,
    },
    /// See [`crate::chips::Chip::factor`].
    Factor,
    /// The block is only for lanes in which `a` is zero.
    Test,
    /// Lanes in which `a` is not zero leave.
    Guard,
    /// Puts `a` in a register or a latch.
    Keep,
    /// Adds `a`, and the block's next `terms`, to the power of its next cycle.
    Draw {
        terms: u16,
    },
}

/// A slot, rotated right, masked, and XORed with `flip`. So a constant needs no step of its own, nor
/// does a shift by one, or logic with one.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Input {
    pub slot: Slot,
    pub rotation: u16,
    pub mask: u32,
    pub flip: u32,
}

#[derive(Clone, Copy)]
pub struct Step {
    pub action: Action,
    pub to: Slot,
    pub inputs: [Input; 2],
}

/// The count of ones in the XOR of two slots and a constant, times a factor.
#[derive(Clone, Copy)]
pub struct Weighed {
    pub slots: [Slot; 2],
    pub flip: u32,
    pub factor: u32,
}

/// What a block has assumed of some bytes of a word of memory.
pub struct Condition {
    pub word: Field,
    pub bytes: u32,
    pub tag: Tag,
}

#[derive(Default)]
pub struct Code {
    pub steps: Box<[Step]>,
    /// The steps up to the last test. They change no register and no memory.
    pub tests: usize,
    /// How many cycles it adds power to.
    pub draws: usize,
    pub terms: Box<[Weighed]>,
    pub functions: Vec<Function>,
    pub slots: usize,
}

/// Where a block has to end, at the latest.
#[derive(Clone, Copy)]
pub struct Limits {
    /// It runs no instruction from here on, except its first.
    pub progress: Progress,
    /// Its last instruction begins before this many cycles have passed.
    pub cycles: u32,
}

pub struct Block {
    pub limits: Limits,
    pub conditions: Box<[Condition]>,
    pub code: Code,
    pub cycles: u32,
    /// The lowest and the highest address of an instruction.
    pub addresses: [u32; 2],
    pub reaches_chip: bool,
    /// `None` if only the plain path can go on.
    pub exit: Option<Entry>,
}

impl Block {
    /// Whether it is as long as it may be, with these limits. `cycles_left` is the exact number,
    /// which `limits` has rounded down so that few blocks are needed.
    #[inline(always)]
    pub fn suits(&self, limits: Limits, cycles_left: u32) -> bool {
        let was_cut_short = self.cycles >= self.limits.cycles;
        self.limits.progress == limits.progress
            && if was_cut_short {
                self.limits.cycles == limits.cycles
            } else {
                self.cycles <= cycles_left
            }
    }

    /// In bytes, roughly.
    pub fn size(&self) -> usize {
        let Code { steps, terms, .. } = &self.code;
        size_of::<Self>()
            + size_of_val(&**steps)
            + size_of_val(&**terms)
            + size_of_val(&*self.conditions)
    }
}
