"""Fitting of a motif to the labels, with a prior centered on its aligned sites."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .. import _core
from .._typing import Floats, Integers
from ..alphabet import encode_sites
from .alignments import MIN_COLUMN_NATS, Alignment
from .examples import Examples

# Weight of the alignment in the prior, in sites, and the additional pseudocount per base.
PRIOR_SITES = 20.0
PSEUDOCOUNT = 0.35
# Above this many bound bases the prior scales with them, or weak peaks would flatten the motif.
PRIOR_BASES = 100_000
# Weight of a dinucleotide prior in sites, and the shrinkage of the observed pair dependencies.
PAIR_SITES = 50.0
PAIR_SHRINKAGE = 0.7
# A window is a site if it multiplies the odds of binding by more than 1 + this value.
SITE_ODDS_INCREASE = 1.0
_RESCALING_STEPS = 4


@dataclass(frozen=True)
class Fit:
    """Parameters of logit = covariates + ln(1 + e^gain * mean odds); weights are natural logs."""

    weights: Floats
    pseudocounts: Floats
    """The Dirichlet prior of each row of weights."""
    gain: float
    coefficients: Floats

    @classmethod
    def from_alignment(cls, alignment: Alignment, examples: Examples) -> Self:
        """Initialize the parameters from the mixture model of `alignment`."""
        fraction = min(alignment.fraction, 0.9)
        coefficients = np.ones(examples.covariates.shape[1])
        coefficients[0] = examples.log_odds + np.log(1 - fraction)
        # The weights are odds, so the composition of the peaks must not enter their prior.
        odds = _normalize_rows(alignment.probabilities / alignment.background)
        sites = PRIOR_SITES * max(examples.positives.base_count / PRIOR_BASES, 1)
        prior = sites * odds + PSEUDOCOUNT
        return cls(np.log(odds), prior, np.log(fraction / (1 - fraction)), coefficients)

    @property
    def values(self) -> list[float]:
        return [*self.weights.ravel().tolist(), self.gain, *self.coefficients.tolist()]

    @property
    def probabilities(self) -> Floats:
        return _normalize_rows(np.exp(self.weights))

    def shrink_columns(self, min_width: int) -> Self:
        """Shrink each column by the non-negative garrote, and drop end columns that vanish.

        Faint preferences reflect noise and the genomic context of the sites. The threshold is the
        one that selects the boundaries of an alignment.
        """
        probabilities = self.probabilities
        nats = _compute_column_nats(probabilities)
        start, end = 0, len(nats)
        while end - start > min_width and min(nats[start], nats[end - 1]) < MIN_COLUMN_NATS:
            start, end = (start + 1, end) if nats[start] < nats[end - 1] else (start, end - 1)
        # A positive factor preserves the consensus.
        factors = (1 - MIN_COLUMN_NATS / nats.clip(1e-9)).clip(0.01)
        weights = (np.log(4 * probabilities) * factors[:, None])[start:end]
        # Rescale to the original information content, so that strong columns are not flattened.
        for _ in range(_RESCALING_STEPS):
            shrunk = _compute_column_nats(_normalize_rows(np.exp(weights))).sum()
            weights *= np.sqrt((nats[start:end].sum() + 1e-9) / (shrunk + 1e-9)).clip(max=1.2)
        return type(self)(weights, self.pseudocounts[start:end], self.gain, self.coefficients)

    def to_dinucleotide(self, examples: Examples, sites: Integers) -> Self:
        """Expand to 16 weights per adjacent pair, with the pair dependencies seen in `sites`."""
        counts = self.count_kmers(examples, sites, 2).reshape(-1, 4, 4)
        total = max(counts[0].sum(), 1)
        expected = counts.sum(axis=2, keepdims=True) * counts.sum(axis=1, keepdims=True) / total
        pseudocount = 1 + 0.02 * total
        log_ratios = np.log((counts + pseudocount) / (expected + pseudocount))
        halves = self.weights / 2
        halves[[0, -1]] *= 2
        independent = halves[:-1, :, None] + halves[1:, None, :]
        pairs = (independent + PAIR_SHRINKAGE * log_ratios).reshape(-1, 16)
        # The core normalizes each row to a mean of 1; the gain compensates.
        new, old = (np.log(np.exp(rows).mean(axis=1)).sum() for rows in (pairs, self.weights))
        prior = PAIR_SITES * _normalize_rows(np.exp(pairs))
        return type(self)(pairs, prior, self.gain + new - old, self.coefficients)

    def compute_loss(self, examples: Examples, job: _core.Job) -> float:
        """Return the cross-entropy of the labels."""
        return examples.core.compute_loss(self.values, self.weights.shape[1], job)[0]

    def find_sites(self, examples: Examples, job: _core.Job, increase: float) -> Integers:
        """Return (record, start, is_minus_strand) of windows that add `increase` to the odds."""
        hits, _ = examples.core.find_sites(self.weights, increase * np.exp(-self.gain), job)
        return hits.reshape(-1, 3)

    def find_best_sites(self, examples: Examples, job: _core.Job) -> Integers:
        """Return the best site of each bound sequence that has one."""
        hits, odds = examples.core.find_sites(
            self.weights, SITE_ODDS_INCREASE * np.exp(-self.gain), job
        )
        ranked = hits.reshape(-1, 3)[np.argsort(-odds, kind="stable")]
        _, first_indices = np.unique(ranked[:, 0], return_index=True)
        best = ranked[first_indices]
        return best[examples.bound[best[:, 0]]]

    def encode_sites(self, examples: Examples, sites: Integers) -> Integers:
        """Return a row of base codes per site, in motif orientation."""
        records, starts, is_minus_strand = sites.T
        width = len(self.weights)
        text = "".join(examples.sequences.extract_subsequences(records, starts, starts + width))
        codes = encode_sites([text]).reshape(-1, width)
        return np.where(is_minus_strand[:, None], 3 - codes[:, ::-1], codes).astype(np.int64)

    def count_kmers(self, examples: Examples, sites: Integers, length: int = 1) -> Floats:
        """Count the k-mers of `length` 1 or 2 at each position of `sites`."""
        codes = self.encode_sites(examples, sites)
        kmers = codes if length == 1 else 4 * codes[:, :-1] + codes[:, 1:]
        return np.array([np.bincount(column, minlength=4**length) for column in kmers.T], float)


def optimize_fits(
    examples: Examples, starts: Sequence[Fit], steps: int, job: _core.Job
) -> list[Fit]:
    row_size = starts[0].weights.shape[1]
    packed = [(row_size, start.values, start.pseudocounts.ravel().tolist()) for start in starts]
    fits = []
    for start, values in zip(starts, examples.core.fit(packed, steps, job), strict=True):
        weights, rest = np.split(np.array(values), [start.weights.size])
        fits.append(Fit(weights.reshape(-1, row_size), start.pseudocounts, rest[0], rest[1:]))
    return fits


def _compute_column_nats(probabilities: Floats) -> Floats:
    return np.asarray((probabilities * np.log(4 * probabilities)).sum(axis=1))


def _normalize_rows(rows: Floats) -> Floats:
    return np.asarray(rows / rows.sum(axis=1, keepdims=True))
