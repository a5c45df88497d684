"""Plots along a sequence: sites and substitution effects."""

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from ..errors import InputError, format_list
from ..runtime.public_api import public_api
from ..sequences.partition import normalize_contig
from .figures import COLORS, TightFigure, create_axes, escape_label, plot_lines
from .logos import draw_glyphs

_MAX_BASES, _MAX_MOTIFS = 300, 40
_LABEL = pl.coalesce("name", "motif").cast(pl.String)


@public_api(title="The plot's title.")
def mutagenesis_map(table: pl.DataFrame, title: str = "") -> Figure:
    """Draw the changes of one sequence as a heat map, under a logo of its bases' importance.

    A long sequence is cropped to the 300 bases around the largest change.

    Parameters
    ----------
    table
        The rows of `motifscan.mutagenesis` for one sequence and model.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> ms.plots.mutagenesis_map(ms.mutagenesis("jaspar:MA0035.5", "TTCTAATCTGG")).savefig("map.png")
    """
    if (count := table.select("sequence", "motif").n_unique()) != 1:
        raise InputError(f"`table` must have one sequence with one model, got {count:,}; filter it")
    positions = table["position"].to_numpy()
    center = positions[table["change"].abs().arg_max() or 0]
    start = min(center - _MAX_BASES // 2, positions.max() + 1 - _MAX_BASES)
    start = max(start, positions.min())
    end = min(start + _MAX_BASES, positions.max() + 1)
    table = table.filter(pl.col("position").is_between(start, end - 1))
    finite = table["change"].abs().filter(table["change"].is_finite()).to_numpy()
    limit = float(finite.max(initial=0)) or 1.0
    table = table.with_columns(pl.col("change").clip(-limit, limit).fill_null(0))
    values = np.zeros((4, end - start))
    base_indices = table["alt"].replace_strict(list("ACGT"), range(4)).to_numpy()
    values[base_indices, table["position"].to_numpy() - start] = table["change"]
    heights = table.group_by("position", "ref", maintain_order=True).agg(-pl.mean("change"))

    figure = TightFigure(figsize=(float(np.clip(0.14 * (end - start), 3, 12)), 2.2))
    logo, cells = figure.subplots(
        2, sharex=True, height_ratios=[3, 2], gridspec_kw={"hspace": 0.06}
    )
    draw_glyphs([(base, position, 0, height) for position, base, height in heights.rows()], logo)
    importance = heights["change"].to_numpy()
    logo.set(ylabel="importance", ylim=(importance.min(initial=0), importance.max(initial=0) or 1))
    logo.set_title(escape_label(title), loc="left", fontsize=11)
    logo.spines[["top", "right", "bottom"]].set_visible(False)
    logo.tick_params(bottom=False, labelsize=8)
    mesh = cells.imshow(
        values,
        cmap="RdBu_r",
        vmin=-limit,
        vmax=limit,
        aspect="auto",
        extent=(start - 0.5, end - 0.5, 3.5, -0.5),
        interpolation="none",
    )
    cells.set_yticks(range(4), list("ACGT"))
    cells.set_xlabel("position")
    cells.xaxis.set_major_formatter("{x:,.0f}")
    cells.locator_params(axis="x", integer=True, nbins=6)
    cells.tick_params(labelsize=8)
    figure.colorbar(mesh, ax=[logo, cells], label="change", pad=0.01, aspect=14)
    return figure


@public_api(title="The plot's title.")
def locus(hits: pl.DataFrame, title: str = "") -> Figure:
    """Draw the sites along one sequence, with a line for each factor.

    A triangle points along its site's strand, and is larger for a smaller p-value.

    Parameters
    ----------
    hits
        Rows of `motifscan.scan` on one sequence. The 40 factors with the best hits are drawn.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> hits = ms.scan("jaspar:CTCF,SP1,GATA1", "chr20_piece:195000-200000", genome="example:chr20")
    >>> ms.plots.locus(hits).savefig("locus.png")
    """
    if len(sequences := hits["sequence"].unique(maintain_order=True)) != 1:
        raise InputError(
            f"`hits` must be on one sequence, got {format_list(sequences, 3) or 'none'}"
        )
    hits = hits.with_columns(label=_LABEL, center=(pl.col("start") + pl.col("end")) / 2)
    names = hits.sort("pvalue", maintain_order=True)["label"].unique(maintain_order=True)
    names = names.head(_MAX_MOTIFS).sort()
    figure, axes = create_axes(
        title, (8, 0.6 + 0.26 * len(names)), xlabel=escape_label(sequences[0])
    )
    for row, name in enumerate(names):
        axes.axhline(row, color="#dde2e7", linewidth=0.8, zorder=0)
        for strand, marker in (("+", ">"), ("-", "<")):
            strand_hits = hits.filter(label=name, strand=strand)
            sizes = (-strand_hits["pvalue"].log10()).clip(2, 9) ** 2 * 1.6
            y, color = np.full(len(strand_hits), row), COLORS[row % len(COLORS)]
            axes.scatter(strand_hits["center"], y, sizes, color, marker=marker, linewidths=0)
    axes.set_yticks(range(len(names)), list(map(escape_label, names)))
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.spines["left"].set_visible(False)
    axes.tick_params(left=False)
    return figure


@public_api(title="The plot's title.")
def around_summits(
    hits: pl.DataFrame, peaks: pl.DataFrame, reach: int = 250, title: str = ""
) -> Figure:
    """Draw the site density of each factor around peak summits.

    Parameters
    ----------
    hits
        Rows of `motifscan.scan`, in genome coordinates. The 8 most frequent factors are drawn.
    peaks
        A table from `motifscan.read_regions`.
    reach
        The maximum distance from the summit, in bases.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> peaks = ms.read_regions(["chr20_piece:199500-200000"])
    >>> hits = ms.scan("jaspar:CTCF", peaks, genome="example:chr20")
    >>> ms.plots.around_summits(hits, peaks).savefig("summits.png")
    """
    contig = normalize_contig(pl.col("sequence").cast(pl.String))
    sites = hits.select(contig, label=_LABEL, center=(pl.col("start") + pl.col("end")) // 2)
    sites = sites.unique().sort("center")
    summits = peaks.select(contig, "summit").sort("summit")
    sites = sites.join_asof(
        summits,
        left_on="center",
        right_on="summit",
        by="sequence",
        strategy="nearest",
        check_sortedness=False,
    )
    sites = sites.with_columns(position=pl.col("center") - pl.col("summit"))
    sites = sites.filter(pl.col("position").abs() <= reach)
    if sites.is_empty():
        raise InputError(f"none of the {len(hits):,} `hits` is within `reach={reach}` of a summit")
    frames = {}
    site_counts = sites["label"].value_counts().sort("count", "label", descending=True)
    for name in site_counts["label"].head(len(COLORS)):
        counts = np.bincount(sites.filter(label=name)["position"] + reach, minlength=2 * reach + 1)
        density = pl.Series(1000 * counts / len(peaks)).rolling_mean(
            reach // 12 | 1, center=True, min_samples=1
        )
        frames[name] = pl.DataFrame({"position": np.arange(-reach, reach + 1), "density": density})
    y_max = 1.05 * max(frame["density"].to_numpy().max() for frame in frames.values())
    figure = plot_lines(frames, "position", "density", title, ylim=(0, y_max))
    figure.axes[0].set(xlabel="bases from the summit", ylabel="sites per kb and peak")
    return figure
