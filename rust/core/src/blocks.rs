//! Splits and joins records into equal-sized blocks, the work unit of every streaming job.

use crate::error::Result;
use crate::sequences::Records;

/// Consecutive records or record chunks. Each complete record is followed by a line feed.
#[derive(Debug, Default)]
pub struct Block {
    /// ASCII bases, which workers encode in place.
    pub bases: Vec<u8>,
    /// Windows that start before this offset belong to this block, later ones to the next.
    pub owned_length: usize,
    /// The start offset of each record in `bases`.
    pub starts: Vec<u32>,
    /// The index of the first record in the input.
    pub first_record: u64,
    /// The position of the first base in its record.
    pub first_offset: u64,
    /// The sum of `owned_length` over all earlier blocks.
    pub input_offset: u64,
    /// A lower bound on the input size: the total if known, otherwise the bytes read so far.
    pub input_size: usize,
    /// The number of records that end in this block.
    pub complete_count: usize,
    names: Vec<u8>,
    name_ends: Vec<usize>,
}

impl Block {
    /// Returns the name of the block's `record`-th record.
    pub fn name(&self, record: usize) -> &[u8] {
        let start = record.checked_sub(1).map_or(0, |previous| self.name_ends[previous]);
        &self.names[start..self.name_ends[record]]
    }

    /// Concatenates the names of `records`, each followed by a line feed.
    pub fn join_names(&self, records: std::ops::Range<usize>) -> Vec<u8> {
        records.flat_map(|record| self.name(record).iter().chain(b"\n")).copied().collect()
    }

    /// Returns the index of the record that contains `position`. A record includes its line feed.
    pub fn find_record(&self, position: usize) -> usize {
        self.starts.partition_point(|&start| start as usize <= position) - 1
    }

    /// Returns true if the byte before `position`, which the block must own, terminates a record.
    pub fn is_record_end(&self, position: usize) -> bool {
        let record = self.find_record(position - 1);
        let end = self.starts.get(record + 1).map_or(self.owned_length, |&next| next as usize);
        record < self.complete_count && position == end
    }

    /// Counts the complete records that consist of only their line feed.
    pub fn count_empty_records(&self) -> usize {
        let ends = self.starts.iter().skip(1).copied().chain([self.owned_length as u32]);
        let spans = self.starts.iter().zip(ends).take(self.complete_count);
        let continued_count = usize::from(self.first_offset > 0);
        spans.skip(continued_count).filter(|&(start, end)| start + 1 == end).count()
    }

    /// Returns the offset that converts a block position to a position in the `record`-th record.
    #[inline]
    pub fn origin(&self, record: usize) -> i64 {
        if record == 0 { self.first_offset as i64 } else { -i64::from(self.starts[record]) }
    }

    fn begin_record(&mut self) {
        self.starts.push(self.bases.len() as u32);
        self.name_ends.push(self.names.len());
    }
}

/// Returns the largest input, in bases, to process without threads: at most one block, which only
/// one worker would receive, and about a millisecond of work for `matrix_count` matrices.
pub fn compute_inline_limit(block_size: usize, matrix_count: usize) -> usize {
    block_size.min((1 << 22) / matrix_count.max(1))
}

/// Removes the last name from line-feed-terminated `names`.
pub fn drop_last_name(names: &mut Vec<u8>) {
    names.pop();
    names.truncate(memchr::memrchr(b'\n', names).map_or(0, |end| end + 1));
}

/// An iterator over blocks that overlap so that every window is contained in one block.
pub struct Blocks {
    records: Box<dyn Records>,
    block_size: usize,
    overlap: usize,
    /// The block to fill next, initialized with the tail of a split record.
    next_block: Option<Block>,
    input_size: Option<usize>,
}

impl Blocks {
    /// Creates blocks of about `block_size` bases, for windows of at most `max_width` bases.
    pub fn new(records: Box<dyn Records>, block_size: usize, max_width: usize) -> Self {
        let input_size = records.total_size();
        let overlap = max_width.saturating_sub(1);
        Self {
            records,
            block_size: block_size.max(1),
            overlap,
            next_block: Some(Block::default()),
            input_size,
        }
    }

    fn fill_block(&mut self, mut block: Block) -> Result<Option<Block>> {
        let limit = self.block_size + self.overlap;
        block.bases.reserve(limit.min(self.input_size.unwrap_or(limit)) + 1024);
        let mut is_in_record = !block.starts.is_empty();
        let mut is_exhausted = false;
        // Limit the names too: empty records with long names would otherwise exhaust memory.
        while is_in_record || (block.bases.len() < limit && block.names.len() < 4 * limit) {
            if !is_in_record {
                self.records.read_batch(&mut block.bases, limit - 1, &mut block.starts);
                block.complete_count = block.starts.len();
                block.name_ends.resize(block.complete_count, block.names.len());
                is_exhausted = !self.records.next_record(&mut block.names)?;
                if is_exhausted {
                    break;
                }
                block.begin_record();
            }
            is_in_record = !self.records.read_bases(&mut block.bases, limit)?;
            if is_in_record {
                break;
            }
            block.bases.push(b'\n');
            block.complete_count += 1;
        }
        block.owned_length = block.bases.len();
        let mut next = Block::default();
        if is_in_record {
            let last = block.starts.len() - 1;
            let start = block.starts[last] as usize;
            // Move a short record to the next block unsplit, so its sums never depend on a split.
            let should_move_record = 2 * start >= self.block_size;
            block.owned_length = if should_move_record {
                start
            } else {
                start.max(block.bases.len() - self.overlap)
            };
            next.first_offset = (block.owned_length - start) as u64;
            next.first_offset += if last == 0 { block.first_offset } else { 0 };
            next.names.extend_from_slice(block.name(last));
            next.begin_record();
            next.bases.extend_from_slice(&block.bases[block.owned_length..]);
        }
        block.input_size = self.input_size.unwrap_or(block.input_size + block.owned_length);
        next.input_size = block.input_size;
        next.input_offset = block.input_offset + block.owned_length as u64;
        next.first_record = block.first_record + block.complete_count as u64;
        self.next_block = (!is_exhausted).then_some(next);
        Ok((!block.starts.is_empty()).then_some(block))
    }
}

impl Iterator for Blocks {
    type Item = Result<Block>;

    fn next(&mut self) -> Option<Result<Block>> {
        let block = self.next_block.take()?;
        self.fill_block(block).transpose()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (0, self.input_size.map(|size| 2 * size / self.block_size + 1))
    }
}
