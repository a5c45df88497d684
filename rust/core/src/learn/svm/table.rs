//! Convolution of a table of all k-mers with the mismatch weights.

use fearless_simd::dispatch;

use crate::simd;

use super::kernel::krawtchouk;

/// The number of values transformed together, sized for the L1 cache.
const BLOCK_SIZE: usize = 1 << 12;

/// Replaces each value with the sum of all values, weighted by `weights[mismatch_count]`.
///
/// The mismatch count depends only on the XOR of two k-mers, so the Walsh-Hadamard transform turns
/// this convolution into a product.
pub fn convolve(table: &mut [f32], length: usize, weights: &[f64; 16]) {
    let gain = |n| (0..=length).map(|m| weights[m] * krawtchouk(length, m, n)).sum::<f64>();
    let gains: Vec<f32> = (0..=length).map(|n| (gain(n) / table.len() as f64) as f32).collect();
    transform_hadamard(table);
    for (high, row) in table.chunks_mut(1 << length).enumerate() {
        for (low, value) in row.iter_mut().enumerate() {
            *value *= gains[(high | low).count_ones() as usize];
        }
    }
    transform_hadamard(table);
}

/// Applies the Walsh-Hadamard transform in place. `values.len()` must be a power of four.
fn transform_hadamard(values: &mut [f32]) {
    let is_small = values.len() <= BLOCK_SIZE;
    if !is_small {
        values.chunks_mut(values.len() / 4).for_each(transform_hadamard);
    }
    dispatch!(simd::level(), _ => {
        let mut size = values.len();
        if is_small {
            values.as_chunks_mut::<4>().0.iter_mut().for_each(|chunk| apply_butterflies(chunk));
            values.as_chunks_mut::<16>().0.iter_mut().for_each(|chunk| apply_butterflies(chunk));
            size = 64;
        }
        while size <= values.len() {
            for chunk in values.chunks_mut(size) {
                apply_butterflies(chunk);
            }
            size *= 4;
        }
    });
}

#[inline(always)]
fn apply_butterflies(values: &mut [f32]) {
    let quarter = values.len() / 4;
    let (front, back) = values.split_at_mut(2 * quarter);
    let ((a, b), (c, d)) = (front.split_at_mut(quarter), back.split_at_mut(quarter));
    for ((a, b), (c, d)) in a.iter_mut().zip(b).zip(c.iter_mut().zip(d)) {
        let (p, q, r, s) = (*a + *b, *a - *b, *c + *d, *c - *d);
        (*a, *b, *c, *d) = (p + r, q + s, p - r, q - s);
    }
}
