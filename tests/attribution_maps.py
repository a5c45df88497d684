"""Simulated attribution maps, and the comparison of patterns and instances with known ones."""

import h5py
import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment

SPAN = 30


def build_contributions(motif):
    """Return log(p + 0.03), centered over the bases and scaled to a maximum of 1."""
    weights = np.log(motif.base_probabilities + 0.03)
    weights -= weights.mean(axis=1, keepdims=True)
    return weights / weights.max()


def simulate_noise(rng, shape, deviation=0.15):
    """Return Laplace noise whose scale varies along each region."""
    track = rng.standard_normal((shape[0], shape[1] + 2), np.float32)
    scales = np.exp(0.5 * (track[:, :-2] + track[:, 1:-1] + track[:, 2:]) / np.float32(3**0.5))
    noise = rng.laplace(size=shape).astype(np.float32) * scales
    return noise * (deviation / noise.std())


def plant_sites(rng, codes, motifs, signs, sites_per_region=2, exponent=1.1):
    """Write sites into `codes`. Return projected scores, the sites, and each motif's true CWM."""
    scores = simulate_noise(rng, codes.shape)
    slot_count = codes.shape[1] // (SPAN + 10)
    slots = rng.choice(len(codes) * slot_count, sites_per_region * len(codes), replace=False)
    shares = np.arange(1, len(motifs) + 1) ** -exponent
    labels = rng.choice(len(motifs), len(slots), p=shares / shares.sum())
    sites, matrices = [], []
    for label, (motif, sign) in enumerate(zip(motifs, signs, strict=True)):
        rows, slot_indices = np.divmod(slots[labels == label], slot_count)
        starts = slot_indices * (SPAN + 10) + rng.integers(SPAN + 10 - motif.width, size=len(rows))
        weights, columns = sign * build_contributions(motif), np.arange(motif.width)
        draws = rng.random((len(rows), motif.width, 1))
        bases = (draws > motif.base_probabilities.cumsum(axis=1)[:, :3]).sum(axis=2)
        is_reverse = rng.random((len(rows), 1)) < 0.5
        positions = starts[:, None] + np.where(is_reverse, columns[::-1], columns)
        codes[rows[:, None], positions] = np.where(is_reverse, 3 - bases, bases)
        amplitudes = rng.lognormal(0, 0.5, (len(rows), 1))
        scores[rows[:, None], positions] += weights[columns, bases] * amplitudes
        strands = np.where(is_reverse[:, 0], "-", "+")
        site_columns = {"index": rows, "start": starts, "end": starts + motif.width}
        sites.append(pl.DataFrame(site_columns | {"strand": strands, "label": label}))
        matrices.append(weights * motif.base_probabilities)
    return scores, pl.concat(sites), matrices


def to_one_hot(codes):
    """Return the shape (N, 4, L)."""
    return (codes[:, None] == np.arange(4)[:, None]).astype(np.int8)


def compute_cosine(first, second):
    """Return the best cosine of two CWMs, trimmed at 0.3, over all offsets and both strands."""

    def trim_matrix(matrix):
        heights = np.abs(matrix).sum(axis=1)
        rows = np.flatnonzero(heights >= 0.3 * heights.max())
        core = matrix[rows[0] : rows[-1] + 1]
        return core / np.linalg.norm(core)

    first, second = trim_matrix(first), trim_matrix(second)
    products = first @ second.T, first @ second[::-1, ::-1].T
    return max(p.trace(shift) for p in products for shift in range(-len(first), len(second)))


def count_recovered(expected, actual, min_cosine, one_to_one=True):
    """Count the CWMs of `expected` that match one of `actual`."""
    is_match = np.array([[compute_cosine(a, b) >= min_cosine for b in actual] for a in expected])
    if not one_to_one:
        return int(is_match.any(axis=1).sum())
    return int(is_match[linear_sum_assignment(is_match, maximize=True)].sum())


def compute_overlap_fraction(queries, targets):
    """Return the fraction of `queries` that overlap a target with the same index and pattern."""
    pairs = queries.with_row_index("query").join(targets, on=["index", "pattern"])
    overlap = pl.min_horizontal("end", "end_right") - pl.max_horizontal("start", "start_right")
    return pairs.filter(overlap >= 3)["query"].n_unique() / len(queries)


def read_finemo_hits(path):
    hits = pl.read_csv(path, separator="\t")
    return hits.select("start", "end", index="peak_id", pattern="motif_name")


def read_planted_sites(directory):
    """Return the planted sites of the reference data, with their patterns' identifiers."""
    with h5py.File(directory / "planted.patterns.h5") as file:
        ids = {
            pattern.attrs["name"]: f"{group}.{name}"
            for group in file
            for name, pattern in file[group].items()
        }
    sites = pl.read_csv(directory / "planted.sites.tsv.gz", separator="\t")
    return sites.select("start", "end", index="sequence", pattern=pl.col("motif").replace(ids))
