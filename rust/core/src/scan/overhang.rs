//! Windows that overhang a sequence end; missing bases contribute their mean score.

use fearless_simd::Level;

use super::Collection;
use crate::alphabet::{self, NON_ACGT};
use crate::error::Result;
use crate::parallel::Job;
use crate::sequences::Sequences;
use crate::weights::{INFINITE_PENALTY, Weights};

const MISSING: u8 = NON_ACGT + 1;

/// Returns each sequence's best overhanging window score, in motif-major order; NaN if it has none.
pub fn score_overhangs(motifs: &Collection, sequences: &Sequences, job: &Job) -> Result<Vec<f64>> {
    let margin = vec![MISSING; motifs.max_width() - 1];
    let pad_strands = |sequence: &[u8]| {
        let mut codes = sequence.to_vec();
        alphabet::encode(Level::baseline(), &mut codes, false);
        let plus = [&margin[..], &codes, &margin].concat();
        let minus =
            plus.iter().rev().map(|&code| if code < NON_ACGT { code ^ 3 } else { code }).collect();
        [plus, minus]
    };
    let padded: Vec<[Vec<u8>; 2]> = sequences.iter().map(pad_strands).collect();
    let rows = motifs.map(job, |i, weights| {
        let (width, unused) = (weights.width(), margin.len() + 1 - weights.width());
        let best_score = |strand_codes: &[Vec<u8>; 2]| {
            let edge_windows = motifs.strands[i].minus_flags().iter().flat_map(|&is_minus| {
                let codes = &strand_codes[usize::from(is_minus)];
                let windows = codes[unused..codes.len() - unused].windows(width);
                windows.clone().take(width - 1).chain(windows.rev().take(width - 1))
            });
            let min_penalty =
                edge_windows.filter_map(|window| compute_mean_penalty(weights, window)).min();
            min_penalty.map_or(f64::NAN, |penalty| weights.score(penalty))
        };
        Ok(padded.iter().map(best_score).collect::<Vec<_>>())
    })?;
    Ok(rows.concat())
}

/// Computes a window's penalty, averaged over all values of its missing bases.
fn compute_mean_penalty(weights: &Weights, window: &[u8]) -> Option<i64> {
    let (mut sum, mut kmer, mut missing_mask) = (0, 0, 0);
    for (table, &code) in weights.columns().zip(window) {
        if code == NON_ACGT {
            return None;
        }
        kmer = (kmer << 2 | usize::from(code & 3)) & (table.len() - 1);
        missing_mask =
            (missing_mask << 2 | if code == MISSING { 3 } else { 0 }) & (table.len() - 1);
        sum += if missing_mask == 0 {
            table[kmer]
        } else {
            let compatible =
                (0..table.len()).filter(|other| other | missing_mask == kmer | missing_mask);
            let total = compatible.fold(0i64, |total, other| total.saturating_add(table[other]));
            if total < INFINITE_PENALTY {
                total >> missing_mask.count_ones()
            } else {
                INFINITE_PENALTY
            }
        };
    }
    Some(sum)
}
