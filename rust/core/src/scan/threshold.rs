//! Converts a cutoff to a penalty threshold for one motif.

use std::sync::Arc;

use super::search::{Strands, Target};
use crate::background::Background;
use crate::distribution::Distribution;
use crate::error::Result;
use crate::parallel::Job;
use crate::weights::Weights;

/// The criterion for a window to be a hit.
#[derive(Debug, Clone, Copy)]
pub enum Cutoff {
    /// The maximum p-value.
    Pvalue(f64),
    /// The maximum p-value, with its score clamped between 0 and the best score if that is
    /// positive.
    Moderated(f64),
    /// The minimum score.
    Score(f64),
    /// The minimum score, as a fraction of the range from the worst finite score to the best.
    Relative(f64),
}

/// A motif with the maximum penalty and the p-values of its hits.
#[derive(Debug, Clone)]
pub struct Threshold {
    /// The motif.
    pub weights: Arc<Weights>,
    /// The maximum penalty of a hit; `None` if even the best k-mer fails the cutoff.
    pub budget: Option<i64>,
    /// P-values for the best k-mer and for all penalties within the budget.
    pub distribution: Distribution,
}

impl Threshold {
    /// Computes the budget and the tail of the distribution.
    pub fn new(
        weights: Arc<Weights>,
        background: &Background,
        cutoff: Cutoff,
        job: &Job,
    ) -> Result<Self> {
        let budget = match cutoff {
            Cutoff::Pvalue(pvalue) => {
                let (distribution, budget) =
                    Distribution::for_pvalue(&weights, background, pvalue, job)?;
                return Ok(Self { weights, budget, distribution });
            }
            Cutoff::Moderated(pvalue) => {
                let mut threshold = Self::new(weights, background, Cutoff::Pvalue(pvalue), job)?;
                if threshold.weights.score(0) > 0.0 {
                    threshold.budget =
                        Some(threshold.budget.unwrap_or(0)).min(threshold.weights.find_budget(0.0));
                }
                return Ok(threshold);
            }
            Cutoff::Score(score) => weights.find_budget(score),
            Cutoff::Relative(fraction) => weights
                .find_budget(weights.score(((1.0 - fraction) * weights.span() as f64) as i64)),
        };
        let distribution = Distribution::new(&weights, background, budget.unwrap_or(0), job)?;
        Ok(Self { weights, budget, distribution })
    }

    pub(super) fn to_target(&self, motif: u32, strands: Strands) -> Option<Target> {
        Some(Target {
            motif,
            weights: Arc::clone(&self.weights),
            strands,
            budget: self.budget?,
            hit_rate: self.hit_rate(),
        })
    }

    /// Returns the fraction of background windows that are hits, on one strand.
    pub fn hit_rate(&self) -> f64 {
        self.budget.map_or(0.0, |budget| self.distribution.pvalue(budget))
    }
}
