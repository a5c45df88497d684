//! Tests the sequence readers on valid files in every layout and on corrupt files.

mod naive;

use std::io::Read;
use std::path::Path;

use fastrand::Rng;
use motifscan_core::blocks::Blocks;
use motifscan_core::error::{Error, Result};
use motifscan_core::io::parse_records;

/// Returns short reads of random length, as a pipe may.
struct ShortReader(std::vec::IntoIter<u8>, Rng);

impl Read for ShortReader {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let limit = [1, 7, 100_000][self.1.usize(..3)];
        Ok(buffer.iter_mut().take(limit).zip(&mut self.0).map(|(slot, byte)| *slot = byte).count())
    }
}

fn read_records(file: Vec<u8>, rng: &mut Rng) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
    let reader =
        parse_records(Box::new(ShortReader(file.into_iter(), rng.fork())), Path::new("x"))?;
    let mut records: Vec<(Vec<u8>, Vec<u8>)> = Vec::new();
    for block in Blocks::new(reader, rng.usize(1..300), rng.usize(1..20)) {
        let block = block?;
        let chunks = block.bases[..block.owned_length].split(|&symbol| symbol == b'\n');
        for (i, chunk) in chunks.take(block.starts.len()).enumerate() {
            let record = block.first_record as usize + i;
            if record == records.len() {
                records.push((block.name(i).to_vec(), Vec::new()));
            }
            assert_eq!(records[record].1.len() as u64, if i == 0 { block.first_offset } else { 0 });
            records[record].1.extend(chunk);
        }
    }
    Ok(records)
}

fn format_records(records: &[Vec<u8>], rng: &mut Rng) -> Vec<u8> {
    let newline = ["\n", "\r\n", "\r", " \n", "\n\n"][rng.usize(..5)].as_bytes();
    let (fastq, line_width) = (rng.bool(), [7, 60, usize::MAX][rng.usize(..3)]);
    let mut file = ["", "\u{feff}", "\n"][rng.usize(..3)].as_bytes().to_vec();
    let mut line = |text: &[u8]| file.extend([text, newline].concat());
    for (i, bases) in records.iter().enumerate() {
        line(format!("{}r{i} about > it", if fastq { "@" } else { "> " }).as_bytes());
        bases.chunks(line_width).for_each(&mut line);
        if fastq {
            line(b"+");
            let qualities: Vec<_> = bases.iter().map(|_| b"@+I;>"[rng.usize(..5)]).collect();
            qualities.chunks(line_width).for_each(&mut line);
        }
    }
    if rng.bool() { file.trim_ascii_end().to_vec() } else { file }
}

#[test]
fn parse_returns_same_records_for_every_layout() {
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let records = naive::generate_records(rng, 500);
        let names = (0..).map(|i| format!("r{i}").into_bytes());
        let expected: Vec<_> = names.zip(records.clone()).collect();
        let actual = read_records(format_records(&records, rng), rng).unwrap();
        assert_eq!(actual, expected, "seed {seed}");
    }
}

#[test]
fn parse_treats_biomart_placeholder_as_empty_record() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let file = ">a\nSequence unavailable\n>b\nSACS\nSG\n>c\nSequence unavailable";
        let file = file.replace('\n', ["\n", "\r\n", "\r"][rng.usize(..3)]);
        let actual: Vec<_> =
            read_records(file.into(), rng).unwrap().into_iter().map(|r| r.1).collect();
        assert_eq!(actual, [&b""[..], b"SACSSG", b""], "seed {seed}");
    }
}

#[test]
fn parse_returns_records_or_error_with_path_on_corrupt_input() {
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(3000, |rounds| rounds.parse().unwrap());
    let mut error_count = 0;
    for seed in 0..rounds {
        let rng = &mut Rng::with_seed(seed);
        let mut file = format_records(&naive::generate_records(rng, 100), rng);
        for _ in 0..rng.usize(1..4) {
            let offset = rng.usize(..=file.len());
            match rng.u8(..4) {
                0 => file.truncate(offset),
                1 => file.insert(offset, rng.u8(..)),
                2 => file.insert(offset, b">@+;\n\r"[rng.usize(..6)]),
                _ => drop(file.drain(offset..file.len().min(offset + rng.usize(..9)))),
            }
        }
        match read_records(file, rng) {
            Ok(records) => assert!(records.iter().flat_map(|r| &r.1).all(u8::is_ascii_graphic)),
            Err(Error::Input(message)) if message.starts_with('x') => error_count += 1,
            Err(other) => panic!("seed {seed}: {other}"),
        }
    }
    assert!(error_count > rounds / 5);
}
