//! Formats the cells of one column as text.

use std::ops::Range;

use super::layout::{Entry, NumberFormat, Warning};
use super::number_format::{
    Slot, write_bed_score, write_boolean, write_f32, write_float, write_probability, write_signed,
    write_unsigned,
};
use super::table::{Column, Kind};

/// The copy size in bytes. At least this many readable bytes must follow each cell.
pub const STRIDE: usize = 16;

/// The location of a cell in a text buffer.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub start: usize,
    pub length: usize,
}

/// Formats the cells of an entry, each with its prefix, one batch of rows at a time.
pub struct Cells<'a> {
    entry: &'a Entry,
    column: &'a Column,
    /// The labels used so far, or the numbers of the current batch.
    text: Vec<u8>,
    /// The span of each label, cached on first use.
    labels: Vec<Option<Span>>,
}

impl<'a> Cells<'a> {
    /// Creates a formatter for batches of at most `batch_size` rows.
    pub fn new(entry: &'a Entry, column: &'a Column, batch_size: usize) -> Self {
        let (mut text, labels) = match column {
            Column::Strings(labels, _) => (Vec::new(), vec![None; labels.len()]),
            _ => (
                [entry.prefix.as_bytes(), &Slot::default()].concat().repeat(batch_size),
                Vec::new(),
            ),
        };
        text.extend([0; STRIDE]);
        Self { entry, column, text, labels }
    }

    /// Returns the buffer that the spans refer to.
    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// Sets `spans` to the cells of `rows`, formatting those that are not cached.
    pub fn fill(&mut self, rows: Range<usize>, spans: &mut [Span], warnings: &mut Vec<Warning>) {
        let nulls = self.column.nulls(rows.clone());
        match self.column {
            Column::Strings(labels, codes) => {
                for (span, &code) in spans.iter_mut().zip(&codes[rows]) {
                    let label = || labels.get(code as usize);
                    let append = || append_label(self.entry, label(), &mut self.text, warnings);
                    *span = *self.labels[code as usize].get_or_insert_with(append);
                }
            }
            Column::Integers(values, _) => self.format_integers(&values[rows], spans),
            Column::Singles(values, _) => self.format_floats(&values[rows], spans, write_f32),
            Column::Doubles(values, _) => self.format_floats(&values[rows], spans, write_float),
        }
        for (span, _) in spans.iter_mut().zip(nulls).filter(|(_, is_null)| **is_null) {
            span.length = if self.entry.optional { 0 } else { self.entry.prefix.len() };
        }
    }

    fn format_integers(&mut self, values: &[i64], spans: &mut [Span]) {
        let shift = i64::from(self.entry.format == NumberFormat::OneBased);
        match self.entry.kind {
            Kind::Boolean => self.format_numbers(values, spans, write_boolean),
            Kind::Unsigned(_) => self.format_numbers(values, spans, |value, slot| {
                write_unsigned(value.wrapping_add(shift) as u64, slot)
            }),
            _ => self.format_numbers(values, spans, |value, slot| {
                write_signed(value.wrapping_add(shift), slot)
            }),
        }
    }

    fn format_floats<F: Copy + Into<f64>>(
        &mut self,
        values: &[F],
        spans: &mut [Span],
        write_exact: impl Fn(F, &mut Slot) -> usize,
    ) {
        match self.entry.format {
            NumberFormat::Probability => {
                self.format_numbers(values, spans, |value, slot| {
                    write_probability(value.into(), slot)
                });
            }
            NumberFormat::BedScore => {
                self.format_numbers(values, spans, |value, slot| {
                    write_bed_score(value.into(), slot)
                });
            }
            _ => self.format_numbers(values, spans, write_exact),
        }
    }

    /// Writes each value into its row's fixed-size cell, which already contains the prefix.
    #[inline(never)]
    fn format_numbers<T: Copy>(
        &mut self,
        values: &[T],
        spans: &mut [Span],
        write: impl Fn(T, &mut Slot) -> usize,
    ) {
        let prefix = self.entry.prefix.len();
        let size = prefix + size_of::<Slot>();
        let cells = self.text.chunks_exact_mut(size).enumerate();
        for ((span, &value), (row, cell)) in spans.iter_mut().zip(values).zip(cells) {
            let slot = cell.last_chunk_mut().expect("a cell ends in a slot");
            *span = Span { start: row * size, length: prefix + write(value, slot) };
        }
    }
}

/// Appends the cell of `label` to `text`, before the trailing padding.
#[inline(never)]
fn append_label(
    entry: &Entry,
    label: Option<&str>,
    text: &mut Vec<u8>,
    warnings: &mut Vec<Warning>,
) -> Span {
    let start = text.len() - STRIDE;
    text.truncate(start);
    if label.is_some() || !entry.optional {
        text.extend_from_slice(entry.prefix.as_bytes());
    }
    if let Some(label) = label {
        let escaped = entry.escape.apply(label);
        warnings.extend(entry.check_label(label));
        text.extend_from_slice(escaped.as_bytes());
    }
    let length = text.len() - start;
    text.extend([0; STRIDE]);
    Span { start, length }
}
