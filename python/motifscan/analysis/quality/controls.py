"""Two control tests for a matrix that has more hits than its theoretical distribution predicts.

No Markov chain fits real DNA, which has repeats and locally varying composition. The matrix must
therefore also exceed its hits in shuffled sequences, and the hits of its column permutations.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from ... import _core, constants
from ..._typing import Floats
from ...motifs.stack import Stack
from ...runtime.jobs import create_job
from ...sequences.collection import Sequences, get_core_source
from .classification import MIN_FOLD
from .weighting import Weighting

MAX_BASES, CHUNK_LENGTH = 20_000_000, 2000
# Most failing matrices already fail against the first `_SCREEN_COUNT` permutations.
_SCREEN_COUNT, PERMUTATION_COUNT = 9, 99
# Hits are counted at log-spaced p-values, starting where about `_EXPECTED_HITS` are expected.
_LEVELS_PER_DECADE, _LEVELS, _EXPECTED_HITS = 4, 32, 300

type Matrices = Sequence[tuple[str, Floats]]


@dataclass(frozen=True)
class Controls:
    """Hit counts in the first `MAX_BASES` bases of the sequences."""

    sequences: _core.Sequences
    weighting: Weighting
    seed: int
    window_count: int
    max_pvalue: float

    @classmethod
    def from_source(cls, source: Sequences | Path, weighting: Weighting, seed: int) -> Self:
        head = _core.Sequences.read_head(
            get_core_source(source), MAX_BASES, CHUNK_LENGTH, create_job()
        )
        window_count = 2 * head.total_length()
        max_pvalue = float(np.clip(_EXPECTED_HITS / window_count, 3e-4, 1e-2))
        return cls(head, weighting, seed, window_count, max_pvalue)

    def _create_scanner(self, matrices: Matrices) -> _core.Scanner:
        cutoffs = [("pvalue", self.max_pvalue)] * len(matrices)
        return _core.Scanner(self.weighting.to_weights(matrices), cutoffs, create_job())

    def _count_hits(self, scanner: _core.Scanner, count: int, sequences: _core.Sequences) -> Floats:
        """Count hits as matrices x levels, halved because palindromes hit both strands."""
        hits = np.zeros(count * _LEVELS)
        for batch in scanner.scan(sequences, False, False, False, create_job()):
            decades = np.log10(self.max_pvalue / batch["pvalue"])
            level = (_LEVELS_PER_DECADE * decades).clip(0, _LEVELS - 1)
            cells = batch["motif"] * np.int64(_LEVELS) + level.astype(int)
            hits += np.bincount(cells, minlength=len(hits))
        return np.asarray(hits.reshape(count, _LEVELS)[:, ::-1].cumsum(axis=1)[:, ::-1] / 2)

    def compare_to_shuffles(self, matrices: Matrices) -> Floats:
        """Return -log10 p that dinucleotide shuffles of the sequences give as many hits."""
        copy_count = int(np.clip(MAX_BASES // self.window_count, 1, 10))
        shuffled = _core.shuffle_sequences(self.sequences, 2, copy_count, self.seed, create_job())
        scanner = self._create_scanner(matrices)
        observed = self._count_hits(scanner, len(matrices), self.sequences)
        control = self._count_hits(scanner, len(matrices), shuffled)
        fraction = 1 / (1 + copy_count)
        expected = (observed + control) * fraction
        evidence = _compute_divergence(observed, expected)
        evidence += _compute_divergence(control, expected * copy_count)
        # Chernoff bound, corrected for the decades tested.
        best = np.where(observed > expected, evidence, 0).max(axis=1)
        return np.asarray((best / math.log(10) - math.log10(2)).clip(0))

    def _compute_excess(self, matrices: Matrices) -> Floats:
        hits = self._count_hits(self._create_scanner(matrices), len(matrices), self.sequences)
        levels = self.max_pvalue * 10 ** (-np.arange(_LEVELS) / _LEVELS_PER_DECADE)
        expected = levels * self.window_count / 2
        excess = np.where(hits >= MIN_FOLD * expected, _compute_divergence(hits, expected), 0)
        return np.asarray(excess.max(axis=1))

    def compare_to_permutations(self, matrices: Matrices) -> Floats:
        """Return the p-value of each matrix's excess of hits among its column permutations.

        NaN if too few permutations of the matrix are dissimilar to it.
        """
        excess, pvalues = self._compute_excess(matrices), np.zeros(len(matrices))
        for i, (label, matrix) in enumerate(matrices):
            permuted = [(label, copy) for copy in _permute_columns(matrix, self.seed)]
            if len(permuted) < PERMUTATION_COUNT:
                pvalues[i] = np.nan
                continue
            exceeding = (self._compute_excess(permuted[:_SCREEN_COUNT]) >= excess[i]).sum()
            total = _SCREEN_COUNT if exceeding else PERMUTATION_COUNT
            if not exceeding:
                exceeding = (self._compute_excess(permuted[_SCREEN_COUNT:]) >= excess[i]).sum()
            pvalues[i] = (1 + exceeding) / (1 + total)
        return pvalues


def _permute_columns(matrix: Floats, seed: int) -> Floats:
    """Return up to `PERMUTATION_COUNT` column permutations that are dissimilar to `matrix`."""
    orders = np.random.default_rng(seed).random((10 * PERMUTATION_COUNT, len(matrix))).argsort()
    columns = np.vstack([matrix, *matrix[orders]])
    count = len(orders) + 1
    stack = Stack(columns, np.ones(len(columns)), [len(matrix)] * count, [False] * count)
    cosines = stack.compute_cosines(np.zeros(len(orders), np.int64), np.arange(len(orders)) + 1)[0]
    return matrix[orders[cosines < constants.CLUSTER_SIMILARITY][:PERMUTATION_COUNT]]


def _compute_divergence(observed: Floats, expected: Floats) -> Floats:
    """Return the Poisson log-likelihood ratio."""
    ratio = observed.clip(1e-300) / expected.clip(1e-300)
    return np.asarray(observed * np.log(ratio) - observed + expected)
