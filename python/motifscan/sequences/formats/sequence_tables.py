"""Files of tables with a column of sequences, such as the results of a reporter assay."""

import math
import re
from pathlib import Path

from ..._lazy import pl
from ...files.table import ROW_NAMES, Table, TextTable, concat_tables, scan_parquet, to_column_key
from ...files.workbook import is_workbook
from ...runtime.fork_safety import require_polars_threads
from ..adapters import DNA_PATTERN, SEQUENCE_KEYS

_IUPAC_PATTERN = "(?i)^[ACGTURYSWKMBDHVN]+$"
_TABLE_NAME = re.compile(r"(?i).*\.(tsv|csv|tab|txt|parquet)(\.(gz|bgz|zst))?")


def is_table_file(path: Path) -> bool:
    return is_workbook(path) or (_TABLE_NAME.fullmatch(path.name) is not None and path.is_file())


def read_sequence_table(path: Path, excluded_keys: tuple[str, ...]) -> pl.DataFrame | None:
    """Return the table if its header names a column of DNA and none of `excluded_keys`."""

    def is_header(keys: list[str]) -> bool:
        return not set(keys).isdisjoint(SEQUENCE_KEYS) and set(keys).isdisjoint(excluded_keys)

    require_polars_threads("a table of regions or sequences")
    if path.suffix.lower() == ".parquet":
        frame = scan_parquet(path)
        return frame.collect() if is_header([*map(to_column_key, frame.collect_schema())]) else None
    file = TextTable(path, math.inf)
    for header in file.iter_candidates():
        if not is_header(header.keys):
            continue
        cells = (cell for row in file.sample_rows(header) for cell in row.cells)
        if any(re.match(DNA_PATTERN, cell) for cell in cells):
            titles = [ROW_NAMES] * file.has_row_names(header) + header.cells
            table = concat_tables(file.read_batches(header.advance_line(), titles))
            _validate_sequences(table)
            return table.cells
    return None


def _validate_sequences(table: Table) -> None:
    for column in filter(None, map(table.find_column, SEQUENCE_KEYS)):
        if table.cells[column].head(1000).str.contains(DNA_PATTERN).any():
            is_valid = table.get_strings(column).str.contains(_IUPAC_PATTERN).fill_null(False)
            table.validate_rows(is_valid, f"expected DNA in the column {column}", column)
