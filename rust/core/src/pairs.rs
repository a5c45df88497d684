//! The joint pAUPRC of many motif pairs.
//!
//! A sequence's joint level is the higher of its two levels, so each sequence is assigned to one
//! motif of the pair. Each motif's sequences are sorted once; a pair then costs one pass over both.

use crate::curve::compute_pauprc;
use crate::error::Result;
use crate::parallel::Job;

/// One motif's levels: ranks on a scale common to all motifs, 0 for no hit.
struct MotifLevels<'a> {
    /// Per class, the level of each sequence.
    levels: [&'a [u16]; 2],
    /// Per class, the index and level of each sequence with a hit, by descending level.
    sorted: [Vec<(u32, u16)>; 2],
    /// Per level, the number of negatives at or above it.
    negative_tails: Vec<u32>,
}

impl<'a> MotifLevels<'a> {
    fn new(levels: &'a [u16], positive_count: usize, max_level: u16) -> Self {
        let levels = <[_; 2]>::from(levels.split_at(positive_count));
        let sorted = levels.map(|levels| {
            let mut hits: Vec<_> =
                (0..).zip(levels.iter().copied()).filter(|hit| hit.1 > 0).collect();
            hits.sort_by_key(|hit| std::cmp::Reverse(hit.1));
            hits
        });
        let mut negative_tails = vec![0; usize::from(max_level) + 1];
        sorted[1].iter().for_each(|&(_, level)| negative_tails[usize::from(level)] += 1);
        (1..negative_tails.len())
            .rev()
            .for_each(|level| negative_tails[level - 1] += negative_tails[level]);
        Self { levels, sorted, negative_tails }
    }

    /// Fills `levels` with the 0-terminated levels of the positives assigned to this motif, and
    /// `negative_counts[n]` with the number of its top n negatives assigned to it. Ties go to this
    /// motif if `margin` is 0.
    #[inline(always)]
    fn collect_assigned(
        &self,
        other: &Self,
        margin: u16,
        (levels, negative_counts): &mut (Vec<u16>, Vec<u32>),
    ) {
        levels.resize(levels.len().max(self.sorted[0].len() + 1), 0);
        negative_counts.resize(negative_counts.len().max(self.sorted[1].len() + 1), 0);
        let (levels, [other_positives, other_negatives], mut count) =
            (&mut levels[..], other.levels, 0);
        for &(sequence, level) in &self.sorted[0] {
            levels[count] = level;
            count += usize::from(level - margin >= other_positives[sequence as usize]);
        }
        levels[count] = 0;
        let mut count = 0;
        for (slot, &(sequence, level)) in negative_counts[1..].iter_mut().zip(&self.sorted[1]) {
            count += u32::from(level - margin >= other_negatives[sequence as usize]);
            *slot = count;
        }
    }
}

/// Computes the area of each pair. `levels` has one row per motif: positives, then negatives.
pub fn compute_joint_areas(
    levels: &[u16],
    (positive_count, negative_count): (usize, usize),
    pairs: &[[u32; 2]],
    job: &Job,
) -> Result<Vec<f64>> {
    let max_level = levels.iter().copied().max().unwrap_or(0);
    let rows: Vec<_> = levels.chunks(positive_count + negative_count).collect();
    let motifs =
        job.map(rows.len(), |i| Ok(MotifLevels::new(rows[i], positive_count, max_level)))?;
    let chunks: Vec<_> = pairs.chunks(512).collect();
    let areas = job.map(chunks.len(), |chunk| {
        let (mut first, mut second, mut merged) =
            (Default::default(), Default::default(), Vec::new());
        let mut false_positives = Vec::new();
        let area = |pair: &[u32; 2]| {
            let [a, b] = pair.map(|motif| &motifs[motif as usize]);
            a.collect_assigned(b, 0, &mut first);
            b.collect_assigned(a, 1, &mut second);
            merged.clear();
            let (mut i, mut j) = (0, 0);
            while first.0[i] | second.0[j] > 0 {
                let (x, y) = (first.0[i], second.0[j]);
                merged.push(x.max(y));
                (i, j) = (i + usize::from(x >= y), j + usize::from(x < y));
            }
            merged.push(0);
            // A branch-free loop overlaps the cache misses of these lookups.
            false_positives.clear();
            false_positives.extend(merged.iter().map(|&level| {
                let [x, y] = [a, b].map(|motif| motif.negative_tails[usize::from(level)] as usize);
                first.1[x] + second.1[y]
            }));
            let steps = merged.windows(2).zip(&false_positives).zip(1u32..);
            let ends = steps.filter(|((pair, _), _)| pair[0] != pair[1]);
            let points = ends.map(|((_, &false_positives), true_positives)| {
                (f64::from(true_positives), f64::from(false_positives))
            });
            compute_pauprc(points, positive_count as f64, negative_count as f64)
        };
        Ok(chunks[chunk].iter().map(area).collect::<Vec<_>>())
    })?;
    Ok(areas.concat())
}
