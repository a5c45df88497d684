"""The Codebook paper's summaries over all factors."""

import polars as pl

from .aggregation import sort_best_first
from .tools import assign_scopes

_GROUP = ["scope", "platform"]


def count_wins(ranks: pl.DataFrame, motifs: pl.DataFrame) -> pl.DataFrame:
    """Count the factors whose best motif is from each tool and source platform, per scope."""
    ranked = sort_best_first(assign_scopes(ranks, motifs))
    best = ranked.unique([*_GROUP, "factor"], keep="first")
    counts = best.group_by(*_GROUP, "tool", "source_platform").agg(wins=pl.len().cast(pl.Int64))
    counts = counts.with_columns(factors=pl.sum("wins").over(_GROUP))
    order = [pl.col("scope") != "overall", *_GROUP, -pl.col("wins"), "tool", "source_platform"]
    return counts.sort(order, nulls_last=True)


def compute_transfer(agreement: pl.DataFrame, datasets: pl.DataFrame) -> pl.DataFrame:
    """Return the median auROC over factors of one platform's best motif on another platform."""
    ranked = datasets.filter("ranked").select("factor", "platform", "experiment")
    pairs = agreement.filter("held_out")
    for role in ("source", "target"):
        experiment = ["factor", f"{role}_platform", role]
        pairs = pairs.join(ranked, left_on=experiment, right_on=ranked.columns, how="semi")
    platforms = ["source_platform", "target_platform"]
    by_target = pairs.group_by(*platforms, "factor", "target").agg(pl.max("auroc"))
    by_factor = by_target.group_by(*platforms, "factor").agg(pl.mean("auroc"))
    medians = by_factor.group_by(platforms).agg(
        pl.median("auroc").round(9), factors=pl.len().cast(pl.Int64)
    )
    return medians.sort(platforms)


def count_first_is_best(ranks: pl.DataFrame, motifs: pl.DataFrame) -> pl.DataFrame:
    """Count each tool's runs with several ranked motifs, and those whose first motif is the best."""
    overall = ranks.filter(level="overall").select("factor", "motif", "rank")
    ranked = motifs.drop_nulls("order").join(overall, on=["factor", "motif"])
    runs = ranked.group_by("tool", "factor", "path", "source").agg(
        motifs=pl.len(), first_is_best=pl.col("rank").sort_by("order").first() == pl.min("rank")
    )
    counts = runs.filter(pl.col("motifs") > 1).group_by("tool")
    totals = counts.agg(runs=pl.len(), first_is_best=pl.sum("first_is_best"))
    return totals.cast({"runs": pl.Int64, "first_is_best": pl.Int64}).sort("tool", nulls_last=True)
