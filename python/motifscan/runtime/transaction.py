"""The output transaction of a command or public function.

Declared outputs are staged under temporary names, and replace their targets together when the
outermost call returns. None may be an input. Other files, such as a study's checkpoints or
the scratch files of a user's model, are committed as soon as they are complete.
"""

import contextlib
import os
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import UsageError, format_list
from .paths import check_writable, is_stream, list_output_paths, resolve_path

_current: ContextVar[Transaction | None] = ContextVar("transaction", default=None)


@dataclass
class Transaction:
    inputs: dict[Path, str] = field(default_factory=dict)
    """The keyword of each input file, by absolute path; empty if no argument names it."""
    outputs: dict[Path, str] = field(default_factory=dict)
    """The keyword of each declared output, by resolved path, in commit order."""
    staged: dict[Path, Path | None] = field(default_factory=dict)
    """The temporary file that replaces each target, or None to delete the target."""
    created_directories: list[Path] = field(default_factory=list)

    def declare_output(self, path: Path, keyword: str = "output") -> None:
        """Defer the commit of `path`. Raise `UsageError` if it is an input or another output."""
        if is_stream(path):
            return
        other_keyword = self.outputs.setdefault(resolve_path(path), keyword)
        if other_keyword != keyword:
            raise UsageError(f"{path} is both `{other_keyword}` and `{keyword}`; use two paths")
        if path.is_file():
            for source, input_keyword in self.inputs.items():
                _check_distinct(path, keyword, source, input_keyword)

    def declare_derived_outputs(
        self, paths: Iterable[Path], is_generated: Callable[[Path], bool], keyword: str = "output"
    ) -> None:
        """Declare files whose names the user did not choose. Existing ones must pass `is_generated`."""
        unmanaged = []
        for path in paths:
            self.declare_output(path, keyword)
            check_writable(path, creates_parents=True)
            if os.path.lexists(path) and not (path.is_file() and is_generated(path)):
                unmanaged.append(path)
        if unmanaged:
            raise UsageError(
                f"this run would overwrite {format_list(unmanaged)}, which motifscan did not write "
                f"for this kind of result, or which changed since; change `{keyword}`, or move "
                f"{'these files' if unmanaged[1:] else 'this file'}"
            )

    def create_directory(self, path: Path) -> None:
        """Create `path` and its parents, which a rollback removes again."""
        missing = [parent for parent in (path, *path.parents) if not parent.exists()]
        self.created_directories += reversed(missing)
        path.mkdir(parents=True, exist_ok=True)

    def stage(self, target: Path, temporary_path: Path | None) -> None:
        """Replace `target` with `temporary_path`, or delete it: at the commit if it is declared."""
        if target not in self.outputs:
            _replace_files({target: temporary_path})
            return
        _remove_files([self.staged.get(target)])
        self.staged[target] = temporary_path

    def delete_output(self, path: Path) -> None:
        """Delete the file of an earlier run at the commit."""
        if not is_stream(path):
            self.declare_output(path, self.outputs.get(resolve_path(path), "output"))
            self.stage(resolve_path(path), None)

    def commit(self) -> None:
        _replace_files({path: self.staged[path] for path in self.outputs if path in self.staged})

    def roll_back(self) -> None:
        _remove_files(self.staged.values())
        for directory in reversed(self.created_directories):
            with contextlib.suppress(OSError):
                directory.rmdir()


@contextlib.contextmanager
def open_transaction(
    arguments: Mapping[str, object] | None = None, inputs: Mapping[Path, str] | None = None
) -> Iterator[Transaction]:
    """Join the current transaction, or start one that declares the outputs among `arguments`."""
    if (transaction := _current.get()) is not None:
        yield transaction
        return
    transaction = Transaction(dict(inputs or {}))
    token = _current.set(transaction)
    try:
        for keyword, path in list_output_paths(arguments or {}).items():
            transaction.declare_output(path, keyword)
            # These keywords can name a directory, which is created with its parents.
            check_writable(path, creates_parents=keyword == "output" or not path.suffix)
        yield transaction
        transaction.commit()
    except BaseException:
        transaction.roll_back()
        raise
    finally:
        _current.reset(token)


def register_input(path: Path) -> None:
    """Protect a file that no argument names: one in a directory, or listed in a sample sheet."""
    if (transaction := _current.get()) is None or path.absolute() in transaction.inputs:
        return
    transaction.inputs[path.absolute()] = ""
    if keyword := transaction.outputs.get(resolve_path(path)):
        _check_distinct(path, keyword, path, "")


def _check_distinct(output: Path, keyword: str, source: Path, input_keyword: str) -> None:
    if source.is_file() and output.samefile(source):
        role = f"`{input_keyword}`" if input_keyword else "an input"
        raise UsageError(
            f"{output} is both `{keyword}` and {role}, and would be overwritten; use two paths"
        )


def make_temporary_path(target: Path, suffix: str = "partial") -> Path:
    return target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.{suffix}")


def _replace_files(replacements: Mapping[Path, Path | None]) -> None:
    """Apply all replacements or none. Old and new files are never visible together."""
    renames: list[tuple[Path, Path]] = []
    if len(replacements) > 1 or None in replacements.values():
        previous = filter(Path.exists, reversed(list(replacements)))
        renames += [(target, make_temporary_path(target, "previous")) for target in previous]
    backups = [backup for _, backup in renames]
    renames += [(source, target) for target, source in replacements.items() if source]
    started_count = 0
    try:
        for source, destination in renames:
            started_count += 1
            source.replace(destination)
    except BaseException:
        # A single rename is atomic, and has no backup to restore.
        for source, destination in reversed(renames[:started_count] if renames[1:] else []):
            if not source.exists():
                destination.replace(source)
        raise
    _remove_files(backups)


def _remove_files(paths: Iterable[Path | None]) -> None:
    for path in filter(None, paths):
        with contextlib.suppress(OSError):
            path.unlink()
