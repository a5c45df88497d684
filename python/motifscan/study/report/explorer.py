"""The study explorer: one HTML file with embedded data, rendered by scripts on demand."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ...motifs.motif import Motif
from ...report.markup import Html
from ...report.page import read_asset, write_html_report
from ...report.sections import Section
from .explorer_summaries import build_table_sections, serialize_summaries

MAX_MOTIFS = 50_000
_MAX_NAMES = 4
_SCRIPTS = ("explorer_parts.js", "explorer_summaries.js", "explorer_factor.js", "explorer.js")
_MOTIF_KEY = ["factor", "motif"]
_METRIC_KEY = ["dataset", "protocol", "metric"]
_METADATA_COLUMNS = ["motif", "name", "tool", "source", "order", "artifact"]
_NEAREST_COLUMNS = ["nearest", "nearest_name", "similarity", "nearest_qvalue"]
_FACTOR_TABLES = ("ranks", "datasets", "approval", "agreement")

type Tables = Mapping[str, pl.DataFrame]


def write_explorer(
    output: Path,
    tables: Tables,
    metrics: pl.LazyFrame,
    matrices: Mapping[str, Motif],
    main_protocols: Sequence[str],
) -> None:
    """Write the explorer. `tables["ranks"]` has the overall and platform ranks, best first."""
    displayed = _select_motifs(tables)
    values = metrics.join(displayed.lazy(), on=_MOTIF_KEY, how="semi", maintain_order="left")
    values = values.select(
        *_MOTIF_KEY, *_METRIC_KEY, "value", main=pl.col("protocol").is_in(main_protocols)
    )
    frames = {name: tables[name] for name in _FACTOR_TABLES}
    frames |= {"motifs": displayed, "values": values.collect()}
    parts = {name: frame.partition_by("factor", as_dict=True) for name, frame in frames.items()}
    totals = dict(tables["motifs"]["factor"].value_counts().rows())

    assets = Path(__file__).parent
    section = Section().add_html(t"<style>{read_asset(assets / 'explorer.css')}</style>")
    section.add_html(t"{read_asset(assets / 'explorer.html')}")
    factors = []
    for index, factor in enumerate(tables["datasets"]["factor"].unique().sort()):
        factor_tables = {
            name: parts[name].get((factor,), frame.clear()) for name, frame in frames.items()
        }
        section.add_json(f"factor{index}", _serialize_factor(factor_tables, matrices))
        factors.append(
            {"name": factor, "motifs": totals.get(factor, 0)}
            | _summarize_factor(factor_tables, matrices)
        )
    section.add_json("factors", factors).add_json("summaries", serialize_summaries(tables))
    scripts = Html("\n".join(read_asset(assets / name) for name in _SCRIPTS))
    sections = [
        section.add_html(t'<section id="tables">'),
        *build_table_sections(tables),
        Section().add_html(t"</section><script>{scripts}</script>"),
    ]
    write_html_report(
        output, _format_title(tables["datasets"]), _format_conclusion(tables), sections
    )


def _format_title(datasets: pl.DataFrame) -> str:
    factors = _format_names(datasets["factor"], "factors")
    return f"Motifs of {factors} on {_format_names(datasets['platform'], 'platforms')}"


def _format_names(labels: pl.Series, plural: str) -> str:
    """List a few labels by name, or return their count."""
    *others, last = labels.unique().sort()
    if len(others) >= _MAX_NAMES:
        return f"{len(others) + 1:,} {plural}"
    return f"{', '.join(others)} and {last}" if others else str(last)


def _format_conclusion(tables: Tables) -> str:
    approval = tables["approval"]
    approved = approval.filter("approved")
    verdicts = [f"{len(approved):,} approved"]
    if rejected := len(approval.filter(approved=False)):
        verdicts.append(f"{rejected:,} rejected")
    if undecided := approval["approved"].null_count():
        verdicts.append(f"{undecided:,} undecided")
    factors = approval["factor"].n_unique()
    with_motif = tables["best"].filter("approved")["factor"].n_unique()
    return (
        f"The study gives an approved motif for {with_motif:,} of {factors:,} "
        f"factor{'s' * (factors > 1)}. Experiments: {', '.join(verdicts)}."
    )


def _select_motifs(tables: Tables) -> pl.DataFrame:
    """Select the motifs to embed: by overall rank within each factor, unranked ones last."""
    overall = (
        tables["ranks"].filter(level="overall").select(_MOTIF_KEY).with_row_index("overall_index")
    )
    motifs = tables["motifs"].join(overall, on=_MOTIF_KEY, how="left", maintain_order="left")
    order = ["factor", "overall_index", pl.col("artifact").is_not_null()]
    motifs = motifs.sort(order, nulls_last=True, maintain_order=True)
    # Keep every referenced motif, and fill the limit round-robin over the factors.
    referenced = pl.concat(
        tables[name].select(pl.struct(_MOTIF_KEY)) for name in ("best", "agreement")
    )
    is_referenced = pl.struct(_MOTIF_KEY).is_in(referenced.to_series().implode())
    priority = pl.int_range(pl.len()).over("factor").rank("ordinal")
    return motifs.filter((priority <= MAX_MOTIFS) | is_referenced)


def _summarize_factor(factor_tables: Tables, matrices: Mapping[str, Motif]) -> dict[str, Any]:
    """Build the row of a factor in the overview."""
    summary: dict[str, Any] = {"verdicts": factor_tables["approval"]["approved"].to_list()}
    if factor_tables["ranks"].is_empty():
        return summary
    best = _serialize_motifs(factor_tables["motifs"].head(1), matrices)[0]
    aurocs = (
        factor_tables["values"]
        .filter("main", metric="auroc", motif=best["motif"])
        .drop_nulls("value")
    )
    aurocs = aurocs.join(factor_tables["datasets"].filter("ranked"), on="dataset")
    means = aurocs.group_by("platform").agg(pl.mean("value").round(4)).sort("platform")
    return summary | {"best": best, "aurocs": means.rows()}


def _serialize_factor(factor_tables: Tables, matrices: Mapping[str, Motif]) -> dict[str, Any]:
    """Serialize a factor. `values` and each ranking's `ranks` have one entry per motif."""
    rows = factor_tables["motifs"].select("motif").with_row_index("row")
    datasets = factor_tables["datasets"].sort("platform", maintain_order=True)
    columns = factor_tables["values"].select(*_METRIC_KEY, "main").unique(maintain_order=True)
    columns = columns.with_row_index("column")
    cells = factor_tables["values"].join(rows, on="motif").join(columns, on=_METRIC_KEY)
    grid = np.full((len(rows), len(columns)), np.nan)
    grid[cells["row"], cells["column"]] = cells["value"].round(4)
    rankings = []
    ranks = factor_tables["ranks"].sort("platform", maintain_order=True)
    for (platform,), ranked in ranks.group_by("platform", maintain_order=True):
        order = ranked.join(rows, on="motif", maintain_order="left")["row"]
        aligned = rows.join(ranked, on="motif", how="left", maintain_order="left")["rank"]
        rankings.append({"platform": platform, "order": list(order), "ranks": list(aligned)})
    agreement = (
        factor_tables["agreement"].drop("factor").with_columns(pl.col("auroc", "control").round(4))
    )
    experiments = factor_tables["approval"].drop("factor").sort("platform", maintain_order=True)
    return {
        "motifs": _serialize_motifs(factor_tables["motifs"], matrices),
        "datasets": datasets.select("dataset", "platform", "split", "ranked").to_dicts(),
        "columns": columns.drop("column").to_dicts(),
        "values": np.where(np.isnan(grid), None, grid).tolist(),  # type: ignore[call-overload]
        "rankings": rankings,
        "experiments": experiments.to_dicts(),
        "agreement": agreement.to_dicts(),
    }


def _serialize_motifs(motifs: pl.DataFrame, matrices: Mapping[str, Motif]) -> list[dict[str, Any]]:
    motifs = motifs.select(*_METADATA_COLUMNS, *_NEAREST_COLUMNS).with_columns(
        pl.col("similarity").round(3), pl.col("nearest_qvalue").round_sig_figs(3)
    )
    return [
        {key: value for key, value in row.items() if value is not None}
        | _serialize_matrix(matrices.get(row["motif"]))
        for row in motifs.iter_rows(named=True)
    ]


def _serialize_matrix(motif: Motif | None) -> dict[str, Any]:
    """Serialize the probabilities (position-major, in units of 1e-5) and the site count."""
    if motif is None:
        return {}
    cells = np.rint(motif.base_probabilities * 1e5).astype(int).ravel().tolist()
    sites = max(round(float(motif.counts.sum()) / len(motif.matrix)), 1)
    return {"matrix": cells} | ({} if motif.dinucleotide else {"sites": sites})
