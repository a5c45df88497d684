//! The pages of one column of a row group, and its statistics.

use std::ops::Range;

use ahash::AHashMap;
use parquet::basic::Encoding;
use parquet::data_type::ByteArray;
use parquet::file::statistics::Statistics;

use super::encodings;
use crate::output::rows::Rows;
use crate::output::table::{Column, Kind};

/// The string bytes at which the dictionary is abandoned and a plain page ends.
const MAX_PAGE_SIZE: usize = 1 << 23;
/// Longer minimum or maximum strings are omitted, to keep the footer small.
const MAX_STATISTIC_LENGTH: usize = 256;

/// The uncompressed content of a page.
pub struct PageContent {
    /// The number of rows, or of labels in a dictionary.
    pub count: usize,
    pub encoding: Encoding,
    pub bytes: Vec<u8>,
}

/// One column of a row group.
pub struct Pages {
    pub dictionary: Option<PageContent>,
    pub data: Vec<PageContent>,
    pub statistics: Statistics,
}

impl PageContent {
    /// Starts a data page with its definition `levels`, which mark the non-null rows. Empty
    /// `levels` mean that no row is null.
    fn new(count: usize, levels: &[u32], encoding: Encoding) -> Self {
        let mut bytes = vec![0; 4];
        if levels.is_empty() {
            encodings::push_run(1, count, 1, &mut bytes);
        } else {
            encodings::encode_hybrid(levels, 1, &mut bytes);
        }
        let length = bytes.len() as u32 - 4;
        bytes[..4].copy_from_slice(&length.to_le_bytes());
        Self { count, encoding, bytes }
    }

    fn new_dictionary(count: usize) -> Self {
        Self { count, encoding: Encoding::PLAIN, bytes: Vec::new() }
    }

    /// Encodes the non-null rows' `codes`, which index a dictionary of `dictionary_size` values.
    fn from_codes(count: usize, levels: &[u32], codes: &[u32], dictionary_size: usize) -> Self {
        let mut page = Self::new(count, levels, Encoding::RLE_DICTIONARY);
        let width = encodings::get_bit_width(dictionary_size as u64 - 1).max(1);
        page.bytes.push(width as u8);
        encodings::encode_hybrid(codes, width, &mut page.bytes);
        page
    }

    fn push_string(&mut self, text: &str) {
        self.bytes.extend((text.len() as u32).to_le_bytes());
        self.bytes.extend_from_slice(text.as_bytes());
    }
}

/// Encodes the column at index `column`.
pub fn encode_column(rows: &Rows, column: usize, kind: Kind) -> Pages {
    match kind {
        Kind::Text | Kind::Formatted => Strings::from_rows(rows, column).encode_pages(),
        Kind::Single => {
            let numbers = Numbers::from_rows(rows, column, |column| match column {
                Column::Singles(values, _) => values,
                _ => &[],
            });
            let (min, max) = numbers.find_float_bounds().map(|(a, b)| (a as f32, b as f32)).unzip();
            let statistics = Statistics::float(min, max, None, numbers.null_count(), false);
            let data = vec![numbers.encode_plain_page(f32::to_le_bytes)];
            Pages { dictionary: None, data, statistics }
        }
        Kind::Double => {
            let numbers = Numbers::from_rows(rows, column, |column| match column {
                Column::Doubles(values, _) => values,
                _ => &[],
            });
            let (min, max) = numbers.find_float_bounds().unzip();
            let statistics = Statistics::double(min, max, None, numbers.null_count(), false);
            numbers.encode_doubles(statistics)
        }
        Kind::Signed(_) | Kind::Unsigned(_) | Kind::Boolean => {
            let numbers = Numbers::from_rows(rows, column, |column| match column {
                Column::Integers(values, _) => values,
                _ => &[],
            });
            numbers.encode_integers(kind)
        }
    }
}

/// The non-null values of a column.
struct Numbers<T> {
    values: Vec<T>,
    row_count: usize,
    /// Empty if no row is null.
    levels: Vec<u32>,
}

impl<T: Copy> Numbers<T> {
    fn from_rows(rows: &Rows, column: usize, get_values: fn(&Column) -> &[T]) -> Self {
        let mut values = Vec::with_capacity(rows.row_count());
        let mut levels = Vec::new();
        for (column, range) in rows.column(column) {
            let nulls = column.nulls(range.clone());
            if nulls.contains(&true) {
                levels.resize(rows.row_count(), 1);
            }
            values.extend_from_slice(&get_values(column)[range.clone()]);
            let range_levels = levels.iter_mut().skip(values.len() - range.len());
            range_levels.zip(nulls).for_each(|(level, &null)| *level = u32::from(!null));
        }
        drop_nulls(&mut values, &levels);
        Self { values, row_count: rows.row_count(), levels }
    }

    fn null_count(&self) -> Option<u64> {
        Some((self.row_count - self.values.len()) as u64)
    }

    fn encode_plain_page<const N: usize>(&self, to_bytes: impl Fn(T) -> [u8; N]) -> PageContent {
        let mut page = PageContent::new(self.row_count, &self.levels, Encoding::PLAIN);
        encodings::encode_plain(&self.values, to_bytes, &mut page.bytes);
        page
    }
}

impl Numbers<f64> {
    /// Uses a dictionary if values repeat, as p-values do. BYTE_STREAM_SPLIT would be smaller, but
    /// neither fastparquet nor Spark's vectorized reader supports it.
    fn encode_doubles(&self, statistics: Statistics) -> Pages {
        let dictionary = encodings::build_dictionary(&self.values, self.values.len() / 4);
        let Some((distinct, codes)) = dictionary.filter(|_| !self.values.is_empty()) else {
            let data = vec![self.encode_plain_page(f64::to_le_bytes)];
            return Pages { dictionary: None, data, statistics };
        };
        let mut dictionary = PageContent::new_dictionary(distinct.len());
        encodings::encode_plain(&distinct, f64::to_le_bytes, &mut dictionary.bytes);
        let page = PageContent::from_codes(self.row_count, &self.levels, &codes, distinct.len());
        Pages { dictionary: Some(dictionary), data: vec![page], statistics }
    }
}

fn drop_nulls<T>(values: &mut Vec<T>, levels: &[u32]) {
    if !levels.is_empty() {
        let mut levels = levels.iter();
        values.retain(|_| levels.next() == Some(&1));
    }
}

/// Finds the minimum and maximum key, in eight independent lanes to avoid a dependency chain.
fn find_bounds<T: Copy + PartialOrd>(values: &[T], key: impl Fn(T) -> T) -> Option<(T, T)> {
    let widen = |(min, max): (T, T), (low, high): (T, T)| {
        (if low < min { low } else { min }, if high > max { high } else { max })
    };
    let first = key(*values.first()?);
    let (mut min, mut max) = ([first; 8], [first; 8]);
    let (groups, rest) = values.as_chunks::<8>();
    for group in groups {
        for (lane, value) in group.map(&key).into_iter().enumerate() {
            (min[lane], max[lane]) = widen((min[lane], max[lane]), (value, value));
        }
    }
    let rest = rest.iter().map(|&value| (key(value), key(value)));
    min.into_iter().zip(max).chain(rest).reduce(widen)
}

impl<T: Copy + PartialOrd + Into<f64>> Numbers<T> {
    /// Returns `None` if a value is NaN, which readers order inconsistently.
    fn find_float_bounds(&self) -> Option<(f64, f64)> {
        let (min, max) = find_bounds(&self.values, |value| value)?;
        let (min, max): (f64, f64) = (min.into(), max.into());
        let has_nan = self.values.iter().fold(false, |any, &value| any | value.into().is_nan());
        // The format requires a zero bound to cover both signs.
        let widen = |bound: f64, zero| if bound == 0.0 { zero } else { bound };
        (!has_nan).then(|| (widen(min, -0.0), widen(max, 0.0)))
    }
}

impl Numbers<i64> {
    fn encode_integers(&self, kind: Kind) -> Pages {
        // Flipping the sign bit orders unsigned values that wrapped to negative.
        let flip = if kind == Kind::Unsigned(64) { i64::MIN } else { 0 };
        let keys = find_bounds(&self.values, |value| value ^ flip);
        let (min, max) = keys.map(|(min, max)| (min ^ flip, max ^ flip)).unzip();
        let mut page =
            PageContent::new(self.row_count, &self.levels, Encoding::DELTA_BINARY_PACKED);
        let statistics = match kind {
            Kind::Boolean => {
                let flags: Vec<_> = self.values.iter().map(|&value| value != 0).collect();
                page.encoding = Encoding::PLAIN;
                encodings::pack_bits(&flags, 1, &mut page.bytes);
                let [min, max] = [min, max].map(|bound| bound.map(|value| value != 0));
                Statistics::boolean(min, max, None, self.null_count(), false)
            }
            Kind::Signed(64) | Kind::Unsigned(64) => {
                if !encodings::try_encode_deltas(&self.values, 64, &mut page.bytes) {
                    page = self.encode_plain_page(i64::to_le_bytes);
                }
                Statistics::int64(min, max, None, self.null_count(), false)
            }
            _ => {
                if !encodings::try_encode_deltas(&self.values, 32, &mut page.bytes) {
                    page = self.encode_plain_page(|value| (value as i32).to_le_bytes());
                }
                let [min, max] = [min, max].map(|bound| bound.map(|value| value as i32));
                Statistics::int32(min, max, None, self.null_count(), false)
            }
        };
        Pages { dictionary: None, data: vec![page], statistics }
    }
}

/// The distinct labels of a column, in order of first occurrence.
struct Strings<'a> {
    labels: Vec<&'a str>,
    /// Each row's index in `labels`, or `NULL`.
    codes: Vec<u32>,
    has_nulls: bool,
}

const NULL: u32 = u32::MAX - 1;

impl<'a> Strings<'a> {
    fn from_rows(rows: &'a Rows, column: usize) -> Self {
        let (mut distinct, mut codes) = (Vec::new(), Vec::with_capacity(rows.row_count()));
        let (mut code_by_label, mut has_nulls) = (AHashMap::new(), false);
        for (column, range) in rows.column(column) {
            let Column::Strings(labels, row_codes) = column else { continue };
            labels.recode(&row_codes[range], &mut codes, |label| {
                has_nulls |= label.is_none();
                let Some(label) = label else { return NULL };
                *code_by_label.entry(label).or_insert_with(|| {
                    distinct.push(label);
                    distinct.len() as u32 - 1
                })
            });
        }
        Self { labels: distinct, codes, has_nulls }
    }

    fn compute_levels(&self, rows: Range<usize>) -> Vec<u32> {
        let codes = if self.has_nulls { &self.codes[rows] } else { &[] };
        codes.iter().map(|&code| u32::from(code != NULL)).collect()
    }

    fn encode_pages(mut self) -> Pages {
        let levels = self.compute_levels(0..self.codes.len());
        let null_count = levels.iter().filter(|&&level| level == 0).count() as u64;
        let bounds = self.labels.iter().min().zip(self.labels.iter().max());
        let bounds = bounds.filter(|(min, max)| min.len().max(max.len()) <= MAX_STATISTIC_LENGTH);
        let (min, max) = bounds.map(|(&a, &b)| (ByteArray::from(a), ByteArray::from(b))).unzip();
        let statistics = Statistics::byte_array(min, max, None, Some(null_count), false);
        let size: usize = self.labels.iter().map(|label| label.len()).sum();
        if self.labels.is_empty() || size > MAX_PAGE_SIZE {
            return Pages { dictionary: None, data: self.encode_plain_pages(), statistics };
        }
        let mut dictionary = PageContent::new_dictionary(self.labels.len());
        self.labels.iter().for_each(|label| dictionary.push_string(label));
        let row_count = self.codes.len();
        drop_nulls(&mut self.codes, &levels);
        let page = PageContent::from_codes(row_count, &levels, &self.codes, self.labels.len());
        Pages { dictionary: Some(dictionary), data: vec![page], statistics }
    }

    fn encode_plain_pages(&self) -> Vec<PageContent> {
        let label = |row: usize| self.labels.get(self.codes[row] as usize).copied();
        let (mut pages, mut start, mut size) = (Vec::new(), 0, 0);
        for row in 0..self.codes.len() {
            size += label(row).map_or(0, str::len);
            if size >= MAX_PAGE_SIZE || row + 1 == self.codes.len() {
                let rows = start..row + 1;
                let mut page = PageContent::new(
                    rows.len(),
                    &self.compute_levels(rows.clone()),
                    Encoding::PLAIN,
                );
                rows.filter_map(label).for_each(|label| page.push_string(label));
                pages.push(page);
                (start, size) = (row + 1, 0);
            }
        }
        pages
    }
}
