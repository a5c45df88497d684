//! Sequences in memory and in files.

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use motifscan_core::io::{genome, intervals};
use motifscan_core::sequences::{self, Records};
use motifscan_core::{alphabet, io};
use numpy::{PyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyList, PyString};

use crate::job::{Job, to_py_err};

/// Strings of at least this length are borrowed from Python instead of copied.
const MIN_BORROWED_LENGTH: usize = 1 << 16;
/// The number of strings validated at a time, so that short ones are still in the cache.
const VALIDATION_BATCH_SIZE: usize = 1 << 12;

/// In-memory sequences without names.
#[pyclass(frozen, module = "motifscan._core")]
pub struct Sequences(pub Arc<sequences::Sequences>);

impl From<sequences::Sequences> for Sequences {
    fn from(sequences: sequences::Sequences) -> Self {
        Self(Arc::new(sequences))
    }
}

#[pymethods]
impl Sequences {
    #[new]
    fn new(strings: &Bound<PyList>) -> PyResult<Self> {
        let typical_length = strings.get_item(0).and_then(|first| first.len()).unwrap_or(0);
        let mut sequences = sequences::Sequences::with_capacity(
            strings.len(),
            typical_length % MIN_BORROWED_LENGTH,
        );
        let count = strings.len();
        for first in (0..count).step_by(VALIDATION_BATCH_SIZE) {
            for i in first..count.min(first + VALIDATION_BATCH_SIZE) {
                let item = strings.get_item(i)?;
                // The exact type check avoids a call into Python.
                let Ok(string) = item.cast_exact::<PyString>().or_else(|_| item.cast()) else {
                    let type_name = item.get_type().name()?;
                    return Err(PyTypeError::new_err(format!(
                        "sequence {i} is {type_name}, not str"
                    )));
                };
                match string.to_str()? {
                    short if short.len() < MIN_BORROWED_LENGTH => sequences.push(short.as_bytes()),
                    _ => sequences.push_borrowed(Box::new(string.extract::<PyBackedStr>()?)),
                }
            }
            sequences.validate(first).map_err(to_py_err)?;
        }
        Ok(sequences.into())
    }

    /// Reads a complete file. Also returns the names, each followed by a line feed.
    #[staticmethod]
    fn read(py: Python, path: PathBuf, job: &Job) -> PyResult<(Self, String)> {
        let (sequences, names) = job.run_detached(py, move |job| {
            sequences::Sequences::read(&mut *io::open_records(&path, job)?)
        })?;
        Ok((sequences.into(), String::from_utf8(names)?))
    }

    /// Reads about the first `limit` bases, in records of at most `chunk_length`.
    #[staticmethod]
    fn read_head(
        py: Python,
        source: Source,
        limit: usize,
        chunk_length: usize,
        job: &Job,
    ) -> PyResult<Self> {
        let mut records = source.open(py, job)?;
        Ok(job
            .run_detached(py, move |_| {
                sequences::Sequences::read_head(&mut *records, limit, chunk_length)
            })?
            .into())
    }

    /// Extracts `spans` (record, start, end), each between `left_flank` and `right_flank`.
    fn extract_subsequences(
        &self,
        spans: PyReadonlyArray2<i64>,
        left_flank: &str,
        right_flank: &str,
    ) -> Self {
        let (mut subsequences, mut buffer) = (sequences::Sequences::default(), Vec::new());
        for span in spans.as_array().rows() {
            let bases = &self.0.get(span[0] as usize)[span[1] as usize..span[2] as usize];
            buffer.clear();
            [left_flank.as_bytes(), bases, right_flank.as_bytes()]
                .iter()
                .for_each(|part| buffer.extend(*part));
            subsequences.push(&buffer);
        }
        subsequences.into()
    }

    /// Returns the records, reverse-complemented where `is_minus_strand` is true.
    fn orient_strands(&self, is_minus_strand: Vec<bool>) -> Self {
        let mut oriented = sequences::Sequences::default();
        for (bases, is_minus_strand) in self.0.iter().zip(is_minus_strand) {
            match is_minus_strand {
                true => oriented.push(&alphabet::reverse_complement(bases)),
                false => oriented.push(bases),
            }
        }
        oriented.into()
    }

    /// Returns the records with lowercase bases replaced by N.
    fn hard_mask(&self) -> Self {
        let mut masked = sequences::Sequences::default();
        self.0.iter().for_each(|bases| masked.push(&alphabet::hard_mask(bases)));
        masked.into()
    }

    /// Returns the length of the longest ACGT run in each record.
    fn find_longest_runs<'py>(
        &self,
        py: Python<'py>,
        skip_masked: bool,
    ) -> Bound<'py, PyArray1<i64>> {
        let longest = |bases| alphabet::find_longest_run(bases, skip_masked) as i64;
        PyArray1::from_vec(py, py.detach(|| self.0.iter().map(longest).collect()))
    }

    /// Returns these records followed by those of `other`.
    fn concatenate(&self, other: &Self) -> Self {
        let mut combined = sequences::Sequences::default();
        self.0.iter().chain(other.0.iter()).for_each(|bases| combined.push(bases));
        combined.into()
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn total_length(&self) -> usize {
        self.0.total_length()
    }

    fn lengths<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        PyArray1::from_iter(py, self.0.iter().map(|bases| bases.len() as i64))
    }

    /// Returns the records in `start..stop` as strings.
    fn to_strings<'py>(
        &self,
        py: Python<'py>,
        start: usize,
        stop: usize,
    ) -> PyResult<Vec<Bound<'py, PyString>>> {
        (start..stop.min(self.0.len())).map(|i| PyString::from_bytes(py, self.0.get(i))).collect()
    }
}

/// Fetches the sequences of `intervals` from `genome`. `names` are the contig names of an in-memory
/// genome.
#[pyfunction]
pub fn fetch_intervals(
    py: Python,
    genome: Source,
    names: Vec<String>,
    contigs: Vec<String>,
    aliases: HashMap<String, String>,
    intervals: PyReadonlyArray2<u64>,
    job: &Job,
) -> PyResult<FetchResult> {
    let intervals = extract_intervals(&intervals)?;
    let fetched = job.run_detached(py, move |job| {
        genome::fetch_intervals(
            genome.open_genome(names, job)?,
            &contigs,
            &aliases,
            &intervals,
            job,
        )
    })?;
    let names = fetched.contigs.iter().flat_map(|(name, _)| [name, "\n"]).collect();
    let lengths = fetched.contigs.iter().map(|contig| contig.1).collect();
    Ok((fetched.sequences.into(), names, lengths, fetched.matches))
}

/// Converts rows of (contig index, start, end).
pub fn extract_intervals(intervals: &PyReadonlyArray2<u64>) -> PyResult<Vec<(usize, Range<u64>)>> {
    let rows = intervals.as_slice()?.as_chunks::<3>().0.iter();
    Ok(rows.map(|&[contig, start, end]| (contig as usize, start..end)).collect())
}

/// Intervals of a genome file, which a job fetches `batch_size` bases at a time.
#[pyclass(frozen, module = "motifscan._core")]
pub struct Intervals(Arc<intervals::Intervals>);

#[pymethods]
impl Intervals {
    #[new]
    fn new(
        path: PathBuf,
        names: Vec<String>,
        aliases: HashMap<String, String>,
        intervals: PyReadonlyArray2<u64>,
        batch_size: u64,
    ) -> PyResult<Self> {
        let intervals = extract_intervals(&intervals)?;
        Ok(Self(Arc::new(intervals::Intervals {
            path,
            names,
            aliases,
            ranges: intervals,
            batch_size,
        })))
    }
}

/// The sequences, all contig names (one per line), their lengths, and the genome index of each
/// requested contig.
type FetchResult = (Sequences, String, Vec<u64>, Vec<Option<usize>>);

/// The record source of a streaming job.
#[derive(FromPyObject)]
pub enum Source {
    InMemory(Py<Sequences>),
    Intervals(Py<Intervals>),
    File(PathBuf),
}

impl Source {
    pub fn label(&self) -> String {
        match self {
            Self::InMemory(_) | Self::Intervals(_) => "the sequences".into(),
            Self::File(path) => path.display().to_string(),
        }
    }

    /// Opens the source as a genome. `names` are the contig names of in-memory sequences.
    pub fn open_genome(
        &self,
        names: Vec<String>,
        job: &motifscan_core::parallel::Job,
    ) -> motifscan_core::error::Result<Box<dyn genome::Genome>> {
        match self {
            Self::InMemory(sequences) => {
                Ok(genome::stream_records(Arc::clone(&sequences.get().0).into_records(job), names))
            }
            Self::Intervals(intervals) => {
                Ok(genome::stream_records(Arc::clone(&intervals.get().0).into_records(job), names))
            }
            Self::File(path) => genome::open(path, job),
        }
    }

    pub fn open(self, py: Python, job: &Job) -> PyResult<Box<dyn Records>> {
        match self {
            Self::InMemory(sequences) => Ok(Arc::clone(&sequences.get().0).into_records(&job.core)),
            Self::Intervals(intervals) => {
                Ok(Arc::clone(&intervals.get().0).into_records(&job.core))
            }
            Self::File(path) => job.run_detached(py, move |job| io::open_records(&path, job)),
        }
    }
}

/// Returns true if the first bytes of the file match a sequence format.
#[pyfunction]
pub fn is_sequence_file(py: Python, path: PathBuf, job: &Job) -> PyResult<bool> {
    job.run_detached(py, move |job| io::is_sequence_file(&path, job))
}
