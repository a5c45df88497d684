//! Random motifs and sequences, and the naive scorer that serves as the test oracle.
#![allow(dead_code, reason = "each test file uses a subset")]

use std::sync::Arc;

use fastrand::Rng;
use motifscan_core::alphabet::reverse_complement;
use motifscan_core::background::Background;
use motifscan_core::parallel::Job;
use motifscan_core::scan::{Collection, Strands};
use motifscan_core::sequences::Sequences;
use motifscan_core::weights::{Matrix, Weights};

pub const PSEUDOCOUNT: f64 = 0.1;

/// A background model, as the frequencies of its longest k-mers.
pub struct MarkovModel(pub Vec<f64>);

impl MarkovModel {
    pub fn uniform() -> Self {
        Self(vec![0.25; 4])
    }

    pub fn random(rng: &mut Rng, order: usize) -> Self {
        Self((0..4 << (2 * order)).map(|_| 0.3 + rng.f64()).collect())
    }

    pub fn to_background(&self) -> Background {
        Background::new(&self.0).unwrap()
    }

    fn kmer_length(&self) -> usize {
        self.0.len().ilog2() as usize / 2
    }

    /// Returns the total frequency of the k-mers that start with `prefix`.
    fn sum_frequencies(&self, prefix: &[usize]) -> f64 {
        let count = self.0.len() >> (2 * prefix.len());
        self.0[prefix.iter().fold(0, |kmer, base| 4 * kmer + base) * count..][..count].iter().sum()
    }

    pub fn compute_probability(&self, kmer: &[usize]) -> f64 {
        let step = |end: usize| {
            let start = (end + 1).saturating_sub(self.kmer_length());
            self.sum_frequencies(&kmer[start..=end]) / self.sum_frequencies(&kmer[start..end])
        };
        (0..kmer.len()).map(step).product()
    }
}

pub struct Motif {
    pub values: Vec<f64>,
    pub dinucleotide: bool,
    pub log_odds: bool,
}

impl Motif {
    pub fn random(rng: &mut Rng, width: usize) -> Self {
        let dinucleotide = width > 1 && rng.u8(..4) == 0;
        let log_odds = rng.u8(..3) == 0;
        let cells = if dinucleotide { 16 * (width - 1) } else { 4 * width };
        let value = |i| match (log_odds, rng.u8(..8)) {
            (true, 0) if i % 4 > 0 => f64::NEG_INFINITY,
            (true, _) => 6.0 * rng.f64() - 4.0,
            (false, 0..3) => 0.0,
            (false, _) => (60.0 * rng.f64().powi(3)).round(),
        };
        Self { values: (0..cells).map(value).collect(), dinucleotide, log_odds }
    }

    /// Generates counts in which most columns favor one base, as in real motifs.
    pub fn random_realistic(rng: &mut Rng, width: usize) -> Self {
        let mut values = Vec::new();
        for _ in 0..width {
            let (consensus, noise) = (rng.usize(..4), [2.0, 10.0, 80.0][rng.usize(..3)]);
            let count = |base| if base == consensus { 100.0 } else { (noise * rng.f64()).round() };
            values.extend((0..4).map(count));
        }
        Self { values, dinucleotide: false, log_odds: false }
    }

    /// Samples a randomly mutated consensus of a PWM, on a random strand.
    pub fn sample_site(&self, rng: &mut Rng) -> Vec<u8> {
        let mutation_rate = rng.f64() * 0.7;
        let symbol = |column: &[f64]| {
            let consensus = (0..4).max_by(|&a, &b| column[a].total_cmp(&column[b])).unwrap();
            b"ACGT"[if rng.f64() < mutation_rate { rng.usize(..4) } else { consensus }]
        };
        let site: Vec<_> = self.values.chunks(4).map(symbol).collect();
        if rng.bool() { site } else { reverse_complement(&site) }
    }

    pub fn to_weights(&self, background: &MarkovModel) -> Arc<Weights> {
        let Self { values, dinucleotide, log_odds } = self;
        let matrix = Matrix { values, is_dinucleotide: *dinucleotide, is_log_odds: *log_odds };
        Arc::new(Weights::new(matrix, PSEUDOCOUNT, &background.to_background()).unwrap())
    }

    pub fn width(&self) -> usize {
        if self.dinucleotide { self.values.len() / 16 + 1 } else { self.values.len() / 4 }
    }

    pub fn score(&self, kmer: &[usize], background: &MarkovModel) -> f64 {
        let (k, row_length) = if self.dinucleotide { (2, 16) } else { (1, 4) };
        let mut score = 0.0;
        for (row, part) in self.values.chunks(row_length).zip(kmer.windows(k)) {
            let value = row[part.iter().fold(0, |cell, base| 4 * cell + base)];
            if self.log_odds {
                score += value;
                continue;
            }
            let prior = background.compute_probability(part);
            let probability =
                (value + PSEUDOCOUNT * prior) / (row.iter().sum::<f64>() + PSEUDOCOUNT);
            score += if self.dinucleotide { probability / prior } else { probability }.log2();
        }
        let is_markov = !self.log_odds && !self.dinucleotide;
        if is_markov { score - background.compute_probability(kmer).log2() } else { score }
    }

    /// Returns `(start, is_minus, bases, score)` for every window without ambiguous bases.
    pub fn score_windows(
        &self,
        sequence: &[u8],
        background: &MarkovModel,
    ) -> Vec<(usize, bool, Vec<usize>, f64)> {
        let mut windows = Vec::new();
        for (start, window) in sequence.windows(self.width()).enumerate() {
            let base = |symbol: &u8| {
                b"ACGTUacgtu".iter().position(|b| b == symbol).map(|i| (i % 5).min(3))
            };
            let Some(plus) = window.iter().map(base).collect::<Option<Vec<_>>>() else { continue };
            let minus: Vec<_> = plus.iter().rev().map(|base| 3 - base).collect();
            for (is_minus, kmer) in [(false, plus), (true, minus)] {
                let score = self.score(&kmer, background);
                windows.push((start, is_minus, kmer, score));
            }
        }
        windows
    }
}

pub fn build_collection(
    motifs: &[Motif],
    strands: &[Strands],
    model: &MarkovModel,
) -> Arc<Collection> {
    let ids = vec![String::new(); motifs.len()];
    let backgrounds = motifs.iter().map(|_| Arc::new(model.to_background())).collect();
    let weights = |i: usize, _: &_| Ok((*motifs[i].to_weights(model)).clone());
    Arc::new(Collection::new(ids, strands.to_vec(), backgrounds, weights, &Job::new(1)).unwrap())
}

/// Generates records of widely varying length, with homopolymer runs, lowercase and N.
pub fn generate_records(rng: &mut Rng, max_length: usize) -> Vec<Vec<u8>> {
    let record = |rng: &mut Rng| {
        let length = [0, rng.usize(..12), rng.usize(..60), rng.usize(..max_length)][rng.usize(..4)];
        let mut sequence = Vec::new();
        while sequence.len() < length {
            match rng.u16(..400) {
                0 => sequence.extend(std::iter::repeat_n(b"ANT"[rng.usize(..3)], rng.usize(..400))),
                1..4 => sequence.push(b"NRn-U"[rng.usize(..5)]),
                _ => sequence.push(b"ACGTACGTACGTacgt"[rng.usize(..16)]),
            }
        }
        sequence.truncate(length);
        sequence
    };
    (0..rng.usize(1..12)).map(|_| record(rng)).collect()
}

pub fn build_sequences(records: &[Vec<u8>]) -> Arc<Sequences> {
    let mut sequences = Sequences::default();
    for record in records {
        if record.len() % 2 == 0 {
            sequences.push(record);
        } else {
            sequences.push_borrowed(Box::new(record.clone()));
        }
    }
    Arc::new(sequences)
}
