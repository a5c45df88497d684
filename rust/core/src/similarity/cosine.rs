//! The cosine of two motifs' centred square-root probabilities, at their best shift and strand.
//!
//! Uniform columns contribute nothing, and informative overhangs lower the similarity.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};

use super::{Alignment, count_strands, iter_overlaps};

const LANES: usize = 32;

/// A motif as a unit vector on each strand. A centred column has three dimensions.
#[derive(Clone)]
pub struct Profile {
    strands: [Vec<[f64; 3]>; 2],
    is_single_strand: bool,
}

impl Profile {
    /// Creates a profile from probabilities. A uniform motif has a cosine of 0 with every motif.
    pub fn new(columns: &[[f64; 4]], is_single_strand: bool) -> Self {
        let centre = |column: &[f64; 4]| {
            let [a, c, g, t] = column.map(f64::sqrt);
            [(a + t) - (c + g), (a - t) + (c - g), (a - t) - (c - g)]
        };
        let mut plus: Vec<_> = columns.iter().map(centre).collect();
        let norm = plus.as_flattened().iter().map(|x| x * x).sum::<f64>().sqrt();
        let scale = if norm > 1e-6 { norm.recip() } else { 0.0 };
        plus.as_flattened_mut().iter_mut().for_each(|x| *x *= scale);
        let minus = plus.iter().rev().map(|&[weak, x, y]| [weak, -x, -y]).collect();
        Self { strands: [plus, minus], is_single_strand }
    }

    fn width(&self) -> usize {
        self.strands[0].len()
    }

    /// Finds the best alignment; ties go to the plus strand, then to the lowest shift.
    pub fn compare(&self, other: &Self) -> Alignment {
        let mut best = Alignment::default();
        let strand_count = count_strands(self.is_single_strand, other.is_single_strand);
        for (target, is_minus_strand) in other.strands[..strand_count].iter().zip([false, true]) {
            for (shift, i, j, _) in iter_overlaps(self.width(), other.width()) {
                let dot = |(a, b): (&[f64; 3], &[f64; 3])| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
                let similarity: f64 = self.strands[0][i..].iter().zip(&target[j..]).map(dot).sum();
                if similarity > best.similarity + 1e-12 {
                    best = Alignment { similarity: similarity.min(1.0), shift, is_minus_strand };
                }
            }
        }
        best
    }
}

/// Motifs of similar width, one per lane.
struct Block {
    members: Vec<usize>,
    columns: Vec<[[f32; LANES]; 3]>,
    /// 0 in the lanes of single-strand motifs, else 1.
    minus_weights: [f32; LANES],
}

/// Target motifs, laid out for SIMD comparison with a query.
pub struct Targets {
    blocks: Vec<Block>,
    count: usize,
}

impl Targets {
    /// Sorts `profiles` by width and packs them into blocks.
    pub fn new(profiles: &[Profile]) -> Self {
        let mut order: Vec<_> = (0..profiles.len()).collect();
        order.sort_by_key(|&i| profiles[i].width());
        let build_block = |members: &[usize]| {
            let mut columns = vec![[[0.0; LANES]; 3]; profiles[members[members.len() - 1]].width()];
            let mut minus_weights = [0.0; LANES];
            for (lane, &member) in members.iter().enumerate() {
                minus_weights[lane] = f32::from(!profiles[member].is_single_strand);
                for (column, values) in columns.iter_mut().zip(&profiles[member].strands[0]) {
                    (0..3).for_each(|axis| column[axis][lane] = values[axis] as f32);
                }
            }
            Block { members: members.to_vec(), columns, minus_weights }
        };
        Self { blocks: order.chunks(LANES).map(build_block).collect(), count: profiles.len() }
    }

    /// Computes each target's cosine with `query`, in `f32`. Results are equal at every SIMD level.
    pub fn compute_cosines(&self, level: Level, query: &Profile) -> Vec<f32> {
        let [plus, minus] = &query.strands;
        let minus_weight = f32::from(!query.is_single_strand);
        let to_f32 = |(a, b): (&[f64; 3], &[f64; 3])| [a, b].map(|values| values.map(|x| x as f32));
        let query: Vec<_> = plus.iter().zip(minus).map(to_f32).collect();
        let mut cosines = vec![0.0; self.count];
        dispatch!(level, simd => for block in &self.blocks {
            let best = block.compute_max_cosines(simd, &query, minus_weight);
            for (lane, &member) in block.members.iter().enumerate() {
                cosines[member] = best[lane / 16][lane % 16];
            }
        });
        cosines
    }

    /// Returns the `count` most similar targets other than `skip`, best first.
    pub fn find_nearest(
        &self,
        level: Level,
        query: &Profile,
        count: usize,
        skip: usize,
    ) -> Vec<usize> {
        let cosines = self.compute_cosines(level, query);
        let mut order: Vec<_> = (0..self.count).filter(|&i| i != skip).collect();
        let key = |&i: &usize| (std::cmp::Reverse(cosines[i].abs().to_bits()), i);
        if count < order.len() {
            order.select_nth_unstable_by_key(count, key);
            order.truncate(count);
        }
        order.sort_unstable_by_key(key);
        order
    }
}

impl Block {
    #[inline(always)]
    fn compute_max_cosines<S: Simd>(
        &self,
        simd: S,
        query: &[[[f32; 3]; 2]],
        minus_weight: f32,
    ) -> [f32x16<S>; 2] {
        let zero = f32x16::splat(simd, 0.0);
        let mut best = [zero; 2];
        let minus_weights = [
            f32x16::from_slice(simd, &self.minus_weights[..16]) * minus_weight,
            f32x16::from_slice(simd, &self.minus_weights[16..]) * minus_weight,
        ];
        for (_, i, j, _) in iter_overlaps(query.len(), self.columns.len()) {
            let mut sums = [[zero; 2]; 2];
            for (strands, column) in query[i..].iter().zip(&self.columns[j..]) {
                for axis in 0..3 {
                    for half in 0..2 {
                        let target = f32x16::from_slice(simd, &column[axis][16 * half..][..16]);
                        sums[half][0] += target * strands[0][axis];
                        sums[half][1] += target * strands[1][axis];
                    }
                }
            }
            for half in 0..2 {
                best[half] = best[half].max(sums[half][0].max(sums[half][1] * minus_weights[half]));
            }
        }
        best
    }
}
