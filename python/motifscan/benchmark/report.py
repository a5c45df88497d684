"""The report section of `benchmark`."""

from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from ..motifs.motif import Motif
from ..report import plots
from ..report.page import format_motif_label
from ..report.sections import Section

type Plot = tuple[str, str, Mapping[str, pl.DataFrame]]


def build_benchmark_section(
    heading: str,
    description: str,
    table: pl.DataFrame,
    curves: Sequence[Plot],
    motifs: Iterable[Motif],
) -> Section:
    """Build the section of one dataset, with a row for each model."""
    labels = {
        motif: format_motif_label(motif, name)
        for motif, name in table.select("motif", "name").rows()
    }
    section = Section(
        heading, f"{description}. Rows are in order of their mean rank over all columns."
    )
    section.add_figures(
        getattr(plots, kind)({labels[label]: frame for label, frame in frames.items()}, title)
        for kind, title, frames in curves
    )
    return section.add_table(table, motifs, max_rows=100)
