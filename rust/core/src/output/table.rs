//! In-memory columnar tables.

use std::ops::Range;
use std::sync::Arc;

/// A column's name and type.
#[derive(Debug, Clone)]
pub struct Field {
    /// The column name.
    pub name: String,
    /// The type that readers of the file see.
    pub kind: Kind,
}

/// The type of a column.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// [`Column::Integers`] that are signed, with this bit width.
    Signed(u8),
    /// [`Column::Integers`] that are unsigned; 64-bit values may wrap to negative.
    Unsigned(u8),
    /// [`Column::Integers`] that are 0 or 1.
    Boolean,
    /// [`Column::Singles`].
    Single,
    /// [`Column::Doubles`].
    Double,
    /// [`Column::Strings`].
    Text,
    /// [`Column::Strings`] that are formatted values, such as dates, and so are never formulas.
    Formatted,
}

/// The values of a column. Numeric columns have a null mask, which is empty if no row is null.
#[derive(Debug, Clone)]
#[allow(missing_docs, reason = "as in `Kind`")]
pub enum Column {
    Integers(Vec<i64>, Vec<bool>),
    Singles(Vec<f32>, Vec<bool>),
    Doubles(Vec<f64>, Vec<bool>),
    /// Labels and each row's label code.
    Strings(Arc<Labels>, Vec<u32>),
}

impl Column {
    fn len(&self) -> usize {
        match self {
            Self::Integers(values, _) => values.len(),
            Self::Singles(values, _) => values.len(),
            Self::Doubles(values, _) => values.len(),
            Self::Strings(_, codes) => codes.len(),
        }
    }

    /// Returns the null mask of `rows`; empty for text and for a column without nulls.
    pub(super) fn nulls(&self, rows: Range<usize>) -> &[bool] {
        match self {
            Self::Integers(_, nulls) | Self::Singles(_, nulls) | Self::Doubles(_, nulls) => {
                nulls.get(rows).unwrap_or_default()
            }
            Self::Strings(..) => &[],
        }
    }

    /// Returns the string at `row`, or `None` for a null or a number.
    pub fn get_string(&self, row: usize) -> Option<&str> {
        let Self::Strings(labels, codes) = self else { return None };
        labels.get(codes[row] as usize)
    }
}

/// Columns of equal length.
#[derive(Debug, Clone)]
pub struct Table(pub Vec<Column>);

impl Table {
    /// Returns the number of rows.
    pub fn row_count(&self) -> usize {
        self.0.first().map_or(0, Column::len)
    }
}

/// Nullable strings in one buffer, not necessarily distinct.
#[derive(Debug, Clone, Default)]
pub struct Labels {
    text: String,
    spans: Vec<Option<Range<usize>>>,
}

impl Labels {
    /// Adds a label.
    pub fn push(&mut self, label: Option<&str>) {
        let start = self.text.len();
        self.text.push_str(label.unwrap_or_default());
        self.spans.push(label.map(|_| start..self.text.len()));
    }

    /// Creates one label per line of `text`. Every line must end in a line feed.
    pub fn from_lines(text: String) -> Self {
        let mut start = 0;
        let line_span = |end: usize| Some(std::mem::replace(&mut start, end + 1)..end);
        Self { spans: memchr::memchr_iter(b'\n', text.as_bytes()).map(line_span).collect(), text }
    }

    pub(super) fn len(&self) -> usize {
        self.spans.len()
    }

    /// Returns the label for `code`.
    #[inline]
    pub fn get(&self, code: usize) -> Option<&str> {
        self.spans[code].clone().map(|span| &self.text[span])
    }

    /// Appends `map_label(label)` for each of `codes` to `output`, once per distinct code.
    pub(super) fn recode<'a>(
        &'a self,
        codes: &[u32],
        output: &mut Vec<u32>,
        mut map_label: impl FnMut(Option<&'a str>) -> u32,
    ) {
        // Stores the mapped code plus 1, so that the cache can be zero-initialized.
        let mut cache = vec![0u32; self.spans.len()];
        let mut remaining = codes;
        while let Some(next) = remaining.iter().position(|&code| cache[code as usize] == 0) {
            let code = remaining[next] as usize;
            cache[code] = map_label(self.get(code)) + 1;
            remaining = &remaining[next + 1..];
        }
        output.extend(codes.iter().map(|&code| cache[code as usize] - 1));
    }
}

impl<'a> FromIterator<Option<&'a str>> for Labels {
    fn from_iter<I: IntoIterator<Item = Option<&'a str>>>(labels: I) -> Self {
        let mut this = Self::default();
        labels.into_iter().for_each(|label| this.push(label));
        this
    }
}
