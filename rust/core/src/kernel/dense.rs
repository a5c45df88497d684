//! The dense filter, for few patterns or short input: runs every pattern over an L1-sized tile.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use super::candidates::{Candidate, Candidates, Overflow};
use super::lanes::{GROUPS, LANES, Pairs, Term, add_penalties, get_active_mask};
use super::pattern::{Pattern, compute_selectivity};
use crate::alphabet::NON_ACGT;
use crate::weights::MAX_WIDTH;

const TILE: usize = 1 << 13;
const STEP: usize = GROUPS * LANES;

/// A pattern's terms, most selective first.
struct Plan {
    /// The terms that almost always reject an entire step of windows.
    head: Range<usize>,
    tail: Range<usize>,
}

pub struct Dense {
    terms: Vec<Term>,
    plans: Vec<Plan>,
    cost: f64,
}

impl Dense {
    pub fn new(patterns: impl Iterator<Item = Pattern>) -> Self {
        let (mut terms, mut plans) = (Vec::new(), Vec::new());
        for pattern in patterns {
            let start = terms.len();
            let offsets = (0..pattern.width() + pattern.stride() - 2).step_by(pattern.stride());
            terms.extend(
                offsets.map(|j| Term { table: pattern.build_table(j as isize), offset: j as u16 }),
            );
            terms[start..].sort_by_cached_key(|term| {
                (-1e4 * compute_selectivity(term.table.iter().map(|&p| p.into()))) as i32
            });
            let split = start + count_head_terms(&terms[start..]);
            plans.push(Plan { head: start..split, tail: split..terms.len() });
        }
        let cost = plans.iter().map(|plan| 0.025 + 0.017 * plan.head.len() as f64).sum();
        Self { terms, plans, cost }
    }

    pub fn len(&self) -> usize {
        self.plans.len()
    }

    /// Returns the estimated nanoseconds per position.
    pub fn cost(&self) -> f64 {
        self.cost
    }

    pub fn run(
        &self,
        level: Level,
        codes: &[u8],
        starts: Range<usize>,
        pairs: &mut Vec<u8>,
        candidates: &mut Candidates,
    ) -> Result<(), Overflow> {
        pairs.resize(TILE + size_of::<Pairs>(), 0);
        for start in starts.clone().step_by(TILE) {
            let tile = start..starts.end.min(start + TILE);
            dispatch!(level, simd => self.run_tile(simd, codes, tile, pairs, candidates))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn run_tile<S: Simd>(
        &self,
        simd: S,
        codes: &[u8],
        tile: Range<usize>,
        pairs: &mut [u8],
        candidates: &mut Candidates,
    ) -> Result<(), Overflow> {
        let codes = &codes[tile.start..][..tile.len().next_multiple_of(STEP) + MAX_WIDTH + 1];
        for ((pair, first), second) in pairs.iter_mut().zip(codes).zip(&codes[1..]) {
            *pair = (first & 3) | (second & 3) << 2;
        }
        for (pattern, plan) in self.plans.iter().enumerate() {
            let (head, tail) = (&self.terms[plan.head.clone()], &self.terms[plan.tail.clone()]);
            for offset in (0..tile.len()).step_by(STEP) {
                let pairs: &Pairs = pairs[offset..].first_chunk().expect("the tile is padded");
                let mut sums = [u8x64::splat(simd, 0); GROUPS];
                add_penalties(simd, head, pairs, &mut sums);
                if get_active_mask(sums[0].min(sums[1]).min(sums[2].min(sums[3]))) == 0 {
                    continue;
                }
                add_penalties(simd, tail, pairs, &mut sums);
                for (group, sums) in sums.into_iter().enumerate() {
                    // N is looked up as A, so without this mask runs of N would match A-rich
                    // motifs.
                    let offset = offset + group * LANES;
                    let is_other =
                        u8x64::from_slice(simd, &codes[offset..][..LANES]).simd_eq(NON_ACGT);
                    let lanes = get_active_mask(sums) & !is_other.to_bitmask();
                    let (first, pattern) = (tile.start + offset, pattern as u32);
                    if lanes != 0 {
                        candidates.add(lanes, |lane| Candidate {
                            start: (first + lane) as u32,
                            pattern,
                        })?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// Counts the leading terms after which a step of random windows rarely has an active lane.
fn count_head_terms(terms: &[Term]) -> usize {
    const BIN_COUNT: usize = 32;
    let mut probabilities = [0f32; BIN_COUNT];
    probabilities[0] = 1.0;
    let last_head_term = terms.iter().position(|term| {
        let mut next = [0f32; 2 * BIN_COUNT];
        for penalty in term.table.iter().filter(|&&penalty| penalty < u8::MAX) {
            let shifted = &mut next[(usize::from(*penalty) + 4) / 8..][..BIN_COUNT];
            shifted.iter_mut().zip(probabilities).for_each(|(next, p)| *next += p / 16.0);
        }
        probabilities.copy_from_slice(&next[..BIN_COUNT]);
        probabilities.iter().sum::<f32>() * (STEP as f32) < 0.1
    });
    last_head_term.map_or(terms.len(), |last| last + 1)
}
