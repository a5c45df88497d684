"""The conclusion, the page and the files of `activity`."""

from collections.abc import Iterator

import polars as pl

from ...errors import format_list
from ...report.directory import ResultDirectory
from ...report.sections import Section
from ..heat_map import format_top_clusters, plot_clusters, select_clusters
from .results import CLUSTER_COLUMNS, IS_FINDING, MIN_Z, REGION_COLUMNS, ActivityResults

FILES = ("clusters.tsv", "motifs.tsv", "regions.tsv")
_CLUSTERS_PER_SAMPLE, _CLUSTERS_PER_CONTRAST, _DISPLAYED_REGIONS = 3, 20, 10


def format_conclusion(results: ActivityResults) -> str:
    findings, lines = results.cluster_table.filter(IS_FINDING), []
    comparisons = _list_comparisons(results)
    for name in comparisons:
        rows = findings.filter(sample=name).sort(pl.col("z").abs(), descending=True)
        phrases = [
            f"{direction}: {format_list(clusters, 5)}"
            for direction, sign in (("higher", 1), ("lower", -1))
            if len(clusters := rows.filter(sign * pl.col("z") > 0)["cluster"])
        ]
        lines.append(f"Activity in {name}, {'; '.join(phrases) or 'no clear difference'}.")
    if not comparisons:
        top = format_top_clusters(findings, "sample")
        lines.append(f"Most active: {top}." if top else "No motif is clearly active in any sample.")
    total, covariates = results.variance_explained, results.regression.covariate_fraction
    lines.append(
        f"The model explains {max(total, 0):.1%} of the variance in held-out regions; composition "
        f"and width alone explain {max(covariates, 0):.1%}."
    )
    return "\n".join(lines)


def _list_comparisons(results: ActivityResults) -> list[str]:
    """Return the contrasts and the columns of fold changes, in which both signs are findings."""
    changes = results.data.samples if results.data.scale == "change" else []
    return list(results.design.contrasts) or changes


def write_results(directory: ResultDirectory, results: ActivityResults, label: str) -> None:
    findings = results.cluster_table.filter(IS_FINDING)
    if comparisons := _list_comparisons(results):
        findings = findings.filter(pl.col("sample").is_in(comparisons))
    selected = select_clusters(findings, "sample")
    regions = results.find_top_regions(selected)
    tables = results.cluster_table, results.motif_table, regions
    directory.write(
        f"Motif activity in {label}",
        format_conclusion(results),
        _build_sections(results, findings, selected, regions),
        tables=dict(zip(FILES, tables, strict=True)),
        record={
            "variance_explained": round(results.variance_explained, 6),
            "variance_explained_by_covariates": round(results.regression.covariate_fraction, 6),
            "region_count": len(results.data.values),
            "samples": results.data.samples,
            "scale": results.data.scale,
        },
    )


def _build_sections(
    results: ActivityResults, findings: pl.DataFrame, selected: pl.DataFrame, regions: pl.DataFrame
) -> Iterator[Section]:
    table, motifs = results.cluster_table, results.clusters.motifs
    if findings.is_empty():
        strongest = table.sort("z", descending=True, maintain_order=True).head(10)
        description = f"None of these has |z| of {MIN_Z} or more together with q < 0.05."
        yield Section("Families with the highest z", description).add_table(
            _select_displayed(strongest), motifs, CLUSTER_COLUMNS
        )
        return
    samples = table.filter(pl.col("sample").is_in(results.data.samples))
    samples = samples.with_columns(is_marked=IS_FINDING)
    label = f"activity z\n(dots: |z| ≥ {MIN_Z} and q < 0.05)"
    description = "Red means that regions with the motif have higher values in that sample."
    yield Section("Activity of motif families", description).add_figures(
        [plot_clusters(samples, selected, motifs, "sample", "z", label)]
    )
    if _list_comparisons(results):
        rows = findings.filter(
            pl.col("z").abs().rank(descending=True).over("sample") <= _CLUSTERS_PER_CONTRAST
        )
    else:
        rows = (
            findings.filter(pl.col("z") > 0)
            .group_by("sample", maintain_order=True)
            .head(_CLUSTERS_PER_SAMPLE)
        )
    description = f"These have |z| of {MIN_Z} or more, and a member that is significant alone."
    yield Section("Leading families", description).add_table(
        _select_displayed(rows), motifs, CLUSTER_COLUMNS | {"family": CLUSTER_COLUMNS["cluster"]}
    )
    displayed = regions.group_by("cluster", maintain_order=True).head(_DISPLAYED_REGIONS).select(
        "cluster", "sample", pl.format("{}:{}-{}", "sequence", "start", "end").alias("region"),
        *["name"] * bool(regions["name"].count()), *REGION_COLUMNS,
    )  # fmt: skip
    description = "Each row opens to show further regions; regions.tsv has more."
    yield Section("Regions that drive each family", description).add_table(
        displayed, descriptions=REGION_COLUMNS
    )


def _select_displayed(rows: pl.DataFrame) -> pl.DataFrame:
    """Rename `cluster`, because a table collapses the rows that share one."""
    return rows.select(
        "sample", pl.col("cluster").alias("family"), "z", "motif", "name", "marginal_z", "qvalue"
    )
