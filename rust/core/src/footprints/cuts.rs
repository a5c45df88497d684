//! The fragment ends of one sample, indexed by window.

use std::ops::Range;

use crate::alphabet::encode;
use crate::io::fragments::{Fragments, Window};
use crate::sequences::Sequences;
use crate::simd;

/// Dinucleotides are counted this far on each side of a fragment end.
pub const CONTEXT_RADIUS: usize = 64;

/// Unshifted fragment ends, as offsets into windows.
pub struct Cuts {
    /// `2 * offset + is_right_end`, in no order within a window.
    ends: Vec<u32>,
    /// Where each window's ends start in `ends`, and a last entry for the total.
    boundaries: Vec<usize>,
}

/// Returns the cuts of each group. `windows` must be sorted by start and by end within a contig.
pub fn index_cuts(fragments: &Fragments, windows: &[Window], group_count: usize) -> Vec<Cuts> {
    let empty = || Cuts { ends: Vec::new(), boundaries: vec![0] };
    let mut samples: Vec<_> = std::iter::repeat_with(empty).take(group_count).collect();
    for run in windows.chunk_by(|a, b| a.0 == b.0) {
        let mut ends: Vec<_> = fragments.by_contig[run[0].0]
            .iter()
            .flat_map(|fragment| {
                let ends = fragment.ends().into_iter().zip([false, true]);
                ends.filter_map(|(end, is_right)| Some((end?, fragment.group, is_right)))
            })
            .collect();
        ends.sort_unstable_by_key(|end| end.0);
        for (_, range) in run {
            let find_index = |position| ends.partition_point(|end| u64::from(end.0) < position);
            for &(end, group, is_right) in &ends[find_index(range.start)..find_index(range.end)] {
                let offset = end - range.start as u32;
                samples[usize::from(group)].ends.push(2 * offset + u32::from(is_right));
            }
            samples.iter_mut().for_each(|cuts| cuts.boundaries.push(cuts.ends.len()));
        }
    }
    samples.iter_mut().for_each(|cuts| cuts.ends.shrink_to_fit());
    samples
}

impl Cuts {
    /// Returns the number of ends in all windows.
    pub fn count_ends(&self) -> usize {
        self.ends.len()
    }

    /// Yields a window's cuts: its ends, each moved by the shift of its side.
    pub(super) fn iter(&self, window: usize, shifts: [i32; 2]) -> impl Iterator<Item = usize> {
        let shift_end = move |end: &u32| (end >> 1).checked_add_signed(shifts[*end as usize & 1]);
        self.get_ends(window).iter().filter_map(shift_end).map(|offset| offset as usize)
    }

    fn get_ends(&self, window: usize) -> &[u32] {
        &self.ends[self.boundaries[window]..self.boundaries[window + 1]]
    }

    /// Counts the cuts in one range of each window.
    pub fn count_in_ranges(&self, ranges: &[Range<usize>], shifts: [i32; 2]) -> Vec<u32> {
        let count = |(window, range): (usize, &Range<usize>)| {
            self.iter(window, shifts).filter(|offset| range.contains(offset)).count() as u32
        };
        ranges.iter().enumerate().map(count).collect()
    }

    /// Counts the dinucleotides around every `step`-th end, by side, offset and dinucleotide.
    ///
    /// Offset `i` starts `i - CONTEXT_RADIUS` bases from the unshifted end.
    pub fn count_dinucleotides(&self, windows: &Sequences, step: usize) -> Vec<u32> {
        let mut counts = vec![[[0; 16]; 2 * CONTEXT_RADIUS]; 2];
        let mut codes = Vec::new();
        for (window, bases) in windows.iter().enumerate() {
            let skipped_count = (step - self.boundaries[window] % step) % step;
            bases.clone_into(&mut codes);
            encode(simd::level(), &mut codes, false);
            for &end in self.get_ends(window).iter().skip(skipped_count).step_by(step) {
                let start = (end as usize >> 1).checked_sub(CONTEXT_RADIUS);
                let context = start.and_then(|start| codes.get(start..=start + 2 * CONTEXT_RADIUS));
                let pairs = context.unwrap_or_default().array_windows();
                for (row, &[a, b]) in counts[end as usize & 1].iter_mut().zip(pairs) {
                    row[usize::from(4 * a + b) & 15] += u32::from(a | b < 4);
                }
            }
        }
        counts.into_flattened().into_flattened()
    }
}
