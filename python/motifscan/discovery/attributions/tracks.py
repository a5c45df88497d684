"""Attribution maps in memory: one base code and one score per position."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..._core import learn
from ..._typing import Floats
from ...sequences.codes import encode_sequences
from ...sequences.collection import Sequences

type Codes = NDArray[np.uint8]
type Singles = NDArray[np.float32]
type Indices = NDArray[np.int64]

NON_BASE = 4
_NOISE_SAMPLE_SIZE = 100_000
_SD_PER_MAD = 1.4826
# Sparse maps, such as those of a motif's best hit, have a median absolute score of 0.
_MIN_NOISE_PER_RMS = 0.05


@dataclass(frozen=True)
class Tracks:
    """Concatenated regions. `offsets` has the start of each, followed by the total length."""

    codes: Codes
    scores: Singles
    offsets: Indices

    @classmethod
    def from_sequences(cls, sequences: Sequences, attributions: Floats) -> Self:
        """Build tracks from a row of A, C, G and T attributions for each base. NaN becomes 0."""
        codes = encode_sequences(sequences)
        scores = attributions[np.arange(len(codes)), codes % 4] * (codes != NON_BASE)
        offsets = np.append(0, sequences.lengths.cumsum())
        return cls(codes, np.nan_to_num(scores).astype(np.float32), offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def arrays(self) -> tuple[Codes, Singles, Indices]:
        return self.codes, self.scores, self.offsets

    def find_regions(self, positions: Indices) -> Indices:
        """Return the index of the region that contains each position."""
        return np.searchsorted(self.offsets, positions, side="right") - 1

    def estimate_noise(self) -> float:
        """Estimate the standard deviation of the smoothed scores outside sites."""
        weights = np.array(learn.SMOOTHING_WEIGHTS)
        positions = np.random.default_rng(0).integers(len(self.scores), size=_NOISE_SAMPLE_SIZE)
        positions = positions[self.codes[positions] != NON_BASE]
        windows = self.scores.take(positions[:, None] + np.arange(len(weights)), mode="wrap")
        heights = np.abs(windows @ (weights / weights.sum()))
        if not heights.any():
            return 0.0
        rms = float(np.sqrt(np.mean(heights**2)))
        return max(_SD_PER_MAD * float(np.median(heights)), _MIN_NOISE_PER_RMS * rms)
