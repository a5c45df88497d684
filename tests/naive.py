"""Slow reference implementations that serve as test oracles."""

import itertools

import numpy as np

import motifscan as ms


def generate_sequence(rng, length, probabilities=None):
    return "".join(rng.choice(list("ACGT"), length, p=probabilities))


def generate_motif(rng, width, id="m"):
    return ms.Motif.from_counts(np.round(50 * rng.dirichlet([0.4] * 4, width), 1), id)


def reverse_complement(sequence):
    return sequence[::-1].translate(str.maketrans("ACGTacgt", "TGCAtgca"))


def compute_weights(motif, background=(0.25,) * 4, pseudocount=0.1):
    if motif.kind == "log-odds":
        return motif.matrix
    counts, prior = motif.counts, np.array(background)
    with np.errstate(divide="ignore"):
        return np.log2(
            (counts + pseudocount * prior) / (counts.sum(1, keepdims=True) + pseudocount) / prior
        )


def score_windows(matrix, sequence):
    """Return scores of shape (window, strand); NaN where a window has an ambiguous base."""
    span = 1 + (matrix.shape[1] == 16)
    width = len(matrix) + span - 1
    codes = np.array(["ACGT".find(c) for c in sequence.upper().replace("U", "T")], dtype=int)
    if len(codes) < width:
        return np.empty((0, 2))
    windows = np.lib.stride_tricks.sliding_window_view(codes, width)
    strands = [windows % 4, 3 - windows[:, ::-1] % 4]
    columns = [s if span == 1 else 4 * s[:, :-1] + s[:, 1:] for s in strands]
    scores = np.stack([matrix[np.arange(len(matrix)), c].sum(1) for c in columns], axis=1)
    return np.where((windows < 0).any(1, keepdims=True), np.nan, scores)


def find_hits(motifs, records, cutoff, **options):
    """Return (name, start, end, motif, strand, score) rows in the documented order."""
    rows = []
    for name, sequence in records.items():
        sequence_hits = [
            (start, i, strand, scores[start, strand])
            for i, m in enumerate(motifs)
            for scores in [score_windows(compute_weights(m, **options), sequence)]
            for start, strand in np.argwhere(scores >= cutoff)
        ]
        rows += [
            (name, start, start + motifs[i].width, motifs[i].id, "+-"[strand], score)
            for start, i, strand, score in sorted(sequence_hits)
        ]
    return rows


def assert_hits(actual, expected):
    assert actual.select("sequence", "start", "end", "motif", "strand").rows() == [
        row[:5] for row in expected
    ]
    np.testing.assert_allclose(actual["score"], [row[5] for row in expected], atol=1e-4, rtol=0)


def enumerate_kmer_codes(width):
    return np.array(list(itertools.product(range(4), repeat=width)))


def make_survival_function(scores, probabilities):
    """Return a function that maps a score to the probability of one at least as high."""
    order = np.argsort(-scores)
    tails = np.concatenate([[0], np.cumsum(probabilities[order])])
    return lambda score: tails[np.searchsorted(-scores[order], -np.asarray(score), side="right")]


def assert_pvalues(scores, pvalues, survival_function):
    scores, pvalues = np.asarray(scores, float), np.asarray(pvalues)
    assert (pvalues >= survival_function(scores + 1e-5) * (1 - 1e-9)).all()
    assert (pvalues <= survival_function(scores - 0.02) * (1 + 1e-9)).all()
    assert ((pvalues > 0) & (pvalues <= 1)).all()
