//! The cross-entropy of soft labels under logit = covariates + ln(1 + e^gain * mean odds).
//!
//! This is Dimont's objective (Grau et al. 2013).

use super::examples::Examples;
use super::lbfgs;
use super::windows::{Matrix, Tile};
use crate::error::Result;
use crate::parallel::Job;

/// A motif and its coefficients in the logit.
#[derive(Debug, Clone)]
pub struct Parameters {
    /// The alphabet size: 4 for bases, 16 for dinucleotides.
    pub alphabet_size: usize,
    /// The rows of log-odds, then the gain, then a coefficient per covariate.
    pub values: Vec<f64>,
    /// The prior's pseudocount for each log-odds. All are positive.
    pub pseudocounts: Vec<f64>,
}

/// Computes the unpenalized cross-entropy and its gradient.
pub fn compute_loss(
    examples: &Examples,
    values: &[f64],
    alphabet_size: usize,
    job: &Job,
) -> Result<(f64, Vec<f64>)> {
    let (weights, rest) = values.split_at(values.len() - 1 - examples.covariate_count());
    let (matrix, gain, coefficients) =
        (Matrix::new(weights, alphabet_size), rest[0].exp(), &rest[1..]);
    let chunks = examples.tile_chunks();
    let partials = job.map(chunks.len(), |chunk| {
        let (mut tile, mut counts, mut derivatives) =
            (Tile::default(), matrix.allocate_counts(), Vec::new());
        let (mut loss, mut sums) = (0.0, vec![0.0; rest.len()]);
        for sequences in chunks[chunk] {
            tile.score_windows(examples, sequences.clone(), &matrix, None);
            derivatives.clear();
            for (i, mean) in sequences.clone().zip(&tile.means) {
                let row = &examples.covariates[i * coefficients.len()..][..coefficients.len()];
                let (baseline, odds_increase) = (lbfgs::dot(row, coefficients), 1.0 + gain * mean);
                let (odds, label) = (baseline.exp() * odds_increase, examples.labels[i]);
                loss += (1.0 + odds).ln() - if label > 0.0 { label * odds.ln() } else { 0.0 };
                let residual = odds / (1.0 + odds) - label;
                derivatives.push(residual * gain / odds_increase);
                sums[0] += residual * gain / odds_increase * mean;
                sums[1..].iter_mut().zip(row).for_each(|(sum, value)| *sum += residual * value);
            }
            tile.accumulate_counts(&derivatives, &matrix, &mut counts);
        }
        Ok((loss, [matrix.compute_gradient(&counts), sums].concat()))
    })?;
    let mut total = (0.0, vec![0.0; values.len()]);
    for (loss, gradient) in partials {
        total.0 += loss;
        total.1.iter_mut().zip(gradient).for_each(|(sum, partial)| *sum += partial);
    }
    Ok(total)
}

/// Adds the penalty and gradient of a Dirichlet prior on the softmax of each row of log-odds.
fn add_prior(start: &Parameters, values: &[f64], loss: &mut f64, gradient: &mut [f64]) {
    // Keeps the gain and coefficients finite when the classes are separable.
    const L2_PENALTY: f64 = 0.01;
    let rows =
        values.chunks(start.alphabet_size).zip(start.pseudocounts.chunks(start.alphabet_size));
    for ((row, counts), gradients) in rows.zip(gradient.chunks_mut(start.alphabet_size)) {
        let log_sum = row.iter().map(|weight| weight.exp()).sum::<f64>().ln();
        let total: f64 = counts.iter().sum();
        for ((weight, count), partial) in row.iter().zip(counts).zip(gradients) {
            // Relative to the prior's mode, so that the loss remains a measure of progress.
            *loss += count * ((count / total).ln() - (weight - log_sum));
            *partial += total * (weight - log_sum).exp() - count;
        }
    }
    for (partial, value) in gradient.iter_mut().zip(values).skip(start.pseudocounts.len()) {
        *loss += 0.5 * L2_PENALTY * value * value;
        *partial += L2_PENALTY * value;
    }
}

/// Optimizes each of `starts` for up to `max_iterations` and returns the fitted values.
pub fn fit_motifs(
    examples: &Examples,
    starts: &[Parameters],
    max_iterations: usize,
    job: &Job,
) -> Result<Vec<Vec<f64>>> {
    // Parallelize over either the starts or the sequences.
    let serial_job = Job::new(1);
    let inner_job = if starts.len() > 1 { &serial_job } else { job };
    job.map(starts.len(), |index| {
        let start = &starts[index];
        let (_, values) = lbfgs::minimize(start.values.clone(), max_iterations, |values| {
            job.check_cancelled()?;
            let (mut loss, mut gradient) =
                compute_loss(examples, values, start.alphabet_size, inner_job)?;
            add_prior(start, values, &mut loss, &mut gradient);
            Ok((loss, gradient))
        })?;
        Ok(values)
    })
}
