//! A linear SVM on gapped k-mer counts under a sample of the masks.
//!
//! Counts are divided by their norm under all masks. That norm needs no feature counts, and lets
//! the model be scored like one with an exact kernel.

use fastrand::Rng;
use fearless_simd::dispatch;

use super::exact::compute_scales;
use super::kernel::{Kernel, Kmer, Kmers, choose, iter_set_bits, reverse_plane};
use super::{Problem, Solution};
use crate::error::{Error, Result};
use crate::parallel::Job;
use crate::sequences::Sequences;
use crate::simd;

/// The maximum number of informative positions in a mask.
pub const MAX_INFORMATIVE: usize = 9;
/// The square of the constant feature that represents the bias.
const BIAS_SCALE: f64 = 0.1;
const MAX_EPOCHS: usize = 1000;

/// Samples up to `count` masks. With both strands, mirrored masks are redundant and excluded.
pub fn draw_masks(kernel: &Kernel, count: usize, seed: u64) -> Vec<u16> {
    let mirror = |mask: u16| reverse_plane(!mask, kernel.length);
    let mut masks: Vec<u16> = (0..1u16 << kernel.length)
        .filter(|mask| mask.count_ones() as usize == kernel.informative)
        .filter(|&mask| !kernel.both_strands || mask <= mirror(mask))
        .collect();
    Rng::with_seed(seed).shuffle(&mut masks);
    masks.truncate(count);
    masks
}

/// The gapped k-mers under a set of masks, indexed by mask, high bits and low bits.
pub struct Features {
    pub(super) kernel: Kernel,
    masks: Vec<u16>,
    /// For each bit plane of a k-mer, its bits under each mask.
    masked_bits: Vec<u16>,
}

impl Features {
    /// Creates the feature space. Each mask has one bit set per informative position.
    pub fn new(kernel: Kernel, masks: Vec<u16>) -> Result<Self> {
        let (length, k) = (kernel.length, kernel.informative);
        let is_valid = |m: &u16| m >> length == 0 && m.count_ones() as usize == k;
        if k > MAX_INFORMATIVE || !(1..1000).contains(&masks.len()) || !masks.iter().all(is_valid) {
            return Err(Error::Input(format!(
                "expected 1 to 999 masks with {k} <= {MAX_INFORMATIVE} of {length} bits set, got {masks:?}"
            )));
        }
        let extract_bits = |plane: u16, mask: u16| {
            iter_set_bits(mask.into()).enumerate().map(|(i, pos)| (plane >> pos & 1) << i).sum()
        };
        let planes = 0..1u16 << kernel.length;
        let masked_bits =
            planes.flat_map(|p| masks.iter().map(move |&m| extract_bits(p, m))).collect();
        Ok(Self { kernel, masks, masked_bits })
    }

    /// Returns the number of features.
    pub fn feature_count(&self) -> usize {
        self.masks.len() << (2 * self.kernel.informative)
    }

    #[inline(always)]
    fn get_bits(&self, plane: u16) -> &[u16] {
        &self.masked_bits[usize::from(plane) * self.masks.len()..][..self.masks.len()]
    }

    /// Iterates over the feature index of `kmer` under each mask.
    #[inline(always)]
    fn iter_indices(&self, kmer: Kmer) -> impl Iterator<Item = u32> {
        let k = self.kernel.informative;
        let planes = self.get_bits(kmer.high).iter().zip(self.get_bits(kmer.low)).enumerate();
        planes.map(move |(mask, (&high, &low))| {
            ((mask as u32) << k | u32::from(high)) << k | u32::from(low)
        })
    }

    /// Computes each k-mer's unscaled contribution to a score.
    pub(super) fn build_table(&self, weights: &[f32]) -> Vec<f32> {
        let Kernel { length, informative: k, both_strands, .. } = self.kernel;
        let stride = 1 << length;
        let (mut table, mut expanded) = (vec![0.0; stride * stride], Vec::new());
        for (mask, weights) in weights.chunks(1 << (2 * k)).enumerate() {
            let bits: Vec<usize> =
                (0..stride).map(|p| self.get_bits(p as u16)[mask].into()).collect();
            expanded.clear();
            for row in weights.chunks(1 << k) {
                expanded.extend(bits.iter().map(|&low| row[low]));
            }
            dispatch!(simd::level(), _ => {
                for (row, high) in table.chunks_mut(stride).zip(&bits) {
                    row.iter_mut().zip(&expanded[high * stride..]).for_each(|(sum, w)| *sum += w);
                }
            });
        }
        if both_strands {
            let rc: Vec<usize> =
                (0..stride).map(|p| reverse_plane(p as u16, length).into()).collect();
            for high in (0..stride).filter(|&high| high <= rc[high]) {
                for low in (0..stride).filter(|&low| high < rc[high] || low <= rc[low]) {
                    let (kmer, reverse) = (high * stride + low, rc[high] * stride + rc[low]);
                    table[kmer] += table[reverse];
                    table[reverse] = table[kmer];
                }
            }
        }
        table
    }

    /// Divides the weight of each gapped k-mer among its positions. Absent bases get their
    /// hypothetical attribution.
    pub(super) fn add_attributions(
        &self,
        weights: &[f32],
        kmers: &Kmers,
        scale: f64,
        output: &mut [[f64; 4]],
    ) {
        let Kernel { length, informative: k, .. } = self.kernel;
        let factor = scale / k as f64;
        for (i, (&kmer, &start)) in kmers.items.iter().zip(kmers.starts.iter().cycle()).enumerate()
        {
            let is_reverse = i >= kmers.starts.len();
            for (feature, &mask) in self.iter_indices(kmer).zip(&self.masks) {
                for (bit, pos) in iter_set_bits(mask.into()).enumerate() {
                    let (pos, complement) =
                        if is_reverse { (length - 1 - pos, 3) } else { (pos, 0) };
                    let cleared = feature as usize & !((1 << k | 1) << bit);
                    for (base, sum) in output[start as usize + pos].iter_mut().enumerate() {
                        let base = base ^ complement;
                        let feature = cleared | ((base >> 1) << k | base & 1) << bit;
                        *sum += factor * f64::from(weights[feature]);
                    }
                }
            }
        }
    }
}

/// Fits the feature weights by dual coordinate descent with shrinking (Hsieh et al. 2008).
pub fn train_linear(
    features: &Features,
    sequences: &Sequences,
    problem: &Problem,
    seed: u64,
    job: &Job,
) -> Result<Solution<f32>> {
    let kernel = &features.kernel;
    let scales = compute_scales(kernel, sequences, job)?;
    // Compensates for the unsampled masks, so that a feature vector has a norm of about 1.
    let sampled_count = features.masks.len() * (1 + usize::from(kernel.both_strands));
    let correction = choose(kernel.length, kernel.informative) / sampled_count as f64;
    let (mut weights, mut bias) = (vec![0f32; features.feature_count()], 0.0);
    let (mut kmers, mut indices) = (Kmers::default(), Vec::new());
    let (mut alphas, mut rng) = (vec![0.0; sequences.len()], Rng::with_seed(seed));
    let mut active: Vec<usize> = (0..sequences.len()).collect();
    let mut last_violation = f64::INFINITY;
    for _ in 0..MAX_EPOCHS {
        rng.shuffle(&mut active);
        let (mut violation, is_full_pass) = (0f64, active.len() == sequences.len());
        for i in std::mem::take(&mut active) {
            job.check_cancelled()?;
            kernel.extract_kmers(sequences.get(i), &mut kmers);
            indices.clear();
            dispatch!(simd::level(), _ => {
                for &kmer in &kmers.items {
                    indices.extend(features.iter_indices(kmer));
                }
            });
            let (sign, cost) = (problem.sign(i), problem.cost(i));
            let gradient = sign * (scales[i] * sum_weights(&weights, &indices) + bias) - 1.0;
            if (alphas[i] == 0.0 && gradient >= 0.0) || (alphas[i] == cost && gradient <= 0.0) {
                if gradient.abs() <= last_violation {
                    active.push(i);
                }
                continue;
            }
            active.push(i);
            violation = violation.max(gradient.abs());
            let alpha = (alphas[i] - gradient / (1.0 + BIAS_SCALE)).clamp(0.0, cost);
            let delta = sign * (alpha - std::mem::replace(&mut alphas[i], alpha));
            let step = (delta * scales[i] * correction) as f32;
            indices.iter().for_each(|&feature| weights[feature as usize] += step);
            bias += delta * BIAS_SCALE;
        }
        last_violation = violation;
        if violation < problem.tolerance {
            if is_full_pass {
                return Ok(Solution { weights, bias, converged: true });
            }
            active = (0..sequences.len()).collect();
        }
    }
    Ok(Solution { weights, bias, converged: false })
}

fn sum_weights(weights: &[f32], features: &[u32]) -> f64 {
    // Independent accumulators let the loads overlap.
    let (mut sums, (groups, rest)) = ([0f32; 8], features.as_chunks::<8>());
    for group in groups {
        sums.iter_mut().zip(group).for_each(|(sum, &feature)| *sum += weights[feature as usize]);
    }
    let rest = rest.iter().map(|&feature| weights[feature as usize]);
    sums.into_iter().chain(rest).map(f64::from).sum()
}
