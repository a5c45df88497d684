//! The best window of each motif over both alleles of a variant.
//!
//! A threshold search of the alleles with their flanks finds the few motifs that each variant
//! affects. Only for those motifs are all windows of the other allele scored.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::Level;

use super::search::{Scratch, Search};
use super::{Collection, Scanner};
use crate::alphabet;
use crate::error::Result;
use crate::parallel::{Emit, Job, Pipeline};
use crate::sequences::Sequences;
use crate::sort::counting_sort;

/// Motifs are searched in width classes with these upper bounds, to keep the flanks short.
const WIDTH_BOUNDS: [usize; 4] = [0, 10, 18, usize::MAX];

/// A replacement in a genome interval, trimmed of the bases that both alleles share.
pub struct Variant<'a> {
    /// The reference, with flanks for the widest motif.
    pub context: &'a [u8],
    /// The range of `context` that is replaced.
    pub replaced: Range<usize>,
    /// The alternative allele.
    pub alt: &'a [u8],
}

impl Variant<'_> {
    /// Overwrites `bases` with an allele and its flanks, padded with N past the contig ends.
    fn write_allele(&self, is_alt: bool, flank: usize, bases: &mut Vec<u8>) {
        let Range { start, end } = self.replaced;
        let right_flank = &self.context[end..self.context.len().min(end + flank)];
        bases.clear();
        bases.resize(flank.saturating_sub(start), b'N');
        bases.extend(&self.context[start.saturating_sub(flank)..start]);
        bases.extend(if is_alt { self.alt } else { &self.context[start..end] });
        bases.extend(right_flank);
        bases.resize(bases.len() + flank - right_flank.len(), b'N');
    }
}

/// The best window over one allele.
#[derive(Debug, Clone, Copy)]
pub struct Site {
    /// The score in bits.
    pub score: f32,
    /// Its p-value.
    pub pvalue: f64,
    /// The start relative to the start of the replacement.
    pub offset: i32,
    /// Whether it is on the minus strand.
    pub is_minus_strand: bool,
}

/// A motif with a hit over at least one allele.
#[derive(Debug, Clone, Copy)]
pub struct Effect {
    /// The variant index.
    pub variant: u32,
    /// The motif index.
    pub motif: u32,
    /// The reference and alternative sites; `None` if every window has a non-ACGT code.
    pub sites: [Option<Site>; 2],
}

/// Computes the effects, sorted by variant and motif. `scanner` holds the cutoffs of `motifs`.
pub fn compute_effects(
    motifs: &Collection,
    scanner: &Scanner,
    variants: &[Variant],
    job: &Job,
) -> Result<Vec<Effect>> {
    let mut pairs = Vec::new();
    for &[lower, upper] in WIDTH_BOUNDS.array_windows() {
        let widths = lower + 1..upper.saturating_add(1);
        find_affected(motifs, scanner, widths, variants, &mut pairs, job)?;
    }
    let (mut by_motif, mut ends) = (Vec::new(), Vec::new());
    counting_sort(&pairs, &mut by_motif, &mut ends, motifs.len(), |_, &(m, hit)| (m as usize, hit));
    let score_motif = |motif: usize| {
        let first = motif.checked_sub(1).map_or(0, |previous| ends[previous]);
        let mut affected = by_motif[first as usize..ends[motif] as usize].to_vec();
        affected.sort_unstable();
        affected.dedup_by_key(|(allele, _)| *allele);
        score_alleles(motifs, motif, &affected, variants, job)
    };
    let effects = motifs.map(job, |motif, _| score_motif(motif))?.concat();
    let mut order = Vec::new();
    counting_sort(&effects, &mut order, &mut ends, variants.len(), |i, e| (e.variant as usize, i));
    Ok(order.into_iter().map(|i| effects[i]).collect())
}

/// A window's penalty, offset and strand, which sort from best to worst.
type Window = (i64, i32, bool);
/// An allele index (`2 * variant + is_alt`) and a hit that overlaps the allele.
type Hit = (u32, Window);

/// Appends `(motif, hit)` to `pairs` for each hit that overlaps an allele.
fn find_affected(
    motifs: &Collection,
    scanner: &Scanner,
    widths: Range<usize>,
    variants: &[Variant],
    pairs: &mut Vec<(u32, Hit)>,
    job: &Job,
) -> Result<()> {
    let targets = scanner.motifs().iter().zip(&motifs.strands).zip(0..);
    let targets =
        targets.filter_map(|((threshold, &strands), motif)| threshold.to_target(motif, strands));
    let search = Search::new(targets.filter(|target| widths.contains(&target.weights.width())));
    let Some(max_width) = search.queries.iter().map(|query| usize::from(query.width)).max() else {
        return Ok(());
    };
    let (flank, mut alleles, mut bases) = (max_width - 1, Sequences::default(), Vec::new());
    for (variant, is_alt) in variants.iter().flat_map(|variant| [(variant, false), (variant, true)])
    {
        variant.write_allele(is_alt, flank, &mut bases);
        alleles.push(&bases);
    }
    let alleles = Arc::new(alleles);
    let blocks = search.split_blocks(Arc::clone(&alleles).into_records(job), max_width);
    let task = move |(scratch, records): &mut (Scratch, Vec<u32>), block, emit: Emit<Vec<_>>| {
        search.run(block, false, scratch, |block, candidates| {
            records.clear();
            for (record, &end) in block.starts.iter().skip(1).enumerate() {
                records.resize(end as usize, record as u32);
            }
            let mut pairs = Vec::new();
            candidates.for_each(|query, hits| {
                let query = &search.queries[query];
                for &(start, penalty) in hits {
                    let local_record =
                        records.get(start as usize).map_or(block.starts.len() - 1, |&r| r as usize);
                    let record = block.first_record as usize + local_record;
                    let start = (block.origin(local_record) + i64::from(start)) as usize;
                    // For an empty allele (a deletion), the hit must span the junction.
                    if start + usize::from(query.width) > flank
                        && start + flank < alleles.get(record).len()
                    {
                        let window = (penalty, start as i32 - flank as i32, query.is_minus);
                        pairs.push((query.motif, (record as u32, window)));
                    }
                }
            });
            emit(pairs)
        })
    };
    Pipeline::start(job, blocks, task)?.try_for_each(|part| part.map(|part| pairs.extend(part)))
}

fn score_alleles(
    motifs: &Collection,
    motif: usize,
    hits: &[Hit],
    variants: &[Variant],
    job: &Job,
) -> Result<Vec<Effect>> {
    let (weights, mut codes) = (&motifs.weights[motif], Vec::new());
    let flank = weights.width() - 1;
    let mut find_best = |variant: u32, is_alt: bool| {
        variants[variant as usize].write_allele(is_alt, flank, &mut codes);
        alphabet::encode(Level::baseline(), &mut codes, false);
        let mut best = (i64::MAX, 0, false);
        for (window, offset) in codes.windows(flank + 1).zip(-(flank as i32)..) {
            for &is_minus in motifs.strands[motif].minus_flags() {
                let penalty = weights.compute_penalty(window, is_minus).unwrap_or(i64::MAX);
                best = best.min((penalty, offset, is_minus));
            }
        }
        best
    };
    // Only alleles without a hit still need scoring.
    let (mut affected, mut windows) = (Vec::new(), Vec::new());
    for hits in hits.chunk_by(|a, b| a.0 / 2 == b.0 / 2) {
        let variant = hits[0].0 / 2;
        affected.push(variant);
        windows.extend([false, true].map(|is_alt| {
            let allele_hit = hits.iter().find(|hit| hit.0 % 2 == u32::from(is_alt));
            allele_hit.map_or_else(|| find_best(variant, is_alt), |hit| hit.1)
        }));
    }
    let pvalues = motifs.compute_pvalues(motif, windows.iter().map(|site| site.0), job)?;
    let site = |i: usize| {
        let (penalty, offset, is_minus_strand) = windows[i];
        (penalty < i64::MAX).then(|| Site {
            score: weights.score(penalty) as f32,
            pvalue: pvalues[i],
            offset,
            is_minus_strand,
        })
    };
    let effect = |(i, &variant)| Effect {
        variant,
        motif: motif as u32,
        sites: [site(2 * i), site(2 * i + 1)],
    };
    Ok(affected.iter().enumerate().map(effect).collect())
}
