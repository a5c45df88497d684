//! CRAM, decoded against the provided genome. It never uses `REF_PATH` or the network.

use std::collections::HashMap;
use std::io::{self, BufReader};
use std::sync::Mutex;

use noodles_cram::io::reader::Container;
use noodles_fasta::record::Definition;
use noodles_fasta::repository::{Adapter, Repository};
use noodles_sam::Header;
use noodles_sam::alignment::Record;
use noodles_sam::alignment::record::data::field::Tag;
use noodles_sam::header::record::value::map::header::{sort_order, tag};

use super::alignments::{AlignedRead, Pairing, parse_read};
use super::collector::Collector;
use super::{GenomeOpener, ReadError, ReadResult};
use crate::error::Result;
use crate::io::Input;
use crate::io::genome::{Genome, normalize_name};
use crate::parallel::{Job, lock};

pub fn read_cram(
    input: Input,
    collector: &mut Collector,
    open_genome: GenomeOpener,
    job: &Job,
) -> ReadResult<()> {
    let mut reader = noodles_cram::io::Reader::new(BufReader::new(input));
    let header = reader.read_header()?;
    let mut pairing = Pairing::from_header(&header, collector)?;
    let aliases = collector.selection.aliases.clone();
    let repository = Repository::new(GenomeAdapter { open_genome, aliases, cursor: None.into() });
    let order = header.header().and_then(|line| line.other_fields().get(&tag::SORT_ORDER));
    let is_sorted = order.is_some_and(|order| order == sort_order::COORDINATE);
    let mut is_finished = false;
    while !is_finished {
        let mut containers = Vec::new();
        while !is_finished && containers.len() < 2 * job.thread_count() {
            let mut container = Container::default();
            is_finished = reader.read_container(&mut container)? == 0;
            containers.extend((!is_finished).then_some(container));
        }
        let decode = |i: usize| Ok(decode_reads(&containers[i], &header, &repository, collector));
        for reads in job.map(containers.len(), decode).map_err(io::Error::other)? {
            let reads = reads.map_err(|error| {
                ReadError::Input(format!(
                    "cannot be decoded with this genome ({error}); expected the reference that \
                     the file was written with"
                ))
            })?;
            reads.into_iter().for_each(|read| pairing.add(read, collector));
        }
        // A sorted file does not return to a contig, so memory stays at about one contig.
        if is_sorted && repository.len() > 1 {
            repository.clear();
        }
    }
    pairing.finish(collector);
    Ok(())
}

fn decode_reads(
    container: &Container,
    header: &Header,
    repository: &Repository,
    collector: &Collector,
) -> io::Result<Vec<AlignedRead>> {
    let compression = container.compression_header()?;
    let mut reads = Vec::new();
    for slice in container.slices() {
        let slice = slice?;
        let (core, external) = slice.decode_blocks()?;
        let records = slice.records(repository.clone(), header, &compression, &core, &external)?;
        for record in &records {
            let (cigar, data) = (record.cigar(), record.data());
            let tag = || data.get(&Tag::CELL_BARCODE_ID).transpose();
            reads.extend(parse_read(&record, header, cigar.iter(), tag, collector)?);
        }
    }
    Ok(reads)
}

/// Reads contigs on request. It continues from the previous one, so that requests in the genome's
/// order take one pass even without an index.
struct GenomeAdapter {
    open_genome: GenomeOpener,
    aliases: HashMap<String, String>,
    cursor: Mutex<Option<Box<dyn Genome>>>,
}

impl GenomeAdapter {
    fn read_contig(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let key = normalize_name(name, &self.aliases);
        let mut cursor = lock(&self.cursor);
        for _ in 0..2 {
            let mut genome = cursor.take().map_or_else(&self.open_genome, Ok)?;
            while let Some(contig) = genome.next_contig()? {
                let mut bases = Vec::new();
                let is_match = normalize_name(&contig, &self.aliases) == key;
                if is_match {
                    genome.read(0..u64::from(u32::MAX), &mut bases)?;
                }
                genome.finish_contig()?;
                if is_match {
                    bases.make_ascii_uppercase();
                    *cursor = Some(genome);
                    return Ok(Some(bases));
                }
            }
        }
        Ok(None)
    }
}

impl Adapter for GenomeAdapter {
    fn get(&mut self, name: &[u8]) -> Option<io::Result<noodles_fasta::Record>> {
        let name = String::from_utf8_lossy(name);
        // `None` would make noodles panic.
        Some(match self.read_contig(&name) {
            Ok(Some(bases)) => {
                Ok(noodles_fasta::Record::new(Definition::new(&*name, None), bases.into()))
            }
            Ok(None) => Err(io::Error::other(format!("the genome has no {name}"))),
            Err(error) => Err(io::Error::other(error)),
        })
    }
}
