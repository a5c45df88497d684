"""The covariate-adjusted test between two sets of sequences.

The labels are fitted on the covariates once, by logistic regression. Each motif then gets the score
test for adding the indicator "score is in the top fraction", at several cut-offs.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._typing import Floats, Integers
from ..runtime.jobs import create_job
from .regression import SEQUENCES_PER_COVARIATE, fit_logistic, limit_blas_threads
from .significance import adjust_sidak, compute_log10_normal_tail, compute_root_g, rank_rows

# The fraction of sequences above each cut-off. Each must keep at least `_MIN_TOP_COUNT`.
_TOP_FRACTIONS = (0.5, 0.35, 0.2, 0.1, 0.04, 0.01, 0.002)
_MIN_TOP_COUNT = 20
# Maximum weight of a negative, relative to uniform weighting.
_MAX_WEIGHT = 5


@dataclass(frozen=True)
class QuantileBins:
    """The number of cut-offs that each score reaches, as motifs x sequences."""

    values: NDArray[np.uint8]
    cutoff_count: int

    @classmethod
    def from_scores(cls, scores: Floats) -> Self:
        kept = (f for f in _TOP_FRACTIONS[1:] if f * scores.shape[1] >= _MIN_TOP_COUNT)
        fractions = [_TOP_FRACTIONS[0], *kept]
        return cls(
            _core.assign_quantile_bins(scores, fractions, create_job()).reshape(scores.shape),
            len(fractions),
        )

    def take_motifs(self, rows: Integers) -> Self:
        return type(self)(self.values[rows], self.cutoff_count)

    def take_sequences(self, columns: Integers) -> Self:
        if np.array_equal(columns, np.arange(self.values.shape[1])):
            return self
        return type(self)(self.values.take(columns, axis=1), self.cutoff_count)


@dataclass(frozen=True)
class ScoreTestResult:
    """The result for each motif at its best cut-off."""

    z: Floats
    log10_pvalue: Floats
    """Corrected for the choice of the cut-off."""
    min_bin: NDArray[np.intp]
    """The lowest bin that passes that cut-off."""
    fractions: Floats
    """The adjusted fractions of the positives and the negatives that pass it, as motifs x 2."""


@dataclass(frozen=True, eq=False)
class Adjustment:
    """A logistic regression of the class labels, `bound`, on covariates."""

    bound: NDArray[np.bool_]
    _basis: Floats
    _coefficients: Floats
    probabilities: Floats

    @classmethod
    def from_covariates(cls, bound: NDArray[np.bool_], covariates: Floats) -> Self:
        """Fit on as many of the first `covariates` as the size of the smaller class supports."""
        max_count = max(min(int(bound.sum()), int((~bound).sum())) // SEQUENCES_PER_COVARIATE, 2)
        basis = _extend_basis(np.ones((len(bound), 1)), covariates, max_count)
        return cls(bound, basis, *fit_logistic(bound.astype(float), basis))

    def add_covariates(self, covariates: Floats) -> Self:
        basis = _extend_basis(self._basis, covariates, covariates.shape[1])
        fit = fit_logistic(self.bound.astype(float), basis, self._coefficients)
        return type(self)(self.bound, basis, *fit)

    def take_sequences(self, rows: Integers) -> Self:
        return type(self).from_covariates(self.bound[rows], self._basis[rows, 1:])

    @cached_property
    def weights(self) -> Floats:
        """Weights that match the negatives to the positives.

        A positive is down-weighted only if almost no negative has similar covariates.
        """
        fraction = self.bound.mean()
        odds = self.probabilities / (1 - self.probabilities) * (1 - fraction) / fraction
        positive_weights = np.minimum(_MAX_WEIGHT / odds, 1)
        return np.where(self.bound, positive_weights, np.minimum(odds, _MAX_WEIGHT))

    @property
    def information_fraction(self) -> float:
        """The information left for a test, as a fraction of that in perfectly matched sets."""
        return float((self.probabilities * (1 - self.probabilities)).mean() / self.bound.var())

    @cached_property
    @limit_blas_threads
    def _summands(self) -> Floats:
        """The per-sequence terms that are summed over the sequences passing a cut-off."""
        variances = self.probabilities * (1 - self.probabilities)
        roots = np.sqrt(variances)[:, None]
        weighted = self._basis * roots
        axes = (weighted * roots) @ np.linalg.inv(np.linalg.cholesky(weighted.T @ weighted)).T
        residuals = self.bound - self.probabilities
        # The ridge penalty leaves a component of the covariates in the residuals; remove it.
        residuals -= axes @ (axes.T @ (residuals / variances))
        overlap_weights = self.bound * (1 - self.probabilities)
        terms = residuals, variances, variances * self.probabilities, overlap_weights, ~self.bound
        return np.column_stack([*terms, axes])

    def run_score_test(self, bins: QuantileBins, two_sided: bool = False) -> ScoreTestResult:
        """Test each motif for enrichment, or with `two_sided` also for depletion."""
        count = bins.cutoff_count
        sums = _core.sum_by_quantile_bin(bins.values, count, self._summands, create_job())
        sums = sums.reshape(len(bins.values), count, -1)
        z = self._test_cutoffs(bins, sums)
        best = (np.abs(z) if two_sided else z).argmax(axis=1)
        z = z[np.arange(len(z)), best]
        tails = (
            compute_log10_normal_tail(np.abs(z)) + np.log10(2)
            if two_sided
            else compute_log10_normal_tail(z)
        )
        fractions = self._compute_fractions(sums[np.arange(len(z)), best])
        return ScoreTestResult(z, adjust_sidak(tails, count), best + 1, fractions)

    def _compute_fractions(self, sums: Floats) -> Floats:
        """Return the fractions of both classes that pass a cut-off, under overlap weights.

        Each sequence is weighted by its fitted probability of being in the other class. The
        difference of the fractions is then proportional to the score, so it has the sign of z.
        """
        positives, negatives = sums[:, 3], sums[:, 3] - sums[:, 0]
        fractions = np.column_stack([positives, negatives]) / self._summands[:, 3].sum()
        # The ridge penalty leaves a residue where no negative passes.
        fractions[sums[:, 4] < 0.5, 1] = 0
        return np.asarray(fractions.clip(0, 1))

    def _test_cutoffs(self, bins: QuantileBins, sums: Floats) -> Floats:
        """Return the signed root G statistic of a 2 x 2 table with the test's excess and variance.

        Dividing the excess by its standard deviation would overstate the evidence at low counts.
        """
        excess, marked, positive = np.moveaxis(sums[..., :3], 2, 0)
        variance = marked - (sums[..., 5:] ** 2).sum(axis=2)
        testable = variance > 1e-6 * marked + 1e-9
        with np.errstate(divide="ignore", invalid="ignore"):
            row, column = marked / self._summands[:, 1].sum(), positive / marked
            size = variance / (row * (1 - row) * column * (1 - column))
            # Continuity correction.
            shift = np.sign(excess) * (np.abs(excess) - 0.5).clip(0)
            z: Floats = np.sign(excess) * compute_root_g(size, row, column, shift)
            return np.where(testable, z, 0)


@limit_blas_threads
def run_log_rank_test(bins: QuantileBins, signals: Floats, covariates: Floats) -> Floats:
    """Return each motif's maximum z, over the cut-offs, for sites in sequences with high `signals`.

    The log-rank scores weight the strongest sequences most, and are adjusted for `covariates`.
    """
    count = len(signals)
    scores = -np.log((count - 0.5 - rank_rows(signals[None])[0]) / count)
    max_count = max(count // SEQUENCES_PER_COVARIATE, 2)
    axes = _extend_basis(np.ones((count, 1)), covariates, max_count) / np.sqrt(count)
    residuals = scores - axes @ (axes.T @ scores)
    residuals /= max(np.sqrt(residuals @ residuals / (count - axes.shape[1])), 1e-9)
    summands = np.column_stack([residuals, np.ones(count), axes])
    sums = _core.sum_by_quantile_bin(bins.values, bins.cutoff_count, summands, create_job())
    sums = sums.reshape(len(bins.values), bins.cutoff_count, -1)
    variance = sums[..., 1] - (sums[..., 2:] ** 2).sum(axis=2)
    size = variance.clip(1e-3)
    # The scores are exponential, so a few sequences' mean has a gamma tail, not a normal one.
    ratio = (1 + sums[..., 0] / size).clip(1e-3)
    z = np.sign(ratio - 1) * np.sqrt(2 * size * (ratio - 1 - np.log(ratio)).clip(0))
    return np.asarray(np.where(variance > 0.1, z, 0).max(axis=1))


@limit_blas_threads
def _extend_basis(basis: Floats, covariates: Floats, max_count: int) -> Floats:
    """Extend `basis` by up to `max_count` non-collinear covariates, orthogonal with variance 1."""
    axes = np.empty((basis.shape[1] + min(max_count, covariates.shape[1]), len(basis)))
    axes[: (count := basis.shape[1])] = basis.T
    for covariate in covariates.T:
        residual = covariate - (axes[:count] @ covariate / len(basis)) @ axes[:count]
        if count < len(axes) and residual.std() > 1e-3 * covariate.std() + 1e-12:
            axes[count] = residual / residual.std()
            count += 1
    return axes[:count].T
