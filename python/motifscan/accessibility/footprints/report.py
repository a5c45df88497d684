"""The conclusion and the page of `footprints`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from ..._core.footprints import BIAS_RADIUS, RADIUS
from ...errors import format_list
from ...motifs.collection import Motifs
from ...report.figures import COLORS, TightFigure, create_axes, escape_label, plot_lines
from ...report.logos import draw_glyphs
from ...report.page import format_motif_label
from ...report.sections import Section
from .columns import CHANGE_COLUMNS, LIBRARY_COLUMNS, MOTIF_COLUMNS
from .libraries import Library
from .statistics import MIN_PEAKS
from .summaries import MAX_QVALUE

_FAMILY_COUNT = 6
_MAX_PLOTTED = 6
_MAX_TABLE_ROWS = 120
_MAX_PLOTTED_LENGTH = 800


@dataclass(frozen=True)
class FootprintReport:
    motifs: Motifs
    libraries: Sequence[Library]
    library_table: pl.DataFrame
    motif_table: pl.DataFrame
    changes: pl.DataFrame | None
    profiles: pl.DataFrame

    def format_conclusion(self) -> str:
        contrasts = self._split_contrasts()
        lines = [_describe_change(a, b, frame) for (a, b), frame in contrasts.items()]
        if any(not frame["replicate_t"].count() for frame in contrasts.values()):
            lines.append(
                "There are no replicates, so this compares libraries, not conditions: a difference "
                "in sample preparation would look the same."
            )
        samples = self.motif_table.partition_by("sample", maintain_order=True)
        return "\n".join(lines + list(map(_describe_protection, samples[:_MAX_PLOTTED])))

    def iter_sections(self) -> Iterator[Section]:
        for (first, second), frame in self._split_contrasts().items():
            section = Section(f"{first} against {second}", f"A positive z means more in {first}.")
            section.add_figures([_plot_volcano(frame, first, second)])
            table = frame.drop("condition_a", "condition_b", "log10_pvalue")
            table = table if table["replicate_t"].count() else table.drop("replicate_t")
            yield section.add_table(table, self.motifs, CHANGE_COLUMNS, _MAX_TABLE_ROWS)
        yield Section(
            "Footprints",
            "Cuts around the sites of the top families, in the motif's orientation. The expected "
            "profile is the enzyme's bias, scaled to each site's cuts; a footprint is a dip below it.",
        ).add_figures(
            map(
                self._plot_profiles,
                self.motif_table["sample"].unique(maintain_order=True)[:_MAX_PLOTTED],
            )
        )
        for (sample,), frame in self.motif_table.group_by("sample", maintain_order=True):
            section = Section(f"Protection in {sample}")
            yield section.add_table(
                frame.drop("sample"), self.motifs, MOTIF_COLUMNS, _MAX_TABLE_ROWS // 3
            )
        section = Section("Libraries").add_table(self.library_table, descriptions=LIBRARY_COLUMNS)
        libraries = self.libraries[:_MAX_PLOTTED]
        yield section.add_figures([*_plot_lengths(libraries), *map(_plot_bias, libraries)])

    def _split_contrasts(self) -> dict[tuple[str, ...], pl.DataFrame]:
        if self.changes is None:
            return {}
        return self.changes.partition_by("condition_a", "condition_b", as_dict=True)

    def _plot_profiles(self, sample: str) -> Figure:
        """Plot the same motifs for every sample: those that change most, then the best protected."""
        ranked = [self.motif_table.sort("protection_z", descending=True, nulls_last=True)]
        if self.changes is not None:
            ranked.insert(0, self.changes.filter("selected")[: _FAMILY_COUNT // 2])
        candidates = pl.concat(frame.select("motif", "name", "cluster") for frame in ranked)
        top = candidates.unique("cluster", keep="first", maintain_order=True)[:_FAMILY_COUNT]
        figure = TightFigure(figsize=(10.5, 2.3 * -(-len(top) // 3)))
        figure.subplots_adjust(hspace=0.6, wspace=0.28)
        for index, (motif, name, _) in enumerate(top.rows()):
            axes = figure.add_subplot(-(-len(top) // 3), 3, index + 1)
            profile = self.profiles.filter(sample=sample, motif=motif)
            axes.plot(profile["offset"], profile["expected"], color="#999999", label="expected")
            axes.plot(
                profile["offset"],
                profile["observed"],
                color=COLORS[0],
                label="observed",
                linewidth=1,
            )
            axes.set(
                xlim=(-RADIUS, RADIUS),
                ylim=(0, None),
                xlabel="bases from the site's center",
                ylabel="cuts",
            )
            axes.set_title(
                escape_label(f"{sample}: {format_motif_label(motif, name)}"),
                loc="left",
                fontsize=10,
            )
            axes.spines[["top", "right"]].set_visible(False)
        figure.axes[0].legend(fontsize=7.5, frameon=False)
        return figure


def _select_families(frame: pl.DataFrame) -> pl.DataFrame:
    """Return the first significant row of each cluster."""
    significant = frame.filter(pl.col("qvalue") < MAX_QVALUE)
    return significant.unique("cluster", keep="first", maintain_order=True)


def _format_families(frame: pl.DataFrame) -> str:
    return format_list((name or motif for motif, name in frame.select("motif", "name").rows()), 3)


def _describe_change(first: str, second: str, frame: pl.DataFrame) -> str:
    if not (tested_count := frame["z"].count()):
        return (
            f"{first} against {second}: no motif has sites in {MIN_PEAKS} peaks, so none is tested."
        )
    families = frame.filter("selected")
    sides = {first: families.filter(pl.col("z") > 0), second: families.filter(pl.col("z") < 0)}
    parts = [
        f"Peaks with {_format_families(rows)} motifs are more accessible in {name}."
        for name, rows in sorted(sides.items(), key=lambda side: -side[1]["z"].abs().head(1).sum())
        if len(rows)
    ]
    count = (frame["qvalue"] < MAX_QVALUE).sum() or "none"
    protected_count = (frame["protection_qvalue"] < MAX_QVALUE).sum() or "none"
    summary = (
        f"{first} against {second}: of {tested_count:,} motifs, {count} differ in accessibility "
        f"and {protected_count} in protection at q < {MAX_QVALUE}."
    )
    family_note = ["A name stands for its family of similar motifs."] * bool(parts)
    return " ".join([*parts, *family_note, summary])


def _describe_protection(frame: pl.DataFrame) -> str:
    sample, families = frame["sample"][0], _select_families(frame)
    if families.is_empty():
        return f"In {sample}, no motif has a significant footprint."
    top = families.row(0, named=True)
    return (
        f"In {sample}, {(frame['qvalue'] < MAX_QVALUE).sum():,} of {frame['qvalue'].count():,} "
        f"motifs have protected sites. The clearest is {format_motif_label(top['motif'], top['name'])}, "
        f"whose sites have {1 - 2 ** -top['protection']:.0%} fewer cuts than the bias predicts."
    )


def _plot_volcano(frame: pl.DataFrame, first: str, second: str) -> Figure:
    label = escape_label(f"log2 {first[:20]} / {second[:20]}")
    figure, axes = create_axes(
        f"{first} against {second}",
        (6.5, 4.2),
        xlabel=f"{label}, in peaks with the motif",
        ylabel="-log10 p",
    )
    tested = frame.drop_nulls("z")
    is_significant = (tested["qvalue"] < MAX_QVALUE).to_numpy()
    colors = np.where(is_significant, np.where(tested["z"] > 0, COLORS[1], COLORS[0]), "#bbbbbb")
    axes.scatter(tested["log2_fold_change"], -tested["log10_pvalue"], 12, colors, linewidths=0)
    height, label_heights = max(axes.get_ylim()[1], 3), {True: np.inf, False: np.inf}
    axes.set_ylim(0, height)
    top = _select_families(frame)[: 2 * _FAMILY_COUNT].sort("log10_pvalue")
    for motif, name, x, log10_pvalue in top.select(
        "motif", "name", "log2_fold_change", "log10_pvalue"
    ).rows():
        # Each label lies below the previous one on its side, so that none overlap.
        y = label_heights[x > 0] = min(-log10_pvalue, label_heights[x > 0] - 0.05 * height)
        axes.annotate(
            escape_label(name or motif),
            (x, -log10_pvalue),
            (x + np.sign(x) * 0.04 * np.ptp(axes.get_xlim()), y),
            fontsize=8,
            ha="left" if x > 0 else "right",
            va="center",
            arrowprops={"arrowstyle": "-", "color": "#999999", "linewidth": 0.5},
        )
    axes.margins(x=0.2)
    return figure


def _plot_lengths(libraries: Sequence[Library]) -> list[Figure]:
    """Return no figure for single-end reads."""
    frames = {
        library.name: pl.DataFrame(
            {"percent": 100 * counts[:_MAX_PLOTTED_LENGTH] / counts.sum()}
        ).with_row_index("length")
        for library in libraries
        if (counts := library.length_counts).any()
    }
    labels: dict[str, Any] = {"xlabel": "fragment length (bases)", "ylabel": "fragments (%)"}
    return [plot_lines(frames, "length", "percent", "Fragment lengths", **labels)] if frames else []


def _plot_bias(library: Library) -> Figure:
    """Plot each base's enrichment around the cuts, relative to its mean."""
    pairs = library.dinucleotide_counts.reshape(-1, 4, 4)
    counts = np.vstack([pairs.sum(axis=2), pairs[-1].sum(axis=0)]) + 1
    frequencies = counts / counts.sum(axis=1, keepdims=True)
    information = (frequencies * np.log2(frequencies / frequencies.mean(axis=0))).sum(axis=1)
    glyphs = []
    for offset, heights in enumerate(frequencies * information[:, None], -BIAS_RADIUS):
        order = np.argsort(heights)
        bottoms = heights[order].cumsum() - heights[order]
        glyphs += [("ACGT"[b], offset, y, heights[b]) for b, y in zip(order, bottoms, strict=True)]
    figure, axes = create_axes(
        f"Cut bias of {library.name}", (5.2, 2.4), xlabel="bases from the cut", ylabel="bits"
    )
    draw_glyphs(glyphs, axes)
    axes.set(
        xlim=(-BIAS_RADIUS - 1, BIAS_RADIUS + 1),
        ylim=(0, 1.05 * information.max()),
        xticks=range(-BIAS_RADIUS, BIAS_RADIUS + 1, 5),
    )
    return figure
