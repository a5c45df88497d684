"""The conclusion, the page and the files of `deviations`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from ...curation.clusters import IS_FIRST_IN_CLUSTER
from ...errors import format_list
from ...files.output import open_output
from ...report.directory import ResultDirectory
from ...report.sections import Section
from ...scoring.matrices import write_h5ad
from ..heat_map import MAX_QVALUE, format_top_clusters, plot_clusters, select_clusters
from .results import DeviationResults

VARIABILITY_COLUMNS = {
    "variability": "the standard deviation of z over cells; 1 for random peaks",
    "qvalue": "the false discovery rate of the test against 1",
    "peak_count": "the number of peaks with the motif",
}
GROUP_COLUMNS = {
    "effect": "the mean z in the group, less that in all other cells",
    "z": "the group's summed counts against the other cells', compared with similar peaks",
    "qvalue": "the false discovery rate over all groups, from the larger p-value of z and replicate_t",
    "replicate_t": "the moderated t of the effect across replicates",
}
_IS_SIGNIFICANT = pl.col("qvalue") < MAX_QVALUE
_CLUSTERS_PER_GROUP = 3


def list_files(has_groups: bool) -> list[str]:
    return ["deviations.h5ad", "signac.tsv.gz", "variability.tsv", *["groups.tsv"] * has_groups]


def format_conclusion(results: DeviationResults) -> str:
    lines = []
    if results.groups is not None:
        top = format_top_clusters(results.groups.filter(_IS_SIGNIFICANT), "group")
        lines.append(
            f"Most accessible: {top}." if top else "No motif is clearly higher in a group."
        )
    variable = _rank_motifs(results).filter(_IS_SIGNIFICANT).filter(IS_FIRST_IN_CLUSTER)["cluster"]
    if len(variable):
        lines.append(f"Most variable across cells: {format_list(variable, 6)}.")
    else:
        lines.append("No motif varies more across cells than similar peaks do.")
    return "\n".join(lines)


def _rank_motifs(results: DeviationResults) -> pl.DataFrame:
    return results.variability.sort("variability", descending=True, maintain_order=True)


def write_results(
    directory: ResultDirectory, results: DeviationResults, data: Any, label: str
) -> None:
    parts = {"X": data.X, "layers": {"deviations": results.values.deviations}}
    parts |= {"obs": data.obs, "var": data.var, "obsm": dict(data.obsm), "uns": dict(data.uns)}
    write_h5ad(parts, directory.get_path("deviations.h5ad"))
    _write_signac_table(data, directory.get_path("signac.tsv.gz"))
    tables = {"variability.tsv": _rank_motifs(results)}
    if results.groups is not None:
        tables["groups.tsv"] = results.groups
    title, sections = f"Motif deviations in {label}", _build_sections(results)
    record = {"cell_count": data.n_obs}
    directory.write(title, format_conclusion(results), sections, tables=tables, record=record)


def _write_signac_table(data: Any, path: Path) -> None:
    """Write z as motifs by cells. Seurat allows neither _ nor | in the names of features."""
    names = pl.Series(list(data.var_names)).str.replace_all("[_|]", "-")
    barcodes = pl.Series(["motif", *map(str, data.obs_names)])
    with open_output(path) as write:
        write(_format_cells(barcodes).encode()[:-1] + b"\n")
        for name, z in zip(names, data.X.T, strict=True):
            line = _format_cells(pl.Series([name])) + _format_cells(pl.Series(z.round(3)))
            write(line.encode()[:-1] + b"\n")


def _format_cells(cells: pl.Series) -> str:
    """Format `cells` with a tab after each."""
    return cells.to_frame().write_csv(include_header=False, line_terminator="\t")


def _build_sections(results: DeviationResults) -> Iterator[Section]:
    groups, motifs = results.groups, results.motifs
    if groups is not None and len(findings := groups.filter(_IS_SIGNIFICANT, pl.col("z") > 0)):
        selected = select_clusters(findings, "group")
        rows = groups.filter(pl.col("motif").is_in(selected["motif"].implode()))
        rows = rows.with_columns(is_marked=_IS_SIGNIFICANT)
        label = f"mean z of the cells\n(dots: q < {MAX_QVALUE})"
        description = "Each family is shown by its strongest motif."
        yield Section("Accessibility of motif families", description).add_figures(
            [plot_clusters(rows, selected, motifs, "group", "mean_z", label)]
        )
        rows = findings.unique(["group", "cluster"], keep="first", maintain_order=True)
        rows = rows.group_by("group", maintain_order=True).head(_CLUSTERS_PER_GROUP)
        tests = ["effect", "z", *["replicate_t"] * bool(rows["replicate_t"].count()), "qvalue"]
        # A table collapses the rows that share a `cluster`.
        displayed = rows.select("group", pl.col("cluster").alias("family"), "motif", "name", *tests)
        yield Section("Leading families of each group").add_table(displayed, motifs, GROUP_COLUMNS)
    displayed = _rank_motifs(results).select("cluster", "motif", "name", *VARIABILITY_COLUMNS)
    description = "Similar motifs share a row, which opens to show them."
    yield Section("Variability across cells", description).add_table(
        displayed, motifs, VARIABILITY_COLUMNS, max_rows=200
    )
