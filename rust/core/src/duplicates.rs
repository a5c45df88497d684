//! Clusters of dependent sequences: duplicates, near-duplicates and overlapping regions.
//!
//! Each sequence joins an earlier representative or becomes one. No two representatives are
//! therefore similar, and a tiled chromosome does not collapse into one cluster.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::xxh3_64;

use crate::composition::CODES;
use crate::error::Result;
use crate::parallel::Job;
use crate::sequences::Sequences;

const KMER_LENGTH: usize = 24;
/// The approximate number of k-mers sampled from a sequence of mean length.
const SKETCH_SIZE: usize = 32;
/// A near-duplicate shares at least 1 in this many sampled k-mers with its representative.
const MIN_SHARED_DIVISOR: usize = 4;
/// A repeat is a k-mer of this length that occurs `MIN_REPEAT_COUNT` times in the sample.
const REPEAT_KMER_LENGTH: usize = 14;
const MIN_REPEAT_COUNT: u8 = 6;
const REPEAT_SAMPLE_BASES: usize = 4_000_000;
const TABLE_BITS: u32 = 24;

/// Assigns each region (contig index, start, end) a representative that it overlaps.
pub fn cluster_by_overlap(regions: &[[u64; 3]]) -> Vec<usize> {
    let mut representatives = BTreeMap::new();
    let assign = |(i, &[contig, start, end]): (usize, &[u64; 3])| {
        match representatives.range((contig, 0)..(contig, end)).next_back() {
            Some((_, &(last_end, representative))) if last_end > start => return representative,
            _ if start < end => drop(representatives.insert((contig, start), (end, i))),
            _ => {}
        }
        i
    };
    regions.iter().enumerate().map(assign).collect()
}

/// Assigns each sequence a representative that is identical or shares many k-mers, on either
/// strand.
pub fn cluster_by_kmers(sequences: &Sequences, job: &Job) -> Result<Vec<usize>> {
    let mut representatives = cluster_identical(sequences);
    let distinct: Vec<_> =
        (0..representatives.len()).filter(|&i| representatives[i] == i).collect();
    let mean_length = sequences.total_length() / sequences.len().max(1);
    let max_hash = u64::MAX / (mean_length.saturating_sub(KMER_LENGTH) / SKETCH_SIZE).max(2) as u64;
    let (mut kmers, mut sketch_sizes) = (Vec::new(), vec![0; representatives.len()]);
    for &i in &distinct {
        job.check_cancelled()?;
        let previous_length = kmers.len();
        for_each_kmer_hash(sequences.get(i), KMER_LENGTH, |hash| {
            kmers.extend((hash <= max_hash).then_some((hash, i as u32)))
        });
        sketch_sizes[i] = kmers.len() - previous_length;
    }
    kmers.sort_unstable();
    kmers.dedup();
    // Ignore k-mers that occur in very many sequences: they are adapters or repeats.
    let valid_counts = 2..=(distinct.len() / 20).max(5);
    let runs = kmers.chunk_by(|a, b| a.0 == b.0).filter(|run| valid_counts.contains(&run.len()));
    let mut occurrences: Vec<_> = runs
        .enumerate()
        .flat_map(|(kmer, run)| run.iter().map(move |entry| (entry.1, kmer)))
        .collect();
    occurrences.sort_unstable();
    let mut owners = vec![None; occurrences.len()];
    for sequence_kmers in occurrences.chunk_by(|a, b| a.0 == b.0) {
        let i = sequence_kmers[0].0 as usize;
        let mut votes: Vec<usize> =
            sequence_kmers.iter().filter_map(|&(_, kmer)| owners[kmer]).collect();
        votes.sort_unstable();
        match votes.chunk_by(|a, b| a == b).max_by_key(|group| group.len()) {
            Some(group)
                if group.len() > 1 && MIN_SHARED_DIVISOR * group.len() >= sketch_sizes[i] =>
            {
                representatives[i] = group[0];
            }
            _ => sequence_kmers.iter().for_each(|&(_, kmer)| _ = owners[kmer].get_or_insert(i)),
        }
    }
    Ok(representatives.iter().map(|&representative| representatives[representative]).collect())
}

/// Returns, for each sequence, the index of the first identical one on either strand.
fn cluster_identical(sequences: &Sequences) -> Vec<usize> {
    let mut codes = Vec::new();
    let mut key = |bases: &[u8]| {
        codes.clear();
        codes.extend(bases.iter().map(|&byte| CODES[usize::from(byte)]));
        let forward = xxh3_64(&codes);
        codes.reverse();
        codes.iter_mut().filter(|code| **code < 4).for_each(|code| *code = 3 - *code);
        forward.min(xxh3_64(&codes))
    };
    let mut keys: Vec<_> = sequences.iter().map(&mut key).zip(0..).collect();
    keys.sort_unstable();
    let mut representatives = vec![0; keys.len()];
    for group in keys.chunk_by(|a, b| a.0 == b.0) {
        group.iter().for_each(|&(_, i)| representatives[i] = group[0].1);
    }
    representatives
}

/// Computes each sequence's fraction of k-mers that are frequent in `sequences`: a measure of
/// repeat content that needs no annotation.
pub fn compute_repeat_fractions(sequences: &Sequences, job: &Job) -> Result<Vec<f64>> {
    let slot = |hash: u64| (hash >> (64 - TABLE_BITS)) as usize;
    let (mut counts, mut remaining_bases) = (vec![0u8; 1 << TABLE_BITS], REPEAT_SAMPLE_BASES);
    let stride = sequences.total_length().div_ceil(REPEAT_SAMPLE_BASES).max(1);
    for bases in sequences.iter().step_by(stride) {
        let bases = &bases[..bases.len().min(remaining_bases)];
        remaining_bases -= bases.len();
        for_each_kmer_hash(bases, REPEAT_KMER_LENGTH, |hash| {
            counts[slot(hash)] = counts[slot(hash)].saturating_add(1)
        });
    }
    let mut repeat_bits = vec![0u64; counts.len() / 64];
    (0..counts.len())
        .for_each(|i| repeat_bits[i / 64] |= u64::from(counts[i] >= MIN_REPEAT_COUNT) << (i % 64));
    let repeat_fraction = |bases: &[u8]| {
        let mut repeat_count = 0;
        for_each_kmer_hash(bases, REPEAT_KMER_LENGTH, |hash| {
            repeat_count += repeat_bits[slot(hash) / 64] >> (slot(hash) % 64) & 1
        });
        job.check_cancelled().map(|()| repeat_count as f64 / bases.len().max(1) as f64)
    };
    sequences.iter().map(repeat_fraction).collect()
}

/// Calls `callback` with a strand-independent hash of each ACGT k-mer of `length` bases.
fn for_each_kmer_hash(bases: &[u8], length: usize, mut callback: impl FnMut(u64)) {
    let (mut forward, mut reverse, mut run_length) = (0u64, 0u64, 0);
    for &byte in bases {
        let code = u64::from(CODES[usize::from(byte)]);
        run_length = if code < 4 { run_length + 1 } else { 0 };
        forward = (forward << 2 | code & 3) & ((1 << (2 * length)) - 1);
        reverse = reverse >> 2 | (!code & 3) << (2 * length - 2);
        if run_length >= length {
            callback((forward.min(reverse) + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15));
        }
    }
}
