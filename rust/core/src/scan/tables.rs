//! Converts hits to output tables.

use std::sync::Arc;

use super::hits::Hits;
use crate::output::{Column, Field, Labels, Table};

/// The labels of motifs and records.
#[derive(Debug, Clone)]
pub struct HitLabels {
    /// The identifier of each motif.
    pub ids: Arc<Labels>,
    /// The name of each motif.
    pub names: Arc<Labels>,
    /// The column `sequence`.
    pub sequences: RecordNames,
    /// The column `region`, if the records are regions.
    pub regions: Option<Column>,
}

/// The source of record names.
#[derive(Debug, Clone)]
pub enum RecordNames {
    /// The names in the input file.
    FromFile,
    /// The record indices.
    Indices,
    /// A column with a row for each record.
    Provided(Column),
}

impl HitLabels {
    /// Builds a table with the columns in `fields`, which must be scan columns.
    pub(super) fn build_table(&self, mut hits: Hits, fields: &[Field]) -> Table {
        use std::mem::take;
        let column = |field: &Field| match field.name.as_str() {
            "sequence" => expand_labels(self.take_sequence_names(&mut hits), &hits),
            "region" => {
                let regions = self.regions.as_ref().expect("the records are regions");
                expand_labels(look_up_labels(regions, &hits), &hits)
            }
            "start" => Column::Integers(take(&mut hits.start), Vec::new()),
            "end" => Column::Integers(take(&mut hits.end), Vec::new()),
            "motif" => Column::Strings(Arc::clone(&self.ids), hits.motif.clone()),
            "name" => Column::Strings(Arc::clone(&self.names), hits.motif.clone()),
            "strand" => {
                let signs = Labels::from_iter([Some("+"), Some("-")]);
                Column::Strings(Arc::new(signs), hits.strand.iter().map(|&s| s.into()).collect())
            }
            "score" => Column::Singles(take(&mut hits.score), Vec::new()),
            "pvalue" => Column::Doubles(take(&mut hits.pvalue), Vec::new()),
            "matched" => {
                let codes = (0..hits.motif.len() as u32).collect();
                Column::Strings(Arc::new(parse_labels(take(&mut hits.matched))), codes)
            }
            "index" => {
                Column::Integers(hits.iter_records().map(|r| r as i64).collect(), Vec::new())
            }
            other => unreachable!("a scan has no column {other}"),
        };
        Table(fields.iter().map(column).collect())
    }

    fn take_sequence_names(&self, hits: &mut Hits) -> Labels {
        match &self.sequences {
            RecordNames::FromFile => parse_labels(std::mem::take(&mut hits.names)),
            RecordNames::Provided(names) => look_up_labels(names, hits),
            RecordNames::Indices => {
                let (mut labels, mut digits) = (Labels::default(), itoa::Buffer::new());
                hits.records.iter().for_each(|&record| labels.push(Some(digits.format(record))));
                labels
            }
        }
    }
}

fn parse_labels(bytes: Vec<u8>) -> Labels {
    Labels::from_lines(String::from_utf8(bytes).expect("readers validate names as UTF-8"))
}

/// Returns the labels of the records that have hits.
fn look_up_labels(names: &Column, hits: &Hits) -> Labels {
    hits.records.iter().map(|&record| names.get_string(record as usize)).collect()
}

/// Builds a column with the label of each hit's record.
fn expand_labels(labels: Labels, hits: &Hits) -> Column {
    let mut codes = Vec::with_capacity(hits.motif.len());
    for (code, &count) in (0..).zip(&hits.counts) {
        codes.resize(codes.len() + count as usize, code);
    }
    Column::Strings(Arc::new(labels), codes)
}
