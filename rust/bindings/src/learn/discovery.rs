//! Motif discovery.

use std::sync::Arc;

use motifscan_core::learn::discovery::{self, KmerStatistics, Matrix, Parameters};
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, prelude::*};
use pyo3::prelude::*;

use crate::job::Job;
use crate::sequences::Sequences;

type Array<'py, T> = Bound<'py, PyArray1<T>>;

/// Sequences with soft labels and covariates.
#[pyclass(frozen, module = "motifscan._core.learn")]
pub struct Examples(Arc<discovery::Examples>);

#[pymethods]
impl Examples {
    #[new]
    fn new(
        py: Python,
        sequences: &Sequences,
        labels: PyReadonlyArray1<f64>,
        covariates: PyReadonlyArray2<f64>,
        summits: Option<Vec<i64>>,
        both_strands: bool,
    ) -> PyResult<Self> {
        let (labels, covariates) = (labels.to_vec()?, covariates.to_vec()?);
        let (sequences, summits) = (&sequences.0, summits.as_deref());
        let build =
            || discovery::Examples::new(sequences, labels, covariates, summits, both_strands);
        Ok(Self(Arc::new(py.detach(build))))
    }

    /// Returns a flat array with each k-mer's shape, code, count, expected count and sums of
    /// `values`.
    fn count_kmers<'py>(
        &self,
        values: PyReadonlyArray2<'py, f32>,
        shapes: Vec<[usize; 3]>,
        min_count: u32,
        job: &Job,
    ) -> PyResult<Array<'py, f64>> {
        let (py, examples) = (values.py(), Arc::clone(&self.0));
        let values = values.as_slice()?.as_chunks().0.to_vec();
        let kmer_counts = job.run_detached(py, move |job| {
            discovery::count_kmers(&examples, &values, &shapes, min_count, job)
        })?;
        let row = |shape: usize, counts: &KmerStatistics| {
            let [first, second, third] = counts.sums.map(f64::from);
            [
                shape as f64,
                counts.kmer as f64,
                counts.count.into(),
                counts.expected,
                first,
                second,
                third,
            ]
        };
        let rows = (0..).zip(&kmer_counts).flat_map(|(shape, shape_counts)| {
            shape_counts.iter().map(move |counts| row(shape, counts))
        });
        Ok(PyArray1::from_iter(py, rows.flatten()))
    }

    /// Computes the cross-entropy and its gradient.
    fn compute_loss(
        &self,
        py: Python,
        values: Vec<f64>,
        alphabet_size: usize,
        job: &Job,
    ) -> PyResult<(f64, Vec<f64>)> {
        let examples = Arc::clone(&self.0);
        job.run_detached(py, move |job| {
            discovery::compute_loss(&examples, &values, alphabet_size, job)
        })
    }

    /// Returns the fitted values for each of `starts`: (alphabet size, values, pseudocounts).
    fn fit(
        &self,
        py: Python,
        starts: Vec<(usize, Vec<f64>, Vec<f64>)>,
        max_steps: usize,
        job: &Job,
    ) -> PyResult<Vec<Vec<f64>>> {
        let to_parameters = |(alphabet_size, values, pseudocounts)| Parameters {
            alphabet_size,
            values,
            pseudocounts,
        };
        let starts: Vec<_> = starts.into_iter().map(to_parameters).collect();
        let examples = Arc::clone(&self.0);
        job.run_detached(py, move |job| discovery::fit_motifs(&examples, &starts, max_steps, job))
    }

    /// Finds the windows that add more than `min_odds` to the mean odds. Returns a flat array of
    /// (sequence, start, is minus strand), and the odds of each.
    fn find_sites<'py>(
        &self,
        weights: PyReadonlyArray2<'py, f64>,
        min_odds: f64,
        job: &Job,
    ) -> PyResult<(Array<'py, i64>, Array<'py, f64>)> {
        let (py, examples) = (weights.py(), Arc::clone(&self.0));
        let matrix = Matrix::new(weights.as_slice()?, weights.shape()[1]);
        let sites = job.run_detached(py, move |job| {
            discovery::find_sites(&examples, &matrix, min_odds, job)
        })?;
        let cells =
            sites.iter().flat_map(|site| [site.sequence, site.start, site.is_minus_strand.into()]);
        let positions = PyArray1::from_iter(py, cells.map(|cell| cell as i64));
        Ok((positions, PyArray1::from_iter(py, sites.iter().map(|site| site.odds))))
    }
}

/// Bound sequences and their background, for site alignment.
#[pyclass(frozen, module = "motifscan._core.learn")]
pub struct Mixture(discovery::Mixture);

type Columns = Vec<[f64; 4]>;

#[pymethods]
impl Mixture {
    #[new]
    fn new(py: Python, bound: &Examples, unbound: &Examples) -> Self {
        Self(py.detach(|| discovery::Mixture::new(Arc::clone(&bound.0), &unbound.0)))
    }

    /// Returns (counts, background, site fraction) for each of `starts`: (probabilities, site
    /// fraction).
    fn align(
        &self,
        py: Python,
        starts: Vec<(Columns, f64)>,
        round_count: usize,
        flank: usize,
        job: &Job,
    ) -> PyResult<Vec<(Columns, [f64; 4], f64)>> {
        job.run_scoped(py, |job| {
            job.map(starts.len(), |start| {
                let (probabilities, site_fraction) = starts[start].clone();
                let alignment =
                    self.0.align_sites(probabilities, site_fraction, round_count, flank, job)?;
                Ok((alignment.counts, alignment.background, alignment.site_fraction))
            })
        })
    }
}

/// Replaces `spans` (sequence, start, end) with N.
#[pyfunction]
pub fn mask_spans(
    py: Python,
    sequences: &Sequences,
    spans: PyReadonlyArray2<i64>,
) -> PyResult<Sequences> {
    let span =
        |&[sequence, start, end]: &[i64; 3]| (sequence as usize, start as usize..end as usize);
    let spans: Vec<_> = spans.as_slice()?.as_chunks().0.iter().map(span).collect();
    Ok(py.detach(|| discovery::mask_spans(&sequences.0, &spans)).into())
}

/// Replaces the repeats in `sequences` with N.
#[pyfunction]
pub fn mask_repeats(py: Python, sequences: &Sequences, job: &Job) -> PyResult<Sequences> {
    let sequences = &sequences.0;
    Ok(job
        .run_scoped(py, |job| {
            Ok(discovery::mask_spans(sequences, &discovery::find_repeats(sequences, job)?))
        })?
        .into())
}
