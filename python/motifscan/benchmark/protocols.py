"""The base class of protocols, their long table of metrics, and its report."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from .._typing import Floats
from ..curation.clusters import IS_FIRST_IN_CLUSTER, add_cluster_column
from ..errors import check_range, format_list, log
from ..files.columns import LABEL, cast_labels
from ..models.collection import Models
from ..report.page import ReportTarget, Result, format_motif_label
from ..report.sections import Section
from ..scanning.log_odds import compute_occupancy_weights
from ..scoring.engine import Engine, Scoring
from ..sequences.collection import Sequences
from ..stats.metrics import curve

COLUMNS = {
    "motif": "the identifier of the motif or model",
    "dataset": "the dataset's name",
    "protocol": "how positives and negatives were chosen",
    "metric": "what was measured; higher is better",
    "value": "its value",
    "name": "the factor's name",
    "cluster": "the motif's group of like ones, as `cluster` makes them",
}
SCHEMA = pl.Schema(
    {"motif": LABEL, "dataset": pl.String, "protocol": pl.String, "metric": pl.String}
    | {"value": pl.Float64, "name": LABEL}
)
AREAS = [("auroc", None), ("auprc", None)]
_MAX_PLOTTED = 6
_LEGEND = {
    "auroc": "the area under the ROC curve; chance is 0.5",
    "auprc": "the area under the precision-recall curve",
    "pseudo_auroc": "how far the best hits beat those of a dinucleotide background; chance is 0.5",
    "centrality": "-log10 p that the best sites gather round the summit (CentriMo)",
    "sensitivity": "the fraction of positives found at 1% false positives",
    "spearman": "the rank correlation of score and intensity, among the positives",
    "pearson": "the correlation of score and intensity",
    "flanks": "summits against the regions beside them",
    "top10": "the best 10% of reads against the best 10% of shuffles; likewise top25 and top50",
    "pbm": "probes above the mean + 4 sd against the rest",
    "pbm_mad": "probes above the median + 4 robust sd (from the MAD) against the rest",
}


@dataclass(frozen=True)
class Values:
    """The values of one metric for the models `ids`."""

    protocol: str
    metric: str
    ids: Sequence[str]
    values: Floats


class Curves(NamedTuple):
    """The data of one plot, with a frame per model."""

    kind: str
    title: str
    frames: dict[str, pl.DataFrame]


class Protocols(ABC):
    """The protocols of one kind of experiment, ready to run on one dataset."""

    name: str
    description: str

    @abstractmethod
    def iter_metrics(self, models: Models) -> Iterable[Values]:
        """Compute each protocol's metrics for the models that it supports."""

    @abstractmethod
    def iter_curves(self, models: Models) -> Iterable[Curves]:
        """Compute the curves of `models` for the report."""

    def compute_metrics(self, models: Models) -> pl.DataFrame:
        """Return the long table of metrics, in the order of `models`."""
        frames = (
            pl.DataFrame(
                {"motif": v.ids, "protocol": v.protocol, "metric": v.metric, "value": v.values},
                nan_to_null=True,
            )
            for v in self.iter_metrics(models)
            if v.ids
        )
        table = pl.concat([SCHEMA.to_frame().drop("dataset", "name"), *map(cast_labels, frames)])
        table = models.labels.join(table, on="motif", maintain_order="left_right")
        return table.with_columns(dataset=pl.lit(self.name)).select(SCHEMA.names())


def run_benchmark(
    models: Models, datasets: Sequence[Protocols], kind: str, report: ReportTarget
) -> pl.DataFrame:
    clusters = add_cluster_column(models.labels.select("motif"), models.motifs)
    tables = [
        dataset.compute_metrics(models).join(clusters, on="motif", maintain_order="left")
        for dataset in datasets
    ]
    if report is None and (len(models) == 1 or not log.isEnabledFor(logging.INFO)):
        return pl.concat(tables)
    rankings, lines = list(map(_rank_models, tables)), []
    for dataset, ranking in zip(datasets, rankings, strict=True):
        if line := _format_conclusion(dataset.name, ranking):
            lines.append(line)
            log.info(line)

    def build_sections() -> Iterator[Section]:
        from .report import build_benchmark_section

        for dataset, ranking in zip(datasets, rankings, strict=True):
            top = models.subset(_get_representatives(ranking)["motif"][:_MAX_PLOTTED])
            curves = list(dataset.iter_curves(top)) if top else []
            name, description = dataset.name, dataset.description
            section = build_benchmark_section(name, description, ranking, curves, models.motifs)
            terms = " ".join(ranking.columns).split()
            yield section.add_legend(
                {term: text for term, text in _LEGEND.items() if term in terms}
            )

    title = f"Motifs on the {kind} of {format_list((dataset.name for dataset in datasets), 3)}"
    return Result(title, "\n".join(lines), pl.concat(tables), build_sections).write_report(report)


def _format_conclusion(name: str, ranking: pl.DataFrame) -> str:
    """Describe the best model of the top three clusters, with its first metric."""
    metric = ranking.columns[3]
    top = _get_representatives(ranking).select("motif", "name", metric).drop_nulls(metric).head(3)
    if top.is_empty():
        return ""
    first, *others = (
        (format_motif_label(motif, factor), value) for motif, factor, value in top.rows()
    )
    line = f"On {name}, {first[0]} comes first, with {metric} {first[1]:.3f}."
    remainder = " and ".join(f"{label} with {value:.3f}" for label, value in others)
    return f"{line} Then {'come' if others[1:] else 'comes'} {remainder}." if others else line


def _get_representatives(ranking: pl.DataFrame) -> pl.DataFrame:
    """Select the best model of each cluster, if it has any metric."""
    has_metric = pl.any_horizontal(pl.col(ranking.columns[3:]).is_not_null())
    return ranking.filter(IS_FIRST_IN_CLUSTER & has_metric)


def _rank_models(table: pl.DataFrame) -> pl.DataFrame:
    """Pivot to a row per model, sorted by the geometric mean of its ranks."""
    rank = pl.col("value").rank("min", descending=True).over("protocol", "metric")
    is_unprefixed = pl.col("metric").is_in(["pseudo_auroc", "centrality"])
    prefixed = pl.format("{} {}", "protocol", "metric")
    column = pl.when(is_unprefixed).then("metric").otherwise(prefixed)
    ranked = table.with_columns(order=rank, column=column)
    ranked = ranked.with_columns(pl.col("order").log().mean().over("motif"))
    ranked = ranked.sort("order", nulls_last=True, maintain_order=True)
    return ranked.pivot("column", index=["cluster", "motif", "name"], values="value")


def iter_scores(
    models: Models, sequences: Sequences, pseudo_weight: float
) -> Iterator[tuple[list[str], Floats]]:
    """Yield batches of identifiers and score rows. Motifs are scored by sum occupancy."""
    check_range("pseudo_weight", pseudo_weight, 0, 1)
    weighted = models.with_weights(lambda motif: compute_occupancy_weights(motif, pseudo_weight))
    for part in Engine(weighted, Scoring(method="occupancy")).split_models(len(sequences)):
        yield part.models.ids, part.compute_scores(sequences)


def compute_rocs(
    models: Models, sequences: Sequences, pseudo_weight: float, positive_count: int, top: float = 1
) -> dict[str, pl.DataFrame]:
    """Compare the `top` fractions of both classes. `sequences` starts with the positives."""
    frames = {}
    for ids, scores in iter_scores(models, sequences, pseudo_weight):
        for label, row in zip(ids, scores, strict=True):
            classes = (-np.sort(-part) for part in np.split(row, [positive_count]))
            frames[label] = curve(*(part[: round(top * len(part))] for part in classes))
    return {label: frames[label] for label in models.ids}
