//! The crate's error type.

use std::fmt::Display;
use std::path::PathBuf;

/// An error that ends a job.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The input is malformed or exceeds a limit; the message gives the location and cause.
    #[error("{0}")]
    Input(String),
    /// A file could not be opened.
    #[error("{}: {source}", path.display())]
    Open {
        /// The file's path.
        path: PathBuf,
        /// The operating system error.
        source: std::io::Error,
    },
    /// An environment variable has an invalid value.
    #[error("{0}")]
    Setting(String),
    /// The operating system failed to spawn a thread.
    #[error("cannot start threads ({0}); reduce the thread count")]
    Threads(String),
    /// The caller cancelled the job.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    /// Prefixes an input error with its `location`, such as a file or motif.
    pub fn with_location(self, location: impl Display) -> Self {
        match self {
            Self::Input(message) => Self::Input(format!("{location}: {message}")),
            other => other,
        }
    }
}

/// A result with this crate's error.
pub type Result<T> = std::result::Result<T, Error>;
