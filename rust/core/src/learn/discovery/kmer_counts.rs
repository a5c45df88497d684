//! Counts the sequences that contain each contiguous or gapped k-mer.

use super::examples::{BASES_PER_BYTE, Examples};
use super::spectrum::Spectrum;
use crate::alphabet::reverse_complement_kmer;
use crate::error::Result;
use crate::parallel::Job;

/// Statistics of the sequences that contain a k-mer.
#[derive(Debug, Clone, Copy)]
pub struct KmerStatistics {
    /// The k-mer without its gap; the first base is in the highest bits.
    pub kmer: usize,
    /// The number of sequences.
    pub count: u32,
    /// The expected `count` under a second-order Markov chain of all sequences.
    pub expected: f64,
    /// The sums of the sequences' values.
    pub sums: Values,
}

/// The per-sequence values that the enrichment test needs.
pub type Values = [f32; 3];

#[derive(Clone, Copy, Default)]
struct Accumulator {
    sums: Values,
    count: u32,
    /// The one-based index of the last sequence counted.
    last_sequence: u32,
}

/// Returns, per shape (bases, gap, bases), the k-mers in at least `min_count` sequences.
///
/// Both sides of a gap have equal length. With both strands, k-mers are canonical.
pub fn count_kmers(
    examples: &Examples,
    values: &[Values],
    shapes: &[[usize; 3]],
    min_count: u32,
    job: &Job,
) -> Result<Vec<Vec<KmerStatistics>>> {
    let spectrum = Spectrum::from_examples(examples);
    let sequence_count = examples.spans.len() as f64;
    job.map(shapes.len(), |shape| {
        let [left, gap, right] = shapes[shape];
        let reverse = |kmer| match examples.both_strands {
            true => reverse_complement_kmer(kmer, left + right),
            false => kmer,
        };
        let probs = if gap == 0 {
            spectrum.predict_probabilities(left + right)
        } else {
            let half = spectrum.predict_probabilities(left);
            half.iter().flat_map(|first| half.iter().map(move |second| first * second)).collect()
        };
        let canonical: Vec<_> = (0..probs.len()).map(|w| reverse(w).min(w) as u16).collect();
        let window_count =
            (spectrum.base_count() / sequence_count - (left + gap + right - 1) as f64).max(1.0);
        let summarize = |(kmer, entry): (usize, Accumulator)| {
            let strand_count = if reverse(kmer) == kmer { 1.0 } else { 2.0 };
            let expected = -sequence_count * (-window_count * strand_count * probs[kmer]).exp_m1();
            KmerStatistics { kmer, count: entry.count, expected, sums: entry.sums }
        };
        let entries =
            count_sequences(examples, values, shapes[shape], &canonical).into_iter().enumerate();
        Ok(entries.filter(|(_, entry)| entry.count >= min_count).map(summarize).collect())
    })
}

fn count_sequences(
    examples: &Examples,
    values: &[Values],
    [left, gap, right]: [usize; 3],
    canonical: &[u16],
) -> Vec<Accumulator> {
    let width = left + gap + right;
    let prefix = |packed: u8, length: usize| usize::from(packed) >> (2 * (BASES_PER_BYTE - length));
    let mut entries = vec![Accumulator::default(); canonical.len()];
    for ((id, span), values) in (1..).zip(&examples.spans).zip(values) {
        let halves =
            examples.packed[span.clone()].iter().zip(&examples.packed[span.start + left + gap..]);
        for ((&first, &second), &run) in halves.zip(&examples.run_lengths[span.clone()]) {
            if usize::from(run) < width {
                continue;
            }
            let kmer = prefix(first, left) << (2 * right) | prefix(second, right);
            let entry = &mut entries[usize::from(canonical[kmer])];
            let is_new = u8::from(std::mem::replace(&mut entry.last_sequence, id) != id);
            for (sum, value) in entry.sums.iter_mut().zip(values) {
                *sum += f32::from(is_new) * value;
            }
            entry.count += u32::from(is_new);
        }
    }
    entries
}
