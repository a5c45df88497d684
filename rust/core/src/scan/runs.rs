//! The intervals of a block in which every window is valid.

use std::ops::Range;

use crate::alphabet::find_base_runs;
use crate::blocks::Block;

/// An encoded block and its runs of bases, each with its record index.
pub struct Runs<'a> {
    pub block: &'a Block,
    runs: Vec<(usize, Range<usize>)>,
}

impl<'a> Runs<'a> {
    pub fn new(block: &'a Block) -> Self {
        let mut record = 0;
        let locate = |run: Range<usize>| {
            while block.starts.get(record + 1).is_some_and(|&next| next as usize <= run.start) {
                record += 1;
            }
            (record, run)
        };
        Self { block, runs: find_base_runs(&block.bases).map(locate).collect() }
    }

    /// Yields each run's record and the window starts that the block owns, skipping empty ranges.
    #[inline(always)]
    pub fn starts(&self, width: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
        self.with_ends(width).map(|(record, starts, _)| (record, starts))
    }

    /// Yields the items of [`Self::starts`] with the end of each run.
    #[inline(always)]
    pub fn with_ends(&self, width: usize) -> impl Iterator<Item = (usize, Range<usize>, usize)> {
        let starts = move |(record, run): &(usize, Range<usize>)| {
            let end = self.block.owned_length.min((run.end + 1).saturating_sub(width));
            (*record, run.start..end, run.end)
        };
        self.runs.iter().map(starts).filter(|(_, starts, _)| !starts.is_empty())
    }
}
