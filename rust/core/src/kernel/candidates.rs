//! Collects the windows that pass a filter: converts lane masks to start lists per pattern.

use std::ops::Range;

use fearless_simd::{prelude::*, u64x8};

use super::lanes::LANES;
use crate::sort::counting_sort;

/// The maximum number of masks per call of [`Candidates::add_all`].
pub const MAX_MASKS: usize = 512;

/// A window that passed the filter.
#[derive(Debug, Clone, Copy, Default)]
pub struct Candidate {
    /// The start position in the block.
    pub start: u32,
    /// The index of the pattern that it may match.
    pub pattern: u32,
}

/// The number of candidates exceeded the capacity.
#[derive(Debug)]
pub struct Overflow;

/// The candidates in a part of a block.
#[derive(Default)]
pub struct Candidates {
    /// Unordered; the first `count` are valid. It never shrinks, so it is zeroed only once.
    list: Vec<Candidate>,
    count: usize,
    capacity: usize,
    /// The starts grouped by pattern, and the end offset of each group.
    starts: Vec<u32>,
    ends: Vec<u32>,
    /// One bit per position, all zero between calls.
    seen: Vec<u64>,
}

impl Candidates {
    /// Clears the list and sets its approximate `capacity`.
    pub fn reset(&mut self, capacity: usize) {
        (self.count, self.capacity) = (0, capacity);
    }

    /// Adds a candidate for each set bit of `lanes`, which must be nonzero.
    #[inline(always)]
    pub(super) fn add(
        &mut self,
        lanes: u64,
        candidate: impl Fn(usize) -> Candidate,
    ) -> Result<(), Overflow> {
        self.reserve(LANES)?;
        self.count += write_lanes(&mut self.list[self.count..], lanes, candidate);
        Ok(())
    }

    /// Adds a candidate for each set bit of the first `count` masks. `vector` maps a mask's index
    /// to the function that builds its candidates.
    #[inline(always)]
    pub(super) fn add_all<S: Simd, F: Fn(usize) -> Candidate>(
        &mut self,
        simd: S,
        masks: &[u64; MAX_MASKS],
        count: usize,
        vector: impl Fn(usize) -> F,
    ) -> Result<(), Overflow> {
        for (masks, first) in masks.as_chunks::<64>().0.iter().zip((0..count).step_by(64)) {
            let mut empty = 0;
            for (i, &chunk) in masks.as_chunks::<8>().0.iter().enumerate() {
                empty |= u64x8::simd_from(simd, chunk).simd_eq(0).to_bitmask() << (8 * i);
            }
            let valid = u64::MAX >> (64 - (count - first).min(64));
            let mut nonempty = valid & !empty;
            self.reserve(nonempty.count_ones() as usize * LANES)?;
            let (list, mut length) = (&mut self.list[..], self.count);
            while nonempty != 0 {
                let i = nonempty.trailing_zeros() as usize;
                length += write_lanes(&mut list[length..], masks[i], vector(first + i));
                nonempty &= nonempty - 1;
            }
            self.count = length;
        }
        Ok(())
    }

    #[inline(always)]
    fn reserve(&mut self, additional: usize) -> Result<(), Overflow> {
        if self.count > self.capacity {
            return Err(Overflow);
        }
        if self.count + additional > self.list.len() {
            self.list.resize(self.count + self.count / 8 + additional, Candidate::default());
        }
        Ok(())
    }

    /// Repeats the last candidate until the length is a multiple of `batch`; returns the list.
    #[inline(always)]
    pub(super) fn pad_to_multiple(&mut self, batch: usize) -> &[Candidate] {
        let length = self.count.next_multiple_of(batch);
        self.list.resize(length.max(self.list.len()), Candidate::default());
        for index in self.count..length {
            self.list[index] = self.list[self.count - 1];
        }
        &self.list[..length]
    }

    /// Groups the starts by pattern index.
    pub(super) fn group_by_pattern(&mut self, pattern_count: usize) {
        let split = |_, candidate: &Candidate| (candidate.pattern as usize, candidate.start);
        let (list, starts, ends) = (&self.list[..self.count], &mut self.starts, &mut self.ends);
        counting_sort(list, starts, ends, pattern_count, split);
    }

    /// Replaces each duplicate start of `pattern` below `end` with `u32::MAX`, outside the block.
    pub(super) fn invalidate_duplicates(&mut self, pattern: usize, end: usize) {
        let range = self.get_range(pattern);
        self.seen.resize(self.seen.len().max(end / 64 + 2), 0);
        let (starts, seen) = (&mut self.starts[range], &mut self.seen[..]);
        // Out-of-range starts map to the last word.
        let last = seen.len() - 1;
        for start in starts.iter_mut() {
            let (word, bit) = (&mut seen[last.min(*start as usize / 64)], 1 << (*start % 64));
            *start = std::hint::select_unpredictable(*word & bit == 0, *start, u32::MAX);
            *word |= bit;
        }
        for &start in starts.iter() {
            seen[last.min(start as usize / 64)] = 0;
        }
    }

    /// Returns a pattern's candidate starts, unordered. Some may be outside the searched range.
    #[inline]
    pub fn get_starts(&self, pattern: usize) -> &[u32] {
        &self.starts[self.get_range(pattern)]
    }

    #[inline]
    fn get_range(&self, pattern: usize) -> Range<usize> {
        let first = pattern.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        first as usize..self.ends[pattern] as usize
    }
}

/// Writes a candidate for each set bit of `lanes` and returns their count.
#[inline(always)]
fn write_lanes(
    list: &mut [Candidate],
    mut lanes: u64,
    candidate: impl Fn(usize) -> Candidate,
) -> usize {
    let count = lanes.count_ones() as usize;
    // Writing two per iteration, even if one is unused, makes the loop exit more predictable.
    for pair in list[..LANES].as_chunks_mut::<2>().0 {
        for slot in pair {
            *slot = candidate(lanes.trailing_zeros() as usize % LANES);
            lanes &= lanes.wrapping_sub(1);
        }
        if lanes == 0 {
            break;
        }
    }
    count
}
