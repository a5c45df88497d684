"""Counts of cells by peaks, with their regions and cells, from each supported source."""

import os
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
import pandas as pd
import polars as pl
from scipy.sparse import csr_array, issparse

from ...errors import InputError, UsageError, format_list, log
from ...files.frames import to_polars_frame
from ...files.table import Row, Table, TextTable, concat_tables
from ...sequences.formats.intervals import read_intervals
from ...sequences.formats.layouts import REGION_PATTERN
from ...sequences.genome import resolve_path
from ...sequences.options import RegionOptions
from ...sequences.regions import RegionSource, read_untrimmed_regions
from ..count_table import CountTable, has_coordinate_columns
from .blocks import Blocks, validate_shape
from .matrix_market import read_matrix_market

_PEAK_TYPE = "Peaks"


@dataclass(frozen=True)
class CellCounts:
    blocks: Blocks
    regions: pl.DataFrame
    """The peaks, with their `column` in `blocks`. Other columns are genes, in a multiome."""
    obs: Any = None
    """A pandas frame of the cells, indexed by barcode, if the source names them."""
    embeddings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class CountReader:
    """Opens a source. `regions` override the source's own, and files close with `resources`."""

    regions: RegionSource | None
    layer: str | None
    options: RegionOptions
    resources: ExitStack

    def read_source(self, source: Any) -> CellCounts:
        if isinstance(source, anndata.AnnData):
            return self._read_anndata(source)
        path = resolve_path(source) if isinstance(source, str | os.PathLike) else None
        if path and path.is_file() and (h5py.is_hdf5(path) or path.suffix in (".h5", ".h5ad")):
            return self._read_hdf5(path)
        self._reject_layer()
        if path and path.is_dir():
            return self._read_10x_directory(path)
        if path and ".mtx" in path.name.lower():
            regions = self._require_regions(str(path))
            return CellCounts(read_matrix_market(path, len(regions), self.resources), regions)
        if issparse(source) or (isinstance(source, np.ndarray) and source.ndim == 2):
            regions = self._require_regions("the matrix")
            matrix = source if source.shape[1] == len(regions) != source.shape[0] else source.T
            validate_shape("the matrix", matrix.shape, len(regions))
            return CellCounts(Blocks.from_matrix("the matrix", matrix, self.resources), regions)
        return self._read_table(CountTable.from_source(source))

    def _reject_layer(self) -> None:
        if self.layer is not None:
            raise UsageError(f"`layer={self.layer!r}` applies only to AnnData and .h5ad files")

    def _require_regions(self, label: str) -> pl.DataFrame:
        if self.regions is None:
            raise UsageError(f"{label} has no coordinates; `regions` must list its peaks in order")
        return read_untrimmed_regions(self.regions, self.options).with_row_index("column")

    def _read_features(self, features: Table) -> pl.DataFrame:
        """Return the regions among `features`, which have coordinates or names like chr1:1-500."""
        is_peak = pl.repeat(True, len(features.cells), eager=True)
        if type_column := features.find_column("feature_types", "feature_type"):
            has_peak_type = features.get_strings(type_column).eq_missing(_PEAK_TYPE)
            is_peak = has_peak_type if has_peak_type.any() else is_peak
        columns, features = is_peak.arg_true().alias("column"), features.filter(is_peak)
        if not is_peak.all():
            log.info(f"{features.label}: {len(columns):,} of {len(is_peak):,} features are peaks")
        if self.regions is not None:
            regions = self._require_regions(features.label).drop("column")
            if len(regions) != len(columns):
                raise InputError(
                    f"{features.label}: the matrix has {len(columns):,} peaks, but `regions` has "
                    f"{len(regions):,}; expected one region per peak, in the same order"
                )
            return regions.with_columns(columns)
        names = features.cells.select(pl.col(pl.String)).head(1)
        if strings := [name.name for name in names if name.str.contains(REGION_PATTERN).any()]:
            features = replace(features, cells=features.cells.select(region=strings[0]))
        elif not has_coordinate_columns(features):
            raise InputError(
                f"{features.label}: expected peaks with names such as chr1:100-600, but found "
                f"{format_list(names.row(0) if len(names) else [], 3)}; set `regions`"
            )
        return read_intervals(features, self.options).with_columns(columns)

    def _choose_layer(self, label: str, layers: Any) -> str | None:
        names = [name for name in layers if name is not None]
        if self.layer is None and "counts" in names:
            log.info(f"{label}: reading the layer 'counts'; `layer='X'` reads X")
            return "counts"
        if self.layer not in (None, "X", *names):
            raise InputError(
                f"{label}: `layer={self.layer!r}` is none of {format_list(['X', *names])}"
            )
        return None if self.layer == "X" else self.layer

    def _read_anndata(self, data: Any) -> CellCounts:
        layer = self._choose_layer("the AnnData", data.layers)
        matrix = data.X if layer is None else data.layers[layer]
        embeddings = {key: v.copy() for key, v in data.obsm.items() if isinstance(v, np.ndarray)}
        return self._combine_parts("the AnnData", matrix, data.obs.copy(), data.var, embeddings)

    def _read_hdf5(self, path: Path) -> CellCounts:
        try:
            file = self.resources.enter_context(h5py.File(path))
            return (
                self._read_10x_file(path, file) if "matrix" in file else self._read_h5ad(path, file)
            )
        except (OSError, KeyError) as error:
            raise InputError(f"{path}: not a complete AnnData or 10x file ({error})") from None

    def _read_h5ad(self, path: Path, file: Any) -> CellCounts:
        # anndata.read_h5ad loads every layer, even in backed mode.
        layer = self._choose_layer(str(path), file.get("layers", {}))
        matrix = file["X" if layer is None else f"layers/{layer}"]
        if isinstance(matrix, h5py.Group):
            matrix = anndata.io.sparse_dataset(matrix)
        arrays = file.get("obsm", {}).items()
        embeddings = {key: array[:] for key, array in arrays if isinstance(array, h5py.Dataset)}
        obs, var = (anndata.io.read_elem(file[name]) for name in ("obs", "var"))
        return self._combine_parts(str(path), matrix, obs, var, embeddings)

    def _combine_parts(
        self, label: str, matrix: Any, obs: Any, var: Any, embeddings: dict[str, Any]
    ) -> CellCounts:
        if matrix is None:
            raise InputError(f"{label}: X is empty; set `layer`")
        names = pl.Series("row names", list(map(str, var.index)), pl.String)
        features = to_polars_frame(var.reset_index(drop=True))
        assert features is not None
        regions = self._read_features(Table(label, pl.DataFrame([names, *features])))
        validate_shape(label, matrix.shape, len(var))
        return CellCounts(
            Blocks.from_matrix(label, matrix, self.resources), regions, obs, embeddings
        )

    def _read_10x_file(self, path: Path, file: Any) -> CellCounts:
        self._reject_layer()
        group = file["matrix"]
        features = {key: group["features"][key][:].astype(str) for key in ("id", "feature_type")}
        regions = self._read_features(Table(str(path), pl.DataFrame(features)))
        peak_count, cell_count = map(int, group["shape"])
        validate_shape(str(path), (cell_count, peak_count), len(features["id"]))
        offsets = group["indptr"][:]

        def read_rows(rows: slice) -> csr_array:
            starts = offsets[rows.start : rows.stop + 1]
            entries = slice(starts[0], starts[-1])
            arrays = group["data"][entries], group["indices"][entries], starts - starts[0]
            return csr_array(arrays, (rows.stop - rows.start, peak_count))

        obs = _build_obs(str(path), group["barcodes"][:].astype(str).tolist(), cell_count)
        return CellCounts(Blocks(str(path), (cell_count, peak_count), read_rows), regions, obs)

    def _read_10x_directory(self, directory: Path) -> CellCounts:
        matrix_path = _find_file(directory, "matrix.mtx")
        feature_path = _find_file(directory, "features.tsv", "peaks.bed")
        features = _read_headerless(feature_path, 3)
        is_bed = ".bed" in feature_path.name
        titles = ["chrom", "start", "end"] if is_bed else ["id", "name", "feature_type"]
        regions = self._read_features(features.rename_columns(titles))
        blocks = read_matrix_market(matrix_path, len(features.cells), self.resources)
        barcodes = _read_headerless(_find_file(directory, "barcodes.tsv"), 1)
        obs = _build_obs(barcodes.label, barcodes.cells["1"].to_list(), blocks.shape[0])
        return CellCounts(blocks, regions, obs)

    def _read_table(self, counts: CountTable) -> CellCounts:
        label, values = counts.table.label, counts.parse_values()
        counts.validate_counts(values, (values >= 0) & (values % 1 == 0), "an integer >= 0")
        if self.regions is None:
            regions = counts.read_regions(self.options).with_row_index("column")
        else:
            regions = self._require_regions(label)
        validate_shape(label, (values.shape[1], len(values)), len(regions))
        obs = _build_obs(label, counts.sample_names, values.shape[1])
        return CellCounts(Blocks.from_matrix(label, values.T, self.resources), regions, obs)


def _find_file(directory: Path, *names: str) -> Path:
    """Return the one file with the first of `names` that occurs. GEO prefixes them."""
    for name in names:
        paths = sorted([*directory.glob(f"*{name}"), *directory.glob(f"*{name}.gz")])
        if len({path.name.removesuffix(".gz") for path in paths}) > 1:
            raise InputError(f"{directory}: expected one {name}, found {format_list(paths)}")
        if paths:
            return paths[0]
    raise InputError(f"{directory}: has no {' or '.join(names)}; expected a 10x matrix directory")


def _read_headerless(path: Path, column_count: int) -> Table:
    batches = TextTable(path).read_batches(Row(0, "\t", []), column_count, True, True)
    return replace(concat_tables(batches), has_header=True)


def _build_obs(label: str, barcodes: list[str], cell_count: int) -> Any:
    if len(barcodes) != cell_count:
        raise InputError(f"{label}: has {len(barcodes):,} barcodes for {cell_count:,} cells")
    return pd.DataFrame(index=pd.Index(barcodes))
