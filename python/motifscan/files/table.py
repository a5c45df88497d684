"""The table reader, which accepts any separator, quotes, title lines and R's row names."""

import io
import itertools
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from .. import _core
from .._lazy import pl
from ..constants import MAX_POSITION
from ..errors import InputError, format_list, log
from ..runtime.fork_safety import require_polars_threads
from ..runtime.transaction import register_input
from .frames import to_polars_frame
from .text import MAX_FILE, MAX_LINE, read_lines

type TableSource = str | os.PathLike[str] | pl.DataFrame

SEPARATORS = "\t;, "
MISSING = ["", "NA", "N/A", "#N/A", "NaN", "nan", "NAN", "na", "n/a", "null", "NULL", "None"]
ROW_NAMES = "row names"
MAX_COLUMNS = 100_000
# The number of lines searched for a header, and of rows sampled for the column count.
_SEARCH_LINES, _SAMPLE_ROWS = 100, 20
_CHUNKS_PER_BATCH = 8
_DECIMAL_COMMA = r"^[-+]?\d+,\d+([eE][-+]?\d+)?$"
_THOUSANDS = r"^[-+]?[1-9]\d{0,2}[,.]\d{3}$"
_TOTAL = re.compile(r"(?i)(grand )?totals?\b[\s:\d,.]*")

# A dataclass evaluates its annotations, which would import polars; an alias is lazy.
type _Frame = pl.DataFrame
type _Series = pl.Series


@dataclass(frozen=True)
class Table:
    """Cells (null where empty), with each row's line number for error messages."""

    label: str
    cells: _Frame
    """Strings, for a text file. Without a header, the columns are named "1", "2" and so on."""
    lines: _Series | None = None
    has_header: bool = True

    def format_location(self, row: int) -> str:
        location = f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"
        return f"{self.label}, {location}"

    def find_column(self, *aliases: str) -> str | None:
        """Return the column that matches the earliest of `aliases`, ignoring case."""
        columns = {to_column_key(name): name for name in self.cells.columns}
        return next((columns[alias] for alias in aliases if alias in columns), None)

    def get_strings(self, column: str) -> pl.Series:
        """Return `column` as strings, with null for "." and "NA"."""
        cells = self.cells[column].cast(pl.String)
        return cells.set(cells.is_in([".", "NA"]).fill_null(False), None)

    def get_floats(self, column: str) -> pl.Series:
        """Return `column` as floats, with null for non-numeric cells."""
        cells = self.cells[column]
        cells = cells if cells.dtype.is_numeric() else cells.cast(pl.String)
        return cells.cast(pl.Float64, strict=False).fill_nan(None)

    def validate_rows(self, condition: pl.Series, message: str, column: str | None = None) -> None:
        """Raise `InputError` for the first row where `condition` is false; null passes."""
        if len(invalid_rows := (~condition.fill_null(True)).arg_true()):
            cell = None if column is None else self.cells[column][invalid_rows[0]]
            actual = "" if column is None else f", not {('' if cell is None else str(cell))[:40]!r}"
            raise InputError(f"{self.format_location(invalid_rows[0])}: {message}{actual}")

    def parse_numbers(self, column: str, subject: str, finite: bool = True) -> pl.Series:
        """Parse `column` as floats, with null for missing values."""
        numbers = self.get_floats(column)
        is_valid = numbers.is_finite().fill_null(False) if finite else numbers.is_not_null()
        if not is_valid.all():
            missing = self.get_strings(column).replace(MISSING, None).is_null()
            self.validate_rows(
                is_valid | missing, f"{subject} must be a number with a decimal point", column
            )
        return numbers

    def parse_positions(
        self, column: str, subject: str, minimum: int = 0, required: bool = True
    ) -> pl.Series:
        """Parse `column` as integers, which R may have written as 1e+05."""
        numbers = self.get_floats(column)
        is_valid = ((numbers == numbers.floor()) & (numbers >= minimum)).fill_null(False)
        if self.cells[column].dtype == pl.String and (numbers < 1000).any():
            # 12.000 is twelve thousand in many locales.
            is_valid &= ~self.cells[column].str.contains(_THOUSANDS).fill_null(False)
        if not required:
            is_valid |= self.get_strings(column).replace(MISSING, None).is_null()
        self.validate_rows(
            is_valid, f"the {subject} must be an integer >= {max(minimum, -1)}", column
        )
        self.validate_rows(
            numbers <= MAX_POSITION, f"the {subject} must be at most the limit of 2^40", column
        )
        return numbers.cast(pl.Int64)

    def filter(self, mask: pl.Series) -> Table:
        lines = None if self.lines is None else self.lines.filter(mask)
        return replace(self, cells=self.cells.filter(mask), lines=lines)

    def rename_columns(self, names: Sequence[str]) -> Table:
        """Return a copy whose first columns are named `names`."""
        mapping = dict(zip(self.cells.columns, names, strict=False))
        return replace(self, cells=self.cells.rename(mapping))


class Row(NamedTuple):
    """One of a file's first lines, split at one separator."""

    line_index: int
    separator: str
    cells: list[str]

    @property
    def keys(self) -> list[str]:
        return list(map(to_column_key, self.cells))

    def advance_line(self) -> Row:
        return Row(self.line_index + 1, self.separator, self.cells)


class TextTable:
    """A text file or pipe whose first lines can be inspected before its rows are read."""

    def __init__(self, path: Path, limit: float = MAX_FILE, line_limit: int = MAX_LINE) -> None:
        self.path = path
        self._chunks, self._buffer = read_lines(path, limit, line_limit), ""
        self.head: dict[int, str] = {}
        """The first non-empty lines by 0-based index, except those that start with ##."""
        for text in self._chunks:
            first, self._buffer = self._buffer.count("\n"), self._buffer + text
            lines = enumerate(io.StringIO(text), first)
            stripped = (
                (index, line.removesuffix("\n")) for index, line in lines if line[:2] != "##"
            )
            non_empty = ((index, line) for index, line in stripped if line.strip(SEPARATORS))
            self.head.update(
                itertools.islice(non_empty, _SEARCH_LINES + _SAMPLE_ROWS - len(self.head))
            )
            if len(self.head) == _SEARCH_LINES + _SAMPLE_ROWS:
                break

    def split_rows(self, separator: str) -> list[Row]:
        """Split the lines of `head` at `separator`."""
        return [self.split_line(index, separator) for index in self.head]

    def split_line(self, index: int, separator: str) -> Row:
        return Row(index, separator, _core.split_cells(self.head[index], separator, MAX_COLUMNS))

    def iter_candidates(self) -> Iterator[Row]:
        """Yield each candidate for the header or first row, split at each separator."""
        for index in list(self.head)[:_SEARCH_LINES]:
            yield from (self.split_line(index, separator) for separator in SEPARATORS)

    def sample_rows(self, row: Row) -> list[Row]:
        """Return the first non-comment rows after `row`."""
        following = [
            index for index, line in self.head.items() if index > row.line_index and line[0] != "#"
        ]
        rows = [self.split_line(index, row.separator) for index in following[:_SAMPLE_ROWS]]
        return rows[:-1] if rows and _is_total_row(rows[-1].cells) else rows

    def read_numbered_lines(self) -> dict[int, str]:
        """Return all non-empty lines by line number. This consumes the file."""
        lines = "".join([self._buffer, *self._chunks]).split("\n")
        return {number: line for number, line in enumerate(lines, 1) if line.strip(SEPARATORS)}

    def has_row_names(self, header: Row) -> bool:
        """Return whether each row starts with a unique name that has no header cell, as in R."""
        rows = [row.cells for row in self.sample_rows(header) if row.cells]
        has_extra_cell = {len(cells) for cells in rows} == {len(header.cells) + 1}
        return has_extra_cell and len({cells[0] for cells in rows}) == len(rows)

    def read_batches(
        self,
        first: Row,
        titles: Sequence[str] | int,
        truncate: bool = False,
        skip_comments: bool = False,
    ) -> Iterator[Table]:
        """Yield the rows from `first` on. `titles` is the column names or the column count.

        Extra cells are truncated or rejected. Comment lines start with #, track or browser.
        """
        headers = [""] * titles if isinstance(titles, int) else titles
        names = [title or str(number) for number, title in enumerate(headers, 1)]
        if repeated := [key for key, n in Counter(map(to_column_key, names)).items() if n > 1]:
            raise InputError(
                f"{self.path}, line {first.line_index}: duplicate columns {format_list(repeated)}"
            )
        # No column name is empty, so "" is available for the line numbers.
        schema = pl.Schema({"": pl.UInt32} | dict.fromkeys(names, pl.String))
        dialect, line, is_last = (
            (first.separator, len(names), truncate, skip_comments),
            first.line_index + 1,
            False,
        )
        is_unterminated = False
        text = "".join(self._buffer.split("\n", first.line_index)[first.line_index :])
        while not is_last:
            chunks = list(itertools.islice(self._chunks, _CHUNKS_PER_BATCH))
            text, end, _ = "".join([text, *chunks]).partition("\n##FASTA")
            is_last = bool(end) or len(chunks) < _CHUNKS_PER_BATCH or is_unterminated
            try:
                rows, rest = _core.normalize_table(text, line, dialect, is_last)
            except InputError as error:
                raise InputError(f"{self.path}, {error}") from None
            line, text = line + text.count("\n") - rest.count("\n"), rest
            # Treat a quote that is still open after `MAX_LINE` characters as unterminated.
            is_unterminated = len(rest) > MAX_LINE
            cells = pl.read_csv(
                rows, has_header=False, separator="\t", schema=schema, raise_if_empty=False
            )
            lines = cells.drop_in_place("")
            cells = _convert_decimal_commas(cells) if first.separator == ";" else cells
            if is_last and len(cells) and _is_total_row(cells.row(-1)):
                log.info(f"{self.path}, line {lines[-1]}: skipped the row of totals")
                cells, lines = cells.head(-1), lines.head(-1)
            yield Table(str(self.path), cells, lines, not isinstance(titles, int))


def _is_total_row(cells: Iterable[str | None]) -> bool:
    return _TOTAL.fullmatch(next(filter(None, cells), "")) is not None


def _convert_decimal_commas(cells: pl.DataFrame) -> pl.DataFrame:
    """Convert the numbers of a locale whose CSV has semicolons, unless all could be thousands."""
    is_decimal = pl.all().str.contains(_DECIMAL_COMMA)
    if not any(cells.select((is_decimal & ~pl.all().str.contains(_THOUSANDS)).any()).row(0)):
        return cells
    converted = pl.when(is_decimal).then(pl.all().str.replace(",", ".")).otherwise(pl.all())
    return cells.select(converted)


def infer_number_types(cells: pl.DataFrame) -> pl.DataFrame:
    """Convert the string columns that contain only numbers and missing values."""
    return cells.with_columns(map(_infer_number_type, cells.select(pl.col(pl.String))))


def _infer_number_type(column: pl.Series) -> pl.Series:
    values = column.replace([*MISSING, "."], None)
    # Leading zeros and long digit strings belong to identifiers.
    if not values.count() or values.str.contains(r"^(0\d|\d{19,}$)").any():
        return column
    candidates = (values.cast(dtype, strict=False) for dtype in (pl.Int64, pl.Float64))
    return next((numbers for numbers in candidates if numbers.count() == values.count()), column)


def clear_repeated_titles(titles: Sequence[str], unique_keys: Sequence[str]) -> list[str]:
    """Clear each title that repeats an earlier one, except `unique_keys`, which are an error."""
    keys = list(map(to_column_key, titles))
    return [
        title if key not in keys[:index] or key in unique_keys else ""
        for index, (title, key) in enumerate(zip(titles, keys, strict=True))
    ]


def concat_tables(batches: Iterable[Table]) -> Table:
    tables = list(batches)
    lines = pl.concat([table.lines for table in tables if table.lines is not None])
    return replace(tables[0], cells=pl.concat([table.cells for table in tables]), lines=lines)


def to_column_key(name: str) -> str:
    return name.strip("# ").lower().replace(" ", "_").replace("-", "_")


def find_label_variants(labels: Iterable[str | None]) -> list[str]:
    """List labels that differ only in case, Unicode normalization or a trailing period."""
    variants: dict[str, list[str]] = {}
    for label in filter(None, dict.fromkeys(labels)):
        key = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
        variants.setdefault(key, []).append(label)
    return [" and ".join(map(repr, sorted(group))) for group in variants.values() if len(group) > 1]


def read_table(
    source: TableSource,
    is_header: Callable[[set[str]], bool],
    expected: str,
    is_data: Callable[[list[str]], bool] = lambda _: False,
) -> Table:
    """Read strings from the first row that satisfies `is_header` (by keys) or `is_data`."""
    require_polars_threads("tables")
    if (table := load_frame_table(source)) is not None:
        if not is_header(set(map(to_column_key, table.cells.columns))):
            actual = format_list(table.cells.columns)
            raise InputError(f"{table.label}: expected {expected}, but found {actual}")
        return replace(table, cells=table.cells.select(pl.all().cast(pl.String).replace("", None)))
    file = TextTable(Path(source))  # type: ignore[arg-type]
    for row in file.iter_candidates():
        if is_header(set(row.keys)):
            # In CSV, an extra cell is more likely a decimal comma than a row name.
            has_row_names = row.separator != "," and file.has_row_names(row)
            titles = [ROW_NAMES, *row.cells] if has_row_names else row.cells
            return concat_tables(file.read_batches(row.advance_line(), titles))
        if is_data(row.cells):
            preceding = [
                file.split_line(index, row.separator).cells
                for index in file.head
                if index < row.line_index
            ]
            has_header = preceding and len(preceding[-1]) == len(row.cells)
            return concat_tables(
                file.read_batches(row, preceding[-1] if has_header else len(row.cells))
            )
    raise InputError(f"{source}: expected {expected}")


def load_frame_table(source: object) -> Table | None:
    """Return the table of a frame or a Parquet file, or None for a text file."""
    if isinstance(source, Table):
        return source
    if not isinstance(source, str | os.PathLike):
        frame, label = to_polars_frame(source), "the frame"
        if frame is None:
            raise TypeError(f"expected a file or a data frame, not {type(source).__name__}")
    elif Path(source).suffix.lower() == ".parquet":
        frame, label = scan_parquet(Path(source)).collect(), os.fspath(source)
    else:
        return None
    frame = frame.select(column for column in frame if not column.dtype.is_nested())
    if all(re.fullmatch(r"(column_|[VX])?\d+", name) for name in frame.columns):
        numbered = frame.rename({name: str(i) for i, name in enumerate(frame.columns, 1)})
        return Table(label, numbered, has_header=False)
    return Table(label, frame)


def scan_parquet(path: Path) -> pl.LazyFrame:
    register_input(path)
    try:
        (frame := pl.scan_parquet(path, glob=False)).collect_schema()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{path}: not a complete Parquet file ({error})") from None
    return frame
