"""The report sections of `spacing`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from ...motifs.motif import Motif
from ...report.sections import Section


def _get_names(row: Mapping[str, Any]) -> tuple[str, str]:
    return row["name_a"] or row["motif_a"], row["name_b"] or row["motif_b"]


def _describe_position(row: Mapping[str, Any]) -> str:
    anchor, partner = _get_names(row)
    gap = row["gap"]
    bases = f"{abs(gap)} base{'s' * (abs(gap) != 1)}"
    if gap < 0:
        return f"{partner} overlaps the {row['side']} end of {anchor} by {bases}"
    return f"{partner} lies {bases if gap else 'directly'} {row['side']} of {anchor}"


def describe_spacing(row: Mapping[str, Any]) -> str:
    return (
        f"{_describe_position(row)}, on the {row['orientation']} strand, in {row['count']:,} of {row['anchors']:,} "
        f"sequences; {row['expected']:,.1f} would be expected."
    )


def describe_extension(row: Mapping[str, Any]) -> str:
    anchor, _ = _get_names(row)
    return (
        f"The site of {anchor} extends {row['side']} in some sequences: that flank is not random, "
        "but no tested motif explains it."
    )


def build_spacing_sections(
    rows: pl.DataFrame, composites: Sequence[Motif], gaps: pl.DataFrame
) -> Iterator[Section]:
    """Build a section for each row, with its composite motif and gap histogram."""
    for index, row in enumerate(rows.iter_rows(named=True)):
        from ...report.plots import gap_histogram

        anchor, partner = _get_names(row)
        if row["is_extension"]:
            section = Section(f"Extension of {anchor}", describe_extension(row))
            yield section.add_logos([composites[index]])
            continue
        heading = f"Spacing: {anchor} and {partner}"
        section = Section(heading, f"{describe_spacing(row)} q = {row['qvalue']:.1g}.")
        yield section.add_logos([composites[index]]).add_figures(
            [gap_histogram(gaps.filter(row=index))]
        )
