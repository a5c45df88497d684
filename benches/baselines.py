"""Motifs in the forms that the baselines take, and the MOODS scan."""

from harness import ms

import numpy as np
from isolated.common import get_strands


def compute_weights(motifs):
    """Compute each motif's default log-odds matrix, with a row per base."""
    counts = (motif.counts.T for motif in motifs)
    return [np.log2(4 * (matrix + 0.025) / (matrix.sum(axis=0) + 0.1)) for matrix in counts]


def get_probabilities(motifs):
    return [motif.probabilities.T for motif in motifs]


def build_queries(motifs, pvalue=1e-4):
    """Build a (matrix, threshold) pair for each strand of the motifs that can reach `pvalue`."""
    thresholds = ms.thresholds(motifs, pvalue=pvalue)["score"]
    return [
        (strand, threshold)
        for matrix, threshold in zip(compute_weights(motifs), thresholds, strict=True)
        if threshold is not None
        for strand in get_strands(matrix)
    ]


def scan_moods(queries, sequence, window):
    import MOODS.scan

    scanner = MOODS.scan.Scanner(window)
    scanner.set_motifs([m.tolist() for m, _ in queries], [0.25] * 4, [t for _, t in queries])
    return [
        (np.array([hit.pos for hit in hits]), np.array([hit.score for hit in hits]))
        for hits in scanner.scan(sequence)
    ]
