"""A distribution for each row: as the target of the loss, and as evidence in an audit."""

import numpy as np
import pandas as pd
import pytest
from datasets import blobs, flip
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.sparse import csr_array
from scipy.special import softmax
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import GridSearchCV

from sklearn_bitempered import (
    BiTemperedClassifier,
    NoiseCalibratedClassifier,
    audit_labels,
    audit_probabilities,
    bi_tempered_logistic_loss,
)

X, TRUTH = blobs(300, separation=2)
PROBA = softmax(np.eye(3)[TRUTH] + np.random.default_rng(0).normal(size=(300, 3)), axis=1)
Y, NAMES = PROBA.argmax(axis=1), np.array(["cat", "dog", "eel"])
QUICK = {"estimator": LogisticRegression(), "random_state": 0}


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 1.2, 1: 1, 2: 0.8}])
@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_at_one_and_one_the_shares_are_weighted_rows(class_weight, form):
    weights = np.random.default_rng(1).random(300)
    model = BiTemperedClassifier(t1=1, t2=1, alpha=1, tol=1e-7, class_weight=class_weight)
    peer = LogisticRegression(tol=1e-9, class_weight=class_weight)
    peer.fit(np.repeat(X, 3, axis=0), np.tile(range(3), 300), (weights[:, None] * PROBA).ravel())
    model.fit(form(X), Y, weights, label_proba=PROBA)
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=1e-4)


def test_the_fit_is_a_minimum_of_the_public_loss_on_distributions():
    model = BiTemperedClassifier(t1=0.5, t2=2, alpha=0, tol=1e-8).fit(X, Y, label_proba=PROBA)

    def loss(coef):
        activations = X @ coef.reshape(3, -1).T + model.intercept_
        return bi_tempered_logistic_loss(activations, PROBA, t1=0.5, t2=2).mean()

    assert abs(approx_fprime(model.coef_.ravel(), loss)).max() < 1e-5


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("solver", ["lbfgs", "sgd", "adam"])
@pytest.mark.parametrize("sizes", [(), (8,)])
def test_certain_distributions_are_plain_labels(k, solver, sizes):
    y, model = Y % k, BiTemperedClassifier(hidden_layer_sizes=sizes, solver=solver, random_state=0)
    expected = model.set_params(alpha=10).fit(X, y).predict_proba(X)
    assert_allclose(model.fit(X, y, label_proba=np.eye(k)[y]).predict_proba(X), expected, atol=0.02)


def test_a_stream_learns_the_distributions_and_not_y():
    model, proba = BiTemperedClassifier(solver="adam", random_state=0), 0.7 * np.eye(3)[TRUTH] + 0.1
    for _ in range(30):
        model.partial_fit(X, np.zeros(300, int), classes=[0, 1, 2], label_proba=proba)
    assert model.score(X, TRUTH) > 0.8


def test_a_frame_names_its_columns_and_may_add_a_class():
    frame, y = pd.DataFrame(PROBA, columns=NAMES), NAMES[Y.clip(max=1)]
    model = BiTemperedClassifier().fit(X, y, label_proba=frame[["eel", "cat", "dog"]])
    assert model.classes_.tolist() == NAMES.tolist()
    assert_allclose(model.coef_, BiTemperedClassifier().fit(X, Y, label_proba=PROBA).coef_)


def test_auto_sees_that_shares_are_less_noisy_than_one_label():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 100))
    true_proba = softmax(X @ rng.normal(0, 0.1, (100, 3)), axis=1)
    shares, drawn = rng.multinomial(20, true_proba) / 20, rng.multinomial(1, true_proba).argmax(1)
    soft = BiTemperedClassifier(alpha="auto").fit(X, drawn, label_proba=shares)
    hard = BiTemperedClassifier(alpha="auto").fit(X, drawn)
    assert soft.alpha_ < hard.alpha_ / 4
    errors = [((model.predict_proba(X) - true_proba) ** 2).mean() for model in (soft, hard)]
    assert errors[0] < errors[1] / 3


@pytest.mark.parametrize("is_routing", [False, True])
def test_a_search_cuts_the_distributions_to_its_folds(is_routing):
    with config_context(enable_metadata_routing=is_routing):
        model = BiTemperedClassifier()
        model = model.set_fit_request(label_proba=True) if is_routing else model
        search = GridSearchCV(model, {"t1": [0.5, 1]}, error_score="raise")
        search.fit(X, flip(TRUTH, 0.7), label_proba=0.7 * np.eye(3)[TRUTH] + 0.1)
    assert search.score(X, TRUTH) > 0.8


@pytest.mark.parametrize("fit", [BiTemperedClassifier().fit, NoiseCalibratedClassifier().fit])
@pytest.mark.parametrize(
    ("proba", "message"),
    [
        (2 * PROBA, "must sum to 1"),
        (PROBA[:-1], "a row for each"),
        (PROBA[:, 0], "label_proba"),
        (np.c_[PROBA, 0 * Y], "named by its label"),
        (np.where(PROBA < 0.05, np.nan, PROBA), "label_proba"),
        (pd.DataFrame(PROBA, columns=["a", "b", "c"]), "not among the classes"),
        (pd.DataFrame(PROBA)[::-1], "another order"),
    ],
)
def test_bad_distributions_are_refused(fit, proba, message):
    with pytest.raises(ValueError, match=message):
        fit(pd.DataFrame(X), pd.Series(Y), label_proba=proba)


@pytest.mark.parametrize(
    "call",
    [
        lambda y, proba: BiTemperedClassifier().fit(X, y, label_proba=proba),
        lambda y, proba: BiTemperedClassifier().partial_fit(X, y, y, label_proba=proba),
        lambda y, proba: audit_labels(X, y, label_proba=proba),
        lambda y, proba: NoiseCalibratedClassifier().fit(
            X, annotations=y[:, None], label_proba=proba
        ),
        lambda y, proba: audit_probabilities(proba, y),
    ],
)
def test_columns_in_the_order_of_numbers_that_are_text_are_refused(call):
    with pytest.raises(ValueError, match=r"classes \['1', '10', '2'\], in that order.*far better"):
        call(np.array(["1", "2", "10"])[Y], PROBA)


def start_a_stream(y, proba):
    rows, model = np.zeros((len(y), 1)), BiTemperedClassifier(alpha=1)
    return model.partial_fit(rows, y, np.arange(proba.shape[1]), label_proba=proba)


@given(order=st.integers(2, 12).flatmap(lambda k: st.permutations(range(k))))
def test_of_all_orders_only_the_right_one_passes(order):
    truth = np.arange(80 * len(order)) % len(order)
    y, proba = flip(truth, 0.2), softmax(2 * np.eye(len(order))[truth], axis=1)
    start_a_stream(y, proba)
    if order != sorted(order):
        with pytest.raises(ValueError, match="another order"):
            start_a_stream(y, proba[:, order])


def test_swapped_columns_are_refused_although_the_rare_class_is_never_the_likeliest():
    y = np.arange(400) % 20 == 0
    with pytest.raises(ValueError, match="another order"):
        start_a_stream(1 * y, np.where(y[:, None], [0.3, 0.7], [0.04, 0.96]))


@pytest.mark.parametrize("kind", ["missed", "even", "random", "tiny classes", "few rows"])
def test_columns_that_merely_disagree_with_y_pass(kind):
    rng = np.random.default_rng(0)
    truth = 1 * (rng.random(1000) < 0.8)
    y, proba = {
        "missed": (truth * (rng.random(1000) < 0.2), np.eye(2)[truth]),
        "even": (truth, np.full((1000, 2), 0.5)),
        "random": (truth, rng.dirichlet([1, 1], 1000)),
        "tiny classes": (np.arange(600) % 300, rng.dirichlet(np.ones(300), 600)),
        "few rows": (np.arange(6) % 2, np.eye(2)[np.arange(1, 7) % 2]),
    }[kind]
    assert len(start_a_stream(y, proba).classes_) == proba.shape[1]


def labeller(n_rows=2000):
    """Its confidence is the right posterior, given what it saw."""
    X, truth = blobs(n_rows, separation=0.6)
    seen = 1.5 * np.eye(3)[truth] + np.random.default_rng(5).normal(size=(n_rows, 3))
    return X, truth, seen.argmax(axis=1), softmax(1.5 * seen, axis=1)


@pytest.mark.parametrize("overconfidence", [1, 4])
def test_confidence_sharpens_an_audit(overconfidence):
    X, truth, y, proba = labeller()
    stated = softmax(overconfidence * np.log(proba), axis=1)
    plain, informed = (audit_labels(X, y, label_proba=p, **QUICK) for p in (None, stated))
    doubts = plain.error_proba, -proba.max(axis=1), informed.error_proba
    *alone, together = (average_precision_score(y != truth, doubt) for doubt in doubts)
    assert together > max(alone) + 0.02
    assert informed.apparent_noise_rate == pytest.approx(np.mean(y != truth), abs=0.05)


@pytest.mark.parametrize("kind", ["random", "certain", "even"])
def test_confidence_that_says_nothing_does_no_harm(kind):
    X, truth, y, _ = labeller()
    stated = {
        "random": np.random.default_rng(0).dirichlet([1, 1, 1], len(y)),
        "certain": np.eye(3)[y],
        "even": np.full((len(y), 3), 1 / 3),
    }[kind]
    plain, informed = (audit_labels(X, y, label_proba=p, **QUICK) for p in (None, stated))
    scores = [average_precision_score(y != truth, a.error_proba) for a in (plain, informed)]
    assert scores[1] > scores[0] - 0.02


def test_a_model_weighs_the_confidence_as_its_audit_does():
    X, truth, y, proba = labeller(600)
    model = NoiseCalibratedClassifier(**QUICK).fit(X, y, label_proba=proba)
    assert_allclose(
        model.audit_.true_proba, audit_labels(X, y, label_proba=proba, **QUICK).true_proba
    )
    best = LogisticRegression().fit(X, truth).predict_proba(X)
    assert abs(model.predict_proba(X) - best).mean() < 0.07
