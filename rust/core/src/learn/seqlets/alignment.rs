//! Alignment of seqlets to a contribution weight matrix, and the sums of aligned seqlets.

use fearless_simd::dispatch;

use super::{LANE_COUNT, WeightColumn, compute_dots, find_maximum};
use crate::error::Result;
use crate::learn::map_chunks;
use crate::parallel::Job;
use crate::simd;

/// The bases stored for each seqlet.
pub const WINDOW_WIDTH: usize = 80;
/// The index of a seqlet's maximum in its window.
pub const CENTER: usize = WINDOW_WIDTH / 2;
/// The placements on each strand. Lane `k` puts a pattern's center at `FIRST_POSITION + k % 16`,
/// on the minus strand if `k >= 16`.
pub const OFFSET_COUNT: usize = LANE_COUNT / 2;
/// The columns of a sum of aligned seqlets. The pattern's center is column `FRAME_WIDTH / 2`.
pub const FRAME_WIDTH: usize = 40;
const FIRST_POSITION: usize = CENTER - OFFSET_COUNT / 2;
const SEQLETS_PER_TASK: usize = 8192;

/// The windows of seqlets.
#[derive(Clone, Copy)]
pub struct Seqlets<'a> {
    /// The base codes.
    pub codes: &'a [[u8; WINDOW_WIDTH]],
    /// The attributions of the observed bases.
    pub scores: &'a [[f32; WINDOW_WIDTH]],
}

/// The placement of a pattern with the largest dot product.
pub struct Alignment {
    /// The dot product.
    pub dot: f32,
    /// The dot product over the regularized norm of the scores under the pattern.
    pub cosine: f32,
    /// The offset and strand.
    pub lane: u8,
}

/// Returns the window position of `column` in `lane`, for a pattern with the center `center`.
#[inline(always)]
fn locate_column(lane: usize, column: usize, center: usize) -> usize {
    let position = FIRST_POSITION + lane % OFFSET_COUNT;
    if lane < OFFSET_COUNT { position + column - center } else { position + center - column }
}

impl Seqlets<'_> {
    /// Aligns the seqlets at `indices` to `matrix`, which has unit norm and at most 32 columns.
    /// `noise_variance` is added to the squared norm of the scores.
    pub fn align(
        &self,
        indices: &[i64],
        (matrix, center): (&[[f32; 4]], usize),
        noise_variance: f32,
        both_strands: bool,
        job: &Job,
    ) -> Result<Vec<Alignment>> {
        let mut table: Vec<WeightColumn> = vec![[[0.0; LANE_COUNT]; 5]; WINDOW_WIDTH];
        let (mut start, mut end) = (CENTER, CENTER);
        for lane in 0..if both_strands { LANE_COUNT } else { OFFSET_COUNT } {
            for (column, weights) in matrix.iter().enumerate() {
                let position = locate_column(lane, column, center);
                (start, end) = (start.min(position), end.max(position + 1));
                for (base, &weight) in weights.iter().enumerate() {
                    table[position][if lane < OFFSET_COUNT { base } else { 3 - base }][lane] =
                        weight;
                }
            }
        }
        map_chunks(indices.len(), SEQLETS_PER_TASK, job, |range| {
            let mut alignments = Vec::with_capacity(range.len());
            dispatch!(simd::level(), _simd => for &index in &indices[range] {
                let (codes, scores) = (&self.codes[index as usize], &self.scores[index as usize]);
                let dots = compute_dots(&table[start..end], &codes[start..], &scores[start..]);
                let dot = find_maximum(&dots);
                let mut matches = 0u32;
                for (lane, &value) in dots.iter().enumerate() {
                    matches |= u32::from(value == dot) << lane;
                }
                let lane = matches.trailing_zeros() as usize % LANE_COUNT;
                let first_column = if lane < OFFSET_COUNT { 0 } else { matrix.len() - 1 };
                let window = &scores[locate_column(lane, first_column, center)..][..matrix.len()];
                let energy: f32 = window.iter().map(|score| score * score).sum();
                let cosine = dot / (energy + noise_variance).sqrt();
                alignments.push(Alignment { dot, cosine, lane: lane as u8 });
            });
            Ok(alignments)
        })
    }

    /// Returns, for each frame column and base, the sums of `weight * score`, of its square, and
    /// the base's count. Each member is a seqlet's index, lane and weight.
    pub fn sum_aligned(
        &self,
        members: impl Iterator<Item = (usize, usize, f32)>,
    ) -> [[[f64; 3]; 4]; FRAME_WIDTH] {
        let mut sums = [[[0.0; 3]; 4]; FRAME_WIDTH];
        for (index, lane, weight) in members {
            for (column, column_sums) in sums.iter_mut().enumerate() {
                let position = locate_column(lane, column, FRAME_WIDTH / 2);
                let code = usize::from(self.codes[index][position]);
                if code < 4 {
                    let value = f64::from(weight * self.scores[index][position]);
                    let cell = &mut column_sums[if lane < OFFSET_COUNT { code } else { 3 - code }];
                    *cell = [cell[0] + value, cell[1] + value * value, cell[2] + 1.0];
                }
            }
        }
        sums
    }
}
