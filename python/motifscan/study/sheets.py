"""Reading and validation of a study's dataset and motif sheets."""

import difflib
import glob
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..errors import InputError, MotifscanError, collect_warnings, describe_error, format_list, warn
from ..files.table import TableSource, find_label_variants, read_table, to_column_key
from ..models.base import Model
from ..models.sources import ModelSource, read_models
from ..sequences.genome import EXAMPLES

KINDS = ("peaks", "selex", "pbm")
MAX_LISTED_ERRORS = 200

_REQUIRED_COLUMNS = ("dataset", "factor", "kind", "path")
_LEVEL_COLUMNS = ("platform", "experiment", "processing")
_SEQUENCE_COLUMNS = ("flank5", "flank3", "linker")
_OPTIONAL_COLUMNS = (*_LEVEL_COLUMNS, "genome", *_SEQUENCE_COLUMNS, "approved")
_OPTIONAL_MOTIF_COLUMNS = ("tool", "dataset", "split")
_MIN_TYPO_SIMILARITY = 0.75
_BOOLEANS = dict.fromkeys(("1", "true", "yes", "y"), True)
_BOOLEANS |= dict.fromkeys(("0", "false", "no", "n"), False)
_BUNDLED_PATTERN = re.compile(r"(?i)(jaspar|hocomoco|iupac):.")


@dataclass(frozen=True)
class DatasetRow:
    dataset: str
    factor: str
    kind: str
    paths: tuple[Path, ...]
    platform: str
    experiment: str
    processing: str | None
    genome: Path | None
    flank5: str
    flank3: str
    linker: str | None
    approved: bool | None
    """None if the cell is empty."""

    @property
    def files(self) -> list[Path]:
        return [*self.paths, self.genome] if self.genome else list(self.paths)

    def shares_data_with(self, other: DatasetRow) -> bool:
        experiments = {(row.factor, row.platform, row.experiment) for row in (self, other)}
        return len(experiments) == 1 or not set(self.paths).isdisjoint(other.paths)


@dataclass(frozen=True)
class ModelEntry:
    """A motif or model, with its provenance."""

    model: Model
    factor: str
    path: str
    """The path from the sheet, made relative."""
    files: tuple[Path, ...] = ()
    tool: str | None = None
    sources: tuple[DatasetRow, ...] = ()
    trained_on_all_data: bool = False
    """Whether it was trained on the test partition of its sources too."""
    order: int | None = None
    """Its 1-based position in the output of one tool run."""
    is_discovered: bool = False
    """Whether this study discovered it."""


@dataclass
class SheetReader:
    """Reads sheets, and collects all validation errors for one message."""

    errors: list[str] = field(default_factory=list)
    _dataset_names: set[str] = field(default_factory=set)
    _factors: set[str] = field(default_factory=set)

    def raise_if_invalid(self) -> None:
        if self.errors:
            lines = self.errors[:MAX_LISTED_ERRORS]
            lines += ["..."] * (len(self.errors) > MAX_LISTED_ERRORS)
            count = f"{len(self.errors):,} problem{'s' * (len(self.errors) > 1)}"
            raise InputError("\n  ".join([f"the study has {count}:", *lines]))

    def _read_rows(
        self, source: TableSource, required: tuple[str, ...], optional: tuple[str, ...]
    ) -> Iterator[tuple[str, dict[str, str]]]:
        """Yield the location and the non-empty cells of each valid row."""
        columns, expected = (*required, *optional), f"a header with {format_list(required)}"
        try:
            table = read_table(source, lambda keys: len(keys & {*columns}) > 1, expected)
        except (InputError, OSError) as error:
            self.errors.append(describe_error(error))
            return
        cells = table.cells.rename(to_column_key)
        if missing := [column for column in required if column not in cells]:
            self.errors.append(f"{table.label}: the header lacks {format_list(missing)}")
            return
        self._check_unknown_columns(table.label, cells.columns, columns)
        if cells.is_empty():
            self.errors.append(f"{table.label}: the sheet has no rows")
        for index, row in enumerate(cells.iter_rows(named=True)):
            filled = {column: text for column, text in row.items() if text}
            if "kind" in required:
                self._dataset_names.add(filled.get("dataset", ""))
                self._factors.add(filled.get("factor", ""))
            if empty := [column for column in required if column not in filled]:
                self.errors.append(f"{table.format_location(index)}: no {format_list(empty)}")
            elif any(re.search(r"[\x00-\x1f]", filled.get(column, "")) for column in columns):
                self.errors.append(
                    f"{table.format_location(index)}: a cell contains a tab or a line break"
                )
            else:
                yield table.format_location(index), filled

    def _check_unknown_columns(
        self, label: str, actual: Sequence[str], expected: Sequence[str]
    ) -> None:
        """Reject misspelt columns, whose defaults could test a motif on its training data."""
        absent = [column for column in expected if column not in actual]
        ignored = []
        for column in (column for column in actual if column not in expected):
            parts = re.split(r"[_.]", column)
            similar = difflib.get_close_matches(column, absent, 1, _MIN_TYPO_SIMILARITY)
            similar += [name for name in absent if name in parts or f"{name}s" in parts]
            if similar:
                self.errors.append(
                    f"{label}: unknown column {column!r}; rename it to {similar[0]}, "
                    "or to a dissimilar name to have it ignored"
                )
            else:
                ignored.append(column)
        if ignored:
            names = format_list(expected, 20)
            warn(f"{label}: ignored the columns {format_list(ignored)}; expected {names}")

    def resolve_paths(self, location: str, directory: Path, text: str) -> list[Path]:
        """Resolve `text` as a file name, else a semicolon-separated list, else a glob pattern."""
        if text in EXAMPLES:
            return [EXAMPLES[text]]
        path = directory / text
        if (path_type := _get_path_type(path)) is None:
            if ";" in text:
                parts = [part.strip() for part in text.split(";") if part]
                return [f for part in parts for f in self.resolve_paths(location, directory, part)]
            if matches := glob.glob(text, root_dir=directory):  # noqa: PTH207 (absolute patterns)
                matches.sort(key=_get_natural_sort_key)
                return [(directory / match).resolve() for match in matches]
            self.errors.append(f"{location}: there is no file {path}")
        elif path_type != "file" or not os.access(path, os.R_OK):
            self.errors.append(f"{location}: {path} is not a readable file")
        return [path.resolve()]

    def read_datasets(
        self, source: TableSource, genome: str | os.PathLike[str] | None
    ) -> list[DatasetRow]:
        directory, datasets = _get_base_directory(source), dict[str, DatasetRow]()
        default_genome = None
        if genome is not None:
            default_genome = self.resolve_paths("`genome`", Path(), os.fspath(genome))[0]
        for location, row in self._read_rows(source, _REQUIRED_COLUMNS, _OPTIONAL_COLUMNS):
            kind, approved = row["kind"].lower(), _BOOLEANS.get(row.get("approved", "").lower())
            row_genome = default_genome if kind == "peaks" else None
            if kind == "peaks" and "genome" in row:
                row_genome = self.resolve_paths(location, directory, row["genome"])[0]
            paths = tuple(self.resolve_paths(location, directory, row["path"]))
            dataset = DatasetRow(
                row["dataset"], row["factor"], kind, paths, row.get("platform", kind),
                row.get("experiment", row["dataset"]), row.get("processing"), row_genome,
                row.get("flank5", "").upper(), row.get("flank3", "").upper(), row.get("linker"), approved,
            )  # fmt: skip
            previous = datasets.get(dataset.dataset)
            checks = {
                f"kind must be one of {format_list(KINDS)}, not {row['kind']!r}": kind not in KINDS,
                f"approved must be yes or no, not {row.get('approved')!r}": "approved" in row and approved is None,
                "peaks need a genome; fill in the column or set `genome`": kind == "peaks" and row_genome is None,
                f"path matches {len(paths)} files; only SELEX can have several": kind != "selex" and len(paths) > 1,
                f"{dataset.dataset} is listed twice; only SELEX rows that differ in path alone may repeat":
                    previous and (kind != "selex" or replace(previous, paths=paths) != dataset),
            } | {
                f"{column} must consist of A, C, G and T, not {row[column]!r}": re.search("(?i)[^ACGT]", row[column])
                for column in _SEQUENCE_COLUMNS if column in row
            }  # fmt: skip
            self.errors += (f"{location}: {error}" for error, failed in checks.items() if failed)
            all_paths = dict.fromkeys((previous.paths if previous else ()) + paths)
            datasets[dataset.dataset] = replace(dataset, paths=tuple(all_paths))
        for column in ("platform", "processing"):
            for pair in find_label_variants(getattr(row, column) for row in datasets.values()):
                self.errors.append(f"the {column} is spelled both {pair}; use one spelling")
        return list(datasets.values())

    def _read_model_mapping(self, models: Mapping[str, ModelSource]) -> list[ModelEntry]:
        """Return the entries for `models`, which maps each factor to its models."""
        unknown = [factor for factor in models if factor not in self._factors]
        self.errors += (f"no dataset has the factor {factor!r}" for factor in unknown)
        return [
            ModelEntry(model, factor, factor)
            for factor, source in models.items()
            for model in read_models(source)
        ]

    def read_motif_sheet(
        self, source: TableSource | Mapping[str, ModelSource], datasets: list[DatasetRow]
    ) -> list[ModelEntry]:
        if isinstance(source, Mapping):
            return self._read_model_mapping(source)
        directory, entries = _get_base_directory(source), list[ModelEntry]()
        by_name = {row.dataset: row for row in datasets}
        loaded: dict[str, tuple[Sequence[Model], tuple[Path, ...]]] = {}
        listed: set[tuple[str, str]] = set()
        for location, row in self._read_rows(source, ("path", "factor"), _OPTIONAL_MOTIF_COLUMNS):
            path, factor, split = row["path"], row["factor"], row.get("split", "train").lower()
            cell = row.get("dataset", "")
            names = [cell] if cell in by_name else [name.strip() for name in cell.split(";")]
            if self._factors and factor not in self._factors:
                self.errors.append(f"{location}: no dataset has the factor {factor!r}")
            if split not in ("train", "all"):
                self.errors.append(f"{location}: split must be train or all, not {split!r}")
            if split == "all" and not cell:
                self.errors.append(f"{location}: split is all, but dataset names no training data")
            if (path, factor) in listed:
                self.errors.append(f"{location}: {path} is listed twice for {factor}")
            for name in dict.fromkeys(names):
                if name and self._dataset_names and name not in self._dataset_names:
                    self.errors.append(f"{location}: there is no dataset {name!r}")
            listed.add((path, factor))
            if path not in loaded:
                loaded[path] = self._load_models(location, directory, path)
            models, files = loaded[path]
            sources = tuple(by_name[name] for name in names if name in by_name)
            tool = row.get("tool")
            for order, model in enumerate(models, 1):
                entry = ModelEntry(model, factor, path, files, tool, sources, split == "all")
                # Only a file with source datasets is known to be one tool run and not a database.
                entries.append(replace(entry, order=order) if sources else entry)
        return _strip_common_directory(entries)

    def _load_models(
        self, location: str, directory: Path, text: str
    ) -> tuple[Sequence[Model], tuple[Path, ...]]:
        error_count = len(self.errors)
        sources: Sequence[str | Path] = [text]
        if not _BUNDLED_PATTERN.match(text):
            is_directory = _get_path_type(path := directory / text) == "directory"
            sources = [path] if is_directory else self.resolve_paths(location, directory, text)
        if len(self.errors) > error_count:
            return [], ()
        try:
            with collect_warnings() as messages:
                models = read_models(sources)
        except (MotifscanError, OSError) as error:
            self.errors.append(f"{location}: {describe_error(error)}")
            return [], ()
        for message in messages:
            warn(f"{location}: {message}")
        paths = (source for source in sources if isinstance(source, Path))
        files = (file for path in paths for file in [path, *sorted(path.rglob("*"))])
        return models, tuple(file.resolve() for file in files if file.is_file())


def _get_path_type(path: Path) -> str | None:
    """Return "file", "directory" or "other", or None if `path` is missing or too long."""
    try:
        if path.is_file():
            return "file"
        if path.is_dir():
            return "directory"
        return "other" if path.exists() else None
    except OSError:
        return None


def _get_base_directory(source: TableSource) -> Path:
    return Path(source).parent if isinstance(source, str | os.PathLike) else Path()


def _get_natural_sort_key(name: str) -> list[tuple[str, int]]:
    """Return a key that sorts cycle2 before cycle10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d*)", name)]


def _strip_common_directory(entries: list[ModelEntry]) -> list[ModelEntry]:
    """Remove the common directory from absolute paths, because results are shared."""
    parts = [part.strip() for entry in entries for part in entry.path.split(";")]
    directories = {Path(part).parent for part in set(parts) if Path(part).is_absolute()}
    if not directories:
        return entries
    prefix = os.path.commonprefix([f"{directory}{os.sep}" for directory in directories])
    prefix = prefix[: prefix.rfind(os.sep) + 1]
    pattern = re.compile(rf"(^|;\s*){re.escape(prefix)}")
    return [replace(entry, path=pattern.sub(r"\1", entry.path)) for entry in entries]


def format_record_path(path: str | os.PathLike[str]) -> str:
    """Return `path` for the study record: only the file name if it is absolute."""
    return Path(path).name if Path(path).is_absolute() else os.fspath(path)


def disambiguate_ids(entries: list[ModelEntry]) -> list[ModelEntry]:
    """Prefix an ID with its path if several paths use it, as happens with MEME-1."""
    id_path_pairs = {(entry.model.id, entry.path) for entry in entries}
    counts = Counter(model_id for model_id, _ in id_path_pairs)
    return [
        replace(e, model=e.model.with_id(f"{e.path}:{e.model.id}")) if counts[e.model.id] > 1 else e
        for e in entries
    ]
