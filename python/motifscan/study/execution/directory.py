"""The output directory of a study: its record and its result tables."""

import contextlib
import importlib.metadata
import json
import os
import platform
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from ... import __version__
from ...errors import InputError, UsageError, format_list
from ...files.columns import cast_labels
from ...files.output import open_file
from ...files.table import scan_parquet
from ...runtime.paths import check_writable
from ...runtime.public_api import public_api
from .checksums import compute_checksums
from .lock import lock_directory

FORMAT, VERSION = "motifscan-study", 3
RECORD_FILE = "study.json"
_CHECKSUM_FILE = "tasks/checksums.json"
_STAGING_DIRECTORY = "tasks/.results.partial"
_VERSION_2_FILES = (
    "agreement.parquet",
    "approval.parquet",
    "wins.parquet",
    "transfer.parquet",
    "first_motifs.parquet",
    "approved.meme",
    "discovered.meme",
)
_VERSION_3_FILES = ("tuning.parquet", "positions.parquet")
_RESULT_FILES = (
    "metrics.parquet",
    "ranks.parquet",
    "motifs.parquet",
    "datasets.parquet",
    "best.parquet",
    "tools.parquet",
    "models.parquet",
    *_VERSION_3_FILES,
    "best.meme",
    "index.html",
    *_VERSION_2_FILES,
)
_OUTPUTS = (RECORD_FILE, "tasks", *_RESULT_FILES)


@dataclass(frozen=True)
class Study:
    """A finished study. Its tables are read on access."""

    directory: Path
    record: dict[str, Any]
    """Versions, options, input checksums, failures, warnings and times."""

    def table(self, name: str) -> pl.DataFrame:
        """Read the table `name`, such as "motifs" for motifs.parquet."""
        if name not in self.record["tables"]:
            tables = format_list(self.record["tables"], 20)
            raise UsageError(f"this study has no table {name!r}; expected one of {tables}")
        return cast_labels(scan_parquet(self.directory / f"{name}.parquet").collect())

    @property
    def metrics(self) -> pl.DataFrame:
        return self.table("metrics")

    @property
    def ranks(self) -> pl.DataFrame:
        return self.table("ranks")

    @property
    def best(self) -> pl.DataFrame:
        return self.table("best")

    @property
    def agreement(self) -> pl.DataFrame:
        return self.table("agreement")

    @property
    def approval(self) -> pl.DataFrame:
        return self.table("approval")

    @property
    def failures(self) -> dict[str, str]:
        """The error message of each failed task."""
        return dict(self.record["failures"])


class StudyError(InputError):
    """Raised if any task failed. `study` has the results of the other tasks."""

    def __init__(self, study: Study) -> None:
        lines = [f"{task}: {reason}" for task, reason in study.failures.items()]
        header = f"{len(lines):,} failed, and all other results are in {study.directory}:"
        super().__init__("\n  ".join([header, *lines]))
        self.study = study

    def __reduce__(self) -> tuple[type[StudyError], tuple[Study]]:
        return type(self), (self.study,)


@public_api()
def read(folder: str | os.PathLike[str]) -> Study:
    """Open a finished study.

    Parameters
    ----------
    folder
        The study's output directory.

    Returns
    -------
    Study

    Examples
    --------
    >>> ms.study.example("demo")
    >>> _ = ms.study.run("demo/datasets.csv", "demo/motifs.csv", "results")
    >>> ms.study.read("results").failures
    {}
    """
    record = _read_record(Path(folder))
    if record is None:
        raise InputError(f"{Path(folder) / RECORD_FILE}: corrupt, or not the record of a study")
    if not record["finished"]:
        raise InputError(f"{folder}: the study was interrupted; run it again to resume")
    return Study(Path(folder), record)


def _create_record(kind: str, options: Mapping[str, Any]) -> dict[str, Any]:
    versions = {"motifscan": __version__, "python": platform.python_version()}
    versions |= {name: importlib.metadata.version(name) for name in ("numpy", "polars")}
    header = {"format": FORMAT, "version": VERSION, "kind": kind, "finished": False}
    return {**header, "versions": versions, "options": dict(options), "inputs": {}, "files": []}


def _read_record(directory: Path) -> dict[str, Any] | None:
    """Return the study record, or None if the file is corrupt or of another format."""
    path = directory / RECORD_FILE
    try:
        record = json.loads(path.read_bytes())
        if record["format"] == FORMAT and record["version"] > VERSION:
            version = record["versions"]["motifscan"]
            raise InputError(f"{path}: written by a newer motifscan ({version}); please upgrade")
        if record["format"] == FORMAT and record.keys() >= {"kind", "finished", "inputs"}:
            return dict(record)
    except json.JSONDecodeError, UnicodeError, KeyError, TypeError:
        pass
    return None


@dataclass
class StudyDirectory:
    """The output directory of a running study."""

    path: Path
    record: dict[str, Any]

    @classmethod
    @contextlib.contextmanager
    def open(
        cls, output: str | os.PathLike[str], kind: str, options: Mapping[str, Any]
    ) -> Iterator[StudyDirectory]:
        """Lock `output` for this run. Raise if the study would overwrite unmanaged files."""
        directory = cls(Path(output).resolve(), _create_record(kind, options))
        directory.path.mkdir(parents=True, exist_ok=True)
        with lock_directory(directory.path, os.fspath(output)):
            directory._validate_contents(os.fspath(output))
            for path in directory._list_existing(_OUTPUTS):
                check_writable(path)
            (directory.path / "tasks").mkdir(exist_ok=True)
            directory._remove_partial_files()
            try:
                yield directory
            finally:
                directory._remove_partial_files()

    def _list_existing(self, names: Iterable[str]) -> list[Path]:
        return [self.path / name for name in sorted(names) if (self.path / name).exists()]

    def _validate_contents(self, label: str) -> None:
        """Raise if the directory has conflicting files. Previous results stay readable."""
        has_record = (self.path / RECORD_FILE).exists()
        previous = _read_record(self.path) if has_record else None
        if previous is None:
            # A checksum cache identifies a study whose record is corrupt.
            is_study = has_record and (self.path / _CHECKSUM_FILE).exists()
            unmanaged = [] if is_study else self._list_existing(_OUTPUTS)
        elif previous["kind"] != self.record["kind"]:
            kind = previous["kind"]
            raise UsageError(f"{label} contains the results of `study {kind}`; change `output`")
        elif "files" in previous:
            unmanaged = self._list_existing(set(_RESULT_FILES) - set(previous["files"]))
        else:
            added = {1: _VERSION_2_FILES + _VERSION_3_FILES, 2: _VERSION_3_FILES}
            unmanaged = self._list_existing(added.get(previous["version"], ()))
        if unmanaged:
            names = format_list(path.name for path in unmanaged)
            raise UsageError(f"{label}: the study would overwrite {names}; change `output`")
        if previous is None:
            self._write_record(self.record)

    def _remove_partial_files(self) -> None:
        """Remove the partial files of a killed run or worker."""
        shutil.rmtree(self.path / _STAGING_DIRECTORY, ignore_errors=True)
        for pattern in (f".{RECORD_FILE}.*.partial", "tasks/.*.partial"):
            for partial in self.path.glob(pattern):
                partial.unlink(missing_ok=True)

    def _write_record(self, record: Mapping[str, Any]) -> None:
        with open_file(self.path / RECORD_FILE) as file:
            file.write(json.dumps(record, indent=1, default=str).encode())

    def record_checksums(self, files: Iterable[Path]) -> dict[Path, str]:
        """Return the SHA-256 of each input file, and add it to the record."""
        paths = list(dict.fromkeys(files))
        if conflicts := [p for p in paths if p.parent == self.path and p.name in _OUTPUTS]:
            raise UsageError(f"{conflicts[0]} is an input, and the study would overwrite it")
        checksums = compute_checksums(paths, self.path / _CHECKSUM_FILE)
        for path, digest in checksums.items():
            self.record["inputs"][os.path.relpath(path, self.path)] = digest
        return checksums

    @contextlib.contextmanager
    def stage_results(self, **metadata: Any) -> Iterator[Path]:
        """Yield a staging directory, whose files replace the previous results on success."""
        staging = self.path / _STAGING_DIRECTORY
        staging.mkdir()
        yield staging
        tables = sorted(file.stem for file in staging.glob("*.parquet"))
        # Mark the study as unfinished while old and new files are mixed.
        self._write_record(self.record | {"files": list(_RESULT_FILES)})
        for name in _RESULT_FILES:
            if (staging / name).exists():
                (staging / name).replace(self.path / name)
            else:
                (self.path / name).unlink(missing_ok=True)
        files = [path.name for path in self._list_existing(_RESULT_FILES)]
        completion = {"tables": tables, "files": files, "finished": True}
        self._write_record(self.record | metadata | completion)

    def read_study(self) -> Study:
        study = read(self.path)
        if study.failures:
            raise StudyError(study)
        return study
