"""Streaming, atomic output: a file gets its final name only when it is complete."""

import contextlib
import errno
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from .. import _core
from .._lazy import pl
from ..errors import UsageError, check_choice, format_list
from ..runtime import provenance
from ..runtime.jobs import create_job
from ..runtime.paths import check_permission, is_stream
from ..runtime.public_api import public_api
from ..runtime.transaction import make_temporary_path, open_transaction
from .writer import TableFormat, write_frames

type Destination = str | os.PathLike[str] | None
type Frames = pl.DataFrame | Iterable[pl.DataFrame]

TABLE_FORMATS = {".tsv": "tsv", ".txt": "tsv", ".csv": "csv", ".parquet": "parquet"}


@public_api(fork_safe=True)
def write_table(
    frames: Frames,
    output: Destination = None,
    *,
    format: str | None = None,
    about: Mapping[str, str] | None = None,
    threads: int | None = None,
) -> None:
    """Write a frame, or the batches of one, as TSV, CSV or Parquet.

    In TSV and CSV, a cell with a quote, a line end or the separator is quoted, and text that a
    spreadsheet would run as a formula gets a leading apostrophe, which the readers remove.

    Parameters
    ----------
    frames
        A frame, or frames with the same columns.
    output
        The file; its suffix picks the format, and a further .gz compresses text with bgzip. By
        default TSV goes to standard output.
    format
        "tsv", "csv" or "parquet"; overrides the suffix.
    about
        Further keys and values for Parquet's metadata, where the key `motifscan` records the
        provenance. Text formats ignore them.

    Examples
    --------
    >>> ms.write_table(ms.thresholds("jaspar:CTCF"), "thresholds.tsv")
    """
    format = choose_format(output, format, TABLE_FORMATS, "tsv")
    about = {**provenance.get_file_metadata(frames), **(about or {})}
    with open_file(output) as file:
        write_frames(frames, file, TableFormat(format, is_compressed(output), about))


def make_file_names(labels: Sequence[str]) -> list[str]:
    """Return file names that are portable, and unique on case-insensitive file systems."""
    names: dict[str, str] = {}
    for index, label in enumerate(labels):
        name = re.sub(r"[^A-Za-z0-9._+-]|^[.-]", "_", label)[:100]
        while name.lower() in names:
            name += f"_{index + 1}"
        names[name.lower()] = name
    return list(names.values())


def choose_format(
    output: Destination, format: str | None, by_suffix: dict[str, str], default: str
) -> str:
    """Return `format` if it is set, else the format of the suffix of `output`."""
    path = Path(output or "-")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if format is None and suffix and suffix not in by_suffix:
        raise UsageError(f"{path}: cannot write {suffix}; use {format_list(by_suffix, 20)}")
    choices = dict.fromkeys([default, *by_suffix.values()])
    format_name = check_choice("format", format or by_suffix.get(suffix, default), choices)
    if format_name == "parquet" and is_compressed(output):
        raise UsageError(f"{path}: Parquet is already compressed; omit the suffix .gz")
    return format_name


def check_not_input(result: object, output: Destination) -> None:
    """Raise `UsageError` if `result` was computed from `output`. For methods that save a result."""
    with open_transaction({"output": output}, provenance.find_inputs({"result": result})):
        pass


def is_compressed(output: Destination) -> bool:
    return Path(output or "-").suffix.lower() == ".gz"


def write_bytes(content: bytes, output: Destination) -> None:
    with open_output(output) as write:
        write(content)


@contextlib.contextmanager
def open_output(output: Destination) -> Iterator[Callable[[bytes], object]]:
    """Yield a function that writes bytes, compressed if `output` ends in `.gz`."""
    with open_file(output) as file:
        if not is_compressed(output):
            yield file.write
            return
        yield lambda data: data and file.write(_core.compress_bgzip(data, create_job()))
        file.write(_core.compress_bgzip(b"", create_job()))


@contextlib.contextmanager
def open_file(output: Destination) -> Iterator[BinaryIO]:
    """Yield a temporary file, which the current transaction renames to `output` on success."""
    if output is None or os.fspath(output) == "-":
        if sys.stdout is None:
            raise OSError(errno.EBADF, "it is closed; write to a file instead", "standard output")
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    path = Path(output)
    if is_stream(path):
        # A pipe or a device cannot be replaced.
        with path.open("ab") as stream:
            yield stream
        return
    check_permission(path)
    target = path.resolve()
    temporary_path = make_temporary_path(target)
    try:
        with temporary_path.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary_path)
            yield file
        with open_transaction() as transaction:
            transaction.stage(target, temporary_path)
    except BaseException as error:
        with contextlib.suppress(OSError):
            temporary_path.unlink()
        if isinstance(error, OSError) and error.filename in (None, str(temporary_path)):
            raise OSError(error.errno, error.strerror or str(error), str(path)) from None
        raise
