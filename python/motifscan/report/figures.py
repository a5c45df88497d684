"""Building blocks for figures."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

COLORS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6b4c9a", "#555555"]
_MAX_POINTS = 600


class TightFigure(Figure):
    """A figure that is saved with a tight bounding box, so that no label is clipped."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        kwargs.setdefault("bbox_inches", "tight")
        super().savefig(*args, **kwargs)


def escape_label(text: object) -> str:
    """Escape mathtext, and a leading "_", which hides a label from matplotlib's legend."""
    return "\u200b" * str(text).startswith("_") + str(text)[:60].replace("$", r"\$")


def create_axes(
    title: str,
    size: tuple[float, float] = (4.4, 3.6),
    colors: Iterable[str] = COLORS,
    **settings: Any,
) -> tuple[Figure, Axes]:
    figure = TightFigure(figsize=size)
    axes = figure.add_subplot(**settings)
    axes.set_prop_cycle(color=list(colors))
    axes.set_title(escape_label(title), loc="left", fontsize=11)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=9)
    return figure, axes


def plot_lines(
    frames: Mapping[str, pl.DataFrame],
    x: str,
    y: str,
    title: str,
    *,
    baseline: Sequence[Sequence[float]] = (),
    log: Literal["x", "y"] | None = None,
    steps: bool = False,
    **settings: Any,
) -> Figure:
    """Plot a line per frame, and a dotted line through the x and y values of `baseline`."""
    figure, axes = create_axes(title, **settings)
    for index, (label, frame) in enumerate(frames.items()):
        indices = np.linspace(0, len(frame) - 1, min(_MAX_POINTS, len(frame))).round().astype(int)
        points = frame[np.union1d(np.arange(min(len(frame), 100)), indices)]
        axes.plot(
            points[x].log10() if log == "x" else points[x],
            points[y].log10() if log == "y" else points[y],
            label=escape_label(label),
            linewidth=1.4,
            linestyle="-" if index < len(COLORS) else "--",
            drawstyle="steps-post" if steps else "default",
        )
    if log:
        # Matplotlib's logarithmic axes take five times as long to draw.
        axis = axes.xaxis if log == "x" else axes.yaxis
        axis.set_major_locator(MaxNLocator(5, integer=True))
        axis.set_major_formatter(
            lambda power, _: f"{10.0**power:.0e}".replace("e-0", "e-").replace("e+00", "")
        )
    if baseline:
        axes.plot(*baseline, ":", color="#999999", linewidth=1, zorder=0)
    if len(frames) > 4 or any(len(label) > 28 for label in frames):
        axes.legend(fontsize=7.5, frameon=False, loc="upper left", bbox_to_anchor=(-0.1, -0.2))
    elif frames:
        axes.legend(fontsize=7.5, frameon=False)
    return figure
