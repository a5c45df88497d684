//! SELEX reads in bounded memory: a sample of the distinct ones, and the most frequent ones.

use std::collections::HashMap;
use std::hash::BuildHasherDefault;
use std::ops::Range;

use nohash_hasher::NoHashHasher;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::alphabet::reverse_complement;
use crate::error::{Error, Result};
use crate::sequences::{Records, Sequences};

/// The maximum read length, in bases.
pub const MAX_LENGTH: usize = 1000;

/// A train/test split of reads; one third are test reads.
#[derive(Debug, Clone, Copy)]
pub struct Split {
    /// Whether to select the test reads or the training reads.
    pub is_test: bool,
    /// Whether every third record is a test read, as in Codebook. Otherwise a hash of the bases
    /// decides, so that a read's duplicates in all cycles, on either strand, share a partition.
    pub by_record: bool,
}

impl Split {
    fn includes_read(self, record_index: u64, bases: &[u8]) -> bool {
        let hash = |bases: &[u8]| xxh3_64_with_seed(bases, u64::MAX);
        let key = || hash(bases).wrapping_add(hash(&reverse_complement(bases)));
        (if self.by_record { record_index } else { key() } % 3 == 2) == self.is_test
    }
}

/// Calls `callback` with each ACGT-only read, in uppercase. Returns the number of other reads.
fn for_each_read(
    records: &mut dyn Records,
    split: Option<Split>,
    label: &str,
    mut callback: impl FnMut(&[u8]),
) -> Result<u64> {
    let (mut name, mut bases, mut ambiguous_count) = (Vec::new(), Vec::new(), 0);
    for record_index in 0u64.. {
        name.clear();
        bases.clear();
        if !records.next_record(&mut name)? {
            break;
        }
        while !records.read_bases(&mut bases, MAX_LENGTH + 16)? && bases.len() <= MAX_LENGTH {}
        if bases.len() > MAX_LENGTH {
            let record_number = record_index + 1;
            return Err(Error::Input(format!(
                "{label}: record {record_number} is longer than {MAX_LENGTH} bases, \
                 the limit for a read"
            )));
        }
        let has_ambiguous = bases.iter_mut().fold(0, |has_ambiguous, base| {
            *base &= !0x20;
            *base -= u8::from(*base == b'U');
            has_ambiguous | u8::from(!((*base | 2 == b'C') | (*base == b'G') | (*base == b'T')))
        });
        if split.is_none_or(|split| split.includes_read(record_index, &bases)) {
            if has_ambiguous == 0 && !bases.is_empty() {
                callback(&bases)
            } else {
                ambiguous_count += 1
            }
        }
    }
    Ok(ambiguous_count)
}

type HashIndex<T> = HashMap<u64, T, BuildHasherDefault<NoHashHasher<u64>>>;

/// Distinct reads with their counts, in order of first occurrence.
#[derive(Default)]
struct DistinctReads {
    bases: Vec<u8>,
    reads: Vec<Read>,
    indices: HashIndex<u32>,
}

struct Read {
    hash: u64,
    count: u64,
    span: Range<usize>,
}

impl DistinctReads {
    fn add_read(&mut self, hash: u64, bases: &[u8]) {
        // Rotate the hash: a sample retains low hashes, but the table needs varied high bits.
        let index = *self.indices.entry(hash.rotate_left(32)).or_insert_with(|| {
            let start = self.bases.len();
            self.bases.extend_from_slice(bases);
            self.reads.push(Read { hash, count: 0, span: start..self.bases.len() });
            self.reads.len() as u32 - 1
        });
        self.reads[index as usize].count += 1;
    }

    /// Retains the `max_size` reads of lowest `rank`, which must be unique per read. Returns the
    /// lowest rank dropped.
    fn retain_lowest<K: Ord + Copy>(
        &mut self,
        max_size: usize,
        rank: impl Fn(&Read) -> K,
    ) -> Option<K> {
        let mut ranks: Vec<_> = self.reads.iter().map(&rank).collect();
        let min_dropped_rank =
            (ranks.len() > max_size).then(|| *ranks.select_nth_unstable(max_size).1)?;
        self.reads.retain(|read| rank(read) < min_dropped_rank);
        self.indices.clear();
        let mut end = 0;
        for (index, read) in (0..).zip(&mut self.reads) {
            self.bases.copy_within(read.span.clone(), end);
            read.span = end..end + read.span.len();
            end = read.span.end;
            self.indices.insert(read.hash.rotate_left(32), index);
        }
        self.bases.truncate(end);
        Some(min_dropped_rank)
    }

    fn to_sequences(&self) -> Sequences {
        let mut sequences = Sequences::default();
        self.reads.iter().for_each(|read| sequences.push(&self.bases[read.span.clone()]));
        sequences
    }
}

/// A uniform sample of distinct reads: those with the lowest seeded hashes.
pub struct Sample {
    distinct: DistinctReads,
    max_size: usize,
    seed: u64,
    /// Reads with a hash at or above this limit cannot be in the sample.
    hash_limit: u64,
    /// The number of ACGT-only reads, including duplicates.
    pub unambiguous_count: u64,
    /// The number of other reads, which are excluded.
    pub ambiguous_count: u64,
}

impl Sample {
    /// Creates an empty sample of at most `max_size` reads.
    pub fn new(max_size: usize, seed: u64) -> Self {
        Self {
            distinct: DistinctReads::default(),
            max_size,
            seed,
            hash_limit: u64::MAX,
            unambiguous_count: 0,
            ambiguous_count: 0,
        }
    }

    /// Adds the reads of `records`; `label` identifies them in errors.
    pub fn add_records(
        &mut self,
        records: &mut dyn Records,
        split: Option<Split>,
        label: &str,
    ) -> Result<()> {
        let mut unambiguous_count = 0;
        self.ambiguous_count += for_each_read(records, split, label, |bases| {
            let hash = xxh3_64_with_seed(bases, self.seed);
            unambiguous_count += 1;
            if hash < self.hash_limit {
                self.distinct.add_read(hash, bases);
                if self.distinct.reads.len() > self.max_size.saturating_mul(2) {
                    self.hash_limit = self
                        .distinct
                        .retain_lowest(self.max_size, |read| read.hash)
                        .unwrap_or(self.hash_limit);
                }
            }
        })?;
        self.unambiguous_count += unambiguous_count;
        Ok(())
    }

    /// Returns the sampled reads in input order.
    pub fn finish(&mut self) -> Sequences {
        self.distinct.retain_lowest(self.max_size, |read| read.hash);
        self.distinct.to_sequences()
    }
}

/// Single-pass statistics of the reads of a SELEX cycle.
#[derive(Default)]
pub struct ReadStatistics {
    /// The counts of A, C, G and T at each position.
    pub base_counts: Vec<[u64; 4]>,
    /// The number of reads with a non-ACGT base, which the other fields exclude.
    pub ambiguous_count: u64,
    /// The most frequent reads; ties are in input order.
    pub top_reads: Sequences,
    /// The count of each of `top_reads`.
    pub top_counts: Vec<u64>,
    /// Whether `top_counts` is exact. If not, rare reads were evicted and counts may be too low.
    pub is_exact: bool,
    /// The exact count of each query read.
    pub query_counts: Vec<u64>,
}

/// Computes the statistics of a cycle, storing at most `capacity` distinct reads.
pub fn compute_read_statistics(
    records: &mut dyn Records,
    label: &str,
    top_count: usize,
    queries: &Sequences,
    capacity: usize,
) -> Result<ReadStatistics> {
    let hash = |bases: &[u8]| xxh3_64_with_seed(bases, 0);
    let mut counts_by_hash: HashIndex<u64> = queries.iter().map(|bases| (hash(bases), 0)).collect();
    let (mut distinct, mut base_counts, mut is_exact) =
        (DistinctReads::default(), Vec::new(), true);
    let rank = |read: &Read| (!read.count, read.span.start);
    let ambiguous_count = for_each_read(records, None, label, |bases| {
        base_counts.resize(base_counts.len().max(bases.len()), [0; 4]);
        for (counts, &base) in base_counts.iter_mut().zip(bases) {
            counts[usize::from((base >> 1 ^ base >> 2) & 3)] += 1;
        }
        let hash = hash(bases);
        counts_by_hash.entry(hash).and_modify(|count| *count += 1);
        distinct.add_read(hash, bases);
        if distinct.reads.len() > capacity {
            distinct.retain_lowest(capacity / 4, rank);
            is_exact = false;
        }
    })?;
    distinct.retain_lowest(top_count, rank);
    distinct.reads.sort_by_key(rank);
    let top_counts = distinct.reads.iter().map(|read| read.count).collect();
    let query_counts = queries.iter().map(|bases| counts_by_hash[&hash(bases)]).collect();
    Ok(ReadStatistics {
        base_counts,
        ambiguous_count,
        top_reads: distinct.to_sequences(),
        top_counts,
        is_exact,
        query_counts,
    })
}
