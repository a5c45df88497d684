import numpy as np
from sklearn.linear_model import LogisticRegression

from motifscan.stats.regression import fit_logistic


def test_fit_logistic_matches_scikit_learn_on_soft_labels(rng):
    covariates = rng.normal(size=(400, 3))
    labels = 1 / (1 + np.exp(-covariates @ [1.0, -2.0, 0.0] - rng.normal(size=400)))
    # A soft label is a positive and a negative with complementary weights.
    model = LogisticRegression(C=1, tol=1e-10).fit(
        np.vstack([covariates, covariates]), np.repeat([1, 0], 400), np.append(labels, 1 - labels)
    )
    actual, _ = fit_logistic(labels, np.column_stack([np.ones(400), covariates]))
    np.testing.assert_allclose(actual, [*model.intercept_, *model.coef_[0]], atol=2e-3)


def test_fit_logistic_stays_finite_on_separable_classes():
    covariate = np.linspace(-2, 2, 100)
    design = np.column_stack([np.ones(100), covariate])
    coefficients, probabilities = fit_logistic((covariate > 0).astype(float), design)
    assert 2 < coefficients[1] < 10
    assert np.array_equal(probabilities > 0.5, covariate > 0)
