//! Base and dinucleotide counts of a sequence.

use crate::alphabet::{BASES, NON_ACGT};

/// The code of each ASCII byte, case-insensitive.
pub(crate) const CODES: [u8; 256] = {
    let (mut codes, mut base) = ([NON_ACGT; 256], 0);
    while base < 4 {
        codes[BASES[base] as usize] = base as u8;
        codes[BASES[base] as usize | 0x20] = base as u8;
        base += 1;
    }
    codes[b'U' as usize] = 3;
    codes[b'u' as usize] = 3;
    codes
};

/// Counts of adjacent code pairs. The end of the sequence counts as `NON_ACGT`.
pub struct Counts([[u32; 8]; 8]);

impl Counts {
    /// Counts the adjacent pairs in ASCII `bases`.
    pub fn from_bases(bases: &[u8]) -> Self {
        let (mut counts, mut previous) = ([[0; 8]; 8], usize::from(NON_ACGT));
        for &byte in bases {
            let code = usize::from(CODES[usize::from(byte)] & 7);
            counts[previous][code] += 1;
            previous = code;
        }
        counts[previous][usize::from(NON_ACGT)] += 1;
        Self(counts)
    }

    fn count_base(&self, code: usize) -> u32 {
        self.0[code].iter().sum()
    }

    /// Returns the number of A, C, G and T bases.
    pub fn base_count(&self) -> u32 {
        (0..4).map(|code| self.count_base(code)).sum()
    }

    /// Returns the number of G and C bases.
    pub fn gc_count(&self) -> u32 {
        self.count_base(1) + self.count_base(2)
    }

    /// Returns the number of CpG dinucleotides.
    pub fn cpg_count(&self) -> u32 {
        self.0[1][2]
    }

    /// Returns the counts of A, C, G and T, followed by those of AA, AC, ..., TT.
    pub fn to_array(&self) -> [u32; 20] {
        std::array::from_fn(|i| if i < 4 { self.count_base(i) } else { self.0[i / 4 - 1][i % 4] })
    }
}
