# /// script
# requires-python = "==3.11.*"
# dependencies = ["lightmotif==0.10.1", "numpy", "polars", "scikit-learn", "scipy"]
# ///
"""Baselines built on lightmotif. A matrix has a row per base, and `weights` has one per motif."""

from functools import partial

import lightmotif
import numpy as np
import polars as pl
from common import get_strands, read_sequences, time_job, time_requested_job
from scipy import special, stats
from sklearn import metrics

# lightmotif is fastest on blocks that stay in the CPU cache.
BLOCK_SIZES = (250_000, 500_000, 1_000_000, 2_000_000)


def build_matrix(matrix):
    rows = dict(zip("ACGT", matrix.tolist(), strict=True), N=[-np.inf] * matrix.shape[1])
    return lightmotif.ScoringMatrix(rows)


def count_hits(matrices, blocks):
    """Count the hits of (ScoringMatrix, threshold) pairs, without reading positions or scores."""
    return sum(
        len(list(lightmotif.scan(matrix, striped, threshold=threshold)))
        for striped in map(lightmotif.stripe, blocks)
        for matrix, threshold in matrices
    )


def scan_blocks(queries, sequence, block_size):
    """Count hits in overlapping blocks. A hit that lies within an overlap counts twice."""
    overlap = max(matrix.shape[1] for matrix, _ in queries) - 1
    starts = range(0, max(len(sequence) - overlap, 1), block_size)
    blocks = (sequence[start : start + block_size + overlap] for start in starts)
    return count_hits([(build_matrix(matrix), cutoff) for matrix, cutoff in queries], blocks)


def select_block_size(queries, sequence):
    """Return the fastest of `BLOCK_SIZES` for at most 32 queries on the first 4 Mb."""
    scan_sample = partial(scan_blocks, queries[:: len(queries) // 32 + 1], sequence[:4_000_000])
    return min(BLOCK_SIZES, key=lambda size: time_job(partial(scan_sample, size), timeout=1))


def prepare_scan(queries, sequence):
    return partial(scan_blocks, queries, sequence, select_block_size(queries, sequence))


def prepare_scan_file(queries, path):
    block_size = select_block_size(queries, "N".join(read_sequences(path)))
    return lambda: scan_blocks(queries, "N".join(read_sequences(path)), block_size)


def prepare_scan_each(queries, sequences):
    matrices = [(build_matrix(matrix), threshold) for matrix, threshold in queries]
    return partial(count_hits, matrices, sequences)


def calculate_scores(matrix, striped):
    return np.asarray(build_matrix(matrix).calculate(striped))


def score_windows(weights, sequences):
    """Yield each motif's window scores on both strands, for equal-length sequences."""
    # With a multiple of 32 sequences, each lies in one lane of the striped layout.
    length = len(sequences[0]) + 1
    padding = sequences[:1] * (-len(sequences) % 32)
    striped = lightmotif.stripe("N".join([*sequences, *padding, ""]))
    for matrix in weights:
        strands = [calculate_scores(strand, striped) for strand in get_strands(matrix)]
        lanes = [(scores.T if len(scores) == 32 else scores) for scores in strands]
        yield [scores.reshape(-1, length, 32)[:, : length - matrix.shape[1]] for scores in lanes]


def score_sequences(weights, sequences, method):
    """Yield each motif's best hits or occupancies."""
    for plus, minus in score_windows(weights, sequences):
        if method == "best":
            scores = np.maximum(plus.max(axis=1), minus.max(axis=1))
        else:
            scores = np.exp2(plus).sum(axis=1) + np.exp2(minus).sum(axis=1)
        yield scores.T.ravel()[: len(sequences)]


def prepare_score(weights, sequences, method):
    return lambda: list(score_sequences(weights, sequences, method))


def prepare_score_file(weights, path, method):
    return lambda: list(score_sequences(weights, read_sequences(path), method))


def prepare_evaluate(weights, paths):
    def evaluate_motifs():
        positives, negatives = map(read_sequences, paths)
        labels = np.repeat([1, 0], [len(positives), len(negatives)])
        rows = score_sequences(weights, positives + negatives, "best")
        return [metrics.roc_auc_score(labels, scores) for scores in rows]

    return evaluate_motifs


def prepare_count_kmers(path, k):
    def count_kmers():
        codes = np.asarray(lightmotif.EncodedSequence("N".join(read_sequences(path))))
        count = len(codes) - k + 1
        kmers, is_ambiguous = np.zeros(count, np.int32), np.zeros(count, bool)
        for column in (codes[offset : offset + count] for offset in range(k)):
            kmers <<= 2
            kmers |= column & 3
            is_ambiguous |= column > 3
        return np.bincount(kmers[~is_ambiguous])

    return count_kmers


def prepare_calibrate(weights, sequences):
    """Score all windows and then filter: lightmotif's 8-bit prefilter is slower at this cutoff."""

    def count_top_scores():
        striped = lightmotif.stripe("N".join(sequences))
        for matrix in weights:
            top_scores, cutoff = [], None
            for strand in get_strands(matrix):
                scores = calculate_scores(strand, striped).ravel(order="K")
                if cutoff is None:
                    sample = scores[::101]
                    cutoff = np.partition(sample, -len(sample) // 300)[-len(sample) // 300]
                top_scores.append(scores[scores >= cutoff])
            np.unique(np.concatenate(top_scores), return_counts=True)

    return count_top_scores


def prepare_variants(weights, thresholds, sequence, path):
    """Scan the windows over each allele, and score both alleles only where there is a hit."""

    def score_variants():
        table = pl.read_csv(path, separator="\t")
        genome = np.frombuffer(sequence.encode(), np.uint8)
        alt = np.frombuffer("".join(table["ALT"]).encode(), np.uint8)
        codes = np.zeros(256, np.uint8)
        codes[list(b"ACGT")] = range(4)
        for width in sorted({matrix.shape[1] for matrix in weights}):
            indices = table["POS"].to_numpy()[:, None, None] + np.arange(-width, width)
            contexts = genome[indices].repeat(2, axis=1)
            contexts[:, 1, width - 1], contexts[:, :, -1] = alt, ord("N")
            striped = lightmotif.stripe(contexts.tobytes().decode())
            windows = np.lib.stride_tricks.sliding_window_view(codes[contexts[..., :-1]], width, 2)
            for matrix, threshold in zip(weights, thresholds, strict=True):
                if matrix.shape[1] != width or threshold is None:
                    continue
                strands = get_strands(matrix)
                scans = (
                    lightmotif.scan(build_matrix(m), striped, threshold=threshold) for m in strands
                )
                rows = [hit.position // (4 * width) for hits in scans for hit in hits]
                affected = windows[np.unique(rows).astype(int)]
                np.maximum(*(m[affected, np.arange(width)].sum(-1).max(-1) for m in strands))

    return score_variants


def compute_areas(positives, negatives):
    """Compute auROC, auPRC and the sensitivity at a 1% false positive rate, from one sort."""
    labels = np.arange(len(positives) + len(negatives)) < len(positives)
    fpr, tpr, _ = metrics.roc_curve(labels, np.concatenate([positives, negatives]))
    precision = tpr[1:] * len(positives) / (tpr[1:] * len(positives) + fpr[1:] * len(negatives))
    return np.trapezoid(tpr, fpr), np.trapezoid(precision, tpr[1:]), tpr[fpr <= 0.01][-1]


def compute_survival(grid, transitions):
    """Compute P(score >= s) for non-negative integer weights, under a Markov chain of order 1."""
    masses = np.zeros((4, grid.max(axis=0).sum() + 1))
    masses[np.arange(4), grid[:, 0]], size = 0.25, grid[:, 0].max() + 1
    for column in grid.T[1:]:
        next_masses = transitions.T @ masses[:, :size]
        masses[:, :size] = 0
        for base, shift in enumerate(column):
            masses[base, shift : shift + size] = next_masses[base]
        size += column.max()
    return masses.sum(axis=0)[::-1].cumsum()[::-1]


def prepare_peaks(weights, contrast, central, wide, transitions):
    def run_protocols():
        for scores in score_sequences(weights, contrast, "occupancy"):
            compute_areas(scores[: len(central)], scores[len(central) :])
        for matrix, best in zip(weights, score_sequences(weights, central, "best"), strict=True):
            minima = matrix.min(axis=0)
            survival = compute_survival(np.rint(100 * (matrix - minima)).astype(int), transitions)
            pvalues = survival.take((100 * (best - minima.sum())).astype(int), mode="clip")
            (1 - (1 - pvalues) ** (602 - 2 * matrix.shape[1])).mean()
        for strands in score_windows(weights, wide):
            scores = np.maximum(*strands)
            starts = scores.argmax(axis=1)[scores.max(axis=1) >= 5]
            counts = np.bincount(starts, minlength=scores.shape[1])
            inside = (counts + counts[::-1])[1 : len(counts) // 2][::-1].cumsum()
            fractions = np.arange(2, 2 * len(inside) + 2, 2) / len(counts)
            special.betainc(inside, len(starts) - inside + 1, fractions)

    return run_protocols


def prepare_selex(weights, sequences):
    def run_protocols():
        for scores in score_sequences(weights, sequences, "occupancy"):
            positives, negatives = np.sort(scores.reshape(2, -1))
            for fraction in (0.1, 0.25, 0.5):
                top_count = round(fraction * len(positives))
                compute_areas(positives[-top_count:], negatives[-top_count:])

    return run_protocols


def prepare_pbm(weights, sequences, intensities):
    def run_protocols():
        deviation = stats.median_abs_deviation(intensities) / 0.6745
        cutoffs = intensities.mean() + 4 * intensities.std(), np.median(intensities) + 4 * deviation
        for scores in score_sequences(weights, sequences, "occupancy"):
            for is_bound in (intensities >= cutoff for cutoff in cutoffs):
                compute_areas(scores[is_bound], scores[~is_bound])
                stats.spearmanr(scores[is_bound], intensities[is_bound])

    return run_protocols


def prepare_quality(motif_counts, sequences, prior):
    """Compute only the score distributions; `quality` also tests excess hits against shuffles."""

    def compute_distributions():
        striped, rng = lightmotif.stripe("N".join(sequences)), np.random.default_rng(1)
        for counts in motif_counts:
            matrix = np.log((counts + prior) / (counts.sum(axis=1, keepdims=True) + 1) / prior).T
            # Non-negative and in units of 0.01, so that a score is its bin index.
            grid, width = 100 * (matrix - matrix.min(axis=0)), len(counts)
            compute_survival(np.rint(grid).astype(int), np.tile(prior, (4, 1)))
            for order in [np.arange(width), *(rng.permutation(width) for _ in range(10))]:
                for strand in get_strands(grid[:, order]):
                    scores = calculate_scores(strand, striped).ravel(order="K")
                    np.bincount(np.maximum(scores, 0).astype(np.intp))

    return compute_distributions


if __name__ == "__main__":
    time_requested_job(globals())
