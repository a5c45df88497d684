"""The conclusion of `enrich`."""

import polars as pl

from ...datasets.dataset import Dataset
from ...errors import format_list
from ...motifs.collection import Motifs
from .factors import Factors
from .forward_selection import ALPHA

_MAX_NAMES = 10


def format_conclusion(table: pl.DataFrame, dataset: Dataset) -> str:
    """Name the independent motifs in the table of one set."""
    independent = table.drop_nulls("independent").sort("independent")
    z, is_repeat = pl.col("z"), pl.col("repeat")
    enriched, depleted = "Enriched", "Depleted"
    if dataset.trend_name is not None:
        enriched, depleted = (
            f"{word} frequent with higher {dataset.trend_name}" for word in ("More", "Less")
        )
    elif not dataset.testable:
        enriched = f"Most unlike {_name_controls(dataset)}"
    groups = {
        enriched: (z > 0) & ~is_repeat,
        depleted: (z < 0) & ~is_repeat,
        "Enriched only as part of a repeat": (z > 0) & is_repeat,
        "Depleted only as part of a repeat": (z < 0) & is_repeat,
    }
    sentences = []
    for prefix, predicate in groups.items():
        names = independent.filter(predicate).select(pl.coalesce("name", "motif")).to_series()
        if len(names):
            sentences.append(f"{prefix}: {format_list(names, _MAX_NAMES)}.")
    return " ".join(sentences) or _describe_absence(table, dataset)


def _name_controls(dataset: Dataset) -> str:
    return "the shuffles" if dataset.extent is None else "the other genes"


def _describe_absence(table: pl.DataFrame, dataset: Dataset) -> str:
    """Describe a table without independent motifs, with its count of significant rows."""
    if not dataset.testable:
        return f"No motif stands out against {_name_controls(dataset)}."
    z = table.filter(pl.col("qvalue") < ALPHA)["z"]
    if not len(z):
        trend = dataset.trend_name
        return f"No motif has a trend along {trend}." if trend else "No motif is enriched."
    counts = f"{(z > 0).sum():,} enriched and {(z < 0).sum():,} depleted at q < {ALPHA}"
    return f"No motif qualifies for the short list; the table has {counts}."


def describe_top_factors(table: pl.DataFrame, motifs: Motifs) -> str:
    """Name the family and all factors of the first enriched motif; "" if that adds nothing."""
    rows = table.filter(pl.col("z") > 0, pl.col("repeat").not_()).sort("independent")
    if rows.is_empty():
        return ""
    motif = motifs[rows["motif"][0]]
    factors = Factors.from_motif(motif, rows["z"][0], motifs, table)
    if len(factors.names) < 2:
        return ""
    return f"The first is {factors.describe()}. {factors.describe_factors()}"
