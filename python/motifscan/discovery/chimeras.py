"""Detection of chimeras: two motifs that share bases and align as one, but form two clusters."""

import numpy as np
from numpy.typing import NDArray

from .._typing import Floats, Integers
from ..motifs.motif import Motif
from ..motifs.stack import compute_cosine_matrix

# Minimum log-likelihood gain of two clusters over one, in nats per site after the BIC penalty.
MIN_GAIN = 1.0
# Clusters with a higher cosine are variants of one motif.
MAX_SIMILARITY = 0.65
_MIN_SITES = 10
_ITERATIONS = 10
_PSEUDOCOUNT = 0.25


def find_minor_cluster(codes: Integers, labels: Floats) -> NDArray[np.bool_]:
    """Return a mask of the aligned sites (rows of base `codes`) of a second, weaker motif."""
    empty_mask = np.zeros(len(codes), bool)
    if len(codes) < 2 * _MIN_SITES:
        return empty_mask
    sites = np.eye(4)[codes]
    memberships = _split_by_pca(sites)
    for _ in range(_ITERATIONS):
        joint = _compute_log_joint(sites, memberships)
        memberships = np.exp(joint - np.logaddexp.reduce(joint))
    is_minor = memberships[(memberships @ labels).argmin()] > 0.5
    if min(is_minor.sum(), (~is_minor).sum()) < _MIN_SITES:
        return empty_mask
    pooled = _compute_log_joint(sites, np.ones((1, len(sites)))).sum()
    penalty = 1.5 * codes.shape[1] * np.log(len(sites))
    gain = np.logaddexp.reduce(joint).sum() - pooled - penalty
    motifs = [Motif.from_counts(sites[rows].sum(axis=0)) for rows in (is_minor, ~is_minor)]
    cosine = compute_cosine_matrix(motifs[:1], motifs[1:]).item()
    return is_minor if gain > MIN_GAIN * len(sites) and cosine < MAX_SIMILARITY else empty_mask


def _split_by_pca(sites: Floats) -> Floats:
    """Split `sites` along their first principal component into two rows of weights."""
    centered = (sites - sites.mean(axis=0)).reshape(len(sites), -1)
    _, directions = np.linalg.eigh(centered.T @ centered)
    is_positive = centered @ directions[:, -1] > 0
    return np.array([is_positive, ~is_positive], float)


def _compute_log_joint(sites: Floats, memberships: Floats) -> Floats:
    """Return the joint log-probability of each cluster and site."""
    counts = np.einsum("gs,swb->gwb", memberships, sites) + _PSEUDOCOUNT
    weights = np.log(counts / counts.sum(axis=2, keepdims=True))
    fractions = memberships.mean(axis=1, keepdims=True).clip(1e-9)
    return np.asarray(np.einsum("gwb,swb->gs", weights, sites) + np.log(fractions))
