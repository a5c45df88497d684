//! bigWig output.

use std::io;
use std::path::Path;

use bigtools::beddata::BedParserStreamingIterator;
use bigtools::{BigWigWrite, InputSortType, Value};

use super::genome::Contig;
use crate::error::{Error, Result};

/// Writes single-base `values` as (contig index, position, value), sorted within each contig.
pub fn write_bigwig(
    path: &Path,
    contigs: &[Contig],
    values: impl Iterator<Item = (usize, u32, f32)>,
) -> Result<()> {
    let write = || {
        let sizes = contigs.iter().map(|(name, length)| (name.clone(), *length as u32)).collect();
        let mut writer = BigWigWrite::create_file(path, sizes)?;
        writer.options.input_sort_type = InputSortType::START;
        // The caller's thread drives the runtime, so a bounded channel would deadlock.
        writer.options.channel_size = 0;
        let records = values.map(|(contig, start, value)| {
            (contigs[contig].0.as_str(), Value { start, end: start + 1, value })
        });
        let source = BedParserStreamingIterator::wrap_infallible_iter(records, true);
        let runtime = tokio::runtime::Builder::new_current_thread().build()?;
        writer.write(source, runtime).map_err(|error| io::Error::other(error.to_string()))
    };
    write().map_err(|source| Error::Open { path: path.into(), source })
}
