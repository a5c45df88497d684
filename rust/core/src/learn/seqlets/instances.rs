//! Instance calling by matching pursuit.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fearless_simd::dispatch;

use super::{LANE_COUNT, Tracks, WeightColumn, compute_dots, find_maximum};
use crate::error::Result;
use crate::parallel::Job;
use crate::simd;

/// A placement of a matrix that explains part of the scores.
pub struct Instance {
    /// The position of the first base in the concatenated regions.
    pub start: i64,
    /// The index of the matrix.
    pub matrix: u32,
    /// The least-squares coefficient of the matrix at the observed bases.
    pub coefficient: f32,
    /// The cosine between the matrix and the scores that earlier instances leave.
    pub similarity: f32,
}

/// Up to `LANE_COUNT` matrices of similar width, one per lane, by ascending width.
struct Block {
    indices: Vec<usize>,
    columns: Vec<WeightColumn>,
}

impl Block {
    fn new(indices: &[usize], matrices: &[Vec<[f32; 4]>]) -> Self {
        let width = indices.iter().map(|&index| matrices[index].len()).max().unwrap_or(0);
        let mut columns = vec![[[0.0; LANE_COUNT]; 5]; width];
        for (lane, &index) in indices.iter().enumerate() {
            for (column, weights) in columns.iter_mut().zip(&matrices[index]) {
                for base in 0..4 {
                    column[base][lane] = weights[base];
                }
            }
        }
        Self { indices: indices.to_vec(), columns }
    }
}

/// Finds the instances of `matrices`, which have unit norm, in the order of their starts.
///
/// The placement with the largest dot product and a cosine of at least `min_similarity` is
/// subtracted from the scores, until none is left.
pub fn find_instances(
    tracks: Tracks,
    matrices: &[Vec<[f32; 4]>],
    min_similarity: f32,
    job: &Job,
) -> Result<Vec<Instance>> {
    let mut order: Vec<usize> = (0..matrices.len()).collect();
    order.sort_by_key(|&index| matrices[index].len());
    let blocks: Vec<Block> = order.chunks(LANE_COUNT).map(|c| Block::new(c, matrices)).collect();
    tracks.map_regions(job, |range, instances| {
        let (codes, scores) = (&tracks.codes[range.clone()], &tracks.scores[range.clone()]);
        let region = Region::new(codes, scores);
        let candidates = region.find_candidates(&blocks, matrices, min_similarity);
        let first = instances.len();
        region.select_instances(candidates, matrices, min_similarity, range.start, instances);
        instances[first..].sort_by_key(|instance| instance.start);
    })
}

/// The bits of a positive dot product, which sort as the value does; the start; and the matrix.
type Candidate = (u32, Reverse<usize>, Reverse<usize>);

struct Region<'a> {
    codes: &'a [u8],
    scores: &'a [f32],
    cumulative_energy: Vec<f64>,
    mean_square: f64,
}

impl<'a> Region<'a> {
    fn new(codes: &'a [u8], scores: &'a [f32]) -> Self {
        let mut cumulative_energy = vec![0.0; scores.len() + 1];
        for (index, &score) in scores.iter().enumerate() {
            cumulative_energy[index + 1] = cumulative_energy[index] + f64::from(score).powi(2);
        }
        let mean_square = cumulative_energy[scores.len()] / scores.len().max(1) as f64;
        Self { codes, scores, cumulative_energy, mean_square }
    }

    /// Computes the norm of a window. The mean square keeps negligible scores from matching.
    #[inline(always)]
    fn compute_norm(&self, start: usize, width: usize) -> f32 {
        let energy = self.cumulative_energy[start + width] - self.cumulative_energy[start];
        ((energy + self.mean_square) as f32).sqrt()
    }

    fn find_candidates(
        &self,
        blocks: &[Block],
        matrices: &[Vec<[f32; 4]>],
        min_similarity: f32,
    ) -> Vec<Candidate> {
        let (mut candidates, length) = (Vec::new(), self.codes.len());
        dispatch!(simd::level(), _simd => for block in blocks {
            let min_width = matrices[block.indices[0]].len();
            for start in 0..(length + 1).saturating_sub(min_width) {
                let dots =
                    compute_dots(&block.columns, &self.codes[start..], &self.scores[start..]);
                // The narrowest window has the smallest norm, so this bound holds for all lanes.
                let bound = min_similarity * self.compute_norm(start, min_width);
                if find_maximum(&dots) <= bound {
                    continue;
                }
                for (&index, dot) in block.indices.iter().zip(dots).filter(|(_, d)| *d > bound) {
                    let width = matrices[index].len();
                    if start + width <= length
                        && dot >= min_similarity * self.compute_norm(start, width)
                    {
                        candidates.push((dot.to_bits(), Reverse(start), Reverse(index)));
                    }
                }
            }
        });
        candidates
    }

    fn select_instances(
        &self,
        candidates: Vec<Candidate>,
        matrices: &[Vec<[f32; 4]>],
        min_similarity: f32,
        origin: usize,
        instances: &mut Vec<Instance>,
    ) {
        let (mut heap, mut residuals) = (BinaryHeap::from(candidates), self.scores.to_vec());
        while let Some((bits, Reverse(start), Reverse(index))) = heap.pop() {
            let matrix = &matrices[index];
            let weights = (matrix.iter().zip(&self.codes[start..]))
                .map(|(column, &code)| column.get(usize::from(code)).copied().unwrap_or(0.0));
            let dot: f32 = weights.clone().zip(&residuals[start..]).map(|(w, r)| w * r).sum();
            let similarity = dot / self.compute_norm(start, matrix.len());
            if similarity < min_similarity {
                continue;
            }
            // An overlapping instance has lowered the dot product, so its rank is outdated.
            if dot.to_bits() < bits {
                heap.push((dot.to_bits(), Reverse(start), Reverse(index)));
                continue;
            }
            let coefficient = dot / weights.clone().map(|weight| weight * weight).sum::<f32>();
            for (residual, weight) in residuals[start..].iter_mut().zip(weights) {
                *residual -= coefficient * weight;
            }
            let (start, matrix) = ((origin + start) as i64, index as u32);
            instances.push(Instance { start, matrix, coefficient, similarity });
        }
    }
}
