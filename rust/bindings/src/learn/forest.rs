//! Decision trees.

use std::sync::Arc;

use motifscan_core::learn::forest::{self, Node};
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::job::{Job, to_py_err};

/// A decision forest prepared for prediction.
#[pyclass(frozen, module = "motifscan._core.learn")]
pub struct Forest(Arc<forest::Forest>);

#[pymethods]
impl Forest {
    /// Creates a forest. A row of `splits` is a node's feature and its two children.
    #[new]
    fn new(
        splits: PyReadonlyArray2<u32>,
        values: PyReadonlyArray1<f64>,
        roots: Vec<usize>,
        feature_count: usize,
    ) -> PyResult<Self> {
        let node = |(split, &value): (&[u32; 3], &f64)| {
            let [feature, low, high] = split.map(|number| number as usize);
            Node { feature, children: [low, high], value }
        };
        let nodes = splits.as_slice()?.as_chunks().0.iter().zip(values.as_slice()?).map(node);
        Ok(Self(Arc::new(
            forest::Forest::new(nodes.collect(), roots, feature_count).map_err(to_py_err)?,
        )))
    }

    /// Returns the mean tree output for each row of features.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        rows: PyReadonlyArray2<f32>,
        job: &Job,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let (forest, rows) = (Arc::clone(&self.0), rows.as_slice()?.to_vec());
        Ok(PyArray1::from_vec(py, job.run_detached(py, move |job| forest.predict(&rows, job))?))
    }
}
