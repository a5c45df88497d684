"""Outlines of A, C, G and T in a unit square with y pointing up, and their layout in a logo."""

from typing import NamedTuple

import numpy as np

from .._typing import Floats

# A colorblind-safe palette.
COLORS = {"A": "#009e73", "C": "#0072b2", "G": "#e69f00", "T": "#d1352b"}

type Outline = list[tuple[float, float]]


class Logo(NamedTuple):
    """A motif's letter heights in bits (positions x ACGT), with its text labels."""

    heights: Floats
    title: str
    consensus: str


def _trace_arc(width: float, height: float, start: float, end: float) -> Outline:
    angles = np.radians(np.linspace(start, end, 41))
    return list(zip(0.5 + width * np.cos(angles), 0.5 + height * np.sin(angles), strict=True))


def _normalize_glyph(*outlines: Outline) -> list[Floats]:
    """Scale a letter's `outlines` to fill the unit square."""
    points = np.concatenate(outlines)
    low, size = points.min(axis=0), np.ptp(points, axis=0)
    return [(np.array(outline) - low) / size for outline in outlines]


_G_BAR = [(0.52, 0.5), (0.52, 0.35)]
# A hole has the opposite winding direction.
GLYPHS = {
    "A": _normalize_glyph(
        [(0, 0), (0.39, 1), (0.61, 1), (1, 0), (0.78, 0), (0.695, 0.23), (0.305, 0.23), (0.22, 0)],
        [(0.365, 0.4), (0.635, 0.4), (0.5, 0.77)],
    ),
    "C": _normalize_glyph(_trace_arc(0.5, 0.5, 32, 328) + _trace_arc(0.31, 0.33, 326, 34)),
    "G": _normalize_glyph(
        [*_trace_arc(0.5, 0.5, 32, 360), *_G_BAR, *_trace_arc(0.31, 0.33, 333, 34)]
    ),
    "T": _normalize_glyph(
        [(0, 1), (1, 1), (1, 0.83), (0.61, 0.83), (0.61, 0), (0.39, 0), (0.39, 0.83), (0, 0.83)]
    ),
}


def stack_letters(heights: Floats) -> list[tuple[str, int, float, float]]:
    """Return the base, position, bottom and height, in bits, of each visible letter."""
    letters = []
    for position, column in enumerate(heights.tolist()):
        bottom = 0.0
        for height, base in sorted(zip(column, "ACGT", strict=True)):
            if height > 0.004:
                letters.append((base, position, bottom, height))
                bottom += height
    return letters
