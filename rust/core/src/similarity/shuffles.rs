//! Random matrices with a motif's column sums and base totals: a Markov chain in each SIMD lane.

use fastrand::Rng;
use fearless_simd::{f32x16, prelude::*, u32x16};

pub const LANES: usize = 16;
pub const SITE_COUNT: f32 = 1000.0;
/// The number of sweeps after which a chain is independent of its initial motif.
const BURN_IN_SWEEPS: usize = 64;

/// Rounds `frequencies` to integer counts that sum to `SITE_COUNT` in each column.
pub fn round_counts(frequencies: &[[f64; 4]], rng: &mut Rng) -> Vec<[f32; 4]> {
    let round_column = |column: &[f64; 4]| {
        let mut counts = column.map(|p| (p * f64::from(SITE_COUNT)).floor() as f32);
        while counts.iter().sum::<f32>() < SITE_COUNT {
            let base = rng.usize(..4);
            counts[base] += f32::from(rng.f64() < column[base]);
        }
        counts
    };
    frequencies.iter().map(round_column).collect()
}

pub struct Chains<S: Simd> {
    pub counts: Vec<[f32x16<S>; 4]>,
    /// Each lane's xorshift generator.
    state: u32x16<S>,
}

impl<S: Simd> Chains<S> {
    /// Initializes every lane with `motif`.
    #[inline(always)]
    pub fn new(simd: S, motif: &[[f32; 4]], rng: &mut Rng) -> Self {
        let counts = motif.iter().map(|column| column.map(|n| f32x16::splat(simd, n))).collect();
        Self { counts, state: u32x16::from_fn(simd, |_| rng.u32(1..)) }
    }

    #[inline(always)]
    pub fn burn_in(&mut self, rng: &mut Rng) {
        for _ in 0..BURN_IN_SWEEPS {
            self.sweep(rng);
        }
    }

    /// Applies a random 2x2 margin-preserving move to each column, with a different step per lane.
    #[inline(always)]
    pub fn sweep(&mut self, rng: &mut Rng) {
        let (width, counts) = (self.counts.len(), &mut self.counts[..]);
        for i in 0..if width > 1 { width } else { 0 } {
            let (j, x) = (rng.usize(..width - 1), rng.usize(..4));
            let (j, y) = (j + usize::from(j >= i), (x + rng.usize(1..4)) % 4);
            self.state ^= self.state << 13;
            self.state ^= self.state >> 17;
            self.state ^= self.state << 5;
            let uniform = (self.state >> 9).to_float::<f32x16<S>>() / (1 << 23) as f32;
            let (down, up) = (counts[i][x].min(counts[j][y]), counts[i][y].min(counts[j][x]));
            let step = (uniform * (down + up + 1.0)).floor() - down;
            counts[i][x] += step;
            counts[j][y] += step;
            counts[i][y] -= step;
            counts[j][x] -= step;
        }
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;
    use crate::simd::detect_levels;

    #[test]
    fn chains_preserve_margins_and_sample_uniformly() {
        for level in detect_levels() {
            // The first cell, from 0 to 3, determines all others.
            let motif = [[3.0, 0.0, 0.0, 0.0], [0.0, 5.0, 0.0, 0.0]];
            let (mut rng, mut histogram) = (Rng::with_seed(1), [0; 4]);
            dispatch!(level, simd => for _ in 0..500 {
                let mut chains = Chains::new(simd, &motif, &mut rng);
                chains.burn_in(&mut rng);
                for lane in 0..LANES {
                    let [first, second] = [0, 1].map(|i| chains.counts[i].map(|n| n[lane]));
                    let n = first[0];
                    assert_eq!([first, second], [[n, 3.0 - n, 0.0, 0.0], [3.0 - n, 2.0 + n, 0.0, 0.0]]);
                    histogram[n as usize] += 1;
                }
            });
            assert!(histogram.iter().all(|count| (1850..2150).contains(count)), "{histogram:?}");
        }
    }
}
