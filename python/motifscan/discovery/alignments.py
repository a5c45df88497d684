"""Alignment of a seed's sites by expectation maximization, and selection of the motif width."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .. import _core
from .._typing import Floats
from .examples import Examples

# Initial probability of the seed base in each column, and fraction of sequences with a site.
SEED_PROBABILITY = 0.85
SEED_FRACTION = 0.2
ITERATIONS = 6
# Bases on each side of the sites that are searched for new motif boundaries.
FLANK = 10
# Bases beyond those, which show how conserved the context of the sites is.
CONTEXT = 20
_MIN_CONTEXT_COLUMNS, _MIN_CONTEXT_COVERAGE = 10, 0.3
# Penalty per column in nats, as a multiple of ln(site count). BIC corresponds to 1.5.
COLUMN_COST = 1.5
# Lower bound of the column penalty, in nats per site.
MIN_COLUMN_NATS = 0.035
_PSEUDOCOUNT = 0.25


@dataclass(frozen=True)
class Alignment:
    counts: Floats
    """The expected number of each base at each position."""
    fraction: float
    """The fraction of bound sequences that have a site."""
    background: Floats
    """The fractions of A, C, G and T in those sequences."""

    @classmethod
    def from_kmer(cls, kmer: str, min_width: int) -> Self:
        one_hot = np.array(
            [[symbol == base for base in "ACGT"] for symbol in kmer.center(min_width)]
        )
        mismatch = (1 - SEED_PROBABILITY) / 3
        counts = 100 * np.where(one_hot, SEED_PROBABILITY, mismatch)
        return cls(counts, SEED_FRACTION, np.full(4, 0.25))

    @property
    def probabilities(self) -> Floats:
        smoothed = self.counts + _PSEUDOCOUNT
        return np.asarray(smoothed / smoothed.sum(axis=1, keepdims=True))


class Aligner:
    """Aligns at most one site in each bound sequence."""

    def __init__(self, examples: Examples, min_width: int, max_width: int) -> None:
        self._mixture = _core.learn.Mixture(examples.positives.core, examples.negatives.core)
        self._widths = min_width, max_width

    def refine(self, starts: Sequence[Alignment], job: _core.Job) -> list[Alignment]:
        """Run `ITERATIONS` EM steps at each alignment's width, then select new boundaries."""
        packed = [(start.probabilities.tolist(), start.fraction) for start in starts]
        refined = []
        aligned = self._mixture.align(packed, ITERATIONS, FLANK + CONTEXT, job)
        for columns, background, fraction in aligned:
            conserved = self._select_columns(np.array(columns), background)
            refined.append(Alignment(conserved, fraction, np.array(background)))
        return refined

    def _select_columns(self, counts: Floats, background: list[float]) -> Floats:
        """Select the column range with the highest penalized divergence from `background`."""
        totals = counts.sum(axis=1, keepdims=True)
        nats = (counts * np.log((counts + 1e-9) / (totals * background + 1e-9))).sum(axis=1)
        site_count = max(totals.max(), 3)
        penalty = max(COLUMN_COST * np.log(site_count), MIN_COLUMN_NATS * site_count)
        penalty = max(penalty, _compute_context_nats(nats, totals[:, 0]) * site_count)
        cumulative = np.append(0, np.cumsum(nats[CONTEXT:-CONTEXT] - penalty))
        starts, ends = np.indices((len(cumulative), len(cumulative)))
        min_width, max_width = self._widths
        is_valid = (ends - starts >= min_width) & (ends - starts <= max_width)
        best = np.where(is_valid, cumulative[ends] - cumulative[starts], -np.inf).argmax()
        return counts[CONTEXT + starts.flat[best] : CONTEXT + ends.flat[best]]


def _compute_context_nats(nats: Floats, totals: Floats) -> float:
    """Return the upper quartile of the divergence per site among the outermost columns.

    In a repeat every column is conserved by descent, so a motif's columns must exceed this level.
    """
    is_context = totals > _MIN_CONTEXT_COVERAGE * totals.max()
    is_context[CONTEXT:-CONTEXT] = False
    if is_context.sum() < _MIN_CONTEXT_COLUMNS:
        return 0.0
    return float(np.quantile(nats[is_context] / totals[is_context], 0.75))
