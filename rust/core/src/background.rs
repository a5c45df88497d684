//! Markov backgrounds.

use crate::error::{Error, Result};

/// The highest Markov order.
pub const MAX_ORDER: usize = 5;

/// A Markov chain over the bases of one window, independent of the bases before the window.
#[derive(Debug, Clone)]
pub struct Background {
    /// `conditionals[m][kmer]`: the probability of an (m+1)-mer's last base given its first m.
    conditionals: Vec<Vec<f64>>,
}

impl Background {
    /// Creates an order-0 background with probability 0.25 for each base.
    pub fn uniform() -> Self {
        Self { conditionals: vec![vec![0.25; 4]] }
    }

    /// Creates a background from the positive `frequencies` of all (order + 1)-mers, in
    /// lexicographic order.
    pub fn new(frequencies: &[f64]) -> Result<Self> {
        let has_valid_length = (0..=MAX_ORDER).any(|order| frequencies.len() == 4 << (2 * order));
        if !has_valid_length || !frequencies.iter().all(|f| f.is_finite() && *f > 0.0) {
            return Err(Error::Input(format!(
                "background frequencies: expected a finite, positive value for every k-mer of an \
                 order from 0 to {MAX_ORDER}, got {} values with minimum {}",
                frequencies.len(),
                frequencies.iter().copied().fold(f64::NAN, f64::min)
            )));
        }
        let mut conditionals = Vec::new();
        let mut kmer_frequencies = frequencies.to_vec();
        while kmer_frequencies.len() > 1 {
            let prefix_frequencies: Vec<f64> =
                kmer_frequencies.chunks(4).map(|extensions| extensions.iter().sum()).collect();
            conditionals.push(
                kmer_frequencies
                    .iter()
                    .enumerate()
                    .map(|(i, f)| f / prefix_frequencies[i / 4])
                    .collect(),
            );
            kmer_frequencies = prefix_frequencies;
        }
        conditionals.reverse();
        Ok(Self { conditionals })
    }

    /// Returns the Markov order: the number of preceding bases that a base depends on.
    pub fn order(&self) -> usize {
        self.conditionals.len() - 1
    }

    /// Returns the probability of the last base of `kmer` at window `column`, given the others.
    #[inline]
    pub fn conditional(&self, column: usize, kmer: usize) -> f64 {
        let table = &self.conditionals[column.min(self.order())];
        table[kmer & (table.len() - 1)]
    }

    /// Returns the probability that a window starts with `kmer`, of `length` bases.
    pub fn probability(&self, kmer: usize, length: usize) -> f64 {
        (0..length).map(|j| self.conditional(j, kmer >> (2 * (length - 1 - j)))).product()
    }
}
