"""The softmax regression, against SciPy's optimiser and against refits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax

from sklearn_bitempered._audit.noise import regression
from sklearn_bitempered._audit.noise.regression import Regression, fit_regression

N_ROWS = 300
RNG = np.random.default_rng(0)
OFFSETS = RNG.normal(size=(3, N_ROWS))
DENSE = RNG.normal(size=(N_ROWS, 12)).astype(np.float32)
SPARSE = np.eye(20)[RNG.integers(20, size=3 * N_ROWS)]
BLOCKS = np.repeat([0, 1], [12, 20])


def scores_at(weights):
    scores = OFFSETS + (SPARSE @ weights[12:]).reshape(3, -1)
    scores[0] += DENSE @ weights[:12]
    return scores


def drawn(spreads):
    rng = np.random.default_rng(1)
    scores = scores_at(np.take(spreads, BLOCKS) * rng.normal(size=32))
    is_true = np.arange(3)[:, None] == (scores + rng.gumbel(size=scores.shape)).argmax(axis=0)
    return Regression(OFFSETS, is_true, DENSE, csr_array(SPARSE), BLOCKS)


def optimum(is_true):
    def cost(weights):
        return weights @ weights / 2 - log_softmax(scores_at(weights), axis=0)[is_true].sum()

    return minimize(cost, np.zeros(32)).x


@pytest.fixture
def fixed_priors(monkeypatch):
    monkeypatch.setattr(regression, "MAX_PRIOR_UPDATES", 1)


@pytest.mark.usefixtures("fixed_priors")
def test_the_weights_are_the_posteriors_mode():
    model = drawn([1, 1])
    assert_allclose(fit_regression(model, np.ones(2))[0], optimum(model.is_true), atol=0.05)


@pytest.mark.usefixtures("fixed_priors")
def test_leaving_a_row_out_is_close_to_a_refit_without_it():
    model = drawn([0.5, 0.5])
    changes = fit_regression(model, np.ones(2))[1][:, :12]
    before = scores_at(optimum(model.is_true))
    refits = [optimum(model.is_true & (np.arange(N_ROWS) != row)) for row in range(12)]
    exact = np.transpose([(scores_at(w) - before)[:, row] for row, w in enumerate(refits)])
    assert np.abs(changes - exact).mean() < 0.25 * np.abs(exact).mean()


@pytest.mark.parametrize("spreads", [(1.5, 0.0), (0.0, 1.5)])
def test_the_answers_decide_which_block_matters(spreads):
    weights = fit_regression(drawn(spreads), np.full(2, 0.5))[0]
    sizes = [np.sqrt(np.mean(weights[block == BLOCKS] ** 2)) for block in (0, 1)]
    assert sizes[np.argmax(spreads)] > 0.8
    assert sizes[np.argmin(spreads)] < 0.2
