"""Score tests over peaks. Sites in one peak share their cuts, so the peak is the unit of error."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._typing import Floats, Integers
from ..replicates import divide_or_zero

MIN_PEAKS = 20
# Cuts added to each peak, in the libraries' proportions.
_PSEUDOCOUNT = 4
# At this many cuts, a peak's log ratio has as much sampling as biological variance.
_HALF_WEIGHT_CUTS = 50


def compute_z(contributions: Floats, motif_indices: Integers, motif_count: int) -> Floats:
    """Divide each motif's sum of peak `contributions` by its empirical standard error."""
    sums, squares = (
        np.bincount(motif_indices, values, motif_count).astype(np.float64)
        for values in (contributions, contributions**2)
    )
    return divide_or_zero(sums, np.sqrt(squares))


def compute_protection_changes(
    cores: tuple[Floats, Floats], totals: tuple[Floats, Floats]
) -> Floats:
    """Return how many fewer core cuts the first library has at each site than both predict."""
    first_fraction = divide_or_zero(totals[0], totals[0] + totals[1])
    return np.asarray((cores[0] + cores[1]) * first_fraction - cores[0])


@dataclass(frozen=True)
class AccessibilityModel:
    """A weighted regression of peaks' log ratios on GC content and depth."""

    weights: Floats
    basis: Floats
    """The covariates, orthonormal under `weights`."""
    residuals: Floats
    """Peaks by responses."""

    @classmethod
    def from_ratios(cls, ratios: Floats, totals: Floats, gc_fractions: Floats) -> Self:
        weights = totals / (totals + _HALF_WEIGHT_CUTS)
        gc = gc_fractions - 0.5
        covariates = np.column_stack([np.ones_like(gc), gc, gc**2, np.log1p(totals)])
        values, vectors = np.linalg.eigh(covariates.T @ (weights[:, None] * covariates))
        is_kept = values > 1e-10 * values.max()
        basis = covariates @ vectors[:, is_kept] / np.sqrt(values[is_kept])
        return cls(weights, basis, ratios - basis @ (basis.T @ (weights[:, None] * ratios)))

    def add_covariate(self, values: Floats) -> AccessibilityModel:
        """Return the model that also adjusts for `values`, which the others must not determine."""
        column = values - self.basis @ (self.basis.T @ (self.weights * values))
        column /= np.sqrt(self.weights @ column**2)
        residuals = self.residuals - np.outer(column, (self.weights * column) @ self.residuals)
        return AccessibilityModel(self.weights, np.column_stack([self.basis, column]), residuals)

    @classmethod
    def from_contrast(cls, a: Floats, b: Floats, gc_fractions: Floats) -> Self:
        """Model the log ratio of two conditions' cuts."""
        fraction = (a.sum() + 1) / (a.sum() + b.sum() + 2)
        ratios = np.log2((a + _PSEUDOCOUNT * fraction) / (b + _PSEUDOCOUNT * (1 - fraction)))
        return cls.from_ratios(ratios[:, None], a + b, gc_fractions)

    @classmethod
    def from_samples(cls, counts: Floats, gc_fractions: Floats) -> Self:
        """Model each sample's log ratio to all samples, from `counts` of peaks by samples."""
        totals, depths = counts.sum(axis=1), counts.sum(axis=0) + 1
        scaled = counts * depths.mean() / depths
        pseudocount = _PSEUDOCOUNT / 2
        ratios = np.log2(
            (scaled + pseudocount) / (scaled.mean(axis=1, keepdims=True) + pseudocount)
        )
        return cls.from_ratios(ratios, totals, gc_fractions)

    def estimate_effects(
        self, pairs: tuple[Integers, Integers], motif_count: int
    ) -> tuple[Floats, Floats]:
        """Return each motif's coefficient in each response, and its information."""
        weighted = self.weights[:, None] * np.column_stack([np.ones_like(self.weights), self.basis])
        sums = _sum_over_pairs(weighted, pairs, motif_count)
        information = (sums[:, 0] - (sums[:, 1:] ** 2).sum(axis=1)).clip(0)
        scores = _sum_over_pairs(self.weights[:, None] * self.residuals, pairs, motif_count)
        return divide_or_zero(scores, information[:, None]), information

    def compute_z(self, pairs: tuple[Integers, Integers], motif_count: int) -> Floats:
        """Test each motif's presence against the first response, with a sandwich variance."""
        scores = self.weights * self.residuals[:, 0]
        variances, basis = scores**2, self.basis
        columns = [scores, variances, self.weights[:, None] * basis, variances[:, None] * basis]
        sums = _sum_over_pairs(np.column_stack(columns), pairs, motif_count)
        coefficients, products = np.hsplit(sums[:, 2:], 2)
        # The sum of variance * (indicator - basis @ coefficients) ** 2, without the dense indicator.
        gram = basis.T @ (variances[:, None] * basis)
        squares = sums[:, 1] + (coefficients * (coefficients @ gram - 2 * products)).sum(axis=1)
        # A motif in every peak has a variance of 0, up to rounding.
        squares[squares < 1e-9 * variances.sum()] = 0
        return divide_or_zero(sums[:, 0], np.sqrt(squares))


def _sum_over_pairs(values: Floats, pairs: tuple[Integers, Integers], motif_count: int) -> Floats:
    """Sum each column of `values` over the peaks of each motif. `pairs` are sorted by motif."""
    boundaries = np.searchsorted(pairs[0], np.arange(1, motif_count))
    parts = np.split(pairs[1], boundaries)
    return np.array([np.ones(len(peaks)) @ values.take(peaks, axis=0) for peaks in parts])
