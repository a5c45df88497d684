//! Scores every single-base substitution from the k-mers that it changes.

use super::kernel::{Kernel, Kmer, Kmers};
use crate::error::Result;
use crate::parallel::Job;

/// Scores each base at each position, without the bias. `table` contains every k-mer's weight.
pub(super) fn score_substitutions(
    kernel: &Kernel,
    table: &[f32],
    bases: &[u8],
    job: &Job,
) -> Result<Vec<[f64; 4]>> {
    let (mut kmers, length) = (Kmers::default(), kernel.length);
    kernel.extract_kmers(bases, &mut kmers);
    let (norm, count) = (kernel.compute_scale(&mut kmers).powi(-2), kmers.starts.len());
    let weight = |i: usize| f64::from(kmers.weights[i]);
    let term = |i: usize, kmer: Kmer| weight(i) * f64::from(table[kmer.index(length)]);
    let sum: f64 = (0..count).map(|i| term(i, kmers.items[i])).sum();
    let original = if count > 0 { sum / norm.sqrt() } else { f64::NAN };
    let neighbors =
        (0..count).map(|i| job.check_cancelled().map(|()| find_neighbors(kernel, &kmers, i)));
    let neighbors = neighbors.collect::<Result<Vec<_>>>()?;
    let pair_term =
        |a: Kmer, b: Kmer| kernel.mismatch_weights[a.mismatch_mask(b).count_ones() as usize % 16];
    let mut mutated = kmers.items.clone();
    let score_position = |pos: usize| {
        let first = kmers.starts.partition_point(|&start| start as usize + length <= pos);
        let covering = first..kmers.starts.partition_point(|&start| start as usize <= pos);
        let scores = [0, 1, 2, 3].map(|base: u16| {
            for i in covering.clone() {
                let (Kmer { low, high }, bit) = (kmers.items[i], pos - kmers.starts[i] as usize);
                let set_bit = |plane: u16, value: u16| plane & !(1 << bit) | value << bit;
                mutated[i] = Kmer { low: set_bit(low, base & 1), high: set_bit(high, base >> 1) };
                if kernel.both_strands {
                    mutated[count + i] = mutated[i].reverse_complement(length);
                }
            }
            let (mut sum, mut norm) = (sum, norm);
            for i in covering.clone().filter(|&i| mutated[i] != kmers.items[i]) {
                sum += term(i, mutated[i]) - term(i, kmers.items[i]);
                for &j in &neighbors[i] {
                    // A pair with only one mutated k-mer is visited once, so it counts twice.
                    let multiplicity = if covering.contains(&(j % count)) { 1.0 } else { 2.0 };
                    let delta = pair_term(mutated[i], mutated[j])
                        - pair_term(kmers.items[i], kmers.items[j]);
                    norm += multiplicity * weight(i) * weight(j) * delta;
                }
            }
            if covering.is_empty() { original } else { sum / norm.sqrt() }
        });
        for strand in (0..kmers.items.len()).step_by(count.max(1)) {
            let range = strand + covering.start..strand + covering.end;
            mutated[range.clone()].copy_from_slice(&kmers.items[range]);
        }
        scores
    };
    Ok((0..bases.len()).map(score_position).collect())
}

/// Finds the k-mers that could be within `max_mismatches` of k-mer `i` after one substitution.
fn find_neighbors(kernel: &Kernel, kmers: &Kmers, i: usize) -> Vec<usize> {
    let could_match = |&j: &usize| {
        let distance = kmers.items[i].mismatch_mask(kmers.items[j]).count_ones() as usize;
        let overlaps = || {
            let start = kmers.starts[j % kmers.starts.len()];
            (kmers.starts[i].abs_diff(start) as usize) < kernel.length
        };
        distance <= kernel.max_mismatches + 1
            || (distance == kernel.max_mismatches + 2 && overlaps())
    };
    (0..kmers.items.len()).filter(could_match).collect()
}
