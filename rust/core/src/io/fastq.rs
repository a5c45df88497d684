//! FASTQ, wrapped or not. Qualities are counted to detect corrupt records, then discarded.

use super::text::TextReader;
use crate::error::Result;
use crate::sequences::Records;

pub struct Reader {
    text: TextReader,
    length: usize,
}

impl Reader {
    pub fn new(text: TextReader) -> Self {
        Self { text, length: 0 }
    }

    /// Skips the qualities by length, since quality lines may start with `@` or `+`.
    fn skip_qualities(&mut self) -> Result<()> {
        if self.text.fill_buffer()?.is_empty() {
            return Err(self
                .text
                .make_error("the file ends inside a FASTQ record, before its '+' line"));
        }
        self.text.read_line(|_| ())?;
        let (mut count, first_line) = (0, self.text.line());
        while count < self.length && self.text.skip_blank(b"")?.is_some() {
            self.text.read_line(|chunk| count += chunk.trim_ascii_end().len())?;
        }
        if count != self.length {
            let message = format!("expected {} qualities, one per base, got {count}", self.length);
            return Err(self.text.make_error_at(first_line, message));
        }
        Ok(())
    }
}

impl Records for Reader {
    fn next_record(&mut self, name: &mut Vec<u8>) -> Result<bool> {
        self.length = 0;
        match self.text.skip_blank(b"")? {
            None => Ok(false),
            Some(b'@') => self.text.read_name(name).map(|()| true),
            Some(_) => Err(self.text.make_error("expected '@' to start a FASTQ record")),
        }
    }

    fn read_bases(&mut self, bases: &mut Vec<u8>, limit: usize) -> Result<bool> {
        let start = bases.len();
        let is_complete = self.text.read_bases(bases, limit, b'+')?;
        self.length += bases.len() - start;
        if is_complete {
            self.skip_qualities()?;
        }
        Ok(is_complete)
    }
}
