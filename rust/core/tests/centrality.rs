//! Compares best-site positions at every SIMD level with a naive search.

use std::sync::Arc;

use fastrand::Rng;
use motifscan_core::background::Background;
use motifscan_core::parallel::Job;
use motifscan_core::scan::centrality::count_best_sites;
use motifscan_core::scan::{Collection, Strands};
use motifscan_core::sequences::Sequences;
use motifscan_core::simd::detect_levels;
use motifscan_core::weights::{Matrix, Weights};

/// Returns the start of each best site of `record`, once per matching strand.
fn find_starts(weights: &[f64], strands: Strands, threshold: f64, record: &[u8]) -> Vec<usize> {
    let width = weights.len() / 4;
    let score = |window: &[u8], is_minus: bool| -> Option<f64> {
        let term = |j: usize| {
            let symbol = window[if is_minus { width - 1 - j } else { j }];
            let base = b"ACGT".iter().position(|&base| base == symbol)?;
            Some(weights[4 * j + if is_minus { 3 - base } else { base }])
        };
        (0..width).map(term).sum()
    };
    let mut sites = Vec::new();
    for (start, window) in record.windows(width).enumerate() {
        let scores = strands.minus_flags().iter().filter_map(|&is_minus| score(window, is_minus));
        sites.extend(scores.map(|score| (start, score)));
    }
    let best = sites.iter().map(|site| site.1).fold(threshold, f64::max);
    sites.iter().filter(|site| site.1 == best).map(|site| site.0).collect()
}

#[test]
fn site_counts_splits_weight_between_tied_sites() {
    let mut total = 0.0;
    for seed in 0..40 {
        let (rng, job) = (&mut Rng::with_seed(seed), Job::new(2));
        let (count, length) = (rng.usize(1..20), rng.usize(10..150));
        let motifs: Vec<Vec<f64>> = (0..count)
            .map(|_| (0..4 * rng.usize(1..25)).map(|_| f64::from(rng.i32(-3..3))).collect())
            .collect();
        let choices = [Strands::Both, Strands::Plus, Strands::Minus];
        let strands: Vec<_> = (0..count).map(|_| choices[rng.usize(..3)]).collect();
        let thresholds: Vec<_> = (0..count).map(|_| f64::from(rng.i32(-10..8))).collect();
        let mut records = Sequences::default();
        for _ in 0..30 {
            let mut symbol = || if rng.usize(..50) == 0 { b'N' } else { b"ACGT"[rng.usize(..4)] };
            records.push(&Vec::from_iter((0..length).map(|_| symbol())));
        }
        let mut expected = vec![0.0; count * length];
        for (m, counts) in expected.chunks_mut(length).enumerate() {
            for record in records.iter() {
                let starts = find_starts(&motifs[m], strands[m], thresholds[m], record);
                starts.iter().for_each(|&start| counts[start] += 1.0 / starts.len() as f64);
            }
        }
        let weights = |i: usize, background: &_| {
            let matrix = Matrix { values: &motifs[i], is_dinucleotide: false, is_log_odds: true };
            Weights::new(matrix, 0.0, background)
        };
        let (ids, uniform) = (vec![String::new(); count], Arc::new(Background::uniform()));
        let backgrounds = vec![uniform; strands.len()];
        let collection = Collection::new(ids, strands, backgrounds, weights, &job).unwrap();
        let records = Arc::new(records);
        for level in detect_levels() {
            let source = Arc::clone(&records).into_records(&job);
            let actual =
                count_best_sites(&collection, &thresholds, source, length, level, &job).unwrap();
            assert!(actual.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-9), "seed {seed}");
        }
        total += expected.iter().sum::<f64>();
    }
    assert!(total > 5000.0, "only {total} sites tested; expected > 5000");
}
