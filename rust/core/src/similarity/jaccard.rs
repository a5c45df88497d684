//! MACRO-APE's Jaccard index (Vorontsov et al. 2013): the fraction of the k-mers matched by either
//! motif at a given p-value that are matched by both, under a uniform background.

use fearless_simd::dispatch;

use super::{Alignment, iter_overlaps, reverse_complement};
use crate::error::{Error, Result};
use crate::simd;

/// The maximum penalty budget, in grid steps. A pair's state table has its square as size.
const MAX_BUDGET: usize = 6000;
/// The relative tolerance within which two probabilities are equal.
const TOLERANCE: f64 = 1e-12;

/// A motif as integer penalties, with the penalty budget of its threshold.
pub struct ThresholdedMotif {
    budget: usize,
    /// The fraction of k-mers within the budget.
    fraction: f64,
    /// The plus and the minus strand.
    strands: [Vec<Column>; 2],
    tilted: TiltedMotif,
}

type Column = [usize; 4];

/// A motif's k-mers, weighted by e^(tilt x remaining budget). The weight is at least 1 for every
/// matching k-mer and factorizes by column, which gives a Chernoff bound.
struct TiltedMotif {
    /// Per strand and column, each base's weight divided by the column mean.
    strands: [Vec<[f64; 4]>; 2],
    /// The mean weight of all k-mers.
    mean: f64,
}

impl TiltedMotif {
    /// Uses a tilt slightly below the one that best bounds the motif's own match fraction.
    fn new(columns: &[Column], budget: usize) -> Self {
        let with_tilt = |tilt: f64| {
            let mut mean = (tilt * budget as f64).exp();
            let compute_weights = |column: &Column| {
                let weights = column.map(|penalty| (-tilt * penalty as f64).exp());
                let column_mean = weights.iter().sum::<f64>() / 4.0;
                mean *= column_mean;
                weights.map(|weight| weight / column_mean)
            };
            let plus: Vec<_> = columns.iter().map(compute_weights).collect();
            let minus = reverse_complement(&plus);
            Self { strands: [plus, minus], mean }
        };
        let tilts = (0..24).map(|step| 1.3f64.powi(-step));
        let best = tilts.min_by(|&a, &b| with_tilt(a).mean.total_cmp(&with_tilt(b).mean));
        with_tilt(0.9 * best.expect("tilts is not empty"))
    }
}

/// Sets `next` to the cumulative penalty distribution `cdf` after one more `column`.
#[inline(always)]
fn convolve_column(cdf: &[f64], column: &Column, next: &mut [f64]) {
    next.fill(0.0);
    for &penalty in column.iter().filter(|&&penalty| penalty < cdf.len()) {
        next[penalty..].iter_mut().zip(cdf).for_each(|(next, p)| *next += p * 0.25);
    }
}

/// For one motif at one shift, the cumulative penalty distributions of the remaining columns.
struct SuffixCdfs {
    size: usize,
    /// Row `n` is for the columns outside the overlap and the last `n` within it.
    rows: Vec<f64>,
    scratch: Vec<f64>,
}

impl SuffixCdfs {
    fn new(budget: usize, overlap: usize) -> Self {
        let size = budget + 1;
        Self { size, rows: vec![0.0; size * (overlap + 1)], scratch: vec![0.0; size] }
    }

    /// Fills the rows for an overlap that begins at `start` and is traversed in `order`.
    #[inline(always)]
    fn fill(&mut self, columns: &[Column], start: usize, order: &[usize]) {
        let mut rows = self.rows.chunks_mut(self.size);
        let mut last = rows.next().expect("rows is not empty");
        last.fill(1.0);
        for column in columns[..start].iter().chain(&columns[start + order.len()..]) {
            convolve_column(last, column, &mut self.scratch);
            last.copy_from_slice(&self.scratch);
        }
        for (&k, row) in order.iter().rev().zip(rows) {
            convolve_column(last, &columns[start + k], row);
            last = row;
        }
    }

    #[inline(always)]
    fn row(&self, remaining: usize) -> &[f64] {
        &self.rows[remaining * self.size..][..self.size]
    }
}

/// The probability of each pair of remaining budgets. Only reachable pairs are visited.
struct States {
    active: Vec<(usize, usize, f64)>,
    touched: Vec<(usize, usize)>,
    table: Vec<f64>,
    stride: usize,
}

impl States {
    #[inline(always)]
    fn advance(&mut self, first: &Column, second: &Column) {
        let Self { active, touched, table, stride } = self;
        touched.resize(touched.len().max(4 * active.len()), (0, 0));
        let mut count = 0;
        for (&a, &b) in first.iter().zip(second) {
            for &(x, y, p) in active.iter().filter(|&&(x, y, _)| (x >= a) & (y >= b)) {
                let cell = &mut table[(x - a) * *stride + y - b];
                touched[count] = (x - a, y - b);
                count += usize::from(*cell == 0.0);
                *cell += p * 0.25;
            }
        }
        active.clear();
        let take_state = |&(x, y): &_| (x, y, std::mem::take(&mut table[x * *stride + y]));
        active.extend(touched[..count].iter().map(take_state));
    }
}

impl ThresholdedMotif {
    /// Creates a motif from integer weights, at the highest threshold with a p-value >= `pvalue`.
    pub fn new(weights: &[[i64; 4]], pvalue: f64) -> Result<Self> {
        let penalties = |column: &[i64; 4]| {
            column.map(|weight| {
                column.iter().fold(weight, |a, &b| a.max(b)).abs_diff(weight) as usize
            })
        };
        let columns: Vec<_> = weights.iter().map(penalties).collect();
        let span: usize =
            columns.iter().map(|column| column.iter().fold(0, |a, &b| b.max(a))).sum();
        let mut cdf = SuffixCdfs::new(span.min(MAX_BUDGET), 0);
        cdf.fill(&columns, 0, &[]);
        let budget = cdf.rows.iter().position(|&fraction| fraction >= pvalue * (1.0 - 1e-12));
        let budget = budget.ok_or_else(|| {
            Error::Input(format!(
                "the Jaccard index needs a threshold within {MAX_BUDGET} steps of the best score; \
                 that for pvalue={pvalue} is lower"
            ))
        })?;
        let minus = reverse_complement(&columns);
        let tilted = TiltedMotif::new(&columns, budget);
        Ok(Self { budget, fraction: cdf.rows[budget], strands: [columns, minus], tilted })
    }

    /// Approximates, per column, each base's odds in matching k-mers against the background.
    fn approximate_odds(&self, is_minus_strand: bool) -> Vec<[f64; 4]> {
        let odds = |column: &Column| {
            let weights =
                column.map(|p| (1.0 - p as f64 / (self.budget + 1) as f64).max(0.0).powi(4));
            weights.map(|weight| 4.0 * weight / weights.iter().sum::<f64>())
        };
        self.strands[usize::from(is_minus_strand)].iter().map(odds).collect()
    }

    /// Finds the highest index over all shifts and the first `strand_count` strands of `other`;
    /// ties go to the first.
    ///
    /// Shifts are visited by descending upper bound and columns by descending information, so
    /// nearly all shifts are pruned while they have few states. Pairs below `min_index` get a
    /// similarity of 0.
    pub fn compare(&self, other: &Self, strand_count: usize, min_index: f64) -> Alignment {
        let min_joint =
            min_index * (1.0 - 1e-6) * (self.fraction + other.fraction) / (1.0 + min_index);
        let mean_product =
            |a: &[f64; 4], b: &[f64; 4]| (0..4).map(|n| a[n] * b[n]).sum::<f64>() / 4.0;
        let (query, mut shifts) = (&self.tilted.strands[0], Vec::new());
        for (strand, target) in other.tilted.strands[..strand_count].iter().enumerate() {
            for overlap @ (_, i, j, _) in iter_overlaps(query.len(), target.len()) {
                let columns = query[i..].iter().zip(&target[j..]).map(|(a, b)| mean_product(a, b));
                let upper_bound = self.tilted.mean * other.tilted.mean * columns.product::<f64>();
                shifts.extend((upper_bound >= min_joint).then_some((upper_bound, strand, overlap)));
            }
        }
        if shifts.is_empty() {
            return Alignment::default();
        }
        let (first, odds) = (&self.strands[0], self.approximate_odds(false));
        let target_odds = [other.approximate_odds(false), other.approximate_odds(true)];
        shifts.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut cdfs =
            [self.budget, other.budget].map(|budget| SuffixCdfs::new(budget, first.len()));
        let stride = other.budget + 1;
        let table = vec![0.0; (self.budget + 1) * stride];
        let mut states = States { active: Vec::new(), touched: Vec::new(), table, stride };
        let (mut best, mut order) = ((0.0, 0, 0), Vec::new());
        dispatch!(simd::level(), _ => for &(upper_bound, strand, (shift, i, j, length)) in &shifts {
            if upper_bound < best.0 * (1.0 - 1e-6) {
                break;
            }
            let second = &other.strands[strand];
            order.clear();
            order.extend(0..length);
            order.sort_by_cached_key(|&k| {
                let (a, b) = (&odds[i + k], &target_odds[strand][j + k]);
                (-1e3 * mean_product(a, a) * mean_product(b, b)) as i32
            });
            cdfs[0].fill(first, i, &order);
            cdfs[1].fill(second, j, &order);
            states.active.clear();
            states.active.push((self.budget, other.budget, 1.0));
            for step in 0..=length {
                // Bound: with no penalty in one motif's remaining overlap, the two are independent.
                let [a, b] = cdfs.each_ref().map(|cdfs| (cdfs.row(length - step), cdfs.row(0)));
                let bound = |&(x, y, p): &(usize, usize, f64)| {
                    p * f64::min(a.0[x] * b.1[y], a.1[x] * b.0[y])
                };
                let joint: f64 = states.active.iter().map(bound).sum();
                if joint < min_joint.max(best.0 * (1.0 - TOLERANCE)) {
                    break;
                } else if let Some(&k) = order.get(step) {
                    states.advance(&first[i + k], &second[j + k]);
                } else if joint > best.0 * (1.0 + TOLERANCE) || (strand, shift) < (best.1, best.2) {
                    best = (joint, strand, shift);
                }
            }
        });
        let (joint, strand, shift) = best;
        let similarity = (joint / (self.fraction + other.fraction - joint)).min(1.0);
        Alignment { similarity, shift, is_minus_strand: strand == 1 }
    }
}
