//! Compares hit counts at every SIMD level, kernel and block size with the naive scorer.

mod naive;

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use fastrand::Rng;
use motifscan_core::background::Background;
use motifscan_core::kernel::Kernel;
use motifscan_core::parallel::Job;
use motifscan_core::scan::{Cutoff, Scanner, Strands, Threshold, Tuning};
use motifscan_core::sequences::Records;
use motifscan_core::{alphabet, io, simd};
use naive::{MarkovModel, Motif, build_sequences, generate_records};

/// A record's `(motif, count)` pairs and its longest run of bases.
type Row = (Vec<(u32, u32)>, i64);

/// Returns all rows and the names of their records.
fn count_hits(
    scanner: Scanner,
    records: Box<dyn Records>,
    skip_masked: bool,
    job: &Job,
) -> (Vec<Row>, Vec<u8>) {
    let mut batches = Arc::new(scanner).count(records, skip_masked, job).unwrap();
    let (mut rows, mut names) = (Vec::new(), Vec::new());
    loop {
        let Poll::Ready(batch) = batches.poll_next(Duration::from_secs(600)) else { continue };
        let Some(batch) = batch.unwrap() else { return (rows, names) };
        assert_eq!(batch.row_starts.len(), batch.record_count() + 1);
        assert_eq!(
            (batch.row_starts[0], batch.row_starts[batch.record_count()]),
            (0, batch.motifs.len() as i64)
        );
        for (span, &run) in batch.row_starts.windows(2).zip(&batch.longest_runs) {
            let cells =
                (span[0] as usize..span[1] as usize).map(|i| (batch.motifs[i], batch.counts[i]));
            rows.push((cells.collect(), run));
        }
        names.extend(batch.names);
    }
}

/// Motifs with integer weights, so that no score is near the cutoff.
struct Cutoffs {
    motifs: Vec<Motif>,
    strands: Vec<Strands>,
    scores: Vec<f64>,
}

impl Cutoffs {
    fn random(rng: &mut Rng) -> Self {
        let (mut motifs, mut strands, mut scores) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..rng.usize(1..12) {
            let width = rng.usize(1..25);
            let values = (0..4 * width).map(|_| f64::from(rng.i32(-3..=3))).collect();
            motifs.push(Motif { values, dinucleotide: false, log_odds: true });
            strands.push([Strands::Both, Strands::Plus, Strands::Minus][rng.usize(..3)]);
            scores.push(f64::from(rng.i32(0..18)) + 0.5);
        }
        Self { motifs, strands, scores }
    }

    fn build_scanner(&self) -> Scanner {
        let threshold = |(motif, &score): (&Motif, &f64)| {
            let (weights, uniform) =
                (motif.to_weights(&MarkovModel::uniform()), Background::uniform());
            Threshold::new(weights, &uniform, Cutoff::Score(score), &Job::new(1)).unwrap()
        };
        Scanner::new(self.motifs.iter().zip(&self.scores).map(threshold).collect(), &self.strands)
    }

    fn compute_naive_row(&self, sequence: &[u8]) -> Row {
        let hits = |m: usize| {
            let windows =
                self.motifs[m].score_windows(sequence, &MarkovModel::uniform()).into_iter();
            let searched =
                windows.filter(|window| self.strands[m].minus_flags().contains(&window.1));
            (m as u32, searched.filter(|window| window.3 >= self.scores[m]).count() as u32)
        };
        let cells = (0..self.motifs.len()).map(hits).filter(|&(_, count)| count > 0);
        let runs = sequence.split(|symbol| !b"ACGTUacgtu".contains(symbol));
        (cells.collect(), runs.map(|run| run.len() as i64).max().unwrap_or(0))
    }
}

#[test]
fn count_matches_naive_counts_for_every_tuning() {
    let mut total = 0;
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let (cutoffs, records) = (Cutoffs::random(rng), generate_records(rng, 2000));
        let skip_masked = seed % 4 == 0;
        let row = |sequence: &Vec<u8>| match skip_masked {
            true => cutoffs.compute_naive_row(&alphabet::hard_mask(sequence)),
            false => cutoffs.compute_naive_row(sequence),
        };
        let expected: Vec<_> = records.iter().map(row).collect();
        total += expected.iter().map(|(cells, _)| cells.len()).sum::<usize>();
        for level in simd::detect_levels() {
            for kernel in [Kernel::Dense, Kernel::Index { k: rng.usize(2..6) }] {
                let block_size = [rng.usize(1..40), 300, 1 << 20][rng.usize(..3)];
                let capacity = [10, 1 << 20][rng.usize(..2)];
                let max_inline = [0, 0, usize::MAX][rng.usize(..3)];
                let tuning =
                    Tuning { level, kernel: Some(kernel), block_size, capacity, max_inline };
                let (mut scanner, job) = (cutoffs.build_scanner(), Job::new(rng.usize(1..4)));
                *scanner.tuning_mut() = tuning;
                let (actual, _) = count_hits(
                    scanner,
                    build_sequences(&records).into_records(&job),
                    skip_masked,
                    &job,
                );
                assert!(actual == expected, "seed {seed}, {tuning:?}");
            }
        }
    }
    assert!(total > 200, "only {total} cells tested; expected > 200");
}

#[test]
fn count_yields_complete_named_records_for_every_block_size() {
    let rng = &mut Rng::with_seed(1);
    let (cutoffs, mut text, mut names) = (Cutoffs::random(rng), Vec::new(), Vec::new());
    let records: Vec<_> = (0..4).flat_map(|_| generate_records(rng, 300)).collect();
    for (i, sequence) in records.iter().enumerate() {
        names.extend(format!("r{i}\n").bytes());
        text.extend([format!(">r{i}\n").as_bytes(), sequence, b"\n"].concat());
    }
    let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("counted.fa");
    std::fs::write(&path, text).unwrap();
    let expected =
        (records.iter().map(|sequence| cutoffs.compute_naive_row(sequence)).collect(), names);
    for block_size in 1..70 {
        let (mut scanner, job) = (cutoffs.build_scanner(), Job::new(2));
        scanner.tuning_mut().block_size = block_size;
        let actual = count_hits(scanner, io::open_records(&path, &job).unwrap(), false, &job);
        assert!(actual == expected, "block_size={block_size}");
    }
}
