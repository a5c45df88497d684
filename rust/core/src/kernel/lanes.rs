//! The inner loop of both kernels.

use fearless_simd::{prelude::*, u8x16, u8x64, u32x16};

/// The windows per vector, and the bits in its mask.
pub const LANES: usize = 64;
/// The maximum number of vectors accumulated together in registers.
pub const GROUPS: usize = 4;
/// The exclusive upper bound of [`Term::offset`]; a power of two.
pub const OFFSET_LIMIT: usize = 1 << 13;

/// The dinucleotide codes that one call of [`add_penalties`] may read.
pub type Pairs = [u8; OFFSET_LIMIT + GROUPS * LANES];

/// The penalties of one column pair, and the offset of its dinucleotides in [`Pairs`].
#[derive(Debug, Clone, Copy)]
pub struct Term {
    pub table: [u8; 16],
    pub offset: u16,
}

/// Adds the penalties of `terms` to `G` vectors of windows.
#[inline(always)]
pub fn add_penalties<S: Simd, const G: usize>(
    simd: S,
    terms: &[Term],
    pairs: &Pairs,
    sums: &mut [u8x64<S>; G],
) {
    for term in terms {
        let table = u8x64::block_splat(u8x16::simd_from(simd, term.table));
        // The modulo is a no-op that elides a bounds check.
        let (codes, _) =
            pairs[usize::from(term.offset) % OFFSET_LIMIT..][..G * LANES].as_chunks::<LANES>();
        for (sums, codes) in sums.iter_mut().zip(codes) {
            let penalties = table.swizzle_dyn_within_blocks(u8x64::simd_from(simd, *codes));
            *sums = sums.saturating_add(penalties);
        }
    }
}

/// Returns a mask of the windows whose penalty sum is still within the budget.
#[inline(always)]
pub fn get_active_mask<S: Simd>(sums: u8x64<S>) -> u64 {
    !sums.simd_eq(u8::MAX).to_bitmask()
}

/// Transposes `words` into four vectors; vector `i` holds byte `i` of every word.
#[inline(always)]
pub fn split_bytes<S: Simd>(simd: S, words: &[u32; LANES]) -> [u8x64<S>; 4] {
    let a: u8x64<S> = u32x16::from_slice(simd, &words[..16]).bitcast();
    let b: u8x64<S> = u32x16::from_slice(simd, &words[16..32]).bitcast();
    let c: u8x64<S> = u32x16::from_slice(simd, &words[32..48]).bitcast();
    let d: u8x64<S> = u32x16::from_slice(simd, &words[48..]).bitcast();
    let ((even, odd), (high_even, high_odd)) = (a.deinterleave(b), c.deinterleave(d));
    let ((first, third), (second, fourth)) =
        (even.deinterleave(high_even), odd.deinterleave(high_odd));
    [first, second, third, fourth]
}
