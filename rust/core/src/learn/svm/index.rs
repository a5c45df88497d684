//! An index of k-mers for search within a Hamming distance.
//!
//! A neighbor has at most half of its mismatches in one of its halves. K-mers are therefore
//! bucketed by each half; a query visits the buckets near its key and compares the other halves 64
//! at a time.

use fearless_simd::{prelude::*, u8x64};

use super::kernel::{Kmer, iter_set_bits};

const LANES: usize = 64;

/// The sequence index of a k-mer occurrence, and its weight.
#[derive(Clone, Copy, Default)]
pub struct Posting(u32);

impl Posting {
    /// The number of distinct sequence indices.
    pub const MAX_SEQUENCE_COUNT: usize = 1 << 24;

    pub fn new(sequence: usize, weight: u8) -> Self {
        Self((sequence as u32) << 8 | u32::from(weight))
    }

    pub fn sequence(self) -> usize {
        (self.0 >> 8) as usize
    }

    pub fn weight(self) -> f64 {
        f64::from(self.0 as u8)
    }
}

/// A range of positions in a k-mer.
#[derive(Clone, Copy)]
struct Span {
    start: usize,
    length: usize,
}

impl Span {
    fn extract(self, kmer: Kmer) -> Kmer {
        let slice = |plane: u16| plane >> self.start & ((1 << self.length) - 1);
        Kmer { low: slice(kmer.low), high: slice(kmer.high) }
    }
}

/// All k-mers, bucketed by one half.
struct HalfIndex {
    key: Span,
    rest: Span,
    /// The XOR masks that map a key to the buckets to visit.
    flips: Vec<Kmer>,
    /// K-mers with fewer mismatches in `rest` are reported by the other half.
    min_rest: u8,
    starts: Vec<usize>,
    low: Vec<u8>,
    high: Vec<u8>,
    postings: Vec<Posting>,
}

impl HalfIndex {
    fn new(
        kmers: &[(Kmer, Posting)],
        key: Span,
        rest: Span,
        radius: usize,
        min_rest: usize,
    ) -> Self {
        let planes = 0..1u16 << key.length;
        let flips = planes.clone().flat_map(|high| planes.clone().map(move |low| (low, high)));
        let flips = flips.filter(|(low, high)| ((low | high).count_ones() as usize) < radius);
        let bucket = |kmer| key.extract(kmer).index(key.length);
        let mut starts = vec![0; (1 << (2 * key.length)) + 1];
        kmers.iter().for_each(|(kmer, _)| starts[bucket(*kmer) + 1] += 1);
        (1..starts.len()).for_each(|i| starts[i] += starts[i - 1]);
        let (mut low, mut high) = (vec![0; kmers.len() + LANES], vec![0; kmers.len() + LANES]);
        let (mut postings, mut cursors) = (vec![Posting::default(); kmers.len()], starts.clone());
        for &(kmer, posting) in kmers {
            let (pos, rest) = (&mut cursors[bucket(kmer)], rest.extract(kmer));
            (low[*pos], high[*pos], postings[*pos]) = (rest.low as u8, rest.high as u8, posting);
            *pos += 1;
        }
        let flips = flips.map(|(low, high)| Kmer { low, high }).collect();
        Self { key, rest, flips, min_rest: min_rest as u8, starts, low, high, postings }
    }
}

pub struct Index {
    halves: [HalfIndex; 2],
    max_mismatches: u8,
}

impl Index {
    pub fn new(kmers: &[(Kmer, Posting)], length: usize, max_mismatches: usize) -> Self {
        let long = Span { start: 0, length: length.div_ceil(2) };
        let short = Span { start: long.length, length: length / 2 };
        let radius = max_mismatches / 2 + 1;
        let halves = [
            HalfIndex::new(kmers, long, short, radius, 0),
            HalfIndex::new(kmers, short, long, max_mismatches + 1 - radius, radius),
        ];
        Self { halves, max_mismatches: max_mismatches as u8 }
    }

    /// Calls `visit` with each neighbor of `kmer`, its posting and its mismatch count.
    #[inline(always)]
    pub fn search<S: Simd>(
        &self,
        simd: S,
        kmer: Kmer,
        mut visit: impl FnMut(Kmer, Posting, usize),
    ) {
        for half in &self.halves {
            let (query, rest) = (half.key.extract(kmer), half.rest.extract(kmer));
            for flip in &half.flips {
                let key = Kmer { low: query.low ^ flip.low, high: query.high ^ flip.high };
                let key_distance = (flip.low | flip.high).count_ones() as u8;
                let bucket = key.index(half.key.length);
                let end = half.starts[bucket + 1];
                for pos in (half.starts[bucket]..end).step_by(LANES) {
                    let (low, high) = (&half.low[pos..][..LANES], &half.high[pos..][..LANES]);
                    let diff = (u8x64::from_slice(simd, low) ^ rest.low as u8)
                        | (u8x64::from_slice(simd, high) ^ rest.high as u8);
                    let counts = diff.count_ones();
                    let matches = counts.simd_le(self.max_mismatches - key_distance)
                        & counts.simd_ge(half.min_rest);
                    let in_bucket = u64::MAX >> (LANES - (end - pos).min(LANES));
                    let counts: [u8; LANES] = counts.into();
                    for lane in iter_set_bits(matches.to_bitmask() & in_bucket) {
                        let join = |key: u16, rest: u8| {
                            key << half.key.start | u16::from(rest) << half.rest.start
                        };
                        let neighbor = Kmer {
                            low: join(key.low, low[lane]),
                            high: join(key.high, high[lane]),
                        };
                        visit(
                            neighbor,
                            half.postings[pos + lane],
                            usize::from(key_distance + counts[lane]),
                        );
                    }
                }
            }
        }
    }
}
