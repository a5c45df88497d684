"""Protein-binding microarray protocols: high-intensity probes against the rest."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from .. import constants
from ..constants import CombineMethod, Layout
from ..datasets.arrays import Array, ArraySource, LinkerOptions, read_arrays
from ..errors import InputError, log, warn
from ..models.collection import Models
from ..models.sources import ModelSource, read_models
from ..motifs.sources import Selection
from ..report.empty import make_empty_factory
from ..report.page import ReportTarget
from ..runtime.docstrings import MODELS_DESCRIPTION
from ..runtime.public_api import public_api
from ..stats.metrics import Metric, measure_rows
from ..stats.significance import compute_pearson, compute_spearman
from . import protocols as base
from .protocols import AREAS, COLUMNS, Curves, Protocols, Values, compute_rocs, iter_scores

MIN_POSITIVES = 50
_METRICS: list[Metric] = [*AREAS, ("sensitivity", 0.01)]


@public_api(COLUMNS, motifs=MODELS_DESCRIPTION, without_motifs=make_empty_factory(COLUMNS))
def pbm(
    motifs: ModelSource,
    arrays: ArraySource,
    *,
    threshold: float | None = None,
    pearson: bool = False,
    pseudo_weight: float = constants.PSEUDO_WEIGHT,
    linker: str | None = None,
    linker_length: int = LinkerOptions.linker_length,
    linker_before: bool = False,
    select: Selection = None,
    layout: Layout | None = None,
    combine: bool = False,
    combine_method: CombineMethod = "sum",
    report: ReportTarget = None,
    threads: int | None = None,
) -> pl.DataFrame:
    """Benchmark motifs and models on protein-binding microarrays.

    The positives of the protocol "pbm" reach the mean + 4 sd, and are at least 50. Those of
    "pbm_mad" reach the median + 4 MAD/0.6745. Each gives auroc, auprc, sensitivity (at 1% false
    positives) and spearman (on the positives).

    Parameters
    ----------
    arrays
        One table of probes and intensities, or several.
    threshold
        An intensity to use instead of the mean + 4 sd, such as 4 for standard scores.
    pearson
        Also correlate all probes' scores and intensities, on linear and log scales.

    Returns
    -------
    polars.DataFrame
        A row for each model, dataset, protocol and metric.

        {columns}

    Examples
    --------
    >>> ms.study.example("demo")
    >>> table = ms.benchmark.pbm("jaspar:GATA3", "demo/GATA3.array.tsv")
    >>> table.filter(protocol="pbm", metric="auroc")["value"].item() > 0.9
    True
    """
    linker_options = LinkerOptions.from_arguments(locals())
    models = read_models(motifs, select, layout, combine, combine_method)
    loaded = read_arrays(arrays, linker_options)
    datasets = [ArrayProtocols(array, threshold, pearson, pseudo_weight) for array in loaded]
    return base.run_benchmark(models, datasets, "array", report)


class ArrayProtocols(Protocols):
    def __init__(
        self,
        array: Array,
        threshold: float | None = None,
        pearson: bool = False,
        pseudo_weight: float = constants.PSEUDO_WEIGHT,
    ) -> None:
        self.name, self.pearson, self.pseudo_weight = array.name, pearson, pseudo_weight
        if (count := len(array.intensities)) < 2 * MIN_POSITIVES:
            raise InputError(f"{self.name}: {count} probes are too few; need {2 * MIN_POSITIVES}")
        # Sort by descending intensity, so that the positives of both protocols come first.
        order = np.argsort(-array.intensities, kind="stable")
        self._sequences = array.sequences.take(order)
        self._intensities = y = array.intensities[order]
        threshold = y.mean() + 4 * y.std() if threshold is None else threshold
        cutoffs = {
            "pbm": min(threshold, y[MIN_POSITIVES - 1]),
            "pbm_mad": np.median(y) + 4 * np.median(np.abs(y - np.median(y))) / 0.6745,
        }
        self.positive_counts = {key: int((y >= cutoff).sum()) for key, cutoff in cutoffs.items()}
        if self.positive_counts["pbm"] == len(y):
            raise InputError(
                f"{self.name}: all {len(y):,} probes are positives; need some negatives"
            )
        if not 0 < self.positive_counts["pbm_mad"] < len(y):
            count = self.positive_counts.pop("pbm_mad")
            warn(f"{self.name}: the MAD rule selects {count:,} positives, so pbm_mad is omitted")
        summaries = (f"{n:,} positives for {p}" for p, n in self.positive_counts.items())
        self.description = f"{len(y):,} probes; {', '.join(summaries)}"
        log.info(f"{self.name}: {self.description}")

    def iter_metrics(self, models: Models) -> Iterator[Values]:
        y = self._intensities
        for ids, scores in iter_scores(models, self._sequences, self.pseudo_weight):
            for protocol, count in self.positive_counts.items():
                measured = measure_rows(scores, count, _METRICS)
                for j, (metric, _) in enumerate(_METRICS):
                    yield Values(protocol, metric, ids, measured[:, 0, j])
                yield Values(
                    protocol, "spearman", ids, compute_spearman(scores[:, :count], y[:count])
                )
            if self.pearson:
                yield Values("pbm", "pearson", ids, compute_pearson(scores, y))
                with np.errstate(divide="ignore", invalid="ignore"):
                    log_pearson = compute_pearson(np.log(scores), np.log1p(y - y.min()))
                yield Values("pbm", "pearson_log", ids, log_pearson)

    def iter_curves(self, models: Models) -> Iterator[Curves]:
        for protocol, count in self.positive_counts.items():
            frames = compute_rocs(models, self._sequences, self.pseudo_weight, count)
            yield Curves("roc", protocol, frames)
            yield Curves("precision_recall", protocol, frames)
