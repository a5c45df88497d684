"""Tables whose column names are the user's own: counts, sample sheets and cell annotations."""

import re
from collections import Counter
from dataclasses import replace

import polars as pl

from ..errors import InputError, format_list
from ..files.table import (
    ROW_NAMES,
    SEPARATORS,
    Row,
    Table,
    TableSource,
    TextTable,
    concat_tables,
    find_label_variants,
    load_frame_table,
    to_column_key,
)
from ..sequences.genome import resolve_path

NUMBER_PATTERN = r"^[-+]?\.?\d[\d.,]*([eE][-+]?\d+)?$"
IDENTIFIER_KEYS = (
    *(to_column_key(ROW_NAMES), "geneid", "gene_id", "gene", "id", "name", "region", "peak"),
    *("peak_id", "peakid", "interval_id", "gene_name", "symbol", "gene_symbol", "feature"),
)
BARCODE_KEYS = ("barcode", "barcodes", "cell", "cell_id", "cell_barcode", to_column_key(ROW_NAMES))
_MAX_FILE_BYTES = 4_000_000_000


def read_header_table(source: TableSource) -> Table:
    """Read a table from its first line that is as wide as its rows."""
    if (table := load_frame_table(source)) is not None:
        return table
    file = TextTable(resolve_path(source), _MAX_FILE_BYTES)  # type: ignore[arg-type]
    if not file.head:
        raise InputError(f"{source}: the file is empty; expected a table")
    rows = max(map(file.split_rows, SEPARATORS), key=_score_separator)
    if not _score_separator(rows):
        return concat_tables(file.read_batches(file.split_rows("\t")[0], 1, truncate=True))
    width = _get_common_width(rows)
    candidates = [row for row in rows if _may_be_header(row, width)] or rows
    header = next((row for row in candidates if any(row.cells[1:])), candidates[0])
    if _is_data(header):
        # With two columns and R's row names, the header has a single cell.
        if header is candidates[0]:
            return concat_tables(file.read_batches(header, width, skip_comments=True))
        header = candidates[0]
    titles = [title.strip("#' ") for title in header.cells]
    if file.has_row_names(header):
        titles.insert(0, ROW_NAMES)
    titles[0] = titles[0] or ROW_NAMES
    table = concat_tables(file.read_batches(header.advance_line(), titles, skip_comments=True))
    if table.cells.is_empty():
        raise InputError(f"{source}: the table has a header, but no rows")
    return table


def _get_common_width(rows: list[Row]) -> int:
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]


def _score_separator(rows: list[Row]) -> float:
    """Count the rows of the common width. Spaces count half, because they also split titles."""
    width, weight = _get_common_width(rows), 0.5 if rows[0].separator == " " else 1
    return weight * sum(len(row.cells) == width for row in rows) if width > 1 else 0


def _may_be_header(row: Row, width: int) -> bool:
    """Reject titles and comments, which a spreadsheet may have padded with empty cells."""
    first = "".join(row.cells[:1])
    is_comment = first == "#" or (width < 4 and first.startswith("# "))
    return not is_comment and width - 1 <= sum(map(bool, row.cells)) <= width + 2


def _is_data(row: Row) -> bool:
    is_named = not row.cells[0] or row.keys[0] in IDENTIFIER_KEYS
    numbers = [cell for cell in row.cells[1:3] if re.match(NUMBER_PATTERN, cell)]
    return not is_named and len(numbers) == len(row.cells[1:3]) > 0


def require_column(table: Table, name: str, keyword: str) -> str:
    """Return the column that is called `name`, ignoring case, which the option `keyword` gave."""
    column = name if name in table.cells else table.find_column(to_column_key(name))
    if column is None:
        choices = format_list(table.cells.columns, 20) or "none"
        raise InputError(f"{table.label}: `{keyword}={name!r}` is none of the columns: {choices}")
    return column


def read_labels(table: Table, column: str) -> pl.Series:
    labels = table.get_strings(column).str.strip_chars()
    table.validate_rows(labels.is_not_null(), f"the {column} is missing")
    if variants := find_label_variants(labels):
        raise InputError(f"{table.label}: the {column} is spelled {variants[0]}; use one spelling")
    return labels


def select_columns(table: Table, names: list[str]) -> Table:
    return replace(table, cells=table.cells.select(table.cells[name] for name in names))
