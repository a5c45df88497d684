"""Rank adjustment for motifs with missing measurements."""

import numpy as np
import polars as pl

from ..._typing import Floats

_EPSILON = 1e-7


def compute_adjusted_keys(children: pl.DataFrame) -> pl.DataFrame:
    """Return a sort `key` per motif for each incomplete `parent`, from its `rank` in each `node`."""
    dtypes = {"node": children["parent"].dtype, "motif": children["motif"].dtype}
    schema = pl.Schema({**dtypes, "key": pl.Float64()})
    frames = [schema.to_frame()]
    sizes = children.group_by("parent").agg(
        gaps=pl.len() < pl.n_unique("node").cast(pl.Int64) * pl.n_unique("motif")
    )
    incomplete = children.join(sizes.filter("gaps"), on="parent", how="semi")
    for (parent,), rows in incomplete.group_by("parent"):
        motifs, row = np.unique(rows["motif"], return_inverse=True)
        nodes, column = np.unique(rows["node"], return_inverse=True)
        log_ranks = np.full((len(motifs), len(nodes)), np.nan)
        log_ranks[row, column] = np.log(rows["rank"].to_numpy())
        keys = _enforce_dominance(_fit_row_effects(log_ranks), log_ranks)
        frames.append(pl.DataFrame({"node": parent, "motif": motifs, "key": keys}, schema))
    return pl.concat(frames)


def _fit_row_effects(log_ranks: Floats) -> Floats:
    """Return the row means, corrected for the effects of their observed columns.

    This is the least-squares fit of a term for each motif and each column. Without missing values
    it is the row mean.
    """
    observed, values = ~np.isnan(log_ranks), np.nan_to_num(log_ranks)
    means = np.nanmean(log_ranks, axis=1)
    weights = observed / observed.sum(axis=1, keepdims=True)
    normal_matrix = np.diag(observed.sum(axis=0)) - observed.T @ weights
    residual_sums = values.sum(axis=0) - means @ observed
    column_effects = np.linalg.lstsq(normal_matrix, residual_sums, rcond=1e-9)[0]
    return np.asarray(means - weights @ column_effects).round(12)


def _enforce_dominance(keys: Floats, log_ranks: Floats) -> Floats:
    """Rank each motif after any that has a superset of its measurements and is better on them."""
    observed, keys = ~np.isnan(log_ranks), keys.copy()
    patterns = np.unique(observed, axis=0)
    for pattern in patterns[np.argsort(-patterns.sum(axis=1))]:
        has_pattern = (observed == pattern).all(axis=1)
        is_superset = observed[:, pattern].all(axis=1) & ~has_pattern
        shared_means = log_ranks[:, pattern].mean(axis=1)
        is_dominated = shared_means[is_superset] < shared_means[has_pattern, None] - _EPSILON
        bounds = np.where(is_dominated, keys[is_superset], -np.inf).max(axis=1, initial=-np.inf)
        margins = _EPSILON * (1 + shared_means[has_pattern])
        keys[has_pattern] = np.maximum(keys[has_pattern], bounds + margins)
    return keys
