//! Masking of repeats and of the sites of previously discovered motifs.

use std::ops::Range;

use crate::alphabet::NON_ACGT;
use crate::composition::CODES;
use crate::error::Result;
use crate::parallel::Job;
use crate::sequences::Sequences;

/// A sequence index and an interval of that sequence.
type Span = (usize, Range<usize>);

/// The maximum period of a tandem repeat, which aligns with itself at that shift.
const MAX_PERIOD: usize = 6;
const TANDEM_MISMATCH: i32 = -2;
const MIN_TANDEM_SCORE: i32 = 9;

/// Two copies share a k-mer of this length. Their alignment is ungapped, and a match scores 1.
const SEED_LENGTH: usize = 11;
const MISMATCH: i32 = -1;
/// Exceeds the score that a motif of maximum width can reach.
const MIN_COPY_SCORE: i32 = 32;
/// Extension stops this far below the best score, or after `MAX_EXTENSION` bases per side.
const X_DROP: i32 = 8;
const MAX_EXTENSION: usize = 200;
/// The number of earlier occurrences of a seed to align against.
const MAX_CANDIDATES: usize = 3;
/// A seed that occurs once per this many bases is far more common than any Alu k-mer in a genome.
const BASES_PER_COMMON_SEED: usize = 1000;
const MIN_COMMON_COUNT: usize = 15;

/// Returns `sequences` with N in `spans`, which must be sorted by sequence index.
pub fn mask_spans(sequences: &Sequences, mut spans: &[Span]) -> Sequences {
    let (mut masked, mut bases) = (Sequences::default(), Vec::new());
    for (i, original) in sequences.iter().enumerate() {
        original.clone_into(&mut bases);
        let current;
        (current, spans) = spans.split_at(spans.partition_point(|(sequence, _)| *sequence <= i));
        current.iter().for_each(|(_, span)| bases[span.clone()].fill(b'N'));
        masked.push(&bases);
    }
    masked
}

/// Finds tandem repeats, and all copies but the first of any segment longer than a motif.
///
/// An abundant repeat family is not reported, since it is what the sequences were selected for.
pub fn find_repeats(sequences: &Sequences, job: &Job) -> Result<Vec<Span>> {
    // An `NON_ACGT` before and after each sequence terminates every alignment.
    let (mut codes, mut starts) = (vec![NON_ACGT], Vec::new());
    for bases in sequences.iter() {
        starts.push(codes.len());
        codes.extend(bases.iter().map(|&base| CODES[usize::from(base)]));
        codes.push(NON_ACGT);
    }
    let mut masked = mask_tandem_repeats(&codes);
    mask_copies(&codes, &mut masked, job)?;
    let mut spans = Vec::new();
    for (i, bases) in sequences.iter().enumerate() {
        let mut offset = 0;
        for run in masked[starts[i]..][..bases.len()].chunk_by(|a, b| a == b) {
            if run[0] {
                spans.push((i, offset..offset + run.len()));
            }
            offset += run.len();
        }
    }
    Ok(spans)
}

fn mask_tandem_repeats(codes: &[u8]) -> Vec<bool> {
    let mut masked = vec![false; codes.len()];
    for period in 1..=MAX_PERIOD {
        // Positions from `start` on are not masked yet.
        let (mut score, mut start) = (0, 0);
        for i in period..codes.len() {
            score += if codes[i] == codes[i - period] { 1 } else { TANDEM_MISMATCH };
            if score <= 0 || codes[i] == NON_ACGT {
                (score, start) = (0, i + 1 - period);
            } else if score >= MIN_TANDEM_SCORE {
                masked[start..=i].fill(true);
                (score, start) = (MIN_TANDEM_SCORE, i + 1);
            }
        }
    }
    masked
}

/// One occurrence of a canonical k-mer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Seed {
    kmer: u32,
    start: u32,
    is_reverse: bool,
}

fn mask_copies(codes: &[u8], masked: &mut [bool], job: &Job) -> Result<()> {
    let seeds = collect_sorted_seeds(codes, masked);
    let groups = || seeds.chunk_by(|a, b| a.kmer == b.kmer);
    let common_count = MIN_COMMON_COUNT.max(codes.len() / BASES_PER_COMMON_SEED);
    let mut is_common = vec![false; codes.len()];
    for seed in groups().filter(|seeds| seeds.len() >= common_count).flatten() {
        is_common[seed.start as usize] = true;
    }
    for seeds in groups().filter(|seeds| (2..common_count).contains(&seeds.len())) {
        job.check_cancelled()?;
        for (i, &later) in seeds.iter().enumerate() {
            if masked[later.start as usize] && masked[later.start as usize + SEED_LENGTH - 1] {
                continue;
            }
            let mut candidates = seeds[..i].iter().rev().take(MAX_CANDIDATES);
            let copy = candidates.find_map(|&earlier| align_copy(codes, later, earlier));
            if let Some(span) = copy.filter(|span| !is_common[span.clone()].contains(&true)) {
                masked[span].fill(true);
            }
        }
    }
    Ok(())
}

fn collect_sorted_seeds(codes: &[u8], masked: &[bool]) -> Vec<Seed> {
    let (mut forward, mut reverse, mut run_length, mut seeds) = (0u32, 0u32, 0, Vec::new());
    for (i, &code) in codes.iter().enumerate() {
        run_length = if code == NON_ACGT || masked[i] { 0 } else { run_length + 1 };
        forward = (forward << 2 | u32::from(code & 3)) & ((1 << (2 * SEED_LENGTH)) - 1);
        reverse = reverse >> 2 | u32::from(!code & 3) << (2 * SEED_LENGTH - 2);
        if run_length >= SEED_LENGTH {
            let start = (i + 1 - SEED_LENGTH) as u32;
            seeds.push(Seed { kmer: forward.min(reverse), start, is_reverse: reverse < forward });
        }
    }
    seeds.sort_unstable_by_key(|seed| u64::from(seed.kmer) << 32 | u64::from(seed.start));
    seeds
}

/// Returns the interval around `later` that aligns with `earlier`, if the two are copies.
fn align_copy(codes: &[u8], later: Seed, earlier: Seed) -> Option<Range<usize>> {
    let before = |seed: Seed| codes[..seed.start as usize].iter().rev().copied();
    let after = |seed: Seed| codes[seed.start as usize + SEED_LENGTH..].iter().copied();
    let complement = |code: u8| if code == NON_ACGT { NON_ACGT } else { 3 - code };
    let ((left_score, left), (right_score, right)) = if later.is_reverse == earlier.is_reverse {
        (extend_seed(before(later), before(earlier)), extend_seed(after(later), after(earlier)))
    } else {
        (
            extend_seed(before(later), after(earlier).map(complement)),
            extend_seed(after(later), before(earlier).map(complement)),
        )
    };
    let start = later.start as usize;
    (left_score + SEED_LENGTH as i32 + right_score >= MIN_COPY_SCORE)
        .then_some(start - left..start + SEED_LENGTH + right)
}

/// Returns the score and length of the best ungapped alignment of two prefixes.
fn extend_seed(first: impl Iterator<Item = u8>, second: impl Iterator<Item = u8>) -> (i32, usize) {
    let (mut score, mut best) = (0, (0, 0));
    for (length, (a, b)) in (1..=MAX_EXTENSION).zip(first.zip(second)) {
        score += if a == b { 1 } else { MISMATCH };
        if a == NON_ACGT || b == NON_ACGT || score < best.0 - X_DROP {
            break;
        }
        if score > best.0 {
            best = (score, length);
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::alphabet::{BASES, reverse_complement};

    fn generate_bases(seed: u64, length: usize) -> Vec<u8> {
        let mut rng = fastrand::Rng::with_seed(seed);
        (0..length).map(|_| BASES[rng.usize(..4)]).collect()
    }

    fn find_spans(records: &[Vec<u8>]) -> Vec<Span> {
        let mut sequences = Sequences::default();
        records.iter().for_each(|record| sequences.push(record));
        find_repeats(&sequences, &Job::new(1)).unwrap()
    }

    #[test]
    fn find_repeats_reports_later_copies_on_both_strands_but_not_shared_sites() {
        let first = generate_bases(1, 80);
        let mut diverged = first.clone();
        diverged[40] = if first[40] == b'A' { b'C' } else { b'A' };
        let site = [&b"N"[..], &first[10..40], b"N"].concat();
        let records = [first.clone(), diverged, reverse_complement(&first), site];
        assert_eq!(find_spans(&records), [(1, 0..80), (2, 0..80)]);
    }

    #[test]
    fn find_repeats_reports_tandem_repeats() {
        let records =
            [b"GCAAAAAAAAAAAAGT".to_vec(), b"TTCACACACACACAGG".to_vec(), generate_bases(2, 50)];
        assert_eq!(find_spans(&records), [(0, 2..14), (1, 2..14)]);
    }

    #[test]
    fn find_repeats_skips_abundant_families() {
        assert_eq!(find_spans(&vec![generate_bases(1, 80); 40]), []);
    }
}
