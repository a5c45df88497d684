//! Shuffled and matched negatives, composition counts, and duplicate clusters.

use std::sync::Arc;

use motifscan_core::composition::Counts;
use motifscan_core::duplicates;
use motifscan_core::io::genome::read_ranges;
use motifscan_core::matching::{MatchOptions, Matcher};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::job::Job;
use crate::sequences::{Sequences, Source};
use crate::weights::{as_row_major, to_row_major};

type Integers<'py> = Bound<'py, PyArray1<i64>>;

/// Generates `copy_count` shuffles of each record that preserve its k-let counts.
#[pyfunction]
pub fn shuffle_sequences(
    py: Python,
    sequences: &Sequences,
    k: usize,
    copy_count: usize,
    seed: u64,
    job: &Job,
) -> PyResult<Sequences> {
    let sequences = Arc::clone(&sequences.0);
    Ok(job
        .run_detached(py, move |job| {
            motifscan_core::shuffle::shuffle_sequences(&sequences, k, copy_count, seed, job)
        })?
        .into())
}

/// Counts the 4 bases and then the 16 dinucleotides of each record.
#[pyfunction]
pub fn count_composition<'py>(py: Python<'py>, sequences: &Sequences) -> Bound<'py, PyArray1<u32>> {
    let counts = sequences.0.iter().flat_map(|bases| Counts::from_bases(bases).to_array());
    py.detach(|| counts.collect::<Vec<_>>()).into_pyarray(py)
}

/// Samples matches for `targets` from sorted `segments` (contig index, start, end) of `genome`.
/// `positions` is empty, or has each target's offset in the concatenated segments.
/// Returns each match's (target, segment, start in segment), and their sequences.
#[pyfunction]
pub fn draw_matches<'py>(
    py: Python<'py>,
    genome: Source,
    segments: PyReadonlyArray2<u64>,
    targets: &Sequences,
    positions: Vec<usize>,
    options: (usize, f64, bool, u64),
    job: &Job,
) -> PyResult<(Integers<'py>, Sequences)> {
    let ((copy_count, gc_tolerance, match_cpg, seed), targets) = (options, Arc::clone(&targets.0));
    let segments = to_row_major(&segments);
    let (matches, bases) = job.run_detached(py, move |job| {
        let (mut genome, segments) =
            (genome.open_genome(Vec::new(), job)?, segments.as_chunks::<3>().0);
        let total_length = segments.iter().map(|[_, start, end]| (end - start) as usize).sum();
        let mut matcher = Matcher::new(
            &targets,
            &positions,
            MatchOptions { copy_count, gc_tolerance, match_cpg, seed },
            total_length,
        );
        let (mut contig, mut first_segment) = (0, 0);
        while first_segment < segments.len() && genome.next_contig()?.is_some() {
            let contig_segments =
                segments[first_segment..].iter().take_while(|segment| segment[0] == contig);
            let ranges: Vec<_> = contig_segments.map(|&[_, start, end]| start..end).collect();
            read_ranges(&mut *genome, &ranges, job, |i, segment| {
                matcher.add_segment(first_segment + i, segment, job)
            })?;
            genome.finish_contig()?;
            (contig, first_segment) = (contig + 1, first_segment + ranges.len());
        }
        matcher.finish(job)
    })?;
    let indices = matches.iter().flat_map(|entry| [entry.target, entry.segment, entry.start]);
    Ok((to_int64_array(py, indices), bases.into()))
}

/// Assigns each region (contig index, start, end) a representative that it overlaps.
#[pyfunction]
pub fn cluster_by_overlap<'py>(py: Python<'py>, regions: PyReadonlyArray2<u64>) -> Integers<'py> {
    let regions = as_row_major(&regions);
    to_int64_array(py, py.detach(|| duplicates::cluster_by_overlap(regions.as_chunks().0)))
}

/// Assigns each sequence the representative of its duplicates and near-duplicates.
#[pyfunction]
pub fn cluster_by_kmers<'py>(
    py: Python<'py>,
    sequences: &Sequences,
    job: &Job,
) -> PyResult<Integers<'py>> {
    Ok(to_int64_array(
        py,
        job.run_scoped(py, |job| duplicates::cluster_by_kmers(&sequences.0, job))?,
    ))
}

/// Computes each sequence's fraction of k-mers that are frequent in `sequences`.
#[pyfunction]
pub fn compute_repeat_fractions(
    py: Python,
    sequences: &Sequences,
    job: &Job,
) -> PyResult<Vec<f64>> {
    job.run_scoped(py, |job| duplicates::compute_repeat_fractions(&sequences.0, job))
}

/// Replaces one (start, end) span of each sequence with N.
#[pyfunction]
pub fn mask_spans(sequences: &Sequences, spans: Vec<(usize, usize)>) -> Sequences {
    let (mut masked, mut buffer) = (motifscan_core::sequences::Sequences::default(), Vec::new());
    for (bases, (start, end)) in sequences.0.iter().zip(spans) {
        bases.clone_into(&mut buffer);
        buffer[start..end].fill(b'N');
        masked.push(&buffer);
    }
    masked.into()
}

fn to_int64_array(py: Python, numbers: impl IntoIterator<Item = usize>) -> Integers {
    PyArray1::from_iter(py, numbers.into_iter().map(|number| number as i64))
}
