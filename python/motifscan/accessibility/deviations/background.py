"""The exact mean and variance of chromVAR's background peak sets.

chromVAR replaces each peak of a motif by a random peak of similar total count and GC content. The
draws are independent, so the moments of their sum follow from the moments of the bins.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ..._typing import Floats, Integers
from ..replicates import divide_or_zero
from .matches import Matches, Singles

_GRID_SIZE = 50
_KERNEL_WIDTH = 0.1
_MIN_KERNEL_WEIGHT = 1e-6


@dataclass(frozen=True)
class Background:
    matches: Matches
    bins: NDArray[np.uint32]
    """The bin of each peak, or the number of bins for a peak that is left out."""
    kernel: csr_array
    """The probability that a peak of the row's bin draws one given peak of the column's bin."""
    match_counts: Singles
    """Bins by motifs: the number of peaks with the motif."""
    variance_weights: Singles
    """Bins by motifs: the weights of the bins' variances, with the finite-population correction."""
    fractions: Singles
    """The fraction of all counts in each motif's peaks."""
    background_fractions: Singles
    """The expected fraction in its background peaks."""

    @classmethod
    def from_peaks(cls, matches: Matches, totals: Floats, peaks: Integers, gc: Floats) -> Self:
        """Bin the rows `peaks` of `totals`, whose GC fractions are `gc`."""
        peak_bins, centers = _assign_bins(np.column_stack([np.log10(totals[peaks]), gc]))
        bin_count, sizes = len(centers), np.bincount(peak_bins)
        bins = np.full(len(totals), bin_count, np.uint32)
        bins[peaks] = peak_bins
        kernel = _build_kernel(centers) / sizes[None, :]
        kernel = csr_array(kernel, dtype=np.float32)

        members = csr_array((np.ones(len(peaks)), (peak_bins, peaks)), (bin_count, len(totals)))
        match_counts = np.ascontiguousarray(matches.sum_counts(members, bins, 0)[0])
        motif_totals, bin_totals, _ = matches.sum_counts(csr_array(totals[None]), bins, bin_count)
        total = bin_totals.sum()
        return cls(
            matches,
            bins,
            kernel,
            match_counts,
            _compute_variance_weights(kernel, match_counts, sizes),
            motif_totals[0] / total,
            (kernel @ bin_totals[0]) @ match_counts / total,
        )

    @property
    def is_used(self) -> NDArray[np.bool_]:
        """Whether each peak is in a bin."""
        return self.bins < len(self.match_counts)

    def compute_moments(self, sums: np.ndarray, squares: np.ndarray) -> tuple[Singles, Singles]:
        """Return the mean and variance of a draw from each bin, from the bins' sums per row."""
        means = self.kernel @ sums.T
        variances = self.kernel @ squares.T
        variances -= means**2
        return means.T, variances.clip(0, out=variances).T

    def compute_block(self, counts: csr_array) -> tuple[Singles, Singles, Floats, Floats]:
        """Return each cell's z, deviations and total count, and each bin's summed variance."""
        observed, sums, squares = self.matches.sum_counts(counts, self.bins, len(self.match_counts))
        means, variances = self.compute_moments(sums, squares)
        expected = means @ self.match_counts
        z = divide_or_zero(observed - expected, np.sqrt(variances @ self.match_counts))
        depths = sums.sum(axis=1, dtype=float)
        with np.errstate(divide="ignore", invalid="ignore"):
            deviations = observed / self.fractions - expected / self.background_fractions
            deviations /= depths[:, None]
        return z, deviations, depths, variances.sum(axis=0, dtype=float)

    def compute_correction(self, bin_variances: Floats) -> Floats:
        """Return the factor per motif that gives z a standard deviation of 1 for random peaks."""
        corrected = bin_variances @ self.variance_weights
        return np.asarray(np.sqrt(divide_or_zero(bin_variances @ self.match_counts, corrected)))

    def compute_z(self, values: Floats) -> Floats:
        """Return each motif's corrected z for one real value per peak."""
        bin_count = len(self.match_counts)
        sums, squares = (np.bincount(self.bins, v)[None, :bin_count] for v in (values, values**2))
        means, variances = self.compute_moments(sums, squares)
        # The kernel sums integers, so each sign is scaled to 24 bits.
        scale = 2**24 / max(np.abs(values).max(), 1e-30)
        parts = csr_array(np.rint(scale * np.stack([values, -values]).clip(0)))
        positive, negative = self.matches.sum_counts(parts, self.bins, 0)[0].astype(float)
        excess = (positive - negative) / scale - means[0] @ self.match_counts
        return divide_or_zero(excess, np.sqrt(variances[0] @ self.variance_weights))


def _assign_bins(features: Floats) -> tuple[Integers, Floats]:
    """Whiten `features`, and return each row's nearest grid point and the occupied points."""
    covariance = np.cov(features.T) + 1e-12 * np.eye(2)  # A feature may be constant.
    points = np.linalg.solve(np.linalg.cholesky(covariance), (features - features[0]).T).T
    steps = np.ptp(points, axis=0).clip(1e-6) / (_GRID_SIZE - 1)
    rows, columns = np.rint((points - points.min(axis=0)) / steps).astype(int).T
    occupied, bins = np.unique(rows * _GRID_SIZE + columns, return_inverse=True)
    return bins, np.column_stack(np.divmod(occupied, _GRID_SIZE)) * steps


def _build_kernel(centers: Floats) -> csr_array:
    """Return the probability with which each bin draws from each other bin."""
    x, y = (centers / _KERNEL_WIDTH).astype(np.float32).T
    exponents = ((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2) / -2
    pairs = np.nonzero(exponents > np.log(_MIN_KERNEL_WEIGHT))
    weights = csr_array((np.exp(exponents[pairs]), pairs))
    return weights / weights.sum(axis=1)[:, None]


def _compute_variance_weights(kernel: csr_array, match_counts: Singles, sizes: Integers) -> Singles:
    """Account for a motif's peaks being part of their own background.

    Observed minus expected is a weighted sum of all peaks: 1 - w for a peak with the motif and -w
    for one without, where w is how often the backgrounds draw it.
    """
    draws = kernel.T @ match_counts
    weights = match_counts * (1 - draws) ** 2 + (sizes[:, None] - match_counts) * draws**2
    # The variance of a draw underestimates a peak's by this factor, as with n instead of n - 1.
    bias = 1 - kernel.power(2) @ sizes
    return divide_or_zero(weights, (bias * (bias > 1e-3))[:, None]).astype(np.float32)
