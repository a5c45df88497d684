//! Sequence file input, with the format detected from the content.

pub mod bgzip;
pub mod bigwig;
mod directory;
mod fasta;
mod fastq;
pub mod fragments;
pub mod genome;
mod indexed;
pub mod intervals;
pub mod numbers;
pub mod table;
mod text;
mod twobit;

use std::fs::{File, Metadata};
use std::io::{self, Cursor, Read};
use std::path::Path;

use crate::error::{Error, Result};
use crate::parallel::Job;
use crate::sequences::Records;
use text::TextReader;

/// A stream of decompressed bytes.
pub type Input = Box<dyn Read + Send>;

/// Opens a file, or standard input for `-`, and decompresses gzip, bgzip or zstd.
pub fn open(path: &Path, job: &Job) -> Result<Input> {
    decompress(open_raw(path, job)?, path)
}

fn open_raw(path: &Path, job: &Job) -> Result<Input> {
    let (inner, size): (Input, _) = if path == Path::new("-") {
        (Box::new(io::stdin()), 0)
    } else {
        let file = open_file(path)?;
        let size =
            file.metadata().ok().filter(Metadata::is_file).map_or(0, |metadata| metadata.len());
        (Box::new(file), size)
    };
    Ok(Box::new(ProgressReader { inner, remaining_bytes: size, job: job.clone() }))
}

fn decompress(input: Input, path: &Path) -> Result<Input> {
    let (mut header, mut inner) = peek(input, 16, path)?;
    // pzstd starts with a skippable frame, which niffler does not recognize.
    if let [0x50..=0x5f, 0x2a, 0x4d, 0x18, a, b, c, d, ..] = header[..] {
        read_up_to(&mut inner, 8 + u64::from(u32::from_le_bytes([a, b, c, d])), path)?;
        (header, inner) = peek(inner, 16, path)?;
    }
    if bgzip::is_header(&header) {
        inner = Box::new(bgzip::EofMarkerReader { inner, tail: Vec::new() });
    }
    if header.len() < 5 {
        // Too short for niffler's detection, and for any compressed stream.
        return Ok(inner);
    }
    match niffler::send::get_reader(inner) {
        Ok((input, _)) => Ok(input),
        Err(niffler::Error::IOError(error)) => Err(wrap_error(error, path)),
        Err(_) => Err(Error::Input("compressed with bzip2 or xz; use gzip, bgzip or zstd".into())
            .with_location(format_path(path))),
    }
}

/// Reads `size` bytes, or fewer at the end of `input`. `path` is used in errors.
pub fn read_up_to(input: &mut Input, size: u64, path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.take(size).read_to_end(&mut bytes).map_err(|error| wrap_error(error, path))?;
    Ok(bytes)
}

/// Returns whether the file starts with a FASTA, FASTQ or 2bit header.
pub fn is_sequence_file(path: &Path, job: &Job) -> Result<bool> {
    let (header, input) = peek(open(path, job)?, 4, path)?;
    let first = TextReader::new(input, path)?.skip_blank(b";#")?;
    Ok(twobit::is_header(&header) || matches!(first, Some(b'>' | b'@')))
}

/// Opens a sequence file in any format, or a directory of FASTA files.
pub fn open_records(path: &Path, job: &Job) -> Result<Box<dyn Records>> {
    if path.is_dir() {
        return Ok(Box::new(directory::Reader::open(path, job)?));
    }
    let (header, input) = peek(open(path, job)?, 4, path)?;
    if twobit::is_header(&header) {
        return Ok(Box::new(twobit::Reader::new(input, path, job)?));
    }
    parse_records(input, path)
}

/// Parses FASTA or FASTQ from decompressed `input`. `path` is used in errors.
pub fn parse_records(input: Input, path: &Path) -> Result<Box<dyn Records>> {
    let mut text = TextReader::new(input, path)?;
    match text.skip_blank(b";#")? {
        Some(b'>') => Ok(Box::new(fasta::Reader::new(text))),
        Some(b'@') => Ok(Box::new(fastq::Reader::new(text))),
        Some(0xff | 0xfe) => Err(text.make_error("this is UTF-16 text; save it as UTF-8")),
        Some(_) => Err(text.make_error(
            "expected '>' (FASTA) or '@' (FASTQ) to start a record; regions need a genome",
        )),
        None => {
            Err(Error::Input("the file contains no sequences".into())
                .with_location(format_path(path)))
        }
    }
}

fn open_file(path: &Path) -> Result<File> {
    File::open(path).map_err(|source| Error::Open { path: path.into(), source })
}

/// Returns the first `count` bytes of `input`, and a stream that still includes them.
fn peek(mut input: Input, count: u64, path: &Path) -> Result<(Vec<u8>, Input)> {
    let header = read_up_to(&mut input, count, path)?;
    Ok((header.clone(), Box::new(Cursor::new(header).chain(input))))
}

fn format_path(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}

fn wrap_error(error: io::Error, path: &Path) -> Error {
    if error.raw_os_error().is_some() {
        return Error::Open { path: path.into(), source: error };
    }
    Error::Input(format!("the file is truncated or corrupt ({error})"))
        .with_location(format_path(path))
}

/// A reader that reports progress and checks for cancellation and truncation.
struct ProgressReader {
    inner: Input,
    /// The file size at open, minus the bytes read.
    remaining_bytes: u64,
    job: Job,
}

impl Read for ProgressReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.job.check_cancelled().map_err(io::Error::other)?;
        let count = self.inner.read(buffer)?;
        if count == 0 && self.remaining_bytes > 0 && !buffer.is_empty() {
            let missing = self.remaining_bytes;
            return Err(io::Error::other(format!("it shrank by {missing} bytes during the read")));
        }
        self.remaining_bytes = self.remaining_bytes.saturating_sub(count as u64);
        self.job.add_progress(count);
        Ok(count)
    }
}
