"""The report of `quality` and `rebuild`."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from ...motifs.motif import Motif
from ...report import plots
from ...report.figures import plot_lines
from ...report.sections import Section

_MAX_PLOTTED = 100
_MAX_OVERLAID = 12
_FIGURE_SIZE = (2.75, 2.5)
_REPORT_COLUMNS = (
    "sequences", "width", "verdict", "mnwd", "significance", "permutation_pvalue",
    "control_ratio", "too_simple", "sites", "fpr50", "loo_fpr50", "overfitting",
)  # fmt: skip


def build_quality_sections(
    table: pl.DataFrame,
    motifs: Sequence[Motif],
    distributions: pl.DataFrame,
    roc: pl.DataFrame,
    nwd: pl.DataFrame,
    descriptions: Mapping[str, str],
) -> Iterator[Section]:
    """Build the sections. The curve frames contain only the matrices to plot."""
    sets = table["sequences"].unique(maintain_order=True).to_list()
    plotted_ids = set(distributions["motif"])
    plotted = [motif for motif in motifs if motif.id in plotted_ids]
    columns = [column for column in _REPORT_COLUMNS if table[column].count()]
    if len(motifs) > 1:
        yield Section("All matrices").add_table(
            table.select("motif", "name", *columns), motifs, descriptions, 5000
        )
        ids = select_plotted_motifs(table)
        empirical = nwd.filter(pl.col("curve") == "empirical")
        top = ids[:_MAX_OVERLAID]
        section = Section("NWD", f"Of the {len(top)} matrices with the highest MNWD.")
        yield section.add_figures(
            _plot_nwd({m: empirical.filter(motif=m, sequences=name) for m in top}, name, (5.6, 4))
            for name in sets
        )
        cells = {row[:2]: row[2] for row in table.select("motif", "sequences", "mnwd").rows()}
        values = np.array([[cells[motif, name] for name in sets] for motif in ids], float)
        yield Section("MNWD by set").add_figures([plots.heat_map(values, ids, sets, "")])
    if len(plotted) < len(motifs):
        yield Section("", f"Curves follow for the {len(plotted)} matrices with the highest MNWD.")
    for motif in plotted:
        section = Section(motif.title).add_logos([motif, motif.reverse_complement()])
        section.add_table(
            table.filter(motif=motif.id).select(columns),
            descriptions=descriptions if len(motifs) == 1 else None,
        )
        curves = (frame.filter(motif=motif.id) for frame in (distributions, roc, nwd))
        yield section.add_figures(_plot_curves(sets, *curves))


def select_plotted_motifs(table: pl.DataFrame) -> list[str]:
    """Return the identifiers of the matrices to plot: those with the highest MNWD."""
    ranked = table.sort("mnwd", descending=True, nulls_last=True, maintain_order=True)
    return ranked["motif"].unique(maintain_order=True)[:_MAX_PLOTTED].to_list()


def _plot_curves(
    sets: list[str], distributions: pl.DataFrame, roc: pl.DataFrame, nwd: pl.DataFrame
) -> Iterator[Figure]:
    def split_curves(frame: pl.DataFrame) -> dict[str, pl.DataFrame]:
        """Split by label. Curves other than empirical and permuted come from the first set."""
        is_per_set = pl.col("curve").is_in(["empirical", "permuted"])
        with_set = pl.format("{} in {}", "curve", "sequences")
        label = pl.when(is_per_set & (len(sets) > 1)).then(with_set).otherwise("curve")
        rows = frame.filter(is_per_set | (pl.col("sequences") == sets[0]))
        parts = rows.group_by(label, maintain_order=True)
        return {str(name): part for (name,), part in parts}

    curves = split_curves(distributions.filter(pl.col("share") > 0))
    partials = [curves.pop(name) for name in list(curves) if name.startswith("partial ")]
    plot = partial(plot_lines, x="score", y="share", size=_FIGURE_SIZE, xlabel="score")
    yield plot(curves, title="Distributions", ylabel="fraction from there up")
    tails = {name: frame.filter(pl.col("score") >= -5) for name, frame in curves.items()}
    figure = plot(tails, title="Their tails", log="y")
    for frame in partials:
        tail = frame.filter(pl.col("score") >= -5)
        figure.axes[0].plot(
            tail["score"], tail["share"].log10(), color="#c3c9cf", linewidth=0.5, zorder=0
        )
    yield figure
    if len(roc):
        steps = split_curves(roc.filter(pl.col("fpr") > 0))
        figure = plot_lines(
            steps, "fpr", "sensitivity", "ROC", size=_FIGURE_SIZE, log="x", steps=True
        )
        figure.axes[0].set(xlabel="false-positive rate", ylabel="sensitivity", ylim=(0, 1.02))
        yield figure
    if len(nwd):
        yield _plot_nwd(split_curves(nwd), "NWD", _FIGURE_SIZE)


def _plot_nwd(curves: dict[str, pl.DataFrame], name: str, size: tuple[float, float]) -> Figure:
    figure = plot_lines(curves, "share", "nwd", name, size=size, log="x", ylabel="NWD")
    figure.axes[0].set_xlabel("fraction of the windows")
    figure.axes[0].axhline(0, color="#999999", linestyle=":", linewidth=1)
    return figure
