//! The odds of every window under a matrix, and their gradient, 16 windows at a time.
//!
//! No multiply-add is fused and summation order is fixed, so results are equal at every SIMD level.

use std::ops::Range;

use fearless_simd::{dispatch, f32x4, f32x16, prelude::*, u32x16};

use super::examples::Examples;
use crate::alphabet::reverse_complement_kmer;
use crate::error::Result;
use crate::parallel::Job;
use crate::simd;

/// The number of windows per vector.
pub const LANES: usize = 16;
/// The maximum motif width.
pub const MAX_WIDTH: usize = 30;

type Vector = [f32; LANES];

/// The odds of each base or dinucleotide at each position. Each row has a mean of 1.
pub struct Matrix {
    alphabet_size: usize,
    /// Indexed by position, strand and symbol; the minus strand is reverse-complemented.
    rows: Vec<[Vector; 2]>,
}

impl Matrix {
    /// Creates a matrix from natural log-odds, in rows of `alphabet_size` (4 or 16).
    pub fn new(weights: &[f64], alphabet_size: usize) -> Self {
        let mut matrix =
            Self { alphabet_size, rows: vec![[[0.0; LANES]; 2]; weights.len() / alphabet_size] };
        for (row, weights) in weights.chunks(alphabet_size).enumerate() {
            let mean =
                weights.iter().map(|weight| weight.exp()).sum::<f64>() / alphabet_size as f64;
            for (symbol, weight) in weights.iter().enumerate() {
                let (reverse_row, reverse) = matrix.reverse_complement(row, symbol);
                matrix.rows[row][0][symbol] = (weight.exp() / mean) as f32;
                matrix.rows[reverse_row][1][reverse] = matrix.rows[row][0][symbol];
            }
        }
        matrix
    }

    fn order(&self) -> usize {
        usize::from(self.alphabet_size > 4)
    }

    fn reverse_complement(&self, row: usize, symbol: usize) -> (usize, usize) {
        (self.rows.len() - 1 - row, reverse_complement_kmer(symbol, self.order() + 1))
    }

    /// Computes the log-odds gradient from the sums of [`Tile::accumulate_counts`].
    pub(super) fn compute_gradient(&self, counts: &Counts) -> Vec<f64> {
        let get = |(row, symbol): (usize, usize), strand: usize| {
            sum_lanes(counts[row * self.alphabet_size + symbol][strand])
        };
        let mut gradient = Vec::new();
        for (row, [odds, _]) in self.rows.iter().enumerate() {
            let total =
                |symbol| get((row, symbol), 0) + get(self.reverse_complement(row, symbol), 1);
            let counts: Vec<f64> = (0..self.alphabet_size).map(total).collect();
            let mean = counts.iter().sum::<f64>() / self.alphabet_size as f64;
            gradient.extend(counts.iter().zip(odds).map(|(n, &odds)| n - mean * f64::from(odds)));
        }
        gradient
    }

    pub(super) fn allocate_counts(&self) -> Counts {
        vec![[[0.0; LANES]; 2]; self.rows.len() * self.alphabet_size]
    }
}

/// Indexed by position and symbol, then strand and lane.
pub(super) type Counts = Vec<[Vector; 2]>;

#[inline(always)]
fn sum_lanes(lanes: Vector) -> f64 {
    let halves: [f32; 8] = std::array::from_fn(|i| lanes[i] + lanes[i + 8]);
    let quarters: [f32; 4] = std::array::from_fn(|i| halves[i] + halves[i + 4]);
    f64::from((quarters[0] + quarters[2]) + (quarters[1] + quarters[3]))
}

/// Returns the swizzle indices that select the odds of `symbol` from a row.
#[inline(always)]
fn make_selector(symbol: u8) -> u32 {
    u32::from_ne_bytes([0, 1, 2, 3]) + 0x0404_0404 * u32::from(symbol)
}

/// The odds of a vector of windows on both strands, times their prior.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Odds([Vector; 2]);

/// Returns a bitmask of the `odds` above `min`.
#[inline(always)]
fn mask_above(odds: &[f32], min: f32) -> u32 {
    dispatch!(simd::level(), simd => {
        let strand = |i| f32x16::from_slice(simd, &odds[i..i + LANES]).simd_gt(min).to_bitmask();
        (strand(0) | strand(LANES) << LANES) as u32
    })
}

/// A window of a sequence.
#[derive(Debug, Clone, Copy)]
pub struct Site {
    /// The sequence index.
    pub sequence: usize,
    /// The offset of the window in the sequence.
    pub start: usize,
    /// Whether the motif lies on the minus strand.
    pub is_minus_strand: bool,
    /// The window's contribution to the sequence's mean odds.
    pub odds: f64,
}

/// The scored windows of consecutive sequences.
#[derive(Default)]
pub(super) struct Tile {
    selectors: Vec<u32>,
    priors: Vec<f32>,
    odds: Vec<Odds>,
    /// The offset in the tile of each element of `odds`.
    starts: Vec<usize>,
    /// Each sequence's range in `odds`, and the reciprocal of the sum of its priors.
    segments: Vec<(Range<usize>, f64)>,
    /// Each sequence's mean odds; 0 if it has no window.
    pub means: Vec<f64>,
}

impl Tile {
    /// Scores all windows of `sequences`, multiplying each by its element of `factors`, if any.
    pub fn score_windows(
        &mut self,
        examples: &Examples,
        sequences: Range<usize>,
        matrix: &Matrix,
        factors: Option<&[f32]>,
    ) {
        let spans = &examples.spans[sequences];
        dispatch!(simd::level(), simd => match matrix.order() {
            0 => self.score_simd::<_, 0>(simd, examples, spans, matrix, factors),
            _ => self.score_simd::<_, 1>(simd, examples, spans, matrix, factors),
        });
    }

    #[inline(always)]
    fn score_simd<S: Simd, const ORDER: usize>(
        &mut self,
        simd: S,
        examples: &Examples,
        spans: &[Range<usize>],
        matrix: &Matrix,
        factors: Option<&[f32]>,
    ) {
        let (origin, width) = (spans[0].start, matrix.rows.len() + ORDER);
        let size = spans[spans.len() - 1].end - origin + LANES + MAX_WIDTH;
        let codes = &examples.codes[origin..][..size + 1];
        self.selectors.clear();
        self.selectors.extend(codes.iter().zip(&codes[1..]).map(|(first, second)| {
            make_selector(if ORDER == 0 { first & 3 } else { (first & 3) << 2 | second & 3 })
        }));
        let centres = examples.prior[origin + width / 2..][..size].iter();
        let windows = centres.zip(&examples.run_lengths[origin..][..size]);
        self.priors.clear();
        self.priors.extend(windows.map(|(&p, &run)| f32::from(p * u8::from(run >= width as u8))));
        self.odds.clear();
        self.starts.clear();
        self.segments.clear();
        self.means.clear();
        let (zero, minus_weight) =
            (f32x16::splat(simd, 0.0), f32::from(u8::from(examples.both_strands)));
        for span in spans {
            let (first, mut odds_sum, mut prior_sum) = (self.odds.len(), zero, zero);
            let windows = span.start - origin..(span.end + 1).saturating_sub(origin + width);
            for start in windows.step_by(LANES) {
                let prior = f32x16::from_slice(simd, &self.priors[start..][..LANES]);
                let mut odds = [prior, prior * minus_weight];
                prior_sum += odds[0] + odds[1];
                if let Some(factors) = factors {
                    let factors = f32x16::from_slice(simd, &factors[origin + start..][..LANES]);
                    odds = [odds[0] * factors, odds[1] * factors];
                }
                for (row, indices) in matrix.rows.iter().zip(self.selectors[start..].windows(LANES))
                {
                    let indices = u32x16::from_slice(simd, indices).to_bytes();
                    for (odds, row) in odds.iter_mut().zip(row) {
                        *odds *= if ORDER == 0 {
                            let row = f32x16::block_splat(f32x4::from_slice(simd, &row[..4]));
                            row.swizzle_dyn_within_blocks(indices)
                        } else {
                            f32x16::simd_from(simd, *row).swizzle_dyn(indices)
                        };
                    }
                }
                odds_sum += odds[0] + odds[1];
                self.odds.push(Odds([odds[0].into(), odds[1].into()]));
                self.starts.push(start);
            }
            let scale = sum_lanes(prior_sum.into()).max(1.0).recip();
            self.segments.push((first..self.odds.len(), scale));
            self.means.push(sum_lanes(odds_sum.into()) * scale);
        }
    }

    /// Visits the windows of the tile's `i`-th sequence that contribute over `min_odds`.
    pub fn for_each_site(
        &self,
        i: usize,
        sequence: usize,
        min_odds: f64,
        mut visit: impl FnMut(Site),
    ) {
        let (segment, scale) = &self.segments[i];
        let min = (min_odds / scale) as f32;
        for (vector, Odds(strands)) in self.odds[segment.clone()].iter().enumerate() {
            let odds = strands.as_flattened();
            let mut mask = mask_above(odds, min);
            while mask != 0 {
                let lane = mask.trailing_zeros() as usize;
                mask &= mask - 1;
                let (start, is_minus_strand) = (vector * LANES + lane % LANES, lane >= LANES);
                visit(Site {
                    sequence,
                    start,
                    is_minus_strand,
                    odds: f64::from(odds[lane]) * scale,
                });
            }
        }
    }

    /// Adds each window's contribution, times its sequence's weight, to its symbols' `counts`.
    pub fn accumulate_counts(&mut self, weights: &[f64], matrix: &Matrix, counts: &mut Counts) {
        let size = matrix.alphabet_size;
        dispatch!(simd::level(), simd => self.count_simd(simd, weights, size, counts));
    }

    #[inline(always)]
    fn count_simd<S: Simd>(
        &mut self,
        simd: S,
        weights: &[f64],
        alphabet_size: usize,
        counts: &mut Counts,
    ) {
        for ((segment, scale), weight) in self.segments.iter().zip(weights) {
            let factor = (scale * weight) as f32;
            for Odds(odds) in &mut self.odds[segment.clone()] {
                odds.as_flattened_mut().iter_mut().for_each(|odds| *odds *= factor);
            }
        }
        // The sums of four symbols on two strands stay in registers.
        for (group, counts) in counts.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            let (row, first) = (4 * group / alphabet_size, 4 * group % alphabet_size);
            let mut sums = [[f32x16::splat(simd, 0.0); 2]; 4];
            for (Odds(odds), start) in self.odds.iter().zip(&self.starts) {
                let indices = u32x16::from_slice(simd, &self.selectors[start + row..][..LANES]);
                for (symbol, sums) in sums.iter_mut().enumerate() {
                    let matches = indices.simd_eq(make_selector((first + symbol) as u8));
                    for (sum, odds) in sums.iter_mut().zip(odds) {
                        *sum = matches.select(*sum + f32x16::simd_from(simd, *odds), *sum);
                    }
                }
            }
            for (count, sum) in counts.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
                *count = (f32x16::simd_from(simd, *count) + *sum).into();
            }
        }
    }
}

/// Finds the windows that contribute over `min_odds` to the mean odds, ordered by sequence.
pub fn find_sites(
    examples: &Examples,
    matrix: &Matrix,
    min_odds: f64,
    job: &Job,
) -> Result<Vec<Site>> {
    let chunks = examples.tile_chunks();
    let sites_by_chunk = job.map(chunks.len(), |chunk| {
        let (mut tile, mut sites) = (Tile::default(), Vec::new());
        for sequences in chunks[chunk] {
            tile.score_windows(examples, sequences.clone(), matrix, None);
            for (i, sequence) in sequences.clone().enumerate() {
                tile.for_each_site(i, sequence, min_odds, |site| sites.push(site));
            }
        }
        Ok(sites)
    })?;
    Ok(sites_by_chunk.concat())
}
