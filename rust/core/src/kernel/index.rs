//! The k-mer index filter, for many patterns.
//!
//! Each pattern has one or more seeds, and each k-mer lists the seeds for which it is active. A
//! block's positions are bucketed by k-mer. The flanks of a bucket's positions are transposed into
//! planes of dinucleotides, and only the terms of the listed seeds are evaluated on them.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use super::buckets::{self, Buckets, CHUNK};
use super::candidates::{Candidate, Candidates, MAX_MASKS, Overflow};
use super::lanes::{GROUPS, LANES, Pairs, Term, add_penalties, get_active_mask};
use super::pattern::Pattern;
use super::seeds::{self, Seed};
use crate::sort::counting_sort;
use crate::weights::MAX_WIDTH;

pub const MAX_K: usize = 8;
/// The maximum estimated entry count of a usable index.
const MAX_ENTRIES: f64 = 24e6;

/// The bits needed for a column index.
const COLUMN_BITS: u32 = MAX_WIDTH.ilog2() + 1;

/// Yields the terms for the columns that flank a seed's k-mer.
fn build_terms(pattern: &Pattern, seed: &Seed, k: usize) -> impl Iterator<Item = Term> {
    let planes = buckets::iter_planes(k, pattern.stride() == 1);
    let columns = planes.map(|(offset, start)| (offset, seed.start as isize + start));
    columns
        .filter(|(_, column)| (-1..pattern.width() as isize).contains(column))
        .map(|(offset, column)| Term { table: pattern.build_table(column), offset })
        .filter(|term| term.table != [0; 16])
}

/// Estimates the nanoseconds per position that are independent of the entries: bucketing the
/// positions and selecting the seeds of `count` patterns.
pub fn estimate_overhead(count: usize, k: usize, block_size: usize, input_size: usize) -> f64 {
    let (block_size, kmer_count) = (block_size.max(1) as f64, 4f64.powi(k as i32));
    // Many buckets or long blocks exceed the L2 cache.
    let sort_cost = 3.0 + kmer_count / 12e3 + block_size / 7e5 + 20.0 * kmer_count / block_size;
    sort_cost + 6000.0 * count as f64 / input_size.max(1) as f64
}

/// The estimated size of an index before it is built, from a sample of its patterns.
pub struct Estimate {
    k: usize,
    entry_count: f64,
    /// Nanoseconds to evaluate every entry on one vector.
    vector_nanos: f64,
}

impl Estimate {
    pub fn new(sample: &[Pattern], pattern_count: usize, k: usize) -> Self {
        let mut estimate = Self { k, entry_count: 0.0, vector_nanos: 0.0 };
        let mut kmers = Vec::new();
        for pattern in sample {
            for seed in seeds::select_seeds(pattern, k) {
                seed.collect_active_kmers(pattern, k, &mut kmers);
                let entry_count = kmers.len() as f64 * pattern_count as f64 / sample.len() as f64;
                estimate.entry_count += entry_count;
                let term_count = build_terms(pattern, &seed, k).count();
                estimate.vector_nanos += entry_count * (1.2 + 0.4 * term_count as f64);
            }
        }
        estimate
    }

    /// Returns the nanoseconds per position, including construction but not [`estimate_overhead`].
    pub fn compute_cost(&self, block_size: usize, input_size: usize) -> f64 {
        if self.entry_count > MAX_ENTRIES {
            return f64::INFINITY;
        }
        let (block_size, buckets) = (block_size.max(1) as f64, 4f64.powi(self.k as i32));
        // A bucket's last vector is half empty on average, and a visit costs about one more.
        let vectors = block_size / buckets / LANES as f64 + 1.2 * (block_size / buckets).min(1.0);
        self.vector_nanos * vectors / block_size
            + 20.0 * self.entry_count / input_size.max(1) as f64
    }
}

pub struct Index {
    k: usize,
    /// Whether any pattern needs the overlapping pairs.
    has_transitions: bool,
    /// The maximum start column of any seed's k-mer.
    last_column: usize,
    multi_seed: Vec<usize>,
    terms: Vec<Term>,
    /// Per k-mer, the end of its range in `entries`.
    ends: Vec<u32>,
    entries: Vec<Entry>,
}

/// A seed for which a k-mer is active.
#[derive(Clone, Copy, Default)]
#[repr(C, packed(2))]
struct Entry {
    /// `pattern << COLUMN_BITS | column`, where the k-mer starts in `column`.
    seed: u32,
    first_term: u32,
    term_count: u8,
    /// The penalty of the k-mer.
    penalty: u8,
}

impl Index {
    pub fn new(count: usize, pattern: impl Fn(usize) -> Pattern, k: usize) -> Self {
        let (mut multi_seed, mut all_terms, mut last_column) = (Vec::new(), Vec::new(), 0);
        let (mut unsorted, mut kmers, mut has_transitions) = (Vec::new(), Vec::new(), false);
        for (i, pattern) in (0..count).map(pattern).enumerate() {
            let selected = seeds::select_seeds(&pattern, k);
            for seed in &selected {
                let first_term = all_terms.len();
                all_terms.extend(build_terms(&pattern, seed, k));
                let entry = Entry {
                    seed: (i << COLUMN_BITS | seed.start) as u32,
                    first_term: first_term as u32,
                    term_count: (all_terms.len() - first_term) as u8,
                    penalty: 0,
                };
                last_column = seed.start.max(last_column);
                seed.collect_active_kmers(&pattern, k, &mut kmers);
                unsorted.extend(kmers.iter().map(|kmer| {
                    (kmer.bases as u16, Entry { penalty: (kmer.penalty >> 8) as u8, ..entry })
                }));
            }
            multi_seed.extend((selected.len() > 1).then_some(i));
            has_transitions |= pattern.stride() == 1;
        }
        let (mut by_terms, mut entries, mut ends) = (Vec::new(), Vec::new(), Vec::new());
        // Sorting by term count makes the inner loop's trip count predictable.
        counting_sort(&unsorted, &mut by_terms, &mut ends, 256, |_, &x| (x.1.term_count.into(), x));
        drop(unsorted);
        counting_sort(&by_terms, &mut entries, &mut ends, 1 << (2 * k), |_, &x| (x.0.into(), x.1));
        Self { k, has_transitions, last_column, multi_seed, terms: all_terms, ends, entries }
    }

    /// Returns the patterns with several seeds, which may yield duplicate candidates.
    pub fn multi_seed_patterns(&self) -> &[usize] {
        &self.multi_seed
    }

    pub fn run(
        &self,
        level: Level,
        codes: &[u8],
        starts: Range<usize>,
        buckets: &mut Buckets,
        candidates: &mut Candidates,
    ) -> Result<(), Overflow> {
        let count = starts.len() + self.last_column;
        dispatch!(level, _ => buckets.fill(&codes[starts.start..], count, self.k));
        dispatch!(level, simd => self.run_buckets(simd, starts.start as u32, buckets, candidates))
    }

    #[inline(always)]
    fn run_buckets<S: Simd>(
        &self,
        simd: S,
        origin: u32,
        buckets: &Buckets,
        candidates: &mut Candidates,
    ) -> Result<(), Overflow> {
        #[repr(align(64))]
        struct Aligned(Pairs);
        let planes = &mut Aligned([0; size_of::<Pairs>()]).0;
        let flanks = &mut [[0; CHUNK]; 2];
        let masks = &mut [0; MAX_MASKS];
        let (mut first_entry, mut first_slot) = (0, 0);
        for (&entry_end, &slot_end) in self.ends.iter().zip(&buckets.ends) {
            let entries = &self.entries[first_entry..entry_end as usize];
            while first_slot < slot_end as usize && !entries.is_empty() {
                let count = CHUNK.min(slot_end as usize - first_slot);
                let positions = buckets.positions[first_slot..].first_chunk().expect("padding");
                buckets.transpose(simd, &positions[..count], self.has_transitions, flanks, planes);
                let chunk = Chunk { positions, count, origin, planes };
                for entries in entries.chunks(MAX_MASKS / GROUPS) {
                    match count.div_ceil(LANES) {
                        1 => self.filter::<S, 1>(simd, entries, &chunk, masks, candidates),
                        2 => self.filter::<S, 2>(simd, entries, &chunk, masks, candidates),
                        3 => self.filter::<S, 3>(simd, entries, &chunk, masks, candidates),
                        _ => self.filter::<S, GROUPS>(simd, entries, &chunk, masks, candidates),
                    }?;
                }
                first_slot += count;
            }
            (first_entry, first_slot) = (entry_end as usize, slot_end as usize);
        }
        Ok(())
    }

    /// Evaluates `entries` on a chunk of `G` vectors.
    #[inline(always)]
    fn filter<S: Simd, const G: usize>(
        &self,
        simd: S,
        entries: &[Entry],
        &Chunk { positions, count, origin, planes }: &Chunk,
        masks: &mut [u64; MAX_MASKS],
        candidates: &mut Candidates,
    ) -> Result<(), Overflow> {
        let last_group_mask = u64::MAX >> (G * LANES - count);
        let all_terms = &self.terms[..];
        // Every mask is stored, so that no store address depends on a result.
        for (entry, masks) in entries.iter().zip(masks.as_chunks_mut::<G>().0) {
            let first = entry.first_term as usize;
            let mut sums = [u8x64::splat(simd, entry.penalty); G];
            let terms = &all_terms[first..first + usize::from(entry.term_count)];
            add_penalties(simd, terms, planes, &mut sums);
            for (mask, sums) in masks.iter_mut().zip(sums) {
                *mask = get_active_mask(sums);
            }
            masks[G - 1] &= last_group_mask;
        }
        candidates.add_all(
            simd,
            masks,
            entries.len() * G,
            #[inline(always)]
            |vector| {
                let seed = entries[vector / G].seed;
                let (pattern, column) = (seed >> COLUMN_BITS, seed % (1 << COLUMN_BITS));
                let positions = &positions[vector % G * LANES..][..LANES];
                let shift = origin.wrapping_sub(column);
                move |lane| Candidate { start: positions[lane].wrapping_add(shift), pattern }
            },
        )
    }
}

/// Positions that share a k-mer, and their planes.
struct Chunk<'a> {
    /// Relative to `origin`; the first `count` are valid.
    positions: &'a [u32; CHUNK],
    count: usize,
    origin: u32,
    planes: &'a Pairs,
}
