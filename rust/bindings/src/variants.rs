//! Variant effects.

use std::sync::Arc;

use motifscan_core::scan::substitutions;
use motifscan_core::scan::variants::{Site, Variant, compute_effects};
use numpy::{PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::job::Job;
use crate::scan::Scanner;
use crate::sequences::Sequences;
use crate::weights::{Weights, to_row_major};

/// Returns columns of variant effects. A row of `ref_spans` is (context index, start, end).
#[pyfunction]
pub fn score_variants<'py>(
    py: Python<'py>,
    scanner: &Scanner,
    weights: &Weights,
    contexts: &Sequences,
    ref_spans: PyReadonlyArray2<u64>,
    alts: &Sequences,
    job: &Job,
) -> PyResult<Bound<'py, PyDict>> {
    let (scanner, motifs) = (Arc::clone(&scanner.0), Arc::clone(&weights.0));
    let (contexts, alts) = (Arc::clone(&contexts.0), Arc::clone(&alts.0));
    let ref_spans = ref_spans.as_slice()?.as_chunks::<3>().0.to_vec();
    let results = job.run_detached(py, move |job| {
        let variant = |([context, start, end], alt): ([u64; 3], _)| Variant {
            context: contexts.get(context as usize),
            replaced: start as usize..end as usize,
            alt,
        };
        let variants: Vec<_> = ref_spans.into_iter().zip(alts.iter()).map(variant).collect();
        compute_effects(&motifs, &scanner, &variants, job)
    })?;
    let columns = PyDict::new(py);
    columns.set_item("variant", PyArray1::from_iter(py, results.iter().map(|e| e.variant)))?;
    columns.set_item("motif", PyArray1::from_iter(py, results.iter().map(|e| e.motif)))?;
    let missing_site =
        Site { score: f32::NAN, pvalue: f64::NAN, offset: 0, is_minus_strand: false };
    for (i, allele) in ["ref", "alt"].into_iter().enumerate() {
        let sites = || results.iter().map(|effect| effect.sites[i].unwrap_or(missing_site));
        let score = PyArray1::from_iter(py, sites().map(|site| site.score));
        let pvalue = PyArray1::from_iter(py, sites().map(|site| site.pvalue));
        let offset = PyArray1::from_iter(py, sites().map(|site| site.offset));
        let strand = PyArray1::from_iter(py, sites().map(|site| u8::from(site.is_minus_strand)));
        columns.set_item(allele, (score, pvalue, offset, strand))?;
    }
    Ok(columns)
}

/// Computes the best hit or occupancy for each motif, position and substituted base.
#[pyfunction]
pub fn score_substitutions<'py>(
    py: Python<'py>,
    weights: &Weights,
    sequences: &Sequences,
    use_best_hit: bool,
    job: &Job,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let task =
        |job: &_| substitutions::score_substitutions(&weights.0, &sequences.0, use_best_hit, job);
    Ok(PyArray1::from_vec(py, job.run_scoped(py, task)?))
}

/// Estimates the upper tail at each step of |log10 ratio| for `motifs`, each an index and a
/// probability matrix.
#[pyfunction]
pub fn compute_ratio_probabilities<'py>(
    py: Python<'py>,
    weights: &Weights,
    motifs: Vec<(usize, PyReadonlyArray2<f64>)>,
    base_frequencies: [f64; 4],
    job: &Job,
) -> PyResult<Bound<'py, PyArray1<f32>>> {
    let motifs: Vec<_> =
        motifs.iter().map(|(motif, matrix)| (*motif, to_row_major(matrix))).collect();
    let probabilities = job.run_scoped(py, |job| {
        job.map(motifs.len(), |i| {
            substitutions::estimate_ratio_tails(
                &weights.0,
                motifs[i].0,
                motifs[i].1.as_chunks().0,
                base_frequencies,
                job,
            )
        })
    })?;
    Ok(PyArray1::from_vec(py, probabilities.concat()))
}
