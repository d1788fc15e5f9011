//! The power drawn in each cycle, before noise: each term's count times its pulse.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::numbers::{Numbers, TILE};
use crate::terms::{Place, Sink, Term};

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

/// Steps in four cycles running, as `first + (second << 32) + ...`, so that one sum adds all.
type Pulse = i128;

pub struct Power<W> {
    pulses: [[u32; PULSE_CYCLES]; Term::COUNT],
    whole_pulses: [Pulse; Term::COUNT],
    /// Terms that many models leave out, and that cost much on some core.
    has_flags: bool,
    has_textbook_buses: bool,
    /// For this cycle and the next, not yet in `steps`.
    pending: [W; 2],
    /// The same, for what is equal in all traces.
    common: Pulse,
    /// While this is false, it takes nothing.
    pub is_on: bool,
    pub now: usize,
    /// For each cycle. What comes after their end is dropped.
    pub steps: Box<[W]>,
}

impl<W: Numbers> Default for Power<W> {
    fn default() -> Self {
        Self {
            pulses: [[0; PULSE_CYCLES]; Term::COUNT],
            whole_pulses: [0; Term::COUNT],
            has_flags: false,
            has_textbook_buses: false,
            pending: [W::ZERO; 2],
            common: 0,
            is_on: true,
            now: 0,
            steps: Box::default(),
        }
    }
}

impl<W: Numbers> Power<W> {
    /// Keeps at least the first `cycles` cycles that it sees.
    pub fn new(model: &PowerModel, cycles: usize) -> Self {
        let has = |term: &Term| model.terms.contains_key(term);
        let mut power = Self {
            has_flags: has(&Term::Flags),
            has_textbook_buses: [Term::Inputs, Term::Transfer, Term::TransferWeight]
                .iter()
                .any(has),
            steps: vec![W::ZERO; (cycles + 1).next_multiple_of(TILE)].into(),
            ..Self::default()
        };
        for (&term, weights) in &model.terms {
            let length = if has_long_pulse(term) { PULSE_CYCLES } else { 2 };
            for (cycle, weight) in weights.iter().take(length).enumerate() {
                let steps = (weight * STEPS_PER_UNIT).round() as i32;
                power.pulses[term as usize][cycle] = steps as u32;
                power.whole_pulses[term as usize] += Pulse::from(steps) << (32 * cycle);
            }
        }
        power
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
    fn add_to(&mut self, cycle: usize, power: W) {
        if let Some(steps) = self.steps.get_mut(cycle) {
            *steps = steps.plus(power);
        }
    }
}

impl<W: Numbers> Sink<W> for Power<W> {
    #[inline(always)]
    fn wants(&self, term: Term) -> bool {
        use Term::*;
        match term {
            _ if !self.is_on => false,
            ReadPortA | ReadPortB | ShifterNeighbours | RegisterNeighbour => false,
            Flags => self.has_flags,
            Inputs | Transfer | TransferWeight => self.has_textbook_buses,
            _ => true,
        }
    }

    #[inline(always)]
    fn add(&mut self, term: Term, count: W, ago: u32, _: Place) {
        let [first, second, third, fourth] = self.pulses[term as usize];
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
    fn add_one(&mut self, term: Term, ago: u32) {
        if ago != 0 {
            return self.add(term, W::ONE, ago, (0, 0));
        }
        self.common += self.whole_pulses[term as usize];
    }

    #[inline(always)]
    fn end_cycle(&mut self) {
        if !self.is_on {
            return;
        }
        let first = self.common as i32;
        self.add_to(self.now, self.pending[0].plus(first as u32));
        self.common = (self.common - Pulse::from(first)) >> 32;
        self.pending[0] = std::mem::take(&mut self.pending[1]);
        self.now += 1;
    }
}
