"""RSAT's smoothing of backgrounds and counts, and matrix descriptors."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from ... import _core
from ..._typing import Floats
from ...alphabet import IUPAC
from ...runtime.jobs import create_job
from ...sequences.background import Background

BITS = 1 / math.log(2)

_CODES = {bases: code for code, bases in IUPAC.items()}


@dataclass(frozen=True, eq=False)
class Weighting:
    """A background and the constants that convert counts to weights."""

    background: Background
    pseudocount: float = 1
    pseudo_frequency: float = 0.01

    def _smooth_fractions(self, fractions: Floats) -> Floats:
        uniform = self.pseudo_frequency / int(fractions.shape[-1])
        return (1 - self.pseudo_frequency) * fractions + uniform

    @cached_property
    def chain(self) -> Background:
        """The background with its prefixes and its transitions each smoothed."""
        kmers = self.background.frequencies.reshape(-1, 4)
        prefixes = kmers.sum(axis=1)
        transitions = self._smooth_fractions(kmers / prefixes[:, None])
        return Background(self._smooth_fractions(prefixes)[:, None] * transitions)

    @cached_property
    def prior(self) -> Floats:
        return self._smooth_fractions(self.background.frequencies.reshape(-1, 4).sum(axis=0))

    def compute_frequencies(self, counts: Floats) -> Floats:
        totals = counts.sum(axis=-1, keepdims=True)
        return np.asarray((counts + self.pseudocount * self.prior) / (totals + self.pseudocount))

    def to_weights(self, matrices: Iterable[tuple[str, Floats]]) -> _core.Weights:
        """Convert labeled frequency matrices to core weights."""
        motifs = ((label, matrix, False, "both", 0) for label, matrix in matrices)
        return _core.Weights(motifs, 0, [self.chain.frequencies.tolist()], create_job())

    def compute_log_probabilities(self, sites: np.ndarray) -> Floats:
        """Return the log background probability of each row of base codes."""
        total, kmers = np.zeros(len(sites)), np.zeros(len(sites), np.int64)
        for position, bases in enumerate(sites.T):
            if position <= self.chain.order:
                table = self.chain.reduce_order(position).frequencies.reshape(-1, 4)
                logs = np.log(table / table.sum(axis=1, keepdims=True)).ravel()
            kmers = (4 * kmers + bases) % len(logs)
            total += logs[kmers]
        return total

    def describe_matrix(self, counts: Floats) -> dict[str, object]:
        """Return the information in nats, the IUPAC consensus and the `too_simple` flag."""
        frequencies = self.compute_frequencies(counts)
        weights = np.log(frequencies / self.prior)
        information = (frequencies * weights).sum(axis=1)
        codes = (_CODES["".join(compress("ACGT", row))] for row in (weights >= -1e-12).tolist())
        strong = weights.max(axis=1) >= 1
        # The part of the deviation from the prior that is invariant to column order.
        deviations = frequencies - self.prior
        shared = len(counts) * (deviations.mean(axis=0) ** 2).sum()
        consensus = (c if upper else c.lower() for c, upper in zip(codes, strong, strict=True))
        too_simple = shared >= 0.5 * (deviations**2).sum() or (information >= 0.25).sum() < 4
        return {
            "information": float(information.sum()),
            "consensus": "".join(consensus),
            "too_simple": bool(too_simple),
        }
