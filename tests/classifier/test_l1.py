"""The L1 penalty gives scikit-learn's elastic net, and in an MLP drops whole inputs."""

import numpy as np
import pytest
from datasets import blobs, flip, tagged
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from sklearn_bitempered import (
    BiTemperedClassifier,
    BiTemperedClassifierCV,
    bi_tempered_logistic_loss_and_gradient,
)


def padded(n_rows=400, n_classes=3, n_useless=15, seed=0):
    """Return five telling columns, then useless ones, and labels of which a tenth are wrong."""
    X, y = blobs(n_rows, n_classes, seed=seed)
    useless = np.random.default_rng([seed, 1]).normal(size=(n_rows, n_useless))
    return np.c_[X, useless], flip(y, 0.1)


@pytest.mark.filterwarnings("ignore:.*penalty.*")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0.3, 1])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
def test_equals_the_elastic_net_of_saga(n_classes, l1_ratio, layout):
    X, y = padded(n_classes=n_classes)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    ours = BiTemperedClassifier(t1=1, t2=1, alpha=20, l1_ratio=l1_ratio, tol=1e-7)
    theirs = LogisticRegression(C=1 / 20, l1_ratio=l1_ratio, solver="saga", tol=1e-9, max_iter=9999)
    if theirs.get_params().get("penalty") == "l2":  # scikit-learn 1.7 needs it named
        theirs.set_params(penalty="elasticnet")
    ours.fit(layout(X), y, weights)
    theirs.fit(X, y, weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)
    assert (ours.coef_ == 0).any()


@settings(max_examples=15)
@given(
    t1=st.floats(0.2, 1),
    t2=st.floats(1, 2),
    alpha=st.floats(2, 40),
    l1_ratio=st.floats(0.1, 1),
    seed=st.integers(0, 99),
)
def test_a_tempered_fit_meets_the_conditions_of_a_minimum(t1, t2, alpha, l1_ratio, seed):
    X, y = padded(200, seed=seed)
    model = BiTemperedClassifier(t1=t1, t2=t2, alpha=alpha, l1_ratio=l1_ratio, tol=1e-7).fit(X, y)
    _, slopes = bi_tempered_logistic_loss_and_gradient(model.decision_function(X), y, t1, t2)
    weights = model.coefs_[0] / 3 ** (t2 - 1)
    gradient = 3 ** (t2 - t1) * X.T @ slopes + alpha * (1 - l1_ratio) * weights
    is_free = weights != 0
    assert_allclose(gradient[is_free], -alpha * l1_ratio * np.sign(weights[is_free]), atol=0.01)
    assert (np.abs(gradient[~is_free]) < alpha * l1_ratio + 0.01).all()


def test_a_huge_penalty_leaves_only_the_intercepts():
    X, y = padded()
    model = BiTemperedClassifier(t1=1, t2=1, alpha=1e6, l1_ratio=1, tol=1e-6).fit(X, y)
    assert not model.coef_.any()
    assert_allclose(model.predict_proba(X[:1])[0], np.bincount(y) / len(y), atol=1e-4)


def test_each_tag_gets_its_own_elastic_net():
    X, Y = tagged()[:2]
    params = {"t1": 1, "t2": 1, "alpha": 30, "l1_ratio": 1, "tol": 1e-7}
    alone = [BiTemperedClassifier(**params).fit(X, tag).coef_[0] for tag in Y.T]
    assert_allclose(BiTemperedClassifier(**params).fit(X, Y).coef_, alone, atol=1e-4)


@pytest.mark.parametrize("model", [BiTemperedClassifier, BiTemperedClassifierCV])
def test_the_automatic_penalty_drops_useless_columns(model):
    X, y = padded(3000, n_useless=100)
    lasso, ridge = (model(l1_ratio=r, random_state=0).fit(X[:300], y[:300]) for r in (1, 0))
    assert (lasso.coef_[:, 5:] == 0).mean() > 0.5
    assert lasso.score(X[300:], y[300:]) > ridge.score(X[300:], y[300:])


def test_lbfgs_drops_whole_inputs_of_an_mlp():
    X, y = padded()
    model = BiTemperedClassifier(
        hidden_layer_sizes=8, solver="lbfgs", alpha=15, l1_ratio=1, early_stopping=False
    )
    is_used = model.set_params(random_state=0).fit(X, y).coefs_[0].any(axis=1)
    assert is_used[:5].sum() >= 2
    assert is_used[5:].mean() < 0.3
    assert model.score(X, y) > 0.8


@pytest.mark.parametrize("solver", ["adam", "sgd"])
def test_minibatches_come_near_the_minimum(solver):
    X, y = padded(1000)
    params = {"t1": 1, "t2": 1, "alpha": 30, "l1_ratio": 1, "random_state": 0}
    exact, rough = (BiTemperedClassifier(solver=s, **params).fit(X, y) for s in ("lbfgs", solver))
    assert np.linalg.norm(rough.coef_ - exact.coef_) < 0.1 * np.linalg.norm(exact.coef_)
    assert np.abs(rough.coef_[exact.coef_ == 0]).max() < 0.02
    assert rough.loss_curve_[-1] == pytest.approx(exact.loss_curve_[-1], rel=0.01)


@pytest.mark.parametrize("l1_ratio", [-0.1, 1.1, np.nan, "lasso", None])
def test_a_ratio_that_is_no_share_is_refused(l1_ratio):
    with pytest.raises((ValueError, TypeError), match="l1_ratio"):
        BiTemperedClassifier(l1_ratio=l1_ratio).fit(*blobs())
