"""Classification of a call's arguments as input and output paths, and checks of single paths."""

import errno
import os
import re
import stat
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

_OUTPUT_KEYWORDS = frozenset({"output", "report", "save", "figure", "oligos", "curves"})
# The values of these keywords are labels, even if a file has the same name.
LABEL_KEYWORDS = frozenset(
    {"by", "chromosomes", "format", "id", "method", "name", "select", "signal", "split", "where"}
)
_MAX_PATH_LENGTH = 4096
# Rust reads these files of a directory. Python's readers call `register_input` themselves.
_FASTA_NAME = re.compile(r"(?i).*\.(fa|fasta|fna|fsa)(\.\w+)?")
# A longer list is searched only if it starts with a path, since it may hold millions of sequences.
_MAX_MIXED_LIST_LENGTH = 64


def is_output_keyword(keyword: str) -> bool:
    return keyword in _OUTPUT_KEYWORDS or keyword.startswith("save_")


def list_output_paths(arguments: Mapping[str, object]) -> dict[str, Path]:
    """Return the output paths among `arguments` by keyword, without standard output."""
    return {
        keyword: Path(value)
        for keyword, value in arguments.items()
        if isinstance(value, str | os.PathLike)
        and is_output_keyword(keyword)
        and os.fspath(value) != "-"
    }


def list_input_paths(arguments: Mapping[str, object]) -> dict[Path, str]:
    """Return the keyword of each input file among `arguments`, by absolute path."""
    return {
        path: keyword
        for keyword, value in arguments.items()
        if value is not None and not is_output_keyword(keyword) and keyword not in LABEL_KEYWORDS
        for path in _iter_existing_paths(value)
    }


def _iter_existing_paths(value: object) -> Iterator[Path]:
    if isinstance(value, str | os.PathLike):
        text = "/dev/stdin" if os.fspath(value) == "-" else os.fspath(value)
        if not 0 < len(text) < _MAX_PATH_LENGTH or not (path := Path(text)).exists():
            return
        members = path.glob("*") if path.is_dir() else ()
        paths = [path, *(member for member in members if _FASTA_NAME.fullmatch(member.name))]
        yield from (path.absolute() for path in paths if path.is_file())
    elif isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        if len(items) <= _MAX_MIXED_LIST_LENGTH or any(_iter_existing_paths(next(iter(items)))):
            for item in items:
                yield from _iter_existing_paths(item)


def resolve_path(path: str | os.PathLike[str]) -> Path:
    """Resolve symbolic links. A loop raises no error here: the reader or writer reports it."""
    return Path(os.path.realpath(path))


def is_stream(path: Path) -> bool:
    """Return whether `path` is not a regular file. A symlink loop raises `OSError`."""
    if path.parent in (Path("/dev"), Path("/dev/fd")):
        return True
    try:
        return not stat.S_ISREG(path.stat().st_mode)
    except FileNotFoundError:
        return False


def check_permission(path: Path) -> None:
    """Raise `PermissionError` for a read-only file, which a rename would otherwise replace."""
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))


def check_writable(output: str | os.PathLike[str], *, creates_parents: bool = False) -> None:
    """Raise the error that writing the file `output` would raise."""
    path = Path(output)
    if os.fspath(output) == "-" or is_stream(path):
        return
    check_permission(path)
    directory = path.resolve().parent
    if creates_parents:
        directory = next(parent for parent in path.resolve().parents if parent.exists())
    try:
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
