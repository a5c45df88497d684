"""Sequence logos as SVG."""

import html
from collections.abc import Sequence

from .glyphs import COLORS, GLYPHS, Logo, stack_letters

# In pixels.
COLUMN_WIDTH, BIT_HEIGHT, LEFT_MARGIN, TOP_MARGIN, ROW_HEIGHT = 24, 40, 40, 26, 130

PATHS = {
    base: "".join("M" + " ".join(f"{x:.3g},{y:.3g}" for x, y in o.round(3)) + "Z" for o in outlines)
    for base, outlines in GLYPHS.items()
}
GLYPH_DEFS = "<defs>{}</defs>".format(
    "".join(f'<path id="base{b}" fill="{COLORS[b]}" d="{d}"/>' for b, d in PATHS.items())
)


def render_logos(logos: Sequence[Logo]) -> str:
    """Render `logos` as one image, one per row."""
    width = (
        LEFT_MARGIN
        + max(
            (max(COLUMN_WIDTH * len(logo.heights), 7 * len(logo.title)) for logo in logos),
            default=0,
        )
        + 8
    )
    height = ROW_HEIGHT * len(logos)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="11" role="img">'
        f'{GLYPH_DEFS}<rect width="100%" height="100%" fill="white"/>'
        + "".join(
            _render_row(logo, ROW_HEIGHT * row + TOP_MARGIN + 2 * BIT_HEIGHT)
            for row, logo in enumerate(logos)
        )
        + "</svg>\n"
    )


def render_small_logo(logo: Logo) -> str:
    """Render only the letters, for a page that already defines the glyphs."""
    box = f"0 {-2 * BIT_HEIGHT} {COLUMN_WIDTH * len(logo.heights)} {2 * BIT_HEIGHT}"
    return (
        f'<svg class="logo" preserveAspectRatio="xMinYMid" viewBox="{box}" role="img" '
        f'aria-label="{logo.consensus}">{_render_letters(logo)}</svg>'
    )


def render_aligned_logos(logos: Sequence[tuple[Logo, int]]) -> list[str]:
    """Render only the letters of each logo, at a common scale and at its start position."""
    min_start = min(start for _, start in logos)
    span = max(start + len(logo.heights) for logo, start in logos) - min_start
    return [
        f'<svg class="logo aligned" style="width:{0.75 * span}rem" preserveAspectRatio="none" role="img" '
        f'viewBox="{COLUMN_WIDTH * (min_start - start)} {-2 * BIT_HEIGHT} {COLUMN_WIDTH * span} {2 * BIT_HEIGHT}" '
        f'aria-label="{logo.consensus}">{_render_letters(logo)}</svg>'
        for logo, start in logos
    ]


def render_allele_logo(logo: Logo, lines: Sequence[str], margin: int) -> str:
    """Render `logo` above `lines`, which extend `margin` bases per side. Highlight lower case."""
    width, height = COLUMN_WIDTH * len(lines[0]), 2 * BIT_HEIGHT + 28 * len(lines) + 6
    cells = []
    for row, line in enumerate(lines, 1):
        for position, base in enumerate(line):
            x, color = COLUMN_WIDTH * (position - margin + 0.5), COLORS.get(base.upper(), "black")
            style = (
                f' fill="{color}" font-weight="bold" text-decoration="underline"' * base.islower()
            )
            cells.append(f'<text x="{x}" y="{28 * row}"{style}>{html.escape(base.upper())}</text>')
    box = f"{-COLUMN_WIDTH * margin} {-2 * BIT_HEIGHT} {width} {height}"
    return (
        f'<svg width="{width // 2}" height="{height // 2}" viewBox="{box}" '
        f'role="img" aria-label="{html.escape(" to ".join(lines))}">{_render_letters(logo)}'
        f'<g font-family="monospace" font-size="26" text-anchor="middle" fill="#5c6773">{"".join(cells)}</g></svg>'
    )


def _render_letters(logo: Logo) -> str:
    return "".join(
        f'<use href="#base{base}" transform="matrix({COLUMN_WIDTH - 2} 0 0 {-height * BIT_HEIGHT:.2f} '
        f'{position * COLUMN_WIDTH + 1} {-bottom * BIT_HEIGHT:.2f})"/>'
        for base, position, bottom, height in stack_letters(logo.heights)
    )


def _render_row(logo: Logo, baseline: int) -> str:
    width = len(logo.heights)
    numbers = (f'<text x="{(j + 0.5) * COLUMN_WIDTH}" y="14">{j + 1}</text>' for j in range(width))
    ticks = (f'<text x="-13" y="{4 - bits * BIT_HEIGHT}">{bits}</text>' for bits in range(3))
    return (
        f'<g transform="translate({LEFT_MARGIN} {baseline})">'
        f'<text y="{-2 * BIT_HEIGHT - 9}" font-size="13">{html.escape(logo.title)}</text>'
        f'<path d="M-7 0h4v-{2 * BIT_HEIGHT}h-4m0 {BIT_HEIGHT}h4" fill="none" stroke="#444"/>'
        f'<g text-anchor="middle" fill="#444">{"".join(numbers)}{"".join(ticks)}'
        f'<text transform="translate(-24 -{BIT_HEIGHT}) rotate(-90)">bits</text></g>{_render_letters(logo)}</g>'
    )
