//! The positions of each sequence's best sites, and CentriMo's test of their centrality (Bailey and
//! Machanick 2012).

use fearless_simd::{Level, Simd, dispatch};

use super::Collection;
use super::runs::Runs;
use crate::alphabet;
use crate::binomial::{bound_deviates, ln_upper_tail};
use crate::blocks::{Block, Blocks};
use crate::error::Result;
use crate::kernel::rows::{GROUP_SIZE, Group, Kmers, Windows};
use crate::parallel::{Emit, Job, Pipeline};
use crate::sequences::Records;
use crate::weights::ONE_BIT;

/// Counts, per motif and start, the sequences whose best site is there; `n` tied sites count `1 /
/// n` each. Sequences must be `length` long, and weights integers so that ties are exact. Sites
/// below their motif's threshold are ignored.
pub fn count_best_sites(
    motifs: &Collection,
    thresholds: &[f64],
    records: Box<dyn Records>,
    length: usize,
    level: Level,
    job: &Job,
) -> Result<Vec<f64>> {
    let new_finder = |members: Vec<usize>| {
        let weights = motifs.select_weights(&members);
        let mut budgets = [None; 2 * GROUP_SIZE];
        for (m, &i) in members.iter().enumerate() {
            for &is_minus in motifs.strands[i].minus_flags() {
                budgets[2 * m + usize::from(is_minus)] =
                    weights[m].find_budget(thresholds[i]).map(|budget| (budget / ONE_BIT) as u32);
            }
        }
        SiteFinder {
            group: Group::new(&weights, |_, penalty| (penalty / ONE_BIT) as u32),
            members,
            budgets,
        }
    };
    let finders: Vec<_> =
        motifs.group_indices(|_| (), |_| GROUP_SIZE).into_iter().map(new_finder).collect();
    let (cell_count, worker_job) = (motifs.len() * length, job.clone());
    let task = move |(kmers, tables): &mut (Kmers, Vec<u32>),
                     mut block: Block,
                     emit: Emit<Vec<f64>>| {
        alphabet::encode(level, &mut block.bases, false);
        let (runs, mut counts) = (Runs::new(&block), vec![0.0; cell_count]);
        kmers.invalidate();
        for finder in &finders {
            worker_job.check_cancelled()?;
            let kmers = kmers.get_or_compute(level, &block.bases, &finder.group);
            dispatch!(level, simd => finder.count(simd, &runs, &finder.group.build(tables, kmers), &mut counts, length));
        }
        emit(counts)
    };
    // A block that holds more than two sequences never splits one.
    let blocks = Blocks::new(records, (4 * length).max(1 << 17), 1);
    let mut totals = vec![0.0; cell_count];
    for counts in Pipeline::start(job, blocks, task)? {
        totals.iter_mut().zip(counts?).for_each(|(total, count)| *total += count);
    }
    Ok(totals)
}

struct SiteFinder {
    members: Vec<usize>,
    group: Group<u32>,
    /// The maximum key of a site; `None` in lanes that cannot have one.
    budgets: [Option<u32>; 2 * GROUP_SIZE],
}

impl SiteFinder {
    #[inline(always)]
    fn count<S: Simd>(
        &self,
        simd: S,
        runs: &Runs,
        windows: &Windows<u32>,
        counts: &mut [f64],
        length: usize,
    ) {
        let (mut steps, mut sites) = (Vec::new(), Vec::new());
        let mut starts = runs.starts(self.group.shape.width).peekable();
        while let Some(&(record, _)) = starts.peek() {
            let mut min_keys = [u32::MAX; 2 * GROUP_SIZE];
            while let Some((_, run)) = starts.next_if(|next| next.0 == record) {
                for (lane, key) in
                    windows.collect_step_minima(simd, run, &mut steps).into_iter().enumerate()
                {
                    let best = &mut min_keys[lane & !1];
                    *best = if Some(key) <= self.budgets[lane] { key.min(*best) } else { *best };
                }
            }
            let min_keys = std::array::from_fn(|lane| {
                self.budgets[lane].map_or(u32::MAX, |_| min_keys[lane & !1])
            });
            let mut tie_counts = [0.0; GROUP_SIZE];
            windows.for_each_match(simd, &steps, min_keys, |lane, start| {
                sites.push((lane / 2, (runs.block.origin(record) + start as i64) as usize));
                tie_counts[lane / 2] += 1.0;
            });
            for (m, start) in sites.drain(..) {
                counts[self.members[m] * length + start] += 1.0 / tie_counts[m];
            }
            steps.clear();
        }
    }
}

/// Returns -log10 of the adjusted p-value of the most enriched central interval, and its width.
pub fn compute_centrality(counts: &[f64]) -> (f64, usize) {
    let (start_count, site_count) = (counts.len(), counts.iter().sum::<f64>().round());
    let test_count = start_count.saturating_sub(1) / 2;
    let (mut count, mut best) =
        (if start_count % 2 == 1 { -counts[start_count / 2] } else { 0.0 }, (0.0, 0));
    let widen = |left: usize| {
        count += counts[left] + counts[start_count - 1 - left];
        (count.min(site_count), start_count - 2 * left)
    };
    let intervals: Vec<_> = (1..=test_count).rev().map(widen).collect();
    let probability = |width: usize| width as f64 / start_count as f64;
    let bounds: Vec<_> = intervals
        .iter()
        .map(|&(n, width)| bound_deviates(n, site_count, probability(width)))
        .collect();
    let cutoff = bounds.iter().fold(f64::MIN, |max, bounds| max.max(bounds.0));
    for (&(count, width), _) in
        intervals.iter().zip(bounds).filter(|(_, bounds)| bounds.1 >= cutoff)
    {
        let ln_p = ln_upper_tail(count, site_count, probability(width));
        if ln_p < best.0 {
            best = (ln_p, width);
        }
    }
    // 1 - (1 - p)^test_count, which converges to test_count * p long before p underflows.
    let ln_adjusted = match best.0 {
        0.0 => 0.0,
        ..-40.0 => best.0 + (test_count as f64).ln(),
        _ => (-(test_count as f64 * (-best.0.exp()).ln_1p()).exp_m1()).ln(),
    };
    (0.0 - ln_adjusted / std::f64::consts::LN_10, best.1)
}
