//! Serves a request in each lane: chooses which strand runs, and splits and joins strands.

use super::group::{Group, Peripherals, Progress};
use super::memory::Memory;
use super::strand::{CYCLES_ASIDE, Stage, Strand, Stretch};
use super::word::Lanes;
use super::{MOST_LANES, RunsInLanes, Set};
use crate::bus::Bus;
use crate::held::Held;
use crate::host_cpu::Vectors;
use crate::machine::Machine;
use crate::numbers::Numbers;
use crate::power::{PULSE_CYCLES, Power, PowerModel};
use crate::recorder::{Edges, Served};
use crate::terms::{LOOK_BACK, Terms};
use crate::wires::Event;
use crate::word::Word;

const LONGEST_INSTRUCTION: u32 = 6;

pub struct Strands<'a, V: Vectors, C> {
    snapshot: &'a Machine,
    /// For what all lanes share: the code, and the clock of the strand that runs.
    bus: Bus,
    terms: Terms<Power<Lanes<V>>, Group<'a, V>>,
    first: Box<Strand<V, C>>,
    strands: Vec<Box<Strand<V, C>>>,
    spare: Vec<Box<Strand<V, C>>>,
    edges: [Edges; MOST_LANES],
    idle: Set,
    /// How many cycles are recorded.
    window: u64,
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
        let power = Power::new(model, (window - LOOK_BACK) as usize);
        Some(Self {
            snapshot,
            bus: snapshot.bus.clone(),
            first: Strand::new(cpu),
            strands: Vec::new(),
            spare: Vec::new(),
            edges: Default::default(),
            idle: Set::NONE,
            window,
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

    /// Returns a strand of `lanes` in the state of `source`, which has settled.
    fn copy(
        spare: &mut Vec<Box<Strand<V, C>>>,
        source: &mut Strand<V, C>,
        lanes: Set,
    ) -> Box<Strand<V, C>> {
        let mut copy = spare.pop().unwrap_or_else(|| Strand::new(&source.cpu));
        copy.take_state_of(source);
        copy.lanes = lanes;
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
        if strand.stretch.most == 0 {
            strand.stretch = self.plan(&strand, all);
        }
        let went_well = strand.run(&mut self.bus, &mut self.terms);
        let group = &mut self.terms.traces;
        let (parting, has_event) = (group.parting, group.has_event);
        if !went_well {
            (group.left, strand.lanes) = (group.left | strand.lanes, Set::NONE);
        }
        let is_over = has_event || !went_well || strand.stretch.cycles >= strand.stretch.most;
        if is_over || !parting.is_empty() {
            self.settle(&mut strand);
        }
        if is_over {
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

    fn plan(&self, strand: &Strand<V, C>, all: Set) -> Stretch {
        let (lanes, group) = (strand.lanes, &self.terms.traces);
        let cycles_left = lanes.map(|lane| self.deadline(lane, strand.stage) - group.clocks[lane]);
        let (most, start) = (cycles_left.min().unwrap_or(0), self.position(lanes.leader()));
        let is_alone = lanes == all - group.left;
        if strand.stage != Stage::Recording
            || is_alone && lanes.those(|lane| self.position(lane) != start).is_empty()
        {
            return Stretch { cycles: 0, most, start, is_aside: false };
        }
        Stretch {
            cycles: 0,
            most: most.min(CYCLES_ASIDE),
            start: self.lead(strand),
            is_aside: true,
        }
    }

    /// Ends a strand's stretch: adds its cycles to each lane's clock, and its power to the record.
    fn settle(&mut self, strand: &mut Strand<V, C>) {
        let Stretch { cycles, start, is_aside, .. } = std::mem::take(&mut strand.stretch);
        if is_aside {
            let aside = &mut strand.aside[..start + cycles as usize + PULSE_CYCLES];
            for lane in strand.lanes {
                let first = self.position(lane) - start;
                let steps = self.terms.sink.steps.get_mut(first..).unwrap_or_default();
                for (steps, more) in steps.iter_mut().zip(&*aside) {
                    *steps.lane_mut(lane) = steps.of(lane).wrapping_add(more.of(lane));
                }
            }
            aside.fill(Lanes::ZERO);
        }
        strand.lanes.for_each(|lane| self.terms.traces.clocks[lane] += cycles);
    }

    /// The cycle of its record at which a lane last settled.
    fn position(&self, lane: usize) -> usize {
        self.edges[lane].rose.map_or(0, |rose| self.terms.traces.clocks[lane] - rose) as usize
    }

    /// How many cycles of their record a strand's terms can reach back into.
    fn lead(&self, strand: &Strand<V, C>) -> usize {
        let position = self.position(strand.lanes.leader()) + strand.stretch.cycles as usize;
        position.min(LOOK_BACK as usize)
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
            other.stage == strand.stage
                && !other.is_due
                && other.cpu.is_in_step_with(&strand.cpu)
                && other.calls == strand.calls
                && (!records
                    || other.held.fetcher == strand.held.fetcher
                        && self.lead(other) == self.lead(&strand))
        });
        match same {
            _ if strand.lanes.is_empty() => {}
            None => return self.strands.push(strand),
            Some(index) => {
                let mut other = self.strands.swap_remove(index);
                self.settle(&mut other);
                self.settle(&mut strand);
                other.join(&mut strand);
                self.strands.push(other);
            }
        }
        self.spare.push(strand);
    }
}
