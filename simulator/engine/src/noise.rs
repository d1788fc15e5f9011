//! Gaussian noise that depends only on a trace's seed, with the same bits on every computer.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_PI_4, LN_2};

use crate::numbers::{Numbers, Real};

const SIGN: u32 = 1 << 31;
const MANTISSA_BITS: u32 = 23;

/// The SplitMix64 generator, read at any position.
pub fn random(seed: u64, position: u64) -> u64 {
    let mut z = seed.wrapping_add(position.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ z >> 31
}

/// A xoshiro128++ generator for each trace.
pub struct Generator<W>([W; 4]);

impl<W: Numbers> Generator<W> {
    /// It uses positions 1 to 4 of [`random`].
    #[inline(always)]
    pub fn new(seed_of: impl Fn(usize) -> u64) -> Self {
        let mut state = [0.into(); 4];
        for (word, position) in state.iter_mut().zip(1..) {
            *word = W::of_each(|trace| random(seed_of(trace), position) as u32);
        }
        Self(state)
    }

    #[inline(always)]
    fn next(&mut self) -> W {
        let [a, b, c, d] = self.0;
        let (e, f) = (a ^ c, b ^ d);
        self.0 = [a ^ f, b ^ e, e ^ b << 9, f.rotate_left(11)];
        a.plus(d).rotate_left(7).plus(a)
    }

    /// Fills `out`, whose length is even, with samples of variance 1.
    #[inline(always)]
    pub fn fill_gaussian(&mut self, out: &mut [W::Real]) {
        // Two loops, so that the second has no chain from one sample to the next.
        let mut local = Self(self.0); // which can stay in the host's registers
        for slot in out.iter_mut() {
            *slot = Real::from_bits(local.next());
        }
        *self = local;
        let (first, second) = out.split_at_mut(out.len() / 2);
        for (x, y) in first.iter_mut().zip(second) {
            [*x, *y] = box_muller::<W>(x.bits(), y.bits());
        }
    }
}

/// Two Gaussian samples from two random words. Their top bits choose the quadrant.
#[inline(always)]
fn box_muller<W: Numbers>(for_radius: W, for_angle: W) -> [W::Real; 2] {
    let fraction = |word: W| word.to_real().scaled(1.0 / SIGN as f32);
    let radius = negative_log::<W>(fraction(for_radius & (!SIGN).into() | 1.into())).root();
    let angle = fraction(for_angle << 1).scaled(FRAC_PI_4);
    let square = angle * angle;
    let sine = angle * series::<W, 4>(square, [1.0, -1.0 / 6.0, 1.0 / 120.0, -1.0 / 5040.0]);
    let cosine = series::<W, 4>(square, [1.0, -1.0 / 2.0, 1.0 / 24.0, -1.0 / 720.0]);
    // The sum and the difference turn the angle by 45 degrees, and supply a factor of root 2.
    let (x, y) = (radius * (cosine - sine), radius * (cosine + sine));
    let sign = W::from(SIGN);
    [Real::from_bits(x.bits() ^ for_radius & sign), Real::from_bits(y.bits() ^ for_angle & sign)]
}

/// Of a number above 0 and up to 1.
#[inline(always)]
fn negative_log<W: Numbers>(x: W::Real) -> W::Real {
    let above = x.bits().minus(FRAC_1_SQRT_2.to_bits().into());
    let exponent = above.shift_signed(MANTISSA_BITS);
    let near_one = W::Real::from_bits(x.bits().minus(exponent << MANTISSA_BITS));
    let ratio = (W::Real::from(1.0) - near_one) / (near_one + 1.0.into());
    ratio * series::<W, 3>(ratio * ratio, [2.0, 2.0 / 3.0, 2.0 / 5.0])
        - exponent.to_real().scaled(LN_2)
}

#[inline(always)]
fn series<W: Numbers, const TERMS: usize>(x: W::Real, factors: [f32; TERMS]) -> W::Real {
    let mut sum = W::Real::from(factors[TERMS - 1]);
    for &factor in factors[..TERMS - 1].iter().rev() {
        sum = sum * x + factor.into();
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_is_standard_normal_and_white() {
        const BATCH: usize = 32;
        let (mut samples, mut generator) = (vec![0.0; 2_000_000], Generator::<u32>::new(|_| 1));
        samples.chunks_mut(BATCH).for_each(|batch| generator.fill_gaussian(batch));
        let count = samples.len() as f64;
        let moment = |power| samples.iter().map(|&x| f64::from(x).powi(power)).sum::<f64>() / count;
        for (power, expected, tolerance) in
            [(1, 0.0, 0.004), (2, 1.0, 0.005), (3, 0.0, 0.015), (4, 3.0, 0.04)]
        {
            assert!((moment(power) - expected).abs() < tolerance, "moment {power}");
        }
        for lag in 1..=BATCH / 2 {
            let pairs = || samples.iter().zip(&samples[lag..]).map(|(a, b)| f64::from(a * b));
            assert!((pairs().sum::<f64>() / count).abs() < 0.004, "lag {lag}");
            let squares = pairs().map(|product| product * product).sum::<f64>() / count;
            assert!((squares - 1.0).abs() < 0.015, "squares at lag {lag}");
        }
        let beyond_three = samples.iter().filter(|x| x.abs() > 3.0).count() as f64 / count;
        assert!((beyond_three - 0.0027).abs() < 0.0002);
    }

    #[test]
    fn the_series_agree_with_the_library_s_functions() {
        let ends = [0, 1, SIGN / 2, SIGN - 1, SIGN, u32::MAX];
        let words = (0..100_000).map(|at| random(7, at)).map(|x| (x as u32, (x >> 32) as u32));
        for (a, b) in words.chain(ends.iter().flat_map(|&a| ends.map(|b| (a, b)))) {
            let radius = (-2.0 * f64::from((a & !SIGN | 1) as f32 / SIGN as f32).ln()).sqrt();
            let turn = f64::from((b << 1) as i32) / f64::from(SIGN) + 1.0;
            let (sine, cosine) = (turn * std::f64::consts::FRAC_PI_4).sin_cos();
            let sign = |word: u32| if word & SIGN == 0 { 1.0 } else { -1.0 };
            let expected = [sign(a) * radius * cosine, sign(b) * radius * sine];
            for (ours, theirs) in box_muller(a, b).into_iter().zip(expected) {
                assert!((f64::from(ours) - theirs).abs() < 3e-5, "{a:#x} {b:#x}");
            }
        }
    }

    #[test]
    fn generators_give_their_published_values() {
        assert_eq!(random(0, 1), 0xe220_a839_7b1d_cdaf);
        let mut generator = Generator([1u32, 2, 3, 4]);
        assert_eq!([(); 4].map(|()| generator.next()), [641, 1573767, 3222811527, 3517856514]);
    }
}
