//! Builds curves from scores. Most areas change only at a positive, so negatives are not sorted,
//! only counted between the positives' levels.

use super::{Curve, Metric, Point};
use crate::sort::{convert_counts_to_starts, sort_smallest};

const ORIGIN: Point = Point { threshold: f64::INFINITY, positives: 0.0, negatives: 0.0 };

/// Maps `score` to an integer key that sorts by descending score, with NaN last.
#[inline]
pub(super) fn to_rank_key(score: f64) -> u64 {
    let bits = (score + 0.0).to_bits();
    if score.is_nan() {
        u64::MAX
    } else if score < 0.0 {
        bits
    } else {
        !bits & !(1 << 63)
    }
}

fn from_rank_key(key: u64) -> f64 {
    f64::from_bits(if key >> 63 == 1 { key } else { !key & !(1 << 63) })
}

/// Returns the sorted keys of the `top_count` highest scores.
pub(super) fn sort_top_keys(scores: &[f64], top_count: usize) -> Vec<u64> {
    sort_smallest(&scores.iter().map(|&score| to_rank_key(score)).collect::<Vec<_>>(), top_count)
}

impl Curve {
    /// Builds the curve with one point per distinct score.
    pub fn new(positives: &[f64], negatives: &[f64]) -> Self {
        Self::from_top_scores(positives, negatives, (usize::MAX, usize::MAX))
    }

    fn from_top_scores(positives: &[f64], negatives: &[f64], top: (usize, usize)) -> Self {
        let (positive_keys, negative_keys) =
            (sort_top_keys(positives, top.0), sort_top_keys(negatives, top.1));
        let mut points = vec![ORIGIN; positive_keys.len() + negative_keys.len() + 1];
        // A tie overwrites the last point. No score has the key 0.
        let (mut last_key, mut end) = (0, 0);
        let mut add_point = |key: u64, i: usize, j: usize| {
            end += usize::from(std::mem::replace(&mut last_key, key) != key);
            let (positives, negatives) = (f64::from(i as u32), f64::from(j as u32));
            points[end] = Point { threshold: from_rank_key(key), positives, negatives };
        };
        let (mut i, mut j) = (0, 0);
        while let (Some(&a), Some(&b)) = (positive_keys.get(i), negative_keys.get(j)) {
            (i, j) = (i + usize::from(a <= b), j + usize::from(a > b));
            add_point(a.min(b), i, j);
        }
        (i..positive_keys.len()).for_each(|i| add_point(positive_keys[i], i + 1, j));
        (j..negative_keys.len())
            .for_each(|j| add_point(negative_keys[j], positive_keys.len(), j + 1));
        points.truncate(end + 1);
        Self(points)
    }
}

/// The distinct keys of the positives, followed by the key of NaN.
pub(super) struct Levels {
    pub(super) keys: Vec<u64>,
    /// Per equal-width key bucket, the number of levels before it.
    bucket_starts: Vec<u32>,
    shift: u32,
}

impl Levels {
    pub(super) fn new(mut keys: Vec<u64>) -> Self {
        keys.push(u64::MAX);
        keys.dedup();
        let (span, bucket_count) =
            (keys[keys.len().saturating_sub(2)] - keys[0], (8 * keys.len()).min(1 << 18));
        let shift = (span / bucket_count as u64).checked_ilog2().map_or(0, |bits| bits + 1);
        let mut bucket_starts = vec![0; (span >> shift) as usize + 3];
        for key in &keys[..keys.len() - 1] {
            bucket_starts[((key - keys[0]) >> shift) as usize] += 1;
        }
        convert_counts_to_starts(&mut bucket_starts);
        Self { keys, bucket_starts, shift }
    }

    /// Returns `2 * i + 1` for a key at level `i`, and `2 * i` for a key between levels `i - 1` and
    /// `i`.
    #[inline(always)]
    pub(super) fn find_group(&self, key: u64) -> usize {
        let bucket = (key.saturating_sub(self.keys[0]) >> self.shift)
            .min(self.bucket_starts.len() as u64 - 2) as usize;
        let mut level = self.bucket_starts[bucket] as usize;
        for _ in 0..3 {
            level += usize::from(self.keys[level] < key);
        }
        if self.keys[level] < key {
            level += self.keys[level..self.bucket_starts[bucket + 1] as usize]
                .partition_point(|&other| other < key);
        }
        2 * level + usize::from(self.keys[level] == key)
    }

    /// Overwrites `curve` from the per-group `counts` of positives and negatives, capped at `top`.
    pub(super) fn fill_curve(&self, counts: &[[u32; 2]], top: (usize, usize), curve: &mut Curve) {
        let max_counts = [top.0, top.1].map(|top| top.min(u32::MAX as usize) as u32);
        let (mut totals, mut end) = ([0; 2], 0);
        curve.0.resize(counts.len() + 2, ORIGIN);
        for (group, counts) in counts.iter().enumerate() {
            if totals[0] == max_counts[0] {
                break;
            }
            totals = [0, 1].map(|class| max_counts[class].min(totals[class] + counts[class]));
            let [positives, negatives] = totals.map(f64::from);
            curve.0[end + 1] =
                Point { threshold: from_rank_key(self.keys[group / 2]), positives, negatives };
            end += usize::from(*counts != [0; 2]);
        }
        curve.0[end + 1] = Point {
            threshold: f64::NAN,
            positives: totals[0].into(),
            negatives: max_counts[1].into(),
        };
        curve.0.truncate(end + 2);
    }
}

/// Computes `metrics` for each pair of positive and negative counts in `top_counts`.
pub fn compute_metrics(
    positives: &[f64],
    negatives: &[f64],
    top_counts: &[(usize, usize)],
    metrics: &[Metric],
) -> Vec<f64> {
    let top_counts =
        top_counts.iter().map(|top| (top.0.min(positives.len()), top.1.min(negatives.len())));
    let values = |curve: &Curve| {
        metrics.iter().map(|&metric| curve.compute_metric(metric)).collect::<Vec<_>>()
    };
    if metrics.iter().any(|metric| metric.needs_all_points()) {
        return top_counts
            .flat_map(|top| values(&Curve::from_top_scores(positives, negatives, top)))
            .collect();
    }
    let keys = sort_top_keys(positives, top_counts.clone().map(|top| top.0).max().unwrap_or(0));
    let levels = Levels::new(keys.clone());
    let mut counts = vec![[0; 2]; 2 * levels.keys.len()];
    for (level, tied) in keys.chunk_by(|a, b| a == b).enumerate() {
        counts[2 * level + 1][0] = tied.len() as u32;
    }
    negatives.iter().for_each(|&score| counts[levels.find_group(to_rank_key(score))][1] += 1);
    let mut curve = Curve(Vec::new());
    top_counts
        .flat_map(|top| {
            levels.fill_curve(&counts, top, &mut curve);
            values(&curve)
        })
        .collect()
}

/// Maps each score to the value of the first of the descending `thresholds` that it reaches, or 0.
pub fn evaluate_step_function(thresholds: &[f64], values: &[f64], scores: &[f64]) -> Vec<f64> {
    let mut steps: Vec<_> =
        thresholds.iter().map(|&score| to_rank_key(score)).zip(values).collect();
    steps.push((u64::MAX, &0.0));
    steps.sort_by_key(|step| step.0);
    steps.dedup_by_key(|step| step.0);
    let levels = Levels::new(steps.iter().map(|step| step.0).collect());
    scores.iter().map(|&score| *steps[levels.find_group(to_rank_key(score)) / 2].1).collect()
}

/// Computes each score's placement: the weighted fraction of the other class that it is correctly
/// ranked against. The weighted mean in either class is the auROC, and the spread gives its
/// variance (DeLong et al. 1988).
pub fn compute_placements(scores: &[f64], positive_count: usize, weights: &[f64]) -> Vec<f64> {
    let levels = Levels::new(sort_top_keys(&scores[..positive_count], usize::MAX));
    let groups: Vec<_> =
        scores.iter().map(|&score| levels.find_group(to_rank_key(score))).collect();
    let class = |i: usize| usize::from(i >= positive_count);
    let mut above = vec![[0.0; 2]; 2 * levels.keys.len()];
    (0..scores.len()).for_each(|i| above[groups[i]][class(i)] += weights[i]);
    let mut totals = [0.0; 2];
    for tied in &mut above {
        totals = [0, 1].map(|class| totals[class] + tied[class]);
        *tied = [0, 1].map(|class| totals[class] - tied[class] / 2.0);
    }
    let (positive_groups, negative_groups) = groups.split_at(positive_count);
    let positive_placements =
        positive_groups.iter().map(|&group| 1.0 - above[group][1] / totals[1]);
    positive_placements
        .chain(negative_groups.iter().map(|&group| above[group][0] / totals[0]))
        .collect()
}
