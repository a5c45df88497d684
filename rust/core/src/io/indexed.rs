//! FASTA with a samtools index: `.fai`, and for bgzip also `.gzi`.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use noodles_bgzf::gzi;

use super::genome::{Genome, make_error};
use super::{bgzip, open_file, read_up_to, wrap_error};
use crate::alphabet;
use crate::error::{Error, Result};
use crate::parallel::Job;

enum Storage {
    Uncompressed(File),
    Bgzip(Box<noodles_bgzf::io::Reader<File>>, gzi::Index),
}

#[derive(Default)]
struct Entry {
    name: String,
    length: u64,
    offset: u64,
    line_bases: u64,
    line_bytes: u64,
}

impl Entry {
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split('\t');
        let name = fields.next()?.to_owned();
        let mut next_u64 = || fields.next()?.parse::<u64>().ok().filter(|&n| n < 1 << 48);
        let (length, offset, line_bases, line_bytes) =
            (next_u64()?, next_u64()?, next_u64()?, next_u64()?);
        let is_valid =
            (line_bases > 0 || length == 0) && (line_bases..=line_bases + 16).contains(&line_bytes);
        is_valid.then_some(Self { name, length, offset, line_bases, line_bytes })
    }

    fn to_offset(&self, position: u64) -> u64 {
        self.offset + position / self.line_bases * self.line_bytes + position % self.line_bases
    }
}

pub struct Reader {
    path: PathBuf,
    storage: Storage,
    entries: std::vec::IntoIter<Entry>,
    current: Entry,
    is_validated: bool,
}

impl Reader {
    /// Opens an indexed file. Returns `None` if it has no index that allows random access.
    pub fn open(path: &Path, job: &Job) -> Result<Option<Self>> {
        let (fai, gzi) = (path.with_added_extension("fai"), path.with_added_extension("gzi"));
        if !fai.is_file() || !path.is_file() {
            return Ok(None);
        }
        let (mut file, mut magic) = (open_file(path)?, Vec::new());
        (&mut file).take(16).read_to_end(&mut magic).map_err(|error| wrap_error(error, path))?;
        let storage = if magic.starts_with(b">") {
            Storage::Uncompressed(file)
        } else if bgzip::is_header(&magic) && gzi.is_file() {
            let index = gzi::fs::read(&gzi).map_err(|error| wrap_error(error, &gzi))?;
            Storage::Bgzip(Box::new(noodles_bgzf::io::Reader::new(file)), index)
        } else {
            return Ok(None);
        };
        let bytes = read_up_to(&mut super::open(&fai, job)?, 1 << 32, &fai)?;
        let text = String::from_utf8_lossy(&bytes);
        let entries =
            text.lines().enumerate().filter(|(_, line)| !line.is_empty()).map(|(i, line)| {
                let location = || format!("{}, line {}", fai.display(), i + 1);
                Entry::parse(line).ok_or_else(|| {
                    Error::Input("not a FASTA index; expected a name and 4 integers".into())
                        .with_location(location())
                })
            });
        let entries = entries.collect::<Result<Vec<_>>>()?.into_iter();
        Ok(Some(Self {
            path: path.into(),
            storage,
            entries,
            current: Entry::default(),
            is_validated: false,
        }))
    }

    fn read_bytes(&mut self, range: Range<u64>) -> Result<Vec<u8>> {
        let count = range.end - range.start;
        let mut bytes = Vec::with_capacity(count.min(1 << 24) as usize + 32);
        let result: io::Result<usize> = match &mut self.storage {
            Storage::Uncompressed(file) => file
                .seek(SeekFrom::Start(range.start))
                .and_then(|_| file.take(count).read_to_end(&mut bytes)),
            Storage::Bgzip(reader, index) => reader
                .seek_by_uncompressed_position(index, range.start)
                .and_then(|_| reader.take(count).read_to_end(&mut bytes)),
        };
        result.map(|_| bytes).map_err(|_| self.stale_error())
    }

    /// Checks that the contig starts after its header and ends at the indexed offset, since a stale
    /// index would silently return wrong bases.
    fn validate_bounds(&mut self) -> Result<()> {
        let (offset, last) = (self.current.offset, self.current.to_offset(self.current.length - 1));
        let before = self.read_bytes(offset.saturating_sub(1 << 16)..offset)?;
        let header =
            before.trim_ascii_end().rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        let name = header
            .strip_prefix(b">")
            .and_then(|rest| rest.trim_ascii_start().split(u8::is_ascii_whitespace).next());
        let start_matches = before.ends_with(b"\n") && name == Some(self.current.name.as_bytes());
        let end = self.read_bytes(last..last + 64)?;
        let end_matches = end.split_first().is_some_and(|(&base, after)| {
            alphabet::is_residue(base)
                && matches!(after.trim_ascii_start().first(), None | Some(b'>'))
        });
        if start_matches && end_matches { Ok(()) } else { Err(self.stale_error()) }
    }

    fn stale_error(&self) -> Error {
        make_error(
            &self.path,
            "the file does not match its index; rebuild or delete the .fai and .gzi",
        )
    }
}

impl Genome for Reader {
    fn next_contig(&mut self) -> Result<Option<String>> {
        let Some(entry) = self.entries.next() else { return Ok(None) };
        (self.current, self.is_validated) = (entry, false);
        Ok(Some(self.current.name.clone()))
    }

    fn read(&mut self, range: Range<u64>, bases: &mut Vec<u8>) -> Result<()> {
        if self.current.length > 0 && !std::mem::replace(&mut self.is_validated, true) {
            self.validate_bounds()?;
        }
        let end = range.end.min(self.current.length);
        if range.start >= end {
            return Ok(());
        }
        let bytes = self
            .read_bytes(self.current.to_offset(range.start)..self.current.to_offset(end - 1) + 1)?;
        let (old_length, mut start) = (bases.len(), 0);
        for end in memchr::memchr_iter(b'\n', &bytes).chain([bytes.len()]) {
            bases.extend_from_slice(bytes[start..end].trim_ascii_end());
            start = end + 1;
        }
        let added = &bases[old_length..];
        let is_valid = alphabet::contains_only_acgtn(added, b'N')
            || added.iter().all(|&byte| alphabet::is_residue(byte));
        if is_valid && added.len() as u64 == end - range.start {
            Ok(())
        } else {
            Err(self.stale_error())
        }
    }

    fn finish_contig(&mut self) -> Result<u64> {
        Ok(self.current.length)
    }

    fn max_gap(&self) -> u64 {
        if matches!(self.storage, Storage::Uncompressed(_)) { 2048 } else { 1 << 16 }
    }
}
