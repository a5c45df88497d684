"""The position of a nuclease's cut relative to a fragment's ends, and its sequence preference."""

from dataclasses import dataclass

import numpy as np

from ..._core.footprints import BIAS_RADIUS, CONTEXT_RADIUS
from ..._typing import Floats

MAX_SHIFT = 10
# Tn5's preference correlates with its reverse complement at 0.97, and noise at up to 0.3.
_MIN_CORRELATION = 0.7
# Positions this far from a cut have its composition but not its bias. They avoid the helical period.
_CONTROL_OFFSETS = (-41, -26, 26, 41)
_REVERSE_DINUCLEOTIDES = np.arange(16).reshape(4, 4)[::-1, ::-1].T.ravel()


@dataclass(frozen=True)
class Alignment:
    assay: str
    shifts: tuple[int, int]
    """What is added to a fragment's start and half-open end to give the positions of its cuts."""

    def describe(self) -> str:
        shifts = "{:+d}/{:+d}".format(*self.shifts)
        if self.assay == "ATAC":
            is_shifted = self.shifts == (0, 0)
            return (
                "Tn5 cuts, already shifted" if is_shifted else f"Tn5 cuts, shifted here by {shifts}"
            )
        return (
            "DNase cuts, not shifted" if self.assay == "DNase" else f"shifted by {shifts}, as set"
        )


def detect_alignment(counts: Floats) -> Alignment | None:
    """Locate the cuts in dinucleotide `counts` by end and offset. None if they show no bias.

    Tn5 binds as a dimer, so the base frequencies are palindromic around the center of its 9-base
    duplication. DNase I's are not, but those at the two ends mirror each other.
    """
    centers = [_find_palindrome(end_counts) for end_counts in counts]
    if (left := centers[0]) is not None and (right := centers[1]) is not None:
        return Alignment("ATAC", (left, right))
    start, end = _compute_deviations(counts[0], 0), _compute_deviations(counts[1], -1)
    return (
        Alignment("DNase", (0, -1))
        if _correlate(start, end[::-1, ::-1]) > _MIN_CORRELATION
        else None
    )


def _find_palindrome(counts: Floats) -> int | None:
    shifts = range(-MAX_SHIFT, MAX_SHIFT + 1)
    deviations = [_compute_deviations(counts, shift) for shift in shifts]
    # The covariance, unlike the correlation, prefers the strongest of the nested palindromes.
    best = int(np.argmax([(values * values[::-1, ::-1]).sum() for values in deviations]))
    correlation = _correlate(deviations[best], deviations[best][::-1, ::-1])
    return shifts[best] if correlation > _MIN_CORRELATION else None


def _compute_deviations(counts: Floats, shift: int) -> Floats:
    """Return the base frequencies around a shifted end, minus each base's mean."""
    center = CONTEXT_RADIUS + shift
    bases = counts[center - BIAS_RADIUS : center + BIAS_RADIUS + 1].reshape(-1, 4, 4).sum(axis=2)
    frequencies: Floats = bases / bases.sum(axis=1, keepdims=True).clip(1)
    return frequencies - frequencies.mean(axis=0)


def _correlate(a: Floats, b: Floats) -> float:
    return float((a * b).sum() / max(np.linalg.norm(a) * np.linalg.norm(b), 1e-12))


def align_counts(counts: Floats, shifts: tuple[int, int], offset: int = 0) -> Floats:
    """Return the dinucleotide counts around the cuts of both ends, each read on its own strand."""
    left, right = (
        end_counts[CONTEXT_RADIUS + shift + offset - BIAS_RADIUS :][: 2 * BIAS_RADIUS]
        for end_counts, shift in zip(counts, shifts, strict=True)
    )
    return np.asarray(left + _reverse_complement(right))


def fit_bias(counts: Floats, shifts: tuple[int, int]) -> Floats:
    """Return log-odds by strand, offset and dinucleotide: the ratio of two Markov chains."""
    controls = np.sum([align_counts(counts, shifts, offset) for offset in _CONTROL_OFFSETS], axis=0)
    weights = _fit_chain(align_counts(counts, shifts)) - _fit_chain(controls)
    return np.stack([weights, _reverse_complement(weights)])


def _fit_chain(counts: Floats) -> Floats:
    """Return the log-probability of the first dinucleotide, and of each later base given the last."""
    smoothed = (counts + 1).reshape(-1, 4, 4)
    totals = smoothed.sum(axis=2, keepdims=True)
    totals[0] = totals[0].sum()
    return np.log(smoothed / totals).reshape(-1, 16)


def _reverse_complement(values: Floats) -> Floats:
    return values[::-1, _REVERSE_DINUCLEOTIDES]
