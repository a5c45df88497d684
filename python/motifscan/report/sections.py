"""The sections of HTML reports."""

import base64
import itertools
import json
from collections.abc import Iterable, Mapping, Sequence
from string.templatelib import Template
from typing import TYPE_CHECKING, Self

import polars as pl

from ..motifs.motif import Motif
from ..motifs.svg import render_small_logo
from .columns import COLUMN_STYLES, Column, allow_line_breaks
from .export import save_figures
from .markup import Html, render_html

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_CLUSTER_ROWS = 25


class Section:
    """A builder for a heading with its text, figures and tables."""

    def __init__(self, heading: str = "", *paragraphs: str) -> None:
        self.heading = heading
        self._parts = [render_html(t"<h2>{heading}</h2>")] if heading else []
        self.svg_figures: list[tuple[str, bytes]] = []
        """The title and the SVG of each figure."""
        self.add_text(*paragraphs)

    def add_html(self, template: Template) -> Self:
        self._parts.append(render_html(template))
        return self

    def add_text(self, *paragraphs: str) -> Self:
        return self.add_html(t"{[t'<p>{text}</p>' for text in paragraphs if text]}")

    def add_json(self, id: str, content: object) -> Self:
        """Embed JSON, with "<" escaped so that no string can close the script element."""
        text = json.dumps(content, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
        return self.add_html(t'<script type="application/json" id="{id}">{Html(text)}</script>')

    def add_figures(self, figures: Iterable[Figure]) -> Self:
        images = [(self._get_title(figure), save_figures([figure], "svg")) for figure in figures]
        self.svg_figures += images
        elements = [_render_image(title, svg) for title, svg in images]
        return self.add_html(t'<div class="figures">{elements}</div>')

    def _get_title(self, figure: Figure) -> str:
        return figure.axes[0].get_title("left") or self.heading or "figure"

    def add_logos(self, motifs: Iterable[Motif]) -> Self:
        logos = [Html(render_small_logo(motif.to_logo())) for motif in motifs]
        return self.add_html(t'<div class="figures large">{logos}</div>')

    def add_table(
        self,
        frame: pl.DataFrame,
        motifs: Iterable[Motif] = (),
        descriptions: Mapping[str, str] | None = None,
        max_rows: int = 400,
        *,
        images: Mapping[str, Sequence[str]] | None = None,
        sortable: bool = True,
    ) -> Self:
        """Add a table, with the logos of `motifs` and a legend of column `descriptions`.

        `images` maps a column name to trusted markup for each row, which follows that column. Rows
        with the same `cluster` collapse under their first row.
        """
        motifs_by_id, groups = {motif.id: motif for motif in motifs}, _group_rows(frame, max_rows)
        indices = [index for group in groups for index in group]
        if len(indices) < len(frame):
            self.add_text(f"{len(indices):,} of {len(frame):,} rows are shown.")
        headers, columns, legend = [], [], {}
        for series in frame[indices]:
            column = COLUMN_STYLES.get(series.name, Column())
            label = column.label or series.name
            style = Html(' class="number"' if series.dtype.is_numeric() else "")
            headers.append(t"<th{style}>{allow_line_breaks(label, '_')}</th>")
            columns.append([t"<td{style}>{column.format_value(value)}</td>" for value in series])
            if descriptions and series.name in descriptions:
                legend[label] = descriptions[series.name]
            if images and (svgs := images.get(series.name)):
                headers.append(t"<th></th>")
                columns.append([t"<td>{Html(svgs[index])}</td>" for index in indices])
            if motifs_by_id and series.name in ("motif", "motif_a", "motif_b"):
                headers.append(t"<th></th>")
                logos = (
                    render_small_logo(motifs_by_id[id].to_logo()) if id in motifs_by_id else ""
                    for id in series
                )
                columns.append([t"<td>{Html(logo)}</td>" for logo in logos])
        rows = map(list, zip(*columns, strict=True))
        if any(len(group) > 1 for group in groups):
            headers.insert(1, t"<th></th>")
            bodies = [_render_cluster(list(itertools.islice(rows, len(group)))) for group in groups]
        else:
            bodies = [t"<tbody>{[t'<tr>{cells}</tr>' for cells in rows]}</tbody>"]
        return self.add_html(
            t'<div class="scroll"><table class="{"sortable" if sortable else ""}">'
            t"<thead><tr>{headers}</tr></thead>{bodies}</table></div>"
        ).add_legend(legend)

    def add_legend(self, descriptions: Mapping[str, str]) -> Self:
        items = [
            t"<div><dt>{term}</dt><dd>{text.replace('`', '')}</dd></div>"
            for term, text in descriptions.items()
        ]
        return self.add_html(t'<dl class="key">{items}</dl>') if items else self

    def to_html(self) -> Html:
        return render_html(self._parts)


def _group_rows(frame: pl.DataFrame, max_rows: int) -> list[list[int]]:
    """Return the indices of the rows to display, grouped by cluster."""
    clusters = frame["cluster"] if "cluster" in frame else [None] * min(len(frame), max_rows)
    by_cluster: dict[object, list[int]] = {}
    for index, name in enumerate(clusters):
        by_cluster.setdefault(index if name is None else name, []).append(index)
    groups = [group[:_MAX_CLUSTER_ROWS] for group in by_cluster.values()]
    offsets = itertools.accumulate(map(len, groups), initial=0)
    return [group for group, offset in zip(groups, offsets, strict=False) if offset < max_rows]


def _render_cluster(rows: Sequence[list[Template]]) -> Template:
    """Render rows of cells, with a toggle in the first row that expands the others."""
    first, *members = rows
    toggle = t'<label><input type="checkbox" hidden>{len(members)} more</label>' if members else ""
    collapsed = [t"<tr class=member>{cells[0]}<td></td>{cells[1:]}</tr>" for cells in members]
    return t"<tbody><tr>{first[0]}<td>{toggle}</td>{first[1:]}</tr>{collapsed}</tbody>"


def _render_image(title: str, svg: bytes) -> Template:
    encoded = base64.b64encode(svg).decode()
    return t'<img alt="{title}" src="data:image/svg+xml;base64,{encoded}">'
