//! FASTA, with lines of any length.

use super::text::TextReader;
use crate::error::Result;
use crate::sequences::Records;

pub struct Reader {
    text: TextReader,
}

impl Reader {
    pub fn new(text: TextReader) -> Self {
        Self { text }
    }
}

impl Records for Reader {
    fn next_record(&mut self, name: &mut Vec<u8>) -> Result<bool> {
        if self.text.fill_buffer()?.is_empty() {
            return Ok(false);
        }
        self.text.read_name(name)?;
        Ok(true)
    }

    fn read_bases(&mut self, bases: &mut Vec<u8>, limit: usize) -> Result<bool> {
        self.text.read_bases(bases, limit, b'>')
    }
}
