//! Kernels with one motif strand per lane, for reductions over all windows.
//!
//! Four motifs of equal width share a vector, with one lane per strand. Each span of a few columns
//! has a table with one row of lanes per k-mer, so a window costs one row load per table.

use std::ops::Range;

use fearless_simd::{Level, dispatch, f32x8, f32x16, f64x8, prelude::*};

use crate::alphabet::reverse_complement_kmer;
use crate::weights::{INFINITE_PENALTY, ONE_BIT, Weights};

/// The number of motifs per vector.
pub const GROUP_SIZE: usize = 4;
const LANES: usize = 2 * GROUP_SIZE;
/// The lanes of a wide vector, which holds twice as many motifs.
pub const WIDE_LANES: usize = 2 * LANES;
/// With this many lanes after a table's start, a 16-bit offset needs no bounds check.
const TABLE_PADDING: usize = (1 << 16) + WIDE_LANES;
/// The number of windows processed together.
pub const STEP: usize = 8;

/// One value per motif and strand: motif `m` has lanes `2 * m` (plus) and `2 * m + 1` (minus).
pub type Row<T> = [T; 2 * GROUP_SIZE];

/// The shape of a group's tables.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    pub order: usize,
    pub width: usize,
}

impl Shape {
    pub fn from_weights(weights: &Weights) -> Self {
        Self { order: weights.order(), width: weights.width() }
    }

    /// Returns the length of the k-mers that index a table.
    pub fn k(self) -> usize {
        (self.order + 1).max(4)
    }

    /// Returns the distance between tables, which overlap by `order` context bases.
    fn stride(self) -> usize {
        self.k() - self.order
    }

    fn table_count(self) -> usize {
        self.width.saturating_sub(self.order).div_ceil(self.stride()).max(1)
    }
}

/// For each position of a block, the offset of its k-mer's row in a table; followed by padding.
#[derive(Default)]
pub struct Kmers {
    /// The k and the lanes per row for which `kmers` was computed.
    cache_key: (usize, usize),
    kmers: Vec<u16>,
}

impl Kmers {
    /// Invalidates the cache before a new block.
    pub fn invalidate(&mut self) {
        self.cache_key = (0, 0);
    }

    /// Returns the row offsets for the tables of `group`, and caches them for the next group.
    pub fn get_or_compute<T, const N: usize>(
        &mut self,
        level: Level,
        codes: &[u8],
        group: &Group<T, N>,
    ) -> &[u16] {
        let (k, kmers) = (group.shape.k(), &mut self.kmers);
        if std::mem::replace(&mut self.cache_key, (k, N)) != (k, N) {
            kmers.clear();
            kmers.resize(codes.len() + 2 * STEP, 0);
            dispatch!(level, _ => for j in 0..k.min(codes.len()) {
                for (kmer, &code) in kmers.iter_mut().zip(&codes[j..]) {
                    *kmer |= u16::from(code & 3) << (2 * (k - 1 - j) + N.ilog2() as usize);
                }
            });
        }
        kmers
    }
}

/// A lane's element type, with the operation that combines a window's columns.
pub trait Lane: Copy + Default + Send + Sync + 'static {
    /// The identity of `combine`: the value of a zero penalty.
    const IDENTITY: Self;
    fn combine(self, other: Self) -> Self;
}

impl Lane for u32 {
    const IDENTITY: Self = 0;
    #[inline(always)]
    fn combine(self, other: Self) -> Self {
        self + other
    }
}

macro_rules! impl_odds_lane {
    ($($float:ty),*) => {$(
        impl Lane for $float {
            const IDENTITY: Self = 1.0;
            #[inline(always)]
            fn combine(self, other: Self) -> Self {
                self * other
            }
        }
    )*};
}
impl_odds_lane!(f32, f64);

/// Up to `N / 2` motifs of the same shape.
pub struct Group<T, const N: usize = LANES> {
    pub shape: Shape,
    /// Per window position, one row for each k-mer that ends there.
    column_rows: Vec<[T; N]>,
}

impl<T: Lane, const N: usize> Group<T, N> {
    /// Creates a group; `to_lane(m, penalty)` converts a penalty of motif `m` to a lane value.
    pub fn new(motifs: &[&Weights], to_lane: impl Fn(usize, i64) -> T) -> Self {
        let shape = Shape::from_weights(motifs[0]);
        let (Shape { order, width }, kmer_count) = (shape, 4 << (2 * shape.order));
        let mut column_rows = vec![[T::IDENTITY; N]; width * kmer_count];
        for (m, weights) in motifs.iter().enumerate() {
            for (column, table) in weights.columns().enumerate() {
                let values: Vec<_> = table.iter().map(|&penalty| to_lane(m, penalty)).collect();
                // On the minus strand, a column's context bases are to its right.
                let length = column.min(order) + 1;
                let last = width - 1 - column + length - 1;
                for kmer in 0..kmer_count {
                    column_rows[column * kmer_count + kmer][2 * m] = values[kmer];
                    let lane = &mut column_rows[last * kmer_count + kmer][2 * m + 1];
                    *lane = lane.combine(values[reverse_complement_kmer(kmer, length)]);
                }
            }
        }
        Self { shape, column_rows }
    }

    /// Builds the tables in `lanes`, on demand: a collection's tables would not fit in any cache,
    /// and building one costs less than scoring a few thousand windows.
    #[inline(always)]
    pub fn build<'a>(&self, lanes: &'a mut Vec<T>, kmers: &'a [u16]) -> Windows<'a, T, N> {
        let (k, kmer_count) = (self.shape.k(), 4 << (2 * self.shape.order));
        let size = 1 << (2 * k);
        let len = self.shape.table_count() * size * N;
        if lanes.len() < len + TABLE_PADDING {
            *lanes = vec![T::default(); 2 * len + TABLE_PADDING];
        }
        for (t, table) in lanes[..len].as_chunks_mut::<N>().0.chunks_mut(size).enumerate() {
            table[0] = [T::IDENTITY; N];
            for offset in 0..k {
                let position = t * self.shape.stride() + offset;
                let in_range =
                    (t == 0 || offset >= self.shape.order) && position < self.shape.width;
                for kmer in (0..4 << (2 * offset)).rev() {
                    let prefix = table[kmer >> 2];
                    table[kmer] = if in_range {
                        let row =
                            self.column_rows[position * kmer_count + (kmer & (kmer_count - 1))];
                        std::array::from_fn(|lane| prefix[lane].combine(row[lane]))
                    } else {
                        prefix
                    };
                }
            }
        }
        Windows {
            lanes: &lanes[..len + TABLE_PADDING],
            size: size * N,
            stride: self.shape.stride(),
            kmers,
        }
    }
}

/// Built tables, and the k-mers of a block.
pub struct Windows<'a, T, const N: usize = LANES> {
    /// The concatenated tables, followed by `TABLE_PADDING` lanes.
    lanes: &'a [T],
    /// The lanes per table, and the bases from one table to the next.
    size: usize,
    stride: usize,
    kmers: &'a [u16],
}

impl<T, const N: usize> Windows<'_, T, N> {
    /// Folds each table's row into the `STEP` windows that begin at `start`.
    #[inline(always)]
    pub(super) fn gather<V>(
        &self,
        start: usize,
        windows: &mut [V; STEP],
        combine: impl Fn(&mut V, &[T; N]),
    ) {
        let (mut lanes, mut start) = (self.lanes, start);
        while lanes.len() > TABLE_PADDING {
            let (table, kmers) = (&lanes[..TABLE_PADDING], &self.kmers[start..start + STEP]);
            for (window, &kmer) in windows.iter_mut().zip(kmers) {
                combine(window, table[usize::from(kmer)..].first_chunk().expect("lanes is padded"));
            }
            (lanes, start) = (&lanes[self.size..], start + self.stride);
        }
    }
}

/// Lanes of odds relative to the best k-mer, multiplied over columns and summed over windows.
pub trait Odds<const N: usize>: Lane + Into<f64> {
    /// Products start at `2^HEADROOM`, which prevents underflow for low-scoring windows.
    const HEADROOM: i32;
    /// Builds the odds tables of `motifs`.
    fn build_group(motifs: &[&Weights]) -> Group<Self, N>;
    /// Returns each lane's sum over the windows in `starts`, times `2^HEADROOM`.
    fn sum<S: Simd>(windows: &Windows<Self, N>, simd: S, starts: Range<usize>) -> [Self; N];
}

macro_rules! impl_odds {
    ($float:ty, $lanes:literal, $vector:ident, $headroom:expr) => {
        impl Odds<$lanes> for $float {
            const HEADROOM: i32 = $headroom;

            fn build_group(motifs: &[&Weights]) -> Group<Self, $lanes> {
                Group::new(motifs, |_, penalty| (-penalty as f64 / ONE_BIT as f64).exp2() as Self)
            }

            #[inline(always)]
            fn sum<S: Simd>(
                windows: &Windows<Self, $lanes>,
                simd: S,
                starts: Range<usize>,
            ) -> [Self; $lanes] {
                let (one, mut sum) = (Self::powi(2.0, $headroom), $vector::splat(simd, 0.0));
                for start in starts.clone().step_by(STEP) {
                    let remaining = starts.end - start;
                    let mut odds = [$vector::splat(simd, one); STEP];
                    if remaining < STEP {
                        for (i, odds) in odds.iter_mut().enumerate() {
                            *odds = $vector::splat(simd, if i < remaining { one } else { 0.0 });
                        }
                    }
                    windows.gather(
                        start,
                        &mut odds,
                        #[inline(always)]
                        |odds, row| *odds *= $vector::simd_from(simd, *row),
                    );
                    let [a, b, c, d, e, f, g, h] = odds;
                    sum += ((a + b) + (c + d)) + ((e + f) + (g + h));
                }
                *sum
            }
        }
    };
}
impl_odds!(f32, 8, f32x8, 110);
impl_odds!(f32, 16, f32x16, 110);
impl_odds!(f64, 8, f64x8, 1000);

/// Returns whether a wide row is a single load. Otherwise its larger tables only add cache misses.
pub fn has_wide_vectors(_level: Level) -> bool {
    #[cfg(target_arch = "x86_64")]
    return _level.as_avx512().is_some();
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Returns whether `f64` can represent the odds of every k-mer, absolute and relative to the best.
pub fn fits_double(weights: &Weights) -> bool {
    let (worst, best) = (weights.score(weights.span()), weights.score(0));
    best < 900.0 && worst > -900.0 && best - worst < 900.0
}

/// Returns whether every finite product and every row of a motif is a normal `f32`. Subnormal
/// numbers are inexact and about 100 times slower.
pub fn fits_single(weights: &Weights) -> bool {
    let max_finite =
        |table: &[i64]| table.iter().copied().filter(|&p| p < INFINITE_PENALTY).max().unwrap_or(0);
    let columns: Vec<_> = weights.columns().map(max_finite).collect();
    let max_row =
        columns.windows(columns.len().min(8)).map(|window| window.iter().sum::<i64>()).max();
    weights.span() < 230 * ONE_BIT && max_row < Some(125 * ONE_BIT)
}
