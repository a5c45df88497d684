//! A motif's score distribution under a background: converts between penalties and p-values.
//!
//! Penalties are rounded down to a grid and convolved. A p-value therefore counts every k-mer with
//! an equal or higher score, and none that scores more than [`TOLERANCE`] lower.

use crate::background::Background;
use crate::convolution::{convolve, validate_grid_size};
use crate::error::Result;
use crate::parallel::Job;
use crate::weights::{INFINITE_PENALTY, ONE_BIT, Weights};

/// The maximum rounding error of a score, in fixed point: 0.02 bits.
pub const TOLERANCE: i64 = ONE_BIT / 50;
/// The bin width of the final table; it counts toward [`TOLERANCE`].
const BIN_WIDTH: i64 = ONE_BIT / 256;

/// Tail probabilities for the penalties from 0 up to some limit.
#[derive(Debug, Clone)]
pub struct Distribution {
    /// Per 64 bins: a bitmask of those that contain a k-mer, and the number of occupied bins before
    /// them. Short motifs occupy few bins.
    occupied_bins: Vec<(u64, u32)>,
    /// The cumulative probability at the end of each occupied bin.
    tails: Vec<f64>,
}

impl Distribution {
    /// Computes the distribution of the penalties up to `limit`.
    pub fn new(weights: &Weights, background: &Background, limit: i64, job: &Job) -> Result<Self> {
        let (step, cell_count) = compute_fine_grid(weights, limit);
        let masses = convolve(weights, background, cell_count, |penalty| penalty / step, job)?;
        let bin_count = (limit / BIN_WIDTH + 1) as usize;
        let mut occupied_bins = vec![(0u64, 0u32); bin_count.div_ceil(64)];
        let (mut tails, mut tail) = (Vec::new(), 0.0);
        let mut last_bin = usize::MAX;
        for (cell, &mass) in masses.iter().enumerate() {
            // The best k-mer keeps its bin even if its probability underflows.
            if mass > 0.0 || cell == 0 {
                tail += mass;
                let bin = cell * step as usize / BIN_WIDTH as usize;
                tails.truncate(tails.len() - usize::from(bin == last_bin));
                tails.push(f64::clamp(tail, f64::MIN_POSITIVE, 1.0));
                occupied_bins[bin / 64].0 |= 1 << (bin % 64);
                last_bin = bin;
            }
        }
        let mut preceding_count = 0;
        for (bits, rank) in &mut occupied_bins {
            *rank = preceding_count;
            preceding_count += bits.count_ones();
        }
        tails.shrink_to_fit();
        Ok(Self { occupied_bins, tails })
    }

    /// Computes the tail up to `pvalue` and its largest penalty, which is `None` if the best
    /// k-mer's p-value exceeds `pvalue`.
    pub fn for_pvalue(
        weights: &Weights,
        background: &Background,
        pvalue: f64,
        job: &Job,
    ) -> Result<(Self, Option<i64>)> {
        let limit = find_limit_for_pvalue(weights, background, pvalue, job)?;
        let mut distribution = Self::new(weights, background, limit, job)?;
        let passing_count = distribution.tails.partition_point(|&tail| tail <= pvalue);
        let budget = passing_count.checked_sub(1).map(|last| {
            // Every k-mer of the last passing bin is within `TOLERANCE` of the bin's start.
            let max_kmer_penalty = distribution.find_bin_start(last).unwrap_or(limit) + TOLERANCE;
            let next_bin =
                distribution.find_bin_start(passing_count).map_or(limit, |start| start - 1);
            max_kmer_penalty.min(next_bin).min(limit)
        });
        distribution.tails.truncate(passing_count.max(1));
        distribution.tails.shrink_to_fit();
        Ok((distribution, budget))
    }

    /// Returns the probability that a background window has at most `penalty`, which must not
    /// exceed the limit.
    #[inline(always)]
    pub fn pvalue(&self, penalty: i64) -> f64 {
        self.tails.get(self.find_rank(penalty)).map_or(1.0, |&tail| tail)
    }

    /// Writes the p-values of up to `N` penalties within the limit. Computing all `ranks` first
    /// overlaps their cache misses.
    #[inline(always)]
    pub fn fill_pvalues<const N: usize>(
        &self,
        penalties: impl ExactSizeIterator<Item = i64>,
        ranks: &mut [usize; N],
        pvalues: &mut [f64; N],
    ) {
        let count = penalties.len();
        ranks.iter_mut().zip(penalties).for_each(|(rank, penalty)| *rank = self.find_rank(penalty));
        let tails = &self.tails[..];
        pvalues.iter_mut().zip(&ranks[..count]).for_each(|(pvalue, &rank)| *pvalue = tails[rank]);
    }

    /// Returns the index of `penalty` in `tails`, which is out of bounds beyond the limit.
    #[inline(always)]
    fn find_rank(&self, penalty: i64) -> usize {
        let bin = penalty as usize / BIN_WIDTH as usize;
        let Some(&(bits, preceding_count)) = self.occupied_bins.get(bin / 64) else {
            return usize::MAX;
        };
        (preceding_count + (bits << (63 - bin % 64)).count_ones()) as usize - 1
    }

    /// Returns the penalty at which the `rank`-th occupied bin starts.
    fn find_bin_start(&self, rank: usize) -> Option<i64> {
        let group = self
            .occupied_bins
            .partition_point(|&(_, preceding_count)| preceding_count as usize <= rank)
            - 1;
        let (bits, preceding_count) = self.occupied_bins[group];
        let bit =
            (0..64).filter(|bit| bits >> bit & 1 == 1).nth(rank - preceding_count as usize)?;
        Some((64 * group + bit) as i64 * BIN_WIDTH)
    }
}

/// Returns the size error that [`Distribution::new`] would, without convolving.
pub fn validate_limit(weights: &Weights, background: &Background, limit: i64) -> Result<()> {
    validate_grid_size(weights, background, compute_fine_grid(weights, limit).1)
}

/// Finds the penalty limit that a distribution needs for `pvalue`. Rounding up on a coarse grid
/// gives a penalty whose tail is guaranteed to exceed `pvalue`.
pub fn find_limit_for_pvalue(
    weights: &Weights,
    background: &Background,
    pvalue: f64,
    job: &Job,
) -> Result<i64> {
    find_coarse_budget(weights, background, pvalue * (1.0 + 1e-9), 1, job)
}

/// Estimates the penalty that `fraction` of background windows do not exceed.
pub fn approximate_budget(
    weights: &Weights,
    background: &Background,
    fraction: f64,
    job: &Job,
) -> Result<i64> {
    find_coarse_budget(weights, background, fraction, 2, job)
}

/// Estimates the upper tail at each of `scores` on a grid of `step` bits; NaN gives 1. Rounds to
/// nearest, which is accurate where k-mers are dense.
pub fn approximate_tails(
    weights: &Weights,
    background: &Background,
    scores: &[f64],
    step: f64,
    job: &Job,
) -> Result<Vec<f64>> {
    let step = (step * ONE_BIT as f64) as i64 + 1;
    let to_nearest_cell = |penalty| (penalty + step / 2) / step;
    let penalties = scores.iter().map(|&score| weights.score_to_penalty(score));
    let Some(limit) = penalties.clone().filter(|&penalty| penalty <= weights.span()).max() else {
        return Ok(vec![1.0; scores.len()]);
    };
    let mut tails =
        convolve(weights, background, to_nearest_cell(limit) as usize + 1, to_nearest_cell, job)?;
    tails.iter_mut().fold(0.0, |tail, mass| {
        *mass = (tail + *mass).min(1.0);
        *mass
    });
    let tail = |penalty| tails[(to_nearest_cell(penalty) as usize).min(tails.len() - 1)];
    Ok(penalties.map(|penalty| if penalty > limit { 1.0 } else { tail(penalty) }).collect())
}

/// Finds the first coarse-grid penalty whose tail exceeds `fraction`. Adds `step /
/// rounding_divisor` to each penalty before rounding it down.
fn find_coarse_budget(
    weights: &Weights,
    background: &Background,
    fraction: f64,
    rounding_divisor: i64,
    job: &Job,
) -> Result<i64> {
    let cell_count = 24 * weights.width();
    let step = weights.span() / cell_count as i64 + 1;
    let coarse = convolve(
        weights,
        background,
        cell_count,
        |p| (p + (step - 1) / rounding_divisor) / step,
        job,
    )?;
    let mut tail = 0.0;
    let first_exceeding = coarse.iter().position(|mass| {
        tail += mass;
        tail > fraction
    });
    // A k-mer's exact penalty may exceed its rounded one.
    let slack = (rounding_divisor - 1) * step;
    Ok(first_exceeding
        .map_or(weights.span(), |cell| weights.span().min(cell as i64 * step + slack)))
}

/// Returns the step and cell count of the grid for the penalties up to `limit`.
fn compute_fine_grid(weights: &Weights, limit: i64) -> (i64, usize) {
    let (step, bin_count) = (choose_fine_step(weights), limit / BIN_WIDTH + 1);
    (step, ((bin_count * BIN_WIDTH - 1) / step + 1) as usize)
}

/// Chooses a wide grid step at which every k-mer's rounding error is within the tolerance.
fn choose_fine_step(weights: &Weights) -> i64 {
    let max_loss = TOLERANCE - BIN_WIDTH;
    let is_within_tolerance = |step: &i64| {
        let loss =
            |table: &[i64]| table.iter().filter(|&&p| p < INFINITE_PENALTY).map(|p| p % step).max();
        weights.columns().filter_map(loss).sum::<i64>() <= max_loss
    };
    let safe_step = max_loss / weights.width() as i64;
    // Integer weights, which often span thousands, need no step finer than 1 bit.
    let wider_steps = [
        ONE_BIT,
        2 * safe_step,
        7 * safe_step / 4,
        3 * safe_step / 2,
        11 * safe_step / 8,
        5 * safe_step / 4,
    ];
    wider_steps.into_iter().find(is_within_tolerance).unwrap_or(safe_step)
}
