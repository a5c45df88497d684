"""`evaluate`: ranking of motifs and models by classification performance."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
import polars as pl

from ... import constants
from ..._typing import Floats
from ...constants import CombineMethod, Layout, Method, Split, Strand
from ...curation.clusters import IS_FIRST_IN_CLUSTER, add_cluster_column
from ...datasets.contrast import SUMMARY_COLUMNS, Contrast
from ...datasets.dataset import NO_PVALUES_MESSAGE, Dataset, read_dataset
from ...errors import InputError, check_choice, check_range, format_list, warn
from ...files.columns import cast_labels
from ...models.sources import ModelSource, read_models
from ...motifs.sources import Selection
from ...report.empty import make_empty_factory
from ...report.page import ReportTarget, Result, format_motif_label
from ...report.sections import Section
from ...runtime.docstrings import MODELS_DESCRIPTION
from ...runtime.public_api import public_api
from ...scanning.calibration import (
    CalibrationSource,
    ErrTables,
    describe_calibration,
    resolve_err_tables,
)
from ...scanning.thresholds import Cutoff
from ...scanning.weights import WeightOptions, Weights
from ...scoring.engine import Engine, Scoring
from ...sequences.background import BackgroundSource
from ...sequences.genome import GenomeSource
from ...sequences.options import AliasSource, RegionOptions
from ...sequences.sources import SequenceSource
from ...stats.adjusted import QuantileBins
from ...stats.metrics import (
    Metric,
    bootstrap_rows,
    compute_weighted_aurocs,
    concat_curves,
    measure_rows,
)
from ...stats.multiple_testing import adjust_benjamini_hochberg
from ...stats.significance import compute_interval, compute_normal_tail, from_log10

type Area = Literal["adjusted_auroc", "auroc", "auprc", "pauprc"]

AREAS = ("auroc", "auprc", "pauprc", "adjusted_auroc")
COLUMNS = {
    "motif": "the identifier of the motif or model",
    "name": "its factor's name",
    "auroc": "the area under the ROC curve: the chance that a positive outscores a negative",
    "auprc": "the area under the precision-recall curve; chance is the share of positives",
    "pauprc": "MetArea's partial area over the rare sites alone; chance is 0",
    "pvalue": "of the test that high scores are more common in the positives than their length and "
    "composition explain; null against shuffles that were not asked for",
    "qvalue": "Benjamini-Hochberg's, over all rows",
    "adjusted_auroc": "the auROC with the negatives weighted to match the positives in length, GC, "
    "CpG and the other dinucleotides; chance is 0.5",
    "log10_pvalue": "which tells apart p-values that are too small to print",
    "cluster": "its group of like motifs, as `cluster` makes them",
    **{
        f"{area}_{end}": f"the {bound} end of its 95% interval, for the leading rows"
        for area in AREAS
        for end, bound in (("low", "lower"), ("high", "upper"))
    },
    "difference": "the area that orders the rows, less that of the best row or of `against`",
    "difference_low": "the lower end of its paired 95% interval",
    "difference_high": "the upper end",
    "difference_pvalue": "two-sided; without `against`, corrected for the choice of the best",
    "negatives": "where the negatives came from",
    "calibration": "where the ERRs were counted",
}
_MAX_CURVES = 8
_Z95 = 1.959964


@public_api(COLUMNS, motifs=MODELS_DESCRIPTION, without_motifs=make_empty_factory(COLUMNS))
def evaluate(
    motifs: ModelSource,
    positives: SequenceSource,
    negatives: SequenceSource | None = None,
    *,
    max_err: float = constants.MAX_ERR,
    rank_by: Area = constants.RANK_BY,
    against: str | None = None,
    leading: int = constants.TOP_MOTIF_COUNT,
    bootstrap: int = constants.BOOTSTRAP,
    method: Method = constants.METHOD,
    combine: bool = False,
    combine_method: CombineMethod = "sum",
    skip_masked: bool = False,
    pvalue: float | None = None,
    score: float | None = None,
    relative_score: float | None = None,
    err: float | None = None,
    calibration: CalibrationSource | None = None,
    select: Selection = None,
    layout: Layout | None = None,
    background: BackgroundSource = None,
    order: int | None = None,
    pseudocount: float = WeightOptions.pseudocount,
    strand: Strand | None = None,
    genome: GenomeSource | None = None,
    width: int | None = None,
    top: int | None = None,
    chromosomes: Iterable[str] | None = None,
    split: Split | None = None,
    strict: bool = False,
    skip_missing: bool = False,
    region_format: str | None = None,
    signal: str | int | None = None,
    aliases: AliasSource = None,
    report: ReportTarget = None,
    seed: int = constants.SEED,
    threads: int | None = None,
) -> pl.DataFrame:
    """Rank motifs and models by how well their scores separate positives from negatives.

    Parameters
    ----------
    rank_by
        The area to sort by.
    against
        The identifier of the model that the top ones are compared with. By default the best.
    leading
        The number of top rows that get confidence intervals and that comparison.
    bootstrap
        The number of resamples for the intervals of `auprc` and `pauprc`; 0 disables all
        intervals. The auROC intervals use DeLong's method.
    calibration
        Sequences, or saved tables, for the ERRs of `pauprc`. By default the negatives.

    Returns
    -------
    polars.DataFrame
        A row for each model, best first.

        {columns}

    Examples
    --------
    >>> ms.evaluate("jaspar:TP73,GATA1", "example:tp73", genome="example:genome")["name"][0]
    'TP73'
    """
    check_choice("rank_by", rank_by, AREAS)
    check_range("leading", leading, 0)
    check_range("bootstrap", bootstrap, 0, 100_000)
    regions = RegionOptions.from_arguments(locals())
    weighting = WeightOptions.from_arguments(locals())
    models = read_models(motifs, select, layout, combine, combine_method)
    if against is not None and against not in models.ids:
        raise InputError(
            f"`against={against}` is unknown; expected one of {format_list(models.ids)}"
        )
    dataset = read_dataset(positives, negatives, regions, seed, models.min_width)
    source = dataset.negatives if calibration is None else calibration
    cutoff = Cutoff.from_arguments(locals(), calibration=source if err else None)
    scoring = Scoring(method=method, skip_masked=skip_masked, weighting=weighting, cutoff=cutoff)
    engine = Engine.from_options(models, scoring)
    engine.warn_too_wide(dataset.sequences)
    contrast = Contrast(dataset, not engine.weights.is_strand_specific, skip_masked)
    contrast.log_composition()
    tables = _load_err_tables(engine, source, max_err, calibration is None)
    partial_area: list[Metric] = [("pauprc", -np.log10(max_err))]
    evaluator = _Evaluator(dataset, contrast, engine.to_rank_engine(), tables, partial_area)
    table = add_cluster_column(evaluator.compute_table(), models.motifs)
    table = table.sort(rank_by, descending=True, nulls_last=True, maintain_order=True)
    if bootstrap and leading:
        ids = list(dict.fromkeys([against or table["motif"][0], *table["motif"][:leading]]))
        choice_count = len(models) if against is None else 2
        intervals = evaluator.compute_intervals(table, ids, rank_by, choice_count, bootstrap, seed)
        table = table.join(cast_labels(intervals), on="motif", how="left", maintain_order="left")
    name = describe_calibration(calibration)
    table = table.with_columns(negatives=pl.lit(dataset.controls), calibration=pl.lit(name))

    @cache
    def compute_curves() -> pl.DataFrame:
        plotted = engine.select_models(table.filter(IS_FIRST_IN_CLUSTER)["motif"][:_MAX_CURVES])
        scores = plotted.compute_scores(dataset.sequences)
        return concat_curves(plotted.models.labels, scores, len(dataset.positives))

    def build_sections() -> Iterator[Section]:
        from .report import build_evaluation_sections

        key = COLUMNS | SUMMARY_COLUMNS
        return build_evaluation_sections(
            table, contrast.summary, models.motifs, compute_curves(), key
        )

    def build_frames() -> dict[str, pl.DataFrame]:
        return {"curves": compute_curves(), "sets": contrast.summary}

    title = f"Motifs ranked on {dataset.name}"
    conclusion = _format_conclusion(table, dataset, rank_by)
    return Result(title, conclusion, table, build_sections, build_frames).write_report(report)


def _format_conclusion(table: pl.DataFrame, dataset: Dataset, area: str) -> str:
    best, description = table.row(0, named=True), f"The data are {dataset.describe()}."
    if best[area] is None:
        return f"No model has a score. {description}"
    headline = f"{format_motif_label(best['motif'], best['name'])} comes first, with {area} {best[area]:.3f}."
    if not dataset.testable:
        return f"{headline}\n{description} {NO_PVALUES_MESSAGE}"
    if not (significant_count := (table["qvalue"] < 0.05).sum()):
        return f"No motif tells the two sets apart better than chance (q < 0.05).\n{description}"
    return f"{headline} {significant_count:,} of {len(table):,} do better than chance (q < 0.05).\n{description}"


def _load_err_tables(
    engine: Engine, source: CalibrationSource, max_err: float, is_default: bool
) -> ErrTables:
    if not engine.models.motifs:
        return ErrTables({})
    try:
        return resolve_err_tables(
            Weights(engine.models.motifs, engine.scoring.weighting), source, max_err
        )
    except InputError as error:
        if not is_default:
            raise
        # The other areas need no calibration, and the caller provided none.
        warn(f"pauprc is left empty: {error}")
        return ErrTables({})


@dataclass(frozen=True)
class _Evaluator:
    dataset: Dataset
    contrast: Contrast
    engine: Engine
    tables: ErrTables
    partial_area: list[Metric]

    def _compute_levels(self, part: Engine, scores: Floats) -> tuple[list[int], Floats]:
        """Return the rows that have an ERR table, and -log10 ERR of their best hits."""
        rows = [row for row, m in enumerate(part.models) if m.has_sites and m.id in self.tables]
        ids = [part.models[row].id for row in rows]
        if not ids:
            return rows, scores[:0]
        if part.scoring.method == "best":
            return rows, self.tables.compute_log_errs(ids, (scores[row] for row in rows))
        best = part.select_models(ids).to_best_hit_engine().compute_scores(self.dataset.sequences)
        return rows, self.tables.compute_log_errs(ids, best)

    def _get_compared(self, part: Engine, scores: Floats) -> Floats:
        """Return the scores of the sequences that the adjusted statistics use."""
        if (rows := self.contrast.rows) is None:
            return part.compute_scores(self.contrast.dataset.sequences)
        return scores if len(rows) == scores.shape[1] else scores.take(rows, axis=1)

    def _adjust_aurocs(self, compared: Floats) -> tuple[Floats, Floats]:
        positive_count = len(self.contrast.dataset.positives)
        return compute_weighted_aurocs(compared, positive_count, self.contrast.adjustment.weights)

    def _compute_metrics(self, part: Engine) -> Floats:
        """Return models x (the four areas, log10 p)."""
        scores, values = (
            part.compute_scores(self.dataset.sequences),
            np.full((len(part.models), 5), np.nan),
        )
        positive_count = len(self.dataset.positives)
        areas = measure_rows(scores, positive_count, [("auroc", None), ("auprc", None)])
        values[:, :2] = areas[:, 0]
        rows, levels = self._compute_levels(part, scores)
        values[rows, 2] = measure_rows(levels, positive_count, self.partial_area).ravel()
        compared, adjustment = self._get_compared(part, scores), self.contrast.adjustment
        values[:, 3] = self._adjust_aurocs(compared)[0]
        if self.dataset.testable:
            bins = QuantileBins.from_scores(compared)
            values[:, 4] = adjustment.run_score_test(bins).log10_pvalue
        return np.where(np.isnan(values[:, :1]), np.nan, values)

    def compute_table(self) -> pl.DataFrame:
        values = self.engine.map_model_subsets(len(self.dataset), self._compute_metrics).T
        pvalues = from_log10(values[4])
        columns = dict(zip(AREAS[:3], values, strict=False))
        columns |= {"pvalue": pvalues, "qvalue": adjust_benjamini_hochberg(pvalues)}
        columns |= {"adjusted_auroc": values[3], "log10_pvalue": values[4]}
        return self.engine.models.labels.hstack(pl.DataFrame(columns, nan_to_null=True))

    def _estimate_errors(self, part: Engine, resamples: int, seed: int) -> dict[str, Floats]:
        """Return bootstrap replicates per area, or for the auROCs each group's error term."""
        scores, groups = part.compute_scores(self.dataset.sequences), self.dataset.representatives
        rows, levels = self._compute_levels(part, scores)
        positive_count = len(self.dataset.positives)

        def resample_area(values: Floats, metrics: list[Metric]) -> Floats:
            return bootstrap_rows(values, positive_count, metrics, resamples, seed, groups)[..., 0]

        partial = np.full((len(scores), resamples), np.nan)
        partial[rows] = resample_area(levels, self.partial_area)
        _, errors = compute_weighted_aurocs(scores, positive_count, np.ones(len(self.dataset)))
        return {
            "auroc": np.array([np.bincount(groups, row) for row in errors]),
            "auprc": resample_area(scores, [("auprc", None)]),
            "pauprc": partial,
            "adjusted_auroc": self._adjust_aurocs(self._get_compared(part, scores))[1],
        }

    def compute_intervals(
        self,
        table: pl.DataFrame,
        ids: list[str],
        rank_by: str,
        choice_count: int,
        resamples: int,
        seed: int,
    ) -> pl.DataFrame:
        """Compute intervals for `ids`, and differences from `ids[0]`, one of `choice_count`."""
        labels = cast_labels(pl.DataFrame({"motif": ids}))
        observed = labels.join(table, on="motif", maintain_order="left")
        base_errors = self._estimate_errors(self.engine.select_models(ids[:1]), resamples, seed)[
            rank_by
        ]
        areas = dict(zip(ids, observed.select(AREAS).to_numpy(), strict=True))

        def compute_rows(part: Engine) -> Floats:
            errors = self._estimate_errors(part, resamples, seed)
            part_areas = np.array([areas[label] for label in part.models.ids]).T
            columns = []
            for area, estimates in zip(AREAS, part_areas, strict=True):
                bounds = _compute_bounds(area, estimates, errors[area])[:2]
                columns.append(bounds.clip(-1 if area == "pauprc" else 0, 1))
            difference = part_areas[AREAS.index(rank_by)] - areas[ids[0]][AREAS.index(rank_by)]
            low, high, deviation = _compute_bounds(
                rank_by, difference, errors[rank_by] - base_errors
            )
            with np.errstate(invalid="ignore", divide="ignore"):
                pvalues = np.minimum(
                    choice_count * compute_normal_tail(np.abs(difference) / deviation), 1
                )
            pvalues[np.isnan(difference)] = np.nan
            return np.vstack([*columns, difference, low, high, pvalues]).T

        values = self.engine.select_models(ids).map_model_subsets(len(self.dataset), compute_rows)
        names = [n for n in COLUMNS if n.endswith(("_low", "_high")) or n.startswith("difference")]
        frame = pl.DataFrame(values, names, orient="row", nan_to_null=True)
        return frame.with_columns(motif=pl.Series(ids))


def _compute_bounds(area: str, observed: Floats, errors: Floats) -> Floats:
    """Return the lower and upper bounds of each 95% interval, and the standard error."""
    if area in ("auprc", "pauprc"):
        return np.vstack([compute_interval(errors), errors.std(axis=1)])
    deviation = np.linalg.norm(errors, axis=1)
    return np.array([observed - _Z95 * deviation, observed + _Z95 * deviation, deviation])
