//! Lanes that are at the same instruction, with the same pipeline, and so run together.

use super::group::{Group, Progress};
use super::word::Lanes;
use super::{RunsInLanes, Set};
use crate::bus::Bus;
use crate::held::Held;
use crate::host_cpu::Vectors;
use crate::numbers::Numbers;
use crate::power::Power;
use crate::terms::Terms;
use crate::wires::Clock;
use crate::word::{Registers, Word};

/// The longest stretch whose power is kept aside. No instruction takes as many cycles again.
pub const CYCLES_ASIDE: u64 = 128;

/// Every lane ends one before any begins the next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    BeforeTrigger,
    Recording,
    AfterRecord,
    Done,
}

/// The cycles that a strand runs with the same lanes, and with no work for each lane.
#[derive(Default)]
pub struct Stretch {
    pub cycles: u64,
    /// It ends with the instruction that reaches this. 0 until the stretch begins.
    pub most: u64,
    /// Where the power of its first cycle goes.
    pub start: usize,
    /// Whether that is in [`Strand::aside`], and not in the record.
    pub is_aside: bool,
}

pub struct Strand<V: Vectors, C> {
    pub lanes: Set,
    pub stage: Stage,
    /// Its own registers are not used.
    pub cpu: C,
    registers: Option<Box<Registers<Lanes<V>>>>,
    pub held: Held<Lanes<V>>,
    pub calls: Vec<u32>,
    /// It is to run one instruction, as are the others that came to the same one.
    pub is_due: bool,
    pub stretch: Stretch,
    /// Its power, while it lacks some lanes or its lanes are at different cycles of their records.
    pub aside: Box<[Lanes<V>]>,
}

impl<V: Vectors, C: RunsInLanes> Strand<V, C> {
    /// Boxed, because it is large and often moves.
    pub fn new(cpu: &C) -> Box<Self> {
        let registers = cpu.all_registers().0.map(|value| Lanes::of_each(|_| value));
        Box::new(Self {
            lanes: Set::NONE,
            stage: Stage::BeforeTrigger,
            cpu: cpu.clone(),
            registers: Some(Box::new(Registers(registers))),
            held: Held::default(),
            calls: Vec::new(),
            is_due: false,
            stretch: Stretch::default(),
            aside: vec![Lanes::ZERO; 2 * CYCLES_ASIDE as usize].into(),
        })
    }

    pub fn rank(&self) -> (Stage, Progress) {
        (self.stage, Progress::at(&self.calls, self.cpu.pc()))
    }

    fn registers(&mut self) -> &mut [Lanes<V>] {
        &mut self.registers.as_mut().expect("it is not running").0
    }

    pub fn take_state_of(&mut self, source: &mut Self) {
        self.cpu.get_in_step_with(&source.cpu);
        for some in C::REGISTERS {
            self.registers()[some.clone()].copy_from_slice(&source.registers()[some]);
        }
        self.calls.clone_from(&source.calls);
        (self.stage, self.is_due) = (source.stage, source.is_due);
        if source.stage == Stage::Recording {
            self.held = source.held;
        }
    }

    /// Takes the lanes of a strand in the same state.
    pub fn join(&mut self, other: &mut Self) {
        let lanes = other.lanes;
        self.lanes = self.lanes | lanes;
        for some in C::REGISTERS {
            take(&mut self.registers()[some.clone()], lanes, &other.registers()[some]);
        }
        if self.stage == Stage::Recording {
            take(&mut self.held.words, lanes, &other.held.words);
        }
    }

    /// Runs until it pauses. Returns whether the lanes can go on.
    pub fn run(&mut self, bus: &mut Bus, terms: &mut Terms<Power<Lanes<V>>, Group<V>>) -> bool {
        let (now, most) = (self.stretch.cycles, self.stretch.most);
        let deadline = if std::mem::take(&mut self.is_due) { now + 1 } else { most };
        bus.wires.clock = Clock { now, deadline };
        terms.traces.begin_run(self.lanes);
        terms.sink.is_on = self.stage == Stage::Recording;
        terms.sink.now = self.stretch.start + now as usize;
        self.exchange(terms);
        let went_well = Lanes::<V>::apart(
            #[inline(always)]
            || {
                let went_well = self.cpu.run(bus, terms).is_ok();
                terms.sink.finish();
                went_well
            },
        );
        terms.traces.arrive_at(self.cpu.pc());
        self.exchange(terms);
        (self.lanes, self.stretch.cycles) = (terms.traces.running, bus.wires.clock.now);
        bus.wires.event.take().is_none() && went_well
    }

    /// Lends its state to the terms, or takes it back.
    fn exchange(&mut self, terms: &mut Terms<Power<Lanes<V>>, Group<V>>) {
        std::mem::swap(&mut self.registers, &mut terms.traces.registers);
        std::mem::swap(&mut self.calls, &mut terms.traces.calls);
        if self.stretch.is_aside {
            std::mem::swap(&mut self.aside, &mut terms.sink.steps);
        }
        if self.stage == Stage::Recording {
            Lanes::<V>::apart(
                #[inline(always)]
                || std::mem::swap(&mut self.held, &mut terms.held),
            );
        }
    }
}

fn take<V: Vectors>(words: &mut [Lanes<V>], lanes: Set, others: &[Lanes<V>]) {
    Lanes::<V>::apart(
        #[inline(always)]
        || {
            for (word, &other) in words.iter_mut().zip(others) {
                word.take(lanes, other);
            }
        },
    );
}
