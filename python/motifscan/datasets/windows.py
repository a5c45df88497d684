"""The part of each peak that is tested when neither `width` nor `whole` is provided."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from .. import constants
from ..errors import UsageError, log
from ..sequences.collection import Sequences
from ..sequences.formats.intervals import HAS_SUMMITS, SCHEMA
from ..sequences.options import RegionOptions
from ..sequences.regions import read_untrimmed_regions
from ..sequences.sources import RegionTable, ResolvedSource, fetch_windows, load_sequences

# Regions with a shorter median length mark positions, such as summits or motif sites.
_MIN_WHOLE_LENGTH = 30


def load_peak_sets(
    sources: Sequence[ResolvedSource], options: RegionOptions, whole: bool
) -> tuple[list[Sequences], RegionOptions]:
    """Load each source with the same `width`, and return the options with that width."""
    tables = {
        index: read_peaks(source, options)
        for index, source in enumerate(sources)
        if isinstance(source, RegionTable) and options.genome is not None
    }
    options = resolve_width(list(tables.values()), options, whole)
    # Region options apply to the sets that are regions.
    sequence_options = RegionOptions() if tables else options
    sets = [
        fetch_peaks(tables[index], options)[0]
        if index in tables
        else load_sequences(source, sequence_options)
        for index, source in enumerate(sources)
    ]
    return sets, options


def read_peaks(
    source: RegionTable, options: RegionOptions, extra_columns: Sequence[str] = ()
) -> pl.DataFrame:
    """Read untrimmed regions for `resolve_width` and `fetch_peaks`."""
    return read_untrimmed_regions(
        source.source, options, extra_columns=extra_columns, flag_summits=True
    )


def resolve_width(
    tables: Sequence[pl.DataFrame], options: RegionOptions, whole: bool
) -> RegionOptions:
    """Set the default `width`, unless the regions of any table have no summits to center on."""
    if whole and options.width:
        raise UsageError(f"`whole=True` and `width={options.width}` are mutually exclusive")
    if whole or options.width or not tables:
        return options
    if all(map(_has_summits, tables)):
        return replace(options, width=constants.WINDOW_WIDTH)
    log.info("The regions have no summits and are used whole; `width` takes their centers")
    return options


def _has_summits(peaks: pl.DataFrame) -> bool:
    if HAS_SUMMITS in peaks or peaks.is_empty():
        return True
    start, end = pl.col("start"), pl.col("end")
    is_off_center = (pl.col("summit") != (start + end) // 2).any()
    return bool(peaks.select(is_off_center | ((end - start).median() < _MIN_WHOLE_LENGTH)).item())


def fetch_peaks(peaks: pl.DataFrame, options: RegionOptions) -> tuple[Sequences, pl.DataFrame]:
    """Return the windows of `peaks`, and their rows with all extra columns."""
    windows = fetch_windows(peaks, options, options.partition)
    assert windows.regions is not None
    assert windows.origin is not None
    origin = replace(windows.origin, peaks=peaks.select(list(SCHEMA)))
    regions = windows.regions.select(list(SCHEMA))
    return Sequences(windows.core, regions=regions, origin=origin), windows.regions
