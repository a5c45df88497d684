"""The covariate-adjusted test for a trend of motif sites along a continuous value.

The normal scores of the values are regressed on the covariates. Each motif then gets the score
test for adding a graded predictor: the sum of the standardized indicators "score is in the top
fraction" of `adjusted`.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from .. import _core
from .._typing import Floats, Integers
from ..runtime.jobs import create_job
from .adjusted import Adjustment, QuantileBins, ScoreTestResult
from .regression import limit_blas_threads
from .significance import compute_log10_normal_tail

# The residual variance is regressed on the first covariates (length, GC and CpG), and kept above
# this fraction of its mean.
_VARIANCE_AXIS_COUNT, _MIN_VARIANCE = 6, 0.25
_MIN_SCORE_VARIANCE = 1e-6


@dataclass(frozen=True, eq=False)
class TrendAdjustment(Adjustment):
    """Tests use `values`. Weights and fractions still compare the classes, `bound`."""

    values: Floats | None = None

    @classmethod
    def from_values(cls, adjustment: Adjustment, values: Floats | None) -> Self:
        fit = {field.name: getattr(adjustment, field.name) for field in fields(Adjustment)}
        return cls(**fit, values=values)

    def add_covariates(self, covariates: Floats) -> Self:
        return self.from_values(super().add_covariates(covariates), self.values)

    def take_sequences(self, rows: Integers) -> Self:
        assert self.values is not None
        return self.from_values(super().take_sequences(rows), self.values[rows])

    @cached_property
    @limit_blas_threads
    def _trend_terms(self) -> tuple[Floats, Floats]:
        """The per-sequence summands, and the covariance of the covariates' scores."""
        from scipy.special import ndtri

        ranks = pl.Series(self.values).rank().to_numpy()
        scores = ndtri((ranks - 0.5) / len(ranks))
        axes = self._basis / np.sqrt(len(ranks))
        residuals = scores - axes @ (axes.T @ scores)
        squares = residuals**2 * len(ranks) / max(len(ranks) - axes.shape[1], 1)
        main_axes = axes[:, :_VARIANCE_AXIS_COUNT]
        variances = (main_axes @ (main_axes.T @ squares)).clip(_MIN_VARIANCE * squares.mean())
        weighted = axes * variances[:, None]
        return np.column_stack([residuals, variances, axes, weighted]), axes.T @ weighted

    def run_score_test(self, bins: QuantileBins, two_sided: bool = False) -> ScoreTestResult:
        """Test each motif once, so that its p-value needs no correction for the cut-offs."""
        result = super().run_score_test(bins, two_sided=True)
        tails = compute_log10_normal_tail(np.abs(result.z) if two_sided else result.z)
        return replace(result, log10_pvalue=(tails + two_sided * np.log10(2)).clip(max=0))

    def _test_cutoffs(self, bins: QuantileBins, sums: Floats) -> Floats:
        """Return the z of the sum of all cut-offs' z-scores, at the cut-off that adds most to it."""
        scores, covariance = self._compute_scores(bins)
        variances = np.diagonal(covariance, axis1=1, axis2=2)
        weights = np.where(variances > _MIN_SCORE_VARIANCE, variances, np.inf) ** -0.5
        total_variance = np.einsum("mc,mcd,md->m", weights, covariance, weights)
        z = (weights * scores).sum(axis=1) / np.sqrt(total_variance.clip(_MIN_SCORE_VARIANCE))
        best = (weights * scores * np.sign(z)[:, None]).argmax(axis=1)
        is_best = np.arange(bins.cutoff_count) == best[:, None]
        return np.asarray(np.where(is_best, z[:, None], 0))

    def _compute_scores(self, bins: QuantileBins) -> tuple[Floats, Floats]:
        """Return the score of each motif and cut-off, and the covariance between the cut-offs.

        That is a sandwich estimate, because the spread of the values varies with composition.
        """
        summands, axis_covariance = self._trend_terms
        sums = _core.sum_by_quantile_bin(bins.values, bins.cutoff_count, summands, create_job())
        sums = sums.reshape(len(bins.values), bins.cutoff_count, -1)
        projections, weighted = np.split(sums[..., 2:], 2, axis=2)
        # The cut-offs are nested, so two of them share the sequences of the stricter one.
        indices = np.arange(bins.cutoff_count)
        shared = sums[:, np.maximum.outer(indices, indices), 1]
        cross = np.einsum("mci,mdi->mcd", projections, weighted)
        explained = np.einsum("mci,ij,mdj->mcd", projections, axis_covariance, projections)
        return sums[..., 0], shared - cross - cross.transpose(0, 2, 1) + explained
