"""The report sections and the heat map of `enrich`."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from ..._typing import Integers
from ...files.output import Destination, choose_format, open_output
from ...motifs.collection import Motifs
from ...report.export import save_figures
from ...report.logos import FORMATS
from ...report.markup import render_html
from ...report.sections import Section

_BIN_COUNT = 25
PERCENT_COLUMNS = {
    "percent_positives": "the percentage of positives with a site at the cut-off that gave z, "
    "adjusted for length and composition",
    "percent_negatives": "that of the negatives",
}
PERCENTAGES = (
    (100 * pl.col("tested_positives_fraction")).alias("percent_positives"),
    (100 * pl.col("tested_negatives_fraction")).alias("percent_negatives"),
)


def select_report_columns(rows: pl.DataFrame) -> pl.DataFrame:
    """Select the displayed columns, with fractions as percentages."""
    optional = [name for name in ("central_z", "signal_z", "log10_qvalue") if rows[name].count()]
    return rows.select("cluster", "motif", "name", *PERCENTAGES, "tested_fold", "z", *optional)


def render_position_histogram(positions: Integers, max_distance: int) -> str:
    """Render an inline SVG histogram of site positions relative to the summit."""
    counts = np.histogram(positions, _BIN_COUNT, (-max_distance, max_distance))[0]
    heights = 30 * counts / counts.max(initial=1)
    bars = "".join(f"M{4 * bar + 2} 30v-{height:.1f}" for bar, height in enumerate(heights))
    return render_html(
        t'<svg width="{4 * _BIN_COUNT}" height="34" role="img" aria-label="sites round the summit">'
        t'<path d="{bars}" stroke="#0072b2" stroke-width="3.4"/>'
        t'<path d="M{2 * _BIN_COUNT} 30v4" stroke="#1d2329"/></svg>'
    )


def build_enrichment_sections(
    table: pl.DataFrame,
    summary: pl.DataFrame,
    motifs: Motifs,
    controls: str,
    descriptions: Mapping[str, str],
) -> Iterator[Section]:
    descriptions = {**descriptions, **PERCENT_COLUMNS}
    independent = table.drop_nulls("independent")
    if "set" in table and len(independent):
        from ...report.plots import enrichment_heat_map

        yield Section("Each set against its negatives").add_figures(
            [enrichment_heat_map(table, motifs)]
        )
    description = "Each of these explains something that the others do not."
    for rows in (
        independent.partition_by("set")
        if "set" in table
        else [independent] * bool(len(independent))
    ):
        rows = rows.sort("independent")
        notes = rows.select(note=pl.when("repeat").then(pl.lit("marks a repeat")))
        displayed = (
            select_report_columns(rows).hstack(notes)
            if rows["repeat"].any()
            else select_report_columns(rows)
        )
        heading = "The short list" + (f": {rows['set'][0]}" if "set" in table else "")
        yield Section(heading, description).add_table(displayed, motifs, descriptions)
    if "set" not in table:
        description = "Motifs that are alike share a row, which opens to show them."
        yield Section("All motifs", description).add_table(
            select_report_columns(table), motifs, None if len(independent) else descriptions
        )
    yield Section("The sets", f"The negatives are {controls}.").add_table(
        summary, descriptions=descriptions
    )


def write_heat_map(table: pl.DataFrame, motifs: Motifs, output: Destination) -> None:
    from ...report.plots import enrichment_heat_map

    format = choose_format(output, None, FORMATS, "svg")
    image = save_figures([enrichment_heat_map(table, motifs)], format, dpi=300, truetype=True)
    with open_output(output) as write:
        write(image)
