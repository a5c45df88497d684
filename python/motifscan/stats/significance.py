"""Statistical tests and corrections shared by several analyses."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .._typing import Floats, Integers

MIN_PVALUE = float(np.finfo(float).tiny)


def compute_normal_tail(z: ArrayLike) -> Floats:
    """Return P(Z >= z), at least `SMALLEST`. NaN, from a test with zero variance, gives 1."""
    tails = [math.erfc(value / math.sqrt(2)) / 2 for value in np.ravel(z).tolist()]
    return np.nan_to_num(tails, nan=1).clip(MIN_PVALUE)


def compute_log10_normal_tail(z: Floats) -> Floats:
    """Return log10 P(Z >= z) without underflow."""
    x = z.clip(30)
    asymptote = (-(x**2) / 2 - np.log(x * math.sqrt(2 * math.pi)) - 1 / x**2) / math.log(10)
    return np.where(z > 30, asymptote, np.log10(compute_normal_tail(z)))


def compute_log10_binomial_tail(
    successes: Integers, trials: Integers, probability: Floats
) -> Floats:
    """Return a tight upper bound on log10 P(X >= successes), from a dominating geometric series."""
    failures, probability = trials - successes, probability.clip(1e-12, 1 - 1e-12)
    factorials = np.append(0, np.log(np.arange(1, trials.max(initial=0) + 1)).cumsum())
    log_binomial = factorials[trials] - factorials[successes] - factorials[failures]
    first_term = log_binomial + successes * np.log(probability) + failures * np.log1p(-probability)
    ratio = failures / (successes + 1) * probability / (1 - probability)
    tail = (first_term - np.log1p(-ratio.clip(max=1 - 1e-12))) / math.log(10)
    return np.asarray(np.where(ratio < 1, tail.clip(max=0), 0))


def adjust_sidak(log10_pvalues: Floats, test_count: ArrayLike) -> Floats:
    """Apply Sidak's correction to log10 p-values that are each the minimum of `test_count`."""
    counts = np.asarray(test_count, np.float64)
    with np.errstate(divide="ignore"):
        log_complement = np.log1p(-(10 ** log10_pvalues.clip(max=0)))
        exact = np.log10(-np.expm1(counts * log_complement))
    adjusted: Floats = np.where(log10_pvalues < -20, log10_pvalues + np.log10(counts), exact)
    return adjusted + 0.0


def from_log10(log10_pvalues: Floats) -> Floats:
    """Convert log10 p-values to p-values, at least `SMALLEST`."""
    return np.asarray((10**log10_pvalues).clip(MIN_PVALUE))


def compute_interval(replicates: Floats) -> Floats:
    """Return the central 95% interval along axis 1, as rows of lower and upper bounds."""
    return np.asarray(np.quantile(replicates, [0.025, 0.975], axis=1))


def compute_fisher_depletion(
    first: np.ndarray, second: np.ndarray, strata: np.ndarray
) -> tuple[int, float, float]:
    """Return the observed and expected size of `first & second`, and the lower-tail p-value.

    This is Fisher's exact test, one-sided, with the margins fixed within each stratum.
    """
    log_factorial = np.concatenate([[0], np.log(np.arange(1, len(strata) + 1)).cumsum()])
    observed, expected, min_overlap, masses = int((first & second).sum()), 0.0, 0, np.ones(1)
    for stratum in np.unique(strata):
        mask = strata == stratum
        n, a, b = int(mask.sum()), int(first[mask].sum()), int(second[mask].sum())
        shared = np.arange(max(a + b - n, 0), min(a, b) + 1)
        cells = log_factorial[[shared, a - shared, b - shared, n - a - b + shared]].sum(axis=0)
        weights = np.exp(cells.min() - cells)
        masses = np.convolve(masses, weights / weights.sum())[: observed + 1]
        expected, min_overlap = expected + a * b / n, min_overlap + int(shared[0])
    pvalue = masses[: observed - min_overlap + 1].sum()
    return observed, expected, float(np.clip(pvalue, MIN_PVALUE, 1))


def rank_rows(rows: Floats) -> Floats:
    """Rank each row from 0 in ascending order. Ties get their mean rank, and NaN ranks first."""
    values = np.where(np.isnan(rows), -np.inf, rows)
    order = np.argsort(values, axis=1)
    ordered, indices = np.take_along_axis(values, order, 1), np.arange(values.shape[1])
    differs = np.pad(ordered[:, 1:] != ordered[:, :-1], [(0, 0), (1, 1)], constant_values=True)
    first = np.maximum.accumulate(np.where(differs[:, :-1], indices, 0), axis=1)
    last = np.minimum.accumulate(np.where(differs[:, 1:], indices, len(indices))[:, ::-1], axis=1)
    np.put_along_axis(values, order, (first + last[:, ::-1]) / 2, 1)
    return values


def compute_pearson(rows: Floats, other: Floats) -> Floats:
    """Return the correlation of each row with `other`, or NaN if either is constant."""
    if len(other) < 2:
        return np.full(len(rows), np.nan)
    x, y = rows - rows[:, :1], other - other[0]
    x, y = x - x.mean(axis=1, keepdims=True), y - y.mean()
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray((x * y).sum(axis=1) / np.sqrt((x * x).sum(axis=1) * (y * y).sum()))


def compute_spearman(rows: Floats, other: Floats) -> Floats:
    if not len(other):
        return compute_pearson(rows, other)
    return compute_pearson(rank_rows(rows), rank_rows(other[None])[0])


def compute_wilcoxon_pvalue(differences: Floats) -> float:
    """Return the two-sided signed-rank p-value, dropping zeros. Exact up to 50 differences."""
    differences = differences[differences != 0]
    doubled = (2 * rank_rows(np.abs(differences)[None])[0] + 2).astype(np.int64)
    statistic = min(doubled[differences > 0].sum(), doubled[differences < 0].sum())
    if len(doubled) > 50:
        z = (doubled.sum() - 2 * statistic) / np.linalg.norm(doubled)
        return min(2 * float(compute_normal_tail(z)[0]), 1.0)
    masses = np.append(1.0, np.zeros(doubled.sum()))
    for rank in doubled:
        masses = (masses + np.roll(masses, rank)) / 2
    return min(2 * float(masses[: statistic + 1].sum()), 1.0)


def compute_root_g(size: Floats, row: Floats, column: Floats, excess: Floats) -> Floats:
    """Return the square root of the G statistic of 2 x 2 tables with `excess` in the first cell.

    `row` and `column` are the fractions of each table's `size` in its first row and column.
    """
    cells = [row * column, (1 - row) * (1 - column), row * (1 - column), (1 - row) * column]
    expected = size * np.array(cells)
    observed = (expected + np.array([excess, excess, -excess, -excess])).clip(1e-12)
    g = 2 * (observed * np.log(observed / expected) - observed + expected).sum(axis=0)
    return np.asarray(np.sqrt(g.clip(0)))


def compute_binomial_z(successes: ArrayLike, trials: ArrayLike, expected: ArrayLike) -> Floats:
    """Return the signed root G statistic of `successes` in `trials`, against `expected`."""
    observed: Floats = np.asarray(successes, dtype=float)
    total: Floats = np.asarray(trials, dtype=float)
    mean: Floats = np.asarray(expected, dtype=float)
    counts: Floats = np.stack([observed, total - observed]).clip(1e-12)
    means: Floats = np.stack([mean, total - mean]).clip(1e-12)
    g = 2 * (counts * np.log(counts / means)).sum(axis=0)
    return np.asarray(np.sign(counts[0] - means[0]) * np.sqrt(g.clip(0)))
