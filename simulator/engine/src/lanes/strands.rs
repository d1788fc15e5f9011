//! Serves a request in each lane: chooses which strand runs, and splits and joins strands.

use std::sync::{RwLock, RwLockReadGuard};

use super::block::Limits;
use super::costs::{self, Spending};
use super::group::Group;
use super::set::Set;
use super::translations::{Entry, Progress, Stage, Translations};
use super::vector::{LANES, Vector};
use crate::host_cpu::Vectors;
use crate::machine::Machine;
use crate::numbers::TILE;
use crate::power::cycles_kept;
use crate::recorder::{Edges, Served};
use crate::terms::LOOK_BACK;
use crate::wires::Event;

const LONGEST_INSTRUCTION: u32 = 6;
const LONGEST_BLOCK: u32 = 512;
/// The record pauses this often, for its power to be digitised.
const CYCLES_AT_ONCE: i64 = 512;
/// A lane that gets further ahead of another leaves, since each cycle between takes 256 bytes.
const MOST_CYCLES_AHEAD: u32 = 1 << 15;

/// Lanes that run together.
#[derive(Clone, Copy)]
struct Strand {
    lanes: Set,
    entry: Entry,
}

/// A thread holds the lock for reading while it serves a group, except to translate.
struct Shared<'a> {
    lock: &'a RwLock<Translations>,
    guard: Option<RwLockReadGuard<'a, Translations>>,
}

impl Shared<'_> {
    #[inline(always)]
    fn read(&mut self) -> &Translations {
        self.guard.get_or_insert_with(|| self.lock.read().expect("no thread has panicked"))
    }

    fn change<R>(&mut self, change: impl FnOnce(&mut Translations) -> R) -> R {
        self.guard = None;
        change(&mut self.lock.write().expect("no thread has panicked"))
    }
}

pub struct Strands<'a> {
    snapshot: &'a Machine,
    shared: Shared<'a>,
    group: Group<'a>,
    first: Entry,
    strands: Vec<Strand>,
    edges: [Edges; LANES],
    /// The lowest and the highest address of an instruction that has run.
    addresses: [u32; 2],
    /// How many cycles are recorded.
    window: u32,
    spending: Spending,
    /// For each entry, the block that last suited. A loop whose counter is in memory has many
    /// blocks there, and needs them in turn.
    last_blocks: Vec<usize>,
    cycles_to_pause: i64,
}

impl<'a> Strands<'a> {
    /// Returns `None` for a machine that cannot run in lanes. The requests have one length.
    pub fn new(
        snapshot: &'a Machine,
        translations: &'a RwLock<Translations>,
        requests: &[&[u8]],
        cycles: usize,
    ) -> Option<Self> {
        let group = Group::new(snapshot, requests)?;
        let mut shared = Shared { lock: translations, guard: None };
        Some(Self {
            first: shared.change(|all| all.first_entry(snapshot, requests[0].len() as u32)),
            snapshot,
            shared,
            group,
            strands: Vec::new(),
            edges: [Edges::default(); LANES],
            addresses: [0; 2],
            window: cycles as u32 + LOOK_BACK as u32,
            spending: Spending::default(),
            last_blocks: Vec::new(),
            cycles_to_pause: 0,
        })
    }

    /// Runs until the trigger has risen, and returns the lanes in which it has.
    pub fn begin<V: Vectors>(&mut self, requests: &[&[u8]]) -> Set {
        self.group.begin(requests);
        self.spending = Spending::new(requests.len());
        (self.edges, self.addresses) = ([Edges::default(); LANES], [u32::MAX, 0]);
        self.strands = vec![Strand { lanes: Set::first(requests.len()), entry: self.first }];
        self.run::<V>(Stage::BeforeTrigger, i64::MAX);
        self.lanes_in(Stage::Recording)
    }

    /// Runs on, and returns the next tiles of power that no lane will add to.
    pub fn more_power<V: Vectors>(&mut self) -> Option<&mut [Vector]> {
        self.group.power.drop_taken();
        let all = cycles_kept((self.window - LOOK_BACK as u32) as usize);
        let mut end = self.group.power.taken;
        while end == self.group.power.taken {
            if end == all {
                return None;
            }
            self.run::<V>(Stage::Recording, CYCLES_AT_ONCE);
            self.drop_lanes_beyond(end as u32 + MOST_CYCLES_AHEAD);
            let clocks =
                self.lanes_in(Stage::Recording).map(|lane| self.group.clocks.0[lane] as usize);
            let whole = clocks.min().map_or(all, |now| now.saturating_sub(LOOK_BACK as usize));
            end = whole.min(end + 4 * CYCLES_AT_ONCE as usize) / TILE * TILE;
        }
        Some(self.group.power.take(end))
    }

    /// Runs to the end. The lanes that have left get nothing in `served`. Returns what the group
    /// has saved over the plain path.
    pub fn finish<V: Vectors>(&mut self, served: &mut [Option<Served>], clipped: Set) -> i64 {
        self.run::<V>(Stage::AfterRecord, i64::MAX);
        // Every lane ran the snapshot's code, which is wrong if one has changed it.
        let [lowest, highest] = self.addresses;
        if self.group.memory.has_written(lowest & !3..=highest.saturating_add(LONGEST_INSTRUCTION))
        {
            self.strands.clear();
        }
        let mut saved = -self.spending.in_all;
        for &Strand { lanes, entry } in &self.strands {
            let replies = &self.group.replies[..self.shared.read().situation(entry).sent as usize];
            let deadline = self.snapshot.cycles().saturating_add(self.snapshot.cycle_limit);
            for lane in lanes.those(|lane| self.group.now(lane) < deadline) {
                saved += costs::plain_path(
                    self.group.now(lane) - self.snapshot.cycles(),
                    self.window as usize,
                );
                let reply = replies.iter().map(|byte| byte.0[lane] as u8).collect();
                served[lane] = self.edges[lane].served(reply).ok().map(|mut one| {
                    one.clipped = one.has_trace && clipped.has(lane);
                    one
                });
            }
        }
        self.shared.guard = None;
        saved
    }

    fn drop_lanes_beyond(&mut self, cycle: u32) {
        self.strands.retain_mut(|strand| {
            if strand.entry.rank.0 == Stage::Recording {
                strand.lanes = strand.lanes.those(|lane| self.group.clocks.0[lane] <= cycle);
            }
            !strand.lanes.is_empty()
        });
    }

    fn lanes_in(&self, stage: Stage) -> Set {
        let strands = self.strands.iter().filter(|strand| strand.entry.rank.0 == stage);
        strands.fold(Set::NONE, |lanes, strand| lanes | strand.lanes)
    }

    /// Runs to the end of a stage, or until the strands together have run for `cycles`.
    #[inline(never)]
    fn run<V: Vectors>(&mut self, stage: Stage, cycles: i64) {
        self.cycles_to_pause = cycles;
        V::TOKEN.vectorize(
            #[inline(always)]
            || self.run_strands::<V>(stage),
        );
        self.shared.guard = None;
    }

    #[inline(always)]
    fn run_strands<V: Vectors>(&mut self, stage: Stage) {
        let mut behind = Vec::new();
        while self.cycles_to_pause > 0 {
            let ranks = self.strands.iter().map(|strand| strand.entry.rank);
            let Some(rank) = ranks.min().filter(|rank| rank.0 <= stage) else { return };
            behind.extend(self.strands.extract_if(.., |strand| strand.entry.rank == rank));
            let waiting = self.strands.iter().map(|strand| strand.entry.rank);
            let limit = match behind.len() {
                1 => {
                    waiting.filter(|other| other.0 == rank.0).fold(Progress::END, |a, b| a.min(b.1))
                }
                // Their pipelines differ. An instruction at a time, they soon come to the same state.
                _ => Progress::START,
            };
            while let Some(strand) = behind.pop() {
                self.advance::<V>(strand, limit);
            }
        }
    }

    /// Runs a block for each of a strand's lanes, and puts back what becomes of it.
    #[inline(always)]
    fn advance<V: Vectors>(&mut self, Strand { mut lanes, entry }: Strand, mut progress: Progress) {
        let cycles_left = match entry.rank.0 {
            Stage::Recording => self.window - self.group.clocks.highest::<V>(lanes),
            _ => LONGEST_BLOCK,
        };
        let cycles = 1 << cycles_left.min(LONGEST_BLOCK).ilog2();
        while !lanes.is_empty() && self.spending.allows(lanes) {
            let limits = Limits { progress, cycles };
            let (number, admitted) =
                match self.find::<V>(Strand { lanes, entry }, limits, cycles_left) {
                    Ok(found) => found,
                    Err(blocks) => {
                        lanes = self.translate(
                            Strand { lanes: lanes - self.group.left, entry },
                            limits,
                            blocks,
                        );
                        continue;
                    }
                };
            let rest = lanes - admitted - self.group.left;
            if !rest.is_empty() && progress != Progress::START {
                progress = Progress::START; // they part here, so see which is then behind
                continue;
            }
            self.run_block::<V>(Strand { lanes: admitted, entry }, number);
            lanes = rest;
        }
    }

    /// Returns a block and the lanes that have passed its tests, or else how many blocks it tried.
    #[inline(always)]
    fn find<V: Vectors>(
        &mut self,
        Strand { lanes, entry }: Strand,
        limits: Limits,
        cycles_left: u32,
    ) -> Result<(usize, Set), usize> {
        let (blocks, group) = (self.shared.read().blocks(entry), &mut self.group);
        if self.last_blocks.len() <= entry.number {
            self.last_blocks.resize(entry.number + 1, 0);
        }
        let last = self.last_blocks[entry.number];
        for number in (last..blocks.len()).chain(0..last) {
            let block = &blocks[number];
            self.spending.add(lanes, costs::TRYING_A_BLOCK);
            if block.suits(limits, cycles_left)
                && group.memory.meets_all::<V>(lanes, &block.conditions)
            {
                let admitted = group.test::<V>(&block.code, lanes);
                if !admitted.is_empty() {
                    self.last_blocks[entry.number] = number;
                    return Ok((number, admitted));
                }
            }
        }
        Err(blocks.len())
    }

    #[inline(always)]
    fn run_block<V: Vectors>(&mut self, Strand { lanes, entry }: Strand, number: usize) {
        let (all, group) = (self.shared.read(), &mut self.group);
        let block = &all.blocks(entry)[number];
        let Some(exit) = block.exit else { return };
        all.prefetch(exit);
        group.run::<V>(&block.code, lanes, entry.lead);
        group.clocks.add::<V>(lanes, block.cycles);
        self.cycles_to_pause -= i64::from(block.cycles);
        self.spending.add(lanes, costs::running(block.cycles, entry.rank.0 == Stage::Recording));
        let [lowest, highest] = block.addresses;
        self.addresses = [self.addresses[0].min(lowest), self.addresses[1].max(highest)];
        let moved = Strand { lanes: lanes - group.left, entry: exit };
        if block.reaches_chip
            || group.clocks.highest::<V>(moved.lanes) >= self.deadline(exit.rank.0)
        {
            self.move_on::<V>(moved);
        } else {
            self.put_back::<V>(moved);
        }
    }

    /// Adds a block for the first lane, unless another thread has just added one. Returns the lanes
    /// that can go on.
    #[inline(never)]
    fn translate(&mut self, Strand { lanes, entry }: Strand, limits: Limits, tried: usize) -> Set {
        self.shared.change(|all| {
            if all.blocks(entry).len() > tried {
                return lanes;
            }
            if lanes.is_empty() || all.is_full() {
                return Set::NONE;
            }
            let cycles =
                all.translate((entry, lanes), limits, (&self.group.slots, &self.group.memory));
            self.spending.add(lanes, costs::translating(cycles));
            self.last_blocks[entry.number] = tried;
            lanes
        })
    }

    /// The lanes' clock at which a stage ends, unless an event ends it.
    #[inline(always)]
    fn deadline(&self, stage: Stage) -> u32 {
        match stage {
            Stage::Recording => self.window,
            _ => self.snapshot.cycle_limit.min(i32::MAX as u64) as u32,
        }
    }

    /// Takes the lanes' events, and moves those that have ended a stage to the next.
    #[inline(never)]
    fn move_on<V: Vectors>(&mut self, Strand { lanes, entry }: Strand) {
        let (stage, deadline, group) = (entry.rank.0, self.deadline(entry.rank.0), &mut self.group);
        let mut rose = Set::NONE;
        let sound = lanes.those(|lane| {
            let (now, event) = (group.now(lane), group.peripherals[lane].wires.event.take());
            if event == Some(Event::TriggerRose) {
                (rose, group.origins[lane], group.clocks.0[lane]) =
                    (rose | Set::only(lane), now, 0);
            }
            event.is_none_or(|event| {
                stage != Stage::Done && self.edges[lane].note(event, now).is_ok()
            })
        });
        let late = sound.those(|lane| group.clocks.0[lane] >= deadline);
        let ended = if stage == Stage::Recording { late } else { Set::NONE };
        let parts = [
            (sound - rose - late, stage),
            (sound & rose, Stage::Recording),
            (ended, Stage::AfterRecord),
        ];
        for (lanes, next) in parts.into_iter().filter(|(lanes, _)| !lanes.is_empty()) {
            let known =
                if next == stage { Some(entry) } else { self.shared.read().in_stage(entry, next) };
            let entry =
                known.unwrap_or_else(|| self.shared.change(|all| all.add_stage(entry, next)));
            V::TOKEN.vectorize(
                #[inline(always)]
                || self.put_back::<V>(Strand { lanes, entry }),
            );
        }
    }

    /// Joins it to a strand in the same situation, if there is one.
    #[inline(always)]
    fn put_back<V: Vectors>(&mut self, strand: Strand) {
        let same =
            self.strands.iter_mut().find(|other| other.entry.situation == strand.entry.situation);
        let other = match same {
            _ if strand.lanes.is_empty() => return,
            None => return self.strands.push(strand),
            Some(other) => other,
        };
        let entries = [other.entry, strand.entry];
        loop {
            let Some(join) = self.shared.read().join(entries) else {
                self.shared.change(|all| all.add_join(entries));
                continue;
            };
            for (constants, lanes) in join.constants.iter().zip([other.lanes, strand.lanes]) {
                for &(slot, value) in constants {
                    self.group.slots[usize::from(slot)].fill::<V>(lanes, value);
                }
            }
            return *other = Strand { lanes: other.lanes | strand.lanes, entry: join.entry };
        }
    }
}
