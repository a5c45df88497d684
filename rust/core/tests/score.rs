//! Compares best hits, occupancies and histograms with the naive scorer, for every tuning.

mod naive;

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use fastrand::Rng;
use motifscan_core::parallel::Job;
use motifscan_core::scan::histogram::compute_histograms;
use motifscan_core::scan::{Reduction, Scorer, Strands};
use motifscan_core::simd::detect_levels;
use naive::{MarkovModel, Motif, build_collection, build_sequences, generate_records};

/// Returns each motif's value and position, per record.
fn score_records(scorer: Scorer, records: &[Vec<u8>], motif_count: usize) -> Vec<Vec<(f64, i64)>> {
    let (job, mut rows) = (Job::new(2), Vec::new());
    let mut batches = Arc::new(scorer)
        .score(build_sequences(records).into_records(&job), false, true, &job)
        .unwrap();
    while let Poll::Ready(Ok(Some(batch))) = batches.poll_next(Duration::from_secs(600)) {
        let cell =
            |i: usize| (batch.values[i], batch.positions.get(i).map_or(0, |&position| position));
        rows.extend(
            (0..batch.record_count)
                .map(|r| (0..motif_count).map(|m| cell(m * batch.record_count + r)).collect()),
        );
    }
    rows
}

#[test]
fn scorer_matches_naive_scorer_for_every_tuning() {
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let model = MarkovModel::random(rng, [0, 0, 0, 1, 2, 4][seed as usize % 6]);
        let widths = [5, 12, 60].map(|max_width| rng.usize(1..=max_width));
        let motifs: Vec<_> =
            (0..rng.usize(1..16)).map(|i| Motif::random(rng, widths[i % 3])).collect();
        let strands: Vec<_> = motifs
            .iter()
            .map(|_| [Strands::Both, Strands::Plus, Strands::Minus][rng.usize(..3)])
            .collect();
        let collection = build_collection(&motifs, &strands, &model);
        let records = generate_records(rng, 600);
        let windows: Vec<Vec<_>> = records
            .iter()
            .map(|r| motifs.iter().map(|m| m.score_windows(r, &model)).collect())
            .collect();
        for (level, reduction) in detect_levels()
            .into_iter()
            .flat_map(|l| [(l, Reduction::Best), (l, Reduction::Occupancy)])
        {
            let mut scorer = Scorer::new(Arc::clone(&collection), reduction);
            (scorer.level, scorer.block_size) =
                (level, [rng.usize(20..90), 1 << 16][rng.usize(..2)]);
            let rows = score_records(scorer, &records, motifs.len());
            assert_eq!(rows.len(), records.len());
            for (row, windows) in rows.iter().zip(&windows) {
                for ((&(actual, position), windows), strands) in
                    row.iter().zip(windows).zip(&strands)
                {
                    let searched =
                        windows.iter().filter(|window| strands.minus_flags().contains(&window.1));
                    let Some(best) = searched.clone().map(|window| window.3).reduce(f64::max)
                    else {
                        assert!(actual.is_nan(), "seed {seed}");
                        continue;
                    };
                    let is_close = |score: f64| score == best || (score - best).abs() < 1e-4;
                    if reduction == Reduction::Best {
                        let window =
                            searched.clone().find(|w| 2 * w.0 as i64 + i64::from(w.1) == position);
                        assert!(is_close(actual) && is_close(window.unwrap().3), "seed {seed}");
                    } else {
                        let expected: f64 = searched.map(|window| window.3.exp2()).sum();
                        let error = (actual - expected).abs();
                        assert!(error <= 1e-5 * expected, "seed {seed}: {actual} != {expected}");
                    }
                }
            }
        }
    }
}

#[test]
fn best_reduction_returns_first_exact_maximum_for_pwms() {
    for seed in 0..12 {
        let (rng, model) = (&mut Rng::with_seed(seed), MarkovModel::uniform());
        let motif = |i: usize| {
            let (width, spread) = (rng.usize(1..=[4, 12, 40][i % 3]), [1, 3, 9000][rng.usize(..3)]);
            // Integer weights make the naive sums exact and ties common.
            let values = (0..4 * width).map(|_| f64::from(rng.i32(-spread..=spread))).collect();
            Motif { values, dinucleotide: false, log_odds: true }
        };
        let motifs: Vec<_> = (0..6).map(motif).collect();
        let strands = [Strands::Both, Strands::Plus, Strands::Minus, Strands::Both].repeat(2);
        let collection = build_collection(&motifs, &strands[..motifs.len()], &model);
        let max_length = [40, 300, 1500][seed as usize % 3];
        let records: Vec<_> =
            (0..rng.usize(1..40)).flat_map(|_| generate_records(rng, max_length)).collect();
        let best = |record: &Vec<u8>, m: usize| {
            let windows = motifs[m].score_windows(record, &model).into_iter();
            let searched = windows.filter(|window| strands[m].minus_flags().contains(&window.1));
            let best = searched.reduce(|best, next| if next.3 > best.3 { next } else { best })?;
            Some((best.3, 2 * best.0 as i64 + i64::from(best.1)))
        };
        let expected: Vec<_> =
            records.iter().flat_map(|r| (0..motifs.len()).map(move |m| best(r, m))).collect();
        for level in detect_levels() {
            let mut scorer = Scorer::new(Arc::clone(&collection), Reduction::Best);
            (scorer.level, scorer.block_size) = (level, [70, 1000, 1 << 16][rng.usize(..3)]);
            let cells = score_records(scorer, &records, motifs.len()).into_iter().flatten();
            let actual: Vec<_> = cells.map(|cell| (!cell.0.is_nan()).then_some(cell)).collect();
            assert!(actual == expected, "seed {seed}, {level:?}");
        }
    }
}

#[test]
fn occupancy_is_accurate_in_f64_range_and_log_occupancy_beyond() {
    let (mut huge, mut tiny, mut out_of_range) = (0, 0, 0);
    for seed in 0..20 {
        let (rng, model) = (&mut Rng::with_seed(seed), MarkovModel::uniform());
        let motif = |_| {
            let width = rng.usize(1..16);
            let (scale, shift) = ([1.0, 30.0, 100.0][rng.usize(..3)], rng.i32(-1..=1) * 70);
            let Motif { values, dinucleotide, .. } = Motif::random(rng, width);
            // Counts become finite weights, and forbidden bases stay forbidden.
            let weight = |value: f64| scale * (value - 1.0).min(2.0) + f64::from(shift);
            Motif { values: values.into_iter().map(weight).collect(), dinucleotide, log_odds: true }
        };
        let motifs: Vec<_> = (0..9).map(motif).collect();
        let strands = [Strands::Both, Strands::Plus, Strands::Minus].repeat(3);
        let (collection, records) =
            (build_collection(&motifs, &strands, &model), generate_records(rng, 600));
        let log_sum = |record: &Vec<u8>, m: usize| {
            let windows = motifs[m].score_windows(record, &model);
            let scores =
                windows.iter().filter(|w| strands[m].minus_flags().contains(&w.1)).map(|w| w.3);
            let best = scores.clone().fold(f64::NAN, f64::max);
            let relative_sum: f64 = scores.map(|score| (score - best).exp2()).sum();
            if best.is_finite() { best + relative_sum.log2() } else { best }
        };
        let expected: Vec<_> =
            records.iter().flat_map(|r| (0..motifs.len()).map(move |m| log_sum(r, m))).collect();
        for level in detect_levels() {
            let [sums, logs] = [Reduction::Occupancy, Reduction::LogOccupancy].map(|reduction| {
                let mut scorer = Scorer::new(Arc::clone(&collection), reduction);
                (scorer.level, scorer.block_size) = (level, [50, 1 << 16][rng.usize(..2)]);
                score_records(scorer, &records, motifs.len()).concat()
            });
            for ((&log, (sum, _)), (actual, _)) in expected.iter().zip(sums).zip(logs) {
                let is_same = |a: f64, b: f64| a == b || (a.is_nan() && b.is_nan());
                assert!(is_same(actual, log) || (actual - log).abs() < 1e-5, "seed {seed}");
                let tolerance = 1e-5 * log.exp2() + f64::MIN_POSITIVE;
                let is_close = tolerance.is_finite() && (sum - log.exp2()).abs() <= tolerance;
                assert!(is_same(sum, log.exp2()) || is_close, "seed {seed}: {sum} for 2^{log}");
            }
        }
        huge += expected.iter().filter(|&log| (800.0..1020.0).contains(log)).count();
        tiny += expected.iter().filter(|&log| (-1020.0..-600.0).contains(log)).count();
        out_of_range += expected.iter().filter(|log| log.is_finite() && log.abs() > 1100.0).count();
    }
    let case_counts = [huge, tiny, out_of_range];
    assert!(case_counts.iter().all(|&n| n > 10), "{case_counts:?} cases; expected > 10 each");
}

#[test]
fn histograms_match_naive_scorer_at_every_level() {
    const STEP: f64 = 0.25;
    let mut checked_count = 0;
    for seed in 0..60 {
        let (rng, job) = (&mut Rng::with_seed(seed), Job::new(2));
        let model = MarkovModel::random(rng, seed as usize % 3);
        let motifs: Vec<_> = (0..rng.usize(1..7)).map(|_| Motif::random(rng, 9)).collect();
        let collection = build_collection(&motifs, &vec![Strands::Both; motifs.len()], &model);
        let (records, pools) = (generate_records(rng, 600), Vec::from_iter(0..motifs.len()));
        for level in detect_levels() {
            let (source, steps) =
                (build_sequences(&records).into_records(&job), vec![STEP; motifs.len()]);
            // Motifs that forbid a base are rejected.
            let Ok(actual) = compute_histograms(&collection, &pools, &steps, source, level, &job)
            else {
                continue;
            };
            for (motif, histogram) in motifs.iter().zip(actual) {
                let windows = records.iter().flat_map(|record| motif.score_windows(record, &model));
                let scores: Vec<_> = windows.map(|window| window.3).collect();
                let count_at_least =
                    |edge: f64| scores.iter().filter(|&&s| s >= edge).count() as u64;
                let mut total = 0;
                for (count, bin) in histogram.counts.iter().zip(1..) {
                    let edge = (histogram.top_edge - bin) as f64 * STEP;
                    total += count;
                    let expected = count_at_least(edge + 2e-3)..=count_at_least(edge - 2e-3);
                    assert!(expected.contains(&total), "seed {seed}");
                }
                assert_eq!(total, scores.len() as u64, "seed {seed}");
                checked_count += 1;
            }
        }
    }
    assert!(checked_count > 20);
}
