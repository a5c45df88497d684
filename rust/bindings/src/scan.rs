//! The threshold scan.

use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use motifscan_core::error::Result;
use motifscan_core::parallel::lock;
use motifscan_core::scan::{
    self, Batches, CountBatches, Cutoff, HitLabels, RecordNames, Threshold,
};
use motifscan_core::sequences::Records;
use motifscan_core::weights::MAX_WIDTH;
use numpy::{IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

use crate::job::{Job, to_py_err};
use crate::output::{ByteChunks, Column, TableWriter, extract_labels, to_byte_chunks};
use crate::sequences::Source;
use crate::weights::{Weights, parse_strands};

/// A motif collection with a cutoff for each motif.
#[pyclass(frozen, module = "motifscan._core")]
pub struct Scanner(pub Arc<scan::Scanner>);

fn parse_cutoffs(cutoff_specs: Vec<(String, f64)>) -> Vec<Cutoff> {
    let cutoff = |(kind, value): (String, f64)| match kind.as_str() {
        "pvalue" => Cutoff::Pvalue(value),
        "moderated" => Cutoff::Moderated(value),
        "score" => Cutoff::Score(value),
        _ => Cutoff::Relative(value),
    };
    cutoff_specs.into_iter().map(cutoff).collect()
}

#[pymethods]
impl Scanner {
    #[new]
    fn new(
        py: Python,
        weights: &Weights,
        cutoffs: Vec<(String, f64)>,
        job: &Job,
    ) -> PyResult<Self> {
        let (motifs, cutoffs) = (Arc::clone(&weights.0), parse_cutoffs(cutoffs));
        let scanner =
            job.run_detached(py, move |job| scan::Scanner::from_cutoffs(&motifs, &cutoffs, job))?;
        Ok(Self(Arc::new(scanner)))
    }

    /// Returns, per motif: the minimum hit score if a hit is possible, its p-value, and the best
    /// k-mer's p-value.
    fn get_thresholds(&self) -> (Vec<Option<f64>>, Vec<f64>, Vec<f64>) {
        let row = |threshold: &Threshold| {
            (
                threshold.budget.map(|budget| threshold.weights.score(budget)),
                threshold.hit_rate(),
                threshold.distribution.pvalue(0),
            )
        };
        self.0.motifs().iter().map(row).collect()
    }

    /// Opens `source`. The scan starts when the first hits are requested.
    #[pyo3(signature = (
        source, skip_masked, include_matched, count_windows, job, coordinates = None
    ))]
    fn scan(
        &self,
        source: Source,
        skip_masked: bool,
        include_matched: bool,
        count_windows: bool,
        job: Bound<Job>,
        coordinates: Option<Coordinates>,
    ) -> PyResult<HitStream> {
        let (py, job) = (job.py(), job.unbind());
        let coordinates = coordinates.map(Coordinates::into_core).transpose()?;
        let options =
            scan::Options { skip_masked, matched: include_matched, count_windows, coordinates };
        let pending = Mutex::new(Some((source.open(py, job.get())?, options)));
        let (batches, statistics) = Default::default();
        Ok(HitStream { scanner: Arc::clone(&self.0), pending, batches, statistics, job })
    }

    fn count_hits(
        &self,
        py: Python,
        source: Source,
        skip_masked: bool,
        job: Py<Job>,
    ) -> PyResult<CountStream> {
        let records = source.open(py, job.get())?;
        let counts = py.detach(|| Arc::clone(&self.0).count(records, skip_masked, &job.get().core));
        Ok(CountStream { batches: Mutex::new(counts.map_err(to_py_err)?), job })
    }
}

type Array<'py, T> = Bound<'py, PyArray1<T>>;
type Counts<'py> = (String, Array<'py, i64>, Array<'py, u32>, Array<'py, u32>, Array<'py, i64>);

/// An iterator over batches of complete records in compressed sparse row form: names, row starts,
/// motif indices, hit counts, and each record's longest ACGT run.
#[pyclass(frozen, module = "motifscan._core")]
pub struct CountStream {
    batches: Mutex<CountBatches>,
    job: Py<Job>,
}

#[pymethods]
impl CountStream {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Counts<'py>>> {
        let poll = |timeout| lock(&self.batches).poll_next(timeout);
        let Some(batch) = self.job.get().poll_until_ready(py, poll)? else { return Ok(None) };
        Ok(Some((
            String::from_utf8(batch.names)?,
            batch.row_starts.into_pyarray(py),
            batch.motifs.into_pyarray(py),
            batch.counts.into_pyarray(py),
            batch.longest_runs.into_pyarray(py),
        )))
    }
}

/// The start of each region, whether it is on the minus strand, and the strands of each motif.
#[derive(FromPyObject)]
struct Coordinates<'py>(PyReadonlyArray1<'py, i64>, PyReadonlyArray1<'py, bool>, Vec<String>);

impl Coordinates<'_> {
    fn into_core(self) -> PyResult<scan::RegionCoordinates> {
        let strands = self.2.iter().map(|name| parse_strands(name)).collect();
        Ok(scan::RegionCoordinates {
            origins: self.0.to_vec()?,
            is_minus_strand: self.1.to_vec()?,
            strands,
        })
    }
}

type PendingScan = (Box<dyn Records>, scan::Options);

/// An iterator over hit batches, each a dictionary of columns.
#[pyclass(frozen, module = "motifscan._core")]
pub struct HitStream {
    scanner: Arc<scan::Scanner>,
    pending: Mutex<Option<PendingScan>>,
    batches: Mutex<Option<Batches>>,
    statistics: Mutex<scan::ScanStatistics>,
    job: Py<Job>,
}

impl HitStream {
    fn poll_next(&self, timeout: Duration) -> Poll<Result<Option<scan::Hits>>> {
        let mut batches = lock(&self.batches);
        if let Some((records, options)) = lock(&self.pending).take() {
            let hits = Arc::clone(&self.scanner).scan(records, options, &self.job.get().core)?;
            *batches = Some(Batches::new(hits));
        }
        batches.as_mut().map_or(Poll::Ready(Ok(None)), |batches| batches.poll_next(timeout))
    }
}

#[pymethods]
impl HitStream {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
        let poll = |timeout| self.poll_next(timeout);
        let Some(hits) = self.job.get().poll_until_ready(py, poll)? else { return Ok(None) };
        lock(&self.statistics).add(&hits.statistics);
        let columns = PyDict::new(py);
        columns.set_item("records", hits.records.into_pyarray(py))?;
        columns.set_item("counts", hits.counts.into_pyarray(py))?;
        columns.set_item("names", String::from_utf8(hits.names)?)?;
        columns.set_item("start", hits.start.into_pyarray(py))?;
        columns.set_item("end", hits.end.into_pyarray(py))?;
        columns.set_item("motif", hits.motif.into_pyarray(py))?;
        columns.set_item("strand", hits.strand.into_pyarray(py))?;
        columns.set_item("score", hits.score.into_pyarray(py))?;
        columns.set_item("pvalue", hits.pvalue.into_pyarray(py))?;
        columns.set_item("matched", String::from_utf8(hits.matched)?)?;
        Ok(Some(columns))
    }

    /// Starts the scan with workers that encode their hits for `writer`.
    ///
    /// `motifs` is (identifiers, names). `sequences` is a column of record names, `true` to use
    /// record numbers, or `false` to use the names in the input file.
    fn encode(
        this: Py<Self>,
        py: Python,
        writer: Py<TableWriter>,
        motifs: (Bound<PyList>, Bound<PyList>),
        sequences: SequenceNames,
        regions: Option<Column>,
    ) -> PyResult<ChunkStream> {
        let sequences = match sequences {
            SequenceNames::Provided(column) => RecordNames::Provided(column.to_core()?),
            SequenceNames::Numbered(true) => RecordNames::Indices,
            SequenceNames::Numbered(false) => RecordNames::FromFile,
        };
        let regions = regions.as_ref().map(Column::to_core).transpose()?;
        let naming = HitLabels {
            ids: extract_labels(&motifs.0)?,
            names: extract_labels(&motifs.1)?,
            sequences,
            regions,
        };
        let target = (naming, lock(&writer.get().0).encoder());
        let Self { scanner, pending, job, .. } = this.get();
        let already_started = || PyValueError::new_err("the scan has started already");
        let (records, options) = lock(pending).take().ok_or_else(already_started)?;
        let chunks =
            py.detach(|| Arc::clone(scanner).write(records, options, target, &job.get().core));
        Ok(ChunkStream { chunks: Mutex::new(chunks.map_err(to_py_err)?), scan: this, writer })
    }

    /// Returns the counts so far of records, empty records, bases, skipped bases and hits.
    fn get_statistics(&self) -> (u64, u64, u64, u64, u64) {
        let statistics = lock(&self.statistics);
        (
            statistics.record_count,
            statistics.empty_count,
            statistics.base_count,
            statistics.skipped_count,
            statistics.hit_count,
        )
    }

    /// Returns the window count for each width from 1, or zeros unless `count_windows` was set.
    fn get_window_counts<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        let windows = &lock(&self.statistics).window_counts;
        PyArray1::from_iter(py, (0..MAX_WIDTH).map(|i| windows.get(i).map_or(0.0, |&n| n as f64)))
    }
}

#[derive(FromPyObject)]
enum SequenceNames<'py> {
    Provided(Column<'py>),
    Numbered(bool),
}

/// An iterator over the encoded bytes of a scan. `TableWriter.finish` returns the final bytes.
#[pyclass(frozen, module = "motifscan._core")]
pub struct ChunkStream {
    chunks: Mutex<scan::Chunks>,
    scan: Py<HitStream>,
    writer: Py<TableWriter>,
}

#[pymethods]
impl ChunkStream {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<ByteChunks<'py>>> {
        let HitStream { statistics, job, .. } = self.scan.get();
        let bytes = job.get().poll_until_ready(py, |timeout| {
            let mut chunks = lock(&self.chunks);
            let status = chunks.poll_next(&mut lock(&self.writer.get().0), timeout);
            lock(statistics).clone_from(&chunks.statistics);
            status
        })?;
        Ok(bytes.map(|bytes| to_byte_chunks(py, bytes)))
    }
}

/// Returns the status of each sorted hit: 0 to drop, 1 to keep, 2 if it depends on later hits.
#[pyfunction]
pub fn resolve_overlaps<'py>(
    py: Python<'py>,
    record: PyReadonlyArray1<i64>,
    start: PyReadonlyArray1<i64>,
    end: PyReadonlyArray1<i64>,
    motif: PyReadonlyArray1<u32>,
    score: PyReadonlyArray1<f32>,
    is_last: bool,
) -> PyResult<Bound<'py, PyArray1<u8>>> {
    let hits = scan::overlaps::Columns {
        record: record.as_slice()?,
        start: start.as_slice()?,
        end: end.as_slice()?,
        motif: motif.as_slice()?,
        score: score.as_slice()?,
    };
    Ok(PyArray1::from_iter(
        py,
        py.detach(|| hits.resolve_overlaps(is_last)).into_iter().map(|status| status as u8),
    ))
}
