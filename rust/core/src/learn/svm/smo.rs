//! The dual of a support vector classifier, solved two coefficients at a time.
//!
//! Pairs are chosen by second-order gain (Fan, Chen and Lin 2005). The kernel's diagonal is 1.

use super::{Problem, Solution};
use crate::error::Result;
use crate::parallel::Job;

/// The number of kernel rows computed in parallel on a cache miss.
const BATCH: usize = 32;
const MIN_CURVATURE: f64 = 1e-12;

type RowFn<'a> = &'a (dyn Fn(usize) -> Vec<f32> + Sync);

/// A least-recently-used cache of kernel rows.
struct RowCache<'a> {
    compute_row: RowFn<'a>,
    rows: Vec<Vec<f32>>,
    last_used: Vec<usize>,
    cached: Vec<usize>,
    capacity: usize,
    clock: usize,
}

impl RowCache<'_> {
    /// Ensures that row `index` is cached. A miss also prefetches the rows of highest `priority`.
    fn load_row(&mut self, index: usize, priority: impl Fn(usize) -> f64, job: &Job) -> Result<()> {
        self.clock += 1;
        self.last_used[index] = self.clock;
        if !self.rows[index].is_empty() {
            return Ok(());
        }
        let missing = (0..self.rows.len()).filter(|&i| i != index && self.rows[i].is_empty());
        let mut batch: Vec<usize> = missing.filter(|&i| priority(i) > 0.0).collect();
        if batch.len() >= BATCH {
            batch.select_nth_unstable_by(BATCH - 1, |&a, &b| priority(b).total_cmp(&priority(a)));
            batch.truncate(BATCH - 1);
        }
        batch.push(index);
        if self.cached.len() + batch.len() > self.capacity {
            self.cached.sort_unstable_by_key(|&i| std::cmp::Reverse(self.last_used[i]));
            self.cached.drain(self.capacity - BATCH..).for_each(|i| self.rows[i] = Vec::new());
        }
        let computed = job.map(batch.len(), |i| Ok((self.compute_row)(batch[i])))?;
        for (&i, row) in batch.iter().zip(computed) {
            (self.rows[i], self.last_used[i]) = (row, self.clock);
            self.cached.push(i);
        }
        Ok(())
    }
}

pub fn solve_dual(
    problem: &Problem,
    count: usize,
    compute_row: RowFn,
    cache_bytes: usize,
    job: &Job,
) -> Result<Solution<f64>> {
    let capacity = (cache_bytes / (4 * count.max(1))).max(4 * BATCH);
    let (rows, last_used) = (vec![Vec::new(); count], vec![0; count]);
    let mut cache =
        RowCache { compute_row, rows, last_used, cached: Vec::new(), capacity, clock: 0 };
    // Coefficients are signed, so each lies between 0 and its signed cost.
    let limit = |i| problem.sign(i) * problem.cost(i);
    let (lower, upper): (Vec<f64>, Vec<f64>) =
        (0..count).map(|i| (limit(i).min(0.0), limit(i).max(0.0))).unzip();
    let mut weights = vec![0.0; count];
    // Each label minus its score without the bias.
    let mut residuals: Vec<f64> = (0..count).map(|i| problem.sign(i)).collect();
    let mut remaining_steps = (1000 * count).max(1_000_000);
    loop {
        job.check_cancelled()?;
        let (mut up, mut max, mut min) = (0, f64::NEG_INFINITY, f64::INFINITY);
        for (i, &residual) in residuals.iter().enumerate() {
            if residual > max && weights[i] < upper[i] {
                (up, max) = (i, residual);
            }
            if residual < min && weights[i] > lower[i] {
                min = residual;
            }
        }
        let (converged, midpoint) = (max - min < problem.tolerance, max.midpoint(min));
        if converged || remaining_steps == 0 {
            let free = (0..count).filter(|&i| lower[i] < weights[i] && weights[i] < upper[i]);
            let (sum, free) = free.fold((0.0, 0.0), |(sum, n), i| (sum + residuals[i], n + 1.0));
            let bias = if free > 0.0 { sum / free } else { midpoint };
            return Ok(Solution { weights, bias, converged });
        }
        remaining_steps -= 1;
        let priority = |i: usize| match residuals[i] - midpoint {
            excess if excess > 0.0 && weights[i] < upper[i] => excess,
            excess if excess < 0.0 && weights[i] > lower[i] => -excess,
            _ => 0.0,
        };
        cache.load_row(up, priority, job)?;
        let curvature = |kernel: f32| (2.0 - 2.0 * f64::from(kernel)).max(MIN_CURVATURE);
        let (mut down, mut best) = (0, 0.0);
        for (i, (&residual, &kernel)) in residuals.iter().zip(&cache.rows[up]).enumerate() {
            let gradient = (max - residual).max(0.0);
            if (gradient * gradient > best * curvature(kernel)) & (weights[i] > lower[i]) {
                (down, best) = (i, gradient * gradient / curvature(kernel));
            }
        }
        cache.load_row(down, priority, job)?;
        let (max_up, max_down) = (upper[up] - weights[up], weights[down] - lower[down]);
        let step =
            ((max - residuals[down]) / curvature(cache.rows[up][down])).min(max_up).min(max_down);
        weights[up] = if step == max_up { upper[up] } else { weights[up] + step };
        weights[down] = if step == max_down { lower[down] } else { weights[down] - step };
        for ((residual, a), b) in residuals.iter_mut().zip(&cache.rows[up]).zip(&cache.rows[down]) {
            *residual -= step * (f64::from(*a) - f64::from(*b));
        }
    }
}
