//! Motif comparison.

use motifscan_core::shuffle::create_rng;
use motifscan_core::simd;
use motifscan_core::similarity::cosine::{Profile, Targets};
use motifscan_core::similarity::jaccard::ThresholdedMotif;
use motifscan_core::similarity::tomtom::{NullModel, Query};
use motifscan_core::similarity::{Alignment, clusters, columns, count_strands};
use numpy::{PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::job::Job;
use crate::weights::to_row_major;

type Alignments<'py> =
    (Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<i32>>, Bound<'py, PyArray1<u8>>);

fn to_alignment_arrays<'py>(py: Python<'py>, alignments: &[Alignment]) -> Alignments<'py> {
    (
        PyArray1::from_iter(py, alignments.iter().map(|alignment| alignment.similarity)),
        PyArray1::from_iter(py, alignments.iter().map(|alignment| alignment.shift)),
        PyArray1::from_iter(
            py,
            alignments.iter().map(|alignment| u8::from(alignment.is_minus_strand)),
        ),
    )
}

fn count_pair_strands(single_strand_flags: &[bool], pair: &[u32]) -> usize {
    count_strands(single_strand_flags[pair[0] as usize], single_strand_flags[pair[1] as usize])
}

/// Computes the Jaccard index, shift and strand for `pairs` of named integer matrices.
#[pyfunction]
pub fn compute_jaccard<'py>(
    py: Python<'py>,
    motifs: Vec<(String, PyReadonlyArray2<i64>)>,
    single_strand_flags: Vec<bool>,
    pairs: PyReadonlyArray2<u32>,
    min_similarities: Vec<f64>,
    pvalue: f64,
    job: &Job,
) -> PyResult<Alignments<'py>> {
    let motifs: Vec<_> =
        motifs.into_iter().map(|(id, matrix)| (id, to_row_major(&matrix))).collect();
    let pairs = to_row_major(&pairs);
    let alignments = job.run_detached(py, move |job| {
        let recognizers = job.map(motifs.len(), |i| {
            let (id, weights) = &motifs[i];
            ThresholdedMotif::new(weights.as_chunks().0, pvalue)
                .map_err(|e| e.with_location(format!("motif {id}")))
        })?;
        job.map(pairs.len() / 2, |i| {
            let [a, b] = [0, 1].map(|member| &recognizers[pairs[2 * i + member] as usize]);
            let strand_count = count_pair_strands(&single_strand_flags, &pairs[2 * i..]);
            Ok(a.compare(b, strand_count, min_similarities[i]))
        })
    })?;
    Ok(to_alignment_arrays(py, &alignments))
}

/// Computes the z-score, shift and strand for `pairs` of probability matrices.
#[pyfunction]
pub fn compare_columns<'py>(
    py: Python<'py>,
    motifs: Vec<PyReadonlyArray2<f64>>,
    single_strand_flags: Vec<bool>,
    pairs: PyReadonlyArray2<u32>,
    min_similarities: Vec<f64>,
    seed: u64,
    job: &Job,
) -> PyResult<Alignments<'py>> {
    let (motifs, pairs): (Vec<_>, _) =
        (motifs.iter().map(to_row_major).collect(), to_row_major(&pairs));
    let alignments = job.run_detached(py, move |job| {
        job.map(pairs.len() / 2, |i| {
            let [a, b] = [0, 1].map(|member| motifs[pairs[2 * i + member] as usize].as_chunks().0);
            Ok(columns::compare_motifs(
                simd::level(),
                a,
                b,
                count_pair_strands(&single_strand_flags, &pairs[2 * i..]),
                min_similarities[i],
                &mut create_rng(seed, 0),
            ))
        })
    })?;
    Ok(to_alignment_arrays(py, &alignments))
}

/// The concatenated probability columns of many motifs, and each one's width and single-strand flag.
type Stack<'py> = (PyReadonlyArray2<'py, f64>, Vec<usize>, Vec<bool>);

fn unstack_matrices((columns, widths, _): &Stack) -> Vec<Vec<[f64; 4]>> {
    let values = to_row_major(columns);
    let mut columns = values.as_chunks().0.iter().copied();
    widths.iter().map(|&width| columns.by_ref().take(width).collect()).collect()
}

fn build_profiles(stack: &Stack) -> Vec<Profile> {
    let matrices = unstack_matrices(stack);
    matrices.iter().zip(&stack.2).map(|(columns, &flag)| Profile::new(columns, flag)).collect()
}

/// Computes the cosine, shift and strand for `pairs` of motifs.
#[pyfunction]
pub fn compute_cosines<'py>(
    py: Python<'py>,
    motifs: Stack,
    pairs: PyReadonlyArray2<u32>,
    job: &Job,
) -> PyResult<Alignments<'py>> {
    let (profiles, pairs) = (build_profiles(&motifs), to_row_major(&pairs));
    let alignments = job.run_detached(py, move |job| {
        let chunks: Vec<_> = pairs.as_chunks().0.chunks(1024).collect();
        let compare = |&[a, b]: &[u32; 2]| profiles[a as usize].compare(&profiles[b as usize]);
        job.map(chunks.len(), |i| Ok(chunks[i].iter().map(compare).collect::<Vec<_>>()))
    })?;
    Ok(to_alignment_arrays(py, &alignments.concat()))
}

/// Finds, for each of the first `query_count` motifs, the `top_count` other motifs from index
/// `first_target` with the highest cosine.
#[pyfunction]
pub fn find_nearest_by_cosine<'py>(
    py: Python<'py>,
    motifs: Stack,
    query_count: usize,
    first_target: usize,
    top_count: usize,
    job: &Job,
) -> PyResult<Bound<'py, PyArray1<i64>>> {
    let profiles = build_profiles(&motifs);
    let neighbors = job.run_detached(py, move |job| {
        let targets = Targets::new(&profiles[first_target..]);
        let self_index = |query: usize| query.wrapping_sub(first_target);
        job.map(query_count, |i| {
            Ok(targets.find_nearest(simd::level(), &profiles[i], top_count, self_index(i)))
        })
    })?;
    Ok(PyArray1::from_iter(py, neighbors.concat().into_iter().map(|i| (first_target + i) as i64)))
}

/// Computes Tomtom's log10 p-value for (query, target) `pairs`, given the `database` columns.
#[pyfunction]
pub fn compute_tomtom_pvalues<'py>(
    py: Python<'py>,
    motifs: Stack,
    pairs: PyReadonlyArray2<u32>,
    database: PyReadonlyArray2<f64>,
    job: &Job,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let single_strand_flags = motifs.2.clone();
    let (motifs, pairs, database) =
        (unstack_matrices(&motifs), to_row_major(&pairs), to_row_major(&database));
    let pvalues = job.run_detached(py, move |job| {
        let null = NullModel::new(database.as_chunks().0);
        let runs: Vec<_> = pairs.as_chunks::<2>().0.chunk_by(|a, b| a[0] == b[0]).collect();
        job.map(runs.len(), |i| {
            let query = Query::new(simd::level(), &motifs[runs[i][0][0] as usize], &null);
            let test = |pair: &[u32; 2]| {
                let strand_count = count_pair_strands(&single_strand_flags, pair);
                query.compute_log10_pvalue(&motifs[pair[1] as usize], strand_count)
            };
            Ok(runs[i].iter().map(test).collect::<Vec<_>>())
        })
    })?;
    Ok(PyArray1::from_vec(py, pvalues.concat()))
}

/// Returns the cluster representative of each motif.
#[pyfunction]
pub fn find_representatives(
    py: Python,
    motifs: Stack,
    min_similarity: f64,
    job: &Job,
) -> PyResult<Vec<usize>> {
    let profiles = build_profiles(&motifs);
    job.run_detached(py, move |job| {
        clusters::find_representatives(&profiles, min_similarity, simd::level(), job)
    })
}
