"""Expected recognition rate (ERR) tables: the fraction of real windows that reach each score."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .. import _core, constants
from .._lazy import pl
from .._typing import Floats
from ..constants import Layout, Split, Strand
from ..errors import InputError, check_range, format_list, log, warn
from ..files.output import make_file_names, open_output, write_table
from ..files.text import Lines, read_text
from ..motifs.sources import MotifSource, Selection, read_motifs
from ..runtime.fork_safety import require_polars_threads
from ..runtime.jobs import get_thread_count
from ..runtime.public_api import public_api
from ..runtime.transaction import open_transaction
from ..sequences.background import Background, BackgroundSource, count_kmers
from ..sequences.collection import Sequences, create_read_job
from ..sequences.genome import GenomeSource, buffer_pipe
from ..sequences.options import AliasSource, RegionOptions
from ..sequences.sources import SequenceSource, get_source_name, open_sequences
from .weights import WeightOptions, Weights

MAX_RARE_ERR = 2e-5
"""A motif belongs in a collection if its best hit in the calibration has a lower ERR."""
FORMAT_VERSION = 1

_METADATA_KEY = "motifscan.err"
# Covers the rounding of weights to fixed point, and of MetArea's thresholds to text.
_DIST_TOLERANCE = 1e-6


@dataclass(frozen=True)
class ErrTable:
    """One motif's thresholds in descending order, and the ERR of each."""

    scores: Floats
    errs: Floats
    window_count: int | None
    """Windows in the calibration, counting each strand. None for `.dist` files."""
    max_err: float
    """The ERR up to which the table is complete."""
    digest: str
    """The fingerprint of the weights."""
    score_range: tuple[float, float]
    """The motif's minimum and maximum score."""

    def compute_log_errs(self, scores: Floats) -> Floats:
        """Return -log10 ERR of the highest threshold that each score reaches, or 0 if none."""
        columns = (self.scores, -np.log10(self.errs), scores)
        return _core.evaluate_step_function(
            *(np.ascontiguousarray(column, float) for column in columns)
        )

    def find_threshold(self, err: float) -> tuple[float, float] | None:
        """Return the lowest threshold whose ERR is at most `err`, and its ERR."""
        end = int(np.searchsorted(self.errs, err, side="right"))
        return (float(self.scores[end - 1]), float(self.errs[end - 1])) if end else None


class ErrTables(Mapping[str, ErrTable]):
    """ERR tables by motif identifier. Pass it as `calibration` to reuse it."""

    def __init__(self, tables: Mapping[str, ErrTable]) -> None:
        self._tables = dict(tables)

    def __getitem__(self, motif: str) -> ErrTable:
        return self._tables[motif]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)

    def compute_log_errs(self, ids: Iterable[str], best_scores: Iterable[Floats]) -> Floats:
        """Return -log10 ERR of `best_scores`, which has one row for each motif in `ids`."""
        with ThreadPoolExecutor(get_thread_count()) as pool:
            tables = (self[motif] for motif in ids)
            return np.array(list(pool.map(ErrTable.compute_log_errs, tables, best_scores)))

    def list_rare_motifs(self) -> list[str]:
        """List the motifs whose best hit in the calibration has an ERR below 2e-5."""
        return [
            motif
            for motif, table in self.items()
            if len(table.errs) and table.errs[0] < MAX_RARE_ERR
        ]

    def to_frame(self) -> pl.DataFrame:
        """Return all rows, with the columns `motif`, `score` and `err`."""
        row_counts = [len(table.scores) for table in self.values()]
        rows = np.repeat(np.arange(len(self), dtype=np.uint32), row_counts)
        return pl.DataFrame(
            {
                "motif": pl.Series(list(self), dtype=pl.Categorical)[rows],
                "score": np.concatenate([table.scores for table in self.values()]),
                "err": np.concatenate([table.errs for table in self.values()]),
            }
        )

    def save(self, output: str | os.PathLike[str]) -> None:
        """Write a Parquet file, or MetArea's format to a `.dist` file or a directory."""
        path = Path(output)
        if path.suffix == ".dist" and len(self) > 1:
            raise InputError(f"{path}: expected a directory for {len(self)} motifs, not a file")
        if path.suffix == ".dist":
            _write_dist(next(iter(self.values())), path)
        elif path.is_dir() or not path.suffix:
            paths = [path / f"{name}.dist" for name in make_file_names(list(self))]
            with open_transaction() as transaction:
                transaction.declare_derived_outputs(paths, _is_generated_dist_file, "save")
                transaction.create_directory(path)
                for table, table_path in zip(self.values(), paths, strict=True):
                    _write_dist(table, table_path)
        else:
            motifs = {
                motif: [len(t.scores), t.window_count, t.max_err, t.digest, t.score_range]
                for motif, t in self.items()
            }
            rows = self.to_frame()
            metadata = {
                "version": FORMAT_VERSION,
                "motifs": motifs,
                "checksum": _compute_checksum(motifs, rows),
            }
            write_table(rows, path, format="parquet", about={_METADATA_KEY: json.dumps(metadata)})


def _compute_checksum(motifs: Mapping[str, object], rows: pl.DataFrame) -> str:
    """Hash the content, because the Parquet pages have no checksum."""
    digest = hashlib.sha256(json.dumps(motifs).encode())
    for column in ("score", "err"):
        digest.update(rows[column].to_numpy().astype("<f8").tobytes())
    return digest.hexdigest()


type CalibrationSource = ErrTables | SequenceSource


@public_api(fork_safe=True)
def calibrate(
    motifs: MotifSource,
    calibration: CalibrationSource,
    *,
    max_err: float = constants.MAX_ERR,
    select: Selection = None,
    layout: Layout | None = None,
    background: BackgroundSource = None,
    order: int | None = None,
    pseudocount: float = WeightOptions.pseudocount,
    strand: Strand | None = None,
    genome: GenomeSource | None = None,
    width: int | None = None,
    top: int | None = None,
    chromosomes: Iterable[str] | None = None,
    split: Split | None = None,
    strict: bool = False,
    skip_missing: bool = False,
    region_format: str | None = None,
    signal: str | int | None = None,
    aliases: AliasSource = None,
    threads: int | None = None,
) -> ErrTables:
    """Count how often each motif's high scores occur in real sequences, or load such tables.

    Parameters
    ----------
    max_err
        The expected recognition rate (ERR) up to which the tables are computed.

    Returns
    -------
    ErrTables
        Accepted by every function as `calibration`.

    Examples
    --------
    >>> tables = ms.calibrate("jaspar:MA0139.2", "example:chr20")
    >>> len(ms.scan("jaspar:MA0139.2", "example:chr20", err=1e-4, calibration=tables))
    39
    """
    regions = RegionOptions.from_arguments(locals())
    weighting = WeightOptions.from_arguments(locals())
    if not isinstance(calibration, ErrTables) and regions.get_explicit_names():
        calibration = open_sequences(calibration, regions)
    selected = read_motifs(motifs, select=select, layout=layout)
    return resolve_err_tables(Weights(selected, weighting), calibration, max_err)


def resolve_err_tables(
    weights: Weights, calibration: CalibrationSource, max_err: float
) -> ErrTables:
    """Load or count the ERR tables, and validate them against `weights` and `max_err`."""
    check_range("the ERR", max_err, 0, 1, exclude_low=True)
    source = calibration if isinstance(calibration, ErrTables) else open_sequences(calibration)
    if isinstance(source, Path):
        saved = _load_tables(source, weights)
        source = buffer_pipe(source) if saved is None else saved
    tables = source if isinstance(source, ErrTables) else _count_tables(weights, source, max_err)
    ids = [motif.id for motif in weights.motifs]
    if missing := [motif for motif in ids if motif not in tables]:
        raise InputError(f"`calibration` has no ERR table for {format_list(missing)}")
    digests = zip(ids, weights.compute_digests(), strict=True)
    if mismatched := [motif for motif, digest in digests if tables[motif].digest != digest]:
        raise InputError(
            f"the ERR tables of {format_list(mismatched)} were computed with other weights; "
            "expected the same matrix, `pseudocount`, `background` and `strand`"
        )
    if truncated := [f"{m} ({tables[m].max_err:g})" for m in ids if tables[m].max_err < max_err]:
        raise InputError(
            f"the ERR tables of {format_list(truncated)} end below an ERR of {max_err:g}"
        )
    min_count = min(np.inf if (count := tables[m].window_count) is None else count for m in ids)
    problem = f"the calibration has only {min_count:,} windows for an ERR of {max_err:g}"
    if min_count * max_err < 1:
        raise InputError(f"{problem}; expected at least {np.ceil(1 / max_err):,.0f}")
    if min_count * max_err < 100:
        warn(f"{problem}, so the thresholds are approximate")
    return ErrTables({motif: tables[motif] for motif in ids})


def _count_tables(weights: Weights, sequences: Sequences | Path, max_err: float) -> ErrTables:
    """Count slightly past the threshold estimated from dinucleotides; retry incomplete tables."""
    estimate = Background(count_kmers(sequences, 2) + 1).symmetrize().frequencies.tolist()
    fractions = np.full(len(weights.motifs), 1.25 * max_err)
    digests = weights.compute_digests()
    ranges = list(zip(*weights.core.get_score_ranges(), strict=True))
    tables = {}
    while fractions.any():
        job = create_read_job(sequences, "Calibrating")
        rows = weights.core.compute_err_tables(
            weights.prepare_source(sequences), fractions.tolist(), estimate, job
        )
        for i in np.flatnonzero(fractions).tolist():
            scores, counts, window_count, is_complete = rows[i]
            errs = counts / max(window_count, 1)
            row_count = int(np.searchsorted(errs, max_err, side="right")) + 1
            if row_count <= len(errs) or is_complete or not window_count:
                columns = scores[:row_count].copy(), errs[:row_count].copy()
                motif = weights.motifs[i].id
                tables[motif] = ErrTable(*columns, window_count, max_err, digests[i], ranges[i])
                fractions[i] = 0
            else:
                fractions[i] *= min(1.5 * max_err / errs[-1], 20) if len(errs) else 20
    return ErrTables(tables)


def _load_tables(path: Path, weights: Weights) -> ErrTables | None:
    """Load saved tables. Return None if `path` contains another kind of data."""
    if path.is_dir() or ".dist" in path.suffixes:
        return _read_dist_files(path, weights)
    if not path.is_file():
        return None
    with path.open("rb") as file:
        if file.read(4) != b"PAR1":
            return None
    require_polars_threads("saved ERR tables")
    polars_errors = pl.exceptions.PolarsError, pl.exceptions.PanicException
    try:
        return _read_parquet(path)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, *polars_errors):
        raise _build_corrupt_error(path) from None


def _build_corrupt_error(path: Path) -> InputError:
    return InputError(f"{path}: the file is corrupt or contains no ERR tables")


def _read_parquet(path: Path) -> ErrTables:
    content = path.read_bytes()
    metadata = json.loads(pl.read_parquet_metadata(content)[_METADATA_KEY])
    if metadata["version"] > FORMAT_VERSION:
        versions = f"format {metadata['version']}, expected at most {FORMAT_VERSION}"
        raise InputError(f"{path}: written by a newer motifscan ({versions})")
    rows = pl.read_parquet(content, columns=["score", "err"])
    scores, errs = rows["score"].to_numpy(), rows["err"].to_numpy()
    tables, start = {}, 0
    for motif, entry in metadata["motifs"].items():
        row_count, window_count, max_err, digest, (low, high) = entry
        columns = scores[start : start + row_count], errs[start : start + row_count]
        tables[motif] = ErrTable(*columns, window_count, max_err, digest, (low, high))
        start += row_count
    if "checksum" in metadata:
        is_valid = metadata["checksum"] == _compute_checksum(metadata["motifs"], rows)
    else:
        is_valid = start == len(rows) and all(map(_is_plausible, tables.values()))
    if not is_valid:
        raise _build_corrupt_error(path)
    return ErrTables(tables)


def _is_plausible(table: ErrTable) -> bool:
    """Validate a table from version 0.1, which stored no checksum.

    Scores must descend, and ERRs must be ascending window counts divided by their total.
    """
    scores, errs = table.scores, table.errs
    if not (np.isfinite(scores).all() and ((errs > 0) & (errs <= 1)).all()):
        return False
    if (np.diff(scores) > 0).any() or (np.diff(errs) < 0).any():
        return False
    count = table.window_count
    return not count or np.array_equal(np.rint(errs * count) / count, errs)


def _read_dist_files(path: Path, weights: Weights) -> ErrTables:
    ids = [motif.id for motif in weights.motifs]
    if not path.is_dir() and len(ids) > 1:
        raise InputError(f"{path}: expected a directory of .dist files for {len(ids)} motifs")
    tables = {}
    score_ranges = zip(*weights.core.get_score_ranges(), strict=True)
    entries = zip(ids, make_file_names(ids), weights.compute_digests(), score_ranges, strict=True)
    for motif, name, digest, (low, high) in entries:
        candidates = [path / f"{name}.dist", path / f"{name}.dist.gz"] if path.is_dir() else [path]
        if file := next((p for p in candidates if p.exists() or p == path), None):
            relative_scores, log_errs = _read_dist_rows(file).T
            errs = 10**-log_errs
            scores = low + relative_scores * (high - low) - _DIST_TOLERANCE
            tables[motif] = ErrTable(scores, errs, None, errs[-1] * (1 + 1e-6), digest, (low, high))
    return ErrTables(tables)


def _read_dist_rows(path: Path) -> Floats:
    lines = Lines(path, read_text(path))
    rows = _core.parse_numeric_rows(lines.lines, 0, len(lines), 0, 3)
    if len(rows) < max(len(lines), 1) or rows.shape[1] != 2:
        index = len(rows) if rows.shape[1] == 2 else 0
        raise lines.make_error(index, "expected two numbers: a threshold and -log10 ERR")
    is_valid = (np.diff(rows, axis=0, prepend=[[1 + 1e-6, 99]]) <= 0) & (rows > -1e-6)
    if not is_valid.all():
        index = int(is_valid.all(axis=1).argmin())
        problem = f"expected descending thresholds (1 to 0) and -log10 ERRs, got {rows[index]}"
        raise lines.make_error(index, problem)
    return rows


def _is_generated_dist_file(path: Path) -> bool:
    """Recognize `_write_dist` by its number format, since the format allows no comment."""
    return re.fullmatch(rb"(-?\d+\.\d{16}\t-?\d+\.\d{16}\n)*+", path.read_bytes()) is not None


def _write_dist(table: ErrTable, path: Path) -> None:
    min_score, max_score = table.score_range
    relative_scores = (table.scores - min_score) / ((max_score - min_score) or 1)
    rows = zip(relative_scores.tolist(), (-np.log10(table.errs)).tolist(), strict=True)
    with open_output(path) as write:
        write("".join(f"{score:.16f}\t{log_err:.16f}\n" for score, log_err in rows).encode())


def describe_calibration(calibration: CalibrationSource | None) -> str:
    if calibration is None:
        log.info("`calibration` is not set, so ERRs are counted in the negatives")
    return "negatives" if calibration is None else get_source_name(calibration, "given")
