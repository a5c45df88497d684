//! Filters, counts and deduplicates fragments, whatever their file format.

use std::collections::HashMap;
use std::sync::Mutex;

use xxhash_rust::xxh3::xxh3_64;

use super::Selection;
use crate::error::{Error, Result};
use crate::io::genome::normalize_name;
use crate::parallel::{Job, lock};

/// Longer fragments are skipped as improper pairs.
pub const MAX_LENGTH: usize = 10_000;
/// Windows are looked up in bins of this many bases.
const BIN_SIZE: u64 = 128;

/// A fragment with both ends, or a single-end read with one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fragment {
    start: u32,
    /// The length, or `LEFT_ONLY` or `RIGHT_ONLY` for a read whose 5' end is at `start`.
    length: u16,
    /// The index of the barcode's group.
    pub group: u16,
    barcode_hash: u32,
}

const LEFT_ONLY: u16 = u16::MAX - 1;
const RIGHT_ONLY: u16 = u16::MAX;

impl Fragment {
    /// Returns the start and the half-open end, where they were sequenced.
    pub fn ends(&self) -> [Option<u32>; 2] {
        match self.length {
            LEFT_ONLY => [Some(self.start), None],
            RIGHT_ONLY => [None, Some(self.start)],
            length => [Some(self.start), Some(self.start + u32::from(length))],
        }
    }
}

/// Counts of a file's fragments. A single-end read counts as a fragment.
#[derive(Default, Clone)]
pub struct Statistics {
    /// Those that pass the filters, duplicates included.
    pub usable_count: u64,
    /// The usable ones that have a single end.
    pub single_end_count: u64,
    /// The usable ones near a window, duplicates included.
    pub stored_count: u64,
    /// The duplicates among the stored ones.
    pub duplicate_count: u64,
    /// Those skipped for their flags, mapping quality, length or a mitochondrial contig.
    pub filtered_count: u64,
    /// Those skipped because the genome lacks their contig.
    pub unknown_contig_count: u64,
    /// Those skipped because their barcode is in no group.
    pub unknown_barcode_count: u64,
    /// The number of usable fragments of each length.
    pub length_counts: Vec<u64>,
}

/// The distinct fragments near the windows.
pub struct Fragments {
    /// The fragments of each contig, sorted by start.
    pub by_contig: Vec<Vec<Fragment>>,
    /// Counts over the whole file.
    pub statistics: Statistics,
}

pub(super) struct Collector<'a> {
    pub selection: &'a Selection,
    pub statistics: Statistics,
    indices_by_key: HashMap<&'a str, usize>,
    /// For each contig, a bit for each bin that overlaps a window.
    window_bins: Vec<Vec<u64>>,
    is_mitochondrial: Vec<bool>,
    by_contig: Vec<Vec<Fragment>>,
}

impl<'a> Collector<'a> {
    pub fn new(selection: &'a Selection) -> Result<Self> {
        let contigs = &selection.contigs;
        let max_length = u64::from(u32::MAX) - MAX_LENGTH as u64;
        if let Some((name, length)) = contigs.iter().find(|contig| contig.1 > max_length) {
            return Err(Error::Input(format!(
                "contig {name} has {length} bases, expected at most {max_length}"
            )));
        }
        let keys = contigs.iter().map(|(name, _)| normalize_name(name, &selection.aliases));
        let mut window_bins = vec![Vec::new(); contigs.len()];
        for (contig, range) in &selection.windows {
            let bins = &mut window_bins[*contig];
            bins.resize(bins.len().max((range.end / BIN_SIZE / 64) as usize + 1), 0);
            for bin in range.start / BIN_SIZE..=range.end / BIN_SIZE {
                bins[(bin / 64) as usize] |= 1 << (bin % 64);
            }
        }
        Ok(Self {
            selection,
            statistics: Statistics { length_counts: vec![0; MAX_LENGTH + 1], ..Default::default() },
            is_mitochondrial: keys.clone().map(|key| matches!(key, "M" | "MT" | "Mt")).collect(),
            indices_by_key: keys.zip(0..).collect(),
            window_bins,
            by_contig: vec![Vec::new(); contigs.len()],
        })
    }

    /// Returns the genome's index of a contig name in the file.
    pub fn find_contig(&self, name: &[u8]) -> Option<usize> {
        let key = normalize_name(str::from_utf8(name).ok()?, &self.selection.aliases);
        self.indices_by_key.get(key).copied()
    }

    /// Returns the barcode's group, or `None` if there are groups and it is in none.
    pub fn find_barcode(&self, barcode: &[u8]) -> Option<Barcode> {
        let groups = &self.selection.groups;
        let group = if groups.is_empty() { 0 } else { *groups.get(barcode)? };
        Some(Barcode { group, hash: xxh3_64(barcode) as u32 })
    }

    /// Adds a fragment from its start and half-open end, of which one may be absent.
    #[inline]
    pub fn add(&mut self, contig: Option<usize>, ends: [Option<u64>; 2], barcode: Option<Barcode>) {
        let statistics = &mut self.statistics;
        let Some(contig) = contig else { return statistics.unknown_contig_count += 1 };
        let Some(barcode) = barcode else { return statistics.unknown_barcode_count += 1 };
        let (start, length) = match ends {
            _ if self.is_mitochondrial[contig] => return statistics.filtered_count += 1,
            [Some(start), Some(end)] if start < end && end - start <= MAX_LENGTH as u64 => {
                statistics.length_counts[(end - start) as usize] += 1;
                (start, (end - start) as u16)
            }
            [Some(start), None] => (start, LEFT_ONLY),
            [None, Some(end)] => (end, RIGHT_ONLY),
            _ => return statistics.filtered_count += 1,
        };
        statistics.usable_count += 1;
        statistics.single_end_count += u64::from(length >= LEFT_ONLY);
        let bins = &self.window_bins[contig];
        let is_near_window = |position: u64| {
            let bin = position / BIN_SIZE;
            bins.get((bin / 64) as usize).is_some_and(|bits| bits >> (bin % 64) & 1 == 1)
        };
        if ends.into_iter().flatten().any(is_near_window) {
            statistics.stored_count += 1;
            let Barcode { group, hash: barcode_hash } = barcode;
            let fragment = Fragment { start: start as u32, length, group, barcode_hash };
            self.by_contig[contig].push(fragment);
        }
    }

    pub fn finish(self, job: &Job) -> Result<Fragments> {
        let Self { mut statistics, by_contig, .. } = self;
        let pending: Vec<_> = by_contig.into_iter().map(Mutex::new).collect();
        let by_contig = job.map(pending.len(), |contig| {
            let mut fragments = std::mem::take(&mut *lock(&pending[contig]));
            fragments.sort_unstable();
            // Single-end reads at one position need not come from one fragment.
            fragments.dedup_by(|a, b| a == b && a.length < LEFT_ONLY);
            fragments.shrink_to_fit();
            Ok(fragments)
        })?;
        let distinct_count: usize = by_contig.iter().map(Vec::len).sum();
        statistics.duplicate_count = statistics.stored_count - distinct_count as u64;
        Ok(Fragments { by_contig, statistics })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Barcode {
    group: u16,
    hash: u32,
}
