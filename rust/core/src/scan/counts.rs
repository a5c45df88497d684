//! The number of hits of each record and motif, as a sparse matrix.

use std::ops::Range;
use std::task::{Poll, ready};
use std::time::Duration;

use super::search::{CandidateSet, StrandQuery};
use crate::alphabet::find_base_runs;
use crate::blocks::{Block, drop_last_name};
use crate::error::Result;
use crate::parallel::Pipeline;
use crate::sort::counting_sort;

/// The counts of consecutive records in compressed sparse row format, one row per record.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Counts {
    /// The record names, each followed by a line feed.
    pub names: Vec<u8>,
    /// The offset of each row in `motifs` and `counts`, followed by the total length.
    pub row_starts: Vec<i64>,
    /// The motifs that have hits, in ascending order within a row.
    pub motifs: Vec<u32>,
    /// Their hit counts over all searched strands, saturating at `u32::MAX`.
    pub counts: Vec<u32>,
    /// Each record's longest run of bases; a wider motif has no window in it.
    pub longest_runs: Vec<i64>,
}

/// The counts in a part of a block, whose first and last records may extend beyond it.
pub struct PartialCounts {
    counts: Counts,
    /// The lengths of the base runs at its start and end, and whether it is a single run.
    prefix_run: i64,
    suffix_run: i64,
    is_single_run: bool,
    /// Whether the last record continues in the next part.
    is_split: bool,
}

/// Reusable per-worker buffers.
#[derive(Default)]
pub struct Counter {
    /// Per 64 positions: a bitmap of record starts, and the number of earlier record starts.
    rank_index: Vec<(u64, u32)>,
    /// Each hit's row and motif; then the motifs sorted by row.
    hits: Vec<(u32, u32)>,
    motifs: Vec<u32>,
    ends: Vec<u32>,
}

impl Counter {
    /// Counts the hits among a block's candidates.
    pub fn count(
        &mut self,
        block: &Block,
        set: CandidateSet,
        queries: &[StrandQuery],
    ) -> PartialCounts {
        let part = set.starts.clone();
        let records = block.find_record(part.start)..block.find_record(part.end - 1) + 1;
        self.build_rank_index(&block.starts[records.start + 1..records.end], &part);
        let Self { rank_index, hits, motifs, ends } = self;
        hits.clear();
        set.for_each(
            #[inline(always)]
            |query, batch| {
                let (motif, rank_index) = (queries[query].motif, &rank_index[..]);
                hits.extend(batch.iter().map(|&(start, _)| {
                    let offset = start as usize - part.start;
                    let (bits, rank) = rank_index[offset / 64];
                    (rank + (bits << (63 - offset % 64)).count_ones(), motif)
                }));
            },
        );
        // Hits arrive in motif order, which the stable sort preserves within a row.
        counting_sort(hits, motifs, ends, records.len(), |_, &(row, motif)| (row as usize, motif));
        let mut counts = Counts { names: block.join_names(records.clone()), ..Counts::default() };
        counts.fill_rows(motifs, ends);
        PartialCounts::new(counts, block, records, part)
    }

    fn build_rank_index(&mut self, starts: &[u32], part: &Range<usize>) {
        self.rank_index.clear();
        self.rank_index.resize(part.len().div_ceil(64), (0, 0));
        for offset in starts.iter().map(|&start| start as usize - part.start) {
            self.rank_index[offset / 64].0 |= 1 << (offset % 64);
        }
        let mut total = 0;
        for (bits, rank) in &mut self.rank_index {
            *rank = total;
            total += bits.count_ones();
        }
    }
}

impl Counts {
    /// Returns the number of records.
    pub fn record_count(&self) -> usize {
        self.longest_runs.len()
    }

    /// Builds the rows from the sorted motif indices in `hits`; row `i` ends at `ends[i]`.
    fn fill_rows(&mut self, hits: &[u32], ends: &[u32]) {
        self.row_starts.push(0);
        let mut first = 0;
        for &end in ends {
            for group in hits[first..end as usize].chunk_by(|a, b| a == b) {
                self.motifs.push(group[0]);
                self.counts.push(group.len() as u32);
            }
            self.row_starts.push(self.motifs.len() as i64);
            first = end as usize;
        }
    }

    /// Merges the first record's counts from earlier parts into its row.
    fn add_to_first_row(&mut self, mut cells: Vec<(u32, u32)>) {
        let first = 0..self.row_starts[1] as usize;
        cells.extend(first.clone().map(|i| (self.motifs[i], self.counts[i])));
        cells.sort_by_key(|&(motif, _)| motif);
        cells.dedup_by(|next, previous| {
            let is_duplicate = next.0 == previous.0;
            previous.1 = previous.1.saturating_add(if is_duplicate { next.1 } else { 0 });
            is_duplicate
        });
        let added = (cells.len() - first.len()) as i64;
        self.row_starts[1..].iter_mut().for_each(|start| *start += added);
        self.motifs.splice(first.clone(), cells.iter().map(|&(motif, _)| motif));
        self.counts.splice(first, cells.iter().map(|&(_, count)| count));
    }

    /// Removes the last record; returns its `(motif, count)` pairs and its longest run.
    fn pop(&mut self) -> (Vec<(u32, u32)>, i64) {
        let longest_run = self.longest_runs.pop().expect("a part has a record");
        self.row_starts.pop();
        let first = self.row_starts[self.record_count()] as usize;
        drop_last_name(&mut self.names);
        (self.motifs.drain(first..).zip(self.counts.drain(first..)).collect(), longest_run)
    }
}

impl PartialCounts {
    /// Measures the base runs of `records` in `part` of an encoded block.
    fn new(mut counts: Counts, block: &Block, records: Range<usize>, part: Range<usize>) -> Self {
        counts.longest_runs = vec![0; records.len()];
        let next_starts = &block.starts[records.start + 1..records.end];
        let (mut row, mut prefix_run, mut suffix_run) = (0, 0, 0);
        for run in find_base_runs(&block.bases[part.clone()]) {
            while next_starts.get(row).is_some_and(|&next| next as usize <= part.start + run.start)
            {
                row += 1;
            }
            let length = run.len() as i64;
            counts.longest_runs[row] = length.max(counts.longest_runs[row]);
            if run.start == 0 {
                prefix_run = length;
            }
            if run.end == part.len() {
                suffix_run = length;
            }
        }
        let is_single_run = prefix_run == part.len() as i64;
        let is_split = !block.is_record_end(part.end);
        Self { counts, prefix_run, suffix_run, is_single_run, is_split }
    }
}

/// The accumulated state of a record that spans several parts.
struct SplitRecord {
    cells: Vec<(u32, u32)>,
    longest_run: i64,
    /// The length of the base run that ends at the split.
    suffix_run: i64,
}

/// The counts of complete records, merged across blocks.
pub struct CountBatches {
    parts: Pipeline<PartialCounts>,
    split_record: Option<SplitRecord>,
}

impl CountBatches {
    pub(super) fn new(parts: Pipeline<PartialCounts>) -> Self {
        Self { parts, split_record: None }
    }

    /// Returns the next nonempty batch, or `None` at the end of the stream. Returns `Pending` after
    /// `timeout`, or if the next part completes no record.
    pub fn poll_next(&mut self, timeout: Duration) -> Poll<Result<Option<Counts>>> {
        let Some(part) = ready!(self.parts.poll_next(timeout)) else {
            return Poll::Ready(Ok(None));
        };
        let PartialCounts { mut counts, prefix_run, mut suffix_run, is_single_run, is_split } =
            part?;
        if let Some(previous) = self.split_record.take() {
            counts.add_to_first_row(previous.cells);
            let longest = &mut counts.longest_runs[0];
            *longest = previous.longest_run.max(previous.suffix_run + prefix_run).max(*longest);
            suffix_run += if is_single_run { previous.suffix_run } else { 0 };
        }
        if is_split {
            let (cells, longest_run) = counts.pop();
            self.split_record = Some(SplitRecord { cells, longest_run, suffix_run });
        }
        if counts.record_count() == 0 { Poll::Pending } else { Poll::Ready(Ok(Some(counts))) }
    }
}
