//! Sums of each cell's counts over the peaks of each motif, and over bins of similar peaks.
//!
//! A peak's matches are one bit per motif. They are added in bit-sliced counters, so that one
//! vector instruction advances the sums of hundreds of motifs.

use fearless_simd::dispatch;

use crate::error::{Error, Result};
use crate::parallel::Job;
use crate::simd::{self, Level};

/// The number of 64-bit words in a [`Stripe`].
pub const STRIPE_WORDS: usize = 8;
const STRIPE_BITS: usize = 64 * STRIPE_WORDS;

/// One bit for each of 512 motifs.
pub type Stripe = [u64; STRIPE_WORDS];

/// Counts of cells by peaks, in compressed sparse rows.
#[derive(Debug, Clone, Copy)]
pub struct Counts<'a> {
    /// The index of each cell's first entry, followed by the entry count.
    pub offsets: &'a [i64],
    /// The peak of each entry.
    pub peaks: &'a [u32],
    /// The count of each entry.
    pub values: &'a [u32],
}

/// The motif matches and the bin of each peak.
#[derive(Debug, Clone, Copy)]
pub struct Peaks<'a> {
    /// For each peak, as many stripes as `motif_count` needs.
    pub matches: &'a [Stripe],
    /// The number of motifs.
    pub motif_count: usize,
    /// The bin of each peak. A peak whose bin is `bin_count` or more is in none.
    pub bins: &'a [u32],
    /// The number of bins.
    pub bin_count: usize,
}

/// Returns a row per cell: its sum for each motif, for each bin, and of squares for each bin.
pub fn sum_counts(counts: Counts, peaks: Peaks, job: &Job) -> Result<Vec<f32>> {
    if peaks.matches.len() != peaks.bins.len() * peaks.motif_count.div_ceil(STRIPE_BITS) {
        return Err(Error::Input("expected one row of matches per peak".into()));
    }
    let rows = job.map(counts.offsets.len().saturating_sub(1), |cell| {
        let entries = counts.offsets[cell] as usize..counts.offsets[cell + 1] as usize;
        match (counts.peaks.get(entries.clone()), counts.values.get(entries)) {
            (Some(indices), Some(values)) => sum_cell(simd::level(), indices, values, peaks),
            _ => Err(Error::Input("the offsets of the sparse matrix exceed its entries".into())),
        }
    })?;
    Ok(rows.concat())
}

fn sum_cell(level: Level, indices: &[u32], values: &[u32], peaks: Peaks) -> Result<Vec<f32>> {
    let mut bin_sums = vec![[0.0_f64; 2]; peaks.bin_count + 1];
    for (&peak, &value) in indices.iter().zip(values) {
        let Some(&bin) = peaks.bins.get(peak as usize) else {
            return Err(Error::Input(format!("peak index {peak} exceeds the matrix's shape")));
        };
        let (sums, value) = (&mut bin_sums[peaks.bin_count.min(bin as usize)], f64::from(value));
        *sums = [sums[0] + value, sums[1] + value * value];
    }
    let stripe_count = peaks.motif_count.div_ceil(STRIPE_BITS);
    let mut counters = vec![Counter([[0; STRIPE_WORDS]; 64]); stripe_count];
    let mut selected = vec![0; indices.len()];
    // A count is a sum of powers of two, and each power enters the counters at its own plane.
    let max_value = values.iter().copied().max().unwrap_or(0);
    for plane in 0..(u32::BITS - max_value.leading_zeros()) as usize {
        let mut length = 0;
        for (&peak, &value) in indices.iter().zip(values) {
            selected[length] = peak as usize * stripe_count;
            length += (value >> plane & 1) as usize;
        }
        let (groups, remainder) = selected[..length].as_chunks::<8>();
        dispatch!(level, _ => {
            for group in groups {
                for (stripe, counter) in counters.iter_mut().enumerate() {
                    counter.add_eight(plane, &peaks.matches[stripe..], group);
                }
            }
            for offset in remainder {
                for (counter, &row) in counters.iter_mut().zip(&peaks.matches[*offset..]) {
                    counter.add_one(plane, row);
                }
            }
        });
    }
    let motif_sums = counters.iter().flat_map(Counter::to_sums).take(peaks.motif_count);
    let mut row: Vec<f32> = motif_sums.map(|sum| sum as f32).collect();
    for power in 0..2 {
        row.extend(bin_sums[..peaks.bin_count].iter().map(|sums| sums[power] as f32));
    }
    Ok(row)
}

/// 512 counters of 64 bits: plane `i` contains bit `i` of each.
#[derive(Clone)]
struct Counter([Stripe; 64]);

impl Counter {
    /// Adds `bits` times 2^`plane`.
    #[inline(always)]
    fn add_one(&mut self, plane: usize, mut bits: Stripe) {
        for sums in &mut self.0[plane..] {
            bits = add_carry_save(sums, &bits, &[0; STRIPE_WORDS]);
            if bits.iter().fold(0, |any, word| any | word) == 0 {
                break;
            }
        }
    }

    /// Adds eight of `rows` times 2^`plane`, with one carry propagation (Harley and Seal).
    #[inline(always)]
    fn add_eight(&mut self, plane: usize, rows: &[Stripe], offsets: &[usize; 8]) {
        let [mut ones, mut twos, mut fours] = [self.0[plane], self.0[plane + 1], self.0[plane + 2]];
        let mut carries = [[0; STRIPE_WORDS]; 2];
        for (carry, [a, b, c, d]) in carries.iter_mut().zip(offsets.as_chunks::<4>().0) {
            let first = add_carry_save(&mut ones, &rows[*a], &rows[*b]);
            let second = add_carry_save(&mut ones, &rows[*c], &rows[*d]);
            *carry = add_carry_save(&mut twos, &first, &second);
        }
        let eights = add_carry_save(&mut fours, &carries[0], &carries[1]);
        self.0[plane..plane + 3].copy_from_slice(&[ones, twos, fours]);
        self.add_one(plane + 3, eights);
    }

    fn to_sums(&self) -> [u64; STRIPE_BITS] {
        let mut sums = [0; STRIPE_BITS];
        for (plane, words) in self.0.iter().enumerate() {
            for (word_sums, mut word) in sums.as_chunks_mut::<64>().0.iter_mut().zip(*words) {
                while word != 0 {
                    word_sums[word.trailing_zeros() as usize] |= 1 << plane;
                    word &= word - 1;
                }
            }
        }
        sums
    }
}

/// Adds `a` and `b` to `sums` bit by bit, and returns the carries.
#[inline(always)]
fn add_carry_save(sums: &mut Stripe, a: &Stripe, b: &Stripe) -> Stripe {
    let mut carries = [0; STRIPE_WORDS];
    for i in 0..STRIPE_WORDS {
        let partial = a[i] ^ b[i];
        carries[i] = (a[i] & b[i]) | (partial & sums[i]);
        sums[i] ^= partial;
    }
    carries
}
