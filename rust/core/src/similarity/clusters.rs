//! Average-linkage clustering on cosine similarity.

use fearless_simd::Level;

use super::cosine::{Profile, Targets};
use crate::error::Result;
use crate::parallel::Job;

const MAX_BATCH_SIZE: usize = 512;

/// Returns the medoid of each motif's cluster. Clusters are merged while their mean cosine is at
/// least `min_similarity`.
pub fn find_representatives(
    profiles: &[Profile],
    min_similarity: f64,
    level: Level,
    job: &Job,
) -> Result<Vec<usize>> {
    let count = profiles.len();
    let mut distances = Vec::with_capacity(count * count.saturating_sub(1) / 2);
    let batch_size = (count / 8).clamp(1, MAX_BATCH_SIZE);
    for first in (0..count).step_by(batch_size) {
        let targets = Targets::new(&profiles[first..]);
        let compute_row = |i: usize| Ok(targets.compute_cosines(level, &profiles[first + i]));
        for (i, row) in job.map(batch_size.min(count - first), compute_row)?.iter().enumerate() {
            distances.extend(row[i + 1..].iter().map(|cosine| 1.0 - cosine));
        }
    }
    let tree = kodama::linkage(&mut distances, count, kodama::Method::Average);
    drop(distances);
    let mut clusters: Vec<_> = (0..count).map(|i| vec![i]).collect();
    // The tolerance lets `min_similarity` = 1 merge identical motifs.
    let max_distance = (1.0 - min_similarity) as f32 + 1e-6;
    for step in tree.steps().iter().take_while(|step| step.dissimilarity <= max_distance) {
        let children = [step.cluster1, step.cluster2].map(|i| std::mem::take(&mut clusters[i]));
        clusters.push(children.concat());
    }
    let mut medoids = vec![0; count];
    for mut members in clusters.into_iter().filter(|members| !members.is_empty()) {
        members.sort_unstable();
        let medoid = members[find_medoid(&members, profiles, level, job)?];
        members.iter().for_each(|&member| medoids[member] = medoid);
    }
    Ok(medoids)
}

/// Returns the index in `members` with the highest total cosine; ties go to the first.
fn find_medoid(members: &[usize], profiles: &[Profile], level: Level, job: &Job) -> Result<usize> {
    if members.len() < 3 {
        return Ok(0);
    }
    let cluster: Vec<_> = members.iter().map(|&member| profiles[member].clone()).collect();
    let (targets, mut best) = (Targets::new(&cluster), (0.0, 0));
    for (index, profile) in cluster.iter().enumerate() {
        job.check_cancelled()?;
        let total: f64 = targets.compute_cosines(level, profile).into_iter().map(f64::from).sum();
        best = if total > best.0 + 1e-5 { (total, index) } else { best };
    }
    Ok(best.1)
}
