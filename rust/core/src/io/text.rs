//! The text reader shared by FASTA and FASTQ: line counting, names and base validation.

use std::fmt::Display;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use memchr::{memchr_iter, memchr2};

use super::{Input, format_path, peek, wrap_error};
use crate::alphabet;
use crate::error::{Error, Result};
use crate::sequences::validate_residues;

/// The maximum length of a record name, in bytes.
const MAX_NAME_LENGTH: usize = 1 << 16;
/// BioMart's placeholder for a record without bases.
const UNAVAILABLE: &[u8] = b"Sequence unavailable";

pub struct TextReader {
    input: BufReader<Input>,
    path: PathBuf,
    line: u64,
    at_line_start: bool,
}

impl TextReader {
    pub fn new(input: Input, path: &Path) -> Result<Self> {
        let (header, input) = peek(input, 3, path)?;
        let input = BufReader::with_capacity(1 << 17, input);
        let mut text = Self { input, path: path.into(), line: 1, at_line_start: true };
        if header == "\u{feff}".as_bytes() {
            text.fill_buffer()?;
            text.input.consume(3);
        }
        Ok(text)
    }

    pub fn line(&self) -> u64 {
        self.line
    }

    /// Creates an error at the current line.
    pub fn make_error(&self, message: impl Display) -> Error {
        self.make_error_at(self.line, message)
    }

    pub fn make_error_at(&self, line: u64, message: impl Display) -> Error {
        Error::Input(format!("{}, line {line}: {message}", format_path(&self.path)))
    }

    /// Returns the buffered bytes; empty only at the end of the input.
    #[inline]
    pub fn fill_buffer(&mut self) -> Result<&[u8]> {
        self.input.fill_buf().map_err(|error| wrap_error(error, &self.path))
    }

    /// Consumes `count` bytes that contain `line_count` line feeds.
    #[inline]
    pub fn consume(&mut self, count: usize, line_count: u64) {
        if count > 0 {
            self.at_line_start = matches!(self.input.buffer()[count - 1], b'\n' | b'\r');
        }
        self.line += line_count;
        self.input.consume(count);
    }

    /// Skips whitespace and lines that start with one of `comments`, and peeks at the next byte.
    #[inline]
    pub fn skip_blank(&mut self, comments: &[u8]) -> Result<Option<u8>> {
        loop {
            match self.fill_buffer()?.first().copied() {
                Some(byte) if byte.is_ascii_whitespace() => {
                    self.consume(1, u64::from(byte == b'\n'));
                }
                Some(byte) if comments.contains(&byte) => self.read_line(|_| ())?,
                next => return Ok(next),
            }
        }
    }

    /// Passes the rest of the line to `callback` in chunks, and consumes the line terminator.
    #[inline]
    pub fn read_line(&mut self, mut callback: impl FnMut(&[u8])) -> Result<()> {
        loop {
            let buffer = self.fill_buffer()?;
            let end = memchr2(b'\n', b'\r', buffer);
            let count = end.unwrap_or(buffer.len());
            callback(&buffer[..count]);
            let line_count = u64::from(buffer.get(count) == Some(&b'\n'));
            let is_done = end.is_some() || buffer.is_empty();
            self.consume(count + usize::from(end.is_some()), line_count);
            if is_done {
                return Ok(());
            }
        }
    }

    /// Reads a header line, whose first byte is its marker, and appends its first token to `names`.
    #[inline]
    pub fn read_name(&mut self, names: &mut Vec<u8>) -> Result<()> {
        self.consume(1, 0);
        let (start, line) = (names.len(), self.line);
        let mut is_complete = false;
        self.read_line(|mut chunk| {
            if names.len() == start {
                chunk = chunk.trim_ascii_start();
            }
            if !is_complete {
                let end = memchr2(b' ', b'\t', chunk);
                names.extend_from_slice(&chunk[..end.unwrap_or(chunk.len())]);
                is_complete = end.is_some() || names.len() - start > MAX_NAME_LENGTH;
            }
        })?;
        let name = &names[start..];
        if name.len() > MAX_NAME_LENGTH || std::str::from_utf8(name).is_err() {
            return Err(self.make_error_at(
                line,
                format!("a name must be UTF-8 of at most {MAX_NAME_LENGTH} bytes"),
            ));
        }
        Ok(())
    }

    /// Appends to `bases` up to a length of `limit`. Returns true if it stops at a line that starts
    /// with `marker` or at the end of the input.
    #[inline]
    pub fn read_bases(&mut self, bases: &mut Vec<u8>, limit: usize, marker: u8) -> Result<bool> {
        loop {
            let at_line_start = self.at_line_start;
            let buffer = self.fill_buffer()?;
            match buffer.first() {
                None => return Ok(true),
                Some(&byte) if byte == marker && at_line_start => return Ok(true),
                Some(b';') if at_line_start => {
                    self.read_line(|_| ())?;
                    continue;
                }
                Some(b'\n') if at_line_start => {
                    self.consume(1, 1);
                    continue;
                }
                Some(_) if bases.len() >= limit => return Ok(false),
                Some(b'S') if at_line_start => {
                    self.skip_unavailable(bases)?;
                    continue;
                }
                Some(_) => {}
            }
            let buffer = &buffer[..buffer.len().min(limit - bases.len())];
            let count = memchr2(marker, b';', &buffer[1..]).map_or(buffer.len(), |n| n + 1);
            let chunk = &buffer[..count];
            let mut line_count = 0;
            if alphabet::contains_only_acgtn(chunk, b'\n') {
                let mut start = 0;
                for end in memchr_iter(b'\n', chunk) {
                    bases.extend_from_slice(&chunk[start..end]);
                    (start, line_count) = (end + 1, line_count + 1);
                }
                bases.extend_from_slice(&chunk[start..]);
            } else {
                line_count = self.read_bases_slow(bases, count)?;
            }
            self.consume(count, line_count);
        }
    }

    /// Skips [`UNAVAILABLE`], or else appends the next byte, an S. Matches byte by byte, since the
    /// buffer may end anywhere.
    #[cold]
    fn skip_unavailable(&mut self, bases: &mut Vec<u8>) -> Result<()> {
        let mut matched = 0;
        while matched < UNAVAILABLE.len()
            && self.fill_buffer()?.first() == Some(&UNAVAILABLE[matched])
        {
            self.consume(1, 0);
            matched += 1;
        }
        match matched {
            1 => bases.push(b'S'),
            _ if matched == UNAVAILABLE.len() => {}
            _ => return Err(self.make_error("found 'Se' where DNA letters were expected")),
        }
        Ok(())
    }

    /// Validates and appends the bases in the next `count` bytes. Returns the number of line feeds.
    fn read_bases_slow(&self, bases: &mut Vec<u8>, count: usize) -> Result<u64> {
        let mut line_count = 0;
        for line in self.input.buffer()[..count].split(|&byte| byte == b'\n') {
            let line = line.trim_ascii();
            if alphabet::contains_only_acgtn(line, b'N') {
                bases.extend_from_slice(line);
            } else {
                let start = bases.len();
                bases.extend(line.iter().filter(|byte| !byte.is_ascii_whitespace()));
                validate_residues(&bases[start..])
                    .map_err(|e| self.make_error_at(self.line + line_count, e))?;
            }
            line_count += 1;
        }
        Ok(line_count - 1)
    }
}
