"""The choice of size, width and kernel: once for all datasets, or for each dataset."""

from collections.abc import Sequence

import polars as pl

SETTINGS = ("requested_size", "width", "kernel")
FOLD_COLUMNS = ("auprc_fold_0", "auprc_fold_1")
"""The auPRC on the test peaks of even and of odd rank, each with their own negatives."""


def expand_sizes(table: pl.DataFrame, sizes: Sequence[int]) -> pl.DataFrame:
    """Repeat each trained model's rows for every `requested_size` that it stands for.

    A dataset with fewer peaks than a requested size uses all of them. Size 0 becomes null.
    """
    requested = pl.DataFrame(
        {"requested_size": [size or None for size in sizes]}, {"requested_size": pl.Int64}
    )
    trained = table.drop_nulls("size").with_columns(
        max_size=pl.max("size").over("dataset", "width")
    )
    rows = trained.join(requested, how="cross", maintain_order="left_right")
    return rows.filter(size=pl.min_horizontal("requested_size", "max_size")).drop("max_size")


def select_tuning_rows(table: pl.DataFrame) -> pl.DataFrame:
    """Select the test that settings are chosen by, as in the paper."""
    return table.filter(trained_on="biological", tested_on="biological", ratio=1)


def compare_tunings(expanded: pl.DataFrame) -> pl.DataFrame:
    """Return a row per model, dataset and tuning, with the best settings and their auPRC.

    The maximum over settings is optimistic, and more so per dataset. So `auprc` is cross-validated:
    settings are chosen on one half of the test peaks and evaluated on the other.
    """
    rows = select_tuning_rows(expanded)
    # Means are comparable only between settings that succeeded on equally many datasets.
    rows = rows.with_columns(dataset_count=pl.len().over("model", *SETTINGS))
    rows = rows.filter(dataset_count=pl.max("dataset_count").over("model"))
    tables = []
    for tuning, groups in {"shared": ["model"], "per dataset": ["model", "dataset"]}.items():
        folds = (
            _select_best(rows, groups, criterion).select("model", "dataset", auprc=evaluation)
            for criterion, evaluation in (FOLD_COLUMNS, FOLD_COLUMNS[::-1])
        )
        auprcs = pl.concat(folds).group_by("model", "dataset").agg(pl.mean("auprc"))
        best = _select_best(rows, groups, "auprc")
        settings = best.select(
            "model", "dataset", pl.lit(tuning).alias("tuning"), "size", "width", "kernel"
        )
        tables.append(settings.join(auprcs, ["model", "dataset"], maintain_order="left"))
    return pl.concat(tables).sort("model", "dataset", maintain_order=True)


def _select_best(rows: pl.DataFrame, groups: Sequence[str], metric: str) -> pl.DataFrame:
    """Select the rows of the settings with the highest mean `metric` in each of `groups`."""
    ordered = rows.with_columns(mean=pl.mean(metric).over(*groups, *SETTINGS))
    ordered = ordered.sort("mean", descending=True, nulls_last=True, maintain_order=True)
    return ordered.filter(pl.col(c).eq_missing(pl.first(c).over(groups)) for c in SETTINGS)
