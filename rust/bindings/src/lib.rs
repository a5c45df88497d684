//! The extension module `motifscan._core`: conversion, the GIL, Ctrl-C and progress. No logic.

mod curves;
mod files;
mod footprints;
mod job;
mod learn;
mod matrices;
mod negatives;
mod output;
mod peak_sums;
mod reads;
mod reductions;
mod scan;
mod score;
mod sequences;
mod similarity;
mod variants;
mod weights;

use pyo3::prelude::*;

// Hit columns are large and short-lived: page reuse and huge pages avoid page faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::footprints::footprints;
    #[pymodule_export]
    use super::job::{Job, count_available_cores, get_simd_level};
    #[pymodule_export]
    use super::learn::learn;
    #[pymodule_export]
    use super::scan::{ChunkStream, CountStream, HitStream, Scanner, resolve_overlaps};
    #[pymodule_export]
    use super::sequences::{Intervals, Sequences, fetch_intervals, is_sequence_file};
    #[pymodule_export]
    use super::variants::{compute_ratio_probabilities, score_substitutions, score_variants};
    #[pymodule_export]
    use super::weights::Weights;
    #[pymodule_export]
    use super::{
        curves::{
            assign_quantile_bins, bootstrap_metrics, compute_curve_points, compute_joint_areas,
            compute_metrics, compute_placements, evaluate_step_function, sum_by_quantile_bin,
        },
        files::{Input, compress_bgzip, normalize_table, split_cells},
        matrices::{parse_numeric_rows, summarize_matrix},
        negatives::{
            cluster_by_kmers, cluster_by_overlap, compute_repeat_fractions, count_composition,
            draw_matches, mask_spans, shuffle_sequences,
        },
        output::TableWriter,
        peak_sums::sum_peak_counts,
        reads::{
            compute_kmer_intensities, compute_read_statistics, compute_shared_fractions,
            count_kmers, sample_reads,
        },
        reductions::{
            compute_centrality, compute_histograms, compute_ln_binomial_tails, score_overhangs,
        },
        score::{ScoreStream, Scorer},
        similarity::{
            compare_columns, compute_cosines, compute_jaccard, compute_tomtom_pvalues,
            find_nearest_by_cosine, find_representatives,
        },
    };

    #[pymodule_export]
    #[allow(non_upper_case_globals, reason = "Python's name for it")]
    const __version__: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const MAX_ORDER: usize = motifscan_core::background::MAX_ORDER;
    #[pymodule_export]
    const MAX_WEIGHT: f64 = motifscan_core::weights::MAX_WEIGHT;
    #[pymodule_export]
    const MAX_WIDTH: usize = motifscan_core::weights::MAX_WIDTH;
    #[pymodule_export]
    const RATIO_STEPS: (usize, usize) = motifscan_core::scan::substitutions::RATIO_STEPS;
}
