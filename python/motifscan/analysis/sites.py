"""The best site of a motif in each sequence, and the flanks of those sites."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from .._typing import Floats, Integers
from ..alphabet import BASE_CODES, COMPLEMENT
from ..models.sources import read_models
from ..scanning.thresholds import Thresholds
from ..scoring.engine import Engine, Scoring, decode_site_positions
from ..sequences.collection import Sequences
from ..stats.significance import compute_binomial_z

type Bases = NDArray[np.uint8]

_KMER_LENGTH = 12
# This many shared k-mers span at least 21 bases, more than a partner's site explains.
_MIN_SHARED_KMERS = 10
# Segments are similar if their identity is `_MIN_Z` standard deviations above the random one.
_MIN_Z, _RANDOM_IDENTITY = 4.2, 0.28
MAX_COMPARED_ROWS = 400
_COMPLEMENT = np.frombuffer(bytes(range(128)).decode().translate(COMPLEMENT).encode(), np.uint8)


def get_min_scores(thresholds: Thresholds) -> Floats:
    """Return each motif's minimum site score, or inf if its threshold is unreachable."""
    scores = thresholds.core.get_thresholds()[0]
    return np.array([np.inf if score is None else score - 1e-6 for score in scores])


def create_best_hit_engine(thresholds: Thresholds, skip_masked: bool) -> Engine:
    """Create an engine whose scores are on the scale of `thresholds`."""
    weights = thresholds.weights
    scoring = Scoring(skip_masked=skip_masked, weighting=weights.options)
    return Engine(
        read_models(weights.motifs), scoring, use_native_scoring=weights.use_native_scoring
    )


@dataclass(frozen=True)
class Sites:
    """The best site of one motif in each of the `records` that has one."""

    sequences: Sequences
    width: int
    records: Integers
    starts: Integers
    is_minus_strand: NDArray[np.bool_]
    scores: Floats

    @classmethod
    def from_thresholds(
        cls,
        thresholds: Thresholds,
        sequences: Sequences,
        skip_masked: bool = False,
        masks: NDArray[np.bool_] | None = None,
    ) -> list[Self]:
        """Find the sites of each motif. `masks`, as motifs x sequences, replaces the thresholds."""
        engine = create_best_hit_engine(thresholds, skip_masked)
        batches = list(engine.iter_batches(sequences, include_positions=True))
        scores = np.hstack([batch.values for batch in batches])
        packed = np.hstack([batch.positions for batch in batches if batch.positions is not None])
        sites = []
        if masks is None:
            masks = scores >= get_min_scores(thresholds)[:, None]
        for row, motif in enumerate(thresholds.motifs):
            records = np.flatnonzero(masks[row] & np.isfinite(scores[row]))
            starts, is_minus_strand = decode_site_positions(packed[row, records])
            if thresholds.weights.is_strand_specific:
                # Minus-strand regions were scored as reverse complements.
                is_reverse = sequences.is_minus_strand[records]
                mirrored = sequences.lengths[records] - motif.width - starts
                starts = np.where(is_reverse, mirrored, starts)
                is_minus_strand ^= is_reverse
            best_scores = scores[row, records]
            sites.append(cls(sequences, motif.width, records, starts, is_minus_strand, best_scores))
        return sites

    def __len__(self) -> int:
        return len(self.records)

    @property
    def positions(self) -> Integers:
        """The site centers, relative to the summits."""
        return np.asarray(self.starts + self.width // 2 - self.sequences.summits[self.records])

    def compute_repeat_fraction(self, max_count: int = MAX_COMPARED_ROWS) -> float:
        """Return the fraction with flanks similar to another's, beyond the range of a partner."""
        if not (count := min(len(self), max_count, MAX_COMPARED_ROWS)):
            return 0.0
        codes = BASE_CODES[self.extract_flanked(50)[np.arange(count) * len(self) // count]]
        return float(find_similar_rows([codes[:, :40], codes[:, -40:]]).any(axis=1).mean())

    def count_overlaps(self, other: Sites) -> int:
        """Count the sequences in which both sites share most bases of the narrower one."""
        _, rows, other_rows = np.intersect1d(self.records, other.records, return_indices=True)
        starts, other_starts = self.starts[rows], other.starts[other_rows]
        ends = np.minimum(starts + self.width, other_starts + other.width)
        shared = ends - np.maximum(starts, other_starts)
        return int((2 * shared > min(self.width, other.width)).sum())

    def test_distances(self, min_distance: int, max_distance: int) -> tuple[float, float, float]:
        """Test for an excess of sites in this closed range of distances from the summit.

        Return the observed fraction, the fraction under uniform positions, and the binomial z.
        """
        lengths, summits = self.sequences.lengths, self.sequences.summits
        geometry = lengths[self.records], summits[self.records], self.width
        expected = compute_central_probabilities(*geometry, max_distance).sum()
        expected -= compute_central_probabilities(*geometry, min_distance - 1).sum()
        distances = np.abs(self.positions)
        observed = ((distances >= min_distance) & (distances <= max_distance)).sum()
        count = max(len(self), 1)
        return (
            observed / count,
            expected / count,
            float(compute_binomial_z(observed, count, expected)),
        )

    @property
    def are_central(self) -> bool:
        """Whether far more than a third lie in the middle third of their sequences."""
        spans = self.sequences.lengths[self.records] - self.width
        central_count = (6 * np.abs(self.positions) < spans).sum()
        return bool(central_count > len(self) / 3 + 5 * np.sqrt(len(self) * 2 / 9))

    @property
    def are_positioned(self) -> bool:
        """Whether they concentrate at the summit, or at one distance from it."""
        tests = (self.test_distances(start, start + 15) for start in range(0, 100, 5))
        return any(observed > 1.5 * expected and z > 4.5 for observed, expected, z in tests)

    def extract_flanked(self, flank_length: int) -> Bases:
        """Return each site with its flanks as a row, in the motif's orientation, padded with N."""
        size = self.width + 2 * flank_length
        lengths = self.sequences.lengths[self.records]
        starts = np.clip(self.starts - flank_length, 0, lengths)
        ends = np.clip(self.starts + self.width + flank_length, 0, lengths)
        segments = Sequences(self.sequences.extract_subsequences(self.records, starts, ends).core)
        gap = "N" * flank_length
        text = np.frombuffer((gap + gap.join(segments) + gap + "N" * size).encode(), np.uint8)
        segment_starts = (ends - starts + flank_length).cumsum() - (ends - starts)
        offsets = segment_starts + self.starts - starts - flank_length
        rows = sliding_window_view(text, size)[offsets]
        rows[self.is_minus_strand] = _COMPLEMENT[rows[self.is_minus_strand, ::-1]]
        return np.asarray(rows)


def compute_central_probabilities(
    lengths: Integers, summits: Integers, width: int, radius: int
) -> Floats:
    """Return the probability that a uniformly placed site is within `radius` of each summit."""
    last_starts = (lengths - width).clip(0)
    first = (summits - width // 2 - radius).clip(0)
    last = np.minimum(summits - width // 2 + radius, last_starts)
    return np.asarray((last - first + 1).clip(0) / (last_starts + 1))


def find_repeat_copies(rows: Bases, flank_length: int) -> NDArray[np.bool_]:
    """Flag the flanked sites that share many flank k-mers, at equal offsets, with earlier rows."""
    shared = np.zeros(len(rows), np.int64)
    for flank in (rows[:, :flank_length], rows[:, -flank_length:]):
        codes, count = np.ascontiguousarray(BASE_CODES[flank].T), flank_length - _KMER_LENGTH + 1
        kmers = np.zeros((count, len(rows)), np.uint32)
        is_valid = np.ones((count, len(rows)), bool)
        for offset in range(_KMER_LENGTH):
            kmers = 4 * kmers + (codes[offset : offset + count] & 3)
            is_valid &= codes[offset : offset + count] < 4
        for row_kmers, rows_with_kmer in zip(kmers, map(np.flatnonzero, is_valid), strict=True):
            shared[rows_with_kmer] += 1
            shared[rows_with_kmer[np.unique(row_kmers[rows_with_kmer], return_index=True)[1]]] -= 1
    return shared >= _MIN_SHARED_KMERS


def find_similar_rows(parts: Sequence[Bases]) -> NDArray[np.bool_]:
    """Flag the pairs of rows of base codes that are similar in any part or in all parts joined."""
    is_similar = np.zeros((len(parts[0]), len(parts[0])), bool)
    for part in [*parts, np.hstack(parts)]:
        one_hot = (part[..., None] == np.arange(4)).reshape(len(part), -1).astype(np.float32)
        known = (part < 4).astype(np.float32)
        expected = _RANDOM_IDENTITY * (known @ known.T)
        deviation = np.sqrt(expected * (1 - _RANDOM_IDENTITY))
        is_similar |= one_hot @ one_hot.T > expected + _MIN_Z * deviation
    np.fill_diagonal(is_similar, False)
    return is_similar
