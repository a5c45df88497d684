//! A directory of FASTA files, such as one per chromosome, read as one sequence file.

use std::path::{Path, PathBuf};

use super::{format_path, open_records};
use crate::error::{Error, Result};
use crate::parallel::Job;
use crate::sequences::Records;

const FASTA_SUFFIXES: [&str; 4] = ["fa", "fasta", "fna", "fsa"];
const COMPRESSION_SUFFIXES: [&str; 3] = ["gz", "bgz", "zst"];

/// Reads the records of each FASTA file in turn, ordered by name length and then by name.
pub struct Reader {
    current: Box<dyn Records>,
    remaining_paths: std::vec::IntoIter<PathBuf>,
    job: Job,
}

impl Reader {
    pub fn open(directory: &Path, job: &Job) -> Result<Self> {
        let wrap = |source| Error::Open { path: directory.into(), source };
        let mut paths = Vec::new();
        for entry in directory.read_dir().map_err(wrap)? {
            let path = entry.map_err(wrap)?.path();
            if is_fasta_name(&path) && !path.is_dir() {
                paths.push(path);
            }
        }
        // Shorter names first puts chr2 before chr10.
        paths.sort_by_key(|path| (path.as_os_str().len(), path.clone()));
        let mut remaining_paths = paths.into_iter();
        let first = remaining_paths.next().ok_or_else(|| {
            Error::Input("the directory has no FASTA file (.fa, .fasta, .fna or .fsa)".into())
                .with_location(format_path(directory))
        })?;
        Ok(Self { current: open_records(&first, job)?, remaining_paths, job: job.clone() })
    }
}

impl Records for Reader {
    fn next_record(&mut self, name: &mut Vec<u8>) -> Result<bool> {
        while !self.current.next_record(name)? {
            let Some(path) = self.remaining_paths.next() else { return Ok(false) };
            self.current = open_records(&path, &self.job)?;
        }
        Ok(true)
    }

    fn read_bases(&mut self, bases: &mut Vec<u8>, limit: usize) -> Result<bool> {
        self.current.read_bases(bases, limit)
    }
}

/// Returns whether `path` is named like FASTA. Hidden files, such as macOS's `._chr1.fa`, are not.
fn is_fasta_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let suffix = name.rsplit('.').find(|suffix| !COMPRESSION_SUFFIXES.contains(suffix));
    !name.starts_with('.') && suffix.is_some_and(|suffix| FASTA_SUFFIXES.contains(&suffix))
}
