//! Concatenates the hits of many blocks into batches large enough to amortize building a table.

use std::task::{Poll, ready};
use std::time::Duration;

use super::hits::Hits;
use crate::error::Result;
use crate::parallel::Pipeline;

const TARGET_ROWS: usize = 1 << 16;
const MAX_BLOCKS: usize = 128;

/// Batches whose boundaries depend only on the input, not on timing. There is at least one.
pub struct Batches {
    blocks: Pipeline<Hits>,
    batch: Hits,
    block_count: usize,
    started: bool,
}

impl Batches {
    /// Wraps the pipeline of a running scan.
    pub fn new(blocks: Pipeline<Hits>) -> Self {
        Self { blocks, batch: Hits::default(), block_count: 0, started: false }
    }

    /// Returns the next batch, `None` at the end of the stream, or `Pending` after `timeout`.
    pub fn poll_next(&mut self, timeout: Duration) -> Poll<Result<Option<Hits>>> {
        let start_time = std::time::Instant::now();
        while self.batch.len() < TARGET_ROWS && self.block_count < MAX_BLOCKS {
            let Some(rest) = timeout.checked_sub(start_time.elapsed()) else {
                return Poll::Pending;
            };
            let Some(hits) = ready!(self.blocks.poll_next(rest)) else { break };
            self.batch.append(hits?);
            self.block_count += 1;
        }
        let has_batch = (std::mem::take(&mut self.block_count) > 0)
            | !std::mem::replace(&mut self.started, true);
        Poll::Ready(Ok(has_batch.then(|| std::mem::take(&mut self.batch))))
    }
}
