import numpy as np

from sklearn_bitempered._classifier.solvers.lbfgs import lbfgs


def test_lbfgs_reports_a_stall():
    def wrong_gradient(x):
        return float(x @ x) + 1, -x

    never_rebuilt = np.positive, lambda _: np.positive, np.inf
    *_, last = lbfgs(wrong_gradient, np.ones(2), *never_rebuilt, tol=lambda _: 1e-6, epsilon=1e-16)
    assert last.status == "stalled"
