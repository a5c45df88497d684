//! Score histograms, best-site positions, and windows that overhang sequence ends.

use std::sync::Arc;

use motifscan_core::binomial;
use motifscan_core::scan::{centrality, histogram, overhang};
use motifscan_core::simd;
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::job::Job;
use crate::sequences::{Sequences, Source};
use crate::weights::Weights;

type Floats<'py> = Bound<'py, PyArray1<f64>>;
type Histogram<'py> = (i64, Bound<'py, PyArray1<u64>>, f64);

/// Returns, per motif pool: the top edge in steps, the counts in descending bins, and the best
/// score.
#[pyfunction]
pub fn compute_histograms<'py>(
    py: Python<'py>,
    weights: &Weights,
    pools: Vec<usize>,
    steps: Vec<f64>,
    source: Source,
    job: &Job,
) -> PyResult<Vec<Histogram<'py>>> {
    let (motifs, records) = (Arc::clone(&weights.0), source.open(py, job)?);
    let histograms = job.run_detached(py, move |job| {
        histogram::compute_histograms(&motifs, &pools, &steps, records, simd::level(), job)
    })?;
    Ok(histograms
        .into_iter()
        .map(|h| (h.top_edge, h.counts.into_pyarray(py), h.max_score))
        .collect())
}

/// Returns the motif-major best-site counts at each of `length` starts, and each motif's
/// centrality.
#[pyfunction]
pub fn compute_centrality<'py>(
    py: Python<'py>,
    weights: &Weights,
    thresholds: Vec<f64>,
    sequences: &Sequences,
    length: usize,
    job: &Job,
) -> PyResult<(Floats<'py>, Vec<(f64, usize)>)> {
    let (motifs, records) =
        (Arc::clone(&weights.0), Arc::clone(&sequences.0).into_records(&job.core));
    let (counts, tests) = job.run_detached(py, move |job| {
        let counts = centrality::count_best_sites(
            &motifs,
            &thresholds,
            records,
            length,
            simd::level(),
            job,
        )?;
        let tests = motifs.map(job, |i, weights| {
            let start_count = (length + 1).saturating_sub(weights.width());
            Ok(centrality::compute_centrality(&counts[i * length..][..start_count]))
        })?;
        Ok((counts, tests))
    })?;
    Ok((counts.into_pyarray(py), tests))
}

/// Returns, motif-major, each sequence's best score among the windows that overhang its ends.
#[pyfunction]
pub fn score_overhangs<'py>(
    py: Python<'py>,
    weights: &Weights,
    sequences: &Sequences,
    job: &Job,
) -> PyResult<Floats<'py>> {
    let (motifs, sequences) = (Arc::clone(&weights.0), Arc::clone(&sequences.0));
    Ok(job
        .run_detached(py, move |job| overhang::score_overhangs(&motifs, &sequences, job))?
        .into_pyarray(py))
}

/// Computes ln P(X >= successes) for each pair of `successes` and `probabilities`.
#[pyfunction]
pub fn compute_ln_binomial_tails(
    successes: Vec<f64>,
    trials: f64,
    probabilities: Vec<f64>,
) -> Vec<f64> {
    let tail = |(successes, probability)| binomial::ln_upper_tail(successes, trials, probability);
    successes.into_iter().zip(probabilities).map(tail).collect()
}
