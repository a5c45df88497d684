//! Motif scores under single-base substitutions, exhaustive or sampled.

use std::array::from_fn;

use fastrand::Rng;

use super::{Collection, Strands};
use crate::alphabet::NON_ACGT;
use crate::composition::CODES;
use crate::distribution::approximate_tails;
use crate::error::Result;
use crate::parallel::Job;
use crate::sequences::Sequences;
use crate::shuffle::create_rng;
use crate::weights::{INFINITE_PENALTY, Weights};

/// A motif and the strands on which it is scored.
#[derive(Clone, Copy)]
struct WindowScorer<'a> {
    weights: &'a Weights,
    strands: Strands,
    /// Whether a sequence's score is that of its best window, rather than the sum of the odds.
    use_best: bool,
}

impl WindowScorer<'_> {
    fn combine(self, a: f64, b: f64) -> f64 {
        if self.use_best || a.is_nan() || b.is_nan() { a.max(b) } else { a + b }
    }

    /// Scores one window; returns NaN if it contains a non-ACGT code.
    #[inline]
    fn score_window(self, codes: &[u8]) -> f64 {
        let flags = self.strands.minus_flags().iter();
        let penalties = flags.map(|&is_minus| self.weights.compute_penalty(codes, is_minus));
        let scores = penalties.map(|penalty| penalty.map_or(f64::NAN, |p| self.weights.score(p)));
        scores.fold(f64::NAN, |sum, score| {
            self.combine(sum, if self.use_best { score } else { score.exp2() })
        })
    }

    /// Returns an upper bound on the score gain of a window from one substitution.
    fn compute_max_gain(self) -> f64 {
        let mut spans: Vec<_> = self.weights.columns().flat_map(|c| c.iter().max()).collect();
        spans.sort_unstable();
        let affected = spans.iter().rev().take(self.weights.order() + 1);
        let gain = affected.map(|&&span| span).sum::<i64>().min(INFINITE_PENALTY);
        self.weights.score(0) - self.weights.score(gain)
    }

    /// Appends, for each position, the sequence's score with each of the four bases there.
    fn substitute(self, sequence: &[u8], scores: &mut Vec<[f64; 4]>) {
        let mut codes: Vec<_> = sequence.iter().map(|&byte| CODES[usize::from(byte)]).collect();
        let (width, gain) = (self.weights.width(), self.compute_max_gain());
        let windows: Vec<_> =
            codes.windows(width).map(|window| self.score_window(window)).collect();
        let mut suffixes = vec![f64::NAN; windows.len() + 1];
        (0..windows.len())
            .rev()
            .for_each(|i| suffixes[i] = self.combine(suffixes[i + 1], windows[i]));
        let (mut prefix, mut candidates) = (f64::NAN, Vec::new());
        for index in 0..codes.len() {
            let overlap = (index + 1).saturating_sub(width)..windows.len().min(index + 1);
            prefix =
                if index >= width { self.combine(prefix, windows[index - width]) } else { prefix };
            let (original, outside) = (codes[index], self.combine(prefix, suffixes[overlap.end]));
            // Rescore only the windows that could become the best.
            let is_dominated = |&start: &usize| self.use_best && windows[start] + gain < outside;
            candidates.clear();
            candidates.extend(overlap.filter(|start| !is_dominated(start)));
            scores.push(from_fn(|base| {
                if base == usize::from(original) || original == NON_ACGT {
                    return suffixes[0];
                }
                codes[index] = base as u8;
                let changed =
                    candidates.iter().map(|&start| self.score_window(&codes[start..][..width]));
                changed.fold(outside, |total, score| self.combine(total, score))
            }));
            codes[index] = original;
        }
    }
}

/// Computes the best score or the occupancy for each motif, position and substituted base.
pub fn score_substitutions(
    motifs: &Collection,
    sequences: &Sequences,
    use_best: bool,
    job: &Job,
) -> Result<Vec<f64>> {
    const CHUNK: usize = 64;
    let chunk_count = sequences.len().div_ceil(CHUNK);
    let parts = job.map(motifs.len() * chunk_count, |part| {
        let (motif, first, mut scores) =
            (part / chunk_count, part % chunk_count * CHUNK, Vec::new());
        let (weights, strands) = (&*motifs.weights[motif], motifs.strands[motif]);
        let scorer = WindowScorer { weights, strands, use_best };
        (first..sequences.len().min(first + CHUNK))
            .for_each(|i| scorer.substitute(sequences.get(i), &mut scores));
        Ok(scores)
    })?;
    Ok(parts.concat().into_flattened())
}

/// The resolution of p-value ratios: steps per power of ten, and total steps.
pub const RATIO_STEPS: (usize, usize) = (50, 750);
const SAMPLE_COUNT: usize = 2000;
/// The tilt of each mixture component from the background (0) to the motif (1).
const EXPONENTS: [f64; 4] = [0.0, 0.35, 0.65, 1.0];

/// Estimates, for each step of |log10 ratio|, the probability that a random substitution changes
/// the p-value of a motif's best site by at least that ratio, as in atSNP (Zuo et al. 2015). The
/// flanks are random, with base frequencies `freqs`.
///
/// Large changes are rare, so this uses importance sampling: 3/4 of the samples have a site over
/// the substitution, from `proposal` or a tempered version of it, and each sample is weighted by
/// its inverse likelihood ratio.
pub fn estimate_ratio_tails(
    motifs: &Collection,
    motif: usize,
    proposal: &[[f64; 4]],
    freqs: [f64; 4],
    job: &Job,
) -> Result<Vec<f32>> {
    let (weights, background) = (&motifs.weights[motif], &motifs.backgrounds[motif]);
    // Random DNA is strand-symmetric, so a single-strand motif can be scored on the plus strand.
    let both_strands = matches!(motifs.strands[motif], Strands::Both);
    let strands = if both_strands { Strands::Both } else { Strands::Plus };
    let scorer = WindowScorer { weights, strands, use_best: true };
    let (width, rng) = (weights.width(), &mut create_rng(1, 0));
    let mixture = ProposalMixture::new(proposal, &freqs);
    let (mut scores, mut masses, mut codes) = (Vec::new(), Vec::new(), vec![0; 2 * width - 1]);
    for sample in 0..SAMPLE_COUNT {
        codes.fill_with(|| sample_base(&freqs, rng));
        let (k, start) = (sample % EXPONENTS.len(), sample / EXPONENTS.len() % width);
        let site = codes[start..].iter_mut().zip(&mixture.columns[k]);
        site.for_each(|(code, column)| *code = sample_base(column, rng));
        let mass = 1.0 / mixture.compute_ratio(&codes, both_strands) / SAMPLE_COUNT as f64;
        let ref_base = codes[width - 1];
        let alt_base = ref_base ^ rng.u8(1..4);
        // Planted sites yield only losses; each sample also represents the reverse substitution.
        masses.push(mass * (1.0 + freqs[usize::from(alt_base)] / freqs[usize::from(ref_base)]));
        for base in [ref_base, alt_base] {
            codes[width - 1] = base;
            scores.push(
                codes.windows(width).map(|w| scorer.score_window(w)).fold(f64::MIN, f64::max),
            );
        }
    }
    let step = (weights.score(0) - weights.score(weights.span())).max(1e-3) / 2000.0;
    let pvalues = approximate_tails(weights, background, &scores, step, job)?;
    let mut tails = vec![0.0; RATIO_STEPS.1];
    for (pair, &mass) in pvalues.chunks(2).zip(&masses) {
        let steps = (pair[1] / pair[0]).log10() * RATIO_STEPS.0 as f64;
        if steps > 0.0 {
            // The margin covers the rounding error of the approximate p-values.
            tails[((steps + 0.25) as usize).min(RATIO_STEPS.1 - 1)] += mass;
        }
    }
    let mut tail = 0.0;
    for value in tails.iter_mut().rev() {
        tail += *value;
        *value = tail;
    }
    let min_tail = tails.iter().rfind(|&&value| value > 0.0).copied().unwrap_or(1.0);
    tails[0] = 1.0;
    Ok(tails.iter().map(|value| value.clamp(min_tail.min(1.0), 1.0) as f32).collect())
}

/// A mixture of site distributions, interpolated from the background to a motif.
struct ProposalMixture {
    columns: [Vec<[f64; 4]>; EXPONENTS.len()],
    /// Indexed by column, base and component.
    odds: Vec<[[f64; EXPONENTS.len()]; 4]>,
}

impl ProposalMixture {
    fn new(motif: &[[f64; 4]], freqs: &[f64; 4]) -> Self {
        let tilt = |probs: &[f64; 4], exponent: f64| {
            let tilted = |base: usize| freqs[base] * (probs[base] / freqs[base]).powf(exponent);
            let column: [f64; 4] = from_fn(tilted);
            column.map(|value| value / column.iter().sum::<f64>())
        };
        let columns: [Vec<_>; _] =
            EXPONENTS.map(|exponent| motif.iter().map(|probs| tilt(probs, exponent)).collect());
        let odds =
            |index: usize| from_fn(|base| from_fn(|k| columns[k][index][base] / freqs[base]));
        Self { odds: (0..motif.len()).map(odds).collect(), columns }
    }

    /// Returns the likelihood of `codes` with a site (any component and window) over that without.
    fn compute_ratio(&self, codes: &[u8], both_strands: bool) -> f64 {
        let window_ratio = |window: &[u8]| {
            let (mut plus, mut minus) = ([1.0; EXPONENTS.len()], [1.0; EXPONENTS.len()]);
            for ((odds, code), reverse) in self.odds.iter().zip(window).zip(window.iter().rev()) {
                plus = from_fn(|k| plus[k] * odds[usize::from(code & 3)][k]);
                minus = from_fn(|k| minus[k] * odds[usize::from(!reverse & 3)][k]);
            }
            let (plus, minus) = (plus.iter().sum::<f64>(), minus.iter().sum::<f64>());
            // A sample also represents its reverse complement, which has the same score.
            if both_strands { (plus + minus) / 2.0 } else { plus }
        };
        let total: f64 = codes.windows(self.odds.len()).map(window_ratio).sum();
        total / (self.odds.len() * EXPONENTS.len()) as f64
    }
}

fn sample_base(freqs: &[f64; 4], rng: &mut Rng) -> u8 {
    let mut remainder = rng.f64();
    let exceeded = freqs[..3].iter().map(|freq| {
        remainder -= freq;
        u8::from(remainder >= 0.0)
    });
    exceeded.sum()
}
