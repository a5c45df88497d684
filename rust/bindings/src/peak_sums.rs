//! Sums of single-cell counts over the peaks of motifs.

use motifscan_core::peak_sums::{self, Counts, Peaks};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::job::Job;

type Indices<'py> = PyReadonlyArray1<'py, u32>;

/// Returns, cell-major, the sum for each motif and for each bin, and each bin's sum of squares.
///
/// `counts` is the offsets, peaks and values of a CSR matrix. `matches` is a row of bits per peak.
#[pyfunction]
pub fn sum_peak_counts<'py>(
    py: Python<'py>,
    counts: (PyReadonlyArray1<i64>, Indices, Indices),
    matches: PyReadonlyArray2<u64>,
    motif_count: usize,
    bins: Indices,
    bin_count: usize,
    job: &Job,
) -> PyResult<Bound<'py, PyArray1<f32>>> {
    let (offsets, peaks, values) =
        (counts.0.as_slice()?, counts.1.as_slice()?, counts.2.as_slice()?);
    let counts = Counts { offsets, peaks, values };
    let matches = matches.as_slice()?.as_chunks().0;
    let peaks = Peaks { matches, motif_count, bins: bins.as_slice()?, bin_count };
    Ok(job.run_scoped(py, |job| peak_sums::sum_counts(counts, peaks, job))?.into_pyarray(py))
}
