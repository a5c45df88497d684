"""Enriched k-mers, which seed the search and provide each motif's p-value."""

from dataclasses import dataclass

import numpy as np

from .. import _core
from .._typing import Floats
from ..alphabet import COMPLEMENT
from ..stats.significance import compute_log10_normal_tail, compute_root_g
from .examples import Examples

# (left bases, gap length, right bases)
SHAPES = [(3, 0, 2), (3, 0, 3), (4, 0, 3), (4, 0, 4), *((3, gap, 3) for gap in range(1, 17))]
MAX_SEEDS = 6
# A k-mer is tested if at least this many sequences contain it.
MIN_SEQUENCE_COUNT = 8
# The number of top k-mers from which seeds are selected.
_CANDIDATE_COUNT = 300
# Continuity correction for integer counts. Without it the false positive rate exceeds the nominal
# rate; with Yates's 0.5 it is far below.
_CONTINUITY = 0.2


@dataclass(frozen=True)
class Seed:
    kmer: str
    """N marks a gap."""
    log10_pvalue: float
    """Corrected for all k-mers that were tested."""


def find_seeds(
    examples: Examples, null: Floats, min_fold: float, max_width: int, job: _core.Job
) -> list[Seed]:
    """Return the most enriched k-mers that are mutually dissimilar.

    `null` has each sequence's probability of binding under the null hypothesis, which allows an
    odds ratio of up to `min_fold`.
    """
    shapes = [shape for shape in SHAPES if sum(shape) <= max_width]
    values = np.column_stack([examples.bound, null, null * (1 - null)])
    counts = examples.core.count_kmers(values.astype(np.float32), shapes, MIN_SEQUENCE_COUNT, job)
    counts = counts.reshape(-1, 7)
    if not len(counts):
        return []
    shape, code, sequence_counts, expected = counts[:, :4].T
    z = _compute_z_scores(counts[:, 4:], values.sum(axis=0), min_fold)
    best = np.argsort(-z, kind="stable")[:_CANDIDATE_COUNT]
    weights = _compute_weights(sequence_counts, expected)[best]
    log10_pvalues = _adjust_pvalues(compute_log10_normal_tail(z[best]), weights)
    seeds: list[Seed] = []
    for rank in np.argsort(log10_pvalues, kind="stable"):
        kmer = _decode_kmer(int(code[best[rank]]), shapes[int(shape[best[rank]])])
        if not any(is_similar(kmer, seed.kmer) for seed in seeds):
            seeds.append(Seed(kmer, float(log10_pvalues[rank])))
        if len(seeds) == MAX_SEEDS:
            break
    return seeds


def _compute_z_scores(sums: Floats, totals: Floats, min_fold: float) -> Floats:
    """Return the signed root of the G statistic of a 2 x 2 table with the score test's variance.

    The usual z-score (excess / standard deviation) would overstate significance at low counts.
    """
    observed, expected, variance = sums.T
    row = (variance / totals[2]).clip(1e-9, 1 - 1e-9)
    column = (1 - variance / expected).clip(1e-9, 1 - 1e-9)
    size = totals[2] / (column * (1 - column))
    excess = observed - expected - np.log(min_fold) * variance * (1 - row)
    excess -= _CONTINUITY
    return np.asarray(np.sign(excess) * compute_root_g(size, row, column, excess))


def _compute_weights(sequence_counts: Floats, expected: Floats) -> Floats:
    """Return each k-mer's fraction of the significance level.

    Half is split evenly. The rest is weighted by the k-mer's over-representation in both classes
    pooled, which is independent of the labels.
    """
    surplus = np.sqrt(sequence_counts) - np.sqrt(expected)
    by_rank = np.empty(len(sequence_counts))
    by_rank[np.argsort(-surplus, kind="stable")] = 1 / np.arange(1, len(sequence_counts) + 1)
    return np.asarray((by_rank / by_rank.sum() + 1 / len(sequence_counts)) / 2)


def _adjust_pvalues(log10_pvalues: Floats, weights: Floats) -> Floats:
    """Convert weighted E-values to family-wise p-values, 1 - exp(-E)."""
    log10_expected = log10_pvalues - np.log10(weights)
    exact = np.log10(-np.expm1(-(10 ** log10_expected.clip(-20))))
    return np.where(log10_expected < -20, log10_expected, exact)


def _decode_kmer(code: int, shape: tuple[int, int, int]) -> str:
    left, gap, right = shape
    bases = "".join("ACGT"[code >> 2 * i & 3] for i in reversed(range(left + right)))
    return bases[:left] + "N" * gap + bases[left:]


def is_similar(kmer: str, other: str, both_strands: bool = True) -> bool:
    """Return whether matches exceed mismatches by at least 4 at some shift and strand."""
    bases = [(i, base) for i, base in enumerate(kmer) if base != "N"]
    for strand in (other, other[::-1].translate(COMPLEMENT)) if both_strands else (other,):
        padded = "N" * len(kmer) + strand + "N" * len(kmer)
        for shift in range(len(kmer) + len(strand)):
            matches = [padded[shift + i] == base for i, base in bases if padded[shift + i] != "N"]
            if 2 * sum(matches) - len(matches) >= 4:
                return True
    return False
