//! The blocks that have been translated so far, and the states in which lanes enter them.

use std::hash::{Hash, Hasher};

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::block::{Block, FIRST_LATCH, FIRST_REGISTER, FIRST_TEMPORARY, Limits, Slot};
use super::memory::{Memory, Tag};
use super::set::Set;
use super::translator::{self, Start};
use super::vector::Vector;
use crate::bus::Bus;
use crate::cores::Core;
use crate::held::{Fetcher, Held};
use crate::host_cpu::prefetch;
use crate::machine::Machine;
use crate::power::{PowerModel, Pulses};
use crate::wires::Line;

/// After this many bytes nothing more is translated, and lanes that need more leave.
const MOST_BYTES: usize = 256 << 20;

/// Every lane ends one before any begins the next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stage {
    BeforeTrigger,
    Recording,
    AfterRecord,
    Done,
}

/// A guess at how far the code has come: by the bytes that it has received and sent, then a call is
/// behind its caller, and then the lower address. Traces that have parted meet again if the one
/// that is behind always runs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Progress(u128);

impl Progress {
    pub const START: Self = Self(0);
    pub const END: Self = Self(u128::MAX);
}

/// A core, of which only the address and the pipeline count.
#[derive(Clone)]
pub struct Pipeline(pub Core);

impl PartialEq for Pipeline {
    fn eq(&self, other: &Self) -> bool {
        self.0.is_in_step_with(&other.0)
    }
}

impl Eq for Pipeline {}

impl Hash for Pipeline {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.cpu().pc().hash(state);
    }
}

/// All that lanes must share to run together.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Situation {
    pub stage: Stage,
    pub pipeline: Pipeline,
    /// The return addresses of the calls that have begun since the snapshot.
    pub calls: Vec<u32>,
    pub fetcher: Fetcher,
    /// How many cycles of the record a term can reach back into.
    pub lead: u8,
    /// As at cycle 0.
    pub line: Line,
    /// Counts of bytes.
    pub received: u32,
    pub unread: u32,
    pub sent: u32,
}

impl Situation {
    pub fn progress_at(&self, address: u32) -> Progress {
        let parts = [self.received + self.sent, !(self.calls.len() as u32), address];
        Progress(parts.into_iter().fold(0, |all, part| all << 32 | u128::from(part)))
    }
}

/// What is known of each register and latch, by its slot. One that is wholly known is not kept in
/// its vector.
pub type Tags = [Tag; FIRST_TEMPORARY as usize];
/// Those that are not a known zero.
type FewTags = Box<[(Slot, Tag)]>;

/// The number of a situation with its tags, and what strands often need of it.
#[derive(Clone, Copy)]
pub struct Entry {
    pub number: usize,
    pub situation: usize,
    pub rank: (Stage, Progress),
    pub lead: u8,
}

/// What two strands in the same situation become. Each first puts in its vectors the constants that
/// the other does not share.
pub struct Join {
    pub entry: Entry,
    pub constants: [Box<[(Slot, u32)]>; 2],
}

pub struct Translations {
    bus: Bus,
    pulses: Pulses,
    situations: IndexSet<Situation, FxBuildHasher>,
    entries: IndexMap<(usize, FewTags), Vec<Block>, FxBuildHasher>,
    joins: FxHashMap<[usize; 2], Join>,
    stages: FxHashMap<(usize, Stage), Entry>,
    bytes: usize,
}

impl Translations {
    pub fn new(snapshot: &Machine, model: &PowerModel) -> Self {
        Self {
            bus: snapshot.bus.clone(),
            pulses: Pulses::of(model),
            situations: IndexSet::default(),
            entries: IndexMap::default(),
            joins: FxHashMap::default(),
            stages: FxHashMap::default(),
            bytes: 0,
        }
    }

    #[inline(always)]
    pub fn blocks(&self, entry: Entry) -> &[Block] {
        &self.entries[entry.number]
    }

    /// Code that branches on data has too many blocks for the nearer caches.
    #[inline(always)]
    pub fn prefetch(&self, entry: Entry) {
        let blocks = self.blocks(entry);
        for offset in (0..size_of_val(blocks).min(2 * size_of::<Block>())).step_by(64) {
            prefetch(blocks.as_ptr().wrapping_byte_add(offset));
        }
    }

    pub fn situation(&self, entry: Entry) -> &Situation {
        &self.situations[entry.situation]
    }

    pub fn is_full(&self) -> bool {
        self.bytes > MOST_BYTES
    }

    /// Where a request of this length begins.
    pub fn first_entry(&mut self, snapshot: &Machine, unread: u32) -> Entry {
        let mut tags: Tags = [Tag::default(); _];
        for (tag, value) in tags[FIRST_REGISTER.into()..].iter_mut().zip(snapshot.core.bank().0) {
            tag.value = value;
        }
        let situation = Situation {
            stage: Stage::BeforeTrigger,
            pipeline: Pipeline(snapshot.core.clone()),
            calls: Vec::new(),
            fetcher: Fetcher::default(),
            lead: 0,
            line: snapshot.bus.wires.line.moved(snapshot.cycles(), 0),
            received: 0,
            unread,
            sent: 0,
        };
        self.entry(situation, &tags)
    }

    /// Adds a block that suits the first of `lanes`, and returns its cycles.
    pub fn translate(
        &mut self,
        (entry, lanes): (Entry, Set),
        limits: Limits,
        (slots, memory): (&[Vector], &Memory),
    ) -> u32 {
        let (situation, tags) = (&self.situations[entry.situation], &self.tags(entry));
        let start = Start { situation, tags, lanes, limits, slots, memory, pulses: &self.pulses };
        let (mut block, exit) = translator::translate(&start, &mut self.bus);
        block.exit = exit.map(|(situation, tags)| self.entry(situation, &tags));
        let cycles = block.cycles;
        self.bytes += block.size();
        self.entries[entry.number].push(block);
        cycles
    }

    #[inline(always)]
    pub fn join(&self, entries: [Entry; 2]) -> Option<&Join> {
        self.joins.get(&entries.map(|entry| entry.number))
    }

    pub fn add_join(&mut self, entries: [Entry; 2]) {
        let sides = entries.map(|entry| self.tags(entry));
        let tags: Tags = std::array::from_fn(|slot| sides[0][slot].or(sides[1][slot]));
        let constants = sides.map(|side| {
            let lost = (0..)
                .zip(side)
                .zip(tags)
                .filter(|((_, own), joined)| own.unknown == 0 && own != joined);
            lost.map(|((slot, own), _)| (slot, own.value)).collect()
        });
        let entry = self.entry(self.situation(entries[0]).clone(), &tags);
        self.bytes += size_of::<Join>();
        self.joins.insert(entries.map(|entry| entry.number), Join { entry, constants });
    }

    /// The same state, at the start of a later stage.
    pub fn in_stage(&self, entry: Entry, stage: Stage) -> Option<Entry> {
        self.stages.get(&(entry.number, stage)).copied()
    }

    pub fn add_stage(&mut self, entry: Entry, stage: Stage) -> Entry {
        let (mut situation, mut tags) = (self.situation(entry).clone(), self.tags(entry));
        tags[FIRST_LATCH.into()..].fill(Tag::default());
        (situation.stage, situation.lead) = (stage, 0);
        if stage == Stage::Recording {
            situation.fetcher = Held::<u32>::starting_at(situation.pipeline.0.cpu().pc()).fetcher;
        } else {
            // From here on, bytes take no time.
            (situation.fetcher, situation.line) =
                (Fetcher::default(), situation.line.moved(u64::MAX, 0));
        }
        let moved = self.entry(situation, &tags);
        self.stages.insert((entry.number, stage), moved);
        moved
    }

    fn tags(&self, entry: Entry) -> Tags {
        let mut tags: Tags = [Tag::default(); _];
        for &(slot, tag) in &self.entries.get_index(entry.number).expect("it is from here").0.1 {
            tags[usize::from(slot)] = tag;
        }
        tags
    }

    fn entry(&mut self, situation: Situation, tags: &Tags) -> Entry {
        let progress = situation.progress_at(situation.pipeline.0.cpu().pc());
        let (rank, lead) = ((situation.stage, progress), situation.lead);
        let few: FewTags = (0..).zip(*tags).filter(|(_, tag)| *tag != Tag::default()).collect();
        let bytes = size_of::<Situation>() + size_of_val(&*situation.calls);
        let (situation, is_new) = self.situations.insert_full(situation);
        self.bytes += usize::from(is_new) * bytes + size_of_val(&*few);
        let place = self.entries.entry((situation, few));
        let number = place.index();
        place.or_default();
        Entry { number, situation, rank, lead }
    }
}
