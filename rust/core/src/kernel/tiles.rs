//! Layout with one sequence per lane: runs of bases split into segments, transposed 64 at a time.

use std::cmp::Reverse;
use std::ops::Range;

use fearless_simd::{prelude::*, u8x64};

use super::lanes::{LANES, split_bytes};

/// The maximum windows per segment, so that their count fits in a byte.
pub const MAX_WINDOWS: usize = 254;
/// The minimum segment length when splitting only to fill lanes.
const MIN_WINDOWS: usize = 12;
/// The number of windows processed together in registers; equals the columns of a pair.
pub const STEP: usize = 2;

/// A byte for each lane.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Row(pub [u8; LANES]);

/// Consecutive window starts in one run of bases.
#[derive(Clone, Copy)]
pub struct Segment {
    pub record: usize,
    pub start: usize,
    /// `tile_index * LANES + lane`.
    pub slot: usize,
    start_count: usize,
    run_end: usize,
}

impl Segment {
    /// Splits the segment into `count` segments of about equal length.
    fn split(self, count: usize) -> impl Iterator<Item = Self> {
        let length = self.start_count.div_ceil(count);
        (0..self.start_count).step_by(length).map(move |first| Self {
            start: self.start + first,
            start_count: length.min(self.start_count - first),
            ..self
        })
    }
}

/// Up to [`LANES`] segments, one per lane.
pub struct Tile {
    /// The range of its dinucleotide rows, one per position.
    rows: Range<usize>,
    /// Per lane, the number of starts, and of bases from the first start to the end of the run.
    starts: [u16; LANES],
    bases: [u16; LANES],
}

impl Tile {
    /// Counts each lane's windows of `width` bases.
    #[inline(always)]
    pub fn count_windows(&self, width: usize) -> [u8; LANES] {
        let mut counts = [0; LANES];
        for ((count, starts), bases) in counts.iter_mut().zip(self.starts).zip(self.bases) {
            *count = starts.min(bases.saturating_sub(width as u16 - 1)) as u8;
        }
        counts
    }
}

/// A block as tiles.
#[derive(Default)]
pub struct Tiles {
    /// Sorted by start position.
    pub segments: Vec<Segment>,
    tiles: Vec<Tile>,
    rows: Vec<Row>,
}

impl Tiles {
    /// Loads a block for windows of up to `max_width` bases. `runs` yields `(record, window starts,
    /// run end)`.
    #[inline(always)]
    pub fn fill<S: Simd>(
        &mut self,
        simd: S,
        codes: &[u8],
        runs: impl Iterator<Item = (usize, Range<usize>, usize)>,
        max_width: usize,
    ) {
        self.assign_segments(runs);
        self.tiles.clear();
        self.rows.clear();
        for segments in self.segments.chunks(LANES) {
            let (mut starts, mut bases, mut first_positions) = ([0; LANES], [0; LANES], [0; LANES]);
            for (lane, segment) in segments.iter().enumerate() {
                starts[lane] = segment.start_count as u16;
                bases[lane] = (segment.run_end - segment.start).min(u16::MAX.into()) as u16;
                first_positions[lane] = segment.start;
            }
            let max_length = starts.into_iter().max().map_or(0, usize::from);
            let first_row = self.rows.len();
            transpose(simd, codes, &first_positions, max_length + STEP + max_width, &mut self.rows);
            self.tiles.push(Tile { rows: first_row..self.rows.len(), starts, bases });
        }
        self.segments.sort_by_key(|segment| segment.start);
    }

    /// Iterates over the tiles and their rows.
    #[inline(always)]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Tile, &[Row])> {
        self.tiles.iter().map(|tile| (tile, &self.rows[tile.rows.clone()]))
    }

    /// Splits the runs into segments and orders them by slot.
    fn assign_segments(&mut self, runs: impl Iterator<Item = (usize, Range<usize>, usize)>) {
        let segments = &mut self.segments;
        segments.clear();
        for (record, starts, run_end) in runs {
            let (start, start_count) = (starts.start, starts.len());
            let segment = Segment { record, start, slot: 0, start_count, run_end };
            match starts.len() {
                ..=MAX_WINDOWS => segments.push(segment),
                length => segments.extend(segment.split(length.div_ceil(MAX_WINDOWS))),
            }
        }
        // A tile's run time is that of its longest segment.
        segments.sort_by_key(|segment| Reverse(segment.start_count));
        let remainder = segments.split_off(segments.len() - segments.len() % LANES);
        for segment in &remainder {
            let count = (LANES / remainder.len()).min(segment.start_count.div_ceil(MIN_WINDOWS));
            segments.extend(segment.split(count));
        }
        segments.iter_mut().enumerate().for_each(|(slot, segment)| segment.slot = slot);
    }
}

/// Appends at least `count` rows: the dinucleotides from each lane's first position, with the first
/// base in the low bits. Non-ACGT codes count as A.
#[inline(always)]
fn transpose<S: Simd>(
    simd: S,
    codes: &[u8],
    first_positions: &[usize; LANES],
    count: usize,
    rows: &mut Vec<Row>,
) {
    let mut words = [0; LANES];
    let mut previous: Option<u8x64<S>> = None;
    for offset in (0..=count).step_by(4) {
        for (word, first) in words.iter_mut().zip(first_positions) {
            let quad = codes[first + offset..first + offset + 4].try_into();
            *word = u32::from_le_bytes(quad.expect("four codes"));
        }
        for codes in split_bytes(simd, &words) {
            let bases = codes & 3;
            if let Some(previous) = previous.replace(bases) {
                rows.push(Row(*(previous | bases << 2)));
            }
        }
    }
}
