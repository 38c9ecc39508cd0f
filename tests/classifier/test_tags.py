"""A matrix of tags as the target of BiTemperedClassifier."""

import numpy as np
import pandas as pd
import pytest
from datasets import tagged
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from scipy.sparse import csr_array, issparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier

from sklearn_bitempered import (
    BiTemperedClassifier,
    bi_tempered_binary_logistic_loss,
    tempered_sigmoid,
)
from sklearn_bitempered.exceptions import LabelWarning

X, TRUTH = tagged()
Y = TRUTH ^ (np.random.default_rng(1).random(TRUTH.shape) < 0.1)


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 1, 1: 3}])
@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_at_one_and_one_it_is_one_logistic_regression_a_tag(class_weight, form):
    model = BiTemperedClassifier(t1=1, t2=1, alpha=1, tol=1e-7, class_weight=class_weight)
    peer = OneVsRestClassifier(LogisticRegression(tol=1e-9, class_weight=class_weight))
    model.fit(form(X), form(Y))
    assert_allclose(model.predict_proba(X), peer.fit(X, Y).predict_proba(X), atol=1e-4)


@settings(max_examples=10)
@given(t1=st.floats(0.5, 1), t2=st.floats(1, 2), seed=st.integers(0, 100))
def test_each_tag_is_fitted_as_two_classes_would_be(t1, t2, seed):
    weights = np.random.default_rng(seed).integers(0, 3, len(X))
    model = BiTemperedClassifier(t1=t1, t2=t2, alpha=10, tol=1e-7)
    alone = [clone(model).fit(X, tag, weights).predict_proba(X)[:, 1] for tag in Y.T]
    assert_allclose(model.fit(X, Y, weights).predict_proba(X).T, alone, atol=1e-4)


def test_an_mlp_is_a_minimum_of_the_public_loss_summed_over_the_tags():
    options = {"hidden_layer_sizes": 3, "activation": "tanh", "early_stopping": False}
    model = BiTemperedClassifier(t2=2, alpha=1, solver="lbfgs", tol=1e-8, random_state=0, **options)
    (first, last), (shift, intercepts) = model.fit(X, Y).coefs_, model.intercepts_

    def objective(flat):
        scores = np.tanh(X @ flat.reshape(first.shape) + shift) @ last + intercepts
        losses = bi_tempered_binary_logistic_loss(scores.ravel(), Y.ravel(), 0.5, 2)
        return (2**0.5 * losses.sum() + flat @ flat / 2) / len(X)

    assert abs(approx_fprime(first.ravel(), objective)).max() < 1e-5


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("form", [np.asarray, csr_array, pd.DataFrame, lambda Y: Y.astype(bool)])
@pytest.mark.parametrize("n_tags", [2, 4])
def test_shapes_follow_mlp_classifier(form, n_tags):
    tags = form(Y[:, :n_tags])
    model = BiTemperedClassifier(hidden_layer_sizes=8, random_state=0).fit(X, tags)
    peer = MLPClassifier((8,), max_iter=2).fit(X, tags)
    assert_array_equal(model.classes_, peer.classes_)
    assert [w.shape for w in model.coefs_] == [w.shape for w in peer.coefs_]
    predicted, proba = model.predict(X), model.predict_proba(X)
    assert issparse(predicted) == issparse(peer.predict(X))
    predicted = predicted.toarray() if issparse(predicted) else predicted
    assert_array_equal(predicted, proba > 0.5)
    assert_allclose(proba, tempered_sigmoid(model.decision_function(X), model.t2_))
    assert_allclose(np.exp(model.predict_log_proba(X)), proba)
    assert model.score(X, tags) == (predicted == Y[:, :n_tags]).all(axis=1).mean()


@pytest.mark.parametrize("sizes", [(), (32,)])
def test_a_rare_tag_does_not_pass_for_noise(sizes):
    X, Y = tagged(3000)
    Y[:, -1] = X[:, 0] > 2.2  # one row in 70
    model = BiTemperedClassifier(hidden_layer_sizes=sizes, alpha="auto", random_state=0)
    proba = model.fit(X[:2000], Y[:2000]).predict_proba(X[2000:])[:, -1]
    assert proba[Y[2000:, -1] == 1].mean() > 0.5 and proba[Y[2000:, -1] == 0].mean() < 0.02


@pytest.mark.parametrize("sizes", [(), (16,)])
def test_tags_that_are_never_or_always_given(sizes):
    model = BiTemperedClassifier(hidden_layer_sizes=sizes, alpha="auto", random_state=0)
    predicted = model.fit(X, np.c_[Y, np.zeros(600), np.ones(600)]).predict(X)
    assert (predicted[:, -2:] == [0, 1]).all() and np.mean(predicted[:, :-2] == TRUTH) > 0.93


def test_a_stream_of_tags():
    model = BiTemperedClassifier(random_state=0)
    for rows in 10 * np.split(np.arange(600), 6):
        model.partial_fit(X[rows], Y[rows])
    assert np.mean(model.predict(X) == TRUTH) > 0.9
    with pytest.raises(ValueError, match="3 tags"):
        model.partial_fit(X, Y[:, :3])
    with pytest.raises(ValueError, match="fitted to a matrix of tags"):
        model.partial_fit(X, Y[:, 0])


def test_a_search_over_tags_and_a_refit_to_labels():
    search = GridSearchCV(BiTemperedClassifier(), {"alpha": [1e6, 1]}, scoring="average_precision")
    model = search.fit(X, Y).best_estimator_
    assert model.score(X, TRUTH) > 0.8
    assert np.mean(model.fit(X, Y[:, 0]).predict(X) == TRUTH[:, 0]) > 0.9


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        (2 * Y, "only the numbers 0 and 1"),
        (np.where(Y, 1, np.nan), "fill it with 0"),
        ([["a", "b"], ["b", "c"]] * 300, "MultiLabelBinarizer"),
        ([["a"], ["b", "c"]] * 300, "MultiLabelBinarizer"),
    ],
)
def test_what_is_no_matrix_of_tags_is_refused(tags, message):
    with pytest.raises(ValueError, match=message):
        BiTemperedClassifier().fit(X, tags)


def test_one_hot_classes_get_a_warning():
    with pytest.warns(LabelWarning, match="argmax"):
        BiTemperedClassifier().fit(X, np.eye(2)[Y[:, 0]])


def test_named_tags_are_matched_by_name():
    tags = pd.DataFrame(Y, columns=list("abcd"), dtype="Int64")
    models = [BiTemperedClassifier(random_state=0).fit(X, tags) for _ in range(2)]
    models[0].partial_fit(X, Y)
    assert_array_equal(models[1].partial_fit(X, tags[list("dcba")]).coef_, models[0].coef_)
    assert models[0].score(X, tags[list("badc")]) == models[0].score(X, Y)
    with pytest.raises(ValueError, match="Name them"):
        models[0].partial_fit(X, tags.rename(columns={"a": "e"}))
    assert models[0].fit(X, tags.rename(columns={"a": "e"})).score(X, TRUTH) > 0.8
