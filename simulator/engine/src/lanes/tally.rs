//! The power of each cycle of a block, as a sum that has yet to be worked out. Compare `Power`.

use super::block::Weighed;
use super::symbol::Symbol;
use crate::power::Pulses;
use crate::terms::{Place, Sink, Term};
use crate::word::{Counted, Word};

#[derive(Default)]
pub struct Sum {
    pub terms: Vec<Weighed>,
    /// Mostly a constant.
    pub rest: Symbol,
    /// Kept apart until the end, so that no constant needs a step of its own.
    constant: u32,
}

pub struct Tally<'a> {
    /// `None` outside the record.
    pulses: Option<&'a Pulses>,
    now: usize,
    sums: Vec<Sum>,
}

impl<'a> Tally<'a> {
    /// Its first `lead` cycles come before the block.
    pub fn new(pulses: Option<&'a Pulses>, lead: usize) -> Self {
        Self { pulses, now: lead, sums: Vec::new() }
    }

    pub fn finish(mut self) -> Vec<Sum> {
        self.sums.iter_mut().for_each(|sum| sum.rest = sum.rest.plus(sum.constant));
        self.sums
    }
}

impl Sink<Symbol> for Tally<'_> {
    fn wants(&self, term: Term) -> bool {
        self.pulses.is_some_and(|pulses| pulses.includes(term))
    }

    #[inline(never)]
    fn add(&mut self, term: Term, count: Symbol, ago: u32, _: Place) {
        let Some(pulses) = self.pulses else { return };
        let (pulse, ago) = (pulses.steps[term as usize], ago as usize);
        if pulse == [0; _] {
            return;
        }
        let bits = count.counted_bits();
        for (later, &factor) in pulse.iter().enumerate() {
            // A pulse that begins before the record loses its first two cycles.
            let Some(cycle) = (self.now + later).checked_sub(ago) else { continue };
            if factor == 0 || later < 2 && self.now < ago {
                continue;
            }
            self.sums.resize_with(self.sums.len().max(cycle + 1), Sum::default);
            let sum = &mut self.sums[cycle];
            let Some((slots, flip)) = bits else {
                match count.times(factor) {
                    power if power.is_known() => sum.constant = sum.constant.plus(power.value),
                    power => sum.rest = sum.rest.plus(power),
                }
                continue;
            };
            match sum.terms.iter_mut().find(|term| (term.slots, term.flip) == (slots, flip)) {
                Some(same) => same.factor = same.factor.plus(factor),
                None => sum.terms.push(Weighed { slots, flip, factor }),
            }
        }
    }

    fn end_cycle(&mut self) {
        self.now += 1;
    }
}
