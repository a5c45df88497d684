//! LS-GKM's kernels, computed exactly against a set of sequences.

use std::sync::{Arc, OnceLock};

use fearless_simd::dispatch;

use super::index::{Index, Posting};
use super::kernel::{Kernel, Kmers, iter_set_bits};
use super::{Problem, Solution, smo, table};
use crate::error::{Error, Result};
use crate::learn::map_chunks;
use crate::parallel::Job;
use crate::sequences::Sequences;
use crate::simd;

/// The support vectors of a kernel SVM.
pub struct SupportVectors {
    pub(super) kernel: Kernel,
    sequences: Arc<Sequences>,
    scales: Vec<f64>,
    index: OnceLock<Index>,
}

impl SupportVectors {
    /// Computes the norm of each sequence.
    pub fn new(kernel: Kernel, sequences: Arc<Sequences>, job: &Job) -> Result<Self> {
        let (count, limit) = (sequences.len(), Posting::MAX_SEQUENCE_COUNT);
        if count > limit {
            return Err(Error::Input(format!("{count} support vectors; the limit is {limit}")));
        }
        let scales = compute_scales(&kernel, &sequences, job)?;
        Ok(Self { kernel, sequences, scales, index: OnceLock::new() })
    }

    fn get_index(&self) -> &Index {
        self.index.get_or_init(|| {
            let (mut kmers, mut entries) = (Kmers::default(), Vec::new());
            for (sequence, bases) in self.sequences.iter().enumerate() {
                self.kernel.extract_kmers(bases, &mut kmers);
                let postings = kmers.weights.iter().map(|&weight| Posting::new(sequence, weight));
                entries.extend(kmers.items.iter().copied().zip(postings));
            }
            Index::new(&entries, self.kernel.length, self.kernel.max_mismatches)
        })
    }

    /// Computes the cosine between the features of a sequence and of each support vector.
    pub(super) fn compute_cosines(&self, kmers: &Kmers, scale: f64) -> Vec<f64> {
        let (index, mut sums) = (self.get_index(), vec![0.0; self.scales.len()]);
        dispatch!(simd::level(), simd => {
            for (kmer, weight) in kmers.forward() {
                let weights = self.kernel.mismatch_weights.map(|value| value * weight);
                index.search(simd, kmer, |_, posting, mismatches| {
                    sums[posting.sequence()] += weights[mismatches % 16] * posting.weight();
                });
            }
        });
        sums.iter_mut().zip(&self.scales).for_each(|(sum, other)| *sum *= scale * other);
        sums
    }

    /// Computes each k-mer's unscaled contribution to a score. Invalid for an RBF kernel.
    pub(super) fn build_table(&self, coefficients: &[f64]) -> Vec<f32> {
        let length = self.kernel.length;
        let (mut kmers, mut table) = (Kmers::default(), vec![0.0; 1 << (2 * length)]);
        for ((bases, scale), alpha) in self.sequences.iter().zip(&self.scales).zip(coefficients) {
            self.kernel.extract_kmers(bases, &mut kmers);
            for (kmer, weight) in kmers.weighted() {
                table[kmer.index(length)] += (alpha * scale * weight) as f32;
            }
        }
        table::convolve(&mut table, length, &self.kernel.mismatch_weights);
        table
    }

    /// Adds GkmExplain attributions (Shrikumar et al. 2019): the term of each k-mer pair is divided
    /// among its matching positions. Absent bases get their hypothetical attribution.
    pub(super) fn add_attributions(
        &self,
        coefficients: &[f64],
        kmers: &Kmers,
        scale: f64,
        output: &mut [[f64; 4]],
    ) {
        let Kernel { length, mismatch_weights, gamma, .. } = self.kernel;
        let mut factors: Vec<f64> =
            coefficients.iter().zip(&self.scales).map(|(c, other)| c * scale * other).collect();
        if gamma.is_some() {
            for (factor, cosine) in factors.iter_mut().zip(self.compute_cosines(kmers, scale)) {
                let gain = self.kernel.apply_rbf(cosine) - self.kernel.apply_rbf(0.0);
                *factor *= if cosine == 0.0 { 0.0 } else { gain / cosine };
            }
        }
        let index = self.get_index();
        let per_match: [f64; 16] =
            std::array::from_fn(|m| mismatch_weights[m] / length.saturating_sub(m).max(1) as f64);
        dispatch!(simd::level(), simd => {
            for ((kmer, weight), &start) in kmers.forward().zip(&kmers.starts) {
                let (output, mut total) = (&mut output[start as usize..][..length], 0.0);
                index.search(simd, kmer, |neighbor, posting, mismatches| {
                    let term = weight * posting.weight() * factors[posting.sequence()];
                    // `total` is added to all positions below, so subtract it at mismatches.
                    total += term * per_match[mismatches];
                    for i in iter_set_bits(kmer.mismatch_mask(neighbor).into()) {
                        output[i][kmer.base(i)] -= term * per_match[mismatches];
                        output[i][neighbor.base(i)] += term * per_match[mismatches - 1];
                    }
                });
                (0..length).for_each(|i| output[i][kmer.base(i)] += total);
            }
        });
    }
}

/// Computes the reciprocal norm of each sequence.
pub(super) fn compute_scales(
    kernel: &Kernel,
    sequences: &Sequences,
    job: &Job,
) -> Result<Vec<f64>> {
    map_chunks(sequences.len(), 256, job, |ids| {
        let mut kmers = Kmers::default();
        ids.map(|sequence| {
            job.check_cancelled()?;
            kernel.extract_kmers(sequences.get(sequence), &mut kmers);
            Ok(kernel.compute_scale(&mut kmers))
        })
        .collect()
    })
}

/// Fits the signed coefficient of each sequence, caching up to `cache_bytes` of kernel rows.
pub fn train_exact(
    supports: &SupportVectors,
    problem: &Problem,
    cache_bytes: usize,
    job: &Job,
) -> Result<Solution<f64>> {
    let SupportVectors { kernel, sequences, scales, .. } = supports;
    let compute_row = |sequence: usize| {
        let mut kmers = Kmers::default();
        kernel.extract_kmers(sequences.get(sequence), &mut kmers);
        let cosines = supports.compute_cosines(&kmers, scales[sequence]);
        cosines.into_iter().map(|cosine| kernel.apply_rbf(cosine) as f32).collect()
    };
    smo::solve_dual(problem, sequences.len(), &compute_row, cache_bytes, job)
}
