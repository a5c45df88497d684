"""The sequences of a table of regions, sequences or genes, with the columns that group them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ..errors import InputError, UsageError, format_list
from ..files.table import Table
from ..sequences.collection import Sequences
from ..sequences.gene_lists import GeneList
from ..sequences.options import PromoterOptions, RegionOptions
from ..sequences.regions import find_overlaps
from ..sequences.sources import (
    RegionTable,
    ResolvedSource,
    SequenceTable,
    get_dataset_names,
    get_source_name,
    load_sequences,
)
from .dataset import ALL_GENES, SHUFFLE, is_keyword
from .promoters import Promoters
from .row_filter import RowFilter, resolve_column
from .windows import fetch_peaks, read_peaks, resolve_width

_OTHER_ROWS = "the table's other rows"


@dataclass(frozen=True)
class TableRows:
    """The selected rows of the input, and the negatives that the input itself implies."""

    name: str
    sequences: Sequences
    labels: Table | None
    """One column with each sequence's group or value; None for a single set."""
    options: RegionOptions
    negatives: Sequences | None = None
    controls: str = _OTHER_ROWS
    testable: bool = True
    extent: PromoterOptions | None = None


def read_table_rows(
    source: ResolvedSource,
    options: RegionOptions,
    whole: bool,
    column: str | None,
    row_filter: RowFilter | None,
) -> TableRows:
    """Read the regions or sequences that pass `row_filter`, labeled by `column`."""
    name = get_source_name(source, "the table")
    columns = [*filter(None, [column]), *(row_filter.columns if row_filter else ())]
    if row_filter and options.top:
        raise UsageError(f"`where` and `top={options.top}` both select rows; omit one")
    if isinstance(source, RegionTable) and options.genome is not None:
        extra_columns = [key for key in dict.fromkeys(columns) if key != "signal"]
        peaks = read_peaks(source, options, extra_columns)
        if peaks.is_empty():
            raise InputError(f"{name}: the positives are empty")
        options = resolve_width([peaks], options, whole)
        sequences, cells = fetch_peaks(peaks, options)
    elif isinstance(source, SequenceTable):
        sequences, cells = load_sequences(source, options), source.source
    else:
        raise UsageError(
            f"{name}: `by`, `bins` and `where` need a table with the columns "
            f"{format_list(columns)}, of sequences or of regions with `genome`"
        )
    table, negatives = Table(name, cells), None
    if row_filter:
        is_selected, is_other = row_filter.split_rows(table)
        negatives = sequences.take(np.flatnonzero(is_other))
        sequences = sequences.take(np.flatnonzero(is_selected))
        table = table.filter(pl.Series(is_selected))
    if column is None:
        return TableRows(name, sequences, None, options, negatives)
    labels = Table(name, table.cells.select(resolve_column(table, column, "by")))
    return TableRows(name, sequences, labels, options, negatives)


def read_gene_rows(
    positives: Any,
    negatives: Any,
    promoters: Promoters,
    by: str | None,
    row_filter: RowFilter | None,
) -> TableRows:
    """Read the promoters of gene lists, and those of the genes to test them against."""
    if is_keyword(negatives, SHUFFLE):
        raise UsageError("with `annotation`, `negatives` must be genes or 'all', not 'shuffle'")
    sources = _name_gene_sources(positives)
    if len(sources) > 1 and (by or row_filter):
        raise UsageError(f"`by` and `where` apply to one table, got {len(sources)}")
    gene_lists = {key: promoters.read_gene_list(source, by) for key, source in sources.items()}
    parts = [_select_genes(genes, key, row_filter) for key, genes in gene_lists.items()]
    selected, other_rows = pl.concat(part for part, _ in parts), parts[0][1]
    is_single = by is None and selected["label"].n_unique() <= 1
    controls, testable = _OTHER_ROWS, True
    if negatives is not None and not is_keyword(negatives, ALL_GENES):
        other_rows = promoters.read_gene_list(negatives).matches["row"]
        controls = f"the other genes of {get_source_name(negatives, '`negatives`')}"
    elif negatives is not None or (is_single and other_rows is None):
        excluded = pl.concat(genes.excluded_rows for genes in gene_lists.values())
        all_rows = promoters.regions["row"]
        other_rows = all_rows.filter(~all_rows.is_in(excluded.implode()))
        controls, testable = "all other genes", negatives is not None
    others = promoters.regions[[] if other_rows is None else other_rows.unique().sort()]
    others = others.filter(~find_overlaps(others, promoters.regions[selected["row"]]))
    table = pl.concat([selected.with_columns(is_listed=True), others.select("row")], how="diagonal")
    sequences, table = promoters.fetch_sequences(table)
    count, name = table["is_listed"].count(), format_list(sources, 3)
    if not count or (other_rows is not None and count == len(table)):
        counts = f"{count:,} and {len(table) - count:,}"
        raise InputError(f"{name}: expected promoters of both listed and other genes, got {counts}")
    labels = Table(name, table.head(count).select(pl.col("label").alias(by or "set")))
    return TableRows(
        name,
        sequences.take(np.arange(count)),
        None if is_single else labels,
        promoters.options,
        None if other_rows is None else sequences.take(np.arange(count, len(table))),
        controls,
        testable,
        promoters.extent,
    )


def _name_gene_sources(positives: Any) -> dict[str, Any]:
    """Return each gene list by name. A list of gene names is one source."""
    if isinstance(positives, Mapping):
        return {str(name): source for name, source in positives.items()}
    is_multiple = isinstance(positives, list | tuple) and not any(map(_is_gene_name, positives))
    sources = positives if is_multiple and positives else [positives]
    return dict(zip(get_dataset_names(sources, "genes"), sources, strict=True))


def _is_gene_name(item: object) -> bool:
    return isinstance(item, str) and not Path(item[:200]).is_file()


def _select_genes(
    genes: GeneList, name: str, row_filter: RowFilter | None
) -> tuple[pl.DataFrame, pl.Series | None]:
    """Return the `row` and `label` of the selected genes, and the rows that `row_filter` rejects."""
    other_rows = None
    if row_filter:
        is_selected, is_other = row_filter.split_rows(genes.table)
        entries = genes.matches["entry"].to_numpy()
        other_rows = genes.matches["row"].filter(is_other[entries])
        genes = replace(genes, matches=genes.matches.filter(is_selected[entries]))
    elif genes.set_column is None:
        genes.validate_is_selection()
    label = pl.col("label") if genes.set_column else pl.lit(name)
    return genes.labeled_rows.with_columns(label=label), other_rows
