//! The fast path for matrices of plain numbers. Python parses all other forms.

/// Appends up to `limit` numbers of `line` to `values`, after the first `skip` cells. Whitespace
/// and brackets separate cells. Returns false if a cell is not a number.
pub fn read_row(line: &str, skip: usize, limit: usize, values: &mut Vec<f64>) -> bool {
    let cells = line.split([' ', '\t', '[', ']']).filter(|cell| !cell.is_empty());
    cells.skip(skip).take(limit).all(|cell| cell.parse().map(|value| values.push(value)).is_ok())
}

/// Returns the minimum and maximum (NaN if any value is), the maximum deviation of a row sum from
/// 1, and the number of rows whose deviation is within `tolerance`.
pub fn summarize_matrix(
    values: &[f64],
    column_count: usize,
    tolerance: f64,
) -> (f64, f64, f64, usize) {
    let reduce = |initial, select: fn(f64, f64) -> f64| {
        if values.iter().any(|value| value.is_nan()) {
            f64::NAN
        } else {
            values.iter().copied().fold(initial, select)
        }
    };
    let errors =
        values.chunks(column_count.max(1)).map(|row| (row.iter().sum::<f64>() - 1.0).abs());
    let normalized_count = errors.clone().filter(|&error| error <= tolerance).count();
    (
        reduce(f64::INFINITY, f64::min),
        reduce(f64::NEG_INFINITY, f64::max),
        errors.fold(0.0, f64::max),
        normalized_count,
    )
}
