//! Makes the power in each cycle look like a scope's record. docs/simulator.md has the formulas.

use serde::Deserialize;

use crate::host_cpu::prefetch;
use crate::noise::{self, Generator};
use crate::numbers::{Numbers, Real, TILE};
use crate::power::{PowerModel, STEPS_PER_UNIT};

/// `leaklab.simulator.FrontEnd` documents the fields and holds their defaults and limits.
#[derive(Clone, Debug, Deserialize)]
pub struct FrontEnd {
    pub samples_per_cycle: usize,
    pub pulse_cycles: f32,
    pub coupling_cycles: Option<f32>,
    pub gain: f32,
    pub jitter: usize,
    pub adc_bits: u32,
}

/// The drift moves once in this many cycles, as does the baseline of a model without tails.
const BLOCK: usize = 8;
/// Adding this leaves a number's nearest integer in the low bits of the float.
const ROUNDING: f32 = 12_582_912.0;

impl FrontEnd {
    /// The cycles that a trace of `width` samples needs.
    pub(crate) fn cycles(&self, width: usize) -> usize {
        (width + self.jitter).div_ceil(self.samples_per_cycle).next_multiple_of(BLOCK)
    }
}

pub struct Digitiser<'a, W: Numbers> {
    settings: &'a FrontEnd,
    model: &'a PowerModel,
    width: usize,
    pulse: Vec<f32>,
    /// What is left of a pulse after a cycle.
    tail: f32,
    /// What is left of the drift after a block.
    drift_kept: f32,
    /// For [`TILE`] cycles: a Gaussian for each cycle, then for each block, then for each sample.
    gaussians: Vec<W::Real>,
}

/// What carries over from one cycle to the next.
#[derive(Clone, Copy)]
struct Filters<R> {
    level: R,
    baseline: R,
    drift: R,
    /// The size of the drift's next step. The first draws it from its stationary distribution.
    drift_step: f32,
}

/// Some traces, as far as they have been digitised.
pub struct Pass<W: Numbers> {
    generator: Generator<W>,
    filters: Filters<W::Real>,
    /// By how many samples each starts after its trigger.
    late: W,
    samples: usize,
    /// Not zero for a trace that has reached the ADC's limits.
    pub clipped: W,
}

impl<'a, W: Numbers> Digitiser<'a, W> {
    #[inline(always)]
    pub fn new(settings: &'a FrontEnd, model: &'a PowerModel, width: usize) -> Self {
        let per_cycle = settings.samples_per_cycle;
        let decay = |cycles: f32| libm::expf(-cycles / settings.pulse_cycles);
        Self {
            settings,
            model,
            width,
            pulse: (0..per_cycle).map(|k| decay(k as f32 / per_cycle as f32)).collect(),
            tail: if model.pulse_tail { decay(1.0) } else { 0.0 },
            drift_kept: libm::expf(-(BLOCK as f32) / model.noise.drift_cycles),
            gaussians: vec![0.0.into(); TILE + TILE / BLOCK + TILE * per_cycle],
        }
    }

    #[inline(always)]
    pub fn begin(&self, seeds: &[u64]) -> Pass<W> {
        let seed_of = |trace: usize| seeds.get(trace).copied().unwrap_or(0);
        let (choices, resting) = (self.settings.jitter as u64 + 1, self.model.resting);
        Pass {
            generator: Generator::new(seed_of),
            filters: Filters {
                level: (resting / (1.0 - self.tail)).into(), // from the pulses before the trigger
                baseline: resting.into(),
                drift: 0.0.into(),
                drift_step: self.model.noise.drift,
            },
            late: W::of_each(|trace| (noise::random(seed_of(trace), 0) % choices) as u32),
            samples: 0,
            clipped: 0.into(),
        }
    }

    /// Goes on filling each trace's row with ADC codes centred on zero. `power` has whole tiles,
    /// and `take` gets these traces' steps out of one cycle.
    #[inline(always)]
    pub fn digitise<Cycle>(
        &mut self,
        pass: &mut Pass<W>,
        power: &mut [Cycle],
        take: impl Fn(&mut Cycle) -> W + Copy,
        rows: &mut [&mut [i16]],
    ) {
        for power in power.as_chunks_mut::<TILE>().0 {
            pass.generator.fill_gaussian(&mut self.gaussians);
            pass.filters = match self.pulse.len() {
                1 => self.shape((power, take), pass.filters, 1), // the usual case, unrolled
                per_cycle => self.shape((power, take), pass.filters, per_cycle),
            };
            for signals in self.gaussians[TILE + TILE / BLOCK..].as_chunks::<TILE>().0 {
                self.convert(pass, signals, rows);
            }
        }
    }

    #[inline(always)]
    fn convert(&self, pass: &mut Pass<W>, signals: &[W::Real; TILE], rows: &mut [&mut [i16]]) {
        let levels = (1u32 << self.settings.adc_bits) as f32;
        let codes_per_unit = self.settings.gain * levels / self.model.span;
        let Pass { late, samples: start, mut clipped, .. } = *pass;
        let mut codes = [W::from(0); TILE];
        let is_inside = start >= self.settings.jitter && start + TILE <= self.width;
        for (index, (code, signal)) in (start as u32..).zip(codes.iter_mut().zip(signals)) {
            let level = signal.scaled(codes_per_unit);
            let limited = level.within(-levels / 2.0, levels / 2.0 - 1.0);
            let mut change = level.bits() ^ limited.bits();
            if !is_inside {
                change = change & W::from(index).minus(late).mask_if_below(self.width as u32);
            }
            (clipped, *code) = (clipped | change, (limited + ROUNDING.into()).bits());
        }
        W::by_trace(
            &codes,
            #[inline(always)]
            |trace, codes| {
                if let Some(row) = rows.get_mut(trace) {
                    put(row, start as isize - late.of(trace) as isize, codes);
                }
            },
        );
        (pass.samples, pass.clipped) = (start + TILE, clipped);
    }

    /// Replaces each sample's Gaussian with the sample: a pulse for each cycle, on the tails of
    /// those before it, less the baseline, plus the noise.
    #[inline(always)]
    fn shape<Cycle>(
        &mut self,
        (power, take): (&mut [Cycle; TILE], impl Fn(&mut Cycle) -> W),
        mut filters: Filters<W::Real>,
        per_cycle: usize,
    ) -> Filters<W::Real> {
        let drift_kept = self.drift_kept;
        let (noise, tail, has_tail) = (self.model.noise, self.tail, self.model.pulse_tail);
        let pulse = &self.pulse[..per_cycle];
        let pulse_mean = pulse.iter().sum::<f32>() / per_cycle as f32 / (1.0 - tail);
        let rate = self.settings.coupling_cycles.map_or(0.0, |cycles| 1.0 / cycles);
        let (for_cycles, rest) = self.gaussians.split_at_mut(TILE);
        let (for_blocks, samples) = rest.split_at_mut(TILE / BLOCK);
        let mut pull = W::Real::from(0.0);
        for (cycle, samples) in (0..TILE).zip(samples.chunks_exact_mut(per_cycle)) {
            if cycle % BLOCK == 0 {
                let step = for_blocks[cycle / BLOCK].scaled(filters.drift_step);
                filters.drift = filters.drift.scaled(drift_kept) + step;
                filters.drift_step = noise.drift * (1.0 - drift_kept * drift_kept).sqrt();
            }
            let units = take(&mut power[cycle]).to_real().scaled(1.0 / STEPS_PER_UNIT);
            filters.level =
                filters.level.scaled(tail) + (units + for_cycles[cycle].scaled(noise.cycle));
            let zero = filters.baseline.scaled(pulse_mean) - filters.drift;
            for (sample, &pulse) in samples.iter_mut().zip(pulse) {
                *sample = filters.level.scaled(pulse) - zero + sample.scaled(noise.white);
            }
            // With fast coupling and large pulses, a step in each block would exceed the noise.
            if has_tail {
                filters.baseline = filters.baseline + (units - filters.baseline).scaled(rate);
            } else {
                pull = pull + (units - filters.baseline);
                if cycle % BLOCK == BLOCK - 1 {
                    (filters.baseline, pull) = (filters.baseline + pull.scaled(rate), 0.0.into());
                }
            }
        }
        filters
    }
}

/// Copies those of `codes` that lie within the row, if the first is at `start`.
#[inline(always)]
fn put(row: &mut [i16], start: isize, codes: [i16; TILE]) {
    if let Some(whole) = row.get_mut(start as usize..).and_then(|rest| rest.first_chunk_mut()) {
        *whole = codes;
        // The host does not notice as many streams as there are lanes.
        prefetch(whole.as_ptr().wrapping_add(2 * TILE));
        return;
    }
    for (index, code) in (start..).zip(codes) {
        if let Some(sample) = row.get_mut(index as usize) {
            *sample = code;
        }
    }
}
