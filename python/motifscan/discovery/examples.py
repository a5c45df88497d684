"""Sequences with soft labels, in the form that the Rust core takes."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._typing import Floats, Integers
from ..datasets.negatives import NegativeSampling, shuffle_sequences
from ..sequences.collection import Sequences

_MIN_SAMPLE_SIZE = 200


@dataclass(frozen=True)
class Examples:
    """Labels range from 0 (unbound) to 1. Covariates model effects other than the motif."""

    sequences: Sequences
    labels: Floats
    covariates: Floats
    summits: Integers | None = None
    both_strands: bool = True

    @classmethod
    def from_labels(
        cls, sequences: Sequences, labels: Floats, summits: Integers | None, both_strands: bool
    ) -> Self:
        """Create examples whose only covariate is the intercept."""
        return cls(sequences, labels, np.ones((len(labels), 1)), summits, both_strands)

    def __len__(self) -> int:
        return len(self.labels)

    def __add__(self, other: Self) -> Self:
        summits = None
        if self.summits is not None and other.summits is not None:
            summits = np.append(self.summits, other.summits)
        labels = np.append(self.labels, other.labels)
        sequences = self.sequences + other.sequences
        return self.from_labels(sequences, labels, summits, self.both_strands)

    @cached_property
    def core(self) -> _core.learn.Examples:
        summits = None if self.summits is None else self.summits.tolist()
        return _core.learn.Examples(
            self.sequences.core, self.labels, self.covariates, summits, self.both_strands
        )

    @property
    def bound(self) -> NDArray[np.bool_]:
        return self.labels >= 0.5

    @property
    def base_count(self) -> int:
        return self.sequences.core.total_length()

    @property
    def log_odds(self) -> float:
        """The log-odds of the mean label."""
        mean = np.clip(self.labels.mean(), 1e-6, 1 - 1e-6)
        return float(np.log(mean / (1 - mean)))

    @property
    def centers(self) -> Integers:
        """The offset of each sequence's summit, or else of its midpoint."""
        return self.sequences.lengths // 2 if self.summits is None else self.summits

    @cached_property
    def positives(self) -> Self:
        return self.take(np.flatnonzero(self.bound))

    @cached_property
    def negatives(self) -> Self:
        return self.take(np.flatnonzero(~self.bound))

    def take(self, rows: Integers) -> Self:
        return dataclasses.replace(
            self,
            sequences=self.sequences.take(rows),
            labels=self.labels[rows],
            covariates=self.covariates[rows],
            summits=None if self.summits is None else self.summits[rows],
        )

    def with_sequences(self, core: _core.Sequences) -> Self:
        """Return a copy with the bases of `core`, such as a masked version."""
        return dataclasses.replace(self, sequences=Sequences(core))

    def crop_centers(self, radius: int) -> Self:
        """Return the bases within `radius` of each center."""
        lengths = self.sequences.lengths
        starts, ends = (np.clip(self.centers + shift, 0, lengths) for shift in (-radius, radius))
        cropped = self.sequences.extract_subsequences(np.arange(len(self)), starts, ends)
        return dataclasses.replace(self, sequences=Sequences(cropped.core), summits=None)

    def shuffle(self, copies: int, seed: int) -> Self:
        """Return dinucleotide shuffles, labeled as unbound. Each N keeps its position."""
        sequences = shuffle_sequences(
            self.sequences, NegativeSampling("shuffle", copies, seed=seed)
        )
        summits = None if self.summits is None else self.summits.repeat(copies)
        return self.from_labels(sequences, np.zeros(len(sequences)), summits, self.both_strands)

    def sample(self, base_count: int, seed: int) -> Self:
        """Sample about `base_count` bases: half from the top labels, half from unbound sequences."""
        size = max(len(self) * base_count // max(self.base_count, 1), _MIN_SAMPLE_SIZE)
        if size >= len(self):
            return self
        rng = np.random.default_rng(seed)
        order = np.lexsort([rng.random(len(self)), -self.labels])
        bound_count = int(self.bound.sum())
        top_count = min(max(size // 2, size - (len(self) - bound_count)), bound_count)
        unbound = rng.choice(order[bound_count:], size - top_count, replace=False)
        return self.take(np.sort(np.append(order[:top_count], unbound)))
