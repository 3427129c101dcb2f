"""The Newton fits against a general solver and against their own equations."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from shiftcert.weights.logistic import fit_logistic, fit_tilt

RNG = np.random.default_rng(0)
TERMS = np.vstack([np.ones(2000), RNG.normal(size=(4, 2000))])


def test_logistic_regression_matches_scikit_learn():
    label = TERMS[1] - 0.5 * TERMS[2] + np.random.default_rng(1).logistic(size=2000) > 1
    expected = LogisticRegression(C=1 / 5, tol=1e-10).fit(TERMS[1:].T, label)
    found = fit_logistic(TERMS, label.astype(float), np.array([0, 5, 5, 5, 5.0]))
    np.testing.assert_allclose(found, [*expected.intercept_, *expected.coef_[0]], atol=2e-3)


def test_a_tilt_reaches_the_wanted_sums():
    wanted = 2000 * np.array([1, 0.5, -0.2, 0, 0])
    beta = fit_tilt(TERMS, np.ones(2000), wanted, np.zeros(5))
    np.testing.assert_allclose(TERMS @ np.exp(beta @ TERMS), wanted, atol=1)
