//! The terms of a power model.
//!
//! A term is a count of bits, or 1, that an event produces in some cycle. [`Terms`] works the
//! counts out from what a core reports, and a [`Sink`] weighs them or keeps them.

use serde::Deserialize;

use crate::bus::Bus;
use crate::held::{FETCH_AHEAD, Held, Holder};
use crate::observer::{Access, Activity, Background, Latch, Observer, Roles, Transfer};
use crate::word::{Counted, Registers, Shift, Word};

/// `leaklab/simulator/terms.py` describes each, in this order.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "snake_case")]
pub enum Term {
    OperandA,
    OperandB,
    OperandAWeight,
    OperandBWeight,
    Adder,
    Shifter,
    Result,
    ResultWeight,
    Register,
    Flags,
    Address,
    LoadBuffer,
    LoadLanes,
    StaleLanes,
    LoadWeight,
    RamWord,
    StoreWeight,
    StoreBuffer,
    Overwrite,
    MultiplierWeight,
    Product,
    ReadPortA,
    ReadPortB,
    ShifterNeighbours,
    RegisterNeighbour,
    Clock,
    Alu,
    Load,
    Store,
    Branch,
    Multiply,
    Skipped,
    FlashLoad,
    Fetch,
    FlashLine,
    Inputs,
    Transfer,
    TransferWeight,
    AluCycle,
    MultiplyCycle,
    LoadCycle,
    StoreCycle,
    BranchCycle,
    IdleCycle,
}

impl Term {
    pub const COUNT: usize = Term::IdleCycle as usize + 1;
}

/// A term can count this many cycles before its instruction begins, so a record runs on that long.
pub const LOOK_BACK: u64 = 2;
const FLASH_LINE_BYTES: u32 = 16;

/// Where an event happens: its first register or address, and how many it covers.
pub type Place = (u32, u32);
const NOWHERE: Place = (0, 0);

/// What takes the counts.
#[allow(unused_variables)]
pub trait Sink<W: Word = u32> {
    /// Where this is a constant, the code for a term that is not wanted disappears.
    fn wants(&self, term: Term) -> bool;
    /// `ago` is 0 for the cycle that has not ended yet.
    fn add(&mut self, term: Term, count: W, ago: u32, place: Place);
    fn instruction(&mut self, address: u32) {}
    fn end_cycle(&mut self);
}

/// Whose terms are counted: those of one trace, which is `()`, or of several in lanes. They are
/// told of instructions, cycles and calls.
pub trait Traces: Observer<Self::Word> {
    type Word: Counted;

    /// One trace's value, for questions that have the same answer in all.
    fn typical(&self, word: Self::Word) -> u32;
    /// All ones in the traces that execute this instruction, if some may skip it. See
    /// [`crate::domain::Domain::blend`].
    fn predicate(&self) -> Option<Self::Word> {
        None
    }
    /// See [`Bus::word_around`].
    fn word_around(&mut self, bus: &Bus, address: Self::Word, bytes: u32) -> Option<Self::Word>;
    /// See [`crate::chips::Chip::factor`].
    fn factor(&self, bus: &Bus, address: u32) -> Option<Self::Word>;
}

impl Traces for () {
    type Word = u32;

    fn typical(&self, word: u32) -> u32 {
        word
    }

    #[inline(always)]
    fn word_around(&mut self, bus: &Bus, address: u32, bytes: u32) -> Option<u32> {
        bus.word_around(address, bytes)
    }

    fn factor(&self, bus: &Bus, address: u32) -> Option<u32> {
        bus.chip.as_ref()?.factor(address)
    }
}

#[derive(Default)]
pub struct Terms<S, T: Traces = ()> {
    pub sink: S,
    pub traces: T,
    pub held: Held<T::Word>,
    /// For the read ports: the number of the last instruction that wrote each register, and the
    /// value that it replaced. Even and odd instructions have a half each.
    replaced: Vec<(u64, T::Word)>,
    instructions: u64,
}

impl<S: Sink> Terms<S> {
    pub fn new(sink: S) -> Self {
        Self::of((), sink)
    }
}

impl<W: Counted, S: Sink<W>, T: Traces<Word = W>> Terms<S, T> {
    pub fn of(traces: T, sink: S) -> Self {
        Self { sink, traces, held: Held::default(), replaced: Vec::new(), instructions: 1 }
    }

    pub fn start(&mut self, address: u32) {
        (self.held, self.instructions) = (Held::starting_at(address), 1);
        if self.sink.wants(Term::ReadPortA) {
            self.replaced = vec![(0, W::ZERO); 2 * 256];
        }
    }

    #[inline(always)]
    fn add(&mut self, term: Term, count: W, ago: u32, place: Place) {
        if self.sink.wants(term) {
            self.sink.add(term, count, ago, place);
        }
    }

    /// Counts the ones in `bits`.
    #[inline(always)]
    fn ones(&mut self, term: Term, bits: W, ago: u32, place: Place) {
        if self.sink.wants(term) {
            self.sink.add(term, bits.weight(), ago, place);
        }
    }

    /// `value` in the traces that execute this instruction.
    #[inline(always)]
    pub fn unless_skipped(&self, value: W, otherwise: W) -> W {
        match self.traces.predicate() {
            None => value,
            Some(executes) => (value ^ otherwise) & executes ^ otherwise,
        }
    }

    /// As [`Held::drive`], for a latch that a skipped instruction leaves alone.
    #[inline(always)]
    fn drive_unless_skipped(&mut self, holder: Holder, value: W) -> W {
        self.held.drive(holder, self.unless_skipped(value, self.held.words[holder as usize]))
    }

    fn replaced_by(&mut self, instruction: u64, register: u8) -> &mut (u64, W) {
        &mut self.replaced[instruction as usize % 2 * 256 + usize::from(register)]
    }

    #[inline(always)]
    fn fetch(&mut self, address: u32) {
        self.event(Term::Fetch, 0);
        let line = address / FLASH_LINE_BYTES;
        if std::mem::replace(&mut self.held.fetcher.flash_line, line) != line {
            self.event(Term::FlashLine, 0);
        }
    }

    /// An access that lies within one word. `word` is what the memory holds there, which a store
    /// has yet to change, or `None` for a peripheral. Returns the word after the access.
    #[inline(always)]
    fn aligned_transfer(&mut self, bus: &Bus, part: Transfer<W>, word: Option<W>) -> Option<W> {
        let Transfer { access, address, bytes, value, word_bytes, ago } = part;
        let (typical, shift) = (self.traces.typical(address), (address & (word_bytes - 1)) << 3);
        let place = (typical, bytes);
        let lanes = W::from(u32::MAX.low(8 * bytes)).shift(Shift::Left, shift);
        let after = match word {
            Some(word) if access == Access::Read => word,
            _ => word.unwrap_or(W::ZERO) & !lanes | value.shift(Shift::Left, shift),
        };
        let changed = self.held.drive(Holder::Address, address);
        self.ones(Term::Address, changed, ago + 1, place);

        if access == Access::Read {
            self.event(Term::Load, ago + 1);
            self.ones(Term::LoadWeight, value, ago, place);
            let changed = self.held.drive(Holder::LoadBuffer, after);
            self.ones(Term::LoadBuffer, changed, ago, place);
            if bus.is_flash(typical) != 0 {
                self.event(Term::FlashLoad, ago + 1);
            } else if word.is_some() {
                let stale = self.held.words[Holder::RamWord as usize] & lanes;
                self.ones(Term::StaleLanes, stale, ago, place);
                let changed = self.held.drive(Holder::RamWord, after);
                self.ones(Term::LoadLanes, changed & lanes, ago, place);
                self.ones(Term::RamWord, changed, ago, place);
            }
        } else {
            let copies = [0x0101_0101, 0x0001_0001, 1][bytes as usize / 2].low(8 * word_bytes);
            let on_all_lanes = value.times(copies);
            self.event(Term::Store, ago + 1);
            self.ones(Term::StoreWeight, on_all_lanes, ago, place);
            let changed = self.held.drive(Holder::StoreBuffer, on_all_lanes);
            self.ones(Term::StoreBuffer, changed, ago, place);
            if let Some(before) = word {
                self.ones(Term::Overwrite, before ^ after, ago, place);
                let changed = self.held.drive(Holder::RamWord, after);
                self.ones(Term::RamWord, changed, ago, place);
            } else if let Some(factor) = self.traces.factor(bus, typical) {
                let count = factor.weight().plus(value.weight());
                self.add(Term::MultiplierWeight, count, ago, NOWHERE);
            }
        }
        word.and(Some(after))
    }

    /// The bus splits it into aligned parts, a cycle each.
    #[cold]
    #[inline(never)]
    fn unaligned_transfer(&mut self, bus: &Bus, whole: Transfer<W>, typical: u32) {
        let Transfer { address, bytes, value, word_bytes, ago, .. } = whole;
        let sizes: &[u32] = match (bytes, typical % 2) {
            (2, _) => &[1, 1],
            (_, 0) => &[2, 2],
            _ => &[1, 2, 1],
        };
        let (mut done, mut word) = (0, None);
        for (&bytes, earlier) in sizes.iter().zip((0..sizes.len() as u32).rev()) {
            let (address, value) = (address.plus(done), (value >> (8 * done)).low(8 * bytes));
            // The traces' addresses may lie in different parts of their words.
            let fresh = self.traces.word_around(bus, address, word_bytes);
            let stays = (address & (word_bytes - 1)).is_not_zero() & u32::from(done != 0);
            let kept = W::ZERO.minus(stays);
            word = fresh.map(|fresh| word.unwrap_or(fresh) & kept | fresh & !kept);
            let part = Transfer { address, bytes, value, ago: ago + earlier, ..whole };
            word = self.aligned_transfer(bus, part, word);
            done += bytes;
        }
    }
}

impl<W: Counted, S: Sink<W>, T: Traces<Word = W>> Observer<W> for Terms<S, T> {
    #[inline(always)]
    fn instruction(&mut self, address: u32, registers: &mut Registers<W>, roles: &Roles) {
        self.traces.instruction(address, registers, roles);
        self.sink.instruction(address);
        if self.sink.wants(Term::ReadPortA) {
            self.instructions += 1;
        }
    }

    #[inline(always)]
    fn operands(&mut self, a: W, b: W) {
        if self.sink.wants(Term::Inputs) {
            let a = self.drive_unless_skipped(Holder::InputA, a);
            let b = self.drive_unless_skipped(Holder::InputB, b);
            self.add(Term::Inputs, a.weight().plus(b.weight()), 0, NOWHERE);
        }
    }

    #[inline(always)]
    fn register(&mut self, index: u8, old: W, new: W) {
        self.ones(Term::Register, old ^ new, 0, (index.into(), 1));
        if self.sink.wants(Term::ReadPortA) {
            let instruction = self.instructions;
            let entry = self.replaced_by(instruction, index);
            if entry.0 != instruction {
                *entry = (instruction, old);
            }
        }
    }

    #[inline(always)]
    fn flags(&mut self, flags: W) {
        if self.sink.wants(Term::Flags) {
            let changed = self.drive_unless_skipped(Holder::Flags, flags);
            self.ones(Term::Flags, changed, 0, NOWHERE);
        }
    }

    #[inline(always)]
    fn memory(&mut self, _: Access, address: W, bytes: u32, value: W) {
        if self.sink.wants(Term::Transfer) {
            let place = (self.traces.typical(address), bytes);
            let changed = self.held.drive(Holder::Transfer, value);
            self.ones(Term::Transfer, changed, 0, place);
            self.ones(Term::TransferWeight, value, 0, place);
        }
    }

    #[inline(always)]
    fn cycle(&mut self, activity: Activity) {
        if self.sink.wants(Term::Fetch) && self.held.fetcher.next <= self.held.fetcher.limit {
            self.fetch(self.held.fetcher.next);
            self.held.fetcher.next = self.held.fetcher.next.wrapping_add(4);
        }
        self.event(Term::Clock, 0);
        match activity {
            Activity::Alu => self.event(Term::AluCycle, 0),
            Activity::Load => self.event(Term::LoadCycle, 0),
            Activity::Store => self.event(Term::StoreCycle, 0),
            Activity::Branch => self.event(Term::BranchCycle, 0),
            Activity::Idle => self.event(Term::IdleCycle, 0),
            Activity::Multiply => {
                self.event(Term::MultiplyCycle, 0);
                self.event(Term::Multiply, 0);
            }
        }
        self.sink.end_cycle();
        self.traces.cycle(activity);
    }

    /// A peripheral has no terms of its own: its registers and its bus count as the core's do.
    #[inline(always)]
    fn background(&mut self, cycles_ago: usize, work: Background) {
        let ago = cycles_ago as u32;
        match work {
            Background::Register { changed_bits } => {
                self.add(Term::Register, changed_bits.into(), ago, NOWHERE);
            }
            Background::Transfer { access, address, value } => {
                let (place, value) = ((address, 4), value.into());
                let changed = self.held.drive(Holder::DmaTransfer, value);
                self.ones(Term::Transfer, changed, ago, place);
                self.ones(Term::TransferWeight, value, ago, place);
                let changed = self.held.drive(Holder::RamWord, value);
                self.ones(Term::RamWord, changed, ago, place);
                match access {
                    Access::Read => self.ones(Term::LoadWeight, value, ago, place),
                    Access::Write => self.ones(Term::StoreWeight, value, ago, place),
                }
            }
        }
    }

    #[inline(always)]
    fn event(&mut self, term: Term, ago: u32) {
        if !self.sink.wants(term) {
            return;
        }
        let if_skipped = match term {
            Term::Alu => Term::Skipped,
            Term::AluCycle => Term::IdleCycle,
            _ => return self.add(term, W::ONE, ago, NOWHERE),
        };
        let Some(executes) = self.traces.predicate() else {
            return self.add(term, W::ONE, ago, NOWHERE);
        };
        self.add(term, executes & 1, ago, NOWHERE);
        self.add(if_skipped, !executes & 1, ago, NOWHERE);
    }

    #[inline(always)]
    fn latch(&mut self, latch: Latch, value: W, source: Option<u8>, ago: u32) {
        if !self.sink.wants(Term::OperandA) {
            return;
        }
        let place = source.map_or(NOWHERE, |register| (register.into(), 1));
        let holder = if latch == Latch::A { Holder::OperandA } else { Holder::OperandB };
        let changed = self.held.drive(holder, value);
        if latch == Latch::A {
            self.ones(Term::OperandA, changed, ago, place);
            self.ones(Term::OperandAWeight, value, ago, place);
        } else {
            self.ones(Term::OperandB, changed, ago, place);
        }
        if latch == Latch::B {
            self.ones(Term::OperandBWeight, value, ago, place);
        }
    }

    /// A port reads during decoding, before the instruction ahead has written its result.
    #[inline(always)]
    fn read_port(&mut self, latch: Latch, value: W, register: u8, ago: u32) {
        if self.sink.wants(Term::ReadPortA) {
            let previous = self.instructions - 1;
            let (writer, old) = *self.replaced_by(previous, register);
            let port = usize::from(latch != Latch::A);
            let stale = if writer == previous { old } else { value };
            let changed = self.held.drive([Holder::ReadPortA, Holder::ReadPortB][port], stale);
            let term = [Term::ReadPortA, Term::ReadPortB][port];
            self.ones(term, changed, ago + 1, (register.into(), 1));
        }
    }

    #[inline(always)]
    fn neighbours(&mut self, register: u8, value: W, neighbour: W) {
        self.ones(Term::RegisterNeighbour, value ^ neighbour, 0, (register.into(), 1));
    }

    #[inline(always)]
    fn adder(&mut self, a: W, b: W) {
        self.ones(Term::Adder, self.unless_skipped(a ^ b, W::ZERO), 0, NOWHERE);
    }

    #[inline(always)]
    fn shifter(&mut self, input: W, output: W) {
        if self.sink.wants(Term::Shifter) {
            let changed = self.drive_unless_skipped(Holder::Shifter, output);
            self.ones(Term::Shifter, changed, 0, NOWHERE);
            self.ones(Term::ShifterNeighbours, (input ^ input >> 1).low(31), 0, NOWHERE);
        }
    }

    #[inline(always)]
    fn result(&mut self, value: W, written: bool) {
        if self.sink.wants(Term::Result) {
            let changed = self.drive_unless_skipped(Holder::Result, value);
            self.ones(Term::Result, changed, 0, NOWHERE);
            if written {
                self.ones(Term::ResultWeight, self.unless_skipped(value, W::ZERO), 0, NOWHERE);
            }
        }
    }

    #[inline(always)]
    fn multiplier(&mut self, [a, b]: [W; 2], low: W, high: Option<W>, cycles: u32) {
        if !self.sink.wants(Term::Product) {
            return;
        }
        let weight = a.weight().plus(b.weight());
        if cycles == 1 {
            self.add(Term::MultiplierWeight, weight, 0, NOWHERE);
        } else {
            // These shares add up to the weight exactly.
            for ago in 0..cycles {
                // A division by `cycles`, which is exact for numbers as small as these.
                let share = weight.plus(ago).times((1u32 << 16).div_ceil(cycles)) >> 16;
                self.add(Term::MultiplierWeight, share, ago, NOWHERE);
            }
        }
        let mut changed = self.held.drive(Holder::ProductLow, low).weight();
        if let Some(high) = high {
            changed = changed.plus(self.held.drive(Holder::ProductHigh, high).weight());
        }
        self.add(Term::Product, changed, 0, NOWHERE);
    }

    #[inline(always)]
    fn transfer(&mut self, bus: &Bus, whole: Transfer<W>) {
        if !self.sink.wants(Term::RamWord) {
            return;
        }
        let Transfer { address, bytes, word_bytes, .. } = whole;
        let typical = self.traces.typical(address);
        if typical & (bytes - 1) != 0 {
            return self.unaligned_transfer(bus, whole, typical);
        }
        let word = self.traces.word_around(bus, address, word_bytes);
        self.aligned_transfer(bus, whole, word);
    }

    #[inline(always)]
    fn call(&mut self, return_address: u32) {
        self.traces.call(return_address);
    }

    #[inline(always)]
    fn has_stopped(&self) -> bool {
        self.traces.has_stopped()
    }

    #[inline(always)]
    fn fetch_beyond(&mut self, end: u32) {
        if self.sink.wants(Term::Fetch) {
            self.held.fetcher.limit = end.wrapping_add(FETCH_AHEAD);
        }
    }

    #[inline(always)]
    fn fetch_from(&mut self, target: u32) {
        if self.sink.wants(Term::Fetch) {
            (self.held.fetcher.next, self.held.fetcher.limit) = (target & !3, u32::MAX);
        }
    }

    #[inline(always)]
    fn fetch_in_vain(&mut self, target: u32) {
        if self.sink.wants(Term::Fetch) {
            self.fetch(target);
            self.held.fetcher.limit = 0;
        }
    }
}
