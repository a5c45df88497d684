"""The heat map of motif clusters by samples or groups, and the sentence that summarizes it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from .._typing import Floats
from ..errors import format_list
from ..motifs.collection import Motifs
from ..motifs.glyphs import stack_letters
from ..motifs.motif import Motif

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_QVALUE = 0.05
_MAX_ROW_COUNT = 30
_MAX_LABELED_COLUMNS = 120
# In inches.
_ROW_HEIGHT, _MAX_MAP_WIDTH, _BASE_WIDTH = 0.26, 14, 0.085


def select_clusters(findings: pl.DataFrame, column: str) -> pl.DataFrame:
    """Return a row for each cluster to display: the top one of each `column` first."""
    rank = pl.col("z").rank("ordinal", descending=True).over(column)
    ranked = findings.sort(pl.when(pl.col("z") > 0).then(rank), -pl.col("z").abs(), nulls_last=True)
    selected = ranked.unique("cluster", keep="first", maintain_order=True)
    return selected.head(_MAX_ROW_COUNT)


def format_top_clusters(findings: pl.DataFrame, column: str) -> str:
    """Name the cluster with the highest z for each value of `column`, as "GATA in Ery"."""
    ranked = findings.filter(pl.col("z") > 0).sort("z", descending=True, maintain_order=True)
    top = ranked.unique(column, keep="first", maintain_order=True)
    groups = top.group_by("cluster", maintain_order=True).agg(column).rows()
    phrases = [f"{cluster} in {format_list(labels, 4)}" for cluster, labels in groups]
    return "; ".join(phrases[:10])


def plot_clusters(
    rows: pl.DataFrame, selected: pl.DataFrame, motifs: Motifs, column: str, value: str, label: str
) -> Figure:
    """Plot `value` for the `selected` clusters and each `column` of `rows`, with their logos.

    A cell has a dot if its row `is_marked`.
    """
    rows = rows.filter(pl.col("cluster").is_in(selected["cluster"].implode()))
    columns = rows[column].unique(maintain_order=True).cast(pl.String)
    clusters = selected["cluster"].cast(pl.String)
    cells = tuple(
        rows[labels.name].cast(pl.String).cast(pl.Enum(labels)).to_physical().to_numpy()
        for labels in (clusters, columns)
    )
    values, is_marked = np.zeros((2, len(clusters), len(columns)))
    values[cells], is_marked[cells] = rows[value], rows["is_marked"]
    order = np.lexsort([-values.max(axis=1), values.argmax(axis=1)])
    logos = [motifs[motif_id] for motif_id in selected["motif"][order]]
    labels = clusters[order].to_list(), columns.to_list()
    return _draw_heat_map(values[order], is_marked[order], *labels, logos, label)


def _draw_heat_map(
    values: Floats,
    is_marked: Floats,
    rows: Sequence[str],
    columns: Sequence[str],
    logos: Sequence[Motif],
    label: str,
) -> Figure:
    from matplotlib.figure import Figure
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    from ..report.figures import escape_label
    from ..report.logos import draw_glyphs

    def measure_inches(labels: Sequence[str]) -> float:
        sizes = text_to_path.get_text_width_height_descent
        longest = sorted(labels, key=len)[-3:]
        return float(max(sizes(text, FontProperties(size=9), False)[0] for text in longest) / 72)

    # Sizes are explicit, because an automatic layout would draw the figure twice.
    rows, columns = list(map(escape_label, rows)), list(map(escape_label, columns))
    width = float(np.clip(_ROW_HEIGHT * len(columns), 0.5, _MAX_MAP_WIDTH))
    height, logo_width = _ROW_HEIGHT * len(rows), _BASE_WIDTH * max(m.width for m in logos)
    left, margin = measure_inches(rows) + 0.2, measure_inches(columns) + 0.2
    top = margin + max(height, 1.6)
    size = np.array([left + width + logo_width + 1.3, top + 0.1])
    figure = Figure(figsize=(size[0], size[1]))

    def add_axes(x: float, box_width: float, box_height: float) -> Axes:
        box = np.array([x, top - box_height, box_width, box_height]) / np.tile(size, 2)
        return figure.add_axes(tuple(box))

    axes = add_axes(left, width, height)
    limit = max(float(np.quantile(np.abs(values), 0.98)), 1e-3)
    mesh = axes.pcolormesh(
        values, cmap="RdBu_r", vmin=-limit, vmax=limit, edgecolors="white", linewidth=0.5
    )
    y, x = np.nonzero(is_marked)
    axes.scatter(x + 0.5, y + 0.5, s=6, color="black", edgecolors="white", linewidths=0.3)
    axes.set(xlim=(0, len(columns)), ylim=(len(rows), 0))
    axes.set_axis_off()
    # Plain text is several times faster to draw than ticks.
    for index, text in enumerate(rows):
        axes.annotate(
            text,
            (0, index + 0.5),
            (-4, 0),
            textcoords="offset points",
            size=9,
            ha="right",
            va="center",
        )
    step = len(columns) // _MAX_LABELED_COLUMNS + 1
    font_size = min(9, 65 * width * step / len(columns))
    for index in range(0, len(columns), step):
        axes.text(
            index + 0.5,
            len(rows) + 0.2,
            columns[index],
            size=font_size,
            rotation=90,
            ha="center",
            va="top",
        )

    logo_axes = add_axes(left + width + 0.1, logo_width, height)
    glyphs = [
        (base, position + 0.5, 2.3 * row + 0.15 + bottom, glyph_height)
        for row, motif in enumerate(reversed(logos))
        for base, position, bottom, glyph_height in stack_letters(motif.to_logo().heights)
        if glyph_height > 0.03
    ]
    draw_glyphs(glyphs, logo_axes)
    logo_axes.set(xlim=(0, logo_width / _BASE_WIDTH), ylim=(0, 2.3 * len(rows)))
    logo_axes.set_axis_off()

    colorbar = figure.colorbar(
        mesh, add_axes(left + width + logo_width + 0.3, 0.12, 1.5), extend="both"
    )
    colorbar.set_label(label, fontsize=8)
    colorbar.ax.tick_params(labelsize=8)
    return figure
