//! Normalizes delimited text into quoted TSV with line numbers, for polars to read.

use std::borrow::Cow;
use std::io::Write;

use crate::error::{self, Error};
use crate::output::escapes::unescape_formula;

/// The rules for splitting lines into cells.
#[derive(Debug, Clone, Copy)]
pub struct Dialect {
    /// The cell separator. A space matches any run of spaces and tabs.
    pub separator: u8,
    /// The number of cells to keep.
    pub column_count: usize,
    /// Whether extra cells are dropped instead of rejected.
    pub truncate: bool,
    /// Whether lines starting with `#`, `track` or `browser` are comments, at any cell count.
    pub skip_comments: bool,
}

/// Converts `text`, which starts at `line`, to quoted TSV: each row's line number and trimmed
/// cells. Skips empty rows and comments. Error messages start with the line number.
///
/// Also returns the bytes consumed: unless `is_last`, a row with an unclosed quote is not consumed.
pub fn normalize_rows(
    text: &str,
    line: usize,
    dialect: Dialect,
    is_last: bool,
) -> error::Result<(Vec<u8>, usize)> {
    let Dialect { separator, column_count, truncate, skip_comments } = dialect;
    let mut reader = Reader { rest: text, separator, line };
    let (mut table, mut row) = (Vec::with_capacity(text.len() + text.len() / 4), Vec::new());
    while !reader.rest.is_empty() {
        let (line, consumed) = (reader.line, text.len() - reader.rest.len());
        if skip_comments && is_comment(reader.rest) {
            reader.skip_line();
            continue;
        }
        let make_error = |message: &str| Error::Input(format!("line {line}: {message}"));
        match reader.read_row(&mut row, if truncate { column_count } else { usize::MAX }) {
            Err(QuoteError::Unclosed) if !is_last => return Ok((table, consumed)),
            Err(QuoteError::Unclosed) => return Err(make_error("a quote is never closed")),
            Err(QuoteError::Trailing) => {
                return Err(make_error("a cell continues after its closing quote"));
            }
            Ok(()) => {}
        }
        let Some(last) = row.iter().rposition(|cell| !cell.trim().is_empty()) else { continue };
        if last == 0 && row[0].starts_with('#') {
            continue;
        } else if last >= column_count {
            return Err(make_error(&format!("more cells than the {column_count} columns")));
        }
        write!(table, "{line}").expect("writing to a Vec cannot fail");
        row.resize(column_count, Cow::default());
        for cell in row.iter().map(|cell| unescape_formula(cell.trim())) {
            table.push(b'\t');
            if cell.bytes().any(|byte| matches!(byte, b'"' | b'\t' | b'\n')) {
                table.extend(format!("\"{}\"", cell.replace('"', "\"\"")).bytes());
            } else {
                table.extend_from_slice(cell.as_bytes());
            }
        }
        table.push(b'\n');
    }
    Ok((table, text.len()))
}

/// Returns the first `limit` cells of `line`, or none if its quoting is invalid for `separator`.
pub fn split_cells(line: &str, separator: u8, limit: usize) -> Vec<String> {
    let mut row = Vec::new();
    if (Reader { rest: line, separator, line: 0 }).read_row(&mut row, limit).is_err() {
        row.clear();
    }
    let count = row.iter().rposition(|cell| !cell.trim().is_empty()).map_or(0, |index| index + 1);
    row[..count].iter().map(|cell| unescape_formula(cell.trim()).to_owned()).collect()
}

fn is_comment(line: &str) -> bool {
    let is_keyword = |keyword: &str| {
        let prefix = line.as_bytes().get(..=keyword.len());
        prefix
            .is_some_and(|prefix| prefix.trim_ascii_end().eq_ignore_ascii_case(keyword.as_bytes()))
    };
    line.trim_start_matches([' ', '"']).starts_with('#')
        || is_keyword("track")
        || is_keyword("browser")
}

enum QuoteError {
    Unclosed,
    Trailing,
}

struct Reader<'a> {
    rest: &'a str,
    separator: u8,
    line: usize,
}

impl<'a> Reader<'a> {
    fn skip_line(&mut self) {
        self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest);
        self.line += 1;
    }

    fn read_row(&mut self, row: &mut Vec<Cow<'a, str>>, limit: usize) -> Result<(), QuoteError> {
        let alternate = if self.separator == b' ' { b'\t' } else { self.separator };
        let is_blank = |c| c == ' ' || (c == '\t' && alternate != self.separator);
        row.clear();
        let mut rest = self.rest;
        loop {
            rest = rest.trim_start_matches(is_blank);
            let mut quoted = None;
            if let Some(inside) = rest.strip_prefix('"') {
                let (cell, after) = unquote(inside).ok_or(QuoteError::Unclosed)?;
                self.line += cell.matches('\n').count();
                (quoted, rest) = (Some(cell), after);
            }
            let bytes = rest.as_bytes();
            let end =
                memchr::memchr3(self.separator, alternate, b'\n', bytes).unwrap_or(bytes.len());
            // An unmatched quote would otherwise consume all rows up to the next quote.
            if quoted.is_some() && !rest[..end].trim().is_empty() {
                return Err(QuoteError::Trailing);
            }
            row.push(quoted.map_or(rest[..end].into(), Cow::Owned));
            let is_row_end = bytes.get(end).is_none_or(|&byte| byte == b'\n');
            if is_row_end
                || (row.len() >= limit && !rest[end..].lines().next().is_some_and(opens_quote))
            {
                row.truncate(limit);
                self.rest = &rest[end..];
                self.skip_line();
                return Ok(());
            }
            rest = &rest[end + 1..];
        }
    }
}

/// Returns whether `rest` may contain a quoted cell that continues on the next line.
fn opens_quote(rest: &str) -> bool {
    memchr::memchr_iter(b'"', rest.as_bytes()).count() % 2 == 1
}

/// Splits `rest`, which follows an opening quote, into the cell and the text after it.
fn unquote(mut rest: &str) -> Option<(String, &str)> {
    let mut cell = String::new();
    loop {
        let (part, after) = rest.split_once('"')?;
        cell.push_str(part);
        let Some(remainder) = after.strip_prefix('"') else { return Some((cell, after)) };
        cell.push('"');
        rest = remainder;
    }
}
