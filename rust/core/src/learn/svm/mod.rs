//! Gapped k-mer support vector machines (Ghandi et al. 2014; Lee 2016).

mod exact;
mod index;
mod kernel;
mod linear;
mod model;
mod smo;
mod substitutions;
mod table;

pub use exact::{SupportVectors, train_exact};
pub use kernel::{Kernel, MAX_KMER_LENGTH, MAX_LENGTH, MismatchWeighting};
pub use linear::{Features, MAX_INFORMATIVE, draw_masks, train_linear};
pub use model::Model;

/// The optimization problem of both solvers. Positive sequences precede negative ones.
#[derive(Debug, Clone, Copy)]
pub struct Problem {
    /// The number of positives.
    pub positive_count: usize,
    /// The cost of a margin violation, for a positive and for a negative.
    pub costs: [f64; 2],
    /// The violation of the optimality conditions at which to stop.
    pub tolerance: f64,
}

impl Problem {
    fn sign(&self, sequence: usize) -> f64 {
        if sequence < self.positive_count { 1.0 } else { -1.0 }
    }

    fn cost(&self, sequence: usize) -> f64 {
        self.costs[usize::from(sequence >= self.positive_count)]
    }
}

/// The result of a solver.
pub struct Solution<T> {
    /// The weights of features, or the signed coefficients of sequences.
    pub weights: Vec<T>,
    /// The intercept added to every score.
    pub bias: f64,
    /// Whether the tolerance was reached.
    pub converged: bool,
}
