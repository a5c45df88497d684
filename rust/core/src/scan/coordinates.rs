//! Converts hits from region coordinates to genome coordinates.

use super::hits::Hits;
use super::search::Strands;

/// The genome coordinates of the records.
#[derive(Debug, Clone, Default)]
pub struct RegionCoordinates {
    /// The start of each record on its contig.
    pub origins: Vec<i64>,
    /// Whether each record is on the minus strand. Empty if strands are not filtered.
    pub is_minus_strand: Vec<bool>,
    /// The requested strands of each motif, relative to the record's strand.
    pub strands: Vec<Strands>,
}

impl RegionCoordinates {
    /// Shifts the hits to genome coordinates and drops those on unrequested strands.
    pub(super) fn apply(&self, hits: &mut Hits) {
        let records: Vec<_> = hits.iter_records().map(|record| record as usize).collect();
        for ((start, end), &record) in hits.start.iter_mut().zip(&mut hits.end).zip(&records) {
            *start += self.origins[record];
            *end += self.origins[record];
        }
        if !self.is_minus_strand.is_empty() {
            let is_requested = |(hit, &record): (usize, &usize)| {
                let is_antisense = (hits.strand[hit] == 1) != self.is_minus_strand[record];
                self.strands[hits.motif[hit] as usize].minus_flags().contains(&is_antisense)
            };
            let keep: Vec<_> = records.iter().enumerate().map(is_requested).collect();
            hits.retain(&keep);
        }
    }
}
