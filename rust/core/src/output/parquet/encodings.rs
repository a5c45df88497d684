//! Parquet value encodings, as specified in Encodings.md.

/// The number of values in a delta block and in a miniblock.
const BLOCK_SIZE: usize = 128;
const MINIBLOCK_SIZE: usize = 32;
/// fastparquet decodes wider deltas incorrectly, without an error.
const MAX_DELTA_WIDTH: usize = 28;

fn push_varint(mut value: u64, bytes: &mut Vec<u8>) {
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}

fn push_zigzag(value: i64, bytes: &mut Vec<u8>) {
    push_varint(((value << 1) ^ (value >> 63)) as u64, bytes);
}

/// Returns the number of bits needed for values up to `max`.
pub fn get_bit_width(max: u64) -> usize {
    (u64::BITS - max.leading_zeros()) as usize
}

/// Packs `values` into `width` bits each, lowest first, zero-padded to a multiple of eight values.
pub fn pack_bits<T: Copy + Default + Into<u64>>(values: &[T], width: usize, bytes: &mut Vec<u8>) {
    let (groups, rest) = values.as_chunks::<8>();
    let last = std::array::from_fn(|i| rest.get(i).copied().unwrap_or_default());
    let start = bytes.len();
    let end = start + values.len().div_ceil(8) * width;
    bytes.resize(end + 16, 0);
    let groups = groups.iter().chain((!rest.is_empty()).then_some(&last));
    for (index, group) in groups.enumerate() {
        pack_eight(group.map(Into::into), width, &mut bytes[start + index * width..]);
    }
    bytes.truncate(end);
}

/// Writes `width` bytes, and may overwrite the next 16.
#[inline(always)]
fn pack_eight(values: [u64; 8], width: usize, bytes: &mut [u8]) {
    if width <= 16 {
        let join = |values: &[u64]| values.iter().rfold(0, |bits, value| bits << width | value);
        let bits = u128::from(join(&values[..4])) | u128::from(join(&values[4..])) << (4 * width);
        return bytes[..16].copy_from_slice(&bits.to_le_bytes());
    }
    let mut bits = 0u128;
    for (i, value) in values.into_iter().enumerate() {
        let (offset, next) = (i * width, (i + 1) * width);
        bits |= u128::from(value) << (offset % 8);
        bytes[offset / 8..][..16].copy_from_slice(&bits.to_le_bytes());
        bits >>= 8 * (next / 8 - offset / 8);
    }
}

/// Appends a run of equal values in the hybrid encoding.
pub fn push_run(value: u32, count: usize, width: usize, bytes: &mut Vec<u8>) {
    push_varint(2 * count as u64, bytes);
    bytes.extend_from_slice(&value.to_le_bytes()[..width.div_ceil(8)]);
}

/// Appends `values` in the RLE/bit-packing hybrid encoding.
pub fn encode_hybrid(mut values: &[u32], width: usize, bytes: &mut Vec<u8>) {
    // A shorter run is smaller when bit-packed.
    let min_run = (64 / width.max(1)).max(8);
    let starts_run = |values: &[u32]| {
        let run = values.get(..min_run);
        run.is_some_and(|run| {
            run[0] == run[min_run - 1] && run.iter().all(|&other| other == run[0])
        })
    };
    while !values.is_empty() {
        let groups =
            (0..values.len()).step_by(8).take_while(|&offset| !starts_run(&values[offset..]));
        let groups = groups.count();
        let (packed, rest) = values.split_at(values.len().min(8 * groups));
        if groups > 0 {
            push_varint(2 * groups as u64 + 1, bytes);
            pack_bits(packed, width, bytes);
        }
        let Some(&value) = rest.first() else { break };
        let count = rest.iter().position(|&other| other != value).unwrap_or(rest.len());
        push_run(value, count, width, bytes);
        values = &rest[count..];
    }
}

/// Appends `values` as DELTA_BINARY_PACKED, for a physical type of 32 or 64 `bits`.
///
/// Returns false, and appends nothing, if a common reader would fail on the result.
pub fn try_encode_deltas(values: &[i64], bits: u32, bytes: &mut Vec<u8>) -> bool {
    // fastparquet reads past the end if the last block is full or missing.
    if values.is_empty() || values.len() % BLOCK_SIZE == 1 {
        return false;
    }
    let start = bytes.len();
    let wrap = |value: i64| value << (64 - bits) >> (64 - bits);
    for field in [BLOCK_SIZE, BLOCK_SIZE / MINIBLOCK_SIZE, values.len()] {
        push_varint(field as u64, bytes);
    }
    push_zigzag(wrap(values.first().copied().unwrap_or(0)), bytes);
    let later = values.get(1..).unwrap_or_default();
    for (later, earlier) in later.chunks(BLOCK_SIZE).zip(values.chunks(BLOCK_SIZE)) {
        let deltas = later.iter().zip(earlier).map(|(b, a)| wrap(b.wrapping_sub(*a)));
        let min = deltas.clone().min().unwrap_or(0);
        push_zigzag(min, bytes);
        let mut offsets = [0u64; BLOCK_SIZE];
        offsets.iter_mut().zip(deltas).for_each(|(offset, delta)| *offset = delta.abs_diff(min));
        let miniblocks = offsets.as_chunks::<MINIBLOCK_SIZE>().0;
        let widths: [_; BLOCK_SIZE / MINIBLOCK_SIZE] = std::array::from_fn(|i| {
            get_bit_width(miniblocks[i].iter().fold(0, |union, offset| union | offset))
        });
        if widths.iter().any(|&width| width > MAX_DELTA_WIDTH) {
            bytes.truncate(start);
            return false;
        }
        bytes.extend(widths.map(|width| width as u8));
        miniblocks.iter().zip(widths).for_each(|(offsets, width)| pack_bits(offsets, width, bytes));
    }
    true
}

/// Appends `values` as PLAIN.
pub fn encode_plain<T: Copy, const N: usize>(
    values: &[T],
    to_bytes: impl Fn(T) -> [u8; N],
    bytes: &mut Vec<u8>,
) {
    let start = bytes.len();
    bytes.resize(start + N * values.len(), 0);
    let slots = bytes[start..].as_chunks_mut().0;
    slots.iter_mut().zip(values).for_each(|(slot, &value)| *slot = to_bytes(value));
}

/// Returns the distinct values, in order of first occurrence, and each value's index among them.
/// Returns `None` if there are more than `max_count`.
pub fn build_dictionary(values: &[f64], max_count: usize) -> Option<(Vec<f64>, Vec<u32>)> {
    // Open addressing with 4-byte slots, which fit the L2 cache; 0 is empty, else index + 1.
    let slot_count = (2 * max_count + 2).next_power_of_two();
    let shift = u64::BITS - slot_count.trailing_zeros();
    let mut slots = vec![0u32; slot_count];
    let (mut distinct, mut codes) = (Vec::<f64>::new(), Vec::with_capacity(values.len()));
    for &value in values {
        let bits = value.to_bits();
        let mut slot = ((bits ^ bits >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> shift) as usize;
        while slots[slot] != 0 && distinct[slots[slot] as usize - 1].to_bits() != bits {
            slot = (slot + 1) & (slot_count - 1);
        }
        if slots[slot] == 0 {
            if distinct.len() == max_count {
                return None;
            }
            distinct.push(value);
            slots[slot] = distinct.len() as u32;
        }
        codes.push(slots[slot] - 1);
    }
    Some((distinct, codes))
}
