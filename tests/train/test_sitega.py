import numpy as np
import pytest
import simulation

import motifscan as ms
from motifscan.motifs.formats.sitega import build_weights
from motifscan.train.sitega_features import Moments, fit_features


def count_features(codes, features):
    pairs = 4 * codes[:, :-1] + codes[:, 1:]
    return np.column_stack(
        [(pairs[:, f.start : f.end + 1] == f.code).mean(axis=1) for f in features]
    )


def test_fit_features_gives_fisher_discriminant(rng):
    sites, decoys = rng.integers(4, size=(2, 400, 10))
    sites[:200, 3:5] = 1, 2
    features = fit_features(Moments.from_sites(sites), Moments.from_sites(decoys), 8)
    assert max(features, key=lambda f: f.weight)[:2] == (3, 3)
    a, b = count_features(sites, features), count_features(decoys, features)
    difference = a.mean(axis=0) - b.mean(axis=0)
    expected = np.linalg.solve((np.cov(a.T, ddof=0) + np.cov(b.T, ddof=0)) / 2, difference)
    weights = np.array([f.weight for f in features])
    np.testing.assert_allclose(weights, expected / (expected @ difference), atol=1e-8)
    actual = build_weights(10, features)[np.arange(9), 4 * sites[:, :-1] + sites[:, 1:]].sum(axis=1)
    np.testing.assert_allclose(
        actual, (a @ weights - weights.clip(max=0).sum()) / abs(weights).sum()
    )


def test_saved_model_scores_as_returned_one_at_any_thread_count(tmp_path):
    positives, negatives = simulation.simulate_contrast(1, 200)
    paths = [tmp_path / f"{threads}.mat" for threads in (1, 2)]
    for threads, path in enumerate(paths, 1):
        options = {"id": "creb", "save": tmp_path / "sites.meme", "threads": threads}
        model = ms.train.sitega(positives, negatives, output=path, **options)
    assert paths[0].read_bytes() == paths[1].read_bytes()
    positives, negatives = simulation.simulate_contrast(2, 200)
    actual, expected = (ms.score_matrix(m, positives + negatives)[:, 0] for m in (path, model))
    np.testing.assert_allclose(actual, expected, atol=1e-6)
    assert ms.metrics.auroc(actual[:200], actual[200:]) > 0.95
    consensus = ms.read_motifs(tmp_path / "sites.meme")[0].consensus
    assert any(consensus in site or site in consensus for site in ("TGACGTCATC", "GATGACGTCA"))


def test_sitega_rejects_sequences_without_motif(rng):
    positives, negatives = (simulation.generate_sequences(rng, 100) for _ in range(2))
    with pytest.raises(ms.InputError, match="no motif is significant"):
        ms.train.sitega(positives, negatives)
