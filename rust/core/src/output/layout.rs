//! The row layout of each text format.

use super::escapes::Escape;
use super::table::{Field, Kind};
use super::writer::Settings;
use crate::error::{Error, Result};

/// The format of a file.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    /// Tab-separated values.
    Tsv,
    /// Tab-separated values without a header.
    HeaderlessTsv,
    /// Comma-separated values.
    Csv,
    /// Apache Parquet.
    Parquet,
    /// Hits as BED6.
    Bed,
    /// Hits as GFF3 features, with all other columns as attributes.
    Gff3,
    /// Hits in the ten columns of FIMO.
    Fimo,
}

/// A warning about a label.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Warning {
    /// The label contains a tab or line terminator, which BED cannot quote.
    Escaped(String),
    /// BED readers treat the rows of a sequence with this name as comments.
    CommentLike(String),
}

/// The text format of a number.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum NumberFormat {
    Exact,
    /// A start coordinate, converted to one-based.
    OneBased,
    /// Three significant digits, rounded up.
    Probability,
    /// A p-value, converted to a BED score.
    BedScore,
}

/// One column's part of a row.
#[derive(Debug, Clone)]
pub struct Entry {
    /// The text before the value, including the separator.
    pub prefix: String,
    pub column: usize,
    pub kind: Kind,
    pub format: NumberFormat,
    pub escape: Escape,
    /// Whether a null also omits the prefix.
    pub optional: bool,
}

impl Entry {
    /// Returns the warning for `label`, if any.
    pub fn check_label(&self, label: &str) -> Option<Warning> {
        let starts_bed_row = self.escape == Escape::Token && self.prefix.is_empty();
        let is_comment =
            || ["#", "track", "browser"].iter().any(|prefix| label.starts_with(prefix));
        if starts_bed_row && (label.is_empty() || is_comment()) {
            return Some(Warning::CommentLike(label.into()));
        }
        (self.escape == Escape::Backslash && label.contains(['\t', '\n', '\r']))
            .then(|| Warning::Escaped(label.into()))
    }
}

/// A text format applied to the columns of a table.
#[derive(Debug, Clone, Default)]
pub struct Layout {
    pub header: String,
    pub entries: Vec<Entry>,
    /// The text after the last entry, including the line feed.
    pub suffix: String,
}

const TSV_CELL: Escape = Escape::Cell(b'\t');

const FIMO_COLUMNS: [(&str, &str); 10] = [
    ("motif_id", "motif"),
    ("motif_alt_id", "name"),
    ("sequence_name", "sequence"),
    ("start", "start"),
    ("stop", "end"),
    ("strand", "strand"),
    ("score", "score"),
    ("p-value", "pvalue"),
    ("q-value", "qvalue"),
    ("matched_sequence", "matched"),
];

/// The leading GFF3 attributes, each with its source column.
const GFF3_ATTRIBUTES: [(&str, &str); 6] = [
    ("Name", "motif"),
    ("Alias", "name"),
    ("pvalue", "pvalue"),
    ("qvalue", "qvalue"),
    ("region", "region"),
    ("sequence", "matched"),
];

impl Layout {
    /// Builds the layout for `settings.format`. Parquet has an empty layout.
    pub fn new(fields: &[Field], settings: &Settings) -> Result<Self> {
        let mut builder =
            Builder { fields, is_hit_table: settings.is_hit_table, layout: Self::default() };
        match settings.format {
            Format::Tsv => builder.add_delimited("\t", TSV_CELL),
            Format::HeaderlessTsv => builder.add_all_columns("\t", Escape::Backslash),
            Format::Csv => builder.add_delimited(",", Escape::Cell(b',')),
            Format::Bed => builder.add_bed()?,
            Format::Gff3 => builder.add_gff3(&settings.metadata)?,
            Format::Fimo => builder.add_fimo()?,
            Format::Parquet => {}
        }
        builder.add_literal("\n");
        Ok(builder.layout)
    }
}

/// Builds a layout from left to right. Literals accumulate in `suffix` until the next entry.
struct Builder<'a> {
    fields: &'a [Field],
    is_hit_table: bool,
    layout: Layout,
}

impl Builder<'_> {
    fn add_literal(&mut self, text: &str) -> &mut Self {
        self.layout.suffix.push_str(text);
        self
    }

    fn find_column(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.name == name)
    }

    fn add_entry(&mut self, column: usize, escape: Escape) -> &mut Entry {
        let Field { ref name, kind } = self.fields[column];
        let is_rounded = self.is_hit_table && matches!(name.as_str(), "pvalue" | "qvalue");
        let format = if is_rounded { NumberFormat::Probability } else { NumberFormat::Exact };
        let escape = match (kind, escape) {
            (Kind::Formatted, Escape::Cell(separator)) => Escape::Quoted(separator),
            _ => escape,
        };
        let prefix = std::mem::take(&mut self.layout.suffix);
        self.layout.entries.push(Entry { prefix, column, kind, format, escape, optional: false });
        self.layout.entries.last_mut().expect("an entry was just pushed")
    }

    /// Adds a column that the format requires, and validates its type.
    fn add_required(&mut self, name: &str, escape: Escape) -> Result<&mut Entry> {
        let missing_error = || Error::Input(format!("hits have no column '{name}'"));
        let entry = self.add_entry(self.find_column(name).ok_or_else(missing_error)?, escape);
        let is_valid = match name {
            "start" => matches!(entry.kind, Kind::Signed(_) | Kind::Unsigned(_)),
            "pvalue" => matches!(entry.kind, Kind::Single | Kind::Double),
            _ => true,
        };
        let expected = if name == "start" { "integers" } else { "floats" };
        let kind = entry.kind;
        let type_error =
            || Error::Input(format!("column '{name}' must be {expected}, got {kind:?}"));
        is_valid.then_some(entry).ok_or_else(type_error)
    }

    fn add_delimited(&mut self, separator: &str, escape: Escape) {
        let names: Vec<_> = self.fields.iter().map(|field| escape.apply(&field.name)).collect();
        self.layout.header = names.join(separator) + "\n";
        self.add_all_columns(separator, escape);
    }

    fn add_all_columns(&mut self, separator: &str, escape: Escape) {
        for column in 0..self.fields.len() {
            self.add_literal(if column > 0 { separator } else { "" }).add_entry(column, escape);
        }
    }

    fn add_bed(&mut self) -> Result<()> {
        self.add_required("sequence", Escape::Token)?;
        for name in ["start", "end", "motif"] {
            self.add_literal("\t").add_required(name, Escape::Token)?;
        }
        self.add_literal("\t").add_required("pvalue", Escape::Token)?.format =
            NumberFormat::BedScore;
        self.add_literal("\t").add_required("strand", Escape::Token)?;
        Ok(())
    }

    fn add_gff3(&mut self, metadata: &[(String, String)]) -> Result<()> {
        self.layout.header = "##gff-version 3\n".into();
        for (key, value) in metadata {
            let (key, value) = (Escape::Token.apply(key), Escape::Backslash.apply(value));
            self.layout.header += &format!("#!{key} {value}\n");
        }
        self.add_required("sequence", Escape::Seqid)?;
        self.add_literal("\tmotifscan\tTF_binding_site\t");
        self.add_required("start", Escape::Backslash)?.format = NumberFormat::OneBased;
        for name in ["end", "score", "strand"] {
            self.add_literal("\t").add_required(name, Escape::Backslash)?;
        }
        self.add_literal("\t.\tName=").add_required("motif", Escape::Attribute)?;
        let remaining = self.fields.iter().map(|field| (&*field.name, &*field.name));
        for (key, name) in GFF3_ATTRIBUTES.into_iter().chain(remaining) {
            let is_new = |&column: &usize| self.layout.entries.iter().all(|e| e.column != column);
            if let Some(column) = self.find_column(name).filter(is_new) {
                self.add_literal(&format!(";{}=", Escape::Attribute.apply(key)));
                self.add_entry(column, Escape::Attribute).optional = true;
            }
        }
        Ok(())
    }

    fn add_fimo(&mut self) -> Result<()> {
        self.layout.header = FIMO_COLUMNS.map(|(header, _)| header).join("\t") + "\n";
        for (index, (_, name)) in FIMO_COLUMNS.into_iter().enumerate() {
            self.add_literal(if index > 0 { "\t" } else { "" });
            match name {
                "start" => {
                    self.add_required(name, Escape::Backslash)?.format = NumberFormat::OneBased
                }
                "qvalue" | "matched" if self.find_column(name).is_none() => {}
                _ => _ = self.add_required(name, TSV_CELL)?,
            }
        }
        Ok(())
    }
}
