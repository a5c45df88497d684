//! Sequenced fragments from BAM, CRAM and fragment files, in any order.

mod alignments;
mod collector;
mod cram;
mod text;

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

pub use collector::{Fragment, Fragments, MAX_LENGTH, Statistics};

use super::genome::{Contig, Genome};
use super::{bgzip, decompress, format_path, open_raw, peek, wrap_error};
use crate::error::{Error, Result};
use crate::parallel::Job;
use collector::Collector;

/// A contig index and a range on that contig.
pub type Window = (usize, Range<u64>);

/// Opens the genome from its start. CRAM files need its bases.
pub type GenomeOpener = Box<dyn Fn() -> Result<Box<dyn Genome>> + Send + Sync>;

/// Which fragments to keep.
pub struct Selection {
    /// All contigs of the genome.
    pub contigs: Vec<Contig>,
    /// Maps other contig names to a common key.
    pub aliases: HashMap<String, String>,
    /// Only fragments with an end near one of these are stored.
    pub windows: Vec<Window>,
    /// The group of each barcode. If there are any, other barcodes are skipped.
    pub groups: ahash::AHashMap<Vec<u8>, u16>,
    /// The minimum mapping quality of each read.
    pub min_mapq: u8,
    /// Whether a read's 5' end includes its soft-clipped bases.
    pub extend_soft_clips: bool,
}

/// Streams a file once, and returns its distinct fragments near the selection's windows.
pub fn read_fragments(
    path: &Path,
    selection: &Selection,
    open_genome: GenomeOpener,
    job: &Job,
) -> Result<Fragments> {
    let (header, input) = peek(open_raw(path, job)?, 16, path)?;
    let input = match bgzip::is_header(&header) {
        true => Box::new(bgzip::ParallelReader::new(input, job)),
        false => decompress(input, path)?,
    };
    let (magic, input) = peek(input, 4, path)?;
    let mut collector = Collector::new(selection)?;
    let result = match &magic[..] {
        b"BAM\x01" => alignments::read_bam(input, &mut collector),
        b"CRAM" => cram::read_cram(input, &mut collector, open_genome, job),
        _ => text::read_lines(input, &mut collector),
    };
    job.check_cancelled()?;
    match result {
        Ok(()) => collector.finish(job),
        Err(ReadError::Io(error)) => Err(wrap_error(error, path)),
        Err(ReadError::Input(message)) => {
            Err(Error::Input(message).with_location(format_path(path)))
        }
    }
}

/// An error that does not yet name its file.
#[derive(Debug, thiserror::Error)]
enum ReadError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("{0}")]
    Input(String),
}

type ReadResult<T> = std::result::Result<T, ReadError>;
