import numpy as np
from numpy.testing import assert_allclose

from sklearn_bitempered._classifier.solvers.lbfgs import Descent, lbfgs


def test_lbfgs_reports_a_stall():
    def wrong_gradient(x):
        return float(x @ x) + 1, -x

    *_, last = lbfgs(Descent(wrong_gradient, np.ones(2), np.positive, 1e-16), lambda _: 1e-6)
    assert last.status == "stalled"


def test_a_descent_goes_on_to_the_minimum_under_a_new_penalty():
    rng = np.random.default_rng(0)
    A, b = rng.normal(size=(20, 6)), rng.normal(size=20)
    is_weight = np.arange(6) < 5

    def ridge(penalty):
        def function(x):
            error, pull = A @ x - b, penalty * is_weight * x
            return (error @ error + pull @ x) / 2, A.T @ error + pull

        return function

    descent = Descent(ridge(30), np.zeros(6), np.positive, epsilon=1e-16)
    descent.run(tol=0.01)
    descent.raise_penalty(ridge(2), rise=-28, n_weights=5)
    value, gradient = ridge(2)(descent.point.parameters)
    assert_allclose([descent.point.value, *descent.point.gradient], [value, *gradient], atol=1e-12)
    expected = np.linalg.solve(A.T @ A + np.diag(2.0 * is_weight), A.T @ b)
    assert_allclose(descent.run(tol=1e-8), expected, atol=1e-6)
