//! Nuclease cuts in windows around peaks, and their sums around motif sites.

mod bias;
mod cuts;
mod signal;
mod sites;

pub use bias::{BIAS_RADIUS, Bias};
pub use cuts::{CONTEXT_RADIUS, Cuts, index_cuts};
pub use signal::{RADIUS, Signal};
pub use sites::{Site, SiteSums, measure_sites};
