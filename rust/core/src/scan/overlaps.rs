//! Resolves overlaps between hits of the same motif in favor of the best hit.

use crate::sort::counting_sort;

/// The outcome of overlap resolution for one hit.
#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum OverlapStatus {
    /// A better, kept hit overlaps it.
    Dropped,
    /// No better, kept hit overlaps it.
    Kept,
    /// The outcome depends on hits in later batches.
    Undecided,
}

/// Hits in order of record and start.
#[allow(missing_docs, reason = "as in `Hits`")]
pub struct Columns<'a> {
    pub record: &'a [i64],
    pub start: &'a [i64],
    pub end: &'a [i64],
    pub motif: &'a [u32],
    pub score: &'a [f32],
}

impl Columns<'_> {
    /// Visits each motif's hits by descending score, earlier hits first on ties, and keeps those
    /// that overlap no kept hit on either strand. Unless `is_final`, more hits may follow.
    pub fn resolve_overlaps(&self, is_final: bool) -> Vec<OverlapStatus> {
        let mut statuses = vec![OverlapStatus::Dropped; self.start.len()];
        let Some(last_hit) = statuses.len().checked_sub(1) else { return statuses };
        let overlaps = |a: usize, b: usize| {
            self.record[a] == self.record[b] && self.start[a.max(b)] < self.end[a.min(b)]
        };
        let (mut by_motif, mut ranked) = (Vec::new(), Vec::new());
        let motif_count = self.motif.iter().max().map_or(0, |&max| max as usize + 1);
        counting_sort(self.motif, &mut by_motif, &mut Vec::new(), motif_count, |i, &m| {
            (m as usize, i)
        });
        for chain in by_motif.chunk_by(|&a, &b| self.motif[a] == self.motif[b] && overlaps(a, b)) {
            ranked.clear();
            ranked.extend(0..chain.len());
            ranked.sort_by(|&a, &b| self.score[chain[b]].total_cmp(&self.score[chain[a]]));
            for &index in &ranked {
                // Worse hits are not visited yet and still count as dropped.
                let hit = chain[index];
                let before = chain[..index].iter().rev().take_while(|&&other| overlaps(other, hit));
                let after = chain[index + 1..].iter().take_while(|&&other| overlaps(other, hit));
                let neighbors = before.chain(after).map(|&other| statuses[other]);
                let has_neighbor = |status| neighbors.clone().any(|other| other == status);
                statuses[hit] = if has_neighbor(OverlapStatus::Kept) {
                    OverlapStatus::Dropped
                } else if (!is_final && overlaps(hit, last_hit))
                    || has_neighbor(OverlapStatus::Undecided)
                {
                    OverlapStatus::Undecided
                } else {
                    OverlapStatus::Kept
                };
            }
        }
        statuses
    }
}
