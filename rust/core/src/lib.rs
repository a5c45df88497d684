//! The per-base, per-window and per-read computations of motifscan.

pub mod alphabet;
pub mod background;
pub mod binomial;
pub mod blocks;
pub mod composition;
mod convolution;
pub mod curve;
pub mod distribution;
pub mod duplicates;
pub mod error;
pub mod io;
pub mod kernel;
pub mod kmers;
pub mod learn;
pub mod matching;
pub mod output;
pub mod pairs;
pub mod parallel;
pub mod quantile_bins;
pub mod reads;
pub mod scan;
pub mod sequences;
pub mod shuffle;
pub mod simd;
pub mod similarity;
mod sort;
pub mod weights;
