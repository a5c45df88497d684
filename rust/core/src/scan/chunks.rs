//! A scan whose workers also format and compress their hits.

use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::Duration;

use super::hits::ScanStatistics;
use super::scanner::{Options, Scanner};
use super::tables::HitLabels;
use crate::error::Result;
use crate::output::{EncodedChunk, Encoder, Rows, Writer};
use crate::parallel::{Job, OrderedMutex, Pipeline};
use crate::sequences::Records;

/// A running scan, which yields the chunks of a file.
pub struct Chunks {
    parts: Pipeline<Result<(Vec<EncodedChunk>, ScanStatistics)>>,
    /// The hits that do not yet fill a chunk, passed from each part of a block to the next.
    pending_rows: Arc<OrderedMutex<Rows>>,
    /// The statistics of the input scanned so far.
    pub statistics: ScanStatistics,
}

impl Scanner {
    /// Starts scanning and encoding the hits.
    pub fn write(
        self: Arc<Self>,
        records: Box<dyn Records>,
        options: Options,
        (labels, encoder): (HitLabels, Arc<Encoder>),
        job: &Job,
    ) -> Result<Chunks> {
        let pending_rows = Arc::new(OrderedMutex::new(job));
        let shared_rows = Arc::clone(&pending_rows);
        let parts = self.start_hits(records, options, job, move |mut hits, span| {
            let statistics = std::mem::take(&mut hits.statistics);
            let table = labels.build_table(hits, encoder.fields());
            let split = |rows: &mut Rows| {
                rows.append(table.into());
                encoder.take_chunks(rows, false)
            };
            let chunks = match encoder.needs_full_chunks() {
                true => shared_rows.lock_in_order(span, split)?,
                false => split(&mut Rows::default()),
            };
            let encoded = chunks.iter().map(|chunk| encoder.encode(chunk));
            Ok((encoded.collect::<Result<_>>()?, statistics))
        })?;
        Ok(Chunks { parts, pending_rows, statistics: ScanStatistics::default() })
    }
}

impl Chunks {
    /// Returns the next bytes of the file, `None` at the end, or `Pending` after `timeout`. At the
    /// end, the hits that did not fill a chunk are moved to `writer`.
    pub fn poll_next(
        &mut self,
        writer: &mut Writer,
        timeout: Duration,
    ) -> Poll<Result<Option<Vec<Vec<u8>>>>> {
        let Some(part) = ready!(self.parts.poll_next(timeout)) else {
            writer.buffer_rows(self.pending_rows.take());
            return Poll::Ready(Ok(None));
        };
        let (chunks, statistics) = part??;
        self.statistics.add(&statistics);
        Poll::Ready(writer.write_chunks(chunks).map(Some))
    }
}
