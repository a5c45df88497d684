"""Enrichment tests of a motif collection in one or more sets."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from ... import _core
from ..._typing import Floats, Integers
from ...curation.clusters import add_cluster_column
from ...datasets.contrast import Contrast
from ...datasets.dataset import Dataset
from ...errors import InputError, warn
from ...motifs.collection import Motifs
from ...runtime.jobs import create_job
from ...scanning.thresholds import Cutoff, Thresholds
from ...scanning.weights import WeightOptions
from ...scoring.engine import Engine
from ...sequences.collection import Sequences
from ...stats.adjusted import QuantileBins, ScoreTestResult
from ...stats.multiple_testing import adjust_log10_benjamini_hochberg
from ..sites import Sites, create_best_hit_engine, get_min_scores
from .forward_selection import get_log10_alpha, is_depletion_meaningful, select_independent
from .ranking import PeakEvidence
from .repeats import is_repeat_marker
from .sets import Sets

COLUMNS = {
    "motif": "the motif's identifier",
    "name": "its factor's name",
    "cluster": "its group of similar motifs",
    "positives_fraction": "the fraction of positives with a site, as `scan` finds them",
    "negatives_fraction": "that of the negatives",
    "fold": "the first over the second; null if no negative has a site",
    "z": "the evidence that high scores are more common in the positives than their length and "
    "composition explain; negative for depletion",
    "log10_pvalue": "two-sided; null against implicit shuffles or all other genes",
    "qvalue": "Benjamini-Hochberg's, over the motifs; 0 if it is below 1e-323",
    "independent": "its rank on the short list of motifs that each explain something new",
    "repeat": "on the short list: whether it only marks a repeat, at no fixed distance from the summit",
    "adjusted_fold": "the fold with the negatives weighted to match the positives",
    "tested_positives_fraction": "the fraction of positives above the cut-off that gave z, "
    "adjusted for length and composition",
    "tested_negatives_fraction": "that of the negatives",
    "tested_fold": "the first over the second, so above 1 if z is positive; null if no negative passes",
    "central_z": "the evidence that its sites concentrate at the summit or middle; null unless z > 0",
    "signal_z": "the evidence that its sites are more common in stronger peaks; null unless z > 0 "
    "and the peaks have a signal",
    "rank_score": "orders the rows: z, and for a significant motif also what central_z and "
    "signal_z have above 3, times 2 and 8",
    "log10_qvalue": "the logarithm of the q-value, which does not underflow",
    "set": "with several sets: the one that is tested",
}
# The G statistic of a motif on its training data exceeds that on new data by about twice the
# number of free parameters (Akaike). A discovered motif's seed was significant, hence the minimum.
_OPTIMISM_PER_COLUMN, _MIN_DISCOVERED_Z = 6, 4
_MIN_COUNT = 10


@dataclass(frozen=True)
class _BinnedScores:
    bins: QuantileBins
    sites: np.ndarray
    """Whether each sequence has a site of each motif, as packed bits."""

    @classmethod
    def from_sequences(cls, engine: Engine, thresholds: Thresholds, sequences: Sequences) -> Self:
        min_scores = get_min_scores(thresholds)
        rows = dict(zip(engine.models.ids, range(len(min_scores)), strict=True))
        bins = np.empty((len(min_scores), len(sequences)), np.uint8)
        sites = np.empty((len(min_scores), -(-len(sequences) // 8)), np.uint8)
        for part in engine.split_models(len(sequences)):
            indices, scores = (
                [rows[label] for label in part.models.ids],
                part.compute_scores(sequences),
            )
            part_bins = QuantileBins.from_scores(scores)
            bins[indices] = part_bins.values
            sites[indices] = np.packbits(scores >= min_scores[indices, None], axis=1)
        return cls(QuantileBins(bins, part_bins.cutoff_count), sites)

    def compute_site_fractions(self, columns: Integers, weights: Floats) -> Floats:
        """Return the weighted fraction of `columns` with a site, as motifs x weight columns."""
        sums = []
        for start in range(0, len(self.sites), 64):
            sites = np.unpackbits(self.sites[start : start + 64], axis=1).take(columns, axis=1)
            sums.append(_core.sum_by_quantile_bin(sites, 1, weights, create_job()))
        return np.concatenate(sums).reshape(len(self.sites), -1) / weights.sum(axis=0)


@dataclass(frozen=True)
class EnrichmentResult:
    table: pl.DataFrame
    summary: pl.DataFrame
    sites: Mapping[str, Sites]
    """With one set: the sites of each independent motif at its tested cut-off, by identifier."""


@dataclass(frozen=True, eq=False)
class Enrichment:
    """The enrichment of `motifs` in each of `sets`, computed on first access."""

    motifs: Motifs
    sets: Sets
    weighting: WeightOptions
    cutoff: Cutoff
    skip_masked: bool
    _contrasts: dict[bool, Contrast] = field(default_factory=dict)
    """Cached by strandedness, and only for a single set, to bound memory."""

    @cached_property
    def result(self) -> EnrichmentResult:
        return self.run_tests(self.motifs)

    @property
    def table(self) -> pl.DataFrame:
        return self.result.table

    @property
    def summary(self) -> pl.DataFrame:
        return self.result.summary

    def get_contrast(self, dataset: Dataset, both_strands: bool) -> Contrast:
        """Return the contrast of one of `sets`; it is validated and logged when first built."""
        if both_strands in self._contrasts:
            return self._contrasts[both_strands]
        contrast, is_single = (
            Contrast(dataset, both_strands, self.skip_masked),
            len(self.sets.rows) == 1,
        )
        _validate_sizes(contrast)
        contrast.log_composition(None if is_single else dataset.name)
        if is_single:
            self._contrasts[both_strands] = contrast
        return contrast

    def run_tests(self, motifs: Motifs, discovered_ids: Container[str] = ()) -> EnrichmentResult:
        """Test `motifs`, of which `discovered_ids` were fitted to these sequences."""
        thresholds = Thresholds(motifs, self.weighting, self.cutoff)
        thresholds.warn_unreachable()
        engine = create_best_hit_engine(thresholds, self.skip_masked)
        engine.warn_too_wide(self.sets.sequences)
        scores = _BinnedScores.from_sequences(engine, thresholds, self.sets.sequences)
        fitted_widths = np.array([motif.width * (motif.id in discovered_ids) for motif in motifs])
        labels = add_cluster_column(motifs.labels, motifs)
        tester = _SetTester(thresholds, engine, scores, labels, fitted_widths)
        tables, summaries = [], []
        for dataset, columns in self.sets.iter_datasets():
            contrast = self.get_contrast(dataset, not thresholds.weights.is_strand_specific)
            table, sites = tester.test_set(dataset, contrast, columns)
            name = pl.lit(dataset.name)
            tables.append(table.with_columns(set=name))
            summaries.append(contrast.summary.select(name.alias("tested"), pl.all()))
        table, summary = pl.concat(tables), pl.concat(summaries)
        if len(tables) > 1:
            return EnrichmentResult(table, summary, {})
        return EnrichmentResult(table.drop("set"), summary.drop("tested"), sites)


@dataclass(frozen=True)
class _SetTester:
    """The scores of some motifs in the sequences of all sets."""

    thresholds: Thresholds
    engine: Engine
    scores: _BinnedScores
    labels: pl.DataFrame
    fitted_widths: Integers
    """Each motif's number of columns that were fitted to these sequences."""

    def test_set(
        self, dataset: Dataset, contrast: Contrast, columns: Integers
    ) -> tuple[pl.DataFrame, dict[str, Sites]]:
        """Return the table of one set, and the sites of its independent motifs."""
        scores, compared, adjustment = self.scores, contrast.dataset, contrast.adjustment
        classes = np.column_stack([dataset.is_bound, ~dataset.is_bound]).astype(float)
        fractions = scores.compute_site_fractions(columns, classes)
        if contrast.rows is None:
            scores = _BinnedScores.from_sequences(self.engine, self.thresholds, compared.sequences)
        columns = np.arange(len(compared)) if contrast.rows is None else columns[contrast.rows]
        bins = scores.bins.take_sequences(columns)
        classes = np.column_stack([compared.is_bound, ~compared.is_bound])
        matched = scores.compute_site_fractions(columns, classes * adjustment.weights[:, None])
        result = adjustment.run_score_test(bins, two_sided=True)
        evidence = PeakEvidence.from_positives(
            self.engine, contrast, bins, np.flatnonzero(result.z > 0)
        )
        shrinkage = correct_overfitting(result.z, self.fitted_widths) / np.abs(result.z).clip(
            _MIN_DISCOVERED_Z
        )
        rank_scores = shrinkage * _compute_rank_scores(result, evidence, dataset)
        clusters = self.labels.select(pl.coalesce("cluster", "motif")).to_series().to_list()
        excess = matched[:, 0] - matched[:, 1]
        selected = select_independent(
            self.engine, contrast, bins, result, excess, clusters, rank_scores, shrinkage
        )
        sites, is_repeat = self._find_sites(compared, bins, result, selected)
        if not dataset.testable:
            is_large = {
                row: _exceeds_other_genes(*result.fractions[row])
                if dataset.extent
                else _exceeds_shuffles(sites[row], *fractions[row])
                for row in selected
            }
            selected = [row for row in selected if is_large[row] and not is_repeat[row]]
        ranks, in_repeat = np.full((2, len(self.labels)), np.nan)
        ranks[selected] = np.arange(len(selected)) + 1
        in_repeat[selected] = [is_repeat[row] for row in selected]
        log10_pvalues = result.log10_pvalue if dataset.testable else np.full(len(ranks), np.nan)
        log10_qvalues = adjust_log10_benjamini_hochberg(log10_pvalues)
        statistics = {
            "positives_fraction": fractions[:, 0], "negatives_fraction": fractions[:, 1],
            "fold": _compute_folds(fractions), "z": result.z, "log10_pvalue": log10_pvalues,
            "qvalue": 10**log10_qvalues, "independent": ranks, "repeat": in_repeat,
            "adjusted_fold": _compute_folds(matched),
            "tested_positives_fraction": result.fractions[:, 0],
            "tested_negatives_fraction": result.fractions[:, 1],
            "tested_fold": _compute_folds(result.fractions),
            "central_z": evidence.central_z, "signal_z": evidence.signal_z,
            "rank_score": rank_scores, "log10_qvalue": log10_qvalues,
        }  # fmt: skip
        table = self.labels.hstack(pl.DataFrame(statistics, nan_to_null=True))
        table = table.cast({"independent": pl.Int64, "repeat": pl.Boolean})
        table = table.sort("rank_score", descending=True, maintain_order=True)
        return table, {self.thresholds.motifs[row].id: sites[row] for row in selected}

    def _find_sites(
        self, dataset: Dataset, bins: QuantileBins, result: ScoreTestResult, rows: list[int]
    ) -> tuple[dict[int, Sites], dict[int, bool]]:
        """Return each motif's sites in the class where it is enriched, and its repeat flag."""
        if not rows:
            return {}, {}
        motifs = [self.thresholds.motifs[row] for row in rows]
        thresholds = Thresholds(motifs, self.thresholds.weights.options, Cutoff())
        masks = bins.values[rows] >= result.min_bin[rows, None]
        skip_masked = self.engine.scoring.skip_masked
        class_sites = [
            Sites.from_thresholds(
                thresholds, dataset.positives, skip_masked, masks[:, dataset.is_bound]
            ),
            Sites.from_thresholds(
                thresholds, dataset.negatives, skip_masked, masks[:, ~dataset.is_bound]
            ),
        ]
        sites, is_repeat = {}, {}
        for row, *pair in zip(rows, *class_sites, strict=True):
            step = 1 if result.z[row] > 0 else -1
            sites[row], control_sites = pair[::step]
            is_repeat[row] = is_repeat_marker(
                sites[row], control_sites, result.fractions[row, ::step]
            )
        return sites, is_repeat


def correct_overfitting(z: ArrayLike, fitted_widths: ArrayLike) -> Floats:
    """Return the absolute z-score expected on new sequences, at least `_MIN_DISCOVERED_Z`."""
    optimism: Floats = _OPTIMISM_PER_COLUMN * np.asarray(fitted_widths, np.float64)
    squares: Floats = np.asarray(z, np.float64) ** 2 - optimism
    return np.asarray(squares.clip(_MIN_DISCOVERED_Z**2) ** 0.5)


def _compute_rank_scores(
    result: ScoreTestResult, evidence: PeakEvidence, dataset: Dataset
) -> Floats:
    """Add the evidence within the peaks to the z-scores that pass the Bonferroni threshold."""
    z = np.abs(result.z) if is_depletion_meaningful(dataset) else result.z
    if dataset.extent is not None or dataset.trend is not None:
        # Promoters have no summit, and a trend's positives are only its upper half.
        return z
    is_significant = result.log10_pvalue < get_log10_alpha(len(z))
    return np.asarray(z + is_significant * evidence.compute_bonus())


def _validate_sizes(contrast: Contrast) -> None:
    """Reject empty classes and warn about small ones, which would look like no enrichment."""
    name, bound = contrast.dataset.name, contrast.dataset.is_bound
    has_bases = contrast.composition.length > 0
    for role, rows in {"positives": bound, "negatives": ~bound}.items():
        if not (count := int((has_bases & rows).sum())):
            raise InputError(f"{name}: the {role} hold no A, C, G or T to score")
        if count < _MIN_COUNT:
            warn(f"{name}: too few distinct {role} ({count}); expected at least {_MIN_COUNT}")


def _compute_folds(fractions: Floats) -> Floats:
    return np.asarray(fractions[:, 0] / np.where(fractions[:, 1] > 0, fractions[:, 1], np.nan))


def _exceeds_other_genes(observed: float, expected: float) -> bool:
    """Require a large excess, because expressed genes have more sites of ETS, NRF1 and others."""
    excess = observed - expected
    return excess >= 0.03 and observed >= (2 if excess >= 0.1 else 4) * expected


def _exceeds_shuffles(sites: Sites, observed: float, shuffled: float) -> bool:
    """Require a large excess, because real DNA has more of many k-mers than its shuffles."""
    if observed - shuffled < 0.1:
        return False
    min_fold = 2 if sites.are_central else 3 if observed - shuffled >= 0.25 else 8
    return observed >= min_fold * shuffled
