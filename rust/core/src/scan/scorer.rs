//! One score per record and motif: the best hit, or the sum occupancy.

use std::sync::Arc;

use fearless_simd::Level;

use super::Collection;
use super::best::{self, BestHits};
use super::occupancy::{self, Occupancy};
use super::runs::Runs;
use super::scores::{ScoreBatches, Scores};
use crate::alphabet::{self, NON_ACGT};
use crate::blocks::{Block, Blocks, compute_inline_limit};
use crate::error::Result;
use crate::kernel::PADDING;
use crate::parallel::{Emit, Job, Pipeline};
use crate::sequences::Records;
use crate::simd;

/// The reduction of a record's window scores to one value.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reduction {
    /// The maximum score, in bits. Ties go to the first window, then to the plus strand.
    Best,
    /// The sum of 2^score.
    Occupancy,
    /// The log2 of the occupancy, which neither overflows nor underflows.
    LogOccupancy,
}

enum Tables {
    Best(BestHits),
    Occupancy(Occupancy),
}

/// A collection with lookup tables, ready for scoring.
pub struct Scorer {
    motifs: Arc<Collection>,
    reduction: Reduction,
    tables: Tables,
    /// The SIMD level; it does not affect the scores.
    pub level: Level,
    /// The number of bases per block.
    pub block_size: usize,
}

type Scratch = (best::Scratch, occupancy::Scratch);

impl Scorer {
    /// Builds the tables of each motif.
    pub fn new(motifs: Arc<Collection>, reduction: Reduction) -> Self {
        let level = simd::level();
        let tables = match reduction {
            Reduction::Best => Tables::Best(BestHits::new(&motifs, level)),
            Reduction::Occupancy => Tables::Occupancy(Occupancy::new(&motifs, level, false)),
            Reduction::LogOccupancy => Tables::Occupancy(Occupancy::new(&motifs, level, true)),
        };
        // A block fits in the L2 cache, and its score matrix stays small even for short reads.
        let block_size = ((1 << 26) / motifs.len().max(1)).clamp(1 << 11, 1 << 16);
        Self { motifs, reduction, tables, level, block_size }
    }

    /// Starts scoring. If `with_positions`, best hits include their start and strand.
    pub fn score(
        self: Arc<Self>,
        records: Box<dyn Records>,
        skip_masked: bool,
        with_positions: bool,
        job: &Job,
    ) -> Result<ScoreBatches> {
        let (reduction, with_positions) =
            (self.reduction, with_positions && self.reduction == Reduction::Best);
        let is_small = records.total_size().is_some_and(|size| {
            size <= compute_inline_limit(self.block_size, 2 * self.motifs.len())
        });
        let blocks = Blocks::new(records, self.block_size, self.motifs.max_width());
        let task = move |scratch: &mut Scratch, mut block: Block, emit: Emit<Scores>| {
            alphabet::encode(self.level, &mut block.bases, skip_masked);
            block.bases.extend([NON_ACGT; PADDING]);
            emit(self.score_block(&block, with_positions, scratch))
        };
        let scores = if is_small {
            Pipeline::run_inline(job, blocks, task)
        } else {
            Pipeline::start(job, blocks, task)
        };
        Ok(ScoreBatches::new(scores?, reduction))
    }

    fn score_block(&self, block: &Block, with_positions: bool, scratch: &mut Scratch) -> Scores {
        let (motifs, level, runs) = (&*self.motifs, self.level, &Runs::new(block));
        let mut scores = Scores::new(block, motifs.len(), with_positions);
        match &self.tables {
            Tables::Best(best) => best.score(motifs, level, runs, &mut scratch.0, &mut scores),
            Tables::Occupancy(sums) => sums.score(motifs, level, runs, &mut scratch.1, &mut scores),
        }
        scores
    }
}
