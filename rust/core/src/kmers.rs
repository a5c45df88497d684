//! K-mer counts, and k-mer intensities from array probes.

use std::sync::{Arc, Mutex};

use fearless_simd::Level;

use crate::alphabet::{self, find_base_runs, reverse_complement_kmer};
use crate::blocks::{Block, Blocks};
use crate::error::Result;
use crate::parallel::{Emit, Job, Pipeline, lock};
use crate::sequences::{Records, Sequences};
use crate::simd;
use crate::sort::counting_sort;

/// Calls `callback` with each packed ACGT k-mer of `length` bases, first base in the highest bits.
#[inline(always)]
fn for_each_kmer(codes: &[u8], length: usize, mut callback: impl FnMut(usize)) {
    let mask = (1 << (2 * length)) - 1;
    for run in find_base_runs(codes).filter(|run| run.len() >= length) {
        let (prefix, rest) = codes[run].split_at(length - 1);
        let mut kmer = prefix.iter().fold(0, |kmer, &code| kmer << 2 | code as usize);
        for &code in rest {
            kmer = kmer << 2 | code as usize;
            callback(kmer & mask);
        }
    }
}

/// Counts the k-mers of `length` bases on the forward strand, in lexicographic order.
pub fn count_kmers(
    records: Box<dyn Records>,
    length: usize,
    skip_masked: bool,
    job: &Job,
) -> Result<Vec<u64>> {
    let kmer_count = 1usize << (2 * length);
    let totals = Arc::new(Mutex::new(vec![0u64; kmer_count]));
    let shared_totals = Arc::clone(&totals);
    let count_block = move |counts: &mut Vec<u32>, mut block: Block, _: Emit<()>| {
        counts.resize(kmer_count, 0);
        alphabet::encode(simd::level(), &mut block.bases, skip_masked);
        for_each_kmer(&block.bases, length, |kmer| counts[kmer] += 1);
        for (total, count) in lock(&shared_totals).iter_mut().zip(counts) {
            *total += u64::from(std::mem::take(count));
        }
        Ok(())
    };
    let blocks = Blocks::new(records, kmer_count.max(1 << 20), length);
    Pipeline::start(job, blocks, count_block)?.try_for_each(|result| result)?;
    Ok(std::mem::take(&mut lock(&totals)))
}

/// Computes the fraction of each query's k-mers that occur in `reference` on either strand.
/// `length` must be at most 31.
pub fn compute_shared_fractions(
    reference: &Sequences,
    queries: &Sequences,
    length: usize,
    job: &Job,
) -> Result<Vec<f64>> {
    let mut codes = Vec::new();
    let mut visit_kmers = |bases: &[u8], callback: &mut dyn FnMut(usize)| {
        bases.clone_into(&mut codes);
        alphabet::encode(Level::baseline(), &mut codes, false);
        for_each_kmer(&codes, length, |kmer| {
            callback(reverse_complement_kmer(kmer, length).min(kmer))
        });
        job.check_cancelled()
    };
    let mut reference_kmers = Vec::new();
    reference
        .iter()
        .try_for_each(|bases| visit_kmers(bases, &mut |kmer| reference_kmers.push(kmer)))?;
    reference_kmers.sort_unstable();
    let shared_fraction = |bases| {
        let (mut shared_count, mut total_count) = (0, 0);
        visit_kmers(bases, &mut |kmer| {
            (shared_count, total_count) = (
                shared_count + u32::from(reference_kmers.binary_search(&kmer).is_ok()),
                total_count + 1,
            )
        })?;
        Ok(f64::from(shared_count) / f64::from(total_count.max(1)))
    };
    queries.iter().map(shared_fraction).collect()
}

/// Computes, for each k-mer, the mean or median intensity of the probes that contain it, or NaN if
/// none does. Unless `single_strand`, a k-mer is merged with its reverse complement.
pub fn compute_kmer_intensities(
    probes: &Sequences,
    intensities: &[f64],
    length: usize,
    (use_median, single_strand): (bool, bool),
    job: &Job,
) -> Result<Vec<f64>> {
    let kmer_count = 1usize << (2 * length);
    let to_canonical =
        |kmer| if single_strand { kmer } else { reverse_complement_kmer(kmer, length).min(kmer) };
    let canonical_kmers: Vec<_> = (0..kmer_count).map(|kmer| to_canonical(kmer) as u32).collect();
    let (mut occurrences, mut last_probe, mut codes) =
        (Vec::new(), vec![u32::MAX; kmer_count], Vec::new());
    for (probe, bases) in (0..).zip(probes.iter()) {
        job.check_cancelled()?;
        bases.clone_into(&mut codes);
        alphabet::encode(Level::baseline(), &mut codes, false);
        for_each_kmer(&codes, length, |kmer| {
            if std::mem::replace(&mut last_probe[canonical_kmers[kmer] as usize], probe) != probe {
                occurrences.push((canonical_kmers[kmer], probe));
            }
        });
    }
    let (mut values, mut ends) = (Vec::new(), Vec::new());
    let to_key_value =
        |_, &(kmer, probe): &(u32, u32)| (kmer as usize, intensities[probe as usize]);
    counting_sort(&occurrences, &mut values, &mut ends, kmer_count, to_key_value);
    let mut start = 0;
    let score = |&end: &u32| {
        let values = &mut values[std::mem::replace(&mut start, end as usize)..end as usize];
        if use_median && !values.is_empty() {
            values.sort_unstable_by(f64::total_cmp);
            f64::midpoint(values[(values.len() - 1) / 2], values[values.len() / 2])
        } else {
            values.iter().sum::<f64>() / values.len() as f64
        }
    };
    let scores: Vec<_> = ends.iter().map(score).collect();
    Ok(canonical_kmers.iter().map(|&kmer| scores[kmer as usize]).collect())
}
