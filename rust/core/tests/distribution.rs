//! Compares p-values and thresholds with an enumeration of all k-mers.

mod naive;

use std::sync::Mutex;

use fastrand::Rng;
use motifscan_core::distribution::Distribution;
use motifscan_core::parallel::Job;
use motifscan_core::scan::Strands;
use motifscan_core::weights::INFINITE_PENALTY;
use naive::{MarkovModel, Motif, build_collection};

#[test]
fn pvalue_matches_enumerated_tail_within_score_tolerance() {
    for seed in 0..60 {
        let (rng, job) = (&mut Rng::with_seed(seed), Job::new(1));
        let background = MarkovModel::random(rng, seed as usize % 4);
        let width = rng.usize(1..8);
        let motif = Motif::random(rng, width);
        let (weights, chain) = (motif.to_weights(&background), background.to_background());
        let mut kmers: Vec<_> = (0..1usize << (2 * width))
            .map(|kmer| {
                let bases: Vec<_> = (0..width).map(|j| kmer >> (2 * j) & 3).collect();
                let codes: Vec<_> = bases.iter().map(|&base| base as u8).collect();
                let penalty = weights.compute_penalty(&codes, false).unwrap();
                (motif.score(&bases, &background), background.compute_probability(&bases), penalty)
            })
            .collect();
        kmers.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut tails = vec![0.0];
        kmers.iter().for_each(|kmer| tails.push(tails[tails.len() - 1] + kmer.1));
        let tail = |score: f64| tails[kmers.partition_point(|kmer| kmer.0 >= score)];

        let full = Distribution::new(&weights, &chain, weights.span(), &job).unwrap();
        let cutoff = [1.0, 0.1, 1e-2, 1e-3][rng.usize(..4)];
        let (top, budget) = Distribution::for_pvalue(&weights, &chain, cutoff, &job).unwrap();
        for &(score, _, penalty) in kmers.iter().filter(|kmer| kmer.2 < INFINITE_PENALTY) {
            let pvalue = full.pvalue(penalty);
            assert!(pvalue >= tail(score) * (1.0 - 1e-9), "seed {seed}");
            assert!(pvalue <= tail(score - 0.02) * (1.0 + 1e-9), "seed {seed}");
            let is_hit = budget.is_some_and(|budget| penalty <= budget);
            assert_eq!(is_hit, pvalue <= cutoff, "seed {seed}");
            assert!(!is_hit || top.pvalue(penalty) == pvalue, "seed {seed}");
        }
    }
}

#[test]
fn check_limits_rejects_largest_distribution_first() {
    let (rng, job) = (&mut Rng::with_seed(1), Job::new(1));
    let motifs = [4, 25, 60, 30].map(|width| Motif::random_realistic(rng, width));
    let collection = build_collection(&motifs, &[Strands::Both; 4], &MarkovModel::random(rng, 5));
    let requested = Mutex::new(Vec::new());
    let result = collection.check_limits(&job, |i, weights| {
        requested.lock().unwrap().push(i);
        Ok(weights.span())
    });
    assert!(result.unwrap_err().to_string().contains("lower background order"));
    assert_eq!(requested.into_inner().unwrap(), [2]);
    assert!(collection.check_limits(&job, |_, _| Ok(0)).is_ok());
}
