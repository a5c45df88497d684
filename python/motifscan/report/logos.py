"""Sequence logos as SVG, PNG and PDF."""

from collections.abc import Sequence
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .._lazy import mpl_axes
from ..constants import Layout
from ..errors import UsageError, check_choice
from ..files.output import Destination, choose_format, make_file_names, open_output
from ..motifs.glyphs import COLORS, GLYPHS, stack_letters
from ..motifs.motif import Motif
from ..motifs.sources import MotifSource, Selection, collect_motifs
from ..motifs.svg import (
    BIT_HEIGHT,
    COLUMN_WIDTH,
    GLYPH_DEFS,
    LEFT_MARGIN,
    ROW_HEIGHT,
    TOP_MARGIN,
    render_logos,
)
from ..runtime.public_api import public_api
from ..runtime.transaction import open_transaction
from .export import CREATOR, save_figures

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = {".svg": "svg", ".png": "png", ".pdf": "pdf"}
MAX_STACKED = {"svg": 5000, "png": 100}
LOGOS_PER_PAGE = 8


class SvgImage(str):
    """SVG text that a notebook displays as an image."""

    def _repr_svg_(self) -> str:
        return str(self)


@public_api()
def logo(
    motifs: MotifSource,
    output: Destination = None,
    *,
    format: str | None = None,
    select: Selection = None,
    layout: Layout | None = None,
    reverse_complement: bool = False,
    trim: float | None = None,
    trim_to: int | None = None,
) -> SvgImage | None:
    """Draw sequence logos, one below the other.

    Parameters
    ----------
    output
        The file, or "-" for standard output. If it is a directory, or has no suffix, each motif
        is written to a separate file in it.
    format
        "svg", "png" or "pdf". The default is inferred from the suffix.

    Returns
    -------
    str or None
        Without `output`, the SVG text, which a notebook displays.

    Examples
    --------
    >>> ms.logo("jaspar:GATA1", "gata1.png")
    >>> ms.logo("jaspar:GATA1")[:4]
    '<svg'
    """
    selected = collect_motifs(motifs, select, layout)
    selected = selected.edit(reverse_complement, trim, trim_to)
    if output is None:
        check_choice("`format` without `output`", format or "svg", ("svg",))
        return SvgImage(_render_logos(selected, "svg").decode())
    path = Path(output)
    if not path.is_dir() and (path.suffix or path.exists() or str(path) == "-"):
        _write_logos(selected, output, choose_format(output, format, FORMATS, "svg"))
        return None
    format = choose_format(None, format, FORMATS, "svg")
    paths = [path / f"{name}.{format}" for name in make_file_names(selected.ids)]
    with open_transaction() as transaction:
        transaction.declare_derived_outputs(paths, _is_generated_logo)
        transaction.create_directory(path)
        for motif, logo_path in zip(selected, paths, strict=True):
            _write_logos([motif], logo_path, format)
    return None


@public_api()
def draw_logo(motif: Motif, axes: mpl_axes.Axes) -> None:
    """Draw a sequence logo on matplotlib axes.

    Parameters
    ----------
    motif
        The motif to draw.
    axes
        The target axes. Positions start at 1, and heights are in bits.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ms.draw_logo(ms.read_motifs("jaspar:GATA1")[0], Figure().add_subplot())
    """
    draw_glyphs(
        [
            (base, x + 1, bottom, height)
            for base, x, bottom, height in stack_letters(motif.to_logo().heights)
        ],
        axes,
    )
    axes.set(xlim=(0.4, motif.width + 0.5), ylim=(0, 2), ylabel="bits")
    axes.set(xticks=range(1, motif.width + 1), yticks=range(3))
    axes.set_title(motif.title, loc="left", fontsize=10, parse_math=False, y=1)
    axes.tick_params(labelsize=8, bottom=False)
    axes.spines[["top", "right", "bottom"]].set_visible(False)


def draw_glyphs(glyphs: Sequence[tuple[str, float, float, float]], axes: mpl_axes.Axes) -> None:
    """Draw glyphs from (base, center, bottom, height) tuples."""
    from matplotlib.collections import PathCollection
    from matplotlib.path import Path as GlyphPath

    shapes = []
    for base, center, bottom, height in glyphs:
        outlines = (np.vstack([outline, outline[:1]]) * (0.92, height) for outline in GLYPHS[base])
        paths = (
            GlyphPath(outline + np.array([center - 0.46, bottom]), closed=True)
            for outline in outlines
        )
        shapes.append(GlyphPath.make_compound_path(*paths))
    colors = [COLORS[base] for base, *_ in glyphs]
    axes.add_collection(PathCollection(shapes, facecolors=colors, linewidths=0))


def _create_figure(motifs: Sequence[Motif]) -> Figure:
    from matplotlib.figure import Figure

    if not motifs:
        return Figure(figsize=(1, 1))
    width = max(max(COLUMN_WIDTH * m.width, 8 * len(m.title)) for m in motifs) + LEFT_MARGIN + 20
    height = ROW_HEIGHT * len(motifs)
    figure = Figure(figsize=(width / 96, height / 96))
    for row, motif in enumerate(motifs):
        bottom = height - ROW_HEIGHT * row - TOP_MARGIN - 2 * BIT_HEIGHT
        box = (
            (LEFT_MARGIN + 10) / width,
            bottom / height,
            COLUMN_WIDTH * motif.width / width,
            2 * BIT_HEIGHT / height,
        )
        draw_logo(motif, figure.add_axes(box))
    return figure


def _is_generated_logo(path: Path) -> bool:
    markers = (GLYPH_DEFS, f"Software\0{CREATOR}", f"/Creator ({CREATOR})")
    content = path.read_bytes()
    return any(marker.encode() in content for marker in markers)


def _write_logos(motifs: Sequence[Motif], output: Destination, format: str) -> None:
    image = _render_logos(motifs, format)
    with open_output(output) as write:
        write(image)


def _render_logos(motifs: Sequence[Motif], format: str) -> bytes:
    if len(motifs) > MAX_STACKED.get(format, len(motifs)):
        raise UsageError(
            f"{len(motifs):,} logos are too many for one {format.upper()} (the limit is "
            f"{MAX_STACKED[format]:,}); use `select`, or write a PDF or a directory"
        )
    if format == "svg":
        return render_logos([motif.to_logo() for motif in motifs]).encode()
    if format == "png":
        return save_figures([_create_figure(motifs)], format, dpi=192)
    pages = list(batched(motifs, LOGOS_PER_PAGE, strict=False)) or [()]
    return save_figures(map(_create_figure, pages), format)
