//! Occupancy in log space, for motifs whose odds exceed the floating-point range.

use std::ops::Range;

use fearless_simd::{i64x8, prelude::*};

use super::rows::{Lane, Row, STEP, Windows};
use crate::weights::{INFINITE_PENALTY, ONE_BIT};

/// A window whose penalty exceeds the minimum by this much is below `f64` precision.
const NEGLIGIBLE: i64 = 80 * ONE_BIT;

impl Lane for i64 {
    const IDENTITY: Self = 0;
    #[inline(always)]
    fn combine(self, other: Self) -> Self {
        self + other
    }
}

/// The sum of 2^-penalty over a set of windows.
#[derive(Clone, Copy)]
pub struct Sum {
    /// [`INFINITE_PENALTY`] if every window is impossible.
    pub min_penalty: i64,
    /// The sum divided by `2^-min_penalty`.
    pub relative_sum: f64,
}

impl Sum {
    fn add(&mut self, penalty: i64) {
        let ratio = (-(penalty - self.min_penalty).abs() as f64 / ONE_BIT as f64).exp2();
        if penalty < self.min_penalty {
            (self.min_penalty, self.relative_sum) = (penalty, 1.0 + self.relative_sum * ratio);
        } else {
            self.relative_sum += ratio;
        }
    }
}

impl Windows<'_, i64> {
    /// Returns each lane's sum over the windows in `starts`; the first `lane_count` are valid.
    #[inline(always)]
    pub fn sum_odds<S: Simd>(&self, simd: S, starts: Range<usize>, lane_count: usize) -> Row<Sum> {
        let mut sums = [Sum { min_penalty: INFINITE_PENALTY, relative_sum: 0.0 }; _];
        let mut cutoffs: Row<i64> =
            std::array::from_fn(|lane| INFINITE_PENALTY * i64::from(lane < lane_count));
        for start in starts.clone().step_by(STEP) {
            let mut penalties = [i64x8::splat(simd, 0); STEP];
            self.gather(
                start,
                &mut penalties,
                #[inline(always)]
                |penalty, row| *penalty += i64x8::simd_from(simd, *row),
            );
            for penalties in penalties.iter().take(starts.end - start) {
                let mut mask = penalties.simd_lt(i64x8::simd_from(simd, cutoffs)).to_bitmask();
                while mask != 0 {
                    let lane = mask.trailing_zeros() as usize;
                    sums[lane].add(penalties[lane]);
                    cutoffs[lane] = sums[lane].min_penalty + NEGLIGIBLE;
                    mask &= mask - 1;
                }
            }
        }
        sums
    }
}
