//! Cumulative true and false positives with ties grouped, and the metrics derived from them.

mod bootstrap;
mod levels;

pub use bootstrap::bootstrap_metrics;
pub use levels::{compute_metrics, compute_placements, evaluate_step_function};

/// A summary statistic of a curve.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Metric {
    /// The area under the ROC curve; ties count as one half.
    Auroc,
    /// The exact integral of precision over recall, interpolated as by Davis and Goadrich.
    Auprc,
    /// The mean precision at each positive.
    AveragePrecision,
    /// The area under the ROC curve up to a false-positive rate, with McClish standardization: 0.5
    /// for a random ranking and 1 for a perfect one.
    PartialAuroc(f64),
    /// MetArea's partial area under the PR curve, over the scores above this threshold.
    Pauprc(f64),
    /// The maximum recall at or below this false-positive rate.
    Sensitivity(f64),
    /// F1 at this threshold (inclusive), or the maximum over all thresholds if `None`.
    F1(Option<f64>),
}

/// The numbers of positives and negatives that score at least a threshold.
#[derive(Debug, Clone, Copy, Default)]
pub struct Point {
    /// The threshold; NaN for items without a score, which come last.
    pub threshold: f64,
    /// True positives.
    pub positives: f64,
    /// False positives.
    pub negatives: f64,
}

/// The origin, followed by points in descending order of threshold.
#[derive(Debug, Clone)]
pub struct Curve(pub Vec<Point>);

impl Metric {
    /// Returns true if the metric depends on the order of the negatives between two positives.
    pub fn needs_all_points(self) -> bool {
        matches!(self, Self::F1(Some(_)))
    }
}

impl Curve {
    /// Computes `metric`; NaN if either class is empty.
    pub fn compute_metric(&self, metric: Metric) -> f64 {
        let Point { positives: positive_count, negatives: negative_count, .. } =
            self.0[self.0.len() - 1];
        if positive_count == 0.0 || negative_count == 0.0 {
            return f64::NAN;
        }
        let steps = self.0.windows(2).map(|pair| (pair[0], pair[1]));
        let f1 = |point: &Point| {
            2.0 * point.positives / (point.positives + point.negatives + positive_count)
        };
        match metric {
            Metric::Auroc => {
                let doubled_areas =
                    steps.map(|(a, b)| (b.negatives - a.negatives) * (a.positives + b.positives));
                doubled_areas.sum::<f64>() / (2.0 * positive_count * negative_count)
            }
            Metric::PartialAuroc(rate) => {
                let limit = rate * negative_count;
                let within = steps
                    .take_while(|(a, _)| a.negatives < limit)
                    .filter(|(a, b)| b.negatives > a.negatives);
                let area = within.map(|(a, b)| {
                    let width = b.negatives.min(limit) - a.negatives;
                    width
                        * (a.positives
                            + (b.positives - a.positives) * width
                                / (b.negatives - a.negatives)
                                / 2.0)
                });
                let (area, baseline) =
                    (area.sum::<f64>() / (positive_count * negative_count), rate * rate / 2.0);
                (1.0 + (area - baseline) / (rate - baseline)) / 2.0
            }
            Metric::Auprc => {
                steps.map(|(a, b)| integrate_precision(a, b)).sum::<f64>() / positive_count
            }
            Metric::AveragePrecision => {
                let gains = steps.map(|(a, b)| {
                    (b.positives - a.positives) * b.positives / (b.positives + b.negatives).max(1.0)
                });
                gains.sum::<f64>() / positive_count
            }
            Metric::Pauprc(min_score) => {
                let above = self.0[1..].iter().take_while(|point| point.threshold > min_score);
                compute_pauprc(
                    above.map(|point| (point.positives, point.negatives)),
                    positive_count,
                    negative_count,
                )
            }
            Metric::Sensitivity(rate) => {
                let within = self.0.partition_point(|point| {
                    point.negatives <= rate * negative_count * (1.0 + 1e-12)
                });
                self.0[within - 1].positives / positive_count
            }
            Metric::F1(None) => self.0.iter().map(f1).fold(0.0, f64::max),
            Metric::F1(Some(threshold)) => {
                f1(&self.0[self.0[1..].partition_point(|point| point.threshold >= threshold)])
            }
        }
    }
}

/// Integrates precision over the true positives along the line segment between two points.
#[inline]
fn integrate_precision(from: Point, to: Point) -> f64 {
    let (new_positives, previous_total) =
        (to.positives - from.positives, from.positives + from.negatives);
    let size = to.positives + to.negatives - previous_total;
    let (slope, growth) = (new_positives / size.max(1.0), size / previous_total.max(1.0));
    // Almost all steps are this small, and the series needs no branch on `new_positives`.
    let ln_growth = if growth < 1e-3 {
        growth * (1.0 - growth * (0.5 - growth * (1.0 / 3.0 - growth * (0.25 - growth * 0.2))))
    } else {
        growth.ln_1p()
    };
    slope * (new_positives + (from.positives - slope * previous_total) * ln_growth)
}

/// Computes MetArea's area (Levitsky et al. 2024) from cumulative positives and negatives:
/// trapezoids of class-balanced precision minus the random baseline. Only new positives add a
/// point.
///
/// The curve starts at its first point's precision. MetArea starts at 1, which rewards a motif
/// whose best site is common in both classes.
#[inline(always)]
pub fn compute_pauprc(
    points: impl Iterator<Item = (f64, f64)>,
    positive_count: f64,
    negative_count: f64,
) -> f64 {
    let (mut area, mut previous_positives, mut precision) = (0.0, 0.0, 0.0);
    for (positives, negatives) in points {
        if positives > previous_positives {
            let next_precision = positives * negative_count
                / (positives * negative_count + negatives * positive_count);
            let start_precision = if previous_positives > 0.0 { precision } else { next_precision };
            area += (positives - previous_positives) * (start_precision + next_precision - 1.0);
            (previous_positives, precision) = (positives, next_precision);
        }
    }
    area / positive_count
}
