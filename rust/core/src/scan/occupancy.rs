//! The sum of 2^score over the windows of each record and motif, or its logarithm.

use fearless_simd::{Level, dispatch, prelude::*};

use super::Collection;
use super::runs::Runs;
use super::scores::Scores;
use crate::kernel::rows::{
    GROUP_SIZE, Group, Kmers, Odds, WIDE_LANES, Windows, fits_double, fits_single, has_wide_vectors,
};
use crate::weights::Weights;

/// The maximum number of windows summed in `f32` before the sum is added to an `f64`.
const MAX_F32_TERMS: usize = 1 << 11;

/// The tables of motifs that share a vector.
enum Tables {
    Single(Group<f32>),
    Wide(Group<f32, WIDE_LANES>),
    Double(Group<f64>),
    /// Penalties, summed in log space.
    LogSpace(Group<i64>),
}

/// The cheapest representation that can hold a motif's odds.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Precision {
    Single,
    Double,
    LogSpace,
}

impl Precision {
    fn from_weights(weights: &Weights) -> Self {
        match (fits_double(weights), fits_single(weights)) {
            (true, true) => Self::Single,
            (true, false) => Self::Double,
            (false, _) => Self::LogSpace,
        }
    }
}

pub struct Occupancy {
    /// Each group's motif indices and tables.
    groups: Vec<(Vec<usize>, Tables)>,
    /// Whether the result is log2 of the sum.
    is_log: bool,
}

/// Reusable per-worker buffers.
#[derive(Default)]
pub struct Scratch {
    kmers: Kmers,
    single: Vec<f32>,
    double: Vec<f64>,
    log_space: Vec<i64>,
}

impl Occupancy {
    pub fn new(motifs: &Collection, level: Level, is_log: bool) -> Self {
        let use_wide = has_wide_vectors(level) && motifs.len() > GROUP_SIZE;
        let is_wide = |weights: &Weights| {
            use_wide
                && weights.order() == 0
                && Precision::from_weights(weights) == Precision::Single
        };
        let group_size =
            |weights: &Weights| if is_wide(weights) { WIDE_LANES / 2 } else { GROUP_SIZE };
        let build = |members: Vec<usize>| {
            let weights = motifs.select_weights(&members);
            let tables = match Precision::from_weights(weights[0]) {
                Precision::Single if is_wide(weights[0]) => {
                    Tables::Wide(Odds::build_group(&weights))
                }
                Precision::Single => Tables::Single(Odds::build_group(&weights)),
                Precision::Double => Tables::Double(Odds::build_group(&weights)),
                Precision::LogSpace => Tables::LogSpace(Group::new(&weights, |_, penalty| penalty)),
            };
            (members, tables)
        };
        let groups = motifs.group_indices(Precision::from_weights, group_size);
        Self { groups: groups.into_iter().map(build).collect(), is_log }
    }

    /// Writes the sums of a block to `scores`.
    pub fn score(
        &self,
        motifs: &Collection,
        level: Level,
        runs: &Runs,
        Scratch { kmers, single, double, log_space }: &mut Scratch,
        scores: &mut Scores,
    ) {
        let codes = &runs.block.bases;
        kmers.invalidate();
        for (members, tables) in &self.groups {
            match tables {
                Tables::Single(group) => dispatch!(level, simd => {
                    let windows = group.build(single, kmers.get_or_compute(level, codes, group));
                    add_sums(simd, motifs, members, &windows, runs, scores);
                }),
                Tables::Wide(group) => dispatch!(level, simd => {
                    let windows = group.build(single, kmers.get_or_compute(level, codes, group));
                    add_sums(simd, motifs, members, &windows, runs, scores);
                }),
                Tables::Double(group) => dispatch!(level, simd => {
                    let windows = group.build(double, kmers.get_or_compute(level, codes, group));
                    add_sums(simd, motifs, members, &windows, runs, scores);
                }),
                Tables::LogSpace(group) => dispatch!(level, simd => {
                    let windows = group.build(log_space, kmers.get_or_compute(level, codes, group));
                    add_log_sums(simd, motifs, members, &windows, runs, scores);
                }),
            }
            let convert = match (matches!(tables, Tables::LogSpace(_)), self.is_log) {
                (true, false) => f64::exp2,
                (false, true) => f64::log2,
                _ => continue,
            };
            for &motif in members {
                scores.row(motif).values.iter_mut().for_each(|value| *value = convert(*value));
            }
        }
    }
}

/// Adds the sums of the motifs that share a vector to `scores`.
#[inline(always)]
fn add_sums<S: Simd, T: Odds<N>, const N: usize>(
    simd: S,
    motifs: &Collection,
    members: &[usize],
    windows: &Windows<T, N>,
    runs: &Runs,
    scores: &mut Scores,
) {
    // Per motif: the odds of its best k-mer, and a 0/1 factor for each strand.
    let mut factors = [(0.0, 0.0, 0.0); WIDE_LANES / 2];
    for (factor, &motif) in factors.iter_mut().zip(members) {
        let is_searched =
            |is_minus| f64::from(u8::from(motifs.strands[motif].minus_flags().contains(&is_minus)));
        *factor = (motifs.weights[motif].score(0).exp2(), is_searched(false), is_searched(true));
    }
    let unit = 0.5f64.powi(T::HEADROOM);
    for (record, starts) in runs.starts(motifs.weights[members[0]].width()) {
        for start in starts.clone().step_by(MAX_F32_TERMS) {
            let sums = T::sum(windows, simd, start..starts.end.min(start + MAX_F32_TERMS));
            for ((&motif, lanes), (best, plus, minus)) in
                members.iter().zip(sums.chunks(2)).zip(factors)
            {
                let sum = (plus * lanes[0].into() + minus * lanes[1].into()) * unit * best;
                let value = &mut scores.values[motif * scores.record_count + record];
                // `max` maps NaN (no window yet) to 0.
                *value = value.max(0.0) + sum.max(0.0);
            }
        }
    }
}

/// Adds the sums of the motifs that share a vector to `scores`, in log space.
#[inline(always)]
fn add_log_sums<S: Simd>(
    simd: S,
    motifs: &Collection,
    members: &[usize],
    windows: &Windows<i64>,
    runs: &Runs,
    scores: &mut Scores,
) {
    for (record, starts) in runs.starts(motifs.weights[members[0]].width()) {
        let sums = windows.sum_odds(simd, starts, 2 * members.len());
        for (&motif, sums) in members.iter().zip(sums.chunks(2)) {
            let value = &mut scores.row(motif).values[record];
            for &is_minus in motifs.strands[motif].minus_flags() {
                let sum = sums[usize::from(is_minus)];
                let best = motifs.weights[motif].score(sum.min_penalty);
                *value = log_add(*value, best + sum.relative_sum.log2());
            }
        }
    }
}

/// Returns log2(2^a + 2^b); a NaN operand means no window and is ignored.
pub fn log_add(a: f64, b: f64) -> f64 {
    let (high, low) = (a.max(b), a.min(b));
    if a.is_nan() || b.is_nan() || low == f64::NEG_INFINITY {
        return high;
    }
    high + (low - high).exp2().ln_1p() / std::f64::consts::LN_2
}
