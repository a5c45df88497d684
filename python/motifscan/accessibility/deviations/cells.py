"""The annotations of cells: a user's table, groups and replicates."""

from typing import Any

import pandas as pd
import polars as pl

from ...errors import InputError, UsageError, format_list, log, warn
from ...files.table import Table, TableSource, find_label_variants, to_column_key
from ..tables import BARCODE_KEYS, read_header_table, require_column

MAX_GROUP_COUNT = 500
_REPLICATE_KEYS = ("replicate", "donor", "sample", "sample_id", "orig.ident")


def annotate_cells(obs: Any, cells: TableSource | None, cell_count: int) -> Any:
    """Add the columns of `cells` to `obs` by barcode. Without `obs`, its rows are the cells."""
    if cells is None:
        return pd.DataFrame(index=pd.RangeIndex(cell_count).astype(str)) if obs is None else obs
    table = read_header_table(cells)
    key = table.find_column(*BARCODE_KEYS) or table.cells.columns[0]
    if not table.has_header and to_column_key(str(table.cells[key][0])) in BARCODE_KEYS:
        table = table.filter(pl.int_range(len(table.cells), eager=True) > 0)
    barcodes = table.cells[key].cast(pl.String)
    table.validate_rows(barcodes.is_not_null(), "the barcode is missing")
    table.validate_rows(barcodes.is_first_distinct(), "expected a new barcode", key)
    columns = {name: _convert_column(table, name) for name in table.cells.columns if name != key}
    annotations = pd.DataFrame(columns, pd.Index(barcodes.to_list()))
    if obs is None:
        if len(barcodes) != cell_count:
            raise InputError(
                f"{table.label}: has {len(barcodes):,} rows, but the matrix has {cell_count:,} "
                "cells and no barcodes; expected one row per cell, in the same order"
            )
        return annotations
    if (missing := obs.index[~obs.index.isin(annotations.index)]).size == cell_count:
        raise InputError(
            f"{table.label}: expected barcodes such as {obs.index[0]}, but found {barcodes[0]}"
        )
    if missing.size:
        warn(f"{table.label}: lacks {missing.size:,} of the cells: {format_list(missing, 3)}")
    aligned = annotations.reindex(obs.index)
    return obs.assign(**{name: aligned[name].array for name in aligned})


def _convert_column(table: Table, name: str) -> Any:
    """Return numbers if that keeps every label, and else categories."""
    strings, numbers = table.get_strings(name), table.get_floats(name)
    if numbers.count() < strings.count() or numbers.n_unique() < strings.n_unique():
        return pd.Categorical(strings.to_list())
    is_integer = not numbers.has_nulls() and (numbers % 1 == 0).all()
    return numbers.to_numpy().astype(int if is_integer else float)


def read_groups(
    obs: Any, by: str | None, replicates: str | None
) -> tuple[pl.Series, pl.Series | None] | None:
    """Return each cell's group and replicate as strings, with null where a label is missing."""
    if by is None:
        if replicates is not None:
            raise UsageError(f"`replicates={replicates!r}` needs `by`")
        return None
    header = Table("the cells", pl.DataFrame(schema=list(map(str, obs.columns))))
    groups = _read_labels(obs, require_column(header, by, "by"))
    if not 2 <= (group_count := groups.drop_nulls().n_unique()) <= MAX_GROUP_COUNT:
        raise InputError(f"`by={by!r}` has {group_count:,} values; expected 2 to {MAX_GROUP_COUNT}")
    if variants := find_label_variants(groups.unique()):
        warn(f"`by={by!r}` has groups that differ only in spelling: {format_list(variants, 3)}")
    if replicates == "none":
        return groups, None
    if replicates is not None:
        return groups, _read_labels(obs, require_column(header, replicates, "replicates"))
    for column in filter(None, map(header.find_column, _REPLICATE_KEYS)):
        labels = _read_labels(obs, column)
        if column != groups.name and 2 <= labels.drop_nulls().n_unique() <= MAX_GROUP_COUNT:
            log.info(f"The replicates are the values of {column}; `replicates='none'` ignores them")
            return groups, labels
    return groups, None


def _read_labels(obs: Any, column: str) -> pl.Series:
    codes, values = pd.factorize(obs[column])
    labels = [f"{value:.15g}" if isinstance(value, float) else str(value) for value in values]
    return pl.Series(column, [*labels, None], pl.String).gather(codes)
