//! The best hit of each record and motif.

use fearless_simd::{Level, dispatch, prelude::*, u32x8, u32x16};

use super::Collection;
use super::runs::Runs;
use super::scores::Scores;
use crate::kernel::LANES;
use crate::kernel::best::{self, Pwm, Site};
use crate::kernel::keys::build_key_group;
use crate::kernel::rows::{GROUP_SIZE, Group, Kmers, WIDE_LANES, Windows, has_wide_vectors};
use crate::kernel::tiles::Tiles;
use crate::weights::Weights;

/// The tables of motifs that share a vector.
enum KeyTables {
    Narrow(Group<u32>),
    Wide(Group<u32, WIDE_LANES>),
}

/// A motif's kernel, and thus its choice among near ties, depends only on that motif.
pub struct BestHits {
    /// The motifs scored with one sequence per lane, with their indices.
    pwms: Vec<(usize, Pwm)>,
    /// The remaining motifs in groups, with their indices.
    groups: Vec<(Vec<usize>, KeyTables)>,
    /// The width range of `pwms`.
    min_width: usize,
    max_width: usize,
}

/// Reusable per-worker buffers.
#[derive(Default)]
pub struct Scratch {
    tiles: Tiles,
    kernel: best::Scratch,
    sites: Vec<[Site; LANES]>,
    kmers: Kmers,
    tables: Vec<u32>,
}

impl BestHits {
    pub fn new(motifs: &Collection, level: Level) -> Self {
        let use_wide = has_wide_vectors(level) && motifs.len() > GROUP_SIZE;
        let is_wide = |weights: &Weights| use_wide && weights.order() == 0;
        let group_size =
            |weights: &Weights| if is_wide(weights) { WIDE_LANES / 2 } else { GROUP_SIZE };
        let (mut pwms, mut groups) = (Vec::new(), Vec::new());
        for members in motifs.group_indices(Pwm::supports, group_size) {
            let weights = motifs.select_weights(&members);
            if Pwm::supports(weights[0]) {
                let pwm =
                    |i: usize| (i, Pwm::new(&motifs.weights[i], motifs.strands[i].flag_pair()));
                pwms.extend(members.into_iter().map(pwm));
            } else if is_wide(weights[0]) {
                groups.push((members, KeyTables::Wide(build_key_group(&weights))));
            } else {
                groups.push((members, KeyTables::Narrow(build_key_group(&weights))));
            }
        }
        let widths = pwms.iter().map(|&(i, _)| motifs.weights[i].width());
        let min_width = widths.clone().min().unwrap_or(0);
        let max_width = widths.max().unwrap_or(0);
        Self { pwms, groups, min_width, max_width }
    }

    /// Writes the best hits of a block, whose codes must be padded, to `scores`.
    pub fn score(
        &self,
        motifs: &Collection,
        level: Level,
        runs: &Runs,
        scratch: &mut Scratch,
        scores: &mut Scores,
    ) {
        if !self.pwms.is_empty() {
            dispatch!(level, simd => self.score_pwms(simd, motifs, runs, scratch, scores));
        }
        let (Scratch { kmers, tables, .. }, codes) = (scratch, &runs.block.bases);
        kmers.invalidate();
        for (members, keys) in &self.groups {
            dispatch!(level, simd => match keys {
                KeyTables::Narrow(group) => {
                    let windows = group.build(tables, kmers.get_or_compute(level, codes, group));
                    score_group::<_, u32x8<_>, _>(simd, motifs, members, &windows, runs, scores);
                }
                KeyTables::Wide(group) => {
                    let windows = group.build(tables, kmers.get_or_compute(level, codes, group));
                    score_group::<_, u32x16<_>, _>(simd, motifs, members, &windows, runs, scores);
                }
            });
        }
    }

    #[inline(always)]
    fn score_pwms<S: Simd>(
        &self,
        simd: S,
        motifs: &Collection,
        runs: &Runs,
        Scratch { tiles, kernel, sites, .. }: &mut Scratch,
        scores: &mut Scores,
    ) {
        tiles.fill(simd, &runs.block.bases, runs.with_ends(self.min_width), self.max_width);
        sites.resize(tiles.iter().len(), [Site::NONE; LANES]);
        for (motif, pwm) in &self.pwms {
            for (tile, sites) in tiles.iter().zip(&mut *sites) {
                pwm.find_best_sites(simd, tile, kernel, sites);
            }
            let (weights, sites) = (&*motifs.weights[*motif], sites.as_flattened());
            let mut row = scores.row(*motif);
            for segment in &tiles.segments {
                if let Some((penalty, position)) = sites[segment.slot].unpack() {
                    let first = || runs.block.origin(segment.record) + segment.start as i64;
                    row.update_best(segment.record, weights.score(penalty), || {
                        2 * first() + position
                    });
                }
            }
        }
    }
}

/// Writes the best hits of the motifs that share a vector `V` to `scores`.
#[inline(always)]
fn score_group<S: Simd, V: SimdInt<S, Element = u32>, const N: usize>(
    simd: S,
    motifs: &Collection,
    members: &[usize],
    windows: &Windows<u32, N>,
    runs: &Runs,
    scores: &mut Scores,
) {
    let width = motifs.weights[members[0]].width();
    for (record, starts) in runs.starts(width) {
        let (keys, argmin) = windows.find_best::<S, V>(simd, starts);
        let (keys, argmin) = (keys.as_slice(), argmin.as_slice());
        for (m, &motif) in members.iter().enumerate() {
            let pack_site = |is_minus: bool| {
                let lane = 2 * m + usize::from(is_minus);
                u64::from(keys[lane]) << 33 | u64::from(argmin[lane]) << 1 | u64::from(is_minus)
            };
            let [first, second] = motifs.strands[motif].flag_pair();
            let best = pack_site(first).min(pack_site(second));
            let (start, is_minus) = ((best >> 1) as u32 as usize, best & 1 == 1);
            let weights = &motifs.weights[motif];
            let penalty =
                weights.compute_penalty(&runs.block.bases[start..start + width], is_minus);
            let score = weights.score(penalty.expect("a run holds only bases"));
            let position = || 2 * (runs.block.origin(record) + start as i64) + i64::from(is_minus);
            scores.row(motif).update_best(record, score, position);
        }
    }
}
