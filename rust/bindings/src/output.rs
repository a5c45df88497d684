//! Table serialization.

use std::sync::{Arc, Mutex};

use motifscan_core::output::{self, Field, Format, Kind, Labels, Rows, Settings, Table, Warning};
use motifscan_core::parallel::lock;
use numpy::{IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::job::{Job, to_py_err};

/// Output bytes as NumPy arrays, which avoid the copy that `bytes` would need.
pub type ByteChunks<'py> = Vec<Bound<'py, PyArray1<u8>>>;

pub fn to_byte_chunks(py: Python, chunks: Vec<Vec<u8>>) -> ByteChunks {
    chunks.into_iter().map(|bytes| bytes.into_pyarray(py)).collect()
}

/// Values with a null mask, or dictionary labels with one code per row.
#[derive(FromPyObject)]
pub enum Column<'py> {
    Strings(Bound<'py, PyAny>, PyReadonlyArray1<'py, u32>),
    Integers(PyReadonlyArray1<'py, i64>, PyReadonlyArray1<'py, bool>),
    Singles(PyReadonlyArray1<'py, f32>, PyReadonlyArray1<'py, bool>),
    Doubles(PyReadonlyArray1<'py, f64>, PyReadonlyArray1<'py, bool>),
}

impl Column<'_> {
    pub fn to_core(&self) -> PyResult<output::Column> {
        use output::Column::{Doubles, Integers, Singles, Strings};
        Ok(match self {
            Self::Strings(strings, codes) => Strings(extract_labels(strings)?, codes.to_vec()?),
            Self::Integers(values, nulls) => Integers(values.to_vec()?, nulls.to_vec()?),
            Self::Singles(values, nulls) => Singles(values.to_vec()?, nulls.to_vec()?),
            Self::Doubles(values, nulls) => Doubles(values.to_vec()?, nulls.to_vec()?),
        })
    }
}

/// Extracts labels from an iterable of `str` and `None`.
pub fn extract_labels(strings: &Bound<PyAny>) -> PyResult<Arc<Labels>> {
    let mut labels = Labels::default();
    for string in strings.try_iter()? {
        let string = string?;
        labels.push(if string.is_none() {
            None
        } else {
            Some(string.cast::<PyString>()?.to_str()?)
        });
    }
    Ok(Arc::new(labels))
}

fn parse_field((name, kind): (String, String)) -> PyResult<Field> {
    let bits = |prefix| kind.strip_prefix(prefix).and_then(|bits| bits.parse().ok());
    let kind = match (kind.as_str(), bits("Int"), bits("UInt")) {
        (_, Some(bits), _) => Kind::Signed(bits),
        (_, _, Some(bits)) => Kind::Unsigned(bits),
        ("Boolean", ..) => Kind::Boolean,
        ("Float32", ..) => Kind::Single,
        ("Float64", ..) => Kind::Double,
        ("String", ..) => Kind::Text,
        ("Spelled", ..) => Kind::Formatted,
        _ => {
            return Err(PyValueError::new_err(format!(
                "column {name} has type {kind}; expected IntN, UIntN, Boolean, Float32, Float64, \
                 String or Spelled"
            )));
        }
    };
    Ok(Field { name, kind })
}

fn parse_format(name: &str) -> PyResult<Format> {
    Ok(match name {
        "tsv" => Format::Tsv,
        "rows" => Format::HeaderlessTsv,
        "csv" => Format::Csv,
        "parquet" => Format::Parquet,
        "bed" => Format::Bed,
        "gff3" => Format::Gff3,
        "fimo" => Format::Fimo,
        _ => {
            return Err(PyValueError::new_err(format!(
                "format is {name:?}; expected tsv, rows, csv, parquet, bed, gff3 or fimo"
            )));
        }
    })
}

/// Encodes rows as the bytes of one file; the caller writes them.
#[pyclass(frozen, module = "motifscan._core")]
pub struct TableWriter(pub Mutex<output::Writer>);

#[pymethods]
impl TableWriter {
    /// Creates a writer. Each field is a column name and a polars type name.
    #[new]
    fn new(
        fields: Vec<(String, String)>,
        format: &str,
        compressed: bool,
        is_hit_table: bool,
        metadata: Vec<(String, String)>,
    ) -> PyResult<Self> {
        let fields = fields.into_iter().map(parse_field).collect::<PyResult<_>>()?;
        let settings =
            Settings { format: parse_format(format)?, compressed, is_hit_table, metadata };
        Ok(Self(Mutex::new(output::Writer::new(fields, settings).map_err(to_py_err)?)))
    }

    /// Returns the file header.
    fn encode_header<'py>(&self, py: Python<'py>) -> ByteChunks<'py> {
        to_byte_chunks(py, vec![lock(&self.0).encode_header()])
    }

    /// Appends rows and returns the bytes that are ready.
    fn write<'py>(
        &self,
        py: Python<'py>,
        columns: Vec<Column>,
        job: &Job,
    ) -> PyResult<ByteChunks<'py>> {
        let table = Table(columns.iter().map(Column::to_core).collect::<PyResult<_>>()?);
        Ok(to_byte_chunks(
            py,
            job.run_scoped(py, |job| lock(&self.0).write(Rows::from(table), job))?,
        ))
    }

    /// Adds a key and a value to Parquet's footer.
    fn add_metadata(&self, key: String, value: String) {
        lock(&self.0).add_metadata(key, value);
    }

    /// Returns the remaining bytes.
    fn finish<'py>(&self, py: Python<'py>, job: &Job) -> PyResult<ByteChunks<'py>> {
        Ok(to_byte_chunks(py, job.run_scoped(py, |job| lock(&self.0).finish(job))?))
    }

    /// Returns the labels escaped in TSV, and the sequence names whose BED rows parse as comments.
    fn get_warnings(&self) -> (Vec<String>, Vec<String>) {
        let (mut escaped, mut comment_like) = (Vec::new(), Vec::new());
        for warning in lock(&self.0).warnings() {
            match warning {
                Warning::Escaped(label) => escaped.push(label.clone()),
                Warning::CommentLike(label) => comment_like.push(label.clone()),
            }
        }
        (escaped, comment_like)
    }
}
