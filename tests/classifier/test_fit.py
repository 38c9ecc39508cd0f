"""The solvers reach the stated objective's optimum, and say so when they do not."""

import warnings

import numpy as np
import pytest
from datasets import blobs, flip, objective
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import approx_fprime
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from sklearn_bitempered import (
    BiTemperedClassifier,
    BiTemperedClassifierCV,
    tempered_sigmoid,
    tempered_softmax,
)
from sklearn_bitempered._classifier.activations import ACTIVATIONS
from sklearn_bitempered._classifier.model import Network
from sklearn_bitempered._classifier.objective import NetworkLoss, Objective
from sklearn_bitempered._loss.scaled import ScaledLoss
from sklearn_bitempered._utils.data.rows import Rows

KINDS = [(), (16,)]


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3}])
def test_equals_logistic_regression_at_temperatures_of_one(n_classes, fit_intercept, class_weight):
    X, y = blobs(n_classes=n_classes)
    weights = np.random.default_rng(0).uniform(0, 3, len(y))
    shared = {"fit_intercept": fit_intercept, "class_weight": class_weight, "tol": 1e-10}
    ours = BiTemperedClassifier(t1=1, t2=1, alpha=4, **shared).fit(X, y, weights)
    theirs = LogisticRegression(C=0.25, solver="newton-cg", **shared).fit(X, y, weights)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-7)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    assert ours.intercept_.shape == theirs.intercept_.shape


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("sizes", [(5, 1), (5, 3), (5, 20, 3, 1), (5, 4, 3)])
def test_gradient_matches_finite_differences(activation, sizes):
    X, y = blobs(40, max(2, sizes[-1]))
    rng = np.random.default_rng(0)
    network = Network(sizes, activation, X.dtype, shift=X.mean(axis=0))
    loss = NetworkLoss(network, ScaledLoss(y.max() + 1, 0.4, 2.5, 0.1))
    function = Objective(loss, Rows(X, y, rng.random(40), y.max() + 1), 0.3)
    point = rng.normal(size=network.n_parameters) / 3
    assert_allclose(function(point)[1], approx_fprime(point, lambda p: function(p)[0]), atol=2e-6)


@pytest.mark.parametrize("hidden", KINDS)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_published_weights_are_the_model(hidden, n_classes):
    X, y = blobs(n_classes=n_classes)
    X, y = X + 30, flip(y, 0.1)
    model = BiTemperedClassifier(
        t2=2, hidden_layer_sizes=hidden, solver="lbfgs", early_stopping=False, label_smoothing=0.1,
        random_state=0,
    ).fit(X, y)  # fmt: skip
    assert model.loss_curve_[-1] == pytest.approx(objective(model, X, y), rel=1e-9)
    model.set_params(t2=1, activation="tanh")  # only a fit may change the predictions
    inputs = np.maximum(X @ model.coefs_[0] + model.intercepts_[0], 0) if hidden else X
    scores = (inputs @ model.coefs_[-1] + model.intercepts_[-1]).squeeze()
    assert_allclose(model.decision_function(X), scores, atol=1e-9)
    proba = model.predict_proba(X)
    if n_classes == 2:
        assert_allclose(proba[:, 1], tempered_sigmoid(scores, model.t2_))
    else:
        assert_allclose(proba, tempered_softmax(scores, model.t2_))
    assert_allclose(model.predict_log_proba(X), np.log(proba))
    assert hasattr(model, "coef_") == (not hidden)


@pytest.mark.parametrize("solver", ["sgd", "adam"])
@pytest.mark.parametrize("n_rows", [100, 1000])
def test_minibatch_solvers_find_the_same_optimum(solver, n_rows):
    X, y = blobs(n_rows)
    X, y = X * [1, 10, 1000, 1, 1] + 50, flip(y, 0.2)
    best = objective(BiTemperedClassifier(alpha=10).fit(X, y), X, y)
    model = BiTemperedClassifier(alpha=10, solver=solver, random_state=0).fit(X, y)
    assert objective(model, X, y) == pytest.approx(best, rel=0.01)


@pytest.mark.parametrize("solver", ["lbfgs", "sgd", "adam"])
@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic"])
def test_mlp_learns_what_a_line_cannot(solver, activation):
    X = np.random.default_rng(0).normal(size=(900, 2))
    y = (X**2).sum(axis=1) > 1.4
    model = BiTemperedClassifier(
        hidden_layer_sizes=30, solver=solver, activation=activation, alpha=0.1, random_state=0
    )
    assert model.fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.9


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_defaults_withstand_wrong_labels(noisy_digits):
    X, noisy, _, X_test, y_test = noisy_digits
    ours = BiTemperedClassifier(hidden_layer_sizes=(100,), random_state=0).fit(X, noisy)
    theirs = MLPClassifier(random_state=0).fit(X, noisy)
    assert ours.score(X_test, y_test) > theirs.score(X_test, y_test) + 0.05


def test_far_outliers_do_not_bend_the_line():
    X, y = blobs(400, 2, 2, separation=3)
    X_bad, y_bad = np.vstack([X, 10 * X[:20]]), np.r_[y, 1 - y[:20]]
    ours, theirs = BiTemperedClassifier().fit(X_bad, y_bad), LogisticRegression().fit(X_bad, y_bad)
    assert ours.score(X, y) >= LogisticRegression().fit(X, y).score(X, y) - 0.01
    assert ours.score(X, y) > theirs.score(X, y)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_raw_columns_reach_the_optimum(dtype):
    X, y = blobs(500)
    X = np.c_[X * [1e-3, 1, 1e3, 1e6, 1], np.full(500, 7.7), X[:, 1], np.zeros(500)]
    raw = (X + np.eye(8)[4] * (1e9 if dtype == np.float64 else 1e4)).astype(dtype)
    ours = BiTemperedClassifier(t1=1, t2=1, alpha=1).fit(raw, y)
    theirs = LogisticRegression(solver="newton-cg", tol=1e-10, max_iter=5000)
    X[:, 3] /= 1e3  # at either scale its penalty is nil
    assert_allclose(ours.predict_proba(raw), theirs.fit(X, y).predict_proba(X), atol=0.01)


def test_mlp_learns_from_raw_columns_or_warns():
    X, y = blobs(600)
    model = BiTemperedClassifier(hidden_layer_sizes=(16,), random_state=0)
    plain, raw = model.fit(X, y).score(X, y), X * np.logspace(0, 6, 5) + 1e7
    assert model.fit(raw, y).score(raw, y) > plain - 0.02
    with pytest.warns(UserWarning, match="StandardScaler"):
        model.fit(X * np.logspace(-3, 3, 5), y)


def test_wide_sparse_input_equals_logistic_regression():
    rng = np.random.default_rng(0)
    X = sparse.csr_array((rng.random(9000), rng.integers([[300], [50_000]], size=(2, 9000))))
    y = rng.integers(3, size=300)
    ours = BiTemperedClassifier(t1=1, t2=1, alpha=1, tol=1e-8).fit(X, y)
    theirs = LogisticRegression(tol=1e-10, max_iter=1000).fit(X, y)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("alpha", [1, "auto"])
def test_warm_start_goes_on_from_the_last_fit(alpha):
    X, y = blobs()
    model = BiTemperedClassifier(t2=2, alpha=alpha, warm_start=True, tol=1e-6).fit(X + 100, y)
    before, n_iter = model.coef_.copy(), model.n_iter_
    assert model.fit(X + 100, y).n_iter_ < n_iter / 3
    assert_allclose(model.coef_, before, atol=1e-3)
    with pytest.raises(ValueError, match="hidden_layer_sizes changed"):
        model.set_params(hidden_layer_sizes=(3,)).fit(X, y)


@pytest.mark.parametrize("n_classes", [2, 3, 10])
def test_smoothing_that_would_erase_the_labels_is_refused(n_classes):
    X, y = blobs(n_classes=n_classes, separation=4)
    limit = (n_classes - 1) / n_classes
    assert BiTemperedClassifier(label_smoothing=limit - 0.2).fit(X, y).score(X, y) > 0.9
    with pytest.raises(ValueError, match="label_smoothing must be below"):
        BiTemperedClassifier(label_smoothing=limit).fit(X, y)


@pytest.mark.parametrize("solver", ["lbfgs", "sgd", "adam"])
def test_running_out_of_iterations_warns_and_verbose_prints(solver, capsys):
    model = BiTemperedClassifier(solver=solver, max_iter=2)
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        model.fit(*blobs())
    assert model.n_iter_ == len(model.loss_curve_) == 2
    assert capsys.readouterr().out == ""
    with pytest.warns(ConvergenceWarning):
        model.set_params(verbose=1).fit(*blobs())
    assert capsys.readouterr().out.count("objective") == 2


@pytest.mark.parametrize("early_stopping", [True, False])
@pytest.mark.parametrize(("solver", "rate"), [("sgd", 1e6), ("sgd", 100), ("adam", 1e3)])
def test_divergence_is_never_silent(solver, rate, early_stopping, recwarn):
    model = BiTemperedClassifier(
        hidden_layer_sizes=(8, 8), solver=solver, learning_rate_init=rate, random_state=0,
        early_stopping=early_stopping, n_iter_no_change=3,
    )  # fmt: skip
    try:
        messages = model.fit(*blobs()) and [str(warning.message) for warning in recwarn]
    except ValueError as error:
        messages = [str(error)]
    assert any("learning_rate_init" in message for message in messages)


def test_default_steps_suit_a_very_heavy_tail():
    X, y = load_digits(return_X_y=True)
    model = BiTemperedClassifier(t1=0.5, t2=6, hidden_layer_sizes=(100,))
    # On so steep a loss, the rounding of another CPU moves one run's score by up to three points.
    scores = [
        model.set_params(random_state=seed).fit(X[::2] / 16, y[::2]).score(X[1::2] / 16, y[1::2])
        for seed in range(6)
    ]
    assert np.mean(scores) > 0.925


def test_a_class_that_is_never_predicted_warns():
    X, y = blobs(200, 2)
    with pytest.warns(UserWarning, match=r"never predicts the classes \[7\]"):
        BiTemperedClassifier().fit(np.vstack([X, X[:1]]), np.r_[y, 7])


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_tol_applies_to_the_holdout(solver):
    X, y = blobs(1000, separation=0.7)
    model = BiTemperedClassifier(hidden_layer_sizes=8, solver=solver, tol=0.1, random_state=0)
    assert model.fit(X, y).n_iter_ < model.set_params(tol=1e-7).fit(X, y).n_iter_


def test_an_mlp_on_a_tiny_table_stops_before_it_learns_the_noise():
    X, y = blobs(1150, n_features=15, separation=0.8)
    model = BiTemperedClassifier(hidden_layer_sizes=100, random_state=0)
    stopped = model.fit(X[:150], flip(y[:150], 0.3)).score(X[150:], y[150:])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.set_params(early_stopping=False).fit(X[:150], flip(y[:150], 0.3))
    assert stopped > model.score(X[150:], y[150:]) + 0.03


@pytest.mark.parametrize(("n_rows", "n_trained"), [(1000, 1000), (1200, 1020)])
def test_an_mlp_holds_no_rows_out_of_a_small_table(n_rows, n_trained):
    X, y = blobs(n_rows)
    model = BiTemperedClassifier(hidden_layer_sizes=8, random_state=0).fit(X, flip(y, 0.2))
    assert model._rows_seen == pytest.approx(n_trained, abs=2)  # each class rounds its share
    assert model.n_iter_ < 200


def test_an_mlp_waits_for_a_rare_class():
    y = np.arange(3000) % 50 == 0
    X = np.random.default_rng(1).normal(size=(3000, 20)) + 0.8 * y[:, None]
    model = BiTemperedClassifier(hidden_layer_sizes=50, random_state=0).fit(X[:800], y[:800])
    assert model.predict(X[800:][y[800:]]).mean() > 0.6


def test_of_epochs_that_tie_on_the_holdout_the_later_one_is_kept(monkeypatch):
    def kept_after(losses):
        scores = iter(losses)
        monkeypatch.setattr(NetworkLoss, "mean", lambda *_: next(scores))
        model = BiTemperedClassifier(hidden_layer_sizes=5, n_iter_no_change=1, random_state=0)
        model.set_params(early_stopping=True)
        return model.fit(*blobs()).coefs_[0]

    first = kept_after([0.5, 0.6])
    assert_allclose(kept_after([0.5, 0.502]), first)
    assert not np.allclose(kept_after([0.5, 0.5005]), first)


@pytest.mark.parametrize(
    "model",
    [
        BiTemperedClassifier(),
        BiTemperedClassifier(hidden_layer_sizes=(4,), solver="adam", max_iter=5, random_state=0),
        BiTemperedClassifierCV(alphas=[1], cv=2, scoring="accuracy", random_state=0),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_empty_sparse_columns_change_nothing(model):
    X, y = blobs(n_features=20)
    narrow = sparse.csr_array(X.clip(0))
    wide = sparse.csr_array((narrow.data, narrow.indices * 500, narrow.indptr), (300, 10_000))
    expected = clone(model).fit(narrow, y).predict_proba(narrow)
    model = clone(model).fit(wide, y)
    unseen = sparse.csr_array((1.0 * y, (np.arange(300), np.full(300, 7))), wide.shape)
    assert_allclose(model.predict_proba(wide + unseen), expected, atol=1e-12)
    if hasattr(model, "partial_fit"):
        assert model.partial_fit(wide + unseen, y).coefs_[0][7].any()
