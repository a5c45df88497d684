"""The samples of a run: files, or groups of cells in them."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from ...errors import InputError, UsageError
from ...files.table import Table, TableSource
from ...sequences.sources import get_dataset_names
from ..count_table import CountTable
from ..design import Design, list_default_contrasts, read_design
from ..tables import BARCODE_KEYS, read_header_table, read_labels, require_column

MAX_SAMPLES = 200
_FILE_KEYS = ("file", "library")


@dataclass(frozen=True)
class LibraryPlan:
    source: str | os.PathLike[str]
    name: str
    sample_names: list[str]
    conditions: list[str]
    """The default condition of each sample: its group, or else its name."""
    groups: dict[str, int]
    """The index of each barcode's sample; empty for a bulk library."""


def plan_libraries(
    sources: Sequence[str | os.PathLike[str]], cells: TableSource | None, by: str | None
) -> list[LibraryPlan]:
    if not sources:
        raise UsageError("`reads` is empty; expected BAM, CRAM or fragment files")
    names = _get_library_names(sources)
    if cells is None:
        plans = [LibraryPlan(s, n, [n], [n], {}) for s, n in zip(sources, names, strict=True)]
    elif by is None:
        raise UsageError("`cells` requires `by`, the column whose values group the cells")
    else:
        plans = _plan_pseudobulks(sources, names, cells, by)
    if (count := sum(len(plan.sample_names) for plan in plans)) > MAX_SAMPLES:
        raise InputError(f"{count:,} samples exceed the limit of {MAX_SAMPLES}")
    return plans


def plan_design(
    plans: Sequence[LibraryPlan], sheet: TableSource | None, by: str | None, contrasts: list[str]
) -> tuple[list[str], Design]:
    """Return the names of the samples to analyze, and their conditions and contrasts."""
    names = [name for plan in plans for name in plan.sample_names]
    if sheet is not None or by is not None:
        columns = CountTable(Table("the samples", pl.DataFrame(schema=names)), names, False)
        selected, design = read_design(columns, sheet, by, contrasts)
        return selected.columns, design
    conditions = pl.Series([condition for plan in plans for condition in plan.conditions])
    return names, Design.from_conditions(
        conditions, None, contrasts or list_default_contrasts(conditions)
    )


def _get_library_names(sources: Sequence[str | os.PathLike[str]]) -> list[str]:
    names = get_dataset_names(sources, "sample")
    short_names = [re.sub(r"^example:|(?<=.)[._]fragments$", "", name) for name in names]
    return short_names if len(set(short_names)) == len(names) else names


def _plan_pseudobulks(
    sources: Sequence[str | os.PathLike[str]], names: list[str], cells: TableSource, by: str
) -> list[LibraryPlan]:
    table = read_header_table(cells)
    group_column = require_column(table, by, "by")
    # A cell without a group was filtered out by its user.
    table = table.filter(table.get_strings(group_column).fill_null("NA") != "NA")
    barcodes = read_labels(table, table.find_column(*BARCODE_KEYS) or table.cells.columns[0])
    rows = pl.DataFrame({"barcode": barcodes, "group": read_labels(table, group_column)})
    file_column = table.find_column(*_FILE_KEYS) if len(sources) > 1 else None
    if len(sources) > 1 and file_column is None:
        # Libraries share barcodes, so a barcode alone does not identify a cell.
        raise InputError(
            f"{table.label}: with several files, expected a column 'file' that names each cell's "
            f"file, such as {names[0]}"
        )
    plans = []
    for source, name in zip(sources, names, strict=True):
        aliases = [name, os.fspath(source), os.path.basename(source)]  # noqa: PTH119 (any type)
        selected = (
            rows.filter(read_labels(table, file_column).is_in(aliases)) if file_column else rows
        )
        if selected.is_empty():
            raise InputError(f"{table.label}: no cell with a {by} belongs to {name}")
        if (repeated := selected.unique().filter(pl.col("barcode").is_duplicated())).height:
            raise InputError(f"{table.label}: the barcode {repeated['barcode'][0]} has two groups")
        groups = selected["group"].unique(maintain_order=True).to_list()
        indices = selected["group"].cast(pl.Enum(groups)).to_physical()
        sample_names = [f"{group}.{name}" for group in groups] if file_column else groups
        by_barcode = dict(zip(selected["barcode"], indices, strict=True))
        plans.append(LibraryPlan(source, name, sample_names, groups, by_barcode))
    return plans
