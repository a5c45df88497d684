"""The report sections of `kmers compare` and `selex qc`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from .._typing import Floats
from ..motifs.glyphs import COLORS
from ..report.figures import create_axes, escape_label, plot_lines
from ..report.sections import Section

type Scatter = tuple[str, str, Floats, Floats, Mapping[str, np.ndarray]]

_MAX_SCATTERS = 24
_CLASSES = ("poly_a", "poly_c", "palindrome", "other")
_CYCLE_COLUMNS = (
    *("cycle", "reads", "top_kmer", "top_frequency", "matches", "top_kmers_share"),
    *("top_reads_share", "frequent_oligos", "false_oligos", "over_selection"),
)
_OLIGO_COLUMNS = {
    "count": "its copies in this cycle",
    "false": "whether it lacks the seed word, and so is a false oligo",
    "skew": "the fraction of its commonest base",
    "previous_count": "its copies in the cycle before",
    "enrichment": "its frequency over that in the cycle before",
}


def build_kmer_sections(
    table: pl.DataFrame, scatters: Sequence[Scatter], descriptions: Mapping[str, str]
) -> Iterator[Section]:
    section = Section("Correlation among the top k-mers")
    datasets = table["dataset_b"].unique(maintain_order=True)
    if len(datasets) > 1:
        first = table.filter(dataset_a=table["dataset_a"][0])
        first = first.with_columns(x=pl.col("dataset_b").cast(pl.Enum(datasets)).to_physical())
        parts = first.group_by("method_b", "top_of", maintain_order=True)
        curves = {f"{method}, top of {source}": part for (method, source), part in parts}
        figure = plot_lines(curves, "x", "pearson", "By cycle", ylabel="Pearson r")
        section.add_figures([_label_cycles(figure, datasets)])
    yield section.add_table(table, descriptions=descriptions)
    yield Section("All k-mers").add_figures(
        _plot_scatter(*scatter) for scatter in scatters[:_MAX_SCATTERS]
    )


def _label_cycles(figure: Figure, names: pl.Series) -> Figure:
    """Label the x axis with the cycle names, without their common prefix."""
    prefix = os.path.commonprefix(names.to_list()).rstrip("0123456789") if len(names) > 1 else ""
    labels = [escape_label(name.removeprefix(prefix) or name) for name in names]
    is_rotated = max(map(len, labels)) > 4
    figure.axes[0].set_xticks(
        range(len(names)), labels, rotation=30 * is_rotated, ha="right" if is_rotated else "center"
    )
    figure.axes[0].set_xlabel("cycle")
    return figure


def _plot_scatter(
    x_label: str, y_label: str, x: Floats, y: Floats, top_indices: Mapping[str, np.ndarray]
) -> Figure:
    figure, axes = create_axes("", (3.6, 3.2))
    axes.set_xlabel(escape_label(x_label), fontsize=8)
    axes.set_ylabel(escape_label(y_label), fontsize=8)
    step = len(x) // 50_000 + 1
    axes.plot(x[::step], y[::step], ".", color="#c3c9cf", markersize=2, rasterized=True)
    for (source, indices), marker in zip(top_indices.items(), "o+", strict=True):
        axes.plot(
            x[indices],
            y[indices],
            marker,
            markersize=3.5,
            label=f"top of {source}",
            rasterized=True,
        )
    axes.legend(fontsize=7.5, frameon=False)
    return figure


def build_selex_sections(
    cycles: pl.DataFrame,
    composition: pl.DataFrame,
    kmers: pl.DataFrame,
    oligos: pl.DataFrame,
    descriptions: Mapping[str, str],
) -> Iterator[Section]:
    indexed = cycles.with_row_index("x")
    bases = {base: indexed.select("x", y=base) for base in "ACGT"}
    classes = {name: indexed.select("x", y=f"{name}_frequency") for name in _CLASSES}
    figures = [
        plot_lines(bases, "x", "y", "Base composition", colors=COLORS.values(), ylabel="fraction"),
        plot_lines(classes, "x", "y", "Classes of 8-mers", ylabel="mean frequency"),
    ]
    section = Section("Cycles").add_table(cycles.select(_CYCLE_COLUMNS), descriptions=descriptions)
    yield section.add_figures(_label_cycles(figure, cycles["cycle"]) for figure in figures)
    yield Section("8-mer frequencies by cycle").add_figures(
        _plot_densities(part, str(cycle), kmers["frequency"])
        for (cycle,), part in kmers.group_by("cycle", maintain_order=True)
    )
    plot = partial(plot_lines, colors=COLORS.values(), size=(3.6, 2.4), xlabel="position")
    yield Section("Bases by position").add_figures(
        plot({b: part.select("position", y=b) for b in "ACGT"}, "position", "y", str(cycle))
        for (cycle,), part in composition.group_by("cycle", maintain_order=True)
    )
    last = oligos.filter(pl.col("cycle") == cycles["cycle"][-1]).drop("cycle")
    yield Section("The most frequent reads of the last cycle").add_table(
        last, descriptions=_OLIGO_COLUMNS
    )


def _plot_densities(kmers: pl.DataFrame, title: str, all_frequencies: pl.Series) -> Figure:
    log_frequencies = np.log10(all_frequencies.filter(all_frequencies > 0).to_numpy())
    edges = np.linspace(log_frequencies.min() - 0.3, log_frequencies.max() + 0.3, 121)
    kernel, frames = np.exp(-0.5 * (np.arange(-12, 13) / 4) ** 2), {}
    # Plot empty classes too, so that each class has the same color in all panels.
    for name in _CLASSES:
        frequencies = kmers.filter(pl.col("frequency") > 0, pl.col("class") == name)["frequency"]
        counts = np.histogram(frequencies.log10(), edges)[0]
        density = counts / max(counts.sum(), 1) / np.diff(edges)
        smoothed = np.convolve(density, kernel / kernel.sum(), "same")
        frames[name] = pl.DataFrame({"x": (edges[1:] + edges[:-1]) / 2, "y": smoothed})
    return plot_lines(
        frames, "x", "y", title, size=(3.6, 2.8), xlabel="log10 frequency", ylabel="density"
    )
