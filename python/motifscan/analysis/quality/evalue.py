"""The E-value of an alignment (Hertz and Stormo 1999)."""

import math
from collections.abc import Sequence

import numpy as np

from ..._typing import Floats
from ...errors import InputError
from ...motifs.motif import Motif

MAX_SITES = 1000
_STEP = 0.005


def compute_log10_evalue(motif: Motif, prior: Floats, lengths: Sequence[int]) -> float:
    """Return log10 of the expected number of alignments with at least this information.

    Each source has one site, on one strand. A single length applies to all sources.
    """
    totals = motif.counts.sum(axis=1)
    site_count = round(totals.max())
    if not 1 <= site_count <= MAX_SITES or np.abs(totals - site_count).max() > 0.01 * site_count:
        raise InputError(
            f"motif {motif.id}: column totals are {totals.min():g} to {totals.max():g}; "
            f"an E-value needs equal totals of 1 to {MAX_SITES:,}"
        )
    if len(lengths) not in (1, site_count) or min(lengths) < motif.width:
        raise InputError(
            f"motif {motif.id}: `source_lengths` has {len(lengths)} values with minimum "
            f"{min(lengths)}; expected 1 or {site_count} values of at least {motif.width}"
        )
    log_alignments = np.log(np.resize(lengths, site_count) - motif.width + 1).sum()
    ratio = (motif.counts * np.log(np.maximum(motif.counts, 1e-300) / (site_count * prior))).sum()
    log_tail = compute_log_tail(ratio, site_count, motif.width, prior)
    return float((log_tail + log_alignments) / math.log(10))


def compute_log_tail(ratio: float, site_count: int, width: int, prior: Floats) -> float:
    """Return ln of the probability that random columns reach the log-likelihood `ratio`."""
    masses = _compute_column_masses(site_count, prior)
    levels = np.flatnonzero(masses)
    logs, ratios = np.log(masses[levels]), levels * _STEP
    # The tail is below FFT precision, so tilt the columns exponentially until `ratio` is their
    # mean.
    low, high = 0.0, 50.0
    for _ in range(40):
        tilt = (low + high) / 2
        scale = np.logaddexp.reduce(logs + (tilt - 1) * ratios)
        tilted = np.exp(logs + (tilt - 1) * ratios - scale)
        low, high = (tilt, high) if width * (tilted * ratios).sum() < ratio else (low, tilt)
    size = 1 << int(width * levels[-1]).bit_length()
    sums = np.fft.irfft(np.fft.rfft(np.bincount(levels, tilted), size) ** width, size)
    # Half a step for each column keeps the alignment itself in the tail.
    first = int(np.clip(np.ceil(ratio / _STEP - width / 2), 0, width * levels[-1]))
    tail = (sums[first:].clip(0) * np.exp(-tilt * _STEP * np.arange(size - first))).sum()
    return min(float(np.log(tail) + width * scale - tilt * _STEP * first), 0.0)


def _compute_column_masses(site_count: int, prior: Floats) -> Floats:
    """Return the probability of each level of one column's ratio, times exp(ratio)."""
    n = np.arange(site_count + 1)
    log_factorials = np.append(0, np.log(n[1:]).cumsum())
    ratios = n * np.log(np.maximum(n, 1) / (site_count * prior[:, None]))
    log_terms = n * np.log(prior[:, None]) - log_factorials
    masses = np.zeros(round(site_count * -np.log(prior.min()) / _STEP) + 2)
    # All counts of G and T, sorted by sum, so that those compatible with a count of A are a prefix.
    pair_totals, g = np.tril_indices(site_count + 1)
    pair_ratios = ratios[2, g] + ratios[3, pair_totals - g]
    pair_terms = log_terms[2, g] + log_terms[3, pair_totals - g]
    for a in range(site_count + 1):
        pair_count = (site_count - a + 1) * (site_count - a + 2) // 2
        c = site_count - a - pair_totals[:pair_count]
        column_ratios = ratios[0, a] + ratios[1, c] + pair_ratios[:pair_count]
        levels = np.rint(column_ratios / _STEP).astype(np.intp)
        logs = log_factorials[-1] + log_terms[0, a] + log_terms[1, c] + pair_terms[:pair_count]
        masses += np.bincount(levels, np.exp(logs + levels * _STEP), len(masses))
    return masses
