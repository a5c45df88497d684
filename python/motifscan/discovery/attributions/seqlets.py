"""Seqlets, the windows of high attribution, and the patterns that are fitted to them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ... import _core
from ..._core import learn
from ..._typing import Floats
from .tracks import NON_BASE, Codes, Indices, Singles, Tracks

WINDOW_WIDTH, FRAME_WIDTH = learn.SEQLET_WINDOW_WIDTH, learn.SEQLET_FRAME_WIDTH
OFFSET_COUNT = learn.SEQLET_OFFSET_COUNT
MIN_WIDTH, MAX_WIDTH = 6, 30
_MIN_HEIGHT_IN_SD = 3
# Seqlet scores are in units of the noise.
_NOISE_VARIANCE = 1.0
# A column is part of a pattern above this fraction of the tallest, if it is also significant.
_MIN_COLUMN_FRACTION, _MIN_COLUMN_Z = 0.2, 2.2
# Above this fraction it needs no significance, so that a seed with few members can grow.
_CORE_COLUMN_FRACTION = 0.7


class Alignment(NamedTuple):
    """The best placement of a pattern in each of the seqlets at `indices`."""

    indices: Indices
    dots: Singles
    cosines: Singles
    lanes: Codes

    def filter_rows(self, mask: np.ndarray) -> Alignment:
        rows = np.flatnonzero(mask)
        return Alignment(self.indices[rows], self.dots[rows], self.cosines[rows], self.lanes[rows])


@dataclass(frozen=True, eq=False)
class Profile:
    """A contribution weight matrix (CWM), of which the rows `start` to `end` are the pattern."""

    contributions: Floats
    start: int
    end: int

    @cached_property
    def matrix(self) -> Singles:
        """The pattern's rows, with unit norm."""
        rows = self.contributions[self.start : self.end]
        return (rows / np.linalg.norm(rows)).astype(np.float32)

    @cached_property
    def center(self) -> int:
        """The row of `matrix` at its center of energy."""
        energies = (self.matrix**2).sum(axis=1)
        return round(float(energies @ np.arange(len(energies))))


@dataclass(frozen=True)
class Seqlets:
    """Windows around maxima of one sign. Their scores are divided by the signed noise."""

    positions: Indices
    codes: Codes
    scores: Singles
    both_strands: bool
    job: _core.Job

    def __len__(self) -> int:
        return len(self.positions)

    def align_profile(self, profile: Profile, indices: Indices | None = None) -> Alignment:
        """Align the seqlets at `indices`, by default all of them."""
        indices = np.arange(len(self)) if indices is None else indices
        pattern, windows = (profile.matrix, profile.center), (self.codes, self.scores)
        columns = learn.align_seqlets(
            windows, indices, pattern, _NOISE_VARIANCE, self.both_strands, self.job
        )
        return Alignment(indices, *columns)

    def sum_members(self, members: Alignment, weights: Singles) -> Floats:
        """Return the weighted sums, sums of squares and base counts, each (FRAME_WIDTH, 4)."""
        sums = learn.sum_seqlets((self.codes, self.scores), members.indices, members.lanes, weights)
        return sums.reshape(FRAME_WIDTH, 4, 3).transpose(2, 0, 1)

    def fit_profile(self, members: Alignment) -> Profile:
        """Average the aligned `members`, and trim the columns that prefer no base."""
        # These weights keep a few tall seqlets from determining the pattern.
        weights = members.dots**-0.5
        sums, squares, _ = self.sum_members(members, weights)
        heights = np.linalg.norm(sums - sums.mean(axis=1, keepdims=True), axis=1)
        variances = (squares - sums**2 / len(weights)).sum(axis=1).clip(0)
        fractions = heights / max(heights.max(), 1e-30)
        is_significant = heights >= _MIN_COLUMN_Z * np.sqrt(variances)
        is_kept = (fractions >= _MIN_COLUMN_FRACTION) & is_significant
        is_kept |= fractions >= min(_CORE_COLUMN_FRACTION, fractions.max())
        start, end = _limit_width(np.flatnonzero(is_kept), heights)
        return Profile(sums / weights.sum(), start, end)

    def gather_frames(self, members: Alignment) -> tuple[Codes, Singles]:
        """Return the codes and scores of `members` in the pattern's frame and orientation."""
        offsets, is_reverse = locate_frames(members.lanes)
        rows = members.indices[:, None]
        codes = self.codes[rows, offsets + WINDOW_WIDTH // 2]
        codes = np.where(is_reverse[:, None] & (codes != NON_BASE), 3 - codes, codes)
        return codes, self.scores[rows, offsets + WINDOW_WIDTH // 2]


def locate_frames(lanes: Codes) -> tuple[Indices, np.ndarray]:
    """Return each frame column's offset from its seqlet's position, and the minus-strand mask."""
    is_reverse = lanes >= OFFSET_COUNT
    centers = lanes.astype(np.int64) % OFFSET_COUNT - OFFSET_COUNT // 2
    directions = np.where(is_reverse, -1, 1)
    columns = np.arange(FRAME_WIDTH) - FRAME_WIDTH // 2
    return centers[:, None] + directions[:, None] * columns, is_reverse


def _limit_width(columns: Indices, heights: Floats) -> tuple[int, int]:
    """Return the span of `columns`, extended or cut at the better end to an allowed width."""
    start, end = int(columns[0]), int(columns[-1]) + 1
    while end - start > MAX_WIDTH:
        start, end = (start + 1, end) if heights[start] < heights[end - 1] else (start, end - 1)
    while end - start < MIN_WIDTH:
        extends_left = end == FRAME_WIDTH or (start > 0 and heights[start - 1] > heights[end])
        start, end = (start - 1, end) if extends_left else (start, end + 1)
    return start, end


def extract_seqlets(
    tracks: Tracks, sign: int, noise: float, max_count: int, both_strands: bool, job: _core.Job
) -> tuple[Seqlets, Seqlets]:
    """Return the `max_count` tallest seqlets, and their decoys.

    A decoy has the seqlet's scores on the bases half a region away, which keeps both the shape of
    the scores and the composition of the region.
    """
    positions, heights = learn.find_seqlets(tracks.arrays, sign, _MIN_HEIGHT_IN_SD * noise, job)
    positions = np.sort(positions[np.argsort(-heights, kind="stable")[:max_count]])
    regions = tracks.find_regions(positions)[:, None]
    starts, lengths = tracks.offsets[regions], np.diff(tracks.offsets)[regions]
    offsets = positions[:, None] - starts + (np.arange(WINDOW_WIDTH) - WINDOW_WIDTH // 2)
    is_outside = (offsets < 0) | (offsets >= lengths)
    # In units of the noise, the squares of any model's scores fit single precision.
    scores = tracks.scores.take(starts + offsets, mode="clip") / np.float32(sign * noise)
    scores[is_outside] = 0
    windows = []
    for indices in (starts + offsets, starts + (offsets + lengths // 2 + 1) % lengths):
        codes = tracks.codes.take(indices, mode="clip")
        codes[is_outside] = NON_BASE
        windows.append(Seqlets(positions, codes, scores, both_strands, job))
    return windows[0], windows[1]


def compute_similarity(first: Profile, second: Profile, both_strands: bool) -> float:
    """Return the cosine of two patterns at their best offset and strand."""
    query, target = first.matrix.ravel(), second.matrix.ravel()
    # Reversing the flattened matrix gives its reverse complement.
    strands = [target, target[::-1]][: 1 + both_strands]
    return max(float(np.correlate(query, strand, "full")[3::4].max()) for strand in strands)
