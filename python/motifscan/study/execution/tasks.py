"""Tasks that each write one Parquet file, which is reused only if it is valid and up to date."""

import hashlib
import io
import json
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from ... import __version__
from ...errors import InputError, collect_warnings, describe_error
from ...files.output import open_file
from ...runtime.jobs import use_threads

# NFS can cache a failed lookup for 60 seconds.
NFS_TIMEOUT_SECONDS = 90.0
_POLL_SECONDS = 0.25
# A file embeds its SHA-256, which is computed with this placeholder in the digest field.
_BLANK_DIGEST = b"0" * 64
_DIGEST_PREFIX = b"motifscan-sha256:"


def compute_fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps([__version__, *parts], default=str).encode()).hexdigest()


@dataclass(frozen=True)
class TaskFile:
    """The result file of a task. `key` is the fingerprint of all inputs of its table."""

    directory: Path
    name: str
    key: str
    inputs: Sequence[Path] = ()
    """The input files whose paths may occur in messages."""

    @cached_property
    def path(self) -> Path:
        stem = hashlib.sha256(self.name.encode()).hexdigest()[:20]
        return self.directory / "tasks" / f"{stem}.parquet"

    def read_metadata(self) -> dict[str, Any] | None:
        """Return the stored warnings and seconds, or None if the file is missing, corrupt or stale."""
        try:
            content = self.path.read_bytes()
        except OSError:
            return None
        if content != _embed_checksum(content):
            return None
        metadata = json.loads(pl.read_parquet_metadata(io.BytesIO(content))["motifscan"])
        return dict(metadata) if metadata["key"] == self.key else None

    def scan_table(self) -> pl.LazyFrame:
        return pl.scan_parquet(self.path, glob=False)

    def read_table(self) -> pl.DataFrame:
        """Read the table, waiting for it in case another host wrote it."""
        if wait_for_task_files([self]):
            raise InputError(f"the {self.name} are missing; all workers must see the same files")
        return self.scan_table().collect()

    def write_table(self, table: pl.DataFrame, warnings: Sequence[str], seconds: float) -> None:
        messages = list(map(self.strip_directories, warnings))
        metadata = {"task": self.name, "key": self.key, "warnings": messages, "seconds": seconds}
        metadata["digest"] = (_DIGEST_PREFIX + _BLANK_DIGEST).decode()
        content = io.BytesIO()
        uncategorized = table.with_columns(pl.col(pl.Categorical).cast(pl.String))
        uncategorized.write_parquet(content, metadata={"motifscan": json.dumps(metadata)})
        with open_file(self.path) as file:
            file.write(_embed_checksum(content.getvalue()) or b"")

    def strip_directories(self, message: str) -> str:
        """Remove directories from the paths in `message`, because results are shared."""
        directories = {self.directory, *(path.parent for path in self.inputs)}
        for directory in sorted(directories, key=lambda directory: -len(directory.parts)):
            message = message.replace(f"{directory}{os.sep}", "")
        return message


def _embed_checksum(content: bytes) -> bytes | None:
    """Return `content` with its digest filled in, or None if it has no digest field."""
    head, marker, rest = content.rpartition(_DIGEST_PREFIX)
    if not marker:
        return None
    tail = rest[len(_BLANK_DIGEST) :]
    digest = hashlib.sha256(head + marker + _BLANK_DIGEST + tail).hexdigest()
    return head + marker + digest.encode() + tail


def wait_for_task_files(task_files: Sequence[TaskFile]) -> list[TaskFile]:
    """Poll until every file is valid. Return those missing after `NFS_TIMEOUT_SECONDS`."""
    deadline = time.monotonic() + NFS_TIMEOUT_SECONDS
    missing = [file for file in task_files if not file.read_metadata()]
    while missing and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        missing = [file for file in missing if not file.read_metadata()]
    return missing


type Failures = dict[str, str]


class Runnable(Protocol):
    """A callable for an executor. It takes a thread count and writes its `results`."""

    @property
    def results(self) -> list[TaskFile]: ...

    def __call__(self, threads: int) -> Failures: ...


@dataclass(frozen=True)
class Task(ABC):
    """A task whose result is one table."""

    result: TaskFile

    @abstractmethod
    def compute_table(self) -> pl.DataFrame: ...

    @property
    def results(self) -> list[TaskFile]:
        return [self.result]

    def __call__(self, threads: int) -> Failures:
        with use_threads(threads):
            return run_and_store(self.result, self.compute_table)


def run_and_store(
    result: TaskFile,
    compute_table: Callable[[], pl.DataFrame],
    warnings: Sequence[str] = (),
    seconds: float = 0,
) -> Failures:
    """Compute and write `result`, or return the error. `warnings` and `seconds` are carried over."""
    start_time = time.perf_counter() - seconds
    try:
        with collect_warnings() as new_warnings:
            table = compute_table()
        result.write_table(table, [*warnings, *new_warnings], time.perf_counter() - start_time)
    except Exception as error:
        return {result.name: describe_error(error).removeprefix(f"{result.name}: ")}
    return {}
