//! Pattern seeds: column intervals, at least one of which every hit matches closely.
//!
//! The budget is split into quotas for disjoint intervals. A window that reaches the quota in every
//! interval exceeds the budget, so every hit is under the quota of at least one (pigeonhole). A few
//! seeds with small quotas have far fewer active k-mers than one seed with the full budget.

use std::ops::Range;

use fearless_simd::dispatch;

use super::buckets::FLANK;
use super::pattern::{Pattern, SATURATED};
use crate::simd;

/// Quotas are multiples of `1 / UNITS` of the budget.
const UNITS: usize = 32;
const UNIT: u32 = SATURATED.div_ceil(UNITS as u32);

/// One value for each quota from 1 to `UNITS` units.
type PerQuota = [f32; UNITS];

/// An interval of at most k columns, and the k-mer that covers it.
pub struct Seed {
    columns: Range<usize>,
    /// The penalty in `columns` at which this seed rejects a window.
    quota: u32,
    /// The column in which the k-mer starts.
    pub start: usize,
}

/// A k-mer, with its first base in the low bits, and its penalty.
#[derive(Clone, Copy, Default)]
pub struct Kmer {
    pub bases: u32,
    pub penalty: u32,
    /// The part of `penalty` from the seed's columns.
    seed_penalty: u32,
}

impl Seed {
    /// Fills `kmers` with the k-mers that are under both the seed's quota and the budget.
    pub fn collect_active_kmers(&self, pattern: &Pattern, k: usize, kmers: &mut Vec<Kmer>) {
        let mut extended = Vec::new();
        kmers.clear();
        kmers.push(Kmer::default());
        for (j, column) in (self.start..self.start + k).enumerate() {
            let build_table = |has_previous: bool| -> [[u32; 4]; 4] {
                let penalty = |previous, base| {
                    pattern.get_penalty(column as isize, has_previous.then_some(previous), base)
                };
                std::array::from_fn(|previous| std::array::from_fn(|base| penalty(previous, base)))
            };
            let penalties = build_table(j > 0);
            let seed_penalties = match self.columns.contains(&column) {
                true => build_table(column > self.columns.start),
                false => [[0; 4]; 4],
            };
            extended.resize(4 * kmers.len(), Kmer::default());
            let mut count = 0;
            for kmer in kmers.iter() {
                let previous = (kmer.bases << 2 >> (2 * j)) as usize;
                for base in 0..4 {
                    let next = Kmer {
                        bases: kmer.bases | (base as u32) << (2 * j),
                        penalty: kmer.penalty + penalties[previous][base],
                        seed_penalty: kmer.seed_penalty + seed_penalties[previous][base],
                    };
                    extended[count] = next;
                    let is_active = (next.penalty < SATURATED) & (next.seed_penalty < self.quota);
                    count += usize::from(is_active);
                }
            }
            extended.truncate(count);
            std::mem::swap(kmers, &mut extended);
        }
    }
}

/// Selects the seeds with the fewest active k-mers, by dynamic programming over columns and quotas.
pub fn select_seeds(pattern: &Pattern, k: usize) -> Vec<Seed> {
    let selectivities = pattern.compute_selectivities();
    let width = pattern.width();
    // Per end column, the intervals that end there, with the cost of each quota.
    let mut intervals = vec![Vec::new(); width + 1];
    for start in 0..width {
        let overhead =
            estimate_overhead(pattern, &selectivities, start.min(width.saturating_sub(k)), k);
        for (end, active) in (start + 1..=width.min(start + k)).zip(iter_fractions(pattern, start))
        {
            // A shorter interval is useful only for the remaining columns at either end.
            if end - start + 1 >= k || start == 0 || end == width {
                intervals[end].push((start, active.map(|active| active + overhead)));
            }
        }
    }
    // Per end column and total quota, the minimum cost of seeds before that column.
    let mut min_costs = vec![[f32::INFINITY; UNITS]];
    for candidates in &intervals[1..] {
        let mut costs = min_costs[min_costs.len() - 1];
        dispatch!(simd::level(), _ => for (start, seed) in candidates {
            add_seed(&min_costs[*start], seed, &mut costs);
        });
        min_costs.push(costs);
    }
    let cost = |end: usize, units: usize| units.checked_sub(1).map_or(0.0, |i| min_costs[end][i]);
    let (mut seeds, mut end, mut units) = (Vec::new(), width, UNITS);
    while units > 0 {
        let target = cost(end, units);
        let last = intervals[end].iter().find_map(|(start, seed)| {
            let is_optimal =
                |&quota: &usize| cost(*start, units - quota) + seed[quota - 1] == target;
            Some((*start, (1..=units).find(is_optimal)?))
        });
        let Some((start, quota)) = last else {
            end -= 1;
            continue;
        };
        let first = start.min(width.saturating_sub(k));
        seeds.push(Seed { columns: start..end, quota: quota as u32 * UNIT, start: first });
        (end, units) = (start, units - quota);
    }
    seeds
}

/// Estimates the cost of a seed's candidates, as the fraction of active k-mers of equal cost.
/// Candidates multiply with each column beyond the flanks of the k-mer at `start`.
fn estimate_overhead(pattern: &Pattern, selectivities: &[f32], start: usize, k: usize) -> f32 {
    let before = &selectivities[..start.saturating_sub(FLANK)];
    let after = selectivities.get(start + k + FLANK..).unwrap_or_default();
    let uncovered: f32 = before.iter().chain(after).sum();
    // Both constants were fitted to JASPAR and HOCOMOCO timings, which are flat around them.
    let candidates = pattern.hit_rate() * (7.0 * uncovered).exp();
    100.0 * candidates.min(1.0)
}

/// Lowers `costs` to the minimum achievable with the `previous` seeds plus `seed`.
#[inline(always)]
fn add_seed(previous: &PerQuota, seed: &PerQuota, costs: &mut PerQuota) {
    let mut padded = [f32::INFINITY; 2 * UNITS];
    padded[UNITS - 1] = 0.0;
    padded[UNITS..].copy_from_slice(previous);
    let mut min = *costs;
    for (i, seed) in seed.iter().enumerate() {
        for (min, previous) in min.iter_mut().zip(&padded[UNITS - 1 - i..][..UNITS]) {
            *min = if previous + seed < *min { previous + seed } else { *min };
        }
    }
    *costs = min;
}

/// Yields the approximate fraction of k-mers under each quota, for growing intervals from `start`.
fn iter_fractions(pattern: &Pattern, start: usize) -> impl Iterator<Item = PerQuota> {
    (start..).scan([1.0; UNITS], move |active, column| {
        let mut previous = [0.0; 2 * UNITS];
        previous[UNITS..].copy_from_slice(active);
        *active = [0.0; UNITS];
        let has_transitions = pattern.stride() == 1 && column > start;
        let kmer_count = if has_transitions { 16 } else { 4 };
        for kmer in 0..kmer_count {
            let penalty =
                pattern.get_penalty(column as isize, has_transitions.then_some(kmer / 4), kmer % 4);
            let shift = UNITS.min(((penalty + UNIT / 4) / UNIT) as usize);
            for (active, previous) in active.iter_mut().zip(&previous[UNITS - shift..][..UNITS]) {
                *active += previous * (1.0 / kmer_count as f32);
            }
        }
        Some(*active)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::background::Background;
    use crate::weights::{Matrix, Weights};

    #[test]
    fn select_seeds_covers_every_window_within_budget() {
        const WIDTH: usize = 8;
        let (mut rng, mut multi_seed_count) = (fastrand::Rng::with_seed(1), 0);
        for round in 0..40 {
            let (k, is_dinucleotide) = (rng.usize(2..5), round % 4 == 0);
            let value_count = if is_dinucleotide { 16 * (WIDTH - 1) } else { 4 * WIDTH };
            let values: Vec<_> = (0..value_count).map(|_| 8.0 * rng.f64()).collect();
            let matrix = Matrix { values: &values, is_dinucleotide, is_log_odds: true };
            let weights = Weights::new(matrix, 0.0, &Background::uniform()).unwrap();
            let (budget, is_minus) = (weights.span() / rng.i64(4..9), rng.bool());
            let pattern = Pattern::new(&weights, budget, 0.0, is_minus);
            let (seeds, mut kmers) = (select_seeds(&pattern, k), Vec::new());
            let mut active = Vec::new();
            for seed in &seeds {
                seed.collect_active_kmers(&pattern, k, &mut kmers);
                active.extend(kmers.iter().map(|kmer| (seed.start, kmer.bases)));
            }
            multi_seed_count += usize::from(seeds.len() > 1);
            for window in 0..1u32 << (2 * WIDTH) {
                let codes: [u8; WIDTH] = std::array::from_fn(|j| (window >> (2 * j) & 3) as u8);
                if weights.compute_penalty(&codes, is_minus) <= Some(budget) {
                    let kmer_at = |start: usize| window >> (2 * start) & ((1 << (2 * k)) - 1);
                    assert!(active.iter().any(|&(start, kmer)| kmer_at(start) == kmer), "{round}");
                }
            }
        }
        assert!(multi_seed_count > 20, "{multi_seed_count} multi-seed patterns; expected > 20");
    }
}
