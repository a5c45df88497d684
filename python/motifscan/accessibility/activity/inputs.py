"""The rows of a count table as sequences, and its values on a log scale."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from ..._typing import Floats
from ...constants import Scale
from ...datasets.promoters import Promoters
from ...errors import InputError, format_list, log
from ...files.table import Table, TableSource, to_column_key
from ...sequences.collection import Sequences
from ...sequences.options import PromoterOptions, RegionOptions
from ..count_table import CountTable
from ..regions import fetch_regions, get_regions
from ..tables import IDENTIFIER_KEYS
from .regression import normalize_counts, normalize_quantiles

MAX_SAMPLE_COUNT = 2000
_MAX_LOG_VALUE = 40
_SCALE_DESCRIPTIONS = {"counts": "counts", "log": "log values", "change": "log fold changes"}


@dataclass(frozen=True)
class RegionValues:
    sequences: Sequences
    samples: list[str]
    values: Floats
    """Regions by samples, on a log scale, relative to each region's mean."""
    scale: Scale

    @classmethod
    def from_table(
        cls,
        counts: CountTable,
        scale: Scale | None,
        annotation: TableSource | None,
        extent: PromoterOptions,
        options: RegionOptions,
    ) -> Self:
        label = counts.table.label
        if (sample_count := len(counts.columns)) > MAX_SAMPLE_COUNT:
            raise InputError(
                f"{label}: has {sample_count:,} samples; the limit is {MAX_SAMPLE_COUNT:,}. For "
                "single cells, use the command deviations"
            )
        if counts.has_changes or scale == "change":
            counts, scale = counts.drop_missing_changes(), scale or "change"
        if annotation is None:
            regions = counts.read_regions(options).with_row_index("entry")
        else:
            promoters = Promoters.from_annotation(annotation, options, extent)
            regions = _match_promoters(counts.annotations, promoters)
            # Annotations have genes on contigs that a genome's analysis set lacks.
            options = replace(options, skip_missing=True)
        values = counts.parse_values()
        scale = scale or _infer_scale(values)
        _validate_values(counts, values, scale)
        sequences = fetch_regions(label, _select_rows(label, regions, values, scale), options)
        values, samples = values[get_regions(sequences)["entry"]], counts.sample_names
        log.info(
            f"{label}: {len(values):,} {'regions' if annotation is None else 'promoters'} with "
            f"{_SCALE_DESCRIPTIONS[scale]} of {format_list(samples, 20)}"
        )
        if scale == "counts":
            if not (totals := values.sum(axis=0)).all():
                raise InputError(
                    f"{label}: the sample {samples[totals.argmin()]} has no counts; omit it with "
                    "`columns`"
                )
            values = normalize_counts(values)
        if scale != "change":
            normalize_quantiles(values)
            values -= values.mean(axis=1, keepdims=True)
        if np.ptp(values, axis=0).max() < 1e-9:
            raise InputError(f"{label}: the samples do not differ, so there is nothing to explain")
        return cls(sequences, samples, values, scale)


def _infer_scale(values: Floats) -> Scale:
    """Tell counts, which may be normalized, from logarithms by their magnitude."""
    is_integer = (values[:10_000] % 1 == 0).all()
    if is_integer or values.max(initial=0) > _MAX_LOG_VALUE:
        return "counts"
    return "change" if values.shape[1] == 1 else "log"


def _validate_values(counts: CountTable, values: Floats, scale: Scale) -> None:
    if scale == "counts":
        counts.validate_counts(values, values >= 0, "at least 0, or `scale='log'` for log values")
    if scale != "change" and len(counts.columns) == 1:
        raise InputError(
            f"{counts.table.label}: {counts.columns[0]} is the only sample; expected at least "
            "two, or `scale='change'` for log fold changes"
        )


def _select_rows(label: str, regions: pl.DataFrame, values: Floats, scale: Scale) -> pl.DataFrame:
    """Drop rows without counts, and keep the largest of those with the same region."""
    regions = regions.with_columns(total=np.abs(values).sum(axis=1)[regions["entry"]])
    if scale == "counts" and (empty_count := (regions["total"] == 0).sum()):
        log.info(f"{label}: left out {empty_count:,} rows without counts")
        regions = regions.filter(pl.col("total") > 0)
    # A repeated sequence would count as independent evidence.
    distinct = regions.sort("total", descending=True, maintain_order=True)
    distinct = distinct.unique(["sequence", "start", "end"], keep="first")
    if repeat_count := len(regions) - len(distinct):
        log.info(f"{label}: left out {repeat_count:,} rows that repeat a region with larger values")
    return distinct.sort("entry").drop("total")


def _match_promoters(table: Table, promoters: Promoters) -> pl.DataFrame:
    """Return the promoter of each `entry` of `table` whose gene is annotated."""
    columns = [c for c in table.cells.columns if to_column_key(c) in IDENTIFIER_KEYS]
    if not (columns := columns or table.cells.columns):
        raise InputError(f"{table.label}: with `annotation`, expected a column of genes")

    def count_matches(names: pl.Series) -> int:
        return (
            promoters.annotation.match_names(names)
            .filter(~pl.col("is_ambiguous"))["name"]
            .n_unique()
        )

    genes = max(map(table.get_strings, columns), key=count_matches)
    matches = promoters.read_gene_list(genes.to_list()).matches
    matches = matches.unique("entry", keep="first", maintain_order=True)
    return promoters.regions[matches["row"]].with_columns(matches["entry"])
