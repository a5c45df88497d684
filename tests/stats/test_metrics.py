import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

import motifscan as ms
from motifscan.stats import metrics
from motifscan.stats import significance as statistics
from motifscan.stats.multiple_testing import adjust_benjamini_hochberg


@pytest.mark.parametrize("seed", range(12))
def test_areas_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    positives, negatives = (
        rng.normal(mean, 1, rng.integers(1, 300)).round(seed % 3) for mean in (0.7, 0)
    )
    labels, scores = (
        np.r_[np.ones(len(positives)), np.zeros(len(negatives))],
        np.r_[positives, negatives],
    )
    fpr, recall, _ = sk.roc_curve(labels, scores, drop_intermediate=False)
    np.testing.assert_allclose(
        metrics.curve(positives, negatives).select("fpr", "recall").to_numpy().T, [fpr, recall]
    )
    assert metrics.auroc(positives, negatives) == pytest.approx(sk.roc_auc_score(labels, scores))
    assert metrics.partial_auroc(positives, negatives, 0.2) == pytest.approx(
        sk.roc_auc_score(labels, scores, max_fpr=0.2)
    )
    assert metrics.average_precision(positives, negatives) == pytest.approx(
        sk.average_precision_score(labels, scores)
    )
    assert metrics.sensitivity(positives, negatives, 0.1) == pytest.approx(recall[fpr <= 0.1].max())
    assert metrics.f1(positives, negatives, 0.0) == pytest.approx(sk.f1_score(labels, scores >= 0))
    assert metrics.f1(positives, negatives) == pytest.approx(
        max(sk.f1_score(labels, scores >= t) for t in set(positives))
    )

    steps = (np.arange(400_000) + 0.5) / 400_000
    rising = np.flatnonzero(np.diff(recall) > 0)
    indices = rising[np.searchsorted(recall[rising + 1], steps)]
    false_positives = len(negatives) * (
        fpr[indices]
        + (fpr[indices + 1] - fpr[indices])
        * (steps - recall[indices])
        / (recall[indices + 1] - recall[indices])
    )
    assert metrics.auprc(positives, negatives) == pytest.approx(
        (steps * len(positives) / (steps * len(positives) + false_positives)).mean(), abs=1e-5
    )

    weights = np.random.default_rng(1).random(len(scores))
    actual = metrics.compute_weighted_aurocs(scores[None], len(positives), weights)[0]
    assert actual == pytest.approx([sk.roc_auc_score(labels, scores, sample_weight=weights)])


def test_delong_variance_matches_definition(rng):
    positives, negatives = rng.normal(1, 1, 60).round(1), rng.normal(0, 1, 90).round(1)
    wins = (positives[:, None] > negatives) + (positives[:, None] == negatives) / 2
    expected = wins.mean(1).var(ddof=1) / 60 + wins.mean(0).var(ddof=1) / 90
    errors = metrics.compute_weighted_aurocs(np.r_[positives, negatives][None], 60, np.ones(150))[1]
    assert (errors**2).sum() == pytest.approx(expected)


def test_auroc_ranks_nan_last_and_ties_signed_zeros():
    assert metrics.auroc([np.nan], [-np.inf]) == 0
    assert metrics.auroc([np.nan, 0.0], [np.nan, -0.0]) == 0.5


def test_auroc_rejects_empty_class():
    with pytest.raises(ms.InputError, match="each class"):
        metrics.auroc([], [1])


def test_pauprc_matches_manual_calculation():
    # Points at recall 1/2 with precision 1, and at recall 1 with precision 1 / (1 + 1/4).
    assert metrics.pauprc([5, 3], [4, 1, 1, 1], above=2) == pytest.approx(0.5 * 1 + 0.5 * 0.8)
    assert metrics.pauprc([1], [1], above=2) == 0
    # A top score shared by a third of each class adds no area.
    assert metrics.pauprc([5, 1, 1], [5, 1, 1], above=2) == 0


@pytest.mark.parametrize(("size", "digits"), [(150, 1), (1500, 9)])
def test_bootstrap_matches_naive_resampling(rng, size, digits):
    positives, negatives = rng.normal(1, 1, size).round(digits), rng.normal(0, 1, 400).round(digits)
    names = [("auroc", None), ("auprc", None), ("pauprc", 1.0)]
    actual = metrics.bootstrap_rows(np.r_[positives, negatives][None], size, names, 3000, 1)[0]
    draws = np.array(
        [np.r_[rng.choice(positives, size), rng.choice(negatives, 400)] for _ in range(3000)]
    )
    expected = metrics.measure_rows(draws, size, names)[:, 0]
    np.testing.assert_allclose(actual.mean(0), expected.mean(0), atol=0.004)
    np.testing.assert_allclose(actual.std(0), expected.std(0), rtol=0.08)
    tripled = np.r_[positives, negatives].repeat(3)[None]
    representatives = np.arange(tripled.size) // 3 * 3
    copied = metrics.bootstrap_rows(tripled, 3 * size, names, 3000, 1, representatives)[0]
    np.testing.assert_allclose(copied.std(0), expected.std(0), rtol=0.08)


def test_fisher_depletion_matches_scipy(rng):
    a, b = rng.random((2, 200)) < 0.7
    both, _, pvalue = statistics.compute_fisher_depletion(a, b, np.zeros(200))
    assert pvalue == pytest.approx(stats.hypergeom.cdf(both, 200, a.sum(), b.sum()))


def test_benjamini_hochberg_matches_scipy_and_skips_nan(rng):
    pvalues = rng.random(50) ** 3
    actual = adjust_benjamini_hochberg(np.r_[np.nan, pvalues])
    np.testing.assert_allclose(actual, np.r_[np.nan, stats.false_discovery_control(pvalues)])


def test_benjamini_hochberg_supports_groups_counts_and_omitted_tests(rng):
    pvalues, groups, counts = rng.random(50) ** 9, rng.integers(0, 3, 50), rng.integers(1, 4, 50)
    actual = adjust_benjamini_hochberg(pvalues, 500, groups=groups, counts=counts.astype(float))
    for group in range(3):
        mask = groups == group
        family = pvalues[mask].repeat(counts[mask])
        expected = stats.false_discovery_control(np.r_[family, np.ones(500 - len(family))])
        np.testing.assert_allclose(actual[mask].repeat(counts[mask]), expected[: len(family)])
