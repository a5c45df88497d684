"""Attribution inputs: arrays, the files of other programs, importance tables and models."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ...alphabet import BASE_CODES
from ...errors import InputError, UsageError, format_list
from ...files.arrays import ChunkedArray, is_array_file, open_arrays
from ...files.table import load_frame_table, read_table
from ...models.sources import ModelSource
from ...sequences.codes import encode_sequences
from ...sequences.formats import one_hot
from ...sequences.genome import Genome
from ...sequences.options import RegionOptions
from ...sequences.regions import RegionSource, read_regions
from ...sequences.sources import SequenceSource, load_sequences
from ...variation.mutagenesis import importance
from .tracks import NON_BASE, Codes, Indices, Singles, Tracks

type AttributionSource = str | os.PathLike[str] | np.ndarray | pl.DataFrame | ModelSource

# The keys of ChromBPNet, BPNet and Fi-NeMo, hypothetical scores first.
_SCORE_KEYS = ("shap/seq", "projected_shap/seq", "hyp_scores", "contributions")
_ARRAY_SUFFIXES = {".npz", ".npy", ".h5", ".hdf5"}
_TABLE_SUFFIXES = {".tsv", ".csv", ".parquet", ".txt"}
_TABLE_COLUMNS = "sequence", "position", "base", "importance"
# With the right regions, only the variants of a personal genome differ from the reference.
_MAX_MISMATCH_FRACTION = 0.05


@dataclass(frozen=True)
class AttributionMaps:
    tracks: Tracks
    origins: pl.DataFrame
    """The `sequence` and `start` of each region."""
    hypothetical: ChunkedArray | None = None
    """The scores of all four bases, if the input is such an array."""


@contextlib.contextmanager
def open_attributions(
    source: AttributionSource,
    sequences: SequenceSource | np.ndarray | None,
    regions: RegionSource | None,
    genome: Genome | None,
) -> Iterator[AttributionMaps]:
    """Load the scores of the observed bases. The file stays open for `hypothetical`."""
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    if path and (is_array_file(path) or path.suffix.lower() in _ARRAY_SUFFIXES):
        with open_arrays(path) as arrays:
            scores = one_hot.select_array(arrays, _SCORE_KEYS, path)
            has_bases = sequences is None and any(key in arrays for key in one_hot.SEQUENCE_KEYS)
            yield _load_arrays(scores, path if has_bases else sequences, regions, genome)
    elif isinstance(source, pl.DataFrame) or (path and _TABLE_SUFFIXES & set(path.suffixes)):
        if sequences is not None or regions is not None:
            raise UsageError("an importance table has its bases; omit `sequences` and `regions`")
        yield _load_table(path or source)
    elif hasattr(source, "shape"):
        scores = ChunkedArray.from_array(np.asarray(source), "`attributions`")
        yield _load_arrays(scores, sequences, regions, genome)
    elif (sequences is None) == (regions is None):
        raise UsageError(
            "`attributions` is no npz, npy or HDF5 file, array or table, so it must be a model, "
            "which needs either `sequences` or `regions`"
        )
    else:
        model: Any = source
        inputs: Any = regions if sequences is None else sequences
        yield _load_table(importance(model, inputs, genome=genome))


def _load_arrays(
    scores: ChunkedArray, sequences: Any, regions: RegionSource | None, genome: Genome | None
) -> AttributionMaps:
    is_projected = len(scores.shape) == 2 and 0 not in scores.shape
    axis = None if is_projected else one_hot.find_base_axis(scores)
    shape = scores.shape[0], scores.shape[1 if axis is None else 3 - axis]
    windows = None if regions is None else read_regions(regions, width=shape[1])
    if windows is not None and len(windows) != shape[0]:
        raise InputError(
            f"`regions` has {len(windows):,} rows, but {scores.label} has {shape[0]:,}; expected "
            "one region per row (for ChromBPNet, its interpreted_regions.bed)"
        )
    origins = pl.DataFrame({"sequence": np.arange(shape[0]), "start": 0})
    if sequences is not None:
        codes, named_origins = _load_codes(sequences, genome, shape, scores.label)
        origins = origins if named_origins is None else named_origins
    if windows is not None:
        origins = windows.select("sequence", "start")
    if windows is not None and genome is not None:
        genome_codes = _fetch_codes(genome, origins, shape[1])
        codes = genome_codes if sequences is None else _validate_bases(codes, genome_codes)
    elif sequences is None:
        raise UsageError(
            f"{scores.label} has no sequences; provide `sequences`, or `regions` and `genome`"
        )
    offsets: Indices = np.arange(shape[0] + 1) * shape[1]
    tracks = Tracks(codes.ravel(), _project_scores(scores, axis, codes).ravel(), offsets)
    origins = origins.cast({"sequence": pl.String, "start": pl.Int64})
    return AttributionMaps(tracks, origins, None if axis is None else scores)


def _load_codes(
    source: Any, genome: Genome | None, shape: tuple[int, int], label: str
) -> tuple[Codes, pl.DataFrame | None]:
    """Return base codes of shape `shape`, and the origins of sequences that have names."""
    expected = f"{label} has {shape[0]:,} rows of {shape[1]:,} positions"
    is_file = isinstance(source, str | os.PathLike) and is_array_file(Path(source))
    if is_file or getattr(source, "ndim", 1) == 3:
        codes = one_hot.read_one_hot_codes(Path(source) if is_file else np.asarray(source))
        if codes.shape != shape:
            actual = f"{len(codes):,} rows of {codes.shape[1]:,} bases"
            raise InputError(f"the shapes differ: `sequences` has {actual}, but {expected}")
        return codes, None
    loaded = load_sequences(source, RegionOptions(genome=genome))
    if len(loaded) != shape[0] or (loaded.lengths != shape[1]).any():
        actual = f"{len(loaded):,} rows of {format_list(np.unique(loaded.lengths), 3)} bases"
        raise InputError(f"the shapes differ: `sequences` has {actual}, but {expected}")
    named = pl.DataFrame({"sequence": loaded.names, "start": 0})
    origins = named if loaded.regions is None else loaded.regions.select("sequence", "start")
    return encode_sequences(loaded).reshape(shape), origins


def _fetch_codes(genome: Genome, origins: pl.DataFrame, length: int) -> Codes:
    windows = origins.with_columns(end=pl.col("start") + length)
    loaded = load_sequences(windows, RegionOptions(genome=genome, strict=True))
    return encode_sequences(loaded).reshape(len(origins), length)


def _validate_bases(codes: Codes, genome_codes: Codes) -> Codes:
    mismatch_fraction = float(np.mean((codes != genome_codes) & (codes != NON_BASE)))
    if mismatch_fraction > _MAX_MISMATCH_FRACTION:
        raise InputError(
            f"{mismatch_fraction:.0%} of the bases differ from `genome` at `regions`; expected the "
            "regions of the rows, in their order and on the plus strand"
        )
    return codes


def _project_scores(array: ChunkedArray, axis: int | None, codes: Codes) -> Singles:
    """Return the score of each observed base, and 0 at other positions."""
    scores, start = np.zeros(codes.shape, np.float32), 0
    for chunk in array.iter_chunks():
        rows = slice(start, start + len(chunk))
        with np.errstate(over="ignore"):
            values = chunk.astype(np.float32, copy=False)
        if not (is_finite := np.isfinite(values)).all():
            index = np.argwhere(~is_finite)[0]
            raise InputError(
                f"{array.label} has {'NaN' if np.isnan(values[*index]) else 'an infinite value'} "
                f"in row {start + index[0]}; expected finite scores"
            )
        if axis is None:
            scores[rows] = values * (codes[rows] != NON_BASE)
        else:
            for base, base_values in enumerate(np.moveaxis(values, axis, 0)):
                scores[rows] += base_values * (codes[rows] == base)
        start = rows.stop
    return scores


def _load_table(source: Any) -> AttributionMaps:
    """Load the output of `importance`. A region ends where the positions are not consecutive."""
    expected = f"the columns {format_list(_TABLE_COLUMNS)} of `importance`"
    table = load_frame_table(source)
    if table is None or not set(table.cells.columns) >= set(_TABLE_COLUMNS):
        table = read_table(source, lambda keys: keys >= set(_TABLE_COLUMNS), expected)
    name, position, base, score = (table.find_column(key) or key for key in _TABLE_COLUMNS)
    bases = table.get_strings(base)
    is_base = (bases.str.len_bytes() == 1).fill_null(False)
    table.validate_rows(is_base, "expected a single base", base)
    rows = pl.select(
        sequence=table.get_strings(name),
        contig=table.get_strings(table.find_column("contig") or name),
        position=table.parse_numbers(position, "the position").cast(pl.Int64),
        base=bases,
        importance=table.parse_numbers(score, "the importance").fill_null(0).cast(pl.Float32),
    )
    if rows.is_empty():
        raise InputError(f"{table.label} has no rows; expected at least one")
    is_first = pl.col("sequence").ne_missing(pl.col("sequence").shift())
    is_first |= pl.col("position").diff().ne_missing(1)
    starts = rows.select(is_first).to_series().arg_true().to_numpy().astype(np.int64)
    codes = BASE_CODES[np.frombuffer(rows["base"].str.join().item().encode(), np.uint8)]
    scores = rows["importance"].to_numpy() * (codes != NON_BASE)
    origins = rows[starts].select(sequence="contig", start="position")
    return AttributionMaps(Tracks(codes, scores, np.append(starts, len(rows))), origins)
