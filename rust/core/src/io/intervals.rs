//! Streams intervals of a random-access genome as records, one batch in memory at a time.

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::genome;
use crate::error::Result;
use crate::parallel::Job;
use crate::sequences::{Records, Sequences};

/// The arguments of [`genome::fetch_intervals`], for reading in batches.
pub struct Intervals {
    /// The path of the genome.
    pub path: PathBuf,
    /// The names of the intervals' contigs.
    pub names: Vec<String>,
    /// Alternative contig names.
    pub aliases: HashMap<String, String>,
    /// Each interval's index in `names`, and its range.
    pub ranges: Vec<(usize, Range<u64>)>,
    /// The approximate number of bases per batch. Each batch is read in file order.
    pub batch_size: u64,
}

impl Intervals {
    /// Returns a reader of the intervals in input order, as records with empty names.
    pub fn into_records(self: Arc<Self>, job: &Job) -> Box<dyn Records> {
        let batch = Arc::new(Sequences::default()).into_records(job);
        Box::new(Reader { intervals: self, fetched_count: 0, batch, job: job.clone() })
    }
}

struct Reader {
    intervals: Arc<Intervals>,
    fetched_count: usize,
    batch: Box<dyn Records>,
    job: Job,
}

impl Reader {
    fn fetch_batch(&mut self) -> Result<()> {
        let Intervals { path, names, aliases, ranges, batch_size } = &*self.intervals;
        // Drop the previous batch first, so that only one is in memory.
        self.batch = Arc::new(Sequences::default()).into_records(&self.job);
        let (first, mut base_count) = (self.fetched_count, 0);
        while self.fetched_count < ranges.len() && base_count <= *batch_size {
            base_count += get_length(&ranges[self.fetched_count].1);
            self.fetched_count += 1;
        }
        let (genome, ranges) = (genome::open(path, &self.job)?, &ranges[first..self.fetched_count]);
        let result = genome::fetch_intervals(genome, names, aliases, ranges, &self.job)?;
        self.batch = Arc::new(result.sequences).into_records(&self.job);
        Ok(())
    }
}

fn get_length(range: &Range<u64>) -> u64 {
    range.end.saturating_sub(range.start)
}

impl Records for Reader {
    fn next_record(&mut self, name: &mut Vec<u8>) -> Result<bool> {
        while !self.batch.next_record(name)? {
            if self.fetched_count == self.intervals.ranges.len() {
                return Ok(false);
            }
            self.fetch_batch()?;
        }
        Ok(true)
    }

    fn read_bases(&mut self, bases: &mut Vec<u8>, limit: usize) -> Result<bool> {
        self.batch.read_bases(bases, limit)
    }

    fn total_size(&self) -> Option<usize> {
        Some(self.intervals.ranges.iter().map(|(_, range)| get_length(range) as usize + 1).sum())
    }
}
