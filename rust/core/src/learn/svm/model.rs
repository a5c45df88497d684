//! A trained SVM: scores, deltaSVM sums and attributions.

use super::exact::SupportVectors;
use super::kernel::{Kernel, Kmers};
use super::linear::Features;
use super::substitutions::score_substitutions;
use crate::error::{Error, Result};
use crate::learn::map_chunks;
use crate::parallel::Job;
use crate::sequences::Sequences;

enum Weights {
    Features(Box<Features>, Vec<f32>),
    Supports(Box<SupportVectors>, Vec<f64>),
}

/// A linear or kernel SVM. Without an RBF kernel, it is precomputed into a table of all k-mers.
pub struct Model {
    kernel: Kernel,
    weights: Weights,
    table: Vec<f32>,
    bias: f64,
}

impl Model {
    /// Creates a model from the weight of each feature.
    pub fn from_features(features: Features, weights: Vec<f32>, bias: f64) -> Result<Self> {
        let (actual, expected) = (weights.len(), features.feature_count());
        if actual != expected {
            return Err(Error::Input(format!("the masks need {expected} weights, got {actual}")));
        }
        let (kernel, table) = (features.kernel.clone(), features.build_table(&weights));
        Ok(Self { kernel, weights: Weights::Features(Box::new(features), weights), table, bias })
    }

    /// Creates a model from the signed coefficient of each support vector.
    pub fn from_support_vectors(
        supports: SupportVectors,
        coefficients: Vec<f64>,
        bias: f64,
    ) -> Self {
        let kernel = supports.kernel.clone();
        let table =
            if kernel.gamma.is_some() { Vec::new() } else { supports.build_table(&coefficients) };
        Self { kernel, weights: Weights::Supports(Box::new(supports), coefficients), table, bias }
    }

    fn score(&self, bases: &[u8], kmers: &mut Kmers) -> Option<f64> {
        self.kernel.extract_kmers(bases, kmers);
        let scale = Some(self.kernel.compute_scale(kmers)).filter(|&scale| scale > 0.0)?;
        let sum: f64 = match &self.weights {
            Weights::Supports(supports, coefficients) if self.table.is_empty() => {
                let cosines = supports.compute_cosines(kmers, scale).into_iter();
                cosines.zip(coefficients).map(|(cosine, c)| c * self.kernel.apply_rbf(cosine)).sum()
            }
            _ => {
                let lookup = |index| f64::from(self.table[index]);
                let terms = kmers.forward().map(|(k, w)| w * lookup(k.index(self.kernel.length)));
                scale * terms.sum::<f64>()
            }
        };
        Some(sum + self.bias)
    }

    fn map_sequences<T: Send, I: IntoIterator<Item = T>>(
        &self,
        sequences: &Sequences,
        job: &Job,
        task: impl Fn(&[u8], &mut Kmers) -> I + Sync,
    ) -> Result<Vec<T>> {
        map_chunks(sequences.len(), 64, job, |chunk| {
            let (mut kmers, mut results) = (Kmers::default(), Vec::new());
            for bases in chunk.map(|sequence| sequences.get(sequence)) {
                job.check_cancelled()?;
                results.extend(task(bases, &mut kmers));
                job.add_progress(bases.len());
            }
            Ok(results)
        })
    }

    /// Returns the score of each sequence, or NaN if it has no k-mer.
    pub fn predict(&self, sequences: &Sequences, job: &Job) -> Result<Vec<f64>> {
        self.map_sequences(sequences, job, |bases, kmers| {
            [self.score(bases, kmers).unwrap_or(f64::NAN)]
        })
    }

    /// Sums the standalone scores of each sequence's k-mers; NaN if it has no k-mer.
    pub fn sum_kmer_scores(&self, sequences: &Sequences, job: &Job) -> Result<Vec<f64>> {
        self.map_sequences(sequences, job, |bases, kmers| {
            let scores = bases.windows(self.kernel.length).filter_map(|k| self.score(k, kmers));
            [scores.reduce(|sum, score| sum + score).unwrap_or(f64::NAN)]
        })
    }

    /// Scores each base at each position. Invalid for an RBF kernel, which has no table.
    pub fn predict_substitutions(&self, sequences: &Sequences, job: &Job) -> Result<Vec<f64>> {
        let task = |i| score_substitutions(&self.kernel, &self.table, sequences.get(i), job);
        let scores = job.map(sequences.len(), task)?.concat().into_flattened();
        Ok(scores.into_iter().map(|score| score + self.bias).collect())
    }

    /// Computes the actual or hypothetical attribution of each base at each position.
    pub fn compute_attributions(&self, sequences: &Sequences, job: &Job) -> Result<Vec<[f64; 4]>> {
        self.map_sequences(sequences, job, |bases, kmers| {
            self.kernel.extract_kmers(bases, kmers);
            let (scale, mut out) = (self.kernel.compute_scale(kmers), vec![[0.0; 4]; bases.len()]);
            match &self.weights {
                Weights::Features(features, w) => {
                    features.add_attributions(w, kmers, scale, &mut out)
                }
                Weights::Supports(supports, w) => {
                    supports.add_attributions(w, kmers, scale, &mut out)
                }
            }
            out
        })
    }
}
