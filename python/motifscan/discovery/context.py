"""The context of a motif's sites: their positions, and repeats or codons in their flanks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .._typing import Floats, Integers
from ..alphabet import BASE_CODES, reverse_complement_codes
from ..analysis.sites import Bases, Sites
from .examples import Examples

# The flanks lie from `_MARGIN` to `_FLANK` bases from a site, beyond the range of its own bias.
_MARGIN, _FLANK = 10, 50
_MAX_SITES = 5000
# Central sites: this fraction lies in the middle third, with this binomial z.
_MIN_CENTRAL_FRACTION, _MIN_CENTRAL_Z = 0.6, 4
# Periodic flanks: the mutual information of base and position modulo 3, in nats per base, and its
# G statistic with 6 degrees of freedom. Coding DNA in one frame has about 0.02 nats.
_MIN_PERIODIC_NATS, _MIN_PERIODIC_G = 0.003, 20
_TRIPLET_PSEUDOCOUNT = 5


@dataclass(frozen=True)
class SiteContext:
    examples: Examples
    sites: Integers
    """Rows of (record, start, is_minus_strand)."""
    width: int

    @cached_property
    def offsets(self) -> Integers:
        """The offset of each site's midpoint from the summit, or else the sequence center."""
        records, starts, _ = self.sites.T
        return np.asarray(starts + self.width // 2 - self.examples.centers[records])

    @property
    def is_central(self) -> bool:
        spans = self.examples.sequences.lengths[self.sites[:, 0]] - self.width
        central_count, count = (6 * np.abs(self.offsets) < spans).sum(), len(self.sites)
        is_significant = central_count > count / 3 + _MIN_CENTRAL_Z * np.sqrt(count * 2 / 9)
        return bool(is_significant and central_count >= _MIN_CENTRAL_FRACTION * count)

    @cached_property
    def _sample(self) -> Sites:
        records, starts, strands = self.sites[:: len(self.sites) // _MAX_SITES + 1].T
        scores = np.zeros(len(records))
        return Sites(self.examples.sequences, self.width, records, starts, strands == 1, scores)

    @cached_property
    def _codes(self) -> Bases:
        """The base codes of the sampled sites with their flanks, in motif orientation."""
        return np.asarray(BASE_CODES[self._sample.extract_flanked(_FLANK)])

    @cached_property
    def is_in_repeat(self) -> bool:
        """Whether most sites have flanks similar to those of another site."""
        return self._sample.compute_repeat_fraction() > 0.5

    @property
    def is_periodic(self) -> bool:
        """Whether the sites are in phase with a period of 3 in both flanks, as in a reading frame."""
        if not len(self.sites):
            return False
        # The conserved columns of a repeat resemble any period.
        return all(map(_has_period_3, _split_flanks(self._codes))) and not self.is_in_repeat

    def find_coding_sequences(self, examples: Examples) -> NDArray[np.bool_]:
        """Flag the sequences of `examples` that have the periodicity of the flanks in any frame."""
        log_odds = _fit_periodic_chain(self._codes)
        codes = BASE_CODES[np.frombuffer(("N".join(examples.sequences) + "N").encode(), np.uint8)]
        records = np.repeat(np.arange(len(examples)), examples.sequences.lengths + 1)
        frame_scores = []
        for strand, owners in (codes, records), (reverse_complement_codes(codes), records[::-1]):
            triplets = _encode_triplets(strand)
            phases = np.arange(len(triplets)) % 3
            for frame in range(3):
                weights = np.roll(log_odds, frame, axis=0)[phases, triplets]
                frame_scores.append(np.bincount(owners[:-2], weights, len(examples)))
        return np.asarray(np.logaddexp.reduce(frame_scores) > np.log(len(frame_scores)))


def _split_flanks(codes: Bases) -> list[Bases]:
    return [codes[:, : _FLANK - _MARGIN], codes[:, _MARGIN - _FLANK :]]


def _has_period_3(flank: Bases) -> bool:
    counts = 1 + np.array([np.bincount(flank[:, i::3].ravel(), minlength=5)[:4] for i in range(3)])
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    nats = (counts * np.log(counts / expected)).sum()
    return bool(nats > _MIN_PERIODIC_NATS * counts.sum() and 2 * nats > _MIN_PERIODIC_G)


def _encode_triplets(codes: Bases) -> Bases:
    """Encode each three adjacent codes of the last axis in base 5."""
    return np.asarray(25 * codes[..., :-2] + 5 * codes[..., 1:-1] + codes[..., 2:], np.uint8)


def _fit_periodic_chain(codes: Bases) -> Floats:
    """Return the log-odds, by phase and triplet, of a 3-periodic against a homogeneous chain."""
    flanks = codes.copy()
    flanks[:, _FLANK:-_FLANK] = 4
    triplets = _encode_triplets(flanks)
    counts = np.array([np.bincount(triplets[:, i::3].ravel(), minlength=125) for i in range(3)])
    counts = counts.reshape(3, 5, 5, 5)[:, :4, :4, :4] + _TRIPLET_PSEUDOCOUNT
    pooled = counts.sum(axis=0)
    periodic, homogeneous = (n / n.sum(axis=-1, keepdims=True) for n in (counts, pooled))
    # Triplets with an N score 0.
    return np.pad(np.log(periodic / homogeneous), [(0, 0), *[(0, 1)] * 3]).reshape(3, 125)
