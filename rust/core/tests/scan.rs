//! Compares every kernel, SIMD level, block size and thread count with the naive scorer.

mod naive;

use std::sync::Arc;

use fastrand::Rng;
use motifscan_core::background::Background;
use motifscan_core::kernel::Kernel;
use motifscan_core::parallel::Job;
use motifscan_core::scan::{Cutoff, Hits, Options, Scanner, Strands, Threshold, Tuning};
use motifscan_core::simd::detect_levels;
use naive::{MarkovModel, Motif, build_sequences, generate_records};

fn scan_records(
    thresholds: &[Threshold],
    records: &[Vec<u8>],
    tuning: Option<Tuning>,
    thread_count: usize,
) -> Hits {
    let mut scanner = Scanner::new(thresholds.to_vec(), &vec![Strands::Both; thresholds.len()]);
    *scanner.tuning_mut() = tuning.unwrap_or(*scanner.tuning_mut());
    let options = Options { matched: true, count_windows: true, ..Options::default() };
    let (job, mut all_hits) = (Job::new(thread_count), Hits::default());
    for hits in
        Arc::new(scanner).scan(build_sequences(records).into_records(&job), options, &job).unwrap()
    {
        all_hits.append(hits.unwrap());
    }
    all_hits
}

fn assert_matches_naive(
    hits: &Hits,
    motifs: &[Motif],
    cutoffs: &[f64],
    records: &[Vec<u8>],
    model: &MarkovModel,
) {
    let mut expected = Vec::new();
    for (i, (motif, cutoff)) in motifs.iter().zip(cutoffs).enumerate() {
        let mut window_count = 0;
        for (record, sequence) in records.iter().enumerate() {
            for (start, is_minus, bases, score) in motif.score_windows(sequence, model) {
                window_count += u64::from(is_minus);
                if score >= *cutoff {
                    let site: Vec<u8> = bases.iter().map(|&base| b"ACGT"[base]).collect();
                    let key = (record as u64, start as i64, i as u32, u8::from(is_minus));
                    expected.push((key, site, score));
                }
            }
        }
        assert_eq!(hits.statistics.window_counts[motif.width() - 1], window_count);
    }
    expected.sort_by_key(|hit| hit.0);
    assert_eq!(hits.len(), expected.len());
    let runs = hits.records.iter().zip(&hits.counts);
    let records = runs.flat_map(|(&record, &count)| std::iter::repeat_n(record, count as usize));
    let actual = records.zip(hits.matched.split(|&byte| byte == b'\n')).enumerate();
    for ((i, (record, site)), (expected_key, expected_site, score)) in actual.zip(expected) {
        assert_eq!((record, hits.start[i], hits.motif[i], hits.strand[i]), expected_key);
        assert_eq!((site, hits.end[i] - hits.start[i]), (&expected_site[..], site.len() as i64));
        assert!((f64::from(hits.score[i]) - score).abs() < 2e-5);
    }
}

#[test]
fn scan_matches_naive_hits_for_every_tuning() {
    let mut total = 0;
    for seed in 0..24 {
        let rng = &mut Rng::with_seed(seed);
        let model = MarkovModel::random(rng, [0, 0, 0, 1, 2][seed as usize % 5]);
        let widths = [4, 12, 12, 24, 60].map(|max_width| rng.usize(1..=max_width));
        let motifs: Vec<_> =
            (0..rng.usize(1..24)).map(|i| Motif::random(rng, widths[i % 5])).collect();
        let records = generate_records(rng, if seed % 8 == 0 { 20_000 } else { 2_000 });
        let (mut thresholds, mut cutoffs) = (Vec::new(), Vec::new());
        for motif in &motifs {
            let (weights, job) = (motif.to_weights(&model), Job::new(1));
            // Use a cutoff just below an actual window's score, so that even wide motifs have hits.
            let windows = records.iter().flat_map(|sequence| motif.score_windows(sequence, &model));
            let mut scores: Vec<_> =
                windows.map(|w| w.3).filter(|score| score.is_finite()).collect();
            scores.sort_by(|a, b| b.total_cmp(a));
            scores.dedup_by(|a, b| *b - *a < 1e-9);
            let rank = [0, 3, 30][rng.usize(..3)];
            let gap = scores.windows(2).skip(rank).find(|pair| pair[0] - pair[1] > 1e-3);
            let cutoff = gap.map_or(1e4, |pair| pair[0] - 2e-4);
            // Only the filters are under test, and Markov p-values are slow to compute.
            let background = Background::uniform();
            thresholds
                .push(Threshold::new(weights, &background, Cutoff::Score(cutoff), &job).unwrap());
            cutoffs.push(cutoff);
        }
        let expected = scan_records(&thresholds, &records, None, 1);
        assert_matches_naive(&expected, &motifs, &cutoffs, &records, &model);
        total += expected.len();
        for level in detect_levels() {
            for kernel in
                [Kernel::Dense, Kernel::Index { k: rng.usize(2..6) }, Kernel::Index { k: 7 }]
            {
                let allow_tiny = kernel != Kernel::Index { k: 7 };
                let block_size =
                    [if allow_tiny { rng.usize(1..40) } else { 500 }, 777, 1 << 20][rng.usize(..3)];
                let capacity = if allow_tiny && rng.bool() { 40 } else { 1 << 20 };
                let max_inline = if rng.usize(..4) == 0 { usize::MAX } else { 0 };
                let tuning =
                    Tuning { level, kernel: Some(kernel), block_size, capacity, max_inline };
                let actual = scan_records(&thresholds, &records, Some(tuning), rng.usize(1..4));
                assert!(actual == expected, "seed {seed}, {tuning:?}");
            }
        }
    }
    assert!(total > 10_000, "only {total} hits tested; expected > 10000");
}

/// Several seeds are selected only for rare hits of wide motifs, so the sites must be planted.
#[test]
fn scan_reports_multi_seed_sites_exactly_once() {
    let mut total = 0;
    for seed in 0..6 {
        let (rng, job) = (&mut Rng::with_seed(seed), Job::new(1));
        let model = MarkovModel::random(rng, usize::from(seed % 3 == 2));
        let widths = [12, 15, 19, 24, 33, 63, 64, 65];
        let motifs = widths.map(|width| Motif::random_realistic(rng, width));
        let mut record =
            || (0..60).flat_map(|i| motifs[i % motifs.len()].sample_site(rng)).collect();
        let records = [record(), record(), record()];
        let (mut thresholds, mut cutoffs) = (Vec::new(), Vec::new());
        for motif in &motifs {
            let weights = motif.to_weights(&model);
            let cutoff = weights.score(0) * (0.2 + 0.4 * rng.f64());
            let (uniform, score) = (Background::uniform(), Cutoff::Score(cutoff));
            thresholds.push(Threshold::new(weights, &uniform, score, &job).unwrap());
            cutoffs.push(cutoff);
        }
        let expected = scan_records(&thresholds, &records, None, 1);
        assert_matches_naive(&expected, &motifs, &cutoffs, &records, &model);
        total += expected.len();
        for level in detect_levels() {
            for k in 3..=7 {
                let (kernel, block_size) =
                    (Some(Kernel::Index { k }), [900, 1 << 20][rng.usize(..2)]);
                let capacity = [20, 1 << 20][usize::from(k > 5 || rng.bool())];
                let tuning = Tuning { level, kernel, block_size, capacity, max_inline: 0 };
                let actual = scan_records(&thresholds, &records, Some(tuning), 2);
                assert!(actual == expected, "seed {seed}, {tuning:?}");
            }
        }
    }
    assert!(total > 300, "only {total} hits tested; expected > 300");
}
