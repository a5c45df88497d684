//! Learning motifs and models from sequences.

pub mod discovery;
pub mod forest;
pub mod seqlets;
pub mod svm;

use std::ops::Range;

use crate::error::Result;
use crate::parallel::Job;

/// Calls `task` in parallel on chunks of `0..len` and concatenates the results in order.
fn map_chunks<T: Send>(
    len: usize,
    chunk_size: usize,
    job: &Job,
    task: impl Fn(Range<usize>) -> Result<Vec<T>> + Sync,
) -> Result<Vec<T>> {
    let get_range = |index: usize| index * chunk_size..len.min((index + 1) * chunk_size);
    let chunks = job.map(len.div_ceil(chunk_size), |index| task(get_range(index)))?;
    Ok(chunks.into_iter().flatten().collect())
}
