//! Tomtom's p-value (Gupta et al. 2007): the probability that a target of independent columns,
//! drawn from a database, is as close to the query at some shift.
//!
//! Tomtom convolves histograms for every range of query columns. Here each tail is a saddlepoint
//! approximation, computed from prefix sums of the columns' cumulants.

use std::collections::BTreeMap;
use std::f64::consts::{LN_10, SQRT_2};

use fearless_simd::{Level, dispatch};

use super::{iter_overlaps, reverse_complement};

/// The number of bins for Euclidean distances between columns.
const BIN_COUNT: usize = 100;
const BINS_PER_UNIT: f32 = (BIN_COUNT - 1) as f32 / SQRT_2 as f32;
/// The grid cells per square-root probability axis. Database columns in one cell are merged.
const GRID_SIZE: f64 = 7.0;
const TILT_COUNT: usize = 24;

type Column = [f32; 4];

#[inline(always)]
fn compute_distance(a: &Column, b: &Column) -> f32 {
    let square = |i: usize| (a[i] - b[i]) * (a[i] - b[i]);
    ((square(0) + square(1)) + (square(2) + square(3))).sqrt() * BINS_PER_UNIT
}

/// Rounds to the nearest integer: adding 2^23 leaves it in the low mantissa bits.
#[inline(always)]
fn round_to_bin(distance: f32) -> u8 {
    (distance + 8_388_608.0).to_bits() as u8
}

/// The null distribution: the columns of a database, on both strands.
pub struct NullModel {
    /// For each base, its probability in each cell.
    centres: [Vec<f32>; 4],
    weights: Vec<f32>,
    /// The weight of a single column.
    min_weight: f32,
    tilts: [f64; TILT_COUNT],
    /// For each distance d and tilt t: e^-td, and that times d and d^2.
    powers: Vec<[[f32; TILT_COUNT]; 3]>,
}

impl NullModel {
    /// Builds the null distribution from columns of probabilities.
    pub fn new(columns: &[[f64; 4]]) -> Self {
        let mut cells = BTreeMap::<[u8; 4], ([f64; 4], f64)>::new();
        for column in columns.iter().chain(&reverse_complement(columns)) {
            let (sums, count) =
                cells.entry(column.map(|p| (p.sqrt() * GRID_SIZE) as u8)).or_default();
            *sums = std::array::from_fn(|base| sums[base] + column[base]);
            *count += 1.0;
        }
        let min_weight = 0.5 / columns.len() as f64;
        let centre = |base| cells.values().map(|(sums, n)| (sums[base] / n) as f32).collect();
        let tilts = std::array::from_fn(|i| 0.025 * (1.28f64.powi(i as i32) - 1.0));
        let powers = |d: f64| {
            let tilted = tilts.map(|tilt| if tilt * d < 50.0 { libm::exp(-tilt * d) } else { 0.0 });
            [1.0, d, d * d].map(|factor| tilted.map(|weight| (weight * factor) as f32))
        };
        Self {
            centres: std::array::from_fn(centre),
            weights: cells.values().map(|(_, count)| (count * min_weight) as f32).collect(),
            min_weight: min_weight as f32,
            tilts,
            powers: (0..BIN_COUNT).map(|d| powers(d as f64)).collect(),
        }
    }

    /// Computes the median distance to `column`, and the cumulants of the distance at each tilt.
    #[inline(always)]
    fn compute_cumulants(
        &self,
        column: &Column,
        bins: &mut [u8],
    ) -> (f64, [Cumulants; TILT_COUNT]) {
        let [a, c, g, t] = &self.centres;
        for (bin, (((&a, &c), &g), &t)) in bins.iter_mut().zip(a.iter().zip(c).zip(g).zip(t)) {
            *bin = round_to_bin(compute_distance(column, &[a, c, g, t]));
        }
        // Two histograms, since adjacent cells often fall in the same bin.
        let mut histograms = [[0.0f32; 256]; 2];
        for (i, (&bin, weight)) in bins.iter().zip(&self.weights).enumerate() {
            histograms[i & 1][usize::from(bin)] += weight;
        }
        // Merging must not make a perfect match impossible.
        histograms[0][0] += self.min_weight;
        let (mut sums, mut cumulative, mut median) = ([[0.0f32; TILT_COUNT]; 3], 0.0, 0.0);
        for (bin, powers) in self.powers.iter().enumerate() {
            let weight = histograms[0][bin] + histograms[1][bin];
            median = if cumulative < 0.5 { bin as f64 } else { median };
            cumulative += weight;
            for (sum, power) in sums.as_flattened_mut().iter_mut().zip(powers.as_flattened()) {
                *sum += weight * power;
            }
        }
        let at_tilt = |tilt: usize| {
            let [total, first, second] = [0, 1, 2].map(|moment| f64::from(sums[moment][tilt]));
            let mean = first / total;
            Cumulants { log: libm::log(total), mean, variance: second / total - mean * mean }
        };
        (median, std::array::from_fn(at_tilt))
    }
}

/// The cumulants of a distance, under an exponential tilt towards small values.
#[derive(Clone, Copy, Default)]
struct Cumulants {
    log: f64,
    mean: f64,
    variance: f64,
}

impl Cumulants {
    fn add(self, other: Self, sign: f64) -> Self {
        Self {
            log: self.log + sign * other.log,
            mean: self.mean + sign * other.mean,
            variance: self.variance + sign * other.variance,
        }
    }
}

/// A motif with the null distributions of its columns.
pub struct Query<'a> {
    null: &'a NullModel,
    columns: Vec<Column>,
    /// Prefix sums of the columns' median distances and cumulants.
    sums: Vec<(f64, [Cumulants; TILT_COUNT])>,
}

impl<'a> Query<'a> {
    /// Creates a query from columns of probabilities.
    pub fn new(level: Level, columns: &[[f64; 4]], null: &'a NullModel) -> Self {
        let columns: Vec<_> = columns.iter().map(|column| column.map(|p| p as f32)).collect();
        let mut sums = vec![(0.0, [Cumulants::default(); TILT_COUNT])];
        let mut bins = vec![0; null.weights.len()];
        dispatch!(level, _ => for column in &columns {
            let (median, terms) = null.compute_cumulants(column, &mut bins);
            let last = sums[sums.len() - 1];
            sums.push((last.0 + median, std::array::from_fn(|i| last.1[i].add(terms[i], 1.0))));
        });
        Self { null, columns, sums }
    }

    /// Computes log10 p of the best score: the aligned columns' median minus their actual distance.
    pub fn compute_log10_pvalue(&self, target: &[[f64; 4]], strand_count: usize) -> f64 {
        let plus: Vec<_> = target.iter().map(|column| column.map(|p| p as f32)).collect();
        let overlaps =
            || iter_overlaps(self.columns.len(), plus.len()).filter(|overlap| overlap.3 > 0);
        let median_sum =
            |start: usize, length: usize| self.sums[start + length].0 - self.sums[start].0;
        let mut best = f64::MIN;
        for strand in &[&plus, &reverse_complement(&plus)][..strand_count] {
            for (_, i, j, length) in overlaps() {
                let pairs = self.columns[i..].iter().zip(&strand[j..]);
                let distance: u32 =
                    pairs.map(|(a, b)| u32::from(round_to_bin(compute_distance(a, b)))).sum();
                best = best.max(median_sum(i, length) - f64::from(distance));
            }
        }
        let feasible = overlaps().filter(|&(_, i, _, length)| median_sum(i, length) >= best);
        let tail =
            |(_, i, _, length)| self.compute_ln_tail(i, length, median_sum(i, length) - best + 0.5);
        let tails: Vec<_> = feasible.map(tail).collect();
        let max = tails.iter().copied().fold(f64::MIN, f64::max);
        let trials = strand_count as f64;
        let sum: f64 = tails.iter().map(|tail| trials * libm::exp(tail - max)).sum();
        if max < -10.0 {
            return (max + libm::log(sum)) / LN_10;
        }
        let ln_no_match: f64 =
            tails.iter().map(|&tail| trials * libm::log1p(-libm::exp(tail))).sum();
        libm::log10(-libm::expm1(ln_no_match))
    }

    /// Computes the log probability that a range of columns is within `distance` of random columns.
    fn compute_ln_tail(&self, start: usize, length: usize, distance: f64) -> f64 {
        let (before, after) = (&self.sums[start].1, &self.sums[start + length].1);
        let at_tilt = |tilt: usize| after[tilt].add(before[tilt], -1.0);
        let (mut low, mut high) = (0, TILT_COUNT - 1);
        while high - low > 1 {
            let middle = (low + high) / 2;
            (low, high) =
                if at_tilt(middle).mean > distance { (middle, high) } else { (low, middle) };
        }
        let ([a, b], tilts) = ([at_tilt(low), at_tilt(high)], &self.null.tilts);
        let fraction = ((a.mean - distance) / (a.mean - b.mean).max(1e-9)).clamp(0.0, 1.0);
        let tilt = tilts[low] + fraction * (tilts[high] - tilts[low]);
        let rate = -tilts[low] * a.mean - a.log + (a.mean - distance) * (tilts[low] + tilt) / 2.0;
        let deviation = (a.variance + fraction * (b.variance - a.variance)).max(1e-9).sqrt();
        if rate < 0.1 {
            return ln_normal_sf(
                (at_tilt(0).mean - distance) / at_tilt(0).variance.max(1e-9).sqrt(),
            );
        }
        // Barndorff-Nielsen's formula, capped by the Chernoff bound.
        let (w, u) = ((2.0 * rate).sqrt(), tilt * deviation);
        ln_normal_sf(w + libm::log(u / w) / w).min(-rate)
    }
}

fn ln_normal_sf(z: f64) -> f64 {
    if z < 5.0 {
        return libm::log(libm::erfc(z / SQRT_2) / 2.0);
    }
    -z * z / 2.0 - libm::log((z + 1.0 / z) * std::f64::consts::TAU.sqrt())
}
