//! Counting sorts.

/// The number of output indices reserved before any item is stored.
pub const BATCH_SIZE: usize = 8;

/// Reserves the next free output index of each key. If counter updates and stores alternate, the
/// CPU stalls each update until it rules out aliasing with the store, which is three times slower.
#[inline(always)]
pub fn reserve_indices(
    next_indices: &mut [u32],
    mut keys: [usize; BATCH_SIZE],
) -> [usize; BATCH_SIZE] {
    for key in &mut keys {
        let index = next_indices[*key];
        next_indices[*key] = index + 1;
        *key = index as usize;
    }
    keys
}

/// Writes the item values to `sorted`, stably ordered by key, and each key's end offset to `ends`.
///
/// `to_key_value` maps an index and its item to a key below `key_count` and a value.
#[inline(always)]
pub fn counting_sort<T, V: Copy + Default>(
    items: &[T],
    sorted: &mut Vec<V>,
    ends: &mut Vec<u32>,
    key_count: usize,
    to_key_value: impl Fn(usize, &T) -> (usize, V),
) {
    ends.clear();
    ends.resize(key_count, 0);
    sorted.resize(items.len(), V::default());
    let (ends, sorted) = (&mut ends[..], &mut sorted[..]);
    items.iter().enumerate().for_each(|(i, item)| ends[to_key_value(i, item).0] += 1);
    convert_counts_to_starts(ends);
    let (batches, remainder) = items.as_chunks::<BATCH_SIZE>();
    for (batch, first) in batches.iter().zip((0..).step_by(BATCH_SIZE)) {
        let keys = std::array::from_fn(|i| to_key_value(first + i, &batch[i]).0);
        for (i, index) in reserve_indices(ends, keys).into_iter().enumerate() {
            sorted[index] = to_key_value(first + i, &batch[i]).1;
        }
    }
    for (item, i) in remainder.iter().zip(items.len() - remainder.len()..) {
        let (key, value) = to_key_value(i, item);
        let index = ends[key];
        ends[key] = index + 1;
        sorted[index as usize] = value;
    }
}

/// Returns the `count` smallest `numbers` in order. Assumes a roughly uniform distribution, as in
/// the bits of scores, so that one counting pass leaves few numbers per bucket.
pub fn sort_smallest(numbers: &[u64], count: usize) -> Vec<u64> {
    const MAX_INSERTION_SIZE: usize = 24;
    // Use the range of a sample, so that outliers do not compress the rest into a few buckets.
    let mut sample: Vec<_> = numbers.iter().copied().step_by(numbers.len() / 1024 + 1).collect();
    sample.sort_unstable();
    if sample.len() == numbers.len() {
        sample.truncate(count);
        return sample;
    }
    let sample_rank = sample.len() * count.min(numbers.len()) / numbers.len();
    let (low, high) = (sample[0], sample[(sample_rank + 48).min(sample.len() - 2)]);
    let bucket_count = count.clamp(2, numbers.len().min(1 << 18)).next_power_of_two();
    let shift = ((high - low) / bucket_count as u64).checked_ilog2().map_or(0, |bits| bits + 1);
    let bucket =
        |number: u64| (number.saturating_sub(low) >> shift).min(bucket_count as u64) as usize;
    let (mut sorted, mut ends) = (Vec::new(), Vec::new());
    counting_sort(numbers, &mut sorted, &mut ends, bucket_count + 1, |_, &number| {
        (bucket(number), number)
    });
    let mut start = 0;
    for end in ends.into_iter().map(|end| end as usize) {
        if end - start > MAX_INSERTION_SIZE {
            if end > count {
                sorted[start..end].select_nth_unstable(count - start);
            }
            sorted[start..end.min(count)].sort_unstable();
        }
        if end >= count {
            sorted.truncate(if end - start > MAX_INSERTION_SIZE { count } else { end });
            break;
        }
        start = end;
    }
    // Branch-free bubble passes fix most inversions and leave few for the insertion sort.
    for _ in 0..3 {
        let Some(mut running_max) = sorted.first().copied() else { break };
        for i in 1..sorted.len() {
            (sorted[i - 1], running_max) = (running_max.min(sorted[i]), running_max.max(sorted[i]));
        }
        *sorted.last_mut().expect("sorted is not empty") = running_max;
    }
    for i in 1..sorted.len() {
        let (number, mut index) = (sorted[i], i);
        while index > 0 && sorted[index - 1] > number {
            sorted[index] = sorted[index - 1];
            index -= 1;
        }
        sorted[index] = number;
    }
    sorted.truncate(count);
    sorted
}

/// Replaces `counts` with their exclusive prefix sums and returns the total.
pub fn convert_counts_to_starts(counts: &mut [u32]) -> usize {
    counts.iter_mut().fold(0, |total, count| total + std::mem::replace(count, total)) as usize
}

#[cfg(test)]
mod tests {
    #[test]
    fn sort_smallest_matches_full_sort_prefix() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let (size, bits) = (rng.usize(..6000), rng.u32(..64));
            let mut number = |_| {
                if rng.u8(..) < 9 {
                    u64::MAX
                } else {
                    rng.u64(..) >> rng.u32(bits..=(bits + 9).min(63))
                }
            };
            let mut numbers: Vec<_> = (0..size).map(&mut number).collect();
            let count = [0, 1, rng.usize(..=size), size, usize::MAX][rng.usize(..5)];
            let actual = super::sort_smallest(&numbers, count);
            numbers.sort_unstable();
            let expected = &numbers[..count.min(size)];
            assert_eq!(actual, expected);
        }
    }
}
