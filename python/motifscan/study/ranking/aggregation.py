"""Codebook's hierarchical rank aggregation, for any table of metrics."""

import os
from pathlib import Path

import numpy as np
import polars as pl

from ...errors import InputError, format_list
from ...files.columns import cast_labels
from ...files.table import find_label_variants, read_table, scan_parquet, to_column_key
from ...runtime.public_api import public_api
from .missing_data import compute_adjusted_keys

type MetricSource = pl.DataFrame | pl.LazyFrame | str | os.PathLike[str]

COLUMNS = {
    "factor": "the factor",
    "motif": "the identifier of the motif or model",
    "level": "overall, platform, experiment, processing or dataset",
    "node": "which of that level, such as PBM/p1/SD; a platform that is itself called overall "
    "is 'overall (platform)'",
    "platform": "its platform",
    "rank": "the motif's rank there, by `mean_rank`; ties share one",
    "mean_rank": "the geometric mean of its ranks one level down, allowing for those that it lacks",
    "score": "the mean of its metrics, each scaled from 0 (the worst motif) to 1 (the best)",
    "coverage": "the fraction of the node's metrics that it has",
}
RANK_SCHEMA = pl.Schema(
    dict.fromkeys(("factor", "motif", "level", "node", "platform"), pl.String)
    | {"rank": pl.UInt32}
    | dict.fromkeys(("mean_rank", "score", "coverage"), pl.Float64)
)
LEVELS = ("platform", "experiment", "processing", "dataset")
_REQUIRED_COLUMNS = ("motif", "dataset", "metric", "value")
_LABELS = ("factor", *LEVELS, "protocol", "metric")
# Keys that differ by at most this are tied.
_TIE_TOLERANCE = 1e-11


@public_api(COLUMNS)
def rank(metrics: MetricSource, *, ignore_gaps: bool = False) -> pl.DataFrame:
    """Rank each factor's motifs in each dataset, processing, experiment and platform, and overall.

    Parameters
    ----------
    metrics
        A table with the columns motif, dataset, metric and value (higher is better). It may also
        have factor, platform, experiment, processing and protocol.
    ignore_gaps
        Average whatever ranks a motif has, as Codebook did. By default, motifs that lack some
        measurements are compared with the others on what they share.

    Returns
    -------
    polars.DataFrame
        A row for each motif and node.

        {columns}

    Examples
    --------
    >>> metrics = pl.DataFrame({"motif": ["a", "b"], "dataset": "chip", "metric": "auroc", "value": [0.8, 0.9]})
    >>> ms.study.rank(metrics).filter(level="overall")["motif"].to_list()
    ['b', 'a']
    """
    leaves, motifs, rows = _index_metrics(metrics)
    value = pl.col("value")
    leaves = leaves.with_columns(size=pl.lit(1))
    rows = _assign_ranks(rows.with_columns(key=-value.round(3)))
    limits = rows.group_by("node").agg(min=value.min(), max=value.max()).sort("node")
    minima, maxima = limits["min"], limits["max"]
    scaled = (value - pl.lit(minima).gather("node")) / pl.lit(maxima - minima).gather("node")
    rows = rows.select(
        "node", "motif", "rank", total=scaled.fill_nan(1), count=pl.lit(1, pl.UInt32)
    )
    nodes, frames = leaves, []
    for depth in range(len(LEVELS), -1, -1):
        path = ["factor", *LEVELS[:depth]]
        # Nodes are sorted, so the children of a parent are contiguous.
        parents = nodes.select(pl.struct(path).rle_id()).to_series()
        nodes = nodes.group_by(path, maintain_order=True).agg(pl.sum("size"))
        # Overall, each platform has the same weight.
        platform_weighted = (pl.col("total") / pl.col("count")).mean() * pl.sum("count")
        score = pl.sum("total") if depth else platform_weighted
        children = rows.with_columns(parent=pl.lit(parents).gather("node"))
        rows = children.group_by(pl.col("parent").alias("node"), "motif").agg(
            key=pl.col("rank").log().mean(), total=score, count=pl.sum("count")
        )
        if not ignore_gaps and len(adjusted := compute_adjusted_keys(children)):
            rows = rows.update(adjusted, on=["node", "motif"])
        rows = _assign_ranks(rows)
        frames.append(_label_ranks(rows, nodes, motifs, depth))
    return pl.concat(frames[::-1], rechunk=False)


def _assign_ranks(rows: pl.DataFrame) -> pl.DataFrame:
    """Sort by node and key, and add dense ranks within each node."""
    rows = rows.sort("node", "key")
    node, key = rows["node"].to_numpy(), rows["key"].to_numpy()
    is_first = np.append(True, node[1:] != node[:-1])
    steps = (is_first | np.append(True, np.diff(key) > _TIE_TOLERANCE)).cumsum(dtype=np.uint32)
    return rows.with_columns(rank=steps - np.maximum.accumulate(steps * is_first) + 1)


def _label_ranks(
    rows: pl.DataFrame, nodes: pl.DataFrame, motifs: pl.Series, depth: int
) -> pl.DataFrame:
    path = pl.lit("overall")
    if depth:
        path = pl.concat_str(LEVELS[:depth], separator="/", ignore_nulls=True)
        path = path.replace("overall", f"overall ({LEVELS[depth - 1]})")
    labels = nodes.select(
        "factor",
        level=pl.lit(("overall", *LEVELS)[depth]),
        node=path,
        platform=pl.col("platform") if depth else pl.lit(None, pl.String),
    ).cast(pl.Categorical)
    rows = rows.sort("node", "rank", "motif")
    node = rows["node"]
    return pl.DataFrame(
        [
            labels["factor"][node],
            motifs[rows["motif"]],
            *labels.drop("factor")[node],
            rows["rank"],
            rows["key"].exp().round(9).alias("mean_rank"),
            (rows["total"] / rows["count"]).round(9).alias("score"),
            (rows["count"] / nodes["size"][node]).alias("coverage"),
        ]
    )


def _index_metrics(source: MetricSource) -> tuple[pl.DataFrame, pl.Series, pl.DataFrame]:
    """Return the sorted leaf nodes, the sorted motifs, and the values with indices into both."""
    table = _scan_metrics(source)
    names = table.collect_schema().names()
    if missing := [column for column in _REQUIRED_COLUMNS if column not in names]:
        raise InputError(f"`metrics` lacks the required columns {format_list(missing)}")
    present = [label for label in _LABELS if label in names]
    table = table.select(
        pl.col("motif", *present).cast(pl.String), pl.col("value").cast(pl.Float64)
    )
    table = table.filter(pl.col("value").is_not_nan())
    leaves, motifs = pl.collect_all(
        [table.select(present).unique(), table.select(pl.col("motif").unique())], engine="streaming"
    )
    if leaves.is_empty() or motifs["motif"].has_nulls():
        raise InputError("`metrics` must have at least one value, and a motif in every row")
    for label in ("platform", "processing", "protocol", "metric"):
        if label in present and (variants := find_label_variants(leaves[label].unique())):
            raise InputError(f"the {label} is spelled both {variants[0]}; use one spelling")
    absent = {
        label: pl.col("dataset") if label == "experiment" else pl.lit(None, pl.String)
        for label in _LABELS
        if label not in present
    }
    leaves = leaves.with_columns(**absent).sort(_LABELS).with_row_index("node")
    motifs = motifs.sort("motif").with_row_index("number")
    rows = table.join(leaves.lazy(), on=present, nulls_equal=True).join(motifs.lazy(), on="motif")
    indexed = rows.select("node", "value", motif="number").collect(engine="streaming")
    cells = indexed["node"].cast(pl.Int64) * len(motifs) + indexed["motif"]
    infinite = indexed.filter(pl.col("value").is_infinite())
    if len(infinite) or cells.n_unique() < len(cells):
        invalid = infinite if len(infinite) else indexed.filter(cells.is_duplicated())
        node, value, motif = invalid.row(0)
        problem = f"is {value}; expected a finite value" if len(infinite) else "is given twice"
        raise InputError(
            f"{leaves['metric'][node]} of {motifs['motif'][motif]} in {leaves['dataset'][node]} {problem}"
        )
    return leaves, motifs["motif"].cast(pl.Categorical), indexed


def _scan_metrics(source: MetricSource) -> pl.LazyFrame:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy()
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".parquet":
        return scan_parquet(Path(source))
    expected = f"the columns {format_list(_REQUIRED_COLUMNS)}"
    table = read_table(source, lambda keys: keys >= set(_REQUIRED_COLUMNS), expected)
    values = table.parse_numbers(table.find_column("value") or "value", "a value").alias("value")
    return table.cells.rename(to_column_key).with_columns(values).lazy()


def sort_best_first(ranks: pl.DataFrame) -> pl.DataFrame:
    """Sort by rank, coverage, score and motif ID: the order that defines "best" everywhere."""
    return ranks.sort("rank", -pl.col("coverage"), -pl.col("score"), "motif", nulls_last=True)


@public_api()
def best(ranks: pl.DataFrame) -> pl.DataFrame:
    """Pick each factor's best motif, overall and on each platform.

    Parameters
    ----------
    ranks
        What `rank` returns. Ties go to coverage, and then to score.

    Returns
    -------
    polars.DataFrame
        The columns factor, node, motif, mean_rank, score and coverage, as `rank` has them.

    Examples
    --------
    >>> metrics = pl.DataFrame({"motif": ["a", "b"], "dataset": "chip", "metric": "auroc", "value": [0.8, 0.9]})
    >>> ms.study.best(ms.study.rank(metrics))["motif"][0]
    'b'
    """
    top = ranks.filter(pl.col("level").is_in(["overall", "platform"]), pl.col("rank") == 1)
    top = top.with_columns(pl.col(pl.Categorical).cast(pl.String))
    top = sort_best_first(top).sort("factor", "level", "node", maintain_order=True)
    top = top.unique(["factor", "level", "node"], keep="first", maintain_order=True)
    return cast_labels(top.select("factor", "node", "motif", "mean_rank", "score", "coverage"))
