//! Samples genomic intervals that match target sequences in length, GC content and CpG count.
//!
//! The genome is streamed once, one pool at a time. A target with a position draws from the pool
//! that contains it, as near to it as possible; other targets draw evenly from all pools. Rare
//! compositions, such as CpG islands, also collect a reserve from every pool.

mod pool;
mod target;

use fastrand::Rng;
use pool::{Bins, Pool};
use target::Target;

use crate::error::Result;
use crate::parallel::Job;
use crate::sequences::Sequences;
use crate::shuffle::create_rng;

const POOL_SIZE: usize = 1 << 23;
/// A rare bin has fewer anchors than this per required base in the remaining input.
const MIN_ANCHORS_PER_BASE: f64 = 0.25;
/// A rare bin's fraction of the demand also exceeds its fraction of the anchors by this factor.
const MIN_RARITY: f64 = 2.0;

/// The matching criteria.
#[derive(Debug, Clone, Copy)]
pub struct MatchOptions {
    /// The number of matches per target.
    pub copy_count: usize,
    /// The maximum difference in GC fraction; a difference of one base is always allowed.
    pub gc_tolerance: f64,
    /// Whether to match the CpG count within 10%, falling back to the nearest available.
    pub match_cpg: bool,
    /// The random seed.
    pub seed: u64,
}

/// A matched interval.
#[derive(Debug, Clone)]
pub struct Match {
    /// The index of the target sequence.
    pub target: usize,
    /// The index of the input segment that contains the interval.
    pub segment: usize,
    /// The start offset in that segment.
    pub start: usize,
    bases: Box<[u8]>,
}

/// Samples non-overlapping, ACGT-only matches from a stream of DNA segments.
pub struct Matcher {
    options: MatchOptions,
    targets: Vec<Target>,
    median_length: usize,
    rng: Rng,
    /// The number of bases processed, and the total.
    progress: (usize, usize),
    pool: Pool,
    previous_pool: Option<Pool>,
}

impl Matcher {
    /// Creates a matcher for input segments of `total_length` bases in total.
    ///
    /// `positions` is empty, or has each target's offset in the concatenated segments.
    pub fn new(
        targets: &Sequences,
        positions: &[usize],
        options: MatchOptions,
        total_length: usize,
    ) -> Self {
        let mut rng = create_rng(options.seed, 0);
        let create_target = |(index, bases)| {
            Target::from_bases(index, bases, positions.get(index).copied(), rng.f64())
        };
        let mut targets: Vec<_> = targets.iter().enumerate().filter_map(create_target).collect();
        targets.sort_by_key(|target| target.composition.length);
        let median_length =
            targets.get(targets.len() / 2).map_or(1, |t| t.composition.length.min(2000));
        rng.shuffle(&mut targets);
        let (progress, pool) = ((0, total_length), Pool::default());
        Self { options, targets, median_length, rng, progress, pool, previous_pool: None }
    }

    /// Adds the next input segment.
    pub fn add_segment(&mut self, segment: usize, bases: &[u8], job: &Job) -> Result<()> {
        if bases.iter().any(|base| base & !0x20 != b'N') {
            self.pool.push(segment, self.progress.0, bases);
        }
        self.progress.0 += bases.len();
        if self.pool.len() >= POOL_SIZE && self.progress.0 + POOL_SIZE / 2 < self.progress.1 {
            self.previous_pool = Some(self.flush_pool(job)?);
        }
        Ok(())
    }

    /// Returns the matches, ordered by target and then best first, and their sequences.
    pub fn finish(mut self, job: &Job) -> Result<(Vec<Match>, Sequences)> {
        self.progress.0 = self.progress.1;
        self.flush_pool(job)?;
        // The last pool may be almost all N.
        if let Some(mut pool) = self.previous_pool.take() {
            self.draw_from_pool(&mut pool, job)?;
        }
        self.targets.sort_by_key(|target| target.index);
        let mut matches = Vec::new();
        for target in self.targets {
            matches.extend(target.into_matches(&mut self.rng).take(self.options.copy_count));
        }
        let bases = matches.iter_mut().map(|entry| std::mem::take(&mut entry.bases)).collect();
        Ok((matches, bases))
    }

    fn flush_pool(&mut self, job: &Job) -> Result<Pool> {
        let mut pool = std::mem::take(&mut self.pool);
        pool.build_index(self.median_length);
        self.draw_from_pool(&mut pool, job)?;
        Ok(pool)
    }

    /// Draws the matches that are due in `pool`, then reserves, then matches in GC content only.
    fn draw_from_pool(&mut self, pool: &mut Pool, job: &Job) -> Result<()> {
        let options = self.options;
        let mut is_rare = self.find_rare_bins(pool);
        for target in &mut self.targets {
            target.update_schedule(self.progress, options.copy_count);
        }
        self.draw_in_rounds(job, |target, rng| target.draw_scheduled(pool, options, rng))?;
        self.draw_in_rounds(job, |target, rng| {
            let is_rare = *is_rare.get_mut(target.composition.bin());
            target.draw_reserve(pool, options, is_rare, rng)
        })?;
        self.draw_in_rounds(job, |target, rng| target.draw_fallback(pool, options, rng))
    }

    /// Calls `draw` on each target until it returns false, in rounds to spread a shortage evenly.
    fn draw_in_rounds(
        &mut self,
        job: &Job,
        mut draw: impl FnMut(&mut Target, &mut Rng) -> bool,
    ) -> Result<()> {
        let mut pending: Vec<_> = self.targets.iter_mut().collect();
        while !pending.is_empty() {
            job.check_cancelled()?;
            pending.retain_mut(|target| draw(target, &mut self.rng));
        }
        Ok(())
    }

    fn find_rare_bins(&self, pool: &Pool) -> Bins<bool> {
        let remaining_pools = (self.progress.1 - self.progress.0) as f64 / POOL_SIZE as f64 + 1.0;
        let (mut demand, mut total_demand) = (Bins::<f64>::default(), 0.0);
        for target in &self.targets {
            let missing_count = self.options.copy_count.saturating_sub(target.count_full_matches());
            let base_count = (missing_count * target.composition.length) as f64;
            *demand.get_mut(target.composition.bin()) += base_count;
            total_demand += base_count;
        }
        let (mut is_rare, anchor_count) = (Bins::default(), pool.count_all_anchors() as f64);
        for bin in self.targets.iter().map(|target| target.composition.bin()) {
            let (demand, supply) = (*demand.get_mut(bin), pool.count_anchors(bin) as f64);
            *is_rare.get_mut(bin) = self.options.match_cpg
                && supply * remaining_pools < MIN_ANCHORS_PER_BASE * demand
                && MIN_RARITY * supply * total_demand < demand * anchor_count;
        }
        is_rare
    }
}
