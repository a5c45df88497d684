//! bgzip: gzip in independent blocks, which every gzip reader accepts and tabix can index.

use std::io::{self, Read, Write};

use noodles_bgzf::io::writer::{Builder, CompressionLevel};

use super::Input;
use crate::error::Result;
use crate::parallel::Job;

/// The empty block that terminates every bgzip file.
pub const EOF_MARKER: &[u8; 28] =
    b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0\x1b\0\x03\0\0\0\0\0\0\0\0\0";

/// Compresses `data` in parallel. Returns [`EOF_MARKER`] if `data` is empty.
pub fn compress(data: &[u8], job: &Job) -> Result<Vec<u8>> {
    if data.is_empty() {
        return Ok(EOF_MARKER.to_vec());
    }
    let chunks: Vec<_> = data.chunks(1 << 20).collect();
    Ok(job.map(chunks.len(), |i| Ok(compress_blocks(chunks[i])))?.concat())
}

/// Compresses `data` on the current thread.
pub fn compress_blocks(data: &[u8]) -> Vec<u8> {
    let builder = Builder::default().set_compression_level(CompressionLevel::FAST);
    let mut writer = builder.build_from_writer(Vec::with_capacity(data.len() / 2));
    writer.write_all(data).and_then(|()| writer.flush()).expect("writing to a Vec cannot fail");
    writer.into_inner()
}

/// Returns whether the first 16 bytes of `header` are a bgzip header.
pub fn is_header(header: &[u8]) -> bool {
    header.len() >= 16 && header[..4] == EOF_MARKER[..4] && header[12..16] == EOF_MARKER[12..16]
}

/// Rejects a file truncated between blocks, which an interrupted writer leaves as valid gzip.
pub(super) struct EofMarkerReader {
    pub inner: Input,
    pub tail: Vec<u8>,
}

impl Read for EofMarkerReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.tail.extend_from_slice(&buffer[count.saturating_sub(EOF_MARKER.len())..count]);
        self.tail.drain(..self.tail.len().saturating_sub(EOF_MARKER.len()));
        if count == 0 && !buffer.is_empty() && self.tail != EOF_MARKER {
            return Err(io::Error::other("bgzip's end marker is missing"));
        }
        Ok(count)
    }
}

/// The size of a block's header, whose last two bytes give the block's size minus one.
const HEADER_SIZE: usize = 18;
/// The compressed bytes that one thread inflates at a time.
const CHUNK_SIZE: usize = 1 << 18;

/// Inflates bgzip on a job's threads. noodles' threaded reader uses the global pool, which does
/// not survive `fork`.
pub(super) struct ParallelReader {
    input: EofMarkerReader,
    job: Job,
    chunks: std::vec::IntoIter<Vec<u8>>,
    current: io::Cursor<Vec<u8>>,
}

impl ParallelReader {
    pub fn new(input: Input, job: &Job) -> Self {
        let inner = Box::new(io::BufReader::with_capacity(CHUNK_SIZE, input));
        let input = EofMarkerReader { inner, tail: Vec::new() };
        Self { input, job: job.clone(), chunks: Default::default(), current: Default::default() }
    }

    /// Reads whole blocks of about `CHUNK_SIZE` bytes in total; none at the end of the input.
    fn read_blocks(&mut self) -> io::Result<Vec<u8>> {
        let mut blocks = Vec::with_capacity(CHUNK_SIZE + (1 << 16));
        while blocks.len() < CHUNK_SIZE {
            let start = blocks.len();
            if (&mut self.input).take(HEADER_SIZE as u64).read_to_end(&mut blocks)? == 0 {
                break;
            }
            let header = &blocks[start..];
            if header.len() < HEADER_SIZE || !is_header(header) {
                return Err(io::Error::other("expected a bgzip block header"));
            }
            let size = usize::from(u16::from_le_bytes([header[16], header[17]])) + 1;
            blocks.resize(start + size.max(HEADER_SIZE), 0);
            self.input.read_exact(&mut blocks[start + HEADER_SIZE..])?;
        }
        Ok(blocks)
    }

    /// Inflates the next chunks. Returns false at the end of the input.
    fn inflate_chunks(&mut self) -> io::Result<bool> {
        let chunks = (0..4 * self.job.thread_count()).map(|_| self.read_blocks());
        let chunks: Vec<_> = chunks.collect::<io::Result<_>>()?;
        let inflate = |i: usize| {
            let mut data = Vec::with_capacity(6 * chunks[i].len());
            Ok(noodles_bgzf::io::Reader::new(&chunks[i][..]).read_to_end(&mut data).map(|_| data))
        };
        let results = self.job.map(chunks.len(), inflate).map_err(io::Error::other)?;
        self.chunks = results.into_iter().collect::<io::Result<Vec<_>>>()?.into_iter();
        Ok(!chunks[0].is_empty())
    }
}

impl Read for ParallelReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.current.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            match self.chunks.next() {
                Some(chunk) => self.current = io::Cursor::new(chunk),
                None if self.inflate_chunks()? => {}
                None => return Ok(0),
            }
        }
    }
}
