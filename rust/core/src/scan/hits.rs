//! Hits in columnar form, and scan statistics.

use std::mem::take;

use crate::alphabet::{NON_ACGT, count_byte, find_base_runs};
use crate::blocks::Block;
use crate::weights::MAX_WIDTH;

/// Hits in order of record, start, motif and strand.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Hits {
    /// The input index of each record that has hits in this batch.
    pub records: Vec<u64>,
    /// The number of consecutive hits of each of `records`.
    pub counts: Vec<u32>,
    /// The names of `records`, each followed by a line feed.
    pub names: Vec<u8>,
    /// The 0-based start in the record.
    pub start: Vec<i64>,
    /// The end, exclusive.
    pub end: Vec<i64>,
    /// The motif index.
    pub motif: Vec<u32>,
    /// 0 for plus, 1 for minus.
    pub strand: Vec<u8>,
    /// The score in bits.
    pub score: Vec<f32>,
    /// The p-value of one window on one strand.
    pub pvalue: Vec<f64>,
    /// If requested, each site in the motif's orientation, followed by a line feed.
    pub matched: Vec<u8>,
    /// The statistics of the input scanned for these hits.
    pub statistics: ScanStatistics,
}

impl Hits {
    pub(super) fn with_capacity(capacity: usize) -> Self {
        Self {
            start: Vec::with_capacity(capacity),
            end: Vec::with_capacity(capacity),
            motif: Vec::with_capacity(capacity),
            strand: Vec::with_capacity(capacity),
            score: Vec::with_capacity(capacity),
            pvalue: Vec::with_capacity(capacity),
            ..Self::default()
        }
    }

    /// Assigns the next `count` hits to `record`.
    #[inline]
    pub(super) fn add_record_hits(&mut self, record: u64, name: &[u8], count: u32) {
        match self.counts.last_mut() {
            Some(last) if self.records.last() == Some(&record) => *last += count,
            _ => {
                self.records.push(record);
                self.counts.push(count);
                self.names.extend_from_slice(name);
                self.names.push(b'\n');
            }
        }
    }

    /// Returns the number of hits.
    pub fn len(&self) -> usize {
        self.start.len()
    }

    /// Returns whether there are no hits.
    pub fn is_empty(&self) -> bool {
        self.start.is_empty()
    }

    /// Yields the record index of each hit.
    pub(super) fn iter_records(&self) -> impl Iterator<Item = u64> {
        let runs = self.records.iter().zip(&self.counts);
        runs.flat_map(|(&record, &count)| std::iter::repeat_n(record, count as usize))
    }

    /// Retains the hits whose flag in `keep` is set.
    pub(super) fn retain(&mut self, keep: &[bool]) {
        fn retain_flagged<T>(values: &mut Vec<T>, keep: &[bool]) {
            let mut keep = keep.iter();
            values.retain(|_| keep.next() == Some(&true));
        }
        let (records, counts) = (take(&mut self.records), take(&mut self.counts));
        let (names, mut flags) = (take(&mut self.names), keep.iter());
        for ((record, name), count) in records.into_iter().zip(split_lines(&names)).zip(counts) {
            let kept_count = flags.by_ref().take(count as usize).filter(|&&keep| keep).count();
            if kept_count > 0 {
                self.add_record_hits(record, &name[..name.len() - 1], kept_count as u32);
            }
        }
        let sites = split_lines(&self.matched).zip(keep).filter(|(_, keep)| **keep);
        self.matched = sites.flat_map(|(site, _)| site).copied().collect();
        retain_flagged(&mut self.start, keep);
        retain_flagged(&mut self.end, keep);
        retain_flagged(&mut self.motif, keep);
        retain_flagged(&mut self.strand, keep);
        retain_flagged(&mut self.score, keep);
        retain_flagged(&mut self.pvalue, keep);
    }

    /// Appends `other`, whose hits must follow these in the input.
    pub fn append(&mut self, mut other: Self) {
        other.statistics.add(&self.statistics);
        if self.is_empty() {
            *self = other;
            return;
        }
        self.statistics = other.statistics;
        let names = other.names.split(|&byte| byte == b'\n');
        for ((&record, name), &count) in other.records.iter().zip(names).zip(&other.counts) {
            self.add_record_hits(record, name, count);
        }
        self.start.extend(other.start);
        self.end.extend(other.end);
        self.motif.extend(other.motif);
        self.strand.extend(other.strand);
        self.score.extend(other.score);
        self.pvalue.extend(other.pvalue);
        self.matched.extend(other.matched);
    }
}

/// Splits `text` into lines, keeping the line feeds.
fn split_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}

/// Counts of the scanned input and of its hits.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct ScanStatistics {
    /// Records read to their end.
    pub record_count: u64,
    /// Completed records of length zero.
    pub empty_count: u64,
    /// Sequence characters, including non-ACGT ones.
    pub base_count: u64,
    /// Non-ACGT or masked characters.
    pub skipped_count: u64,
    /// Hits.
    pub hit_count: u64,
    /// If requested, `[w - 1]` is the number of windows of width `w` on one strand.
    pub window_counts: Vec<u64>,
}

impl ScanStatistics {
    /// Counts the windows that an encoded block owns, for widths up to `max_width`.
    pub(super) fn new(block: &Block, max_width: usize) -> Self {
        // Run counts by length. Each base beyond `max_width` adds one window of every width.
        let (mut runs, mut excess) = ([0i64; MAX_WIDTH + 1], 0);
        let mut add = |length: usize, sign: i64| {
            runs[length.min(max_width)] += sign;
            excess += sign * length.saturating_sub(max_width) as i64;
        };
        if max_width > 0 {
            find_base_runs(&block.bases).for_each(|run| add(run.len(), 1));
            find_base_runs(&block.bases[block.owned_length..]).for_each(|run| add(run.len(), -1));
        }
        let mut windows = vec![0; max_width];
        let (mut run_count, mut total) = (0, excess);
        for width in (1..=max_width).rev() {
            run_count += runs[width];
            total += run_count;
            windows[width - 1] = total as u64;
        }
        let record_count = block.complete_count as u64;
        let other_count = count_byte(&block.bases[..block.owned_length], NON_ACGT) as u64;
        let (base_count, skipped_count) =
            (block.owned_length as u64 - record_count, other_count - record_count);
        Self {
            record_count,
            empty_count: block.count_empty_records() as u64,
            base_count,
            skipped_count,
            hit_count: 0,
            window_counts: windows,
        }
    }

    /// Adds the statistics of another part of the input.
    pub fn add(&mut self, other: &Self) {
        self.record_count += other.record_count;
        self.empty_count += other.empty_count;
        self.base_count += other.base_count;
        self.skipped_count += other.skipped_count;
        self.hit_count += other.hit_count;
        self.window_counts.resize(self.window_counts.len().max(other.window_counts.len()), 0);
        self.window_counts
            .iter_mut()
            .zip(&other.window_counts)
            .for_each(|(sum, count)| *sum += count);
    }
}
