"""Conversion of strings, Biopython objects, collections and frames to `Sequences`."""

import io
from collections.abc import Iterable, Mapping, Set
from typing import Any

from .._lazy import pl
from ..errors import InputError, format_list
from ..files.table import Table, to_column_key
from .collection import Sequences

_EXPECTED = (
    "a file; a string, or Biopython's Seq or SeqRecord; a list, mapping, array or Series of those; "
    "or a polars, pandas or PyRanges frame"
)
DNA_PATTERN = r"(?i)^[ACGTUN]{4,}[ACGTURYSWKMBDHVN]*$"
SEQUENCE_KEYS = ("sequence", "seq", "sequences", "bases", "dna", "oligo")
_NAME_COLUMNS = ("name", "id", "sequence", "row_names")


def is_biopython(source: object) -> bool:
    return any(cls.__module__.startswith("Bio.Seq") for cls in type(source).__mro__)


def _unwrap_biopython(item: Any) -> Any:
    return str(getattr(item, "seq", item)) if is_biopython(item) else item


def to_list(source: Any) -> list[Any] | None:
    """Return the items of an ordered collection, or None for any other type."""
    if isinstance(source, list):
        return source
    if isinstance(source, str) or is_biopython(source):
        return [source]
    if isinstance(source, bytes | bytearray | Mapping | io.IOBase) or hasattr(source, "columns"):
        return None
    if hasattr(source, "tolist"):
        items = source.tolist()
        return items if isinstance(items, list) else None
    return list(source) if isinstance(source, Iterable) and not isinstance(source, Set) else None


def convert_sequences(source: Any) -> Sequences:
    """Convert an in-memory object to `Sequences`, or raise `TypeError`."""
    if isinstance(source, Sequences):
        return source
    if isinstance(source, pl.Series):
        return Sequences(source.cast(pl.String) if source.dtype == pl.Categorical else source)
    if isinstance(source, Mapping):
        return Sequences({name: _unwrap_biopython(item) for name, item in source.items()})
    if (items := to_list(source)) is None:
        raise TypeError(f"{type(source).__name__} contains no sequences; expected {_EXPECTED}")
    if not items or isinstance(items[0], str):
        return Sequences(items)
    if not is_biopython(items[0]):
        raise TypeError(
            f"list[{type(items[0]).__name__}] contains no sequences; expected {_EXPECTED}"
        )
    ids = [getattr(item, "id", "<unknown id>") for item in items]
    names = None if "<unknown id>" in ids else pl.Series(ids)
    return Sequences(list(map(_unwrap_biopython, items)), names)


def extract_frame_sequences(frame: pl.DataFrame) -> Sequences | None:
    """Return the sequences in the frame's only DNA column, or None if it has none."""
    strings = frame.select(pl.col(pl.String))
    columns = [column for column in strings if _is_dna_column(column.drop_nulls().head(1000))]
    # A reporter assay also has columns of barcodes and primers.
    columns = [c for c in columns if to_column_key(c.name) in SEQUENCE_KEYS] or columns
    if len(columns) > 1:
        raise InputError(f"expected one DNA column, got {format_list(c.name for c in columns)}")
    if not columns:
        return None
    metadata = Table("the frame", strings.drop(columns[0].name))
    name_column = metadata.find_column(*_NAME_COLUMNS)
    if name_column is None or metadata.cells[name_column].has_nulls():
        return Sequences(columns[0])
    return Sequences(columns[0], metadata.cells[name_column])


def _is_dna_column(cells: pl.Series) -> bool:
    return bool(cells.str.contains(DNA_PATTERN).sum() > 0.9 * len(cells))
