"""The matrix reader shared by all formats."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..._core import MAX_WIDTH, parse_numeric_rows, summarize_matrix
from ..._typing import Floats
from ...alphabet import enumerate_kmers
from ...errors import InputError
from ...files.text import Lines
from ..motif import Motif, infer_kind

LABELED_ROW = re.compile(r"""(?i)"?([ACGTU]{1,2})"?(?:\s*[:|\[,;]\s*|\s+)[\s\["]*(?=[-+.\d])""")
_NUMERIC_ROW = re.compile(r"""(?i)[\["\s]*[-+]?(\.?\d|inf\b|nan\b)""")
_ENERGIES = re.compile(r"(?i)beeml|energ(y|ies)|probe_r_sqr|ddg")
_ALPHABETS = {4: enumerate_kmers(1), 16: enumerate_kmers(2)}


@dataclass
class Block:
    """Consecutive rows of numbers, from line index `start` to `end` (exclusive)."""

    start: int
    end: int
    values: Floats
    labels: Sequence[str] = ()

    def __len__(self) -> int:
        return self.end - self.start


class InvalidMotif(NamedTuple):
    """A motif whose rows parse, but contain invalid values."""

    error: InputError


type Parsed = Motif | InvalidMotif | str


def is_numeric(line: str) -> bool:
    return _NUMERIC_ROW.match(line) is not None


def read_rows(lines: Lines, start: int, *, value_count: int = 0) -> Block:
    """Read consecutive numeric rows: a position and `value_count` values, if that is set."""
    cell_count = value_count + 1 if value_count else MAX_WIDTH + 2
    values = parse_numeric_rows(lines.lines, start, MAX_WIDTH, 0, cell_count)
    if is_numeric(lines[start + len(values)]) or values.shape[1] > MAX_WIDTH:
        rows: list[list[float]] = []
        while is_numeric(lines[index := start + len(rows)]):
            values_in_row = _parse_numbers(lines, index, lines[index], slice(cell_count))
            _append_row(lines, index, rows, values_in_row)
        values = np.array(rows)
    if value_count and len(values):
        positions, is_complete = values[:, 0].tolist(), values.shape[1] == cell_count
        for row, position in enumerate(positions):
            if position != positions[0] + row or not is_complete:
                message = f"expected the position {positions[0] + row:g} and {value_count} numbers"
                raise lines.make_error(start + row, message)
        values = values[:, 1:]
    return Block(start, start + len(values), values)


def read_labeled_rows(lines: Lines, start: int) -> Block:
    """Read rows that start with a base or dinucleotide, until a label repeats."""
    if [line[:2] for line in lines.lines[start : start + 4]] == ["A ", "C ", "G ", "T "]:
        values = parse_numeric_rows(lines.lines, start, 4, 1, MAX_WIDTH + 1)
        if len(values) == 4 and values.shape[1] <= MAX_WIDTH:
            return Block(start, start + 4, values, _ALPHABETS[4])
    rows: list[list[float]] = []
    labels: list[str] = []
    while match := LABELED_ROW.match(lines[index := start + len(rows)]):
        if match[1].upper() in labels:
            break
        labels.append(match[1].upper())
        row = _parse_numbers(lines, index, lines[index][match.end() :], slice(None), 1)
        _append_row(lines, index, rows, row)
    return Block(start, index, np.array(rows), labels)


def _append_row(lines: Lines, index: int, rows: list[list[float]], row: list[float]) -> None:
    if rows and len(row) != len(rows[0]):
        raise lines.make_error(index, f"expected {len(rows[0])} numbers as above, found {len(row)}")
    if max(len(row), len(rows) + 1) > MAX_WIDTH:
        raise lines.make_error(index, f"a motif can be at most {MAX_WIDTH} bases wide")
    rows.append(row)


def _parse_numbers(
    lines: Lines, index: int, text: str, columns: slice, label_count: int = 0
) -> list[float]:
    try:
        return list(map(float, text.rstrip("]").split()[columns]))
    except ValueError:
        cells = lines.split_fields(index)[columns]
    if label_count and cells:
        cells[0] = cells[0].partition(":")[2]
        cells = cells[not cells[0] :]
    try:
        return [float(cell) for cell in cells]
    except ValueError as error:
        actual = str(error).partition(": ")[2][:40]
        raise lines.make_error(index, f"expected a number, found {actual}") from None


def sort_bases(lines: Lines, index: int, matrix: Floats, bases: Sequence[str]) -> Floats:
    """Sort the columns of `matrix`, which are named `bases`, alphabetically."""
    if bases in _ALPHABETS.values():
        return matrix
    normalized = [letter.upper().replace("U", "T") for letter in bases]
    if sorted(normalized) not in _ALPHABETS.values():
        actual = " ".join(bases)[:80]
        raise lines.make_error(
            index, f"expected the letters A, C, G and T (DNA or RNA), found {actual}"
        )
    return matrix[:, np.argsort(normalized)]


def make_motif(
    lines: Lines, index: int, matrix: Floats, id: str, name: str = "", **fields: Any
) -> Motif | InvalidMotif:
    """Build a motif, inferring its kind from its values. An empty `id` becomes the file's stem."""
    try:
        kind = fields.pop("kind", None) or infer_kind(matrix)
        if kind == "counts" and _is_energy_matrix(matrix):
            matrix, kind = _convert_energies(lines, matrix), "log-odds"
        if kind != "probabilities":
            fields.pop("site_count", None)
        label = " ".join((id or get_file_stem(lines.path)).split())
        return Motif(matrix, kind, label, " ".join(name.split()), **fields)
    except InputError as error:
        return InvalidMotif(lines.make_error(index, error))


def _is_energy_matrix(matrix: Floats) -> bool:
    """Return whether each row's minimum is 0 and, unlike counts, the row totals vary."""
    minimum, maximum, _, _ = summarize_matrix(matrix, 0)
    if minimum != 0 or maximum > 50 or matrix.shape[1] != 4 or len(matrix) < 3:
        return False
    if matrix.min(axis=1).any():
        return False
    totals = matrix.sum(axis=1)
    is_dense = (matrix > 0).mean() > 0.65
    return bool(
        is_dense and np.ptp(totals) > 0.1 * totals.max() and (matrix != matrix.round()).any()
    )


def _convert_energies(lines: Lines, matrix: Floats) -> Floats:
    """Convert energies in units of RT to log-odds in bits."""
    if not _ENERGIES.search(f"{lines.path.name} {lines.text[:2000]}"):
        raise InputError(
            "these could be binding energies, where 0 is the best base, or counts, where it is the "
            "worst; for energies add a first line '# energies', and for counts scale each position to sum to 1"
        )
    odds = np.exp(-matrix)
    return np.asarray(np.log2(odds / odds.mean(axis=1, keepdims=True)))


def get_file_stem(path: Path) -> str:
    return Path(re.sub(r"(?i)\.(gz|bgz|zst)$", "", path.name)).stem or "motif"
