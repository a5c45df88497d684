"""The named layouts of gene lists, and their detection."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from ...errors import InputError, check_choice, format_list
from ...files.frames import to_polars_frame
from ...files.table import (
    MISSING,
    ROW_NAMES,
    SEPARATORS,
    Row,
    Table,
    TableSource,
    TextTable,
    concat_tables,
    load_frame_table,
    to_column_key,
)
from ..annotation import Annotation
from .gene_text import HEADER_PATTERN, SET_COLUMN, is_numeric, parse_free_text, parse_gmt

type GeneSource = TableSource | Iterable[str]

GENE_LAYOUTS = {
    "list": "a gene at the start of each line; the rest of the line is a note",
    "wrapped": "genes separated by commas, semicolons or spaces, on any number of lines",
    "sections": "a set after each heading, such as `up:` or `>up`",
    "table": "a column of genes and any other columns, such as results or counts",
    "columns": "a set in each column, named by the header; also GMX",
    "gmt": "a set in each line: its name, a description and the genes",
    "network": "a regulator and a target in each row; the targets of each regulator are a set",
}

_REGULATOR_KEYS = (
    "tf",
    "regulator",
    "factor",
    "transcription_factor",
    "source_genesymbol",
    "source",
)
_TARGET_KEYS = ("target", "targets", "target_gene", "targetgene", "target_genesymbol", "tg")
_NUMBER = re.compile(r"[-+]?\.?\d[-+\d.,eE]*")
# The rows from which the role of each column is inferred.
_SAMPLE_SIZE = 500
_MAX_GENE_COLUMNS = 1000


@dataclass(frozen=True)
class GeneTable:
    layout: str
    table: Table
    gene_column: str
    set_column: str | None = None
    """The column that names each row's set, in a layout with several sets."""


def read_gene_table(
    source: GeneSource, annotation: Annotation, by: str | None = None, layout: str | None = None
) -> GeneTable:
    """Read `source` with one row per listed gene. The column `by` is never the column of genes."""
    if layout is not None:
        layout = check_choice("region_format", layout.lower(), GENE_LAYOUTS)
    if not isinstance(source, str | os.PathLike) and to_polars_frame(source) is None:
        cells = pl.DataFrame({"gene": pl.Series(list(source), dtype=pl.String, strict=False)})
        return GeneTable("list", Table("the genes", cells), "gene")
    detector = _LayoutDetector(annotation, by, layout)
    if (table := load_frame_table(source)) is not None:
        return detector.resolve_columns(table)
    return detector.read_file(TextTable(Path(source)))  # type: ignore[arg-type]


@dataclass(frozen=True)
class _LayoutDetector:
    annotation: Annotation
    by: str | None
    layout: str | None

    def _look_up(self, names: Iterable[str]) -> tuple[set[str], set[str]]:
        matches = self.annotation.match_names(pl.Series(list(names), dtype=pl.String))
        return set(matches["name"]), set(matches.filter("is_exact")["name"])

    def read_file(self, file: TextTable) -> GeneTable:
        label = str(file.path)
        if not file.head:
            raise InputError(f"{label}: the file contains no genes")
        splits = [file.split_rows(separator) for separator in SEPARATORS]
        known, exact = self._look_up(c for rows in splits for row in rows for c in row.cells[:200])
        # A number is an Entrez ID only in a file without other genes.
        if 5 * sum(not is_numeric(name) for name in known) > len(file.head):
            known = {name for name in known if not is_numeric(name)}
        is_gmt = ".gmt" in label.lower().rpartition(os.sep)[2] or _is_gmt(splits[0], known)
        if self.layout == "gmt" or (self.layout is None and is_gmt):
            lines = {n: text for n, text in file.read_numbered_lines().items() if text[0] != "#"}
            return GeneTable("gmt", parse_gmt(lines, label), "gene", SET_COLUMN)
        if self.layout not in ("list", "wrapped", "sections"):
            counts = [sum(cell in known for row in rows for cell in row.cells) for rows in splits]
            # Spaces also split descriptions into words, some of which are genes.
            if max(counts[:-1]) > len(file.head) / 2:
                counts.pop()
            rows = splits[counts.index(max(counts))]
            if (table := self._read_table(file, rows, known, exact)) is not None:
                return self.resolve_columns(table)
        lines = file.read_numbered_lines()
        if self.layout == "list":
            lines = {n: re.split(r"[\s,;]", text.strip())[0] for n, text in lines.items()}
        layout, table = parse_free_text(lines, self._look_up, label)
        return GeneTable(layout, table, "gene", SET_COLUMN if layout == "sections" else None)

    def _read_table(
        self, file: TextTable, rows: list[Row], known: set[str], exact: set[str]
    ) -> Table | None:
        """Return the table that starts at the first gene, or None if `rows` are not a table."""
        body = [row for row in rows if file.head[row.line_index][0] != "#"]
        body = [row for row in body if not known.isdisjoint(row.cells)]
        header = None
        if len(body) > 1 and _has_header_keys(body[0]):
            header, body = body[0], body[1:]
        if not body:
            return None
        first, widths = body[0], [len(row.cells) for row in body]
        width, is_spaced = max(widths), first.separator == " "
        is_uniform = width > 1 and 10 * widths.count(width) >= 9 * len(widths)
        if is_spaced and not is_uniform:
            return None
        header = header or _find_header(rows, first, width, file)
        if header is None and len(body) > 1 and _is_header(first, body[1:], known, exact):
            header = first
        if header is not None:
            titles = [ROW_NAMES] * file.has_row_names(header) + header.cells
            titles = titles if titles[0] else [ROW_NAMES, *titles[1:]]
            # Rows that are wider than the header are notes, if the header has only one column.
            if len(titles) > 1 and (len(titles) == width or not is_spaced):
                batches = file.read_batches(header.advance_line(), titles, skip_comments=True)
                return concat_tables(batches)
        if not _is_headerless_table(body, known, is_uniform) and self.layout is None:
            return None
        preceding = [row for row in rows if row.line_index < first.line_index]
        first = next((row for row in preceding if len(row.cells) == width), first)
        return concat_tables(file.read_batches(first, width, truncate=True, skip_comments=True))

    def resolve_columns(self, table: Table) -> GeneTable:
        """Find the column of genes, or the columns that are sets."""
        by = None if self.by is None else table.find_column(to_column_key(self.by))
        regulator = table.find_column(*_REGULATOR_KEYS)
        target = table.find_column(*_TARGET_KEYS)
        if regulator and target and target != by and self.layout in (None, "network"):
            return GeneTable("network", table, target, regulator)
        loci = self._match_columns(table, by)
        if loci.width == 0:
            column = next((c for c in table.cells.columns if HEADER_PATTERN.fullmatch(c)), None)
            return GeneTable("table", table, column or table.cells.columns[0])
        sample = table.cells.gather_every(_get_step(table))
        candidates = _select_distinct_columns(loci, sample)
        # A column with few distinct values is a label or a regulator, even if it names genes.
        repeated = [c for c in candidates if _is_repetitive(sample[c]) and len(candidates) > 1]
        if self.layout == "network" and len(candidates) == 2:
            repeated = [min(candidates, key=table.cells.columns.index)]
        if regulator in candidates and len(candidates) > 1:
            repeated = [regulator]
        candidates = [c for c in candidates if c not in repeated] or candidates
        if len(candidates) == 1 or self.layout == "table":
            is_network = repeated[:1] in ([regulator], table.cells.columns[:1])
            if is_network and self.layout != "table":
                return GeneTable("network", table, candidates[0], repeated[0])
            return GeneTable("table", table, candidates[0])
        return self._resolve_several_columns(table, candidates)

    def _resolve_several_columns(self, table: Table, candidates: list[str]) -> GeneTable:
        columns = [c for c in table.cells if c.count() and c.name != ROW_NAMES]
        names = [column.name for column in columns]
        is_text = [table.get_floats(c).count() == 0 or c in candidates for c in names]
        has_only_sets = all(is_text) and 2 * len(candidates) > len(names)
        if self.layout == "columns" or (table.has_header and has_only_sets):
            return GeneTable("columns", _stack_columns(table, names), "gene", SET_COLUMN)
        if (column := table.find_column("gene")) in candidates:
            return GeneTable("table", table, column or "gene")
        raise InputError(
            f"{table.label}: the columns {format_list(sorted(candidates))} contain different genes; "
            "name one of them gene in a header, or set `region_format` to columns for a set in "
            "each, network for regulators and targets, or wrapped for one list"
        )

    def _match_columns(self, table: Table, by: str | None) -> pl.DataFrame:
        """Return a sample of the columns that contain genes, with each gene's first locus."""
        sample = table.cells.gather_every(_get_step(table)).select(pl.all().cast(pl.String))
        sample = sample.drop(by or []) if sample.width > 1 else sample
        sampled = Table(table.label, sample)
        numeric = [c.name for c in sample if 2 * sampled.get_floats(c.name).count() > c.count()]
        # Counts and row numbers would match Entrez IDs.
        texts = sample.drop(c for c in numeric if not _is_id_title(c))
        loci = self._match_cells(texts[:, :_MAX_GENE_COLUMNS])
        if not any(2 * column.count() > len(sample) for column in loci):
            ids = [c for c in numeric if not _is_row_number(table.get_floats(c))]
            has_only_ids = len(ids) == sample.width and self.layout == "columns"
            ids = ids if has_only_ids else ids[:1]
            columns = list(dict.fromkeys(loci.columns + ids))
            loci = self._match_cells(sample.select(columns))
        return loci.select(column for column in loci if column.count())

    def _match_cells(self, cells: pl.DataFrame) -> pl.DataFrame:
        if cells.width == 0:
            return cells
        matches = self.annotation.match_names(cells.unpivot()["value"])
        matches = matches.unique("name", keep="first")
        # An ambiguous name identifies the column as one of genes, but not its locus.
        rows = matches.select(pl.when("is_ambiguous").then(-1).otherwise("row")).to_series()
        return cells.select(pl.all().replace_strict(matches["name"], rows, default=None))


def _get_step(table: Table) -> int:
    return len(table.cells) // _SAMPLE_SIZE + 1


def _is_id_title(title: str) -> bool:
    return bool(re.search(r"(?i)entrez|gene[-_ .]?id|^gene$", title))


def _is_row_number(values: pl.Series) -> bool:
    return len(values) > 1 and values[0] in (0, 1) and bool((values.diff() == 1).all())


def _is_repetitive(cells: pl.Series) -> bool:
    return 2 * cells.drop_nulls().n_unique() <= cells.count()


def _select_distinct_columns(loci: pl.DataFrame, sample: pl.DataFrame) -> list[str]:
    """Return the best of each group of columns that name the same genes, as IDs and symbols do."""
    names = [c.name for c in loci if 2 * c.count() >= sample[c.name].count()] or loci.columns
    names.sort(key=lambda name: (-int((loci[name] >= 0).sum()), -loci[name].n_unique()))
    if 2 * loci[names[0]].count() < sample[names[0]].count():
        return names[:1]
    selected: list[str] = []
    for name in names:
        agreements = (loci[name] == loci[other] for other in selected)
        if not any(2 * is_equal.sum() > is_equal.count() for is_equal in agreements):
            selected.append(name)
    return selected


def _stack_columns(table: Table, columns: list[str]) -> Table:
    """Return a row per cell. In GMX, the row below the header has descriptions."""
    cells = table.cells.select(pl.col(columns).cast(pl.String))
    cells = cells.slice(1) if table.label.lower().endswith(".gmx") else cells
    cells = cells.unpivot(variable_name=SET_COLUMN, value_name="gene")
    return replace(table, cells=cells.filter(~pl.col("gene").is_in(MISSING)), lines=None)


def _is_gmt(rows: Sequence[Row], known: set[str]) -> bool:
    """Return whether each row is a name, a description that is not a gene, and several genes."""
    genes = [{cell for cell in row.cells[2:200] if cell in known} for row in rows]
    cell_count = sum(len(row.cells[2:200]) for row in rows)
    has_genes = all(genes) and sum(map(len, genes)) > max(cell_count / 2, 3 * len(rows))
    return has_genes and not any(row.cells[1] in known for row in rows)


def _has_header_keys(row: Row) -> bool:
    """Return whether `row` is a header, although a cell is a gene, as TF and fly's "up" are."""
    keys = (*_REGULATOR_KEYS[1:], *_TARGET_KEYS[:3], "gene", "down")
    return len(row.cells) > 1 and any(key in keys for key in row.keys)


def _is_header(row: Row, body: Sequence[Row], known: set[str], exact: set[str]) -> bool:
    """Return whether `row` differs from `body` in letter case, or has titles above numbers."""
    if len(row.cells) < 2 or any(map(_NUMBER.fullmatch, row.cells)):
        return False
    if exact.isdisjoint(row.cells) and all(not exact.isdisjoint(other.cells) for other in body):
        return True
    pairs = zip(row.cells, body[0].cells, strict=False)
    has_title = any(_NUMBER.fullmatch(cell) and title not in MISSING for title, cell in pairs)
    return has_title and row.cells[0] not in known


def _find_header(rows: Sequence[Row], first: Row, width: int, file: TextTable) -> Row | None:
    """Return the row of titles above `first`, which may follow rows of unknown genes."""
    for row in reversed([row for row in rows if row.line_index < first.line_index]):
        is_comment = file.head[row.line_index][0] == "#"
        if row.cells[:1] == ["#"] or len(row.cells) < max(width - (not is_comment), 2):
            continue
        has_values = any(
            _NUMBER.fullmatch(title) or title in ("NA", "NaN") for title in row.cells[1:]
        )
        has_gene_title = any(HEADER_PATTERN.fullmatch(title) for title in row.cells if title)
        is_top = not any(
            len(other.cells) >= len(row.cells) and file.head[other.line_index][0] != "#"
            for other in rows
            if other.line_index < row.line_index
        )
        if has_gene_title or (is_top and not has_values and not is_comment):
            return row
    return None


def _is_headerless_table(body: Sequence[Row], known: set[str], is_uniform: bool) -> bool:
    """Distinguish a table from wrapped genes, and from a list with notes."""
    cells = [cell for row in body for cell in row.cells if cell]
    is_tabbed = body[0].separator == "\t"
    if 5 * sum(cell in known for cell in cells) < 4 * len(cells):
        has_numbers = all(any(map(_NUMBER.fullmatch, row.cells)) for row in body)
        is_aligned = len({row.cells[0] in known for row in body}) == 1
        return is_uniform and len(body) > 1 and (is_tabbed or (has_numbers and is_aligned))
    width = max(len(row.cells) for row in body)
    has_several = sum(len(row.cells) > 1 for row in body) > 1
    return has_several and (is_tabbed or (is_uniform and width == 2))
