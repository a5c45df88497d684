//! Joins aligned reads into fragments, and reads BAM.

use std::collections::hash_map::Entry;
use std::io::{self, BufReader};

use nohash_hasher::IntMap;
use noodles_sam::Header;
use noodles_sam::alignment::Record;
use noodles_sam::alignment::record::cigar::op::{Kind, Op};
use noodles_sam::alignment::record::data::field::{Tag, Value};
use xxhash_rust::xxh3::xxh3_64;

use super::collector::{Barcode, Collector};
use super::{ReadError, ReadResult};
use crate::io::Input;

/// A read name's first field is a barcode if it has at least this many bases.
const MIN_BARCODE_LENGTH: usize = 8;

pub fn read_bam(input: Input, collector: &mut Collector) -> ReadResult<()> {
    let mut reader = noodles_bam::io::Reader::from(BufReader::with_capacity(1 << 16, input));
    let header = reader.read_header()?;
    let mut pairing = Pairing::from_header(&header, collector)?;
    let mut record = noodles_bam::Record::default();
    while reader.read_record(&mut record)? > 0 {
        let (cigar, data) = (record.cigar(), record.data());
        let tag = || data.get(&Tag::CELL_BARCODE_ID).transpose();
        if let Some(read) = parse_read(&record, &header, cigar.iter(), tag, collector)? {
            pairing.add(read, collector);
        }
    }
    pairing.finish(collector);
    Ok(())
}

/// What a fragment needs from a primary alignment.
#[derive(Clone, Copy)]
pub struct AlignedRead {
    name_hash: u64,
    reference_index: usize,
    /// The 5' end: the start of a plus-strand read, or the half-open end of a minus-strand one.
    position: u64,
    is_minus_strand: bool,
    is_paired: bool,
    passes_filters: bool,
    /// Set for a pair's first read only.
    barcode: Option<Barcode>,
}

/// Returns `None` for a record that is not a primary alignment.
pub fn parse_read<'r>(
    record: &'r impl Record,
    header: &Header,
    cigar: impl Iterator<Item = io::Result<Op>>,
    get_barcode_tag: impl FnOnce() -> io::Result<Option<Value<'r>>>,
    collector: &Collector,
) -> io::Result<Option<AlignedRead>> {
    let flags = record.flags()?;
    if flags.is_unmapped() || flags.is_secondary() || flags.is_supplementary() {
        return Ok(None);
    }
    let (Some(reference_index), Some(start)) =
        (record.reference_sequence_id(header).transpose()?, record.alignment_start().transpose()?)
    else {
        return Ok(None);
    };
    let (mut span, mut clips) = (0, [0, 0]);
    for operation in cigar {
        let operation = operation?;
        match operation.kind() {
            Kind::SoftClip if collector.selection.extend_soft_clips => {
                clips[usize::from(span > 0)] += operation.len();
            }
            kind if kind.consumes_reference() => span += operation.len(),
            _ => {}
        }
    }
    let (start, is_minus_strand) = (start.get() - 1, flags.is_reverse_complemented());
    let position =
        if is_minus_strand { start + span + clips[1] } else { start.saturating_sub(clips[0]) };
    // A mapping quality of 255, which STAR gives unique reads, is reported as missing.
    let mapq = record.mapping_quality().transpose()?.map_or(u8::MAX, |quality| quality.get());
    let is_paired = flags.is_segmented();
    let is_proper = if is_paired { flags.is_properly_segmented() } else { !flags.is_duplicate() };
    let passes_filters = is_proper && !flags.is_qc_fail() && mapq >= collector.selection.min_mapq;
    let name: &[u8] = record.name().map_or(b"", |name| name);
    let mut barcode = None;
    if passes_filters && (!is_paired || flags.is_first_segment()) {
        barcode = collector.find_barcode(match get_barcode_tag()? {
            Some(Value::String(tag)) => tag,
            _ => get_name_barcode(name, !collector.selection.groups.is_empty()),
        });
    }
    // An improper pair is counted once, by its first read.
    Ok((is_proper || !flags.is_last_segment()).then_some(AlignedRead {
        name_hash: xxh3_64(name),
        reference_index,
        position: position as u64,
        is_minus_strand,
        // An improper pair's mate may be far away, so it is not awaited.
        is_paired: is_paired && is_proper,
        passes_filters,
        barcode,
    }))
}

/// Returns the name's first field if it is a barcode. In bulk data it names the instrument.
fn get_name_barcode(name: &[u8], expects_barcodes: bool) -> &[u8] {
    let field = &name[..memchr::memchr(b':', name).unwrap_or(0)];
    let base_count = field.iter().take_while(|byte| b"ACGTN".contains(byte)).count();
    if expects_barcodes || base_count >= MIN_BARCODE_LENGTH { field } else { b"" }
}

/// The reads whose mates have not been seen.
pub struct Pairing {
    /// The genome's index of each reference sequence in the header.
    contigs: Vec<Option<usize>>,
    pending: IntMap<u64, AlignedRead>,
}

impl Pairing {
    /// Matches the header's reference sequences to the genome's contigs.
    pub fn from_header(header: &Header, collector: &Collector) -> ReadResult<Self> {
        let mut contigs = Vec::new();
        for (name, reference) in header.reference_sequences() {
            let (contig, length) = (collector.find_contig(name), reference.length().get() as u64);
            let has_windows = |index| collector.selection.windows.iter().any(|w| w.0 == index);
            // Builds of one assembly differ in chrM, so only contigs with peaks must agree.
            if let Some(index) = contig
                && let expected = collector.selection.contigs[index].1
                && expected != length
                && has_windows(index)
            {
                return Err(ReadError::Input(format!(
                    "{name} has {length} bases in the header, but {expected} in the genome; \
                     the reads are aligned to another assembly"
                )));
            }
            contigs.push(contig);
        }
        Ok(Self { contigs, pending: IntMap::default() })
    }

    pub fn add(&mut self, read: AlignedRead, collector: &mut Collector) {
        let mut ends = [None, None];
        ends[usize::from(read.is_minus_strand)] = Some(read.position);
        let (mut is_valid, mut barcode) = (read.passes_filters, read.barcode);
        if read.is_paired {
            let mate = match self.pending.entry(read.name_hash) {
                Entry::Occupied(entry) => entry.remove(),
                Entry::Vacant(entry) => {
                    entry.insert(read);
                    return;
                }
            };
            ends[usize::from(mate.is_minus_strand)] = Some(mate.position);
            barcode = barcode.or(mate.barcode);
            is_valid &= mate.passes_filters
                && mate.reference_index == read.reference_index
                && mate.is_minus_strand != read.is_minus_strand;
        }
        match is_valid {
            true => {
                let contig = self.contigs.get(read.reference_index).copied().flatten();
                collector.add(contig, ends, barcode);
            }
            false => collector.statistics.filtered_count += 1,
        }
    }

    /// Counts the reads whose mates are absent from the file.
    pub fn finish(self, collector: &mut Collector) {
        collector.statistics.filtered_count += self.pending.len() as u64;
    }
}
