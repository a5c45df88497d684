"""The page of `patterns`."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from ...motifs.collection import Motifs
from ...motifs.glyphs import Logo
from ...motifs.svg import render_small_logo
from ...report.page import format_motif_label
from ...report.sections import Section
from .search import Pattern

_HEADINGS = {1: "Patterns that raise the prediction", -1: "Patterns that lower the prediction"}
_HIDDEN_COLUMNS = "sign", "consensus", "name", "match_count", "decoy_count"
_LOGO_HEIGHT = 2


def format_conclusion(table: pl.DataFrame, region_count: int) -> str:
    if table.is_empty():
        return f"No pattern recurs in the {region_count:,} regions more often than in their decoy."
    top = table.sort("instance_count", descending=True, maintain_order=True).row(0, named=True)
    if not top["instance_count"]:
        return f"No pattern has an instance in the {region_count:,} regions."
    direction = "raises" if top["sign"] > 0 else "lowers"
    match = "It matches no known motif (q < 0.05)."
    if top["name"]:
        match = f"It resembles {format_motif_label(top['nearest'], top['nearest_name'])}."
    positive_count = (table["sign"] > 0).sum()
    return (
        f"The most frequent pattern, {top['consensus']}, {direction} the prediction in "
        f"{top['region_count']:,} of {region_count:,} regions. {match} "
        f"Positive patterns: {positive_count}; negative: {len(table) - positive_count}."
    )


def build_sections(
    table: pl.DataFrame,
    patterns: Sequence[Pattern],
    known: Motifs,
    description: str,
    legend: Mapping[str, str],
) -> Iterator[Section]:
    yield Section("", description)
    for sign, heading in _HEADINGS.items():
        rows = table.filter(sign=sign)
        if rows.is_empty():
            continue
        images = {
            "pattern": [_render_contributions(p) for p in patterns if p.sign == sign],
            "nearest": [render_small_logo(known[id].to_logo()) for id in rows["nearest"]],
        }
        verb = "adds to" if sign > 0 else "subtracts from"
        text = f"A letter is as tall as the mean score that the base {verb} the prediction."
        yield Section(heading, text).add_table(
            rows.drop(_HIDDEN_COLUMNS), descriptions=legend, images=images
        )


def _render_contributions(pattern: Pattern) -> str:
    """Render the contributions that have the pattern's sign, scaled to its tallest column."""
    heights = (pattern.sign * pattern.contributions[pattern.span]).clip(0)
    heights *= _LOGO_HEIGHT / max(heights.sum(axis=1).max(), 1e-30)
    consensus = "".join(np.array(list("ACGT"))[heights.argmax(axis=1)])
    return render_small_logo(Logo(heights, pattern.id, consensus))
