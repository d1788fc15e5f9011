//! Makes the power in each cycle look like a scope's record.

use serde::Deserialize;

use crate::noise;
use crate::power::STEPS_PER_UNIT;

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

/// The units of power that span the ADC at a gain of 1.
const FULL_SCALE: f32 = 256.0;
/// The power that reads as zero when the trigger rises, and throughout without AC coupling.
const RESTING_POWER: f32 = 24.0;
/// The AC-coupled baseline moves once in this many cycles, so that the cycles between vectorise.
const BASELINE_STEP: usize = 8;
/// Adding this leaves a number's nearest integer in the low bits of the float.
const ROUNDING: f32 = 12_582_912.0;

pub struct Digitiser {
    settings: FrontEnd,
    noise: f32,
    pulse: Vec<f32>,
    signal: Vec<f32>,
    gaussian: Vec<f32>,
}

impl Digitiser {
    pub fn new(settings: &FrontEnd, noise: f32, width: usize) -> Self {
        let per_cycle = settings.samples_per_cycle;
        let pulse = (0..per_cycle)
            .map(|k| libm::expf(-(k as f32) / per_cycle as f32 / settings.pulse_cycles));
        let cycles = (width + settings.jitter).div_ceil(per_cycle).next_multiple_of(BASELINE_STEP);
        Self {
            settings: settings.clone(),
            noise,
            pulse: pulse.collect(),
            signal: vec![0.0; cycles * per_cycle],
            gaussian: vec![0.0; width.next_multiple_of(2)],
        }
    }

    /// How many cycles of power a trace is made from.
    pub fn cycles(&self) -> usize {
        self.signal.len() / self.pulse.len()
    }

    /// Fills `out` with ADC codes centred on zero. Returns whether any reached the ADC's limits.
    #[inline(always)]
    pub fn digitise(&mut self, power: &[i32], seed: u64, out: &mut [i16]) -> bool {
        self.shape(power);
        noise::fill_gaussian(seed, &mut self.gaussian);
        let late = (noise::random(seed, 0) % (self.settings.jitter as u64 + 1)) as usize;

        let levels = (1u32 << self.settings.adc_bits) as f32;
        let (lowest, highest) = (-levels / 2.0, levels / 2.0 - 1.0);
        let codes_per_unit = self.settings.gain * levels / FULL_SCALE;
        let mut clipped = false;
        for ((code, signal), gaussian) in
            out.iter_mut().zip(&self.signal[late..]).zip(&self.gaussian)
        {
            let level = (signal + self.noise * gaussian) * codes_per_unit;
            clipped |= (level < lowest) | (level > highest);
            *code = (level.clamp(lowest, highest) + ROUNDING).to_bits() as i16;
        }
        clipped
    }

    /// One pulse for each cycle, less the baseline.
    #[inline(always)]
    fn shape(&mut self, power: &[i32]) {
        let per_cycle = self.pulse.len();
        let pulse_mean = self.pulse.iter().sum::<f32>() / per_cycle as f32;
        let follow =
            self.settings.coupling_cycles.map_or(0.0, |cycles| BASELINE_STEP as f32 / cycles);
        let mut baseline = RESTING_POWER;
        let outputs = self.signal.chunks_exact_mut(BASELINE_STEP * per_cycle);
        for (steps, out) in power.chunks_exact(BASELINE_STEP).zip(outputs) {
            let units: [f32; BASELINE_STEP] =
                std::array::from_fn(|i| steps[i] as f32 / STEPS_PER_UNIT);
            if per_cycle == 1 {
                out[..BASELINE_STEP].copy_from_slice(&units.map(|power| power - baseline));
            } else {
                for (power, out) in units.iter().zip(out.chunks_exact_mut(per_cycle)) {
                    for (sample, pulse) in out.iter_mut().zip(&self.pulse) {
                        *sample = power * pulse - baseline * pulse_mean;
                    }
                }
            }
            let mean = steps.iter().sum::<i32>() as f32 / (STEPS_PER_UNIT * BASELINE_STEP as f32);
            baseline += (mean - baseline) * follow;
        }
    }
}
