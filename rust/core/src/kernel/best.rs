//! Finds the best window of a PWM in each lane of a tile.
//!
//! As in the filters, penalties are rounded down to bytes and added with saturation; each lane
//! tracks its minimum sum. Rounding lowers a sum by at most `max_error`, so the best window is
//! within `max_error` of the minimum. Only those windows are scored exactly.

use fearless_simd::{i64x2, prelude::*, u8x16, u8x64};

use super::candidates::{Candidate, Candidates, MAX_MASKS};
use super::lanes::LANES;
use super::tiles::{MAX_WINDOWS, Row, STEP, Tile};
use crate::weights::{INFINITE_PENALTY, Weights};

/// Wider motifs have so much rounding error that too many windows would be scored exactly.
const MAX_WIDTH: usize = 40;
/// The low bits of a [`Site`], which hold its window index and strand.
const POSITION_BITS: u32 = 9;
/// The fractional bits of a fixed-point penalty scaled to byte units.
const FRACTION_BITS: u32 = 48;
const FRACTION_MASK: i64 = (1 << FRACTION_BITS) - 1;
/// The number of candidates rescored together.
const BATCH: usize = 4;

/// A window's penalty, index in its segment and strand, packed from high to low bits. The minimum
/// is thus the best window; ties go to the first window, then to the plus strand.
#[derive(Clone, Copy)]
pub struct Site(i64);

impl Site {
    /// The sentinel for a lane without a window.
    pub const NONE: Self = Self(i64::MAX);

    /// Returns the penalty and `2 * window_index + is_minus`.
    #[inline(always)]
    pub fn unpack(self) -> Option<(i64, i64)> {
        (self.0 != Self::NONE.0).then_some((self.0 >> POSITION_BITS, self.0 % (1 << POSITION_BITS)))
    }
}

/// Reusable per-worker buffers.
pub struct Scratch {
    /// Per window, the minimum sum over both strands.
    sums: Box<[Row; MAX_WINDOWS]>,
    masks: Box<[u64; MAX_MASKS]>,
    candidates: Candidates,
}

impl Default for Scratch {
    fn default() -> Self {
        Self {
            sums: Box::new([Row([0; LANES]); _]),
            masks: Box::new([0; _]),
            candidates: Candidates::default(),
        }
    }
}

/// A PWM on two strands, as tables over the dinucleotides of each pair of columns.
pub struct Pwm {
    width: usize,
    /// Per column pair and strand, the penalties rounded down to bytes.
    byte_tables: Vec<[[u8; 16]; 2]>,
    max_error: u8,
    /// Per column pair and dinucleotide, the increment of a [`Site`] on each strand.
    exact_tables: Vec<[[i64; 2]; 16]>,
    /// For each strand, 1 if it is the minus strand.
    strands: [i64; 2],
}

impl Pwm {
    /// Returns whether this kernel supports a motif. Forbidden bases would saturate whole lanes.
    pub fn supports(weights: &Weights) -> bool {
        let forbids_base = weights.columns().any(|table| table.contains(&INFINITE_PENALTY));
        weights.order() == 0 && weights.width() <= MAX_WIDTH && !forbids_base
    }

    /// Builds the tables for the two strands in `is_minus`; a single strand is passed twice.
    pub fn new(weights: &Weights, is_minus: [bool; 2]) -> Self {
        let (width, scale) =
            (weights.width(), (255 << FRACTION_BITS) / compute_saturation(weights));
        let (mut byte_tables, mut exact_tables, mut errors) = (Vec::new(), Vec::new(), [0; 2]);
        for position in (0..width).step_by(2) {
            let tables =
                is_minus.map(|is_minus| compute_pair_penalties(weights, position, is_minus));
            let scaled = tables.map(|table| table.map(|penalty| penalty * scale));
            for (errors, table) in errors.iter_mut().zip(scaled) {
                *errors += table.iter().fold(0, |max, value| max.max(value & FRACTION_MASK));
            }
            byte_tables.push(
                scaled.map(|table| table.map(|value| (value >> FRACTION_BITS).min(255) as u8)),
            );
            exact_tables
                .push(std::array::from_fn(|pair| tables.map(|table| table[pair] << POSITION_BITS)));
        }
        let max_error = (errors[0].max(errors[1]) >> FRACTION_BITS) as u8;
        Self { width, byte_tables, max_error, exact_tables, strands: is_minus.map(i64::from) }
    }

    /// Writes the best site of each lane of `tile` to `sites`.
    #[inline(always)]
    pub fn find_best_sites<S: Simd>(
        &self,
        simd: S,
        (tile, rows): (&Tile, &[Row]),
        scratch: &mut Scratch,
        sites: &mut [Site; LANES],
    ) {
        let Scratch { sums, masks, candidates } = scratch;
        let window_counts = u8x64::simd_from(simd, tile.count_windows(self.width));
        let count = usize::from(window_counts.reduce_max());
        let padded_count = count.next_multiple_of(STEP);
        let min_sums = self.sum_penalties(simd, rows, window_counts, &mut sums[..padded_count]);
        let limit = min_sums.saturating_add(u8x64::splat(simd, self.max_error));
        // A lane without a window has only sums of 255.
        let limit = window_counts.simd_eq(0).select(u8x64::splat(simd, 0), limit);
        for (mask, sums) in masks.iter_mut().zip(&sums[..count]) {
            *mask = u8x64::simd_from(simd, sums.0).simd_le(limit).to_bitmask();
        }
        candidates.reset(usize::MAX);
        let candidate =
            |window| move |lane| Candidate { start: (window * LANES + lane) as u32, pattern: 0 };
        candidates.add_all(simd, masks, count, candidate).expect("capacity is unlimited");
        self.rescore(simd, rows, &window_counts, candidates.pad_to_multiple(BATCH), sites);
    }

    /// Fills `sums`, with 255 past a lane's window count, and returns each lane's minimum.
    #[inline(always)]
    fn sum_penalties<S: Simd>(
        &self,
        simd: S,
        rows: &[Row],
        window_counts: u8x64<S>,
        sums: &mut [Row],
    ) -> u8x64<S> {
        let mut min_sums = u8x64::splat(simd, u8::MAX);
        let min_count = usize::from(window_counts.reduce_min());
        let (head, tail) = self.byte_tables.split_first().expect("a motif has a column");
        // `STEP` equals the columns of a pair, so the next pair reads the rows of the next step.
        let (steps, _) = rows.as_chunks::<STEP>();
        for (step, sums) in sums.as_chunks_mut::<STEP>().0.iter_mut().enumerate() {
            let (first, steps) = (step * STEP, &steps[step..][..=tail.len()]);
            let mut totals = look_up_pair(simd, head, &steps[0]);
            for (tables, rows) in tail.iter().zip(&steps[1..]) {
                let penalties = look_up_pair(simd, tables, rows);
                for (total, &penalty) in
                    totals.as_flattened_mut().iter_mut().zip(penalties.as_flattened())
                {
                    *total = total.saturating_add(penalty);
                }
            }
            for (i, (sums, [plus, minus])) in sums.iter_mut().zip(totals).enumerate() {
                let mut sum = plus.min(minus);
                if first + STEP > min_count {
                    let past_end = window_counts.simd_le(u8x64::splat(simd, (first + i) as u8));
                    sum = past_end.select(u8x64::splat(simd, u8::MAX), sum);
                }
                sums.0 = *sum;
                min_sums = min_sums.min(sum);
            }
        }
        min_sums
    }

    /// Scores `candidates` exactly. Each `start` is the byte offset of a window in `rows`.
    #[inline(always)]
    fn rescore<S: Simd>(
        &self,
        simd: S,
        rows: &[Row],
        window_counts: &[u8; LANES],
        candidates: &[Candidate],
        sites: &mut [Site; LANES],
    ) {
        sites.fill(Site::NONE);
        let pair_count = self.exact_tables.len();
        for batch in candidates.as_chunks::<BATCH>().0 {
            let mut windows = [rows.as_chunks::<2>().0; BATCH];
            for (window, candidate) in windows.iter_mut().zip(batch) {
                *window = &rows[candidate.start as usize / LANES..].as_chunks().0[..pair_count];
            }
            let mut sums = [i64x2::simd_from(simd, self.strands); BATCH];
            for pair in 0..pair_count {
                for ((sum, window), candidate) in sums.iter_mut().zip(windows).zip(batch) {
                    let code = window[pair][0].0[candidate.start as usize % LANES];
                    *sum += i64x2::simd_from(simd, self.exact_tables[pair][usize::from(code) % 16]);
                }
            }
            for (sum, candidate) in sums.into_iter().zip(batch) {
                let (window, lane) =
                    (candidate.start as usize / LANES, candidate.start as usize % LANES);
                // If the minimum sum is saturated, windows past the lane's end are candidates too.
                if window < usize::from(window_counts[lane]) {
                    sites[lane].0 = sites[lane].0.min(sum[0].min(sum[1]) + 2 * window as i64);
                }
            }
        }
    }
}

/// Returns the penalties of one column pair for each window of a step and each strand.
#[inline(always)]
fn look_up_pair<S: Simd>(
    simd: S,
    &[plus, minus]: &[[u8; 16]; 2],
    rows: &[Row; STEP],
) -> [[u8x64<S>; 2]; STEP] {
    let plus = u8x64::block_splat(u8x16::simd_from(simd, plus));
    let minus = u8x64::block_splat(u8x16::simd_from(simd, minus));
    let mut penalties = [[plus; 2]; STEP];
    for (penalties, row) in penalties.iter_mut().zip(rows) {
        let codes = u8x64::simd_from(simd, row.0);
        *penalties =
            [plus.swizzle_dyn_within_blocks(codes), minus.swizzle_dyn_within_blocks(codes)];
    }
    penalties
}

/// Returns the penalty that maps to 255. It is slightly below the mean, so that resolution is high
/// for the best windows and only a lane with few windows is likely to saturate entirely.
fn compute_saturation(weights: &Weights) -> i64 {
    let (mut mean, mut variance) = (0.0, 0.0);
    for table in weights.columns() {
        let column_mean = table.iter().sum::<i64>() as f64 / 4.0;
        mean += column_mean;
        variance += table.iter().map(|&p| (p as f64 - column_mean).powi(2)).sum::<f64>() / 4.0;
    }
    // No penalty exceeds four times the mean, so scaling cannot overflow.
    f64::max(mean - 0.5 * variance.sqrt(), mean / 2.0) as i64 + 1
}

/// Returns the penalty of each dinucleotide (first base in the low bits) at `position`.
fn compute_pair_penalties(weights: &Weights, position: usize, is_minus: bool) -> [i64; 16] {
    let first = weights.column(position, is_minus);
    let has_second = position + 1 < weights.width();
    let second = if has_second { weights.column(position + 1, is_minus) } else { [0; 4] };
    std::array::from_fn(|pair| first[pair % 4] + second[pair / 4])
}
