//! Quantile bins of scores, and cumulative sums over the sequences in each bin or above.

/// Returns the number of cutoffs that each score reaches. The cutoffs select the `top_fractions` of
/// `scores`, which must be decreasing. Ties reach a cutoff together, unless they are the minimum.
/// NaN, for a sequence without a scorable window, is not that minimum and reaches no cutoff.
pub fn assign_bins(scores: &[f64], top_fractions: &[f64]) -> Vec<u8> {
    let keys: Vec<_> = scores.iter().map(|&score| to_sort_key(score)).collect();
    let min_key = keys.iter().copied().filter(|&key| key > i64::MIN).min().unwrap_or(0);
    let mut buffer = keys.clone();
    let (mut top, mut bins) = (&mut buffer[..], vec![0; keys.len()]);
    for fraction in top_fractions {
        let top_count = ((fraction * keys.len() as f64) as usize).clamp(1, top.len());
        let cutoff_index = top.len() - top_count;
        let cutoff = *top.select_nth_unstable(cutoff_index).1.max(&mut (min_key + 1));
        top = &mut top[cutoff_index..];
        bins.iter_mut().zip(&keys).for_each(|(bin, &key)| *bin += u8::from(key >= cutoff));
    }
    bins
}

/// Maps `score` to an integer with the same order, NaN first. Single precision would overflow.
fn to_sort_key(score: f64) -> i64 {
    let bits = (score + 0.0).to_bits() as i64;
    if score.is_nan() { i64::MIN } else { bits ^ ((bits >> 63) & i64::MAX) }
}

/// Sums, for each bin in `1..=bin_count`, the `vectors` of the sequences in that bin or above.
pub fn sum_by_bin(bins: &[u8], bin_count: usize, vectors: &[f64]) -> Vec<f64> {
    let width = vectors.len() / bins.len();
    let (mut nonzero_indices, mut end) = (vec![0; bins.len() + 1], 0);
    for (i, &bin) in bins.iter().enumerate() {
        nonzero_indices[end] = i;
        end += usize::from(bin > 0);
    }
    let mut sums = vec![0.0; bin_count * width];
    for &i in &nonzero_indices[..end] {
        let sum = &mut sums[usize::from(bins[i] - 1) * width..][..width];
        sum.iter_mut().zip(&vectors[i * width..]).for_each(|(sum, value)| *sum += value);
    }
    (width..sums.len()).rev().for_each(|index| sums[index - width] += sums[index]);
    sums
}
