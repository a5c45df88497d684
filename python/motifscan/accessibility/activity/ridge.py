"""Ridge regression of several responses, with a penalty per motif from the marginal likelihood."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack

from ..._typing import Floats
from ..replicates import divide_or_zero

_UPDATE_COUNT = 10
_MAX_PENALTY_RATIO = 1e4


@dataclass(frozen=True)
class CrossProducts:
    """Sums over regions, for loadings L and responses Y from which covariates are projected out."""

    gram: Floats
    """L'L."""
    cross: Floats
    """L'Y."""
    squares: Floats
    """The diagonal of Y'Y."""
    degrees: int
    """The number of regions, less that of the covariates."""

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.gram + other.gram,
            self.cross + other.cross,
            self.squares + other.squares,
            self.degrees + other.degrees,
        )

    def compute_residual_squares(self, coefficients: Floats) -> float:
        """Return the sum of squares that remains after the prediction by `coefficients`."""
        gain = (coefficients * (2 * self.cross - self.gram @ coefficients)).sum()
        return float(self.squares.sum() - gain)


@dataclass(frozen=True)
class RidgeFit:
    coefficients: Floats
    """Motifs by responses."""
    covariance_root: Floats
    """R, for which R'R is the posterior covariance of a response's coefficients at unit noise."""
    noise_variances: Floats

    def compute_z(self, weights: Floats | None = None) -> Floats:
        """Return z of each coefficient, or of each weighted sum in the columns of `weights`."""
        values, root = self.coefficients, self.covariance_root
        if weights is not None:
            values, root = weights.T @ values, root @ weights
        variances = np.outer((root**2).sum(axis=0), self.noise_variances)
        return divide_or_zero(values, np.sqrt(variances))


def find_common_penalty(sums: CrossProducts) -> float:
    """Return the single penalty for all motifs that maximizes the marginal likelihood."""
    eigenvalues, eigenvectors = np.linalg.eigh(sums.gram)
    eigenvalues = eigenvalues.clip(0)
    # The loadings have unit variance, so the Gram matrix scales with the number of regions.
    penalties = sums.degrees * np.logspace(-3, 4, 281)[:, None]
    explained = (1 / (eigenvalues + penalties)) @ (eigenvectors.T @ sums.cross) ** 2
    is_variable = sums.squares > 0
    residual_sum = np.log((sums.squares - explained)[:, is_variable]).sum(axis=1)
    complexity = np.log1p(eigenvalues / penalties).sum(axis=1)
    return float(
        penalties[np.argmin(is_variable.sum() * complexity + sums.degrees * residual_sum), 0]
    )


def fit_ridge(sums: CrossProducts, common_penalty: float) -> RidgeFit:
    """Fit with MacKay's updates of each motif's penalty, starting from `common_penalty`."""
    penalties = np.full(len(sums.gram), common_penalty)
    fit = _solve_ridge(sums, penalties)
    for _ in range(_UPDATE_COUNT):
        variances = np.einsum("ij,ij->j", fit.covariance_root, fit.covariance_root)
        parameter_counts = (1 - penalties * variances).clip(1e-12)
        signal = divide_or_zero(fit.coefficients**2, fit.noise_variances).mean(axis=1)
        penalties = 1 / np.maximum(
            signal / parameter_counts, 1 / (_MAX_PENALTY_RATIO * common_penalty)
        )
        # The floor exceeds the rounding errors of the Gram matrix, which is summed in float32.
        penalties = penalties.clip(1e-3 * sums.degrees)
        fit = _solve_ridge(sums, penalties)
    return fit


def _solve_ridge(sums: CrossProducts, penalties: Floats) -> RidgeFit:
    precision = sums.gram.copy().T  # Symmetric; the transpose has LAPACK's memory order.
    precision[np.diag_indices_from(precision)] += penalties
    factor = lapack.dpotrf(precision, lower=True, overwrite_a=True)[0]
    root = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    coefficients = root.T @ (root @ sums.cross)
    residual_squares = sums.squares - (coefficients * sums.cross).sum(axis=0)
    return RidgeFit(coefficients, root, residual_squares.clip(0) / sums.degrees)
