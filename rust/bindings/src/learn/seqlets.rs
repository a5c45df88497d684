//! Seqlets and instances in attribution maps.

use motifscan_core::learn::seqlets::{self, Seqlets, Tracks};
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::job::{Job, to_py_err};

type Array<'py, T> = Bound<'py, PyArray1<T>>;
/// Base codes, scores and region offsets.
type TrackArrays<'py> =
    (PyReadonlyArray1<'py, u8>, PyReadonlyArray1<'py, f32>, PyReadonlyArray1<'py, i64>);
/// Base codes and scores, with a row per seqlet.
type WindowArrays<'py> = (PyReadonlyArray2<'py, u8>, PyReadonlyArray2<'py, f32>);
type InstanceArrays<'py> = (Array<'py, i64>, Array<'py, u32>, Array<'py, f32>, Array<'py, f32>);

fn borrow_tracks<'a>((codes, scores, offsets): &'a TrackArrays) -> PyResult<Tracks<'a>> {
    let offsets = offsets.as_slice()?;
    Ok(Tracks { codes: codes.as_slice()?, scores: scores.as_slice()?, offsets })
}

fn borrow_seqlets<'a>((codes, scores): &'a WindowArrays) -> PyResult<Seqlets<'a>> {
    Ok(Seqlets { codes: codes.as_slice()?.as_chunks().0, scores: scores.as_slice()?.as_chunks().0 })
}

/// Returns the positions and heights of the maxima of the smoothed scores times `sign`.
#[pyfunction]
pub fn find_seqlets<'py>(
    py: Python<'py>,
    tracks: TrackArrays,
    sign: f32,
    min_height: f32,
    job: &Job,
) -> PyResult<(Array<'py, i64>, Array<'py, f32>)> {
    let tracks = borrow_tracks(&tracks)?;
    let seqlets = job.run_scoped(py, |job| tracks.find_seqlets(sign, min_height, job))?;
    let (positions, heights) = seqlets.into_iter().unzip();
    Ok((PyArray1::from_vec(py, positions), PyArray1::from_vec(py, heights)))
}

/// Returns the dot product, cosine and lane of the best placement in each seqlet at `indices`.
/// `pattern` is a matrix of unit norm and its center column.
#[pyfunction]
pub fn align_seqlets<'py>(
    py: Python<'py>,
    windows: WindowArrays,
    indices: PyReadonlyArray1<i64>,
    pattern: (PyReadonlyArray2<f32>, usize),
    noise_variance: f32,
    both_strands: bool,
    job: &Job,
) -> PyResult<(Array<'py, f32>, Array<'py, f32>, Array<'py, u8>)> {
    let (seqlets, indices) = (borrow_seqlets(&windows)?, indices.as_slice()?);
    let pattern = (pattern.0.as_slice()?.as_chunks().0, pattern.1);
    // A call takes about a millisecond, so it needs no thread that polls for signals.
    let alignments = py
        .detach(|| seqlets.align(indices, pattern, noise_variance, both_strands, &job.core))
        .map_err(to_py_err)?;
    Ok((
        PyArray1::from_iter(py, alignments.iter().map(|alignment| alignment.dot)),
        PyArray1::from_iter(py, alignments.iter().map(|alignment| alignment.cosine)),
        PyArray1::from_iter(py, alignments.iter().map(|alignment| alignment.lane)),
    ))
}

/// Returns, flattened, the weighted sum, sum of squares and count for each frame column and base.
#[pyfunction]
pub fn sum_seqlets<'py>(
    py: Python<'py>,
    windows: WindowArrays,
    indices: PyReadonlyArray1<i64>,
    lanes: PyReadonlyArray1<u8>,
    weights: PyReadonlyArray1<f32>,
) -> PyResult<Array<'py, f64>> {
    let members = (indices.as_slice()?.iter().zip(lanes.as_slice()?).zip(weights.as_slice()?))
        .map(|((&index, &lane), &weight)| (index as usize, usize::from(lane), weight));
    let sums = borrow_seqlets(&windows)?.sum_aligned(members);
    Ok(PyArray1::from_slice(py, sums.as_flattened().as_flattened()))
}

/// Returns the start, matrix index, coefficient and similarity of each instance.
#[pyfunction]
pub fn find_instances<'py>(
    py: Python<'py>,
    tracks: TrackArrays,
    matrices: Vec<Vec<[f32; 4]>>,
    min_similarity: f32,
    job: &Job,
) -> PyResult<InstanceArrays<'py>> {
    let tracks = borrow_tracks(&tracks)?;
    let instances =
        job.run_scoped(py, |job| seqlets::find_instances(tracks, &matrices, min_similarity, job))?;
    Ok((
        PyArray1::from_iter(py, instances.iter().map(|instance| instance.start)),
        PyArray1::from_iter(py, instances.iter().map(|instance| instance.matrix)),
        PyArray1::from_iter(py, instances.iter().map(|instance| instance.coefficient)),
        PyArray1::from_iter(py, instances.iter().map(|instance| instance.similarity)),
    ))
}
