//! Lanes of integer penalties (keys), and the reductions that compare or count them.

use std::ops::Range;

use fearless_simd::{prelude::*, u32x8};

use super::rows::{GROUP_SIZE, Group, Row, STEP, Windows};
use crate::weights::{INFINITE_PENALTY, ONE_BIT, Weights};

/// Set in the keys of windows past the end of their run.
const PAST_END: u32 = 1 << 31;
/// A key's histogram bin is `key >> BIN_BITS`.
pub const BIN_BITS: u32 = 12;
/// The maximum bin count of a histogram. The last bin includes all lower scores.
pub const BINS: usize = (1 << u16::BITS) / GROUP_SIZE;
/// A histogram for each motif of a group.
pub type Histograms = [u32; BINS * GROUP_SIZE];

/// The window starts from a step's start to its run's end, and the step's minimum keys.
pub type Step = (Range<usize>, Row<u32>);

/// Returns the map from penalties to the keys of [`Windows::find_best`]: 28 bits, above a window's
/// index in its step. Windows whose scores differ by less than about 1e-5 bits may swap order.
fn build_key_scaler(weights: &Weights) -> impl Fn(i64) -> u32 + use<> {
    let forbidding_columns =
        weights.columns().filter(|table| table.contains(&INFINITE_PENALTY)).count();
    let max_penalty = weights.span() + ONE_BIT;
    let unit = (max_penalty as f64) * (forbidding_columns + 1) as f64 / f64::from((1 << 28) - 1024);
    move |penalty| (penalty.min(max_penalty) as f64 / unit).round() as u32 * STEP as u32
}

/// Builds the key tables of `motifs` for [`Windows::find_best`].
pub fn build_key_group<const N: usize>(motifs: &[&Weights]) -> Group<u32, N> {
    let scales: Vec<_> = motifs.iter().map(|weights| build_key_scaler(weights)).collect();
    Group::new(motifs, |m, penalty| scales[m](penalty))
}

#[inline(always)]
fn reduce_min<S: Simd, V: SimdInt<S, Element = u32>>([a, b, c, d, e, f, g, h]: [V; STEP]) -> V {
    a.min(b).min(c.min(d)).min(e.min(f).min(g.min(h)))
}

/// `V` is the vector type with `N` lanes.
impl<const N: usize> Windows<'_, u32, N> {
    /// Computes the keys of the first `STEP` windows of `starts`; key `i` is offset by
    /// `initial(i)`.
    #[inline(always)]
    fn compute_keys<S: Simd, V: SimdInt<S, Element = u32>>(
        &self,
        simd: S,
        starts: Range<usize>,
        initial: impl Fn(u32) -> V,
    ) -> [V; STEP] {
        let mut keys = [initial(0); STEP];
        for (i, key) in keys.iter_mut().enumerate() {
            *key = initial(i as u32);
        }
        if starts.len() < STEP {
            for (i, key) in keys.iter_mut().enumerate() {
                *key |= V::splat(simd, u32::from(i >= starts.len()) * PAST_END);
            }
        }
        self.gather(
            starts.start,
            &mut keys,
            #[inline(always)]
            |key, row| *key += V::from_slice(simd, row),
        );
        keys
    }

    /// Returns each lane's minimum key over `starts`, and the first start with that key.
    #[inline(always)]
    pub fn find_best<S: Simd, V: SimdInt<S, Element = u32>>(
        &self,
        simd: S,
        starts: Range<usize>,
    ) -> (V, V) {
        let (mut min_keys, mut argmin) = (V::splat(simd, u32::MAX), V::splat(simd, 0));
        for start in starts.clone().step_by(STEP) {
            let key = reduce_min(self.compute_keys(
                simd,
                start..starts.end,
                #[inline(always)]
                |i| V::splat(simd, i),
            ));
            let value = key >> STEP.ilog2();
            argmin =
                value.simd_ge(min_keys).select(argmin, (key & (STEP as u32 - 1)) + start as u32);
            min_keys = min_keys.min(value);
        }
        (min_keys, argmin)
    }
}

impl Windows<'_, u32> {
    /// Appends each step's starts and minimum keys to `steps`; returns the overall minima.
    #[inline(always)]
    pub fn collect_step_minima<S: Simd>(
        &self,
        simd: S,
        starts: Range<usize>,
        steps: &mut Vec<Step>,
    ) -> Row<u32> {
        let (zero, mut min_keys) = (u32x8::splat(simd, 0), u32x8::splat(simd, u32::MAX));
        let first_new = steps.len();
        steps.extend(
            starts.clone().step_by(STEP).map(|start| (start..starts.end, [0; 2 * GROUP_SIZE])),
        );
        for (starts, keys) in &mut steps[first_new..] {
            let key = reduce_min(self.compute_keys(
                simd,
                starts.clone(),
                #[inline(always)]
                |_| zero,
            ));
            *keys = *key;
            min_keys = min_keys.min(key);
        }
        *min_keys
    }

    /// Calls `visit(lane, start)` for each window in `steps` whose key is its lane's minimum, which
    /// is passed in `targets`.
    #[inline(always)]
    pub fn for_each_match<S: Simd>(
        &self,
        simd: S,
        steps: &[Step],
        targets: Row<u32>,
        mut visit: impl FnMut(usize, usize),
    ) {
        let (zero, targets) = (u32x8::splat(simd, 0), u32x8::simd_from(simd, targets));
        for (starts, min_keys) in steps {
            if u32x8::simd_from(simd, *min_keys).simd_eq(targets).to_bitmask() != 0 {
                let mut matches = 0;
                let keys = self.compute_keys(
                    simd,
                    starts.clone(),
                    #[inline(always)]
                    |_| zero,
                );
                for (i, key) in keys.iter().enumerate() {
                    matches |= key.simd_eq(targets).to_bitmask() << (8 * i);
                }
                while matches != 0 {
                    let bit = matches.trailing_zeros() as usize;
                    visit(bit % 8, starts.start + bit / 8);
                    matches &= matches - 1;
                }
            }
        }
    }

    /// Counts `key + offset` of the first `LANES` lanes, each in the histogram that starts at its
    /// entry of `first_bins`. Returns the minimum keys.
    #[inline(always)]
    pub fn count_keys<S: Simd, const LANES: usize>(
        &self,
        simd: S,
        starts: Range<usize>,
        (offsets, first_bins): (Row<u32>, Row<u32>),
        histograms: &mut Histograms,
    ) -> Row<u32> {
        let (offsets, first_bins) =
            (u32x8::simd_from(simd, offsets), u32x8::simd_from(simd, first_bins));
        let (last_bin, mut min_keys) =
            (u32x8::splat(simd, BINS as u32 - 1), u32x8::splat(simd, u32::MAX));
        // Bins are buffered in memory: extracting lanes from registers one at a time is slower.
        let mut buffer = [[0u16; 2 * GROUP_SIZE]; 8 * STEP];
        for first in starts.clone().step_by(buffer.len()) {
            let count = buffer.len().min(starts.end - first);
            for (start, bins) in (first..first + count).step_by(STEP).zip(buffer.chunks_mut(STEP)) {
                let keys = self.compute_keys(
                    simd,
                    start..starts.end,
                    #[inline(always)]
                    |_| offsets,
                );
                min_keys = min_keys.min(reduce_min(keys));
                for (bins, key) in bins.iter_mut().zip(keys) {
                    *bins = ((key >> BIN_BITS).min(last_bin) + first_bins).map(|bin| bin as u16);
                }
            }
            for bins in &buffer[..count] {
                for &bin in &bins[..LANES] {
                    histograms[usize::from(bin)] += 1;
                }
            }
        }
        *min_keys
    }
}
