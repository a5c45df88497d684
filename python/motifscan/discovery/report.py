"""The report of `discover`."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from .._typing import Integers
from ..datasets.dataset import Dataset
from ..motifs.collection import Motifs
from ..report.page import Result, format_motif_label
from ..report.sections import Section
from .results import COMPOSITION_CAVEAT, LEGEND, summary


def build_result(
    motifs: Motifs, offsets: Mapping[str, Integers], dataset: Dataset, known: Motifs | None
) -> Result:
    """Build the result. `offsets` has each motif's site positions relative to the summits."""
    table = summary(motifs)

    def build_sections() -> Iterator[Section]:
        yield Section("", f"{dataset.describe()}.")
        if motifs:
            displayed = table.drop("consensus", "pvalue")
            if not table["is_composition"].any():
                displayed = displayed.drop("is_composition")
            yield Section("Motifs").add_table(displayed, motifs, LEGEND)
            yield from _build_motif_sections(motifs, offsets, known)

    return Result(
        f"Motifs discovered in {dataset.name}",
        _format_conclusion(table, dataset),
        table,
        build_sections,
    )


def _format_conclusion(table: pl.DataFrame, dataset: Dataset) -> str:
    if table.is_empty():
        return "No motif is significant."
    first = table.row(0, named=True)
    sentence = (
        f"The first motif, {first['consensus']}, has a site in {first['sites']:,} of "
        f"{len(dataset.positives):,} positives."
    )
    if first["is_composition"]:
        return f"{sentence} It {COMPOSITION_CAVEAT}."
    if first["nearest"] is None:
        return sentence
    if first["nearest_qvalue"] >= 0.05:
        return f"{sentence} No known motif matches it (q < 0.05)."
    return f"{sentence} It is like {format_motif_label(first['nearest'], first['nearest_name'])}."


def _build_motif_sections(
    motifs: Motifs, offsets: Mapping[str, Integers], known: Motifs | None
) -> Iterator[Section]:
    # Importing matplotlib takes longer than a small search.
    from ..report import plots

    for motif in motifs:
        section = Section(motif.id).add_logos([motif, motif.reverse_complement()])
        if known is not None and "nearest" in motif.metadata:
            nearest = known[motif.metadata["nearest"]]
            section.add_text(
                f"The nearest known motif is {format_motif_label(nearest.id, nearest.name)}:"
            )
            section.add_logos([nearest])
        section.add_text(
            "In ChIP-seq, the sites of the bound factor gather at the centre of the peaks."
        )
        yield section.add_figures(
            [plots.site_positions({motif.id: _count_positions(offsets[motif.id])})]
        )


def _count_positions(offsets: Integers) -> pl.DataFrame:
    max_distance = int(np.abs(offsets).max(initial=1))
    sites = np.bincount(offsets + max_distance, minlength=2 * max_distance + 1)
    return pl.DataFrame({"position": np.arange(-max_distance, max_distance + 1), "sites": sites})
