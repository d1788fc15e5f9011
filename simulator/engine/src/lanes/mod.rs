//! Runs 64 traces at once, with a vector lane for each.
//!
//! The cores' own code runs once, on symbols in place of numbers. What is the same in every trace,
//! such as timing, counters and most addresses, is worked out then. The rest becomes a block of
//! vector steps, which every later group of traces uses again.
//!
//! Lanes that are at the same instruction, with the same pipeline, form a strand. A branch on data
//! may split a strand, and two that reach the same state join again. A lane that does anything else,
//! such as to fault, leaves: the plain path runs it from the start. Which lanes run together
//! therefore changes only the speed.

// Translating.
mod accesses;
mod block;
mod graph;
mod symbol;
mod tally;
mod translations;
mod translator;

// Running.
mod costs;
mod group;
mod memory;
mod pair;
mod set;
mod steps;
mod strands;
mod vector;
mod window;

use std::sync::RwLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::front_end::Digitiser;
use crate::host_cpu::{VectorWork, Vectors};
use crate::machine::Machine;
use crate::numbers::Numbers;
use crate::power::PowerModel;
use crate::recorder::{Recorder, Recording, Served};
use costs::Credit;
use pair::Pair;
use set::Set;
use strands::Strands;
use translations::Translations;
use vector::LANES;

/// With fewer traces in a call, the plain path is as fast.
const FEWEST_AT_ONCE: usize = 4;
/// With fewer in all, translating takes longer than it saves.
const FEWEST_IN_ALL: usize = 128;
/// A chunk has too few traces of this length to repay their translation.
const MOST_CYCLES: usize = 1 << 19;

/// What a recorder keeps from one call to the next.
pub struct Lanes {
    translations: RwLock<Translations>,
    traces: AtomicUsize,
    credit: Credit,
}

impl Lanes {
    pub fn new(snapshot: &Machine, model: &PowerModel) -> Self {
        Self {
            translations: Translations::new(snapshot, model).into(),
            traces: 0.into(),
            credit: Credit::new(),
        }
    }

    /// Records what it can of `recording`, and fills those entries of `served`.
    pub fn record(
        &self,
        recorder: &Recorder,
        recording: &mut Recording,
        served: &mut [Option<Served>],
    ) {
        let in_all = self.traces.fetch_add(served.len(), Ordering::Relaxed) + served.len();
        let cycles = recorder.front_end.cycles(recording.width);
        if served.len() < FEWEST_AT_ONCE || in_all < FEWEST_IN_ALL || cycles > MOST_CYCLES {
            return;
        }
        // With a tenth of the plain path's time, lanes get another chance now and then.
        self.credit.add(served.len() as i64 * costs::plain_path(cycles as u64, cycles) / 10);
        let Recorder { snapshot, .. } = recorder;
        if let Some(strands) =
            Strands::new(snapshot, &self.translations, recording.requests, cycles)
        {
            snapshot.host_cpu.with_vectors(Job {
                recorder,
                strands,
                credit: &self.credit,
                recording,
                served,
            });
        }
    }
}

struct Job<'a, 'b> {
    recorder: &'a Recorder,
    strands: Strands<'a>,
    credit: &'a Credit,
    recording: &'a mut Recording<'b>,
    served: &'a mut [Option<Served>],
}

impl VectorWork for Job<'_, '_> {
    type Output = ();

    fn run<V: Vectors>(mut self) {
        let Recording { requests, seeds, samples, width } = self.recording;
        let Recorder { model, front_end, .. } = self.recorder;
        let mut digitiser = Digitiser::<Pair<V>>::new(front_end, model, *width);
        let inputs = requests.chunks(LANES).zip(seeds.chunks(LANES));
        let outputs = samples.chunks_mut(LANES * *width).zip(self.served.chunks_mut(LANES));
        for ((requests, seeds), (samples, served)) in inputs.zip(outputs) {
            if self.credit.is_used_up() {
                break;
            }
            let triggered = self.strands.begin::<V>(requests);
            let rows = samples.chunks_exact_mut(*width).enumerate();
            let rows = rows.map(|(lane, row)| if triggered.has(lane) { row } else { &mut [] });
            let clipped = digitise(&mut self.strands, &mut digitiser, seeds, rows.collect());
            self.credit.add(self.strands.finish::<V>(served, clipped));
        }
    }
}

/// Runs the record, and digitises its power while that is still in the cache. Returns the lanes
/// that clipped.
fn digitise<V: Vectors>(
    strands: &mut Strands,
    digitiser: &mut Digitiser<Pair<V>>,
    seeds: &[u64],
    mut rows: Vec<&mut [i16]>,
) -> Set {
    let lanes = Pair::<V>::COUNT;
    let mut passes: Vec<_> = seeds.chunks(lanes).map(|seeds| digitiser.begin(seeds)).collect();
    while let Some(power) = strands.more_power::<V>() {
        for (pair, (pass, rows)) in passes.iter_mut().zip(rows.chunks_mut(lanes)).enumerate() {
            V::TOKEN.vectorize(
                #[inline(always)]
                || {
                    digitiser.digitise(
                        pass,
                        power,
                        #[inline(always)]
                        |cycle| Pair::of_vector(cycle, pair),
                        rows,
                    );
                },
            );
        }
    }
    Set::first(seeds.len()).those(|lane| passes[lane / lanes].clipped.of(lane % lanes) != 0)
}
