//! A buffer of source DNA for negatives, indexed by composition.

use std::ops::Range;

use fastrand::Rng;

/// The distance between anchors: proposal positions, binned by the composition around them.
const ANCHOR_SPACING: usize = 64;
const GC_BIN_COUNT: usize = 101;
const CPG_BIN_COUNT: usize = 26;

/// The length, GC count and CpG count of an interval.
#[derive(Debug, Clone, Copy)]
pub struct Composition {
    /// The length in bases.
    pub length: usize,
    /// The number of G and C.
    pub gc_count: f64,
    /// The number of CpG.
    pub cpg_count: f64,
}

impl Composition {
    /// Returns the GC and CpG content as integer percentages.
    pub fn bin(&self) -> (usize, usize) {
        let percent = |count: f64| (100.0 * count / self.length as f64) as usize;
        (percent(self.gc_count), percent(self.cpg_count).min(CPG_BIN_COUNT - 1))
    }
}

/// A value for each bin of composition.
#[derive(Clone)]
pub struct Bins<T>(Vec<T>);

impl<T: Clone + Default> Default for Bins<T> {
    fn default() -> Self {
        Self(vec![T::default(); GC_BIN_COUNT * CPG_BIN_COUNT])
    }
}

impl<T> Bins<T> {
    fn get(&self, (gc, cpg): (usize, usize)) -> &T {
        &self.0[gc * CPG_BIN_COUNT + cpg]
    }

    pub fn get_mut(&mut self, (gc, cpg): (usize, usize)) -> &mut T {
        &mut self.0[gc * CPG_BIN_COUNT + cpg]
    }
}

/// Yields the bins within `radius` of a bin, in GC and in CpG.
pub fn iter_neighbors(
    (gc, cpg): (usize, usize),
    radius: (usize, usize),
) -> impl Iterator<Item = (usize, usize)> {
    let around = |center: usize, radius, count: usize| {
        center.saturating_sub(radius)..count.min(center + radius + 1)
    };
    around(gc, radius.0, GC_BIN_COUNT)
        .flat_map(move |gc| around(cpg, radius.1, CPG_BIN_COUNT).map(move |cpg| (gc, cpg)))
}

/// Bitmasks over 64 consecutive bases.
#[derive(Clone, Copy)]
struct BitPlanes {
    gc: u64,
    cpg: u64,
    /// Non-ACGT, or already part of a match.
    unavailable: u64,
}

/// Yields the index and bitmask of each 64-bit word that overlaps `range`.
fn iter_masks(range: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    (range.start / 64..range.end.div_ceil(64)).map(move |word| {
        let (low, high) = (range.start.saturating_sub(64 * word), (range.end - 64 * word).min(64));
        (word, (u64::MAX << low) & (u64::MAX >> (64 - high)))
    })
}

impl BitPlanes {
    fn new(bases: &[u8; 64], next: u8) -> Self {
        let plane = |predicate: fn(u8) -> bool| {
            let flags: [u8; 64] = std::array::from_fn(|i| predicate(bases[i] & !0x20).into());
            // The multiplication gathers the lowest bit of each byte into the top byte.
            let gather = |bytes| u64::from_le_bytes(bytes).wrapping_mul(0x0102_0408_1020_4080);
            flags.as_chunks().0.iter().rfold(0, |bits, &bytes| bits << 8 | gather(bytes) >> 56)
        };
        let (c, g) = (plane(|base| base == b'C'), plane(|base| base == b'G'));
        let is_at = plane(|base| (base == b'A') | (base | 1 == b'U'));
        let before_g = g >> 1 | u64::from(next & !0x20 == b'G') << 63;
        Self { gc: c | g, cpg: c & before_g, unavailable: !(c | g | is_at) }
    }
}

/// An index in `Pool::segments` and an offset in `Pool::bases`.
type Anchor = (u32, usize);

/// Concatenated DNA segments, separated by N.
#[derive(Default)]
pub struct Pool {
    bases: Vec<u8>,
    /// The input index of each segment and its range in `bases`.
    segments: Vec<(usize, Range<usize>)>,
    /// The offset of each segment in the concatenated input.
    input_offsets: Vec<usize>,
    planes: Vec<BitPlanes>,
    /// The anchors of each bin, sorted by offset.
    anchors: Bins<Vec<Anchor>>,
    /// The same in any order, without those that were found to be unavailable.
    free_anchors: Bins<Vec<Anchor>>,
}

impl Pool {
    pub fn len(&self) -> usize {
        self.bases.len()
    }

    pub fn push(&mut self, segment: usize, input_offset: usize, bases: &[u8]) {
        self.input_offsets.push(input_offset);
        self.segments.push((segment, self.len()..self.len() + bases.len()));
        self.bases.extend_from_slice(bases);
        self.bases.push(b'N');
    }

    /// Bins the anchors by windows of `window_length` bases. No segment may be pushed afterward.
    pub fn build_index(&mut self, window_length: usize) {
        self.bases.resize(self.len().next_multiple_of(64) + 1, b'N');
        let blocks = self.bases.as_chunks().0.iter().zip(self.bases.iter().step_by(64).skip(1));
        self.planes = blocks.map(|(bases, &next)| BitPlanes::new(bases, next)).collect();
        for segment in 0..self.segments.len() {
            let span = self.segments[segment].1.clone();
            for center in span.clone().step_by(ANCHOR_SPACING) {
                let window = self.fit_window(segment, center, window_length.min(span.len()));
                if let Some(composition) =
                    window.and_then(|window| self.compute_available_composition(window))
                {
                    self.anchors.get_mut(composition.bin()).push((segment as u32, center));
                }
            }
        }
        self.free_anchors = self.anchors.clone();
    }

    /// Converts an offset in the concatenated input to the nearest offset in `bases`.
    pub fn locate(&self, input_offset: usize) -> Option<usize> {
        let index = self.input_offsets.partition_point(|&start| start <= input_offset).max(1) - 1;
        let span = &self.segments.get(index)?.1;
        Some(span.end.min(span.start + input_offset.saturating_sub(self.input_offsets[index])))
    }

    /// Returns the anchors of `bin` in `span`, available or not.
    pub fn get_anchors(&self, bin: (usize, usize), span: &Range<usize>) -> &[Anchor] {
        let anchors = self.anchors.get(bin);
        let find_index = |offset| anchors.partition_point(|anchor| anchor.1 < offset);
        &anchors[find_index(span.start)..find_index(span.end)]
    }

    /// Returns a window around `center`, shifted to fit in `segment`.
    fn fit_window(&self, segment: usize, center: usize, length: usize) -> Option<Range<usize>> {
        let span = &self.segments[segment].1;
        let last = span.start + span.len().checked_sub(length)?;
        let start = center.saturating_sub(length / 2).clamp(span.start, last);
        Some(start..start + length)
    }

    fn compute_available_composition(&self, window: Range<usize>) -> Option<Composition> {
        let (mut gc_count, mut cpg_count, mut unavailable) = (0, 0, 0);
        for (word, mask) in iter_masks(window.clone()) {
            let word = self.planes[word];
            gc_count += (word.gc & mask).count_ones();
            cpg_count += (word.cpg & mask).count_ones();
            unavailable |= word.unavailable & mask;
        }
        // Exclude a CpG whose G is outside the window.
        let last = window.end - 1;
        cpg_count -= (self.planes[last / 64].cpg >> (last % 64) & 1) as u32;
        let length = window.len();
        (unavailable == 0).then(|| Composition {
            length,
            gc_count: gc_count.into(),
            cpg_count: cpg_count.into(),
        })
    }

    pub fn count_anchors(&self, bin: (usize, usize)) -> usize {
        self.free_anchors.get(bin).len()
    }

    pub fn count_all_anchors(&self) -> usize {
        self.free_anchors.0.iter().map(Vec::len).sum()
    }

    /// Proposes a random available window at most `jitter` bases from an anchor of `bin`.
    pub fn propose_window(
        &mut self,
        bin: (usize, usize),
        length: usize,
        jitter: usize,
        rng: &mut Rng,
    ) -> Option<(Range<usize>, Composition)> {
        let anchors = self.free_anchors.get_mut(bin);
        let anchor_index = rng.usize(..anchors.len().max(1));
        let &(segment, center) = anchors.get(anchor_index)?;
        if self.planes[center / 64].unavailable >> (center % 64) & 1 == 1 {
            anchors.swap_remove(anchor_index);
            return None;
        }
        self.propose_near((segment, center), length, jitter, rng)
    }

    /// Proposes an available window at most `jitter` bases from an anchor.
    pub fn propose_near(
        &self,
        (segment, center): Anchor,
        length: usize,
        jitter: usize,
        rng: &mut Rng,
    ) -> Option<(Range<usize>, Composition)> {
        let jitter = jitter.min(ANCHOR_SPACING / 2);
        let center = (center + rng.usize(..=2 * jitter)).saturating_sub(jitter);
        let window = self.fit_window(segment as usize, center, length)?;
        Some((window.clone(), self.compute_available_composition(window)?))
    }

    /// Marks `window` as used. Returns its segment's input index, its start there and its bases.
    pub fn take_window(&mut self, window: Range<usize>) -> (usize, usize, &[u8]) {
        iter_masks(window.clone()).for_each(|(word, mask)| self.planes[word].unavailable |= mask);
        let index = self.segments.partition_point(|(_, span)| span.end <= window.start);
        let (segment, span) = &self.segments[index];
        (*segment, window.start - span.start, &self.bases[window])
    }
}
