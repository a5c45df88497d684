"""Motif sites in peaks, a batch of motifs at a time, and their cuts in each sample."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ... import constants
from ..._core.footprints import RADIUS
from ..._typing import Floats, Integers
from ...files.columns import LABEL, STRANDS
from ...motifs.collection import Motifs
from ...runtime.jobs import create_job
from ...scanning.scanner import Scanner
from .libraries import Sample
from .peaks import Peaks

# The weight of the motif's p-value in `binding_score`, fitted to ChIP-seq of 23 factors.
_PVALUE_WEIGHT = 0.4
# Added to observed and expected cuts, so that a site without cuts has no protection.
_PSEUDOCOUNT = 2
_SITES_PER_BATCH = 1_000_000

type Counts = NDArray[np.float32]


@dataclass(frozen=True)
class SiteCuts:
    """One sample's cuts at each site of a batch."""

    nearby: Counts
    """Within `RADIUS` of the center."""
    core: Counts
    total: Counts
    """In the core and its flanks."""
    expected: Counts
    """The core's part of `total` according to the bias."""
    profiles: Floats
    """Observed and expected cuts by motif, kind and offset."""


@dataclass(frozen=True)
class SiteBatch:
    """The sites of some motifs, sorted by motif and position."""

    motifs: Motifs
    peaks: Peaks
    rows: NDArray[np.uint32]
    """Peak index, start and end in its window, and `2 * motif + is_minus_strand`, by position."""
    order: Integers
    """The indices that sort `rows` by motif."""
    pvalues: Floats

    @cached_property
    def sorted_rows(self) -> NDArray[np.uint32]:
        return self.rows.take(self.order, axis=0)

    @cached_property
    def motif_indices(self) -> Integers:
        return (self.sorted_rows[:, 3] >> 1).astype(np.int64)

    @cached_property
    def _pair_starts(self) -> Integers:
        """The first site of each motif in each peak."""
        keys = self.motif_indices * len(self.peaks.spans) + self.sorted_rows[:, 0]
        return np.flatnonzero(np.diff(keys, prepend=-1))

    @cached_property
    def pairs(self) -> tuple[Integers, Integers]:
        """The motif and peak indices of the pairs that have a site."""
        return self.motif_indices[self._pair_starts], self.sorted_rows[self._pair_starts, 0]

    def sum_by_motif(self, values: np.ndarray | None = None) -> Floats:
        return np.bincount(self.motif_indices, values, len(self.motifs)).astype(np.float64)

    def sum_by_pair(self, values: np.ndarray) -> Floats:
        sums: Floats = np.add.reduceat(values, self._pair_starts, dtype=np.float64)
        return sums

    def measure_cuts(self, sample: Sample) -> SiteCuts:
        values, profiles = sample.signal.measure_sites(self.rows, len(self.motifs), create_job())
        nearby, core, total, fraction = values.reshape(-1, 4).take(self.order, axis=0).T.copy()
        return SiteCuts(
            nearby, core, total, total * fraction, profiles.reshape(-1, 2, 2 * RADIUS + 1)
        )

    def build_frame(self, sample: Sample, cuts: SiteCuts) -> pl.DataFrame:
        """Return the sample's sites, by motif and then by descending `binding_score`."""
        scores = (np.log2(1 + cuts.nearby) - _PVALUE_WEIGHT * np.log2(self.pvalues)).astype(
            np.float32
        )
        # The bits of a nonnegative float sort as it does. The index breaks ties by position.
        keys = self.motif_indices << 32 | ~scores.view(np.uint32)
        order = np.argsort(keys, kind="stable")
        peak_indices, starts, ends, rows = self.sorted_rows.take(order, axis=0).T
        offsets = self.peaks.intervals[peak_indices, 1].astype(np.int64)
        labels = self.motifs.labels[rows >> 1]
        return pl.DataFrame(
            {
                "sample": pl.repeat(sample.name, len(order), dtype=LABEL, eager=True),
                "sequence": self.peaks.regions["sequence"][peak_indices],
                "start": offsets + starts,
                "end": offsets + ends,
                "strand": STRANDS[rows & 1],
                "motif": labels["motif"],
                "name": labels["name"],
                "pvalue": self.pvalues[order],
                "cut_count": cuts.nearby[order].astype(np.int32),
                "binding_score": scores[order],
                "protection": compute_protection(cuts.core, cuts.expected)[order],
            }
        )


def compute_protection(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    ratios: np.ndarray = (expected + _PSEUDOCOUNT) / (observed + _PSEUDOCOUNT)
    return np.asarray(np.log2(ratios))


def iter_site_batches(motifs: Motifs, peaks: Peaks, pvalue: float | None) -> Iterator[SiteBatch]:
    """Scan for as many motifs at a time as give about `_SITES_PER_BATCH` sites."""
    # Peaks are rich in GC and in sites, which gives about twice the nominal rate on each strand.
    sites_per_motif = 4 * (pvalue or constants.PVALUE) * int(peaks.sequences.lengths.sum())
    size = int(np.clip(_SITES_PER_BATCH / sites_per_motif, 1, 4096))
    for batch in map(Motifs, itertools.batched(motifs, size, strict=False)):
        scanner = Scanner(batch, pvalue=pvalue, no_overlaps=True, index=True)
        hits = scanner.scan(peaks.sequences)
        indices = hits["motif"].cast(pl.Enum(batch.ids)).to_physical().to_numpy().astype(np.uint16)
        peak_indices = hits["index"].to_numpy()
        offsets = peaks.spans[peak_indices, 0]
        rows = np.empty((len(hits), 4), np.uint32)
        rows[:, 0], rows[:, 3] = peak_indices, 2 * indices + hits["strand"].to_physical().to_numpy()
        rows[:, 1], rows[:, 2] = (
            offsets + hits["start"].to_numpy(),
            offsets + hits["end"].to_numpy(),
        )
        order = np.argsort(indices, kind="stable")
        yield SiteBatch(batch, peaks, rows, order, hits["pvalue"].to_numpy()[order])
