//! Penalty distributions on a grid, by dynamic programming over a window's last bases.

use fearless_simd::dispatch;

use crate::background::Background;
use crate::error::{Error, Result};
use crate::parallel::Job;
use crate::simd;
use crate::weights::{INFINITE_PENALTY, Weights};

/// The maximum number of cells in a convolution, 8 bytes each.
const MAX_CELLS: usize = 1 << 28;
/// A job runs convolutions with more cells than this one at a time, to bound memory.
const MAX_CONCURRENT_CELLS: usize = 1 << 26;
/// The number of cells zeroed at a time, so that they are filled while in the L1 cache.
const TILE_SIZE: usize = 1024;

/// The probabilities of consecutive grid penalties from `first`; all others are zero.
#[derive(Clone, Default)]
struct Masses {
    first: usize,
    masses: Vec<f64>,
}

/// A mixture term: `masses` shifted to start at `first` and scaled by `probability`.
#[derive(Clone, Copy, Default)]
struct Term<'a> {
    first: usize,
    masses: &'a [f64],
    probability: f64,
}

impl Term<'_> {
    fn end(&self) -> usize {
        self.first + self.masses.len()
    }
}

/// Counts the contexts (preceding k-mers) that a column's weight or probability depends on.
fn count_contexts(weights: &Weights, background: &Background) -> usize {
    1 << (2 * weights.order().max(background.order()))
}

/// Returns an error if a grid of `cell_count` cells per context exceeds [`MAX_CELLS`].
pub fn validate_grid_size(
    weights: &Weights,
    background: &Background,
    cell_count: usize,
) -> Result<()> {
    // A single context needs several copies of its row: source, target and spare.
    let total_cells = cell_count.saturating_mul(count_contexts(weights, background).max(4));
    if total_cells <= MAX_CELLS {
        return Ok(());
    }
    Err(Error::Input(format!(
        "score range is too wide for exact p-values: needs {total_cells} grid cells, expected at \
         most {MAX_CELLS}; use a lower background order, a stricter cut-off or a narrower motif"
    )))
}

/// Computes the probability of each grid penalty below `cell_count`, up to the last nonzero one.
pub fn convolve(
    weights: &Weights,
    background: &Background,
    cell_count: usize,
    to_cell: impl Fn(i64) -> i64,
    job: &Job,
) -> Result<Vec<f64>> {
    validate_grid_size(weights, background, cell_count)?;
    let context_count = count_contexts(weights, background);
    let _guard =
        (cell_count * context_count > MAX_CONCURRENT_CELLS).then(|| job.lock_high_memory());
    let mut columns: Vec<_> = weights.columns().enumerate().collect();
    if context_count == 1 {
        // Independent columns commute; low-range columns first keep the support short for longer.
        columns.sort_by_key(|(_, table)| table.iter().max());
    }
    let mut sources = vec![Masses::default(); context_count];
    sources[0].masses.push(1.0);
    let (mut next, mut spare) = (sources.clone(), Vec::new());
    for (step, &(column, table)) in columns.iter().enumerate() {
        job.check_cancelled()?;
        // After the last column, all contexts merge into one.
        let target_count = if step + 1 == columns.len() { 1 } else { context_count };
        for (context, target) in next.iter_mut().enumerate().take(target_count) {
            let term = |kmer: usize| {
                let (source, penalty) = (&sources[kmer / 4], table[kmer % table.len()]);
                let first = source.first + to_cell(penalty) as usize;
                let masses =
                    &source.masses[..source.masses.len().min(cell_count.saturating_sub(first))];
                let probability = background.conditional(column, kmer);
                (penalty < INFINITE_PENALTY && !masses.is_empty()).then_some(Term {
                    first,
                    masses,
                    probability,
                })
            };
            let kmers = (context..4 * context_count).step_by(target_count);
            let terms: Vec<_> = kmers.clone().filter_map(term).collect();
            *target = sum_terms(&terms, spare.pop().unwrap_or_default());
            // Four targets share their sources, whose buffers are reused for the next four.
            for kmer in kmers.filter(|kmer| kmer % 4 == 3) {
                spare.push(std::mem::take(&mut sources[kmer / 4].masses));
            }
        }
        std::mem::swap(&mut sources, &mut next);
    }
    // The best k-mer has penalty 0, so `first` is 0.
    Ok(sources.swap_remove(0).masses)
}

/// Sums `terms`, reusing the allocation of `masses`.
fn sum_terms(terms: &[Term], mut masses: Vec<f64>) -> Masses {
    let first = terms.iter().map(|term| term.first).min().unwrap_or(0);
    let end = terms.iter().map(Term::end).max().unwrap_or(0);
    masses.clear();
    masses.reserve_exact(end - first);
    dispatch!(simd::level(), _ => for group in terms.chunks(4) {
        let mut start = first;
        while start < end {
            let edges = group.iter().flat_map(|term| [term.first, term.end()]);
            let tile_end = end.min(start + TILE_SIZE);
            let stop = edges.filter(|&edge| edge > start).fold(tile_end, usize::min);
            masses.resize(masses.len().max(stop - first), 0.0);
            let (mut active, mut count) = ([Term::default(); 4], 0);
            for term in group.iter().filter(|term| (term.first..term.end()).contains(&start)) {
                active[count] = Term { masses: &term.masses[start - term.first..], ..*term };
                count += 1;
            }
            let target = &mut masses[start - first..stop - first];
            match active[..count] {
                [a] => add_terms(target, [a]),
                [a, b] => add_terms(target, [a, b]),
                [a, b, c] => add_terms(target, [a, b, c]),
                [a, b, c, d] => add_terms(target, [a, b, c, d]),
                _ => {}
            }
            start = stop;
        }
    });
    Masses { first, masses }
}

/// Adds `terms`, each of which covers all of `target`, in one pass.
#[inline(always)]
fn add_terms<const N: usize>(target: &mut [f64], terms: [Term; N]) {
    let sources = terms.map(|term| &term.masses[..target.len()]);
    for (i, target) in target.iter_mut().enumerate() {
        let products =
            sources.iter().zip(&terms).map(|(source, term)| source[i] * term.probability);
        *target = products.fold(*target, |sum, product| sum + product);
    }
}
