"""The loadings and responses of regions, and the statistics of motifs and clusters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..._typing import Floats, Integers
from ...models.sources import read_models
from ...motifs.collection import Motifs
from ...scoring.engine import Engine, Scoring
from ...sequences.collection import Sequences
from ...sequences.composition import Composition
from ..replicates import divide_or_zero
from .ridge import CrossProducts, RidgeFit, find_common_penalty, fit_ridge

_REGIONS_PER_CHUNK = 4096
_PSEUDOCOUNT = 2


def normalize_counts(counts: Floats) -> Floats:
    """Scale each column to the median total and take log2, in place."""
    totals = counts.sum(axis=0)
    counts *= np.median(totals) / totals
    counts += _PSEUDOCOUNT
    return np.log2(counts, out=counts)


def normalize_quantiles(values: Floats) -> None:
    """Give each column the mean distribution of all columns, in place. Ties stay ties.

    Samples differ in their signal-to-noise ratio. Without this step, the motifs of strong regions
    would appear active in the cleaner samples.
    """
    reference = sum(np.sort(column) for column in values.T) / values.shape[1]
    cumulative = np.append(0, np.cumsum(reference))
    for column in values.T:
        _, levels, counts = np.unique(column, return_inverse=True, return_counts=True)
        ends = counts.cumsum()
        column[:] = ((cumulative[ends] - cumulative[ends - counts]) / counts)[levels]


def build_covariate_basis(sequences: Sequences) -> Floats:
    """Return orthonormal columns that span a constant, width, GC, CpG and other dinucleotides."""
    covariates = Composition(sequences).build_covariates()
    terms = np.column_stack([np.ones(len(sequences)), covariates])
    vectors, values, _ = np.linalg.svd(terms, full_matrices=False)
    return np.asarray(vectors[:, values > 1e-9 * values[0]])


def compute_loadings(
    motifs: Motifs, sequences: Sequences, basis: Floats, skip_masked: bool
) -> NDArray[np.float32]:
    """Return motifs by regions: exponential scores of the occupancy ranks, without `basis`."""
    scoring = Scoring(method="occupancy", skip_masked=skip_masked)
    engine = Engine(read_models(motifs), scoring).to_rank_engine()
    rows = {motif_id: row for row, motif_id in enumerate(motifs.ids)}
    loadings = np.empty((len(motifs), len(sequences)), np.float32)
    for part in engine.split_models(len(sequences)):
        scores = part.compute_scores(sequences)
        scores[np.isnan(scores)] = -np.inf
        values = np.array([pl.Series(row).rank().to_numpy() for row in scores])
        values = -np.log1p((0.5 - values) / len(sequences))
        values -= values.mean(axis=1, keepdims=True)
        deviations = values.std(axis=1, keepdims=True)
        values = divide_or_zero(values, deviations * (deviations > 1e-6))
        values -= (values @ basis) @ basis.T
        loadings[[rows[model_id] for model_id in part.models.ids]] = values
    return loadings


def choose_held_out(regions: pl.DataFrame) -> NDArray[np.bool_]:
    """Hold out every fifth block of the genome: 1 Mb, or less where that gives no fifth."""
    for block_size in (10**6, 10**5, 10**4, 10**3):
        is_held_out = (regions["start"] // block_size % 5 == 0).to_numpy()
        if 0.12 < is_held_out.mean() < 0.28:
            return is_held_out
    return np.arange(len(regions)) % 5 == 0


@dataclass(frozen=True)
class MotifStatistics:
    """Motifs by responses, except for `cluster_activities` and `cluster_z`."""

    activities: Floats
    z: Floats
    marginal_z: Floats
    cluster_activities: Floats
    cluster_z: Floats


@dataclass(frozen=True)
class Regression:
    """Loadings and responses from which the covariates are projected out, and their sums."""

    loadings: NDArray[np.float32]
    """Motifs by regions."""
    responses: Floats
    """Regions by samples."""
    training: CrossProducts
    held_out: CrossProducts
    held_out_squares: float
    """The held-out sum of squares before the covariates were projected out."""

    @classmethod
    def from_values(
        cls, loadings: NDArray[np.float32], values: Floats, basis: Floats, is_held_out: np.ndarray
    ) -> Self:
        """Project `basis` out of `values` in place, and sum over regions."""
        values -= values.mean(axis=0)
        held_out_squares = float((values[is_held_out] ** 2).sum())
        values -= basis @ (basis.T @ values)
        training = _sum_products(loadings, values, np.flatnonzero(~is_held_out))
        held_out = _sum_products(loadings, values, np.flatnonzero(is_held_out))
        training = replace(training, degrees=training.degrees - basis.shape[1])
        return cls(loadings, values, training, held_out, held_out_squares)

    def fit_samples(self, clusters: Sequence[Sequence[int]]) -> tuple[MotifStatistics, float]:
        """Return each sample's statistics, and the variance explained in held-out regions.

        That includes what the covariates explain.
        """
        penalty = find_common_penalty(self.training)
        coefficients = fit_ridge(self.training, penalty).coefficients
        sums = self.training + self.held_out
        statistics = self._summarize_fit(fit_ridge(sums, penalty), sums, self.responses, clusters)
        residual_squares = self.held_out.compute_residual_squares(coefficients)
        return statistics, 1 - residual_squares / max(self.held_out_squares, 1e-30)

    def fit_contrasts(self, weights: Floats, clusters: Sequence[Sequence[int]]) -> MotifStatistics:
        """Return the statistics of the weighted sums of samples in the columns of `weights`."""
        responses, sums = self.responses @ weights, self.training + self.held_out
        sums = replace(sums, cross=sums.cross @ weights, squares=(responses**2).sum(axis=0))
        fit = fit_ridge(sums, find_common_penalty(sums))
        return self._summarize_fit(fit, sums, responses, clusters)

    @property
    def covariate_fraction(self) -> float:
        """The fraction of the held-out variance that the covariates explain alone."""
        return float(1 - self.held_out.squares.sum() / max(self.held_out_squares, 1e-30))

    def compute_marginal_slopes(self) -> Floats:
        """Return motifs by samples: the slope of each sample on one motif alone."""
        sums = self.training + self.held_out
        return divide_or_zero(sums.cross, sums.gram.diagonal()[:, None])

    def _summarize_fit(
        self,
        fit: RidgeFit,
        sums: CrossProducts,
        responses: Floats,
        clusters: Sequence[Sequence[int]],
    ) -> MotifStatistics:
        # A member's weight is the slope of its loading on the sum of the cluster's loadings.
        weights = np.zeros((len(sums.gram), len(clusters)))
        for column, members in enumerate(clusters):
            products = sums.gram[np.ix_(members, members)].sum(axis=1)
            weights[members, column] = divide_or_zero(products, products.sum(keepdims=True))
        # The sandwich variance stays valid where the noise depends on a region's count.
        variances = np.zeros_like(sums.cross)
        for loadings, values in _iter_chunks(self.loadings, responses, np.arange(len(responses))):
            variances += loadings**2 @ values**2
        sizes = np.array([len(members) for members in clusters])
        return MotifStatistics(
            activities=fit.coefficients,
            z=fit.compute_z(),
            marginal_z=divide_or_zero(sums.cross, np.sqrt(variances)),
            cluster_activities=(weights * sizes).T @ fit.coefficients,
            cluster_z=fit.compute_z(weights),
        )


def _iter_chunks(
    loadings: np.ndarray, responses: Floats, regions: Integers
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for start in range(0, len(regions), _REGIONS_PER_CHUNK):
        chunk = regions[start : start + _REGIONS_PER_CHUNK]
        yield loadings.take(chunk, axis=1), responses[chunk].astype(np.float32)


def _sum_products(loadings: np.ndarray, responses: Floats, regions: Integers) -> CrossProducts:
    gram = np.zeros((len(loadings), len(loadings)))
    cross, squares = np.zeros((len(loadings), responses.shape[1])), np.zeros(responses.shape[1])
    for chunk, values in _iter_chunks(loadings, responses, regions):
        gram += chunk @ chunk.T
        cross += chunk @ values
        squares += (values**2).sum(axis=0, dtype=float)
    return CrossProducts(gram, cross, squares, len(regions))
