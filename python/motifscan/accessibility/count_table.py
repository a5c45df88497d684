"""Tables of regions or genes by samples, as featureCounts, DiffBind, DESeq2 and nf-core write."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from .._typing import Floats
from ..errors import InputError, format_list, log
from ..files.table import MISSING, Table, TableSource, to_column_key
from ..sequences.formats.intervals import read_intervals
from ..sequences.formats.layouts import CONTIG_KEYS, END_KEYS, REGION_PATTERN, START_KEYS
from ..sequences.options import RegionOptions
from .tables import (
    IDENTIFIER_KEYS,
    NUMBER_PATTERN,
    read_header_table,
    require_column,
    select_columns,
)

_ANNOTATION_KEYS = {
    *(*IDENTIFIER_KEYS, *CONTIG_KEYS, *START_KEYS, *END_KEYS),
    *("strand", "width", "length", "score", "summit", "abs_summit", "gc", "gc_content", "index"),
    *("entrez_id", "entrezid", "entrez", "distance_to_tss", "distancetotss", "peak_score"),
    *("genechr", "genestart", "geneend", "genelength", "genestrand", "num_peaks", "num_samples"),
}
_CHANGE_KEYS = ("log2foldchange", "logfc", "log2fc", "avg_log2fc", "fold")
# Recognized only beside a fold change, because B and T are also names of cell types.
_STATISTIC = re.compile(
    r"basemean.*|lfcse|stat|[ps].?val(ue)?|padj|fdr|adj.p.val|logcpm|aveexpr|lr|[ftb]|conc(_.*)?"
)
_ALIGNMENT_SUFFIX = re.compile(r"(\.(m[LR]b|clN|sorted|markdup|Aligned\..*))*\.(bam|cram|sam)$")


@dataclass(frozen=True)
class CountTable:
    table: Table
    columns: list[str]
    """The columns with a value for each row."""
    has_changes: bool
    """Whether these are the fold changes of a differential analysis."""

    @classmethod
    def from_source(cls, source: TableSource, columns: Sequence[str] = ()) -> Self:
        """Read `source`. Without `columns`, take those with numbers that describe no region."""
        table = read_header_table(source)
        if table.cells.is_empty():
            raise InputError(f"{table.label}: the table has no rows")
        table = table if table.has_header else _name_bed_columns(table)
        if columns:
            selected = [require_column(table, name, "columns") for name in dict.fromkeys(columns)]
            return cls(table, selected, all(to_column_key(c) in _CHANGE_KEYS for c in selected))
        keys = {name: to_column_key(name) for name in table.cells.columns}
        numeric = [c for c in keys if keys[c] not in _ANNOTATION_KEYS and _is_numeric(table, c)]
        if changes := [name for name in numeric if keys[name] in _CHANGE_KEYS]:
            numeric = [c for c in numeric if c not in changes and not _STATISTIC.fullmatch(keys[c])]
            if len(numeric) < 2:
                return cls(table, changes, True)
        if not numeric:
            raise InputError(
                f"{table.label}: expected a column of numbers for each sample, but the columns are "
                f"{format_list(keys)}"
            )
        return cls(table, numeric, False)

    @property
    def sample_names(self) -> list[str]:
        """The column names, without the directory and suffixes of alignment files."""
        names = [
            _ALIGNMENT_SUFFIX.sub("", name.rpartition("/")[2])
            if _ALIGNMENT_SUFFIX.search(name)
            else name
            for name in self.columns
        ]
        return names if len(set(names)) == len(names) else self.columns

    @property
    def annotations(self) -> Table:
        """The columns that are not values."""
        values = set(self.columns)
        return select_columns(self.table, [c for c in self.table.cells.columns if c not in values])

    def drop_missing_changes(self) -> Self:
        """Drop the rows without a fold change, which DESeq2 writes for rows without reads."""
        masks = (self.table.parse_numbers(c, "a fold change").is_not_null() for c in self.columns)
        is_complete = pl.select(pl.all_horizontal(masks)).to_series()
        if missing_count := (~is_complete).sum():
            log.info(f"{self.table.label}: left out {missing_count:,} rows without a fold change")
        return replace(self, table=self.table.filter(is_complete))

    def parse_values(self) -> Floats:
        """Return rows by samples. Raise `InputError` for a missing value."""
        values = np.empty((len(self.table.cells), len(self.columns)))
        for index, column in enumerate(self.columns):
            numbers = self.table.parse_numbers(column, f"the value of {column}")
            self.table.validate_rows(numbers.is_not_null(), f"the value of {column} is missing")
            values[:, index] = numbers
        return values

    def validate_counts(self, values: Floats, condition: np.ndarray, expected: str) -> None:
        """Raise `InputError` for the first of `values` at which `condition` is false."""
        if not condition.all():
            row, column = np.unravel_index(condition.argmin(), condition.shape)
            raise InputError(
                f"{self.table.format_location(int(row))}: the count of {self.columns[column]} is "
                f"{values[row, column]:g}; expected {expected}"
            )

    def read_regions(self, options: RegionOptions) -> pl.DataFrame:
        """Parse the coordinates of each row, from columns or from strings such as chr1:100-600."""
        table = self.annotations
        if has_coordinate_columns(table):
            starts = table.get_strings(table.find_column(*START_KEYS) or "")
            if not starts.str.contains(";").any():  # featureCounts lists the exons of genes.
                return read_intervals(table, options)
        elif strings := [c for c in table.cells.columns if _contains_regions(table, c)]:
            return read_intervals(select_columns(table, strings[:1]), options)
        raise InputError(
            f"{table.label}: expected one region per row, as the columns chrom, start and end or "
            "as names such as chr1:100-600; a table of genes needs `annotation`"
        )


def has_coordinate_columns(table: Table) -> bool:
    return all(table.find_column(*keys) for keys in (CONTIG_KEYS, START_KEYS, END_KEYS))


def _contains_regions(table: Table, column: str) -> bool:
    return bool(table.get_strings(column).head(20).str.contains(REGION_PATTERN).any())


def _is_numeric(table: Table, column: str) -> bool:
    """Take a majority vote, so that an invalid cell is an error and does not hide a sample."""
    cells = table.cells[column].head(1000).cast(pl.String).replace(MISSING, None).drop_nulls()
    return 2 * cells.str.contains(NUMBER_PATTERN).sum() > len(cells)


def _name_bed_columns(table: Table) -> Table:
    """Name the first columns of a table without a header, as `bedtools multicov` writes it."""
    if table.cells.width < 4 or not (table.get_floats("2") < table.get_floats("3")).all():
        return table.rename_columns(["id"])
    is_stranded = "6" in table.cells and table.cells["6"].cast(pl.String).is_in([*"+-."]).all()
    names = ["chrom", "start", "end", "name", "score", "strand"][: 6 if is_stranded else 3]
    return replace(table.rename_columns(names), has_header=True)
