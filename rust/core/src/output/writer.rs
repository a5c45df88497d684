//! Serializes rows into a complete file.

use std::collections::HashSet;
use std::sync::Arc;

use super::layout::{Format, Layout, Warning};
use super::parquet;
use super::rows::Rows;
use super::table::Field;
use super::text::format_lines;
use crate::error::Result;
use crate::io::bgzip;
use crate::parallel::Job;

/// A file has at most 32,767 row groups, so their size doubles at intervals: 2^36 rows fit.
const MIN_ROW_GROUP_SIZE: usize = 1 << 17;
const ROW_GROUPS_PER_DOUBLING: usize = 4096;
const MAX_DOUBLINGS: usize = 5;
const TEXT_CHUNK_SIZE: usize = 1 << 15;
/// The maximum number of label warnings.
const MAX_WARNINGS: usize = 1000;

/// The options of an output file.
#[derive(Debug, Clone)]
pub struct Settings {
    /// The file format.
    pub format: Format,
    /// Whether text is compressed with bgzip.
    pub compressed: bool,
    /// Whether the rows are hits, whose p-values and q-values get three digits in text.
    pub is_hit_table: bool,
    /// Key-value metadata, stored by Parquet and GFF3.
    pub metadata: Vec<(String, String)>,
}

/// The stateless stage of writing, shared between threads.
pub struct Encoder {
    fields: Vec<Field>,
    layout: Layout,
    /// For Parquet only.
    schema: Option<parquet::Schema>,
    compressed: bool,
}

/// An encoded chunk of rows.
pub struct EncodedChunk {
    content: Content,
    warnings: Vec<Warning>,
}

enum Content {
    Text(Vec<u8>),
    RowGroup(parquet::RowGroup),
}

impl Encoder {
    /// Returns the fields of the table.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// Returns whether chunk boundaries affect the output, so that all but the last must be full.
    pub fn needs_full_chunks(&self) -> bool {
        self.compressed || self.schema.is_some()
    }

    /// Returns the size of the next chunk of `rows`.
    fn get_chunk_size(&self, rows: &Rows) -> usize {
        let doublings = (rows.taken_chunk_count() / ROW_GROUPS_PER_DOUBLING).min(MAX_DOUBLINGS);
        if self.schema.is_some() { MIN_ROW_GROUP_SIZE << doublings } else { TEXT_CHUNK_SIZE }
    }

    /// Removes and returns the chunks that can be encoded now: all of them if `is_last`.
    pub fn take_chunks(&self, rows: &mut Rows, is_last: bool) -> Vec<Rows> {
        let take_chunk = || {
            let size = self.get_chunk_size(rows);
            let min_count = if is_last || !self.needs_full_chunks() { 1 } else { size };
            (rows.row_count() >= min_count).then(|| rows.take(size))
        };
        std::iter::from_fn(take_chunk).collect()
    }

    /// Formats and compresses a chunk.
    pub fn encode(&self, chunk: &Rows) -> Result<EncodedChunk> {
        let mut warnings = Vec::new();
        let content = match &self.schema {
            Some(schema) => Content::RowGroup(schema.encode(chunk)?),
            None => Content::Text(self.compress(format_lines(&self.layout, chunk, &mut warnings))),
        };
        Ok(EncodedChunk { content, warnings })
    }

    fn compress(&self, text: Vec<u8>) -> Vec<u8> {
        if self.compressed { bgzip::compress_blocks(&text) } else { text }
    }
}

/// The sequential stage of writing. It returns byte buffers for the caller to store.
pub struct Writer {
    encoder: Arc<Encoder>,
    /// For Parquet only.
    file: Option<parquet::File>,
    /// The rows that are not yet encoded.
    pending: Rows,
    warnings: Vec<Warning>,
    seen_warnings: HashSet<Warning>,
}

impl Writer {
    /// Creates a writer for `fields`.
    pub fn new(fields: Vec<Field>, settings: Settings) -> Result<Self> {
        let layout = Layout::new(&fields, &settings)?;
        let is_parquet = settings.format == Format::Parquet;
        let schema = is_parquet.then(|| parquet::Schema::new(&fields)).transpose()?;
        let file =
            schema.as_ref().map(|schema| schema.start_file(settings.metadata)).transpose()?;
        let encoder = Encoder { fields, layout, schema, compressed: settings.compressed };
        let (pending, warnings, seen_warnings) = Default::default();
        Ok(Self { encoder: Arc::new(encoder), file, pending, warnings, seen_warnings })
    }

    /// Encodes the file header.
    pub fn encode_header(&self) -> Vec<u8> {
        self.encoder.compress(self.encoder.layout.header.clone().into_bytes())
    }

    /// Returns the encoder, for use on other threads.
    pub fn encoder(&self) -> Arc<Encoder> {
        Arc::clone(&self.encoder)
    }

    /// Buffers `rows` for later encoding.
    pub fn buffer_rows(&mut self, rows: Rows) {
        self.pending.append(rows);
    }

    /// Appends `rows` and returns the bytes that can be encoded so far.
    pub fn write(&mut self, rows: Rows, job: &Job) -> Result<Vec<Vec<u8>>> {
        self.buffer_rows(rows);
        // Uncompressed text is streamed. Other formats buffer rows until each thread has a chunk.
        let target_count = job.thread_count() * self.encoder.get_chunk_size(&self.pending);
        if self.encoder.needs_full_chunks() && self.pending.row_count() < target_count {
            return Ok(Vec::new());
        }
        self.encode_pending(false, job)
    }

    fn encode_pending(&mut self, is_last: bool, job: &Job) -> Result<Vec<Vec<u8>>> {
        let chunks = self.encoder.take_chunks(&mut self.pending, is_last);
        self.write_chunks(job.map(chunks.len(), |i| self.encoder.encode(&chunks[i]))?)
    }

    /// Returns the bytes of `chunks`, which must be the next in file order.
    pub fn write_chunks(&mut self, chunks: Vec<EncodedChunk>) -> Result<Vec<Vec<u8>>> {
        chunks.into_iter().map(|chunk| self.write_chunk(chunk)).collect()
    }

    fn write_chunk(&mut self, chunk: EncodedChunk) -> Result<Vec<u8>> {
        for warning in chunk.warnings {
            if self.warnings.len() < MAX_WARNINGS && self.seen_warnings.insert(warning.clone()) {
                self.warnings.push(warning);
            }
        }
        match chunk.content {
            Content::Text(bytes) => Ok(bytes),
            Content::RowGroup(group) => {
                self.file.as_mut().expect("format is Parquet").write_row_group(group)
            }
        }
    }

    /// Adds a key-value pair to the Parquet footer.
    pub fn add_metadata(&mut self, key: String, value: String) {
        if let Some(file) = &mut self.file {
            file.add_metadata(key, value);
        }
    }

    /// Encodes the pending rows and the footer.
    pub fn finish(&mut self, job: &Job) -> Result<Vec<Vec<u8>>> {
        let mut buffers = self.encode_pending(true, job)?;
        buffers.extend(self.file.as_mut().map(parquet::File::finish).transpose()?);
        buffers.extend(self.encoder.compressed.then(|| bgzip::EOF_MARKER.to_vec()));
        Ok(buffers)
    }

    /// Returns the label warnings in order of first occurrence.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::output::table::Kind;

    #[test]
    fn row_groups_hold_60_billion_rows_within_the_group_limit() {
        let fields = vec![Field { name: "value".into(), kind: Kind::Signed(64) }];
        let format = Format::Parquet;
        let settings =
            Settings { format, compressed: false, is_hit_table: false, metadata: vec![] };
        let encoder = Writer::new(fields, settings).unwrap().encoder();
        let (mut rows, mut capacity) = (Rows::default(), 0);
        for _ in 0..i16::MAX {
            capacity += encoder.get_chunk_size(&rows);
            rows.take(0);
        }
        assert!(capacity > 60_000_000_000, "{capacity}");
    }
}
