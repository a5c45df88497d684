//! Parsing and summary statistics of text matrices.

use motifscan_core::io::numbers;
use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

/// Parses up to `max_rows` lines from `start`, while they contain equally many numbers.
#[pyfunction]
pub fn parse_numeric_rows<'py>(
    lines: &Bound<'py, PyList>,
    start: usize,
    max_rows: usize,
    skip_count: usize,
    take_count: usize,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (mut values, mut row_count, mut column_count) = (Vec::new(), 0, 0);
    while row_count < max_rows && start + row_count < lines.len() {
        let line = lines.get_item(start + row_count)?;
        let is_numeric = numbers::read_row(
            line.cast::<PyString>()?.to_str()?,
            skip_count,
            take_count,
            &mut values,
        );
        if !is_numeric
            || values.is_empty()
            || (row_count > 0 && values.len() != (row_count + 1) * column_count)
        {
            break;
        }
        row_count += 1;
        column_count = values.len() / row_count;
    }
    PyArray1::from_slice(lines.py(), &values[..row_count * column_count])
        .reshape([row_count, column_count])
}

/// Returns the minimum, the maximum, the largest deviation of a row sum from 1, and the number of
/// rows that sum to 1 within `tolerance`.
#[pyfunction]
pub fn summarize_matrix(matrix: PyReadonlyArray2<f64>, tolerance: f64) -> (f64, f64, f64, usize) {
    let values: Vec<_> = matrix.as_array().iter().copied().collect();
    numbers::summarize_matrix(&values, matrix.shape()[1], tolerance)
}
