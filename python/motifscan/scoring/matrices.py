"""Sequence-by-model score matrices: sparse counts, and labeled output files."""

import importlib.util
import os
import textwrap
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from .._typing import Integers
from ..errors import MotifscanError, UsageError
from ..files.columns import build_label_frame, number_duplicates
from ..files.hdf5 import create_hdf5
from ..files.output import open_output, write_table
from ..runtime import provenance
from ..runtime.fork_safety import require_polars_threads
from ..runtime.transaction import open_transaction
from ..sequences.collection import Sequences
from ..sequences.options import RegionOptions
from ..sequences.sources import load_sequences
from .engine import Engine

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_SUFFIXES = (".h5ad", ".mtx", ".mtx.gz")
_CELLS_PER_CHUNK = 1 << 22
# Matrix Market allows lines of 1,024 characters.
_MAX_COMMENT_LENGTH = 1000
_LABEL_HEADERS = {
    "rows": ("sequence", "sequence\tcontig\tstart\tend"),
    "columns": ("motif\tname",),
}


def is_matrix_file(output: str | os.PathLike[str] | None) -> bool:
    return str(output).lower().endswith(_SUFFIXES)


def validate_matrix_path(output: str | os.PathLike[str]) -> None:
    if not is_matrix_file(output):
        raise UsageError(f"{output}: expected .h5ad or .mtx; use `wide=True` for a table")
    if str(output).lower().endswith(".h5ad") and importlib.util.find_spec("anndata") is None:
        raise MotifscanError(
            "writing .h5ad needs the extra `anndata`: pip install 'motifscan-rs[anndata]'"
        )
    require_polars_threads("`output` of score_matrix()")
    if not str(output).lower().endswith(".h5ad"):
        path = Path(output)
        with open_transaction() as transaction:
            for axis in _LABEL_HEADERS:
                is_generated = partial(_is_label_table, axis)
                transaction.declare_derived_outputs([_get_label_path(path, axis)], is_generated)


def _get_label_path(matrix_path: Path, axis: str) -> Path:
    stem = matrix_path.name[: matrix_path.name.lower().rindex(".mtx")]
    return matrix_path.with_name(f"{stem}.{axis}.tsv")


def _is_label_table(axis: str, path: Path) -> bool:
    """Return whether `path` has exactly the columns that `write_matrix` writes for `axis`."""
    with path.open(errors="replace") as file:
        return file.readline(100).removesuffix("\n") in _LABEL_HEADERS[axis]


def build_count_matrix(engine: Engine, sequences: Sequences) -> csr_matrix:
    """Count the hits per sequence and model; 0 where a sequence has no valid window."""
    from scipy.sparse import csr_matrix

    motifs, counts = np.empty(0, np.int32), np.empty(0, np.int32)
    row_offsets: list[Integers] = [np.zeros(1, np.int64)]
    for batch in engine.iter_sparse_counts(sequences):
        offset = len(motifs)
        # Resizing in place needs half the memory of concatenating at the end.
        for buffer, part in ((motifs, batch.motifs), (counts, batch.counts)):
            buffer.resize(offset + len(part), refcheck=False)
            buffer[offset:] = part
        row_offsets.append(batch.row_offsets[1:] + offset)
    if not engine.has_only_motifs:
        motifs = np.searchsorted(engine.matrix_offsets, motifs, side="right").astype(np.int32) - 1
    matrix = csr_matrix(
        (counts, motifs, np.concatenate(row_offsets)), (len(sequences), len(engine.models))
    )
    matrix.sum_duplicates()
    return matrix


def build_empty_matrix(arguments: Mapping[str, Any]) -> Any:
    """Build the result of `score_matrix` without motifs: a row per sequence, and no column."""
    from scipy.sparse import csr_matrix

    sequences = load_sequences(arguments["sequences"], RegionOptions.from_arguments(arguments))
    matrix = np.empty((len(sequences), 0), np.float32)
    if arguments["output"] is not None:
        write_matrix(matrix, sequences, build_label_frame([], []), arguments["output"])
    return csr_matrix(matrix, dtype=np.int32) if arguments["sparse"] else matrix


def write_matrix(
    matrix: Any, sequences: Sequences, models: pl.DataFrame, output: str | os.PathLike[str]
) -> None:
    """Write `matrix` with its row and column labels."""
    rows = sequences.names.to_frame()
    if sequences.regions is not None:
        loci = sequences.regions.select(
            pl.format("{}:{}-{}", "sequence", "start", "end")
        ).to_series()
        names = sequences.names if sequences.names.is_unique().all() else loci
        contigs = pl.col("sequence").alias("contig")
        rows = sequences.regions.select(names.alias("sequence"), contigs, "start", "end")
    if not rows["sequence"].is_unique().all():
        rows = rows.with_columns(sequence=pl.Series(number_duplicates(rows["sequence"].to_list())))
    path = Path(output)
    if path.suffix.lower() == ".h5ad":
        _write_labeled_h5ad(matrix, rows, models, path)
        return
    _write_matrix_market(matrix, path)
    write_table(rows, _get_label_path(path, "rows"))
    write_table(models, _get_label_path(path, "columns"))


def _write_labeled_h5ad(matrix: Any, rows: pl.DataFrame, models: pl.DataFrame, path: Path) -> None:
    import pandas as pd

    def to_pandas(frame: pl.DataFrame) -> Any:
        index, *columns = frame.with_columns(pl.col(pl.Categorical).cast(pl.String).fill_null(""))
        series = {
            column.name: pd.array(
                column.to_list(), "category" if column.dtype == pl.String else np.int64
            )
            for column in columns
        }
        return pd.DataFrame(series, pd.Index(index.to_list(), dtype=object))

    parts = {
        "X": matrix,
        "obs": to_pandas(rows),
        "var": to_pandas(models),
        "uns": {provenance.METADATA_KEY: provenance.format_record()},
    }
    write_h5ad(parts, path)


def write_h5ad(parts: dict[str, Any], path: Path) -> None:
    """Write the `parts` of an AnnData, such as X and obs."""
    import anndata

    with create_hdf5(path) as store:
        store.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
        for name, part in parts.items():
            anndata.io.write_elem(store, name, part)


def _write_matrix_market(matrix: Any, path: Path) -> None:
    """Write the non-zero cells. R's `Matrix::readMM` reads only the coordinate format."""
    from scipy.sparse import coo_matrix

    is_dense = isinstance(matrix, np.ndarray)
    row_count, column_count = matrix.shape
    record = textwrap.wrap(provenance.format_record(), _MAX_COMMENT_LENGTH, drop_whitespace=False)
    header = [
        f"%%MatrixMarket matrix coordinate {'real' if is_dense else 'integer'} general",
        *(f"% {line}" for line in record),
        f"{row_count} {column_count} {np.count_nonzero(matrix) if is_dense else matrix.nnz}\n",
    ]
    step = max(_CELLS_PER_CHUNK // max(column_count, 1), 1)
    with open_output(path) as write:
        write("\n".join(header).encode())
        for start in range(0, row_count, step):
            chunk = coo_matrix(matrix[start : start + step])
            entries = {"row": chunk.row + start + 1, "column": chunk.col + 1, "value": chunk.data}
            write(pl.DataFrame(entries).write_csv(include_header=False, separator=" ").encode())
