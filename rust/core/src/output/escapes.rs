//! Escaping of characters that are special in each format.

use std::borrow::Cow;
use std::fmt::Write;

/// An escaping scheme.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Escape {
    /// Tabs and line terminators become `\t`, `\n` and `\r`, for formats without quoting.
    Backslash,
    /// Quoted if necessary, in a table with this separator.
    Quoted(u8),
    /// As `Quoted`, with an apostrophe before text that a spreadsheet would evaluate as a formula.
    Cell(u8),
    /// Whitespace becomes an underscore, since genome browsers split at any whitespace.
    Token,
    /// GFF3's first column.
    Seqid,
    /// A key or value in GFF3's last column.
    Attribute,
}

impl Escape {
    /// Escapes `text`, borrowing it if it needs no change.
    pub fn apply(self, text: &str) -> Cow<'_, str> {
        let contains = |predicate: fn(u8) -> bool| text.bytes().any(predicate);
        match self {
            // BED has no quoting, but table readers take a leading quote as an opening one.
            Self::Backslash | Self::Token if text.trim_start().starts_with('"') => {
                quote(&self.apply(&format!("_{text}"))[1..])
            }
            Self::Backslash if contains(|byte| matches!(byte, b'\t' | b'\n' | b'\r')) => {
                text.replace('\t', "\\t").replace('\n', "\\n").replace('\r', "\\r").into()
            }
            Self::Cell(separator) if needs_apostrophe(text) => {
                Self::Quoted(separator).apply(&format!("'{text}")).into_owned().into()
            }
            // In CSV, an empty string without quotes would be parsed as null.
            Self::Quoted(separator) | Self::Cell(separator)
                if (text.is_empty() && separator == b',')
                    || text.bytes().any(|byte| [separator, b'"', b'\n', b'\r'].contains(&byte)) =>
            {
                quote(text)
            }
            Self::Token if text.contains(char::is_whitespace) => {
                text.split_whitespace().collect::<Vec<_>>().join("_").into()
            }
            Self::Seqid if !text.chars().all(is_seqid_char) => percent_encode(text, b":^*$@!+?|"),
            Self::Attribute
                if contains(|byte| byte.is_ascii_control() || b";=&,%".contains(&byte)) =>
            {
                percent_encode(text, b" :/()+|")
            }
            _ => text.into(),
        }
    }
}

fn quote(text: &str) -> Cow<'static, str> {
    format!("\"{}\"", text.replace('"', "\"\"")).into()
}

/// Removes the apostrophe that [`Escape::Cell`] adds.
pub fn unescape_formula(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| needs_apostrophe(text)).unwrap_or(cell)
}

/// Text that looks like an escaped formula is escaped too, so that the escape is reversible.
fn needs_apostrophe(text: &str) -> bool {
    is_formula(text.trim_start_matches('\'').trim_start())
}

/// Returns whether a spreadsheet would evaluate `text`. It evaluates no number, no name such as
/// `-35_box`, and no bare signs such as `+/-`.
fn is_formula(text: &str) -> bool {
    let Some(operand) = text.strip_prefix(['+', '-']) else { return text.starts_with(['=', '@']) };
    let is_numbered_name = operand.starts_with(|c: char| c.is_ascii_digit())
        && operand.chars().all(|c| c.is_alphanumeric() || "_., %".contains(c));
    let is_only_signs = operand.chars().all(|c| "+-/.".contains(c));
    !(is_numbered_name || is_only_signs || text.parse::<f64>().is_ok())
}

fn is_seqid_char(c: char) -> bool {
    c.is_alphanumeric() || "_.:^*$@!+?|-".contains(c)
}

/// Percent-encodes all bytes except URL-unreserved ones and those in `safe`.
fn percent_encode(text: &str, safe: &[u8]) -> Cow<'static, str> {
    let mut encoded = String::new();
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"_.-~".contains(&byte) || safe.contains(&byte) {
            encoded.push(byte.into());
        } else {
            write!(encoded, "%{byte:02X}").expect("writing to a String cannot fail");
        }
    }
    encoded.into()
}
