//! One sequence to be matched, and the search for its matches in a pool.

use std::ops::Range;

use fastrand::Rng;

use super::pool::{Composition, Pool, iter_neighbors};
use super::{Match, MatchOptions};
use crate::composition::Counts;

/// The proposal limit for one match in one pool.
const MAX_ATTEMPTS: usize = 1000;
/// The searches around a target's position, in order: the radius in bases, and that in bins.
const LOCAL_SEARCHES: [(usize, (usize, usize)); 3] =
    [(100_000, (0, 0)), (100_000, (1, 1)), (500_000, (0, 0))];

pub struct Target {
    pub index: usize,
    pub composition: Composition,
    /// The offset in the input to draw matches near.
    position: Option<usize>,
    /// An offset in 0..1 that staggers the pools in which targets without a position draw.
    phase: f64,
    /// The number of matches that are due by the end of the current pool.
    due_count: usize,
    /// The number of those that remain to be drawn from the current pool.
    scheduled_count: usize,
    /// Whether the current pool has failed to supply a full match.
    is_exhausted: bool,
    scheduled_matches: Vec<Match>,
    /// Full matches from other pools. They replace only missing `scheduled_matches`, because a
    /// sample from the first pools would have their repeat content rather than the genome's.
    reserve_matches: Vec<Match>,
    /// Fallback matches in GC content only, each with its CpG difference.
    gc_matches: Vec<(f64, Match)>,
}

impl Target {
    /// Returns `None` if `bases` has no A, C, G or T.
    pub fn from_bases(
        index: usize,
        bases: &[u8],
        position: Option<usize>,
        phase: f64,
    ) -> Option<Self> {
        let (counts, length) = (Counts::from_bases(bases), bases.len());
        let scale = |count: u32| f64::from(count) * length as f64 / f64::from(counts.base_count());
        let (gc_count, cpg_count) = (scale(counts.gc_count()), scale(counts.cpg_count()));
        gc_count.is_finite().then_some(Self {
            index,
            composition: Composition { length, gc_count, cpg_count },
            position,
            phase,
            due_count: 0,
            scheduled_count: 0,
            is_exhausted: false,
            scheduled_matches: Vec::new(),
            reserve_matches: Vec::new(),
            gc_matches: Vec::new(),
        })
    }

    pub fn count_full_matches(&self) -> usize {
        self.scheduled_matches.len() + self.reserve_matches.len()
    }

    /// Schedules the draws from the pool that ends at `end` of `total` bases.
    pub fn update_schedule(&mut self, (end, total): (usize, usize), copy_count: usize) {
        let due_count = match self.position {
            Some(position) => copy_count * usize::from(position < end || end == total),
            None => (end as f64 / total.max(1) as f64 * copy_count as f64 + self.phase) as usize,
        };
        self.scheduled_count = due_count - self.due_count;
        self.due_count = due_count;
        self.is_exhausted = false;
    }

    /// Yields the matches, best first.
    pub fn into_matches(mut self, rng: &mut Rng) -> impl Iterator<Item = Match> + use<> {
        // Shuffle so that every prefix is an unbiased sample. Local matches are nearest first.
        if self.position.is_none() {
            rng.shuffle(&mut self.scheduled_matches);
        }
        rng.shuffle(&mut self.reserve_matches);
        self.gc_matches.sort_by(|a, b| a.0.total_cmp(&b.0));
        let gc_matches = self.gc_matches.into_iter().map(|(_, entry)| entry);
        self.scheduled_matches.into_iter().chain(self.reserve_matches).chain(gc_matches)
    }

    /// Draws one of the matches scheduled for `pool`. Returns whether it did.
    pub fn draw_scheduled(
        &mut self,
        pool: &mut Pool,
        options: MatchOptions,
        rng: &mut Rng,
    ) -> bool {
        if self.scheduled_count == 0 {
            return false;
        }
        self.scheduled_count -= 1;
        let local = self.find_local_match(pool, options, rng);
        let entry = self.draw_full_match(local, pool, options, rng);
        entry.map(|entry| self.scheduled_matches.push(entry)).is_some()
    }

    /// Draws one overdue match, or one in advance if `is_rare`. Returns whether it did.
    pub fn draw_reserve(
        &mut self,
        pool: &mut Pool,
        options: MatchOptions,
        is_rare: bool,
        rng: &mut Rng,
    ) -> bool {
        let max_count = if is_rare { options.copy_count } else { self.due_count };
        if self.is_exhausted || self.count_full_matches() >= max_count {
            return false;
        }
        let entry = self.draw_full_match(None, pool, options, rng);
        entry.map(|entry| self.reserve_matches.push(entry)).is_some()
    }

    /// Draws one overdue match in GC content only. Returns whether it did.
    pub fn draw_fallback(&mut self, pool: &mut Pool, options: MatchOptions, rng: &mut Rng) -> bool {
        if self.count_full_matches() + self.gc_matches.len() >= self.due_count {
            return false;
        }
        let Some((window, distance)) = self.find_nearest_cpg_match(pool, options, rng) else {
            return false;
        };
        self.gc_matches.push((distance, self.take_match(pool, window)));
        true
    }

    /// Takes `candidate`, or else a full match from anywhere in `pool`.
    fn draw_full_match(
        &mut self,
        candidate: Option<Candidate>,
        pool: &mut Pool,
        options: MatchOptions,
        rng: &mut Rng,
    ) -> Option<Match> {
        let candidate = candidate.or_else(|| {
            if options.match_cpg {
                self.find_full_match(pool, options, rng)
            } else {
                self.find_gc_match(pool, options, rng)
            }
        });
        self.is_exhausted = candidate.is_none();
        candidate.map(|(window, _)| self.take_match(pool, window))
    }

    fn take_match(&self, pool: &mut Pool, window: Range<usize>) -> Match {
        let (segment, start, bases) = pool.take_window(window);
        Match { target: self.index, segment, start, bases: bases.into() }
    }

    /// Returns the CpG difference of `composition`, if its GC content matches.
    fn compare_composition(&self, composition: Composition, options: MatchOptions) -> Option<f64> {
        let target = self.composition;
        let max_difference = (options.gc_tolerance * target.length as f64).max(0.5) + 1e-9;
        let matches_gc = (composition.gc_count - target.gc_count).abs() <= max_difference;
        matches_gc.then_some((composition.cpg_count - target.cpg_count).abs())
    }

    fn is_cpg_match(&self, candidate: &Candidate) -> bool {
        candidate.1 <= (0.1 * self.composition.cpg_count).max(0.5)
    }

    /// Finds a full match near `position`, where the repeat content is that of the target's locus.
    fn find_local_match(
        &self,
        pool: &Pool,
        options: MatchOptions,
        rng: &mut Rng,
    ) -> Option<Candidate> {
        let center = pool.locate(self.position?)?;
        LOCAL_SEARCHES.into_iter().find_map(|(radius, extra_radius)| {
            let span = center.saturating_sub(radius)..center + radius;
            let bins = self.find_nearby_bins(pool, options, extra_radius).into_iter();
            let mut anchors: Vec<_> = bins.map(|bin| pool.get_anchors(bin, &span)).collect();
            anchors.retain(|bin_anchors| !bin_anchors.is_empty());
            let anchor_count: usize = anchors.iter().map(|bin_anchors| bin_anchors.len()).sum();
            (0..(MAX_ATTEMPTS / 10).min(8 * anchor_count)).find_map(|attempt| {
                let bin_anchors = anchors[rng.usize(..anchors.len())];
                let anchor = bin_anchors[rng.usize(..bin_anchors.len())];
                let (window, composition) =
                    pool.propose_near(anchor, self.composition.length, 2 + attempt / 2, rng)?;
                let candidate = (window, self.compare_composition(composition, options)?);
                self.is_cpg_match(&candidate).then_some(candidate)
            })
        })
    }

    /// Yields the windows with matching GC content among `max_attempts` proposals from `bins`, each
    /// with its CpG difference.
    fn sample_candidates<'a>(
        &'a self,
        pool: &'a mut Pool,
        bins: Vec<(usize, usize)>,
        (options, max_attempts): (MatchOptions, usize),
        rng: &'a mut Rng,
    ) -> impl Iterator<Item = (Range<usize>, f64)> + 'a {
        let anchor_count: usize = bins.iter().map(|&bin| pool.count_anchors(bin)).sum();
        (0..max_attempts.min(8 * anchor_count)).filter_map(move |attempt| {
            let bin = bins[rng.usize(..bins.len())];
            let (window, composition) =
                pool.propose_window(bin, self.composition.length, 2 + attempt / 2, rng)?;
            Some((window, self.compare_composition(composition, options)?))
        })
    }

    /// Returns the non-empty bins around this target's bin.
    fn find_nearby_bins(
        &self,
        pool: &Pool,
        options: MatchOptions,
        extra_radius: (usize, usize),
    ) -> Vec<(usize, usize)> {
        let radius = ((100.0 * options.gc_tolerance) as usize + extra_radius.0, extra_radius.1);
        iter_neighbors(self.composition.bin(), radius)
            .filter(|&bin| pool.count_anchors(bin) > 0)
            .collect()
    }

    fn find_full_match(
        &self,
        pool: &mut Pool,
        options: MatchOptions,
        rng: &mut Rng,
    ) -> Option<Candidate> {
        // Widen the radius when the nearest bins fail, as they do for atypical lengths.
        [(0, 0), (1, 1), (4, 2)].into_iter().find_map(|extra_radius| {
            let bins = self.find_nearby_bins(pool, options, extra_radius);
            let max_attempts =
                if extra_radius.0 < 4 { MAX_ATTEMPTS / 10 } else { MAX_ATTEMPTS / 20 };
            self.sample_candidates(pool, bins, (options, max_attempts), rng)
                .find(|candidate| self.is_cpg_match(candidate))
        })
    }

    fn find_nearest_cpg_match(
        &self,
        pool: &mut Pool,
        options: MatchOptions,
        rng: &mut Rng,
    ) -> Option<Candidate> {
        let nearest = [1, 3, 7].into_iter().find_map(|radius| {
            let bins = self.find_nearby_bins(pool, options, (1, radius));
            let candidates = self.sample_candidates(pool, bins, (options, MAX_ATTEMPTS / 10), rng);
            candidates.take(8).min_by(|a, b| a.1.total_cmp(&b.1))
        });
        nearest.or_else(|| self.find_gc_match(pool, options, rng))
    }

    /// Finds a match in GC content only; its CpG count follows the pool's distribution.
    fn find_gc_match(
        &self,
        pool: &mut Pool,
        options: MatchOptions,
        rng: &mut Rng,
    ) -> Option<Candidate> {
        [1, 8].into_iter().find_map(|extra_radius| {
            let nearby_bins = self.find_nearby_bins(pool, options, (extra_radius, usize::MAX / 2));
            let anchor_count: usize = nearby_bins.iter().map(|&bin| pool.count_anchors(bin)).sum();
            let weighted_bins = nearby_bins.into_iter().flat_map(|bin| {
                std::iter::repeat_n(bin, (200 * pool.count_anchors(bin)).div_ceil(anchor_count))
            });
            let bins = weighted_bins.collect();
            self.sample_candidates(pool, bins, (options, MAX_ATTEMPTS / 2), rng).next()
        })
    }
}

/// A window of a pool and its CpG difference from the target.
type Candidate = (Range<usize>, f64);
