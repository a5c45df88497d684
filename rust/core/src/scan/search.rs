//! The shared core of threshold scans: filters a block and scores the candidates exactly.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::{Level, dispatch};

use super::rescoring::Rescorer;
use crate::alphabet::{self, NON_ACGT};
use crate::blocks::{Block, Blocks, compute_inline_limit};
use crate::error::Result;
use crate::kernel::{self, Candidates, Filter, Kernel, PADDING, Pattern};
use crate::sequences::Records;
use crate::simd;
use crate::weights::Weights;

/// The strands to search.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Strands {
    /// The input sequence.
    Plus,
    /// Its reverse complement.
    Minus,
    /// Both strands.
    Both,
}

impl Strands {
    /// Returns one flag per searched strand: true for the minus strand.
    pub fn minus_flags(self) -> &'static [bool] {
        match self {
            Self::Plus => &[false],
            Self::Minus => &[true],
            Self::Both => &[false, true],
        }
    }

    /// Returns the flags for kernels that always take two strands; a single strand is repeated.
    pub fn flag_pair(self) -> [bool; 2] {
        [self == Self::Minus, self != Self::Plus]
    }
}

/// Performance parameters of a search. Tests vary them to verify that they do not affect the hits.
#[derive(Debug, Clone, Copy)]
pub struct Tuning {
    /// The SIMD level.
    pub level: Level,
    /// The kernel; `None` chooses by cost.
    pub kernel: Option<Kernel>,
    /// The number of bases per block.
    pub block_size: usize,
    /// The candidate count at which a block is split, which bounds memory use in repeats.
    pub capacity: usize,
    /// The maximum input size, in bases, that is scanned in the calling thread.
    pub max_inline: usize,
}

/// A motif to search for.
pub struct Target {
    /// The caller's index for the motif.
    pub motif: u32,
    pub weights: Arc<Weights>,
    pub strands: Strands,
    /// The maximum penalty of a hit.
    pub budget: i64,
    /// The expected fraction of windows that are hits.
    pub hit_rate: f64,
}

/// One strand of a target.
pub struct StrandQuery {
    pub motif: u32,
    pub is_minus: bool,
    pub width: u16,
    budget: i64,
    hit_rate: f32,
    weights: Arc<Weights>,
}

impl StrandQuery {
    fn to_pattern(&self) -> Pattern {
        Pattern::new(&self.weights, self.budget, self.hit_rate, self.is_minus)
    }
}

/// Reusable per-worker buffers.
#[derive(Default)]
pub struct Scratch {
    kernel: kernel::Scratch,
    candidates: Candidates,
    rescorer: Rescorer,
}

/// The queries and filter for a set of targets.
pub struct Search {
    pub queries: Vec<StrandQuery>,
    filter: Filter,
    pub tuning: Tuning,
}

/// The candidates among the windows that start in one part of a block.
pub struct CandidateSet<'a> {
    search: &'a Search,
    codes: &'a [u8],
    pub starts: Range<usize>,
    candidates: &'a Candidates,
    rescorer: &'a mut Rescorer,
}

impl Search {
    pub fn new(targets: impl Iterator<Item = Target>) -> Self {
        let (mut queries, mut total_rate) = (Vec::new(), 0.0);
        for Target { motif, weights, strands, budget, hit_rate: rate } in targets {
            for &is_minus in strands.minus_flags() {
                let (width, weights) = (weights.width() as u16, Arc::clone(&weights));
                let hit_rate = rate as f32;
                queries.push(StrandQuery { motif, is_minus, width, budget, hit_rate, weights });
                total_rate += rate;
            }
        }
        let filter = Filter::new(queries.len(), |i| queries[i].to_pattern());
        // Long blocks fill the index's buckets; short blocks fit in the cache and yield few hits.
        let target_hits = 400_000.max(4 * queries.len());
        let block_size = ((target_hits as f64 / total_rate) as usize).min(1 << 19);
        let (capacity, max_inline) =
            (3 * target_hits, compute_inline_limit(block_size, queries.len()));
        let tuning =
            Tuning { level: simd::level(), kernel: None, block_size, capacity, max_inline };
        Self { queries, filter, tuning }
    }

    /// Splits `records` into blocks that contain every window of up to `max_width` bases.
    pub fn split_blocks(&self, records: Box<dyn Records>, max_width: usize) -> Blocks {
        Blocks::new(records, self.tuning.block_size, max_width)
    }

    /// Encodes `block` and passes its candidates to `visit`, in several parts on overflow.
    pub fn run(
        &self,
        mut block: Block,
        skip_masked: bool,
        scratch: &mut Scratch,
        mut visit: impl FnMut(&Block, CandidateSet) -> Result<()>,
    ) -> Result<()> {
        let Tuning { level, kernel, capacity, .. } = self.tuning;
        let Scratch { kernel: buffers, candidates, rescorer } = scratch;
        alphabet::encode(level, &mut block.bases, skip_masked);
        block.bases.extend([NON_ACGT; PADDING]);
        let codes = &block.bases[..];
        let mut pending = Vec::from_iter(std::iter::once(0..block.owned_length));
        while let Some(starts) = pending.pop() {
            let kernel =
                kernel.unwrap_or_else(|| self.filter.select_kernel(starts.len(), block.input_size));
            candidates.reset(if starts.len() > 1 { capacity } else { usize::MAX });
            let pattern = |i: usize| self.queries[i].to_pattern();
            let result = self.filter.run(
                (kernel, level),
                pattern,
                codes,
                starts.clone(),
                buffers,
                candidates,
            );
            if result.is_ok() {
                visit(&block, CandidateSet { search: self, codes, starts, candidates, rescorer })?;
            } else {
                let part_size = starts.len().div_ceil(4);
                let parts = starts.clone().step_by(part_size).rev();
                pending.extend(parts.map(|start| start..starts.end.min(start + part_size)));
            }
        }
        Ok(())
    }
}

impl CandidateSet<'_> {
    /// Calls `visit` with a query index and a batch of its `(start, penalty)` hits, for all hits.
    /// Queries are processed sequentially, so that their tables stay in the cache.
    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(usize, &[(u32, i64)])) {
        let Self { search, codes, starts, candidates, rescorer } = self;
        dispatch!(search.tuning.level, _ => for (i, query) in search.queries.iter().enumerate() {
            let query_starts = candidates.get_starts(i);
            if !query_starts.is_empty() {
                let strand = (&*query.weights, query.is_minus, query.budget);
                rescorer.for_each(strand, (codes, &starts), query_starts, #[inline(always)] |hits| visit(i, hits));
            }
        });
    }
}
