//! Formats rows as lines of text.
//!
//! The cells of each batch of rows are formatted column by column, in tight loops, and then joined.

use std::ops::Range;

use super::cells::{Cells, STRIDE, Span};
use super::layout::{Layout, Warning};
use super::rows::Rows;
use super::table::Table;

/// The number of rows whose cells fit in the L1 cache together.
const BATCH_SIZE: usize = 64;

/// Formats `rows` as lines.
pub fn format_lines(layout: &Layout, rows: &Rows, warnings: &mut Vec<Warning>) -> Vec<u8> {
    let mut output = Vec::with_capacity(rows.row_count() * (8 * layout.entries.len() + 8));
    for (table, rows) in rows.chunks() {
        append_lines(layout, table, rows, &mut output, warnings);
    }
    output
}

fn append_lines(
    layout: &Layout,
    table: &Table,
    rows: Range<usize>,
    output: &mut Vec<u8>,
    warnings: &mut Vec<Warning>,
) {
    let entries = layout.entries.iter();
    let mut columns: Vec<_> = entries
        .map(|entry| Cells::new(entry, &table.0[entry.column], BATCH_SIZE.min(rows.len())))
        .collect();
    let suffix = [layout.suffix.as_bytes(), &[0; STRIDE]].concat();
    // One array of spans per column, and a final one for the row suffix.
    let mut spans =
        vec![[Span { start: 0, length: layout.suffix.len() }; BATCH_SIZE]; columns.len() + 1];
    for first in rows.clone().step_by(BATCH_SIZE) {
        let batch = first..rows.end.min(first + BATCH_SIZE);
        for (cells, spans) in columns.iter_mut().zip(&mut spans) {
            cells.fill(batch.clone(), &mut spans[..batch.len()], warnings);
        }
        let texts: Vec<_> = columns.iter().map(Cells::text).chain([&suffix[..]]).collect();
        join_cells(&texts, &spans, batch.len(), output);
    }
}

fn join_cells(texts: &[&[u8]], spans: &[[Span; BATCH_SIZE]], count: usize, output: &mut Vec<u8>) {
    let total: usize = spans.iter().flat_map(|spans| &spans[..count]).map(|s| s.length).sum();
    let old_length = output.len();
    output.resize(old_length + total + STRIDE, 0);
    let mut tail = &mut output[old_length..];
    for row in 0..count.min(BATCH_SIZE) {
        for (text, spans) in texts.iter().zip(spans) {
            let Span { start, length } = spans[row];
            // A fixed-size copy is one instruction. The next cell overwrites the excess.
            if length <= STRIDE {
                tail[..STRIDE].copy_from_slice(&text[start..start + STRIDE]);
            } else {
                tail[..length].copy_from_slice(&text[start..start + length]);
            }
            tail = &mut tail[length..];
        }
    }
    output.truncate(old_length + total);
}
