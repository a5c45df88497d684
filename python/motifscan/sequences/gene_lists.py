"""Gene lists: matching their entries to an annotation, and accounting for every entry."""

from dataclasses import dataclass

import polars as pl

from ..errors import InputError, format_list, log, warn
from ..files.table import MISSING, Table, to_column_key
from .annotation import Annotation
from .formats.gene_layouts import GeneSource, GeneTable, read_gene_table
from .formats.gene_text import SUMMARY_ROW
from .formats.layouts import ADJUSTED_PVALUE_KEYS

MAX_UNKNOWN_FRACTION = 0.2

_MONTH = "(jan|feb|m[aä]r|mrz|apr|sep|o[ck]t|nov|de[cz])"
# What Excel makes of MARCH1, SEPT2, DEC1 and OCT4, in several locales.
_EXCEL_DATE = (
    rf"(?i)^(\d\d?[-. ]+{_MONTH}t?([-. ]\d+)?|{_MONTH}[- ]\d\d?"
    r"|\d{4}-\d\d-\d\d.*|\d\d?[/.]\d\d?[/.]\d{2,4})$"
)


@dataclass(frozen=True)
class GeneList:
    table: Table
    """A row per entry, with all columns of the source. The cells of a text file are strings."""
    gene_column: str
    set_column: str | None
    """The column `by`, or else the one that names the sets of a layout that has several."""
    matches: pl.DataFrame
    """The `entry` (a row of `table`) and the `row` in `Annotation.genes` of each matched locus."""
    excluded_rows: pl.Series
    """The loci that an entry may refer to, which are therefore neither listed nor unlisted."""

    @property
    def labeled_rows(self) -> pl.DataFrame:
        """The distinct pairs of a `row` in `Annotation.genes` and the `label` of its set."""
        label = pl.lit(None, pl.String)
        if self.set_column is not None:
            label = pl.lit(self.table.cells[self.set_column].cast(pl.String)).gather("entry")
        return self.matches.select("row", label=label).unique(maintain_order=True)

    def validate_is_selection(self) -> None:
        """Raise if the table has the results of all tested genes rather than selected ones."""
        if (column := self.table.find_column(*ADJUSTED_PVALUE_KEYS)) is None:
            return
        count = int((self.table.get_floats(column) > 0.25).sum())
        if 5 * count > len(self.table.cells):
            raise InputError(
                f"{self.table.label}: {count:,} of {len(self.table.cells):,} genes have {column} > "
                f"0.25, so this is a whole results table; select genes with "
                f'`where="{column} < 0.05"`, or test a column with `by`'
            )


def read_gene_list(
    source: GeneSource,
    annotation: Annotation,
    by: str | None = None,
    skip_missing: bool = False,
    layout: str | None = None,
) -> GeneList:
    """Read genes in any of `GENE_LAYOUTS`, and report how many are matched, ambiguous or unknown."""
    genes = read_gene_table(source, annotation, by, layout)
    table = genes.table
    set_column = genes.set_column if by is None else table.find_column(to_column_key(by))
    if by is not None and set_column is None:
        columns = format_list(table.cells.columns, 20)
        raise InputError(f"{table.label}: `by={by!r}` is none of the columns {columns}")
    entries = table.get_strings(genes.gene_column).to_frame("name").with_row_index("entry")
    candidates = annotation.match_names(entries["name"])
    if candidates.is_empty():
        examples = format_list(annotation.genes["name"].drop_nulls().head(3))
        actual = format_list(entries["name"].drop_nulls().head(3)) or "nothing"
        raise InputError(
            f"{table.label}: with `annotation`, expected names of genes such as {examples}, "
            f"but no value matches; found {actual}"
        )
    _report_counts(genes, entries["name"], candidates, skip_missing)
    is_excluded = pl.col("is_ambiguous") | pl.col("is_copy")
    matches = entries.join(candidates.filter(~is_excluded), on="name", maintain_order="left_right")
    excluded_rows = candidates.filter(is_excluded).join(matches, on="row", how="anti")["row"]
    matches = matches.select("entry", "row")
    return GeneList(table, genes.gene_column, set_column, matches, excluded_rows.unique().sort())


def _report_counts(
    genes: GeneTable, entries: pl.Series, candidates: pl.DataFrame, skip_missing: bool
) -> None:
    label = genes.table.label
    names = entries.drop_nulls().unique(maintain_order=True)
    unknown = names.filter(~names.is_in(candidates["name"].implode()) & ~names.is_in(MISSING))
    ambiguous = candidates.filter("is_ambiguous")["name"].unique(maintain_order=True)
    matched_count = candidates["name"].n_unique() - len(ambiguous)
    read_count = matched_count + len(ambiguous) + len(unknown)
    column = f" (column {genes.gene_column})" if genes.layout in ("table", "network") else ""
    log.info(
        f"{label}: read {read_count:,} genes as {genes.layout}{column}: {matched_count:,} matched, "
        f"{len(ambiguous):,} ambiguous, {len(unknown):,} unknown"
    )
    if len(ambiguous):
        warn(
            f"{label}: left out {len(ambiguous):,} ambiguous names, each of several genes: "
            f"{format_list(ambiguous, 5)}; use gene identifiers"
        )
    if unknown.is_empty():
        return
    message = f"{len(unknown):,} of {read_count:,} names are not in `annotation`: "
    message += format_list(unknown, 5)
    if len(dates := unknown.filter(unknown.str.contains(_EXCEL_DATE))):
        message += (
            f"; {len(dates):,} are Excel dates ({format_list(dates, 5)}), converted from symbols "
            "such as MARCH1 and SEPT2"
        )
    # An unknown first line of a list may be its header.
    may_be_header = (unknown == names[0]) & ~unknown.str.contains(r"\d") & (genes.layout == "list")
    missing_count = int((~(unknown.str.contains(SUMMARY_ROW) | may_be_header)).sum())
    if missing_count > MAX_UNKNOWN_FRACTION * read_count and not skip_missing:
        raise InputError(
            f"{label}: {message}; check the species and the kind of identifier, or set "
            "`skip_missing` to leave them out"
        )
    (warn if missing_count or not may_be_header.all() else log.info)(f"{label}: {message}")
