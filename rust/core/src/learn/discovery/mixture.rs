//! Aligns a motif's sites by expectation maximization, with at most one site per sequence.
//!
//! The background is a first-order Markov chain per sequence, so composition is not a motif. It is
//! corrected for k-mers enriched in unbound sequences, such as linkers and repeats.

use std::ops::Range;
use std::sync::Arc;

use super::examples::Examples;
use super::spectrum::{MAX_K, Spectrum};
use super::windows::{Matrix, Site, Tile};
use crate::alphabet::NON_ACGT;
use crate::error::Result;
use crate::parallel::Job;

/// The pseudocount total with which pooled dinucleotide frequencies enter each sequence's chain.
const POOLED_WEIGHT: f64 = 50.0;
/// Added to a k-mer's observed and expected counts, to suppress random enrichment.
const KMER_PSEUDOCOUNT: f64 = 20.0;
const BASE_PSEUDOCOUNT: f64 = 0.25;
/// Windows with a lower posterior probability are not counted.
const MIN_POSTERIOR: f64 = 2e-3;
/// Keeps the odds of a window within single precision.
const MAX_FACTOR: f32 = 1e12;
const MAX_SITE_FRACTION: f64 = 0.98;

/// Bound sequences and their background probabilities.
pub struct Mixture {
    bound: Arc<Examples>,
    /// A window's uniform probability over its background probability is the prefix factor at its
    /// start, which covers `MAX_K - 1` bases, times the step factor at each later base.
    prefixes: Vec<f32>,
    steps: Vec<f32>,
    /// The frequencies of A, C, G and T in each sequence.
    base_freqs: Vec<[f64; 4]>,
}

/// The expected sites of a motif.
#[derive(Debug, Clone)]
pub struct Alignment {
    /// The base counts at each position of the sites and their flanks.
    pub counts: Vec<[f64; 4]>,
    /// The frequencies of A, C, G and T in the sequences that contain the sites.
    pub background: [f64; 4],
    /// The fraction of sequences that contain a site.
    pub site_fraction: f64,
}

impl Mixture {
    /// Estimates the background. The labels of `bound` are its sequence weights.
    pub fn new(bound: Arc<Examples>, unbound: &Examples) -> Self {
        let (pooled, controls) = (
            Spectrum::from_examples(&bound).compute_frequencies(2),
            Spectrum::from_examples(unbound),
        );
        let [prefix_ratios, ratios] =
            [MAX_K - 1, MAX_K].map(|length| controls.compute_enrichments(length, KMER_PSEUDOCOUNT));
        let size = bound.codes.len();
        let (mut prefixes, mut steps, mut base_freqs) =
            (vec![0.0; size], vec![0.0; size], Vec::new());
        for span in &bound.spans {
            let pairs = estimate_dinucleotides(&bound, span, &pooled);
            let freqs: [f64; 4] = std::array::from_fn(|b| pairs[4 * b..][..4].iter().sum());
            let transitions: [f64; 16] = std::array::from_fn(|p| 4.0 * pairs[p] / freqs[p / 4]);
            for i in span.clone().filter(|&i| usize::from(bound.run_lengths[i]) >= MAX_K) {
                let kmer = bound.get_kmer(i, MAX_K);
                let transition = |from_end: usize| transitions[kmer >> (2 * from_end) & 15];
                let first = 4.0 * freqs[kmer >> (2 * (MAX_K - 1))];
                let prefix = first * (1..MAX_K - 1).map(transition).product::<f64>();
                prefixes[i] = (prefix * prefix_ratios[kmer >> 2]).recip() as f32;
                steps[i + MAX_K - 1] =
                    (prefix_ratios[kmer >> 2] / (transition(0) * ratios[kmer])) as f32;
            }
            base_freqs.push(freqs);
        }
        Self { bound, prefixes, steps, base_freqs }
    }

    /// Refines a motif that occurs in `fraction` of the sequences.
    ///
    /// The last iteration also counts `flank` bases on each side, which do not affect site scores.
    pub fn align_sites(
        &self,
        mut probabilities: Vec<[f64; 4]>,
        mut fraction: f64,
        iterations: usize,
        flank: usize,
        job: &Job,
    ) -> Result<Alignment> {
        let factors = self.compute_factors(probabilities.len());
        for _ in 1..iterations {
            job.check_cancelled()?;
            let alignment = self.estimate_counts(&probabilities, fraction, &factors, 0);
            probabilities = alignment.counts.iter().map(smooth_counts).collect();
            fraction = alignment.site_fraction;
        }
        Ok(self.estimate_counts(&probabilities, fraction, &factors, flank))
    }

    /// Computes each window's uniform probability over its background probability.
    fn compute_factors(&self, width: usize) -> Vec<f32> {
        let mut factors = self.prefixes.clone();
        for offset in MAX_K - 1..width {
            for (factor, step) in factors.iter_mut().zip(&self.steps[offset..]) {
                *factor = (*factor * step).min(MAX_FACTOR);
            }
        }
        factors
    }

    fn estimate_counts(
        &self,
        motif: &[[f64; 4]],
        fraction: f64,
        factors: &[f32],
        flank: usize,
    ) -> Alignment {
        let weights: Vec<f64> = motif.as_flattened().iter().map(|p| p.ln()).collect();
        let (matrix, prior_odds) = (Matrix::new(&weights, 4), fraction / (1.0 - fraction));
        // Indexed by strand, position and code. The minus strand is reverse-complemented last.
        let mut counts =
            [0, 1].map(|_| vec![[0.0; NON_ACGT as usize + 1]; motif.len() + 2 * flank]);
        let (mut tile, mut background, mut site_count) = (Tile::default(), [0.0; 4], 0.0);
        for sequences in &self.bound.tiles {
            tile.score_windows(&self.bound, sequences.clone(), &matrix, Some(factors));
            for (i, sequence) in sequences.clone().enumerate() {
                let (posterior, label) =
                    (prior_odds / (1.0 + prior_odds * tile.means[i]), self.bound.labels[sequence]);
                site_count += label * posterior * tile.means[i];
                tile.for_each_site(i, sequence, MIN_POSTERIOR / posterior, |site| {
                    let weight = label * posterior * site.odds;
                    self.count_site(
                        site,
                        weight,
                        flank,
                        &mut counts[usize::from(site.is_minus_strand)],
                    );
                    for (base, p) in self.base_freqs[sequence].iter().enumerate() {
                        background[if site.is_minus_strand { 3 - base } else { base }] +=
                            weight * p;
                    }
                });
            }
        }
        let [plus, minus] = counts;
        let merge = |(a, b): (&[f64; 5], &[f64; 5])| [0, 1, 2, 3].map(|n| a[n] + b[3 - n]);
        let label_sum: f64 = self.bound.labels.iter().sum();
        Alignment {
            counts: plus.iter().zip(minus.iter().rev()).map(merge).collect(),
            background: smooth_counts(&background),
            site_fraction: (site_count / label_sum.max(1.0)).clamp(1e-6, MAX_SITE_FRACTION),
        }
    }

    /// Adds the bases of `site`, and those of its flanks within the sequence, to `counts`.
    fn count_site(&self, site: Site, weight: f64, flank: usize, counts: &mut [[f64; 5]]) {
        let codes = &self.bound.codes[self.bound.spans[site.sequence].clone()];
        let columns = counts.iter_mut().skip(flank.saturating_sub(site.start));
        for (column, &code) in columns.zip(&codes[site.start.saturating_sub(flank)..]) {
            column[usize::from(code)] += weight;
        }
    }
}

/// Estimates one sequence's dinucleotide frequencies, shrunk towards `pooled`.
fn estimate_dinucleotides(examples: &Examples, span: &Range<usize>, pooled: &[f64]) -> [f64; 16] {
    let mut pairs: [f64; 16] = std::array::from_fn(|pair| POOLED_WEIGHT * pooled[pair]);
    for i in span.clone().filter(|&i| examples.run_lengths[i] >= 2) {
        let pair = examples.get_kmer(i, 2);
        let reverse = if examples.both_strands { 15 - 4 * (pair % 4) - pair / 4 } else { pair };
        pairs[pair] += 0.5;
        pairs[reverse] += 0.5;
    }
    let total: f64 = pairs.iter().sum();
    pairs.map(|count| count / total)
}

fn smooth_counts(counts: &[f64; 4]) -> [f64; 4] {
    let total = counts.iter().sum::<f64>() + 4.0 * BASE_PSEUDOCOUNT;
    counts.map(|count| (count + BASE_PSEUDOCOUNT) / total)
}
