"""The report sections of `evaluate`."""

from collections.abc import Iterable, Iterator, Mapping

import polars as pl

from ...motifs.motif import Motif
from ...report import plots
from ...report.page import split_curves
from ...report.sections import Section

_RANKING_COLUMNS = (
    "cluster", "motif", "name",
    "adjusted_auroc", "auroc", "auprc", "pauprc", "log10_pvalue", "qvalue",
)  # fmt: skip


def build_evaluation_sections(
    table: pl.DataFrame,
    sets: pl.DataFrame,
    motifs: Iterable[Motif],
    curves: pl.DataFrame,
    descriptions: Mapping[str, str],
) -> Iterator[Section]:
    columns = (column for column in _RANKING_COLUMNS if column in table and table[column].count())
    description = "Motifs that are alike share a row, which opens to show them."
    yield Section("Ranking", description).add_table(table.select(columns), motifs, descriptions)
    if "difference" in table:
        differences = table.drop_nulls("difference").select(
            "cluster", "motif", "name", pl.col("^difference.*$")
        )
        yield Section("How sure is the order?").add_table(differences, descriptions=descriptions)
    curves_by_label = split_curves(curves)
    yield Section("Curves of the leading clusters").add_figures(
        [plots.roc(curves_by_label), plots.precision_recall(curves_by_label)]
    )
    yield Section("The two sets").add_table(sets, descriptions=descriptions)
