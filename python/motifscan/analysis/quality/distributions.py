"""Theoretical and empirical distributions of scores, and the distance between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ... import _core
from ..._typing import Floats
from ...runtime.jobs import create_job
from ...sequences.collection import Sequences, create_read_job, get_core_source
from .weighting import BITS, Weighting

STEP = 0.01
# Histogram bin widths, and the maximum bin count.
_BIN_WIDTH, _WIDE_BIN_WIDTH, _MAX_BINS = 0.02, 0.1, 16_000


class NullDistribution:
    """The score distributions of background windows under frequency matrices."""

    def __init__(self, matrices: Sequence[tuple[str, Floats]], weighting: Weighting) -> None:
        self.core = weighting.to_weights(matrices)
        self.min_scores, self.best = np.array(self.core.get_score_ranges()) / BITS
        # Lower scores are dense enough for a coarse grid. A higher Markov order breaks ties sooner,
        # so it needs a shorter exact tail.
        self._min_exact = np.minimum(self.best - 8, np.inf if weighting.chain.order > 1 else -5)

    def compute_pvalues(self, scores: Floats, step: float | None = None) -> Floats:
        """Return P(W >= score) for one row of `scores` per matrix. NaN stays NaN.

        The upper tail is exact, unless `step` requests a coarse grid.
        """
        # The margin keeps a site's k-mer in its tail despite rounding of its score.
        bits, job = (scores - 1e-6) * BITS, create_job()
        exact = (scores >= self._min_exact[:, None]) & (step is None)
        coarse = self.core.approximate_pvalues(
            np.where(exact, np.nan, bits), (step or STEP) * BITS, job
        )
        fine = self.core.compute_pvalues(np.where(exact, bits, np.nan), job)
        pvalues = np.where(exact.ravel(), fine, coarse).reshape(scores.shape)
        return np.where(np.isnan(scores), np.nan, pvalues * (scores <= self.best[:, None] + 1e-6))


@dataclass(frozen=True)
class ScoreCounts:
    """The number of windows scoring at least each multiple of `step`, from `top * step` down."""

    top: int
    step: float
    counts: np.ndarray
    best: float

    @property
    def window_count(self) -> int:
        return int(self.counts[-1])

    @property
    def scores(self) -> Floats:
        return np.asarray(np.round((self.top - np.arange(len(self.counts))) * self.step, 2))

    def count_at_least(self, scores: Floats) -> np.ndarray:
        """Count the windows at or above each score, rounded down to a bin edge."""
        bins = self.top - np.floor(scores / self.step + 1e-6).astype(np.int64)
        return np.asarray(self.counts[bins.clip(0, len(self.counts) - 1)])

    def coarsen_bins(self) -> ScoreCounts:
        """Return the distribution with a step of 0.1."""
        size = round(0.1 / self.step)
        top = -(-self.top // size)
        bottom = (self.top - len(self.counts)) // size
        edges = np.arange(top, bottom - 1, -1, dtype=np.float64) * 0.1
        return ScoreCounts(top, 0.1, self.count_at_least(edges), self.best)


def count_scores(
    theory: NullDistribution, pools: Sequence[int], sequences: Sequences | Path
) -> list[ScoreCounts]:
    """Count the score distribution of each pool of matrices in `sequences`."""
    spans = np.zeros(max(pools) + 1)
    np.maximum.at(spans, pools, theory.best - theory.min_scores)
    steps = np.where(spans < _MAX_BINS * _BIN_WIDTH, _BIN_WIDTH, _WIDE_BIN_WIDTH)
    job = create_read_job(sequences, "Scoring")
    bin_widths, source = (steps * BITS).tolist(), get_core_source(sequences)
    histograms = _core.compute_histograms(theory.core, list(pools), bin_widths, source, job)
    return [
        ScoreCounts(top, step, np.append(0, counts.astype(np.int64).cumsum()), best / BITS)
        for (top, counts, best), step in zip(histograms, steps.tolist(), strict=True)
    ]


def compute_nwd(empirical: ScoreCounts, pvalues: Floats, width: int) -> tuple[Floats, Floats]:
    """Return window fractions and the normalized weight difference at each.

    `pvalues` belong to the scores 0, `STEP`, 2 * `STEP` and so on, and limit the curve's range.
    """
    end = np.searchsorted(empirical.counts, pvalues[0] * empirical.window_count, side="right")
    filled = np.flatnonzero(np.diff(empirical.counts[:end], prepend=0))
    fractions = empirical.counts[filled] / empirical.window_count
    expected = (np.searchsorted(-pvalues, -fractions, side="right") - 0.5) * STEP
    return fractions, ((empirical.top - filled + 0.5) * empirical.step - expected) / width
