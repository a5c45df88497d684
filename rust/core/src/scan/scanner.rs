//! The threshold scan: ordered hits with p-values, or only their counts.

use std::ops::Range;
use std::sync::Arc;

use super::Collection;
use super::coordinates::RegionCoordinates;
use super::counts::{CountBatches, Counter};
use super::hits::{Hits, ScanStatistics};
use super::rescoring::BATCH;
use super::search::{self, CandidateSet, Search, Strands, Tuning};
use super::sorter::{ScoredHit, Sorter};
use super::threshold::{Cutoff, Threshold};
use crate::alphabet::BASES;
use crate::blocks::Block;
use crate::distribution::find_limit_for_pvalue;
use crate::error::Result;
use crate::parallel::{Emit, Job, Pipeline};
use crate::sequences::Records;

/// Options for masking and for additional scan output.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Skip windows that contain lowercase bases.
    pub skip_masked: bool,
    /// Include each hit's matched sequence.
    pub matched: bool,
    /// Count the windows of each width.
    pub count_windows: bool,
    /// The genome coordinates of the records, if they are regions.
    pub coordinates: Option<RegionCoordinates>,
}

/// A collection with thresholds and filters, ready for scanning.
pub struct Scanner {
    motifs: Vec<Threshold>,
    search: Search,
    max_width: usize,
}

impl Scanner {
    /// Prepares the filters for the given strands of each motif.
    pub fn new(motifs: Vec<Threshold>, strands: &[Strands]) -> Self {
        let search = Search::new(
            motifs
                .iter()
                .zip(strands)
                .zip(0..)
                .filter_map(|((t, &strands), motif)| t.to_target(motif, strands)),
        );
        let max_width = motifs.iter().map(|motif| motif.weights.width()).max().unwrap_or(1);
        Self { motifs, search, max_width }
    }

    /// Computes the threshold of each motif of a collection and prepares the filters.
    pub fn from_cutoffs(motifs: &Collection, cutoffs: &[Cutoff], job: &Job) -> Result<Self> {
        motifs.check_limits(job, |i, weights| match cutoffs[i] {
            Cutoff::Pvalue(pvalue) | Cutoff::Moderated(pvalue) => {
                find_limit_for_pvalue(weights, &motifs.backgrounds[i], pvalue, job)
            }
            Cutoff::Score(score) => Ok(weights.find_budget(score).unwrap_or(0)),
            Cutoff::Relative(fraction) => Ok(((1.0 - fraction) * weights.span() as f64) as i64),
        })?;
        let thresholds = motifs.map(job, |i, weights| {
            Threshold::new(Arc::clone(weights), &motifs.backgrounds[i], cutoffs[i], job)
        })?;
        Ok(Self::new(thresholds, &motifs.strands))
    }

    /// Returns the motif thresholds, in collection order.
    pub fn motifs(&self) -> &[Threshold] {
        &self.motifs
    }

    /// Returns the tuning parameters, which `new` initializes for the collection.
    pub fn tuning_mut(&mut self) -> &mut Tuning {
        &mut self.search.tuning
    }

    /// Starts the scan.
    pub fn scan(
        self: Arc<Self>,
        records: Box<dyn Records>,
        options: Options,
        job: &Job,
    ) -> Result<Pipeline<Hits>> {
        self.start_hits(records, options, job, |hits, _| hits)
    }

    /// Starts the scan. Workers call `finish` with the hits of each part of a block and the part's
    /// range in the entire input.
    pub(super) fn start_hits<T: Send + 'static>(
        self: Arc<Self>,
        records: Box<dyn Records>,
        options: Options,
        job: &Job,
        finish: impl Fn(Hits, Range<u64>) -> T + Send + Sync + 'static,
    ) -> Result<Pipeline<T>> {
        let max_counted_width = if options.count_windows { self.max_width } else { 0 };
        self.start(records, options.skip_masked, job, move |this, sorter, block, candidates| {
            let Range { start, end } = candidates.starts;
            this.score(candidates, sorter);
            let mut hits = this.collect_hits(block, sorter, options.matched);
            if start == 0 {
                hits.statistics = ScanStatistics::new(block, max_counted_width);
            }
            if let Some(coordinates) = &options.coordinates {
                coordinates.apply(&mut hits);
            }
            hits.statistics.hit_count = hits.len() as u64;
            finish(hits, block.input_offset + start as u64..block.input_offset + end as u64)
        })
    }

    /// Starts counting the hits of each record and motif.
    pub fn count(
        self: Arc<Self>,
        records: Box<dyn Records>,
        skip_masked: bool,
        job: &Job,
    ) -> Result<CountBatches> {
        let parts = self.start(
            records,
            skip_masked,
            job,
            |this, counter: &mut Counter, block, candidates| {
                counter.count(block, candidates, &this.search.queries)
            },
        );
        parts.map(CountBatches::new)
    }

    /// Starts workers that each own a `State` and `reduce` the candidates of each part of a block.
    fn start<State: Default, T: Send + 'static>(
        self: Arc<Self>,
        records: Box<dyn Records>,
        skip_masked: bool,
        job: &Job,
        reduce: impl Fn(&Self, &mut State, &Block, CandidateSet) -> T + Send + Sync + 'static,
    ) -> Result<Pipeline<T>> {
        let is_small =
            records.total_size().is_some_and(|size| size <= self.search.tuning.max_inline);
        let blocks = self.search.split_blocks(records, self.max_width);
        let task = move |(scratch, state): &mut (search::Scratch, State), block, emit: Emit<T>| {
            self.search.run(block, skip_masked, scratch, |block, candidates| {
                emit(reduce(&self, state, block, candidates))
            })
        };
        if is_small {
            Pipeline::run_inline(job, blocks, task)
        } else {
            Pipeline::start(job, blocks, task)
        }
    }

    /// Loads every hit into `sorter`, with its score and p-value.
    fn score(&self, candidates: CandidateSet, sorter: &mut Sorter) {
        let (mut ranks, mut pvalues) = ([0; BATCH], [0.0; BATCH]);
        sorter.clear();
        candidates.for_each(
            #[inline(always)]
            |query, hits| {
                let motif = &self.motifs[self.search.queries[query].motif as usize];
                let penalties = hits.iter().map(|&(_, penalty)| penalty);
                motif.distribution.fill_pvalues(penalties.clone(), &mut ranks, &mut pvalues);
                let weights = &*motif.weights;
                sorter.starts.extend(hits.iter().map(|&(start, _)| start));
                sorter.hits.extend(penalties.zip(&pvalues).map(|(penalty, &pvalue)| ScoredHit {
                    pvalue,
                    score: weights.score(penalty) as f32,
                    query: query as u32,
                }));
            },
        );
    }

    fn collect_hits(&self, block: &Block, sorter: &mut Sorter, matched: bool) -> Hits {
        let mut hits = Hits::with_capacity(sorter.hits.len());
        let mut record = 0;
        sorter.for_each_batch(block.owned_length, |block_starts, sorted| {
            let mut remaining = block_starts;
            while let Some(&first) = remaining.first() {
                while block.starts.get(record + 1).is_some_and(|&next| next <= first) {
                    record += 1;
                }
                let next = block.starts.get(record + 1);
                let count =
                    next.and_then(|&next| remaining.iter().position(|&start| start >= next));
                let (in_record, tail) = remaining.split_at(count.unwrap_or(remaining.len()));
                let origin = block.origin(record);
                hits.start.extend(in_record.iter().map(|&start| origin + i64::from(start)));
                hits.add_record_hits(
                    block.first_record + record as u64,
                    block.name(record),
                    in_record.len() as u32,
                );
                remaining = tail;
            }
            let queries = sorted.iter().map(|hit| &self.search.queries[hit.query as usize]);
            let starts = &hits.start[hits.end.len()..];
            hits.end.extend(
                queries.clone().zip(starts).map(|(query, start)| start + i64::from(query.width)),
            );
            hits.motif.extend(queries.clone().map(|query| query.motif));
            hits.strand.extend(queries.clone().map(|query| u8::from(query.is_minus)));
            hits.score.extend(sorted.iter().map(|hit| hit.score));
            hits.pvalue.extend(sorted.iter().map(|hit| hit.pvalue));
            for (query, &start) in queries.zip(block_starts).take_while(|_| matched) {
                let site = block.bases[start as usize..][..query.width.into()].iter();
                if query.is_minus {
                    hits.matched.extend(site.rev().map(|&code| BASES[usize::from(code ^ 3)]));
                } else {
                    hits.matched.extend(site.map(|&code| BASES[usize::from(code)]));
                }
                hits.matched.push(b'\n');
            }
        });
        hits
    }
}
