//! Bootstrap replicates of curve metrics, one replicate per SIMD lane.

use super::levels::{Levels, sort_top_keys, to_rank_key};
use super::{Curve, Metric};
use crate::error::Result;
use crate::parallel::Job;
use crate::shuffle::create_rng;

const LANES: usize = 16;
/// Beyond this rank, curve points are spaced by `rank / RESOLUTION` positives.
const RESOLUTION: usize = 256;

/// Computes `metrics` on `replicate_count` class-stratified resamples of each row of `scores`. The
/// output is ordered by row, replicate and metric.
///
/// All rows use the same resamples, so that they are comparable. An item is drawn whenever its
/// entry of `representatives` is, which must be in the same class.
pub fn bootstrap_metrics(
    scores: &[f64],
    (positive_count, representatives): (usize, &[usize]),
    metrics: &[Metric],
    (replicate_count, seed): (usize, u64),
    job: &Job,
) -> Result<Vec<f64>> {
    let rows: Vec<_> = scores.chunks(representatives.len()).collect();
    let rows = job.map(rows.len(), |row| Ok(Row::new(rows[row], positive_count, metrics)))?;
    let blocks = job.map(replicate_count.div_ceil(LANES), |block| {
        let draws = sample_draw_counts(positive_count, representatives, seed, block);
        let measure_row =
            |row: &Row| job.check_cancelled().map(|()| row.compute_metrics(&draws, metrics));
        rows.iter().map(measure_row).collect::<Result<Vec<_>>>()
    })?;
    let row_values = |row: usize| blocks.iter().flat_map(move |block| &block[row]);
    Ok((0..rows.len())
        .flat_map(|row| row_values(row).take(replicate_count * metrics.len()))
        .copied()
        .collect())
}

/// Samples the number of times each item is drawn in each replicate of `block`.
fn sample_draw_counts(
    positive_count: usize,
    representatives: &[usize],
    seed: u64,
    block: usize,
) -> Vec<[u8; LANES]> {
    let (mut rng, mut draws) = (create_rng(seed, block), vec![[0u8; LANES]; representatives.len()]);
    for class in [0..positive_count, positive_count..representatives.len()] {
        let members: Vec<_> = class.filter(|&i| representatives[i] == i).collect();
        for lane in (0..members.len() * LANES).map(|draw| draw % LANES) {
            draws[members[rng.usize(..members.len())]][lane] += 1;
        }
    }
    representatives.iter().map(|&representative| draws[representative]).collect()
}

struct Row {
    levels: Levels,
    /// Per item, twice its group index in `levels`, plus 1 for a negative.
    slots: Vec<u32>,
}

impl Row {
    fn new(scores: &[f64], positive_count: usize, metrics: &[Metric]) -> Self {
        let keys = sort_top_keys(&scores[..positive_count], usize::MAX);
        let floors = metrics.iter().filter_map(|metric| match metric {
            Metric::Pauprc(floor) => Some(keys.partition_point(|&key| key < to_rank_key(*floor))),
            _ => None,
        });
        let next_rank = |&rank: &usize| Some(rank + 1 + rank / RESOLUTION);
        let spaced_ranks =
            std::iter::successors(Some(0), next_rank).take_while(|&rank| rank < positive_count);
        let last_ranks = floors.chain([positive_count]).map(|above| above.saturating_sub(1));
        let mut level_keys: Vec<_> =
            spaced_ranks.chain(last_ranks).map(|rank| keys[rank]).collect();
        level_keys.sort_unstable();
        let levels = Levels::new(level_keys);
        let slot = |(i, &score)| {
            2 * levels.find_group(to_rank_key(score)) + usize::from(i >= positive_count)
        };
        let slots = scores.iter().enumerate().map(|item| slot(item) as u32).collect();
        Self { levels, slots }
    }

    fn compute_metrics(&self, draws: &[[u8; LANES]], metrics: &[Metric]) -> Vec<f64> {
        let mut counts = vec![[0u32; LANES]; 4 * self.levels.keys.len()];
        for (&slot, item_draws) in self.slots.iter().zip(draws) {
            let sums = &mut counts[slot as usize];
            *sums = std::array::from_fn(|lane| sums[lane] + u32::from(item_draws[lane]));
        }
        let (mut curve, mut values) = (Curve(Vec::new()), Vec::new());
        for lane in 0..LANES {
            let lane_counts: Vec<_> =
                counts.chunks(2).map(|pair| [pair[0][lane], pair[1][lane]]).collect();
            let total = |class: usize| lane_counts.iter().map(|pair| pair[class] as usize).sum();
            self.levels.fill_curve(&lane_counts, (total(0), total(1)), &mut curve);
            values.extend(metrics.iter().map(|&metric| curve.compute_metric(metric)));
        }
        values
    }
}
