"""Excel workbooks, converted to text so that every table reader accepts them."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from .._lazy import pl
from ..errors import InputError, format_list
from ..runtime.fork_safety import require_polars_threads
from ..runtime.transaction import register_input

if TYPE_CHECKING:
    import fastexcel

MAX_WORKBOOK_BYTES = 100_000_000

_WORKBOOK_NAME = re.compile(r"(?is)(.+\.xls[xm])(?:#(.+))?")


def is_workbook(path: Path) -> bool:
    return _WORKBOOK_NAME.fullmatch(path.name) is not None


def read_workbook(path: Path) -> str:
    """Return the only sheet with data, or the sheet of `book.xlsx#sheet`, as tab-separated text."""
    import fastexcel

    require_polars_threads("a workbook")
    name, sheet_name = _WORKBOOK_NAME.findall(path.name)[0]
    file = path.with_name(name)
    register_input(file)
    if file.stat().st_size > MAX_WORKBOOK_BYTES:
        raise InputError(f"{file}: larger than the limit of {MAX_WORKBOOK_BYTES / 1e6:,.0f} MB")
    try:
        book = fastexcel.read_excel(file)
        if sheet_name and sheet_name not in book.sheet_names:
            raise InputError(f"{path}: the sheets are {format_list(book.sheet_names, 20)}")
        names = [sheet_name] if sheet_name else book.sheet_names
        sheets = {
            name: cells for name in names if not (cells := _load_cells(book, name)).is_empty()
        }
    except fastexcel.FastExcelError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{path}: not a readable workbook ({reason})") from None
    if len(sheets) > 1:
        raise InputError(
            f"{path}: the workbook has the sheets {format_list(sheets, 20)}; "
            f"choose one, as in '{path}#{next(iter(sheets))}'"
        )
    return "".join(
        cells.write_csv(include_header=False, separator="\t") for cells in sheets.values()
    )


def _load_cells(book: fastexcel.ExcelReader, sheet_name: str) -> pl.DataFrame:
    """Return a sheet as strings, with its leading empty rows so that line numbers are right."""
    strings, floats = (
        pl.DataFrame(book.load_sheet(sheet_name, header_row=None, skip_rows=0, dtypes=dtype))
        for dtype in ("string", "float")
    )
    # fastexcel rounds numbers to nine decimals in strings, which would make small p-values 0.
    columns = []
    for text, number in zip(strings, floats, strict=True):
        is_rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        columns.append(text.zip_with(~is_rounded, number.cast(pl.String)).replace("", None))
    return pl.DataFrame(columns)
