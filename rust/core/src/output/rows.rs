//! A sequence of rows from several shared tables, without copies.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::table::{Column, Table};

/// A queue of row ranges.
#[derive(Debug, Default)]
pub struct Rows {
    chunks: VecDeque<(Arc<Table>, Range<usize>)>,
    row_count: usize,
    taken_chunk_count: usize,
}

impl From<Table> for Rows {
    fn from(table: Table) -> Self {
        let (mut this, rows) = (Self::default(), 0..table.row_count());
        this.push_chunk(Arc::new(table), rows);
        this
    }
}

impl Rows {
    /// Appends the rows of `other`.
    pub fn append(&mut self, other: Self) {
        self.taken_chunk_count += other.taken_chunk_count;
        other.chunks.into_iter().for_each(|(table, rows)| self.push_chunk(table, rows));
    }

    fn push_chunk(&mut self, table: Arc<Table>, rows: Range<usize>) {
        if !rows.is_empty() {
            self.row_count += rows.len();
            self.chunks.push_back((table, rows));
        }
    }

    /// Returns the number of rows.
    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// Returns the number of calls to [`Self::take`], including those on appended rows.
    pub(super) fn taken_chunk_count(&self) -> usize {
        self.taken_chunk_count
    }

    /// Removes and returns the first `max_count` rows, or all if there are fewer.
    pub fn take(&mut self, max_count: usize) -> Self {
        let mut taken = Self::default();
        while let Some((table, rows)) = self.chunks.pop_front() {
            let split = rows.start + rows.len().min(max_count - taken.row_count);
            taken.push_chunk(Arc::clone(&table), rows.start..split);
            if split < rows.end {
                self.chunks.push_front((table, split..rows.end));
                break;
            }
        }
        self.row_count -= taken.row_count;
        self.taken_chunk_count += 1;
        taken
    }

    /// Iterates over each table and its row range.
    pub(super) fn chunks(&self) -> impl Iterator<Item = (&Table, Range<usize>)> {
        self.chunks.iter().map(|(table, rows)| (&**table, rows.clone()))
    }

    /// Iterates over column `index` of each table and its row range.
    pub(super) fn column(&self, index: usize) -> impl Iterator<Item = (&Column, Range<usize>)> {
        self.chunks().map(move |(table, rows)| (&table.0[index], rows))
    }
}
