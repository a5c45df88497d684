//! Limited-memory BFGS with a backtracking line search.

use std::collections::VecDeque;

use crate::error::Result;

const HISTORY_SIZE: usize = 12;
/// The maximum change of any coordinate in one step.
const MAX_STEP: f64 = 1.5;
/// The search stops when a step decreases the objective by less than this fraction.
const RELATIVE_TOLERANCE: f64 = 2e-6;

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Returns `a + factor * b`.
fn axpy(a: &[f64], factor: f64, b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a + factor * b).collect()
}

/// Returns the minimum value and its point. `objective` returns a value and its gradient.
pub fn minimize(
    mut point: Vec<f64>,
    max_iterations: usize,
    objective: impl Fn(&[f64]) -> Result<(f64, Vec<f64>)>,
) -> Result<(f64, Vec<f64>)> {
    let (mut value, mut gradient) = objective(&point)?;
    // Newest first: the step `s`, the gradient change `y` and their dot product.
    let mut history: VecDeque<(Vec<f64>, Vec<f64>, f64)> = VecDeque::new();
    'iterations: for _ in 0..max_iterations {
        let (mut direction, mut alphas) = (gradient.clone(), Vec::new());
        for (s, y, curvature) in &history {
            alphas.push(dot(s, &direction) / curvature);
            direction = axpy(&direction, -alphas[alphas.len() - 1], y);
        }
        let scale = match history.front() {
            Some((_, y, curvature)) => curvature / dot(y, y),
            None => 0.5 / dot(&gradient, &gradient).sqrt().max(1e-9),
        };
        direction.iter_mut().for_each(|x| *x *= scale);
        for ((s, y, curvature), alpha) in history.iter().zip(alphas).rev() {
            direction = axpy(&direction, alpha - dot(y, &direction) / curvature, s);
        }
        let mut step = MAX_STEP / direction.iter().fold(MAX_STEP, |max, x| x.abs().max(max));
        for _ in 0..8 {
            let next = axpy(&point, -step, &direction);
            let (next_value, next_gradient) = objective(&next)?;
            let decrease = value - next_value;
            if decrease.is_finite() && decrease > 1e-4 * step * dot(&direction, &gradient) {
                let (s, y) = (axpy(&next, -1.0, &point), axpy(&next_gradient, -1.0, &gradient));
                let curvature = dot(&s, &y);
                if curvature > 1e-10 {
                    history.truncate(HISTORY_SIZE - 1);
                    history.push_front((s, y, curvature));
                }
                (point, value, gradient) = (next, next_value, next_gradient);
                if decrease < RELATIVE_TOLERANCE * value.abs() {
                    break 'iterations;
                }
                continue 'iterations;
            }
            step *= 0.3;
        }
        break;
    }
    Ok((value, point))
}

#[cfg(test)]
mod tests {
    #[test]
    fn minimize_converges_on_rosenbrock_function() {
        let rosenbrock = |p: &[f64]| {
            let (a, b) = (p[1] - p[0] * p[0], 1.0 - p[0]);
            let gradient = vec![-400.0 * a * p[0] - 2.0 * b, 200.0 * a];
            Ok((100.0 * a * a + b * b, gradient))
        };
        let (value, point) = super::minimize(vec![-1.2, 1.0], 1000, rosenbrock).unwrap();
        assert!(value < 1e-10 && point.iter().all(|x| (x - 1.0).abs() < 1e-4), "{point:?}");
    }
}
