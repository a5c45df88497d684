//! Motif similarity and alignment.

pub mod clusters;
pub mod columns;
pub mod cosine;
pub mod jaccard;
mod shuffles;
pub mod tomtom;

/// The best alignment of a second motif to a first.
#[derive(Debug, Clone, Copy, Default)]
pub struct Alignment {
    /// The similarity at this alignment.
    pub similarity: f64,
    /// The start of the oriented second motif minus the start of the first.
    pub shift: i32,
    /// Whether the second is reverse-complemented.
    pub is_minus_strand: bool,
}

/// Returns how many strands a pair is compared on: a single-strand motif is never aligned in reverse.
pub fn count_strands(is_single_strand_a: bool, is_single_strand_b: bool) -> usize {
    if is_single_strand_a || is_single_strand_b { 1 } else { 2 }
}

fn reverse_complement<T: Copy>(columns: &[[T; 4]]) -> Vec<[T; 4]> {
    columns.iter().rev().map(|&[a, c, g, t]| [t, g, c, a]).collect()
}

/// Yields each shift at which two motifs overlap or abut, their offsets and the overlap length.
fn iter_overlaps(
    width_a: usize,
    width_b: usize,
) -> impl Iterator<Item = (i32, usize, usize, usize)> {
    (-(width_b as i32)..=width_a as i32).map(move |shift| {
        let (i, j) = (shift.max(0) as usize, (-shift).max(0) as usize);
        (shift, i, j, (width_a - i).min(width_b - j))
    })
}
