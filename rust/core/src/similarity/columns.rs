//! MCOT's permutation test on columns (Levitsky et al. 2019), as MetArea uses it.
//!
//! For each length, the best segment of aligned columns is compared with its null distribution, in
//! which one motif is shuffled with its column sums and base totals preserved.

use fastrand::Rng;
use fearless_simd::{Level, dispatch, f32x16, prelude::*};

use super::shuffles::{Chains, LANES, SITE_COUNT, round_counts};
use super::{Alignment, iter_overlaps};

const MIN_LENGTH: usize = 6;

/// Aligns two motifs. The similarity is the smaller z-score of the two column metrics, Euclidean
/// distance and Pearson's correlation, and is equal at every SIMD level. Returns a similarity of 0
/// early if the z-score is many standard errors below `min_score`.
pub fn compare_motifs(
    level: Level,
    first: &[[f64; 4]],
    second: &[[f64; 4]],
    strand_count: usize,
    min_score: f64,
    rng: &mut Rng,
) -> Alignment {
    let motifs = [round_counts(first, rng), round_counts(second, rng)];
    dispatch!(level, simd => {
        let mut test = PermutationTest::new(simd, &motifs, rng);
        let mut best = [Alignment::default(); 2];
        for (sample_count, margin) in [(48, 1.4), (952, 1.1), (9000, f64::INFINITY)] {
            test.sample_null(sample_count, rng);
            best = [test.evaluate(0, strand_count), test.evaluate(1, strand_count)];
            if best.iter().any(|best| (best.similarity.max(0.0) + 1.0) * margin - 0.8 < min_score) {
                return Alignment::default();
            }
            // Continue sampling only if either metric reaches p = 0.05.
            if sample_count > 48 && best.iter().all(|best| best.similarity < 1.96) {
                break;
            }
        }
        Alignment { similarity: best[0].similarity.min(best[1].similarity), ..best[0] }
    })
}

/// A column of one matrix in each lane.
#[derive(Clone, Copy)]
struct Column<S: Simd> {
    /// The frequencies minus 0.25.
    centred: [f32x16<S>; 4],
    /// The reciprocal norm of `centred`.
    scale: f32x16<S>,
}

#[inline(always)]
fn dot<S: Simd>(a: &[f32x16<S>; 4], b: &[f32x16<S>; 4]) -> f32x16<S> {
    (a[0] * b[0] + a[1] * b[1]) + (a[2] * b[2] + a[3] * b[3])
}

/// Fills `strands` with the plus-strand and minus-strand columns of `counts`.
#[inline(always)]
fn fill_strands<S: Simd>(counts: &[[f32x16<S>; 4]], strands: &mut [Vec<Column<S>>; 2]) {
    strands.iter_mut().for_each(Vec::clear);
    for mut centred in counts.iter().copied() {
        for count in &mut centred {
            *count = (*count - SITE_COUNT / 4.0) * (1.0 / SITE_COUNT);
        }
        let scale = dot(&centred, &centred).sqrt().max(1e-9).recip();
        strands[0].push(Column { centred, scale });
        centred.reverse();
        strands[1].push(Column { centred, scale });
    }
    strands[1].reverse();
}

/// Sets `sums[n]` to both metrics, summed over the first `n` pairs of columns.
#[inline(always)]
fn fill_prefix_sums<S: Simd>(a: &[Column<S>], b: &[Column<S>], sums: &mut [[f32x16<S>; 2]]) {
    let mut total = sums[0];
    for ((x, y), sum) in a.iter().zip(b).zip(&mut sums[1..]) {
        let (p, q) = (&x.centred, &y.centred);
        let diff = [p[0] - q[0], p[1] - q[1], p[2] - q[2], p[3] - q[3]];
        total[0] -= dot(&diff, &diff).sqrt();
        total[1] += dot(p, q) * (x.scale * y.scale);
        *sum = total;
    }
}

/// Accumulates a mean and variance. Sums are relative to the first value, for numerical stability.
#[derive(Clone, Copy)]
struct Moments<S: Simd> {
    count: usize,
    origin: f32,
    sums: [f32x16<S>; 2],
}

impl<S: Simd> Moments<S> {
    #[inline(always)]
    fn add(&mut self, values: f32x16<S>) {
        if self.count == 0 {
            self.origin = values[0];
        }
        let values = values - self.origin;
        self.sums = [self.sums[0] + values, self.sums[1] + values * values];
        self.count += LANES;
    }

    fn mean_and_variance(&self) -> (f64, f64) {
        let total = |lanes: f32x16<S>| lanes.as_slice().iter().map(|&v| f64::from(v)).sum::<f64>();
        let [mean, square] = self.sums.map(|lanes| total(lanes) / self.count as f64);
        (f64::from(self.origin) + mean, square - mean * mean)
    }
}

struct PermutationTest<S: Simd> {
    /// Each motif's columns, on each strand.
    observed: [[Vec<Column<S>>; 2]; 2],
    chains: [Chains<S>; 2],
    min_length: usize,
    /// The null moments of both metrics for the best segment of each length from `min_length`.
    segments: Vec<[Moments<S>; 2]>,
    /// The null moments of both metrics for each single pair of columns.
    columns: Vec<[Moments<S>; 2]>,
    sums: Vec<[f32x16<S>; 2]>,
}

impl<S: Simd> PermutationTest<S> {
    #[inline(always)]
    fn new(simd: S, motifs: &[Vec<[f32; 4]>; 2], rng: &mut Rng) -> Self {
        let mut chains = [Chains::new(simd, &motifs[0], rng), Chains::new(simd, &motifs[1], rng)];
        let mut observed: [_; 2] = Default::default();
        for (chains, observed) in chains.iter_mut().zip(&mut observed) {
            fill_strands(&chains.counts, observed);
            chains.burn_in(rng);
        }
        let (min_width, zeros) =
            (motifs[0].len().min(motifs[1].len()), [f32x16::splat(simd, 0.0); 2]);
        let (min_length, empty) =
            (min_width.min(MIN_LENGTH), Moments { count: 0, origin: 0.0, sums: zeros });
        let (segments, columns) =
            (vec![[empty; 2]; min_width - min_length + 1], vec![[empty; 2]; min_width]);
        Self { observed, chains, min_length, segments, columns, sums: vec![zeros; min_width + 1] }
    }

    /// Compares `count` more shuffles of each motif with the other motif.
    #[inline(always)]
    fn sample_null(&mut self, count: usize, rng: &mut Rng) {
        let Self { observed, chains, min_length, segments, columns, sums } = self;
        let (mut null, lowest): ([_; 2], _) = (Default::default(), [sums[0][0] + f32::MIN; 2]);
        let mut best = vec![lowest; segments.len()];
        for _ in 0..count.div_ceil(LANES) {
            for (chains, null) in chains.iter_mut().zip(&mut null) {
                chains.sweep(rng);
                fill_strands(&chains.counts, null);
            }
            for strand in 0..2 {
                best.fill(lowest);
                for (a, b) in
                    [(&observed[0][0], &null[1][strand]), (&null[0][0], &observed[1][strand])]
                {
                    for (shift, i, j, length) in iter_overlaps(a.len(), b.len()) {
                        if length < *min_length {
                            continue;
                        }
                        let sums = &mut sums[..=length];
                        fill_prefix_sums(&a[i..], &b[j..], sums);
                        for (span, best) in (*min_length..=length).zip(&mut best) {
                            let mut max = *best;
                            for (start, end) in sums.iter().zip(&sums[span..]) {
                                max =
                                    [max[0].max(end[0] - start[0]), max[1].max(end[1] - start[1])];
                            }
                            *best = max;
                        }
                        if shift == 0 {
                            for (column, pair) in columns.iter_mut().zip(sums.windows(2)) {
                                column[0].add(pair[1][0] - pair[0][0]);
                                column[1].add(pair[1][1] - pair[0][1]);
                            }
                        }
                    }
                }
                for (segment, best) in segments.iter_mut().zip(&best) {
                    segment[0].add(best[0]);
                    segment[1].add(best[1]);
                }
            }
        }
    }

    /// Finds the segment of the observed motifs with the highest z-score by `metric`.
    #[inline(always)]
    fn evaluate(&mut self, metric: usize, strand_count: usize) -> Alignment {
        // Columns outside a segment add their variance, which favours long segments.
        let variances = self.columns.iter().map(|column| column[metric].mean_and_variance().1);
        let per_column = variances.sum::<f64>() / self.columns.len() as f64;
        let null = |(segment, omitted): (&[Moments<S>; 2], usize)| {
            let (mean, variance) = segment[metric].mean_and_variance();
            (mean, (variance + per_column * omitted as f64).max(1e-6).sqrt())
        };
        let nulls: Vec<_> =
            self.segments.iter().zip((0..self.segments.len()).rev()).map(null).collect();
        let (a, mut best) =
            (&self.observed[0][0], Alignment { similarity: f64::MIN, ..Default::default() });
        for (b, is_minus_strand) in self.observed[1][..strand_count].iter().zip([false, true]) {
            for (shift, i, j, length) in iter_overlaps(a.len(), b.len()) {
                let sums = &mut self.sums[..=length];
                fill_prefix_sums(&a[i..], &b[j..], sums);
                for (span, (mean, deviation)) in (self.min_length..=length).zip(&nulls) {
                    for (start, end) in sums.iter().zip(&sums[span..]) {
                        let similarity =
                            (f64::from(end[metric][0] - start[metric][0]) - mean) / deviation;
                        if similarity > best.similarity {
                            best = Alignment { similarity, shift, is_minus_strand };
                        }
                    }
                }
            }
        }
        best
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::detect_levels;
    use crate::similarity::reverse_complement;

    #[test]
    fn compare_aligns_reverse_complemented_segment_equally_at_every_level() {
        let mut rng = Rng::with_seed(1);
        let mut column = || {
            let odds = [(); 4].map(|()| rng.f64().powi(4));
            odds.map(|value| value / odds.iter().sum::<f64>())
        };
        let motif: Vec<_> = (0..14).map(|_| column()).collect();
        let query = reverse_complement(&motif[3..12]);
        let compare_at =
            |level| compare_motifs(level, &motif, &query, 2, 0.0, &mut Rng::with_seed(2));
        let alignments: Vec<_> = detect_levels().into_iter().map(compare_at).collect();
        assert!(alignments[0].similarity > 5.0);
        for actual in &alignments {
            let expected = (alignments[0].similarity, 3, true);
            assert_eq!((actual.similarity, actual.shift, actual.is_minus_strand), expected);
        }
    }
}
