//! Observed k-mer counts, and their expectation under a second-order Markov chain.

use super::examples::Examples;
use crate::alphabet::reverse_complement_kmer;

/// The maximum length of a counted k-mer.
pub const MAX_K: usize = 6;

/// The counts of all k-mers of up to [`MAX_K`] bases, encoded with the first base in the highest
/// bits. With both strands, the counts of a k-mer and its reverse complement are averaged.
pub struct Spectrum {
    /// Indexed by length, then k-mer.
    counts: Vec<Vec<f64>>,
    base_count: f64,
}

impl Spectrum {
    pub fn from_examples(examples: &Examples) -> Self {
        let mut counts: Vec<_> = (0..=MAX_K).map(|length| vec![0.0; 1 << (2 * length)]).collect();
        for i in examples.spans.iter().cloned().flatten() {
            let length = MAX_K.min(examples.run_lengths[i].into());
            counts[length][examples.get_kmer(i, length)] += 1.0;
        }
        // So far, each position is counted only for the longest k-mer that starts there.
        for length in (1..=MAX_K).rev() {
            for kmer in 0..counts[length].len() {
                counts[length - 1][kmer >> 2] += counts[length][kmer];
            }
        }
        if examples.both_strands {
            for (length, row) in counts.iter_mut().enumerate() {
                let average = |kmer| (row[kmer] + row[reverse_complement_kmer(kmer, length)]) / 2.0;
                *row = (0..row.len()).map(average).collect();
            }
        }
        let base_count = counts[1].iter().sum();
        Self { counts, base_count }
    }

    /// Computes the frequency of each k-mer of `length`, with a pseudocount of 1.
    pub fn compute_frequencies(&self, length: usize) -> Vec<f64> {
        let counts = &self.counts[length];
        let total = counts.iter().sum::<f64>() + counts.len() as f64;
        counts.iter().map(|count| (count + 1.0) / total).collect()
    }

    /// Computes the Markov probability of each k-mer of `length` >= 3.
    pub fn predict_probabilities(&self, length: usize) -> Vec<f64> {
        let trimers = self.compute_frequencies(3);
        let transitions: Vec<f64> = trimers
            .chunks(4)
            .flat_map(|row| row.iter().map(|p| p / row.iter().sum::<f64>()))
            .collect();
        (3..length).fold(trimers, |shorter, _| {
            (0..4 * shorter.len()).map(|kmer| shorter[kmer >> 2] * transitions[kmer & 63]).collect()
        })
    }

    /// Computes each k-mer's observed over expected count, shrunk towards 1 by `pseudocount`.
    pub fn compute_enrichments(&self, length: usize, pseudocount: f64) -> Vec<f64> {
        let counts = &self.counts[length];
        let window_count: f64 = counts.iter().sum();
        let ratio = |(count, p)| (count + pseudocount) / (window_count * p + pseudocount);
        counts.iter().zip(self.predict_probabilities(length)).map(ratio).collect()
    }

    /// Returns the number of bases.
    pub fn base_count(&self) -> f64 {
        self.base_count
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sequences::Sequences;

    #[test]
    fn spectrum_skips_ambiguous_bases_and_probabilities_sum_to_one() {
        let mut sequences = Sequences::default();
        sequences.push(b"AAAAAAACNAC");
        let examples = Examples::new(&sequences, vec![1.0], vec![1.0], None, false);
        let spectrum = Spectrum::from_examples(&examples);
        assert_eq!(spectrum.counts[1], [8.0, 2.0, 0.0, 0.0]);
        assert_eq!(spectrum.counts[2][..2], [6.0, 2.0]);
        assert_eq!(spectrum.counts[6][..2], [2.0, 1.0]);
        assert!((spectrum.predict_probabilities(7).iter().sum::<f64>() - 1.0).abs() < 1e-12);
    }
}
