"""The columns of many motifs in one array, as Rust's comparison functions take them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from .. import _core
from .._typing import Floats, Integers
from ..runtime.jobs import create_job
from .motif import DEFAULT_SITE_COUNT, Motif

# Real motifs of one factor from two platforms reach a cosine of 0.84; motifs that share only a
# half-site, such as CEBPB and JUND, reach 0.73.
SIMILAR_COSINE = 0.78
# Tomtom's pseudocount, in sites.
_PSEUDOCOUNT = 0.1


@dataclass(frozen=True)
class Stack:
    probabilities: Floats
    site_counts: Floats
    """The number of sites behind each column."""
    widths: list[int]
    single_strand_flags: list[bool]
    """A pair with a single-strand motif is aligned on the plus strand only."""

    @classmethod
    def from_motifs(cls, motifs: Sequence[Motif]) -> Self:
        matrices = [
            m.base_probabilities if m.kind == "log-odds" or m.dinucleotide else m.matrix
            for m in motifs
        ]
        values, widths = np.concatenate(matrices), [len(matrix) for matrix in matrices]
        values[~values.any(axis=1)] = 1
        totals = values.sum(axis=1)
        is_counts = np.repeat([m.kind == "counts" and not m.dinucleotide for m in motifs], widths)
        declared = np.repeat([motif.site_count or DEFAULT_SITE_COUNT for motif in motifs], widths)
        flags = [motif.single_strand for motif in motifs]
        return cls(values / totals[:, None], np.where(is_counts, totals, declared), widths, flags)

    @property
    def core(self) -> tuple[Floats, list[int], list[bool]]:
        return self.probabilities, self.widths, self.single_strand_flags

    @cached_property
    def smoothed(self) -> Floats:
        totals = self.site_counts[:, None]
        return np.asarray(
            (self.probabilities * totals + _PSEUDOCOUNT / 4) / (totals + _PSEUDOCOUNT)
        )

    @cached_property
    def bits_per_column(self) -> Floats:
        """The mean information of each motif's columns."""
        bits = 2 + (self.smoothed * np.log2(self.smoothed)).sum(axis=1)
        return np.asarray(np.add.reduceat(bits, np.cumsum(self.widths) - self.widths) / self.widths)

    def compute_cosines(self, a: Integers, b: Integers) -> tuple[Floats, np.ndarray, np.ndarray]:
        """Return the cosine of each index pair, and the shift and minus-strand flag of `b`."""
        return _core.compute_cosines(self.core, to_index_pairs(a, b), create_job())


def compute_cosine_matrix(queries: Sequence[Motif], targets: Sequence[Motif]) -> Floats:
    """Return the cosines, with one row per query and one column per target."""
    matrix = np.zeros((len(queries), len(targets)))
    if matrix.size:
        stack = Stack.from_motifs([*queries, *targets])
        columns = len(queries) + np.arange(len(targets))
        for row in range(len(queries)):
            matrix[row] = stack.compute_cosines(np.full_like(columns, row), columns)[0]
    return matrix


def to_index_pairs(a: Integers, b: Integers) -> np.ndarray:
    return np.column_stack([a, b]).astype(np.uint32)
