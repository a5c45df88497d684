//! Curves and their areas.

use motifscan_core::curve::{self, Curve, Metric};
use motifscan_core::{pairs, quantile_bins};
use numpy::{
    Element, IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::job::Job;
use crate::weights::as_row_major;

type Floats<'py> = Bound<'py, PyArray1<f64>>;

fn parse_metrics(metric_specs: Vec<(String, Option<f64>)>) -> PyResult<Vec<Metric>> {
    let metric = |(name, value): (String, Option<f64>)| match (name.as_str(), value) {
        ("auroc", _) => Ok(Metric::Auroc),
        ("auprc", _) => Ok(Metric::Auprc),
        ("average_precision", _) => Ok(Metric::AveragePrecision),
        ("partial_auroc", Some(rate)) => Ok(Metric::PartialAuroc(rate)),
        ("pauprc", Some(floor)) => Ok(Metric::Pauprc(floor)),
        ("sensitivity", Some(rate)) => Ok(Metric::Sensitivity(rate)),
        ("f1", threshold) => Ok(Metric::F1(threshold)),
        _ => Err(PyValueError::new_err(name)),
    };
    metric_specs.into_iter().map(metric).collect()
}

/// Returns the thresholds and the cumulative positives and negatives, starting at the origin.
#[pyfunction]
pub fn compute_curve_points<'py>(
    py: Python<'py>,
    positives: PyReadonlyArray1<f64>,
    negatives: PyReadonlyArray1<f64>,
    job: &Job,
) -> PyResult<[Floats<'py>; 3]> {
    let (positives, negatives) = (positives.as_array().to_vec(), negatives.as_array().to_vec());
    let points = job.run_detached(py, move |_| Ok(Curve::new(&positives, &negatives).0))?;
    let column =
        |field: fn(&curve::Point) -> f64| PyArray1::from_iter(py, points.iter().map(field));
    Ok([column(|p| p.threshold), column(|p| p.positives), column(|p| p.negatives)])
}

/// Computes the metrics for each row of `scores` and each pair in `top_counts`. The first
/// `positive_count` columns are the positives.
#[pyfunction]
pub fn compute_metrics<'py>(
    scores: PyReadonlyArray2<'py, f64>,
    positive_count: usize,
    top_counts: Vec<(usize, usize)>,
    metric_specs: Vec<(String, Option<f64>)>,
    job: &Job,
) -> PyResult<Floats<'py>> {
    let metrics = parse_metrics(metric_specs)?;
    map_rows(&scores, job, |row| {
        let (positives, negatives) = row.split_at(positive_count);
        curve::compute_metrics(positives, negatives, &top_counts, &metrics)
    })
}

/// Computes the metrics for each row of `scores` and each bootstrap replicate.
#[pyfunction]
pub fn bootstrap_metrics<'py>(
    py: Python<'py>,
    scores: PyReadonlyArray2<f64>,
    classes: (usize, Vec<usize>),
    metric_specs: Vec<(String, Option<f64>)>,
    replicate_count: usize,
    seed: u64,
    job: &Job,
) -> PyResult<Floats<'py>> {
    let (metrics, scores, classes) =
        (parse_metrics(metric_specs)?, as_row_major(&scores), (classes.0, &classes.1[..]));
    let task = |job: &_| {
        curve::bootstrap_metrics(&scores, classes, &metrics, (replicate_count, seed), job)
    };
    Ok(job.run_scoped(py, task)?.into_pyarray(py))
}

/// Applies `task` to each row of `matrix` and concatenates the results.
fn map_rows<'py, T: Element + Copy + Sync, U: Element + Clone + Send>(
    matrix: &PyReadonlyArray2<'py, T>,
    job: &Job,
    task: impl Fn(&[T]) -> Vec<U> + Sync,
) -> PyResult<Bound<'py, PyArray1<U>>> {
    let (py, shape, values) = (matrix.py(), matrix.shape().to_vec(), as_row_major(matrix));
    let row = |row: usize| Ok(task(&values[row * shape[1]..][..shape[1]]));
    Ok(job.run_scoped(py, |job| job.map(shape[0], row))?.concat().into_pyarray(py))
}

/// Computes DeLong's weighted placement of each score among those of the other class.
#[pyfunction]
pub fn compute_placements<'py>(
    scores: PyReadonlyArray2<'py, f64>,
    positive_count: usize,
    weights: PyReadonlyArray1<f64>,
    job: &Job,
) -> PyResult<Floats<'py>> {
    let weights = weights.as_slice()?;
    map_rows(&scores, job, |row| curve::compute_placements(row, positive_count, weights))
}

/// Returns the number of cutoffs that each score reaches; they select its row's `top_fractions`.
#[pyfunction]
pub fn assign_quantile_bins<'py>(
    scores: PyReadonlyArray2<'py, f64>,
    top_fractions: Vec<f64>,
    job: &Job,
) -> PyResult<Bound<'py, PyArray1<u8>>> {
    map_rows(&scores, job, |row| quantile_bins::assign_bins(row, &top_fractions))
}

/// Sums, for each row and bin, the `vectors` of the columns in that bin or above.
#[pyfunction]
pub fn sum_by_quantile_bin<'py>(
    bins: PyReadonlyArray2<'py, u8>,
    bin_count: usize,
    vectors: PyReadonlyArray2<f64>,
    job: &Job,
) -> PyResult<Floats<'py>> {
    let vectors = as_row_major(&vectors);
    map_rows(&bins, job, |row| quantile_bins::sum_by_bin(row, bin_count, &vectors))
}

/// Maps each score to the value of the highest threshold that it reaches, or 0.
#[pyfunction]
pub fn evaluate_step_function<'py>(
    thresholds: PyReadonlyArray1<'py, f64>,
    values: PyReadonlyArray1<f64>,
    scores: PyReadonlyArray1<f64>,
) -> PyResult<Floats<'py>> {
    let py = thresholds.py();
    let (thresholds, values, scores) =
        (thresholds.as_slice()?, values.as_slice()?, scores.as_slice()?);
    Ok(py.detach(|| curve::evaluate_step_function(thresholds, values, scores)).into_pyarray(py))
}

/// Computes the joint pAUPRC of `pairs` of rows of `levels`. The first `positive_count` columns are
/// the positives.
#[pyfunction]
pub fn compute_joint_areas<'py>(
    py: Python<'py>,
    levels: PyReadonlyArray2<u16>,
    positive_count: usize,
    pairs: PyReadonlyArray2<u32>,
    job: &Job,
) -> PyResult<Floats<'py>> {
    let (sizes, levels, pairs) = (
        (positive_count, levels.shape()[1] - positive_count),
        as_row_major(&levels),
        as_row_major(&pairs),
    );
    Ok(job
        .run_scoped(py, move |job| {
            pairs::compute_joint_areas(&levels, sizes, pairs.as_chunks().0, job)
        })?
        .into_pyarray(py))
}
