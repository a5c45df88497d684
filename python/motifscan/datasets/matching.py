"""Negatives matched to their positives in length, GC content and CpG."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from .. import _core
from .._typing import Integers
from ..constants import MAX_POSITION
from ..runtime.jobs import create_job
from ..sequences.collection import Origin, Sequences
from ..sequences.composition import Composition
from ..sequences.formats.intervals import conform_regions
from ..sequences.partition import BLOCK_LENGTH, GenomePartition, normalize_contig
from ..sequences.regions import find_overlaps, subtract_regions

# A large genome is sampled in random tiles: a minimum in total, and a multiple per drawn base.
_MIN_SAMPLE_BASES, _OVERSAMPLING = 100_000_000, 100
_MAX_GC_DIFFERENCE, _MAX_CPG_DIFFERENCE = 0.005, 0.002
# Later matches may lower the fraction of negatives within this radius of a positive by this much.
_LOCAL_RADIUS, _MAX_LOCAL_DIFFERENCE = 100_000, 0.05


class MatchParameters(NamedTuple):
    copies: int
    gc_tolerance: float
    match_cpg: bool
    seed: int


def match_in_genome(
    positives: Sequences,
    origin: Origin,
    excluded: pl.DataFrame,
    parameters: MatchParameters,
    is_local: bool,
) -> tuple[Integers, Sequences]:
    """Return the index of each match's positive, and the matches. The genome is streamed once.

    With `is_local`, regions are matched near themselves, because repeat content varies along a
    genome and would otherwise distinguish clustered regions from their negatives.
    """
    tiles = origin.partition.filter_regions(_tile_genome(positives, origin))
    positions = _locate_regions(positives.regions, tiles) if is_local else None
    base_count = parameters.copies * positives.core.total_length()
    tiles = _sample_tiles(tiles, positions, base_count, parameters.seed)
    rows, starts, ends = subtract_regions(tiles, excluded)
    contigs = tiles["contig"].to_numpy()[rows]
    spans = np.column_stack([contigs, starts, ends]).astype(np.uint64)
    stream_offsets = []
    if positions is not None:
        span_offsets = np.append(0, (ends - starts).cumsum())
        next_spans = np.searchsorted(_linearize(contigs, starts), positions)
        stream_offsets = span_offsets[next_spans].tolist()
    job = create_job("Drawing negatives")
    matches, core = _core.draw_matches(
        origin.genome.source, spans, positives.core, stream_offsets, parameters, job
    )
    targets, span_indices, offsets = matches.reshape(-1, 3).T
    start = starts[span_indices] + offsets
    end = start + positives.lengths[targets]
    columns = {"sequence": tiles["sequence"][rows[span_indices]], "start": start, "end": end}
    return targets, Sequences(core, regions=conform_regions(pl.DataFrame(columns)))


def _linearize(contigs: ArrayLike, starts: ArrayLike) -> Integers:
    """Map coordinates to one axis, in the order of the genome."""
    return np.asarray(contigs, np.int64) * (2 * MAX_POSITION) + np.asarray(starts, np.int64)


def _locate_regions(regions: pl.DataFrame | None, tiles: pl.DataFrame) -> Integers | None:
    """Return each region's linearized start, or None if they are not regions of this genome."""
    if regions is None:
        return None
    contig = normalize_contig(pl.col("sequence"))
    indices = tiles.select(contig, "contig").unique("sequence", keep="first")
    located = regions.select(contig, "start").join(indices, "sequence", maintain_order="left")
    return _linearize(located["contig"], located["start"]) if len(located) == len(regions) else None


def _sample_tiles(
    tiles: pl.DataFrame, positions: Integers | None, base_count: int, seed: int
) -> pl.DataFrame:
    """Select enough tiles to draw `base_count` bases: the nearest to `positions`, or any."""
    order, min_count = np.random.default_rng(seed).permutation(len(tiles)), 0
    sizes = (tiles["end"] - tiles["start"]).to_numpy()
    if positions is not None:
        positions, centers = np.sort(positions), _linearize(tiles["contig"], tiles["start"])
        centers += sizes // 2
        after = np.searchsorted(positions, centers).clip(max=len(positions) - 1)
        distances = np.abs(positions[[(after - 1).clip(0), after]] - centers).min(axis=0)
        order, min_count = np.argsort(distances, kind="stable"), int((2 * distances <= sizes).sum())
    total = max(_MIN_SAMPLE_BASES, _OVERSAMPLING * base_count)
    count = max(np.searchsorted(sizes[order].cumsum(), total) + 1, min_count)
    return tiles[np.sort(order[:count])]


def _tile_genome(positives: Sequences, origin: Origin) -> pl.DataFrame:
    """Tile the genome in order. Tiles cross split blocks only for very long positives."""
    max_length = int(positives.lengths.max())
    size = next(
        (size for size in (BLOCK_LENGTH // 5, BLOCK_LENGTH) if 5 * max_length <= size),
        5 * max_length,
    )
    contigs = origin.genome.contigs.with_row_index("contig")
    # Use the peaks' contig names, so that other tools can intersect both sets.
    if (peaks := positives.regions if origin.peaks is None else origin.peaks) is not None:
        contigs = contigs.with_columns(sequence=origin.genome.match_contig_names(peaks["sequence"]))
    tiles = contigs.filter(pl.col("length") > 0)
    tiles = tiles.with_columns(start=pl.int_ranges(0, "length", size)).explode("start")
    return tiles.with_columns(end=pl.min_horizontal(pl.col("start") + size, "length"))


def match_in_pool(
    positives: Sequences,
    pool: Sequences,
    partition: GenomePartition,
    excluded: pl.DataFrame,
    parameters: MatchParameters,
) -> tuple[Integers, Sequences]:
    """Match as `match_in_genome` does, in the parts of `pool` in `partition` and not `excluded`."""
    records, starts, ends = np.arange(len(pool)), np.zeros(len(pool), np.int64), pool.lengths
    if pool.regions is not None:
        allowed = partition.filter_regions(pool.regions.with_row_index())
        rows, starts, ends = subtract_regions(allowed, excluded)
        records, origins = (allowed[name].to_numpy()[rows] for name in ("index", "start"))
        starts, ends = starts - origins, ends - origins
    spans = np.column_stack([records, starts, ends]).astype(np.uint64)
    matches, _ = _core.draw_matches(pool.core, spans, positives.core, [], parameters, create_job())
    targets, span_indices, offsets = matches.reshape(-1, 3).T
    start = starts[span_indices] + offsets
    return targets, pool.extract_subsequences(
        records[span_indices], start, start + positives.lengths[targets]
    )


def select_balanced(
    positives: Sequences, negatives: Sequences, targets: Integers, min_count: int
) -> Integers:
    """Select the most matches per positive that keep mean GC, CpG and locality balanced.

    Peaks occupy most CpG islands, so later matches of those peaks have less CpG. Clustered
    regions use up their own loci, so later matches lie elsewhere. Each positive keeps one match,
    and more if that is needed to reach `min_count` in total.
    """
    expected, actual = Composition(positives), Composition(negatives)
    has_bases = expected.length > 0
    copy_indices = np.arange(len(targets)) - np.searchsorted(targets, targets)
    counts = np.bincount(copy_indices).cumsum()
    gc, cpg = (np.bincount(copy_indices, v).cumsum() / counts for v in (actual.gc, actual.cpg))
    is_balanced = np.abs(gc - expected.gc[has_bases].mean()) < _MAX_GC_DIFFERENCE
    is_balanced &= np.abs(cpg - expected.cpg[has_bases].mean()) < _MAX_CPG_DIFFERENCE
    if positives.regions is not None and negatives.regions is not None:
        start, end = pl.col("start") - _LOCAL_RADIUS, pl.col("end") + _LOCAL_RADIUS
        loci = positives.regions.with_columns(start=start.clip(0), end=end)
        is_local = find_overlaps(negatives.regions, loci)
        local_fractions = np.bincount(copy_indices, is_local).cumsum() / counts
        is_balanced &= local_fractions >= local_fractions[0] - _MAX_LOCAL_DIFFERENCE
    last_index = np.flatnonzero(is_balanced).max(initial=np.searchsorted(counts, min_count))
    return np.flatnonzero(copy_indices <= last_index)
