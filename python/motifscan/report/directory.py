"""A directory of results: tables, index.html, run.json and figures/, committed as a whole."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Self

import polars as pl

from ..errors import UsageError, get_run_warnings
from ..files.output import make_file_names, write_bytes, write_table
from ..motifs.motif import Motif
from ..motifs.svg import render_logos
from ..runtime import provenance
from ..runtime.paths import resolve_path
from ..runtime.transaction import Transaction, open_transaction
from .export import save_figures
from .page import write_html_report
from .sections import Section

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAGE_FILE, RECORD_FILE, FIGURE_DIRECTORY = "index.html", "run.json", "figures"


@dataclass(frozen=True)
class ResultDirectory:
    """The output directory of a public function with `threads`, which commits it on return.

    ::

        results = ResultDirectory.open(output, "activity", ["motifs.tsv", "motifs.meme"])
        ...  # Compute.
        convert(motifs, results.get_path("motifs.meme"))  # Any writer that uses `open_file`.
        results.write(title, conclusion, sections, tables={"motifs.tsv": table})

    run.json lists each file with its SHA-256. A rerun replaces or deletes only those files.
    """

    path: Path
    kind: str
    transaction: Transaction
    checksums: Mapping[str, str]
    """The checksum of each file of the previous run, by relative path."""
    declared_names: set[str] = field(default_factory=set)

    @classmethod
    def open(cls, output: str | os.PathLike[str], kind: str, names: Iterable[str] = ()) -> Self:
        """Raise before the computation if `names`, the page or the record cannot be written."""
        path, names = Path(output), [RECORD_FILE, *names, PAGE_FILE]
        for directory in (path, path / FIGURE_DIRECTORY):
            if directory.exists() and not directory.is_dir():
                raise UsageError(f"`output` {directory} is a file; expected a directory")
        if (path / "study.json").exists():
            raise UsageError(f"{path} contains a study; change `output`")
        with open_transaction() as transaction:
            results = cls(path, kind, transaction, _read_checksums(path, kind, names))
        results._declare_files(names)
        return results

    def get_path(self, name: str) -> Path:
        """Declare the file `name`, create its directory, and return the path to write it to."""
        path = self.path / name
        if name not in self.declared_names:
            self._declare_files([name])
        self.transaction.create_directory(path.parent)
        return path

    def write(
        self,
        title: str,
        conclusion: str,
        sections: Iterable[Section],
        *,
        tables: Mapping[str, pl.DataFrame] | None = None,
        figures: Mapping[str, Figure] | None = None,
        logos: Iterable[Motif] = (),
        record: Mapping[str, object] | None = None,
    ) -> None:
        """Write `tables` by file name, the figures, the page and run.json. Call this last.

        figures/ gets an SVG file for each figure in `sections`, each of the further `figures` and
        each of `logos`. `record` has further keys for run.json.
        """
        sections = list(sections)
        for name, table in (tables or {}).items():
            write_table(table, self.get_path(name))
        images = [image for section in sections for image in section.svg_figures]
        images += [(name, save_figures([item], "svg")) for name, item in (figures or {}).items()]
        images += [(f"logo_{m.id}", render_logos([m.to_logo()]).encode()) for m in logos]
        self._write_images(images)
        write_html_report(self.get_path(PAGE_FILE), title, conclusion, sections)
        self._write_record({"conclusion": conclusion, **(record or {})})
        self._delete_stale_files()

    def _declare_files(self, names: list[str]) -> None:
        paths = [self.path / name for name in names]
        self.transaction.declare_derived_outputs(paths, self._is_generated)
        self.declared_names.update(names)

    def _is_generated(self, path: Path) -> bool:
        checksum = self.checksums.get(path.relative_to(self.path).as_posix())
        return checksum is not None and checksum == _compute_checksum(path)

    def _write_images(self, images: list[tuple[str, bytes]]) -> None:
        self.transaction.create_directory(self.path / FIGURE_DIRECTORY)
        names = make_file_names([title for title, _ in images])
        for name, (_, svg) in zip(names, images, strict=True):
            write_bytes(svg, self.get_path(f"{FIGURE_DIRECTORY}/{name}.svg"))

    def _write_record(self, fields: Mapping[str, object]) -> None:
        staged = self.transaction.staged
        checksums = {
            name: _compute_checksum(temporary_path)
            for name in sorted(self.declared_names)
            if (temporary_path := staged.get(resolve_path(self.path / name)))
        }
        record = provenance.get_current_record() | {"command": self.kind, **fields}
        record |= {"warnings": get_run_warnings(), "files": checksums}
        write_bytes(f"{json.dumps(record, indent=2)}\n".encode(), self.get_path(RECORD_FILE))

    def _delete_stale_files(self) -> None:
        """Delete the unchanged files of the previous run that this run did not write."""
        for name in self.checksums:
            path = self.path / name
            is_replaced = resolve_path(path) in self.transaction.staged
            if not is_replaced and path.is_file() and self._is_generated(path):
                self.transaction.delete_output(path)


def _read_checksums(directory: Path, kind: str, names: Iterable[str]) -> dict[str, str]:
    """Return the checksums of the files that an earlier run of `kind` wrote to `directory`."""
    try:
        record = json.loads((directory / RECORD_FILE).read_bytes())
        if record["command"] != kind or not record.keys() >= {"version", "conclusion"}:
            return {}
        checksums = {name: str(checksum) for name, checksum in record.get("files", {}).items()}
    except OSError, ValueError, KeyError, TypeError, AttributeError:
        return {}
    # The record has no checksum of itself, and in version 0.2 it has none at all.
    for name in [RECORD_FILE] if "files" in record else names:
        if (directory / name).is_file():
            checksums[name] = _compute_checksum(directory / name)
    return {name: checksum for name, checksum in checksums.items() if _is_contained(name)}


def _is_contained(name: str) -> bool:
    path = PurePosixPath(name)
    return not path.is_absolute() and ".." not in path.parts


def _compute_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
