//! Motifs with their strands and their backgrounds.

use std::cmp::Reverse;
use std::sync::{Arc, Mutex};

use super::Strands;
use crate::background::Background;
use crate::distribution::{Distribution, validate_limit};
use crate::error::Result;
use crate::kernel::rows::Shape;
use crate::parallel::{Job, lock};
use crate::weights::{INFINITE_PENALTY, Weights};

/// Motifs with all parameters that determine their scores and p-values.
pub struct Collection {
    ids: Vec<String>,
    /// The weights of each motif.
    pub weights: Vec<Arc<Weights>>,
    /// The strands to search for each motif.
    pub strands: Vec<Strands>,
    /// The null model of each motif's p-values.
    pub backgrounds: Vec<Arc<Background>>,
    /// Per motif, the cached distribution and the penalty limit up to which it was computed.
    distributions: Vec<Mutex<Option<(i64, Distribution)>>>,
}

impl Collection {
    /// Creates a collection; `weights` builds each motif's weights. Errors name the motif's ID.
    pub fn new(
        ids: Vec<String>,
        strands: Vec<Strands>,
        backgrounds: Vec<Arc<Background>>,
        weights: impl Fn(usize, &Background) -> Result<Weights> + Sync,
        job: &Job,
    ) -> Result<Self> {
        let build = |i: usize| {
            weights(i, &backgrounds[i]).map_err(|e| e.with_location(format!("motif {}", ids[i])))
        };
        let weights = job.map(ids.len(), |i| build(i).map(Arc::new))?;
        let distributions = ids.iter().map(|_| Mutex::default()).collect();
        Ok(Self { ids, weights, strands, backgrounds, distributions })
    }

    /// Returns the number of motifs.
    pub fn len(&self) -> usize {
        self.ids.len()
    }

    /// Returns whether there are no motifs.
    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    /// Returns the maximum motif width.
    pub fn max_width(&self) -> usize {
        self.weights.iter().map(|weights| weights.width()).max().unwrap_or(1)
    }

    /// Partitions the motif indices into groups of equal shape and `kind`, of at most `group_size`.
    pub(super) fn group_indices<K: Ord>(
        &self,
        kind: impl Fn(&Weights) -> K,
        group_size: impl Fn(&Weights) -> usize,
    ) -> Vec<Vec<usize>> {
        let keys = self.weights.iter().map(|weights| (Shape::from_weights(weights), kind(weights)));
        let mut order: Vec<_> = keys.zip(0..).collect();
        order.sort();
        let groups = order
            .chunk_by(|a, b| a.0 == b.0)
            .flat_map(|chunk| chunk.chunks(group_size(&self.weights[chunk[0].1])));
        groups.map(|members| members.iter().map(|&(_, i)| i).collect()).collect()
    }

    pub(super) fn select_weights(&self, members: &[usize]) -> Vec<&Weights> {
        members.iter().map(|&i| &*self.weights[i]).collect()
    }

    /// Runs `task` on each motif in parallel. Errors name the motif's ID.
    pub fn map<T: Send>(
        &self,
        job: &Job,
        task: impl Fn(usize, &Arc<Weights>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        job.map(self.len(), |i| self.add_motif_context(i, task(i, &self.weights[i])))
    }

    /// Fails, before computing any distribution, if a motif's distribution up to its `limit` would
    /// be too large. `limit` is called only for the motifs at risk, largest first.
    pub fn check_limits(
        &self,
        job: &Job,
        limit: impl Fn(usize, &Weights) -> Result<i64> + Sync,
    ) -> Result<()> {
        let check = |i: usize, limit| validate_limit(&self.weights[i], &self.backgrounds[i], limit);
        let span = |i: usize| self.weights[i].span();
        let mut at_risk: Vec<_> = (0..self.len()).filter(|&i| check(i, span(i)).is_err()).collect();
        at_risk.sort_by_key(|&i| Reverse(span(i) * self.weights[i].width() as i64));
        let results = job.map(at_risk.len(), |rank| {
            let i = at_risk[rank];
            self.add_motif_context(i, limit(i, &self.weights[i]).and_then(|limit| check(i, limit)))
        });
        results.map(drop)
    }

    fn add_motif_context<T>(&self, motif: usize, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.with_location(format!("motif {}", self.ids[motif])))
    }

    /// Computes the p-values of one row of `scores` per motif; NaN maps to 1.
    pub fn compute_score_pvalues(&self, scores: &[f64], job: &Job) -> Result<Vec<f64>> {
        let column_count = scores.len() / self.len().max(1);
        let penalties = |i: usize| {
            scores[i * column_count..][..column_count]
                .iter()
                .map(move |&score| self.weights[i].score_to_penalty(score))
        };
        self.check_limits(job, |i, weights| {
            Ok(find_required_limit(weights, penalties(i)).unwrap_or(0))
        })?;
        Ok(self.map(job, |i, _| self.compute_pvalues(i, penalties(i), job))?.concat())
    }

    /// Computes the p-values of arbitrary `penalties` of one motif.
    pub fn compute_pvalues(
        &self,
        motif: usize,
        penalties: impl Iterator<Item = i64> + Clone,
        job: &Job,
    ) -> Result<Vec<f64>> {
        let (weights, mut cached) = (&self.weights[motif], lock(&self.distributions[motif]));
        let cached_limit = cached.as_ref().map(|(limit, _)| *limit);
        let required = find_required_limit(weights, penalties.clone());
        if let Some(required) = required.filter(|&required| Some(required) > cached_limit) {
            // Later batches bring lower scores, so extend the table by a margin if it fits.
            let margin = required / if cached_limit.is_some() { 2 } else { 5 };
            let extended = weights.span().min(required + margin);
            let is_allowed = validate_limit(weights, &self.backgrounds[motif], extended).is_ok();
            let limit = if is_allowed { extended } else { required };
            *cached =
                Some((limit, Distribution::new(weights, &self.backgrounds[motif], limit, job)?));
        }
        Ok(penalties
            .map(|penalty| cached.as_ref().map_or(1.0, |(_, table)| table.pvalue(penalty)))
            .collect())
    }
}

/// Returns the distribution limit needed for the p-values of `penalties`, or `None` if none is.
fn find_required_limit(weights: &Weights, penalties: impl Iterator<Item = i64>) -> Option<i64> {
    let max_penalty = penalties.filter(|&penalty| penalty < INFINITE_PENALTY).max()?;
    Some(max_penalty.min(weights.span()))
}
