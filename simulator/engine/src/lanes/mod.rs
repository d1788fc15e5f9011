//! Runs several traces at once, with a vector lane for each, through the cores' own code.
//!
//! Lanes that are at the same instruction, with the same pipeline, form a strand. A conditional
//! instruction may split a strand, and two that reach the same state join again. A lane that differs
//! in any other way, such as by a multiply's time, leaves: the plain path runs it from the start. So
//! does a fault. Which lanes run together therefore changes only the speed.

mod group;
mod memory;
mod strand;
mod strands;
mod word;

use std::ops::{BitAnd, BitOr, Range, Sub};

use crate::cores::{Core, Cpu};
use crate::front_end::Digitiser;
use crate::host_cpu::{VectorWork, Vectors};
use crate::machine::Machine;
use crate::numbers::Numbers;
use crate::recorder::{Recording, Served};
use crate::terms::LOOK_BACK;
use crate::word::Registers;
use strands::Strands;
use word::Lanes;

const MOST_LANES: usize = 32;
/// With fewer traces, the plain path is as fast.
const FEWEST_TRACES: usize = 4;
/// The lanes' power takes up to 128 bytes for each cycle.
const MOST_CYCLES: usize = 1 << 19;

/// An instruction set that tells [`crate::domain::Domain::pauses_before`] of each instruction.
pub trait RunsInLanes: Cpu + Clone {
    /// It writes no other registers.
    const REGISTERS: [Range<usize>; 2];

    fn all_registers(&self) -> &Registers;
    /// Whether all that it holds, besides its registers, is the same.
    fn is_in_step_with(&self, other: &Self) -> bool;
    fn get_in_step_with(&mut self, other: &Self);
}

/// Some of the lanes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Set(u32);

impl Set {
    const NONE: Self = Self(0);

    fn first(count: usize) -> Self {
        Self(((1u64 << count) - 1) as u32)
    }

    fn only(lane: usize) -> Self {
        Self(1 << lane)
    }

    fn is_empty(self) -> bool {
        self.0 == 0
    }

    fn leader(self) -> usize {
        self.0.trailing_zeros() as usize % MOST_LANES
    }

    fn those(self, is_wanted: impl Fn(usize) -> bool) -> Self {
        self.filter(|&lane| is_wanted(lane)).fold(Self::NONE, |set, lane| set | Self::only(lane))
    }
}

impl Iterator for Set {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let lane = (!self.is_empty()).then_some(self.leader());
        self.0 &= self.0.wrapping_sub(1);
        lane
    }
}

impl BitAnd for Set {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Set {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Sub for Set {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

/// Records what it can of `recording`, and fills those entries of `served`.
pub fn record(snapshot: &Machine, recording: &mut Recording, served: &mut [Option<Served>]) {
    if served.len() >= FEWEST_TRACES && recording.cycles() <= MOST_CYCLES {
        snapshot.host_cpu.with_vectors(Job { snapshot, recording, served });
    }
}

struct Job<'a, 'b> {
    snapshot: &'a Machine,
    recording: &'a mut Recording<'b>,
    served: &'a mut [Option<Served>],
}

impl VectorWork for Job<'_, '_> {
    type Output = ();

    fn run<V: Vectors>(self) {
        match &self.snapshot.core {
            Core::Arm(cpu) => self.run_on::<V>(cpu),
            Core::Avr(cpu) => self.run_on::<V>(cpu),
            Core::Msp430(cpu) => self.run_on::<V>(cpu),
            Core::RiscV(_) => None, // no board has one
        };
    }
}

impl Job<'_, '_> {
    fn run_on<V: Vectors>(self, cpu: &impl RunsInLanes) -> Option<()> {
        let (window, width) = (self.recording.cycles(), self.recording.width);
        let Recording { model, front_end, requests, seeds, samples, .. } = self.recording;
        let mut strands =
            Strands::<V, _>::new(self.snapshot, cpu, model, window as u64 + LOOK_BACK)?;
        let mut digitiser = Digitiser::<Lanes<V>>::new(front_end, model, width);
        let (lanes, mut lead) = (Lanes::<V>::COUNT, 0);
        let inputs = requests.chunks(lanes).zip(seeds.chunks(lanes));
        let outputs = samples.chunks_mut(lanes * width).zip(self.served.chunks_mut(lanes));
        for ((requests, seeds), (samples, served)) in inputs.zip(outputs) {
            strands.serve(requests, served);
            let mut rows: Vec<_> = samples.chunks_exact_mut(width).collect();
            for (row, served) in rows.iter_mut().zip(served.iter()) {
                if served.as_ref().is_none_or(|served| !served.has_trace) {
                    *row = &mut [];
                }
            }
            let clipped = digitise(&mut digitiser, strands.power(), seeds, &mut rows);
            for (lane, served) in served.iter_mut().enumerate() {
                served
                    .iter_mut()
                    .for_each(|one| one.clipped = one.has_trace && clipped.of(lane) != 0);
            }
            // If most lanes leave, more groups would only waste time.
            lead += 3 * served.iter().flatten().count() as isize - lanes as isize;
            if lead < -(lanes as isize) {
                break;
            }
        }
        Some(())
    }
}

/// Not generic over the core, so that it is compiled once.
fn digitise<W: Numbers>(
    digitiser: &mut Digitiser<W>,
    power: &mut [W],
    seeds: &[u64],
    rows: &mut [&mut [i16]],
) -> W {
    W::apart(
        #[inline(always)]
        || digitiser.digitise(power, seeds, rows),
    )
}
