//! Histograms of the scores of all windows on both strands.

use std::sync::{Arc, Mutex};

use fearless_simd::{Level, Simd, dispatch};

use super::Collection;
use super::runs::Runs;
use crate::alphabet;
use crate::blocks::{Block, Blocks};
use crate::error::{Error, Result};
use crate::kernel::keys::{BIN_BITS, BINS, Histograms};
use crate::kernel::rows::{GROUP_SIZE, Group, Kmers, Row, Windows};
use crate::parallel::{Emit, Job, Pipeline, lock};
use crate::sequences::Records;
use crate::weights::{INFINITE_PENALTY, ONE_BIT};

/// The empirical score distribution of one motif, or of a pool of motifs.
#[derive(Debug, Clone, Default)]
pub struct Histogram {
    /// Bin `i` holds the scores from `top - i - 1` steps up to `top - i` steps.
    pub top_edge: i64,
    /// The window count of each bin. With over 2^14 bins, the last includes all lower scores.
    pub counts: Vec<u64>,
    /// The maximum score, to about 1/1000 of a step; negative infinity if there is no window.
    pub max_score: f64,
}

/// Motifs that share a vector, with each lane's key offset and first bin.
struct LaneGroup {
    group: Group<u32>,
    offsets: Row<u32>,
    first_bins: Row<u32>,
    /// The histogram index of each motif.
    pools: Vec<usize>,
}

#[derive(Default)]
struct Scratch {
    kmers: Kmers,
    tables: Vec<u32>,
    counts: Vec<u32>,
}

/// Counts motif `i` in histogram `pools[i]`, whose bins are `steps[pools[i]]` bits wide.
pub fn compute_histograms(
    motifs: &Collection,
    pools: &[usize],
    steps: &[f64],
    records: Box<dyn Records>,
    level: Level,
    job: &Job,
) -> Result<Vec<Histogram>> {
    let mut ranges = vec![(i64::MIN, i64::MAX); steps.len()];
    for (weights, &pool) in motifs.weights.iter().zip(pools) {
        let bin = |penalty| (weights.score(penalty) / steps[pool]).floor() as i64;
        let (top, bottom) = &mut ranges[pool];
        (*top, *bottom) = ((bin(0) + 1).max(*top), (bin(weights.span()) - 1).min(*bottom));
        let (bin_count, max_bins) = (*top - *bottom, 1 << (30 - BIN_BITS));
        if bin_count >= max_bins {
            let step = steps[pool];
            return Err(Error::Input(format!(
                "motif scores span {bin_count} bins of step={step}; expected fewer than {max_bins}"
            )));
        }
        if weights.columns().flatten().any(|&p| p == INFINITE_PENALTY) {
            return Err(Error::Input("a motif weight is -inf; expected finite weights".into()));
        }
    }
    let unit = |pool: usize| steps[pool] / f64::from(1 << BIN_BITS);
    let build_group = |members: Vec<usize>| {
        let weights = motifs.select_weights(&members);
        let pools: Vec<_> = members.iter().map(|&i| pools[i]).collect();
        let key = |m: usize, bits: f64| (bits / unit(pools[m])).round() as u32;
        let (mut offsets, mut first_bins) = ([0; 2 * GROUP_SIZE], [0; 2 * GROUP_SIZE]);
        for lane in 0..2 * members.len() {
            let (m, pool) = (lane / 2, pools[lane / 2]);
            offsets[lane] = key(m, ranges[pool].0 as f64 * steps[pool] - weights[m].score(0));
            first_bins[lane] =
                (BINS * pools.iter().take_while(|&&other| other != pool).count()) as u32;
        }
        let group = Group::new(&weights, |m, penalty| key(m, penalty as f64 / ONE_BIT as f64));
        LaneGroup { group, offsets, first_bins, pools }
    };
    let groups: Vec<_> =
        motifs.group_indices(|_| (), |_| GROUP_SIZE).into_iter().map(build_group).collect();
    let new_totals = |&(top, bottom): &(i64, i64)| {
        Mutex::new((vec![0u64; BINS.min(top.saturating_sub(bottom).max(0) as usize)], u32::MAX))
    };
    let totals = Arc::new(ranges.iter().map(new_totals).collect::<Vec<_>>());
    let (shared, worker_job) = (Arc::clone(&totals), job.clone());
    let task = move |scratch: &mut Scratch, mut block: Block, _: Emit<()>| {
        alphabet::encode(level, &mut block.bases, false);
        let runs = Runs::new(&block);
        scratch.kmers.invalidate();
        scratch.counts.resize(BINS * GROUP_SIZE, 0);
        let counts = scratch.counts.first_chunk_mut().expect("counts was resized");
        for lane_group in &groups {
            worker_job.check_cancelled()?;
            let kmers = scratch.kmers.get_or_compute(level, &block.bases, &lane_group.group);
            let min_keys = dispatch!(level, simd => {
                lane_group.count(simd, &lane_group.group.build(&mut scratch.tables, kmers), &runs, counts)
            });
            for (m, &pool) in lane_group.pools.iter().enumerate() {
                let (totals, min_key) = &mut *lock(&shared[pool]);
                *min_key = min_keys[2 * m].min(min_keys[2 * m + 1]).min(*min_key);
                if lane_group.first_bins[2 * m] as usize == m * BINS {
                    for (total, count) in totals.iter_mut().zip(&mut counts[m * BINS..]) {
                        *total += u64::from(std::mem::take(count));
                    }
                }
            }
        }
        Ok(())
    };
    let blocks = Blocks::new(records, 1 << 17, motifs.max_width());
    Pipeline::start(job, blocks, task)?.try_for_each(|result| result)?;
    let finish = |pool: usize| {
        let ((counts, key), top) = (std::mem::take(&mut *lock(&totals[pool])), ranges[pool].0);
        let best = top as f64 * steps[pool] - f64::from(key) * unit(pool);
        Histogram {
            top_edge: top,
            counts,
            max_score: if key == u32::MAX { f64::NEG_INFINITY } else { best },
        }
    };
    Ok((0..steps.len()).map(finish).collect())
}

impl LaneGroup {
    /// Counts a block's windows and returns each lane's minimum key.
    #[inline(always)]
    fn count<S: Simd>(
        &self,
        simd: S,
        windows: &Windows<u32>,
        runs: &Runs,
        counts: &mut Histograms,
    ) -> Row<u32> {
        let (lanes, mut min_keys) = ((self.offsets, self.first_bins), [u32::MAX; 2 * GROUP_SIZE]);
        for (_, starts) in runs.starts(self.group.shape.width) {
            let keys = match self.pools.len() {
                1 => windows.count_keys::<S, 2>(simd, starts, lanes, counts),
                2 => windows.count_keys::<S, 4>(simd, starts, lanes, counts),
                3 => windows.count_keys::<S, 6>(simd, starts, lanes, counts),
                _ => windows.count_keys::<S, 8>(simd, starts, lanes, counts),
            };
            min_keys = std::array::from_fn(|lane| min_keys[lane].min(keys[lane]));
        }
        min_keys
    }
}
