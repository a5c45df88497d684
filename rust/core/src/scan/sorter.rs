//! Sorts hits by start position, with a radix sort that moves only their indices.

use crate::sort::counting_sort;

/// A hit's fields other than its start.
#[derive(Clone, Copy)]
pub struct ScoredHit {
    pub pvalue: f64,
    pub score: f32,
    pub query: u32,
}

/// The number of hits per `visit` call, which fit in the L1 cache.
const BATCH_SIZE: usize = 512;

/// A stable sorter: hits with equal starts keep their insertion order.
#[derive(Default)]
pub struct Sorter {
    /// The starts of the hits, in insertion order.
    pub starts: Vec<u32>,
    /// The other fields, parallel to `starts`.
    pub hits: Vec<ScoredHit>,
    /// `[start, hit index]` pairs after each pass.
    by_low_digit: Vec<[u32; 2]>,
    sorted: Vec<[u32; 2]>,
    ends: Vec<u32>,
}

impl Sorter {
    pub fn clear(&mut self) {
        self.starts.clear();
        self.hits.clear();
    }

    /// Calls `visit` with sorted batches of starts and hits. All starts must be less than `end`.
    pub fn for_each_batch(&mut self, end: usize, mut visit: impl FnMut(&[u32], &[ScoredHit])) {
        let Self { starts, hits, by_low_digit, sorted, ends } = self;
        let bits = end.next_power_of_two().ilog2().div_ceil(2);
        let low = |i, &start: &u32| (start as usize & ((1 << bits) - 1), [start, i as u32]);
        counting_sort(starts, by_low_digit, ends, 1 << bits, low);
        let high = |_, &[start, i]: &[u32; 2]| (start as usize >> bits, [start, i]);
        counting_sort(by_low_digit, sorted, ends, 1 << bits, high);
        let (mut batch_starts, mut batch) = (Vec::new(), Vec::new());
        let hits = &hits[..];
        for sorted in sorted.chunks(BATCH_SIZE) {
            batch_starts.clear();
            batch_starts.extend(sorted.iter().map(|&[start, _]| start));
            batch.clear();
            batch.extend(sorted.iter().map(|&[_, i]| hits[i as usize]));
            visit(&batch_starts, &batch);
        }
    }
}
