"""Sequence composition: length, GC content, CpG and other dinucleotides."""

from functools import cached_property

import numpy as np

from .. import _core
from .._typing import Floats
from .collection import Sequences

_CPG_INDEX = 6
# The index of the reverse complement of each of AA, AC ... TT.
_REVERSE_COMPLEMENT = np.array([15 - 4 * (pair % 4) - pair // 4 for pair in range(16)])


class Composition:
    """Per-sequence statistics over A, C, G and T. Fractions are 0 without such bases."""

    def __init__(self, sequences: Sequences) -> None:
        counts = _core.count_composition(sequences.core).reshape(-1, 20)
        self._bases, self._pairs = counts[:, :4], counts[:, 4:]
        self.length: Floats = self._bases.sum(axis=1, dtype=float)

    @cached_property
    def gc(self) -> Floats:
        return np.asarray(self._bases[:, 1:3].sum(axis=1) / self.length.clip(1))

    @cached_property
    def cpg(self) -> Floats:
        """CpG count per base."""
        return np.asarray(self._pairs[:, _CPG_INDEX] / self.length.clip(1))

    def build_covariates(self, both_strands: bool = True) -> Floats:
        """Return one column per covariate of an adjusted test, the most important first."""
        pairs = self._pairs / self.length.clip(1)[:, None]
        if both_strands:
            pairs = (pairs + pairs[:, _REVERSE_COMPLEMENT])[:, np.arange(16) <= _REVERSE_COMPLEMENT]
        log_length, gc = np.log(self.length.clip(1)), self.gc - 0.5
        log_length -= np.median(log_length)
        main_terms = [log_length, gc, np.sqrt(self.cpg), gc**2, log_length**2, self.cpg]
        return np.column_stack([*main_terms, pairs, gc**3, log_length**3])
