"""`pairs`: MetArea's search for mutually exclusive motif pairs (Levitsky et al. 2024)."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from ... import _core, constants
from ..._typing import Floats, Integers
from ...constants import Layout, Split, Strand
from ...curation.similarity import MAX_PAIRS, add_pair_labels, align_pairs
from ...datasets.contrast import compute_repeat_covariates
from ...datasets.dataset import Dataset, read_dataset
from ...errors import InputError, UsageError, check_range, format_list, log, warn
from ...files.columns import build_label_frame
from ...models.sources import read_models
from ...motifs.collection import Motifs
from ...motifs.sources import MotifSource, Selection, read_motifs
from ...report.empty import make_empty_factory
from ...report.page import ReportTarget, Result, format_motif_label
from ...report.sections import Section
from ...runtime.docstrings import PARAMETERS
from ...runtime.jobs import create_job
from ...runtime.public_api import public_api
from ...scanning.calibration import (
    MAX_RARE_ERR,
    CalibrationSource,
    ErrTables,
    describe_calibration,
    resolve_err_tables,
)
from ...scanning.weights import WeightOptions
from ...scoring.engine import Engine, Scoring
from ...sequences.background import BackgroundSource
from ...sequences.composition import Composition
from ...sequences.genome import GenomeSource
from ...sequences.options import AliasSource, RegionOptions
from ...sequences.sources import SequenceSource
from ...stats.adjusted import Adjustment
from ...stats.metrics import Metric, bootstrap_rows, concat_curves, curve, measure_rows
from ...stats.significance import compute_fisher_depletion, compute_interval

_MAX_LEVELS = 1 << 13
_TILE_SIZE = 4
_MIN_STRATUM_SIZE, _MAX_BINS = 20, 10
_ALPHA = 0.05
COLUMNS = {
    "motif_a": "one motif",
    "motif_b": "the other",
    "pauprc_a": "the partial area under the precision-recall curve of the first; chance is 0",
    "pauprc_b": "that of the second",
    "pauprc_joint": "that of the rarer of their two best hits",
    "rauc": "the joint area over the better single one; null unless that is positive. Nearly any "
    "pair exceeds 1, so it is no sign of exclusion",
    "similarity": "-log10 p of MCOT's test that the two matrices are alike",
    "rauc_low": "the lower end of the 95% interval of `rauc`",
    "rauc_high": "its upper end",
    "both": "the peaks with both motifs",
    "both_expected": "how many chance would give",
    "exclusion_pvalue": "the chance of so few",
    "exclusion_padj": "that times the number of pairs searched",
    "exclusive": "the verdict: whether that is under 0.05; null beyond the leading pairs",
    "name_a": "the first motif's factor",
    "name_b": "the second's",
    "negatives": "where the negatives came from",
    "calibration": "where the ERRs were counted",
}


@public_api(COLUMNS, top_peaks=PARAMETERS["top"], without_motifs=make_empty_factory(COLUMNS))
def pairs(
    motifs: MotifSource,
    positives: SequenceSource,
    negatives: SequenceSource | None = None,
    *,
    calibration: CalibrationSource | None = None,
    max_err: float = constants.MAX_ERR,
    top: int | None = None,
    anchor: MotifSource | None = None,
    keep_common: bool = False,
    leading: int = constants.TOP_PAIR_COUNT,
    bootstrap: int = constants.BOOTSTRAP,
    select: Selection = None,
    layout: Layout | None = None,
    background: BackgroundSource = None,
    order: int | None = None,
    pseudocount: float = WeightOptions.pseudocount,
    strand: Strand | None = None,
    genome: GenomeSource | None = None,
    width: int | None = None,
    top_peaks: int | None = None,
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
    """Find pairs of mutually exclusive motifs, which occur in different peaks.

    This is MetArea's search (Levitsky et al. 2024). For motifs that occur together, use `spacing`.

    Parameters
    ----------
    calibration
        Sequences, or saved tables, for the ERRs. By default the negatives.
    top
        Pair only this many motifs, those with the best single areas.
    anchor
        Pair each of these motifs with each of `motifs`, instead of all with all.
    keep_common
        With `top` or `anchor`, also use motifs whose best hit is not rarer than 2e-5.
    leading
        The number of top pairs that get their similarity, an interval and the test for exclusion.

    Returns
    -------
    polars.DataFrame
        A row for each pair, by descending joint area.

        {columns}

    Examples
    --------
    >>> len(ms.pairs("jaspar:MA0861.2,MA0099.4,MA0035.5", "example:tp73", genome="example:genome"))
    3
    """
    check_range("top", 2 if top is None else top, 1 if anchor is not None else 2)
    check_range("leading", leading, 0)
    check_range("bootstrap", bootstrap, 0, 100_000)
    regions = RegionOptions.from_arguments(locals(), top=top_peaks)
    weighting = WeightOptions.from_arguments(locals())
    anchors = Motifs([]) if anchor is None else read_motifs(anchor, layout=layout)
    partners = read_motifs(motifs, select=select, layout=layout)
    all_motifs = anchors + (motif for motif in partners if motif not in anchors)
    if len(all_motifs) < 2:
        raise UsageError(f"`motifs` and `anchor` have {len(all_motifs)} motif; expected at least 2")
    dataset = read_dataset(positives, negatives, regions, seed, min(m.width for m in all_motifs))
    engine = Engine.from_options(read_models(all_motifs), Scoring(weighting=weighting))
    source = dataset.negatives if calibration is None else calibration
    tables = resolve_err_tables(engine.weights, source, max_err)
    search = _PairSearch(engine, dataset, tables, -np.log10(max_err))
    pool = np.arange(len(anchors), len(all_motifs))
    if (top is not None or anchor is not None) and not keep_common:
        pool = _filter_rare(pool, all_motifs, tables)
    if top is not None:
        pool = pool[np.argsort(-search.areas[pool], kind="stable")[:top]]
    a, b = _enumerate_pairs(len(anchors), pool)
    count = len(a)
    a, b, joint = search.rank_pairs(a, b, leading)
    areas = {"pauprc_a": search.areas[a], "pauprc_b": search.areas[b], "pauprc_joint": joint}
    baseline = pl.max_horizontal("pauprc_a", "pauprc_b")
    rauc = pl.when(baseline > 0).then(pl.col("pauprc_joint") / baseline)
    table = pl.DataFrame(areas).with_columns(rauc=rauc)
    details = search.compute_details(a[:leading], b[:leading], count, bootstrap, seed)
    table = table.hstack(details.vstack(details.clear(count - len(details))))
    table = add_pair_labels(table, all_motifs.labels[a], all_motifs.labels[b])
    name = describe_calibration(calibration)
    table = table.with_columns(negatives=pl.lit(dataset.controls), calibration=pl.lit(name))

    def build_frames() -> dict[str, pl.DataFrame]:
        top_pairs = enumerate(zip(a[:3], b[:3], strict=True), 1)
        pair_curves = [search.compute_curves(i, j).with_columns(pair=n) for n, (i, j) in top_pairs]
        return {"curves": pl.concat(pair_curves)}

    def build_sections() -> Iterator[Section]:
        from .report import build_pair_sections

        return build_pair_sections(table, all_motifs, build_frames()["curves"], COLUMNS)

    title = f"Exclusive pairs of motifs in {dataset.name}"
    conclusion = _format_conclusion(table, dataset)
    return Result(title, conclusion, table, build_sections, build_frames).write_report(report)


def _format_conclusion(table: pl.DataFrame, dataset: Dataset) -> str:
    count = table["exclusive"].count()
    exclusive = table.filter("exclusive").sort("exclusion_pvalue")
    verdict = f"None of the {count:,} leading pairs shares fewer peaks than chance would give."
    if len(exclusive):
        best = exclusive.row(0, named=True)
        verdict = (
            f"{len(exclusive):,} of the {count:,} leading pairs exclude each other. The clearest is "
            f"{format_motif_label(best['motif_a'], best['name_a'])} with "
            f"{format_motif_label(best['motif_b'], best['name_b'])}: "
            f"{best['both']:,} peaks have both, where chance would give {best['both_expected']:,.0f}."
        )
    log.info(verdict)
    return f"{verdict}\nThe data are {dataset.describe()}."


def _enumerate_pairs(anchor_count: int, pool: Integers) -> tuple[Integers, Integers]:
    """Pair each anchor with each motif of `pool`, or without anchors all motifs of `pool`."""
    count = anchor_count * len(pool) if anchor_count else len(pool) * (len(pool) - 1) // 2
    if not 0 < count <= MAX_PAIRS:
        raise InputError(f"`motifs` gives {count:,} pairs to search; expected 1 to {MAX_PAIRS:,}")
    if anchor_count:
        return np.repeat(np.arange(anchor_count), len(pool)), np.tile(pool, anchor_count)
    first, second = np.triu_indices(len(pool), 1)
    return pool[first], pool[second]


def _filter_rare(pool: np.ndarray, motifs: Motifs, tables: ErrTables) -> np.ndarray:
    """Keep the motifs whose best hit is rarer than `RARE`, as MetArea does for collections."""
    if min(table.window_count or np.inf for table in tables.values()) * MAX_RARE_ERR <= 1:
        warn(
            f"`calibration` is too small to resolve an ERR of {MAX_RARE_ERR:g}; keeping common motifs"
        )
        return pool
    rare = set(tables.list_rare_motifs())
    if common := [motifs[i].id for i in pool.tolist() if motifs[i].id not in rare]:
        labels = format_list(common)
        warn(
            f"left out {len(common):,} motifs with a best-hit ERR of at least {MAX_RARE_ERR:g}: {labels}"
        )
    return pool[[motifs[i].id in rare for i in pool.tolist()]]


@dataclass(frozen=True)
class _PairSearch:
    engine: Engine
    dataset: Dataset
    tables: ErrTables
    min_level: float

    @cached_property
    def levels(self) -> Floats:
        """-log10 ERR of the best hits, as motifs x sequences."""
        sequences = self.dataset.sequences
        return self.engine.map_model_subsets(
            len(sequences),
            lambda part: self.tables.compute_log_errs(
                part.models.ids, part.compute_scores(sequences)
            ),
        )

    @cached_property
    def areas(self) -> Floats:
        return self._compute_areas(self.levels)

    @property
    def peak_count(self) -> int:
        return len(self.dataset.positives)

    def _compute_areas(self, levels: Floats) -> Floats:
        return measure_rows(levels, self.peak_count, [("pauprc", self.min_level)]).ravel()

    def rank_pairs(
        self, a: Integers, b: Integers, top_count: int
    ) -> tuple[Integers, Integers, Floats]:
        """Return the pairs by descending joint area, and the areas, exact for the top pairs."""
        # Process in tiles, so that the ranks of a few motifs stay in the CPU cache.
        order = np.lexsort([b // _TILE_SIZE, a // _TILE_SIZE])
        a, b = a[order], b[order]
        joint = self._approximate_areas(a, b)
        best = np.argsort(-joint, kind="stable")[: 2 * top_count]
        joint[best] = self._compute_areas(np.maximum(self.levels[a[best]], self.levels[b[best]]))
        order = np.lexsort([b, a, -joint])
        return a[order], b[order], joint[order]

    def _approximate_areas(self, a: np.ndarray, b: np.ndarray) -> Floats:
        """Compute joint areas on the ranks of the peaks' levels, at most `_MAX_LEVELS` of them."""
        used, pairs = np.unique(np.column_stack([a, b]), return_inverse=True)
        peak_levels = self.levels[used, : self.peak_count]
        scale = np.unique(peak_levels[peak_levels > self.min_level])
        scale = scale[:: len(scale) // _MAX_LEVELS + 1]
        ranks = [np.searchsorted(scale, self.levels[row], side="right") for row in used]
        indices = pairs.reshape(-1, 2).astype(np.uint32)
        return _core.compute_joint_areas(
            np.array(ranks, np.uint16), self.peak_count, indices, create_job()
        )

    def compute_details(
        self, a: np.ndarray, b: np.ndarray, pair_count: int, resamples: int, seed: int
    ) -> pl.DataFrame:
        similarity = align_pairs(
            self.engine.models.motifs, np.column_stack([a, b]), "columns", seed=seed
        )
        rows = np.unique(self.dataset.representatives[: self.peak_count])
        peaks = self.dataset.positives.take(rows)
        composition = Composition(peaks).build_covariates()
        covariates = np.hstack(
            [composition[:, :3], compute_repeat_covariates(peaks), composition[:, 3:]]
        )
        present = {motif: self._find_matching_peaks(motif)[rows] for motif in np.union1d(a, b)}
        bins = {motif: _stratify_peaks(mask, covariates) for motif, mask in present.items()}
        tests = [
            compute_fisher_depletion(present[i], present[j], bins[i] * _MAX_BINS + bins[j])
            for i, j in zip(a, b, strict=True)
        ]
        schema = {"both": pl.Int64, "both_expected": pl.Float64, "exclusion_pvalue": pl.Float64}
        low, high = self._compute_intervals(a, b, resamples, seed)
        return pl.DataFrame(tests, schema=schema, orient="row").select(
            similarity["similarity"],
            pl.Series("rauc_low", low, nan_to_null=True),
            pl.Series("rauc_high", high, nan_to_null=True),
            pl.all(),
            exclusion_padj=(pl.col("exclusion_pvalue") * pair_count).clip(0, 1),
            exclusive=pl.col("exclusion_pvalue") * pair_count < _ALPHA,
        )

    def _compute_intervals(self, a: np.ndarray, b: np.ndarray, resamples: int, seed: int) -> Floats:
        """Compute RAUC intervals; NaN if any replicate has no positive single area."""
        if not resamples or not len(a):
            return np.full((2, len(a)), np.nan)
        used, indices = np.unique(np.stack([a, b]), return_inverse=True)
        joint_levels = np.maximum(self.levels[a], self.levels[b])
        rows = np.concatenate([self.levels[used], joint_levels])
        metric: Metric = ("pauprc", self.min_level)
        groups = self.dataset.representatives
        areas = bootstrap_rows(rows, self.peak_count, [metric], resamples, seed, groups)[..., 0]
        baseline = areas[indices.reshape(2, -1)].max(axis=0)
        return compute_interval(areas[len(used) :] / np.where(baseline > 0, baseline, np.nan))

    def _find_matching_peaks(self, motif: int) -> np.ndarray:
        """Flag the peaks with the motif, at the level that best separates them from negatives.

        The level does not depend on the partner, so choosing it does not bias the test.
        """
        peaks, negatives = np.split(self.levels[motif], [self.peak_count])
        points = curve(peaks, negatives)[1:].filter(pl.col("threshold") > self.min_level)
        best = (points["recall"] - points["fpr"]).arg_max()
        return np.asarray(peaks >= (np.inf if best is None else points["threshold"][best]))

    def compute_curves(self, a: int, b: int) -> pl.DataFrame:
        labels = self.engine.models.motifs.labels[[int(a), int(b)]]
        labels = labels.vstack(build_label_frame(["together"], [""]))
        first, second = self.levels[[a, b]]
        rows = np.array([first, second, np.maximum(first, second)])
        curves = concat_curves(labels, rows, self.peak_count)
        return curves.filter(pl.col("threshold") > self.min_level)


def _stratify_peaks(present: np.ndarray, covariates: Floats) -> Integers:
    """Bin the peaks by the probability of a motif given their composition and repeats.

    Otherwise an AT-rich and a GC-rich motif would appear mutually exclusive.
    """
    if present.all() or not present.any():
        return np.zeros(len(present), np.int64)
    probabilities = Adjustment.from_covariates(present, covariates).probabilities
    count = int(np.clip(np.sqrt(len(present) / _MIN_STRATUM_SIZE), 2, _MAX_BINS))
    return np.searchsorted(np.quantile(probabilities, np.arange(1, count) / count), probabilities)
