//! UCSC's 2bit, in both byte orders and both versions.

use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::genome::{Genome, make_error};
use super::{Input, open_file, wrap_error};
use crate::error::Result;
use crate::parallel::Job;
use crate::sequences::Records;

const MAGIC: u32 = 0x1A41_2743;

/// The four bases that each byte encodes.
const DECODE_TABLE: [[u8; 4]; 256] = {
    let mut table = [[0; 4]; 256];
    let mut i = 0;
    while i < 1024 {
        table[i / 4][i % 4] = b"TCAG"[(i / 4) >> (6 - 2 * (i % 4)) & 3];
        i += 1;
    }
    table
};

pub fn is_header(header: &[u8]) -> bool {
    header.starts_with(&MAGIC.to_le_bytes()) || header.starts_with(&MAGIC.to_be_bytes())
}

trait Storage: Read + Seek + Send {}
impl<T: Read + Seek + Send> Storage for T {}

#[derive(Default)]
struct Layout {
    n_blocks: Vec<Range<u64>>,
    mask_blocks: Vec<Range<u64>>,
    packed_offset: u64,
}

pub struct Reader {
    path: PathBuf,
    job: Job,
    storage: Box<dyn Storage>,
    big_endian: bool,
    /// The name and offset of each remaining record.
    index: std::vec::IntoIter<(String, u64)>,
    offset: u64,
    length: u64,
    /// Loaded lazily: a chromosome's mask blocks take megabytes.
    layout: Option<Layout>,
    position: u64,
}

impl Reader {
    /// Opens `path` for random access, or loads `input` into memory if it is compressed or a pipe.
    pub fn new(mut input: Input, path: &Path, job: &Job) -> Result<Self> {
        let mut header = [0; 4];
        let is_seekable = path.is_file()
            && open_file(path)?.read_exact(&mut header).is_ok()
            && is_header(&header);
        let storage: Box<dyn Storage> = if is_seekable {
            Box::new(BufReader::with_capacity(512, open_file(path)?))
        } else {
            let mut bytes = Vec::new();
            input.read_to_end(&mut bytes).map_err(|error| wrap_error(error, path))?;
            Box::new(Cursor::new(bytes))
        };
        let mut reader = Self {
            path: path.into(),
            job: job.clone(),
            storage,
            big_endian: false,
            index: Vec::new().into_iter(),
            offset: 0,
            length: 0,
            layout: None,
            position: 0,
        };
        reader.big_endian = reader.read_integer(4)? != u64::from(MAGIC);
        let (version, count, _reserved) =
            (reader.read_integer(4)?, reader.read_integer(4)?, reader.read_integer(4)?);
        if version > 1 {
            return Err(make_error(path, &format!("2bit version is {version}, not 0 or 1")));
        }
        let read_entry = |_| {
            let length = reader.read_integer(1)?;
            let name = String::from_utf8(reader.read_bytes(length)?)
                .ok()
                .filter(|name| !name.contains(char::is_control));
            let name =
                name.ok_or_else(|| make_error(path, "a sequence name is not printable UTF-8"))?;
            Ok((name, reader.read_integer(4 << version)?))
        };
        reader.index = (0..count).map(read_entry).collect::<Result<Vec<_>>>()?.into_iter();
        Ok(reader)
    }

    /// Reads `count` bytes, growing the buffer so that a corrupt count cannot over-allocate.
    fn read_bytes(&mut self, count: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(count.min(1 << 20) as usize);
        match self.storage.by_ref().take(count).read_to_end(&mut bytes) {
            Ok(actual) if actual as u64 == count => Ok(bytes),
            Ok(_) => Err(wrap_error(io::ErrorKind::UnexpectedEof.into(), &self.path)),
            Err(error) => Err(wrap_error(error, &self.path)),
        }
    }

    fn seek(&mut self, offset: u64) -> Result<()> {
        let result = self.storage.seek(SeekFrom::Start(offset)).map(drop);
        result.map_err(|_| make_error(&self.path, &format!("offset {offset} is out of range")))
    }

    fn decode(&self, bytes: &[u8]) -> u64 {
        let shift_in = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
        if self.big_endian {
            bytes.iter().fold(0, shift_in)
        } else {
            bytes.iter().rfold(0, shift_in)
        }
    }

    fn read_integer(&mut self, size: u64) -> Result<u64> {
        self.read_bytes(size).map(|bytes| self.decode(&bytes))
    }

    fn read_blocks(&mut self) -> Result<Vec<Range<u64>>> {
        let count = self.read_integer(4)?;
        let (starts, sizes) = (self.read_bytes(4 * count)?, self.read_bytes(4 * count)?);
        let block = |(start, size)| self.decode(start)..self.decode(start) + self.decode(size);
        let blocks: Vec<_> = starts.chunks(4).zip(sizes.chunks(4)).map(block).collect();
        if blocks.windows(2).any(|pair| pair[0].end > pair[1].start) {
            return Err(make_error(&self.path, "the N blocks or mask blocks are not sorted"));
        }
        Ok(blocks)
    }

    fn read_layout(&mut self) -> Result<Layout> {
        self.seek(self.offset + 4)?;
        let (n_blocks, mask_blocks) = (self.read_blocks()?, self.read_blocks()?);
        let packed_offset = self.offset + 16 + 8 * (n_blocks.len() + mask_blocks.len()) as u64;
        Ok(Layout { n_blocks, mask_blocks, packed_offset })
    }
}

impl Genome for Reader {
    fn next_contig(&mut self) -> Result<Option<String>> {
        let Some((name, offset)) = self.index.next() else { return Ok(None) };
        self.seek(offset)?;
        (self.offset, self.length, self.layout, self.position) =
            (offset, self.read_integer(4)?, None, 0);
        Ok(Some(name))
    }

    fn read(&mut self, range: Range<u64>, bases: &mut Vec<u8>) -> Result<()> {
        let (start, end) = (range.start, range.end.min(self.length));
        if start >= end {
            return Ok(());
        }
        let layout = self.layout.take().map_or_else(|| self.read_layout(), Ok)?;
        self.seek(layout.packed_offset + start / 4)?;
        let packed = self.read_bytes(end.div_ceil(4) - start / 4)?;
        let decoded: Vec<_> = packed.iter().map(|&byte| DECODE_TABLE[usize::from(byte)]).collect();
        let old_length = bases.len();
        bases.extend(&decoded.as_flattened()[(start % 4) as usize..][..(end - start) as usize]);
        let mut apply_blocks = |blocks: &[Range<u64>], transform: fn(&mut [u8])| {
            let remaining = &blocks[blocks.partition_point(|block| block.end <= start)..];
            for block in remaining.iter().take_while(|block| block.start < end) {
                let to_index =
                    |position: u64| old_length + (position.clamp(start, end) - start) as usize;
                transform(&mut bases[to_index(block.start)..to_index(block.end)]);
            }
        };
        apply_blocks(&layout.n_blocks, |block| block.fill(b'N'));
        apply_blocks(&layout.mask_blocks, <[u8]>::make_ascii_lowercase);
        self.layout = Some(layout);
        self.job.add_progress(packed.len());
        self.job.check_cancelled()
    }

    fn finish_contig(&mut self) -> Result<u64> {
        Ok(self.length)
    }
}

impl Records for Reader {
    fn next_record(&mut self, name: &mut Vec<u8>) -> Result<bool> {
        Ok(self.next_contig()?.map(|contig| name.extend(contig.bytes())).is_some())
    }

    fn read_bases(&mut self, bases: &mut Vec<u8>, limit: usize) -> Result<bool> {
        let end = self.length.min(self.position.saturating_add((limit - bases.len()) as u64));
        Genome::read(self, self.position..end, bases)?;
        self.position = end;
        Ok(end == self.length)
    }
}
