//! The submodule `motifscan._core.footprints`.

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use motifscan_core::footprints::{self as core, Bias, RADIUS};
use motifscan_core::io::fragments::{self, Selection, Window};
use motifscan_core::io::{bigwig, genome::Contig};
use motifscan_core::sequences;
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::job::Job;
use crate::sequences::{Sequences, Source, extract_intervals};

type Array<'py, T> = Bound<'py, PyArray1<T>>;

/// The distinct fragments of one file that lie near windows.
#[pyclass(frozen, module = "motifscan._core.footprints")]
pub struct Fragments {
    core: fragments::Fragments,
    windows: Vec<Window>,
}

#[pymethods]
impl Fragments {
    /// Reads BAM, CRAM or a fragment file. `contigs` are all those of `genome`, in order.
    #[staticmethod]
    #[allow(clippy::too_many_arguments, reason = "Python passes the selection's fields")]
    fn read(
        py: Python,
        path: PathBuf,
        genome: Source,
        contigs: Vec<Contig>,
        aliases: HashMap<String, String>,
        windows: PyReadonlyArray2<u64>,
        groups: HashMap<String, u16>,
        min_mapq: u8,
        extend_soft_clips: bool,
        job: &Job,
    ) -> PyResult<Self> {
        let names: Vec<_> = contigs.iter().map(|contig| contig.0.clone()).collect();
        let groups = groups.into_iter().map(|(barcode, i)| (barcode.into_bytes(), i)).collect();
        let windows = extract_intervals(&windows)?;
        let selection =
            Selection { contigs, aliases, windows, groups, min_mapq, extend_soft_clips };
        job.run_detached(py, move |job| {
            // A job of its own keeps the genome's bytes out of the file's progress.
            let genome_job = motifscan_core::parallel::Job::new(1);
            let open_genome = Box::new(move || genome.open_genome(names.clone(), &genome_job));
            let core = fragments::read_fragments(&path, &selection, open_genome, job)?;
            Ok(Self { core, windows: selection.windows })
        })
    }

    /// Returns the file's counts by name, and the number of fragments of each length.
    fn get_statistics(&self) -> (HashMap<&'static str, u64>, Vec<u64>) {
        let statistics = &self.core.statistics;
        let counts = [
            ("usable_count", statistics.usable_count),
            ("single_end_count", statistics.single_end_count),
            ("stored_count", statistics.stored_count),
            ("duplicate_count", statistics.duplicate_count),
            ("filtered_count", statistics.filtered_count),
            ("unknown_contig_count", statistics.unknown_contig_count),
            ("unknown_barcode_count", statistics.unknown_barcode_count),
        ];
        (counts.into(), statistics.length_counts.clone())
    }

    /// Returns each fragment's contig index, start and end.
    fn to_rows(&self) -> Vec<(usize, Option<u32>, Option<u32>)> {
        let contigs = self.core.by_contig.iter().enumerate();
        let ends = contigs.flat_map(|(i, fragments)| fragments.iter().map(move |f| (i, f.ends())));
        ends.map(|(contig, [start, end])| (contig, start, end)).collect()
    }

    /// Returns the cuts of each group of barcodes.
    fn index_cuts(&self, py: Python, group_count: usize) -> Vec<Cuts> {
        let samples = py.detach(|| core::index_cuts(&self.core, &self.windows, group_count));
        samples.into_iter().map(|cuts| Cuts(Arc::new(cuts))).collect()
    }
}

/// One sample's unshifted fragment ends.
#[pyclass(frozen, module = "motifscan._core.footprints")]
pub struct Cuts(Arc<core::Cuts>);

#[pymethods]
impl Cuts {
    fn __len__(&self) -> usize {
        self.0.count_ends()
    }

    /// Counts the dinucleotides around every `step`-th end, by side, offset and dinucleotide.
    fn count_dinucleotides<'py>(
        &self,
        py: Python<'py>,
        windows: &Sequences,
        step: usize,
    ) -> Array<'py, u32> {
        PyArray1::from_vec(py, py.detach(|| self.0.count_dinucleotides(&windows.0, step)))
    }
}

/// One sample's cuts, with its library's shifts and bias.
#[pyclass(frozen, module = "motifscan._core.footprints")]
pub struct Signal {
    windows: Arc<sequences::Sequences>,
    cuts: Arc<core::Cuts>,
    shifts: [i32; 2],
    bias: Bias,
}

impl Signal {
    fn to_core(&self) -> core::Signal<'_> {
        let Self { windows, cuts, shifts, bias } = self;
        core::Signal { windows, cuts, shifts: *shifts, bias }
    }
}

#[pymethods]
impl Signal {
    #[new]
    fn new(
        windows: &Sequences,
        cuts: &Cuts,
        shifts: [i32; 2],
        weights: PyReadonlyArray1<f64>,
    ) -> PyResult<Self> {
        let bias = Bias::from_weights(weights.as_slice()?);
        Ok(Self { windows: Arc::clone(&windows.0), cuts: Arc::clone(&cuts.0), shifts, bias })
    }

    /// Counts the cuts in one span (start, end) of each window.
    fn count_cuts<'py>(
        &self,
        py: Python<'py>,
        spans: PyReadonlyArray2<u32>,
    ) -> PyResult<Array<'py, u32>> {
        Ok(PyArray1::from_vec(py, self.cuts.count_in_ranges(&extract_ranges(&spans)?, self.shifts)))
    }

    /// Returns the information that the bias gives about the cuts in every `step`-th span.
    fn compute_bits_per_cut(&self, spans: PyReadonlyArray2<u32>, step: usize) -> PyResult<f64> {
        Ok(self.to_core().compute_bits_per_cut(&extract_ranges(&spans)?, step))
    }

    /// Returns the flattened values of `sites` and profiles of their motifs.
    fn measure_sites<'py>(
        &self,
        py: Python<'py>,
        sites: PyReadonlyArray2<u32>,
        motif_count: usize,
        job: &Job,
    ) -> PyResult<(Array<'py, f32>, Array<'py, f64>)> {
        let sites = sites.as_slice()?.as_chunks().0;
        let sums = job
            .run_scoped(py, |job| core::measure_sites(&self.to_core(), sites, motif_count, job))?;
        let profiles = sums.profiles.into_flattened().into_flattened();
        Ok((PyArray1::from_vec(py, sums.sites.into_flattened()), PyArray1::from_vec(py, profiles)))
    }

    /// Writes the nonzero observed or expected cuts in one span of each window as bigWig.
    #[allow(clippy::too_many_arguments, reason = "the windows' coordinates are not stored")]
    fn write_bigwig(
        &self,
        py: Python,
        path: PathBuf,
        contigs: Vec<Contig>,
        windows: PyReadonlyArray2<u64>,
        spans: PyReadonlyArray2<u32>,
        is_expected: bool,
        job: &Job,
    ) -> PyResult<()> {
        let (windows, ranges) = (extract_intervals(&windows)?, extract_ranges(&spans)?);
        job.run_scoped(py, |job| {
            let list_values = |i: usize| {
                let (contig, start) = (windows[i].0, windows[i].1.start as usize + ranges[i].start);
                let values = self.to_core().compute_values(i, ranges[i].clone()).into_iter();
                let records = values.zip(start as u32..);
                records
                    .map(move |(pair, position)| (contig, position, pair[usize::from(is_expected)]))
            };
            let indices = (0..windows.len()).take_while(|_| job.check_cancelled().is_ok());
            let values = indices.flat_map(list_values).filter(|record| record.2 > 0.0);
            bigwig::write_bigwig(&path, &contigs, values)
        })
    }
}

fn extract_ranges(spans: &PyReadonlyArray2<u32>) -> PyResult<Vec<Range<usize>>> {
    let rows = spans.as_slice()?.as_chunks().0.iter();
    Ok(rows.map(|&[start, end]| start as usize..end as usize).collect())
}

#[pymodule(submodule)]
pub mod footprints {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{Cuts, Fragments, Signal};

    #[pymodule_export]
    const BIAS_RADIUS: usize = super::core::BIAS_RADIUS;
    #[pymodule_export]
    const CONTEXT_RADIUS: usize = super::core::CONTEXT_RADIUS;
    #[pymodule_export]
    const RADIUS: usize = super::RADIUS;

    /// Registers the submodule in `sys.modules`, so that it is importable by its full name.
    #[pymodule_init]
    fn register(module: &Bound<PyModule>) -> PyResult<()> {
        let modules = module.py().import("sys")?.getattr("modules")?;
        modules.set_item("motifscan._core.footprints", module)
    }
}
