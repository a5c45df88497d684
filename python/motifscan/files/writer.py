"""Conversion of frames for the Rust writer, which implements every table format."""

import base64
import io
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._lazy import pl
from ..errors import UsageError, format_list, warn
from ..runtime.fork_safety import require_polars_threads
from ..runtime.jobs import create_job, get_thread_count

if TYPE_CHECKING:
    from .._core import _Column, _Pieces

type Fields = list[tuple[str, str]]
"""Each column's name and kind: the polars name of a flat type, or `FORMATTED`."""

FORMATTED = "Spelled"
"""The kind of all other types, such as dates, which polars formats as text."""

_INTEGERS = {f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)}
_KINDS = {name: name for name in (*_INTEGERS, "Boolean", "Float32", "Float64", "String")}
_KINDS |= {"Categorical": "String", "Enum": "String"}
_FLOATS: dict[str, type[np.number]] = {"Float32": np.float32, "Float64": np.float64}
_ROWS_PER_THREAD = 1 << 17
# Below this row count, run-length encoding costs more than it saves.
_MIN_ENCODED_ROWS = 2000


@dataclass(frozen=True)
class TableFormat:
    """The format, compression and metadata of an output table."""

    name: str
    compressed: bool
    metadata: Mapping[str, str] | None = None
    is_hit_table: bool = False
    """Whether text formats write p-values and q-values with three significant digits."""

    @property
    def string_metadata(self) -> dict[str, str]:
        return {str(key): str(value) for key, value in (self.metadata or {}).items()}

    def create_writer(self, fields: Fields) -> _core.TableWriter:
        metadata = list(self.string_metadata.items())
        return _core.TableWriter(fields, self.name, self.compressed, self.is_hit_table, metadata)

    def add_arrow_schema(
        self, writer: _core.TableWriter, make_empty_frame: Callable[[], pl.DataFrame]
    ) -> None:
        """Add the Arrow schema of the frame from `make_empty_frame`, for Parquet only."""
        if self.name == "parquet":
            writer.add_metadata("ARROW:schema", _encode_arrow_schema(make_empty_frame()))


def _encode_arrow_schema(empty: pl.DataFrame) -> str:
    """Encode the schema from which readers restore types that Parquet lacks, such as Enum."""
    require_polars_threads("Parquet")
    stream = empty.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest()).getvalue()
    # The stream's first message is its schema: a marker, a length, and `length` bytes.
    length = int.from_bytes(stream[4:8], "little")
    return base64.b64encode(stream[: 8 + length]).decode()


def write_chunks(file: BinaryIO, writer: _core.TableWriter, batches: Iterable[_Pieces]) -> None:
    """Write the header, the encoded `batches` and the footer."""
    for chunks in itertools.chain([writer.encode_header()], batches):
        file.writelines(chunk.data for chunk in chunks)
    file.writelines(chunk.data for chunk in writer.finish(create_job()))
    escaped, dropped = writer.get_warnings()
    if escaped:
        names = format_list(map(repr, escaped))
        warn(f"tabs and line ends in cells were escaped as \\t and \\n: {names}")
    if dropped:
        names = format_list(map(repr, dropped))
        warn(f"other programs will drop the BED rows of sequences called {names}; rename them")


def write_frames(
    frames: pl.DataFrame | Iterable[pl.DataFrame],
    file: BinaryIO,
    format: TableFormat,
    make_empty_frame: Callable[[], pl.DataFrame] | None = None,
) -> None:
    """Write a frame or its batches. Without any batch, the last argument supplies the columns."""
    batches = iter([frames] if isinstance(frames, pl.DataFrame) else frames)
    if (first := next(batches, None)) is None:
        first = pl.DataFrame() if make_empty_frame is None else make_empty_frame()
    if not isinstance(first, pl.DataFrame):
        raise TypeError(f"expected a polars frame, or batches of one, not {type(first).__name__}")
    fields = [(name, _get_kind(dtype)) for name, dtype in first.schema.items()]
    if format.name == "parquet" and (not fields or FORMATTED in dict(fields).values()):
        _write_polars_parquet(pl.concat([first, *batches]), file, format)
        return
    writer = format.create_writer(fields)
    format.add_arrow_schema(writer, first.clear)
    write_chunks(file, writer, _encode_batches(writer, fields, itertools.chain([first], batches)))


def _write_polars_parquet(frame: pl.DataFrame, file: BinaryIO, format: TableFormat) -> None:
    """Write nested and temporal types with polars, buffered so that disk errors stay `OSError`."""
    frame.write_parquet(content := io.BytesIO(), metadata=format.string_metadata)
    file.write(content.getbuffer())


def _encode_batches(
    writer: _core.TableWriter, fields: Fields, batches: Iterator[pl.DataFrame]
) -> Iterator[_Pieces]:
    job, step = create_job(), _ROWS_PER_THREAD * get_thread_count()
    names = [name for name, _ in fields]
    for batch in batches:
        if batch.columns != names:
            actual = format_list(batch.columns)
            raise UsageError(f"a batch has the columns {actual}; expected {format_list(names)}")
        for start in range(0, len(batch), step):
            columns = zip(batch.get_columns(), fields, strict=True)
            parts = [
                to_core_column(column.slice(start, step), kind) for column, (_, kind) in columns
            ]
            yield writer.write(parts, job)


def _get_kind(dtype: pl.DataType) -> str:
    return _KINDS.get(dtype.base_type().__name__, FORMATTED)


def to_core_column(column: pl.Series, kind: str = "String") -> _Column:
    """Convert `column` for Rust, without polars' threads, which a forked child lacks."""
    actual = _get_kind(column.dtype)
    if kind in ("String", FORMATTED):
        return _encode_strings(column if actual == "String" else _format_values(column))
    if actual != kind and column.null_count() < len(column):
        raise UsageError(f"the column {column.name} is {kind} in one batch and {actual} in another")
    return _encode_numbers(column, _FLOATS.get(kind, np.int64))


def _encode_numbers(
    column: pl.Series, dtype: type[np.number]
) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Return the values and a null mask, which is empty if there are no nulls."""
    if not column.has_nulls():
        return np.ascontiguousarray(column.to_numpy(), dtype), np.empty(0, bool)
    nulls = column.is_null().to_numpy()
    values = np.zeros(len(column), dtype)
    values[~nulls] = column[np.flatnonzero(~nulls)].to_numpy()
    return values, nulls


def _encode_strings(column: pl.Series) -> tuple[Iterable[str | None], NDArray[np.uint32]]:
    """Dictionary-encode `column`: return the labels, and each row's label index."""
    rows = np.arange(len(column), dtype=np.uint32)
    if len(column) < _MIN_ENCODED_ROWS:
        return column.to_list(), rows
    column = column.rechunk()
    keys = column.rle_id() if column.dtype == pl.String else column.to_physical()
    codes, nulls = _encode_numbers(keys, np.int64)
    if len(nulls):
        codes[nulls] = codes.max() + 1
    # Select one representative row per code.
    representatives = np.full(codes.max() + 1, -1)
    representatives[codes] = rows
    used = representatives >= 0
    renumbered = (used.cumsum() - 1).astype(np.uint32)
    # Return a Series, which yields its strings in chunks; a list would materialize all of them.
    return column[representatives[used]], renumbered[codes]


def _format_values(column: pl.Series) -> pl.Series:
    """Format the values as polars does in CSV."""
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration):
        raise UsageError(f"the column {column.name} is {column.dtype}, which text cannot hold")
    lines = column.to_frame().write_csv(include_header=False, quote_style="never")
    return pl.Series([line or None for line in lines.split("\n")[:-1]], dtype=pl.String)
