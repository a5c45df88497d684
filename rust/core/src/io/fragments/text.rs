//! Fragment files: contig, start, end and an optional barcode.

use std::io::{BufRead, BufReader, Read};

use super::collector::Collector;
use super::{ReadError, ReadResult};
use crate::io::Input;

const MAX_LINE_LENGTH: u64 = 1 << 20;
/// Shifted fragments may end a few bases past their contig.
const MAX_OVERHANG: u64 = 100;

pub fn read_lines(input: Input, collector: &mut Collector) -> ReadResult<()> {
    let mut reader = BufReader::with_capacity(1 << 16, input);
    let (mut buffer, mut previous_name, mut contig) = (Vec::new(), Vec::new(), None);
    let mut row_count = 0;
    for line_number in 1u64.. {
        buffer.clear();
        if (&mut reader).take(MAX_LINE_LENGTH).read_until(b'\n', &mut buffer)? == 0 {
            break;
        }
        let line = buffer.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&buffer).trim_ascii();
        if line.is_empty() || line.starts_with(b"#") || line.starts_with(b"track ") {
            continue;
        }
        row_count += 1;
        let make_error = |message| ReadError::Input(format!("line {line_number}: {message}"));
        let mut fields = line.split(|byte| matches!(byte, b'\t' | b' ')).filter(|f| !f.is_empty());
        let [name, start, end, barcode] = std::array::from_fn(|_| fields.next().unwrap_or(b""));
        let (Some(start), Some(end)) = (parse_position(start), parse_position(end)) else {
            if row_count == 1 && start.to_ascii_lowercase().ends_with(b"start") {
                continue;
            }
            let excerpt = line[..line.len().min(60)].escape_ascii();
            return Err(make_error(format!(
                "expected BAM, CRAM, or a tab-separated contig, start and end, got '{excerpt}'"
            )));
        };
        if name != previous_name {
            name.clone_into(&mut previous_name);
            contig = collector.find_contig(name);
        }
        if end < start {
            return Err(make_error(format!("the end {end} is less than the start {start}")));
        }
        if let Some((name, length)) = contig.map(|index| &collector.selection.contigs[index])
            && end > length + MAX_OVERHANG
        {
            return Err(make_error(format!(
                "the fragment ends at {end}, but {name} has {length} bases in the genome; \
                 the file is from another assembly"
            )));
        }
        collector.add(contig, [Some(start), Some(end)], collector.find_barcode(barcode));
    }
    Ok(())
}

/// Parses decimal digits without the UTF-8 validation of `str::parse`.
fn parse_position(digits: &[u8]) -> Option<u64> {
    let append =
        |value: u64, digit: &u8| Some(10 * value + u64::from(char::from(*digit).to_digit(10)?));
    (1..=18).contains(&digits.len()).then(|| digits.iter().try_fold(0, append))?
}
