"""Detection of a region table's first row and layout."""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from pathlib import Path

import polars as pl

from ...errors import InputError, format_list
from ...files.table import (
    ROW_NAMES,
    SEPARATORS,
    Row,
    Table,
    TableSource,
    TextTable,
    clear_repeated_titles,
    load_frame_table,
    to_column_key,
)
from .layouts import (
    BED,
    CONTIG_KEYS,
    END_KEYS,
    GFF3,
    GTF,
    HOMER,
    LAYOUTS,
    REGION_PATTERN,
    START_KEYS,
    STRING_LAYOUT,
    TABLE,
    RegionLayout,
)

MAX_FILE_BYTES = 20_000_000_000

_NUMBER = re.compile(r"[-+]?\.?\d[-+\d.,eE]*")
_COMMENT = re.compile(r'(?i)[ "]*#|(track|browser)\s')
_UNIT = re.compile(r"(?i)[(\[]?(bp|nt|bases?|base ?pairs|units?)[)\]]?")
_HOMER_TITLE = re.compile(r"(?i)#?PeakID\b|.*\(cmd ?=")
_CONTIG = re.compile(r"(?i)chr(?!om|$)\w+|[\dXY]+")


class Shape(Enum):
    """The structure of a row, independent of any header."""

    BED = "a contig, a start and an end"
    FEATURE = "GTF or GFF"
    NAME_FIRST = "a name, a contig, a start and an end"
    STRING = "a region string"


def _has_bounds(cells: Sequence[str], start: int) -> bool:
    return len(cells) > start + 1 and all(map(_NUMBER.fullmatch, cells[start : start + 2]))


def _detect_shape(cells: Sequence[str]) -> Shape | None:
    if (
        len(cells) >= 7
        and _has_bounds(cells, 3)
        and cells[6] in "+-.?"
        and not _has_bounds(cells, 1)
    ):
        return Shape.FEATURE
    if _has_bounds(cells, 1) and not _has_bounds(cells[0].split(), 1):
        return Shape.BED
    if _has_bounds(cells, 2) and not _has_bounds(cells[0].split(), 1):
        return Shape.NAME_FIRST
    has_region = any(re.match(REGION_PATTERN, cell) for cell in cells[:100] if len(cell) < 300)
    return Shape.STRING if has_region else None


def open_regions(
    source: TableSource | Table, layout: RegionLayout | None
) -> tuple[Iterator[Table], Shape | None]:
    """Return the batches of a table, and their shape if no header names the coordinates."""
    if (table := load_frame_table(source)) is not None:
        if _has_coordinate_keys(map(to_column_key, table.cells.columns)):
            return iter([table]), None
        cells = [str(cell) for cell in table.cells.row(0)] if len(table.cells) else []
        if (shape := _detect_shape(cells)) is None or (table.has_header and shape != Shape.STRING):
            raise InputError(
                f"{table.label}: regions need the columns chrom (or sequence), start and end, "
                f"not {format_list(table.cells.columns)}"
            )
        return iter([table]), shape
    file = TextTable(Path(source), MAX_FILE_BYTES)  # type: ignore[arg-type]
    if any(line.startswith((">", "@")) for line in list(file.head.values())[:1]):
        raise InputError(f"{source}: expected regions, found sequences, which need no genome")
    if (header := _find_header(file)) is not None:
        return _read_with_header(file, header), None
    return _read_without_header(file, layout)


def _has_coordinate_keys(keys: Iterable[str]) -> bool:
    key_set = set(keys)
    return not any(key_set.isdisjoint(names) for names in (CONTIG_KEYS, START_KEYS, END_KEYS))


def _find_header(file: TextTable) -> Row | None:
    """Find the line that names the coordinates. A comment must also fit the rows below it."""
    for row in file.iter_candidates():
        is_comment = _COMMENT.match(file.head[row.line_index])
        if detect_string_layout(row.keys) and not is_comment:
            return row
        if _has_coordinate_keys(row.keys):
            if row.cells[0] == "#" and row.separator == " ":
                row = row._replace(cells=row.cells[1:])
            max_width = max(
                (len(other.cells) for other in file.sample_rows(row)), default=len(row.cells)
            )
            fits = 3 <= max_width <= len(row.cells)
            if fits or not is_comment or _HOMER_TITLE.match(row.cells[0]):
                return row
        elif not is_comment and row.separator == "\t" and _detect_shape(row.cells) == Shape.BED:
            break
    return None


def _read_with_header(file: TextTable, header: Row) -> Iterator[Table]:
    titles, rows = list(header.cells), file.sample_rows(header)
    if _HOMER_TITLE.match(titles[0]) and header.keys[1:2] == ["chr"]:
        titles[0] = "PeakID"
    cells = rows[0].cells if rows else []
    is_contig_first = (
        header.keys[0] in CONTIG_KEYS and _has_bounds(cells, 1) and not cells[0].isdigit()
    )
    if file.has_row_names(header) and not is_contig_first:
        titles.insert(0, ROW_NAMES)
    elif is_contig_first and header.separator == "\t":
        titles += [""] * (min(len(row.cells) for row in rows) - len(titles))
    # Annotation tools repeat column names; only the first occurrence is used.
    titles = clear_repeated_titles(titles, (*CONTIG_KEYS, *START_KEYS, *END_KEYS))
    has_units = not any(map(_NUMBER.search, cells)) and any(map(_UNIT.fullmatch, cells))
    first = (rows[0] if has_units else header).advance_line()
    return file.read_batches(first, titles, skip_comments=True)


def _read_without_header(
    file: TextTable, layout: RegionLayout | None
) -> tuple[Iterator[Table], Shape | None]:
    indices = [index for index, line in file.head.items() if not _COMMENT.match(line)]
    if not indices:
        return iter([]), None
    # Choose the separator and shape that fit the most rows.
    candidates: dict[tuple[str, Shape], list[Row]] = {}
    for separator in SEPARATORS:
        for row in (file.split_line(index, separator) for index in indices):
            if shape := _detect_shape(row.cells):
                candidates.setdefault((separator, shape), []).append(row)
    if not candidates:
        raise InputError(
            f"{file.path}, line {indices[0] + 1}: expected a sequence, a start and an end"
        )
    best = max(candidates, key=lambda key: (len(candidates[key]), key[1] != Shape.STRING))
    rows, shape = candidates[best], best[1]
    _reject_malformed(file, rows[0], rows)
    width = max(len(row.cells) for row in rows)
    if shape == Shape.FEATURE:
        return file.read_batches(rows[0], 9, truncate=True, skip_comments=True), shape
    preceding = [file.split_line(index, best[0]) for index in indices if index < rows[0].line_index]
    titles = preceding[-1].cells if preceding else []
    is_numbered = all(re.fullmatch(r"[VX]?\d*", title) for title in titles)
    has_header = len(titles) in (width - 1, width) and not is_numbered
    # Numbers after a region string are values, unless they form an interval within it.
    has_strings = 2 * sum(bool(re.match(REGION_PATTERN, row.cells[0])) for row in rows) > len(rows)
    if has_strings and (has_header or not all(map(_is_interval, rows))):
        shape = Shape.STRING
    if not has_header:
        return file.read_batches(rows[0], width, truncate=True, skip_comments=True), shape
    if shape == Shape.NAME_FIRST and layout is None:
        raise InputError(
            f"{file.path}, line {preceding[-1].line_index + 1}: no known layout has these columns; name the "
            "coordinates chrom, start and end, or set `region_format`"
        )
    return file.read_batches(
        rows[0], [ROW_NAMES, *titles][-width:], truncate=True, skip_comments=True
    ), shape


def _is_interval(row: Row) -> bool:
    bounds = [int(cell) for cell in row.cells[1:3] if cell.isdecimal()]
    return len(bounds) == 2 and bounds[0] <= bounds[1]


def _reject_malformed(file: TextTable, first: Row, rows: Sequence[Row]) -> None:
    """Reject a line above the first row if it resembles a malformed row, not a title."""
    contigs = {row.cells[0] for row in rows}
    for index, line in file.head.items():
        if index >= first.line_index or _COMMENT.match(line):
            continue
        cells = file.split_line(index, first.separator).cells
        tokens = re.split(r"[\s,;:]+", file.head[index].strip().replace('"', ""))
        on_contig = tokens[0] in contigs or (len(tokens) > 1 and _CONTIG.fullmatch(tokens[0]))
        has_number = len(cells) > 2 and any(map(_NUMBER.fullmatch, cells[1:3]))
        is_row = on_contig or (has_number and first.separator != " ")
        is_index = (token.isdigit() and int(token) == i for i, token in enumerate(tokens))
        if is_row and not all(is_index):
            message = f"expected a region as in the rows below, not {file.head[index][:60]!r}"
            raise InputError(f"{file.path}, line {index + 1}: {message}")


def detect_string_layout(titles: Iterable[str]) -> RegionLayout | None:
    """Return the layout whose header says which column has the region strings, if any."""
    keys = list(map(to_column_key, titles))
    layouts = (layout for layout in LAYOUTS.values() if layout.string_columns)
    return next((layout for layout in layouts if layout.matches_header(keys)), None)


def detect_layout(table: Table, shape: Shape | None, suffix: str) -> RegionLayout:
    """Detect the layout by the header, else by the file's `suffix`, else by the rows' shape."""
    if shape is None:
        keys = list(map(to_column_key, table.cells.columns))
        if keys[3:5] == ["abs_summit", "pileup"]:
            return LAYOUTS["codebook"]
        layouts = (layout for layout in LAYOUTS.values() if not layout.string_columns)
        return next((layout for layout in layouts if layout.matches_header(keys)), TABLE)
    if shape == Shape.STRING:
        return STRING_LAYOUT
    if shape == Shape.FEATURE:
        return GTF if table.get_strings("9").str.contains(r'^\w+ "').any() else GFF3
    for layout in LAYOUTS.values():
        if suffix in layout.suffixes and 0 < len(layout.fields.split()) <= table.cells.width:
            return layout
    if _has_name_first(table, shape, suffix):
        return HOMER
    for layout in LAYOUTS.values():
        if layout.matches_shape and layout.matches_shape(table):
            return layout
    return BED


def _has_name_first(table: Table, shape: Shape, suffix: str) -> bool:
    """Return whether the layout is HOMER's. Raise `InputError` if the rows are ambiguous."""
    if table.cells.width < 4:
        return False
    is_stranded = table.cells.width > 4 and table.cells["5"].cast(pl.String).is_in([*"+-01."]).all()
    if shape == Shape.NAME_FIRST:
        if is_stranded:
            return True
        alternatives = "a name and a region that counts from 1 (homer), or a row name and BED"
    else:
        first, start, end = table.cells["1"], table.get_floats("3"), table.get_floats("4")
        is_shifted = (start <= end).all(ignore_nulls=False) and first.n_unique() == len(first) > 1
        is_signed = table.cells.width > 4 and table.get_strings("5").is_in(["+", "-"]).all(
            ignore_nulls=False
        )
        if is_signed and (start <= end).all() and not any(map(_CONTIG.fullmatch, map(str, first))):
            return True
        is_numeric = table.get_floats("1").count() == len(first)
        if suffix == ".bed" or not is_shifted or not (is_stranded or is_numeric):
            return False
        alternatives = "BED (bed), or a name and then a region (homer)"
    raise InputError(
        f"{table.format_location(0)}: this could be {alternatives}; set `region_format`, or add a header with "
        "chrom, start and end"
    )
