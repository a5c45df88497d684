//! One score per record and motif.

use std::sync::{Arc, Mutex};

use motifscan_core::parallel::lock;
use motifscan_core::scan::{self, Reduction, ScoreBatches};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::job::{Job, to_py_err};
use crate::sequences::Source;
use crate::weights::Weights;

/// A motif collection prepared for best-hit or sum-occupancy scoring.
#[pyclass(frozen, module = "motifscan._core")]
pub struct Scorer(Arc<scan::Scorer>);

impl Scorer {
    fn with_reduction(py: Python, weights: &Weights, reduction: Reduction) -> Self {
        Self(Arc::new(py.detach(|| scan::Scorer::new(Arc::clone(&weights.0), reduction))))
    }
}

#[pymethods]
impl Scorer {
    #[new]
    fn new(py: Python, weights: &Weights, use_best_hit: bool) -> Self {
        Self::with_reduction(
            py,
            weights,
            if use_best_hit { Reduction::Best } else { Reduction::Occupancy },
        )
    }

    /// Creates a scorer of log2 sum occupancy, which neither overflows nor underflows.
    #[staticmethod]
    fn for_log_occupancy(py: Python, weights: &Weights) -> Self {
        Self::with_reduction(py, weights, Reduction::LogOccupancy)
    }

    fn score(
        &self,
        py: Python,
        source: Source,
        skip_masked: bool,
        include_positions: bool,
        job: Py<Job>,
    ) -> PyResult<ScoreStream> {
        let records = source.open(py, job.get())?;
        let batches = py.detach(|| {
            Arc::clone(&self.0).score(records, skip_masked, include_positions, &job.get().core)
        });
        Ok(ScoreStream { batches: Mutex::new(batches.map_err(to_py_err)?), job })
    }
}

type Batch<'py> = (String, Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<i64>>);

/// An iterator over batches of names, values and positions; the last two are motif-major.
#[pyclass(frozen, module = "motifscan._core")]
pub struct ScoreStream {
    batches: Mutex<ScoreBatches>,
    job: Py<Job>,
}

#[pymethods]
impl ScoreStream {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Batch<'py>>> {
        let poll = |timeout| lock(&self.batches).poll_next(timeout);
        let Some(scores) = self.job.get().poll_until_ready(py, poll)? else { return Ok(None) };
        let names = String::from_utf8(scores.names)?;
        Ok(Some((names, scores.values.into_pyarray(py), scores.positions.into_pyarray(py))))
    }
}
