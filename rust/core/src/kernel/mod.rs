//! Filters that find candidate windows: all hits, and few false positives.
//!
//! Penalties are scaled so that the budget is just under 255, rounded down and added with
//! saturation. A window whose sum stays below 255 is a candidate, so there are no false negatives.
//! One byte shuffle looks up the penalties of two adjacent columns for a vector of windows.

pub(crate) mod best;
mod buckets;
mod candidates;
mod dense;
mod index;
pub(crate) mod keys;
mod lanes;
mod log_occupancy;
mod pattern;
pub(crate) mod rows;
mod seeds;
pub(crate) mod tiles;

use std::ops::Range;
use std::sync::OnceLock;

use fearless_simd::Level;

pub use candidates::{Candidates, Overflow};
use dense::Dense;
use index::{Estimate, Index};
pub(crate) use lanes::LANES;
pub use pattern::Pattern;

/// Codes must be followed by this many readable bytes.
pub const PADDING: usize = 1024;

/// An algorithm for finding candidates.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kernel {
    /// Evaluates every pattern on every window.
    Dense,
    /// Buckets windows by k-mer, and evaluates only the patterns for which that k-mer is active.
    Index {
        /// The length of the k-mers, from 2 to 8.
        k: usize,
    },
}

/// Reusable per-worker buffers.
#[derive(Default)]
pub struct Scratch {
    pairs: Vec<u8>,
    buckets: buckets::Buckets,
}

/// Both kernels for one collection of patterns. An index is estimated lazily once it might be
/// faster, and built on first use.
pub struct Filter {
    dense: Dense,
    /// Evenly spaced patterns, for cost estimates.
    sample: Vec<Pattern>,
    indexes: [(OnceLock<Estimate>, OnceLock<Index>); index::MAX_K + 1],
}

impl Filter {
    /// Creates a filter for `count` patterns, which `pattern` builds on demand to save memory.
    pub fn new(count: usize, pattern: impl Fn(usize) -> Pattern) -> Self {
        let sample = (0..count).step_by(count.div_ceil(48).max(1) | 1).map(&pattern).collect();
        Self { dense: Dense::new((0..count).map(pattern)), sample, indexes: Default::default() }
    }

    /// Selects the kernel with the lowest estimated cost for `input_size` positions in blocks of
    /// `block_size`. The result does not depend on the CPU.
    pub fn select_kernel(&self, block_size: usize, input_size: usize) -> Kernel {
        let (mut best, mut min_cost, count) = (Kernel::Dense, self.dense.cost(), self.dense.len());
        for (k, (estimate, _)) in self.indexes.iter().enumerate().skip(3) {
            let overhead = index::estimate_overhead(count, k, block_size, input_size);
            if overhead < min_cost {
                let estimate = estimate.get_or_init(|| Estimate::new(&self.sample, count, k));
                let cost = overhead + estimate.compute_cost(block_size, input_size);
                if cost < min_cost {
                    (best, min_cost) = (Kernel::Index { k }, cost);
                }
            }
        }
        best
    }

    /// Finds each pattern's candidates in `starts`, without duplicates. Candidates outside `starts`
    /// may be included.
    pub fn run(
        &self,
        (kernel, level): (Kernel, Level),
        pattern: impl Fn(usize) -> Pattern,
        codes: &[u8],
        starts: Range<usize>,
        scratch: &mut Scratch,
        candidates: &mut Candidates,
    ) -> Result<(), Overflow> {
        let multi_seed = match kernel {
            Kernel::Dense => {
                self.dense.run(level, codes, starts.clone(), &mut scratch.pairs, candidates)?;
                &[]
            }
            Kernel::Index { k } => {
                let index =
                    self.indexes[k].1.get_or_init(|| Index::new(self.dense.len(), pattern, k));
                index.run(level, codes, starts.clone(), &mut scratch.buckets, candidates)?;
                index.multi_seed_patterns()
            }
        };
        candidates.group_by_pattern(self.dense.len());
        for &pattern in multi_seed {
            candidates.invalidate_duplicates(pattern, starts.end);
        }
        Ok(())
    }
}
