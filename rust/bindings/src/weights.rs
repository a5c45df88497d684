//! A collection of weights with their backgrounds.

use std::borrow::Cow;
use std::sync::Arc;

use motifscan_core::background::Background;
use motifscan_core::distribution::approximate_tails;
use motifscan_core::scan::{Collection, Strands, calibration};
use motifscan_core::weights::{self, Matrix};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::job::{Job, to_py_err};
use crate::sequences::Source;

type Motif<'py> = (String, PyReadonlyArray2<'py, f64>, bool, String, usize);
type ErrTable<'py> = (Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<u64>>, u64, bool);

pub fn parse_strands(name: &str) -> Strands {
    match name {
        "+" => Strands::Plus,
        "-" => Strands::Minus,
        _ => Strands::Both,
    }
}

/// The weights of many motifs against their backgrounds.
#[pyclass(frozen, module = "motifscan._core")]
pub struct Weights(pub Arc<Collection>);

#[pymethods]
impl Weights {
    /// Creates the collection. Each motif is (identifier, matrix, is log-odds, strands, index in
    /// `backgrounds`).
    #[new]
    fn new(
        py: Python,
        motifs: &Bound<PyAny>,
        pseudocount: f64,
        backgrounds: Vec<Vec<f64>>,
        job: &Job,
    ) -> PyResult<Self> {
        let chains =
            backgrounds.iter().map(|frequencies| Background::new(frequencies).map(Arc::new));
        let chains = chains.collect::<Result<Vec<_>, _>>().map_err(to_py_err)?;
        let mut backgrounds = Vec::new();
        let (mut ids, mut matrices, mut strands) = (Vec::new(), Vec::new(), Vec::new());
        for motif in motifs.try_iter()? {
            let (id, matrix, is_log_odds, strand, background_index): Motif = motif?.extract()?;
            ids.push(id);
            backgrounds.push(Arc::clone(&chains[background_index]));
            matrices.push((to_row_major(&matrix), matrix.shape()[1] == 16, is_log_odds));
            strands.push(parse_strands(&strand));
        }
        let weights = move |i: usize, background: &Background| {
            let (ref values, is_dinucleotide, is_log_odds) = matrices[i];
            weights::Weights::new(
                Matrix { values, is_dinucleotide, is_log_odds },
                pseudocount,
                background,
            )
        };
        let collection =
            job.run_detached(py, |job| Collection::new(ids, strands, backgrounds, weights, job))?;
        Ok(Self(Arc::new(collection)))
    }

    /// Returns the minimum finite score and the maximum score of each motif.
    fn get_score_ranges(&self) -> (Vec<f64>, Vec<f64>) {
        self.0.weights.iter().map(|w| (w.score(w.span()), w.score(0))).unzip()
    }

    /// Computes the row-major p-values of `scores`, which has one row per motif; NaN gives 1.
    fn compute_pvalues<'py>(
        &self,
        py: Python<'py>,
        scores: PyReadonlyArray2<f64>,
        job: &Job,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let (motifs, scores) = (Arc::clone(&self.0), to_row_major(&scores));
        Ok(job
            .run_detached(py, move |job| motifs.compute_score_pvalues(&scores, job))?
            .into_pyarray(py))
    }

    /// Approximates `compute_pvalues` on a grid of `step` bits, which is fast for any score.
    fn approximate_pvalues<'py>(
        &self,
        py: Python<'py>,
        scores: PyReadonlyArray2<f64>,
        step: f64,
        job: &Job,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let (motifs, column_count, scores) =
            (Arc::clone(&self.0), scores.shape()[1], to_row_major(&scores));
        let pvalues = job.run_detached(py, move |job| {
            motifs.map(job, |i, weights| {
                approximate_tails(
                    weights,
                    &motifs.backgrounds[i],
                    &scores[i * column_count..][..column_count],
                    step,
                    job,
                )
            })
        })?;
        Ok(pvalues.concat().into_pyarray(py))
    }

    /// Returns, per motif: thresholds, the window count at or above each, the total window count,
    /// and whether no window scores lower.
    fn compute_err_tables<'py>(
        &self,
        py: Python<'py>,
        source: Source,
        fractions: Vec<f64>,
        background_estimate: Vec<f64>,
        job: &Job,
    ) -> PyResult<Vec<ErrTable<'py>>> {
        let (motifs, background_estimate) =
            (Arc::clone(&self.0), Background::new(&background_estimate).map_err(to_py_err)?);
        let records = source.open(py, job)?;
        let tables = job.run_detached(py, move |job| {
            calibration::build_err_tables(&motifs, &fractions, &background_estimate, records, job)
        })?;
        let convert = |table: calibration::ErrTable| {
            (
                table.scores.into_pyarray(py),
                table.counts.into_pyarray(py),
                table.window_count,
                table.is_complete,
            )
        };
        Ok(tables.into_iter().map(convert).collect())
    }
}

/// Borrows `matrix` in row-major order, copying only if it has another layout.
pub fn as_row_major<'a, T: numpy::Element + Copy>(matrix: &'a PyReadonlyArray2<T>) -> Cow<'a, [T]> {
    let view = matrix.as_array();
    view.to_slice().map_or_else(|| view.iter().copied().collect(), Cow::Borrowed)
}

/// Copies `matrix` in row-major order.
pub fn to_row_major<T: numpy::Element + Copy>(matrix: &PyReadonlyArray2<T>) -> Vec<T> {
    as_row_major(matrix).into_owned()
}
