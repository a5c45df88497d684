//! One score per record and motif, computed per block and merged for records that span blocks.

use std::task::{Poll, ready};
use std::time::Duration;

use super::Reduction;
use super::occupancy::log_add;
use crate::blocks::{Block, drop_last_name};
use crate::error::Result;
use crate::parallel::Pipeline;

/// The scores of consecutive records.
#[derive(Debug, Default, Clone)]
pub struct Scores {
    /// The number of records.
    pub record_count: usize,
    /// The record names, each followed by a line feed.
    pub names: Vec<u8>,
    /// One value per motif and record, in motif-major order; NaN if there is no window.
    pub values: Vec<f64>,
    /// If requested, `2 * start + is_minus` of each best window, in the order of `values`.
    pub positions: Vec<i64>,
    /// Whether the last record continues in the next block.
    is_split: bool,
}

impl Scores {
    /// Creates NaN scores for the records of `block`.
    pub(super) fn new(block: &Block, motif_count: usize, with_positions: bool) -> Self {
        // Excludes a record that moved entirely to the next block.
        let record_count = block.find_record(block.owned_length - 1) + 1;
        Self {
            record_count,
            names: block.join_names(0..record_count),
            values: vec![f64::NAN; record_count * motif_count],
            positions: vec![0; if with_positions { record_count * motif_count } else { 0 }],
            is_split: block.complete_count < record_count,
        }
    }

    #[inline(always)]
    pub(super) fn row(&mut self, motif: usize) -> Row<'_> {
        let cells = motif * self.record_count..(motif + 1) * self.record_count;
        let positions = self.positions.get_mut(cells.clone()).unwrap_or_default();
        Row { values: &mut self.values[cells], positions }
    }
}

/// The scores of one motif.
pub struct Row<'a> {
    pub values: &'a mut [f64],
    positions: &'a mut [i64],
}

impl Row<'_> {
    /// Stores a window if it scores higher than all earlier windows of `record`.
    #[inline(always)]
    pub fn update_best(&mut self, record: usize, score: f64, position: impl Fn() -> i64) {
        let best = &mut self.values[record];
        if best.is_nan() || score > *best {
            *best = score;
            if let Some(best) = self.positions.get_mut(record) {
                *best = position();
            }
        }
    }
}

/// The scores of complete records, merged across blocks.
pub struct ScoreBatches {
    blocks: Pipeline<Scores>,
    reduction: Reduction,
    /// Per motif, the accumulated value and position of the record that spans blocks.
    split_record: Option<Vec<(f64, i64)>>,
}

impl ScoreBatches {
    pub(super) fn new(blocks: Pipeline<Scores>, reduction: Reduction) -> Self {
        Self { blocks, reduction, split_record: None }
    }

    /// Returns the next batch (possibly empty), `None` at the end, or `Pending` after `timeout`.
    pub fn poll_next(&mut self, timeout: Duration) -> Poll<Result<Option<Scores>>> {
        let Some(scores) = ready!(self.blocks.poll_next(timeout)) else {
            return Poll::Ready(Ok(None));
        };
        let mut scores = scores?;
        let record_count = scores.record_count;
        for (motif, (previous, position)) in
            self.split_record.take().into_iter().flatten().enumerate()
        {
            let value = &mut scores.values[motif * record_count];
            if value.is_nan() || (self.reduction == Reduction::Best && previous >= *value) {
                *value = previous;
                if let Some(slot) = scores.positions.get_mut(motif * record_count) {
                    *slot = position;
                }
            } else if self.reduction == Reduction::Occupancy {
                *value += previous.max(0.0);
            } else if self.reduction == Reduction::LogOccupancy {
                *value = log_add(previous, *value);
            }
        }
        if scores.is_split {
            let last = (record_count - 1..scores.values.len()).step_by(record_count);
            self.split_record = Some(
                last.map(|i| (scores.values[i], scores.positions.get(i).map_or(0, |&p| p)))
                    .collect(),
            );
            scores.values = drop_last_column(&scores.values, record_count);
            scores.positions = drop_last_column(&scores.positions, record_count);
            drop_last_name(&mut scores.names);
            scores.record_count -= 1;
        }
        Poll::Ready(Ok(Some(scores)))
    }
}

fn drop_last_column<T: Copy>(cells: &[T], record_count: usize) -> Vec<T> {
    cells.chunks(record_count).map(|row| &row[..record_count - 1]).collect::<Vec<_>>().concat()
}
