//! Motif weights: per column, a table indexed by the k-mer that ends there. A window's score is the
//! sum over columns.
//!
//! Weights are stored in fixed point as the best score and non-negative penalties, so that sums are
//! order-independent and a window can be rejected once its penalty exceeds the budget.

use crate::alphabet::NON_ACGT;
use crate::background::Background;
use crate::error::{Error, Result};

/// The maximum motif width, in bases.
pub const MAX_WIDTH: usize = 300;
/// The largest magnitude of a finite weight.
pub const MAX_WEIGHT: f64 = 10_000.0;
/// One bit of score in fixed point.
pub const ONE_BIT: i64 = 1 << 30;
/// The penalty of a weight of minus infinity: above any finite sum, and summable without overflow.
pub const INFINITE_PENALTY: i64 = 1 << 54;

/// An input matrix: one row per position, over bases or dinucleotides.
#[derive(Debug, Clone, Copy)]
pub struct Matrix<'a> {
    /// The cells in row-major order.
    pub values: &'a [f64],
    /// Whether rows have 16 cells, AA to TT. The row count is then the motif width minus 1.
    pub is_dinucleotide: bool,
    /// Whether the cells are log-odds weights instead of counts.
    pub is_log_odds: bool,
}

/// The weights of one motif.
#[derive(Debug, Clone)]
pub struct Weights {
    order: usize,
    /// `width` tables over (`order` + 1)-mers. Bases before the window are treated as A.
    penalties: Vec<i64>,
    best_score: i64,
    span: i64,
}

impl Weights {
    /// Converts counts to log2 odds against `background`. A log-odds matrix is used unchanged.
    pub fn new(matrix: Matrix, pseudocount: f64, background: &Background) -> Result<Self> {
        let kmer_length = 1 + usize::from(matrix.is_dinucleotide);
        let row_length = 1 << (2 * kmer_length);
        let width = matrix.values.len() / row_length + kmer_length - 1;
        if matrix.values.is_empty()
            || !matrix.values.len().is_multiple_of(row_length)
            || width > MAX_WIDTH
        {
            return Err(Error::Input(format!(
                "motif width must be 1 to {MAX_WIDTH} bases, got {width}"
            )));
        }
        let is_markov = !matrix.is_log_odds && !matrix.is_dinucleotide;
        let order = if is_markov { background.order() } else { kmer_length - 1 };
        let kmer_count = 4 << (2 * order);
        let mut weights = vec![0.0; (kmer_length - 1) * kmer_count];
        for (column, row) in matrix.values.chunks(row_length).enumerate() {
            let total = row.iter().sum::<f64>() + pseudocount;
            weights.extend((0..kmer_count).map(|kmer| {
                let cell = kmer % row_length;
                if matrix.is_log_odds {
                    return row[cell];
                }
                let prior = background.probability(cell, kmer_length);
                let expected = if is_markov { background.conditional(column, kmer) } else { prior };
                // A column with a zero total is uninformative, so it equals the prior.
                let observed =
                    if total > 0.0 { (row[cell] + pseudocount * prior) / total } else { prior };
                (observed / expected).log2()
            }));
        }
        Self::from_tables(&weights, order)
    }

    /// Shifts each table by the best score of the remaining columns (a backward Viterbi pass), so
    /// that the penalties of any k-mer sum to its distance from the best score.
    fn from_tables(weights: &[f64], order: usize) -> Result<Self> {
        let is_valid = |weight: f64| weight.abs() <= MAX_WEIGHT || weight == f64::NEG_INFINITY;
        if let Some(weight) = weights.iter().find(|&&weight| !is_valid(weight)) {
            return Err(Error::Input(format!(
                "weights must be within ±{MAX_WEIGHT} or -inf, got {weight}"
            )));
        }
        let context_count = 1 << (2 * order);
        let mut penalties = vec![INFINITE_PENALTY; weights.len()];
        // Per context, the best and worst finite score of the remaining columns.
        let mut next_ranges = vec![Some((0, 0)); context_count];
        let mut current_ranges = next_ranges.clone();
        let columns =
            weights.chunks(4 * context_count).zip(penalties.chunks_mut(4 * context_count));
        for (weights, penalties) in columns.rev() {
            for (context, range) in current_ranges.iter_mut().enumerate() {
                let base_ranges = [0, 1, 2, 3].map(|base| {
                    let kmer = 4 * context + base;
                    let (best, worst) =
                        next_ranges[kmer % context_count].filter(|_| weights[kmer].is_finite())?;
                    let weight = (weights[kmer] * ONE_BIT as f64).round() as i64;
                    Some((best + weight, worst + weight))
                });
                *range =
                    base_ranges.into_iter().flatten().reduce(|a, b| (a.0.max(b.0), a.1.min(b.1)));
                for (penalty, base_range) in penalties[4 * context..].iter_mut().zip(base_ranges) {
                    if let (Some((best, _)), Some((base_best, _))) = (*range, base_range) {
                        *penalty = best - base_best;
                    }
                }
            }
            std::mem::swap(&mut next_ranges, &mut current_ranges);
        }
        let (best, worst) = next_ranges[0]
            .ok_or(Error::Input("every k-mer scores -inf; expected a finite score".into()))?;
        Ok(Self { order, penalties, best_score: best, span: best - worst })
    }

    /// Returns the number of bases in a window.
    pub fn width(&self) -> usize {
        self.penalties.len() >> (2 * self.order + 2)
    }

    /// Returns the number of preceding bases that a column's weight depends on.
    pub fn order(&self) -> usize {
        self.order
    }

    /// Returns the largest finite penalty of any k-mer.
    pub fn span(&self) -> i64 {
        self.span
    }

    /// Iterates over the penalty table of each column.
    pub fn columns(&self) -> std::slice::ChunksExact<'_, i64> {
        self.penalties.chunks_exact(4 << (2 * self.order))
    }

    /// Returns the PWM penalty of each plus-strand base at window `position`, for one strand.
    #[inline(always)]
    pub fn column(&self, position: usize, is_minus_strand: bool) -> [i64; 4] {
        let (columns, _) = self.penalties.as_chunks::<4>();
        let [a, c, g, t] =
            columns[if is_minus_strand { columns.len() - 1 - position } else { position }];
        if is_minus_strand { [t, g, c, a] } else { [a, c, g, t] }
    }

    /// Returns the score, in bits, of a window with `penalty`.
    #[inline]
    pub fn score(&self, penalty: i64) -> f64 {
        if penalty >= INFINITE_PENALTY {
            f64::NEG_INFINITY
        } else {
            (self.best_score - penalty) as f64 / ONE_BIT as f64
        }
    }

    /// Returns the penalty of `score`; [`INFINITE_PENALTY`] for NaN and minus infinity.
    pub fn score_to_penalty(&self, score: f64) -> i64 {
        if score > -1e7 {
            (self.best_score - (score.min(1e7) * ONE_BIT as f64).round() as i64).max(0)
        } else {
            INFINITE_PENALTY
        }
    }

    /// Finds the largest penalty whose score is at least `score`, if any.
    ///
    /// Compares in single precision, as hits are reported, so that a score copied from the output
    /// selects its own hit when used as a threshold.
    pub fn find_budget(&self, score: f64) -> Option<i64> {
        let reaches_score = |penalty| self.score(penalty) as f32 >= score as f32;
        let (mut max_passing, mut min_failing) = (-1, self.span + 1);
        while min_failing - max_passing > 1 {
            let middle = (max_passing + min_failing) / 2;
            *(if reaches_score(middle) { &mut max_passing } else { &mut min_failing }) = middle;
        }
        (max_passing >= 0).then_some(max_passing)
    }

    /// Computes the penalty of an encoded `window` on one strand; `None` if it contains `NON_ACGT`.
    #[inline(always)]
    pub fn compute_penalty(&self, window: &[u8], is_minus_strand: bool) -> Option<i64> {
        if self.order == 0 && window.len() >= 4 {
            return if is_minus_strand {
                self.sum_penalties_by_four::<true>(window)
            } else {
                self.sum_penalties_by_four::<false>(window)
            };
        }
        let (mut sum, mut code_bits, mut kmer) = (0, 0, 0);
        for (j, table) in self.columns().enumerate() {
            let code = if is_minus_strand { window[window.len() - 1 - j] ^ 3 } else { window[j] };
            kmer = (kmer << 2 | usize::from(code & 3)) & (table.len() - 1);
            sum += table[kmer];
            code_bits |= code;
        }
        (code_bits < NON_ACGT).then_some(sum)
    }

    /// Sums the penalties of a PWM, the common case, loading four codes at a time.
    #[inline(always)]
    fn sum_penalties_by_four<const IS_MINUS_STRAND: bool>(&self, window: &[u8]) -> Option<i64> {
        let load_four = |column: usize| {
            let offset = if IS_MINUS_STRAND { window.len() - 4 - column } else { column };
            let bytes = window[offset..offset + 4].try_into().expect("four bytes");
            if IS_MINUS_STRAND {
                u32::from_be_bytes(bytes) ^ 0x0303_0303
            } else {
                u32::from_le_bytes(bytes)
            }
        };
        let (groups, remainder) = self.penalties.as_chunks::<16>();
        let (mut sum, mut code_bits) = (0, load_four(window.len() - 4));
        let mut last = code_bits;
        for table in remainder.as_chunks::<4>().0.iter().rev() {
            sum += table[(last >> 24 & 3) as usize];
            last <<= 8;
        }
        for (i, tables) in groups.iter().enumerate() {
            let codes = load_four(4 * i);
            code_bits |= codes;
            sum += (0..4).map(|j| tables[4 * j + (codes >> (8 * j) & 3) as usize]).sum::<i64>();
        }
        (code_bits & u32::from_le_bytes([NON_ACGT; 4]) == 0).then_some(sum)
    }
}
