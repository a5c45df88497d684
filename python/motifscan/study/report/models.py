"""The report of `study models`."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

from ...errors import format_list
from ...report import plots
from ...report.figures import plot_lines
from ...report.page import write_html_report
from ...report.sections import Section
from .model_curves import build_curve_sections, build_position_section, build_tuning_section

_METRICS = ("auroc", "auprc", "f1")
_COLUMNS = {
    "size": "the number of peaks trained on",
    "width": "the bases round each summit",
    "trained_on": "the negatives in training",
    "tested_on": "the negatives in the test",
    "ratio": "how many of those there are for each positive",
    "f1": "the F1 score at the model's own threshold",
    "motif": "the outside motif; empty for a model that was trained here",
    "shared": "the test sequences that were left out, because training had seen them",
}


def write_models_report(
    table: pl.DataFrame,
    expanded: pl.DataFrame,
    tunings: pl.DataFrame,
    profiles: pl.DataFrame,
    failures: Mapping[str, str],
    output: Path,
) -> None:
    """Write the report. `expanded` has the rows of `table` for each requested size."""
    origin = pl.when(pl.col("motif").is_not_null()).then(pl.lit("from outside"))
    table = table.with_columns(
        label=pl.concat_str("model", "kernel", origin, separator=" ", ignore_nulls=True),
        test=pl.format("{} 1:{}", "tested_on", "ratio"),
    )
    means = (
        _select_comparable(table)
        .filter(tested_on="biological")
        .group_by("label")
        .agg(pl.mean("auroc"))
    )
    best_label, auroc = means.sort("auroc", "label").row(-1)
    conclusion = (
        f"On held-out chromosomes and against biological negatives, {best_label} has the highest "
        f"mean auROC, {auroc:.3f}."
    )
    failed = Section("", *(f"Failed: {task}: {reason}" for task, reason in failures.items()))
    title = f"Models compared on {format_list(table['dataset'].unique(maintain_order=True), 3)}"
    overview, *details = _build_sections(table)
    sections = [failed, overview, *build_curve_sections(expanded)]
    settings = expanded.select("model", "size", "width", "kernel", "dataset").unique()
    if (
        table["dataset"].n_unique() > 1
        and settings.select("model", "dataset").is_duplicated().any()
    ):
        sections.append(build_tuning_section(tunings))
    if len(profiles):
        sections.append(build_position_section(profiles, table))
    write_html_report(output, title, conclusion, [*sections, *details])


def _select_comparable(table: pl.DataFrame) -> pl.DataFrame:
    """Select the models trained on the most peaks, and average each dataset's external motifs.

    With external motifs, only their datasets are kept, so that all rows cover the same tests.
    """
    external = table.drop_nulls("motif")
    largest = table.filter(pl.col("size") == pl.col("size").max().over("dataset", "width"))
    if external.is_empty():
        return largest
    tests = ["dataset", "width", "tested_on", "test", "label"]
    means = external.group_by(tests, maintain_order=True).agg(pl.mean(*_METRICS))
    return pl.concat([largest.join(external, on="dataset", how="semi"), means], how="diagonal")


def _build_sections(table: pl.DataFrame) -> Iterator[Section]:
    largest = table.filter(pl.col("size") == pl.col("size").max().over("dataset", "width"))
    section = Section("Training and test negatives", "On the most peaks, as means over the widths.")
    if table["motif"].count():
        section.add_text(
            "Only datasets with outside motifs count here, each with the mean of those."
        )
    trained = pl.format("{}, trained on {}", "label", "trained_on")
    rows = _select_comparable(table).with_columns(row=trained.fill_null(pl.col("label")))
    wide = (
        rows.pivot("test", index="row", values=metric, aggregate_function="mean")
        for metric in _METRICS
    )
    yield section.add_figures(
        plots.heat_map(
            cells.drop("row").to_numpy(), cells["row"].to_list(), cells.columns[1:], metric
        )
        for metric, cells in zip(_METRICS, wide, strict=True)
    )
    conditions = {"trained_on": "biological", "tested_on": "biological", "ratio": 10}
    section = Section(
        "Size, width and time of each dataset",
        "Trained on biological negatives, and tested on them at 1:10.",
    )
    rows = table.filter(**conditions).head(10_000)
    for (dataset,), dataset_rows in rows.group_by("dataset", maintain_order=True):
        panels = [
            (dataset_rows, "size", "auprc"),
            (largest.filter(dataset=dataset, **conditions).drop_nulls("width"), "width", "auprc"),
            (dataset_rows, "size", "train_seconds"),
        ]
        section.add_figures(
            _plot_means(frame, x, y, str(dataset))
            for frame, x, y in panels
            if frame[x].n_unique() > 1
        )
    yield section
    displayed = table.drop("label", "test", "factor", "positives", "negatives", "test_seconds")
    if not displayed["motif"].count():
        displayed = displayed.drop("motif")
    yield Section("All tests").add_table(displayed, descriptions=_COLUMNS, max_rows=5000)


def _plot_means(frame: pl.DataFrame, x: str, y: str, title: str) -> Figure:
    parts = frame.group_by("label", maintain_order=True)
    means = {str(label): part.group_by(x).agg(pl.mean(y)).sort(x) for (label,), part in parts}
    return plot_lines(means, x, y, title, size=(3.6, 2.8), xlabel=x, ylabel=y)
