//! Code decoded in straight runs, so that executing it needs no decoding and no IT bookkeeping.

use std::sync::OnceLock;

use super::datapath::Drives;
use super::instruction::{Instruction, LR, Op, sets_flags};
use super::model::{Model, is_for_security};
use super::{decode16, decode32, dsp};
use crate::bus::Bus;

pub const ALWAYS: u8 = 14;
const LONGEST_RUN: usize = 256;

/// An instruction at its address.
#[derive(Clone, Copy)]
pub struct Step {
    /// Its `sets_flags` is nonzero exactly if it sets them here.
    pub instruction: Instruction,
    pub address: u32,
    pub condition: u8,
    /// The state of the IT block as this step begins.
    pub it: u8,
    pub follows_narrow: bool,
    pub follows_flags: bool,
    /// Whether it lies in two words, on a core whose fetch queue can run dry.
    pub drains_queue: bool,
    /// Whether it is a jump whose target is fetched while its flags are still being computed.
    pub fetches_target: bool,
    /// Whether it may wait for a late result, or has one: see `interlock.rs`.
    pub interlocks: bool,
    /// See [`crate::domain::Domain::blend`].
    pub blends: bool,
}

/// Where to continue from.
#[derive(Clone, Copy, PartialEq)]
pub struct Position {
    pub address: u32,
    pub it: u8,
    pub follows_narrow: bool,
    /// Whether the instruction before sets the flags, not counting an IT that costs nothing.
    pub follows_flags: bool,
}

impl Position {
    /// As after a jump. Drops the Thumb bit.
    pub fn at(address: u32) -> Self {
        Self { address: address & !1, it: 0, follows_narrow: false, follows_flags: false }
    }
}

impl Step {
    #[inline(always)]
    pub fn next(&self) -> Position {
        let it = match self.it {
            0 if self.instruction.op == Op::It => self.instruction.a,
            it if it & 7 == 0 => 0,
            it => it & 0xe0 | it << 1 & 0x1f,
        };
        let size = self.instruction.size;
        let is_folded = self.instruction.op == Op::It && self.follows_narrow;
        let follows_flags =
            if is_folded { self.follows_flags } else { self.instruction.sets_flags != 0 };
        Position {
            address: self.address.wrapping_add(size.into()),
            it,
            follows_narrow: size == 2,
            follows_flags,
        }
    }
}

/// The run from each halfword of flash, decoded when first reached. Flash cannot change, so all
/// copies of a machine share these.
pub struct Program {
    model: &'static Model,
    start: u32,
    runs: Box<[OnceLock<Box<[Step]>>]>,
}

impl Program {
    pub fn new(model: &'static Model, start: u32, bytes: usize) -> Self {
        Self { model, start, runs: (0..bytes / 2).map(|_| OnceLock::new()).collect() }
    }

    /// `None` outside the image, and for a run that starts in the middle of an IT block.
    #[inline(always)]
    pub fn run_from(&self, bus: &Bus, from: Position) -> Option<&[Step]> {
        let slot = self.runs.get(from.address.wrapping_sub(self.start) as usize / 2)?;
        let run = slot.get_or_init(|| decode_run(self.model, bus, from.address));
        // A run is decoded as if it followed a jump. Only IT and jumps care about what they follow.
        let first = &run.first()?.instruction;
        let context_free = match first.op {
            Op::It => !from.follows_narrow,
            _ => !(from.follows_flags && can_fetch_early(first)),
        };
        (from.it == 0 && context_free).then_some(run)
    }
}

/// Up to an instruction that always jumps.
#[cold]
fn decode_run(model: &Model, bus: &Bus, address: u32) -> Box<[Step]> {
    let first = decode(model, bus, Position::at(address));
    let steps = std::iter::successors(first, |step| {
        let jumps = matches!(step.instruction.op, Op::Branch | Op::BranchLink | Op::Bx | Op::Blx);
        if jumps && step.condition == ALWAYS { None } else { decode(model, bus, step.next()) }
    });
    let mut steps: Box<[Step]> = steps.take(LONGEST_RUN).collect();
    for index in 1..steps.len() {
        let (next, step) = (steps[index].instruction, &mut steps[index - 1]);
        let i = &step.instruction;
        // A transfer or a jump may wait for the register that was written before it.
        let is_awaited = !is_for_the_alu(next.op) && [next.n, next.operand.register].contains(&i.d);
        step.blends = i.conditional && is_for_the_alu(i.op) && !step.interlocks && !is_awaited;
    }
    steps
}

fn is_for_the_alu(op: Op) -> bool {
    use Op::*;
    matches!(op, And | Bic | Orr | Orn | Eor | Tst | Teq | Shift | AddSigned | Insert | MoveTop)
        || matches!(op, Add | Adc | Sub | Sbc | Rsb | Cmp | Cmn)
}

/// `None` where there is no memory.
#[inline(never)]
pub fn decode(model: &Model, bus: &Bus, at: Position) -> Option<Step> {
    let Position { address, it, follows_narrow, follows_flags } = at;
    let halfword =
        |at| bus.memory(at, 2).map(|bytes| u32::from(u16::from_le_bytes([bytes[0], bytes[1]])));
    let (first, pc) = (halfword(address)?, address.wrapping_add(4));
    let (code, size, decoded) = if is_narrow(first) {
        (first, 2, decode16::decode(first, pc))
    } else {
        let code = first << 16 | halfword(address.wrapping_add(2))?;
        (code, 4, decode32::decode(code, pc))
    };
    let decoded = decoded.filter(|_| !is_for_security(code));
    let mut instruction =
        Instruction { size, ..decoded.unwrap_or(Instruction::bare(Op::Unsupported, code)) };
    if !model.has(&instruction, code) {
        instruction = Instruction { size, ..Instruction::bare(Op::Absent, code) };
    } else if instruction.op == Op::Dsp && !dsp::is_instruction(code) {
        instruction.op = Op::Unsupported;
    }
    let (condition, context) =
        if it == 0 { (ALWAYS, sets_flags::OUTSIDE_IT) } else { (it >> 4, sets_flags::INSIDE_IT) };
    instruction.sets_flags &= context;
    instruction.conditional = condition != ALWAYS;
    instruction.drives = Drives::of(&instruction, code, pc);
    let drains_queue = model.timing.fetch_runs_dry && size == 4 && address & 2 != 0;
    let fetches_target = follows_flags && can_fetch_early(&instruction);
    // An IT that costs nothing gives a late result no more time.
    let is_folded = instruction.op == Op::It && follows_narrow;
    Some(Step {
        instruction,
        address,
        condition,
        it,
        follows_narrow,
        follows_flags,
        drains_queue,
        fetches_target,
        blends: false,
        interlocks: model.timing.late_results && !is_folded,
    })
}

/// Whether it is a jump whose target is known during decoding.
#[inline(always)]
fn can_fetch_early(instruction: &Instruction) -> bool {
    match instruction.op {
        Op::Branch | Op::BranchIf | Op::BranchLink => true,
        Op::Bx | Op::Blx | Op::Jump => instruction.operand.register == LR,
        _ => false,
    }
}

pub fn is_narrow(first_halfword: u32) -> bool {
    first_halfword < 0xe800
}
