//! K-mers and the contribution of a k-mer pair to the kernel.

use fearless_simd::{dispatch, prelude::*, u16x32};

use crate::alphabet::{self, NON_ACGT};
use crate::error::{Error, Result};
use crate::simd;

/// The maximum k-mer length.
pub const MAX_KMER_LENGTH: usize = 12;
/// The maximum sequence length: computing a norm compares all pairs of k-mers.
pub const MAX_LENGTH: usize = 100_000;

const LANES: usize = 32;

/// A k-mer as the low and high bit planes of its base codes; the first base is in bit 0.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Kmer {
    pub low: u16,
    pub high: u16,
}

impl Kmer {
    /// Returns the index in a table of all k-mers of `length`.
    pub fn index(self, length: usize) -> usize {
        usize::from(self.high) << length | usize::from(self.low)
    }

    pub fn reverse_complement(self, length: usize) -> Self {
        Self { low: reverse_plane(self.low, length), high: reverse_plane(self.high, length) }
    }

    pub fn base(self, position: usize) -> usize {
        usize::from((self.high >> position & 1) << 1 | self.low >> position & 1)
    }

    /// Returns a bitmask of the positions that differ from `other`.
    pub fn mismatch_mask(self, other: Self) -> u16 {
        (self.low ^ other.low) | (self.high ^ other.high)
    }
}

/// Reverse-complements one bit plane of a k-mer.
pub fn reverse_plane(plane: u16, length: usize) -> u16 {
    (!plane).reverse_bits() >> (16 - length)
}

/// Iterates over the indices of the set bits.
pub fn iter_set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let i = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        i
    })
}

/// The k-mers of one sequence that contain no ambiguous base.
#[derive(Default)]
pub struct Kmers {
    /// The plus-strand k-mers, then their reverse complements if the kernel uses both strands.
    pub items: Vec<Kmer>,
    /// The weight of each of `items`.
    pub weights: Vec<u8>,
    /// The offset of each plus-strand k-mer.
    pub starts: Vec<u32>,
    codes: Vec<u8>,
    planes: [Vec<u16>; 2],
}

impl Kmers {
    /// Iterates over the plus-strand k-mers and their weights.
    pub fn forward(&self) -> impl Iterator<Item = (Kmer, f64)> {
        self.weighted().take(self.starts.len())
    }

    pub fn weighted(&self) -> impl Iterator<Item = (Kmer, f64)> {
        self.items.iter().zip(&self.weights).map(|(&kmer, &weight)| (kmer, weight.into()))
    }
}

/// The weight of a k-mer pair as a function of its mismatch count.
#[derive(Debug, Clone, Copy)]
pub enum MismatchWeighting {
    /// The number of gapped k-mers common to both.
    Counts,
    /// From the estimate of k-mer counts from gapped k-mer counts.
    Estimated,
    /// As `Estimated`, with the estimate truncated where it becomes negative.
    Truncated,
}

/// A gapped k-mer kernel.
#[derive(Debug, Clone)]
pub struct Kernel {
    pub(super) length: usize,
    pub(super) informative: usize,
    pub(super) max_mismatches: usize,
    /// Indexed by mismatch count; 0 above `max_mismatches`.
    pub(super) mismatch_weights: [f64; 16],
    pub(super) both_strands: bool,
    /// The RBF parameter, which maps a cosine s to exp(gamma (s - 1)).
    pub(super) gamma: Option<f64>,
    /// The k-mer weights above 1, indexed by distance from the central k-mer.
    decay: Vec<u8>,
}

impl Kernel {
    /// Creates a kernel on k-mers of `length` bases with `informative` non-gap positions. `centre`
    /// is the weight of the central k-mer and the distance at which the weight halves.
    pub fn new(
        weighting: MismatchWeighting,
        [length, informative, max_mismatches]: [usize; 3],
        both_strands: bool,
        gamma: Option<f64>,
        centre: Option<(u8, f64)>,
    ) -> Result<Self> {
        let is_valid =
            (2..=MAX_KMER_LENGTH).contains(&length) && (1..=length).contains(&informative);
        if !is_valid || max_mismatches > length - informative {
            return Err(Error::Input(format!(
                "expected length in 2..={MAX_KMER_LENGTH}, informative in 1..=length and max_mismatches \
                 <= length - informative, got {length}, {informative} and {max_mismatches}"
            )));
        }
        let mut mismatch_weights = [0.0; 16];
        for (m, weight) in mismatch_weights.iter_mut().enumerate().take(max_mismatches + 1) {
            *weight = match weighting {
                MismatchWeighting::Counts => choose(length - m, informative),
                MismatchWeighting::Estimated => estimate_filter(length, informative, m),
                MismatchWeighting::Truncated => convolve_truncated_filter(length, informative, m),
            };
        }
        let (peak, half_life) = centre.unwrap_or((1, 1.0));
        let decayed = |distance| f64::from(peak) * (-(distance as f64) / half_life).exp2();
        let weights = (0..MAX_LENGTH).map(|d| (decayed(d) as u8).saturating_add(1).min(peak));
        let decay = weights.take_while(|&weight| weight > 1).collect();
        Ok(Self {
            length,
            informative,
            max_mismatches,
            mismatch_weights,
            both_strands,
            gamma,
            decay,
        })
    }

    /// Replaces the contents of `kmers` with the k-mers of `bases`.
    pub(super) fn extract_kmers(&self, bases: &[u8], kmers: &mut Kmers) {
        let Kmers { items, weights, starts, codes, .. } = kmers;
        bases.clone_into(codes);
        alphabet::encode(simd::level(), codes, false);
        items.clear();
        starts.clear();
        let (mut kmer, mut run_length, last) = (Kmer::default(), 0, self.length - 1);
        for (i, &code) in codes.iter().enumerate() {
            kmer.low = kmer.low >> 1 | u16::from(code & 1) << last;
            kmer.high = kmer.high >> 1 | u16::from(code >> 1 & 1) << last;
            run_length = if code == NON_ACGT { 0 } else { run_length + 1 };
            if run_length > last {
                items.push(kmer);
                starts.push((i - last) as u32);
            }
        }
        let middle = bases.len().saturating_sub(last) as u32 / 2;
        weights.clear();
        let get_weight = |start: &u32| self.decay.get(middle.abs_diff(*start) as usize);
        weights.extend(starts.iter().map(|start| get_weight(start).copied().unwrap_or(1)));
        if self.both_strands {
            weights.extend_from_within(..);
            items.extend_from_within(..);
            items[starts.len()..].iter_mut().for_each(|w| *w = w.reverse_complement(self.length));
        }
    }

    /// Computes the reciprocal norm of a sequence, or 0 if it has no k-mer.
    pub(super) fn compute_scale(&self, kmers: &mut Kmers) -> f64 {
        let sum = dispatch!(simd::level(), simd => self.compute_self_kernel(simd, kmers));
        if sum > 0.0 { sum.sqrt().recip() } else { 0.0 }
    }

    #[inline(always)]
    fn compute_self_kernel<S: Simd>(&self, simd: S, kmers: &mut Kmers) -> f64 {
        let Kmers { items, weights, starts, planes: [lows, highs], .. } = kmers;
        let (count, mut sum) = (starts.len(), 0.0);
        lows.clear();
        lows.extend(items.iter().map(|kmer| kmer.low).chain([0; LANES]));
        highs.clear();
        highs.extend(items.iter().map(|kmer| kmer.high).chain([0; LANES]));
        for (i, (kmer, &weight)) in items[..count].iter().zip(&*weights).enumerate() {
            let term = |j: usize| {
                self.mismatch_weights[kmer.mismatch_mask(items[j]).count_ones() as usize % 16]
            };
            let diagonal =
                self.mismatch_weights[0] + if self.both_strands { term(count + i) } else { 0.0 };
            // The kernel is symmetric, so visit only later k-mers and double their sum.
            let (mut off_diagonal, mut pos) = (0.0, i + 1);
            while pos < count {
                let minus = if self.both_strands {
                    self.match_lanes(simd, *kmer, &lows[count + pos..], &highs[count + pos..])
                } else {
                    0
                };
                let in_range = (1 << (count - pos).min(LANES)) - 1;
                let plus = self.match_lanes(simd, *kmer, &lows[pos..], &highs[pos..]);
                for lane in iter_set_bits(plus & in_range | (minus & in_range) << LANES) {
                    let j = lane / LANES * count + pos + lane % LANES;
                    off_diagonal += term(j) * f64::from(weights[j]);
                }
                pos += LANES;
            }
            sum += f64::from(weight) * (f64::from(weight) * diagonal + 2.0 * off_diagonal);
        }
        sum
    }

    /// Returns a bitmask of the neighbors of `kmer` among the first `LANES` k-mers of the planes.
    #[inline(always)]
    fn match_lanes<S: Simd>(&self, simd: S, kmer: Kmer, lows: &[u16], highs: &[u16]) -> u64 {
        let low = u16x32::from_slice(simd, &lows[..LANES]) ^ kmer.low;
        let high = u16x32::from_slice(simd, &highs[..LANES]) ^ kmer.high;
        (low | high).count_ones().simd_le(self.max_mismatches as u16).to_bitmask()
    }

    /// Converts a cosine to the kernel value; the identity without `gamma`.
    pub(super) fn apply_rbf(&self, cosine: f64) -> f64 {
        self.gamma.map_or(cosine, |gamma| (gamma * (cosine - 1.0)).exp())
    }
}

pub fn choose(n: usize, k: usize) -> f64 {
    if k > n { 0.0 } else { (0..k).fold(1.0, |acc, i| acc * (n - i) as f64 / (i + 1) as f64) }
}

/// Evaluates the Krawtchouk polynomial of degree `n` at `m`, for an alphabet of size 4.
pub fn krawtchouk(length: usize, n: usize, m: usize) -> f64 {
    let coefficient = |i| (-1f64).powi(i as i32) * 3f64.powi((n - i) as i32);
    (0..=n).map(|i| coefficient(i) * choose(m, i) * choose(length - m, n - i)).sum()
}

fn estimate_filter(length: usize, k: usize, m: usize) -> f64 {
    (0..=k).map(|n| krawtchouk(length, n, m)).sum::<f64>() / 4f64.powi(length as i32)
}

/// Sums, over all k-mers, the product of the truncated filters of two k-mers `m` mismatches apart.
fn convolve_truncated_filter(length: usize, k: usize, m: usize) -> f64 {
    let filter: Vec<f64> = (0..=length)
        .map(|m| estimate_filter(length, k, m))
        .take_while(|&value| value > 0.0)
        .collect();
    let filter_at = |distance: usize| filter.get(distance).copied().unwrap_or(0.0);
    let mut sum = 0.0;
    // The summed k-mer differs at `t` shared positions; elsewhere `a` match one, `b` the other.
    for t in 0..=length - m {
        for (a, b) in (0..=m).flat_map(|a| (0..=m - a).map(move |b| (a, b))) {
            let shared = choose(length - m, t) * 3f64.powi(t as i32);
            let differing = choose(m, a) * choose(m - a, b) * 2f64.powi((m - a - b) as i32);
            sum += shared * differing * filter_at(t + m - a) * filter_at(t + m - b);
        }
    }
    sum
}
