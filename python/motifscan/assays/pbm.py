"""Normalization of protein-binding microarrays, following the Codebook study."""

from typing import Literal

import numpy as np
import polars as pl

from .. import constants
from .._typing import Floats
from ..datasets.arrays import ArraySource, read_all_spots
from ..errors import InputError, check_choice
from ..runtime.public_api import public_api

__all__ = ["normalize"]

# The neighborhood of a spot is 11 x 11.
_RADIUS = 5

_COLUMNS = {
    "dataset": "the array",
    "probe": "the probe's identifier",
    "sequence": "its bases",
    "linker": "the constant bases after them",
    "signal": "its normalized intensity",
    "flag": "whether the spot is flagged",
    "row": "the spot's row",
    "col": "its column",
}


@public_api(_COLUMNS)
def normalize(
    arrays: ArraySource, *, method: Literal["sd", "qnzs", "sdqn"] = constants.NORMALIZATION
) -> pl.DataFrame:
    """Normalize arrays into one table, which every function for arrays reads.

    Parameters
    ----------
    arrays
        Codebook, UniPROBE or plain tables of probes and intensities.
    method
        "sd" is each spot times the array's median, over the median of its neighborhood. "sdqn" is
        that, quantile-normalized across the arrays, in log10. "qnzs" is quantile-normalized, and
        then each probe's standard score across the arrays. The last two need arrays of one design.

    Returns
    -------
    polars.DataFrame
        A row for each array and spot.

        {columns}

    Examples
    --------
    >>> spots = pl.DataFrame({"sequence": ["ACGT", "TTGA"], "signal": [1, 3], "row": 1, "col": [1, 2]})
    >>> ms.pbm.normalize(spots)["signal"].to_list()
    [1.0, 3.0]
    """
    check_choice("method", method, ("sd", "qnzs", "sdqn"))
    tables = read_all_spots(arrays)
    signals = [
        spots["signal"].to_numpy() if method == "qnzs" else _detrend_signal(spots)
        for spots in tables
    ]
    if method != "sd":
        if len(tables) < (min_count := 3 if method == "qnzs" else 2):
            raise InputError(
                f"`method={method!r}` needs {min_count} or more arrays, got {len(tables)}"
            )
        orders = _align_probes(tables)
        inputs = zip(tables, signals, orders, strict=True)
        logs = [_compute_log_signal(spots, signal)[order] for spots, signal, order in inputs]
        values = _normalize_quantiles(np.array(logs))
        if method == "qnzs":
            flags = [t["flag"].to_numpy()[order] for t, order in zip(tables, orders, strict=True)]
            unflagged = np.ma.masked_array(values, np.isnan(values) | flags)
            z_scores = (values - unflagged.mean(axis=0)) / unflagged.std(axis=0, ddof=1)
            values = np.ma.filled(z_scores, np.nan)
        signals = [row[np.argsort(order)] for row, order in zip(values, orders, strict=True)]
    normalized = pl.Series("signal", np.concatenate(signals), nan_to_null=True)
    return pl.concat(tables).with_columns(normalized)


def _detrend_signal(spots: pl.DataFrame) -> Floats:
    name = spots["dataset"][0]
    if spots["row"].has_nulls() or spots["col"].has_nulls():
        raise InputError(f"{name}: spatial detrending needs the row and col of every spot")
    row, col, signal = (spots[column].to_numpy() for column in ("row", "col", "signal"))
    if not np.diff(np.sort(row * (col.max() + 1) + col)).all():
        raise InputError(f"{name}: several spots have the same row and col")
    unflagged = np.where(spots["flag"].to_numpy(), np.nan, signal)
    if np.isnan(unflagged).all():
        raise InputError(f"{name}: no unflagged probe has an intensity")
    grid = np.full((row.max() + 2 * _RADIUS + 1, col.max() + 2 * _RADIUS + 1), np.nan)
    grid[row + _RADIUS, col + _RADIUS] = unflagged
    views = np.lib.stride_tricks.sliding_window_view(grid, (2 * _RADIUS + 1,) * 2)
    medians = []
    for rows in np.array_split(np.arange(len(spots)), len(spots) // 1024 + 1):
        blocks = views[row[rows], col[rows]].reshape(len(rows), -1)
        # NaN sorts last, which gives each block's median without a loop.
        blocks.sort()
        counts = np.isfinite(blocks).sum(axis=1, keepdims=True, dtype=np.int16)
        middle_indices = np.hstack([counts - 1, counts]) // 2
        medians.append(np.take_along_axis(blocks, middle_indices, 1).mean(axis=1))
    local, overall = np.concatenate(medians), np.nanmedian(unflagged)
    return np.asarray(signal * overall / np.where(local > 0, local, overall))


def _align_probes(tables: list[pl.DataFrame]) -> list[np.ndarray]:
    """Return the permutation of each array's spots that aligns it with the other arrays."""
    has_ids = all(spots["probe"].null_count() < len(spots) for spots in tables)
    key_expr = pl.concat_str(["probe"] * has_ids + ["sequence"], separator=" ", ignore_nulls=True)
    keys = [spots.select(key=key_expr).to_series() for spots in tables]
    indexed = (key.to_frame().with_row_index() for key in keys)
    orders = [frame.sort("key", maintain_order=True)["index"] for frame in indexed]
    for spots, key, order in zip(tables, keys, orders, strict=True):
        if not key[order].equals(keys[0][orders[0]]):
            shared_count = key.is_in(keys[0].implode()).sum()
            raise InputError(
                f"{spots['dataset'][0]} and {tables[0]['dataset'][0]} have different probes "
                f"({len(key):,} and {len(keys[0]):,}, with {shared_count:,} in common); "
                "normalize each design separately, and keep flagged spots in the files"
            )
    return [order.to_numpy() for order in orders]


def _compute_log_signal(spots: pl.DataFrame, signal: Floats) -> Floats:
    if (signal <= 0).any() or np.isnan(signal).all():
        problem = f"expected raw intensities above 0, got {np.fmin.reduce(signal, initial=np.nan)}"
        raise InputError(f"{spots['dataset'][0]}: {problem}")
    return np.asarray(np.log10(signal))


def _normalize_quantiles(values: Floats) -> Floats:
    """Replace each value by the mean at its rank over all rows, interpolating rows with NaNs."""

    def resample_row(ordered: Floats, size: int) -> Floats:
        quantiles = np.linspace(0, 1, len(ordered))
        return np.asarray(np.interp(np.linspace(0, 1, size), quantiles, ordered))

    masks = ~np.isnan(values)
    sorted_rows = (np.sort(row[mask]) for row, mask in zip(values, masks, strict=True))
    reference = np.mean([resample_row(row, values.shape[1]) for row in sorted_rows], axis=0)
    result = values.copy()
    for row, mask in zip(result, masks, strict=True):
        _, groups, sizes = np.unique(row[mask], return_inverse=True, return_counts=True)
        sums = np.add.reduceat(resample_row(reference, int(mask.sum())), sizes.cumsum() - sizes)
        row[mask] = (sums / sizes)[groups]
    return result
