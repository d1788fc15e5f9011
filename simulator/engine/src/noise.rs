//! Gaussian noise that depends only on a seed and a position, with the same bits on every computer.

use std::sync::LazyLock;

const QUANTILES: usize = 4096;

/// Evenly spaced quantiles of a normal distribution of variance 1/2. A sample is the sum of two,
/// which gives 8 million levels and tails to 5.2 sigma from a table that stays in the L1 cache.
static TABLE: LazyLock<[f32; QUANTILES]> = LazyLock::new(|| {
    let mut positive = [0.0; QUANTILES / 2];
    let mut x = 0.0_f64;
    for (index, quantile) in positive.iter_mut().enumerate() {
        let wanted = (2 * index + 1) as f64 / QUANTILES as f64;
        for _ in 0..8 {
            x -= (libm::erf(x) - wanted) / (std::f64::consts::FRAC_2_SQRT_PI * libm::exp(-x * x));
        }
        *quantile = x;
    }
    let variance = positive.iter().map(|x| x * x).sum::<f64>() / positive.len() as f64;
    let scale = (0.5 / variance).sqrt();
    std::array::from_fn(|index| (positive[index / 2] * scale * [1.0, -1.0][index % 2]) as f32)
});

/// The SplitMix64 generator, read at any position.
#[inline(always)]
pub fn random(seed: u64, position: u64) -> u64 {
    let mut z = seed.wrapping_add(position.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ z >> 31
}

/// Fills `out`, whose length is even, with samples of variance 1. Position 0 is left unused.
pub fn fill_gaussian(seed: u64, out: &mut [f32]) {
    let table = &*TABLE;
    for (pair, position) in out.chunks_exact_mut(2).zip(1..) {
        let bits = random(seed, position);
        let draw = |shift: u32| table[(bits >> shift) as usize % QUANTILES];
        pair[0] = draw(0) + draw(16);
        pair[1] = draw(32) + draw(48);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_is_standard_normal_and_white() {
        let mut samples = vec![0.0; 2_000_000];
        fill_gaussian(1, &mut samples);
        let count = samples.len() as f64;
        let moment = |power| samples.iter().map(|&x| f64::from(x).powi(power)).sum::<f64>() / count;
        for (power, expected, tolerance) in
            [(1, 0.0, 0.004), (2, 1.0, 0.005), (3, 0.0, 0.015), (4, 3.0, 0.04)]
        {
            assert!((moment(power) - expected).abs() < tolerance, "moment {power}");
        }
        for lag in 1..5 {
            let products = samples.iter().zip(&samples[lag..]).map(|(a, b)| f64::from(a * b));
            assert!((products.sum::<f64>() / count).abs() < 0.004, "lag {lag}");
        }
        let beyond_three = samples.iter().filter(|x| x.abs() > 3.0).count() as f64 / count;
        assert!((beyond_three - 0.0027).abs() < 0.0002);
    }

    #[test]
    fn generator_is_splitmix64() {
        assert_eq!(random(0, 1), 0xe220_a839_7b1d_cdaf);
    }
}
