"""The study-level figure data and tables of the explorer."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from ...report.sections import Section

_MAX_POINTS = 2000
_MAX_ROWS = 2000
_TOOL_COLUMNS = {
    "scope": "overall; within: motifs learned on the platform that tests them; across: on another",
    "factors": "the factors for which both tools have a motif",
    "wins_a": "those for which the first tool's best motif ranks higher; likewise wins_b",
    "pvalue": "Wilcoxon's signed-rank test over the factors",
    "qvalue": "its Benjamini-Hochberg correction",
}


def serialize_summaries(tables: Mapping[str, pl.DataFrame]) -> dict[str, Any]:
    data: dict[str, Any] = {n: tables[n].to_dicts() for n in ("wins", "transfer", "first_motifs")}
    data["tools"] = tables["motifs"].select(pl.col("tool").unique().sort()).to_dicts()
    motifs = tables["motifs"].drop_nulls(["width", "auroc"])
    data["properties"] = {
        name: _correlate_with_auroc(motifs, name) for name in ("width", "information")
    }
    approval = tables["approval"]
    flagged = approval.filter(pl.col("approved").ne_missing(True) | ~pl.col("suggested"))
    flagged = flagged.sort("approved", "factor", nulls_last=True, maintain_order=True)
    data["doubtful"] = flagged.to_dicts()
    return data


def _correlate_with_auroc(motifs: pl.DataFrame, name: str) -> dict[str, Any]:
    """Return a sample of the points, and the Spearman correlation of all points."""
    correlation = motifs.select(pl.corr(name, "auroc", method="spearman").fill_nan(None)).item()
    points = motifs.sample(min(len(motifs), _MAX_POINTS), seed=1)
    return {
        "points": points.select(pl.col(name, "auroc").round(3)).rows(),
        "motifs": len(motifs),
        "spearman": correlation,
    }


def build_table_sections(tables: Mapping[str, pl.DataFrame]) -> Iterator[Section]:
    if len(tools := tables["tools"]):
        section = Section(
            "Tools, pair by pair", "For each factor, a tool's best-ranked motif counts."
        )
        yield section.add_table(
            tools.drop("score_a", "score_b"), descriptions=_TOOL_COLUMNS, max_rows=_MAX_ROWS
        )
    if len(artifacts := tables["motifs"].drop_nulls("artifact")):
        section = Section("Artifacts", "These motifs are not ranked, and approve no experiment.")
        yield section.add_table(
            artifacts.select("factor", "motif", "source", "artifact"), max_rows=_MAX_ROWS
        )
    if len(failed := tables["datasets"].drop_nulls("error")):
        yield Section("Failed datasets").add_table(
            failed.select("dataset", "factor", "error"), max_rows=_MAX_ROWS
        )
