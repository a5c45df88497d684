//! A block's positions bucketed by k-mer, and their flanks as planes of dinucleotides.

use fearless_simd::prelude::*;

use super::lanes::{GROUPS, LANES, Pairs, split_bytes};
use crate::alphabet::{NON_ACGT, find_base_runs};
use crate::sort::{BATCH_SIZE, convert_counts_to_starts, reserve_indices};

/// The bases per flank, which fill a `u32`. Columns beyond the flanks are only rescored.
pub const FLANK: usize = 16;
/// The number of positions in one set of planes.
pub const CHUNK: usize = GROUPS * LANES;

/// A buffer for the packed left and right flanks of a chunk's k-mers.
pub type Flanks = [[u32; CHUNK]; 2];

/// Yields each plane's offset in [`Pairs`] and the start of its base pair relative to the k-mer.
/// With `has_transitions`, the planes of the overlapping pairs follow.
pub fn iter_planes(k: usize, has_transitions: bool) -> impl Iterator<Item = (u16, isize)> {
    let (k, flank) = (k as isize, FLANK as isize);
    let flanks =
        [-flank, k, 1 - flank, k - 1].into_iter().take(if has_transitions { 4 } else { 2 });
    (0..).step_by(CHUNK).zip(flanks.flat_map(move |start| (start..start + flank).step_by(2)))
}

/// Per-worker buffers for bucketing positions.
#[derive(Default)]
pub struct Buckets {
    k: usize,
    /// Four bases per byte, the first in the low bits, after `FLANK` bases of padding.
    packed: Vec<u8>,
    /// Per k-mer, the end of its bucket in `positions`.
    pub ends: Vec<u32>,
    /// Positions sorted by k-mer, followed by at least [`CHUNK`] padding elements.
    pub positions: Vec<u32>,
}

impl Buckets {
    /// Buckets by k-mer the positions below `count` that hold a base. Non-ACGT codes within a k-mer
    /// count as A, so that motifs narrower than `k` also match at the end of a run.
    #[inline(always)]
    pub fn fill(&mut self, codes: &[u8], count: usize, k: usize) {
        let (quads, _) = codes[..count + 64].as_chunks::<4>();
        self.k = k;
        self.packed.clear();
        self.packed.resize(FLANK / 4, 0);
        self.packed.extend(quads.iter().map(|&quad| {
            let bases = u32::from_le_bytes(quad) & !u32::from_le_bytes([NON_ACGT; 4]);
            (bases.wrapping_mul(0x0104_1040) >> 24) as u8
        }));
        // A sentinel bucket absorbs the positions of a run's last batch that are past its end.
        let sentinel = 1 << (2 * k);
        self.ends.clear();
        self.ends.resize(sentinel + 1, 0);
        let ends = &mut self.ends[..];
        for_each_batch(
            &codes[..count],
            &self.packed,
            k,
            #[inline(always)]
            |_, kmers| {
                kmers.into_iter().for_each(|kmer| ends[kmer] += 1);
            },
        );
        let total = convert_counts_to_starts(ends);
        self.positions.resize((total + CHUNK).max(self.positions.len()), 0);
        let positions = &mut self.positions[..];
        for_each_batch(
            &codes[..count],
            &self.packed,
            k,
            #[inline(always)]
            |first, kmers| {
                for (i, index) in reserve_indices(ends, kmers).into_iter().enumerate() {
                    positions[index] = (first + i) as u32;
                }
            },
        );
    }

    /// Fills `planes` (see [`iter_planes`]) with one byte for each of up to [`CHUNK`] positions.
    #[inline(always)]
    pub fn transpose<S: Simd>(
        &self,
        simd: S,
        positions: &[u32],
        has_transitions: bool,
        flanks: &mut Flanks,
        planes: &mut Pairs,
    ) {
        let packed = &self.packed[..];
        let last = packed.len().checked_sub(12).expect("packed is padded");
        for parity in 0..1 + usize::from(has_transitions) {
            let [left, right] = &mut *flanks;
            let skipped_bits = 2 * (self.k - 2 * parity);
            for ((left, right), &position) in left.iter_mut().zip(right).zip(positions) {
                let bit = 2 * (position as usize + parity);
                // `min` is a no-op that elides a bounds check.
                let bytes: &[u8; 12] =
                    packed[(bit / 8).min(last)..].first_chunk().expect("12 bytes");
                let words =
                    [0, 4].map(|i| u64::from_le_bytes(*bytes[i..].first_chunk().expect("8")));
                *left = (words[0] >> (bit % 8)) as u32;
                *right = (words[1] >> (bit % 8) >> skipped_bits) as u32;
            }
            for (flank, words) in flanks.iter().enumerate() {
                let planes =
                    &mut planes[(2 * parity + flank) * FLANK / 2 * CHUNK..][..FLANK / 2 * CHUNK];
                let groups = words.as_chunks().0.iter().take(positions.len().div_ceil(LANES));
                for (group, words) in groups.enumerate() {
                    for (byte, bases) in split_bytes(simd, words).into_iter().enumerate() {
                        let offset = 2 * byte * CHUNK + group * LANES;
                        (bases & 15).store_slice(&mut planes[offset..][..LANES]);
                        (bases >> 4).store_slice(&mut planes[offset + CHUNK..][..LANES]);
                    }
                }
            }
        }
    }
}

/// Calls `visit` with the first position and the k-mers of each batch of base positions.
#[inline(always)]
fn for_each_batch(
    codes: &[u8],
    packed: &[u8],
    k: usize,
    mut visit: impl FnMut(usize, [usize; BATCH_SIZE]),
) {
    let sentinel = 1 << (2 * k);
    for run in find_base_runs(codes) {
        let mut position = run.start;
        while position + BATCH_SIZE <= run.end {
            visit(position, read_kmers(packed, position, k));
            position += BATCH_SIZE;
        }
        if position < run.end {
            let kmers = read_kmers(packed, position, k);
            let kmer = |i| if position + i < run.end { kmers[i] } else { sentinel };
            visit(position, std::array::from_fn(kmer));
        }
    }
}

#[inline(always)]
fn read_kmers(packed: &[u8], position: usize, k: usize) -> [usize; BATCH_SIZE] {
    let offset = (position + FLANK) / 4;
    let bytes = packed[offset..offset + 8].try_into().expect("eight bytes");
    let bases = u64::from_le_bytes(bytes) >> (2 * (position % 4));
    std::array::from_fn(|i| (bases >> (2 * i)) as usize & ((1 << (2 * k)) - 1))
}
