//! Labelled sequences, laid out for SIMD scoring of windows.

use std::ops::Range;

use super::windows::{LANES, MAX_WIDTH};
use crate::alphabet::{self, NON_ACGT};
use crate::sequences::Sequences;
use crate::simd;

/// The number of positions processed together, sized for the L1 cache.
const TILE_SIZE: usize = 1536;
/// The tiles per parallel task. Fixed, so summation order is independent of the thread count.
const TILES_PER_CHUNK: usize = 64;
/// The standard deviation of site positions around a summit, and the prior far from it.
const PRIOR_SIGMA: f64 = 75.0;
const MIN_PRIOR: f64 = 0.1;
/// The number of bases in one packed byte.
pub(super) const BASES_PER_BYTE: usize = 4;

/// Sequences with soft labels and covariates.
#[derive(Default)]
pub struct Examples {
    /// Each sequence starts at a vector boundary and is followed by at least one `NON_ACGT`.
    pub(super) codes: Vec<u8>,
    /// The number of consecutive valid bases from each position, saturating at 255.
    pub(super) run_lengths: Vec<u8>,
    /// The [`BASES_PER_BYTE`] bases from each position, the first in the highest bits.
    pub(super) packed: Vec<u8>,
    /// The unnormalized prior of a site centred on each position.
    pub(super) prior: Vec<u8>,
    pub(super) spans: Vec<Range<usize>>,
    /// Ranges of consecutive sequence indices.
    pub(super) tiles: Vec<Range<usize>>,
    pub(super) labels: Vec<f64>,
    /// One row per sequence.
    pub(super) covariates: Vec<f64>,
    pub(super) both_strands: bool,
}

impl Examples {
    /// Encodes `sequences` with `labels` in [0, 1]. `summits` centres each sequence's site prior.
    pub fn new(
        sequences: &Sequences,
        labels: Vec<f64>,
        covariates: Vec<f64>,
        summits: Option<&[i64]>,
        both_strands: bool,
    ) -> Self {
        let mut this = Self { labels, covariates, both_strands, ..Self::default() };
        let gaussian = |distance: usize| (-0.5 * (distance as f64 / PRIOR_SIGMA).powi(2)).exp();
        let priors: Vec<u8> = (0..400)
            .map(|d| (255.0 * (MIN_PRIOR + (1.0 - MIN_PRIOR) * gaussian(d))) as u8)
            .collect();
        for (i, bases) in sequences.iter().enumerate() {
            let start = this.codes.len();
            this.codes.extend(bases);
            this.spans.push(start..this.codes.len());
            this.codes.resize((this.codes.len() + 1).next_multiple_of(LANES), b'N');
            if let Some(summits) = summits {
                let distances =
                    (0..bases.len()).map(|pos| summits[i].abs_diff(pos as i64) as usize);
                this.prior.extend(distances.map(|distance| priors[distance.min(priors.len() - 1)]));
            }
            this.prior.resize(this.codes.len(), 1);
            match this.tiles.last_mut() {
                Some(tile) if this.codes.len() - this.spans[tile.start].start <= TILE_SIZE => {
                    tile.end += 1
                }
                _ => this.tiles.push(i..i + 1),
            }
        }
        this.codes.resize(this.codes.len() + 2 * (MAX_WIDTH + LANES), b'N');
        this.prior.resize(this.codes.len(), 1);
        alphabet::encode(simd::level(), &mut this.codes, false);
        this.run_lengths = vec![0; this.codes.len()];
        for pos in (0..this.codes.len() - 1).rev().filter(|&pos| this.codes[pos] != NON_ACGT) {
            this.run_lengths[pos] = this.run_lengths[pos + 1].saturating_add(1);
        }
        let pack = |codes: &[u8]| codes.iter().fold(0, |byte, code| byte << 2 | code & 3);
        this.packed = this.codes.windows(BASES_PER_BYTE).map(pack).collect();
        this
    }

    /// Returns the k-mer of `length` <= 8 at `start`, with its first base in the highest bits.
    pub(super) fn get_kmer(&self, start: usize, length: usize) -> usize {
        let octamer = u16::from_be_bytes([self.packed[start], self.packed[start + BASES_PER_BYTE]]);
        usize::from(octamer) >> (2 * (2 * BASES_PER_BYTE - length))
    }

    /// Returns the number of covariates per sequence.
    pub fn covariate_count(&self) -> usize {
        self.covariates.len() / self.spans.len().max(1)
    }

    pub(super) fn tile_chunks(&self) -> Vec<&[Range<usize>]> {
        self.tiles.chunks(TILES_PER_CHUNK).collect()
    }
}
