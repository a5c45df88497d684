"""A moderated t-test of each motif's activity across replicates, and its p- and q-values."""

import numpy as np
import polars as pl
from scipy import special

from .._typing import Floats
from ..stats.multiple_testing import adjust_benjamini_hochberg

_PRIOR_DEGREES = 4


def build_indicators(labels: pl.Series) -> Floats:
    """Return one column of zeros and ones per distinct label, in order of appearance."""
    return np.column_stack([labels == label for label in labels.unique(maintain_order=True)]) * 1.0


def compute_replicate_test(
    values: Floats, design: Floats, weights: Floats
) -> tuple[Floats, Floats] | None:
    """Test `weights` times the coefficients of `design` in each row of `values`.

    Return t and its p-value, or None if `design` leaves no residual degree of freedom or confounds
    the contrast. A variance below the typical one is shrunk toward it, as in limma. A larger one is
    kept, so that a motif on which the replicates disagree gains nothing from the other motifs.
    """
    inverse = np.linalg.pinv(design)
    sample_weights = weights @ inverse
    degrees = len(design) - np.linalg.matrix_rank(design)
    if not degrees or not np.allclose(sample_weights @ design, weights):
        return None
    residuals = values - values @ (design @ inverse)
    variances = (residuals**2).sum(axis=1) / degrees
    prior = np.median(variances) * degrees / special.chdtri(degrees, 0.5)
    posterior = (degrees * variances + _PRIOR_DEGREES * prior) / (degrees + _PRIOR_DEGREES)
    errors = np.sqrt(np.maximum(variances, posterior) * (sample_weights @ sample_weights))
    t = divide_or_zero(values @ sample_weights, errors)
    return t, 2 * special.stdtr(degrees + _PRIOR_DEGREES, -np.abs(t))


def build_test_columns(z: Floats, replicate_test: tuple[Floats, Floats] | None) -> list[pl.Series]:
    """Return `qvalue`, `pvalue` and `replicate_t`, for `z` across regions and a replicate test.

    The larger p-value counts. Replicates alone would call nearly every motif, because any set of
    regions differs reproducibly between two cell types.
    """
    pvalues = 2 * special.ndtr(-np.abs(z))
    t = np.full(len(z), np.nan)
    if replicate_test is not None:
        t, replicate_pvalues = replicate_test
        pvalues = np.where(t * z > 0, np.maximum(pvalues, replicate_pvalues), 1)
    return [
        pl.Series("qvalue", adjust_benjamini_hochberg(pvalues)),
        pl.Series("pvalue", pvalues),
        pl.Series("replicate_t", t, nan_to_null=True),
    ]


def divide_or_zero(numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    """Divide, with 0 where a denominator is not positive."""
    return np.divide(
        numerators, denominators, out=np.zeros_like(numerators), where=denominators > 0
    )
