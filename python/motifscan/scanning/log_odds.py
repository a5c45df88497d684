"""Log-odds as other programs compute them, for published protocols and comparisons."""

import numpy as np

from .._typing import Floats
from ..motifs.motif import Motif

# MACRO-APE and CentriMo assume this site count for a probability matrix.
_DEFAULT_SITE_COUNT = 100


def compute_ape_weights(motif: Motif, site_count: float = _DEFAULT_SITE_COUNT) -> Floats:
    """Compute natural log-odds as MACRO-APE and SARUS do, with log(total) as the pseudocount.

    Log-odds are returned unchanged. A dinucleotide motif is reduced to mononucleotides.
    """
    if motif.kind == "log-odds" and not motif.dinucleotide:
        return motif.matrix
    has_counts = motif.kind == "counts" and not motif.dinucleotide
    site_count = motif.site_count or site_count
    counts = motif.matrix if has_counts else motif.base_probabilities * site_count
    total = counts.sum(axis=1, keepdims=True)
    pseudocount = np.log(np.maximum(total, 2))
    return np.asarray(np.log((counts + pseudocount / 4) / ((total + pseudocount) / 4)))


def compute_centrimo_weights(motif: Motif, prior: Floats) -> Floats:
    """Compute log2-odds with CentriMo's pseudocount. Dinucleotide log-odds are only clipped."""
    if motif.dinucleotide:
        if motif.kind == "log-odds":
            return motif.matrix.clip(-30)
        prior = np.outer(prior, prior).ravel()
    site_count = motif.site_count or _DEFAULT_SITE_COUNT
    total = motif.matrix.sum(axis=1).max() if motif.kind == "counts" else site_count
    pseudocount = np.log(max(total, 2))
    odds = (motif.probabilities * total / prior + pseudocount) / (total + pseudocount)
    return np.asarray(np.log2(odds))


def compute_occupancy_weights(motif: Motif, pseudo_weight: float) -> Floats:
    """Compute log2-odds after adding Codebook's `pseudo_weight` to each probability."""
    if motif.dinucleotide and motif.kind == "log-odds":
        return motif.matrix
    alphabet_size = motif.matrix.shape[1]
    odds = (
        alphabet_size * (motif.probabilities + pseudo_weight) / (1 + alphabet_size * pseudo_weight)
    )
    with np.errstate(divide="ignore"):
        return np.asarray(np.log2(odds))


def compute_homer_weights(motif: Motif) -> Floats:
    """Compute natural log-odds as HOMER does."""
    return np.asarray(np.log(4 * motif.probabilities.clip(0.001)))
