//! ERR tables: how often windows of real sequences reach each of a motif's high scores.

use std::sync::{Arc, Mutex};

use super::Collection;
use super::hits::ScanStatistics;
use super::search::{Scratch, Search, Target};
use crate::background::Background;
use crate::distribution::approximate_budget;
use crate::error::Result;
use crate::parallel::{Emit, Job, Pipeline, lock};
use crate::sequences::Records;

/// The maximum thresholds per table. Their counts are exact, and memory use is independent of the
/// input size.
const MAX_BINS: usize = 1 << 15;

/// The upper tail of one motif's empirical score distribution.
pub struct ErrTable {
    /// Thresholds in bits, descending; `counts` is strictly increasing.
    pub scores: Vec<f64>,
    /// The number of windows that reach each threshold.
    pub counts: Vec<u64>,
    /// The total number of windows, counted once per strand.
    pub window_count: u64,
    /// Whether the table extends to the motif's minimum score.
    pub is_complete: bool,
}

/// Counts the windows in the top `fractions[i]` of motif `i`, as estimated under `prior`; a
/// fraction of 0 skips the motif. The caller retries with a larger fraction if counts are too low.
pub fn build_err_tables(
    motifs: &Collection,
    fractions: &[f64],
    prior: &Background,
    records: Box<dyn Records>,
    job: &Job,
) -> Result<Vec<ErrTable>> {
    let budgets = motifs.map(job, |i, weights| {
        (fractions[i] > 0.0)
            .then(|| approximate_budget(weights, prior, fractions[i], job))
            .transpose()
    })?;
    // Budgets are rounded up to complete bins, so that the last bin's count is exact too.
    let shifts: Vec<_> = budgets
        .iter()
        .map(|budget| (budget.unwrap_or(0) as usize / MAX_BINS + 1).next_power_of_two().ilog2())
        .collect();
    let search = Search::new(budgets.iter().enumerate().filter_map(|(i, budget)| {
        let (weights, budget) =
            (Arc::clone(&motifs.weights[i]), (*budget)? | ((1 << shifts[i]) - 1));
        Some(Target {
            motif: i as u32,
            weights,
            strands: motifs.strands[i],
            budget,
            hit_rate: fractions[i].min(1.0),
        })
    }));
    let new_histogram = |(budget, shift): (&Option<i64>, &u32)| {
        Mutex::new(vec![0u32; budget.map_or(0, |b| (b >> shift) as usize + 1)])
    };
    let shared =
        Arc::new((budgets.iter().zip(&shifts).map(new_histogram).collect::<Vec<_>>(), shifts));
    let max_width = motifs.max_width();
    let (blocks, worker_state) = (search.split_blocks(records, max_width), Arc::clone(&shared));
    let task = move |scratch: &mut Scratch, block, emit: Emit<ScanStatistics>| {
        let (histograms, shifts) = &*worker_state;
        search.run(block, false, scratch, |block, candidates| {
            let is_first_part = candidates.starts.start == 0;
            candidates.for_each(|query, hits| {
                let motif = search.queries[query].motif as usize;
                let mut histogram = lock(&histograms[motif]);
                for &(_, penalty) in hits {
                    let count = &mut histogram[(penalty >> shifts[motif]) as usize];
                    *count = count.saturating_add(1);
                }
            });
            if is_first_part { emit(ScanStatistics::new(block, max_width)) } else { Ok(()) }
        })
    };
    let mut statistics =
        ScanStatistics { window_counts: vec![0; max_width], ..ScanStatistics::default() };
    Pipeline::start(job, blocks, task)?
        .try_for_each(|part| part.map(|part| statistics.add(&part)))?;

    let (histograms, shifts) = &*shared;
    motifs.map(job, |i, weights| {
        let (histogram, mut total) = (std::mem::take(&mut *lock(&histograms[i])), 0);
        let nonempty = histogram.iter().zip(1i64..).filter(|(count, _)| **count > 0);
        let (scores, counts) = nonempty
            .map(|(&count, end)| {
                total += u64::from(count);
                (weights.score(weights.span().min((end << shifts[i]) - 1)), total)
            })
            .unzip();
        let windows = statistics.window_counts[weights.width() - 1]
            * motifs.strands[i].minus_flags().len() as u64;
        Ok(ErrTable {
            scores,
            counts,
            window_count: windows,
            is_complete: budgets[i] == Some(weights.span()),
        })
    })
}
