"""The evidence that orders enriched motifs: enrichment, centrality and the trend with the signal.

Open chromatin is enriched for CTCF, AP-1 and ETS sites whichever factor was precipitated. The
factor's own sites are also closer to the summits, and more frequent in stronger peaks.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._typing import Floats, Integers
from ...datasets.contrast import Contrast
from ...scoring.engine import Engine, decode_site_positions
from ...sequences.collection import Sequences
from ...stats.adjusted import QuantileBins, run_log_rank_test
from ...stats.significance import compute_binomial_z
from ..sites import compute_central_probabilities

CENTRAL_RADII = (15, 25, 50)
# The maximum over cut-offs exceeds this z-score for about 1% of unrelated motifs.
NULL_Z = 3
# benches/accuracy.py compares weights by leaving out one factor at a time.
CENTRAL_WEIGHT, SIGNAL_WEIGHT = 2, 8
# Centrality needs a second scan, and this many positives determine it well.
_MAX_SEQUENCE_COUNT = 20_000
_MIN_SIGNAL_COUNT = 20


@dataclass(frozen=True)
class PeakEvidence:
    """Two z-scores per motif, from the positives alone; NaN where they were not computed."""

    central_z: Floats
    signal_z: Floats

    @classmethod
    def from_positives(
        cls, engine: Engine, contrast: Contrast, bins: QuantileBins, rows: Integers
    ) -> Self:
        """Test the motifs `rows`. The columns of `bins` are the sequences of `contrast`."""
        central_z, signal_z = np.full((2, len(bins.values)), np.nan)
        if not len(rows):
            return cls(central_z, signal_z)
        positives = contrast.dataset.positives
        count = min(len(positives), _MAX_SEQUENCE_COUNT)
        columns = np.arange(count) * len(positives) // count
        positives, bins = positives.take(columns), bins.take_motifs(rows).take_sequences(columns)
        engine = engine.select_models(engine.models.matrices[row].id for row in rows)
        central_z[rows] = _test_centrality(engine, positives, bins)
        if (signals := _get_signals(positives)) is not None:
            both_strands = not engine.weights.is_strand_specific
            covariates = contrast.composition.build_covariates(both_strands)[columns]
            signal_z[rows] = run_log_rank_test(bins, signals, covariates)
        return cls(central_z, signal_z)

    def compute_bonus(self) -> Floats:
        """Return what `rank_score` adds to z: the weighted z-scores in excess of `NULL_Z`."""
        central: Floats = np.nan_to_num(self.central_z - NULL_Z).clip(0)
        signal: Floats = np.nan_to_num(self.signal_z - NULL_Z).clip(0)
        return CENTRAL_WEIGHT * central + SIGNAL_WEIGHT * signal


def _get_signals(peaks: Sequences) -> Floats | None:
    """Return each peak's signal, or None if there are too few, missing or constant values."""
    if peaks.regions is None or len(peaks) < _MIN_SIGNAL_COUNT:
        return None
    signals = peaks.regions["signal"].fill_nan(None)
    return None if signals.has_nulls() or signals.n_unique() < 2 else signals.to_numpy()


def _test_centrality(engine: Engine, peaks: Sequences, bins: QuantileBins) -> Floats:
    """Return the maximum binomial z of best sites near the summit, over cut-offs and radii."""
    is_reversed = peaks.is_minus_strand & engine.weights.is_strand_specific
    summits = np.where(is_reversed, peaks.lengths - peaks.summits, peaks.summits)
    rows = {label: row for row, label in enumerate(engine.models.ids)}
    widths = {motif.width for motif in engine.models.matrices}
    probabilities = {
        (width, radius): compute_central_probabilities(peaks.lengths, summits, width, radius)
        for width in widths
        for radius in CENTRAL_RADII
    }
    bin_count, radius_count = bins.cutoff_count + 1, len(CENTRAL_RADII)
    observed, expected = np.empty((2, len(rows), radius_count, bin_count))
    totals = np.empty((len(rows), 1, bin_count))
    for part in engine.split_models(len(peaks)):
        batches = part.iter_batches(peaks, include_positions=True)
        positions = np.hstack([b.positions for b in batches if b.positions is not None])
        for motif, packed in zip(part.models.matrices, positions, strict=True):
            row, values = rows[motif.id], bins.values[rows[motif.id]]
            distances = np.abs(decode_site_positions(packed)[0] + motif.width // 2 - summits)
            totals[row] = np.bincount(values, minlength=bin_count)
            for index, radius in enumerate(CENTRAL_RADII):
                observed[row, index] = np.bincount(values, distances <= radius, bin_count)
                weights = probabilities[motif.width, radius]
                expected[row, index] = np.bincount(values, weights, bin_count)
    # A cut-off is passed by its bin and all higher ones; bin 0 passes none.
    passing = (counts[..., :0:-1].cumsum(axis=2) for counts in (observed, totals, expected))
    return np.asarray(compute_binomial_z(*passing).max(axis=(1, 2)))
