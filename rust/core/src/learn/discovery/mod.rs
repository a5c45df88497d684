//! Motif discovery: enriched k-mers, site alignment and discriminative fitting.

mod examples;
mod kmer_counts;
mod lbfgs;
mod masking;
mod mixture;
mod objective;
mod spectrum;
mod windows;

pub use examples::Examples;
pub use kmer_counts::{KmerStatistics, count_kmers};
pub use masking::{find_repeats, mask_spans};
pub use mixture::{Alignment, Mixture};
pub use objective::{Parameters, compute_loss, fit_motifs};
pub use windows::{MAX_WIDTH, Matrix, Site, find_sites};
