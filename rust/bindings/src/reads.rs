//! SELEX reads and k-mers.

use std::sync::Arc;

use motifscan_core::kmers;
use motifscan_core::reads::{self, Sample, Split};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::job::Job;
use crate::sequences::{Sequences, Source};

/// Counts every k-mer of `length` bases, in lexicographic order.
#[pyfunction]
pub fn count_kmers<'py>(
    py: Python<'py>,
    source: Source,
    length: usize,
    skip_masked: bool,
    job: &Job,
) -> PyResult<Bound<'py, PyArray1<u64>>> {
    let records = source.open(py, job)?;
    let counts =
        job.run_detached(py, move |job| kmers::count_kmers(records, length, skip_masked, job))?;
    Ok(counts.into_pyarray(py))
}

/// Computes the mean or median intensity of the probes that contain each k-mer.
#[pyfunction]
pub fn compute_kmer_intensities<'py>(
    py: Python<'py>,
    probes: &Sequences,
    intensities: PyReadonlyArray1<f64>,
    length: usize,
    use_median: bool,
    single_strand: bool,
    job: &Job,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (probes, values) = (Arc::clone(&probes.0), intensities.as_array().to_vec());
    let task = move |job: &_| {
        kmers::compute_kmer_intensities(&probes, &values, length, (use_median, single_strand), job)
    };
    Ok(job.run_detached(py, task)?.into_pyarray(py))
}

/// Computes the fraction of each query's k-mers that occur in `reference`.
#[pyfunction]
pub fn compute_shared_fractions(
    py: Python,
    reference: &Sequences,
    queries: &Sequences,
    length: usize,
    job: &Job,
) -> PyResult<Vec<f64>> {
    job.run_scoped(py, |job| kmers::compute_shared_fractions(&reference.0, &queries.0, length, job))
}

/// Samples the distinct reads of `sources`. Also returns the unambiguous and ambiguous read counts.
#[pyfunction]
pub fn sample_reads(
    py: Python,
    sources: Vec<Source>,
    max_size: usize,
    split: Option<(bool, bool)>,
    seed: u64,
    job: &Job,
) -> PyResult<(Sequences, u64, u64)> {
    let split = split.map(|(is_test, by_record)| Split { is_test, by_record });
    let mut sample = Sample::new(max_size, seed);
    for source in sources {
        let (label, mut records) = (source.label(), source.open(py, job)?);
        sample = job.run_detached(py, move |_| {
            sample.add_records(&mut *records, split, &label).map(|()| sample)
        })?;
    }
    Ok((py.detach(|| sample.finish()).into(), sample.unambiguous_count, sample.ambiguous_count))
}

type ReadStatistics = (Vec<[u64; 4]>, u64, Sequences, Vec<u64>, bool, Vec<u64>);

/// Returns the base counts by position, the ambiguous read count, the `top_count` most frequent
/// reads, their counts, whether those are exact, and the counts of `queries`.
#[pyfunction]
pub fn compute_read_statistics(
    py: Python,
    source: Source,
    top_count: usize,
    queries: &Sequences,
    capacity: usize,
    job: &Job,
) -> PyResult<ReadStatistics> {
    let (label, mut records, queries) =
        (source.label(), source.open(py, job)?, Arc::clone(&queries.0));
    let stats = job.run_detached(py, move |_| {
        reads::compute_read_statistics(&mut *records, &label, top_count, &queries, capacity)
    })?;
    Ok((
        stats.base_counts,
        stats.ambiguous_count,
        stats.top_reads.into(),
        stats.top_counts,
        stats.is_exact,
        stats.query_counts,
    ))
}
