"""The report sections of `pairs`."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from ...motifs.motif import Motif
from ...report import plots
from ...report.page import split_curves
from ...report.sections import Section


def build_pair_sections(
    table: pl.DataFrame,
    motifs: Sequence[Motif],
    curves: pl.DataFrame,
    descriptions: Mapping[str, str],
) -> Iterator[Section]:
    if len(exclusive := table.filter("exclusive").sort("exclusion_pvalue")):
        columns = ["motif_a", "name_a", "motif_b", "name_b"]
        columns += ["both", "both_expected", "exclusion_padj", "rauc"]
        yield Section("Pairs that exclude each other").add_table(
            exclusive.select(columns), motifs, descriptions
        )
    description = (
        "RAUC is how much more two motifs recognise together than the better one alone. Nearly any "
        "pair exceeds 1, even in random DNA, so it does not show exclusion."
    )
    yield Section("What a second motif adds", description).add_figures(
        [plots.rauc_heat_map(table, motifs)]
    )
    pairs = {
        f"Pair {label}": split_curves(part)
        for (label,), part in curves.group_by("pair", maintain_order=True)
    }
    section = Section("The top pairs", "Curves end at the largest ERR that counts.")
    section.add_figures(
        plots.precision_recall(frames, label, balanced=True) for label, frames in pairs.items()
    )
    yield section.add_figures(plots.roc(frames, label) for label, frames in pairs.items())
    yield Section("All pairs").add_table(
        table.drop("negatives", "calibration"), motifs, descriptions
    )
