"""The reports' plots, as matplotlib figures. Each takes the frames that an analysis returns."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .._typing import Floats
from ..motifs.motif import Motif
from ..runtime.public_api import public_api
from .figures import COLORS, TightFigure, create_axes, escape_label, plot_lines
from .logos import draw_logo
from .tracks import around_summits, locus, mutagenesis_map

__all__ = [
    "around_summits",
    "enrichment_heat_map",
    "gap_histogram",
    "heat_map",
    "locus",
    "mutagenesis_map",
    "precision_recall",
    "rauc_heat_map",
    "roc",
    "site_positions",
]
_UNIT_LIMITS: dict[str, Any] = {"xlim": (0, 1), "ylim": (0, 1.01)}


@public_api(title="The plot's title.")
def roc(curves: Mapping[str, pl.DataFrame], title: str = "ROC") -> Figure:
    """Draw ROC curves.

    Parameters
    ----------
    curves
        Frames of `metrics.curve`, keyed by label.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> ms.plots.roc({"a": ms.metrics.curve([3, 2, 0.5], [1, 0])}).savefig("roc.png")
    """
    labels: dict[str, Any] = _UNIT_LIMITS | {"xlabel": "false-positive rate", "ylabel": "recall"}
    return plot_lines(curves, "fpr", "recall", title, baseline=[(0, 1), (0, 1)], **labels)


@public_api(title="The plot's title.")
def precision_recall(
    curves: Mapping[str, pl.DataFrame],
    title: str = "Precision and recall",
    *,
    balanced: bool = False,
) -> Figure:
    """Draw precision-recall curves.

    Parameters
    ----------
    curves
        Frames of `metrics.curve`, keyed by label.
    balanced
        Give both classes equal weight, as `pauprc` does.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> ms.plots.precision_recall({"a": ms.metrics.curve([3, 2], [1, 0])}).savefig("pr.png")
    """
    precision = (pl.col("recall") / (pl.col("recall") + pl.col("fpr"))).fill_nan(1)
    frames = {
        label: f.with_columns(precision=precision) if balanced else f for label, f in curves.items()
    }
    baseline = 0.5 if balanced else next(iter(curves.values()))["precision"][-1]
    labels: dict[str, Any] = _UNIT_LIMITS | {
        "xlabel": "recall",
        "ylabel": "balanced " * balanced + "precision",
    }
    return plot_lines(
        frames, "recall", "precision", title, baseline=[(0, 1), (baseline, baseline)], **labels
    )


@public_api(title="The plot's title.")
def site_positions(counts: Mapping[str, pl.DataFrame], title: str = "Best sites") -> Figure:
    """Draw the distribution of site positions, as a moving average over 21 bases.

    Parameters
    ----------
    counts
        Frames with the number of `sites` at each `position`, keyed by label.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> counts = pl.DataFrame({"position": [-1, 0, 1], "sites": [2, 9, 3]})
    >>> ms.plots.site_positions({"a": counts}).savefig("sites.png")
    """
    fraction = (pl.col("sites") / pl.col("sites").sum()).rolling_mean(
        21, center=True, min_samples=1
    )
    frames = {label: frame.with_columns(fraction) for label, frame in counts.items()}
    labels: dict[str, Any] = {"xlabel": "bases from the summit", "ylabel": "fraction of sites"}
    return plot_lines(frames, "position", "sites", title, **labels)


@public_api(title="The plot's title.")
def heat_map(
    values: Floats,
    rows: Sequence[str],
    columns: Sequence[str],
    title: str,
    centre: float | None = None,
) -> Figure:
    """Draw a matrix as coloured cells with their values.

    Parameters
    ----------
    values
        The matrix; NaN stays blank.
    rows
        The labels of its rows.
    columns
        The labels of its columns.
    centre
        The midpoint of a diverging colour map. By default the map is sequential.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> ms.plots.heat_map(np.eye(2), ["a", "b"], ["x", "y"], "Example").savefig("map.png")
    """
    figure, axes = create_axes(title, (1.5 + 0.42 * len(columns), 1.2 + 0.3 * len(rows)))
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
    if centre is not None:
        limit = max(high - centre, 0.01)
        low, high = centre - limit, centre + limit
    image = axes.imshow(
        values, cmap="Blues" if centre is None else "RdBu_r", vmin=low, vmax=high, aspect="auto"
    )
    for (row, column), value in np.ndenumerate(values):
        if np.isfinite(value) and values.size <= 900:
            is_dark = sum(image.to_rgba(np.array([value]))[0][:3]) < 1.5
            color = "white" if is_dark else "black"
            axes.text(
                column, row, f"{value:.2f}", ha="center", va="center", fontsize=7, color=color
            )
    axes.set_yticks(range(len(rows)), list(map(escape_label, rows)), fontsize=8)
    axes.set_xticks(
        range(len(columns)), list(map(escape_label, columns)), fontsize=8, rotation=45, ha="right"
    )
    axes.spines[:].set_visible(False)
    return figure


@public_api()
def rauc_heat_map(pairs: pl.DataFrame, motifs: Iterable[Motif] = (), most: int = 20) -> Figure:
    """Draw the RAUC among the motifs of the top pairs.

    Parameters
    ----------
    pairs
        The table of `motifscan.pairs`.
    motifs
        Motifs whose families group the rows.
    most
        The maximum number of motifs.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> ms.plots.rauc_heat_map(ms.pairs("jaspar:TP73,FOS,GATA1", "example:tp73")).savefig("map.png")
    """
    families = {motif.id: motif.metadata.get("family", "") for motif in motifs}
    names = {
        m: n
        for row in pairs.head(5000).select("motif_a", "name_a", "motif_b", "name_b").iter_rows()
        for m, n in (row[:2], row[2:])
    }
    displayed = sorted(list(names)[:most], key=lambda motif: (families.get(motif, ""), motif))
    values = np.full((len(displayed), len(displayed)), np.nan)
    selected = pairs.filter(pl.col("motif_a").is_in(displayed), pl.col("motif_b").is_in(displayed))
    for a, b, rauc in selected.select("motif_a", "motif_b", "rauc").iter_rows():
        values[displayed.index(a), displayed.index(b)] = values[
            displayed.index(b), displayed.index(a)
        ] = rauc
    labels = [f"{motif} {names[motif] or ''}".strip() for motif in displayed]
    figure = heat_map(values, labels, labels, "RAUC", centre=1)
    axes, groups = figure.axes[0], [families.get(motif, "") for motif in displayed]
    for family in filter(None, dict.fromkeys(groups)):
        first, count = groups.index(family), groups.count(family)
        x, y = len(displayed) - 0.2, first + (count - 1) / 2
        axes.text(x, y, escape_label(family), va="center", fontsize=8, color="#5c6773")
        if first:
            axes.axhline(first - 0.5, color="black", linewidth=0.7)
            axes.axvline(first - 0.5, color="black", linewidth=0.7)
    return figure


@public_api()
def enrichment_heat_map(table: pl.DataFrame, motifs: Iterable[Motif], most: int = 30) -> Figure:
    """Draw the `tested_fold` of the independent motifs of `enrich`, with a logo for each row.

    Parameters
    ----------
    table
        The table of `motifscan.enrich`, for one set or several.
    motifs
        The motifs that were tested.
    most
        The maximum number of rows, one for each cluster.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> motifs = ms.read_motifs("jaspar:TP73,FOS")
    >>> table = ms.enrich(motifs, "example:tp73", genome="example:genome")
    >>> ms.plots.enrichment_heat_map(table, motifs).savefig("map.pdf")
    """
    table = table if "set" in table else table.with_columns(set=pl.lit("positives"))
    sets, motifs_by_id = (
        table["set"].unique(maintain_order=True).to_list(),
        {m.id: m for m in motifs},
    )
    selected = table.drop_nulls("independent") if table["independent"].count() else table.head(1)
    selected = selected.sort("independent", -pl.col("z"))
    selected = selected.unique("cluster", keep="first", maintain_order=True).head(most)
    unbounded = pl.when(pl.col("tested_positives_fraction") > 0).then(np.inf)
    cells = table.with_columns(log2=pl.col("tested_fold").fill_null(unbounded).log(2))
    set_indices = {name: str(index) for index, name in enumerate(sets)}

    def pivot_column(column: str) -> Floats:
        wide = cells.pivot("set", index="motif", values=column).rename(set_indices)
        rows = selected.select("motif").join(wide, on="motif", maintain_order="left")
        return rows.drop("motif").cast(pl.Float64).to_numpy()

    values, z, qvalues = map(pivot_column, ("log2", "z", "qvalue"))
    order = np.lexsort([-z.max(axis=1), z.argmax(axis=1)])
    displayed = [motifs_by_id[label] for label in selected["motif"][order]]
    limit = float(np.clip(np.ceil(np.abs(values[np.isfinite(values)]).max(initial=0)), 1, 3))

    size = (max(0.4 * len(sets), 0.8), 0.3 * max(len(displayed), 4))
    figure, axes = create_axes("", size)
    axes.set_position((0, 0, 1, len(displayed) / max(len(displayed), 4)))
    clipped = values[order].clip(-limit, limit)
    mesh = axes.pcolormesh(
        clipped, cmap="RdBu_r", vmin=-limit, vmax=limit, edgecolors="white", linewidth=1
    )
    rows, columns = np.nonzero(qvalues[order] < 0.05)
    axes.scatter(columns + 0.5, rows + 0.5, s=10, color="black", edgecolors="white", linewidths=0.4)
    ticks, labels = np.arange(len(sets)) + 0.5, list(map(escape_label, sets))
    axes.set_xticks(ticks, labels, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(
        np.arange(len(displayed)) + 0.5, [escape_label(motif.factor) for motif in displayed]
    )
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    for row, motif in enumerate(displayed):
        width = len(sets) * 0.09 * motif.width / size[0]
        box = (len(sets) * (1 + 0.1 / size[0]), row + 0.08, width, 0.84)
        draw_logo(motif, logo := axes.inset_axes(box, transform=axes.transData))
        logo.set_title("", loc="left")
        logo.set_axis_off()
    left = 1 + (0.3 + 0.09 * max(motif.width for motif in displayed)) / size[0]
    colorbar = figure.colorbar(
        mesh, figure.add_axes((left, 1 - 1.2 / size[1], 0.12 / size[0], 1.2 / size[1]))
    )
    colorbar.set_label("log2 fold enrichment\n(dots: q < 0.05)", fontsize=8)
    colorbar.ax.tick_params(labelsize=8)
    return figure


@public_api(title="The plot's title.")
def gap_histogram(gaps: pl.DataFrame, title: str = "") -> Figure:
    """Draw a histogram of the gaps between an anchor and a partner.

    Parameters
    ----------
    gaps
        The `count` at each `side`, `orientation` and `gap`, from a report of `spacing`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> gaps = pl.DataFrame({"side": "upstream", "orientation": "same", "gap": [0, 1], "count": [9, 1]})
    >>> ms.plots.gap_histogram(gaps).savefig("gaps.png")
    """
    figure, sides = TightFigure(figsize=(8, 2.2)), gaps["side"].unique().sort(descending=True)
    (panels,) = figure.subplots(
        1, len(sides), sharey=True, squeeze=False, gridspec_kw={"wspace": 0.04}
    )
    for axes, side in zip(panels, sides, strict=True):
        for orientation, sign, color in (("same", 1, COLORS[0]), ("opposite", -1, COLORS[1])):
            rows = gaps.filter(side=side, orientation=orientation)
            label = f"{orientation} strand"
            axes.vlines(rows["gap"], 0, sign * rows["count"], color, linewidth=2.2, label=label)
        axes.axhline(0, color="#999999", linewidth=0.6)
        axes.set_xlabel(f"gap {side} of the anchor")
        axes.xaxis.set_inverted(side == "upstream")
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.tick_params(labelsize=9, left=False)
    panels[0].set_title(escape_label(title), loc="left", fontsize=11)
    panels[0].set_ylabel("sequences")
    panels[0].yaxis.set_major_locator(MaxNLocator(5, integer=True))
    panels[0].yaxis.set_major_formatter(lambda count, _: f"{abs(count):.0f}")
    panels[-1].legend(fontsize=8, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return figure
