"""Forward selection of the motifs that are enriched independently of each other."""

from collections.abc import Sequence

import numpy as np

from ... import _core
from ..._typing import Floats, Integers
from ...datasets.contrast import Contrast
from ...datasets.dataset import Dataset
from ...scoring.engine import Engine, decode_site_positions
from ...sequences.collection import Sequences
from ...stats.adjusted import QuantileBins, ScoreTestResult

ALPHA = 0.05
MAX_SELECTED, _MAX_STEPS = 15, 25
# Motifs with at least this fraction of the best conditional z-score are tied.
_TIE_FRACTION = 0.9
# Subsample to this size: with more, motifs correlated with a selected motif stay significant.
_MAX_SEQUENCE_COUNT = 50_000


def select_independent(
    engine: Engine,
    contrast: Contrast,
    bins: QuantileBins,
    result: ScoreTestResult,
    excess: Floats,
    clusters: Sequence[str],
    rank_scores: Floats,
    shrinkage: Floats,
) -> list[int]:
    """Return the rows of the independent motifs, in the order of `rank_scores`.

    `excess` is each motif's excess site fraction, and `shrinkage` scales its z-scores.

    The first motif is from the cluster with the best rank score. Each step adds its motif to the
    covariates and retests the others. A selected motif must pass the Bonferroni threshold for all
    motifs, also with the sites of earlier ones masked. A motif that fails only with masking, or
    whose cluster or factor is already selected, still becomes a covariate, so that its signal is
    not attributed to another motif.
    """
    dataset, adjustment = contrast.dataset, contrast.adjustment
    sequences = dataset.sequences
    if len(sequences) > _MAX_SEQUENCE_COUNT:
        rows = subsample_rows(dataset.is_bound, _MAX_SEQUENCE_COUNT)
        adjustment, bins = adjustment.take_sequences(rows), bins.take_sequences(rows)
        sequences = sequences.take(rows)
    masked = Sequences(engine.weights.orient_sequences(sequences))
    log10_alpha = get_log10_alpha(len(engine.models))
    allow_depleted, candidates = is_depletion_meaningful(dataset), np.arange(len(clusters))
    selected, selected_names = list[int](), set[str]()
    for _ in range(_MAX_STEPS):
        passed = (result.log10_pvalue < log10_alpha) & (allow_depleted | (result.z > 0))
        if not passed.any() or len(selected) == MAX_SELECTED:
            break
        if selected:
            z = np.where(passed, result.z * shrinkage[candidates], 0)
            best = _choose_candidate(z, rank_scores[candidates], excess[candidates])
        else:
            top_cluster = clusters[int(np.where(passed, rank_scores, -np.inf).argmax())]
            is_member = passed & np.array([name == top_cluster for name in clusters])
            best = _choose_candidate(
                is_member * np.sign(result.z) * rank_scores, rank_scores, excess
            )
        row, min_bin = int(candidates[best]), result.min_bin[best]
        motif = engine.models.matrices[row]
        batches = list(
            engine.select_models([motif.id]).iter_batches(masked, include_positions=True)
        )
        scores = np.hstack([batch.values for batch in batches])
        masked_bins = QuantileBins.from_scores(scores)
        retest = adjustment.run_score_test(masked_bins, two_sided=True) if selected else None
        if retest is None or retest.log10_pvalue[0] < log10_alpha:
            starts, _ = decode_site_positions(
                np.hstack([b.positions for b in batches if b.positions is not None])[0]
            )
            has_site = (masked_bins.values[0] >= min_bin) & (scores[0] > 0)
            spans = np.column_stack([starts, starts + motif.width]) * has_site[:, None]
            masked = Sequences(_core.mask_spans(masked.core, list(map(tuple, spans.tolist()))))
            names = {f"cluster {clusters[row]}", motif.factor.upper()}
            if selected_names.isdisjoint(names):
                selected.append(row)
                selected_names |= names
        adjustment = adjustment.add_covariates(_build_covariates(bins.values[row], min_bin))
        passed[best] = False
        if not len(candidates := candidates[passed]):
            break
        result = adjustment.run_score_test(bins.take_motifs(candidates), two_sided=True)
    return sorted(selected, key=lambda row: -rank_scores[row])


def get_log10_alpha(motif_count: int) -> float:
    """Return the Bonferroni threshold for the log10 p-values of `motif_count` motifs."""
    return float(np.log10(ALPHA / motif_count))


def is_depletion_meaningful(dataset: Dataset) -> bool:
    """Return whether the user provided the negatives; depletion against sampled ones is no result."""
    return dataset.testable and not dataset.from_genome


def _choose_candidate(z: Floats, rank_scores: Floats, excess: Floats) -> int:
    """Among motifs tied in `z` and with enough excess sites, pick the best of `rank_scores`."""
    tied = np.flatnonzero(np.abs(z) >= _TIE_FRACTION * np.abs(z).max())
    signed_excess = (excess * np.sign(z))[tied].clip(0)
    tied = tied[signed_excess >= signed_excess.max() / 2]
    return int(tied[rank_scores[tied].argmax()])


def _build_covariates(bins: np.ndarray, min_bin: int) -> Floats:
    return np.column_stack([bins >= min_bin, bins, bins.astype(float) ** 2])


def subsample_rows(bound: np.ndarray, row_count: int) -> Integers:
    """Return `row_count` evenly spaced rows, with up to half of them from the smaller class."""
    small, large = sorted((np.flatnonzero(bound), np.flatnonzero(~bound)), key=len)
    count = min(len(small), row_count // 2)
    parts = [(small, count), (large, row_count - count)]
    samples = [rows[np.arange(size) * len(rows) // size] for rows, size in parts]
    return np.sort(np.concatenate(samples))
