"""Which peaks contain which motifs, as one bit each, and sums of counts over them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ... import _core
from ..._typing import Integers
from ...motifs.collection import Motifs
from ...runtime.jobs import create_job
from ...scanning.thresholds import Cutoff, Thresholds
from ...scanning.weights import WeightOptions
from ...sequences.collection import Sequences, create_read_job

type Singles = NDArray[np.float32]

_STRIPE_BITS = 512


@dataclass(frozen=True)
class Matches:
    bits: NDArray[np.uint64]
    """A row per peak, padded to whole stripes. Motif `m` is bit `m % 64` of word `m // 64`."""
    motif_count: int

    @classmethod
    def create_empty(cls, peak_count: int, motif_count: int) -> Self:
        word_count = -(-motif_count // _STRIPE_BITS) * _STRIPE_BITS // 64
        return cls(np.zeros((peak_count, word_count), np.uint64), motif_count)

    def add_pairs(self, peaks: Integers, motifs: Integers) -> None:
        """Record that each of `peaks` contains the motif at the same index of `motifs`."""
        words = peaks.astype(np.intp) * self.bits.shape[1] + (motifs >> 6)
        masks = np.uint64(1) << (motifs & 63).astype(np.uint64)
        np.bitwise_or.at(self.bits.reshape(-1), words, masks)

    def sum_counts(
        self, counts: csr_array, bins: NDArray[np.uint32], bin_count: int
    ) -> tuple[Singles, Singles, Singles]:
        """Sum each row of `counts` by motif, by bin, and by bin after squaring."""
        arrays = (
            counts.indptr.astype(np.int64),
            counts.indices.astype(np.uint32),
            counts.data.astype(np.uint32, copy=False),
        )
        sums = _core.sum_peak_counts(
            arrays, self.bits, self.motif_count, bins, bin_count, create_job()
        )
        rows = sums.reshape(counts.shape[0], -1)
        by_motif, by_bin, squares = np.hsplit(
            rows, [self.motif_count, self.motif_count + bin_count]
        )
        return by_motif, by_bin, squares


def find_matches(
    motifs: Motifs,
    sequences: Sequences,
    peaks: Integers,
    peak_count: int,
    pvalue: float,
    skip_masked: bool,
) -> Matches:
    """Scan `sequences`, which are the rows `peaks` of `peak_count`.

    A motif that is too short to reach `pvalue` matches its best k-mer, as in motifmatchr.
    """
    thresholds = Thresholds(motifs, WeightOptions(), Cutoff(pvalue=pvalue))
    scanner = thresholds.build_best_kmer_core()
    records, job = (
        thresholds.weights.prepare_source(sequences),
        create_read_job(sequences, "Matching"),
    )
    matches, offset = Matches.create_empty(peak_count, len(motifs)), 0
    for _, row_offsets, motif_indices, _, _ in scanner.count_hits(records, skip_masked, job):
        hit_counts = np.diff(row_offsets)
        matches.add_pairs(
            peaks[offset : offset + len(hit_counts)].repeat(hit_counts), motif_indices
        )
        offset += len(hit_counts)
    return matches
