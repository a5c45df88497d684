"""Reading genomic regions, and deriving windows and promoters from them."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._lazy import pl
from ..constants import MAX_POSITION, Split
from ..errors import InputError, UsageError, log, warn
from ..files.frames import to_polars_frame
from ..runtime.fork_safety import require_polars_threads
from ..runtime.public_api import public_api
from .adapters import to_list
from .formats.layouts import REGION_PATTERN
from .options import PromoterOptions, RegionOptions
from .partition import GenomePartition, normalize_contig

type RegionSource = str | os.PathLike[str] | pl.DataFrame

# Fewer regions could be ranked and still be in positional order by chance.
_MIN_SORTED_COUNT = 10

COLUMNS = {
    "sequence": "the contig",
    "start": "the first base, counted from 0",
    "end": "the base after the last",
    "name": "the region's name, if it has one",
    "strand": "+, - or null",
    "signal": "its strength, if the file gives one",
    "summit": "its summit, or else its midpoint",
}


@public_api(COLUMNS)
def read_regions(
    source: RegionSource,
    *,
    feature: str | None = None,
    chromosomes: Iterable[str] | None = None,
    split: Split | None = None,
    top: int | None = None,
    width: int | None = None,
    upstream: int | None = None,
    downstream: int | None = None,
    stop_at_gene: bool = False,
    region_format: str | None = None,
    signal: str | int | None = None,
) -> pl.DataFrame:
    """Read regions, and cut windows or promoters from them.

    Windows may reach past a contig's ends; they are clipped when their bases are read.

    Parameters
    ----------
    source
        A file of regions, such as BED, narrowPeak or GTF; a polars, pandas or PyRanges frame; or
        strings such as 'chr1:100-200'.

    Returns
    -------
    polars.DataFrame
        A row for each region.

        {columns}

    Examples
    --------
    >>> peaks = pl.DataFrame({"chrom": ["chr1"], "start": [1000], "end": [1400]})
    >>> ms.read_regions(peaks, width=100).select("start", "end").row(0)
    (1150, 1250)
    """
    options = RegionOptions.from_arguments(
        locals(), genome=None, strict=False, skip_missing=False, aliases=None
    )
    promoters = PromoterOptions.from_arguments(locals())
    return select_windows(
        read_untrimmed_regions(source, options, promoters), options, options.partition
    )


def read_untrimmed_regions(
    source: Any,
    options: RegionOptions = RegionOptions(),
    promoters: PromoterOptions = PromoterOptions(),
    extra_columns: Sequence[str] = (),
    flag_summits: bool = False,
) -> pl.DataFrame:
    """Read all regions, untrimmed, or their promoters, with `extra_columns` of their table."""
    from .formats.intervals import read_intervals

    require_polars_threads("regions")
    if promoters.is_requested and options.width:
        raise UsageError(f"`width={options.width}` excludes `upstream` and `downstream`")
    if not isinstance(source, str | os.PathLike) or are_region_strings([source]):
        strings = to_list(os.fspath(source) if isinstance(source, os.PathLike) else source)
        if strings is None:
            source = to_polars_frame(source)
        else:
            source = pl.DataFrame({"region": strings}, {"region": pl.String}, strict=False)
        if source is None or (strings and not are_region_strings(strings)):
            raise TypeError("regions must be a file, a frame, or strings such as 'chr1:100-200'")
    regions = read_intervals(
        source, options, promoters.feature, extra_columns, flag_summits=flag_summits
    )
    if regions.is_empty() and not isinstance(source, pl.DataFrame):
        warn(f"{source}: the file contains no regions")
    return compute_promoters(regions, promoters) if promoters.is_requested else regions


def select_windows(
    regions: pl.DataFrame, options: RegionOptions, partition: GenomePartition
) -> pl.DataFrame:
    """Select the `top` regions of `partition`, and resize each to `width` around its summit."""
    if partition != GenomePartition():
        kept, excluded_count = partition.filter_regions(regions), partition.count_excluded(regions)
        if partition.split:
            log.info(
                f"{len(kept):,} of {len(regions):,} regions lie{partition}; {excluded_count:,} lie on neither "
                "side (sex chromosomes, organelles, unplaced contigs or the edge of a block)"
            )
        regions = kept
        if regions.is_empty():
            raise InputError(f"no region lies{partition}")
    if options.top:
        regions = _select_top(regions, options.top)
    if options.width:
        before = options.width // 2
        regions = center_on_summits(regions, -before, options.width - before)
    return regions


def _select_top(regions: pl.DataFrame, count: int) -> pl.DataFrame:
    """Return the `count` regions with the highest signal. Ties keep their order."""
    if len(regions) > count and regions["signal"].n_unique() == 1:
        is_ascending = (pl.col("start").diff() >= 0).over("sequence")
        is_grouped = regions["sequence"].rle().len() == regions["sequence"].n_unique()
        is_sorted = is_grouped and regions.select(is_ascending.all()).item()
        if is_sorted and len(regions) - regions["sequence"].n_unique() >= _MIN_SORTED_COUNT:
            raise InputError(
                f"`top={count}` needs a ranking, but the regions have no signal and are sorted by "
                "position; name a column with `signal`, or omit `top`"
            )
        warn(f"the regions have no signal or score to rank by; using the first {count:,}")
    return regions.sort("signal", descending=True, nulls_last=True, maintain_order=True).head(count)


def center_on_summits(regions: pl.DataFrame, start: int, end: int) -> pl.DataFrame:
    """Set each region to the offsets `start` to `end` from its summit."""
    return regions.with_columns(start=pl.col("summit") + start, end=pl.col("summit") + end)


def are_region_strings(items: Sequence[object]) -> bool:
    """Return whether `items` are strings like chr1:100-200. An existing file takes precedence."""
    if not items or not isinstance(items[0], str | os.PathLike):
        return False
    first = os.fspath(items[0])
    is_candidate = len(first) < 300 and "/" not in first
    return is_candidate and bool(re.match(REGION_PATTERN, first)) and not Path(first).exists()


def compute_promoters(genes: pl.DataFrame, options: PromoterOptions) -> pl.DataFrame:
    upstream, downstream = options.upstream or 0, options.downstream or 0
    if unstranded_count := genes["strand"].null_count():
        warn(f"{unstranded_count:,} of {len(genes):,} regions have no strand; assuming +")
    is_minus_strand = (genes["strand"] == "-").fill_null(False).to_numpy()
    start, end = genes["start"].to_numpy(), genes["end"].to_numpy()
    extents = np.full(len(genes), upstream)
    if options.stop_at_gene:
        for rows in genes.with_row_index().group_by("sequence").agg("index")["index"]:
            indices = rows.to_numpy()
            # Negating the coordinates reduces the minus strand to the plus strand.
            minus_gaps = _compute_gaps(-end[indices], -start[indices])
            plus_gaps = _compute_gaps(start[indices], end[indices])
            gaps = np.where(is_minus_strand[indices], minus_gaps, plus_gaps)
            extents[indices] = np.minimum(gaps, upstream)
    return genes.with_columns(
        start=np.where(is_minus_strand, end - downstream, start - extents),
        end=np.where(is_minus_strand, end + extents, start + downstream),
        summit=np.where(is_minus_strand, end - 1, start),
    )


def _compute_gaps(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Return the distance from each start back to the intervals that start before it."""
    order = np.argsort(start)
    max_ends = np.maximum.accumulate(end[order])
    previous_ends = np.insert(max_ends, 0, -2 * MAX_POSITION)
    indices = np.searchsorted(start[order], start)
    gaps: np.ndarray = start - previous_ends[indices]
    return gaps.clip(min=0)


def find_overlaps(regions: pl.DataFrame, others: pl.DataFrame) -> np.ndarray:
    """Return whether each region shares a base with any of `others`."""
    records, starts, ends = subtract_regions(regions, others)
    uncovered = np.bincount(records, ends - starts, len(regions))
    return np.asarray(uncovered < (regions["end"] - regions["start"]).to_numpy())


def subtract_regions(
    regions: pl.DataFrame, others: pl.DataFrame
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the row, start and end of each part of `regions` that `others` do not cover."""
    # Map all contigs to one axis, with gaps larger than any position.
    contigs = pl.concat([regions.select("sequence"), others.select("sequence")])
    names = contigs.select(normalize_contig(pl.col("sequence"))).to_series()
    origins = names.rank("dense").cast(pl.Int64).to_numpy() * (4 * MAX_POSITION)
    offsets, other_offsets = np.split(origins, [len(regions)])
    start, end = offsets + regions["start"].to_numpy(), offsets + regions["end"].to_numpy()
    other_starts, other_ends = (other_offsets + others[key].to_numpy() for key in ("start", "end"))
    order = np.argsort(other_starts)
    gap_ends = np.append(other_starts[order], np.iinfo(np.int64).max)
    gap_starts = np.append(0, np.maximum.accumulate(other_ends[order]))
    gap_starts, gap_ends = gap_starts[gap_starts < gap_ends], gap_ends[gap_starts < gap_ends]
    first = np.searchsorted(gap_ends, start, side="right")
    counts = np.maximum(np.searchsorted(gap_starts, end) - first, 0)
    rows = np.repeat(np.arange(len(regions)), counts)
    gaps = first[rows] + np.arange(len(rows)) - np.searchsorted(rows, rows)
    starts = np.maximum(gap_starts[gaps], start[rows]) - offsets[rows]
    ends = np.minimum(gap_ends[gaps], end[rows]) - offsets[rows]
    return rows, starts, ends
