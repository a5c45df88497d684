//! Reductions over the scores of all windows.

mod batches;
mod best;
pub mod calibration;
pub mod centrality;
mod chunks;
mod collection;
mod coordinates;
mod counts;
pub mod histogram;
mod hits;
mod occupancy;
pub mod overhang;
pub mod overlaps;
mod rescoring;
mod runs;
mod scanner;
mod scorer;
mod scores;
mod search;
mod sorter;
pub mod substitutions;
mod tables;
mod threshold;
pub mod variants;

pub use batches::Batches;
pub use chunks::Chunks;
pub use collection::Collection;
pub use coordinates::RegionCoordinates;
pub use counts::{CountBatches, Counts};
pub use hits::{Hits, ScanStatistics};
pub use scanner::{Options, Scanner};
pub use scorer::{Reduction, Scorer};
pub use scores::{ScoreBatches, Scores};
pub use search::{Strands, Tuning};
pub use tables::{HitLabels, RecordNames};
pub use threshold::{Cutoff, Threshold};
