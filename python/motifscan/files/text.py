"""Text files as numbered lines, and errors that cite a line."""

import codecs
import io
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from .. import _core
from ..errors import InputError
from ..runtime.jobs import create_job
from ..runtime.transaction import register_input
from .workbook import is_workbook, read_workbook

MAX_FILE = 500_000_000
MAX_LINE = 1_000_000
# With this chunk size, only a line that spans two chunks can exceed `MAX_LINE`.
_CHUNK_SIZE = MAX_LINE

_SEPARATORS = re.compile(r"""[\s;|\[\]"]+""")
_DECIMAL_COMMA = re.compile(r"\d,\d")


def read_text(path: Path, limit: int = MAX_FILE) -> str:
    """Read a file, which may be compressed, translating all line endings to line feeds."""
    return "".join(read_lines(path, limit))


def read_lines(path: Path, limit: float = MAX_FILE, line_limit: int = MAX_LINE) -> Iterator[str]:
    """Yield the text of `read_text` in chunks of complete lines."""
    register_input(path)
    if is_workbook(path):
        yield read_workbook(path)
        return
    source, byte_count, partial_line = _core.Input(path, create_job()), 0, ""
    data = source.read(_CHUNK_SIZE, create_job())
    if data.startswith(b"PK\x03\x04"):
        raise InputError(f"{path}: expected text or a workbook named *.xlsx, found a zip archive")
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path}: this is an Excel 97-2003 workbook; save it as .xlsx")
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    encoding = "utf-16" if is_utf16 else "utf-8-sig"
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    line = 1
    while True:
        byte_count += len(data)
        if byte_count > limit:
            raise InputError(f"{path}: larger than the limit of {limit / 1e6:,.0f} MB")
        try:
            text = decoder.decode(data, final=len(data) < _CHUNK_SIZE)
        except UnicodeDecodeError as error:
            line += error.object.count(b"\n", 0, error.start)
            raise InputError(f"{path}, line {line}: invalid UTF-8; save as UTF-8") from None
        if len(partial_line) + len(text.partition("\n")[0]) > line_limit:
            raise InputError(
                f"{path}, line {line}: longer than the limit of {line_limit / 1e6:,.0f} MB"
            )
        if len(data) < _CHUNK_SIZE:
            yield partial_line + text
            return
        complete, end, rest = text.rpartition("\n")
        if end:
            yield partial_line + complete + end
        line, partial_line = line + text.count("\n"), rest if end else partial_line + rest
        data = source.read(_CHUNK_SIZE, create_job())


class Lines:
    """The stripped, non-empty lines of a file, with their line numbers."""

    def __init__(self, path: Path, text: str) -> None:
        self.path, self.text = path, text
        # Spreadsheets pad short and empty rows with separators.
        self._stripped = list(map(str.strip, text.split("\n")))
        if "," in text or ";" in text:
            self._stripped = [line.rstrip(",; \t") for line in self._stripped]
        self.lines = list(filter(None, self._stripped))

    @cached_property
    def numbers(self) -> list[int]:
        return [number for number, line in enumerate(self._stripped, 1) if line]

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, index: int) -> str:
        """Return a line, or an empty string past the end."""
        try:
            return self.lines[index]
        except IndexError:
            return ""

    def make_error(self, index: int, message: object) -> InputError:
        number = self.numbers[min(index, len(self) - 1)] if self.numbers else 1
        return InputError(f"{self.path}, line {number}: {message}")

    def split_fields(self, index: int) -> list[str]:
        """Split a line at white space, brackets, bars, semicolons and commas."""
        cells = [cell for raw in _SEPARATORS.split(self[index]) if (cell := raw.strip(","))]
        invalid = next(filter(_DECIMAL_COMMA.search, cells), None)
        if invalid and sum(cell[-1].isdigit() for cell in cells) > 1:
            raise self.make_error(index, f"{invalid[:40]!r} has a comma; expected a decimal point")
        return [part for cell in cells for part in cell.split(",")]
