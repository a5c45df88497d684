//! The record reader interface, and in-memory sequences.

use std::ops::Range;
use std::sync::Arc;

use crate::alphabet;
use crate::error::{Error, Result};
use crate::parallel::Job;

/// A reader that yields each record in chunks, so that no record has to fit in memory.
pub trait Records: Send {
    /// Advances to the next record and appends its name to `name`. The current record must have
    /// been read to its end. Returns false at the end of the input.
    fn next_record(&mut self, name: &mut Vec<u8>) -> Result<bool>;

    /// Appends the record's next bases until `bases.len()` reaches `limit` or the record ends.
    /// Returns true if the record has ended.
    fn read_bases(&mut self, bases: &mut Vec<u8>, limit: usize) -> Result<bool>;

    /// Appends complete unnamed records, each with a line feed, while they fit within `limit`, and
    /// pushes their offsets to `starts`. An optional fast path, called between records.
    fn read_batch(&mut self, _bases: &mut Vec<u8>, _limit: usize, _starts: &mut Vec<u32>) {}

    /// Returns the number of bases plus the number of records, if known in advance.
    fn total_size(&self) -> Option<usize> {
        None
    }
}

/// Bases stored in an external buffer, such as a Python string.
pub type BorrowedBases = Box<dyn AsRef<[u8]> + Send + Sync>;

/// Sequences in memory, without their names.
#[derive(Default)]
pub struct Sequences {
    /// Each record followed by a line feed; a borrowed record is empty here.
    bases: Vec<u8>,
    /// The end offset of each record in `bases`, after its line feed.
    ends: Vec<usize>,
    borrowed: Vec<(usize, BorrowedBases)>,
}

impl Sequences {
    /// Reads all records. Also returns their names, each followed by a line feed.
    pub fn read(records: &mut dyn Records) -> Result<(Self, Vec<u8>)> {
        let (mut sequences, mut names) = (Self::default(), Vec::new());
        while records.next_record(&mut names)? {
            names.push(b'\n');
            records.read_bases(&mut sequences.bases, usize::MAX)?;
            sequences.push(&[]);
        }
        Ok((sequences, names))
    }

    /// Reads about the first `limit` bases in chunks of at most `chunk_length`, skipping all-N
    /// chunks.
    pub fn read_head(records: &mut dyn Records, limit: usize, chunk_length: usize) -> Result<Self> {
        let (mut sequences, mut bases, mut is_record_complete) =
            (Self::default(), Vec::new(), true);
        while sequences.bases.len() < limit
            && (!is_record_complete || records.next_record(&mut bases)?)
        {
            bases.clear();
            is_record_complete = records.read_bases(&mut bases, chunk_length)?;
            if bases.iter().any(|base| base & !0x20 != b'N') {
                sequences.push(&bases);
            }
        }
        Ok(sequences)
    }

    /// Preallocates for `record_count` records of about `length` bases.
    pub fn with_capacity(record_count: usize, length: usize) -> Self {
        let bases = Vec::with_capacity(record_count.saturating_mul(length + 1).min(1 << 30));
        Self { bases, ends: Vec::with_capacity(record_count), borrowed: Vec::new() }
    }

    /// Adds a copy of a record.
    #[inline]
    pub fn push(&mut self, bases: &[u8]) {
        self.bases.extend_from_slice(bases);
        self.bases.push(b'\n');
        self.ends.push(self.bases.len());
    }

    /// Adds a record without copying it.
    pub fn push_borrowed(&mut self, bases: BorrowedBases) {
        self.borrowed.push((self.len(), bases));
        self.push(&[]);
    }

    /// Returns the number of records.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Returns true if there are no records.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// Returns the number of bases in all records.
    pub fn total_length(&self) -> usize {
        let borrowed = self.borrowed.iter().map(|(_, bases)| (**bases).as_ref().len());
        self.bases.len() - self.len() + borrowed.sum::<usize>()
    }

    /// Returns the bases of `record`.
    #[inline]
    pub fn get(&self, record: usize) -> &[u8] {
        if self.borrowed.len() == self.len() {
            return (*self.borrowed[record].1).as_ref();
        }
        let span = self.span(record);
        if span.is_empty()
            && let Ok(i) = self.borrowed.binary_search_by_key(&record, |(i, _)| *i)
        {
            return (*self.borrowed[i].1).as_ref();
        }
        &self.bases[span]
    }

    /// Iterates over the bases of each record.
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|record| self.get(record))
    }

    fn span(&self, record: usize) -> Range<usize> {
        record.checked_sub(1).map_or(0, |previous| self.ends[previous])..self.ends[record] - 1
    }

    /// Rejects protein and non-sequence text in the records from index `first`. File readers
    /// validate their own input.
    pub fn validate(&self, first: usize) -> Result<()> {
        let bases = &self.bases[first.checked_sub(1).map_or(0, |previous| self.ends[previous])..];
        let line_count = alphabet::count_byte(bases, b'\n');
        let unchecked_records: Vec<usize> =
            if line_count == self.len() - first && alphabet::contains_only_acgtn(bases, b'\n') {
                let borrowed = &self.borrowed[self.borrowed.partition_point(|(i, _)| *i < first)..];
                borrowed.iter().map(|(record, _)| *record).collect()
            } else {
                (first..self.len()).collect()
            };
        for record in unchecked_records {
            let chunks = self.get(record).chunks(1 << 16);
            for chunk in chunks.filter(|chunk| !alphabet::contains_only_acgtn(chunk, b'N')) {
                validate_residues(chunk)
                    .map_err(|e| e.with_location(format!("sequence {record}")))?;
            }
        }
        Ok(())
    }

    /// Converts these sequences to a reader of unnamed records.
    pub fn into_records(self: Arc<Self>, job: &Job) -> Box<dyn Records> {
        Box::new(InMemory { sequences: self, job: job.clone(), next_index: 0, offset: 0 })
    }
}

/// Takes ownership without copying: concatenation would temporarily double the memory use.
impl FromIterator<Box<[u8]>> for Sequences {
    fn from_iter<I: IntoIterator<Item = Box<[u8]>>>(records: I) -> Self {
        let mut sequences = Self::default();
        records.into_iter().for_each(|bases| sequences.push_borrowed(Box::new(bases)));
        sequences
    }
}

/// Returns an error unless `residues` is DNA or RNA.
pub(crate) fn validate_residues(residues: &[u8]) -> Result<()> {
    if let Some(byte) = residues.iter().find(|&&byte| !alphabet::is_residue(byte)) {
        let actual = byte.escape_ascii();
        return Err(Error::Input(format!("found '{actual}' where a DNA letter was expected")));
    }
    if alphabet::is_protein(residues) {
        return Err(Error::Input("this looks like protein; only DNA and RNA are read".into()));
    }
    Ok(())
}

struct InMemory {
    sequences: Arc<Sequences>,
    job: Job,
    next_index: usize,
    offset: usize,
}

impl Records for InMemory {
    fn next_record(&mut self, _: &mut Vec<u8>) -> Result<bool> {
        self.next_index += 1;
        self.offset = 0;
        Ok(self.next_index <= self.sequences.len())
    }

    fn read_bases(&mut self, bases: &mut Vec<u8>, limit: usize) -> Result<bool> {
        let rest = &self.sequences.get(self.next_index - 1)[self.offset..];
        let count = rest.len().min(limit - bases.len());
        bases.extend_from_slice(&rest[..count]);
        self.offset += count;
        self.job.add_progress(count);
        Ok(count == rest.len())
    }

    fn read_batch(&mut self, bases: &mut Vec<u8>, limit: usize, starts: &mut Vec<u32>) {
        let Sequences { bases: source_bases, ends, borrowed } = &*self.sequences;
        if borrowed.len() == ends.len() {
            return;
        }
        let next_borrowed = borrowed.get(borrowed.partition_point(|(i, _)| *i < self.next_index));
        let ends = &ends[self.next_index..next_borrowed.map_or(ends.len(), |(i, _)| *i)];
        if ends.is_empty() {
            return;
        }
        let (first, capacity) = (self.sequences.span(self.next_index).start, limit - bases.len());
        let ends = &ends[..ends.partition_point(|&end| end - first <= capacity)];
        let Some((&last, previous_ends)) = ends.split_last() else { return };
        starts.push(bases.len() as u32);
        starts.extend(previous_ends.iter().map(|end| (bases.len() + end - first) as u32));
        bases.extend_from_slice(&source_bases[first..last]);
        self.job.add_progress(last - first - ends.len());
        self.next_index += ends.len();
    }

    fn total_size(&self) -> Option<usize> {
        Some(self.sequences.total_length() + self.sequences.len())
    }
}
