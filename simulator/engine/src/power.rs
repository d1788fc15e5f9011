//! The power drawn in each cycle, before noise: each term's count times its pulse.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::numbers::TILE;
use crate::terms::{Place, Sink, Term};
use crate::word::{Counted, Word};

/// `leaklab.simulator.models.Model` documents the fields, and checks them.
#[derive(Clone, Debug, Deserialize)]
pub struct PowerModel {
    pub span: f32,
    pub resting: f32,
    pub pulse_tail: bool,
    pub noise: Noise,
    pub terms: BTreeMap<Term, Vec<f32>>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Noise {
    pub white: f32,
    pub cycle: f32,
    pub drift: f32,
    pub drift_cycles: f32,
}

/// Power is summed in whole fractions of a unit, as signed numbers.
pub const STEPS_PER_UNIT: f32 = 256.0;
/// The most cycles that a pulse lasts.
pub const PULSE_CYCLES: usize = 4;

/// The others' pulses have up to two weights.
#[inline(always)]
fn has_long_pulse(term: Term) -> bool {
    matches!(term, Term::FlashLoad | Term::FlashLine)
}

/// What a count of 1 adds in its own cycle and the next ones, for each term.
#[derive(Clone)]
pub struct Pulses {
    pub steps: [[u32; PULSE_CYCLES]; Term::COUNT],
    /// Terms that many models leave out, and that cost much on some core.
    has_flags: bool,
    has_textbook_buses: bool,
}

impl Default for Pulses {
    fn default() -> Self {
        Self {
            steps: [[0; PULSE_CYCLES]; Term::COUNT],
            has_flags: false,
            has_textbook_buses: false,
        }
    }
}

impl Pulses {
    pub fn of(model: &PowerModel) -> Self {
        let has = |term: &Term| model.terms.contains_key(term);
        let mut pulses = Self {
            has_flags: has(&Term::Flags),
            has_textbook_buses: [Term::Inputs, Term::Transfer, Term::TransferWeight]
                .iter()
                .any(has),
            ..Self::default()
        };
        for (&term, weights) in &model.terms {
            let length = if has_long_pulse(term) { PULSE_CYCLES } else { 2 };
            for (steps, weight) in pulses.steps[term as usize][..length].iter_mut().zip(weights) {
                *steps = (weight * STEPS_PER_UNIT).round() as i32 as u32;
            }
        }
        pulses
    }

    /// See [`Sink::wants`].
    #[inline(always)]
    pub fn includes(&self, term: Term) -> bool {
        use Term::*;
        match term {
            ReadPortA | ReadPortB | ShifterNeighbours | RegisterNeighbour => false,
            Flags => self.has_flags,
            Inputs | Transfer | TransferWeight => self.has_textbook_buses,
            _ => true,
        }
    }
}

/// The power of one trace.
#[derive(Default)]
pub struct Power {
    pulses: Pulses,
    /// For this cycle and the next, not yet in `steps`.
    pending: [u32; 2],
    now: usize,
    /// For each cycle. What comes after their end is dropped.
    pub steps: Box<[u32]>,
}

/// How many cycles of power a record of `cycles` keeps.
pub fn cycles_kept(cycles: usize) -> usize {
    (cycles + 1).next_multiple_of(TILE)
}

impl Power {
    pub fn new(model: &PowerModel, cycles: usize) -> Self {
        let steps = vec![0; cycles_kept(cycles)].into();
        Self { pulses: Pulses::of(model), steps, ..Self::default() }
    }

    /// Puts everything in `steps`, and goes back to the first cycle.
    #[inline(always)]
    pub fn finish(&mut self) {
        for _ in 0..PULSE_CYCLES {
            self.end_cycle();
        }
        self.now = 0;
    }

    #[inline(always)]
    fn add_to(&mut self, cycle: usize, power: u32) {
        if let Some(steps) = self.steps.get_mut(cycle) {
            *steps = steps.plus(power);
        }
    }
}

impl Sink for Power {
    #[inline(always)]
    fn wants(&self, term: Term) -> bool {
        self.pulses.includes(term)
    }

    #[inline(always)]
    fn add(&mut self, term: Term, count: u32, ago: u32, _: Place) {
        let [first, second, third, fourth] = self.pulses.steps[term as usize];
        let cycle = self.now.wrapping_sub(ago as usize);
        if ago == 0 {
            self.pending[0] = self.pending[0].plus(count.times(first));
            self.pending[1] = self.pending[1].plus(count.times(second));
        } else if let Some([earlier, later]) = self.steps.get_mut(cycle..cycle.wrapping_add(2)) {
            (*earlier, *later) =
                (earlier.plus(count.times(first)), later.plus(count.times(second)));
        }
        if has_long_pulse(term) {
            self.add_to(cycle.wrapping_add(2), count.times(third));
            self.add_to(cycle.wrapping_add(3), count.times(fourth));
        }
    }

    #[inline(always)]
    fn end_cycle(&mut self) {
        self.add_to(self.now, self.pending[0]);
        (self.pending, self.now) = ([self.pending[1], 0], self.now + 1);
    }
}
