//! Kernels for attribution maps: seqlet detection, alignment to patterns, and instance calling.

mod alignment;
mod instances;

use std::ops::Range;

pub use alignment::{Alignment, CENTER, FRAME_WIDTH, OFFSET_COUNT, Seqlets, WINDOW_WIDTH};
pub use instances::{Instance, find_instances};

use super::map_chunks;
use crate::error::Result;
use crate::parallel::Job;

/// The weights of the moving average whose maxima are the seqlets.
pub const SMOOTHING_WEIGHTS: [f32; 9] = [1.0, 2.0, 3.0, 3.0, 3.0, 3.0, 3.0, 2.0, 1.0];
/// A seqlet is the maximum within this many bases on each side.
const SUPPRESSION_RADIUS: usize = 6;
const REGIONS_PER_TASK: usize = 64;
/// The lanes of an accumulator: 16 placements or patterns on each strand.
const LANE_COUNT: usize = 32;

/// The weights of each base code in every lane. The row of the non-ACGT code is zero.
type WeightColumn = [[f32; LANE_COUNT]; 5];

/// Concatenated regions with one base code and one score per position.
#[derive(Clone, Copy)]
pub struct Tracks<'a> {
    /// 0 to 3 for a base, otherwise 4.
    pub codes: &'a [u8],
    /// The attribution of the observed base.
    pub scores: &'a [f32],
    /// The start of each region, followed by the total length.
    pub offsets: &'a [i64],
}

impl Tracks<'_> {
    /// Calls `task` on each region's range in parallel, and concatenates the results in order.
    fn map_regions<T: Send>(
        &self,
        job: &Job,
        task: impl Fn(Range<usize>, &mut Vec<T>) + Sync,
    ) -> Result<Vec<T>> {
        map_chunks(self.offsets.len().saturating_sub(1), REGIONS_PER_TASK, job, |regions| {
            let mut results = Vec::new();
            for index in regions {
                task(self.offsets[index] as usize..self.offsets[index + 1] as usize, &mut results);
            }
            Ok(results)
        })
    }

    /// Returns the position and height of each local maximum of the smoothed scores times `sign`
    /// that exceeds `min_height`.
    pub fn find_seqlets(&self, sign: f32, min_height: f32, job: &Job) -> Result<Vec<(i64, f32)>> {
        let scale = sign / SMOOTHING_WEIGHTS.iter().sum::<f32>();
        self.map_regions(job, |range, seqlets| {
            let padding = [0.0; SMOOTHING_WEIGHTS.len() / 2];
            let padded = [&padding, &self.scores[range.clone()], &padding].concat();
            let mut heights = vec![0.0; range.len()];
            for (shift, weight) in SMOOTHING_WEIGHTS.iter().enumerate() {
                for (height, score) in heights.iter_mut().zip(&padded[shift..]) {
                    *height += scale * weight * score;
                }
            }
            for (index, &height) in heights.iter().enumerate().filter(|(_, h)| **h > min_height) {
                let before = &heights[index.saturating_sub(SUPPRESSION_RADIUS)..index];
                let mut after = heights[index + 1..].iter().take(SUPPRESSION_RADIUS);
                if before.iter().all(|&other| other < height) && after.all(|&other| other <= height)
                {
                    seqlets.push(((range.start + index) as i64, height));
                }
            }
        })
    }
}

/// Computes each lane's dot product with the scores at the observed bases.
#[inline(always)]
fn compute_dots(columns: &[WeightColumn], codes: &[u8], scores: &[f32]) -> [f32; LANE_COUNT] {
    let mut dots = [0.0; LANE_COUNT];
    for ((column, &code), &score) in columns.iter().zip(codes).zip(scores) {
        let weights = &column[usize::from(code.min(4))];
        for lane in 0..LANE_COUNT {
            dots[lane] += score * weights[lane];
        }
    }
    dots
}

/// Returns the maximum of `dots` by pairwise halving, which vectorizes.
#[inline(always)]
fn find_maximum(dots: &[f32; LANE_COUNT]) -> f32 {
    let max = |a: f32, b: f32| if a > b { a } else { b };
    let half: [f32; 16] = std::array::from_fn(|lane| max(dots[lane], dots[lane + 16]));
    let quarter: [f32; 8] = std::array::from_fn(|lane| max(half[lane], half[lane + 8]));
    quarter.into_iter().fold(f32::MIN, max)
}
