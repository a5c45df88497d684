"""The sections of the `study models` report on size, width, tuning and position."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from ...report.figures import create_axes, plot_lines
from ...report.sections import Section

MODEL_LABEL = pl.concat_str("model", "kernel", separator=" ", ignore_nulls=True).alias("label")

_TESTS = ("shuffled", 1), ("biological", 1), ("biological", 10)
_MAX_HEAT_MAP_DATASETS = 6
_TUNING_COLUMNS = {
    "tuning": "whether one size, width and kernel serve all datasets, or each has its own",
    "auprc": "on one half of the test peaks, with the settings that were best on the other half",
}


def build_curve_sections(expanded: pl.DataFrame) -> Iterator[Section]:
    """Plot the mean auPRC over datasets against each setting that has several values."""
    rows = expanded.with_columns(MODEL_LABEL)
    largest = rows.filter(size=pl.max("size").over("dataset", "width"))
    largest = largest.unique(
        ["dataset", "label", "width", "trained_on", "tested_on", "ratio"], maintain_order=True
    )
    curves = [
        (rows, "requested_size", "Training size", "all", "Means over datasets and widths."),
        (largest, "width", "Width", "whole", "Means over datasets, each with its most peaks."),
    ]
    for frame, column, heading, null_label, description in curves:
        values = frame[column].unique().sort(nulls_last=True).to_list()
        if len(values) < 2:
            continue
        index = (
            pl.col(column).fill_null(0).replace_strict({v or 0: i for i, v in enumerate(values)})
        )
        ticks = [null_label if value is None else f"{value:,}" for value in values]
        indexed, section = frame.with_columns(index=index), Section(heading, description)
        for trained_on in "shuffled", "biological":
            section.add_figures(
                _plot_curves(
                    indexed.filter(trained_on=trained_on, tested_on=kind, ratio=ratio),
                    ticks,
                    heading,
                    f"{trained_on} → {kind} 1:{ratio}",
                )
                for kind, ratio in _TESTS
            )
        yield section.add_text("Each title names the negatives in training → in the test.")


def _plot_curves(rows: pl.DataFrame, ticks: list[str], xlabel: str, title: str) -> Figure:
    parts = rows.group_by("label", maintain_order=True)
    means = {
        str(label): part.group_by("index").agg(pl.mean("auprc")).sort("index")
        for (label,), part in parts
    }
    figure = plot_lines(
        means, "index", "auprc", title, size=(3.2, 2.5), xlabel=xlabel.lower(), ylabel="auPRC"
    )
    figure.axes[0].set_xticks(range(len(ticks)), ticks)
    return figure


def build_tuning_section(tunings: pl.DataFrame) -> Section:
    section = Section(
        "One tuning for all, or one for each dataset",
        "Trained on biological negatives, and tested on them at 1:1. The first table has means over datasets.",
    )
    means = tunings.pivot("tuning", index="model", values="auprc", aggregate_function="mean")
    return section.add_table(means).add_table(tunings, descriptions=_TUNING_COLUMNS)


def build_position_section(profiles: pl.DataFrame, table: pl.DataFrame) -> Section:
    """Draw heat maps for the datasets with the highest and the lowest mean auPRC."""
    section = Section(
        "Scores by position",
        "Each row is a test peak, the strongest at the top, and each cell is the score of a short "
        "window; darker is higher. A model that learned the binding site scores highest at the summit.",
    )
    means = (
        table.filter(pl.col("dataset").is_in(profiles["dataset"].implode()))
        .group_by("dataset")
        .agg(pl.mean("auprc"))
    )
    datasets = means.sort("auprc", "dataset", descending=True)["dataset"].to_list()
    if len(datasets) > _MAX_HEAT_MAP_DATASETS:
        count = _MAX_HEAT_MAP_DATASETS // 2
        datasets = datasets[:count] + datasets[-count:]
        section.add_text(
            f"These are the {count} best and {count} worst datasets; positions.parquet has all."
        )
    for dataset in datasets:
        rows = profiles.filter(dataset=dataset).with_columns(MODEL_LABEL)
        section.add_figures(
            _plot_profile(part, f"{dataset}: {label}", str(trained_on))
            for (label, trained_on), part in rows.group_by(
                "label", "trained_on", maintain_order=True
            )
        )
    return section


def _plot_profile(profile: pl.DataFrame, title: str, trained_on: str) -> Figure:
    positions = profile["position"].unique().sort().to_numpy()
    scores = profile["score"].to_numpy().reshape(-1, len(positions))
    xlabel = f"bases from the summit\ntrained on {trained_on} negatives"
    figure, axes = create_axes(title, (2.4, 2.8), xlabel=xlabel, yticks=[])
    low, high = np.nanquantile(scores, [0.5, 0.99])
    margin = np.diff(positions).max(initial=1) / 2
    extent = positions[0] - margin, positions[-1] + margin, len(scores), 0
    axes.imshow(
        scores, "Blues", vmin=low, vmax=high, aspect="auto", extent=extent, interpolation="none"
    )
    return figure
