//! Reads genome intervals, by random access if the file allows it and otherwise in one pass.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;

use super::{format_path, indexed, peek, twobit};
use crate::error::{Error, Result};
use crate::parallel::Job;
use crate::sequences::{Records, Sequences};

/// A contig's name and length.
pub type Contig = (String, u64);

/// A genome whose contigs are visited in file order, each by ascending position.
pub trait Genome: Send {
    /// Advances to the next contig and returns its name. The previous contig must be finished.
    fn next_contig(&mut self) -> Result<Option<String>>;

    /// Appends `range`, clipped to the contig. It must not start before the previous range's end.
    fn read(&mut self, range: Range<u64>, bases: &mut Vec<u8>) -> Result<()>;

    /// Finishes the contig and returns its length. No further reads from it are allowed.
    fn finish_contig(&mut self) -> Result<u64>;

    /// Returns the maximum gap that is cheaper to read than to seek over.
    fn max_gap(&self) -> u64 {
        1024
    }
}

/// Opens 2bit, FASTA or a directory of FASTA. Uses an existing index, but never writes one.
pub fn open(path: &Path, job: &Job) -> Result<Box<dyn Genome>> {
    if path.is_dir() {
        return Ok(stream_records(super::open_records(path, job)?, Vec::new()));
    }
    let (header, input) = peek(super::open(path, job)?, 4, path)?;
    if twobit::is_header(&header) {
        return Ok(Box::new(twobit::Reader::new(input, path, job)?));
    }
    Ok(match indexed::Reader::open(path, job)? {
        Some(indexed) => Box::new(indexed),
        None => stream_records(super::parse_records(input, path)?, Vec::new()),
    })
}

/// Wraps `records` as a sequential genome. `names`, if not empty, replace the record names.
pub fn stream_records(records: Box<dyn Records>, names: Vec<String>) -> Box<dyn Genome> {
    Box::new(StreamedGenome {
        records,
        names: names.into_iter(),
        position: 0,
        is_exhausted: true,
        scratch: Vec::new(),
    })
}

/// The result of [`fetch_intervals`].
pub struct FetchedIntervals {
    /// One record per interval, clipped to its contig; empty if the contig is unknown.
    pub sequences: Sequences,
    /// All contigs of the genome.
    pub contigs: Vec<Contig>,
    /// For each requested name, its index in `contigs`.
    pub matches: Vec<Option<usize>>,
}

/// Reads `intervals`, each an index into `names` and a range. A name absent from the genome also
/// matches with or without a `chr` prefix, and then any name with the same value in `aliases`.
pub fn fetch_intervals(
    mut genome: Box<dyn Genome>,
    names: &[String],
    aliases: &HashMap<String, String>,
    intervals: &[(usize, Range<u64>)],
    job: &Job,
) -> Result<FetchedIntervals> {
    let mut by_name = vec![Vec::new(); names.len()];
    intervals.iter().enumerate().for_each(|(i, (name, _))| by_name[*name].push(i));
    let mut names_by_key: HashMap<&str, Vec<usize>> = HashMap::new();
    for (i, name) in names.iter().enumerate() {
        names_by_key.entry(normalize_name(name, aliases)).or_default().push(i);
    }

    let (mut contigs, mut seen) = (Vec::new(), HashSet::new());
    let mut matches = vec![None; names.len()];
    let mut sequences = vec![Box::<[u8]>::default(); intervals.len()];
    while let Some(contig) = genome.next_contig()? {
        if !seen.insert(contig.clone()) {
            return Err(Error::Input(format!("the genome has two sequences named '{contig}'")));
        }
        let mut requested: Vec<usize> = Vec::new();
        for &name in names_by_key.get(normalize_name(&contig, aliases)).into_iter().flatten() {
            if matches[name].is_none() || names[name] == contig {
                matches[name] = Some(contigs.len());
                requested.extend(&by_name[name]);
            }
        }
        requested.sort_by_key(|&i| intervals[i].1.start);
        let ranges: Vec<_> = requested.iter().map(|&i| intervals[i].1.clone()).collect();
        read_ranges(&mut *genome, &ranges, job, |rank, chunk| {
            sequences[requested[rank]] = chunk.into();
            Ok(())
        })?;
        contigs.push((contig, genome.finish_contig()?));
    }
    Ok(FetchedIntervals { sequences: sequences.into_iter().collect(), contigs, matches })
}

/// Calls `callback` with the index and bases of each of the sorted `ranges` of the current contig.
pub fn read_ranges(
    genome: &mut dyn Genome,
    ranges: &[Range<u64>],
    job: &Job,
    mut callback: impl FnMut(usize, &[u8]) -> Result<()>,
) -> Result<()> {
    let (mut next_index, mut buffer) = (0, Vec::new());
    while let Some(&Range { start, mut end }) = ranges.get(next_index) {
        job.check_cancelled()?;
        let adjacent = ranges[next_index..].iter().take_while(|range| {
            let max_gap = if end - start < 1 << 22 { genome.max_gap() } else { 0 };
            let is_merged = range.start < end + max_gap;
            end = if is_merged { end.max(range.end) } else { end };
            is_merged
        });
        let group = next_index..next_index + adjacent.count().max(1);
        next_index = group.end;
        buffer.clear();
        genome.read(start..end, &mut buffer)?;
        let to_offset = |position: u64| buffer.len().min((position - start) as usize);
        for i in group {
            callback(i, &buffer[to_offset(ranges[i].start)..to_offset(ranges[i].end)])?;
        }
    }
    Ok(())
}

pub(super) fn normalize_name<'a>(name: &'a str, aliases: &'a HashMap<String, String>) -> &'a str {
    aliases.get(strip_chr_prefix(name)).map_or(strip_chr_prefix(name), String::as_str)
}

fn strip_chr_prefix(name: &str) -> &str {
    name.split_at_checked(3)
        .filter(|(prefix, _)| prefix.eq_ignore_ascii_case("chr"))
        .map_or(name, |(_, rest)| rest)
}

pub(super) fn make_error(path: &Path, message: &str) -> Error {
    Error::Input(format!("{}: {message}", format_path(path)))
}

struct StreamedGenome {
    records: Box<dyn Records>,
    names: std::vec::IntoIter<String>,
    position: u64,
    is_exhausted: bool,
    scratch: Vec<u8>,
}

impl StreamedGenome {
    fn read_next(&mut self, count: u64, bases: &mut Vec<u8>) -> Result<()> {
        if !self.is_exhausted && count > 0 {
            let old_length = bases.len();
            self.is_exhausted =
                self.records.read_bases(bases, old_length.saturating_add(count as usize))?;
            self.position += (bases.len() - old_length) as u64;
        }
        Ok(())
    }

    fn skip_to(&mut self, position: u64) -> Result<()> {
        let mut scratch = std::mem::take(&mut self.scratch);
        while !self.is_exhausted && self.position < position {
            scratch.clear();
            self.read_next((position - self.position).min(1 << 17), &mut scratch)?;
        }
        self.scratch = scratch;
        Ok(())
    }
}

impl Genome for StreamedGenome {
    fn next_contig(&mut self) -> Result<Option<String>> {
        let mut name = Vec::new();
        (self.position, self.is_exhausted) = (0, false);
        let has_record = self.records.next_record(&mut name)?;
        Ok(has_record
            .then(|| self.names.next().unwrap_or_else(|| String::from_utf8_lossy(&name).into())))
    }

    fn read(&mut self, range: Range<u64>, bases: &mut Vec<u8>) -> Result<()> {
        self.skip_to(range.start)?;
        self.read_next(range.end - range.start, bases)
    }

    fn finish_contig(&mut self) -> Result<u64> {
        self.skip_to(u64::MAX)?;
        Ok(self.position)
    }
}
