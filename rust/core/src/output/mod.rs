//! Table serialization.
//!
//! Rows are split into fixed-size chunks, which any thread can encode. The output therefore depends
//! only on the rows, not on how they were batched or on the thread count.

mod cells;
pub(crate) mod escapes;
mod layout;
mod number_format;
mod parquet;
mod rows;
mod table;
mod text;
mod writer;

pub use layout::{Format, Warning};
pub use rows::Rows;
pub use table::{Column, Field, Kind, Labels, Table};
pub use writer::{EncodedChunk, Encoder, Settings, Writer};
