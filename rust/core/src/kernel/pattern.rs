//! One strand of one motif, in the representation that the filters use.

use crate::alphabet::reverse_complement_kmer;
use crate::weights::{INFINITE_PENALTY, Weights};

/// Lower bounds on a window's penalties, over single bases or adjacent pairs, in plus-strand order.
/// The unit is 1/256 of a filter step, so that rounding down to bytes happens last.
#[derive(Debug, Clone)]
pub struct Pattern {
    /// Per column, the penalty of each base; zeros if `transitions` is nonempty.
    columns: Vec<[u32; 4]>,
    /// Per column except the last, the penalty of each pair that starts there; empty for a PWM.
    transitions: Vec<[u32; 16]>,
    hit_rate: f32,
}

/// The penalty at which a window is rejected.
pub const SATURATED: u32 = 255 << 8;

impl Pattern {
    /// Builds the pattern for windows with a penalty of at most `budget`; `hit_rate` is their
    /// expected fraction.
    pub fn new(weights: &Weights, budget: i64, hit_rate: f32, is_minus: bool) -> Self {
        // The margin keeps rounding errors from raising a sum within the budget to `SATURATED`.
        let factor = f64::from(SATURATED) / (budget + 1) as f64 * (1.0 - 1e-9);
        let scale = |penalty: i64| {
            if penalty > budget { SATURATED } else { (penalty as f64 * factor) as u32 }
        };
        let mut columns = vec![[0; 4]; weights.width()];
        let mut transitions = Vec::new();
        let mut tables = weights.columns();
        if weights.order() == 0 || weights.width() == 1 {
            for (column, table) in columns.iter_mut().zip(tables) {
                *column = std::array::from_fn(|base| scale(table[base]));
            }
        } else {
            let mut first = tables.next();
            for table in tables {
                let initial = first.take();
                transitions.push(std::array::from_fn(|pair| {
                    // The filter does not see earlier bases, so take the minimum over them.
                    let min = table
                        .iter()
                        .skip(pair)
                        .step_by(16)
                        .fold(INFINITE_PENALTY, |a, &b| a.min(b));
                    scale(min + initial.map_or(0, |initial| initial[pair / 4]))
                }));
            }
        }
        if is_minus {
            columns.reverse();
            columns.iter_mut().for_each(|column| column.reverse());
            transitions.reverse();
            for transition in &mut transitions {
                *transition =
                    std::array::from_fn(|pair| transition[reverse_complement_kmer(pair, 2)]);
            }
        }
        Self { columns, transitions, hit_rate }
    }

    /// Returns the expected fraction of windows that are hits.
    pub(super) fn hit_rate(&self) -> f32 {
        self.hit_rate
    }

    pub(super) fn width(&self) -> usize {
        self.columns.len()
    }

    /// Returns the distance between pairs that together count every penalty exactly once.
    pub(super) fn stride(&self) -> usize {
        if self.transitions.is_empty() { 2 } else { 1 }
    }

    /// Returns the penalty of `base` in `column`, plus its transition from `previous`, if known.
    #[inline]
    pub(super) fn get_penalty(&self, column: isize, previous: Option<usize>, base: usize) -> u32 {
        let single = self.columns.get(column as usize).map_or(0, |column| column[base]);
        let transition = previous.zip(self.transitions.get((column - 1) as usize));
        single + transition.map_or(0, |(previous, transition)| transition[4 * previous + base])
    }

    /// Builds the shuffle table of the pair at `column`, with the first base in the low bits.
    pub(super) fn build_table(&self, column: isize) -> [u8; 16] {
        std::array::from_fn(|pair| {
            let (first, second) = (pair & 3, pair >> 2);
            let sum = self.get_penalty(column, None, first)
                + self.get_penalty(column + 1, Some(first), second);
            (sum.min(SATURATED) >> 8) as u8
        })
    }

    /// Computes each column's selectivity, which is additive over columns.
    pub(super) fn compute_selectivities(&self) -> Vec<f32> {
        let measure =
            |(j, column): (usize, &[u32; 4])| match self.transitions.get(j.wrapping_sub(1)) {
                Some(transition) => compute_selectivity(transition.iter().map(|p| p >> 8)),
                None => compute_selectivity(column.iter().map(|p| p >> 8)),
            };
        self.columns.iter().enumerate().map(measure).collect()
    }
}

/// Computes a Chernoff-like measure of how many windows a table of byte penalties rejects.
pub fn compute_selectivity(penalties: impl ExactSizeIterator<Item = u32>) -> f32 {
    let count = penalties.len() as f32;
    let pass_rate = |penalty: u32| (1.0 - penalty.min(255) as f32 / 255.0).powi(2);
    -(penalties.map(pass_rate).sum::<f32>() / count).max(1e-3).ln()
}
