//! Base encoding: A, C, G, T map to 0..=3, so `code ^ 3` is the complement.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use crate::simd;

/// The code of any byte that is not a base, including the record separator.
pub const NON_ACGT: u8 = 4;

/// The ASCII byte of each base code.
pub const BASES: [u8; 4] = *b"ACGT";

/// Encodes ASCII `bases` in place. With `skip_masked`, lowercase maps to [`NON_ACGT`].
pub fn encode(level: Level, bases: &mut [u8], skip_masked: bool) {
    let fold_case = if skip_masked { 0xff } else { !0x20 };
    dispatch!(level, _ => {
        for byte in bases {
            let upper = *byte & fold_case;
            let is_base = (upper | 2 == b'C') | (upper == b'G') | (upper | 1 == b'U');
            // XORing bits 1 to 3 of A, C, G and T (or U) yields their codes.
            *byte = if is_base { ((upper >> 1) ^ (upper >> 2)) & 3 } else { NON_ACGT };
        }
    });
}

/// Returns true if `text` contains only A, C, G, T, N (either case) and `extra_byte`.
#[inline]
pub fn contains_only_acgtn(text: &[u8], extra_byte: u8) -> bool {
    // No early exit, so that the loop is vectorized.
    dispatch!(simd::level(), _ => text.iter().fold(0, |mismatch, &byte| {
        let upper = byte & !0x20;
        let is_base = (upper | 2 == b'C') | (upper == b'G') | (upper == b'T') | (upper == b'N');
        mismatch | u8::from(!(is_base | (byte == extra_byte)))
    })) == 0
}

/// Counts the occurrences of `byte` in `text`; faster than memchr's count.
pub fn count_byte(text: &[u8], byte: u8) -> usize {
    let (vectors, remainder) = text.as_chunks::<64>();
    let mut count = remainder.iter().filter(|&&value| value == byte).count();
    dispatch!(simd::level(), simd => for &vector in vectors {
        count += u8x64::simd_from(simd, vector).simd_eq(byte).to_bitmask().count_ones() as usize;
    });
    count
}

/// Returns true if `byte` is valid in a sequence: a letter, or a gap or unknown-base symbol.
pub fn is_residue(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || b"-.*?".contains(&byte)
}

/// Returns true if `residues` is protein, as opposed to DNA with a few ambiguity codes.
pub fn is_protein(residues: &[u8]) -> bool {
    let count_in = |set: &[u8]| {
        let matches = residues.iter().filter(|r| set.contains(&r.to_ascii_uppercase()));
        matches.count()
    };
    let amino_only_count = count_in(b"EFILPQ");
    let is_mostly_bases = 2 * count_in(b"ACGTUN") > residues.len();
    10 * amino_only_count > residues.len() && (amino_only_count >= 3 || !is_mostly_bases)
}

/// Reverse-complements a packed k-mer of `length` bases, first base in the highest bits.
pub fn reverse_complement_kmer(kmer: usize, length: usize) -> usize {
    const LOW_BITS: usize = usize::MAX / 3;
    let bits = (!kmer).reverse_bits();
    ((bits & LOW_BITS) << 1 | bits >> 1 & LOW_BITS).unbounded_shr(usize::BITS - 2 * length as u32)
}

/// Reverse-complements IUPAC `bases`, preserving case.
pub fn reverse_complement(bases: &[u8]) -> Vec<u8> {
    const COMPLEMENTS: &[u8; 26] = b"TVGHEFCDIJMLKNOPQYSAABWXRZ";
    let complement = |&byte: &u8| match byte.to_ascii_uppercase() {
        upper @ b'A'..=b'Z' => COMPLEMENTS[usize::from(upper - b'A')] | (byte & 0x20),
        _ => byte,
    };
    bases.iter().rev().map(complement).collect()
}

/// Replaces lowercase bases with N.
pub fn hard_mask(bases: &[u8]) -> Vec<u8> {
    bases.iter().map(|&byte| if byte.is_ascii_lowercase() { b'N' } else { byte }).collect()
}

/// Yields the range of each maximal ACGT run in `codes`.
pub fn find_base_runs(codes: &[u8]) -> impl Iterator<Item = std::ops::Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + codes[end..].iter().position(|&code| code != NON_ACGT)?;
        end = memchr::memchr(NON_ACGT, &codes[start..]).map_or(codes.len(), |n| start + n);
        Some(start..end)
    })
}

/// Returns the length of the longest ACGT run in ASCII `bases`.
pub fn find_longest_run(bases: &[u8], skip_masked: bool) -> usize {
    let mut codes = bases.to_vec();
    encode(Level::baseline(), &mut codes, skip_masked);
    find_base_runs(&codes).map(|run| run.len()).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn encode_maps_every_byte_to_its_code() {
        for skip_masked in [false, true] {
            let mut codes: Vec<u8> = (0..=255).collect();
            encode(simd::level(), &mut codes, skip_masked);
            for (byte, actual) in (0..=255u8).zip(codes) {
                let folded = if skip_masked { byte } else { byte.to_ascii_uppercase() };
                let index = b"ACGTU".iter().position(|&base| base == folded);
                let expected = index.map_or(NON_ACGT, |index| index.min(3) as u8);
                assert_eq!(actual, expected);
                assert_eq!(contains_only_acgtn(&[byte], b'\n'), b"ACGTNacgtn\n".contains(&byte));
            }
        }
    }

    #[test]
    fn reverse_complement_preserves_case() {
        assert_eq!(reverse_complement(b"ACGTUryKMBDHVSWn-"), b"-nWSBDHVKMryAACGT");
    }

    #[test]
    fn is_protein_rejects_dna_with_ambiguity_codes() {
        assert!(is_protein(b"MKVLAAGIVSWHD"));
        assert!(!is_protein(b"AGCTYRWSKMDVHBXNACGT"));
        assert!(!is_protein(b"ACGTEACGT"));
    }
}
