//! Computes the exact penalties of a query's candidates; for a PWM, two columns per lookup.

use std::ops::Range;

use crate::alphabet::NON_ACGT;
use crate::kernel::PADDING;
use crate::weights::{INFINITE_PENALTY, Weights};

/// The maximum number of candidates scored at once.
pub const BATCH: usize = 64;
/// The table's capacity in column pairs.
const MAX_PAIRS: usize = 32;
/// The cells from one pair to the next: a power of two greater than every code.
const PAIR_STRIDE: usize = 8;
/// The bits that can be set in two codes read as a `u16`.
const CODE_MASK: usize = 0x0101 * (PAIR_STRIDE - 1);
/// The number of windows looked up together.
const WINDOWS: usize = 4;
/// Below this candidate count, filling the table costs more than it saves.
const MIN_CANDIDATES: usize = 8;

/// Two adjacent codes, read as a little-endian `u16`, index their penalty for the first column
/// pair. The other pairs' penalties are interleaved in the unused indices.
type Table = [i64; CODE_MASK + MAX_PAIRS * PAIR_STRIDE];

/// Per-worker buffers for rescoring.
pub struct Rescorer {
    /// Allocated on first use.
    table: Option<Box<Table>>,
    starts: [u32; BATCH],
    penalties: [i64; BATCH],
    hits: [(u32, i64); BATCH],
}

impl Default for Rescorer {
    fn default() -> Self {
        Self { table: None, starts: [0; BATCH], penalties: [0; BATCH], hits: [(0, 0); BATCH] }
    }
}

impl Rescorer {
    /// Calls `visit` with batches of `(start, penalty)` for the `candidates` in `part` of the
    /// padded `codes` that are within `budget` on one strand of a motif.
    #[inline(always)]
    pub fn for_each(
        &mut self,
        (weights, is_minus, budget): (&Weights, bool, i64),
        (codes, part): (&[u8], &Range<usize>),
        candidates: &[u32],
        mut visit: impl FnMut(&[(u32, i64)]),
    ) {
        let Self { table, starts, penalties, hits } = self;
        let (width, pair_count) = (weights.width(), weights.width().div_ceil(2));
        let mut active_table = None;
        if candidates.len() >= MIN_CANDIDATES && weights.order() == 0 && pair_count <= MAX_PAIRS {
            let table = table.get_or_insert_with(|| Box::new([0; _]));
            fill_table(table, weights, is_minus);
            active_table = Some(&**table);
        }
        // A window in the padding is never a hit.
        let padding_start = (codes.len() - PADDING) as u32;
        for candidates in candidates.chunks(BATCH) {
            starts.fill(padding_start);
            for (start, &candidate) in starts.iter_mut().zip(candidates) {
                let in_range = candidate.wrapping_sub(part.start as u32) < part.len() as u32;
                *start = if in_range { candidate } else { padding_start };
            }
            let used = &starts[..candidates.len()];
            // Touching all windows first overlaps their cache misses.
            std::hint::black_box(used.iter().fold(0, |bits, &start| bits | codes[start as usize]));
            if let Some(table) = active_table {
                let batches = starts.as_chunks().0.iter().take(used.len().div_ceil(WINDOWS));
                for (penalties, &starts) in penalties.as_chunks_mut().0.iter_mut().zip(batches) {
                    *penalties = sum_pairs(table, pair_count, codes, starts);
                }
            } else {
                for (penalty, &start) in penalties.iter_mut().zip(used) {
                    let window = &codes[start as usize..][..width];
                    *penalty =
                        weights.compute_penalty(window, is_minus).unwrap_or(INFINITE_PENALTY);
                }
            }
            let mut count = 0;
            for (&start, &penalty) in used.iter().zip(&*penalties) {
                hits[count % BATCH] = (start, penalty);
                count += usize::from(penalty <= budget);
            }
            visit(&hits[..count]);
        }
    }
}

/// Fills `table` for one strand of a PWM. A non-ACGT code makes a window impossible.
#[inline(always)]
fn fill_table(table: &mut Table, weights: &Weights, is_minus: bool) {
    let column = |position: usize| {
        if position == weights.width() {
            return [0; NON_ACGT as usize + 1];
        }
        let [a, c, g, t] = weights.column(position, is_minus);
        [a, c, g, t, INFINITE_PENALTY]
    };
    for pair in 0..weights.width().div_ceil(2).min(MAX_PAIRS) {
        let firsts = column(2 * pair);
        for (code, second) in column(2 * pair + 1).into_iter().enumerate() {
            let cells = &mut table[(code << 8) + pair * PAIR_STRIDE..];
            cells.iter_mut().zip(firsts).for_each(|(cell, first)| *cell = first + second);
        }
    }
}

/// Returns the penalties of the windows at `starts`.
#[inline(always)]
fn sum_pairs(
    table: &Table,
    pair_count: usize,
    codes: &[u8],
    starts: [u32; WINDOWS],
) -> [i64; WINDOWS] {
    let mut windows = [&[[0; 2]; MAX_PAIRS][..]; WINDOWS];
    for (window, start) in windows.iter_mut().zip(starts) {
        *window = codes[start as usize..start as usize + 2 * MAX_PAIRS].as_chunks().0;
    }
    let mut sums = [0; WINDOWS];
    for pair in 0..pair_count.min(MAX_PAIRS) {
        for (sum, window) in sums.iter_mut().zip(windows) {
            let codes = usize::from(u16::from_le_bytes(window[pair]));
            *sum += table[pair * PAIR_STRIDE + (codes & CODE_MASK)];
        }
    }
    sums
}
