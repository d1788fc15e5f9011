//! Serves a request in each lane: chooses which strand runs, and splits and joins strands.

use super::group::{Group, Peripherals, Progress};
use super::memory::Memory;
use super::word::Lanes;
use super::{MOST_LANES, RunsInLanes, Set};
use crate::bus::Bus;
use crate::host_cpu::Vectors;
use crate::machine::Machine;
use crate::numbers::Numbers;
use crate::power::{PULSE_CYCLES, Power, PowerModel};
use crate::recorder::{Edges, Served};
use crate::terms::{Held, LOOK_BACK, Terms};
use crate::wires::{Clock, Event};
use crate::word::{Registers, Word};

const LONGEST_INSTRUCTION: u32 = 6;
/// A strand runs this long before its power is moved. No instruction takes as many cycles again.
const CYCLES_ASIDE: u64 = 128;

/// Every lane ends one before any begins the next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    BeforeTrigger,
    Recording,
    AfterRecord,
    Done,
}

struct Strand<V: Vectors, C> {
    lanes: Set,
    stage: Stage,
    /// Its own registers are not used.
    cpu: C,
    registers: Option<Box<Registers<Lanes<V>>>>,
    held: Held<Lanes<V>>,
    calls: Vec<u32>,
    /// It is to run one instruction, as are the others that came to the same one.
    is_due: bool,
}

impl<V: Vectors, C: RunsInLanes> Strand<V, C> {
    fn rank(&self) -> (Stage, Progress) {
        (self.stage, Progress::at(&self.calls, self.cpu.pc()))
    }

    fn registers(&mut self) -> &mut [Lanes<V>] {
        &mut self.registers.as_mut().expect("it is not running").0[..C::REGISTERS]
    }
}

pub struct Strands<'a, V: Vectors, C> {
    snapshot: &'a Machine,
    /// For what all lanes share: the code, and the clock of the strand that runs.
    bus: Bus,
    terms: Terms<Power<Lanes<V>>, Group<'a, V>>,
    first: Box<Strand<V, C>>,
    // Boxed, because they are large and often move.
    strands: Vec<Box<Strand<V, C>>>,
    spare: Vec<Box<Strand<V, C>>>,
    edges: [Edges; MOST_LANES],
    idle: Set,
    /// How many cycles are recorded.
    window: u64,
    /// The power of a strand that lacks some lanes, or whose lanes are at different cycles.
    aside: Box<[Lanes<V>]>,
}

impl<'a, V: Vectors, C: RunsInLanes> Strands<'a, V, C> {
    /// Returns `None` for a machine that cannot run in lanes.
    pub fn new(snapshot: &'a Machine, cpu: &C, model: &PowerModel, window: u64) -> Option<Self> {
        let wires = &snapshot.bus.wires;
        if snapshot.bus.chip.is_none() || wires.background.is_some() || wires.event.is_some() {
            return None;
        }
        let group = Group {
            memory: Memory::new(&snapshot.bus)?,
            peripherals: Vec::new(),
            clocks: [0; MOST_LANES],
            running: Set::NONE,
            leader: 0,
            left: Set::NONE,
            has_event: false,
            parting: Set::NONE,
            registers: None,
            calls: Vec::new(),
            waiting_at: Progress::END,
            paused: false,
            code: [0; 2],
            free_run: [0; 2],
            is_blending: false,
            executes: Lanes::ZERO,
        };
        let registers = cpu.all_registers().0.map(|value| Lanes::of_each(|_| value));
        let first = Box::new(Strand {
            lanes: Set::NONE,
            stage: Stage::BeforeTrigger,
            cpu: cpu.clone(),
            registers: Some(Box::new(Registers(registers))),
            held: Held::default(),
            calls: Vec::new(),
            is_due: false,
        });
        let power = Power::new(model, (window - LOOK_BACK) as usize);
        Some(Self {
            snapshot,
            bus: snapshot.bus.clone(),
            first,
            strands: Vec::new(),
            spare: Vec::new(),
            edges: Default::default(),
            idle: Set::NONE,
            window,
            aside: vec![Lanes::ZERO; 2 * CYCLES_ASIDE as usize].into(),
            terms: Terms::of(group, power),
        })
    }

    /// Leaves each lane's power in `power`. The lanes that leave get nothing in `served`.
    pub fn serve(&mut self, requests: &[&[u8]], served: &mut [Option<Served>]) {
        let all = Set::first(requests.len());
        self.begin(requests);
        let first = Self::copy(&mut self.spare, &mut self.first, all);
        self.strands.push(first);
        while let Some(strand) = self.choose() {
            self.advance(strand, all);
        }
        // Every lane ran the snapshot's code, which is wrong if one has changed it.
        let [lowest, highest] = self.terms.traces.code;
        if self
            .terms
            .traces
            .memory
            .has_written(lowest & !3..=highest.saturating_add(LONGEST_INSTRUCTION))
        {
            return;
        }
        for lane in self.idle - self.terms.traces.left {
            let reply = std::mem::take(&mut self.terms.traces.peripherals[lane].wires.to_host);
            served[lane] = self.edges[lane].served(reply).ok();
        }
    }

    pub fn power(&mut self) -> &mut [Lanes<V>] {
        &mut self.terms.sink.steps
    }

    fn begin(&mut self, requests: &[&[u8]]) {
        let (Bus { chip, wires, .. }, group) = (&self.snapshot.bus, &mut self.terms.traces);
        group.memory.restore();
        group.peripherals.clear();
        for (request, chip) in requests.iter().zip(std::iter::repeat(chip).flatten()) {
            let mut wires = wires.clone();
            wires.to_target.extend(*request);
            group.peripherals.push(Peripherals { chip: chip.clone(), wires });
        }
        (group.clocks, group.code) = ([wires.clock.now; MOST_LANES], [u32::MAX, 0]);
        (group.left, self.idle, self.edges) = (Set::NONE, Set::NONE, Default::default());
    }

    /// Returns a strand of `lanes` in the state of `source`.
    fn copy(
        spare: &mut Vec<Box<Strand<V, C>>>,
        source: &mut Strand<V, C>,
        lanes: Set,
    ) -> Box<Strand<V, C>> {
        let mut copy = spare.pop().unwrap_or_else(|| {
            let (cpu, registers) = (source.cpu.clone(), source.registers.clone());
            Box::new(Strand { cpu, registers, calls: Vec::new(), ..*source })
        });
        copy.cpu.get_in_step_with(&source.cpu);
        copy.registers().copy_from_slice(source.registers());
        copy.calls.clone_from(&source.calls);
        (copy.lanes, copy.stage, copy.is_due) = (lanes, source.stage, source.is_due);
        if source.stage == Stage::Recording {
            copy.held = source.held;
        }
        copy
    }

    /// Takes out the strand to run next, and says how far it may go.
    fn choose(&mut self) -> Option<Box<Strand<V, C>>> {
        let behind = self.strands.iter().map(|strand| strand.rank()).min()?;
        let is_behind = |strand: &Strand<V, C>| strand.rank() == behind;
        if !self.strands.iter().any(|strand| strand.is_due)
            && self.strands.iter().filter(|strand| is_behind(strand)).count() > 1
        {
            // Their pipelines differ. Side by side, they soon come to the same state.
            self.strands.iter_mut().for_each(|strand| strand.is_due = is_behind(strand));
        }
        let due = self.strands.iter().position(|strand| strand.is_due);
        let index = due.or_else(|| self.strands.iter().position(|strand| is_behind(strand)))?;
        let strand = self.strands.swap_remove(index);
        let others = self.strands.iter().filter(|other| other.stage == strand.stage);
        let waiting_at = others.map(|other| other.rank().1).min().filter(|_| !strand.is_due);
        self.terms.traces.waiting_at = waiting_at.unwrap_or(Progress::END);
        Some(strand)
    }

    /// Runs a strand until it pauses, and puts back what becomes of it.
    fn advance(&mut self, mut strand: Box<Strand<V, C>>, all: Set) {
        let (lanes, stage) = (strand.lanes, strand.stage);
        let cycles_left =
            lanes.map(|lane| self.deadline(lane, stage) - self.terms.traces.clocks[lane]);
        let cycles_left = cycles_left.min().unwrap_or(0);
        let is_due = std::mem::take(&mut strand.is_due);
        self.bus.wires.clock = Clock { now: 0, deadline: if is_due { 1 } else { cycles_left } };
        let group = &mut self.terms.traces;
        (group.running, group.parting, group.has_event) = (lanes, Set::NONE, false);
        (group.registers, group.paused) = (strand.registers.take(), false);
        (group.leader, group.free_run) = (lanes.leader(), [0, 0]);
        self.terms.sink.is_on = stage == Stage::Recording;
        std::mem::swap(&mut self.terms.traces.calls, &mut strand.calls);

        let went_well = if stage == Stage::Recording {
            self.record(&mut strand, lanes == all - self.terms.traces.left)
        } else {
            run(&mut strand.cpu, &mut self.bus, &mut self.terms)
        };

        let (group, cycles) = (&mut self.terms.traces, self.bus.wires.clock.now);
        group.arrive_at(strand.cpu.pc());
        std::mem::swap(&mut group.calls, &mut strand.calls);
        (strand.registers, strand.lanes) = (group.registers.take(), group.running);
        if self.bus.wires.event.take().is_some() || !went_well {
            group.left = group.left | lanes;
            return self.spare.push(strand);
        }
        lanes.for_each(|lane| group.clocks[lane] += cycles);
        let parting = group.parting;
        if cycles >= cycles_left || group.has_event {
            self.move_on(&mut strand);
        } else if !parting.is_empty() {
            // Each runs the instruction at which they part, before they could join.
            strand.is_due = true;
            self.strands.push(Self::copy(&mut self.spare, &mut strand, parting));
            strand.lanes = strand.lanes - parting;
            return self.strands.push(strand);
        }
        self.put_back(strand);
    }

    /// Runs it with the power model. Returns whether it went well.
    fn record(&mut self, strand: &mut Strand<V, C>, is_alone: bool) -> bool {
        let (lanes, lead) = (strand.lanes, self.lead(strand.lanes));
        let start = self.position(lanes.leader());
        let is_direct = is_alone && lanes.those(|lane| self.position(lane) != start).is_empty();
        self.terms.sink.now = if is_direct { start } else { lead };
        if !is_direct {
            std::mem::swap(&mut self.terms.sink.steps, &mut self.aside);
            let deadline = &mut self.bus.wires.clock.deadline;
            *deadline = CYCLES_ASIDE.min(*deadline);
        }
        self.terms.held = strand.held;
        let went_well = run(&mut strand.cpu, &mut self.bus, &mut self.terms);
        strand.held = self.terms.held;
        let used = self.terms.sink.now + PULSE_CYCLES;
        Lanes::<V>::apart(
            #[inline(always)]
            || self.terms.sink.finish(),
        );
        if !is_direct {
            std::mem::swap(&mut self.terms.sink.steps, &mut self.aside);
            self.move_from_aside(lanes, lead, used);
        }
        went_well
    }

    /// Adds the first cycles in `aside` to each lane's record, from `lead` before its position.
    fn move_from_aside(&mut self, lanes: Set, lead: usize, cycles: usize) {
        let (first, end) = Lanes::<V>::apart(
            #[inline(always)]
            || {
                let (mut first, mut end) = (0, cycles);
                while first < end && (self.aside[first].differences(0) & lanes).is_empty() {
                    first += 1;
                }
                while first < end && (self.aside[end - 1].differences(0) & lanes).is_empty() {
                    end -= 1;
                }
                (first, end)
            },
        );
        for lane in lanes {
            let start = self.position(lane) - lead + first;
            let steps = self.terms.sink.steps.get_mut(start..).unwrap_or_default();
            for (steps, more) in steps.iter_mut().zip(&self.aside[first..end]) {
                *steps.lane_mut(lane) = steps.of(lane).wrapping_add(more.of(lane));
            }
        }
        self.aside[..cycles].fill(Lanes::ZERO);
    }

    /// The cycle of its record that a lane has reached.
    fn position(&self, lane: usize) -> usize {
        self.edges[lane].rose.map_or(0, |rose| self.terms.traces.clocks[lane] - rose) as usize
    }

    /// How many cycles of their record these lanes' terms can reach back into.
    fn lead(&self, lanes: Set) -> usize {
        self.position(lanes.leader()).min(LOOK_BACK as usize)
    }

    /// The cycle at which a lane's stage ends, unless an event ends it.
    fn deadline(&self, lane: usize, stage: Stage) -> u64 {
        match self.edges[lane].rose {
            Some(rose) if stage == Stage::Recording => rose + self.window,
            _ => self.snapshot.cycles() + self.snapshot.cycle_limit,
        }
    }

    /// Takes the lanes' events, and moves those that have ended a stage out of the strand.
    fn move_on(&mut self, strand: &mut Strand<V, C>) {
        let mut stages = [Stage::Done; MOST_LANES];
        for lane in strand.lanes {
            let (wires, now) =
                (&mut self.terms.traces.peripherals[lane].wires, self.terms.traces.clocks[lane]);
            let event = wires.event.take();
            let is_sound = event.is_none_or(|event| self.edges[lane].note(event, now).is_ok());
            let stage = match self.edges[lane].rose {
                _ if event == Some(Event::Idle) => Stage::Done,
                None => Stage::BeforeTrigger,
                Some(rose) if now < rose + self.window => Stage::Recording,
                Some(_) => Stage::AfterRecord,
            };
            wires.paced = stage == Stage::Recording;
            if !is_sound || now >= self.deadline(lane, Stage::AfterRecord) {
                self.terms.traces.left = self.terms.traces.left | Set::only(lane);
            } else if stage == Stage::Done {
                self.idle = self.idle | Set::only(lane);
            } else {
                stages[lane] = stage;
            }
        }
        for stage in [Stage::Recording, Stage::AfterRecord] {
            let lanes = strand.lanes.those(|lane| stages[lane] == stage);
            if stage != strand.stage && !lanes.is_empty() {
                let mut moved = Self::copy(&mut self.spare, strand, lanes);
                (moved.stage, moved.held) = (stage, Held::starting_at(strand.cpu.pc()));
                self.put_back(moved);
            }
        }
        strand.lanes = strand.lanes.those(|lane| stages[lane] == strand.stage);
    }

    /// Joins it to a strand in the same state, if there is one.
    fn put_back(&mut self, mut strand: Box<Strand<V, C>>) {
        let records = strand.stage == Stage::Recording;
        let same = self.strands.iter().position(|other| {
            (other.stage == strand.stage && !other.is_due)
                && other.cpu.is_in_step_with(&strand.cpu)
                && other.calls == strand.calls
                && (!records
                    || other.held.fetcher == strand.held.fetcher
                        && self.lead(other.lanes) == self.lead(strand.lanes))
        });
        match same {
            _ if strand.lanes.is_empty() => {}
            None => return self.strands.push(strand),
            Some(index) => {
                let (other, lanes) = (&mut *self.strands[index], strand.lanes);
                other.lanes = other.lanes | lanes;
                take(other.registers(), lanes, strand.registers());
                if records {
                    take(&mut other.held.words, lanes, &strand.held.words);
                }
            }
        }
        self.spare.push(strand);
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

/// Returns whether there was no fault.
fn run<V: Vectors>(
    cpu: &mut impl RunsInLanes,
    bus: &mut Bus,
    terms: &mut Terms<Power<Lanes<V>>, Group<V>>,
) -> bool {
    Lanes::<V>::apart(
        #[inline(always)]
        || cpu.run(bus, terms).is_ok(),
    )
}
