"""Pairwise comparison of motif discovery tools, within and across platforms."""

import numpy as np
import polars as pl

from ...runtime.public_api import public_api
from ...stats.multiple_testing import adjust_benjamini_hochberg
from ...stats.significance import compute_wilcoxon_pvalue
from .aggregation import sort_best_first

COLUMNS = {
    "scope": "'overall'; or on one platform, 'within' for the motifs learned there and 'across' for "
    "those learned elsewhere. Outside motifs take part in both",
    "platform": "that platform",
    "tool_a": "one tool",
    "tool_b": "the other",
    "factors": "the factors for which both have a motif",
    "wins_a": "those for which the first's best motif ranks higher",
    "wins_b": "those for which the second does",
    "score_a": "the mean score of the first tool's best motifs",
    "score_b": "the second's",
    "pvalue": "Wilcoxon's signed-rank test over the factors, on the logarithms of `mean_rank`",
    "qvalue": "its Benjamini-Hochberg correction",
}
_SCOPES = ("overall", "within", "across")
_GROUP = ["scope", "platform", "factor"]
_SCHEMA = pl.Schema(
    dict.fromkeys(("scope", "platform", "tool_a", "tool_b"), pl.String)
    | dict.fromkeys(("factors", "wins_a", "wins_b"), pl.Int64)
    | dict.fromkeys(("score_a", "score_b", "pvalue"), pl.Float64)
)


@public_api(COLUMNS)
def compare_tools(ranks: pl.DataFrame, motifs: pl.DataFrame) -> pl.DataFrame:
    """Compare the tools that motifs came from, with a Wilcoxon test over the factors.

    Parameters
    ----------
    ranks
        What `rank` returns. For each factor, a tool takes part with its best-ranked motif.
    motifs
        A frame with the columns factor, motif, tool and source_platform, which is null for motifs
        from outside the study.

    Returns
    -------
    polars.DataFrame
        A row for each scope, platform and pair of tools.

        {columns}

    Examples
    --------
    >>> ms.study.example("demo")
    >>> study = ms.study.run("demo/datasets.csv", "demo/motifs.csv", "results")
    >>> ms.study.compare_tools(study.ranks, study.table("motifs"))["scope"][0]
    'overall'
    """
    ranked = sort_best_first(assign_scopes(ranks, motifs).drop_nulls("tool"))
    best = ranked.unique(["scope", "platform", "tool", "factor"], keep="first")
    # Ties in rank are broken as `best` breaks them.
    order = pl.struct("rank", -pl.col("coverage"), -pl.col("score")).rank("dense")
    best = best.select(*_GROUP, "tool", "score", "mean_rank", order=order)
    first, second = (
        best.select(*_GROUP, pl.exclude(_GROUP).name.suffix(suffix)) for suffix in ("_a", "_b")
    )
    matched = first.join(second, on=_GROUP, nulls_equal=True)
    matched = matched.filter(pl.col("tool_a") < pl.col("tool_b"))
    scope_order = pl.col("scope").cast(pl.Enum(_SCOPES))
    matched = matched.sort(scope_order, "platform", "tool_a", "tool_b", "factor")
    pairs = matched.group_by("scope", "platform", "tool_a", "tool_b", maintain_order=True).agg(
        factors=pl.len(),
        wins_a=(pl.col("order_a") < pl.col("order_b")).sum(),
        wins_b=(pl.col("order_b") < pl.col("order_a")).sum(),
        score_a=pl.mean("score_a").round(9),
        score_b=pl.mean("score_b").round(9),
        log_ratios=(pl.col("mean_rank_b") / pl.col("mean_rank_a")).log().round(9),
    )
    pvalues = np.array(
        [compute_wilcoxon_pvalue(np.array(ratios)) for ratios in pairs["log_ratios"].to_list()]
    )
    table = pairs.drop("log_ratios").with_columns(pvalue=pvalues).cast(_SCHEMA)
    return table.with_columns(pl.Series("qvalue", adjust_benjamini_hochberg(pvalues), pl.Float64))


def assign_scopes(ranks: pl.DataFrame, motifs: pl.DataFrame) -> pl.DataFrame:
    """Return the ranks in each `scope`, with the tool and source platform of their motif."""
    as_string = pl.col(pl.Categorical).cast(pl.String)
    ranks = ranks.filter(pl.col("level").is_in(["overall", "platform"])).with_columns(as_string)
    origins = motifs.select("factor", "motif", "tool", "source_platform").with_columns(as_string)
    ranks = ranks.join(origins, on=["factor", "motif"])
    is_platform_level = pl.col("level") == "platform"
    is_source_platform = pl.col("source_platform") == pl.col("platform")
    masks = {
        "overall": ~is_platform_level,
        "within": is_platform_level & is_source_platform.fill_null(True),
        "across": is_platform_level & (~is_source_platform).fill_null(True),
    }
    return pl.concat(ranks.filter(masks[s]).with_columns(scope=pl.lit(s)) for s in _SCOPES)
