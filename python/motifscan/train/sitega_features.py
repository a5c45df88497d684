"""Selection and weighting of SiteGA's features by linear discriminant analysis."""

import functools
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._typing import Floats, Integers
from ..motifs.formats.sitega import Feature

_MAX_INTERVAL = 6
_MIN_VARIANCE = 1e-9
_CHUNK_SIZE = 8192


@dataclass(frozen=True)
class Moments:
    """Sums over sites of their dinucleotide indicators, and of those indicators' products."""

    count: int
    products: Floats

    @classmethod
    def from_sites(cls, codes: Integers) -> Self:
        """Sum over the rows of `codes`, which have a base code from 0 to 3 for each position."""
        columns = 4 * codes[:, :-1] + codes[:, 1:] + 16 * np.arange(codes.shape[1] - 1)
        size = 16 * columns.shape[1]
        products = np.zeros((size, size))
        for start in range(0, len(codes), _CHUNK_SIZE):
            chunk = columns[start : start + _CHUNK_SIZE]
            # Counts of this size are exact in single precision, so the order of the sums is free.
            indicators = np.zeros((len(chunk), size), np.float32)
            np.put_along_axis(indicators, chunk, 1, axis=1)
            products += indicators.T @ indicators
        return cls(len(codes), products)

    def __add__(self, other: Moments) -> Moments:
        return Moments(self.count + other.count, self.products + other.products)

    @property
    def mean(self) -> Floats:
        return np.asarray(self.products.diagonal() / self.count)

    @property
    def covariance(self) -> Floats:
        return np.asarray(self.products / self.count - np.outer(self.mean, self.mean))


@functools.cache
def _list_candidates(width: int) -> tuple[Integers, Floats]:
    """Return each candidate's start, end and dinucleotide, and its coefficient for each indicator."""
    candidates = np.array(
        [
            (start, end, code)
            for start in range(width - 1)
            for end in range(start, min(start + _MAX_INTERVAL, width - 1))
            for code in range(16)
        ]
    )
    projection = np.zeros((len(candidates), width - 1, 16))
    for row, (start, end, code) in zip(projection, candidates, strict=True):
        row[start : end + 1, code] = 1 / (end - start + 1)
    return candidates, projection.reshape(len(candidates), -1)


def fit_features(sites: Moments, decoys: Moments, feature_count: int) -> list[Feature]:
    """Greedily add the feature that most increases the Mahalanobis distance of sites from decoys."""
    candidates, projection = _list_candidates(len(sites.mean) // 16 + 1)
    starts, ends, codes = candidates.T
    difference = projection @ (sites.mean - decoys.mean)
    covariances = projection @ ((sites.covariance + decoys.covariance) / 2)
    residuals, variances = difference.copy(), (covariances * projection).sum(axis=1)
    factors, is_free = (
        np.zeros((feature_count, len(candidates))),
        np.ones(len(candidates), np.bool_),
    )
    selected: list[int] = []
    while len(selected) < feature_count:
        gains = is_free * (variances > _MIN_VARIANCE) * residuals**2 / variances.clip(_MIN_VARIANCE)
        if gains[best := int(gains.argmax())] <= 0:
            break
        # One Cholesky step removes the feature from all others.
        column = covariances @ projection[best] - factors[:, best] @ factors
        scale = np.sqrt(variances[best])
        factor = factors[len(selected)] = column / scale
        residuals -= factor * residuals[best] / scale
        variances -= factor**2
        is_free &= (codes != codes[best]) | (ends < starts[best]) | (starts > ends[best])
        selected.append(best)
    selected.sort(key=lambda index: (codes[index], starts[index]))
    weights = np.linalg.solve(covariances[selected] @ projection[selected].T, difference[selected])
    weights /= weights @ difference[selected]
    rows = zip(candidates[selected].tolist(), weights.round(9).tolist(), strict=True)
    return [Feature(start, end, weight, code) for (start, end, code), weight in rows]
