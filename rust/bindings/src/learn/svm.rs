//! Gapped k-mer SVMs.

use std::sync::Arc;

use motifscan_core::error::Result;
use motifscan_core::learn::svm::{
    self, Features, MismatchWeighting, Model, Problem, SupportVectors,
};
use motifscan_core::{parallel, sequences};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::job::{Job, to_py_err};
use crate::sequences::Sequences;

type Array<'py, T> = Bound<'py, PyArray1<T>>;
/// The weights, the bias, and whether the solver converged.
type Solution<'py, T> = (Array<'py, T>, f64, bool);

/// A gapped k-mer kernel.
#[pyclass(frozen, module = "motifscan._core.learn")]
pub struct Kernel(svm::Kernel);

#[pymethods]
impl Kernel {
    #[new]
    fn new(
        mismatches: &str,
        sizes: [usize; 3],
        both_strands: bool,
        gamma: Option<f64>,
        centre: Option<(u8, f64)>,
    ) -> PyResult<Self> {
        let mismatches = match mismatches {
            "counts" => MismatchWeighting::Counts,
            "estimated" => MismatchWeighting::Estimated,
            _ => MismatchWeighting::Truncated,
        };
        svm::Kernel::new(mismatches, sizes, both_strands, gamma, centre)
            .map(Self)
            .map_err(to_py_err)
    }

    /// Samples up to `count` of the kernel's masks.
    fn draw_masks(&self, count: usize, seed: u64) -> Vec<u16> {
        svm::draw_masks(&self.0, count, seed)
    }
}

/// Fits the weight of each gapped k-mer. `problem` is (positive count, costs, tolerance).
#[pyfunction]
pub fn train_linear<'py>(
    py: Python<'py>,
    kernel: &Kernel,
    masks: Vec<u16>,
    sequences: &Sequences,
    problem: (usize, [f64; 2], f64),
    seed: u64,
    job: &Job,
) -> PyResult<Solution<'py, f32>> {
    let (kernel, sequences) = (kernel.0.clone(), Arc::clone(&sequences.0));
    let solution = job.run_detached(py, move |job| {
        svm::train_linear(
            &Features::new(kernel, masks)?,
            &sequences,
            &to_problem(problem),
            seed,
            job,
        )
    })?;
    Ok((PyArray1::from_vec(py, solution.weights), solution.bias, solution.converged))
}

/// Fits the signed coefficient of each sequence, caching up to `cache_bytes` of kernel rows.
#[pyfunction]
pub fn train_exact<'py>(
    py: Python<'py>,
    kernel: &Kernel,
    sequences: &Sequences,
    problem: (usize, [f64; 2], f64),
    cache_bytes: usize,
    job: &Job,
) -> PyResult<Solution<'py, f64>> {
    let (kernel, sequences) = (kernel.0.clone(), Arc::clone(&sequences.0));
    let solution = job.run_detached(py, move |job| {
        svm::train_exact(
            &SupportVectors::new(kernel, sequences, job)?,
            &to_problem(problem),
            cache_bytes,
            job,
        )
    })?;
    Ok((PyArray1::from_vec(py, solution.weights), solution.bias, solution.converged))
}

fn to_problem((positive_count, costs, tolerance): (usize, [f64; 2], f64)) -> Problem {
    Problem { positive_count, costs, tolerance }
}

/// An SVM prepared for scoring.
#[pyclass(frozen, module = "motifscan._core.learn")]
pub struct Svm(Arc<Model>);

#[pymethods]
impl Svm {
    #[staticmethod]
    fn from_weights(
        py: Python,
        kernel: &Kernel,
        masks: Vec<u16>,
        weights: PyReadonlyArray1<f32>,
        bias: f64,
        job: &Job,
    ) -> PyResult<Self> {
        let (kernel, weights) = (kernel.0.clone(), weights.as_slice()?.to_vec());
        let model = job.run_detached(py, move |_| {
            Model::from_features(Features::new(kernel, masks)?, weights, bias)
        });
        Ok(Self(Arc::new(model?)))
    }

    #[staticmethod]
    fn from_support_vectors(
        py: Python,
        kernel: &Kernel,
        supports: &Sequences,
        coefficients: Vec<f64>,
        bias: f64,
        job: &Job,
    ) -> PyResult<Self> {
        let (kernel, sequences) = (kernel.0.clone(), Arc::clone(&supports.0));
        let model = job.run_detached(py, move |job| {
            Ok(Model::from_support_vectors(
                SupportVectors::new(kernel, sequences, job)?,
                coefficients,
                bias,
            ))
        });
        Ok(Self(Arc::new(model?)))
    }

    /// Returns the score of each sequence.
    fn predict<'py>(&self, sequences: &Bound<'py, Sequences>, job: &Job) -> Values<'py> {
        self.run_model(sequences, job, Model::predict)
    }

    /// Sums the k-mer scores of each sequence.
    fn sum_kmer_scores<'py>(&self, sequences: &Bound<'py, Sequences>, job: &Job) -> Values<'py> {
        self.run_model(sequences, job, Model::sum_kmer_scores)
    }

    /// Returns the score for each position and substituted base.
    fn score_substitutions<'py>(
        &self,
        sequences: &Bound<'py, Sequences>,
        job: &Job,
    ) -> Values<'py> {
        self.run_model(sequences, job, Model::predict_substitutions)
    }

    /// Returns the importance of A, C, G and T at each position, position-major.
    fn explain<'py>(&self, sequences: &Bound<'py, Sequences>, job: &Job) -> Values<'py> {
        self.run_model(sequences, job, |model, sequences, job| {
            Ok(model.compute_attributions(sequences, job)?.into_flattened())
        })
    }
}

type Values<'py> = PyResult<Array<'py, f64>>;

impl Svm {
    fn run_model<'py>(
        &self,
        sequences: &Bound<'py, Sequences>,
        job: &Job,
        task: fn(&Model, &sequences::Sequences, &parallel::Job) -> Result<Vec<f64>>,
    ) -> Values<'py> {
        let (py, model, sequences) =
            (sequences.py(), Arc::clone(&self.0), Arc::clone(&sequences.get().0));
        Ok(PyArray1::from_vec(py, job.run_detached(py, move |job| task(&model, &sequences, job))?))
    }
}
