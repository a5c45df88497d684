//! Byte-level file input and output.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use motifscan_core::io;
use motifscan_core::parallel::lock;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;

use crate::job::{Job, to_py_err};

/// A decompressing reader of a file or pipe.
#[pyclass(frozen, module = "motifscan._core")]
pub struct Input {
    reader: Arc<Mutex<io::Input>>,
    path: PathBuf,
}

#[pymethods]
impl Input {
    #[new]
    fn new(py: Python, path: PathBuf, job: &Job) -> PyResult<Self> {
        let task_path = path.clone();
        let reader = job.run_detached(py, move |job| io::open(&task_path, job))?;
        Ok(Self { reader: Arc::new(Mutex::new(reader)), path })
    }

    /// Reads `size` bytes, or fewer at the end of the input.
    fn read<'py>(&self, py: Python<'py>, size: u64, job: &Job) -> PyResult<Bound<'py, PyBytes>> {
        let (reader, path) = (Arc::clone(&self.reader), self.path.clone());
        to_bytes(
            py,
            &job.run_detached(py, move |_| io::read_up_to(&mut lock(&reader), size, &path))?,
        )
    }
}

/// Converts rows to quoted TSV with a leading line number. Also returns the unconsumed text.
/// `dialect` is (separator, column count, truncate rows, skip comments).
#[pyfunction]
pub fn normalize_table<'py>(
    py: Python<'py>,
    text: &str,
    line_number: usize,
    dialect: (char, usize, bool, bool),
    is_last: bool,
) -> PyResult<(Bound<'py, PyBytes>, String)> {
    let (separator, column_count, truncate_rows, skip_comments) = dialect;
    let dialect = io::table::Dialect {
        separator: separator as u8,
        column_count,
        truncate: truncate_rows,
        skip_comments,
    };
    let (table, consumed) = py
        .detach(|| io::table::normalize_rows(text, line_number, dialect, is_last))
        .map_err(to_py_err)?;
    Ok((to_bytes(py, &table)?, text[consumed..].into()))
}

/// Returns the first `max_count` cells of `line`, split as by `normalize_table`.
#[pyfunction]
pub fn split_cells(line: &str, separator: char, max_count: usize) -> Vec<String> {
    io::table::split_cells(line, separator as u8, max_count)
}

/// Compresses `data` to bgzip blocks; empty `data` gives the end-of-file block.
#[pyfunction]
pub fn compress_bgzip<'py>(
    py: Python<'py>,
    data: PyBackedBytes,
    job: &Job,
) -> PyResult<Bound<'py, PyBytes>> {
    to_bytes(py, &job.run_detached(py, move |job| io::bgzip::compress(&data, job))?)
}

/// Copies `bytes`. Unlike `PyBytes::new`, raises `MemoryError` if allocation fails.
fn to_bytes<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(py, bytes.len(), |copy| {
        copy.copy_from_slice(bytes);
        Ok(())
    })
}
