"""Merged peaks, and the padded windows in which their cuts are stored."""

import os
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ... import _core
from ..._typing import Floats
from ...errors import InputError, log
from ...sequences.collection import Sequences
from ...sequences.composition import Composition
from ...sequences.genome import EXAMPLES, Genome
from ...sequences.options import RegionOptions
from ...sequences.regions import RegionSource, read_untrimmed_regions, select_windows

# A site's neighborhood, the bias around its cuts and the largest shift all fit in the padding.
PADDING = 100
MAX_PEAK_BASES = 1_000_000_000
_MAX_PEAK_WIDTH = 100_000_000


@dataclass(frozen=True)
class Peaks:
    genome: Genome
    regions: pl.DataFrame
    """Disjoint `sequence`, `start` and `end`, sorted by position within each contig."""
    windows: _core.Sequences
    """The bases of each peak with its padding."""
    intervals: NDArray[np.uint64]
    """The contig index, start and end of each window."""
    spans: NDArray[np.uint32]
    """The start and end of each peak within its window."""

    @cached_property
    def sequences(self) -> Sequences:
        """The bases of the peaks alone."""
        indices = np.arange(len(self.spans))
        return Sequences(Sequences(self.windows).extract_subsequences(indices, *self.spans.T).core)

    @cached_property
    def gc_fractions(self) -> Floats:
        return Composition(self.sequences).gc

    def list_contigs(self) -> list[tuple[str, int]]:
        """Return the genome's contigs and lengths, named as the peaks name them."""
        names = self.genome.match_contig_names(self.regions["sequence"])
        return list(zip(names, self.genome.contigs["length"], strict=True))


def read_peaks(source: RegionSource, genome: Genome, options: RegionOptions) -> Peaks:
    if isinstance(source, str | os.PathLike):
        source = EXAMPLES.get(os.fspath(source), source)
    regions = select_windows(read_untrimmed_regions(source, options), options, options.partition)
    if regions.is_empty():
        raise InputError(f"`peaks` is empty: {source}")
    merged = _merge_overlaps(regions.filter(pl.col("end") > pl.col("start")))
    widths = merged["end"] - merged["start"]
    if widths.sum() > MAX_PEAK_BASES or (widths > _MAX_PEAK_WIDTH).any() or widths.is_empty():
        raise InputError(
            f"`peaks` cover {widths.sum():,} bases; expected 1 to {MAX_PEAK_BASES:,}, and at most "
            f"{_MAX_PEAK_WIDTH:,} in one peak"
        )
    if len(merged) < len(regions):
        log.info(f"Merged {len(regions):,} overlapping peaks into {len(merged):,}")
    padded = merged.with_columns(
        start=(pl.col("start") - PADDING).clip(0), end=pl.col("end") + PADDING
    )
    windows, lengths = genome.fetch(padded)
    if lengths.has_nulls() or (merged["end"] > lengths).any() or (merged["start"] < 0).any():
        # `extract` decides whether to raise, clip or skip, as for every other command.
        evidence = None if options.skip_missing else regions
        valid = genome.extract(
            regions, options.strict, options.skip_missing, evidence=evidence
        ).regions
        assert valid is not None
        return read_peaks(valid.select("sequence", "start", "end"), genome, RegionOptions())
    contig_names = genome.match_contig_names(merged["sequence"]).to_list()
    contigs = merged["sequence"].replace_strict(contig_names, range(len(contig_names)))
    intervals = np.column_stack([contigs, padded["start"], padded["end"].clip(0, lengths)])
    spans = merged.select(pl.col("start", "end") - padded["start"]).to_numpy(order="c")
    return Peaks(genome, merged, windows, intervals.astype(np.uint64), spans.astype(np.uint32))


def _merge_overlaps(regions: pl.DataFrame) -> pl.DataFrame:
    """Merge overlapping regions, such as MACS's rows for the summits of one peak."""
    contig_order = pl.col("sequence").cast(pl.Enum(regions["sequence"].unique(maintain_order=True)))
    previous_end = pl.col("end").cum_max().shift().over("sequence")
    is_first = (pl.col("start") >= previous_end).fill_null(True)
    groups = regions.sort(contig_order, "start").group_by(
        peak=is_first.cum_sum(), maintain_order=True
    )
    return groups.agg(pl.col("sequence", "start").first(), pl.col("end").max()).drop("peak")
