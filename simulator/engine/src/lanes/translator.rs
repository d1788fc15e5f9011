//! Translates a block: runs a core on symbols, along the path of one lane.
//!
//! Only a block's first instruction may choose its path or its time by data. That becomes a test
//! of which lanes the block is for. `accesses.rs` has the loads and the stores.

use rustc_hash::FxHashMap;

use super::accesses::Seen;
use super::block::{Action, Block, Condition, FIRST_LATCH, FIRST_REGISTER, Limits, Slot};
use super::graph;
use super::memory::{Field, Memory, Tag};
use super::set::Set;
use super::symbol::Symbol;
use super::tally::Tally;
use super::translations::{Progress, Situation, Stage, Tags};
use super::vector::Vector;
use crate::bus::{Bus, Port};
use crate::cores::{Core, Cpu};
use crate::domain::{Decision, Domain};
use crate::fault::Cause;
use crate::observer::{Activity, Observer, Roles};
use crate::power::Pulses;
use crate::terms::{LOOK_BACK, Terms, Traces};
use crate::wires::{Clock, Event};
use crate::word::{Registers, Word};

pub struct Start<'a> {
    pub situation: &'a Situation,
    pub tags: &'a Tags,
    /// It follows the first of them.
    pub lanes: Set,
    pub limits: Limits,
    pub slots: &'a [Vector],
    pub memory: &'a Memory<'a>,
    pub pulses: &'a Pulses,
}

pub struct Translator<'a> {
    pub start: &'a Start<'a>,
    /// As far as it has come.
    pub situation: Situation,
    registers: Option<Box<Registers<Symbol>>>,
    /// The bus's cycle at which the block begins.
    pub first_cycle: u64,
    pub words: FxHashMap<Field, Seen>,
    pub conditions: Vec<Condition>,
    pub stores: u16,
    pub has_scattered: bool,
    pub reaches_chip: bool,
    /// Whether a step has changed what a test could not take back.
    pub has_effects: bool,
    /// Whether the block ends with this instruction.
    pub ends: bool,
    instructions: usize,
    most_instructions: usize,
    /// Whether this instruction turned out to belong in the next block.
    went_too_far: bool,
    addresses: [u32; 2],
    /// See [`Traces::predicate`].
    executes: Option<Symbol>,
}

type Translation<'a> = Terms<Tally<'a>, Translator<'a>>;

/// Returns a block without its exit, and the state there. `bus` is a copy of the snapshot's.
pub fn translate(start: &Start, bus: &mut Bus) -> (Block, Option<(Situation, Tags)>) {
    let (wires, mut most_instructions) = (bus.wires.clone(), usize::MAX);
    loop {
        graph::clear();
        let mut translation = begin(start, bus, most_instructions);
        let mut core = start.situation.pipeline.0.clone();
        let hooks: &mut dyn Hooks = std::hint::black_box(&mut translation);
        let went_well = match &mut core {
            Core::Arm(cpu) => cpu.run(bus, hooks).is_ok(),
            Core::Avr(cpu) => cpu.run(bus, hooks).is_ok(),
            Core::Msp430(cpu) => cpu.run(bus, hooks).is_ok(),
            Core::RiscV(_) => false, // no board has one
        };
        let after = std::mem::replace(&mut bus.wires, wires.clone());
        if translation.traces.went_too_far {
            most_instructions = translation.traces.instructions - 1;
            continue;
        }
        let cycles = (after.clock.now - wires.clock.now) as u32;
        let situation = &mut translation.traces.situation;
        situation.calls.pop_if(|&mut back| back == core.cpu().pc());
        (situation.pipeline.0, situation.line) = (core, after.line.moved(after.clock.now, 0));
        if after.event == Some(Event::Idle) {
            situation.stage = Stage::Done;
        }
        let goes_on = went_well && matches!(after.event, None | Some(Event::Idle));
        let (block, exit) = finish(translation, cycles);
        return (block, goes_on.then_some(exit));
    }
}

fn begin<'a>(start: &'a Start, bus: &mut Bus, most_instructions: usize) -> Translation<'a> {
    let Start { situation, limits, .. } = *start;
    let (wires, records) = (&mut bus.wires, situation.stage == Stage::Recording);
    let now = wires.clock.now;
    wires.clock = Clock { now, deadline: now + u64::from(limits.cycles) };
    (wires.line, wires.paced) = (situation.line.moved(0, now), records);
    let registers = std::array::from_fn(|index| start.symbol(FIRST_REGISTER + index as Slot));
    let translator = Translator {
        start,
        situation: situation.clone(),
        registers: Some(Box::new(Registers(registers))),
        first_cycle: now,
        words: FxHashMap::default(),
        conditions: Vec::new(),
        stores: 0,
        has_scattered: false,
        reaches_chip: false,
        has_effects: false,
        ends: false,
        instructions: 0,
        most_instructions,
        went_too_far: false,
        addresses: [u32::MAX, 0],
        executes: None,
    };
    let tally = Tally::new(records.then_some(start.pulses), situation.lead.into());
    let mut terms = Terms::of(translator, tally);
    terms.held.words = std::array::from_fn(|index| start.symbol(FIRST_LATCH + index as Slot));
    terms.held.fetcher = situation.fetcher;
    terms
}

fn finish(translation: Translation, cycles: u32) -> (Block, (Situation, Tags)) {
    let Terms { sink, traces, held, .. } = translation;
    let Translator { start, mut situation, conditions, addresses, reaches_chip, .. } = traces;
    let (mut tags, mut kept) = (*start.tags, Vec::new());
    let values = traces.registers.iter().flat_map(|registers| &registers.0).chain(&held.words);
    for (slot, &value) in (FIRST_REGISTER..).zip(values) {
        tags[usize::from(slot)] = Tag::new(value.value, value.unknown());
        if !value.is_known() && value != start.symbol(slot) {
            kept.push((slot, value));
        }
    }
    if situation.stage == Stage::Recording {
        situation.lead = (u32::from(situation.lead) + cycles).min(LOOK_BACK as u32) as u8;
        situation.fetcher = held.fetcher;
    }
    let (code, conditions) = (graph::finish(&sink.finish(), &kept), conditions.into());
    let limits = start.limits;
    (
        Block { limits, conditions, code, cycles, addresses, reaches_chip, exit: None },
        (situation, tags),
    )
}

impl Start<'_> {
    fn symbol(&self, slot: Slot) -> Symbol {
        match self.tags[usize::from(slot)] {
            Tag { unknown: 0, value } => value.into(),
            Tag { unknown, .. } => {
                Symbol::new(self.slots[usize::from(slot)].0[self.lanes.leader()], unknown, || slot)
            }
        }
    }
}

impl Translator<'_> {
    /// The value in the lane that it follows. The block is not for lanes that have another.
    #[inline(never)]
    pub fn decide(&mut self, decision: Decision, word: Symbol) -> u32 {
        use Decision::*;
        let inputs = [word ^ word.value, Symbol::ZERO];
        if word.is_known() {
        } else if self.instructions > 1
            && matches!(decision, Branch | Condition | Multiply | Divide)
        {
            self.went_too_far = true;
        } else if self.instructions > 1 || self.has_effects {
            graph::shared(Action::Guard, inputs); // lanes seldom differ in the others
        } else {
            graph::shared(Action::Test, inputs);
        }
        word.value
    }
}

impl Observer<Symbol> for Translator<'_> {
    #[inline(never)]
    fn instruction(&mut self, address: u32, _: &mut Registers<Symbol>, _: &Roles) {
        if self.instructions > 0 {
            self.situation.calls.pop_if(|&mut back| back == address);
            self.went_too_far |= self.situation.progress_at(address) >= self.start.limits.progress;
        }
        self.instructions += 1;
        self.ends |= self.instructions == self.most_instructions
            || self.start.limits.progress == Progress::START
            || graph::is_full();
        self.addresses = [self.addresses[0].min(address), self.addresses[1].max(address)];
    }

    fn call(&mut self, return_address: u32) {
        self.situation.calls.push(return_address);
    }

    fn cycle(&mut self, _: Activity) {
        self.executes = None;
    }

    fn has_stopped(&self) -> bool {
        self.ends || self.went_too_far
    }
}

impl Traces for Translator<'_> {
    type Word = Symbol;

    fn typical(&self, word: Symbol) -> u32 {
        word.value
    }

    fn predicate(&self) -> Option<Symbol> {
        self.executes
    }

    #[inline(never)]
    fn word_around(&mut self, _: &Bus, address: Symbol, bytes: u32) -> Option<Symbol> {
        self.read(address & !(bytes - 1), bytes)
    }

    fn factor(&self, bus: &Bus, address: u32) -> Option<Symbol> {
        bus.chip.as_ref()?.factor(address)?;
        Some(Symbol::new(0, u32::MAX, || {
            graph::add(Action::Factor, [address.into(), Symbol::ZERO])
        }))
    }
}

#[cold]
fn not_in_lanes() -> Cause {
    Cause::new("the plain path decides what this does")
}

/// A core calls each hook through a pointer. Inlined, they would take a minute to compile.
trait Hooks<'a>: Observer<Symbol> {
    fn terms(&mut self) -> &mut Translation<'a>;
}

impl<'a> Hooks<'a> for Translation<'a> {
    fn terms(&mut self) -> &mut Self {
        self
    }
}

impl<'a> Domain for dyn Hooks<'a> + '_ {
    type Word = Symbol;
    const HAS_LANES: bool = true;

    #[inline(always)]
    fn with_registers<R>(
        &mut self,
        _: &mut Registers,
        work: impl FnOnce(&mut Self, &mut Registers<Symbol>) -> R,
    ) -> R {
        let mut registers = self.terms().traces.registers.take().expect("they are lent only here");
        let result = work(self, &mut registers);
        self.terms().traces.registers = Some(registers);
        result
    }

    fn blend(&mut self, condition: Symbol) {
        self.terms().traces.executes = Some(Symbol::ZERO.minus(condition));
    }

    fn predicated(&mut self, old: Symbol, new: Symbol) -> Symbol {
        self.terms().unless_skipped(new, old)
    }

    fn decide(&mut self, decision: Decision, word: Symbol) -> u32 {
        self.terms().traces.decide(decision, word)
    }

    fn begin_predicate(&mut self, condition: Symbol, _: Decision) -> Option<bool> {
        Some(self.terms().traces.decide(Decision::Condition, condition) != 0)
    }

    fn load_flash(&mut self, bus: &Bus, address: Symbol) -> Result<Symbol, u32> {
        let is_flash = self.terms().traces.decide(Decision::Memory, bus.is_flash(address)) != 0;
        is_flash.then(|| self.terms().traces.read(address, 1)).flatten().ok_or(address.value)
    }

    #[inline(never)]
    fn load(&mut self, port: &mut Port, address: Symbol, bytes: u32) -> Result<Symbol, Cause> {
        self.terms().traces.load(port, address, bytes).ok_or_else(not_in_lanes)
    }

    #[inline(never)]
    fn store(
        &mut self,
        port: &mut Port,
        address: Symbol,
        bytes: u32,
        value: Symbol,
    ) -> Result<(), Cause> {
        self.terms().traces.store(port, address, bytes, value).ok_or_else(not_in_lanes)
    }
}
